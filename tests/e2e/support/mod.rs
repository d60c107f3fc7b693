mod browser;
mod clock;

use std::{
    process::{Command, Output},
    time::{Duration, Instant},
};

pub(crate) use browser::{Browser, Tab};
pub(crate) use clock::WallClock;
use framewire_engine::{Picture, PresetName, Rect, Size, View, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::{Host, PATIENCE, Process, Stage, XServer, binary, load, wait_for, wait_until};
use framewire_scenes::{Scene, differing_pixels};
use framewire_transport::Role;
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Odd both ways, and off the grid of tiles.
pub(crate) const SIZE: Size = Size::new(1001, 701);

pub(crate) fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

pub(crate) fn from_png(bytes: &[u8]) -> Picture {
    let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut samples).unwrap();
    let mut picture = Picture::new(Size::new(frame.width, frame.height));
    for (pixel, rgb) in
        picture.rows_mut(picture.size().rect()).flatten().zip(samples.chunks(frame.color_type.samples()))
    {
        *pixel = u32::from_be_bytes([0, rgb[0], rgb[1], rgb[2]]);
    }
    picture
}

pub(crate) fn to_png(picture: View<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, picture.size().width, picture.size().height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().unwrap().write_image_data(&picture.to_rgb()).unwrap();
    bytes
}

/// Runs `framewire` to its end, with no display and no keys but those that `setup` gives it.
pub(crate) fn framewire(arguments: &[&str], setup: impl FnOnce(&mut Command) -> &mut Command) -> Output {
    let (state, mut command) = (TempDir::new().unwrap(), Command::new(binary("framewire")));
    command
        .args(arguments)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .env("FRAMEWIRE_STATE_DIR", state.path());
    setup(&mut command).output().unwrap()
}

/// What a program that must work prints.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
    let printed = String::from_utf8_lossy(&output.stdout).into();
    assert!(output.status.success(), "{command:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// The code that a relay refuses a link with.
#[track_caller]
pub(crate) fn refusal(link: &str, role: Role) -> String {
    runtime().block_on(load::join(link, role)).expect_err("a refusal").code().into()
}

/// The status and the body. `arguments` are curl's.
pub(crate) fn http(host: &Host, url: &str, arguments: &[&str]) -> (u16, String) {
    let mut curl = host.command("curl");
    let output = curl.args(["--silent", "--noproxy", "*", "--write-out", "%{http_code}", url]).args(arguments).output();
    let mut body = String::from_utf8(output.expect("curl, which scripts/test installs").stdout).unwrap();
    (body.split_off(body.len() - 3).parse().unwrap(), body)
}

pub(crate) fn token_of(link: &str) -> &str {
    link.split("token=").nth(1).unwrap().split('&').next().unwrap()
}

pub(crate) fn snapshot(link: &str) -> Picture {
    let folder = TempDir::new().unwrap();
    let output = framewire(&["snapshot", link, "a picture.png"], |command| command.current_dir(&folder));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    from_png(&std::fs::read(folder.path().join("a picture.png")).unwrap())
}

/// Takes an exact picture while the screen is at rest, and holds it to the server's own pixels.
#[track_caller]
pub(crate) fn assert_exact(server: &XServer, mut exact_picture: impl FnMut() -> Picture) {
    let (truth, seen) = wait_for("the screen to rest", || {
        let (before, seen) = (server.pixels(), exact_picture());
        (differing_pixels(before.view(), server.pixels().view()) == 0).then_some((before, seen))
    });
    assert_eq!(differing_pixels(truth.view(), seen.view()), 0);
}

/// Paints a scene at its own pace.
pub(crate) fn play(stage: &Stage, scene: &Scene) {
    for step in &scene.steps {
        std::thread::sleep(Duration::from_secs(1) / scene.rate.max(25));
        stage.paint(step, false);
    }
}

/// A terminal over a photograph.
pub(crate) struct Desktop {
    _terminal: Process,
    _wallpaper: Stage,
    pub(crate) server: XServer,
}

impl Desktop {
    pub(crate) fn start() -> Self {
        let server = XServer::start(SIZE);
        let wallpaper = Stage::open(&server, &Scene::pan(SIZE, 1));
        let terminal =
            server.launch("xterm", &["-fa", "Monospace", "-fs", "11", "-geometry", "70x24+40+30", "-e", "sh"]);
        server.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "100", "100"]);
        Self { _terminal: terminal, _wallpaper: wallpaper, server }
    }

    /// Types a command into the terminal, and waits until it has run.
    pub(crate) fn type_command(&self, line: &str) {
        let folder = TempDir::new().unwrap();
        let done = folder.path().join("done");
        self.server.run("xdotool", &["type", "--delay", "3", &format!("{line}; touch {}\n", done.display())]);
        wait_until("the typed command to run", || done.exists());
    }
}

