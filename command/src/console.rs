//! The process's stdout and stderr. A command that ends by itself writes to them directly. One that serves hands each
//! line to a thread, so that a reader who has stopped reading (Ctrl-S, a full pipe) stops nothing else.

use std::{
    collections::VecDeque,
    io::{self, Write},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

/// Per stream. Beyond this, the oldest lines are dropped.
const MAX_QUEUED_BYTES: usize = 1 << 20;
/// How long an exiting process waits for its output to be read.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) static STDOUT: Stream = Stream::new("stdout", |bytes| io::stdout().write_all(bytes));
pub(crate) static STDERR: Stream = Stream::new("stderr", |bytes| io::stderr().write_all(bytes));

struct State {
    is_detached: bool,
    is_writing: bool,
    queue: VecDeque<Vec<u8>>,
    queued_bytes: usize,
    dropped: u64,
    /// The first write error, other than a closed pipe.
    error: Option<io::Error>,
}

pub(crate) struct Stream {
    name: &'static str,
    write: fn(&[u8]) -> io::Result<()>,
    state: Mutex<State>,
    changed: Condvar,
}

impl Stream {
    const fn new(name: &'static str, write: fn(&[u8]) -> io::Result<()>) -> Self {
        let state = State {
            is_detached: false,
            is_writing: false,
            queue: VecDeque::new(),
            queued_bytes: 0,
            dropped: 0,
            error: None,
        };
        Self { name, write, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Makes `send` non-blocking. If the thread cannot be started, `send` keeps blocking.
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
        while state.queued_bytes > MAX_QUEUED_BYTES
            && let Some(earliest) = state.queue.pop_front()
        {
            state.queued_bytes -= earliest.len();
            state.dropped += 1;
        }
        state.queued_bytes += bytes.len();
        state.queue.push_back(bytes);
        self.changed.notify_all();
    }

    /// Returns the error's text if this is the stream's first error.
    fn write_now(&self, bytes: &[u8]) -> Option<String> {
        let error = (self.write)(bytes).err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)?;
        let first = &mut self.state.lock().error;
        if first.is_some() {
            return None;
        }
        Some(first.insert(error).to_string())
    }

    fn run(&self) {
        loop {
            let mut state = self.state.lock();
            state.is_writing = false;
            self.changed.notify_all();
            self.changed.wait_while(&mut state, |state| state.queue.is_empty());
            let bytes = state.queue.pop_front().unwrap_or_default();
            state.queued_bytes -= bytes.len();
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

    /// Waits up to `FLUSH_TIMEOUT` for queued lines. Fails if a direct write has failed.
    pub(crate) fn finish(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        let is_busy = |state: &mut State| state.is_writing || !state.queue.is_empty();
        self.changed.wait_while_until(&mut state, is_busy, Instant::now() + FLUSH_TIMEOUT);
        // A detached stream has warned already, and its failure did not stop the work.
        match state.error.take() {
            Some(error) if !state.is_detached => Err(error),
            _ => Ok(()),
        }
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes.into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
