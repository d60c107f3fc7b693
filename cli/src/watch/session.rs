//! The thread behind the window: it receives, decodes and paints, and acts on the window's events.

use std::{sync::Arc, time::Duration};

use framewire_engine::{
    ControlEnd, ControlRequest, Monitor, PointerShape, PresetName, Problem, Size, Viewer, ViewerEvent,
};
use framewire_relay::command::{self, note, printable, problem_text};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use winit::{
    dpi::PhysicalSize,
    event::WindowEvent,
    event_loop::EventLoopProxy,
    keyboard::{Key, NamedKey},
    window::{Fullscreen, Window},
};

use super::{
    helm::{self, Helm},
    keys, no_window,
    stage::Stage,
};

const SHORTCUTS: &str = "T takes control, or asks for it. Escape twice gives it back. F or F11: full screen. \
                         M: the next monitor. R: refresh. ?: this list.";
const TYPING_PAUSE: Duration = Duration::from_secs(1);
pub(super) const MESSAGE_TIME: Duration = Duration::from_secs(8);

/// What only the main thread can do.
pub(super) enum Chore {
    Exit,
    /// `None` for the system's own.
    SetCursor(Option<PointerShape>),
}

/// What is known before there is a window.
pub(super) struct Opening {
    pub(super) viewer: Viewer,
    pub(super) first: ViewerEvent,
    pub(super) is_recorded: bool,
    pub(super) name: String,
    /// The picture alone, at the screen's origin.
    pub(super) bare: bool,
}

pub(super) struct Session {
    viewer: Viewer,
    name: String,
    bare: bool,
    window: Arc<Window>,
    size: PhysicalSize<u32>,
    chores: EventLoopProxy<Chore>,
    stage: Stage,
    helm: Helm,
    /// The monitor's name; `None` while the picture is not live.
    shown: Option<String>,
    preset: PresetName,
    title: String,
    has_control: bool,
    is_recorded: bool,
    cursor: Option<PointerShape>,
    /// The rest of a sentence that was being typed as control ended must not act as shortcuts.
    typing_until: Option<Instant>,
    /// With when it goes.
    message: Option<(String, Instant)>,
}

/// Each in turn, and then all of them.
pub(super) fn next_monitor(monitors: &[Monitor], shown: &str) -> Option<String> {
    let names = || monitors.iter().map(|monitor| &*monitor.name).chain((monitors.len() > 1).then_some("all"));
    names().skip_while(|&name| name != shown).nth(1).or(names().next()).map(Into::into)
}

pub(super) fn toggle_full_screen(window: &Window) {
    window.set_fullscreen(window.fullscreen().is_none().then_some(Fullscreen::Borderless(None)));
}

impl Session {
    pub(super) fn new(opening: Opening, window: Arc<Window>, stage: Stage, chores: EventLoopProxy<Chore>) -> Self {
        let (Opening { viewer, first, is_recorded, name, bare }, size) = (opening, window.inner_size());
        let (helm, shown, preset, title, has_control, cursor, typing_until, message) = Default::default();
        let mut session = Self {
            viewer,
            name,
            bare,
            window,
            size,
            chores,
            stage,
            helm,
            shown,
            preset,
            title,
            has_control,
            is_recorded,
            cursor,
            typing_until,
            message,
        };
        session.on_viewer_event(first);
        session.on_viewer_event(ViewerEvent::Recording(is_recorded));
        session
    }

