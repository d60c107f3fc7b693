//! Serves the connections of the other relays, and of commands.

use std::{collections::HashMap, sync::Arc, time::Duration};

use framewire_transport::Connection;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::timeout,
};

use super::{Peers, remote_viewers};
use crate::{
    Problem,
    cluster::{IncomingPeer, PeerMessage},
    rules::VersionedRules,
};

/// A relay that has been silent for this long is taken to be gone.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(3);

impl Peers {
    pub(super) async fn accept(self: Arc<Self>, mut incoming: mpsc::Receiver<IncomingPeer>) {
        let mut tasks = JoinSet::new();
        let mut followers = HashMap::<String, AbortHandle>::new();
        while let Some(IncomingPeer { connection, from, node }) = incoming.recv().await {
            PeerMessage::Welcome.send(connection.sender());
            if from.is_empty() {
                tasks.spawn(self.clone().answer(connection));
            } else if !node.is_empty() {
                let via = self.cluster.peer(&from).map_or(from, |peer| peer.url);
                tasks.spawn(remote_viewers::serve(self.cluster.clone(), self.admission.clone(), connection, via));
            } else if let Some(old) = followers.insert(from.clone(), tasks.spawn(self.clone().follow(connection, from)))
            {
                // Its timeout would be taken for the relay's.
                old.abort();
            }
            followers.retain(|_, task| !task.is_finished());
            while tasks.try_join_next().is_some() {}
        }
    }

    async fn answer(self: Arc<Self>, mut connection: Connection) {
        while let Ok(message) = PeerMessage::receive(&mut connection).await {
            let answer = match message {
                Some(PeerMessage::Ask(request)) => {
                    self.maintenance.clone().handle_request(self.admission.clone(), request).await
                }
                _ => Err(Problem::invalid("This request is from a later release.", "Update the relay.")),
            };
            PeerMessage::Answer(answer.map_err(Into::into)).send(connection.sender());
        }
    }

    async fn follow(self: Arc<Self>, mut connection: Connection, relay: String) {
        while let Ok(Ok(message)) = timeout(SILENCE_TIMEOUT, PeerMessage::receive(&mut connection)).await {
            message.into_iter().for_each(|message| self.on_message(&relay, message));
        }
        self.cluster.set_peer(&relay, None);
        self.admission.registry.lock().on_relay_lost(&relay);
        self.cluster.tunnels.close_where(|_, home| home == relay);
    }

    fn on_message(&self, relay: &str, message: PeerMessage) {
        let registry = &self.admission.registry;
        match message {
            PeerMessage::State { state, demands } => {
                let is_new = self.cluster.peer(relay).is_none();
                self.cluster.set_peer(relay, Some(state));
                registry.lock().cap_shares.set(relay, demands);
                if is_new {
                    self.dials.changed.notify_one();
                }
            }
            PeerMessage::Nodes(reports) => {
                for report in reports {
                    let name = report.name.clone();
                    if registry.lock().on_node_report(relay, report) {
                        self.cluster.tunnels.close_where(|node, home| node == name && home != relay);
                    }
                }
            }
            PeerMessage::Rules { version, changes } => {
                registry.lock().set_rules(VersionedRules { version, rules: changes.into_iter().collect() });
            }
            PeerMessage::Claim(node) => {
                let session = registry.lock().session(&node);
                // The claimant learns the outcome from the node's next report.
                tokio::spawn(async move { session.claim_name().await });
            }
            PeerMessage::Welcome | PeerMessage::Ask(_) | PeerMessage::Answer(_) => {}
        }
    }
}
