//! Channels: streams of opaque messages beside the picture. A node declares them, and a relay forwards them by that declaration.

use bytes::{Bytes, BytesMut};

use crate::{
    Problem, Scope,
    field::{Field, Malformed, fields, numbered, put_bytes, take_bytes},
    quoted,
};

const MAX_NAME_LENGTH: usize = 64;
/// The ack windows of all channels together must fit into a connection's outbox.
const MAX_BULK_CHANNELS: usize = 2;

/// Who sends on a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// Only the node.
    ToViewers,
    /// Only viewers.
    ToNode,
    /// The node and viewers.
    Both,
    /// From a later release. Nothing is forwarded.
    #[doc(hidden)]
    Unknown,
}

/// Which of a connection's two streams carries the node's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// Ahead of picture updates, for small and urgent messages.
    High,
    /// In order with picture updates.
    Low,
    /// Like `Low`, for transfers that the holder of control paces itself. The relay leaves their rate alone.
    #[doc(hidden)]
    Bulk,
    /// From a later release, and taken as `Low`.
    #[doc(hidden)]
    Unknown,
}

/// Which subscribers get a message of the node's. Viewers' messages always go to the node alone, reliably and in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// The one viewer that the message names. A recipient that is behind delays the messages for the others too.
    Unicast,
    /// Every subscriber, reliably and in order, at the pace of the fastest. One that falls 1 MiB behind is unsubscribed.
    Broadcast,
    /// Every subscriber gets the newest message, also one that subscribes later. Older ones may be skipped.
    Latest,
    /// A subscriber gets a snapshot from the node, and then all that follows. One that falls behind gets a new snapshot.
    SnapshotThenTail,
    /// Every subscriber that is keeping up. Messages are dropped for one that is behind. Those of up to 1,000 bytes travel
    /// as datagrams where the transport has them, so they may also be lost or arrive out of order.
    Unreliable,
    /// From a later release. Nothing is forwarded.
    #[doc(hidden)]
    Unknown,
}

numbered!(Direction { ToViewers, ToNode, Both });
numbered!(Priority { High, Low, Bulk });
numbered!(Delivery { Unicast, Broadcast, Latest, SnapshotThenTail, Unreliable });

/// The declaration of a channel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Channel {
    /// What viewers subscribe to: up to 64 letters, digits, `-`, `_` and `.`.
    pub name: String,
    /// Who sends. `ToViewers` by default.
    pub direction: Direction,
    /// `Low` by default.
    pub priority: Priority,
    /// Who gets the node's messages.
    pub delivery: Delivery,
    /// What a viewer's link needs to subscribe or to send. `None` stands for a scope from a later release, which no link has.
    pub scope: Option<Scope>,
    /// Whether only the holder of control may send to the node. On by default.
    pub needs_control: bool,
    /// Whether a relay that records the node also records the node's messages. Off by default, and an error for
    /// [`Delivery::Unicast`].
    pub is_recorded: bool,
    /// Whether each recorded message is a line of text, which the player lists beside the picture. Off by default.
    pub is_listed: bool,
}

impl Channel {
    /// The most channels that a node declares.
    pub const MAX_COUNT: usize = 36;
    /// The most bytes in one message.
    pub const MAX_MESSAGE_LENGTH: usize = 32 << 10;

    /// A relay drops a node's audit entries beyond these, for all of its channels together.
    #[doc(hidden)]
    pub const MAX_AUDIT_ENTRIES_PER_MINUTE: usize = 6000;
    /// The ack window of a bulk channel, in either direction.
    #[doc(hidden)]
    pub const BULK_WINDOW: u64 = 512 << 10;

    /// A channel from the node to the viewers whose link has `scope`.
    pub fn new(name: impl Into<String>, delivery: Delivery, scope: Scope) -> Self {
        Self {
            name: name.into(),
            direction: Direction::ToViewers,
            priority: Priority::Low,
            delivery,
            scope: Some(scope),
            needs_control: true,
            is_recorded: false,
            is_listed: false,
        }
    }

