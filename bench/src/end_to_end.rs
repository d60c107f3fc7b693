//! One contender plays one scene: its desktop and server on one test host, its viewer on another.

use std::{
    fmt,
    thread::{scope, sleep},
    time::Duration,
};

use clap::ValueEnum;
use framewire_codec::{Rect, View};
use framewire_engine::Viewer;
use framewire_rig::{Host, Process, SceneWindow, Share, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels, psnr};

use crate::{
    client::{Client, percentile_ms, play},
    latency_probe::{LatencyProbe, ViewerDisplay},
};

/// The wait after the last step. Bytes and CPU in this time are counted, so that refinement is included.
const SETTLE_TIME: Duration = Duration::from_secs(2);
/// The rows at the bottom where the pointer is parked, which a viewer may draw.
const POINTER_ROWS: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Contender {
    /// `framewire watch`
    Framewire,
    /// The engine's viewer without a window, on loopback, so its bytes are not counted
    FramewireClient,
    /// TigerVNC's server and viewer with their defaults, which are lossy
    Tigervnc,
    /// The same without JPEG and without a cap on frames
    TigervncLossless,
}

impl Contender {
    pub(crate) fn name(self) -> String {
        self.to_possible_value().unwrap().get_name().into()
    }
}

pub(crate) struct Row {
    pub(crate) contender: Contender,
    pub(crate) scene: String,
    pub(crate) kilobytes: f64,
    /// The CPU time of everything on the sharing host, the X server and its painting included.
    pub(crate) cpu_ms: f64,
    pub(crate) median_ms: f64,
    pub(crate) wrong_pixels: usize,
    node_cpu_ms: f64,
    p95_ms: f64,
    fps: f64,
    node_megabytes: f64,
}

impl Row {
    pub(crate) const HEADING: &str =
        "scene   contender                kB   cpu_ms  node_ms   p50_ms   p95_ms      fps wrong_px  node_MB";
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:8}{:18}", self.scene, self.contender.name())?;
        for figure in [self.kilobytes, self.cpu_ms, self.node_cpu_ms, self.median_ms, self.p95_ms, self.fps] {
            if figure.is_nan() {
                write!(f, "{:>9}", "-")?;
            } else {
                write!(f, "{figure:9.1}")?;
            }
        }
        write!(f, "{:9}", self.wrong_pixels)?;
        if self.node_megabytes.is_nan() { write!(f, "{:>9}", "-") } else { write!(f, "{:9.0}", self.node_megabytes) }
    }
}

#[derive(Clone, Copy)]
struct Cost {
    /// NaN on loopback, where bytes are not counted.
    bytes_sent: f64,
    server_cpu_ms: f64,
    node_cpu_ms: f64,
}

impl Cost {
    fn since(self, before: Self) -> Self {
        Self {
            bytes_sent: self.bytes_sent - before.bytes_sent,
            server_cpu_ms: self.server_cpu_ms - before.server_cpu_ms,
            node_cpu_ms: self.node_cpu_ms - before.node_cpu_ms,
        }
    }
}

struct Run<'a> {
    scene: &'a Scene,
    whole_screen_damage: bool,
    probe: LatencyProbe,
    /// `None` on loopback.
    host: Option<&'a Host>,
    desktop: XServer,
    window: SceneWindow,
    node: Option<Process>,
}

