//! Every kind of message: its number, who may send it, its stream and its fields.

use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};

use crate::{
    Activity, Channel, ChannelData, ControlEnd, ControlRequest, ControlState, Input, Participant, Permissions, Preset,
    Problem, Role, Shard, Step, TaskReport, TerminalOutput,
    field::{Field, Malformed, fields},
};

pub const VERSION: u32 = 1;

/// A viewer may defer the acks of up to this many updates in a row that are each at most [`MAX_DEFERRABLE_LENGTH`] bytes long.
/// Waking the relay for an ack costs as much as the keystroke that it answers.
pub const MAX_DEFERRED_ACKS: usize = 3;
pub const MAX_DEFERRABLE_LENGTH: usize = 512;
/// The period of a node's heartbeats.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(2);
/// How long control, and a command that can be resumed, are kept for a viewer that has lost its connection.
pub const RESERVATION_TIMEOUT: Duration = Duration::from_secs(30);
/// The id under which a relay keeps control for a holder who has not reached that relay yet.
pub const ABSENT_HOLDER: u64 = 1 << 48;

/// The sender of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Viewer,
    Node,
    /// The relay, to a viewer.
    ToViewer,
    /// The relay, to a node.
    ToNode,
    /// One relay of a cluster, to another.
    Peer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Control = 0,
    Pictures = 1,
}

macro_rules! messages {
    ($($(#[$doc:meta])* $kind:literal $name:ident, $stream:ident, $($party:ident)|+, { $($field:ident: $type:ty),* })*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Message {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        impl Message {
            pub fn name(&self) -> &'static str {
                match self { $(Self::$name { .. } => stringify!($name),)* }
            }

            pub fn may_come_from(&self, party: Route) -> bool {
                match self { $(Self::$name { .. } => matches!(party, $(Route::$party)|+),)* }
            }

            /// The heap memory that the message owns.
            pub fn heap_bytes(&self) -> usize {
                match self {
                    $(Self::$name { $($field),* } => 0 $(+ $field.heap_bytes())*,)*
                }
            }

            fn usual_stream(&self) -> Stream {
                match self { $(Self::$name { .. } => Stream::$stream,)* }
            }

            pub(crate) fn put(&self, out: &mut BytesMut) {
                match self {
                    $(Self::$name { $($field),* } => {
                        out.put_u8($kind);
                        $($field.put(out);)*
                    })*
                }
            }

            /// `None` for a kind from a later release.
            fn get_fields(kind: u8, body: &mut Bytes) -> Result<Option<Self>, Malformed> {
                Ok(match kind {
                    $($kind => Some(Self::$name { $($field: Field::get(body)?),* }),)*
                    _ => None,
                })
            }
        }
    };
}

