//! Input latency: the time from sending a key until the engine's viewer shows xterm's echo.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use framewire_engine::{ControlRequest, Input, PresetName, Rect, Size, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::{LinkConditions, SceneWindow, Shaper, Share, TEST_TIMEOUT, XServer};
use framewire_scenes::Scene;
use tokio::time::timeout;

use crate::{
    client::{percentile_ms, play, runtime},
    gate::Gate,
};

const SIZE: Size = Size::new(1920, 1080);
/// The first two characters of the terminal, which lies beside the film.
const ECHO: Rect = Rect::new(0, 0, 24, 22);
const KEYS: usize = 200;
const LAN_TARGET_MS: f64 = 5.0;
/// The latency allowed on top of the round trip.
const FULL_LINK_TARGET_MS: f64 = 50.0;

#[derive(Clone, Copy, PartialEq)]
enum Load {
    Still,
    Film,
    /// `yes` in the node's own terminal, which the viewer reads.
    Flood,
}

struct Measurement {
    /// Sorted.
    delays: Vec<Duration>,
    pictures_per_second: f64,
    bytes_per_second: f64,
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

/// Reads events until `is_done` or for `time`, and returns the number of pictures. Reaching `TEST_TIMEOUT` is a failure.
async fn read_events(viewer: &mut Viewer, time: Duration, is_done: impl Fn(&Viewer, &ViewerEvent) -> bool) -> u32 {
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
    let is_finished = timeout(time, following).await.is_ok();
    assert!(is_finished || time < TEST_TIMEOUT, "the awaited event did not come");
    pictures
}

/// Types and erases a letter in turn, and times each echo.
async fn type_keys(link: &str, load: Load, is_playing: &AtomicBool, bytes_received: impl Fn() -> u64) -> Measurement {
    let mut options = ViewerOptions::default();
    options.preset = Some(PresetName::Native);
    let mut viewer = Viewer::connect(link.parse().unwrap(), options).await.unwrap();
    viewer.request_control(ControlRequest::Take);
    read_events(&mut viewer, TEST_TIMEOUT, |viewer, _| viewer.has_control()).await;
    let mut echoes = [Vec::new(), Vec::new()];
    for which in [1, 0] {
        press(&mut viewer, which);
        read_events(&mut viewer, Duration::from_secs(1), |_, _| false).await;
        viewer.request_exact();
        read_events(&mut viewer, TEST_TIMEOUT, |_, event| *event == ViewerEvent::Exact).await;
        echoes[which] = echo(&viewer);
    }
    assert_ne!(echoes[0], echoes[1]);
    is_playing.store(load == Load::Film, Relaxed);
    if load == Load::Flood {
        viewer.read_terminal(true);
        viewer.send_input(&[Input::TerminalKeys { bytes: "yes\n".into() }]);
    }
    read_events(&mut viewer, Duration::from_secs(5), |_, _| false).await;
    let distance = |a: &[u8], b: &[u8]| a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
    let mut delays = Vec::new();
    let mut pictures = 0;
    let start = Instant::now();
    let before = bytes_received();
    for index in 0..KEYS {
        let which = 1 - index % 2;
        let pressed_at = Instant::now();
        press(&mut viewer, which);
        let shows_echo = |viewer: &Viewer, _: &_| {
            distance(&echo(viewer), &echoes[which]) < distance(&echo(viewer), &echoes[1 - which])
        };
        pictures += read_events(&mut viewer, TEST_TIMEOUT, shows_echo).await;
        delays.push(pressed_at.elapsed());
        // Uneven, to stay out of phase with the film.
        pictures += read_events(&mut viewer, Duration::from_millis(40 + index as u64 * 37 % 60), |_, _| false).await;
    }
    delays.sort();
    let seconds = start.elapsed().as_secs_f64();
    Measurement {
        delays,
        pictures_per_second: f64::from(pictures) / seconds,
        bytes_per_second: (bytes_received() - before) as f64 / seconds,
    }
}

fn measure(film: &Scene, link: Option<LinkConditions>, load: Load) -> Measurement {
    let desktop = XServer::start(SIZE);
    let window = SceneWindow::open(&desktop, film);
    let _terminal = desktop.launch("xterm", &["-fa", "Monospace", "-fs", "11", "-geometry", "24x5+0+0", "-e", "cat"]);
    desktop.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "100", "60"]);
    let share = Share::start(&desktop.display, &["--allow", "control,terminal"]);
    let shaped = link.map(|conditions| Shaper::before(share.link_for("control"), conditions));
    let link = shaped.as_ref().map_or(share.link_for("control"), |(_, link)| link);
    let is_playing = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let typist = scope.spawn(|| {
            runtime().block_on(type_keys(link, load, &is_playing, || {
                shaped.as_ref().map_or(0, |(shaper, _)| shaper.bytes_to_client())
            }))
        });
        while !typist.is_finished() {
            if is_playing.load(Relaxed) {
                play(film, |step| window.paint(step, false));
            } else {
                std::thread::sleep(Duration::from_millis(200));
            }
        }
        typist.join().unwrap()
    })
}

pub(crate) fn run() -> bool {
    let film = Scene::film(SIZE, Size::new(1280, 720), 100);
    let mut gate = Gate::default();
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
        let link = (rate > 0).then(|| LinkConditions::at(rate * 1000));
        let Measurement { delays, pictures_per_second, bytes_per_second } = measure(&film, link, load);
        let used = link.map_or("-".into(), |link| format!("{:.0}", 800.0 * bytes_per_second / link.rate as f64));
        let [median, p95] = [50, 95].map(|percent| percentile_ms(&delays, percent));
        let name = link.map_or("loopback".into(), |link| format!("{rate} kbit/s, {:?}", link.round_trip));
        let beside = ["nothing", "a film", "a flood"][load as usize];
        println!("{name:19}{beside:9}{median:8.1}{p95:8.1}{pictures_per_second:12.1}{used:>13}");
        let target_ms = match link {
            Some(link) => link.round_trip.as_secs_f64() * 1000.0 + FULL_LINK_TARGET_MS,
            None if load == Load::Still => LAN_TARGET_MS,
            None => continue,
        };
        gate.check(median <= target_ms, format!("{name} beside {beside}: a median of at most {target_ms} ms"));
    }
    gate.passed()
}
