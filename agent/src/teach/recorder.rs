//! The recorder's thread, which may wait for a program's answers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use framewire_engine::{
    Role,
    teaching::{Hold, TeachingNode},
};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::{
    demonstration::{Demonstration, Origin, Package, new_id},
    gestures::{Gesture, Translator},
    recording::Recording,
};
use crate::skills::FORMAT;

const MAX_DURATION: Duration = Duration::from_secs(15 * 60);
/// Input goes on without the recorder after this.
const GESTURE_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) enum Command {
    Start(Hold, String),
    /// With its turn of control. The input waits until the sender is dropped.
    Gesture(u64, Gesture, mpsc::Sender<()>),
    Finish,
    /// Control is now free, or has this turn.
    Turn(Option<u64>),
    Stop,
}

pub(super) enum Event {
    /// Of a demonstration that was asked for.
    Progress {
        steps: usize,
        notice: String,
    },
    RunStarted(String),
    Finished(Origin, Box<Package>),
}

/// Dropping it ends the thread.
pub(super) struct Recorder {
    commands: mpsc::Sender<Command>,
    is_teaching: Arc<AtomicBool>,
}

struct Active {
    recording: Recording,
    origin: Origin,
    turn: u64,
    deadline: Instant,
}

struct Worker {
    node: TeachingNode,
    events: UnboundedSender<Event>,
    active: Option<Active>,
}

impl Recorder {
    pub(super) fn start(node: &TeachingNode, events: UnboundedSender<Event>) -> std::io::Result<Self> {
        let (commands, inbox) = mpsc::channel();
        let worker_node = node.clone();
        let thread = std::thread::Builder::new().name("fw-teach".into());
        thread.spawn(move || Worker { node: worker_node, events, active: None }.run(&inbox))?;

        let is_teaching = Arc::<AtomicBool>::default();
        let (sender, wants_input, hold, translator) =
            (commands.clone(), is_teaching.clone(), node.hold(), Mutex::new(Translator::default()));
        let is_recorded = node.recording_flag();
        node.observe(move |turn, observed| {
            let Some(gesture) = translator.lock().translate(turn, observed) else { return };
            let is_agent = hold.borrow().as_ref().is_some_and(|hold| hold.holder.role == Role::Agent);
            if wants_input.load(SeqCst) || is_agent && is_recorded.load(SeqCst) {
                let (done, awaited) = mpsc::channel();
                _ = sender.send(Command::Gesture(turn, gesture, done));
                _ = awaited.recv_timeout(GESTURE_TIMEOUT);
            }
        });
        Ok(Self { commands, is_teaching })
    }

    pub(super) fn send(&self, command: Command) {
        _ = self.commands.send(command);
    }

    pub(super) fn set_teaching(&self, is_teaching: bool) {
        self.is_teaching.store(is_teaching, SeqCst);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.send(Command::Stop);
    }
}

impl Worker {
    fn run(mut self, inbox: &mpsc::Receiver<Command>) {
        loop {
            let command = match &self.active {
                Some(active) => inbox.recv_timeout(active.deadline.saturating_duration_since(Instant::now())),
                None => inbox.recv().map_err(Into::into),
            };
            match command {
                Ok(Command::Start(hold, title)) => {
                    self.finish("finished");
                    let origin = if hold.holder.role == Role::Agent { Origin::Agent } else { Origin::Person };
                    self.start(hold, title, origin);
                }
                Ok(Command::Gesture(turn, gesture, _done)) => self.on_gesture(turn, gesture),
                Ok(Command::Finish) => self.finish("finished"),
                Ok(Command::Turn(turn)) if self.active.as_ref().map(|active| active.turn) == turn => {}
                Ok(Command::Turn(_)) => self.finish("control_ended"),
                Err(RecvTimeoutError::Timeout) => self.finish("time_limit"),
                Ok(Command::Stop) | Err(RecvTimeoutError::Disconnected) => return self.finish("control_ended"),
            }
            if let Some(Active { recording, origin: Origin::Person | Origin::Agent, .. }) = &self.active {
                _ = self
                    .events
                    .send(Event::Progress { steps: recording.step_count(), notice: recording.notice.clone() });
            }
            if let Some(limit) = self.active.as_ref().and_then(|active| active.recording.limit()) {
                self.finish(limit);
            }
        }
    }

    fn start(&mut self, Hold { holder, turn }: Hold, title: String, origin: Origin) {
        let demonstration =
            Demonstration { format: FORMAT, id: new_id(origin), title, by: holder.name, ..Demonstration::default() };
        if origin == Origin::Run {
            _ = self.events.send(Event::RunStarted(demonstration.id.clone()));
        }
        let recording = Recording::start(self.node.clone(), demonstration, origin != Origin::Run);
        self.active = Some(Active { recording, origin, turn, deadline: Instant::now() + MAX_DURATION });
    }

    fn on_gesture(&mut self, turn: u64, gesture: Gesture) {
        if self.active.as_ref().is_some_and(|active| active.turn != turn) {
            self.finish("control_ended");
        }
        let hold =
            self.node.hold().borrow().clone().filter(|hold| hold.turn == turn && hold.holder.role == Role::Agent);
        if let Some(hold) = hold.filter(|_| self.active.is_none() && self.node.recording_flag().load(SeqCst)) {
            let title = format!("A run of {}", hold.holder.name);
            self.start(hold, title, Origin::Run);
        }
        if let Some(active) = &mut self.active {
            active.recording.handle(gesture);
        }
    }

    fn finish(&mut self, ended: &str) {
        if let Some(Active { recording, origin, .. }) = self.active.take() {
            _ = self.events.send(Event::Finished(origin, Box::new(recording.finish(ended))));
        }
    }
}
