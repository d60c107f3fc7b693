//! Measures latency from a viewer's pixels alone, so that any viewer can be timed.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    sync::Mutex,
    time::{Duration, Instant},
};

use framewire_codec::{Picture, Size};
use framewire_rig::{Host, TEST_TIMEOUT, XServer};
use framewire_scenes::Scene;
use tempfile::TempDir;
use x11rb::{
    NONE,
    connection::Connection,
    protocol::{
        Event,
        damage::{ConnectionExt as _, ReportLevel},
        xproto::{ClientMessageEvent, ConfigureWindowAux, ConnectionExt as _, CreateWindowAux, EventMask, WindowClass},
    },
    wrapper::ConnectionExt as _,
};

/// The changed area of a step is cut into this many bands, and the pixel with the most contrast in each band is sampled.
const BANDS: usize = 24;
const MAX_CONTRAST_RATIO: u32 = 8;

/// A pixel that distinguishes a step from the previous step.
#[derive(Clone, Copy)]
struct Point {
    x: u32,
    y: u32,
    colour: u32,
    contrast: u32,
}

fn distance(a: u32, b: u32) -> u32 {
    a.to_le_bytes().into_iter().zip(b.to_le_bytes()).take(3).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
}

/// When each step was painted, and when it or a later one was first seen.
pub(crate) struct LatencyProbe {
    points: Vec<Vec<Point>>,
    pub(crate) last_screen: Picture,
    times: Mutex<Times>,
}

#[derive(Default)]
struct Times {
    painted: Vec<Instant>,
    seen: Vec<Instant>,
    distinct: usize,
}

impl LatencyProbe {
    pub(crate) fn new(scene: &Scene) -> Self {
        let mut before = scene.pictures[0].clone();
        let mut screen = scene.pictures[0].clone();
        let points = scene.steps.iter().map(|step| {
            let area = scene.paint(step, &mut screen);
            let mut best = [None::<Point>; BANDS];
            for y in area.rows() {
                let new = screen.view().row(y);
                let old = before.view().row(y);
                let best = &mut best[((y - area.y) * BANDS as u32 / area.height) as usize];
                for x in (area.x..area.right()).filter(|&x| new[x as usize] != old[x as usize]) {
                    let contrast = distance(new[x as usize], old[x as usize]);
                    if best.is_none_or(|best| contrast > best.contrast) {
                        *best = Some(Point { x, y, colour: new[x as usize], contrast });
                    }
                }
            }
            scene.paint(step, &mut before);
            // A change that is faint beside the others would be lost in a lossy picture.
            let highest = best.iter().flatten().map(|point| point.contrast).max().unwrap_or(0);
            best.into_iter().flatten().filter(|point| point.contrast * MAX_CONTRAST_RATIO >= highest).collect()
        });
        Self { points: points.collect(), last_screen: screen, times: Mutex::default() }
    }

    pub(crate) fn record_paint(&self) {
        self.times.lock().unwrap().painted.push(Instant::now());
    }

    /// Samples the viewer's pixels. A lossy pixel matches if it is much closer to the step than to the previous step.
    pub(crate) fn observe(&self, pixel: impl Fn(u32, u32) -> u32) {
        let now = Instant::now();
        let times = &mut *self.times.lock().unwrap();
        let shows = |points: &[Point]| {
            let near =
                points.iter().filter(|point| 2 * distance(pixel(point.x, point.y), point.colour) < point.contrast);
            near.count() * 10 >= points.len() * 9
        };
        if let Some(step) = (times.seen.len()..times.painted.len()).rfind(|&step| shows(&self.points[step])) {
            times.seen.resize(step + 1, now);
            times.distinct += 1;
        }
    }

    /// The time from the first paint to the last.
    pub(crate) fn playing_time(&self) -> Duration {
        let painted = &self.times.lock().unwrap().painted;
        painted[painted.len() - 1] - painted[0]
    }

