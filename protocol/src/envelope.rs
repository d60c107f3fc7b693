//! What a relay knows of a channel's message: enough to forward it, and nothing of its content.
//!
//! The cursor, the terminal and tasks are predeclared channels. They keep the message kinds of the first release, which this
//! module maps to the same envelope as a declared channel's `ChannelData`.

use crate::{
    AuditEntry, Channel, ChannelData, Delivery, Message, Permissions, Priority, Problem, Scope, TaskKind, TaskReport,
    TaskStage,
};

/// A viewer that joins is told of so many of the last tasks.
const RETAINED_ACTIVITIES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChannelId {
    Cursor,
    Terminal,
    /// Commands and files, between the holder of control and the node.
    Tasks,
    /// The progress of everyone's tasks.
    Activity,
    /// By its index in the node's declaration.
    Declared(u32),
}

/// How a relay forwards the node's messages on one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub delivery: Delivery,
    /// For `Delivery::Latest`, how many keys are retained.
    pub retained_keys: usize,
    /// Whether subscribers ack. Their messages are then paced.
    pub is_acked: bool,
    /// Only acks limit the rate.
    pub is_bulk: bool,
}

impl Policy {
    pub fn declared(channel: &Channel) -> Self {
        Self { is_bulk: channel.priority == Priority::Bulk, ..Self::new(channel.delivery, 1, true) }
    }

    const fn new(delivery: Delivery, retained_keys: usize, is_acked: bool) -> Self {
        Self { delivery, retained_keys, is_acked, is_bulk: false }
    }
}

impl ChannelId {
    pub const PREDECLARED: [(Self, Policy); 4] = [
        (Self::Cursor, Policy::new(Delivery::Latest, 2, false)),
        (Self::Terminal, Policy::new(Delivery::SnapshotThenTail, 0, true)),
        (Self::Tasks, Policy::new(Delivery::Unicast, 0, false)),
        (Self::Activity, Policy::new(Delivery::Latest, RETAINED_ACTIVITIES, false)),
    ];

    /// Asks the node for a snapshot, or tells it that nobody is subscribed.
    pub fn subscribe_message(self, is_on: bool, history: u64) -> Message {
        match self {
            Self::Declared(channel) => Message::Subscribe { channel, is_on, history },
            _ => Message::AttachTerminal { is_on, history },
        }
    }

    pub fn ack_message(self, bytes: u64) -> Message {
        match self {
            Self::Declared(channel) => Message::ChannelAck { channel, bytes },
            _ => Message::TerminalAck { bytes },
        }
    }

    /// Whether a node that allows this has the channel.
    pub fn is_offered(self, allowed: Permissions) -> bool {
        self != Self::Terminal || allowed.terminal
    }
}

/// Of a message from the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub channel: ChannelId,
    /// What a viewer's link needs to get it. `None` if no link has that.
    pub scope: Option<Scope>,
    /// On a unicast channel, the viewer.
    pub recipient: u64,
    /// The viewer's request that it answers.
    pub request: Option<u32>,
    /// With `Delivery::Latest`, it replaces the retained message of the same key.
    pub key: u64,
    /// The flags of [`ChannelData`].
    pub flags: u32,
    /// The bytes that it counts as in acks and against a bandwidth cap.
    pub weight: u64,
}

impl Envelope {
    fn new(channel: ChannelId, scope: Option<Scope>) -> Self {
        Self { channel, scope, recipient: 0, request: None, key: 0, flags: 0, weight: 0 }
    }

    /// `scope` is from the channel's declaration.
    pub fn declared(message: &ChannelData, scope: Option<Scope>) -> Self {
        let channel = ChannelId::Declared(message.channel);
        Self { recipient: message.viewer, flags: message.flags, weight: message.weight(), ..Self::new(channel, scope) }
    }

