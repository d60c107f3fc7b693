//! The thread behind a recording's window: it keeps the time, paints, and acts on the keys.

use std::{sync::Arc, time::Duration};

use framewire_engine::{Problem, Recording, Size};
use framewire_relay::command::{self, printable};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use winit::{
    event::WindowEvent,
    keyboard::{Key, NamedKey},
    window::Window,
};

use super::{
    keys, no_window,
    session::{MESSAGE_TIME, next_monitor, toggle_full_screen},
    stage::Stage,
};

const SHORTCUTS: &str = "Space: play or pause. Left, Right: 1 s. Page Down, Page Up: 10 s. Home, End. Up, Down: the speed. \
                         S: skip still stretches. M: the next monitor. F or F11: full screen. ?: this list.";
const FASTEST: u32 = 16;
const FRAME: Duration = Duration::from_millis(16);
const SECOND: Duration = Duration::from_secs(1);
/// How long a still picture stays when still stretches are skipped.
const LINGER: Duration = Duration::from_millis(500);

/// As in `1:05` or `2:01:05`.
pub(crate) fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

pub(crate) fn gap_notice(gap: &Problem) -> String {
    printable(&format!("The recording has a gap here. {gap}"))
}

pub(super) struct Player {
    recording: Recording,
    window: Arc<Window>,
    stage: Stage,
    /// While it plays: a moment of the recording, and when that was on the screen.
    playing: Option<(Duration, Instant)>,
    speed: u32,
    skips_stills: bool,
    changed_at: Instant,
    title: String,
    /// The list of keys is shown until then.
    help_until: Instant,
}

impl Player {
    pub(super) fn new(recording: Recording, window: Arc<Window>, stage: Stage) -> Self {
        let (now, title) = (Instant::now(), String::new());
        let playing = Some((recording.position(), now));
        Self {
            recording,
            window,
            stage,
            playing,
            speed: 1,
            skips_stills: false,
            changed_at: now,
            title,
            help_until: now,
        }
    }

    /// Plays until the window closes.
    pub(super) async fn run(mut self, mut events: mpsc::UnboundedReceiver<WindowEvent>) -> Result<(), Problem> {
        let (mut stop_signal, mut size) = (std::pin::pin!(command::stop_signal()?), self.window.inner_size());
        loop {
            self.advance()?;
            self.stage.set_notice(self.recording.gap().map(gap_notice));
            self.stage.set_banner((Instant::now() < self.help_until).then(|| SHORTCUTS.into()));
            self.stage.present(&self.recording, Size::new(size.width, size.height)).map_err(no_window)?;
            self.set_title();
            let due = self.due().into_iter().chain(Some(self.help_until).filter(|&until| until > Instant::now())).min();
            tokio::select! {
                event = events.recv() => match event {
                    Some(WindowEvent::Resized(new)) => {
                        size = new;
                        self.stage.repaint();
                    }
                    Some(WindowEvent::KeyboardInput { event, is_synthetic: false, .. }) if event.state.is_pressed() => {
                        self.on_key(keys::shortcut(&event).as_ref())?;
                    }
                    Some(_) => {}
                    None => return Ok(()),
                },
                Some(()) = async { sleep_until(due?).await; Some(()) } => {}
                () = &mut stop_signal => return Ok(()),
            }
        }
    }

    /// When the picture or the title's clock next changes.
    fn due(&self) -> Option<Instant> {
        let ((from, at), position) = (self.playing?, self.recording.position());
        let next = self.recording.next_change().unwrap_or(Duration::MAX).min(position + LINGER / 2);
        Some((at + next.saturating_sub(from) / self.speed).max(self.changed_at + FRAME))
    }

    fn advance(&mut self) -> Result<(), Problem> {
        let Some((from, at)) = self.playing else { return Ok(()) };
        let (now, next) = (from + at.elapsed() * self.speed, self.recording.next_change());
        let skipped = next.unwrap_or(self.recording.duration());
        if self.skips_stills && self.changed_at.elapsed() >= LINGER && skipped > now {
            self.jump(skipped)?;
        } else if now > self.recording.position() + SECOND * self.speed {
            // Where decoding does not keep up, the clock waits for it.
            self.jump(self.recording.position() + SECOND)?;
        } else {
            self.show(now)?;
        }
        self.playing.take_if(|_| self.recording.position() >= self.recording.duration());
        Ok(())
    }

    fn show(&mut self, to: Duration) -> Result<(), Problem> {
        let next = self.recording.next_change();
        self.recording.seek(to)?;
        if self.recording.next_change() != next {
            self.changed_at = Instant::now();
        }
        self.stage.picture_changed(&self.recording);
        self.stage.pointer_changed(&self.recording);
        Ok(())
    }

    /// Also sets the clock.
    fn jump(&mut self, to: Duration) -> Result<(), Problem> {
        self.show(to)?;
        self.playing = self.playing.map(|_| (self.recording.position(), Instant::now()));
        Ok(())
    }

    fn on_key(&mut self, key: Key<&str>) -> Result<(), Problem> {
        let (mut to, end) = (self.recording.position(), self.recording.duration());
        match key {
            Key::Named(NamedKey::Space) | Key::Character("k") => {
                self.playing = self.playing.is_none().then(|| (to, Instant::now()));
                to = if to >= end { Duration::ZERO } else { to };
            }
            Key::Named(NamedKey::ArrowLeft) => to = to.saturating_sub(SECOND),
            Key::Named(NamedKey::ArrowRight) => to += SECOND,
            Key::Named(NamedKey::PageDown) => to = to.saturating_sub(10 * SECOND),
            Key::Named(NamedKey::PageUp) => to += 10 * SECOND,
            Key::Named(NamedKey::Home) => to = Duration::ZERO,
            Key::Named(NamedKey::End) => to = end,
            Key::Named(NamedKey::ArrowUp) => self.speed = (2 * self.speed).min(FASTEST),
            Key::Named(NamedKey::ArrowDown) => self.speed = self.speed.div_ceil(2),
            Key::Character("s") => self.skips_stills ^= true,
            Key::Character("m") => {
                let shown = self.recording.monitor().map_or("", |monitor| &monitor.name);
                self.recording.set_monitor(next_monitor(self.recording.monitors(), shown).as_deref())?;
                self.stage.repaint();
            }
            Key::Named(NamedKey::F11) | Key::Character("f") => toggle_full_screen(&self.window),
            Key::Character("?") => self.help_until = Instant::now() + MESSAGE_TIME,
            Key::Named(NamedKey::Escape) => {
                self.help_until = Instant::now();
                self.window.set_fullscreen(None);
            }
            _ => return Ok(()),
        }
        self.jump(to)
    }

    fn set_title(&mut self) {
        let recording = &self.recording;
        let facts = [
            Some(format!("{} of {}", clock(recording.position()), clock(recording.duration()))),
            self.playing.is_none().then(|| "paused".into()),
            (self.speed > 1).then(|| format!("{}x", self.speed)),
            self.skips_stills.then(|| "skipping stills".into()),
            recording.holder().map(|holder| format!("{} has control", holder.name)),
        ];
        let name = [recording.node(), recording.label()].join(" ");
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        let title = printable(&format!("{}: {} - framewire", name.trim(), facts.join(", ")));
        if std::mem::replace(&mut self.title, title) != self.title {
            self.window.set_title(&self.title);
        }
    }
}
