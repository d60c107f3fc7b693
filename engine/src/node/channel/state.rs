//! One channel's queues and ack window, shared between the session and the embedder's handles.

use std::collections::VecDeque;

use bytes::Bytes;
use framewire_protocol::{ChannelData, Message};
use framewire_transport::Sender;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Channel, Delivery, Participant, Priority, Problem, code};

/// The ack window, by weight. The windows of all channels together must fit into the connection's outbox.
pub(super) const MAX_UNACKED_BYTES: u64 = 64 << 10;
/// Viewers' messages that the embedder has not taken yet. Beyond either limit, a message is refused.
pub(super) const MAX_INCOMING_MESSAGES: usize = 1024;
const MAX_INCOMING_BYTES: usize = 1 << 20;

/// What a [`NodeChannel`](super::NodeChannel) receives.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ChannelEvent {
    /// A viewer's message. Its sender had the channel's scope, and control if the channel needs that.
    #[non_exhaustive]
    Message {
        /// The sender.
        from: Participant,
        /// The payload.
        data: Bytes,
    },
    /// A subscriber of a [`Delivery::SnapshotThenTail`] channel has joined or fallen behind, and waits for
    /// [`send_snapshot`](super::NodeChannel::send_snapshot).
    #[non_exhaustive]
    SnapshotRequested {
        /// The maximum bytes of history to include, besides the current state.
        history: u64,
    },
    /// A [`Delivery::Unreliable`] channel has its first subscriber.
    Subscribed,
    /// One of those two kinds of channel has lost its last subscriber. Nothing need be sent until there is another.
    NoSubscribers,
    /// The relay is too old to forward channels, so sending fails. The picture is not affected.
    Unsupported(Problem),
}

#[derive(Clone)]
pub(super) enum Status {
    /// The relay's capabilities are not known yet.
    Negotiating,
    Connected(Sender),
    Unsupported,
    Disconnected,
    Stopped,
}

fn unsupported() -> Problem {
    Problem::new(code::VERSION_UNSUPPORTED, "The relay is too old to forward channels.", "Update the relay.")
}

impl Status {
    /// `None` while the answer is not known yet.
    fn sender(&self) -> Result<Option<&Sender>, Problem> {
        match self {
            Self::Negotiating => Ok(None),
            Self::Connected(sender) => Ok(Some(sender)),
            Self::Unsupported => Err(unsupported()),
            Self::Disconnected => Err(Problem::lost("the node is reconnecting")),
            Self::Stopped => Err(Problem::new(code::SHARE_ENDED, "The node has stopped.", "Start a new one.")),
        }
    }
}

struct Queues {
    status: Status,
    /// Waiting for the ack window: the rest of one snapshot at most.
    outgoing: VecDeque<ChannelData>,
    unacked_bytes: u64,
    max_unacked_bytes: u64,
    /// The newest message of a `Latest` channel, which each new connection gets.
    latest: Option<ChannelData>,
    incoming: VecDeque<ChannelEvent>,
    incoming_bytes: usize,
    has_subscribers: bool,
}

impl Queues {
    fn flush(&mut self) {
        let Status::Connected(sender) = &self.status else { return };
        while self.unacked_bytes < self.max_unacked_bytes
            && let Some(message) = self.outgoing.pop_front()
        {
            if !message.is_datagram() {
                self.unacked_bytes += message.weight();
            }
            sender.send(Message::ChannelData { message });
        }
    }

    /// Only the newest subscription event stays in the queue, so these need no limit and are never refused.
    fn set_subscribed(&mut self, event: ChannelEvent) {
        self.has_subscribers = event != ChannelEvent::NoSubscribers;
        self.incoming.retain(|event| matches!(event, ChannelEvent::Message { .. } | ChannelEvent::Unsupported(_)));
        self.incoming.push_back(event);
    }
}

pub(super) struct ChannelState {
    pub(super) index: u32,
    pub(super) declaration: Channel,
    queues: Mutex<Queues>,
    changed: Notify,
}

impl ChannelState {
    pub(super) fn new(index: u32, declaration: Channel) -> Self {
        let queues = Queues {
            status: Status::Negotiating,
            outgoing: VecDeque::new(),
            unacked_bytes: 0,
            max_unacked_bytes: if declaration.priority == Priority::Bulk {
                Channel::BULK_WINDOW
            } else {
                MAX_UNACKED_BYTES
            },
            latest: None,
            incoming: VecDeque::new(),
            incoming_bytes: 0,
            has_subscribers: false,
        };
        Self { index, declaration, queues: Mutex::new(queues), changed: Notify::new() }
    }

