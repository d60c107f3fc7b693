//! A viewer's latency while its link falls from 50 Mbit/s to 300 kbit/s and recovers.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use framewire_engine::{PresetName, Size};
use framewire_rig::{LinkConditions, SceneWindow, Shaper, Share, XServer, wait_until};
use framewire_scenes::{Scene, art::Theme, differing_pixels};

use crate::{
    client::{Client, play},
    gate::Gate,
    step_counter::StepCounter,
};

const SIZE: Size = Size::new(1920, 1080);

const FAST_RATE: u64 = 50_000_000;
const SLOW_RATE: u64 = 300_000;
/// The timeline, in seconds from the start of the scene.
const FALL_AT: u32 = 6;
const RECOVER_AT: u32 = 31;
const END_AT: u32 = 40;

fn measure(name: &str, scene: Scene, gate: &mut Gate) {
    let rate = scene.rate;
    let desktop = XServer::start(SIZE);
    let scene = StepCounter::over(scene, (END_AT * rate) as usize);
    let window = SceneWindow::open(&desktop, &scene);
    let share = Share::start(&desktop.display, &[]);
    let (shaper, link) = Shaper::before(&share.link, LinkConditions::at(FAST_RATE));
    let counter = StepCounter::new(&scene);
    let (start, seen) = Client::follow(
        &link,
        |viewer| counter.observe(viewer),
        |client| {
            client.await_idle();
            let start = Instant::now();
            play(&scene, |step| {
                let step_number = counter.record_paint();
                let is_slow = (FALL_AT * rate..RECOVER_AT * rate).contains(&step_number);
                shaper.set(LinkConditions::at(if is_slow { SLOW_RATE } else { FAST_RATE }));
                window.paint(step, false);
            });
            // Each step up takes 30 s.
            for minimum in [PresetName::Smooth, PresetName::Sharp, PresetName::Native] {
                wait_until("the next preset", || {
                    client.received().presets.last().is_some_and(|&(_, preset)| preset >= minimum)
                });
            }
            sleep(Duration::from_secs(1));
            client.await_idle();
            start
        },
    );
    let worst: Vec<_> =
        counter.delays().chunks(rate as usize).map(|second| second.iter().max().unwrap().as_millis()).collect();
    let presets: Vec<_> =
        seen.presets.iter().map(|&(at, preset)| format!("{preset} from {} s", (at - start).as_secs())).collect();
    let wrong_pixels = differing_pixels(seen.picture.view(), desktop.pixels().view());
    println!(
        "{name}: {}; {wrong_pixels} wrong pixels at the end. The longest delay in each second, in ms:",
        presets.join(", ")
    );
    for (from, to, link) in
        [(0, FALL_AT, "50 Mbit/s"), (FALL_AT, RECOVER_AT, "300 kbit/s"), (RECOVER_AT, END_AT, "50 Mbit/s")]
    {
        println!("  {link:11}{:?}", &worst[from as usize..to as usize]);
    }
    gate.check(wrong_pixels == 0, format!("{name}: exact at the end"));
    let has_adapted = worst[FALL_AT as usize + 10..].iter().all(|&delay| delay < 1000);
    gate.check(has_adapted, format!("{name}: a delay under 1 s from 10 s after the fall"));
}

pub(crate) fn run() -> bool {
    let mut gate = Gate::default();
    measure("scroll", Scene::scroll(SIZE, Theme::LIGHT, &[(0, 31); 600]), &mut gate);
    measure("film", Scene::film(SIZE, Size::new(1280, 720), 100), &mut gate);
    gate.passed()
}
