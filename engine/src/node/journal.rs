//! What a node tells of its holder's work: lines for a recording, and the end of each command's output. These wait here
//! for the tasks that send them.

use std::collections::VecDeque;

use framewire_protocol::{Participant, builtin::CommandOutput};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// Beyond this many waiting lines, the oldest are dropped.
const MAX_LINES: usize = 256;
/// As many as a viewer that joins is told of.
const MAX_COMMANDS: usize = 20;
const MAX_TAIL_LENGTH: usize = 8 << 10;

#[derive(Debug, Default)]
pub(super) struct Journal {
    pub(super) actions: Lines,
    pub(super) commands: Lines,
    pub(super) outputs: Outputs,
}

#[derive(Debug)]
pub(super) struct Line {
    pub(super) text: String,
    /// Whose entry in the audit log it also is.
    pub(super) audited_for: Option<Participant>,
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    queue: Mutex<VecDeque<Line>>,
    added: Notify,
}

impl Lines {
    pub(super) fn push(&self, text: String, audited_for: Option<Participant>) {
        let mut queue = self.queue.lock();
        if queue.len() == MAX_LINES {
            queue.pop_front();
        }
        queue.push_back(Line { text, audited_for });
        self.added.notify_one();
    }

    /// For one reader.
    pub(super) async fn next(&self) -> Line {
        loop {
            if let Some(line) = self.queue.lock().pop_front() {
                return line;
            }
            self.added.notified().await;
        }
    }
}

#[derive(Debug, Default)]
struct Tail {
    number: u64,
    bytes: VecDeque<u8>,
    is_cut: bool,
    is_unsent: bool,
}

#[derive(Debug, Default)]
pub(super) struct Outputs {
    /// The one that was written to last comes last.
    tails: Mutex<VecDeque<Tail>>,
    pub(super) changed: Notify,
}

impl Outputs {
    pub(super) fn append(&self, number: u64, bytes: &[u8]) {
        let mut tails = self.tails.lock();
        let known = tails.iter().position(|tail| tail.number == number).and_then(|index| tails.remove(index));
        let mut tail = known.unwrap_or(Tail { number, ..Tail::default() });
        tail.bytes.extend(bytes);
        let excess = tail.bytes.len().saturating_sub(MAX_TAIL_LENGTH);
        tail.bytes.drain(..excess);
        tail.is_cut |= excess > 0;
        tail.is_unsent = true;
        if tails.len() == MAX_COMMANDS {
            tails.pop_front();
        }
        tails.push_back(tail);
        self.changed.notify_one();
    }

    /// Empty once later commands have taken its place.
    pub(super) fn tail(&self, number: u64) -> Vec<u8> {
        self.tails
            .lock()
            .iter()
            .find(|tail| tail.number == number)
            .map(|tail| tail.bytes.clone().into())
            .unwrap_or_default()
    }

    /// Those that have changed since the last call, or all.
    pub(super) fn take(&self, takes_all: bool) -> Vec<CommandOutput> {
        let mut taken = Vec::new();
        for Tail { number, bytes, is_cut, is_unsent } in self.tails.lock().iter_mut() {
            if std::mem::take(is_unsent) || takes_all {
                taken.push(CommandOutput { number: *number, is_cut: *is_cut, data: bytes.iter().copied().collect() });
            }
        }
        taken
    }
}
