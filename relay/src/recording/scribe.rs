//! Turns what a viewer is sent into blocks, seek points and files. It has no disk and no clock: the caller passes each
//! event with the time, and carries out the orders.

use std::{collections::BTreeSet, time::Duration};

use bytes::BytesMut;
use framewire_transport::{
    ControlState, Message, Monitor, TerminalOutput, Update,
    recording::{Block, flag},
};

use super::Take;
use crate::{Problem, code, hub::ANY_VIDEO};

pub(super) const LONGEST_FILE: Duration = Duration::from_secs(4 * 3600);
/// A node that returns within this time goes on in the same file.
pub(super) const LONGEST_ABSENCE: Duration = Duration::from_secs(15 * 60);
/// A seek point is due after so many bytes, or as many as the last one took if that is more.
pub(super) const SEEK_SPACING: u64 = 512 << 10;
/// What an update counts as beside its bytes: even the shortest takes as long to play as this much of a keyframe.
const UPDATE_WEIGHT: u64 = 512;
/// However fast the bytes come: each costs the node a keyframe and a new encoder.
pub(super) const SOONEST_SEEK_POINT: Duration = Duration::from_secs(10);
/// Refinement belongs to a keyframe until it pauses for this long, up to so many bytes a pixel.
const SETTLING_PAUSE: Duration = Duration::from_secs(5);
const MOST_SETTLING: u64 = 3;
const FULL_BLOCK: u64 = 1 << 20;

#[derive(Debug)]
pub(super) enum Order {
    /// To the hub.
    Say(Message),
    /// A new file, whose time 0 is now.
    Begin(Take),
    Write(Block),
}

#[derive(Debug)]
struct File {
    began: Duration,
    length: u64,
    block: Block,
    /// Its last block says that sharing has ended.
    is_at_rest: bool,
}

/// The stretch since the last restart.
#[derive(Debug, Default)]
struct Stretch {
    began: Duration,
    /// The monitors whose keyframes have still to come, and whether the terminal's snapshot has.
    awaited: (BTreeSet<u32>, bool),
    /// The bytes of those, and the weight of all else.
    keyframes: u64,
    weight: u64,
    pixels: u64,
    /// When the last keyframe came, or the last of its refinement.
    settled_at: Duration,
}

impl Stretch {
    /// On most uplinks a keyframe comes lossily. If its refinement counted as news, it would bring on the next one for ever.
    fn is_settling(&self, now: Duration) -> bool {
        now - self.settled_at < SETTLING_PAUSE && self.keyframes < MOST_SETTLING * self.pixels
    }
}

#[derive(Debug)]
pub(super) struct Scribe {
    take: Take,
    /// The latest Monitors.
    monitors: Option<Message>,
    watched: Vec<u32>,
    /// Only what is allowed, and the holder.
    control: ControlState,
    /// The latest PointerShape and PointerMove.
    pointer: [Option<Message>; 2],
    /// Why there is no picture, and since when.
    problem: Option<(Problem, Duration)>,
    /// `None` until there are monitors.
    file: Option<File>,
    stretch: Stretch,
    /// The disk takes nothing, so nothing is asked of the node.
    is_halted: bool,
    parts: BytesMut,
    orders: Vec<Order>,
}

impl Scribe {
    pub(super) fn new(take: Take) -> Self {
        let (monitors, watched, control, pointer, problem, file, stretch, is_halted, parts, orders) =
            Default::default();
        Self { take, monitors, watched, control, pointer, problem, file, stretch, is_halted, parts, orders }
    }

    pub(super) fn take_orders(&mut self) -> impl Iterator<Item = Order> {
        self.orders.drain(..)
    }

    /// The node has connected again.
    pub(super) fn set_take(&mut self, take: Take, now: Duration) {
        if std::mem::replace(&mut self.take, take) != self.take {
            self.roll_over(now);
        }
    }

