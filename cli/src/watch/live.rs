//! The paint thread of a live window: it receives, decodes and paints, and handles the window's events.

use std::{sync::Arc, time::Duration};

use framewire_command::{self as command, note, printable, problem_text};
use framewire_engine::{
    ControlEnd, ControlRequest, PointerShape, PresetName, Problem, Role, Size, Viewer, ViewerEvent,
};
use tokio::{sync::mpsc, time::Instant};
use winit::{
    dpi::PhysicalSize,
    event::{KeyEvent, WindowEvent},
    event_loop::EventLoopProxy,
    keyboard::{Key, NamedKey},
    window::Window,
};

use super::{
    input::InputHandler,
    keymap,
    surface::WindowSurface,
    window::{MESSAGE_DURATION, TitleBar, next_monitor, sleep_until_first, toggle_full_screen, window_error},
};

const SHORTCUTS: &str = "T takes control, or asks for it. Escape twice gives it back. F or F11: full screen. \
                         M: the next monitor. R: refresh. ?: this list.";
/// After control is lost, shortcuts work again once no key has been pressed for this long.
const TYPING_PAUSE: Duration = Duration::from_secs(1);

/// What only the main thread can do.
pub(super) enum UiRequest {
    Exit,
    /// `None` for the system's cursor.
    SetCursor(Option<PointerShape>),
}

/// A connected viewer, and what is known before there is a window.
pub(super) struct LiveSource {
    pub(super) viewer: Viewer,
    /// `Watching` or `Interrupted`.
    pub(super) first_event: ViewerEvent,
    pub(super) is_recorded: bool,
    pub(super) node_name: String,
    /// Show only the picture, without decorations and at the screen's origin.
    pub(super) is_bare: bool,
}

struct Message {
    text: String,
    expires_at: Instant,
}

pub(super) struct LiveView {
    viewer: Viewer,
    node_name: String,
    is_bare: bool,
    window: Arc<Window>,
    title_bar: TitleBar,
    size: PhysicalSize<u32>,
    proxy: EventLoopProxy<UiRequest>,
    surface: WindowSurface,
    input: InputHandler,
    /// `None` while the picture is not live.
    monitor_name: Option<String>,
    preset: PresetName,
    has_control: bool,
    is_recorded: bool,
    cursor: Option<PointerShape>,
    /// The rest of a sentence that was being typed as control ended must not act as shortcuts.
    shortcuts_blocked_until: Option<Instant>,
    message: Option<Message>,
}

impl LiveView {
    pub(super) fn new(
        source: LiveSource,
        window: Arc<Window>,
        surface: WindowSurface,
        proxy: EventLoopProxy<UiRequest>,
    ) -> Self {
        let LiveSource { viewer, first_event, is_recorded, node_name, is_bare } = source;
        let mut view = Self {
            viewer,
            node_name,
            is_bare,
            title_bar: TitleBar::new(window.clone()),
            size: window.inner_size(),
            window,
            proxy,
            surface,
            input: InputHandler::default(),
            monitor_name: None,
            preset: PresetName::default(),
            has_control: false,
            is_recorded,
            cursor: None,
            shortcuts_blocked_until: None,
            message: None,
        };
        view.on_viewer_event(first_event);
        view.on_viewer_event(ViewerEvent::Recording(is_recorded));
        view
    }

