//! The tasks of a relay in a cluster: its heartbeat in the database, and its connections to and from the others.

mod heartbeat;
mod incoming;
mod outgoing;
mod remote_viewers;

use std::{collections::HashMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio::{sync::mpsc, task::JoinSet};

use self::outgoing::Dials;
use crate::{
    admission::Admission,
    certificates::Certificates,
    cluster::{Cluster, IncomingPeer},
    maintenance::Maintenance,
};

/// What the tasks share.
pub(crate) struct Peers {
    cluster: Arc<Cluster>,
    admission: Arc<Admission>,
    maintenance: Arc<Maintenance>,
    certificates: Arc<Certificates>,
    /// As browsers are told.
    udp_port: Option<u16>,
    dials: Dials,
    /// Of the members that the database lists and that are not heard from, by their ids.
    unheard_since: Mutex<HashMap<String, Instant>>,
}

impl Peers {
    pub(crate) fn new(
        cluster: Arc<Cluster>,
        admission: Arc<Admission>,
        maintenance: Arc<Maintenance>,
        certificates: Arc<Certificates>,
        udp_port: Option<u16>,
    ) -> Arc<Self> {
        let (dials, unheard_since) = Default::default();
        Arc::new(Self { cluster, admission, maintenance, certificates, udp_port, dials, unheard_since })
    }

    pub(crate) fn start(self: Arc<Self>, incoming: mpsc::Receiver<IncomingPeer>, tasks: &mut JoinSet<()>) {
        tasks.spawn(self.clone().run_heartbeats());
        tasks.spawn(self.clone().run_dials());
        tasks.spawn(self.clone().publish());
        tasks.spawn(self.accept(incoming));
    }
}