    /// Paints until the window closes.
    pub(super) async fn run(mut self, mut events: mpsc::UnboundedReceiver<WindowEvent>) -> Result<(), Problem> {
        let mut stop_signal = std::pin::pin!(command::stop_signal()?);
        let outcome = loop {
            self.message.take_if(|(_, until)| *until <= Instant::now());
            let banner =
                self.helm.banner(&self.viewer).map(|(text, _)| text).or(self.message.clone().map(|(text, _)| text));
            self.stage.set_banner(banner.as_deref().map(printable));
            if let Err(error) = self.stage.present(&self.viewer, Size::new(self.size.width, self.size.height)) {
                break Err(no_window(error));
            }
            let due = self.helm.due().into_iter().chain(self.message.as_ref().map(|&(_, until)| until)).min();
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) => self.on_window_event(&event),
                    None => break Ok(()),
                },
                Some(()) = async { sleep_until(due?).await; Some(()) } => self.helm.tick(&mut self.viewer),
                () = &mut stop_signal => break Ok(()),
                event = self.viewer.next_event() => match event {
                    Ok(event) => self.on_viewer_event(event),
                    Err(problem) => break Err(problem),
                },
            }
        };
        self.viewer.close().await;
        outcome
    }

    fn say(&mut self, text: String) {
        self.message = Some((text, Instant::now() + MESSAGE_TIME));
    }

    fn on_viewer_event(&mut self, event: ViewerEvent) {
        match event {
            ViewerEvent::Picture => {
                self.stage.set_notice(None);
                return self.stage.picture_changed(&self.viewer);
            }
            ViewerEvent::Recording(is_on) => {
                self.is_recorded = is_on;
                if is_on && !self.bare {
                    self.say("This desktop is being recorded.".into());
                }
            }
            ViewerEvent::Pointer => return self.follow_pointer(),
            ViewerEvent::Watching(monitor) => {
                if self.bare {
                    _ = self.window.request_inner_size(PhysicalSize::new(monitor.width, monitor.height));
                }
                let is_blank = self.viewer.picture().size().rect().is_empty();
                self.stage.set_notice(is_blank.then(|| format!("Waiting for the picture of {}...", self.name)));
                self.shown = Some(monitor.name);
            }
            ViewerEvent::Interrupted(problem) => {
                self.shown = None;
                // After a lost connection, the relay says so anew.
                self.is_recorded &= !self.viewer.monitors().is_empty();
                if self.stage.set_notice(Some(printable(&format!("{} {}", problem.message(), problem.hint())))) {
                    note(problem_text("interrupted, and trying again", &problem));
                }
            }
            ViewerEvent::Preset { preset, reason, .. } => {
                self.preset = preset;
                reason.into_iter().for_each(|reason| note(problem_text("note", &reason)));
            }
            ViewerEvent::Refused(problem) => {
                note(problem_text("refused", &problem));
                self.say(format!("{} {}", problem.message(), problem.hint()));
            }
            ViewerEvent::Control => self.helm.control_changed(&self.viewer),
            _ => {}
        }
        if std::mem::replace(&mut self.has_control, self.viewer.has_control()) != self.has_control {
            self.on_turn_changed();
        }
        self.set_title();
    }

    fn on_turn_changed(&mut self) {
        self.helm.control_changed(&self.viewer);
        self.window.set_ime_allowed(self.has_control);
        self.follow_pointer();
        let reason =
            self.viewer.control().last_release.as_ref().map_or(ControlEnd::Disconnected, |release| release.reason);
        self.message = None;
        if !self.has_control && reason != ControlEnd::GivenBack {
            self.typing_until = Some(Instant::now() + TYPING_PAUSE);
            self.say(format!("Your control has ended: {reason}."));
        }
    }

    /// The holder's own pointer takes the remote one's shape and its part, so that it has no lag.
    fn follow_pointer(&mut self) {
        self.stage.pointer_changed(&self.viewer);
        let shape = self.viewer.pointer_shape().filter(|_| self.has_control);
        if self.cursor.as_ref() != shape {
            self.cursor = shape.cloned();
            _ = self.chores.send_event(Chore::SetCursor(self.cursor.clone()));
        }
    }

    fn set_title(&mut self) {
        let what = match &self.shown {
            None => " (not live)".into(),
            Some(monitor) if self.preset == PresetName::Native => format!(": {monitor}"),
            Some(monitor) => format!(": {monitor} ({})", self.preset),
        };
        let standing = helm::standing(&self.viewer).map(|words| format!(" [{words}]")).unwrap_or_default();
        let recorded = if self.is_recorded { " [recorded]" } else { "" };
        let title = printable(&format!("{}{what}{standing}{recorded} - framewire", self.name));
        if std::mem::replace(&mut self.title, title) != self.title {
            self.window.set_title(&self.title);
        }
    }

    fn on_window_event(&mut self, event: &WindowEvent) {
        self.helm.on_event(event, &mut self.viewer, &self.stage);
        match event {
            WindowEvent::Resized(size) => {
                self.size = *size;
                self.stage.repaint();
            }
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. }
                if !self.has_control && event.state.is_pressed() =>
            {
                self.typing_until =
                    self.typing_until.filter(|&until| Instant::now() < until).map(|_| Instant::now() + TYPING_PAUSE);
                if !event.repeat && self.typing_until.is_none() {
                    self.on_shortcut(keys::shortcut(event).as_ref());
                }
            }
            _ => {}
        }
    }

    fn on_shortcut(&mut self, key: Key<&str>) {
        match key {
            Key::Named(NamedKey::F11) | Key::Character("f") => toggle_full_screen(&self.window),
            Key::Character("r") => self.viewer.refresh(),
            Key::Character("m") => {
                let next = next_monitor(self.viewer.monitors(), self.shown.as_deref().unwrap_or_default());
                self.viewer.set_monitor(next.as_deref());
            }
            Key::Character("t") => self.viewer.request_control(ControlRequest::Ask),
            Key::Character("?") => self.say(SHORTCUTS.into()),
            Key::Named(NamedKey::Escape) => {
                self.message = None;
                self.window.set_fullscreen(None);
            }
            _ => {}
        }
    }
}
