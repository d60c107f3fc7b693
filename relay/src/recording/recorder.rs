//! The task that records one node. It joins the router as a viewer, and feeds a [`Muxer`] and a [`FileWriter`].

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_recording::{FileWriter, Muxer, MuxerAction, RecordingParams};
use framewire_router::{RECORDER, Router};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior, interval},
};

use super::store::RecordingStore;
use crate::{Problem, code, session::NodeSession};

/// A crash loses about this much of a recording.
const FLUSH_PERIOD: Duration = Duration::from_secs(1);
/// With more bytes than this waiting for the disk, the recording has a gap until they are written.
const MAX_QUEUED_BYTES: u64 = 32 << 20;

/// Why a recorder's task has woken.
#[derive(PartialEq, Eq)]
enum Wake {
    Reconnect,
    Tick,
    Stop,
    Messages,
}

/// The relay's recording store, and its running recorder tasks.
pub(crate) struct Recorders {
    pub(crate) store: Arc<RecordingStore>,
    /// Each recorder's parameters, by node.
    params_by_node: Mutex<HashMap<String, watch::Sender<RecordingParams>>>,
    /// Each recorder holds a receiver, which is how they are waited for.
    stopping: watch::Sender<bool>,
}

impl Recorders {
    pub(crate) fn new(store: RecordingStore) -> Arc<Self> {
        Arc::new(Self { store: store.into(), params_by_node: Mutex::default(), stopping: watch::Sender::new(false) })
    }

    /// Starts recording a node that has just connected. If its recorder is still running, the same file continues.
    pub(crate) fn record(self: &Arc<Self>, session: &Arc<NodeSession>, params: RecordingParams) {
        let mut params_by_node = self.params_by_node.lock();
        if let Some(current) = params_by_node.get(&session.name) {
            current.send_replace(params);
            return;
        }
        let writer = match FileWriter::start(self.store.clone()) {
            Ok(writer) => writer,
            Err(problem) => return tracing::warn!("{} is not recorded: {problem}", session.name),
        };
        let (sender, params) = watch::channel(params);
        params_by_node.insert(session.name.clone(), sender);
        session.with(Router::recorder_joined);
        let recorders = self.clone();
        let session = session.clone();
        let stopping = self.stopping.subscribe();
        tokio::spawn(async move { recorders.run(&session, params, writer, stopping).await });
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
        session: &NodeSession,
        mut params: watch::Receiver<RecordingParams>,
        writer: FileWriter,
        mut stopping: watch::Receiver<bool>,
    ) {
        let start = Instant::now();
        let mut ticks = interval(FLUSH_PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut muxer = Muxer::new(params.borrow_and_update().clone(), framewire_protocol::codecs::OF_RECORDING);
        let run_actions = |muxer: &mut Muxer| {
            for action in muxer.drain_actions() {
                match action {
                    MuxerAction::Send(message) => {
                        _ = session.with(|router, now| router.on_viewer_message(RECORDER, message, now))
                    }
                    MuxerAction::Begin(params) => writer.begin(&session.name, params, SystemTime::now()),
                    MuxerAction::Write(block) => writer.write(block),
                }
            }
        };
        // The muxer's time must not go back, although a message may be older than the last wake-up.
        let mut now = Duration::ZERO;
        loop {
            let wake = tokio::select! {
                biased;
                Ok(()) = params.changed() => Wake::Reconnect,
                _ = ticks.tick() => Wake::Tick,
                _ = stopping.wait_for(|&is_stopping| is_stopping) => Wake::Stop,
                () = session.recorder_queue.ready() => Wake::Messages,
            };
            if wake == Wake::Reconnect {
                now = start.elapsed();
                muxer.set_params(params.borrow_and_update().clone(), now);
            }
            for (sent_at, message) in session.recorder_queue.take() {
                now = now.max(sent_at.saturating_duration_since(start));
                muxer.on_message(message, now);
            }
            now = start.elapsed();
            if wake == Wake::Tick {
                apply_writer_status(&writer, self.store.is_spool_full(), &mut muxer, now);
                muxer.tick(self.store.max_file_bytes(self.params_by_node.lock().len()), now);
            }
            if wake == Wake::Stop && self.leave(session, None)
                || muxer.is_abandoned(now) && self.leave(session, Some(&params))
            {
                break;
            }
            if writer.queued_bytes() > MAX_QUEUED_BYTES {
                let slow = Problem::new(code::DISK_SLOW, "The disk did not keep up.", "Record to a faster one.");
                muxer.halt(Some(slow), now);
            }
            run_actions(&mut muxer);
        }
        muxer.finish(now);
        // Messages for the router are dropped, since it may have another recorder by now.
        for action in muxer.drain_actions() {
            if let MuxerAction::Write(block) = action {
                writer.write(block);
            }
        }
        writer.close().await;
    }

    /// Detaches the recorder from the router. Does nothing, and returns `false`, if `params` shows that the node has
    /// just reconnected.
    fn leave(&self, session: &NodeSession, params: Option<&watch::Receiver<RecordingParams>>) -> bool {
        let mut params_by_node = self.params_by_node.lock();
        if params.is_some_and(|params| params.has_changed().unwrap_or(false)) {
            return false;
        }
        params_by_node.remove(&session.name);
        session.with(Router::recorder_left);
        // The next recorder must not ack what this one was sent.
        session.recorder_queue.take();
        true
    }
}

fn apply_writer_status(writer: &FileWriter, is_spool_full: bool, muxer: &mut Muxer, now: Duration) {
    if writer.take_failure() {
        muxer.halt(None, now);
    }
    if writer.take_deletion() {
        muxer.roll_over(now);
    }
    if is_spool_full {
        let hint = "Restore the object store sooner, or raise the relay's spool.";
        muxer.halt(
            Some(Problem::new(code::STORE_UNAVAILABLE, "The object store was away, and the spool was full.", hint)),
            now,
        );
    } else if writer.is_ready() {
        muxer.resume(now);
    }
}
