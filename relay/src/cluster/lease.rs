//! Decides whether a node that has just connected may have its name in the cluster.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{task::spawn_blocking, time::Instant};

use super::{Cluster, message::PeerMessage};
use crate::registry::Registry;

/// Long enough for another relay to find its own node silent, or for a dead relay's leases to expire.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(6);
const POLL_PERIOD: Duration = Duration::from_millis(20);
const DATABASE_POLL_PERIOD: Duration = Duration::from_millis(100);

impl Cluster {
    /// Returns the connection's epoch, or `None` if a node of this name is alive at another relay.
    pub(crate) async fn claim(self: &Arc<Self>, registry: &Mutex<Registry>, node: &str) -> Option<u64> {
        let deadline = Instant::now() + CLAIM_TIMEOUT;
        let mut has_asked = false;
        while Instant::now() < deadline {
            let (home, proposed, ended) = {
                let homes = &registry.lock().homes;
                (homes.relay_of(node).map(str::to_owned), homes.next_epoch(node), homes.ended_epoch(node))
            };
            if let Some(home) = home {
                if !has_asked && let Some(sender) = self.outgoing.lock().get(&home) {
                    PeerMessage::Claim(node.into()).send(sender);
                    has_asked = true;
                }
                tokio::time::sleep(POLL_PERIOD).await;
                continue;
            }
            let (cluster, name) = (self.clone(), node.to_owned());
            match spawn_blocking(move || cluster.store.acquire(&name, proposed, ended)).await.ok()? {
                Ok(Some(epoch)) => return Some(epoch),
                Ok(None) => tokio::time::sleep(DATABASE_POLL_PERIOD).await,
                // Streaming goes on without the database. The lease is saved, or lost, once that is back.
                Err(_) => return Some(proposed),
            }
        }
        None
    }
}
