//! The paint thread of a recording's window: it runs the playback clock, paints, and handles the shortcuts.

use std::{sync::Arc, time::Duration};

use framewire_command as command;
use framewire_engine::{
    Problem, Recording, Size,
    render::{format_time, gap_notice},
};
use tokio::{sync::mpsc, time::Instant};
use winit::{
    event::WindowEvent,
    keyboard::{Key, NamedKey},
    window::Window,
};

use super::{
    keymap,
    sound::Sound,
    surface::WindowSurface,
    window::{MESSAGE_DURATION, TitleBar, UiEvent, next_monitor, sleep_until_first, toggle_full_screen, window_error},
};

const SHORTCUTS: &str = "Space: play or pause. Left, Right: 1 s. Page Down, Page Up: 10 s. Home, End. Up, Down: the speed. \
                         S: skip still stretches. A, +, -: the sound. M: the next monitor. F or F11: full screen. ?: this list.";
const MAX_SPEED: u32 = 16;
const MIN_FRAME_INTERVAL: Duration = Duration::from_millis(16);
const SECOND: Duration = Duration::from_secs(1);
/// How long a still picture is shown before the rest of its stretch is skipped.
const SKIP_DELAY: Duration = Duration::from_millis(500);

/// A position in the recording, and when it was on the screen.
#[derive(Clone, Copy)]
struct PlaybackClock {
    position: Duration,
    at: Instant,
}

impl PlaybackClock {
    fn start(position: Duration) -> Self {
        Self { position, at: Instant::now() }
    }
}

pub(super) struct Player {
    recording: Recording,
    window: Arc<Window>,
    title_bar: TitleBar,
    surface: WindowSurface,
    /// `None` while paused.
    clock: Option<PlaybackClock>,
    speed: u32,
    skips_stills: bool,
    changed_at: Instant,
    sound: Sound,
    /// The banner's text, and until when it is shown.
    message: Option<(String, Instant)>,
}

impl Player {
    pub(super) fn new(recording: Recording, window: Arc<Window>, surface: WindowSurface) -> Self {
        let clock = PlaybackClock::start(recording.position());
        Self {
            recording,
            title_bar: TitleBar::new(window.clone()),
            window,
            surface,
            clock: Some(clock),
            speed: 1,
            skips_stills: false,
            changed_at: clock.at,
            sound: Sound::default(),
            message: None,
        }
    }

    /// Plays until the window closes.
    pub(super) async fn run(mut self, mut events: mpsc::UnboundedReceiver<UiEvent>) -> Result<(), Problem> {
        let mut stop_signal = std::pin::pin!(command::stop_signal()?);
        let mut size = self.window.inner_size();
        loop {
            self.advance()?;
            self.message.take_if(|(_, until)| *until <= Instant::now());
            self.surface.set_notice(self.recording.gap().map(gap_notice));
            self.surface.set_banner(self.message.as_ref().map(|(text, _)| text.clone()));
            self.surface.present(&self.recording, Size::new(size.width, size.height)).map_err(window_error)?;
            self.update_title();
            let deadlines = [self.next_deadline(), self.message.as_ref().map(|(_, until)| *until)];
            tokio::select! {
                event = events.recv() => match event {
                    Some(UiEvent::Window(WindowEvent::Resized(new_size))) => {
                        size = new_size;
                        self.surface.invalidate();
                    }
                    Some(UiEvent::Window(WindowEvent::KeyboardInput { event, is_synthetic: false, .. }))
                        if event.state.is_pressed() =>
                    {
                        self.on_shortcut(keymap::shortcut(&event).as_ref())?;
                    }
                    Some(_) => {}
                    None => return Ok(()),
                },
                () = sleep_until_first(deadlines) => {}
                () = &mut stop_signal => return Ok(()),
            }
        }
    }

    /// When the picture or the time in the title next changes.
    fn next_deadline(&self) -> Option<Instant> {
        let clock = self.clock?;
        let next_tick = self.recording.position() + SKIP_DELAY / 2;
        let next = self.recording.next_change().unwrap_or(Duration::MAX).min(next_tick);
        Some((clock.at + next.saturating_sub(clock.position) / self.speed).max(self.changed_at + MIN_FRAME_INTERVAL))
    }

