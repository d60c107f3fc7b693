//! Building blocks for backends.
//!
//! | If the system | Use |
//! |---|---|
//! | pushes frames from its own thread | [`push`] |
//! | needs one long-lived session for monitors, cursor and frames | [`session`] |
//! | reports monitors and the cursor only when asked | [`polling`] |
//! | lays monitors out in logical points | [`arrangement`] |

pub mod arrangement;
pub mod awake;
pub mod cursor;
pub mod damage;
pub mod polling;
#[cfg(all(target_os = "linux", any(feature = "sound", feature = "x11")))]
pub(crate) mod processes;
pub mod push;
pub mod session;
#[cfg(all(target_os = "linux", any(feature = "wlroots", feature = "x11")))]
pub(crate) mod sleeper;
#[cfg(all(target_os = "linux", any(feature = "wayland", feature = "wlroots")))]
pub mod wayland;
