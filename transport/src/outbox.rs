//! Messages waiting to be written. Sending never blocks, from any thread.

use std::{collections::VecDeque, sync::Arc};

use framewire_protocol::{Message, Problem, Stream};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Traffic, datagrams::DatagramSender, timeouts::CLOSE_TIMEOUT, traffic::Meter};

/// Only a peer that does not read reaches these. The bytes leave out updates, which its acks bound.
const MAX_QUEUED_MESSAGES: usize = 16_384;
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// A connection between relays carries the messages of many viewers, and its limits are so many times higher.
const PEER_LIMIT_FACTOR: usize = 64;
/// How far back a message looks for one to supersede.
const MAX_SUPERSEDE_DEPTH: usize = 256;
/// Where datagrams have to share a stream, further ones are dropped while this many wait.
const MAX_QUEUED_DATAGRAMS: usize = 64;

#[derive(Debug, Default)]
struct State {
    queues: [VecDeque<Message>; 2],
    /// The size of the queued messages, updates excluded.
    bytes: usize,
    /// The number of updates whose last part is queued.
    updates: usize,
    datagrams: usize,
    is_to_peer: bool,
    closed: Option<Problem>,
}

fn is_datagram(message: &Message) -> bool {
    matches!(message, Message::ChannelData { message } if message.is_datagram())
}

/// What a message adds to `bytes` and to `updates`.
fn queue_cost(message: &Message) -> (usize, usize) {
    match message {
        Message::Update { update } if !update.is_discard() => (0, update.is_last_part().into()),
        other => (other.heap_bytes(), 0),
    }
}

impl State {
    /// Returns whether all is still within the limits.
    fn push(&mut self, stream: usize, message: Message) -> bool {
        if is_datagram(&message) {
            if self.datagrams == MAX_QUEUED_DATAGRAMS {
                return true;
            }
            self.datagrams += 1;
        }
        let (bytes, updates) = queue_cost(&message);
        let queue = &mut self.queues[stream];
        let (depth, factor) = if self.is_to_peer { (0, PEER_LIMIT_FACTOR) } else { (MAX_SUPERSEDE_DEPTH, 1) };
        match queue.iter_mut().rev().take(depth).find(|older| message.supersedes(older)) {
            Some(older) => self.bytes -= std::mem::replace(older, message).heap_bytes(),
            None => queue.push_back(message),
        }
        self.bytes += bytes;
        self.updates += updates;
        queue.len() <= factor * MAX_QUEUED_MESSAGES && self.bytes <= factor * MAX_QUEUED_BYTES
    }

    fn pop(&mut self, stream: usize) -> Option<Message> {
        let message = self.queues[stream].pop_front()?;
        let (bytes, updates) = queue_cost(&message);
        self.bytes -= bytes;
        self.updates -= updates;
        self.datagrams -= usize::from(is_datagram(&message));
        Some(message)
    }
}

#[derive(Debug, Default)]
struct Outbox {
    state: Mutex<State>,
    ready: [Notify; 2],
    closed: Notify,
    /// `None` if the transport has only one stream, and no datagrams.
    datagrams: Option<Arc<DatagramSender>>,
    meter: Meter,
    /// Held by the task that writes to the network, for as long as it runs.
    writer: Arc<tokio::sync::Mutex<()>>,
}

/// The sending side of a connection.
#[derive(Clone, Debug)]
pub struct Sender(Arc<Outbox>);

impl Sender {
    pub(crate) fn for_one_stream() -> Self {
        Self(Arc::new(Outbox::default()))
    }

    pub(crate) fn for_quic(datagrams: Arc<DatagramSender>) -> Self {
        Self(Arc::new(Outbox { datagrams: Some(datagrams), ..Outbox::default() }))
    }

    /// After the connection has closed, this does nothing.
    pub fn send(&self, message: Message) {
        let datagrams = self.0.datagrams.as_ref();
        if is_datagram(&message) && datagrams.is_some_and(|datagrams| datagrams.send_unreliable(&message)) {
            return;
        }
        let stream = if datagrams.is_none() { Stream::Control } else { message.stream() } as usize;
        let mut state = self.0.state.lock();
        if state.closed.is_some() {
            return;
        }
        let is_within_limits = state.push(stream, message);
        drop(state);
        if is_within_limits {
            self.0.ready[stream].notify_one();
        } else {
            self.close(Problem::too_slow());
        }
    }

    /// The number of updates that are still queued.
    pub fn updates_waiting(&self) -> usize {
        self.0.state.lock().updates
    }

    /// The memory that the queued messages take, without updates' data.
    pub fn bytes_waiting(&self) -> usize {
        let state = self.0.state.lock();
        state.bytes + state.queues.iter().map(VecDeque::len).sum::<usize>() * size_of::<Message>()
    }

    pub(crate) fn raise_limits_for_peer(&self) {
        self.0.state.lock().is_to_peer = true;
    }

    /// For a connection in memory that stands for one on the network: what that one has carried so far.
    pub fn report_traffic(&self, traffic: Traffic) {
        self.0.meter.raise_to(traffic);
    }

    /// The bytes sent and received so far.
    pub fn traffic(&self) -> Traffic {
        self.0.meter.read()
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.0.meter
    }

    /// Tells the peer why, and closes. Queued messages are dropped.
    pub fn close(&self, problem: Problem) {
        self.shut_down(problem, true);
    }

    /// Waits until a closed connection has delivered its reason, or timed out.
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

    /// Closes after the queued messages have been written.
    pub fn finish(&self) {
        self.finish_with(Problem::lost("it was closed"));
    }

    /// Only this side learns of `problem`.
    pub(crate) fn finish_with(&self, problem: Problem) {
        let mut state = self.0.state.lock();
        if state.closed.is_none() {
            state.closed = Some(problem);
            self.notify_closed();
        }
    }

    pub(crate) fn shut_down(&self, problem: Problem, notify_peer: bool) {
        let mut state = self.0.state.lock();
        if state.closed.is_none() {
            *state = State { closed: Some(problem.clone()), ..State::default() };
            if notify_peer {
                state.push(Stream::Control as usize, Message::Problem { problem, fatal: true });
            }
            self.notify_closed();
        }
    }

    fn notify_closed(&self) {
        for ready in &self.0.ready {
            ready.notify_one();
        }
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
    pub(crate) async fn close_timed_out(&self) {
        self.closed().await;
        tokio::time::sleep(CLOSE_TIMEOUT).await;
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
