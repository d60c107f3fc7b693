//! The embedder's handle to one channel.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use framewire_protocol::{ChannelData, Message};

use super::state::{ChannelEvent, ChannelState};
use crate::{
    Channel, Delivery, Direction, Participant, Problem,
    channel::{MAX_SNAPSHOT_LENGTH, check_message_length, split_snapshot},
    node::roster::{Roster, no_such_viewer},
};

const MAX_ACTION_LENGTH: usize = 32;
const MAX_DETAIL_LENGTH: usize = 1024;

/// Sends and receives on one of [`NodeOptions::channels`](crate::NodeOptions::channels). Get it from
/// [`Node::channel`](crate::Node::channel). Clones share the channel's queues, and all methods are cancel safe.
///
/// `Ok` from a send means that the message is queued for the relay. It is lost if the connection is, except on a
/// [`Delivery::Latest`] channel, whose newest message is sent again after each reconnection.
///
/// | A send fails with | When |
/// |---|---|
/// | `connection_lost` | The node is reconnecting. `Latest` and `Unreliable` channels return `Ok` instead |
/// | `version_unsupported` | The relay is too old to forward channels |
/// | `share_ended` | The node has stopped |
/// | `invalid_argument` | The message is too long, or the channel was not declared for this kind of message |
///
/// ```no_run
#[doc = include_str!("../../../examples/channel.rs")]
/// ```
#[derive(Clone)]
pub struct NodeChannel {
    state: Arc<ChannelState>,
    roster: Arc<Roster>,
}

impl NodeChannel {
    pub(super) fn new(state: Arc<ChannelState>, roster: Arc<Roster>) -> Self {
        Self { state, roster }
    }

    /// The channel as it was declared.
    pub fn declaration(&self) -> &Channel {
        &self.state.declaration
    }

    /// Sends up to [`Channel::MAX_MESSAGE_LENGTH`] bytes to the subscribers, on any but a [`Delivery::Unicast`] channel.
    ///
    /// It waits while the relay has not acked 64 KiB. A [`Delivery::Unreliable`] channel drops the message instead, and a
    /// [`Delivery::Latest`] channel replaces the one that has not left yet.
    pub async fn send(&self, data: impl Into<Bytes>) -> Result<(), Problem> {
        let delivery = self.declaration().delivery;
        self.check_delivery(delivery != Delivery::Unicast, "send")?;
        let message = self.message(0, 0, data.into())?;
        match delivery {
            Delivery::Latest => self.state.send_latest(message),
            Delivery::Unreliable => self.state.send_unreliably(message),
            _ => self.state.send_reliably(vec![message], || Ok(())).await,
        }
    }

    /// Sends to one subscriber of a [`Delivery::Unicast`] channel, and waits as [`send`](Self::send) does. It fails if that
    /// viewer has left.
    pub async fn send_to(&self, viewer: &Participant, data: impl Into<Bytes>) -> Result<(), Problem> {
        self.check_delivery(self.declaration().delivery == Delivery::Unicast, "send_to")?;
        let message = self.message(viewer.id, 0, data.into())?;
        let check_viewer = || match self.roster.participant(viewer.id) {
            Some(current) if current == *viewer => Ok(()),
            _ => Err(no_such_viewer()),
        };
        self.state.send_reliably(vec![message], check_viewer).await
    }

    /// Answers [`ChannelEvent::SnapshotRequested`] with up to 900 KiB. The snapshot must cover every message sent before it.
    pub async fn send_snapshot(&self, data: impl Into<Bytes>) -> Result<(), Problem> {
        self.check_delivery(self.declaration().delivery == Delivery::SnapshotThenTail, "send_snapshot")?;
        let data = data.into();
        if data.len() > MAX_SNAPSHOT_LENGTH {
            let message = format!("A snapshot has at most {MAX_SNAPSHOT_LENGTH} bytes, and this has {}.", data.len());
            return Err(Problem::invalid(message, "Include less history."));
        }
        let parts = split_snapshot(&data).map(|(flags, part)| self.message(0, flags, part));
        let parts = parts.collect::<Result<_, _>>()?;
        self.state.send_reliably(parts, || Ok(())).await
    }

    /// Writes an entry to the relay's audit log, about a viewer that has sent on the channel or is subscribed to it.
    /// `action` is a word of up to 32 letters, digits, `-` and `_`. `detail` is truncated to 1,024 bytes.
    pub fn audit(&self, viewer: &Participant, action: &str, detail: &str) -> Result<(), Problem> {
        let is_word = action.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_word || !(1..=MAX_ACTION_LENGTH).contains(&action.len()) {
            let hint = format!("Use 1 to {MAX_ACTION_LENGTH} letters, digits, `-` and `_`.");
            return Err(Problem::invalid("This cannot be the action of an audit entry.", hint));
        }
        let entry = Message::ChannelAudit {
            channel: self.state.index,
            viewer: viewer.id,
            action: action.into(),
            detail: detail[..detail.floor_char_boundary(MAX_DETAIL_LENGTH)].into(),
        };
        // After a reconnection, the id may be another viewer's.
        self.state.send_unacked(entry, || match self.roster.participant(viewer.id) {
            Some(current) if current != *viewer => Err(no_such_viewer()),
            _ => Ok(()),
        })
    }

    /// Waits for the next event, which goes to one clone only. An error means that the node has stopped.
    ///
    /// No event is dropped. While 1,024 messages or 1 MiB are waiting, further ones are refused and their senders told.
    pub async fn next_event(&self) -> Result<ChannelEvent, Problem> {
        self.state.next_event().await
    }

    /// Like [`send`](Self::send) on a [`Delivery::Unreliable`] channel, for a thread outside the runtime.
    pub(in crate::node) fn send_unreliably(&self, data: Bytes) -> Result<(), Problem> {
        self.state.send_unreliably(self.message(0, 0, data)?)
    }

    fn check_delivery(&self, is_suitable: bool, method: &str) -> Result<(), Problem> {
        let Channel { name, direction, delivery, .. } = self.declaration();
        if is_suitable && *direction != Direction::ToNode {
            return Ok(());
        }
        let message = format!("`{method}` does not apply to the channel {name}, which is {direction:?}, {delivery:?}.");
        Err(Problem::invalid(message, "Declare it with another direction or delivery."))
    }

    fn message(&self, viewer: u64, flags: u32, data: Bytes) -> Result<ChannelData, Problem> {
        check_message_length(&data)?;
        let flags = flags | ChannelData::flags_for(self.declaration(), data.len());
        Ok(ChannelData { channel: self.state.index, viewer, flags, data })
    }
}

impl fmt::Debug for NodeChannel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NodeChannel").field(&self.declaration().name).finish()
    }
}
