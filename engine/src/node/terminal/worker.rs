//! The terminal's thread. It throttles the shell's output to a share of the link's bandwidth and a share of a core.

use std::{
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, at, never, select, unbounded};
use framewire_capture::Environment;
use framewire_protocol::{PacedQueue, TerminalOutput};

use super::{emulator::Emulator, outlet::Outlet, shell::Shell};
use crate::{Input, Problem, code, node::reply::Reply, system_error};

const INITIAL_SIZE: (u32, u32) = (80, 24);
/// Only input is refused beyond this. Each other command answers something that this thread sent.
const MAX_QUEUED_COMMANDS: usize = 1024;
/// Idle time per unit of time spent parsing, which caps the thread's CPU share.
const IDLE_RATIO: u32 = 5;

enum Command {
    Connect(Option<Outlet>),
    /// The maximum bytes of scrollback, or `None` to stop sending.
    Attach(Option<u64>),
    Acked(u64),
    Apply(Vec<Input>, Reply),
}

/// The shell starts with the first viewer, and runs until the terminal is stopped or dropped.
pub(in crate::node) struct Terminal {
    commands: Sender<Command>,
    thread: JoinHandle<()>,
}

fn busy() -> Problem {
    Problem::new(code::INPUT_BUSY, "The program in the terminal is not reading its input.", "Wait until it does.")
}

impl Terminal {
    pub(in crate::node) fn start(environment: Environment) -> Result<Self, Problem> {
        let (commands, inbox) = unbounded();
        let start = Instant::now();
        let worker = TerminalWorker {
            environment,
            shell: None,
            has_started: false,
            emulator: Emulator::new(INITIAL_SIZE),
            outlet: None,
            is_sending: false,
            outgoing: PacedQueue::default(),
            idle_until: start,
            start,
        };
        let thread = thread::Builder::new().name("fw-terminal".into()).spawn(move || worker.run(&inbox));
        Ok(Self { commands, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    pub(in crate::node) fn connect(&self, outlet: Option<Outlet>) {
        _ = self.commands.send(Command::Connect(outlet));
    }

    pub(in crate::node) fn attach(&self, history: Option<u64>) {
        _ = self.commands.send(Command::Attach(history));
    }

    pub(in crate::node) fn acked(&self, bytes: u64) {
        _ = self.commands.send(Command::Acked(bytes));
    }

    pub(in crate::node) fn apply(&self, inputs: Vec<Input>, reply: Reply) {
        if self.commands.len() < MAX_QUEUED_COMMANDS {
            _ = self.commands.send(Command::Apply(inputs, reply));
        } else {
            reply.refuse(busy());
        }
    }

    /// Asks the thread to end, without waiting.
    pub(in crate::node) fn stop(self) -> JoinHandle<()> {
        self.thread
    }
}

struct TerminalWorker {
    environment: Environment,
    shell: Option<Shell>,
    has_started: bool,
    emulator: Emulator,
    outlet: Option<Outlet>,
    is_sending: bool,
    outgoing: PacedQueue,
    idle_until: Instant,
    start: Instant,
}

impl TerminalWorker {
    fn run(mut self, commands: &Receiver<Command>) {
        loop {
            let now = Instant::now();
            while let Some(outlet) = &self.outlet
                && let Some(output) = self.outgoing.pop(outlet.rate(), now - self.start)
            {
                outlet.send(output);
            }
            let is_idle = now < self.idle_until;
            let shell = self.shell.as_ref().filter(|_| !is_idle && self.outgoing.waiting_bytes() == 0);
            let output = shell.map_or_else(never, |shell| shell.output.clone());
            let due =
                self.outgoing.due().map(|due| self.start + due).into_iter().chain(is_idle.then_some(self.idle_until));
            select! {
                recv(commands) -> command => match command {
                    Ok(command) => self.handle(command),
                    Err(_) => return,
                },
                recv(output) -> bytes => match bytes {
                    Ok(bytes) => self.process_output(bytes),
                    Err(_) => self.announce_end(),
                },
                recv(due.min().map_or_else(never, at)) -> _ => {}
            }
        }
    }

    fn handle(&mut self, command: Command) {
        match command {
            Command::Connect(outlet) => {
                self.outlet = outlet;
                self.is_sending = false;
                self.outgoing = PacedQueue::default();
            }
            Command::Attach(None) => self.is_sending = false,
            Command::Attach(Some(history)) => {
                if !self.has_started {
                    self.start_shell();
                }
                // Current readers wait behind the snapshot, so its history is limited to half a second of bandwidth.
                let share =
                    self.outlet.as_ref().filter(|_| self.is_sending).map(|outlet| PacedQueue::share_of(outlet.rate()));
                let history = share.map_or(history, |share| history.min(share / 2));
                self.is_sending = true;
                self.queue(self.emulator.snapshot(history as usize), true);
            }
            Command::Acked(bytes) => self.outgoing.acked(bytes),
            Command::Apply(inputs, reply) => match self.apply_all(inputs) {
                Ok(()) => reply.confirm(),
                Err(problem) => reply.abort(problem),
            },
        }
    }

    fn apply_all(&mut self, inputs: Vec<Input>) -> Result<(), Problem> {
        for input in inputs {
            self.apply(input)?;
        }
        Ok(())
    }

    fn apply(&mut self, input: Input) -> Result<(), Problem> {
        match input {
            Input::TerminalKeys { bytes } => {
                // The key that restarts the shell is not typed into it.
                let has_ended = self.shell.as_mut().map_or(self.has_started, Shell::has_ended);
                if has_ended || !self.has_started {
                    self.start_shell();
                }
                if !has_ended && let Some(shell) = &self.shell {
                    shell.write(bytes).ok_or_else(busy)?;
                }
                Ok(())
            }
            Input::TerminalSize { columns, rows } if (columns, rows) != self.emulator.size() => {
                self.emulator.resize((columns, rows));
                if let Some(shell) = &self.shell {
                    shell.resize((columns, rows));
                }
                self.queue(Bytes::new(), false);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn start_shell(&mut self) {
        self.shell = None;
        self.has_started = true;
        match Shell::start(&self.environment, self.emulator.size()) {
            Ok(shell) => self.shell = Some(shell),
            Err(cause) => {
                self.print_notice(&format!("The shell does not start: {cause} Check SHELL; any key tries again."))
            }
        }
    }

    fn announce_end(&mut self) {
        self.shell = None;
        self.print_notice("The shell has ended. Any key starts a new one.");
    }

    fn print_notice(&mut self, notice: &str) {
        let notice = notice.replace(char::is_control, " ");
        self.process_output(format!("{}\r\n[{notice}]\r\n", self.emulator.reset_modes()).into());
    }

    fn process_output(&mut self, bytes: Bytes) {
        let began = Instant::now();
        let replies = self.emulator.process(&bytes);
        if !replies.is_empty()
            && let Some(shell) = &self.shell
        {
            _ = shell.write(replies.into());
        }
        self.queue(bytes, false);
        // Up to 5 ms of past idle time counts, so that a key's echo needs no timer.
        self.idle_until = self.idle_until.max(began - Duration::from_millis(5).min(began - self.start))
            + began.elapsed() * (IDLE_RATIO + 1);
    }

    fn queue(&mut self, bytes: Bytes, is_snapshot: bool) {
        if self.is_sending {
            for part in TerminalOutput::parts(bytes, self.emulator.size(), is_snapshot) {
                self.outgoing.push(part);
            }
        }
    }
}
