//! Turns a viewer's messages into blocks, seek points and files. No I/O and no clock: the caller passes each event with
//! the time, and performs the resulting actions.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use bytes::BytesMut;
use framewire_protocol::{
    Channel, ChannelData, ControlState, Delivery, Message, Monitor, PresetName, Problem, TerminalOutput, Update, code,
};

use crate::format::{Block, flag};

/// A file rolls over at this age.
pub const MAX_FILE_DURATION: Duration = Duration::from_secs(4 * 3600);
/// A node that reconnects within this time continues in the same file.
pub const ABSENCE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// A seek point is due after this many bytes, or after the size of the last seek point if that is larger.
pub const SEEK_SPACING_BYTES: u64 = 512 << 10;
/// Added to each update's bytes: even the shortest update takes as long to play as this much of a keyframe.
const UPDATE_WEIGHT: u64 = 512;
/// Applies at any bit rate: each seek point costs the node a keyframe.
pub const MIN_SEEK_INTERVAL: Duration = Duration::from_secs(10);
/// A seek point is also due after this time, which bounds how much activity a damaged block loses.
pub const MAX_SEEK_INTERVAL: Duration = Duration::from_secs(60);
/// [`MAX_SEEK_INTERVAL`] applies only from this many changes or this weight. Below both, the screen counts as still, so
/// that a panel's clock does not cost a keyframe a minute.
const MIN_ACTIVE_CHANGES: u64 = 16;
const MIN_ACTIVE_WEIGHT: u64 = 16 << 10;
/// Refinement counts as part of a keyframe until it pauses for this long, or reaches the byte limit below.
const REFINEMENT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REFINEMENT_BYTES_PER_PIXEL: u64 = 3;
const FULL_BLOCK_BYTES: u64 = 1 << 20;

/// How a node is recorded. Changing either starts a new file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordingParams {
    pub label: String,
    pub preset: PresetName,
}

/// What a [`Muxer`] asks its caller to do.
#[derive(Debug)]
pub enum MuxerAction {
    /// Send a message to the router, as a viewer would.
    Send(Message),
    /// Start a new file, whose time 0 is now.
    Begin(RecordingParams),
    /// Append a block to the current file.
    Write(Block),
}

#[derive(Debug)]
struct CurrentFile {
    started_at: Duration,
    length: u64,
    block: Block,
    /// The last block has `flag::REST`: sharing has ended.
    is_at_rest: bool,
}

/// The part of a file since the last restart.
#[derive(Debug, Default)]
struct Segment {
    started_at: Duration,
    /// The monitors whose keyframes have not arrived yet.
    awaited_monitors: BTreeSet<u32>,
    /// The terminal's snapshot is not complete yet.
    awaits_terminal: bool,
    /// The bytes of the keyframes and the snapshot.
    keyframe_bytes: u64,
    /// The weight of all other entries.
    weight: u64,
    /// The number of updates and chunks of terminal output in `weight`.
    changes: u64,
    pixels: u64,
    /// When the last keyframe came, or the last of its refinement.
    refined_at: Duration,
}

impl Segment {
    fn is_seek_point_due(&self, now: Duration) -> bool {
        let age = now - self.started_at;
        let is_large = self.weight >= self.keyframe_bytes.max(SEEK_SPACING_BYTES);
        let is_active = self.changes >= MIN_ACTIVE_CHANGES || self.weight >= MIN_ACTIVE_WEIGHT;
        // On a slow uplink, another restart would discard keyframes that are still being sent or refined.
        let is_settled = self.awaited_monitors.is_empty() && !self.is_refining(now);
        is_large && age >= MIN_SEEK_INTERVAL || is_active && is_settled && age >= MAX_SEEK_INTERVAL
    }

    /// On most uplinks a keyframe is lossy at first. If its refinement counted as change, each seek point would cause
    /// the next.
    fn is_refining(&self, now: Duration) -> bool {
        now - self.refined_at < REFINEMENT_TIMEOUT && self.keyframe_bytes < MAX_REFINEMENT_BYTES_PER_PIXEL * self.pixels
    }
}

