//! A computer's processes. Each of them is the `framewire` program, started with [`HELPER_COMMAND`].
//!
//! The supervisor starts a *keeper*, which mounts the home and connects the network in namespaces of its own, so that
//! neither outlasts it. The keeper starts the *guest* under bubblewrap. The guest is the node.

mod bubblewrap;
mod cgroup;
mod control;
mod guest;
mod keeper;
mod launcher;
mod network;
mod programs;
mod spec;

use std::process::ExitCode;

pub use self::spec::HELPER_COMMAND;
use self::spec::Role;
pub(crate) use self::{
    bubblewrap::check_hidden,
    control::{Report, Request},
    launcher::{Launcher, ReportWithStream, Sandbox},
    spec::{Job, NetworkAccess, SAVE_TIME},
};

/// The whole of a helper process, which must still have one thread. `argument` is what follows [`HELPER_COMMAND`].
pub fn run_helper(argument: &str) -> ExitCode {
    let outcome = match serde_json::from_str(argument) {
        Ok(Role::Keeper(spec)) => keeper::run(&spec),
        Ok(Role::Guest(job)) => guest::run(job).map_err(|problem| format!("{problem} {}", problem.hint())),
        Ok(Role::PluginScan) => framewire_engine::try_encoders(framewire_engine::Size::new(64, 64))
            .map(drop)
            .map_err(|problem| problem.to_string()),
        Err(error) => Err(format!("this framewire is of another release than the supervisor: {error}")),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            framewire_command::note(cause);
            ExitCode::FAILURE
        }
    }
}