    pub(super) fn set_status(&self, status: Status) {
        let mut queues = self.queues.lock();
        queues.outgoing.clear();
        queues.unacked_bytes = 0;
        if queues.has_subscribers {
            queues.set_subscribed(ChannelEvent::NoSubscribers);
        }
        queues.incoming.retain(|event| !matches!(event, ChannelEvent::Unsupported(_)));
        match (&status, &queues.latest) {
            (Status::Connected(sender), Some(latest)) => sender.send(Message::ChannelData { message: latest.clone() }),
            (Status::Unsupported, _) => queues.incoming.push_back(ChannelEvent::Unsupported(unsupported())),
            _ => {}
        }
        queues.status = status;
        self.changed.notify_waiters();
    }

    pub(super) fn acked(&self, bytes: u64) {
        let mut queues = self.queues.lock();
        queues.unacked_bytes = queues.unacked_bytes.saturating_sub(bytes);
        queues.flush();
        self.changed.notify_waiters();
    }

    /// `history` is that of a snapshot request, or `None` if nobody is subscribed.
    pub(super) fn set_subscribed(&self, history: Option<u64>) {
        let event = match (self.declaration.delivery, history) {
            (Delivery::SnapshotThenTail, Some(history)) => ChannelEvent::SnapshotRequested { history },
            (Delivery::Unreliable, Some(_)) => ChannelEvent::Subscribed,
            (Delivery::SnapshotThenTail | Delivery::Unreliable, None) => ChannelEvent::NoSubscribers,
            _ => return,
        };
        self.queues.lock().set_subscribed(event);
        self.changed.notify_waiters();
    }

    pub(super) fn push_incoming(&self, from: Participant, data: Bytes) -> Result<(), Problem> {
        let mut queues = self.queues.lock();
        if queues.incoming.len() >= MAX_INCOMING_MESSAGES || queues.incoming_bytes + data.len() > MAX_INCOMING_BYTES {
            let message = format!("The node is behind with the channel {}.", self.declaration.name);
            return Err(Problem::new(code::INPUT_BUSY, message, "Send the message again later."));
        }
        queues.incoming_bytes += data.len();
        // A slice would keep the connection's whole read buffer alive.
        queues.incoming.push_back(ChannelEvent::Message { from, data: Bytes::copy_from_slice(&data) });
        self.changed.notify_waiters();
        Ok(())
    }

    pub(super) async fn next_event(&self) -> Result<ChannelEvent, Problem> {
        self.wait_for(|queues| {
            let event = queues.incoming.pop_front();
            match &event {
                Some(ChannelEvent::Message { data, .. }) => queues.incoming_bytes -= data.len(),
                None if matches!(queues.status, Status::Stopped) => _ = queues.status.sender()?,
                _ => {}
            }
            Ok(event)
        })
        .await
    }

    /// Waits for room in the ack window, and then queues all `parts` at once, so that no other message comes between
    /// them. `check` runs at that moment, because a viewer's id is valid for one connection only.
    pub(super) async fn send_reliably(
        &self,
        mut parts: Vec<ChannelData>,
        check: impl Fn() -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.wait_for(|queues| {
            if queues.status.sender()?.is_none() || queues.unacked_bytes >= queues.max_unacked_bytes {
                return Ok(None);
            }
            check()?;
            queues.outgoing.extend(parts.drain(..));
            queues.flush();
            Ok(Some(()))
        })
        .await
    }

    /// Drops the message if the ack window is full or there is no connection.
    pub(super) fn send_unreliably(&self, message: ChannelData) -> Result<(), Problem> {
        let mut queues = self.queues.lock();
        if !matches!(queues.status, Status::Disconnected)
            && queues.status.sender()?.is_some()
            && queues.unacked_bytes < queues.max_unacked_bytes
        {
            queues.outgoing.push_back(message);
            queues.flush();
        }
        Ok(())
    }

    /// Bypasses the ack window: a message that the outbox replaces is never acked, and that replacement is the bound.
    pub(super) fn send_latest(&self, message: ChannelData) -> Result<(), Problem> {
        let mut queues = self.queues.lock();
        queues.latest = Some(message.clone());
        if !matches!(queues.status, Status::Disconnected)
            && let Some(sender) = queues.status.sender()?
        {
            sender.send(Message::ChannelData { message });
        }
        Ok(())
    }

    /// Sends a message that the relay does not ack, if `check` passes.
    pub(super) fn send_unacked(
        &self,
        message: Message,
        check: impl FnOnce() -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let queues = self.queues.lock();
        let sender = queues.status.sender()?.ok_or_else(|| Problem::lost("the node is still connecting"))?;
        check()?;
        sender.send(message);
        Ok(())
    }

    /// Calls `poll` after each change, until it returns a value or an error.
    async fn wait_for<T>(&self, mut poll: impl FnMut(&mut Queues) -> Result<Option<T>, Problem>) -> Result<T, Problem> {
        loop {
            // Created first, so that a change right after the poll is not missed.
            let changed = self.changed.notified();
            if let Some(value) = poll(&mut self.queues.lock())? {
                return Ok(value);
            }
            changed.await;
        }
    }
}