/// The recorder of one node, as a state machine.
#[derive(Debug)]
pub struct Muxer {
    params: RecordingParams,
    /// The video codecs that Watch asks for.
    codecs: u32,
    channels: Vec<Channel>,
    /// The latest message of each `Delivery::Latest` channel, by the channel's index.
    channel_values: BTreeMap<u32, Message>,
    /// The latest Monitors.
    monitors: Option<Message>,
    watched: Vec<u32>,
    /// Reduced to the permissions and the holder.
    control: ControlState,
    /// The latest PointerShape and PointerMove.
    pointer: [Option<Message>; 2],
    /// Why there is no picture, and since when.
    problem: Option<(Problem, Duration)>,
    /// `None` until there are monitors.
    file: Option<CurrentFile>,
    segment: Segment,
    /// The disk is failing or slow, so nothing is requested from the node.
    is_halted: bool,
    parts: BytesMut,
    actions: Vec<MuxerAction>,
}

impl Muxer {
    pub fn new(params: RecordingParams, codecs: u32) -> Self {
        Self {
            params,
            codecs,
            channels: Vec::new(),
            channel_values: BTreeMap::new(),
            monitors: None,
            watched: Vec::new(),
            control: ControlState::default(),
            pointer: [None, None],
            problem: None,
            file: None,
            segment: Segment::default(),
            is_halted: false,
            parts: BytesMut::new(),
            actions: Vec::new(),
        }
    }

    pub fn drain_actions(&mut self) -> impl Iterator<Item = MuxerAction> {
        self.actions.drain(..)
    }

    /// Call when the node reconnects.
    pub fn set_params(&mut self, params: RecordingParams, now: Duration) {
        if self.params != params {
            self.params = params;
            self.roll_over(now);
        }
    }

    pub fn on_message(&mut self, message: Message, now: Duration) {
        match message {
            Message::Update { update } => self.on_update(update, now),
            Message::Terminal { output } => self.on_terminal(output, now),
            Message::Channels { channels } => self.on_channels(channels, now),
            Message::ChannelData { message } => self.on_channel_data(message, now),
            Message::PointerShape { .. } | Message::PointerMove { .. } => {
                let latest = &mut self.pointer[usize::from(matches!(message, Message::PointerMove { .. }))];
                if latest.as_ref() != Some(&message) {
                    *latest = Some(message.clone());
                    self.segment.weight += self.add(&message, flag::ACTIVE, now);
                }
            }
            Message::Control { state } => {
                let mut control = ControlState::default();
                control.allowed = state.allowed;
                control.holder = state.holder;
                if self.control != control {
                    self.control = control.clone();
                    self.write_notes(&[Message::Control { state: control }], 0, self.share_ended_at().unwrap_or(now));
                }
            }
            Message::Monitors { .. } => {
                let last_problem = self.problem.take();
                if let Some((problem, at)) = last_problem
                    && problem.code() == code::SHARE_ENDED
                {
                    self.write_notes(&[Message::Problem { problem, fatal: false }], 0, at);
                }
                self.monitors = Some(message);
                self.restart(now);
            }
            Message::Problem { ref problem, .. } if self.problem.as_ref().is_none_or(|(last, _)| last != problem) => {
                let at = self.share_ended_at().unwrap_or(now);
                self.flush(0, at);
                self.problem = Some((problem.clone(), now));
                if self.share_ended_at().is_none() {
                    self.write_notes(&[message], 0, at);
                }
            }
            _ => {}
        }
    }

    /// When sharing ended. The file ends there, unless the node reconnects, which makes it the start of a gap.
    fn share_ended_at(&self) -> Option<Duration> {
        self.problem.as_ref().filter(|(problem, _)| problem.code() == code::SHARE_ENDED).map(|&(_, at)| at)
    }

    fn absent_since(&self) -> Option<Duration> {
        let (problem, since) = self.problem.as_ref()?;
        [code::SHARE_ENDED, code::NODE_OFFLINE].contains(&problem.code()).then_some(*since)
    }

    pub fn is_abandoned(&self, now: Duration) -> bool {
        self.absent_since().is_some_and(|since| now - since >= ABSENCE_TIMEOUT)
    }

