//! The thread that applies the holder's input to the desktop, in order.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use framewire_capture::{
    self as capture, Monitor, Source,
    input::{self, InputState, Modifier},
};
use framewire_protocol::{Button, HOLD_PERIOD, Input, Modifiers};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Problem, code, node::reply::Reply, system_error};

/// The relay limits the rate of input, which also bounds the memory of these.
const MAX_QUEUED_COMMANDS: usize = 1024;
/// After this many periods without a Hold, the viewer is presumed gone, and its keys are released.
const MAX_MISSED_HOLDS: u32 = 3;
/// How long the input that a holder sent before it left may go on.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) type Monitors = Arc<[(u32, Monitor)]>;

#[derive(Clone, Copy, Default)]
struct Turn {
    /// Counts the times that control has ended.
    number: u64,
    /// The deadline for applying the previous turn's input.
    drains_until: Option<Instant>,
}

impl Turn {
    fn is_draining(self, batch: &InputBatch) -> bool {
        batch.turn + 1 == self.number && self.drains_until.is_some_and(|until| Instant::now() < until)
    }

    fn admits(self, batch: &InputBatch) -> bool {
        batch.turn == self.number || self.is_draining(batch)
    }
}

struct InputBatch {
    inputs: Vec<Input>,
    monitors: Monitors,
    turn: u64,
    reply: Reply,
}

impl InputBatch {
    fn is_only_motion(&self) -> bool {
        self.reply.id == 0
            && matches!(self.inputs[..], [Input::Move { .. }] | [Input::Modifiers { .. }, Input::Move { .. }])
    }

    /// Whether this batch makes an earlier one, which is only motion, redundant.
    fn supersedes(&self, earlier: &Self) -> bool {
        self.is_only_motion() && self.inputs.len() >= earlier.inputs.len()
    }

    /// A viewer that sends Hold with a press goes on sending it every `KEY_HOLD_PERIOD`.
    fn asks_for_lease(&self) -> bool {
        matches!(self.inputs[..], [.., Input::Hold {}])
            && self.inputs.iter().any(|input| matches!(input, Input::Key { is_down: true, .. }))
    }
}

enum Command {
    Apply(InputBatch),
    /// Wakes the thread, so that it notices that a turn has ended.
    CheckTurn,
    Reopen,
}

pub(super) struct InputThread {
    commands: Sender<Command>,
    turn: Arc<Mutex<Turn>>,
    pub(super) detects_copies: bool,
    thread: JoinHandle<()>,
}

fn unavailable(error: capture::Error) -> Problem {
    Problem::new(
        if error.is_missing_key { code::KEY_UNAVAILABLE } else { code::DEVICE_UNAVAILABLE },
        error.message,
        error.hint,
    )
}

/// Fails if an input names a key, monitor or position that does not exist.
pub(super) fn check(input: &Input, monitors: &Monitors) -> Result<(), Problem> {
    match input {
        &Input::Move { monitor, x, y } => match monitors.iter().find(|(id, _)| *id == monitor) {
            Some((_, monitor)) if x < monitor.size.width && y < monitor.size.height => Ok(()),
            Some((_, Monitor { name, size, .. })) => {
                let message = format!("{x}, {y} lies outside {name}, which is {size}.");
                Err(Problem::new(code::OUT_OF_BOUNDS, message, "Count in the monitor's own pixels, from 0."))
            }
            None => Err(Problem::new(code::MONITOR_UNKNOWN, "The node has no such monitor.", "List them again.")),
        },
        Input::Key { key, code: key_code, is_down: true } if !input::is_key(key, key_code) => {
            let hint = "Give one character, or a browser's name for it, such as Enter or ArrowLeft.";
            Err(Problem::invalid(format!("There is no key {key:?}."), hint))
        }
        _ => Ok(()),
    }
}

