//! The sound of a build without the feature, which fails to start.

use framewire_protocol::builtin::SoundPacket;

use super::origin::{SoundOrigin, unavailable};
use crate::{ChannelMessage, Problem};

fn not_built() -> Problem {
    unavailable("This framewire has no sound.", "Build it with the cargo feature `sound`.")
}

pub(crate) enum SoundCapture {}

impl SoundCapture {
    pub(crate) fn start(_: &SoundOrigin, _: impl FnMut(SoundPacket), _: impl Fn(Problem)) -> Result<Self, Problem> {
        Err(not_built())
    }
}

/// Plays a node's sound, in a build with the feature `sound`.
#[derive(Debug)]
pub enum SoundPlayer {}

impl SoundPlayer {
    /// The channel that carries the sound.
    pub const CHANNEL: &str = framewire_protocol::builtin::SOUND;

    /// Fails in this build.
    pub fn start() -> Result<Self, Problem> {
        Err(not_built())
    }

    /// Is never called in this build.
    pub fn play(&mut self, _: &ChannelMessage) -> Result<(), Problem> {
        match *self {}
    }

    /// Is never called in this build.
    pub fn set_volume(&mut self, _: f64) {
        match *self {}
    }
}