messages! {
    /// `preset` is the highest that this connection wants, for itself or for a node's viewers; empty for any. A node's
    /// `name` labels its recordings.
    1 Hello, Control, Viewer | Node, { version: u32, role: Role, node: String, token: String, preset: String, name: String }
    2 Welcome, Control, ToViewer | ToNode, { node: String, expires: u64, presets: Vec<Preset>, id: u64 }
    3 Problem, Control, Node | ToViewer | ToNode | Peer, { problem: Problem, fatal: bool }
    4 Monitors, Control, Node | ToViewer, { source: String, monitors: Vec<Monitor> }
    5 Watch, Control, Viewer, { monitor: u32, preset: String, codecs: u32 }
    6 Unwatch, Control, Viewer, { monitor: u32 }
    /// The last of them arrived `held` microseconds before it was painted, and that was `deferred` microseconds ago.
    7 Ack, Control, Viewer | ToNode, { monitor: u32, count: u32, held: u64, deferred: u64 }
    8 Update, Pictures, Node | ToViewer, { update: Update }
    9 LaneInfo, Pictures, Node | ToViewer, { lane: u32, monitor: u32, preset: String, encoder: String }
    10 Fence, Control, Viewer, { monitor: u32, id: u32 }
    11 FenceReached, Pictures, ToViewer, { monitor: u32, id: u32, exact: bool }
    12 PointerMove, Control, Node | ToViewer, { x: i32, y: i32, visible: bool }
    13 PointerShape, Control, Node | ToViewer, { shape: PointerShape }
    14 StatsRequest, Control, Viewer, { monitor: u32 }
    /// Times are in microseconds.
    15 Stats, Control, ToViewer, { monitor: u32, delay: u64, round_trip: u64, viewers: u32 }
    /// The relay answers each. A node's holds its round trip to the relay, in microseconds.
    16 Heartbeat, Control, Viewer | Node | ToViewer | ToNode, { round_trip: u64 }
    17 Refresh, Control, Viewer | ToNode, { monitor: u32 }
    /// A request was not carried out. The picture goes on.
    18 Refused, Control, ToViewer, { problem: Problem }
    /// `reason` has no code if the viewer has what it asked for.
    19 PresetInUse, Control, ToViewer, { monitor: u32, preset: String, highest: String, reason: Problem }
    20 Control, Control, Node | ToViewer, { state: ControlState }
    /// The relay fills in `from`.
    21 ControlRequest, Control, Viewer | ToNode, { request: ControlRequest, from: Option<Participant> }
    /// With an `id` other than 0, it has an Outcome even if all goes well. The relay fills in `from`.
    22 Input, Control, Viewer | ToNode, { id: u32, inputs: Vec<Input>, from: u64 }
    /// Of an Input, or with `id` 0, of any request. `is_partial` says that some of it may have been applied.
    23 Outcome, Control, Node | ToViewer, { id: u32, problem: Option<Problem>, is_partial: bool, to: u64 }
    /// To a node, each one that is on asks for a snapshot, with at most `history` bytes of scrollback.
    24 AttachTerminal, Control, Viewer | ToNode, { is_on: bool, history: u64 }
    25 Terminal, Pictures, Node | ToViewer, { output: TerminalOutput }
    26 TerminalAck, Control, Viewer | ToNode, { bytes: u64 }
    /// It is answered by a TaskReply, or if it fails, by an Outcome. The relay fills in `from`.
    27 Task, Control, Viewer | ToNode, { id: u32, step: Step, from: u64 }
    28 TaskReply, Pictures, Node | ToViewer, { id: u32, report: Option<TaskReport>, data: Bytes, to: u64 }
    29 Activity, Control, Node | ToViewer, { activity: Activity }
    /// Sent after Welcome, if the relay records this node.
    30 Recording, Control, ToViewer | ToNode, { is_on: bool }
    /// The node has replaced this viewer's link. The viewer reconnects with this token from now on.
    31 Token, Control, ToViewer, { token: String }
    32 OpenLane, Control, ToNode, { lane: u32, monitor: u32, preset: Preset, codecs: u32 }
    33 CloseLane, Control, ToNode, { lane: u32 }
    /// An update may begin while the lane has sent fewer than `updates` and fewer than `bytes`. `is_unwatched` says
    /// that only a recorder is on it.
    34 Credit, Control, ToNode, { lane: u32, updates: u64, bytes: u64, rate: u64, ceiling: u64, is_unwatched: bool }
    35 LaneFence, Control, ToNode, { lane: u32, id: u32 }
    36 LaneFenceReached, Pictures, Node, { lane: u32, id: u32, exact: bool }
    37 Merge, Control, ToNode, { lane: u32, into: u32 }
    38 Merged, Pictures, Node, { lane: u32, into: u32 }
    39 LinkRequest, Control, Node, { role: Role, seconds: u64 }
    40 LinkGrant, Control, ToNode, { role: Role, token: String, expires: u64, seconds: u64 }
    41 Audience, Control, ToNode, { viewers: u32, names: Vec<String>, people: u32 }
    /// A viewer that has made a ControlRequest can no longer hold control.
    42 Dismiss, Control, ToNode, { viewer: u64, reason: ControlEnd }
    /// A node's first message: the only links of its own that are valid. Unless they `are_kept`, they end when it stops.
    43 DeclareLinks, Control, Node, { series: Vec<LinkSeries>, are_kept: bool }
    /// Disconnects `viewer`, and replaces the `series` of its link. The link's other viewers are sent a Token.
    44 RemoveViewer, Control, Node, { viewer: u64, series: String, replacement: String }
    45 ViewerJoined, Control, ToNode, { viewer: Participant, details: ViewerDetails }
    46 ViewerLeft, Control, ToNode, { viewer: u64 }
    /// A secret that a viewer repeats on each connection, by which it gets back the control that is held for it.
    47 Session, Control, Viewer, { key: String }
    /// The viewer is closing on purpose, so no control is held for it.
    48 Leave, Control, Viewer, {}
    /// What the node understands beyond the first release, as names from [`capability`]. To a node, what the relay does.
    49 Capabilities, Control, Node | ToViewer | ToNode, { names: Vec<String> }
    /// The node's channels, once on each connection. Viewers get an empty list when the node leaves.
    50 Channels, Control, Node | ToViewer, { channels: Vec<Channel> }
    /// With `ChannelData::LOW_PRIORITY`, it travels on the pictures stream.
    51 ChannelData, Control, Viewer | Node | ToViewer | ToNode, { message: ChannelData }
    /// A subscription lasts until the next Channels. A node gets it only for `Delivery::SnapshotThenTail`: each one that is
    /// on asks for a snapshot with at most `history` bytes of history, and one that is off says that nobody is subscribed.
    52 Subscribe, Control, Viewer | ToNode, { channel: u32, is_on: bool, history: u64 }
    /// Acks the weight of ChannelData, hop by hop. Only what a viewer sends to the relay is not acked.
    53 ChannelAck, Control, Viewer | Node | ToNode, { channel: u32, bytes: u64 }
    /// An entry for the relay's audit log, about a viewer that has sent on the channel or is subscribed to it.
    54 ChannelAudit, Control, Node, { channel: u32, viewer: u64, action: String, detail: String }
    /// The name that others see this viewer by.
    55 OwnName, Control, ToViewer, { name: String }
    /// Comes before Stats, for a link with the scope `viewers`.
    56 ViewerNames, Control, ToViewer, { names: Vec<String> }
    /// Lets in a viewer that is waiting.
    57 Admit, Control, Node, { viewer: u64 }
    /// The cluster's other relays. With `is_draining`, this one is about to stop.
    58 Relays, Control, ToViewer | ToNode, { relays: Vec<RelayAddress>, is_draining: bool }
    /// Who has just been given control. The node repeats it before the first Control of its next connection.
    59 Reservation, Control, Node | ToNode, { holder: Participant, link: String, session_key: String }
    /// The viewer is closing in order to connect again, so its control and its command are kept for it.
    60 Move, Control, Viewer, {}
    /// A part of an update that travels as datagrams. It is on the stream only when it is sent again.
    61 Shard, Control, Node | ToViewer, { shard: Shard }
    /// The place of that update in the stream.
    62 BlockMarker, Pictures, Node | ToViewer, { block: u64 }
    /// The blocks before `delivered` are done with. `missing` has a bit for each data shard of `block` to send again.
    63 BlockAck, Control, Viewer | ToNode, { delivered: u64, block: u64, missing: u32 }
    /// In place of Hello. `from` and `to` are ids of relays. With a `node`, the connection carries that node's viewers.
    64 PeerHello, Control, Peer, { secret: String, from: String, to: String, node: String }
    /// A part of a JSON document.
    65 PeerData, Control, Peer, { data: Bytes, is_last: bool }
    /// A viewer has connected to the sender. Its Hello follows.
    66 TunnelOpen, Control, Peer, { viewer: u64, address: String, transport: String }
    67 TunnelClose, Control, Peer, { viewer: u64, problem: Problem }
    /// A message of a viewer's, and the bytes that its connection has carried so far. Without a message, only those.
    68 TunnelUp, Control, Peer, { viewer: u64, is_low_priority: bool, frame: Bytes, sent: u64, received: u64 }
    /// A message for a viewer. With a `number`, it is kept, and those before `oldest` no longer are. Without a `frame`, it
    /// is the one that is kept under `number`.
    69 TunnelDown, Control, Peer, { viewer: u64, is_low_priority: bool, frame: Bytes, number: u64, oldest: u64 }
}

