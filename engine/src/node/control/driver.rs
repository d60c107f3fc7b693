//! The thread that applies the holder's input to the desktop, in order.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use framewire_capture::{
    self as capture, Monitor, Source,
    input::{self, Hands, Modifier},
};
use framewire_transport::{Button, HOLD_PERIOD, Input, Modifiers};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Reply;
use crate::{Problem, code, system_error};

/// The relay limits how fast they come, and so what they weigh.
const MOST_WAITING: usize = 1024;
/// A viewer that has missed so many of its periods is taken to have died with its keys down.
const MOST_MISSED_HOLDS: u32 = 3;
/// How long the input that a holder sent before it left may go on.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) type Monitors = Arc<[(u32, Monitor)]>;

#[derive(Clone, Copy, Default)]
struct Turn {
    /// Counts the times that control has ended.
    number: u64,
    /// Until when the input of the turn before is still applied.
    drains_until: Option<Instant>,
}

impl Turn {
    fn is_draining(self, job: &Job) -> bool {
        job.turn + 1 == self.number && self.drains_until.is_some_and(|until| Instant::now() < until)
    }

    fn admits(self, job: &Job) -> bool {
        job.turn == self.number || self.is_draining(job)
    }
}

struct Job {
    inputs: Vec<Input>,
    monitors: Monitors,
    turn: u64,
    reply: Reply,
}

impl Job {
    fn is_only_motion(&self) -> bool {
        self.reply.id == 0
            && matches!(self.inputs[..], [Input::Move { .. }] | [Input::Modifiers { .. }, Input::Move { .. }])
    }

    /// A viewer that sends Hold with a press goes on sending it every `KEY_HOLD_PERIOD`.
    fn asks_for_lease(&self) -> bool {
        matches!(self.inputs[..], [.., Input::Hold {}])
            && self.inputs.iter().any(|input| matches!(input, Input::Key { is_down: true, .. }))
    }
}

enum Order {
    Apply(Job),
    /// At the turn.
    Look,
    Reopen,
}

pub(super) struct Driver {
    orders: Sender<Order>,
    turn: Arc<Mutex<Turn>>,
    pub(super) detects_copies: bool,
    thread: JoinHandle<()>,
}

fn unavailable(error: capture::Error) -> Problem {
    Problem::new(
        if error.lacks_key { code::KEY_UNAVAILABLE } else { code::DEVICE_UNAVAILABLE },
        error.message,
        error.hint,
    )
}

/// Whether an input names a key and a place that there are.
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
        Input::Key { key, code: place, is_down: true } if !input::is_key(key, place) => {
            let hint = "Give one character, or a browser's name for it, such as Enter or ArrowLeft.";
            Err(Problem::invalid(format!("There is no key {key:?}."), hint))
        }
        _ => Ok(()),
    }
}

impl Driver {
    /// Fails if the source takes no input.
    pub(super) async fn start(source: Arc<dyn Source>) -> Result<Self, Problem> {
        let ((orders, inbox), (report, opened), turn) =
            (bounded(MOST_WAITING), oneshot::channel(), Arc::<Mutex<Turn>>::default());
        let theirs = turn.clone();
        let thread = thread::Builder::new().name("fw-input".into()).spawn(move || {
            let mut worker = Worker { source, hands: None, turn: theirs, seen_turn: 0 };
            _ = report.send(worker.hands().map(|hands| hands.detects_copies()));
            worker.run(&inbox);
        });
        let thread = thread.map_err(|error| system_error("start a thread", error))?;
        let opened = opened.await.map_err(|error| system_error("open the desktop for input", error))?;
        Ok(Self { orders, turn, detects_copies: opened.map_err(unavailable)?, thread })
    }

    pub(super) fn apply(&self, inputs: Vec<Input>, monitors: Monitors, reply: Reply) {
        let job = Job { inputs, monitors, turn: self.turn.lock().number, reply };
        if let Err(Order::Apply(job)) = self.orders.try_send(Order::Apply(job)).map_err(|error| error.into_inner()) {
            if job.reply.id == 0 && job.inputs.iter().any(Input::is_release) {
                self.end_turn();
            }
            let hint = "Wait until the desktop has caught up.";
            job.reply.refuse(Problem::new(code::INPUT_BUSY, "The desktop is behind with its input.", hint));
        }
    }

    /// Stops what is being typed, drops what waits, and lets go of all keys and buttons.
    pub(super) fn end_turn(&self) {
        self.next_turn(None);
    }

    /// The same, once what waits has been applied.
    pub(super) fn drain_turn(&self) {
        self.next_turn(Some(Instant::now() + DRAIN_TIMEOUT));
    }

    /// Someone else has control.
    pub(super) fn stop_draining(&self) {
        self.turn.lock().drains_until = None;
    }

    fn next_turn(&self, drains_until: Option<Instant>) {
        let mut turn = self.turn.lock();
        *turn = Turn { number: turn.number + 1, drains_until };
        // With the queue full it is about to look in any case.
        _ = self.orders.try_send(Order::Look);
    }

    /// The desktop was lost, and the one that comes back needs a new way in.
    pub(super) fn reopen(&self) {
        _ = self.orders.try_send(Order::Reopen);
    }

    /// Asks it to end.
    pub(super) fn stop(self) -> JoinHandle<()> {
        self.end_turn();
        self.thread
    }
}

struct Worker {
    source: Arc<dyn Source>,
    hands: Option<Hands>,
    turn: Arc<Mutex<Turn>>,
    seen_turn: u64,
}

impl Worker {
    fn hands(&mut self) -> Result<&mut Hands, capture::Error> {
        let hands = self.hands.take().map_or_else(|| self.source.injector().map(Hands::new), Ok)?;
        Ok(self.hands.insert(hands))
    }

