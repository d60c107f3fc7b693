//! The thread that applies the holder's input to the desktop, in order.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use framewire_capture::{
    self as capture, Monitor, Source,
    input::{self, Hands, Modifier},
};
use framewire_transport::{Button, HOLD_PERIOD, Input, Modifiers};
use tokio::sync::oneshot;

use super::Reply;
use crate::{Problem, code, system_error};

/// The relay limits how fast they come, and so what they weigh.
const MOST_WAITING: usize = 1024;
/// A viewer that has missed so many of its periods is taken to have died with its keys down.
const MOST_MISSED_HOLDS: u32 = 3;

pub(super) type Monitors = Arc<[(u32, Monitor)]>;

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
}

enum Order {
    Apply(Job),
    /// At the turn.
    Look,
    Reopen,
}

pub(super) struct Driver {
    orders: Sender<Order>,
    /// Counts the times that control has ended.
    turn: Arc<AtomicU64>,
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
            (bounded(MOST_WAITING), oneshot::channel(), Arc::<AtomicU64>::default());
        let theirs = turn.clone();
        let thread = thread::Builder::new().name("fw-input".into()).spawn(move || {
            let mut worker = Worker { source, hands: None, turn: theirs, seen_turn: 0 };
            _ = report.send(worker.hands().map(drop));
            worker.run(&inbox);
        });
        let thread = thread.map_err(|error| system_error("start a thread", error))?;
        opened.await.map_err(|error| system_error("open the desktop for input", error))?.map_err(unavailable)?;
        Ok(Self { orders, turn, thread })
    }

    pub(super) fn apply(&self, inputs: Vec<Input>, monitors: Monitors, reply: Reply) {
        let job = Job { inputs, monitors, turn: self.turn.load(SeqCst), reply };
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
        self.turn.fetch_add(1, SeqCst);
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
    turn: Arc<AtomicU64>,
    seen_turn: u64,
}

impl Worker {
    fn hands(&mut self) -> Result<&mut Hands, capture::Error> {
        let hands = self.hands.take().map_or_else(|| self.source.injector().map(Hands::new), Ok)?;
        Ok(self.hands.insert(hands))
    }

    fn run(&mut self, inbox: &Receiver<Order>) {
        let mut next = None;
        loop {
            let order = match next.take() {
                Some(order) => Ok(order),
                None if self.hands.as_ref().is_some_and(Hands::holds_anything) => {
                    inbox.recv_timeout(HOLD_PERIOD * MOST_MISSED_HOLDS)
                }
                None => inbox.recv().map_err(Into::into),
            };
            let turn = self.turn.load(SeqCst);
            if std::mem::replace(&mut self.seen_turn, turn) != turn || order.is_err() {
                self.hands.take_if(|hands| hands.holds_anything() && hands.release_all().and(hands.flush()).is_err());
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
        let is_over = || turn.load(SeqCst) != job.turn;
        let hands = match if is_over() { Err(ended()) } else { self.hands().map_err(unavailable) } {
            Ok(hands) => hands,
            Err(problem) => return job.reply.refuse(problem),
        };
        let mut is_cut = false;
        let mut goes_on = || {
            is_cut = is_cut || is_over();
            !is_cut
        };
        let applied = job
            .inputs
            .iter()
            .try_for_each(|input| if goes_on() { apply(hands, input, &job.monitors, &mut goes_on) } else { Ok(()) });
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
        Input::ReleaseAll {} => hands.release_all(),
        _ => Ok(()),
    }
}
