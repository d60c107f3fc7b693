//! How relays, and the commands, authenticate to a relay of the cluster.
//!
//! Both ends have the cluster's keys. The server shows the pinned certificate, and the client then sends a secret that is
//! derived from the signing key.

use std::time::Duration;

use framewire_command::secret;
use framewire_protocol::{Fingerprint, Message, Route};
use framewire_transport::{Connection, Dialer};

use super::store::Member;
use crate::{Keys, Link, Problem, Role, code};

/// Leaves time for the fallback to WebSocket.
const DIAL_TIMEOUT: Duration = Duration::from_millis(2500);

#[derive(Clone)]
pub(crate) struct PeerDialer {
    secret: String,
    pin: Fingerprint,
    /// This relay's id. Empty for a command.
    from: String,
}

impl PeerDialer {
    pub(crate) fn new(keys: &Keys, from: &str) -> Self {
        Self { secret: Fingerprint::of(&keys.token.secret("relays")).to_string(), pin: keys.pin(), from: from.into() }
    }

    pub(crate) fn check_secret(&self, presented: &str) -> bool {
        secret::matches(presented, &self.secret)
    }

    /// With a `node`, the connection is a tunnel for that node's viewers.
    pub(crate) async fn dial(&self, to: &Member, node: &str) -> Result<Connection, Problem> {
        let link = Link::new(&to.peer_url, "peer", "none", Some(self.pin))?;
        let dialer = Dialer::default();
        let dialled = tokio::time::timeout(DIAL_TIMEOUT, Box::pin(dialer.dial(&link, Role::Viewer))).await;
        let mut connection = dialled.unwrap_or_else(|_| {
            let message = format!("The relay at {} does not answer.", to.peer_url);
            Err(Problem::new(
                code::RELAY_UNREACHABLE,
                message,
                "Check that it runs, and that its peer_url leads to it.",
            ))
        })?;
        connection.expect(Route::Peer);
        let Self { secret, from, .. } = self.clone();
        connection.sender().send(Message::PeerHello { secret, from, to: to.id.clone(), node: node.into() });
        // Until then, the other relay takes only short messages.
        match tokio::time::timeout(DIAL_TIMEOUT, connection.receive()).await {
            Ok(Ok(_)) => Ok(connection),
            Ok(Err(problem)) => Err(problem),
            Err(_) => Err(Problem::lost(format_args!("the relay at {} did not answer", to.peer_url))),
        }
    }
}