    /// `None` for a message of no predeclared channel.
    pub fn predeclared(message: &Message) -> Option<Self> {
        let cursor = Self::new(ChannelId::Cursor, Some(Scope::Picture));
        Some(match message {
            Message::PointerShape { .. } => cursor,
            Message::PointerMove { .. } => Self { key: 1, ..cursor },
            Message::Terminal { output } => Self {
                flags: output.flags,
                weight: output.weight(),
                ..Self::new(ChannelId::Terminal, Some(Scope::Terminal))
            },
            &Message::TaskReply { id, ref data, to, .. } => Self {
                recipient: to,
                request: Some(id),
                weight: data.len() as u64,
                ..Self::new(ChannelId::Tasks, None)
            },
            Message::Activity { activity } => {
                let scope = match activity.kind {
                    TaskKind::Run => Some(Scope::Exec),
                    TaskKind::Read | TaskKind::Write => Some(Scope::Files),
                    TaskKind::Unknown => None,
                };
                Self { key: activity.number, ..Self::new(ChannelId::Activity, scope) }
            }
            _ => return None,
        })
    }

    pub fn is_datagram(&self) -> bool {
        self.flags & ChannelData::DATAGRAM != 0
    }

    pub fn starts_snapshot(&self) -> bool {
        self.flags & ChannelData::SNAPSHOT_START != 0
    }

    pub fn is_snapshot(&self) -> bool {
        self.flags & ChannelData::SNAPSHOT != 0
    }

    pub fn ends_snapshot(&self) -> bool {
        self.flags & ChannelData::SNAPSHOT_END != 0
    }
}

/// Of a viewer's message that the node answers with one reply, or with an Outcome if it fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub id: u32,
    pub needs_control: bool,
    /// If it has one, its end is audited too.
    pub audit: Option<AuditEntry>,
}

impl Request {
    /// The entry for the end of an audited request.
    pub fn end_entry(reason: String) -> AuditEntry {
        AuditEntry { event: "task-ended", reason, detail: String::new() }
    }
}

/// A request that waits for a person's verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    /// What a verdict names it by.
    pub number: u64,
    pub requester: u64,
    /// For the audit log.
    pub subject: String,
}

impl Message {
    /// `None` unless this is a viewer's request.
    pub fn request(&self) -> Option<Request> {
        let Self::Task { id, step, .. } = self else { return None };
        let entry = |(kind, detail): (TaskKind, String)| AuditEntry { event: "task", reason: kind.to_string(), detail };
        Some(Request { id: *id, needs_control: step.needs_control(), audit: step.subject().map(entry) })
    }

    /// Fails for a request that these permissions do not cover, or that is beyond its limits.
    pub fn check_request(&self, allowed: Permissions) -> Result<(), Problem> {
        if let Self::Task { step, .. } = self {
            step.grant(allowed)?;
            step.check()?;
        }
        Ok(())
    }

    /// How the request that this reply answers has ended, for the audit log.
    pub fn reply_reason(&self) -> String {
        match self {
            Self::TaskReply { report: Some(TaskReport { is_repeat: true, .. }), .. } => "repeated".into(),
            Self::TaskReply { report: Some(TaskReport { exit_code: Some(code), .. }), .. } => format!("exit {code}"),
            Self::TaskReply { report: Some(report), .. } => report.stage.to_string(),
            _ => TaskStage::Unknown.to_string(),
        }
    }

    /// Sets the sender of a message to the node, or the recipient of one from it.
    pub fn set_viewer(&mut self, id: u64) {
        match self {
            Self::Task { from: viewer, .. }
            | Self::TaskReply { to: viewer, .. }
            | Self::ChannelData { message: ChannelData { viewer, .. } } => *viewer = id,
            _ => {}
        }
    }

    /// `None` unless this message of the node's asks for a verdict.
    pub fn approval(&self) -> Option<Approval> {
        match self {
            Self::Activity { activity } if activity.stage == TaskStage::Asking => {
                Some(Approval { number: activity.number, requester: activity.by.id, subject: activity.subject.clone() })
            }
            _ => None,
        }
    }

    /// What replaces this retained message when the node leaves, if it would otherwise stay untrue.
    pub fn after_node_left(&self) -> Option<Self> {
        let Self::Activity { activity } = self else { return None };
        if activity.stage.is_over() {
            return None;
        }
        let mut activity = activity.clone();
        activity.stage = TaskStage::Stopped;
        Some(Self::Activity { activity })
    }
}
