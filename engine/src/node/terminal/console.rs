//! The terminal's thread. It reads the shell no faster than a share of the link carries, and a share of a core can follow.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, at, never, select, unbounded};
use framewire_capture::Environment;
use framewire_transport::{Message, TerminalOutput, Trickle};

use super::{emulator::Emulator, shell::Shell};
use crate::{
    Input, Problem, code,
    node::{control::Reply, uplink::Uplink},
    system_error,
};

const FIRST_SIZE: (u32, u32) = (80, 24);
/// Only input is refused beyond so many. The other orders are each an answer to something that this thread sent.
const MOST_ORDERS: usize = 1024;
/// For each moment spent on output, it rests so many.
const REST: u32 = 5;

enum Order {
    Connect(Option<Arc<Uplink>>),
    /// With the most bytes of scrollback; `None` to stop sending.
    Attach(Option<u64>),
    Acked(u64),
    Apply(Vec<Input>, Reply),
}

/// Its shell starts with the first viewer, and runs until this is stopped or dropped.
pub(in crate::node) struct Terminal {
    orders: Sender<Order>,
    thread: JoinHandle<()>,
}

fn busy() -> Problem {
    Problem::new(code::INPUT_BUSY, "The program in the terminal is not reading its input.", "Wait until it does.")
}

impl Terminal {
    pub(in crate::node) fn start(environment: Environment) -> Result<Self, Problem> {
        let (orders, inbox) = unbounded();
        let start = Instant::now();
        let (shell, has_started, out, is_sending, trickle) = Default::default();
        let emulator = Emulator::new(FIRST_SIZE);
        let console =
            Console { environment, shell, has_started, emulator, out, is_sending, trickle, rested_at: start, start };
        let thread = thread::Builder::new().name("fw-terminal".into()).spawn(move || console.run(&inbox));
        Ok(Self { orders, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    pub(in crate::node) fn connect(&self, out: Option<Arc<Uplink>>) {
        _ = self.orders.send(Order::Connect(out));
    }

    pub(in crate::node) fn attach(&self, history: Option<u64>) {
        _ = self.orders.send(Order::Attach(history));
    }

    pub(in crate::node) fn acked(&self, bytes: u64) {
        _ = self.orders.send(Order::Acked(bytes));
    }

    pub(in crate::node) fn apply(&self, inputs: Vec<Input>, reply: Reply) {
        match self.orders.len() < MOST_ORDERS {
            true => _ = self.orders.send(Order::Apply(inputs, reply)),
            false => reply.refuse(busy()),
        }
    }

    /// Asks it to end.
    pub(in crate::node) fn stop(self) -> JoinHandle<()> {
        self.thread
    }
}

struct Console {
    environment: Environment,
    shell: Option<Shell>,
    has_started: bool,
    emulator: Emulator,
    out: Option<Arc<Uplink>>,
    is_sending: bool,
    trickle: Trickle,
    rested_at: Instant,
    start: Instant,
}

impl Console {
    fn run(mut self, orders: &Receiver<Order>) {
        loop {
            let now = Instant::now();
            while let Some(out) = &self.out
                && let Some(output) = self.trickle.pop(out.rate(), now - self.start)
            {
                out.send(Message::Terminal { output });
            }
            let is_resting = now < self.rested_at;
            let shell = self.shell.as_ref().filter(|_| !is_resting && self.trickle.waiting_bytes() == 0);
            let output = shell.map_or_else(never, |shell| shell.output.clone());
            let due =
                self.trickle.due().map(|due| self.start + due).into_iter().chain(is_resting.then_some(self.rested_at));
            select! {
                recv(orders) -> order => match order {
                    Ok(order) => self.obey(order),
                    Err(_) => return,
                },
                recv(output) -> bytes => match bytes {
                    Ok(bytes) => self.show(bytes),
                    Err(_) => self.announce_end(),
                },
                recv(due.min().map_or_else(never, at)) -> _ => {}
            }
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Connect(out) => (self.out, self.is_sending, self.trickle) = (out, false, Trickle::default()),
            Order::Attach(None) => self.is_sending = false,
            Order::Attach(Some(history)) => {
                if !self.has_started {
                    self.start_shell();
                }
                // Those who are reading already wait behind it.
                let share = self.out.as_ref().filter(|_| self.is_sending).map(|out| Trickle::share_of(out.rate()));
                let history = share.map_or(history, |share| history.min(share / 2));
                self.is_sending = true;
                self.queue(self.emulator.snapshot(history as usize), true);
            }
            Order::Acked(bytes) => self.trickle.acked(bytes),
            Order::Apply(inputs, reply) => match inputs.into_iter().try_for_each(|input| self.apply(input)) {
                Ok(()) => reply.confirm(),
                Err(problem) => reply.break_off(problem),
            },
        }
    }

    fn apply(&mut self, input: Input) -> Result<(), Problem> {
        match input {
            Input::TerminalKeys { bytes } => {
                // The key that starts a shell again is not typed into it.
                let has_ended = self.shell.as_mut().map_or(self.has_started, Shell::has_ended);
                if has_ended || !self.has_started {
                    self.start_shell();
                }
                self.shell
                    .iter()
                    .filter(|_| !has_ended)
                    .try_for_each(|shell| shell.write(bytes.clone()).ok_or_else(busy))
            }
            Input::TerminalSize { columns, rows } if (columns, rows) != self.emulator.size() => {
                self.emulator.resize((columns, rows));
                self.shell.iter().for_each(|shell| shell.resize((columns, rows)));
                self.queue(Bytes::new(), false);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn start_shell(&mut self) {
        (self.shell, self.has_started) = (None, true);
        match Shell::start(&self.environment, self.emulator.size()) {
            Ok(shell) => self.shell = Some(shell),
            Err(cause) => self.say(&format!("The shell does not start: {cause} Check SHELL; any key tries again.")),
        }
    }

    fn announce_end(&mut self) {
        self.shell = None;
        self.say("The shell has ended. Any key starts a new one.");
    }

    fn say(&mut self, sentence: &str) {
        let sentence = sentence.replace(char::is_control, " ");
        self.show(format!("{}\r\n[{sentence}]\r\n", self.emulator.recovery()).into());
    }

    fn show(&mut self, bytes: Bytes) {
        let began = Instant::now();
        let answers = self.emulator.process(&bytes);
        self.shell.iter().filter(|_| !answers.is_empty()).for_each(|shell| _ = shell.write(answers.clone().into()));
        self.queue(bytes, false);
        // A key's echo costs too little to be worth a timer.
        self.rested_at =
            self.rested_at.max(began - Duration::from_millis(5).min(began - self.start)) + began.elapsed() * (REST + 1);
    }

    fn queue(&mut self, bytes: Bytes, is_snapshot: bool) {
        if self.is_sending {
            TerminalOutput::parts(bytes, self.emulator.size(), is_snapshot).for_each(|part| self.trickle.push(part));
        }
    }
}
