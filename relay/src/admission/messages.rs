//! Takes an admitted client's messages, until its token or its viewing time ends.

use std::{
    convert::Infallible,
    time::{Duration, SystemTime},
};

use framewire_protocol::{Claims, ControlRequest, Fingerprint, Message, unix_now};
use framewire_transport::Connection;
use tokio::sync::watch;

use super::Admission;
use crate::{Problem, Role, code, node_links::DeclaredLinks, session::NodeSession};

/// Timers pause during suspend and ignore clock changes, so waiting for an expiry checks the wall clock this often.
const CLOCK_CHECK_PERIOD: Duration = Duration::from_secs(5);
/// No suspend or change of the clock brings an expiry that is this far off.
const FAR_FUTURE: Duration = Duration::from_secs(20 * 365 * 24 * 3600);

impl Admission {
    pub(super) async fn serve_node(
        &self,
        connection: &mut Connection,
        session: &NodeSession,
        mut claims: Claims,
        ends_at: &watch::Sender<Option<u64>>,
    ) -> Result<Infallible, Problem> {
        // The node's links are declared before any of its messages reaches a viewer.
        let (links, mut first) = match connection.receive().await? {
            Message::DeclareLinks { series, are_kept } => (DeclaredLinks::new(series, are_kept)?, None),
            other => (DeclaredLinks::implicit(), Some(other)),
        };
        self.registry.lock().declare_links(&session.name, links);
        self.changed.notify_waiters();
        loop {
            let message = match first.take() {
                Some(message) => message,
                None => connection.receive().await?,
            };
            match message {
                Message::LinkRequest { role: Role::Node, .. } => {
                    claims = claims.renewed(unix_now());
                    ends_at.send_replace(claims.ends_at());
                    connection.sender().send(self.grant(&claims)?);
                }
                Message::LinkRequest { role, seconds } => {
                    let allowed = session.with(|router, _| router.allowed());
                    let series: Vec<_> = self
                        .registry
                        .lock()
                        .directory
                        .declared_links_mut(&session.name)
                        .of_role(role)
                        .cloned()
                        .collect();
                    for series in series {
                        let link = claims.derived(&series, allowed, Duration::from_secs(seconds));
                        // The token may be the parent's.
                        connection.sender().send(self.grant(&Claims { node: session.name.clone(), ..link })?);
                    }
                }
                Message::RemoveViewer { viewer, series, replacement } => {
                    self.registry.lock().remove_viewer(
                        &session.name,
                        viewer,
                        &series,
                        &replacement,
                        &self.keys.token,
                    )?;
                    self.changed.notify_waiters();
                }
                message => session.with(|router, now| router.on_node_message(message, now))?,
            }
        }
    }

    fn grant(&self, claims: &Claims) -> Result<Message, Problem> {
        let &Claims { role, expires, .. } = claims;
        let token = self.keys.token.sign(claims)?;
        Ok(Message::LinkGrant { role, token, expires, seconds: expires.saturating_sub(unix_now()) })
    }

    /// Resolves when a viewer has been connected for the maximum viewing time.
    pub(super) async fn await_viewing_limit(&self) -> Problem {
        let Some(limit) = self.settings.viewing_time else { return std::future::pending().await };
        tokio::time::sleep(limit).await;
        let message = format!(
            "This viewing has lasted {}, which is all that the relay allows.",
            humantime::format_duration(limit)
        );
        Problem::new(code::VIEWING_ENDED, message, "Open the link again to go on watching.")
    }
}

/// Resolves when the wall clock reaches `ends_at`, in seconds since 1970. A renewal may postpone that meanwhile.
pub(super) async fn await_expiry(ends_at: impl Fn() -> Option<u64>) -> Problem {
    loop {
        let Some(date) = ends_at() else { return std::future::pending().await };
        let left = Duration::from_secs(date).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        if left.is_zero() {
            return Problem::expired();
        }
        tokio::time::sleep(if left > FAR_FUTURE { FAR_FUTURE } else { left.min(CLOCK_CHECK_PERIOD) }).await;
    }
}

/// A viewer with a backend's token keeps watching after it expires, but can no longer take control or approve a task.
pub(super) async fn serve_viewer(
    connection: &mut Connection,
    session: &NodeSession,
    id: u64,
    claims: &Claims,
) -> Result<Infallible, Problem> {
    loop {
        match connection.receive().await? {
            Message::ControlRequest {
                request: ControlRequest::Take | ControlRequest::Ask | ControlRequest::Approve(_),
                ..
            } if claims.check_expiry(unix_now()).is_err() => {
                session.with(|router, now| router.send_outcome(id, 0, Some(Problem::expired()), false, now));
            }
            Message::Move {} => return Err(Problem::moved()),
            Message::Session { key } if !key.is_empty() => {
                // The node is told the holder's key, and must not learn one that is good elsewhere.
                let key = Fingerprint::of(format!("{} {key}", session.name).as_bytes()).to_string();
                session.with(|router, now| router.on_viewer_message(id, Message::Session { key }, now))?;
            }
            message => session.with(|router, now| {
                if let Message::Ack { count, .. } = message {
                    router.check_ack(id, count, connection.sender().updates_waiting())?;
                }
                router.on_viewer_message(id, message, now)
            })?,
        }
    }
}