    /// Fails if a node may not declare these.
    #[doc(hidden)]
    pub fn check_list(channels: &[Self]) -> Result<(), Problem> {
        if channels.len() > Self::MAX_COUNT {
            let message = format!("A node has at most {} channels.", Self::MAX_COUNT);
            return Err(Problem::invalid(message, "Put several kinds of message on one channel."));
        }
        let bulk = || channels.iter().filter(|channel| channel.priority == Priority::Bulk);
        let is_for_holder = |channel: &Self| channel.needs_control && channel.delivery == Delivery::Unicast;
        if bulk().count() > MAX_BULK_CHANNELS || !bulk().all(is_for_holder) {
            let message =
                format!("A node has at most {MAX_BULK_CHANNELS} bulk channels, which are unicast and need control.");
            return Err(Problem::invalid(message, "Use low priority."));
        }
        for (index, Self { name, delivery, is_recorded, .. }) in channels.iter().enumerate() {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            if !is_plain || !(1..=MAX_NAME_LENGTH).contains(&name.len()) {
                let hint = format!("Use 1 to {MAX_NAME_LENGTH} letters, digits, `-`, `_` and `.`.");
                return Err(Problem::invalid(format!("{} cannot be a channel's name.", quoted(name)), hint));
            }
            if channels[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Problem::invalid(format!("Two channels are called {name}."), "Rename one."));
            }
            if *is_recorded && *delivery == Delivery::Unicast {
                let message =
                    format!("The channel {name} is unicast, and a recording would show its messages to others.");
                return Err(Problem::invalid(message, "Do not record it, or use another delivery."));
            }
        }
        Ok(())
    }
}

impl Field for Channel {
    fn put(&self, out: &mut BytesMut) {
        let record = &mut BytesMut::new();
        self.name.put(record);
        self.direction.put(record);
        self.priority.put(record);
        self.delivery.put(record);
        self.scope.map_or("", Scope::as_str).to_owned().put(record);
        self.needs_control.put(record);
        self.is_recorded.put(record);
        self.is_listed.put(record);
        put_bytes(record, out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        let record = &mut take_bytes(input)?;
        Ok(Self {
            name: Field::get(record)?,
            direction: Field::get(record)?,
            priority: Field::get(record)?,
            delivery: Field::get(record)?,
            scope: String::get(record)?.parse().ok(),
            needs_control: Field::get(record)?,
            is_recorded: Field::get(record)?,
            is_listed: Field::get(record)?,
        })
    }

    fn heap_bytes(&self) -> usize {
        self.name.len()
    }
}

/// A message on a declared channel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChannelData {
    /// Its index in the node's declaration.
    pub channel: u32,
    /// From a node, the recipient on a unicast channel. To a node, the sender, which the relay fills in. Otherwise 0.
    pub viewer: u64,
    pub flags: u32,
    pub data: Bytes,
}

impl ChannelData {
    /// The first part of a snapshot. The receiver drops its state.
    pub const SNAPSHOT_START: u32 = 1;
    /// Any part of a snapshot.
    pub const SNAPSHOT: u32 = 2;
    /// The last part of a snapshot.
    pub const SNAPSHOT_END: u32 = 4;
    /// It travels on the pictures stream.
    pub const LOW_PRIORITY: u32 = 8;
    /// It replaces an earlier message of its channel that has not left the node yet. The relay clears the flag.
    pub const SUPERSEDES: u32 = 16;

    /// It travels as a datagram where the transport has them, and is never acked.
    pub const DATAGRAM: u32 = 32;
    /// With its headers, this fits into one packet.
    const MAX_DATAGRAM_LENGTH: usize = 1000;

    /// The flags that the node's message of `length` bytes has on this channel.
    pub fn flags_for(channel: &Channel, length: usize) -> u32 {
        let priority = if channel.priority == Priority::High { 0 } else { Self::LOW_PRIORITY };
        match channel.delivery {
            Delivery::Latest => priority | Self::SUPERSEDES,
            Delivery::Unreliable if length <= Self::MAX_DATAGRAM_LENGTH => priority | Self::DATAGRAM,
            _ => priority,
        }
    }

    pub fn is_datagram(&self) -> bool {
        self.flags & Self::DATAGRAM != 0
    }

    /// What it counts as in acks, so that even an empty message is paced.
    pub fn weight(&self) -> u64 {
        self.data.len() as u64 + 16
    }
}

/// What a channel writes to the relay's audit log about one viewer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditEntry {
    /// `task` or `task-ended` for the predeclared channels, and `channel` for all others.
    pub event: &'static str,
    /// A short word for what happened. For a declared channel, its name, a colon and the node's word.
    pub reason: String,
    pub detail: String,
}

fields!(inline ChannelData { channel, viewer, flags, data });