    /// After a failure the desktop is opened anew.
    fn with_open_hands(&mut self, act: impl FnOnce(&mut Hands) -> Result<(), capture::Error>) {
        if let Some(hands) = &mut self.hands
            && let Err(error) = act(hands).and(hands.flush())
        {
            tracing::debug!("the desktop's input failed: {error}");
            self.hands = None;
        }
    }

    /// Meanwhile it lets go of what a silent viewer holds.
    fn receive(&mut self, inbox: &Receiver<Order>) -> Result<Order, RecvTimeoutError> {
        if self.seen_turn != self.turn.lock().number {
            return inbox.recv_timeout(Duration::ZERO);
        }
        let Some(hands) = self.hands.as_ref().filter(|hands| hands.holds_anything()) else { return Ok(inbox.recv()?) };
        let deadline = Instant::now() + HOLD_PERIOD * MOST_MISSED_HOLDS;
        if let Some(expiry) = hands.lease_expires_at().filter(|&expiry| expiry < deadline) {
            match inbox.recv_deadline(expiry) {
                Err(RecvTimeoutError::Timeout) => self.with_open_hands(Hands::expire_lease),
                order => return order,
            }
        }
        inbox.recv_deadline(deadline).inspect_err(|_| self.with_open_hands(Hands::release_all))
    }

    fn run(&mut self, inbox: &Receiver<Order>) {
        let mut next = None;
        loop {
            let order = next.take().map_or_else(|| self.receive(inbox), Ok);
            let turn = *self.turn.lock();
            if self.seen_turn != turn.number && !matches!(&order, Ok(Order::Apply(job)) if turn.is_draining(job)) {
                self.seen_turn = turn.number;
                self.with_open_hands(Hands::end_turn);
            }
            match order {
                Ok(Order::Apply(job)) => {
                    next = job.is_only_motion().then(|| inbox.try_recv().ok()).flatten();
                    if !matches!(&next, Some(Order::Apply(newer)) if newer.is_only_motion() && newer.inputs.len() >= job.inputs.len())
                    {
                        self.carry_out(job);
                    }
                }
                Ok(Order::Reopen) => self.hands = None,
                Ok(Order::Look) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn carry_out(&mut self, job: Job) {
        let turn = self.turn.clone();
        let ended =
            || Problem::new(code::NOT_IN_CONTROL, "Control ended before the input was applied.", "Take it again.");
        let is_over = || !turn.lock().admits(&job);
        let hands = match if is_over() { Err(ended()) } else { self.hands().map_err(unavailable) } {
            Ok(hands) => hands,
            Err(problem) => return job.reply.refuse(problem),
        };
        let mut is_cut = false;
        let mut goes_on = || {
            is_cut = is_cut || is_over();
            !is_cut
        };
        let applied = apply_all(hands, &job, &mut goes_on);
        match applied.and(hands.flush()) {
            Ok(()) if is_cut => job.reply.break_off(ended()),
            Ok(()) => job.reply.confirm(),
            Err(error) => {
                self.hands.take_if(|_| !error.lacks_key);
                job.reply.break_off(unavailable(error));
            }
        }
    }
}

fn apply_all(hands: &mut Hands, job: &Job, goes_on: &mut dyn FnMut() -> bool) -> Result<(), capture::Error> {
    for input in &job.inputs {
        if !goes_on() {
            return Ok(());
        }
        if let Input::PasteUnlessCopied { text } = input
            && !hands.has_copied()?
        {
            return apply(hands, &Input::Paste { text: text.clone() }, &job.monitors, goes_on);
        }
        apply(hands, input, &job.monitors, goes_on)?;
    }
    if job.asks_for_lease() {
        hands.lease_last_key()?;
    }
    hands.renew_lease()
}

fn apply(
    hands: &mut Hands,
    input: &Input,
    monitors: &Monitors,
    goes_on: &mut dyn FnMut() -> bool,
) -> Result<(), capture::Error> {
    let mut type_text = |hands: &mut Hands, text: &str| {
        text.replace("\r\n", "\n")
            .chars()
            .take_while(|_| goes_on())
            .try_for_each(|character| hands.type_character(character))
    };
    match *input {
        Input::Move { monitor, x, y } => monitors
            .iter()
            .filter(|(id, _)| *id == monitor)
            .try_for_each(|(_, monitor)| hands.move_pointer(monitor, x, y)),
        Input::Button { button, is_down } => {
            let button = match button {
                Button::Middle => input::Button::Middle,
                Button::Right => input::Button::Right,
                Button::Back => input::Button::Back,
                Button::Forward => input::Button::Forward,
                _ => input::Button::Left,
            };
            hands.button(button, is_down)
        }
        Input::Scroll { right, down } => hands.scroll(right, down),
        Input::Key { ref key, ref code, is_down } => hands.key(key, code, is_down),
        Input::Modifiers { held } => hands.set_modifiers(|modifier| {
            held.contains(match modifier {
                Modifier::Shift => Modifiers::SHIFT,
                Modifier::Control => Modifiers::CONTROL,
                Modifier::Alt => Modifiers::ALT,
                Modifier::Meta => Modifiers::META,
            })
        }),
        Input::Text { ref text } => type_text(hands, text),
        Input::Paste { ref text } => {
            let text = String::from_utf8_lossy(text);
            if hands.paste(&text)? { Ok(()) } else { type_text(hands, &text) }
        }
        Input::MarkClipboard {} => hands.mark_clipboard(),
        Input::ReleaseAll {} => hands.release_all(),
        _ => Ok(()),
    }
}
