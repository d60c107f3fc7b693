//! `framewire watch`: a native window.
//!
//! The main thread only passes on the window's events. One other thread receives, decodes and paints, so nothing stands
//! between a packet and the glass.

mod compose;
mod helm;
mod keys;
mod player;
mod screen;
mod session;
mod stage;
mod text;

use std::{path::PathBuf, sync::Arc, thread::JoinHandle};

use framewire_engine::{
    Link, PointerShape, PresetName, Problem, Recording, Size, Viewer, ViewerEvent, ViewerOptions, code,
};
use framewire_relay::command::printable;
use tokio::{runtime::Runtime, sync::mpsc};
use winit::{
    application::ApplicationHandler,
    dpi::{PhysicalPosition, PhysicalSize},
    event::WindowEvent,
    event_loop::{ActiveEventLoop, EventLoop, EventLoopProxy},
    window::{Cursor, CustomCursor, Window, WindowId},
};

pub(crate) use self::{
    compose::{Composer, Layout},
    player::{clock, gap_notice},
};
use self::{
    player::Player,
    session::{Chore, Opening, Session},
    stage::Stage,
};

/// For a window whose node is not there yet.
const USUAL_SIZE: Size = Size::new(1280, 720);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes, or a recording [default: FRAMEWIRE_LINK, which other users cannot see]
    #[arg(value_name = "LINK|FILE.fwr")]
    link: Option<PathBuf>,
    /// The monitor's name, or all [default: the link's, or else the main one]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    /// Pin a preset: native, sharp, smooth or steady [default: the link's, or else auto]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
}

fn no_window(cause: impl std::fmt::Display) -> Problem {
    let hint = "Run it on a desktop, or open the link in a browser, or use `framewire snapshot`.";
    Problem::new(code::SYSTEM_ERROR, format!("No window can be opened: {cause}."), hint)
}

fn event_loop() -> Result<EventLoop<Chore>, Problem> {
    // winit's own message starts with a path in its sources.
    (EventLoop::with_user_event().build())
        .map_err(|error| no_window(error.to_string().rsplit(": ").next().unwrap_or_default().trim_end_matches('.')))
}

/// What the window is for.
enum Show {
    Live(Box<Opening>),
    Recorded(Box<Recording>),
}

async fn connect(link: Link, arguments: Arguments, ca_file: Option<PathBuf>) -> Result<Opening, Problem> {
    let (preset, mut options) =
        (arguments.preset.as_deref().map(PresetName::pinned).transpose()?, ViewerOptions::default());
    (options.monitor, options.preset, options.ca_file) = (arguments.monitor, preset.flatten(), ca_file);
    let (mut viewer, mut is_recorded) = (Viewer::connect(link.clone(), options).await?, false);
    preset.into_iter().for_each(|preset| viewer.set_preset(preset));
    loop {
        match viewer.next_event().await? {
            first @ (ViewerEvent::Watching(_) | ViewerEvent::Interrupted(_)) => {
                let (name, bare) = (printable(link.node()), link.option("ui") == Some("none"));
                return Ok(Opening { viewer, first, is_recorded, name, bare });
            }
            ViewerEvent::Recording(is_on) => is_recorded = is_on,
            _ => {}
        }
    }
}

pub(crate) fn run(arguments: Arguments, ca_file: Option<PathBuf>, runtime: Runtime) -> Result<(), Problem> {
    let text = arguments.link.as_ref().map(|link| link.to_string_lossy().into_owned());
    let looks_like_file =
        text.as_ref().is_some_and(|text| text.to_lowercase().ends_with(".fwr") && !text.contains("token="));
    let file = arguments.link.clone().filter(|path| path.exists() || looks_like_file);
    if file.is_some() && arguments.preset.is_some() {
        return Err(Problem::invalid("A recording has the preset that it was made at.", "Leave out --preset."));
    }
    let (show, events) = if let Some(path) = file {
        (Show::Recorded(Recording::open(&path, arguments.monitor.as_deref())?.into()), event_loop()?)
    } else {
        let link = crate::link::required(text.as_deref())?;
        let events = event_loop()?;
        (Show::Live(runtime.block_on(connect(link, arguments, ca_file))?.into()), events)
    };
    let mut app = App { waiting: Some((runtime, show)), chores: events.create_proxy(), open: None, outcome: Ok(()) };
    events.run_app(&mut app).map_err(no_window)?;
    if let Some(Open { forward, painter, .. }) = app.open {
        drop(forward);
        return painter.join().unwrap_or_else(|_| Err(no_window("painting failed")));
    }
    app.outcome
}

