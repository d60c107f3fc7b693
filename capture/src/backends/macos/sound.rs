//! What the Mac plays, from a ScreenCaptureKit stream of its own.

use framewire_sys::macos::{Receiver, SAMPLE_RATE, Stream};

use super::consent::Consent;
use crate::Error;

fn failed(cause: String) -> Error {
    let hint = "That takes macOS 13 or later, and the permission Screen & System Audio Recording.";
    Error::new(format!("The Mac's sound cannot be captured: {cause}."), hint)
}

/// Opens captures of a [`MacOs`](super::MacOs) desktop's sound.
#[derive(Clone)]
pub struct SystemSound(pub(super) Consent);

/// Dropping it stops the sound.
pub struct SoundStream {
    _stream: Stream,
}

impl SystemSound {
    pub const SAMPLE_RATE: u32 = SAMPLE_RATE;

    /// `take` is called on a system thread with the left and the right channel, or with the reason that no more follow.
    pub fn start(
        &self,
        take: impl Fn(Result<[Vec<f32>; 2], Error>) + Send + Sync + 'static,
    ) -> Result<SoundStream, Error> {
        self.0.check()?;
        let stream = Stream::start_sound(Box::new(SoundReceiver { take, consent: self.0.clone() }));
        Ok(SoundStream { _stream: stream.map_err(failed)? })
    }
}

struct SoundReceiver<F> {
    take: F,
    consent: Consent,
}

impl<F: Fn(Result<[Vec<f32>; 2], Error>) + Send + Sync> Receiver for SoundReceiver<F> {
    fn sound(&self, channels: [Vec<f32>; 2]) {
        // The user may have stopped only the stream of a display.
        (self.take)(self.consent.check().map(|()| channels));
    }

    fn stopped(&self, cause: String, by_user: bool) {
        (self.take)(Err(if by_user { self.consent.withdraw() } else { failed(cause) }));
    }
}
