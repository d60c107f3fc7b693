//! Messages waiting to be written. Sending never blocks, from any thread.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Message, Problem, Traffic, message::Stream, traffic::Meter};

/// How long a closing connection may take to deliver its reason.
pub(crate) const FAREWELL: Duration = Duration::from_secs(1);
/// Only a peer that does not read reaches these. The bytes leave out updates, which its acks bound.
const MOST_WAITING: usize = 16_384;
const MOST_WAITING_BYTES: usize = 4 << 20;
/// How far back a message looks for one to supersede.
const LOOK_BACK: usize = 256;

#[derive(Debug, Default)]
struct State {
    queues: [VecDeque<Message>; 2],
    /// Of all but updates.
    bytes: usize,
    /// Those whose last part is waiting.
    updates: usize,
    closed: Option<Problem>,
}

/// What a message adds to `bytes` and to `updates`.
fn weigh(message: &Message) -> (usize, usize) {
    match message {
        Message::Update { update } => (0, update.is_last_part().into()),
        other => (other.heap_bytes(), 0),
    }
}

impl State {
    /// Returns whether all is still within the limits.
    fn push(&mut self, stream: usize, message: Message) -> bool {
        let ((bytes, updates), queue) = (weigh(&message), &mut self.queues[stream]);
        match queue.iter_mut().rev().take(LOOK_BACK).find(|older| message.supersedes(older)) {
            Some(older) => self.bytes -= std::mem::replace(older, message).heap_bytes(),
            None => queue.push_back(message),
        }
        (self.bytes, self.updates) = (self.bytes + bytes, self.updates + updates);
        queue.len() <= MOST_WAITING && self.bytes <= MOST_WAITING_BYTES
    }

    fn pop(&mut self, stream: usize) -> Option<Message> {
        let message = self.queues[stream].pop_front()?;
        let (bytes, updates) = weigh(&message);
        (self.bytes, self.updates) = (self.bytes - bytes, self.updates - updates);
        Some(message)
    }
}

#[derive(Debug, Default)]
struct Outbox {
    state: Mutex<State>,
    ready: [Notify; 2],
    closed: Notify,
    one_stream: bool,
    meter: Meter,
    /// Held by the task that writes to the network, for as long as it runs.
    writer: Arc<tokio::sync::Mutex<()>>,
}

/// The sending side of a connection.
#[derive(Clone, Debug)]
pub struct Sender(Arc<Outbox>);

impl Sender {
    pub(crate) fn new(one_stream: bool) -> Self {
        Self(Arc::new(Outbox { one_stream, ..Outbox::default() }))
    }

    /// After the connection has closed, this does nothing.
    pub fn send(&self, message: Message) {
        let stream = if self.0.one_stream { Stream::Control } else { message.stream() } as usize;
        let mut state = self.0.state.lock();
        if state.closed.is_some() {
            return;
        }
        let is_within_limits = state.push(stream, message);
        drop(state);
        if is_within_limits { self.0.ready[stream].notify_one() } else { self.close(Problem::too_slow()) }
    }

    /// How many updates have not left yet.
    pub fn updates_waiting(&self) -> usize {
        self.0.state.lock().updates
    }

    /// So far, both ways.
    pub fn traffic(&self) -> Traffic {
        self.0.meter.read()
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.0.meter
    }

    /// Tells the peer why, and closes. What has not left yet is dropped.
    pub fn close(&self, problem: Problem) {
        self.shut(problem, true);
    }

    /// Waits until a closed connection has delivered its last words, or given up.
    pub async fn finished(&self) {
        drop(self.0.writer.lock().await);
    }

    /// Runs the task that writes this outbox to the network.
    pub(crate) fn spawn_writer(&self, writer: impl Future<Output = ()> + Send + 'static) {
        let running = self.0.writer.clone().try_lock_owned();
        tokio::spawn(async move {
            writer.await;
            drop(running);
        });
    }

    /// Closes once all that waits has left.
    pub fn finish(&self) {
        let mut state = self.0.state.lock();
        if state.closed.is_none() {
            state.closed = Some(Problem::lost("it was closed"));
            self.notify_closed();
        }
    }

    pub(crate) fn shut(&self, problem: Problem, tell: bool) {
        let mut state = self.0.state.lock();
        if state.closed.is_none() {
            *state = State { closed: Some(problem.clone()), ..State::default() };
            if tell {
                state.push(Stream::Control as usize, Message::Problem { problem, fatal: true });
            }
            self.notify_closed();
        }
    }

    fn notify_closed(&self) {
        self.0.ready.iter().for_each(Notify::notify_one);
        self.0.closed.notify_waiters();
    }

    /// Waits until this side has closed the connection, and says why it did.
    pub(crate) async fn closed(&self) -> Problem {
        loop {
            let notified = self.0.closed.notified();
            if let Some(problem) = self.0.state.lock().closed.clone() {
                return problem;
            }
            notified.await;
        }
    }

    /// Waits until the connection has been closing for too long.
    pub(crate) async fn overdue(&self) {
        self.closed().await;
        tokio::time::sleep(FAREWELL).await;
    }

    /// The next message for a stream; `None` once the connection has closed and none is left.
    pub(crate) async fn next(&self, stream: Stream) -> Option<Message> {
        loop {
            {
                let mut state = self.0.state.lock();
                let message = state.pop(stream as usize);
                if message.is_some() || state.closed.is_some() {
                    return message;
                }
            }
            self.0.ready[stream as usize].notified().await;
        }
    }
}
