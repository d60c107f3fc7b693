//! Screen capture and input. Not for direct use: the API changes without notice.
//!
//! | Module | Contents |
//! |---|---|
//! | `source` | The traits that a backend implements: [`Source`], [`Observer`] and [`Capture`] |
//! | `backends` | One module for each backend. `backends/mod.rs` says how to add another |
//! | [`support`] | Building blocks that backends share |
//! | [`input`] | The [`input::Injector`] trait, and the translation of a viewer's input into calls of that trait |
//! | [`automation`] | The traits for a desktop's controls, windows and browser, and the readers of accessibility trees |
//! | [`frame`] | Conversion from the systems' pixel formats |
//! | `subset` | Some of another source's monitors |
//! | `sound_server` | A private sound server, for the programs that a source starts |
//!
//! All methods block, and the engine calls them from its own threads. Code outside `backends` is portable wherever
//! possible, so that every platform's arithmetic is tested on any platform.

pub mod automation;
mod backends;
mod environment;
mod error;
pub mod frame;
pub mod input;
mod monitor;
#[cfg(all(target_os = "linux", feature = "sound"))]
pub mod sound_server;
mod source;
mod subset;
pub mod support;
mod transform;

use self::error::check_size;
pub use self::{
    backends::*,
    environment::Environment,
    error::{Error, ErrorKind},
    monitor::{Change, Monitor},
    source::{Capture, Observer, Source},
    subset::Subset,
    transform::Transform,
};
