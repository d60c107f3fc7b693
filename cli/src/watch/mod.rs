//! `framewire watch`: a native window.
//!
//! The main thread only passes on the window's events. One other thread receives, decodes and paints, so nothing stands
//! between a packet and the glass.

mod compose;
mod stage;
mod text;

use std::{path::PathBuf, sync::Arc, thread::JoinHandle};

use framewire_engine::{Link, Monitor, PresetName, Problem, Size, Viewer, ViewerEvent, ViewerOptions, code};
use framewire_relay::command::{self, note, printable, problem_text};
use tokio::{
    runtime::Runtime,
    sync::{mpsc, watch},
};
use winit::{
    application::ApplicationHandler,
    dpi::{PhysicalPosition, PhysicalSize},
    event::{ElementState, KeyEvent, WindowEvent},
    event_loop::{ActiveEventLoop, EventLoop, EventLoopProxy},
    keyboard::{Key, NamedKey},
    window::{Fullscreen, Window, WindowId},
};

use self::stage::Stage;

/// For a window whose node is not there yet.
const USUAL_SIZE: Size = Size::new(1280, 720);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes
    link: String,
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

pub(crate) fn run(arguments: Arguments, ca_file: Option<PathBuf>, runtime: Runtime) -> Result<(), Problem> {
    let link: Link = arguments.link.parse()?;
    let preset = arguments.preset.as_deref().map(PresetName::pinned).transpose()?;
    // winit's own message starts with a path in its sources.
    let events = EventLoop::new()
        .map_err(|error| no_window(error.to_string().rsplit(": ").next().unwrap_or_default().trim_end_matches('.')))?;
    let mut options = ViewerOptions::default();
    (options.monitor, options.preset, options.ca_file) = (arguments.monitor, preset.flatten(), ca_file);
    let (viewer, first) = runtime.block_on(async {
        let mut viewer = Viewer::connect(link.clone(), options).await?;
        preset.into_iter().for_each(|preset| viewer.set_preset(preset));
        viewer.next_event().await.map(|first| (viewer, first))
    })?;
    let session = Session { viewer, first, name: printable(link.node()), bare: link.option("ui") == Some("none") };
    let mut app = App { waiting: Some((runtime, session)), ended: events.create_proxy(), open: None, outcome: Ok(()) };
    events.run_app(&mut app).map_err(no_window)?;
    if let Some(Open { redraws, painter, .. }) = app.open {
        drop(redraws);
        return painter.join().unwrap_or_else(|_| Err(no_window("painting failed")));
    }
    app.outcome
}

/// From the keyboard.
enum Wish {
    Refresh,
    NextMonitor,
}

/// Each in turn, and then all of them.
fn next_monitor(monitors: &[Monitor], shown: &str) -> Option<String> {
    let names = || monitors.iter().map(|monitor| &*monitor.name).chain((monitors.len() > 1).then_some("all"));
    names().skip_while(|&name| name != shown).nth(1).or(names().next()).map(Into::into)
}

struct Session {
    viewer: Viewer,
    first: ViewerEvent,
    name: String,
    /// The picture alone, at the screen's origin.
    bare: bool,
}

impl Session {
    /// Paints until the window closes.
    async fn show(
        self,
        window: Arc<Window>,
        mut stage: Stage,
        mut redraws: watch::Receiver<PhysicalSize<u32>>,
        mut wishes: mpsc::Receiver<Wish>,
    ) -> Result<(), Problem> {
        let Self { mut viewer, first, name, bare } = self;
        let mut stop_signal = std::pin::pin!(command::stop_signal()?);
        let (mut event, mut title, mut lowered) = (Some(first), name.clone(), String::new());
        let mut shown = String::new();
        let outcome = loop {
            let size = *redraws.borrow();
            match event.take() {
                Some(ViewerEvent::Picture) => stage.picture_changed(&viewer),
                Some(ViewerEvent::Pointer) => stage.pointer_changed(&viewer),
                Some(ViewerEvent::Watching(monitor)) => {
                    title = format!("{name}: {}", printable(&monitor.name));
                    window.set_title(&format!("{title}{lowered} - framewire"));
                    shown.clone_from(&monitor.name);
                    if bare {
                        _ = window.request_inner_size(PhysicalSize::new(monitor.width, monitor.height));
                    }
                    stage.set_notice(
                        viewer
                            .picture()
                            .size()
                            .rect()
                            .is_empty()
                            .then(|| format!("Waiting for the picture of {name}...")),
                    );
                }
                Some(ViewerEvent::Interrupted(problem)) => {
                    window.set_title(&format!("{name} (not live) - framewire"));
                    if stage.set_notice(Some(printable(&format!("{} {}", problem.message(), problem.hint())))) {
                        note(problem_text("interrupted, and trying again", &problem));
                    }
                }
                Some(ViewerEvent::Preset { preset, reason }) => {
                    lowered = if preset == PresetName::Native { String::new() } else { format!(" ({preset})") };
                    window.set_title(&format!("{title}{lowered} - framewire"));
                    reason.into_iter().for_each(|reason| note(problem_text("note", &reason)));
                }
                Some(ViewerEvent::Refused(problem)) => note(problem_text("refused", &problem)),
                Some(_) => {}
                None => stage.repaint(),
            }
            if let Err(error) = stage.present(&viewer, Size::new(size.width, size.height)) {
                break Err(no_window(error));
            }
            tokio::select! {
                changed = redraws.changed() => if changed.is_err() { break Ok(()) },
                Some(wish) = wishes.recv() => match wish {
                    Wish::Refresh => viewer.refresh(),
                    Wish::NextMonitor => viewer.set_monitor(next_monitor(viewer.monitors(), &shown)),
                },
                () = &mut stop_signal => break Ok(()),
                next = viewer.next_event() => match next {
                    Ok(next) => event = Some(next),
                    Err(problem) => break Err(problem),
                },
            }
        };
        viewer.close().await;
        outcome
    }
}

