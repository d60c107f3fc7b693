//! The terminal's output, from the node to each viewer that reads it.
//!
//! The node sends one stream. A viewer that joins it, or has fallen behind, waits for a snapshot, which the others skip.

use std::time::Duration;

use framewire_transport::{Message, Scope, TerminalOutput, Trickle, with_headers};

use super::{Hub, Peer, RECORDER, ViewerId};
use crate::Problem;

/// The scrollback that a joiner is sent, in bytes.
const HISTORY: u64 = 128 << 10;
const LONGEST_SNAPSHOT: u64 = 1 << 20;
/// Between snapshots, which everyone's output waits behind.
const SNAPSHOT_PERIOD: Duration = Duration::from_millis(250);
/// A viewer may fall behind by a second of its share, and at least by so many bytes.
const LEAST_BACKLOG: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Detached,
    /// It gets a snapshot once it has acked all that it has.
    Waiting,
    Redrawing,
    Live,
}

#[derive(Debug, Default)]
pub(super) struct Reader {
    stage: Stage,
    trickle: Trickle,
    /// The scrollback that it attached for, in bytes.
    most_history: u64,
    /// What it wants of that in its next snapshot, which is less once it has fallen behind.
    history: u64,
    /// Of its last snapshot, which does not count as falling behind.
    grace: u64,
}

impl Reader {
    pub(super) fn is_attached(&self) -> bool {
        self.stage != Stage::Detached
    }

    #[cfg(test)]
    pub(super) fn waiting_bytes(&self) -> u64 {
        self.trickle.waiting_bytes()
    }

    fn is_ready(&self) -> bool {
        self.stage == Stage::Waiting && self.trickle.is_drained()
    }

