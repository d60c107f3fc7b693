//! Starts the input thread, and queues the holder's input for it.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crossbeam_channel::{Sender, bounded};
use framewire_protocol::Input;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::input_worker::{Command, InputBatch, InputWorker, Job, Monitors, Turn, control_ended, unavailable};
use crate::{
    Problem, code,
    node::{reply::Reply, shared::Shared},
    system_error,
};

/// The relay limits the rate of input, which also bounds the memory of these.
const MAX_QUEUED_COMMANDS: usize = 1024;
/// How long the input that a holder sent before it left may go on.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct InputThread {
    commands: Sender<Command>,
    turn: Arc<Mutex<Turn>>,
    thread: JoinHandle<()>,
}

fn busy() -> Problem {
    Problem::new(code::INPUT_BUSY, "The desktop is behind with its input.", "Wait until the desktop has caught up.")
}

/// The thread runs for as long as one of these exists.
#[derive(Clone)]
pub(in crate::node) struct JobSender(Sender<Command>);

impl JobSender {
    /// Fails once the turn of this number has ended.
    pub(in crate::node) async fn run(&self, turn: u64, job: Job) -> Result<(), Problem> {
        let (reply, outcome) = oneshot::channel();
        self.0.try_send(Command::Run(turn, job, reply)).map_err(|_| busy())?;
        outcome.await.map_err(|_| control_ended())?
    }
}

impl InputThread {
    /// Also returns the names of the source's capabilities. Fails if it takes no input.
    pub(super) async fn start(shared: &Shared, needs_clipboard: bool) -> Result<(Self, Vec<&'static str>), Problem> {
        let (commands, inbox) = bounded(MAX_QUEUED_COMMANDS);
        let (report, opened) = oneshot::channel();
        let turn = Arc::<Mutex<Turn>>::default();
        let worker_turn = turn.clone();
        let (source, tap, secrets) = (shared.source.backend.clone(), shared.tap.clone(), shared.secrets.clone());
        let thread = thread::Builder::new().name("fw-input".into()).spawn(move || {
            let mut worker = InputWorker::new(source, tap, secrets, worker_turn);
            _ = report.send(worker.open(needs_clipboard));
            worker.run(&inbox);
        });
        let thread = thread.map_err(|error| system_error("start a thread", error))?;
        let opened = opened.await.map_err(|error| system_error("open the desktop for input", error))?;
        Ok((Self { commands, turn, thread }, opened.map_err(|error| unavailable(error, &shared.secrets))?))
    }

    pub(super) fn jobs(&self) -> JobSender {
        JobSender(self.commands.clone())
    }

    pub(super) fn turn_number(&self) -> u64 {
        self.turn.lock().number
    }

    pub(super) fn apply(&self, inputs: Vec<Input>, monitors: Monitors, reply: Reply) {
        let batch = InputBatch { inputs, monitors, generation: self.turn.lock().generation, reply };
        if let Err(Command::Apply(batch)) =
            self.commands.try_send(Command::Apply(batch)).map_err(|error| error.into_inner())
        {
            if batch.reply.id == 0 && batch.inputs.iter().any(Input::is_release) {
                self.next_generation(|turn| turn.drains_until = None);
            }
            batch.reply.refuse(busy());
        }
    }

    /// Interrupts typing, drops the queued input, and releases all keys and buttons.
    pub(super) fn end_turn(&self) {
        self.next_turn(None);
    }

    /// Like `end_turn`, but applies the queued input first.
    pub(super) fn drain_turn(&self) {
        self.next_turn(Some(Instant::now() + DRAIN_TIMEOUT));
    }

    /// Drops the rest of the previous holder's input, because someone else has control.
    pub(super) fn stop_draining(&self) {
        self.turn.lock().drains_until = None;
    }

    fn next_turn(&self, drains_until: Option<Instant>) {
        self.next_generation(|turn| {
            turn.number += 1;
            turn.drains_until = drains_until;
        });
    }

    fn next_generation(&self, change: impl FnOnce(&mut Turn)) {
        let mut turn = self.turn.lock();
        turn.generation += 1;
        change(&mut turn);
        // If the queue is full, the thread is about to check the turn anyway.
        _ = self.commands.try_send(Command::CheckTurn);
    }

    /// The desktop was lost, so the next input needs a new injector.
    pub(super) fn reopen(&self) {
        _ = self.commands.try_send(Command::Reopen);
    }

    /// Asks the thread to end, without waiting.
    pub(super) fn stop(self) -> JoinHandle<()> {
        self.end_turn();
        self.thread
    }
}