/// The names in [`Message::Capabilities`].
pub mod capability {
    /// The relay forwards declared channels. It says so in answer to the node's Channels.
    pub const CHANNELS: &str = "channels";
    /// The node takes `Input::MarkClipboard` and `Input::PasteUnlessCopied`.
    pub const COPY_DETECTION: &str = "copy-detection";
    /// The node takes `Step::Start` and `Step::Output`, and a `Step::Read` from a viewer without control.
    pub const PARALLEL_TASKS: &str = "parallel-tasks";
    /// The node takes `Input::MoveBy`.
    pub const RELATIVE_MOTION: &str = "relative-motion";
    /// The node asks each viewer to draw its own name and the time over the picture.
    pub const WATERMARK: &str = "watermark";
}

/// The links that a node prints for one purpose. Each renewal is of the same series, and replacing the id ends them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkSeries {
    pub id: String,
    pub role: Role,
    /// Added to the role's default scopes.
    pub scopes: Vec<String>,
    /// Each viewer waits until the node admits it.
    pub needs_admission: bool,
}

/// Where clients reach a relay.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct RelayAddress {
    pub url: String,
    /// For WebTransport; 0 if it is not offered.
    pub udp_port: u32,
    /// Of the WebTransport certificates.
    pub hashes: Vec<String>,
}

