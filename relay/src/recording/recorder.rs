//! The task that records one node. It joins the router as a viewer, and feeds a [`Muxer`] and a [`FileWriter`].

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_recording::{FileWriter, Muxer, MuxerAction, RecordingParams};
use framewire_router::{Peer, RECORDER, Router};
use framewire_transport::Connection;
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
        let (recorder_end, router_end) = Connection::pair();
        let (sender, params) = watch::channel(params);
        params_by_node.insert(session.name.clone(), sender);
        session.connect(Peer::Viewer(RECORDER), router_end.sender());
        session.with(Router::recorder_joined);
        let recorders = self.clone();
        let session = session.clone();
        let stopping = self.stopping.subscribe();
        tokio::spawn(async move {
            recorders.run(&session, recorder_end, params, writer, stopping).await;
            drop(router_end);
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
        session: &NodeSession,
        mut connection: Connection,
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
        loop {
            tokio::select! {
                biased;
                Ok(()) = params.changed() => muxer.set_params(params.borrow_and_update().clone(), start.elapsed()),
                _ = ticks.tick() => {
                    apply_writer_status(&writer, self.store.is_spool_full(), &mut muxer, start.elapsed());
                    muxer.tick(self.store.max_file_bytes(self.params_by_node.lock().len()), start.elapsed());
                    if muxer.is_abandoned(start.elapsed()) {
                        let has_left = self.leave(session, Some(&params));
                        if has_left {
                            break;
                        }
                    }
                }
                message = connection.receive() => match message {
                    Ok(message) => muxer.on_message(message, start.elapsed()),
                    Err(problem) => {
                        tracing::warn!("{} is no longer recorded: {problem}", session.name);
                        self.leave(session, None);
                        break;
                    }
                },
                _ = stopping.wait_for(|&is_stopping| is_stopping) => {
                    self.leave(session, None);
                    break;
                }
            }
            if writer.queued_bytes() > MAX_QUEUED_BYTES {
                let slow = Problem::new(code::DISK_SLOW, "The disk did not keep up.", "Record to a faster one.");
                muxer.halt(Some(slow), start.elapsed());
            }
            run_actions(&mut muxer);
        }
        muxer.finish(start.elapsed());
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
        session.disconnect(Peer::Viewer(RECORDER));
        session.with(Router::recorder_left);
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