    fn on_update(&mut self, part: Update, now: Duration) {
        self.parts.extend_from_slice(&part.data);
        if !part.is_last_part() {
            return;
        }
        let monitor = part.monitor;
        let is_key = part.is_key();
        let data = std::mem::take(&mut self.parts).freeze();
        self.actions.push(MuxerAction::Send(Message::Ack { monitor, count: 1, held: 0, deferred: 0 }));
        let refines = part.refines();
        let is_awaited = self.segment.awaited_monitors.contains(&monitor);
        let message = Message::Update { update: Update { lane: 0, age: 0, data, ..part } };
        let is_of_keyframe = if is_awaited { is_key } else { refines && self.segment.is_refining(now) };
        if is_of_keyframe {
            self.segment.keyframe_bytes += self.add(&message, 0, now);
            self.segment.refined_at = now;
            if self.segment.awaited_monitors.remove(&monitor) {
                self.flush_if_ready(now);
            }
        } else if !is_awaited {
            self.segment.weight += UPDATE_WEIGHT + self.add(&message, flag::ACTIVE, now);
            self.segment.changes += 1;
        }
    }

    fn on_terminal(&mut self, output: TerminalOutput, now: Duration) {
        self.actions.push(MuxerAction::Send(Message::TerminalAck { bytes: output.weight() }));
        let is_snapshot = output.is_snapshot();
        let is_last = output.ends_snapshot();
        let message = Message::Terminal { output };
        if !self.segment.awaits_terminal {
            self.segment.weight += self.add(&message, flag::ACTIVE, now);
            self.segment.changes += 1;
        } else if is_snapshot {
            self.segment.awaits_terminal = !is_last;
            self.segment.keyframe_bytes += self.add(&message, 0, now);
            self.flush_if_ready(now);
        }
    }

    fn on_channels(&mut self, channels: Vec<Channel>, now: Duration) {
        if self.channels != channels {
            self.channels.clone_from(&channels);
            self.channel_values.clear();
            self.write_notes(&[Message::Channels { channels }], 0, self.share_ended_at().unwrap_or(now));
        }
    }

    fn on_channel_data(&mut self, data: ChannelData, now: Duration) {
        let index = data.channel;
        if !data.is_datagram() {
            self.actions.push(MuxerAction::Send(Message::ChannelAck { channel: index, bytes: data.weight() }));
        }
        let Some(channel) = self.channels.get(index as usize).filter(|channel| channel.is_recorded) else { return };
        let is_snapshot = data.flags & ChannelData::SNAPSHOT != 0;
        let message = Message::ChannelData { message: data };
        if channel.is_listed {
            return self.write_notes(&[message], 0, self.share_ended_at().unwrap_or(now));
        }
        if channel.delivery == Delivery::Latest {
            self.channel_values.insert(index, message.clone());
        }
        let length = self.add(&message, 0, self.share_ended_at().unwrap_or(now));
        if is_snapshot {
            self.segment.keyframe_bytes += length;
        } else {
            self.segment.weight += length;
        }
    }

    fn flush_if_ready(&mut self, now: Duration) {
        if self.segment.awaited_monitors.is_empty() && !self.segment.awaits_terminal {
            self.flush(flag::READY, now);
        }
    }

    /// Appends an entry to the current block, and returns its encoded length.
    fn add(&mut self, message: &Message, flags: u8, now: Duration) -> u64 {
        let Some(CurrentFile { started_at, block, .. }) = self.file.as_mut().filter(|_| !self.is_halted) else {
            return 0;
        };
        let before = block.length();
        block.push(milliseconds(*started_at, now), message);
        block.flags |= flags;
        let after = block.length();
        if after >= FULL_BLOCK_BYTES {
            self.flush(0, now);
        }
        after - before
    }

    /// Notes have a block of their own, which an outline reads.
    fn write_notes(&mut self, messages: &[Message], flags: u8, now: Duration) {
        if self.file.as_ref().is_some_and(|file| !file.block.is_empty()) {
            self.flush(0, now);
        }
        for message in messages {
            self.add(message, 0, now);
        }
        self.flush(flag::NOTES | flags, now);
    }

    fn flush(&mut self, flags: u8, now: Duration) {
        let Some(file) = self.file.as_mut().filter(|_| !self.is_halted || flags == flag::END) else { return };
        let mut block = std::mem::take(&mut file.block);
        block.flags |= flags;
        block.until = milliseconds(file.started_at, now);
        file.length += block.length();
        file.is_at_rest = flags == flag::REST;
        self.actions.push(MuxerAction::Write(block));
    }