/// What a node is told of a viewer, besides its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ViewerDetails {
    /// The series of its link, or else its token's id.
    pub link: String,
    /// Empty unless its token names one.
    pub holder: String,
    /// Empty unless it came with a link of the node's.
    pub address: String,
    /// When it connected, in seconds since 1970.
    pub since: u64,
    /// It gets nothing until the node admits it, and is then announced again.
    pub is_waiting: bool,
    /// The most that its link covers, of what a node may allow.
    pub covered: Permissions,
}

impl Message {
    pub fn get(kind: u8, body: &mut Bytes) -> Result<Option<Self>, Malformed> {
        match Self::get_fields(kind, body)? {
            Some(Self::PointerShape { shape }) if !shape.is_valid() => Err("a pointer shape is not of its stated size"),
            Some(Self::TaskReply { data, .. }) if data.len() > crate::TASK_CHUNK_SIZE => {
                Err("a task's piece is too long")
            }
            Some(Self::ChannelData { message }) if message.data.len() > Channel::MAX_MESSAGE_LENGTH => {
                Err("a channel's message is too long")
            }
            message => Ok(message),
        }
    }

    pub fn stream(&self) -> Stream {
        match self {
            Self::ChannelData { message } if message.flags & ChannelData::LOW_PRIORITY != 0 => Stream::Pictures,
            Self::TunnelUp { is_low_priority: true, .. } | Self::TunnelDown { is_low_priority: true, .. } => {
                Stream::Pictures
            }
            _ => self.usual_stream(),
        }
    }

    /// Whether this message makes `older` redundant, so that it can replace it in a queue.
    pub fn supersedes(&self, older: &Self) -> bool {
        match (self, older) {
            (Self::Credit { lane, .. }, Self::Credit { lane: other, .. }) => lane == other,
            (Self::LaneFence { lane, .. }, Self::LaneFence { lane: other, .. }) => lane == other,
            (Self::PresetInUse { monitor, .. }, Self::PresetInUse { monitor: other, .. }) => monitor == other,
            (Self::ChannelData { message }, Self::ChannelData { message: other }) => {
                message.flags & ChannelData::SUPERSEDES != 0 && message.channel == other.channel
            }
            (Self::Outcome { id: 0, .. }, Self::Outcome { .. }) => self == older,
            (Self::PointerMove { .. }, Self::PointerMove { .. })
            | (Self::Heartbeat { .. }, Self::Heartbeat { .. })
            | (Self::PointerShape { .. }, Self::PointerShape { .. })
            | (Self::Audience { .. }, Self::Audience { .. }) => true,
            _ => false,
        }
    }
}

