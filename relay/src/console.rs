//! The process's stdout and stderr. A command that ends by itself writes to them directly. One that serves hands each line to
//! a thread, so that a reader who has stopped reading (Ctrl-S, a full pipe) stops nothing else.

use std::{
    collections::VecDeque,
    io::{self, Write},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

/// For each stream. Beyond it, the earliest lines are dropped.
const MAX_WAITING_BYTES: usize = 1 << 20;
/// How long an ending process waits for its reader.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) static STDOUT: Output = Output::new("stdout", |bytes| io::stdout().write_all(bytes));
pub(crate) static STDERR: Output = Output::new("stderr", |bytes| io::stderr().write_all(bytes));

struct State {
    is_detached: bool,
    is_writing: bool,
    waiting: VecDeque<Vec<u8>>,
    waiting_bytes: usize,
    dropped: u64,
    /// The first, other than a closed pipe.
    error: Option<io::Error>,
}

pub(crate) struct Output {
    name: &'static str,
    write: fn(&[u8]) -> io::Result<()>,
    state: Mutex<State>,
    changed: Condvar,
}

impl Output {
    const fn new(name: &'static str, write: fn(&[u8]) -> io::Result<()>) -> Self {
        let state = State {
            is_detached: false,
            is_writing: false,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            dropped: 0,
            error: None,
        };
        Self { name, write, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// From now on `send` never blocks. If no thread can be started, it still does.
    pub(crate) fn detach(&'static self) {
        let thread = std::thread::Builder::new().name(format!("fw-{}", self.name)).spawn(|| self.run());
        self.state.lock().is_detached = thread.is_ok();
    }

    pub(crate) fn send(&self, bytes: Vec<u8>) {
        let mut state = self.state.lock();
        if !state.is_detached {
            drop(state);
            self.write_now(&bytes);
            return;
        }
        while state.waiting_bytes > MAX_WAITING_BYTES
            && let Some(earliest) = state.waiting.pop_front()
        {
            state.waiting_bytes -= earliest.len();
            state.dropped += 1;
        }
        state.waiting_bytes += bytes.len();
        state.waiting.push_back(bytes);
        self.changed.notify_all();
    }

    /// Returns the error as text if it is the first.
    fn write_now(&self, bytes: &[u8]) -> Option<String> {
        let error = (self.write)(bytes).err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)?;
        let first = &mut self.state.lock().error;
        first.is_none().then(|| first.insert(error).to_string())
    }

    fn run(&self) {
        loop {
            let mut state = self.state.lock();
            state.is_writing = false;
            self.changed.notify_all();
            self.changed.wait_while(&mut state, |state| state.waiting.is_empty());
            let bytes = state.waiting.pop_front().unwrap_or_default();
            state.waiting_bytes -= bytes.len();
            state.is_writing = true;
            let dropped = std::mem::take(&mut state.dropped);
            drop(state);
            if let Some(error) = self.write_now(&bytes) {
                STDERR.send(format!("warning: {} cannot be written: {error}.\n", self.name).into());
            }
            if dropped > 0 {
                STDERR.send(format!("warning: nobody read {}, so {dropped} lines were dropped.\n", self.name).into());
            }
        }
    }

    /// Waits a little for what is queued. Fails if a direct write has failed.
    pub(crate) fn finish(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        let is_busy = |state: &mut State| state.is_writing || !state.waiting.is_empty();
        self.changed.wait_while_until(&mut state, is_busy, Instant::now() + FLUSH_TIMEOUT);
        // A detached stream has warned already, and its failure did not stop the work.
        match state.error.take() {
            Some(error) if !state.is_detached => Err(error),
            _ => Ok(()),
        }
    }
}

impl Write for &Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes.into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
