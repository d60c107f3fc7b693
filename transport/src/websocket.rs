//! A connection over a WebSocket, whichever library speaks it.

use std::{pin::pin, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use futures_util::{Sink, SinkExt, StreamExt, stream::BoxStream};
use tokio::{
    sync::Mutex,
    task::coop::consume_budget,
    time::{Instant, MissedTickBehavior, interval, timeout_at},
};

use crate::{
    Connection, Deframer, Message, Problem, Sender, Transport, connection, framing::append_head, message::Stream,
};

/// The most bytes in one of the socket's own messages.
pub const LONGEST_FRAME: usize = 128 << 10;
/// TCP does not notice a peer that has vanished, and proxies drop a silent socket.
const PING_PERIOD: Duration = Duration::from_secs(4);
/// Data up to this long is copied behind its head, so that a keystroke is one packet.
const JOINED: usize = 16 << 10;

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

/// `incoming` gives the socket's binary messages, an empty one for a ping or a pong, and `None` for all else.
pub fn connection(
    outgoing: impl Sink<Frame, Error: Send> + Send + 'static,
    incoming: BoxStream<'static, Option<Bytes>>,
    side: Side,
) -> Connection {
    let sender = Sender::new(true);
    let incoming = Arc::new(Mutex::new(incoming));
    let (outbox, unread) = (sender.clone(), incoming.clone());
    sender.spawn_writer(async move {
        let to_the_end = async {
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
            () = to_the_end => {}
            () = outbox.overdue() => {}
        }
    });
    let patience = if side == Side::Relay { crate::quic::LONG_SILENCE } else { crate::quic::SHORT_SILENCE };
    let inbox =
        Inbox { incoming, deframer: Deframer::default(), patience, heard_at: Instant::now(), sender: sender.clone() };
    Connection::new(sender, connection::Inbox::WebSocket(inbox), Transport::WebSocket)
}

async fn write<S: Sink<Frame>>(socket: S, outbox: &Sender, side: Side) -> Result<(), S::Error> {
    let (mut socket, mut head) = (pin!(socket), BytesMut::new());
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
        if data.len() <= JOINED {
            head.extend_from_slice(&std::mem::take(&mut data));
        }
        for mut bytes in [head.split().freeze(), data] {
            while !bytes.is_empty() {
                socket.feed(Frame::Data(bytes.split_to(bytes.len().min(LONGEST_FRAME)))).await?;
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
    patience: Duration,
    /// Kept here, since a caller may drop `receive` and call it anew any number of times.
    heard_at: Instant,
    sender: Sender,
}

impl Inbox {
    pub(crate) async fn receive(&mut self, longest: usize) -> Result<Message, Problem> {
        loop {
            consume_budget().await;
            if let Some(message) = self.deframer.pop_within(longest)? {
                return Ok(message);
            }
            let mut incoming = self.incoming.lock().await;
            let next = timeout_at(self.heard_at + self.patience, incoming.next())
                .await
                .map_err(|_| Problem::lost("timed out"))?;
            let bytes = next.flatten().ok_or_else(|| Problem::lost("the WebSocket closed"))?;
            self.heard_at = Instant::now();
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
        let (incoming, patience) =
            (Arc::new(Mutex::new(futures_util::stream::pending().boxed())), Duration::from_millis(200));
        let mut inbox = Inbox {
            incoming,
            deframer: Deframer::default(),
            patience,
            heard_at: Instant::now(),
            sender: Sender::new(true),
        };
        for _ in 0..100 {
            if let Ok(outcome) = tokio::time::timeout(patience / 10, inbox.receive(100)).await {
                return assert_eq!(outcome.unwrap_err().code(), crate::code::CONNECTION_LOST);
            }
        }
        panic!("it waits for ever");
    }
}
