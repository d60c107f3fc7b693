//! The calls' side of a session.

use std::{ops::ControlFlow, sync::Arc};

use framewire_engine::{Grant, Link, Permissions, Viewer, ViewerEvent, builtin, code};
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use super::{
    cancellation::Cancellation,
    event_loop::{self, Command, Observer, Offer},
    state::{Activity, SessionState},
};
use crate::error::{Error, Result};

/// What a tool needs the link and the node to allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    Watch,
    /// Any of the others.
    Act,
    Control,
    Resize,
    Teach,
    Exec,
    Files,
    /// Of a computer's sleep and its home.
    Manage,
}

pub(crate) struct Session {
    pub(crate) node: String,
    /// Whether the link's role may take control.
    pub(crate) may_control: bool,
    /// As the node last reported it; `None` until it has.
    pub(crate) offer: watch::Receiver<Option<Offer>>,
    /// The session that the link names.
    pub(crate) default_session: Option<String>,
    /// Names and values, for skills.
    pub(crate) secrets: Vec<(String, String)>,
    /// Held by the call that asks for a computer to be awake.
    pub(super) wake_lock: Mutex<()>,
    /// The monitor that the link names.
    pub(super) default_monitor: Option<String>,
    /// Held by the call that sends input or runs a task.
    pub(super) action_lock: Arc<Mutex<()>>,
    /// Held by the call that selects a monitor and waits for its picture.
    pub(super) monitor_lock: Mutex<()>,
    commands: mpsc::UnboundedSender<Command>,
}

impl Session {
    pub(crate) fn spawn(viewer: Viewer, link: &Link, secrets: Vec<(String, String)>) -> Self {
        let (commands, receiver) = mpsc::unbounded_channel();
        let (offer_sender, offer) = watch::channel(None);
        tokio::spawn(event_loop::run(SessionState::new(viewer), receiver, offer_sender));
        Self {
            node: link.node().into(),
            may_control: link.role().may_control(),
            offer,
            default_session: link.session(),
            secrets,
            wake_lock: Mutex::default(),
            default_monitor: link.option("monitor").map(Into::into),
            action_lock: Arc::default(),
            monitor_lock: Mutex::default(),
            commands,
        }
    }

    /// Fails if the relay rejects the link.
    pub(crate) async fn wait_for_greeting(&self) -> Result<()> {
        let is_known = |state: &SessionState| !state.power.is_computer || state.viewer.offers(builtin::COMPUTER);
        self.observe(move |state, _| Ok((state.is_greeted && is_known(state)).then_some(()))).await
    }

    pub(crate) async fn close(&self) {
        self.send(Command::Close);
        self.commands.closed().await;
    }

    /// Until the node has reported its permissions, a link that may take control is assumed to have them all.
    pub(crate) fn authorize(&self, permission: Permission) -> Result<()> {
        let offer = *self.offer.borrow();
        let allowed = offer.map(|offer| offer.allowed);
        let (name, is_allowed) = match permission {
            Permission::Watch => return Ok(()),
            Permission::Manage if offer.is_some_and(|offer| offer.may_manage) => return Ok(()),
            Permission::Manage => {
                let hint = "That takes `framewire computer`, and a link with the scope computer.";
                return Err(Error::new(
                    code::NOT_ALLOWED,
                    "This link cannot wake, put to sleep or reset this node.",
                    hint,
                ));
            }
            Permission::Act => ("control", allowed.is_none_or(Permissions::any)),
            Permission::Control => ("control", allowed.is_none_or(|allowed| allowed.control)),
            Permission::Resize => ("resize", allowed.is_none_or(|allowed| allowed.resize)),
            Permission::Teach => ("teach", allowed.is_none_or(|allowed| allowed.teach)),
            Permission::Exec => ("exec", allowed.is_none_or(|allowed| allowed.exec != Grant::Never)),
            Permission::Files => ("files", allowed.is_none_or(|allowed| allowed.files != Grant::Never)),
        };
        if !self.may_control {
            return Err(Error::new(code::NOT_ALLOWED, "This link is only for watching.", "Ask for the agent's link."));
        }
        if !is_allowed {
            let command = if self.is_computer() { "computer create" } else { "share" };
            let hint =
                format!("It takes `framewire {command} --allow {name}` there, and a link with the scope {name}.");
            return Err(Error::new(code::NOT_ALLOWED, format!("The node does not allow {name} with this link."), hint));
        }
        Ok(())
    }

    /// The first step of every tool that needs a computer awake. The guard must live as long as the call.
    pub(crate) async fn begin_call(
        &self,
        permission: Permission,
        cancellation: &Cancellation,
    ) -> Result<DropGuard<'_>> {
        let guard = self.begin(Activity::Call);
        self.authorize(permission)?;
        if self.may_control && self.is_computer() {
            self.keep_awake(cancellation).await?;
        }
        Ok(guard)
    }

    /// The activity lasts until the guard is dropped.
    pub(crate) fn begin(&self, activity: Activity) -> DropGuard<'_> {
        self.send(Command::Begin(activity));
        DropGuard { session: self, command: Some(Command::End(activity)) }
    }

    /// Runs `cleanup` if the guard is dropped without being disarmed, as happens when a call's future is dropped.
    pub(crate) fn on_drop(&self, cleanup: fn(&mut SessionState)) -> DropGuard<'_> {
        DropGuard { session: self, command: Some(Command::Run(cleanup)) }
    }

    /// Registers `observer` if the guard is dropped without being disarmed.
    pub(super) fn observe_on_drop(&self, observer: Observer) -> DropGuard<'_> {
        DropGuard { session: self, command: Some(Command::Observe(observer)) }
    }

    /// Calls `observer` once without an event, and then with each event until it returns a value or fails. It misses no event.
    pub(crate) async fn observe<T: Send + 'static>(
        &self,
        mut observer: impl FnMut(&mut SessionState, Option<&ViewerEvent>) -> Result<Option<T>> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let mut sender = Some(sender);
        self.send(Command::Observe(Box::new(move |state, event| {
            if sender.as_ref().is_none_or(oneshot::Sender::is_closed) {
                return ControlFlow::Break(());
            }
            let result = match event {
                Ok(event) => observer(state, event),
                Err(problem) => Err(problem.clone().into()),
            };
            let Some(result) = result.transpose() else { return ControlFlow::Continue(()) };
            if let Some(sender) = sender.take() {
                _ = sender.send(result);
            }
            ControlFlow::Break(())
        })));
        receiver
            .await
            .unwrap_or_else(|_| Err(Error::new(code::CONNECTION_LOST, "This server is stopping.", "Start it again.")))
    }

    /// Runs `action` on the session's task, between two events.
    pub(crate) async fn with_state<T: Send + 'static>(
        &self,
        action: impl FnOnce(&mut SessionState) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut action = Some(action);
        self.observe(move |state, _| match action.take() {
            Some(action) => action(state).map(Some),
            None => Ok(None),
        })
        .await
    }

    /// A closed session drops the command.
    fn send(&self, command: Command) {
        _ = self.commands.send(command);
    }
}

/// Sends a command to the session's task when dropped.
#[must_use]
pub(crate) struct DropGuard<'a> {
    session: &'a Session,
    command: Option<Command>,
}

impl DropGuard<'_> {
    pub(crate) fn disarm(mut self) {
        self.command = None;
    }
}

impl Drop for DropGuard<'_> {
    fn drop(&mut self) {
        if let Some(command) = self.command.take() {
            self.session.send(command);
        }
    }
}
