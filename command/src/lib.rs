//! What the `framewire` and `framewire-relay` commands share. Not for direct use: it changes without notice.
//!
//! Without the `cli` feature, this is the part that an embedded relay needs too: the admin socket, state files and
//! units.

mod accept;
pub mod admin;
#[cfg(feature = "cli")]
mod arguments;
mod console;
#[cfg(feature = "cli")]
pub mod manual;
mod output;
#[cfg(feature = "cli")]
mod process;
pub mod secret;
pub mod state_files;
pub mod table;
pub mod units;

pub use framewire_protocol::{printable, system_error};
pub use framewire_transport::{decode_text, read_text};

pub use self::{
    accept::accept_tcp,
    output::{MAX_LABEL_LENGTH, ProblemJson, detach_output, exit, note, print, print_part, problem_json, problem_text},
    state_files::{default_state_dir, write_privately},
    units::{parse_lifetime, parse_volume},
};
#[cfg(feature = "cli")]
pub use self::{
    arguments::{Output, parse_arguments},
    process::{runtime, stop_signal},
};
