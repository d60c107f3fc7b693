//! Keeps this relay's membership and leases in the database, and follows the rules and the members there.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use tokio::task::spawn_blocking;

use super::Peers;
use crate::{
    Problem,
    cluster::{Heartbeat, Member},
};

/// A change of the rules is in force within this time, even if its command could not reach this relay.
const PERIOD: Duration = Duration::from_millis(400);
const LEASE_PERIOD: Duration = Duration::from_secs(1);

/// A member that has not been heard from for this long is alive and out of reach, since a dead one would have expired.
const PARTITION_TIMEOUT: Duration = Duration::from_secs(4);

impl Peers {
    pub(super) async fn run_heartbeats(self: Arc<Self>) {
        let mut saved_at = Instant::now();
        loop {
            let saves_leases = saved_at.elapsed() >= LEASE_PERIOD;
            if saves_leases {
                saved_at = Instant::now();
            }
            let peers = self.clone();
            let Ok(outcome) = spawn_blocking(move || peers.heartbeat(saves_leases)).await else { return };
            match (self.cluster.has_database.swap(outcome.is_ok(), Relaxed), outcome) {
                (true, Err(problem)) => tracing::warn!("{problem} Streaming goes on, and the relay will catch up."),
                (false, Ok(())) => tracing::warn!("The database is back."),
                _ => {}
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Blocks.
    fn heartbeat(&self, saves_leases: bool) -> Result<(), Problem> {
        let Self { cluster, admission, .. } = self;
        let Heartbeat { members, urls, rules_version } = cluster.store.heartbeat(&cluster.own)?;
        admission.origins.set_cluster(&urls);
        self.dials.set_members(members.clone());
        if rules_version > admission.registry.lock().rules_version {
            self.maintenance.reload_rules(admission)?;
        }
        if saves_leases {
            let leases = admission.registry.lock().leases();
            for (node, epoch) in cluster.store.save_leases(&leases)? {
                admission.registry.lock().give_up_node(&node, epoch);
            }
            self.redirect_to_unheard(&members)?;
        }
        Ok(())
    }

    /// Viewers may reach a relay that this one cannot. Blocks.
    fn redirect_to_unheard(&self, members: &[Member]) -> Result<(), Problem> {
        let mut unheard_since = self.unheard_since.lock();
        let before = std::mem::take(&mut *unheard_since);
        let is_unheard = |member: &&Member| member.id != self.cluster.own.id && self.cluster.peer(&member.id).is_none();
        for Member { id, url, .. } in members.iter().filter(is_unheard) {
            let since = before.get(id).copied().unwrap_or_else(Instant::now);
            unheard_since.insert(id.clone(), since);
            if since.elapsed() > PARTITION_TIMEOUT {
                let nodes = self.cluster.store.nodes_of(id)?.into_iter().collect();
                self.admission.registry.lock().redirect_viewers(&nodes, url);
            }
        }
        Ok(())
    }
}