struct Open {
    window: Arc<Window>,
    /// Only the user's own hands fill it.
    forward: mpsc::UnboundedSender<WindowEvent>,
    painter: JoinHandle<Result<(), Problem>>,
}

struct App {
    waiting: Option<(Runtime, Show)>,
    chores: EventLoopProxy<Chore>,
    open: Option<Open>,
    outcome: Result<(), Problem>,
}

impl App {
    fn open(&self, events: &ActiveEventLoop, runtime: Runtime, show: Show) -> Result<Open, Problem> {
        let (monitor, bare) = match &show {
            Show::Live(opening) => match &opening.first {
                ViewerEvent::Watching(monitor) => (Some(monitor), opening.bare),
                _ => (None, opening.bare),
            },
            Show::Recorded(recording) => (recording.monitor(), false),
        };
        let size = monitor.map_or(USUAL_SIZE, |monitor| Size::new(monitor.width, monitor.height));
        let mut attributes = Window::default_attributes().with_title("framewire");
        let screen =
            events.primary_monitor().or_else(|| events.available_monitors().next()).map(|screen| screen.size());
        let share = screen.filter(|screen| !bare && screen.width > 0).map_or(1.0, |screen| {
            (0.9 * f64::from(screen.width) / f64::from(size.width))
                .min(0.9 * f64::from(screen.height) / f64::from(size.height))
                .min(1.0)
        });
        let side = |length: u32| ((f64::from(length) * share) as u32).clamp(1, 16384);
        attributes = attributes.with_inner_size(PhysicalSize::new(side(size.width), side(size.height)));
        if bare {
            attributes = attributes.with_decorations(false).with_position(PhysicalPosition::new(0, 0));
        }
        let window = Arc::new(events.create_window(attributes).map_err(no_window)?);
        let stage = Stage::new(window.clone()).map_err(no_window)?;
        let ((forward, inbox), chores) = (mpsc::unbounded_channel(), self.chores.clone());
        let theirs = window.clone();
        let painter = std::thread::Builder::new().name("fw-paint".into()).spawn(move || {
            let outcome = match show {
                Show::Live(opening) => {
                    runtime.block_on(Session::new(*opening, theirs, stage, chores.clone()).run(inbox))
                }
                Show::Recorded(recording) => runtime.block_on(Player::new(*recording, theirs, stage).run(inbox)),
            };
            _ = chores.send_event(Chore::Exit);
            outcome
        });
        Ok(Open { window, forward, painter: painter.map_err(no_window)? })
    }
}

fn cursor(events: &ActiveEventLoop, shape: PointerShape) -> Option<Cursor> {
    let [width, height, hot_x, hot_y] =
        [shape.width, shape.height, shape.hot_x, shape.hot_y].map(|length| length as u16);
    Some(events.create_custom_cursor(CustomCursor::from_rgba(shape.pixels, width, height, hot_x, hot_y).ok()?).into())
}

impl ApplicationHandler<Chore> for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let Some((runtime, show)) = self.waiting.take() else { return };
        match self.open(events, runtime, show) {
            Ok(open) => self.open = Some(open),
            Err(problem) => {
                self.outcome = Err(problem);
                events.exit();
            }
        }
    }

    fn user_event(&mut self, events: &ActiveEventLoop, chore: Chore) {
        match (chore, &self.open) {
            (Chore::SetCursor(shape), Some(open)) => {
                open.window.set_cursor(shape.and_then(|shape| cursor(events, shape)).unwrap_or_default())
            }
            _ => events.exit(),
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match (event, &self.open) {
            (WindowEvent::CloseRequested | WindowEvent::Destroyed, _) => events.exit(),
            (WindowEvent::AxisMotion { .. }, _) | (_, None) => {}
            (WindowEvent::RedrawRequested, Some(open)) => {
                _ = open.forward.send(WindowEvent::Resized(open.window.inner_size()))
            }
            (event, Some(open)) => _ = open.forward.send(event),
        }
    }
}
