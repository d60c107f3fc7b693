//! What further monitors cost, how soon a plugged one shows, and the other sources beside X11.

use std::{
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use framewire_engine::{Rect, Size, Viewer, ViewerOptions};
use framewire_rig::{Mutter, Process, SceneWindow, Share, Sway, TEST_TIMEOUT, WaylandWindow, XServer};
use framewire_scenes::{Blit, Scene, art::Theme, differing_pixels};

use crate::{
    client::{Client, percentile_ms, play, runtime},
    gate::Gate,
    step_counter::StepCounter,
};

const UHD: Size = Size::new(3840, 2160);
const FULL_HD: Size = Size::new(1920, 1080);
const ROUNDS: usize = 3;
const MAX_SWAY_TYPING_FACTOR: u32 = 2;

#[derive(Default)]
struct Totals {
    node_cpu: Duration,
    /// The X server's, or the compositor's and PipeWire's.
    desktop_cpu: Duration,
    seconds: f64,
    /// The delays of the busy monitors.
    delays: Vec<Duration>,
    frame_rates: Vec<f64>,
    memory: u64,
    wrong_pixels: usize,
}

type Painter<'a> = Box<dyn FnMut(&[Blit]) + Send + 'a>;

/// A monitor with a viewer of its own. A monitor without a painter stays still.
struct Watched<'a> {
    name: &'a str,
    paint: Option<Painter<'a>>,
}

impl Totals {
    const HEADING: &str =
        "case                      node_cpu%  desktop_cpu%      fps   p50_ms   p95_ms  node_MB  wrong_px";

    fn add(&mut self, scene: &Scene, share: &Share, desktop: &[&Process], monitors: Vec<Watched<'_>>) {
        let mut last = scene.pictures[0].clone();
        for step in &scene.steps {
            scene.paint(step, &mut last);
        }
        let barrier = &std::sync::Barrier::new(monitors.len() + 1);
        let last = &last;
        let watch = |Watched { name, mut paint }: Watched<'_>| {
            let counter = StepCounter::new(scene);
            let link = format!("{}&monitor={name}", share.link);
            let is_busy = paint.is_some();
            let ((), seen) = Client::follow(
                &link,
                |viewer| counter.observe(viewer),
                |client| {
                    client.await_idle();
                    barrier.wait();
                    if let Some(paint) = &mut paint {
                        play(scene, |step| {
                            counter.record_paint();
                            paint(step);
                        });
                    }
                    barrier.wait();
                    sleep(Duration::from_secs(1));
                    client.await_idle();
                },
            );
            if !is_busy {
                return None;
            }
            Some((counter.delays(), counter.shown(), differing_pixels(seen.picture.view(), last.view())))
        };
        let cpu = || [share.process.cpu_time(), desktop.iter().map(|process| process.cpu_time()).sum()];
        scope(|scope| {
            let threads: Vec<_> = monitors.into_iter().map(|monitor| scope.spawn(|| watch(monitor))).collect();
            barrier.wait();
            let before = cpu();
            let start = Instant::now();
            barrier.wait();
            let after = cpu();
            let seconds = start.elapsed().as_secs_f64();
            self.node_cpu += after[0] - before[0];
            self.desktop_cpu += after[1] - before[1];
            self.seconds += seconds;
            for (delays, shown, wrong_pixels) in threads.into_iter().filter_map(|thread| thread.join().unwrap()) {
                self.delays.extend(delays);
                self.frame_rates.push(shown as f64 / seconds);
                self.wrong_pixels += wrong_pixels;
            }
        });
        self.memory = self.memory.max(share.process.peak_memory());
    }

    /// Returns whether every picture ended exact.
    fn print(mut self, case: &str) -> bool {
        self.delays.sort();
        let [node, desktop] = [self.node_cpu, self.desktop_cpu].map(|cpu| 100.0 * cpu.as_secs_f64() / self.seconds);
        let [median, p95] = [50, 95].map(|percent| percentile_ms(&self.delays, percent));
        let memory = self.memory / 1_000_000;
        let fps = self.frame_rates.iter().sum::<f64>() / self.frame_rates.len() as f64;
        println!("{case:26}{node:9.1}{desktop:14.1}{fps:9.1}{median:9.1}{p95:9.1}{memory:9}{:10}", self.wrong_pixels);
        self.wrong_pixels == 0
    }
}

/// Watches one monitor for each entry of `are_busy`.
fn on_x11(scene: &Scene, are_busy: &[bool], totals: &mut Totals) {
    let areas: Vec<_> =
        (0..are_busy.len() as u32).map(|at| Rect { x: at * scene.size().width, ..scene.size().rect() }).collect();
    let server = XServer::split(None, &areas);
    let windows: Vec<_> = areas.iter().map(|area| SceneWindow::open_at(&server, scene, area.x)).collect();
    let monitors = windows.iter().zip(are_busy).zip(["part-1", "part-2"]).map(|((window, is_busy), name)| Watched {
        name,
        paint: is_busy.then(|| Box::new(|step: &[Blit]| window.paint(step, false)) as _),
    });
    totals.add(scene, &Share::start(&server.display, &[]), &[&server.process], monitors.collect());
}

fn wayland_painter<'a>(scene: &'a Scene, mut window: WaylandWindow) -> Painter<'a> {
    let mut screen = scene.pictures[0].clone();
    window.paint(screen.view(), screen.size().rect());
    Box::new(move |step: &[Blit]| {
        let damage = scene.paint(step, &mut screen);
        window.paint(screen.view(), damage);
    })
}