struct Open {
    window: Arc<Window>,
    redraws: watch::Sender<PhysicalSize<u32>>,
    wishes: mpsc::Sender<Wish>,
    painter: JoinHandle<Result<(), Problem>>,
}

struct App {
    waiting: Option<(Runtime, Session)>,
    ended: EventLoopProxy<()>,
    open: Option<Open>,
    outcome: Result<(), Problem>,
}

impl App {
    fn open(&self, events: &ActiveEventLoop, runtime: Runtime, session: Session) -> Result<Open, Problem> {
        let size = match &session.first {
            ViewerEvent::Watching(monitor) => Size::new(monitor.width, monitor.height),
            _ => USUAL_SIZE,
        };
        let mut attributes = Window::default_attributes().with_title("framewire");
        let screen =
            events.primary_monitor().or_else(|| events.available_monitors().next()).map(|screen| screen.size());
        let share = screen.filter(|screen| !session.bare && screen.width > 0).map_or(1.0, |screen| {
            (0.9 * f64::from(screen.width) / f64::from(size.width))
                .min(0.9 * f64::from(screen.height) / f64::from(size.height))
                .min(1.0)
        });
        let side = |length: u32| ((f64::from(length) * share) as u32).clamp(1, 16384);
        attributes = attributes.with_inner_size(PhysicalSize::new(side(size.width), side(size.height)));
        if session.bare {
            attributes = attributes.with_decorations(false).with_position(PhysicalPosition::new(0, 0));
        }
        let window = Arc::new(events.create_window(attributes).map_err(no_window)?);
        let stage = Stage::new(window.clone()).map_err(no_window)?;
        let ((redraws, inbox), theirs, ended) =
            (watch::channel(window.inner_size()), window.clone(), self.ended.clone());
        let (wishes, asked) = mpsc::channel(4);
        let painter = std::thread::Builder::new().name("fw-paint".into()).spawn(move || {
            let outcome = runtime.block_on(session.show(theirs, stage, inbox, asked));
            _ = ended.send_event(());
            outcome
        });
        Ok(Open { window, redraws, wishes, painter: painter.map_err(no_window)? })
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let Some((runtime, session)) = self.waiting.take() else { return };
        match self.open(events, runtime, session) {
            Ok(open) => self.open = Some(open),
            Err(problem) => {
                self.outcome = Err(problem);
                events.exit();
            }
        }
    }

    fn user_event(&mut self, events: &ActiveEventLoop, (): ()) {
        events.exit();
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(Open { window, redraws, wishes, .. }) = &self.open else { return };
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => events.exit(),
            WindowEvent::Resized(_) | WindowEvent::RedrawRequested => _ = redraws.send(window.inner_size()),
            WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key, state: ElementState::Pressed, repeat: false, .. },
                is_synthetic: false,
                ..
            } => {
                let is_full = window.fullscreen().is_some();
                match logical_key.as_ref() {
                    Key::Named(NamedKey::F11) | Key::Character("f" | "F") => {
                        window.set_fullscreen((!is_full).then_some(Fullscreen::Borderless(None)))
                    }
                    Key::Character("r" | "R") => _ = wishes.try_send(Wish::Refresh),
                    Key::Character("m" | "M") => _ = wishes.try_send(Wish::NextMonitor),
                    Key::Named(NamedKey::Escape) => window.set_fullscreen(None),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
