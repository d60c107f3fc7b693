//! Recordings: a task for each recorded node, which feeds a [`Scribe`] from the hub and a [`Spool`] from the scribe.

mod library;
mod scribe;
mod spool;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_transport::{Connection, PresetName};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior, interval},
};

pub(crate) use self::library::{Library, Listed};
use self::{
    scribe::{Order, Scribe},
    spool::Spool,
};
use crate::{
    Problem, code,
    hub::{Hub, Peer, RECORDER},
    room::Room,
};

/// A crash loses about this much.
const FLUSH_PERIOD: Duration = Duration::from_secs(1);
/// With more bytes than this waiting for the disk, the recording has a gap until they are written.
const MOST_WAITING: u64 = 32 << 20;

/// How a node is recorded. Another take is another file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Take {
    pub(crate) label: String,
    pub(crate) preset: PresetName,
}

/// A relay's recordings, and the recorders that are at work.
pub(crate) struct Recorders {
    pub(crate) library: Arc<Library>,
    /// By node.
    takes: Mutex<HashMap<String, watch::Sender<Take>>>,
    /// Each recorder holds a receiver, which is how they are waited for.
    stopping: watch::Sender<bool>,
}

impl Recorders {
    pub(crate) fn new(library: Library) -> Arc<Self> {
        Arc::new(Self { library: library.into(), takes: Mutex::default(), stopping: watch::Sender::new(false) })
    }

    /// For a node that has just connected. If it was here a moment ago, its file goes on.
    pub(crate) fn record(self: &Arc<Self>, room: &Arc<Room>, take: Take) {
        let mut takes = self.takes.lock();
        if let Some(current) = takes.get(&room.name) {
            current.send_replace(take);
            return;
        }
        let spool = match Spool::start(self.library.clone()) {
            Ok(spool) => spool,
            Err(problem) => return tracing::warn!("{} is not recorded: {problem}", room.name),
        };
        let ((ours, theirs), (sender, take)) = (Connection::pair(), watch::channel(take));
        takes.insert(room.name.clone(), sender);
        room.connect(Peer::Viewer(RECORDER), theirs.sender());
        room.with(Hub::recorder_joined);
        let (recorders, room, stopping) = (self.clone(), room.clone(), self.stopping.subscribe());
        tokio::spawn(async move {
            recorders.run(&room, ours, take, spool, stopping).await;
            drop(theirs);
        });
    }

    pub(crate) fn begin_stopping(&self) {
        self.stopping.send_replace(true);
    }

    /// Finishes every file.
    pub(crate) async fn stop(&self) {
        self.begin_stopping();
        self.stopping.closed().await;
    }

    async fn run(
        &self,
        room: &Room,
        mut feed: Connection,
        mut take: watch::Receiver<Take>,
        spool: Spool,
        mut stopping: watch::Receiver<bool>,
    ) {
        let (start, mut ticks) = (Instant::now(), interval(FLUSH_PERIOD));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut scribe = Scribe::new(take.borrow_and_update().clone());
        let deliver = |scribe: &mut Scribe| {
            for order in scribe.take_orders() {
                match order {
                    Order::Say(message) => _ = room.with(|hub, now| hub.on_viewer_message(RECORDER, message, now)),
                    Order::Begin(take) => spool.begin(&room.name, take, SystemTime::now()),
                    Order::Write(block) => spool.write(block),
                }
            }
        };
        loop {
            tokio::select! {
                biased;
                Ok(()) = take.changed() => scribe.set_take(take.borrow_and_update().clone(), start.elapsed()),
                _ = ticks.tick() => {
                    follow_disk(&spool, &mut scribe, start.elapsed());
                    scribe.tick(self.library.longest_file(self.takes.lock().len()), start.elapsed());
                    if scribe.is_abandoned(start.elapsed()) && self.leave(room, Some(&take)) {
                        break;
                    }
                }
                message = feed.receive() => match message {
                    Ok(message) => scribe.on_message(message, start.elapsed()),
                    Err(problem) => {
                        tracing::warn!("{} is no longer recorded: {problem}", room.name);
                        self.leave(room, None);
                        break;
                    }
                },
                _ = stopping.wait_for(|&is_stopping| is_stopping) => {
                    self.leave(room, None);
                    break;
                }
            }
            if spool.waiting() > MOST_WAITING {
                let slow = Problem::new(code::DISK_SLOW, "The disk did not keep up.", "Record to a faster one.");
                scribe.halt(Some(slow), start.elapsed());
            }
            deliver(&mut scribe);
        }
        scribe.finish(start.elapsed());
        // The hub may have another recorder by now.
        scribe.take_orders().for_each(|order| {
            if let Order::Write(block) = order {
                spool.write(block);
            }
        });
        spool.close().await;
    }

    /// Returns `false`, and stays, if `take` shows that the node has just come back.
    fn leave(&self, room: &Room, take: Option<&watch::Receiver<Take>>) -> bool {
        let mut takes = self.takes.lock();
        if take.is_some_and(|take| take.has_changed().unwrap_or(false)) {
            return false;
        }
        takes.remove(&room.name);
        room.disconnect(Peer::Viewer(RECORDER));
        room.with(Hub::recorder_left);
        true
    }
}

fn follow_disk(spool: &Spool, scribe: &mut Scribe, now: Duration) {
    if spool.take_failure() {
        scribe.halt(None, now);
    }
    if spool.take_loss() {
        scribe.roll_over(now);
    }
    if spool.is_ready() {
        scribe.resume(now);
    }
}
