//! From sending a key until the engine's viewer has the picture of its echo in xterm.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use framewire_engine::{ControlRequest, Input, PresetName, Rect, Size, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::{Conditions, PATIENCE, Shaper, Share, Stage, XServer};
use framewire_scenes::Scene;
use tokio::time::timeout;

use crate::client::{percentile_ms, play, runtime};

const SIZE: Size = Size::new(1920, 1080);
/// The first two characters of the terminal, which lies beside the film.
const ECHO: Rect = Rect::new(0, 0, 24, 22);
const KEYS: usize = 200;
const LAN_TARGET_MS: f64 = 5.0;
/// Above the round trip.
const FULL_LINK_TARGET_MS: f64 = 50.0;

#[derive(Clone, Copy, PartialEq)]
enum Load {
    Still,
    Film,
    /// `yes` in the node's own terminal, which the viewer reads.
    Flood,
}

fn echo(viewer: &Viewer) -> Vec<u8> {
    viewer.picture().crop(ECHO).to_rgb()
}

fn press(viewer: &mut Viewer, which: usize) {
    viewer.send_input(&[true, false].map(|is_down| Input::Key {
        key: ["Backspace", "x"][which].into(),
        code: String::new(),
        is_down,
    }));
}

/// Returns how many pictures came.
async fn follow(viewer: &mut Viewer, time: Duration, is_done: impl Fn(&Viewer, &ViewerEvent) -> bool) -> u32 {
    let mut pictures = 0;
    let following = async {
        loop {
            let event = viewer.next_event().await.unwrap();
            pictures += u32::from(event == ViewerEvent::Picture);
            if is_done(viewer, &event) {
                return;
            }
        }
    };
    assert!(timeout(time, following).await.is_ok() || time < PATIENCE, "the awaited event did not come");
    pictures
}

/// The sorted delays, and the pictures and the bytes a second meanwhile.
async fn type_keys(
    link: &str,
    load: Load,
    is_playing: &AtomicBool,
    carried: impl Fn() -> u64,
) -> (Vec<Duration>, f64, f64) {
    let mut options = ViewerOptions::default();
    options.preset = Some(PresetName::Native);
    let mut viewer = Viewer::connect(link.parse().unwrap(), options).await.unwrap();
    viewer.request_control(ControlRequest::Take);
    follow(&mut viewer, PATIENCE, |viewer, _| viewer.has_control()).await;
    let mut looks = [Vec::new(), Vec::new()];
    for which in [1, 0] {
        press(&mut viewer, which);
        follow(&mut viewer, Duration::from_secs(1), |_, _| false).await;
        viewer.request_exact();
        follow(&mut viewer, PATIENCE, |_, event| *event == ViewerEvent::Exact).await;
        looks[which] = echo(&viewer);
    }
    assert_ne!(looks[0], looks[1]);
    is_playing.store(load == Load::Film, Relaxed);
    if load == Load::Flood {
        viewer.read_terminal(true);
        viewer.send_input(&[Input::TerminalKeys { bytes: "yes\n".into() }]);
    }
    follow(&mut viewer, Duration::from_secs(5), |_, _| false).await;
    let distance = |a: &[u8], b: &[u8]| a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
    let (mut delays, mut pictures, start, before) = (Vec::new(), 0, Instant::now(), carried());
    for index in 0..KEYS {
        let (which, pressed_at) = (1 - index % 2, Instant::now());
        press(&mut viewer, which);
        let shows_it = |viewer: &Viewer, _: &_| {
            distance(&echo(viewer), &looks[which]) < distance(&echo(viewer), &looks[1 - which])
        };
        pictures += follow(&mut viewer, PATIENCE, shows_it).await;
        delays.push(pressed_at.elapsed());
        // Uneven, to stay out of phase with the film.
        pictures += follow(&mut viewer, Duration::from_millis(40 + index as u64 * 37 % 60), |_, _| false).await;
    }
    delays.sort();
    let seconds = start.elapsed().as_secs_f64();
    (delays, f64::from(pictures) / seconds, (carried() - before) as f64 / seconds)
}

fn measure(film: &Scene, link: Option<Conditions>, load: Load) -> (Vec<Duration>, f64, f64) {
    let desk = XServer::start(SIZE);
    let stage = Stage::open(&desk, film);
    let _terminal = desk.launch("xterm", &["-fa", "Monospace", "-fs", "11", "-geometry", "24x5+0+0", "-e", "cat"]);
    desk.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "100", "60"]);
    let share = Share::start(&desk.display, &["--allow", "control,terminal"]);
    let shaped = link.map(|conditions| Shaper::before(share.link_for("control"), conditions));
    let (link, is_playing) =
        (shaped.as_ref().map_or(share.link_for("control"), |(_, link)| link), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let typist = scope.spawn(|| {
            runtime().block_on(type_keys(link, load, &is_playing, || {
                shaped.as_ref().map_or(0, |(shaper, _)| shaper.carried_to_client())
            }))
        });
        while !typist.is_finished() {
            match is_playing.load(Relaxed) {
                true => play(film, |step| stage.paint(step, false)),
                false => std::thread::sleep(Duration::from_millis(200)),
            }
        }
        typist.join().unwrap()
    })
}

pub(crate) fn run() -> bool {
    let (film, mut passed) = (Scene::film(SIZE, Size::new(1280, 720), 100), true);
    println!("link               beside     p50_ms  p95_ms  pictures/s  link_used_%");
    for (rate, load) in [
        (0, Load::Still),
        (0, Load::Film),
        (0, Load::Flood),
        (1000, Load::Still),
        (1000, Load::Film),
        (500, Load::Film),
        (500, Load::Flood),
    ] {
        let link = (rate > 0).then(|| Conditions::at(rate * 1000));
        let (delays, pictures, carried) = measure(&film, link, load);
        let used = link.map_or("-".into(), |link| format!("{:.0}", 800.0 * carried / link.rate as f64));
        let [median, worst] = [50, 95].map(|percent| percentile_ms(&delays, percent));
        let name = link.map_or("loopback".into(), |link| format!("{rate} kbit/s, {:?}", link.round_trip));
        println!(
            "{name:19}{:9}{median:8.1}{worst:8.1}{pictures:12.1}{used:>13}",
            ["nothing", "a film", "a flood"][load as usize]
        );
        passed &= match link {
            Some(link) => median <= link.round_trip.as_secs_f64() * 1000.0 + FULL_LINK_TARGET_MS,
            None => median <= LAN_TARGET_MS || load != Load::Still,
        };
    }
    passed
}
