//! Sound as Opus packets, behind the feature `sound`.

#[cfg(feature = "sound")]
mod capture;
#[cfg(not(feature = "sound"))]
mod disabled;
#[cfg(feature = "sound")]
mod elements;
mod origin;
#[cfg(feature = "sound")]
mod player;
#[cfg(feature = "sound")]
mod playout;
#[cfg(all(target_os = "macos", feature = "macos", feature = "sound"))]
mod screen_capture_kit;

#[cfg(feature = "sound")]
pub(crate) use self::capture::SoundCapture;
#[cfg(not(feature = "sound"))]
pub(crate) use self::disabled::SoundCapture;
#[cfg(not(feature = "sound"))]
pub use self::disabled::SoundPlayer;
pub(crate) use self::origin::SoundOrigin;
#[cfg(feature = "sound")]
pub use self::player::SoundPlayer;
