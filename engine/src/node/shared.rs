//! The state that all parts of a node share.

use std::sync::{Arc, atomic::AtomicBool};

use tokio::sync::{Notify, mpsc};

use super::{
    event::NodeEvent, input_tap::InputTap, journal::Journal, roster::Roster, secrets::Secrets, workers::WorkerPool,
};
use crate::{Source, video::Encoders};

pub(super) struct Shared {
    pub(super) source: Source,
    pub(super) encoders: Arc<Encoders>,
    pub(super) pool: WorkerPool,
    pub(super) events: mpsc::Sender<NodeEvent>,
    /// Notified when the embedder revokes control.
    pub(super) revocation: Arc<Notify>,
    pub(super) roster: Arc<Roster>,
    pub(super) secrets: Arc<Secrets>,
    pub(super) journal: Arc<Journal>,
    pub(super) tap: Arc<InputTap>,
    /// Whether the relay records this node.
    pub(super) is_recorded: Arc<AtomicBool>,
}

impl Shared {
    /// Drops the event if the embedder's queue is full.
    pub(super) fn report(&self, event: NodeEvent) {
        _ = self.events.try_send(event);
    }
}
