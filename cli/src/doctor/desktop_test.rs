//! Watches and controls the test window through a real relay and viewer, on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::Ipv4Addr,
    process::{Child, Command, Stdio},
    time::Duration,
};

use framewire_command::system_error;
use framewire_engine::{
    Button, ControlRequest, EncoderChoice, Input, Node, NodeEvent, NodeOptions, Problem, Rect, Source, View, Viewer,
    ViewerEvent, ViewerOptions, code,
};
use framewire_relay::{Relay, RelayOptions};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::{
    report::{Report, Verdict},
    test_window::{PATCH, pattern},
};

const WINDOW_TIMEOUT: Duration = Duration::from_secs(10);
const STEP_TIMEOUT: Duration = Duration::from_secs(4);
const SEARCH_PERIOD: Duration = Duration::from_millis(200);
/// A channel that is within this of the pattern is recognisable, as it is under colour management.
const MAX_RECOGNISABLE_ERROR: u8 = 32;
/// A cursor or a notification may cover one pixel in this many.
const MAX_COVERED_SHARE: usize = 50;
/// A scaled monitor rounds the pointer's position by up to this many pixels.
const MAX_POINTER_ERROR: u32 = 2;
const CURSOR_SIDE: u32 = 64;
/// The key that is typed needs no modifier in any Latin layout.
const KEY: &str = "x";

fn failed(message: impl Into<String>) -> Problem {
    Problem::new(code::SOURCE_UNAVAILABLE, message, "Include this report, and your desktop's name, in a bug report.")
}

/// The window's process, which ends when this is dropped.
struct TestWindow {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl TestWindow {
    fn open(source: &Source) -> std::io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        // These may hold links and passwords.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FRAMEWIRE_")) {
            command.env_remove(name);
        }
        if !source.environment().is_empty() {
            command.env_remove("WAYLAND_DISPLAY").envs(source.environment().iter().cloned());
        }
        let mut child = command.arg("test-window").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take();
        let (sender, lines) = mpsc::channel(1024);
        let window = Self { child, lines };
        std::thread::Builder::new().spawn(move || {
            for line in stdout.into_iter().flat_map(|stdout| BufReader::new(stdout).lines()).map_while(Result::ok) {
                _ = sender.blocking_send(line);
            }
        })?;
        Ok(window)
    }
}

impl Drop for TestWindow {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// How many pixels of `area` are further than `tolerance` from the pattern.
fn count_differences(picture: View<'_>, area: Rect, changes: u32, tolerance: u8) -> usize {
    let area = area.intersection(picture.size().rect());
    let differs = |x: u32, y: u32| {
        let [seen, sent] = [picture.row(y)[x as usize], pattern(x, y, changes)].map(u32::to_le_bytes);
        (0..3).any(|channel| seen[channel].abs_diff(sent[channel]) > tolerance)
    };
    area.rows().map(|y| (area.x..area.right()).filter(|&x| differs(x, y)).count()).sum()
}

fn is_near((x, y): (u32, u32), target: (u32, u32)) -> bool {
    x.abs_diff(target.0).max(y.abs_diff(target.1)) <= MAX_POINTER_ERROR
}

struct Session {
    viewer: Viewer,
    window: TestWindow,
    is_focused: bool,
}

pub(super) async fn run(source: Source, report: &mut Report) {
    if let Err(problem) = share_and_check(source, report).await {
        report.problem(Verdict::Failed, "capture", problem);
    }
}

async fn share_and_check(source: Source, report: &mut Report) -> Result<(), Problem> {
    let folder = tempfile::tempdir().map_err(|error| system_error("make a temporary folder", error))?;
    let relay = Relay::start(&RelayOptions::new((Ipv4Addr::LOCALHOST, 0).into(), folder.path().into())).await?;
    let mut options = NodeOptions::default();
    options.allow.control = true;
    options.encoder = EncoderChoice::None;
    let mut node = Node::start(source.clone(), relay.local_node_link("self-test")?, options).await?;
    let link = loop {
        if let NodeEvent::Links(links) = node.next_event().await? {
            break links.control.ok_or_else(|| failed("The node made no link for control."))?;
        }
    };
    let viewer = Viewer::connect(link, ViewerOptions::default()).await?;
    let window = TestWindow::open(&source).map_err(|error| system_error("start the test window", error))?;
    let mut session = Session { viewer, window, is_focused: false };
    let result = session.check(report).await;
    session.viewer.close().await;
    node.stop().await;
    relay.stop().await;
    result
}

impl Session {
    async fn check(&mut self, report: &mut Report) -> Result<(), Problem> {
        let found = timeout(WINDOW_TIMEOUT, self.find_window()).await;
        let monitor = found.map_err(|_| failed("The test window was seen on no monitor."))??;
        let size = self.viewer.picture().size();
        let wrong = count_differences(self.viewer.picture(), size.rect(), 0, 0);
        let detail = format!("{wrong} pixels of {size} differ from what was drawn");
        if wrong <= size.area() / MAX_COVERED_SHARE {
            report.ok("capture", &detail);
        } else {
            report.problem(
                Verdict::Warning,
                "capture",
                failed(format!("{detail}, as they would under a colour filter.")),
            );
        }
        match self.check_damage().await {
            Ok(time) => report.ok("damage", &format!("a change arrived unasked after {time:.0?}")),
            Err(problem) => report.problem(Verdict::Failed, "damage", problem),
        }
        let target = (size.width * 2 / 3, size.height * 3 / 5);
        if let Err(problem) = self.check_input(monitor, target).await {
            report.problem(Verdict::Failed, "input", problem);
            return Ok(());
        }
        report.ok("input", "the pointer, a click, the wheel and a key arrived");
        match self.check_cursor(target).await {
            Ok(detail) => report.ok("cursor", detail),
            Err(problem) => report.problem(Verdict::Warning, "cursor", problem),
        }
        Ok(())
    }