    /// Starts a seek point, in a new file if none is open.
    fn restart(&mut self, now: Duration) {
        let Some(list @ Message::Monitors { monitors, .. }) = &self.monitors.clone() else { return };
        if self.is_halted || self.absent_since().is_some() {
            return;
        }
        if self.file.is_none() {
            self.file = Some(CurrentFile { started_at: now, length: 0, block: Block::default(), is_at_rest: false });
            self.actions.push(MuxerAction::Begin(self.params.clone()));
        }
        let mut state = vec![list.clone(), Message::Control { state: self.control.clone() }];
        if let Some((problem, _)) = &self.problem {
            state.push(Message::Problem { problem: problem.clone(), fatal: false });
        }
        state.extend(self.pointer.iter().flatten().cloned());
        if !self.channels.is_empty() {
            state.push(Message::Channels { channels: self.channels.clone() });
        }
        self.write_notes(&state, flag::RESTART, now);
        self.watch(monitors.iter().map(|monitor| monitor.id).collect());
        self.segment = Segment {
            started_at: now,
            awaited_monitors: self.watched.iter().copied().collect(),
            awaits_terminal: self.control.allowed.terminal,
            pixels: monitors.iter().map(Monitor::area).sum(),
            ..Segment::default()
        };
        for value in self.channel_values.clone().values() {
            self.segment.keyframe_bytes += self.add(value, 0, now);
        }
        self.flush_if_ready(now);
    }

    /// Requests keyframes of these monitors and, unless the muxer is halted, the snapshots of the terminal and of
    /// the recorded channels that have them.
    fn watch(&mut self, monitors: Vec<u32>) {
        let before = std::mem::replace(&mut self.watched, monitors);
        for monitor in before {
            if !self.watched.contains(&monitor) {
                self.actions.push(MuxerAction::Send(Message::Unwatch { monitor }));
            }
        }
        for &monitor in &self.watched {
            let preset = self.params.preset.to_string();
            self.actions.push(MuxerAction::Send(Message::Watch { monitor, preset, codecs: self.codecs }));
        }
        self.actions.push(MuxerAction::Send(Message::AttachTerminal { is_on: !self.is_halted, history: 0 }));
        for (index, channel) in (0..).zip(&self.channels) {
            if channel.is_recorded && channel.delivery == Delivery::SnapshotThenTail {
                self.actions.push(MuxerAction::Send(Message::Subscribe {
                    channel: index,
                    is_on: !self.is_halted,
                    history: 0,
                }));
            }
        }
    }

    /// Call once a second. A file rolls over at about `max_file_bytes`.
    pub fn tick(&mut self, max_file_bytes: u64, now: Duration) {
        let Some(CurrentFile { started_at, length, block, is_at_rest }) = &self.file else { return };
        let is_due = self.absent_since().is_none() && self.segment.is_seek_point_due(now);
        let is_full = length + block.length() + self.segment.keyframe_bytes + self.segment.weight >= max_file_bytes;
        if is_due && is_full || now - *started_at >= MAX_FILE_DURATION {
            self.roll_over(now);
        } else if is_due {
            self.restart(now);
        } else if self.absent_since().is_none() {
            // Even an empty block is written: if the file is cut off here, it shows that the screen was still.
            self.flush(0, now);
        } else if let Some(at) = self.share_ended_at().filter(|_| !is_at_rest) {
            self.flush(0, at);
            self.flush(flag::REST, at);
        }
    }

    pub fn roll_over(&mut self, now: Duration) {
        self.finish(now);
        self.restart(now);
    }

    pub fn finish(&mut self, now: Duration) {
        let end = self.absent_since().unwrap_or(now);
        if self.file.as_ref().is_some_and(|file| !file.block.is_empty()) {
            self.flush(0, end);
        }
        self.flush(flag::END, end);
        self.file = None;
    }

    /// Begins a gap. `reason` is `None` if the file writer has already written one.
    pub fn halt(&mut self, reason: Option<Problem>, now: Duration) {
        if self.is_halted {
            return;
        }
        if let Some(problem) = reason {
            self.write_notes(&[Message::Problem { problem, fatal: false }], 0, now);
        }
        self.is_halted = true;
        if let Some(file) = &mut self.file {
            file.block = Block::default();
        }
        self.watch(Vec::new());
    }

    pub fn resume(&mut self, now: Duration) {
        if self.is_halted {
            self.is_halted = false;
            self.restart(now);
        }
    }
}

fn milliseconds(from: Duration, to: Duration) -> u32 {
    to.saturating_sub(from).as_millis() as u32
}
