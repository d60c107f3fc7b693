//! Gives each agent a computer of its own: an isolated desktop with a shell and a home, which sleeps while it is not used.
//!
//! A [`Supervisor`] holds each computer's place at a relay, so that its links stay good. An agent uses one of those links
//! with `framewire-agent`, as it would any other.
//!
//! ```no_run
#![doc = include_str!("../examples/create.rs")]
//! ```

#![cfg(target_os = "linux")]
#![warn(missing_docs)]

pub mod api;
mod computer;
mod error;
mod home;
mod host;
mod record;
mod sandbox;
mod settings;
mod storage;
mod supervisor;

pub use framewire_engine::{
    Link, Links, Permissions, Problem, Size,
    builtin::{ComputerState, HomeStorage},
    code,
};

#[doc(hidden)]
pub use self::sandbox::{HELPER_COMMAND, run_helper};
pub use self::{
    computer::{CommandRecord, ComputerInfo},
    host::{LocalRelay, RelayAccess, SupervisorOptions},
    settings::Settings,
    supervisor::{Reset, Supervisor, SupervisorEvent},
};
