//! One viewer at the relay: what it watches, and what waits for room in its window.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use framewire_transport::Message;

use super::{
    lane::Whole,
    window::{Room, Window},
};

/// A viewer whose updates have waited this long, or are this many, leaves its lane.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const MOST_WAITING: usize = 512;

#[derive(Debug)]
pub(super) enum Waiting {
    Update {
        whole: Arc<Whole>,
        /// It is from before the viewer joined, so its wait is no lag.
        replayed: bool,
    },
    /// It must follow the updates before it.
    Note(Message),
}

#[derive(Debug)]
pub(super) struct Fence {
    /// The viewer's number for it.
    pub(super) id: u32,
    /// The lane's number for it, while the node's answer is awaited.
    pub(super) asked: Option<u32>,
    pub(super) is_current: bool,
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    pub(super) codecs: u32,
    pub(super) lane: Option<u32>,
    pub(super) backlog: VecDeque<Waiting>,
    pub(super) fence: Option<Fence>,
    /// The lane that it last fell behind on, until it has another.
    pub(super) fell_behind_on: Option<u32>,
    /// How often it has fallen behind.
    pub(super) lags: u32,
}

impl Watch {
    fn updates(&self) -> impl Iterator<Item = (&Whole, bool)> + Clone {
        self.backlog.iter().filter_map(|waiting| match waiting {
            Waiting::Update { whole, replayed } => Some((&**whole, *replayed)),
            Waiting::Note(_) => None,
        })
    }

    pub(super) fn is_lagging(&self, now: Duration) -> bool {
        let oldest = self.updates().find(|(_, replayed)| !replayed);
        self.backlog.len() > MOST_WAITING || oldest.is_some_and(|(whole, _)| now - whole.received_at > LONGEST_WAIT)
    }
}

#[derive(Debug)]
pub(super) struct Viewer {
    pub(super) window: Window,
    /// By monitor.
    pub(super) watches: BTreeMap<u32, Watch>,
    /// When it was told of the monitors, until its first answer.
    pub(super) greeted_at: Option<Duration>,
}

impl Viewer {
    pub(super) fn new(now: Duration) -> Self {
        Self { window: Window::new(), watches: BTreeMap::new(), greeted_at: Some(now) }
    }

    /// What it could take of a monitor now, without any of it waiting.
    pub(super) fn room(&self, monitor: u32) -> Room {
        let waiting = self.watches.get(&monitor).into_iter().flat_map(Watch::updates);
        self.window.room().less(waiting.clone().count(), waiting.map(|(whole, _)| whole.bytes).sum())
    }

    /// Sends what its window has room for, from each monitor in turn.
    pub(super) fn release(&mut self, now: Duration, mut send: impl FnMut(Message)) {
        let mut progress = true;
        while std::mem::take(&mut progress) {
            for (&monitor, watch) in &mut self.watches {
                let may_go = matches!(watch.backlog.front(), Some(Waiting::Note(_))) || self.window.room().updates > 0;
                match if may_go { watch.backlog.pop_front() } else { None } {
                    Some(Waiting::Update { whole, replayed }) => {
                        let encoding =
                            Duration::from_micros(whole.parts.first().map_or(0, |part| u64::from(part.age) * 100));
                        let waited = if replayed { Duration::ZERO } else { now - whole.received_at };
                        self.window.sent(monitor, whole.bytes, encoding + waited, now);
                        whole.parts.iter().for_each(|part| send(Message::Update { update: part.clone() }));
                    }
                    Some(Waiting::Note(note)) => {
                        watch
                            .fence
                            .take_if(|fence| note == Message::FenceReached { monitor, id: fence.id, exact: true });
                        send(note);
                    }
                    None => continue,
                }
                progress = true;
            }
        }
    }
}
