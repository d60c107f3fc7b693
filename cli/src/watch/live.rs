//! The paint thread of a live window: it receives, decodes and paints, and handles the window's events.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use framewire_command::{self as command, note, printable, problem_text};
use framewire_engine::{
    ChannelMessage, ControlEnd, ControlRequest, Modifiers, PointerShape, PresetName, Problem, Role, Size, Viewer,
    ViewerEvent,
    builtin::{CLIPBOARD, FILES, ResizeRequest, SOUND},
    code,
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
    clipboard::Clipboard,
    input::InputHandler,
    keymap,
    pointer_lock::PointerLock,
    resize::Resizer,
    sound::Sound,
    surface::WindowSurface,
    upload::Uploader,
    window::{MESSAGE_DURATION, TitleBar, UiEvent, next_monitor, sleep_until_first, toggle_full_screen, window_error},
};

const SHORTCUTS: &str = "T takes control, or asks for it. Escape twice gives it back. F or F11: full screen. \
                         M: the next monitor. R: refresh. A, +, -: the sound. L: lock the pointer. X: cancel uploads. \
                         ?: this list. With control, press Ctrl+Alt+Home first.";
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
    /// In percent.
    scale: u32,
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
    /// Ctrl+Alt+Home was pressed, so the next key is a shortcut.
    awaits_shortcut: bool,
    message: Option<Message>,
    sound: Sound,
    /// The picture waits until then for its sound.
    present_at: Option<Instant>,
    clipboard: Clipboard,
    /// The events that wait for a paste.
    held_events: VecDeque<UiEvent>,
    pointer_lock: PointerLock,
    resizer: Resizer,
    uploader: Uploader,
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
            scale: percent(window.scale_factor()),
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
            awaits_shortcut: false,
            message: None,
            sound: Sound::default(),
            present_at: None,
            clipboard: Clipboard::default(),
            held_events: VecDeque::new(),
            pointer_lock: PointerLock::default(),
            resizer: Resizer::default(),
            uploader: Uploader::default(),
        };
        view.on_viewer_event(first_event);
        view.on_viewer_event(ViewerEvent::Recording(is_recorded));
        view
    }

    /// Paints until the window closes.
    pub(super) async fn run(mut self, mut events: mpsc::UnboundedReceiver<UiEvent>) -> Result<(), Problem> {
        let mut stop_signal = std::pin::pin!(command::stop_signal()?);
        let result = loop {
            while !self.clipboard.is_pasting()
                && let Some(event) = self.held_events.pop_front()
            {
                self.on_ui_event(event);
            }
            self.update_banner();
            let [resize_at, watermark_at] = [self.request_size(), self.update_watermark()];
            self.present_at.take_if(|at| *at <= Instant::now());
            if self.present_at.is_none()
                && let Err(problem) = self.present()
            {
                break Err(problem);
            }
            let message_at = self.message.as_ref().map(|message| message.expires_at);
            let deadlines = [self.input.next_deadline(), message_at, resize_at, watermark_at, self.present_at];
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) => self.held_events.push_back(event),
                    None => break Ok(()),
                },
                () = sleep_until_first(deadlines) => self.input.on_timer(&mut self.viewer),
                outcome = self.clipboard.stored() => self.report(outcome),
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

    fn present(&mut self) -> Result<(), Problem> {
        let layout = self.surface.layout();
        self.surface.present(&self.viewer, Size::new(self.size.width, self.size.height)).map_err(window_error)?;
        if self.surface.layout() != layout {
            self.update_pointer();
        }
        Ok(())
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

    fn request_size(&mut self) -> Option<Instant> {
        // A bare window follows the desktop's size.
        if self.is_bare || !self.has_control {
            self.resizer = Resizer::default();
            return None;
        }
        let PhysicalSize { width, height } = self.size;
        self.resizer.update(ResizeRequest { width, height, scale: self.scale }, &mut self.viewer)
    }

    /// Returns when its time next changes.
    fn update_watermark(&mut self) -> Option<Instant> {
        let now = SystemTime::now();
        let time = || humantime::format_rfc3339_seconds(now).to_string()[..16].replace('T', " ");
        let text = self.viewer.watermark().map(|name| format!("{} {} UTC", printable(name), time()));
        let seconds = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let next_minute = text.is_some().then(|| Instant::now() + Duration::from_secs(60 - seconds % 60));
        self.surface.set_watermark(text);
        next_minute
    }

    fn report(&mut self, outcome: Result<(), Problem>) {
        if let Err(problem) = outcome {
            note(problem_text("refused", &problem));
            self.show_message(format!("{} {}", problem.message(), problem.hint()));
        }
    }

    /// Subscribes to the channels that are of use now, and to no others.
    fn update_channels(&mut self) {
        if self.sound.is_wanted() && self.viewer.offers(SOUND) {
            self.viewer.subscribe(SOUND);
        } else {
            self.viewer.unsubscribe(SOUND);
        }
        self.clipboard.update(&mut self.viewer);
        let resumed = self.uploader.update(&mut self.viewer);
        self.report(resumed);
    }

    fn on_channel_message(&mut self, message: ChannelMessage) {
        let outcome = match &*message.channel {
            CLIPBOARD => self.clipboard.on_message(message.data, &mut self.viewer),
            FILES => self.uploader.on_message(message.data, &mut self.viewer).map(|finished| {
                if let Some(path) = finished {
                    self.show_message(format!("Uploaded {path}."));
                }
            }),
            _ => self.sound.play(&message),
        };
        self.report(outcome);
    }

    fn show_message(&mut self, text: String) {
        self.message = Some(Message { text, expires_at: Instant::now() + MESSAGE_DURATION });
    }

    fn on_viewer_event(&mut self, event: ViewerEvent) {
        match event {
            ViewerEvent::Picture => {
                self.surface.set_notice(None);
                self.surface.on_picture_changed(&self.viewer);
                // Whoever has control is waiting for the picture, and gets it at once.
                self.present_at = self.present_at.or(self.sound.picture_due()).filter(|_| !self.has_control);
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
            ViewerEvent::Refused(problem) => self.on_refused(problem),
            ViewerEvent::ChannelMessage(message) => self.on_channel_message(message),
            ViewerEvent::Control => self.input.on_control_changed(&self.viewer),
            _ => {}
        }
        if self.has_control != self.viewer.has_control() {
            self.has_control = self.viewer.has_control();
            self.on_control_gained_or_lost();
        }
        self.update_channels();
        self.update_title();
    }

    fn on_refused(&mut self, problem: Problem) {
        // The refusal does not say which message was dropped, and its answer would be awaited for ever.
        if problem.code() == code::INPUT_BUSY {
            self.clipboard.abandon_paste();
            let resumed = self.uploader.resume(&mut self.viewer);
            self.report(resumed);
        }
        self.report(Err(problem));
    }

    fn on_control_gained_or_lost(&mut self) {
        self.input.on_control_changed(&self.viewer);
        self.window.set_ime_allowed(self.has_control);
        self.awaits_shortcut = false;
        self.set_pointer_locked(false);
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
        let is_local = self.has_control && !self.pointer_lock.is_locked();
        self.surface.set_pointer_hidden(is_local);
        self.surface.on_pointer_changed(&self.viewer);
        let shape = if is_local { self.surface.scaled_pointer(&self.viewer) } else { None };
        if self.cursor != shape {
            self.cursor = shape;
            _ = self.proxy.send_event(UiRequest::SetCursor(self.cursor.clone()));
        }
    }

    fn set_pointer_locked(&mut self, is_locked: bool) {
        if !is_locked {
            self.pointer_lock.unlock(&self.window);
        } else if self.has_control && self.viewer.has_relative_motion() {
            self.show_message("The pointer is locked. Escape frees it.".into());
            let locked = self.pointer_lock.lock(&self.window);
            self.report(locked);
        } else {
            self.show_message("Locking the pointer takes control, and a desktop that takes relative motion.".into());
        }
        self.input.is_pointer_locked = self.pointer_lock.is_locked();
        self.update_pointer();
    }

    fn update_title(&mut self) {
        let monitor = match &self.monitor_name {
            None => " (not live)".into(),
            Some(monitor) if self.preset == PresetName::Native => format!(": {monitor}"),
            Some(monitor) => format!(": {monitor} ({})", self.preset),
        };
        let control = describe_control(&self.viewer).map(|text| format!(" [{text}]")).unwrap_or_default();
        let recorded = if self.is_recorded { " [recorded]" } else { "" };
        let upload = self.uploader.progress().map(|text| format!(" [{text}]")).unwrap_or_default();
        self.title_bar.set(&format!("{}{monitor}{control}{recorded}{upload}", self.node_name));
    }

    fn on_ui_event(&mut self, event: UiEvent) {
        let event = match event {
            UiEvent::Window(event) => event,
            UiEvent::MouseMotion(motion) => {
                if let Some(input) = self.pointer_lock.on_motion(motion) {
                    self.viewer.send_input(&[input]);
                }
                return;
            }
        };
        match &event {
            WindowEvent::Resized(size) => {
                self.size = *size;
                self.scale = percent(self.window.scale_factor());
                self.surface.invalidate();
            }
            WindowEvent::Focused(false) => self.set_pointer_locked(false),
            WindowEvent::DroppedFile(path) => {
                let added = self.uploader.add(path.clone(), &mut self.viewer);
                self.report(added);
            }
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } if event.state.is_pressed() => {
                if !self.has_control {
                    self.on_key_without_control(event);
                } else if self.takes_key(event) {
                    return;
                }
            }
            _ => {}
        }
        if matches!(
            event,
            WindowEvent::KeyboardInput { .. }
                | WindowEvent::CursorMoved { .. }
                | WindowEvent::MouseInput { .. }
                | WindowEvent::MouseWheel { .. }
        ) {
            self.uploader.on_input();
        }
        self.input.on_event(&event, &mut self.viewer, &self.surface);
    }

    /// Handles a key press with control. Returns whether it is kept from the desktop.
    fn takes_key(&mut self, event: &KeyEvent) -> bool {
        let held = self.input.modifiers();
        let command = if cfg!(target_os = "macos") { Modifiers::META } else { Modifiers::CONTROL };
        let is_command = held == command || held == command | Modifiers::SHIFT;
        match keymap::shortcut(event).as_ref() {
            Key::Named(NamedKey::Home) if held == Modifiers::CONTROL | Modifiers::ALT => {
                self.awaits_shortcut = true;
                self.show_message(SHORTCUTS.into());
            }
            Key::Named(NamedKey::Shift | NamedKey::Control | NamedKey::Alt | NamedKey::Super) => return false,
            key if self.awaits_shortcut => {
                self.awaits_shortcut = false;
                self.message = None;
                self.on_shortcut(key);
            }
            Key::Named(NamedKey::Escape) if self.pointer_lock.is_locked() => self.set_pointer_locked(false),
            Key::Character("c" | "x") if is_command => {
                self.clipboard.on_copy_chord();
                return false;
            }
            Key::Character("v") if is_command => return self.paste(),
            Key::Named(NamedKey::Insert) if held == Modifiers::SHIFT => return self.paste(),
            _ => return false,
        }
        true
    }

    /// Returns `false` if the desktop is to paste its own clipboard.
    fn paste(&mut self) -> bool {
        self.clipboard.on_paste_chord(&mut self.viewer).unwrap_or_else(|problem| {
            self.report(Err(problem));
            true
        })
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
            Key::Character("l") => self.set_pointer_locked(true),
            Key::Character("x") => {
                self.uploader.cancel(&mut self.viewer);
                self.update_title();
            }
            Key::Character("?") => self.show_message(SHORTCUTS.into()),
            Key::Character(key) => {
                if let Some(text) = self.sound.on_shortcut(key) {
                    self.show_message(text);
                    self.update_channels();
                }
            }
            Key::Named(NamedKey::Escape) => {
                self.message = None;
                self.window.set_fullscreen(None);
            }
            _ => {}
        }
    }
}

fn percent(factor: f64) -> u32 {
    (100.0 * factor).round() as u32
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
