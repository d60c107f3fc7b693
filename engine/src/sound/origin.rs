//! Where a source's sound is played.

use crate::{Problem, code};

#[derive(Clone)]
pub(crate) enum SoundOrigin {
    /// This machine's own output.
    Host,
    #[cfg(all(target_os = "linux", feature = "sound"))]
    #[allow(dead_code, reason = "each such source is behind a cargo feature")]
    Private(std::sync::Arc<framewire_capture::sound_server::SoundServer>),
    #[cfg(all(target_os = "macos", feature = "macos"))]
    #[cfg_attr(not(feature = "sound"), allow(dead_code))]
    ScreenCaptureKit(framewire_capture::macos::SystemSound),
    None,
}

pub(super) fn unavailable(message: impl Into<String>, hint: impl Into<String>) -> Problem {
    Problem::new(code::DEVICE_UNAVAILABLE, message, hint)
}

#[cfg(any(feature = "browser", all(target_os = "linux", feature = "x11")))]
type Variables = Vec<(&'static str, String)>;

impl SoundOrigin {
    /// For a source that starts its own programs. Also returns the variables that they need.
    #[cfg(any(feature = "browser", all(target_os = "linux", feature = "x11")))]
    pub(crate) fn private(is_wanted: bool) -> Result<(Self, Variables), Problem> {
        if !is_wanted {
            return Ok((Self::None, Vec::new()));
        }
        #[cfg(all(target_os = "linux", feature = "sound"))]
        {
            let server = framewire_capture::sound_server::SoundServer::start();
            let server = server.map_err(|error| unavailable(error.message, error.hint))?;
            let variables = server.environment().into();
            Ok((Self::Private(server.into()), variables))
        }
        #[cfg(not(all(target_os = "linux", feature = "sound")))]
        Err(unavailable("This source has no sound here.", "That takes Linux, and the cargo feature `sound`."))
    }
}