    /// Reads the viewer's events until one is wanted. `missing` is the message if none comes in time.
    async fn until(&mut self, missing: &str, is_wanted: impl Fn(&Viewer, &ViewerEvent) -> bool) -> Result<(), Problem> {
        let wait = async {
            loop {
                match self.viewer.next_event().await? {
                    ViewerEvent::Refused(problem) | ViewerEvent::Applied { problem: Some(problem), .. } => {
                        break Err(problem);
                    }
                    event if is_wanted(&self.viewer, &event) => break Ok(()),
                    _ => {}
                }
            }
        };
        timeout(STEP_TIMEOUT, wait).await.map_err(|_| failed(missing))?
    }

    async fn fetch_exact(&mut self) -> Result<(), Problem> {
        self.viewer.request_exact();
        self.until("No exact picture arrived.", |_, event| *event == ViewerEvent::Exact).await
    }

    /// Returns the id of the monitor that the window fills, once it has come to rest, and leaves the viewer on that.
    async fn find_window(&mut self) -> Result<u32, Problem> {
        self.until("The desktop has no monitor.", |_, event| matches!(event, ViewerEvent::Watching(_))).await?;
        loop {
            for monitor in self.viewer.monitors().to_vec() {
                self.viewer.set_monitor(Some(&monitor.name));
                self.fetch_exact().await?;
                let picture = self.viewer.picture();
                let unlike = count_differences(picture, picture.size().rect(), 0, MAX_RECOGNISABLE_ERROR);
                if unlike <= picture.size().area() / MAX_COVERED_SHARE {
                    // The window may still be fading in.
                    sleep(SEARCH_PERIOD).await;
                    self.fetch_exact().await?;
                    return Ok(monitor.id);
                }
            }
            sleep(SEARCH_PERIOD).await;
        }
    }

    async fn check_damage(&mut self) -> Result<Duration, Problem> {
        let start = Instant::now();
        if let Some(stdin) = &mut self.window.child.stdin {
            writeln!(stdin).map_err(|_| failed("The test window was closed."))?;
        }
        let has_changed = |viewer: &Viewer, _: &_| {
            count_differences(viewer.picture(), PATCH, 1, MAX_RECOGNISABLE_ERROR) < PATCH.area() / 2
        };
        self.until("A change in the window did not arrive.", has_changed).await?;
        Ok(start.elapsed())
    }

    /// Sends input, and waits until the window prints a line that `is_wanted` accepts.
    async fn send(&mut self, what: &str, inputs: Vec<Input>, is_wanted: impl Fn(&str) -> bool) -> Result<(), Problem> {
        self.viewer.apply_input(inputs)?;
        let missing = format!("{what} did not reach the window.");
        self.until(&missing, |_, event| matches!(event, ViewerEvent::Applied { .. })).await?;
        let wait = async {
            while let Some(line) = self.window.lines.recv().await {
                if let Some(state) = line.strip_prefix("focused ") {
                    self.is_focused = state == "true";
                }
                if is_wanted(&line) {
                    return Ok(());
                }
            }
            Err(failed("The test window was closed."))
        };
        timeout(STEP_TIMEOUT, wait).await.map_err(|_| failed(&missing))?
    }

    /// Each input is sent only once it is known to go to the window, and to no other program.
    async fn check_input(&mut self, monitor: u32, (x, y): (u32, u32)) -> Result<(), Problem> {
        self.viewer.request_control(ControlRequest::Take);
        self.until("Control was not granted.", |viewer, _| viewer.has_control()).await?;
        let is_there = |line: &str| {
            let position = line.strip_prefix("pointer ").and_then(|position| position.split_once(' '));
            position.and_then(|(x, y)| x.parse().ok().zip(y.parse().ok())).is_some_and(|seen| is_near(seen, (x, y)))
        };
        let moves = vec![Input::Move { monitor, x: x / 2, y }, Input::Move { monitor, x, y }];
        self.send("The pointer", moves, is_there).await?;
        let click = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });
        self.send("A click", click.into(), |line| line == "click").await?;
        self.send("The wheel", vec![Input::Scroll { right: 0, down: 120 }], |line| line == "wheel").await?;
        if !self.is_focused {
            return Err(failed("The window did not get the keyboard's focus, so no key was sent."));
        }
        let is_key = |line: &str| line.strip_prefix("key ").is_some_and(|key| key.eq_ignore_ascii_case(KEY));
        self.send("A key", vec![Input::Text { text: KEY.into() }], is_key).await
    }

    async fn check_cursor(&mut self, target: (u32, u32)) -> Result<&'static str, Problem> {
        self.fetch_exact().await?;
        let around = Rect::new(target.0, target.1, CURSOR_SIDE, CURSOR_SIDE);
        if count_differences(self.viewer.picture(), around, 1, MAX_RECOGNISABLE_ERROR) > 0 {
            return Ok("drawn into the picture");
        }
        let is_reported = |viewer: &Viewer| {
            viewer.pointer_shape().is_some() && viewer.pointer().is_some_and(|position| is_near(position, target))
        };
        if !is_reported(&self.viewer) {
            self.until("The cursor is neither reported nor in the picture.", |viewer, _| is_reported(viewer)).await?;
        }
        Ok("its position and shape are reported")
    }
}