    pub(super) fn on_message(&mut self, message: Message, now: Duration) {
        match message {
            Message::Update { update } => self.on_update(update, now),
            Message::Terminal { output } => self.on_terminal(output, now),
            Message::PointerShape { .. } | Message::PointerMove { .. } => {
                let latest = &mut self.pointer[usize::from(matches!(message, Message::PointerMove { .. }))];
                if latest.replace(message.clone()).as_ref() != Some(&message) {
                    self.stretch.weight += self.add(&message, flag::ACTIVE, now);
                }
            }
            Message::Control { state } => {
                let mut control = ControlState::default();
                (control.allowed, control.holder) = (state.allowed, state.holder);
                if std::mem::replace(&mut self.control, control.clone()) != control {
                    self.note(&[Message::Control { state: control }], 0, self.farewell().unwrap_or(now));
                }
            }
            Message::Monitors { .. } => {
                if let (Some(at), Some((problem, _))) = (self.farewell(), self.problem.take()) {
                    self.note(&[Message::Problem { problem, fatal: false }], 0, at);
                }
                self.monitors = Some(message);
                self.restart(now);
            }
            Message::Problem { ref problem, .. } if self.problem.as_ref().is_none_or(|(last, _)| last != problem) => {
                let at = self.farewell().unwrap_or(now);
                self.flush(0, at);
                self.problem = Some((problem.clone(), now));
                if self.farewell().is_none() {
                    self.note(&[message], 0, at);
                }
            }
            _ => {}
        }
    }

    /// When sharing ended. That is where the file ends, and becomes a gap only if the node returns.
    fn farewell(&self) -> Option<Duration> {
        self.problem.as_ref().filter(|(problem, _)| problem.code() == code::SHARE_ENDED).map(|&(_, at)| at)
    }

    fn away_since(&self) -> Option<Duration> {
        self.farewell().or(self.problem.as_ref().filter(|(why, _)| why.code() == code::NODE_OFFLINE).map(|&(_, at)| at))
    }

    pub(super) fn is_abandoned(&self, now: Duration) -> bool {
        self.away_since().is_some_and(|since| now - since >= LONGEST_ABSENCE)
    }

    fn on_update(&mut self, part: Update, now: Duration) {
        self.parts.extend_from_slice(&part.data);
        if !part.is_last_part() {
            return;
        }
        let (monitor, is_key, data) = (part.monitor, part.is_key(), std::mem::take(&mut self.parts).freeze());
        self.orders.push(Order::Say(Message::Ack { monitor, count: 1, held: 0, deferred: 0 }));
        let (refines, is_awaited) = (part.refines(), self.stretch.awaited.0.contains(&monitor));
        let message = Message::Update { update: Update { lane: 0, age: 0, data, ..part } };
        let is_of_keyframe = if is_awaited { is_key } else { refines && self.stretch.is_settling(now) };
        if is_of_keyframe {
            self.stretch.keyframes += self.add(&message, 0, now);
            self.stretch.settled_at = now;
            if self.stretch.awaited.0.remove(&monitor) {
                self.flush_if_ready(now);
            }
        } else if !is_awaited {
            self.stretch.weight += UPDATE_WEIGHT + self.add(&message, flag::ACTIVE, now);
        }
    }

    fn on_terminal(&mut self, output: TerminalOutput, now: Duration) {
        self.orders.push(Order::Say(Message::TerminalAck { bytes: output.weight() }));
        let (is_snapshot, is_last, message) =
            (output.is_snapshot(), output.ends_snapshot(), Message::Terminal { output });
        if !self.stretch.awaited.1 {
            self.stretch.weight += self.add(&message, flag::ACTIVE, now);
        } else if is_snapshot {
            self.stretch.awaited.1 = !is_last;
            self.stretch.keyframes += self.add(&message, 0, now);
            self.flush_if_ready(now);
        }
    }

    fn flush_if_ready(&mut self, now: Duration) {
        if self.stretch.awaited == Default::default() {
            self.flush(flag::READY, now);
        }
    }

    /// Returns its length in the file.
    fn add(&mut self, message: &Message, flags: u8, now: Duration) -> u64 {
        let Some(File { began, block, .. }) = self.file.as_mut().filter(|_| !self.is_halted) else { return 0 };
        let before = block.length();
        block.push(milliseconds(*began, now), message);
        block.flags |= flags;
        let after = block.length();
        if after >= FULL_BLOCK {
            self.flush(0, now);
        }
        after - before
    }

    /// Notes have a block of their own, which an outline reads.
    fn note(&mut self, messages: &[Message], flags: u8, now: Duration) {
        if self.file.as_ref().is_some_and(|file| !file.block.is_empty()) {
            self.flush(0, now);
        }
        messages.iter().for_each(|message| _ = self.add(message, 0, now));
        self.flush(flag::NOTES | flags, now);
    }