impl Run<'_> {
    fn compared_area(&self) -> Rect {
        Rect { height: self.scene.size().height - POINTER_ROWS, ..self.scene.size().rect() }
    }

    fn wrong_pixels(&self, seen: View<'_>) -> usize {
        differing_pixels(seen.crop(self.compared_area()), self.probe.last_screen.view().crop(self.compared_area()))
    }

    fn total_cost(&self) -> Cost {
        let cpu_ms = |process: &Process| process.cpu_time().as_secs_f64() * 1000.0;
        Cost {
            bytes_sent: self.host.map_or(f64::NAN, |host| host.bytes_sent() as f64),
            server_cpu_ms: cpu_ms(&self.desktop.process),
            node_cpu_ms: self.node.as_ref().map_or(0.0, cpu_ms),
        }
    }

    /// Waits until the opening screen has been sent, plays the scene, and returns the scene's cost.
    fn play(&self) -> Cost {
        wait_until("the opening screen to settle", || {
            let before = self.total_cost();
            sleep(Duration::from_millis(700));
            let cost = self.total_cost().since(before);
            cost.server_cpu_ms < 2.0 && cost.node_cpu_ms < 2.0
        });
        let before = self.total_cost();
        play(self.scene, |step| {
            self.probe.record_paint();
            self.window.paint(step, self.whole_screen_damage);
        });
        sleep(SETTLE_TIME);
        self.total_cost().since(before)
    }

    /// Returns the cost, and the wrong pixels at the end.
    fn measure_window(&self, display: &ViewerDisplay) -> (Cost, usize) {
        let opening = self.scene.pictures[0].view().crop(self.compared_area());
        wait_until("the opening screen", || {
            display.align_windows();
            psnr(display.server.pixels().view().crop(self.compared_area()), opening) > 35.0
        });
        let cost = scope(|scope| {
            scope.spawn(|| display.watch(&self.probe));
            let cost = self.play();
            display.stop();
            cost
        });
        (cost, self.wrong_pixels(display.server.pixels().view()))
    }

    fn measure_in_process(&self, link: &str) -> (Cost, usize) {
        let probe = &self.probe;
        let observe = |viewer: &Viewer| probe.observe(|x, y| viewer.picture().row(y)[x as usize]);
        let (cost, viewer) = Client::follow(link, observe, |client| {
            client.await_picture();
            self.play()
        });
        (cost, self.wrong_pixels(viewer.picture.view()))
    }
}

pub(crate) fn run(contender: Contender, name: &str, scene: &Scene, whole_screen_damage: bool) -> Row {
    let [host, viewer_host] = Host::pair();
    let size = scene.size();
    let address = Host::ADDRESSES[0];
    let desktop = match contender {
        Contender::Framewire | Contender::FramewireClient => XServer::start(size),
        Contender::Tigervnc | Contender::TigervncLossless => {
            let rate = if contender == Contender::Tigervnc { "-FrameRate=60" } else { "-FrameRate=1000" };
            let geometry = size.to_string();
            XServer::with(
                &host,
                "Xtigervnc",
                &["-geometry", &geometry, "-depth", "24", "-SecurityTypes", "None", "-rfbport", "5900", rate],
            )
        }
    };
    desktop.move_pointer(size.width as i16 - 1, size.height as i16 - 1);
    let window = SceneWindow::open(&desktop, scene);
    let probe = LatencyProbe::new(scene);
    let mut run = Run { scene, whole_screen_damage, probe, host: Some(&host), desktop, window, node: None };

    let (cost, wrong_pixels) = if contender == Contender::FramewireClient {
        let share = Share::start(&run.desktop.display, &[]);
        run.host = None;
        run.node = Some(share.process);
        run.measure_in_process(&share.link)
    } else {
        let mut viewer = viewer_host.command(if contender == Contender::Framewire {
            binary("framewire")
        } else {
            "xtigervncviewer".into()
        });
        if contender == Contender::Framewire {
            let share = Share::on(&host, &run.desktop.display, &["--listen", address]);
            viewer.args(["watch", &format!("{}&ui=none", share.link)]);
            run.node = Some(share.process);
        } else {
            viewer.args(["-RemoteResize=0", "-ViewOnly", "-geometry", "+0+0"]);
            if contender == Contender::TigervncLossless {
                viewer.args(["-AutoSelect=0", "-NoJPEG", "-PreferredEncoding=Tight"]);
            }
            viewer.arg(format!("{address}::5900"));
        }
        let display = ViewerDisplay::start(&viewer_host, size);
        let _viewer = Process::start(viewer.env("DISPLAY", &display.server.display).env_remove("WAYLAND_DISPLAY"));
        run.measure_window(&display)
    };

    let (delays, shown) = run.probe.delays();
    Row {
        contender,
        scene: name.into(),
        kilobytes: cost.bytes_sent / 1000.0,
        cpu_ms: cost.server_cpu_ms + cost.node_cpu_ms,
        node_cpu_ms: if run.node.is_some() { cost.node_cpu_ms } else { f64::NAN },
        median_ms: percentile_ms(&delays, 50),
        p95_ms: percentile_ms(&delays, 95),
        fps: shown as f64 / (run.probe.playing_time() + Duration::from_secs(1) / scene.rate).as_secs_f64(),
        wrong_pixels,
        node_megabytes: run.node.as_ref().map_or(f64::NAN, |node| node.peak_memory() as f64 / 1e6),
    }
}