/// One screen of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Monitor {
    /// Its number, which stays the same while it is plugged in.
    pub id: u32,
    /// The operating system's name for it.
    pub name: String,
    /// Its left edge on the desktop.
    pub x: i32,
    /// Its top edge on the desktop.
    pub y: i32,
    /// Pixels across.
    pub width: u32,
    /// Pixels down.
    pub height: u32,
    /// Pixels per point, in percent.
    pub scale: u32,
    /// Whether it is the main one.
    pub primary: bool,
}

impl Monitor {
    #[doc(hidden)]
    pub const MAX_SIDE: u32 = 16_384;
    #[doc(hidden)]
    pub const MAX_AREA: u64 = 1 << 26;

    #[doc(hidden)]
    pub fn area(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// Fails if the monitor is over the size limits.
    #[doc(hidden)]
    pub fn check_size(&self) -> Result<(), String> {
        let Self { width, height, .. } = self;
        let side = Self::MAX_SIDE;
        if *width.max(height) <= side && self.area() <= Self::MAX_AREA {
            return Ok(());
        }
        Err(format!("a monitor of {width}x{height} is over the limit of {side} pixels a side and 67 million in all"))
    }

    #[doc(hidden)]
    pub fn new(name: &str, (x, y): (i32, i32), (width, height): (u32, u32)) -> Self {
        Self { id: 0, name: name.into(), x, y, width, height, scale: 100, primary: false }
    }
}

/// What the pointer looks like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PointerShape {
    /// Pixels across, at most [`Self::LONGEST_SIDE`].
    pub width: u32,
    /// Pixels down, at most [`Self::LONGEST_SIDE`].
    pub height: u32,
    /// The hotspot's column.
    pub hot_x: u32,
    /// The hotspot's row.
    pub hot_y: u32,
    /// R, G, B and alpha of each pixel, not premultiplied.
    pub pixels: Bytes,
}

impl PointerShape {
    /// The most pixels across or down.
    pub const LONGEST_SIDE: u32 = 256;

    #[doc(hidden)]
    pub fn is_valid(&self) -> bool {
        self.width.max(self.height) <= Self::LONGEST_SIDE
            && self.pixels.len() == (4 * self.width * self.height) as usize
    }
}

/// An update, or one part of a large one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub lane: u32,
    pub monitor: u32,
    pub flags: u32,
    /// From capture until encoded, in tenths of a millisecond.
    pub age: u32,
    pub data: Bytes,
}

impl Update {
    pub const KEY: u32 = 1;
    pub const MORE: u32 = 2;
    /// It shows nothing new, but improves a picture that has not been finished since its keyframe.
    pub const REFINES: u32 = 4;
    /// It is no update, but ends the monitor's unfinished one, which will never be completed.
    pub const DISCARD: u32 = 8;
    /// Short enough that a slow link, in the middle of a large update, does not look like a dead one.
    pub const MAX_PART_LENGTH: usize = 32 << 10;

    pub fn is_key(&self) -> bool {
        self.flags & Self::KEY != 0
    }

    pub fn refines(&self) -> bool {
        self.flags & Self::REFINES != 0
    }

    pub fn is_discard(&self) -> bool {
        self.flags & Self::DISCARD != 0
    }

    pub fn is_last_part(&self) -> bool {
        self.flags & Self::MORE == 0
    }

    /// Splits the update into messages, without copying.
    pub fn into_parts(mut self) -> impl Iterator<Item = Message> {
        std::iter::from_fn(move || {
            let data = self.data.split_to(self.data.len().min(Self::MAX_PART_LENGTH));
            let flags = self.flags | if self.data.is_empty() { 0 } else { Self::MORE };
            (!data.is_empty()).then_some(Message::Update { update: Self { flags, data, ..self } })
        })
    }
}

fields!(inline Problem { code, message, hint });
fields!(inline PointerShape { width, height, hot_x, hot_y, pixels });
fields!(inline Update { lane, monitor, flags, age, data });
fields!(record Monitor { id, name, x, y, width, height, scale, primary });
fields!(record LinkSeries { id, role, scopes, needs_admission });
fields!(record RelayAddress { url, udp_port, hashes });
fields!(inline ViewerDetails { link, holder, address, since, is_waiting, covered });
fields!(record Preset { name, widest, fps, quality, rate, keyframes });