/// The engine's own viewer, for tests that are not async.
pub(crate) struct Watcher {
    pub(crate) viewer: Viewer,
    runtime: Runtime,
}

impl Watcher {
    pub(crate) fn connect(link: &str) -> Self {
        let runtime = runtime();
        Self {
            viewer: runtime.block_on(Viewer::connect(link.parse().unwrap(), ViewerOptions::default())).unwrap(),
            runtime,
        }
    }

    /// Takes events until `wanted` picks one.
    #[track_caller]
    pub(crate) fn until(&mut self, mut wanted: impl FnMut(&Viewer, &ViewerEvent) -> bool) -> ViewerEvent {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let next = async { tokio::time::timeout_at(deadline.into(), self.viewer.next_event()).await };
            let event = self.runtime.block_on(next).expect("the awaited event").unwrap();
            if wanted(&self.viewer, &event) {
                return event;
            }
        }
    }

    #[track_caller]
    pub(crate) fn until_interrupted(&mut self, code: &str) {
        self.until(|_, event| matches!(event, ViewerEvent::Interrupted(problem) if problem.code() == code));
    }

    /// Waits for a preset, and for its first picture. Returns the code of its reason.
    #[track_caller]
    pub(crate) fn until_preset(&mut self, wanted: PresetName, width: u32) -> String {
        let event = self.until(|_, event| matches!(event, ViewerEvent::Preset { preset, .. } if *preset == wanted));
        self.until(|viewer, event| *event == ViewerEvent::Picture && viewer.picture().size().width == width);
        if let ViewerEvent::Preset { reason: Some(reason), .. } = event { reason.code().into() } else { String::new() }
    }

    /// Takes events until none comes for a moment.
    pub(crate) fn until_quiet(&mut self) {
        let mut next = || {
            self.runtime
                .block_on(async { tokio::time::timeout(Duration::from_millis(150), self.viewer.next_event()).await })
        };
        while next().is_ok() {}
    }

    /// Takes events for so long, to show that something does not happen.
    pub(crate) fn idle_for(&mut self, time: Duration) {
        let events = async { while self.viewer.next_event().await.is_ok() {} };
        self.runtime.block_on(async { tokio::time::timeout(time, events).await }).unwrap_err();
    }

    pub(crate) fn close(self) {
        self.runtime.block_on(self.viewer.close());
    }

    /// The node's monitors, from the left.
    pub(crate) fn listed(&self) -> Vec<(String, Rect)> {
        let area = |each: &framewire_engine::Monitor| Rect::new(each.x as u32, each.y as u32, each.width, each.height);
        self.viewer.monitors().iter().map(|each| (each.name.clone(), area(each))).collect()
    }

    /// The code that it ends with.
    #[track_caller]
    pub(crate) fn ending(&mut self) -> String {
        let ending = async {
            loop {
                if let Err(problem) = self.viewer.next_event().await {
                    return problem.code().into();
                }
            }
        };
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, ending).await }).expect("an ending")
    }

    /// Waits, without asking for anything, until its picture is the server's.
    #[track_caller]
    pub(crate) fn until_equal(&mut self, server: &XServer) {
        self.until_showing(&server.pixels());
    }

    #[track_caller]
    pub(crate) fn until_showing(&mut self, truth: &Picture) {
        let is_equal = |viewer: &Viewer| {
            viewer.picture().size() == truth.size() && differing_pixels(viewer.picture(), truth.view()) == 0
        };
        if !is_equal(&self.viewer) {
            self.until(|viewer, _| is_equal(viewer));
        }
    }

    #[track_caller]
    pub(crate) fn exact(&mut self) -> Picture {
        self.viewer.request_exact();
        self.until(|_, event| *event == ViewerEvent::Exact);
        owned(self.viewer.picture())
    }
}

pub(crate) fn owned(view: View<'_>) -> Picture {
    let mut picture = Picture::new(view.size());
    picture.paste(view, 0, 0);
    picture
}

/// For a program that must be started on the same port twice.
pub(crate) fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
