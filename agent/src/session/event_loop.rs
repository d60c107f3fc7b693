//! The task that owns the viewer and passes its events to the calls in progress.

use std::ops::ControlFlow;

use framewire_engine::{Permissions, Problem, ViewerEvent, builtin};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

use super::state::{Activity, SessionState};

/// Called once with `Ok(None)`, and then with each event until it breaks. An error means that the viewer has ended.
pub(super) type Observer =
    Box<dyn FnMut(&mut SessionState, Result<Option<&ViewerEvent>, &Problem>) -> ControlFlow<()> + Send>;

/// What the node offers this link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Offer {
    pub(super) allowed: Permissions,
    /// Whether it sleeps and wakes, and whether this link may make it.
    pub(super) is_computer: bool,
    pub(super) may_manage: bool,
}

pub(super) enum Command {
    Observe(Observer),
    Run(fn(&mut SessionState)),
    Begin(Activity),
    End(Activity),
    Close,
}

/// Runs until the session is closed. `commands` is dropped only after the viewer has closed.
pub(super) async fn run(
    mut state: SessionState,
    mut commands: mpsc::UnboundedReceiver<Command>,
    offer: watch::Sender<Option<Offer>>,
) {
    let mut observers = Vec::<Observer>::new();
    let mut fatal_error = None::<Problem>;
    loop {
        let idle_at = state.idle_deadline();
        tokio::select! {
            biased;
            command = commands.recv() => match command {
                Some(Command::Observe(mut observer)) => {
                    let first = fatal_error.as_ref().map_or(Ok(None), Err);
                    if observer(&mut state, first).is_continue() {
                        observers.push(observer);
                    }
                }
                Some(Command::Run(action)) => action(&mut state),
                Some(Command::Begin(activity)) => state.begin(activity),
                Some(Command::End(activity)) => state.end(activity),
                Some(Command::Close) | None => break,
            },
            () = sleep_until(idle_at.unwrap_or_else(Instant::now)), if idle_at.is_some() => state.go_idle(),
            event = state.viewer.next_event(), if fatal_error.is_none() => {
                if let Ok(event) = &event {
                    state.handle_event(event);
                }
                // A node that is offline allows nothing, but keeps its tools.
                let allowed = state.viewer.control().allowed;
                let is_computer = state.power.is_computer;
                let is_online = match &event {
                    Ok(ViewerEvent::Watching(_)) => true,
                    // A computer's node leaves for a moment at each wake and sleep.
                    _ if is_computer => state.viewer.offers(builtin::COMPUTER),
                    _ => allowed.any(),
                };
                let now = Offer { allowed, is_computer, may_manage: state.viewer.offers(builtin::COMPUTER_MANAGE) };
                if is_online && *offer.borrow() != Some(now) {
                    offer.send_replace(Some(now));
                }
                for mut observer in std::mem::take(&mut observers) {
                    if observer(&mut state, event.as_ref().map(Some)).is_continue() {
                        observers.push(observer);
                    }
                }
                fatal_error = event.err();
            }
        }
    }
    state.viewer.close().await;
}
