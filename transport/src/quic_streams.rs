//! Writes and reads messages on the two streams of a QUIC connection.

use std::time::Duration;

use bytes::BytesMut;
use framewire_protocol::{Deframer, Message, Problem, Stream, append_head, code};
use tokio::{task::coop::consume_budget, time::timeout};
use web_transport_quinn::{RecvStream, SendStream, Session};

use crate::{Sender, timeouts::CLOSE_TIMEOUT};

pub(crate) async fn close(session: &Session, problem: &Problem) {
    session.close(problem.close_code().into(), problem.code().as_bytes());
    _ = timeout(CLOSE_TIMEOUT, session.closed()).await;
    // The packet that says so leaves from another task, and the process may be about to exit.
    tokio::time::sleep(Duration::from_millis(2)).await;
}

/// Starts the writer task.
pub(crate) fn start(session: Session, streams: [(SendStream, RecvStream); 2]) -> (Sender, Inbox) {
    let [(control, control_in), (pictures, pictures_in)] = streams;
    _ = control.set_priority(1);
    let sender = Sender::for_quic(session.clone());
    let inbox = Inbox {
        streams: [control_in, pictures_in].map(|stream| (stream, Deframer::default())),
        pictures_ended: false,
        datagrams: Some(session.clone()),
    };
    _ = sender.meter().quic.set(quinn::Connection::clone(&session));
    let outbox = sender.clone();
    sender.spawn_writer(async move {
        let pictures = async {
            write(pictures, &outbox, Stream::Pictures).await;
            std::future::pending::<()>().await;
        };
        let control = async {
            let mut stream = write(control, &outbox, Stream::Control).await?;
            stream.finish().ok()?;
            stream.stopped().await.ok()
        };
        tokio::select! {
            biased;
            _ = control => {}
            () = pictures => {}
            () = outbox.close_timed_out() => {}
        }
        // The peer's reason may still be unread, and the reader will find the end after it.
        if quinn::Connection::close_reason(&session).is_some() {
            return;
        }
        outbox.shut_down(Problem::lost("it was closed"), false);
        close(&session, &outbox.closed().await).await;
    });
    (sender, inbox)
}

/// Returns the stream once the outbox has closed, unless it broke.
async fn write(mut stream: SendStream, outbox: &Sender, which: Stream) -> Option<SendStream> {
    let mut head = BytesMut::new();
    while let Some(message) = outbox.next(which).await {
        let data = append_head(&message, &mut head);
        stream.write_all_chunks(&mut [head.split().freeze(), data]).await.ok()?;
    }
    Some(stream)
}

pub(crate) struct Inbox {
    streams: [(RecvStream, Deframer); 2],
    pictures_ended: bool,
    /// `None` once reading them has failed. The reason comes on the control stream.
    datagrams: Option<Session>,
}

impl Inbox {
    pub(crate) async fn receive(&mut self, max_length: usize) -> Result<Message, Problem> {
        let [control, pictures] = &mut self.streams;
        loop {
            tokio::select! {
                biased;
                message = read(control, max_length) => return message,
                Some(datagram) = async { Some(self.datagrams.as_ref()?.read_datagram().await) } => match datagram {
                    Ok(datagram) => return parse_datagram(&datagram),
                    Err(_) => self.datagrams = None,
                },
                message = read(pictures, max_length), if !self.pictures_ended => match message {
                    // The reason comes on the control stream.
                    Err(problem) if problem.code() == code::CONNECTION_LOST => self.pictures_ended = true,
                    message => return message,
                },
            }
        }
    }
}

fn parse_datagram(datagram: &[u8]) -> Result<Message, Problem> {
    let mut deframer = Deframer::default();
    deframer.push(datagram);
    match deframer.pop_within(datagram.len())? {
        Some(Message::ChannelData { message }) if message.is_datagram() => Ok(Message::ChannelData { message }),
        _ => Err(Problem::violation("a datagram holds no message of an unreliable channel")),
    }
}

async fn read((stream, deframer): &mut (RecvStream, Deframer), max_length: usize) -> Result<Message, Problem> {
    loop {
        // A peer that floods must not starve the other tasks.
        consume_budget().await;
        if let Some(message) = deframer.pop_within(max_length)? {
            return Ok(message);
        }
        let chunk = stream.read_chunk(usize::MAX, true).await.map_err(Problem::lost)?;
        deframer.push(&chunk.ok_or_else(|| Problem::lost("it was closed"))?.bytes);
    }
}
