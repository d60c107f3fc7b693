//! What a relay knows of the other relays that share its database, and how it reaches them.
//!
//! A node is connected to one relay, its home, whose router serves all of its viewers. Another relay tunnels its
//! viewers' messages there, and what goes to several of them comes back only once. The tasks that keep this state
//! current are in `peers`.

mod cache;
mod dial;
mod lease;
mod message;
mod store;
mod tunnel;

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize},
};

use framewire_protocol::{Message, RelayAddress};
use framewire_transport::{Connection, Sender};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

pub(crate) use self::{
    cache::{SentMessages, parse},
    dial::PeerDialer,
    message::{PeerMessage, PeerState},
    store::{ClusterStore, Heartbeat, Member},
    tunnel::Tunnels,
};

/// Of the relays that a client is told of. It is the length of a list on the wire.
const MAX_LISTED: usize = 64;

/// A connection of another relay's, or of a command's, that has shown the cluster's secret.
pub(crate) struct IncomingPeer {
    pub(crate) connection: Connection,
    /// The other relay's id. Empty for a command.
    pub(crate) from: String,
    /// Empty unless the connection is a tunnel for this node's viewers.
    pub(crate) node: String,
}

/// What this relay's clients are told.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Announcement {
    relays: Vec<RelayAddress>,
    is_draining: bool,
}

pub(crate) struct Cluster {
    pub(crate) own: Member,
    pub(crate) store: Box<dyn ClusterStore>,
    pub(crate) dialer: PeerDialer,
    pub(crate) tunnels: Tunnels,
    pub(crate) incoming: mpsc::Sender<IncomingPeer>,
    /// This relay's connections to the others, by their ids.
    pub(crate) outgoing: Mutex<HashMap<String, Sender>>,
    /// Whether the last heartbeat reached the database.
    pub(crate) has_database: AtomicBool,
    /// The viewers that other relays tunnel here, and the bytes of messages that were sent for them.
    pub(crate) tunnelled_viewers: AtomicUsize,
    pub(crate) tunnelled_bytes: AtomicU64,
    /// The relays that are heard from, by their ids.
    peers: Mutex<BTreeMap<String, PeerState>>,
    /// Each client on the network holds a receiver, which is how a drain waits for them.
    announcement: watch::Sender<Announcement>,
}

impl Cluster {
    pub(crate) fn new(
        own: Member,
        store: Box<dyn ClusterStore>,
        dialer: PeerDialer,
        incoming: mpsc::Sender<IncomingPeer>,
    ) -> Self {
        Self {
            own,
            store,
            dialer,
            tunnels: Tunnels::default(),
            incoming,
            outgoing: Mutex::default(),
            has_database: true.into(),
            tunnelled_viewers: 0.into(),
            tunnelled_bytes: 0.into(),
            peers: Mutex::default(),
            announcement: watch::Sender::default(),
        }
    }

    pub(crate) fn peer(&self, id: &str) -> Option<Member> {
        self.peers.lock().get(id).map(|peer| peer.member.clone())
    }

    pub(crate) fn peers(&self) -> Vec<PeerState> {
        self.peers.lock().values().cloned().collect()
    }

    /// `None` for a relay that is no longer heard from.
    pub(crate) fn set_peer(&self, id: &str, state: Option<PeerState>) {
        let mut peers = self.peers.lock();
        match state {
            Some(state) => peers.insert(id.into(), state),
            None => peers.remove(id),
        };
        // Relays behind one load balancer have one URL.
        let mut by_url = BTreeMap::<&str, RelayAddress>::new();
        for PeerState { address, .. } in peers.values().filter(|peer| !peer.is_draining) {
            let merged = by_url.entry(&address.url).or_insert(RelayAddress { hashes: Vec::new(), ..address.clone() });
            merged.hashes.extend(address.hashes.iter().cloned());
        }
        let relays: Vec<_> = by_url.into_values().collect();
        self.announcement.send_if_modified(|known| std::mem::replace(&mut known.relays, relays) != known.relays);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.announcement.borrow().is_draining
    }

    /// Has the clients move to the other relays. Returns whether there is any.
    pub(crate) fn begin_draining(&self) -> bool {
        self.announcement.send_modify(|announcement| announcement.is_draining = true);
        !self.announcement.borrow().relays.is_empty()
    }

    pub(crate) async fn await_no_clients(&self) {
        self.announcement.closed().await;
    }

    /// Keeps a client that has been welcomed told of the other relays. `number` spreads the clients over them.
    pub(crate) async fn announce(&self, client: &Sender, number: u64) -> std::convert::Infallible {
        let mut announcement = self.announcement.subscribe();
        loop {
            let Announcement { mut relays, is_draining } = announcement.borrow_and_update().clone();
            // A relay that hears no other may be the one that is cut off, so its clients keep the last list.
            if !relays.is_empty() {
                let first = (number % relays.len() as u64) as usize;
                relays.rotate_left(first);
                relays.truncate(MAX_LISTED);
                client.send(Message::Relays { relays, is_draining });
            }
            _ = announcement.changed().await;
        }
    }
}
