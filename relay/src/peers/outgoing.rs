//! A connection to each other relay, on which this one publishes its state, its nodes and its rules.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_protocol::RelayAddress;
use framewire_transport::Sender;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::Peers;
use crate::{
    cluster::{Member, PeerMessage, PeerState},
    registry::NodeReport,
};

const PUBLISH_PERIOD: Duration = Duration::from_millis(500);
/// Changes that come closer together than this are published as one.
const MIN_PUBLISH_INTERVAL: Duration = Duration::from_millis(10);
const REDIAL_PERIOD: Duration = Duration::from_millis(500);
/// A relay that has just died is not worth a warning.
const FAILURES_BEFORE_WARNING: u32 = 6;

/// Which relays to keep a connection to.
#[derive(Default)]
pub(super) struct Dials {
    /// As the database last listed them.
    members: Mutex<Vec<Member>>,
    pub(super) changed: Notify,
    /// The connections that have not been sent anything yet, each with its relay's id.
    fresh: Mutex<Vec<(String, Sender)>>,
}

impl Dials {
    pub(super) fn set_members(&self, members: Vec<Member>) {
        *self.members.lock() = members;
        self.changed.notify_one();
    }
}

impl Peers {
    /// A relay that is heard from counts even if the database does not list it, since either may be cut off from that.
    pub(super) async fn run_dials(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        let mut running = HashMap::<String, AbortHandle>::new();
        loop {
            self.dials.changed.notified().await;
            let mut wanted = self.dials.members.lock().clone();
            wanted.extend(self.cluster.peers().into_iter().map(|peer| peer.member));
            wanted.retain(|member| member.id != self.cluster.own.id);
            for (id, task) in running.extract_if(|id, _| wanted.iter().all(|member| member.id != *id)) {
                task.abort();
                self.cluster.outgoing.lock().remove(&id);
            }
            for member in wanted {
                running.entry(member.id.clone()).or_insert_with(|| tasks.spawn(self.clone().keep_connected(member)));
            }
            while tasks.try_join_next().is_some() {}
        }
    }

    async fn keep_connected(self: Arc<Self>, member: Member) {
        let mut failures = 0;
        loop {
            match self.cluster.dialer.dial(&member, "").await {
                Ok(mut connection) => {
                    failures = 0;
                    self.dials.fresh.lock().push((member.id.clone(), connection.sender().clone()));
                    self.admission.changed.notify_waiters();
                    while connection.receive().await.is_ok() {}
                    self.cluster.outgoing.lock().remove(&member.id);
                }
                Err(problem) => {
                    failures += 1;
                    if failures == FAILURES_BEFORE_WARNING {
                        tracing::warn!("Another relay of the cluster is out of reach. {problem} {}", problem.hint());
                    }
                }
            }
            sleep(REDIAL_PERIOD).await;
        }
    }

    fn state(&self) -> PeerMessage {
        let address = RelayAddress {
            url: self.cluster.own.url.clone(),
            udp_port: self.udp_port.unwrap_or(0).into(),
            hashes: self.certificates.webtransport_hashes(SystemTime::now()).into(),
        };
        let state = PeerState { member: self.cluster.own.clone(), address, is_draining: self.cluster.is_draining() };
        PeerMessage::State {
            state,
            demands: self.admission.registry.lock().cap_shares.own.clone().into_iter().collect(),
        }
    }

    fn rules(&self) -> PeerMessage {
        let registry = self.admission.registry.lock();
        PeerMessage::Rules { version: registry.rules_version, changes: registry.rules.changes().collect() }
    }

    pub(super) async fn publish(self: Arc<Self>) {
        let mut published = HashMap::<String, NodeReport>::new();
        let mut published_version = 0;
        loop {
            let changed = self.admission.changed.notified();
            let (reports, version) = {
                let registry = self.admission.registry.lock();
                (registry.node_reports(), registry.rules_version)
            };
            let news = reports.iter().filter(|&report| published.get(&report.name) != Some(report));
            let mut messages = vec![self.state(), PeerMessage::Nodes(news.cloned().collect())];
            if std::mem::replace(&mut published_version, version) != version {
                messages.push(self.rules());
            }
            for sender in self.cluster.outgoing.lock().values() {
                messages.iter().for_each(|message| message.send(sender));
            }
            let fresh = std::mem::take(&mut *self.dials.fresh.lock());
            for (id, sender) in fresh {
                for message in [self.state(), PeerMessage::Nodes(reports.clone()), self.rules()] {
                    message.send(&sender);
                }
                self.cluster.outgoing.lock().insert(id, sender);
            }
            published = reports.into_iter().map(|report| (report.name.clone(), report)).collect();
            _ = timeout(PUBLISH_PERIOD, changed).await;
            sleep(MIN_PUBLISH_INTERVAL).await;
        }
    }
}
