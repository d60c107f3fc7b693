//! Applies the holder's input to the desktop, in order, on the input thread.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use framewire_capture::{
    self as capture, ErrorKind, Monitor, Source,
    input::{self, ClipboardEntry, CopyListener, InputState, Modifier},
};
use framewire_protocol::{Button, HOLD_PERIOD, Input, Modifiers, builtin::MAX_VALUE_LENGTH, capability};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::secret_entry::{SecretEntry, type_secret};
use crate::{
    Problem, code,
    node::{
        input_tap::{InputTap, Observed},
        reply::Reply,
        secrets::Secrets,
    },
};

/// After this many periods without a Hold, the viewer is presumed gone, and its keys are released.
const MAX_MISSED_HOLDS: u32 = 3;

pub(super) type Monitors = Arc<[(u32, Monitor)]>;

#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    /// Counts the times that control has ended.
    pub(super) number: u64,
    /// Counts the times that the queued input was dropped: when control ended, or a release did not fit in the queue.
    pub(super) generation: u64,
    /// The deadline for applying the previous turn's input.
    pub(super) drains_until: Option<Instant>,
}

impl Turn {
    fn is_draining(self, batch: &InputBatch) -> bool {
        batch.generation + 1 == self.generation && self.drains_until.is_some_and(|until| Instant::now() < until)
    }

    fn admits(self, batch: &InputBatch) -> bool {
        batch.generation == self.generation || self.is_draining(batch)
    }
}

pub(super) struct InputBatch {
    pub(super) inputs: Vec<Input>,
    pub(super) monitors: Monitors,
    pub(super) generation: u64,
    pub(super) reply: Reply,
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

pub(super) enum Command {
    Apply(InputBatch),
    /// Wakes the thread, so that it notices that a turn has ended.
    CheckTurn,
    Reopen,
    /// A job for the turn of this number.
    Run(u64, Job, oneshot::Sender<Result<(), Problem>>),
}

/// What a built-in channel's task has the input thread do.
pub(in crate::node) enum Job {
    FollowClipboard(CopyListener),
    Paste(ClipboardEntry),
    TypeSecret {
        name: String,
        value: String,
        entry: SecretEntry,
    },
    /// Nothing, after all earlier input.
    Flush,
}

/// What input is applied with.
struct Context<'a> {
    monitors: &'a Monitors,
    /// `None` unless teaching is allowed.
    report: Option<&'a dyn Fn(Observed<'_>)>,
    should_continue: &'a mut dyn FnMut() -> bool,
}

/// The error's message can quote a page, which can repeat a secret that was typed into it.
pub(in crate::node) fn unavailable(error: capture::Error, secrets: &Secrets) -> Problem {
    let code = match error.kind {
        ErrorKind::Failed => code::DEVICE_UNAVAILABLE,
        ErrorKind::MissingKey => code::KEY_UNAVAILABLE,
        ErrorKind::Refused => code::NOT_ALLOWED,
        ErrorKind::Invalid => code::INVALID_ARGUMENT,
        ErrorKind::NotLoaded => code::NAVIGATION_FAILED,
    };
    Problem::new(code, secrets.shorten(&error.message, MAX_VALUE_LENGTH), error.hint)
}

