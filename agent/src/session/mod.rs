//! The connection that all calls share, and the operations from which the tools are built.
//!
//! One task (`event_loop`) owns the viewer. A call registers a closure with that task (`Session::observe`), which then sees
//! every event of the viewer until it has a result.

mod cancellation;
mod capture;
mod changes;
mod control;
mod desktop;
mod event_loop;
mod handle;
mod help;
mod input;
mod json_call;
mod pointer;
mod power;
mod power_state;
mod resume;
mod state;
mod task;
mod task_states;

pub(crate) use {
    cancellation::Cancellation,
    capture::Capture,
    desktop::View,
    handle::{Permission, Session},
    input::{STEP_PAUSE, Step},
    state::{Activity, Baseline},
};
pub use {capture::Screenshot, help::HelpOutcome, task::ExecOutput};