    /// `history` is the most scrollback of the snapshot, if `part` is of one.
    fn offer(&mut self, part: &TerminalOutput, history: u64, share: u64) {
        if part.is_fresh() && (self.is_ready() && self.history <= history || self.stage == Stage::Redrawing) {
            self.trickle.clear();
            (self.stage, self.grace) = (Stage::Redrawing, 0);
        }
        match (self.stage, part.is_snapshot()) {
            (Stage::Redrawing, true) => {
                self.grace += part.weight();
                self.stage = if part.ends_snapshot() { Stage::Live } else { Stage::Redrawing };
            }
            (Stage::Live, false) => {}
            _ => return,
        }
        self.trickle.push(part.clone());
        if self.trickle.waiting_bytes() > self.grace + share.max(LEAST_BACKLOG) {
            self.trickle.skip();
            (self.stage, self.history) = (Stage::Waiting, self.most_history.min(share / 2));
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Feed {
    /// The node was told to send.
    is_on: bool,
    /// The scrollback of the snapshot that it awaits. A reader that wants more waits for the next.
    awaited_history: Option<u64>,
    next_snapshot_at: Duration,
    /// Of the snapshot that is arriving.
    snapshot_bytes: u64,
}

impl Hub {
    pub(super) fn attach_terminal(&mut self, id: ViewerId, is_on: bool, now: Duration) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        if is_on && !viewer.access.rights.reads_terminal() {
            self.mail.push((Peer::Viewer(id), Message::Refused { problem: Scope::Terminal.missing() }));
            return;
        }
        let reader = &mut viewer.reader;
        reader.trickle.clear();
        reader.stage = if is_on { Stage::Waiting } else { Stage::Detached };
        // The recorder asks at each seek point, and live output waits behind the answer.
        reader.most_history = if id == RECORDER { 0 } else { HISTORY };
        reader.history = reader.most_history;
        self.count_audience();
        self.tend_terminal(now);
    }

    pub(super) fn on_terminal(&mut self, part: TerminalOutput, now: Duration) -> Result<(), Problem> {
        self.mail.push((Peer::Node, Message::TerminalAck { bytes: part.weight() }));
        let feed = &mut self.terminal;
        let history = feed.awaited_history.unwrap_or(HISTORY);
        feed.awaited_history.take_if(|_| part.ends_snapshot());
        let earlier = if part.is_fresh() { 0 } else { feed.snapshot_bytes };
        feed.snapshot_bytes = earlier + if part.is_snapshot() { part.weight() } else { 0 };
        if feed.snapshot_bytes > LONGEST_SNAPSHOT {
            return Err(Problem::violation("the terminal's snapshot is too long"));
        }
        for viewer in self.viewers.values_mut().filter(|_| !self.is_paused) {
            let share = Trickle::share_of(viewer.rate());
            viewer.reader.offer(&part, history, share);
        }
        self.tend_terminal(now);
        Ok(())
    }

    pub(super) fn on_terminal_ack(&mut self, id: ViewerId, bytes: u64, now: Duration) {
        self.viewers.get_mut(&id).into_iter().for_each(|viewer| viewer.reader.trickle.acked(bytes));
        let due = self.trickle_to(id, now);
        self.wake_at(due);
        if self.viewers.get(&id).is_some_and(|viewer| viewer.reader.is_ready()) {
            self.tend_terminal(now);
        }
    }

    /// Every reader has missed something, and starts again from a snapshot.
    pub(super) fn interrupt_terminal(&mut self) {
        for reader in self.viewers.values_mut().map(|viewer| &mut viewer.reader).filter(|reader| reader.is_attached()) {
            reader.trickle.clear();
            reader.stage = Stage::Waiting;
        }
    }

    pub(super) fn lose_terminal(&mut self) {
        self.interrupt_terminal();
        self.terminal = Feed::default();
    }

    /// Sends each reader what it has room for, and tells the node what is wanted. Returns when that is next due.
    pub(super) fn tend_terminal(&mut self, now: Duration) -> Option<Duration> {
        let may_read = self.control.allowed.terminal && !self.is_paused;
        let readers = self.viewers.iter().filter(|(_, viewer)| may_read && viewer.reader.is_attached());
        let readers: Vec<_> = readers.map(|(&id, _)| id).collect();
        // A snapshot that is on its way may find a new reader, for whom the output must go on.
        if readers.is_empty() && self.terminal.awaited_history.is_none() && std::mem::take(&mut self.terminal.is_on) {
            self.mail.push((Peer::Node, Message::AttachTerminal { is_on: false, history: 0 }));
        }
        let sending = readers.iter().filter_map(|&id| self.trickle_to(id, now)).min();
        let due = sending.into_iter().chain(self.ask_for_snapshot(&readers, now)).min();
        self.wake_at(due);
        due
    }

    fn ask_for_snapshot(&mut self, readers: &[ViewerId], now: Duration) -> Option<Duration> {
        let ready = readers.iter().map(|id| &self.viewers[id].reader).filter(|reader| reader.is_ready());
        let history = ready.map(|reader| reader.history).max()?;
        let feed = Some(&mut self.terminal).filter(|feed| feed.awaited_history.is_none())?;
        if now < feed.next_snapshot_at {
            return Some(feed.next_snapshot_at);
        }
        (feed.is_on, feed.awaited_history, feed.next_snapshot_at) = (true, Some(history), now + SNAPSHOT_PERIOD);
        self.mail.push((Peer::Node, Message::AttachTerminal { is_on: true, history }));
        None
    }

    /// Its output counts against a viewer's cap, but does not wait for it: a quarter of the cap is its pace.
    fn trickle_to(&mut self, id: ViewerId, now: Duration) -> Option<Duration> {
        let viewer = self.viewers.get_mut(&id)?;
        while let Some(output) = viewer.reader.trickle.pop(viewer.rate(), now) {
            viewer.allowance.spend(with_headers(output.weight()), now);
            self.mail.push((Peer::Viewer(id), Message::Terminal { output }));
        }
        viewer.reader.trickle.due()
    }
}