    /// Paints until the window closes.
    pub(super) async fn run(mut self, mut events: mpsc::UnboundedReceiver<WindowEvent>) -> Result<(), Problem> {
        let mut stop_signal = std::pin::pin!(command::stop_signal()?);
        let result = loop {
            self.update_banner();
            if let Err(error) = self.surface.present(&self.viewer, Size::new(self.size.width, self.size.height)) {
                break Err(window_error(error));
            }
            let deadlines = [self.input.next_deadline(), self.message.as_ref().map(|message| message.expires_at)];
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) => self.on_window_event(&event),
                    None => break Ok(()),
                },
                () = sleep_until_first(deadlines) => self.input.on_timer(&mut self.viewer),
                () = &mut stop_signal => break Ok(()),
                event = self.viewer.next_event() => match event {
                    Ok(event) => self.on_viewer_event(event),
                    Err(problem) => break Err(problem),
                },
            }
        };
        self.viewer.close().await;
        result
    }

    /// A banner about control takes precedence over a message.
    fn update_banner(&mut self) {
        if self.message.as_ref().is_some_and(|message| message.expires_at <= Instant::now()) {
            self.message = None;
        }
        let text = match self.input.banner(&self.viewer) {
            Some(banner) => Some(printable(&banner.text)),
            None => self.message.as_ref().map(|message| printable(&message.text)),
        };
        self.surface.set_banner(text);
    }

    fn show_message(&mut self, text: String) {
        self.message = Some(Message { text, expires_at: Instant::now() + MESSAGE_DURATION });
    }

    fn on_viewer_event(&mut self, event: ViewerEvent) {
        match event {
            ViewerEvent::Picture => {
                self.surface.set_notice(None);
                self.surface.on_picture_changed(&self.viewer);
                return;
            }
            ViewerEvent::Pointer => {
                self.update_pointer();
                return;
            }
            ViewerEvent::Recording(is_on) => {
                self.is_recorded = is_on;
                if is_on && !self.is_bare {
                    self.show_message("This desktop is being recorded.".into());
                }
            }
            ViewerEvent::Watching(monitor) => {
                if self.is_bare {
                    _ = self.window.request_inner_size(PhysicalSize::new(monitor.width, monitor.height));
                }
                let is_blank = self.viewer.picture().size().rect().is_empty();
                self.surface.set_notice(is_blank.then(|| format!("Waiting for the picture of {}...", self.node_name)));
                self.monitor_name = Some(monitor.name);
            }
            ViewerEvent::Interrupted(problem) => {
                self.monitor_name = None;
                // After a reconnect, the relay announces a recording again.
                if self.viewer.monitors().is_empty() {
                    self.is_recorded = false;
                }
                let notice = printable(&format!("{} {}", problem.message(), problem.hint()));
                let is_new = self.surface.set_notice(Some(notice));
                if is_new {
                    note(problem_text("interrupted, and trying again", &problem));
                }
            }
            ViewerEvent::Preset { preset, reason, .. } => {
                self.preset = preset;
                if let Some(reason) = reason {
                    note(problem_text("note", &reason));
                }
            }
            ViewerEvent::Refused(problem) => {
                note(problem_text("refused", &problem));
                self.show_message(format!("{} {}", problem.message(), problem.hint()));
            }
            ViewerEvent::Control => self.input.on_control_changed(&self.viewer),
            _ => {}
        }
        if self.has_control != self.viewer.has_control() {
            self.has_control = self.viewer.has_control();
            self.on_control_gained_or_lost();
        }
        self.update_title();
    }

    fn on_control_gained_or_lost(&mut self) {
        self.input.on_control_changed(&self.viewer);
        self.window.set_ime_allowed(self.has_control);
        self.update_pointer();
        let reason =
            self.viewer.control().last_release.as_ref().map_or(ControlEnd::Disconnected, |release| release.reason);
        self.message = None;
        if !self.has_control && reason != ControlEnd::GivenBack {
            self.shortcuts_blocked_until = Some(Instant::now() + TYPING_PAUSE);
            self.show_message(format!("Your control has ended: {reason}."));
        }
    }

    /// With control, the local cursor takes the remote pointer's shape and replaces it, so that it has no latency.
    fn update_pointer(&mut self) {
        self.surface.on_pointer_changed(&self.viewer);
        let shape = self.viewer.pointer_shape().filter(|_| self.has_control);
        if self.cursor.as_ref() != shape {
            self.cursor = shape.cloned();
            _ = self.proxy.send_event(UiRequest::SetCursor(self.cursor.clone()));
        }
    }

    fn update_title(&mut self) {
        let monitor = match &self.monitor_name {
            None => " (not live)".into(),
            Some(monitor) if self.preset == PresetName::Native => format!(": {monitor}"),
            Some(monitor) => format!(": {monitor} ({})", self.preset),
        };
        let control = describe_control(&self.viewer).map(|text| format!(" [{text}]")).unwrap_or_default();
        let recorded = if self.is_recorded { " [recorded]" } else { "" };
        self.title_bar.set(&format!("{}{monitor}{control}{recorded}", self.node_name));
    }

    fn on_window_event(&mut self, event: &WindowEvent) {
        self.input.on_event(event, &mut self.viewer, &self.surface);
        match event {
            WindowEvent::Resized(size) => {
                self.size = *size;
                self.surface.invalidate();
            }
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. }
                if !self.has_control && event.state.is_pressed() =>
            {
                self.on_key_without_control(event);
            }
            _ => {}
        }
    }

    fn on_key_without_control(&mut self, event: &KeyEvent) {
        let now = Instant::now();
        if self.shortcuts_blocked_until.is_some_and(|until| now < until) {
            self.shortcuts_blocked_until = Some(now + TYPING_PAUSE);
        } else if !event.repeat {
            self.on_shortcut(keymap::shortcut(event).as_ref());
        }
    }

    fn on_shortcut(&mut self, key: Key<&str>) {
        match key {
            Key::Named(NamedKey::F11) | Key::Character("f") => toggle_full_screen(&self.window),
            Key::Character("r") => self.viewer.refresh(),
            Key::Character("m") => {
                let next = next_monitor(self.viewer.monitors(), self.monitor_name.as_deref().unwrap_or_default());
                self.viewer.set_monitor(next.as_deref());
            }
            Key::Character("t") => self.viewer.request_control(ControlRequest::Ask),
            Key::Character("?") => self.show_message(SHORTCUTS.into()),
            Key::Named(NamedKey::Escape) => {
                self.message = None;
                self.window.set_fullscreen(None);
            }
            _ => {}
        }
    }
}

/// Who has control, for the title; `None` if nobody has.
fn describe_control(viewer: &Viewer) -> Option<String> {
    let holder = viewer.control().holder.as_ref()?;
    let is_asking = viewer.control().askers.iter().any(|asker| Some(asker.id) == viewer.id());
    Some(if viewer.has_control() {
        "you have control; Escape twice gives it back".into()
    } else if is_asking {
        format!("asking {} for control", holder.name)
    } else if holder.role == Role::Agent {
        format!("{} is driving", holder.name)
    } else {
        format!("{} has control", holder.name)
    })
}