    /// Returns the sorted delays, and the number of steps that were shown. An unseen step's delay lasts until now.
    pub(crate) fn delays(&self) -> (Vec<Duration>, usize) {
        let times = self.times.lock().unwrap();
        let now = Instant::now();
        let seen = times.seen.iter().chain(std::iter::repeat(&now));
        let mut delays: Vec<_> = times.painted.iter().zip(seen).map(|(&painted, &seen)| seen - painted).collect();
        delays.sort();
        (delays, times.distinct)
    }
}

/// The viewer's X server. Its pixels are read from the framebuffer file, so that sampling adds no load to the server.
pub(crate) struct ViewerDisplay {
    pub(crate) server: XServer,
    file: File,
    first_pixel: u64,
    width: u64,
    /// A message to this window ends `watch`.
    stop_window: u32,
    _folder: TempDir,
}

impl ViewerDisplay {
    pub(crate) fn start(host: &Host, size: Size) -> Self {
        let folder = TempDir::new_in("/dev/shm").unwrap();
        let size = Size::new(size.width + 64, size.height + 64);
        let server = XServer::with(
            host,
            "Xvfb",
            &["-screen", "0", &format!("{size}x24"), "-nocursor", "-fbdir", folder.path().to_str().unwrap()],
        );
        server.move_pointer(size.width as i16 - 1, size.height as i16 - 1);
        let file = File::open(folder.path().join("Xvfb_screen0")).unwrap();
        let stop_window = server.x.generate_id().unwrap();
        server
            .x
            .create_window(
                0,
                stop_window,
                server.root(),
                0,
                0,
                1,
                1,
                0,
                WindowClass::INPUT_ONLY,
                0,
                &CreateWindowAux::new(),
            )
            .unwrap();
        let first_pixel = file.metadata().unwrap().len() - 4 * size.area() as u64;
        Self { server, file, first_pixel, width: size.width.into(), stop_window, _folder: folder }
    }

    /// Moves the viewer's window to the origin, since there is no window manager to place it.
    pub(crate) fn align_windows(&self) {
        let x11 = &self.server.x;
        let origin = ConfigureWindowAux::new().x(0).y(0);
        for window in x11.query_tree(self.server.root()).unwrap().reply().unwrap().children {
            // The window may have gone.
            _ = x11.configure_window(window, &origin).unwrap().check();
        }
    }

    /// Samples the screen after each damage event, until `stop` is called.
    pub(crate) fn watch(&self, probe: &LatencyProbe) {
        let x11 = &self.server.x;
        let damage = self.server.x.generate_id().unwrap();
        x11.damage_query_version(1, 1).unwrap().reply().unwrap();
        x11.damage_create(damage, self.server.root(), ReportLevel::NON_EMPTY).unwrap().check().unwrap();
        while !matches!(x11.wait_for_event().unwrap(), Event::ClientMessage(_)) {
            x11.damage_subtract(damage, NONE, NONE).unwrap();
            x11.sync().unwrap();
            probe.observe(|x, y| self.pixel(x, y));
        }
    }

    pub(crate) fn pixel(&self, x: u32, y: u32) -> u32 {
        let mut bytes = [0; 4];
        self.file.read_exact_at(&mut bytes, self.first_pixel + 4 * (u64::from(y) * self.width + u64::from(x))).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// Polls until the pixel is light, or dark, and returns when that was seen.
    pub(crate) fn await_pixel(&self, x: u32, y: u32, is_light: bool) -> Instant {
        let start = Instant::now();
        while (self.pixel(x, y) >> 8 & 0xFF > 0x80) != is_light {
            assert!(start.elapsed() < TEST_TIMEOUT, "the viewer's picture did not change");
            std::thread::sleep(Duration::from_micros(250));
        }
        Instant::now()
    }

    pub(crate) fn stop(&self) {
        let message = ClientMessageEvent::new(32, self.stop_window, 1u32, [0u32; 5]);
        self.server.x.send_event(false, self.stop_window, EventMask::NO_EVENT, message).unwrap().check().unwrap();
    }
}
