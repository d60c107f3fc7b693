//! A connection over a WebSocket, whichever library speaks it.

use std::{pin::pin, time::Duration};

use bytes::{Bytes, BytesMut};
use futures_util::{Sink, SinkExt, StreamExt, stream::BoxStream};
use tokio::time::timeout;

use crate::{
    Connection, Deframer, Message, Problem, Sender, Transport, connection, framing::append_head, message::Stream,
};

/// Proxies drop a WebSocket that has been silent for a minute.
const PING_AFTER: Duration = Duration::from_secs(20);
/// Data up to this long is copied behind its head, so that a keystroke is one packet.
const JOINED: usize = 16 << 10;

/// What is written to the socket.
#[derive(Debug)]
pub enum Frame {
    Data(Bytes),
    Ping,
    Close { code: u16, reason: String },
}

/// `incoming` gives the socket's binary messages, and ends when the socket does.
pub fn connection(
    outgoing: impl Sink<Frame, Error: Send> + Send + 'static,
    incoming: BoxStream<'static, Bytes>,
) -> Connection {
    let sender = Sender::new(true);
    let outbox = sender.clone();
    sender.spawn_writer(async move {
        tokio::select! {
            _ = write(outgoing, &outbox) => outbox.shut(Problem::lost("the WebSocket closed"), false),
            () = outbox.overdue() => {}
        }
    });
    let inbox = Inbox { incoming, deframer: Deframer::default() };
    Connection::new(sender, connection::Inbox::WebSocket(inbox), Transport::WebSocket)
}

async fn write<S: Sink<Frame>>(socket: S, outbox: &Sender) -> Result<(), S::Error> {
    let (mut socket, mut head) = (pin!(socket), BytesMut::new());
    loop {
        let message = match timeout(PING_AFTER, outbox.next(Stream::Control)).await {
            Ok(Some(message)) => message,
            Ok(None) => break,
            Err(_) => {
                socket.send(Frame::Ping).await?;
                continue;
            }
        };
        let mut data = append_head(&message, &mut head);
        if data.len() <= JOINED {
            head.extend_from_slice(&std::mem::take(&mut data));
        }
        socket.feed(Frame::Data(head.split().freeze())).await?;
        if !data.is_empty() {
            socket.feed(Frame::Data(data)).await?;
        }
        socket.flush().await?;
    }
    let problem = outbox.closed().await;
    let reason = problem.code().chars().take(30).collect();
    socket.send(Frame::Close { code: problem.close_code(), reason }).await
}

pub(crate) struct Inbox {
    incoming: BoxStream<'static, Bytes>,
    deframer: Deframer,
}

impl Inbox {
    pub(crate) async fn receive(&mut self) -> Result<Message, Problem> {
        loop {
            if let Some(message) = self.deframer.pop()? {
                return Ok(message);
            }
            self.deframer.push(&self.incoming.next().await.ok_or_else(|| Problem::lost("the WebSocket closed"))?);
        }
    }
}