    fn flush(&mut self, flags: u8, now: Duration) {
        let Some(file) = self.file.as_mut().filter(|_| !self.is_halted || flags == flag::END) else { return };
        let mut block = std::mem::take(&mut file.block);
        (block.flags, block.until) = (block.flags | flags, milliseconds(file.began, now));
        (file.length, file.is_at_rest) = (file.length + block.length(), flags == flag::REST);
        self.orders.push(Order::Write(block));
    }

    /// Makes a seek point, in a new file if there is none.
    fn restart(&mut self, now: Duration) {
        let Some(list @ Message::Monitors { monitors, .. }) = &self.monitors.clone() else { return };
        if self.is_halted || self.away_since().is_some() {
            return;
        }
        if self.file.is_none() {
            self.file = Some(File { began: now, length: 0, block: Block::default(), is_at_rest: false });
            self.orders.push(Order::Begin(self.take.clone()));
        }
        let problem = self.problem.clone().map(|(problem, _)| Message::Problem { problem, fatal: false });
        let state = [list.clone(), Message::Control { state: self.control.clone() }];
        let state = state.into_iter().chain(problem).chain(self.pointer.iter().flatten().cloned());
        self.note(&state.collect::<Vec<_>>(), flag::RESTART, now);
        self.watch(monitors.iter().map(|monitor| monitor.id).collect());
        let awaited = (self.watched.iter().copied().collect(), self.control.allowed.terminal);
        self.stretch =
            Stretch { began: now, awaited, pixels: monitors.iter().map(Monitor::area).sum(), ..Stretch::default() };
        self.flush_if_ready(now);
    }

    /// Asks for keyframes of these monitors and, unless it is halted, for the terminal.
    fn watch(&mut self, monitors: Vec<u32>) {
        let before = std::mem::replace(&mut self.watched, monitors);
        let dropped = before.into_iter().filter(|id| !self.watched.contains(id));
        let watch =
            |&monitor: &u32| Message::Watch { monitor, preset: self.take.preset.to_string(), codecs: ANY_VIDEO };
        let messages = dropped.map(|monitor| Message::Unwatch { monitor }).chain(self.watched.iter().map(watch));
        self.orders
            .extend(messages.chain([Message::AttachTerminal { is_on: !self.is_halted, history: 0 }]).map(Order::Say));
    }

    /// Call it each second. A file is kept to about `longest` bytes.
    pub(super) fn tick(&mut self, longest: u64, now: Duration) {
        let Some(File { began, length, block, is_at_rest }) = &self.file else { return };
        let spacing = self.stretch.keyframes.max(SEEK_SPACING);
        let is_due = self.stretch.weight >= spacing && now - self.stretch.began >= SOONEST_SEEK_POINT;
        let is_full = length + block.length() + self.stretch.keyframes + self.stretch.weight >= longest;
        if is_due && is_full || now - *began >= LONGEST_FILE {
            self.roll_over(now);
        } else if is_due {
            self.restart(now);
        } else if self.away_since().is_none() {
            // Even an empty block says that the screen was still, should the file end here.
            self.flush(0, now);
        } else if let Some(at) = self.farewell().filter(|_| !is_at_rest) {
            self.flush(0, at);
            self.flush(flag::REST, at);
        }
    }

    pub(super) fn roll_over(&mut self, now: Duration) {
        self.finish(now);
        self.restart(now);
    }

    pub(super) fn finish(&mut self, now: Duration) {
        let end = self.away_since().unwrap_or(now);
        if self.file.as_ref().is_some_and(|file| !file.block.is_empty()) {
            self.flush(0, end);
        }
        self.flush(flag::END, end);
        self.file = None;
    }

    /// Begins a gap. Without a reason, the spool has written its own.
    pub(super) fn halt(&mut self, reason: Option<Problem>, now: Duration) {
        if !self.is_halted {
            reason.into_iter().for_each(|problem| self.note(&[Message::Problem { problem, fatal: false }], 0, now));
            self.is_halted = true;
            self.file.iter_mut().for_each(|file| file.block = Block::default());
            self.watch(Vec::new());
        }
    }

    pub(super) fn resume(&mut self, now: Duration) {
        if std::mem::take(&mut self.is_halted) {
            self.restart(now);
        }
    }
}

fn milliseconds(from: Duration, to: Duration) -> u32 {
    to.saturating_sub(from).as_millis() as u32
}