    fn advance(&mut self) -> Result<(), Problem> {
        let Some(clock) = self.clock else { return Ok(()) };
        let now = clock.position + clock.at.elapsed() * self.speed;
        let next_change = self.recording.next_change().unwrap_or(self.recording.duration());
        if self.skips_stills && self.changed_at.elapsed() >= SKIP_DELAY && next_change > now {
            self.seek(next_change)?;
        } else if now > self.recording.position() + SECOND * self.speed {
            // Where decoding does not keep up, the clock waits for it.
            self.seek(self.recording.position() + SECOND)?;
        } else {
            self.show(now)?;
            self.play_sound();
        }
        if self.recording.position() >= self.recording.duration() {
            self.clock = None;
        }
        Ok(())
    }

    fn show_message(&mut self, text: String) {
        self.message = Some((text, Instant::now() + MESSAGE_DURATION));
    }

    /// Plays what the last step has passed.
    fn play_sound(&mut self) {
        if self.speed != 1 {
            return;
        }
        let was_open = self.sound.is_open();
        let played = self.recording.channel_messages().try_for_each(|message| self.sound.play(message));
        // Opening the output can take seconds, whose sound would be skipped.
        if !was_open && self.sound.is_open() {
            self.clock = Some(PlaybackClock::start(self.recording.position()));
        }
        if let Err(problem) = played {
            self.show_message(format!("{} {}", problem.message(), problem.hint()));
        }
    }

    fn show(&mut self, position: Duration) -> Result<(), Problem> {
        let next_change = self.recording.next_change();
        self.recording.seek(position)?;
        if self.recording.next_change() != next_change {
            self.changed_at = Instant::now();
        }
        self.surface.on_picture_changed(&self.recording);
        self.surface.on_pointer_changed(&self.recording);
        Ok(())
    }

    /// Shows a position, and restarts a running clock from there.
    fn seek(&mut self, position: Duration) -> Result<(), Problem> {
        self.show(position)?;
        if let Some(clock) = &mut self.clock {
            *clock = PlaybackClock::start(self.recording.position());
        }
        Ok(())
    }

    fn on_shortcut(&mut self, key: Key<&str>) -> Result<(), Problem> {
        let mut position = self.recording.position();
        let end = self.recording.duration();
        match key {
            Key::Named(NamedKey::Space) | Key::Character("k") => {
                self.clock = if self.clock.is_some() { None } else { Some(PlaybackClock::start(position)) };
                if position >= end {
                    position = Duration::ZERO;
                }
            }
            Key::Named(NamedKey::ArrowLeft) => position = position.saturating_sub(SECOND),
            Key::Named(NamedKey::ArrowRight) => position += SECOND,
            Key::Named(NamedKey::PageDown) => position = position.saturating_sub(10 * SECOND),
            Key::Named(NamedKey::PageUp) => position += 10 * SECOND,
            Key::Named(NamedKey::Home) => position = Duration::ZERO,
            Key::Named(NamedKey::End) => position = end,
            Key::Named(NamedKey::ArrowUp) => self.speed = (2 * self.speed).min(MAX_SPEED),
            Key::Named(NamedKey::ArrowDown) => self.speed = self.speed.div_ceil(2),
            Key::Character("s") => self.skips_stills = !self.skips_stills,
            Key::Character("m") => {
                let current = self.recording.monitor().map_or("", |monitor| &monitor.name);
                self.recording.set_monitor(next_monitor(self.recording.monitors(), current).as_deref())?;
                self.surface.invalidate();
            }
            Key::Named(NamedKey::F11) | Key::Character("f") => toggle_full_screen(&self.window),
            Key::Character("?") => self.show_message(SHORTCUTS.into()),
            Key::Character(key) => {
                if let Some(text) = self.sound.on_shortcut(key) {
                    self.show_message(text);
                }
            }
            Key::Named(NamedKey::Escape) => {
                self.message = None;
                self.window.set_fullscreen(None);
            }
            _ => return Ok(()),
        }
        self.seek(position)
    }

    fn update_title(&mut self) {
        let recording = &self.recording;
        let details = [
            Some(format!("{} of {}", format_time(recording.position()), format_time(recording.duration()))),
            self.clock.is_none().then(|| "paused".into()),
            (self.speed > 1).then(|| format!("{}x", self.speed)),
            self.skips_stills.then(|| "skipping stills".into()),
            recording.holder().map(|holder| format!("{} has control", holder.name)),
        ];
        let details: Vec<_> = details.into_iter().flatten().collect();
        let name = [recording.node(), recording.label()].join(" ");
        self.title_bar.set(&format!("{}: {}", name.trim(), details.join(", ")));
    }
}