fn on_mutter(scene: &Scene, totals: &mut Totals) {
    // With one monitor alone, the dialog has no list to click in.
    let mutter = Mutter::start(&[scene.size(), Size::new(640, 480)]);
    let share = mutter.share(2);
    let paint = Some(wayland_painter(scene, WaylandWindow::open(&mutter.home, 0, scene.size())));
    totals.add(scene, &share, &[&mutter.compositor, &mutter.pipewire[1]], vec![Watched { name: "Meta-0", paint }]);
}

/// sway scans a full-screen window out directly, and then reports all of it as damaged at each change.
fn on_sway(scene: &Scene, is_full_screen: bool, totals: &mut Totals) {
    let sway = Sway::start(&[(scene.size(), "")]);
    let paint = Some(wayland_painter(scene, WaylandWindow::open(&sway.home, 0, scene.size())));
    if !is_full_screen {
        sway.run("fullscreen disable");
    }
    let compositor = sway.compositor.as_ref().unwrap();
    totals.add(scene, &sway.share(&[]), &[compositor], vec![Watched { name: "HEADLESS-1", paint }]);
}

fn on_vnc(scene: &Scene, totals: &mut Totals) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = XServer::tigervnc(scene.size(), port, &["-SecurityTypes", "None"]);
    let window = SceneWindow::open(&server, scene);
    let share = Share::start("", &["--vnc", &format!("127.0.0.1:{port}")]);
    let paint = Some(Box::new(|step: &[Blit]| window.paint(step, false)) as _);
    totals.add(scene, &share, &[&server.process], vec![Watched { name: "vnc", paint }]);
}

/// Prints the time from the start of each change until a viewer of all monitors has a picture of the new size.
fn measure_hotplug() {
    let server = XServer::dummy(None);
    server.plug(0, FULL_HD.rect());
    server.run("xsetroot", &["-solid", "gray"]);
    let share = Share::start(&server.display, &[]);
    let tasks = runtime();
    let link = format!("{}&monitor=all", share.link).parse().unwrap();
    let mut viewer = tasks.block_on(Viewer::connect(link, ViewerOptions::default())).unwrap();
    let mut time = |width: u32, change: &dyn Fn()| {
        let start = Instant::now();
        change();
        // What has not been painted yet is black.
        let is_shown = |viewer: &Viewer| {
            viewer.picture().size().width == width && viewer.picture().row(0)[width as usize - 1] & 0xFF != 0
        };
        while !is_shown(&viewer) {
            tasks.block_on(async { tokio::time::timeout(TEST_TIMEOUT, viewer.next_event()).await }).unwrap().unwrap();
        }
        start.elapsed().as_millis()
    };
    time(1920, &|| ());
    let plugged = time(3200, &|| server.plug(1, Rect::new(1920, 0, 1280, 720)));
    let resized = time(3840, &|| server.plug(1, Rect::new(1920, 0, 1920, 1080)));
    let unplugged = time(1920, &|| _ = server.run("xrandr", &["--output", "DUMMY1", "--off"]));
    println!("A monitor plugged in showed in {plugged} ms, resized in {resized}, and unplugged in {unplugged}.");
}

pub(crate) fn run() -> bool {
    let mut gate = Gate::default();
    let mut is_exact = true;
    println!("{}", Totals::HEADING);
    let scene = StepCounter::over(Scene::scroll(UHD, Theme::LIGHT, &[(0, 23); 150]), 150);
    let mut cases =
        [("one busy 4K", &[true][..]), ("one busy 4K, one still", &[true, false]), ("two busy 4K", &[true, true])]
            .map(|(name, are_busy)| (name, are_busy, Totals::default()));
    for _ in 0..ROUNDS {
        for (_, are_busy, totals) in &mut cases {
            on_x11(&scene, are_busy, totals);
        }
    }
    for (name, _, totals) in cases {
        is_exact &= totals.print(name);
    }

    for name in ["typing", "scroll", "film"] {
        let scene = Scene::named(name, FULL_HD).unwrap();
        let steps = 6 * scene.rate as usize;
        let mut x11 = Totals::default();
        let mut mutter = Totals::default();
        let mut sway = Totals::default();
        let mut full_screen = Totals::default();
        let mut vnc = Totals::default();
        let scene = StepCounter::over(scene, steps);
        on_x11(&scene, &[true], &mut x11);
        on_mutter(&scene, &mut mutter);
        on_sway(&scene, false, &mut sway);
        on_sway(&scene, true, &mut full_screen);
        on_vnc(&scene, &mut vnc);
        if name == "typing" {
            let is_cheap = sway.node_cpu <= MAX_SWAY_TYPING_FACTOR * x11.node_cpu;
            gate.check(
                is_cheap,
                format!("typing on sway: at most {MAX_SWAY_TYPING_FACTOR} times the node's CPU on X11"),
            );
        }
        is_exact &= x11.print(&format!("{name}, X11"));
        is_exact &= mutter.print(&format!("{name}, Mutter"));
        is_exact &= sway.print(&format!("{name}, sway"));
        is_exact &= full_screen.print(&format!("{name}, sway full-screen"));
        is_exact &= vnc.print(&format!("{name}, VNC"));
    }
    measure_hotplug();
    gate.check(is_exact, "every picture exact at rest");
    gate.passed()
}
