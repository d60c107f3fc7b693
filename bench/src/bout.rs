//! One contender plays one scene: its desktop and server on one test host, its viewer on another.

use std::{
    fmt,
    thread::{scope, sleep},
    time::Duration,
};

use clap::ValueEnum;
use framewire_codec::{Rect, View};
use framewire_engine::Viewer;
use framewire_rig::{Host, Process, Share, Stage, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels, psnr};

use crate::{
    client::{Client, percentile_ms, play},
    glass::{Glass, Sightings},
};

/// After the last step. Its bytes and CPU count, so that refinement is paid for.
const REST: Duration = Duration::from_secs(2);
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
    /// Of everything on the sharing host, the X server and its painting included.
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
            if figure.is_nan() { write!(f, "{:>9}", "-") } else { write!(f, "{figure:9.1}") }?;
        }
        write!(f, "{:9}", self.wrong_pixels)?;
        if self.node_megabytes.is_nan() { write!(f, "{:>9}", "-") } else { write!(f, "{:9.0}", self.node_megabytes) }
    }
}

struct Bout<'a> {
    scene: &'a Scene,
    whole_screen_damage: bool,
    sightings: Sightings,
    /// `None` on loopback.
    host: Option<&'a Host>,
    desk: XServer,
    stage: Stage,
    node: Option<Process>,
}

impl Bout<'_> {
    fn compared(&self) -> Rect {
        Rect { height: self.scene.size().height - POINTER_ROWS, ..self.scene.size().rect() }
    }

    fn wrong_pixels(&self, seen: View<'_>) -> usize {
        differing_pixels(seen.crop(self.compared()), self.sightings.last_screen.view().crop(self.compared()))
    }

    /// Bytes sent, and the CPU time of the X server and of the node.
    fn counters(&self) -> [f64; 3] {
        let ms = |process: &Process| process.cpu_time().as_secs_f64() * 1000.0;
        [
            self.host.map_or(f64::NAN, |host| host.bytes_sent() as f64),
            ms(&self.desk.process),
            self.node.as_ref().map_or(0.0, ms),
        ]
    }

    /// Plays the scene once the opening screen has crossed, and returns what it cost.
    fn play(&self) -> [f64; 3] {
        wait_until("the opening screen to settle", || {
            let before = self.counters();
            sleep(Duration::from_millis(700));
            self.counters()[1..].iter().zip(&before[1..]).all(|(after, before)| after - before < 2.0)
        });
        let before = self.counters();
        play(self.scene, |step| {
            self.sightings.painting();
            self.stage.paint(step, self.whole_screen_damage);
        });
        sleep(REST);
        let after = self.counters();
        std::array::from_fn(|index| after[index] - before[index])
    }

    fn in_a_window(&self, glass: &Glass) -> ([f64; 3], usize) {
        let opening = self.scene.pictures[0].view().crop(self.compared());
        wait_until("the opening screen", || {
            glass.align_windows();
            psnr(glass.server.pixels().view().crop(self.compared()), opening) > 35.0
        });
        let cost = scope(|scope| {
            scope.spawn(|| glass.watch(&self.sightings));
            let cost = self.play();
            glass.stop();
            cost
        });
        (cost, self.wrong_pixels(glass.server.pixels().view()))
    }

    fn in_this_process(&self, link: &str) -> ([f64; 3], usize) {
        let sightings = &self.sightings;
        let look = |viewer: &Viewer| sightings.look(|x, y| viewer.picture().row(y)[x as usize]);
        let (cost, viewer) = Client::follow(link, look, |client| {
            client.await_picture();
            self.play()
        });
        (cost, self.wrong_pixels(viewer.picture.view()))
    }
}

pub(crate) fn run(contender: Contender, name: &str, scene: &Scene, whole_screen_damage: bool) -> Row {
    let ([host, far], size, address) = (Host::pair(), scene.size(), Host::ADDRESSES[0]);
    let desk = match contender {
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
    desk.move_pointer(size.width as i16 - 1, size.height as i16 - 1);
    let (stage, sightings) = (Stage::open(&desk, scene), Sightings::new(scene));
    let mut bout = Bout { scene, whole_screen_damage, sightings, host: Some(&host), desk, stage, node: None };

    let ([bytes, x_ms, node_ms], wrong_pixels) = if contender == Contender::FramewireClient {
        let share = Share::start(&bout.desk.display, &[]);
        (bout.host, bout.node) = (None, Some(share.process));
        bout.in_this_process(&share.link)
    } else {
        let mut viewer =
            far.command(if contender == Contender::Framewire { binary("framewire") } else { "xtigervncviewer".into() });
        if contender == Contender::Framewire {
            let share = Share::on(&host, &bout.desk.display, &["--listen", address]);
            viewer.args(["watch", &format!("{}&ui=none", share.link)]);
            bout.node = Some(share.process);
        } else {
            let lossless = ["-AutoSelect=0", "-NoJPEG", "-PreferredEncoding=Tight"]
                .iter()
                .filter(|_| contender == Contender::TigervncLossless);
            viewer
                .args(["-RemoteResize=0", "-ViewOnly", "-geometry", "+0+0"])
                .args(lossless)
                .arg(format!("{address}::5900"));
        }
        let glass = Glass::start(&far, size);
        let _viewer = Process::start(viewer.env("DISPLAY", &glass.server.display).env_remove("WAYLAND_DISPLAY"));
        bout.in_a_window(&glass)
    };

    let (delays, shown) = bout.sightings.delays();
    Row {
        contender,
        scene: name.into(),
        kilobytes: bytes / 1000.0,
        cpu_ms: x_ms + node_ms,
        node_cpu_ms: if bout.node.is_some() { node_ms } else { f64::NAN },
        median_ms: percentile_ms(&delays, 50),
        p95_ms: percentile_ms(&delays, 95),
        fps: shown as f64 / (bout.sightings.playing_time() + Duration::from_secs(1) / scene.rate).as_secs_f64(),
        wrong_pixels,
        node_megabytes: bout.node.as_ref().map_or(f64::NAN, |node| node.peak_memory() as f64 / 1e6),
    }
}