pub(super) fn control_ended() -> Problem {
    Problem::new(code::NOT_IN_CONTROL, "Control ended before the input was applied.", "Take it again.")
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

pub(super) struct InputWorker {
    source: Arc<dyn Source>,
    tap: Arc<InputTap>,
    secrets: Arc<Secrets>,
    devices: Option<InputState>,
    turn: Arc<Mutex<Turn>>,
    seen_turn: Turn,
    /// The holder's, which a reopened injector gets too.
    copy_listener: Option<CopyListener>,
    /// `None` unless only a part of the desktop is shared.
    confinement: Option<Confinement>,
}

/// Where the holder last put the pointer. Someone at the desktop may have moved it off the shared part since.
#[derive(Default)]
struct Confinement {
    last_move: Option<Input>,
}

impl Confinement {
    /// Puts the pointer back before a press or a turn of the wheel.
    fn prepare(&mut self, devices: &mut InputState, input: &Input, cx: &mut Context<'_>) -> Result<(), capture::Error> {
        match input {
            Input::Move { .. } => self.last_move = Some(input.clone()),
            Input::MoveBy { .. } => return Err(capture::Error::no_relative_motion()),
            Input::Button { is_down: true, .. } | Input::Scroll { .. } => {
                let Some(last_move) = self.last_move.as_ref().filter(|last| check(last, cx.monitors).is_ok()) else {
                    return Err(capture::Error::refused(
                        "The pointer may be outside what is shared.",
                        "Move it first.",
                    ));
                };
                apply(devices, last_move, cx)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl InputWorker {
    pub(super) fn new(
        source: Arc<dyn Source>,
        tap: Arc<InputTap>,
        secrets: Arc<Secrets>,
        turn: Arc<Mutex<Turn>>,
    ) -> Self {
        let confinement = source.is_partial().then(Confinement::default);
        Self { source, tap, secrets, devices: None, turn, seen_turn: Turn::default(), copy_listener: None, confinement }
    }

    /// Opens the injector, and returns the names of its capabilities.
    pub(super) fn open(&mut self, needs_clipboard: bool) -> Result<Vec<&'static str>, capture::Error> {
        let is_confined = self.confinement.is_some();
        let injector = self.devices()?.0.injector();
        if needs_clipboard && !injector.shares_clipboard() {
            return Err(capture::Error { kind: ErrorKind::Failed, ..capture::Error::no_clipboard() });
        }
        let all = [
            (capability::COPY_DETECTION, injector.detects_copies()),
            (capability::RELATIVE_MOTION, injector.has_relative_motion() && !is_confined),
        ];
        Ok(all.into_iter().filter_map(|(name, has)| has.then_some(name)).collect())
    }

    fn devices(&mut self) -> Result<(&mut InputState, Option<&mut Confinement>), capture::Error> {
        let devices = match self.devices.take() {
            Some(devices) => devices,
            None => {
                let mut injector = self.source.injector()?;
                if let Some(listener) = &self.copy_listener {
                    injector.follow_clipboard(listener.clone())?;
                }
                InputState::new(injector).with_browser(self.source.browser())
            }
        };
        Ok((self.devices.insert(devices), self.confinement.as_mut()))
    }

    fn run_job(&mut self, job: Job) -> Result<(), capture::Error> {
        let (source, turn, number) = (self.source.clone(), self.turn.clone(), self.seen_turn.number);
        let tap = self.tap.clone();
        let (devices, _) = self.devices()?;
        match job {
            Job::TypeSecret { name, value, entry } => {
                tap.report(number, Observed::Secret(&name, &value));
                type_secret(&*source, devices, &value, entry, &|| turn.lock().number == number)
            }
            Job::Flush => Ok(()),
            Job::FollowClipboard(listener) => {
                devices.injector().follow_clipboard(listener.clone())?;
                self.copy_listener = Some(listener);
                Ok(())
            }
            Job::Paste(entry) => {
                tap.report(number, Observed::Paste(&entry.text));
                devices.paste(&entry).and(devices.flush())
            }
        }
    }

    /// After a failure, the next input reopens the injector.
    fn on_error(&mut self, error: capture::Error) -> Problem {
        if error.kind == ErrorKind::Failed {
            self.devices = None;
        }
        unavailable(error, &self.secrets)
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
        if self.seen_turn.generation != self.turn.lock().generation {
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

    pub(super) fn run(&mut self, inbox: &Receiver<Command>) {
        let mut next = None;
        loop {
            let command = match next.take() {
                Some(command) => Ok(command),
                None => self.receive(inbox),
            };
            let turn = *self.turn.lock();
            if self.seen_turn.generation != turn.generation
                && !matches!(&command, Ok(Command::Apply(batch)) if turn.is_draining(batch))
            {
                if self.seen_turn.number == turn.number {
                    self.with_open_devices(InputState::release_all);
                } else {
                    self.copy_listener = None;
                    self.with_open_devices(InputState::end_turn);
                }
                self.seen_turn = turn;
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
                Ok(Command::Run(number, _, reply)) if number != turn.number => _ = reply.send(Err(control_ended())),
                Ok(Command::Run(_, job, reply)) => {
                    _ = reply.send(self.run_job(job).map_err(|error| self.on_error(error)))
                }
                Ok(Command::Reopen) => self.devices = None,
                Ok(Command::CheckTurn) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn apply_batch(&mut self, batch: InputBatch) {
        let (turn, tap, number) = (self.turn.clone(), self.tap.clone(), self.seen_turn.number);
        let is_over = || !turn.lock().admits(&batch);
        if is_over() {
            return batch.reply.refuse(control_ended());
        }
        let (devices, confinement) = match self.devices() {
            Ok(devices) => devices,
            Err(error) => return batch.reply.refuse(unavailable(error, &self.secrets)),
        };
        let mut is_interrupted = false;
        let mut should_continue = || {
            is_interrupted = is_interrupted || is_over();
            !is_interrupted
        };
        let report: &dyn Fn(Observed<'_>) = &|observed| tap.report(number, observed);
        let report = tap.0.get().map(|_| report);
        let mut cx = Context { monitors: &batch.monitors, report, should_continue: &mut should_continue };
        let applied = apply_all(devices, confinement, &batch, &mut cx);
        match applied.and(devices.flush()) {
            Ok(()) if is_interrupted => batch.reply.abort(control_ended()),
            Ok(()) => batch.reply.confirm(),
            Err(error) => batch.reply.abort(self.on_error(error)),
        }
    }
}

fn apply_all(
    devices: &mut InputState,
    mut confinement: Option<&mut Confinement>,
    batch: &InputBatch,
    cx: &mut Context<'_>,
) -> Result<(), capture::Error> {
    for input in &batch.inputs {
        if !(cx.should_continue)() {
            return Ok(());
        }
        if let Some(confinement) = &mut confinement {
            confinement.prepare(devices, input, cx)?;
        }
        if let Input::PasteUnlessCopied { text } = input
            && !devices.has_copied()?
        {
            return apply(devices, &Input::Paste { text: text.clone() }, cx);
        }
        apply(devices, input, cx)?;
    }
    if batch.asks_for_lease() {
        devices.lease_last_key()?;
    }
    devices.renew_lease()
}

/// An observer looks at the desktop, which has to have all earlier input by then.
fn report(devices: &mut InputState, observed: Observed<'_>, cx: &Context<'_>) -> Result<(), capture::Error> {
    if let Some(report) = cx.report {
        devices.flush()?;
        report(observed);
    }
    Ok(())
}

fn type_text(
    devices: &mut InputState,
    text: &str,
    is_pasted: bool,
    cx: &mut Context<'_>,
) -> Result<(), capture::Error> {
    for character in text.replace("\r\n", "\n").chars() {
        if !(cx.should_continue)() {
            break;
        }
        if !is_pasted {
            report(devices, Observed::Character(character), cx)?;
        }
        devices.type_character(character)?;
    }
    Ok(())
}

fn apply(devices: &mut InputState, input: &Input, cx: &mut Context<'_>) -> Result<(), capture::Error> {
    if !matches!(input, Input::Move { .. } | Input::Text { .. } | Input::Paste { .. }) {
        report(devices, Observed::Input(input), cx)?;
    }
    match *input {
        Input::Move { monitor, x, y } => {
            for (_, monitor) in cx.monitors.iter().filter(|(id, _)| *id == monitor) {
                let (left, top) = (monitor.x.saturating_add_unsigned(x), monitor.y.saturating_add_unsigned(y));
                report(devices, Observed::Move(left, top), cx)?;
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
        Input::MoveBy { right, down } => devices.injector().move_by(right, down),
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
        Input::Text { ref text } => type_text(devices, text, false, cx),
        Input::Paste { ref text } => {
            let text = String::from_utf8_lossy(text);
            report(devices, Observed::Paste(&text), cx)?;
            if devices.paste(&ClipboardEntry::from_text(&text))? { Ok(()) } else { type_text(devices, &text, true, cx) }
        }
        Input::MarkClipboard {} => devices.mark_clipboard(),
        Input::ReleaseAll {} => devices.release_all(),
        _ => Ok(()),
    }
}