impl InputThread {
    /// Fails if the source takes no input.
    pub(super) async fn start(source: Arc<dyn Source>) -> Result<Self, Problem> {
        let (commands, inbox) = bounded(MAX_QUEUED_COMMANDS);
        let (report, opened) = oneshot::channel();
        let turn = Arc::<Mutex<Turn>>::default();
        let worker_turn = turn.clone();
        let thread = thread::Builder::new().name("fw-input".into()).spawn(move || {
            let mut worker = InputWorker { source, devices: None, turn: worker_turn, seen_turn: 0 };
            _ = report.send(worker.devices().map(|devices| devices.detects_copies()));
            worker.run(&inbox);
        });
        let thread = thread.map_err(|error| system_error("start a thread", error))?;
        let opened = opened.await.map_err(|error| system_error("open the desktop for input", error))?;
        Ok(Self { commands, turn, detects_copies: opened.map_err(unavailable)?, thread })
    }

    pub(super) fn apply(&self, inputs: Vec<Input>, monitors: Monitors, reply: Reply) {
        let batch = InputBatch { inputs, monitors, turn: self.turn.lock().number, reply };
        if let Err(Command::Apply(batch)) =
            self.commands.try_send(Command::Apply(batch)).map_err(|error| error.into_inner())
        {
            if batch.reply.id == 0 && batch.inputs.iter().any(Input::is_release) {
                self.end_turn();
            }
            let hint = "Wait until the desktop has caught up.";
            batch.reply.refuse(Problem::new(code::INPUT_BUSY, "The desktop is behind with its input.", hint));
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
        let mut turn = self.turn.lock();
        *turn = Turn { number: turn.number + 1, drains_until };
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

struct InputWorker {
    source: Arc<dyn Source>,
    devices: Option<InputState>,
    turn: Arc<Mutex<Turn>>,
    seen_turn: u64,
}

impl InputWorker {
    fn devices(&mut self) -> Result<&mut InputState, capture::Error> {
        let devices = match self.devices.take() {
            Some(devices) => devices,
            None => InputState::new(self.source.injector()?),
        };
        Ok(self.devices.insert(devices))
    }

    /// Does nothing unless the injector is open. After a failure, the next input reopens it.
    fn with_open_devices(&mut self, act: impl FnOnce(&mut InputState) -> Result<(), capture::Error>) {
        if let Some(devices) = &mut self.devices
            && let Err(error) = act(devices).and(devices.flush())
        {
            tracing::debug!("the desktop's input failed: {error}");
            self.devices = None;
        }
    }

    /// Waits for a command. Meanwhile it releases the keys and buttons of a viewer that has gone silent.
    fn receive(&mut self, inbox: &Receiver<Command>) -> Result<Command, RecvTimeoutError> {
        if self.seen_turn != self.turn.lock().number {
            return inbox.recv_timeout(Duration::ZERO);
        }
        let Some(devices) = self.devices.as_ref().filter(|devices| devices.holds_anything()) else {
            return Ok(inbox.recv()?);
        };
        let deadline = Instant::now() + HOLD_PERIOD * MAX_MISSED_HOLDS;
        if let Some(expiry) = devices.lease_expires_at().filter(|&expiry| expiry < deadline) {
            match inbox.recv_deadline(expiry) {
                Err(RecvTimeoutError::Timeout) => self.with_open_devices(InputState::expire_lease),
                command => return command,
            }
        }
        let command = inbox.recv_deadline(deadline);
        if command.is_err() {
            self.with_open_devices(InputState::release_all);
        }
        command
    }

    fn run(&mut self, inbox: &Receiver<Command>) {
        let mut next = None;
        loop {
            let command = match next.take() {
                Some(command) => Ok(command),
                None => self.receive(inbox),
            };
            let turn = *self.turn.lock();
            if self.seen_turn != turn.number
                && !matches!(&command, Ok(Command::Apply(batch)) if turn.is_draining(batch))
            {
                self.seen_turn = turn.number;
                self.with_open_devices(InputState::end_turn);
            }
            match command {
                Ok(Command::Apply(batch)) => {
                    if batch.is_only_motion() {
                        next = inbox.try_recv().ok();
                    }
                    let is_superseded = matches!(&next, Some(Command::Apply(newer)) if newer.supersedes(&batch));
                    if !is_superseded {
                        self.apply_batch(batch);
                    }
                }
                Ok(Command::Reopen) => self.devices = None,
                Ok(Command::CheckTurn) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn apply_batch(&mut self, batch: InputBatch) {
        let turn = self.turn.clone();
        let ended =
            || Problem::new(code::NOT_IN_CONTROL, "Control ended before the input was applied.", "Take it again.");
        let is_over = || !turn.lock().admits(&batch);
        if is_over() {
            return batch.reply.refuse(ended());
        }
        let devices = match self.devices() {
            Ok(devices) => devices,
            Err(error) => return batch.reply.refuse(unavailable(error)),
        };
        let mut is_interrupted = false;
        let mut should_continue = || {
            is_interrupted = is_interrupted || is_over();
            !is_interrupted
        };
        let applied = apply_all(devices, &batch, &mut should_continue);
        match applied.and(devices.flush()) {
            Ok(()) if is_interrupted => batch.reply.abort(ended()),
            Ok(()) => batch.reply.confirm(),
            Err(error) => {
                if !error.is_missing_key {
                    self.devices = None;
                }
                batch.reply.abort(unavailable(error));
            }
        }
    }
}

fn apply_all(
    devices: &mut InputState,
    batch: &InputBatch,
    should_continue: &mut dyn FnMut() -> bool,
) -> Result<(), capture::Error> {
    for input in &batch.inputs {
        if !should_continue() {
            return Ok(());
        }
        if let Input::PasteUnlessCopied { text } = input
            && !devices.has_copied()?
        {
            return apply(devices, &Input::Paste { text: text.clone() }, &batch.monitors, should_continue);
        }
        apply(devices, input, &batch.monitors, should_continue)?;
    }
    if batch.asks_for_lease() {
        devices.lease_last_key()?;
    }
    devices.renew_lease()
}

fn type_text(
    devices: &mut InputState,
    text: &str,
    should_continue: &mut dyn FnMut() -> bool,
) -> Result<(), capture::Error> {
    for character in text.replace("\r\n", "\n").chars() {
        if !should_continue() {
            break;
        }
        devices.type_character(character)?;
    }
    Ok(())
}

fn apply(
    devices: &mut InputState,
    input: &Input,
    monitors: &Monitors,
    should_continue: &mut dyn FnMut() -> bool,
) -> Result<(), capture::Error> {
    match *input {
        Input::Move { monitor, x, y } => {
            for (_, monitor) in monitors.iter().filter(|(id, _)| *id == monitor) {
                devices.move_pointer(monitor, x, y)?;
            }
            Ok(())
        }
        Input::Button { button, is_down } => {
            let button = match button {
                Button::Middle => input::Button::Middle,
                Button::Right => input::Button::Right,
                Button::Back => input::Button::Back,
                Button::Forward => input::Button::Forward,
                _ => input::Button::Left,
            };
            devices.button(button, is_down)
        }
        Input::Scroll { right, down } => devices.scroll(right, down),
        Input::Key { ref key, ref code, is_down } => devices.key(key, code, is_down),
        Input::Modifiers { held } => devices.set_modifiers(|modifier| {
            held.contains(match modifier {
                Modifier::Shift => Modifiers::SHIFT,
                Modifier::Control => Modifiers::CONTROL,
                Modifier::Alt => Modifiers::ALT,
                Modifier::Meta => Modifiers::META,
            })
        }),
        Input::Text { ref text } => type_text(devices, text, should_continue),
        Input::Paste { ref text } => {
            let text = String::from_utf8_lossy(text);
            if devices.paste(&text)? { Ok(()) } else { type_text(devices, &text, should_continue) }
        }
        Input::MarkClipboard {} => devices.mark_clipboard(),
        Input::ReleaseAll {} => devices.release_all(),
        _ => Ok(()),
    }
}
