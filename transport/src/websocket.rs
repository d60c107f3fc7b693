//! Writes and reads messages on a WebSocket, independent of the WebSocket library.

use std::{pin::pin, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use framewire_protocol::{Deframer, Message, Problem, Stream, append_head};
use futures_util::{Sink, SinkExt, StreamExt, stream::BoxStream};
use tokio::{
    sync::Mutex,
    task::coop::consume_budget,
    time::{Instant, MissedTickBehavior, interval, timeout_at},
};

use crate::{
    Sender,
    timeouts::{NODE_IDLE_TIMEOUT, VIEWER_IDLE_TIMEOUT},
};

/// The maximum length of one WebSocket message.
pub const MAX_FRAME_LENGTH: usize = 128 << 10;
/// TCP does not notice a peer that has vanished, and proxies drop a silent socket.
const PING_PERIOD: Duration = Duration::from_secs(4);
/// Data up to this long is copied behind its head, so that a keystroke is one packet.
const MAX_COALESCED_LENGTH: usize = 16 << 10;

/// What is written to the socket.
#[derive(Debug)]
pub enum Frame {
    Data(Bytes),
    Ping,
    Close { code: u16, reason: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    Relay,
}

/// Starts the writer task.
pub(crate) fn start(
    outgoing: impl Sink<Frame, Error: Send> + Send + 'static,
    incoming: BoxStream<'static, Option<Bytes>>,
    side: Side,
) -> (Sender, Inbox) {
    let sender = Sender::for_one_stream();
    let incoming = Arc::new(Mutex::new(incoming));
    let outbox = sender.clone();
    let unread = incoming.clone();
    sender.spawn_writer(async move {
        let write_and_drain = async {
            if write(outgoing, &outbox, side).await.is_ok() && side == Side::Relay {
                // Closing with anything unread resets the connection, and the peer would lose the reason.
                let mut unread = unread.lock().await;
                while unread.next().await.flatten().is_some() {
                    consume_budget().await;
                }
            }
        };
        // A failed write is left for the reader to find, after the peer's reason.
        tokio::select! {
            () = write_and_drain => {}
            () = outbox.close_timed_out() => {}
        }
    });
    let idle_timeout = if side == Side::Relay { NODE_IDLE_TIMEOUT } else { VIEWER_IDLE_TIMEOUT };
    let inbox = Inbox {
        incoming,
        deframer: Deframer::default(),
        idle_timeout,
        received_at: Instant::now(),
        sender: sender.clone(),
    };
    (sender, inbox)
}

async fn write<S: Sink<Frame>>(socket: S, outbox: &Sender, side: Side) -> Result<(), S::Error> {
    let mut socket = pin!(socket);
    let mut head = BytesMut::new();
    let mut pings = interval(PING_PERIOD);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    pings.reset();
    loop {
        let message = tokio::select! {
            message = outbox.next(Stream::Control) => message,
            _ = pings.tick(), if side == Side::Relay => {
                outbox.meter().count_sent(0);
                socket.send(Frame::Ping).await?;
                continue;
            }
        };
        let Some(message) = message else { break };
        let mut data = append_head(&message, &mut head);
        outbox.meter().count_sent(head.len() + data.len());
        if data.len() <= MAX_COALESCED_LENGTH {
            head.extend_from_slice(&std::mem::take(&mut data));
        }
        for mut bytes in [head.split().freeze(), data] {
            while !bytes.is_empty() {
                socket.feed(Frame::Data(bytes.split_to(bytes.len().min(MAX_FRAME_LENGTH)))).await?;
            }
        }
        socket.flush().await?;
    }
    let problem = outbox.closed().await;
    let reason = problem.code().chars().take(30).collect();
    socket.send(Frame::Close { code: problem.close_code(), reason }).await
}

pub(crate) struct Inbox {
    incoming: Arc<Mutex<BoxStream<'static, Option<Bytes>>>>,
    deframer: Deframer,
    idle_timeout: Duration,
    /// Kept here, since a caller may drop `receive` and call it anew any number of times.
    received_at: Instant,
    sender: Sender,
}

impl Inbox {
    pub(crate) async fn receive(&mut self, max_length: usize) -> Result<Message, Problem> {
        loop {
            consume_budget().await;
            if let Some(message) = self.deframer.pop_within(max_length)? {
                return Ok(message);
            }
            let mut incoming = self.incoming.lock().await;
            let next = timeout_at(self.received_at + self.idle_timeout, incoming.next())
                .await
                .map_err(|_| Problem::lost("timed out"))?;
            let bytes = next.flatten().ok_or_else(|| Problem::lost("the WebSocket closed"))?;
            self.received_at = Instant::now();
            self.sender.meter().count_received(bytes.len());
            self.deframer.push(&bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn silence_is_noticed_by_a_caller_that_keeps_dropping_its_wait() {
        let incoming = Arc::new(Mutex::new(futures_util::stream::pending().boxed()));
        let idle_timeout = Duration::from_millis(200);
        let mut inbox = Inbox {
            incoming,
            deframer: Deframer::default(),
            idle_timeout,
            received_at: Instant::now(),
            sender: Sender::for_one_stream(),
        };
        for _ in 0..100 {
            if let Ok(outcome) = tokio::time::timeout(idle_timeout / 10, inbox.receive(100)).await {
                return assert_eq!(outcome.unwrap_err().code(), framewire_protocol::code::CONNECTION_LOST);
            }
        }
        panic!("it waits for ever");
    }
}
