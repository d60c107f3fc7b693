//! What each preset takes, and how a viewer fares when its link falls and returns.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use framewire_engine::{PresetName, Size};
use framewire_rig::{Conditions, Shaper, Share, Stage, XServer, load, wait_until};
use framewire_scenes::{Scene, art::Theme, differing_pixels};
use framewire_transport::Role;

use crate::{
    client::{Client, background, play},
    counter::Counter,
};

const SIZE: Size = Size::new(1920, 1080);

/// `smooth` has as many pixels a second as `sharp`, so far below their ceilings the two may tie within this.
const TIE: f64 = 1.05;

/// Returns whether each step down sent fewer bytes, or tied, on every scene.
pub(crate) fn presets() -> bool {
    let scenes = [
        ("typing", Scene::typing(SIZE, Theme::DARK, 120)),
        ("scroll", Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); 300])),
        ("drag", Scene::drag(SIZE, 300)),
        ("switch", Scene::switch(SIZE, 20)),
        ("film", Scene::film(SIZE, Size::new(1280, 720), 250)),
    ];
    println!("scene   preset   first_kB    kbit/s  updates/s");
    let mut falls = true;
    for (name, scene) in scenes {
        let (desk, tasks) = (XServer::start(SIZE), background());
        let (stage, share) = (Stage::open(&desk, &scene), Share::start(&desk.display, &[]));
        let viewers = PresetName::ALL.map(|preset| {
            let (connection, count) =
                (tasks.block_on(load::join(&share.link, Role::Viewer)).unwrap(), Arc::new(AtomicUsize::new(0)));
            let viewer = (connection.sender().clone(), count.clone());
            tasks.spawn(load::watch(connection, preset.as_str(), move |_| _ = count.fetch_add(1, Relaxed)));
            viewer
        });
        let read = || viewers.each_ref().map(|(sender, count)| (sender.traffic().received as f64, count.load(Relaxed)));
        wait_until("the opening screen to settle", || {
            let before = read().map(|(_, count)| count);
            sleep(Duration::from_secs(3));
            !before.contains(&0) && before == read().map(|(_, count)| count)
        });
        let (before, start) = (read(), Instant::now());
        play(&scene, |step| stage.paint(step, false));
        let (seconds, after) = (start.elapsed().as_secs_f64(), read());
        let [steady, smooth, sharp, native] = std::array::from_fn(|index| after[index].0 - before[index].0);
        falls &= steady < smooth && smooth < sharp * TIE && sharp < native;
        for ((preset, before), after) in PresetName::ALL.into_iter().zip(before).zip(after).rev() {
            let (kilobits, updates) = ((after.0 - before.0) / 125.0 / seconds, (after.1 - before.1) as f64 / seconds);
            println!("{name:8}{preset:8}{:9.0}{kilobits:10.0}{updates:11.1}", before.0 / 1000.0);
        }
    }
    falls
}

/// In seconds: when the link falls, when it returns, and when the scene ends.
const TIMES: [u32; 3] = [6, 31, 40];

fn fall(name: &str, scene: Scene) -> bool {
    let (rate, desk) = (scene.rate, XServer::start(SIZE));
    let scene = Counter::over(scene, (TIMES[2] * rate) as usize);
    let (stage, share) = (Stage::open(&desk, &scene), Share::start(&desk.display, &[]));
    let (shaper, link) = Shaper::before(&share.link, Conditions::at(50_000_000));
    let counter = Counter::new(&scene);
    let (start, seen) = Client::follow(
        &link,
        |viewer| counter.look(viewer),
        |client| {
            client.await_rest();
            let start = Instant::now();
            play(&scene, |step| {
                let is_slow = (TIMES[0] * rate..TIMES[1] * rate).contains(&counter.painting());
                shaper.set(Conditions::at(if is_slow { 300_000 } else { 50_000_000 }));
                stage.paint(step, false);
            });
            // Each step up takes 30 s.
            for least in [PresetName::Smooth, PresetName::Sharp, PresetName::Native] {
                wait_until("the next preset", || {
                    client.0.lock().unwrap().presets.last().is_some_and(|&(_, preset)| preset >= least)
                });
            }
            sleep(Duration::from_secs(1));
            client.await_rest();
            start
        },
    );
    let worst: Vec<_> =
        counter.delays().chunks(rate as usize).map(|second| second.iter().max().unwrap().as_millis()).collect();
    let presets: Vec<_> =
        seen.presets.iter().map(|&(at, preset)| format!("{preset} from {} s", (at - start).as_secs())).collect();
    let wrong_pixels = differing_pixels(seen.picture.view(), desk.pixels().view());
    println!(
        "{name}: {}; {wrong_pixels} wrong pixels at the end. The longest delay in each second, in ms:",
        presets.join(", ")
    );
    for (from, to, link) in
        [(0, TIMES[0], "50 Mbit/s"), (TIMES[0], TIMES[1], "300 kbit/s"), (TIMES[1], TIMES[2], "50 Mbit/s")]
    {
        println!("  {link:11}{:?}", &worst[from as usize..to as usize]);
    }
    wrong_pixels == 0 && worst[TIMES[0] as usize + 10..].iter().all(|&delay| delay < 1000)
}

pub(crate) fn falling() -> bool {
    let scroll = fall("scroll", Scene::scroll(SIZE, Theme::LIGHT, &[(0, 31); 600]));
    fall("film", Scene::film(SIZE, Size::new(1280, 720), 100)) && scroll
}
