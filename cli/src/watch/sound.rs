//! The window's sound, with its mute and volume keys.

use std::time::Duration;

use framewire_engine::{ChannelMessage, Problem, SoundPlayer};
use framewire_protocol::builtin::SoundPacket;
use tokio::time::Instant;

const MAX_LEVEL: u32 = 10;
/// Sound passes several buffers that a picture does not. This narrows the gap between the two. It is less than a
/// frame, since a picture that comes meanwhile replaces the one that waits.
const PICTURE_DELAY: Duration = Duration::from_millis(14);
/// No packet for this long means silence.
const MAX_PACKET_GAP: Duration = SoundPacket::DURATION.saturating_mul(SoundPacket::MAX_LOSS);

pub(super) struct Sound {
    /// `None` until the first packet, and while muted.
    player: Option<SoundPlayer>,
    level: u32,
    is_muted: bool,
    played_at: Option<Instant>,
}

impl Default for Sound {
    fn default() -> Self {
        Self { player: None, level: MAX_LEVEL, is_muted: false, played_at: None }
    }
}

impl Sound {
    pub(super) fn is_wanted(&self) -> bool {
        !self.is_muted
    }

    pub(super) fn is_open(&self) -> bool {
        self.player.is_some()
    }

    /// When to show a picture that has just come, if it is to wait for its sound.
    pub(super) fn picture_due(&self) -> Option<Instant> {
        self.played_at.filter(|at| at.elapsed() < MAX_PACKET_GAP).map(|_| Instant::now() + PICTURE_DELAY)
    }

    /// A failure mutes the sound, so that it is reported once, and unmuting tries again.
    pub(super) fn play(&mut self, message: &ChannelMessage) -> Result<(), Problem> {
        if self.is_muted || message.channel != SoundPlayer::CHANNEL {
            return Ok(());
        }
        self.is_muted = true;
        let mut player = self.player.take().map_or_else(SoundPlayer::start, Ok)?;
        // Loudness is heard roughly as the square root of the amplitude.
        player.set_volume((f64::from(self.level) / f64::from(MAX_LEVEL)).powi(2));
        player.play(message)?;
        self.player = Some(player);
        self.played_at = Some(Instant::now());
        self.is_muted = false;
        Ok(())
    }

    /// If `key` is one of the sound's, returns what it has done.
    pub(super) fn on_shortcut(&mut self, key: &str) -> Option<String> {
        match key {
            "a" => self.is_muted = !self.is_muted,
            "+" | "=" => self.level = (self.level + 1).min(MAX_LEVEL),
            "-" => self.level = self.level.saturating_sub(1),
            _ => return None,
        }
        if self.is_muted {
            self.player = None;
            return Some("The sound is off. A turns it on.".into());
        }
        Some(format!("Volume: {}%.", 100 * self.level / MAX_LEVEL))
    }
}
