//! Writes and reads messages on the two streams and in the datagrams of a QUIC connection.

use std::{sync::Arc, time::Duration};

use bytes::BytesMut;
use framewire_protocol::{BlockReceiver, Deframer, Message, Problem, Route, Stream, append_head, code};
use tokio::{
    task::coop::consume_budget,
    time::{Instant, sleep_until, timeout},
};
use web_transport_quinn::{RecvStream, SendStream, Session};

use crate::{Sender, datagrams::DatagramSender, timeouts::CLOSE_TIMEOUT};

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
    let datagram_sender = Arc::new(DatagramSender::new(session.clone()));
    let sender = Sender::for_quic(datagram_sender.clone());
    let inbox = Inbox {
        streams: [control_in, pictures_in].map(|stream| (stream, Deframer::default())),
        pictures_ended: false,
        datagrams: Some(session.clone()),
        blocks: None,
        takes_block_acks: false,
        last_shard_at: Instant::now(),
        sender: sender.clone(),
        datagram_sender: datagram_sender.clone(),
    };
    _ = sender.meter().quic.set(quinn::Connection::clone(&session));
    let outbox = sender.clone();
    sender.spawn_writer(async move {
        let pictures = async {
            write(pictures, &outbox, Stream::Pictures, |message| datagram_sender.protect(message)).await;
            std::future::pending::<()>().await;
        };
        let control = async {
            let mut stream = write(control, &outbox, Stream::Control, |message| message).await?;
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
async fn write(
    mut stream: SendStream,
    outbox: &Sender,
    which: Stream,
    prepare: impl Fn(Message) -> Message,
) -> Option<SendStream> {
    let mut head = BytesMut::new();
    while let Some(message) = outbox.next(which).await {
        let data = append_head(&prepare(message), &mut head);
        stream.write_all_chunks(&mut [head.split().freeze(), data]).await.ok()?;
    }
    Some(stream)
}

pub(crate) struct Inbox {
    streams: [(RecvStream, Deframer); 2],
    pictures_ended: bool,
    /// `None` once reading them has failed. The reason comes on the control stream.
    datagrams: Option<Session>,
    /// `None` unless the peer may send updates.
    blocks: Option<BlockReceiver>,
    /// The peer may be sent updates.
    takes_block_acks: bool,
    /// Or when the last marker came.
    last_shard_at: Instant,
    sender: Sender,
    datagram_sender: Arc<DatagramSender>,
}

impl Inbox {
    /// A peer that sends updates is told at the next `receive` that it may send blocks.
    pub(crate) fn expect(&mut self, peer: Route) {
        match peer {
            Route::Node | Route::ToViewer => _ = self.blocks.get_or_insert_default(),
            Route::Viewer | Route::ToNode => self.takes_block_acks = true,
            Route::Peer => {}
        }
    }

    pub(crate) async fn receive(&mut self, max_length: usize) -> Result<Message, Problem> {
        loop {
            if let Some(blocks) = &mut self.blocks {
                let next = blocks.pop()?;
                blocks.take_acks().into_iter().for_each(|ack| self.sender.send(ack));
                if let Some(message) = next {
                    return Ok(message);
                }
            }
            let Some((message, from)) = self.read_any(max_length).await? else { continue };
            if matches!(message, Message::Shard { .. } | Message::BlockMarker { .. }) {
                self.last_shard_at = Instant::now();
            }
            match (message, &mut self.blocks) {
                (Message::BlockAck { delivered, block, missing }, _) if self.takes_block_acks => {
                    let shards = self.datagram_sender.on_block_ack(delivered, block, missing);
                    shards.into_iter().for_each(|shard| self.sender.send(shard));
                }
                (Message::Shard { shard }, Some(blocks)) => blocks.on_shard(shard)?,
                (message, Some(blocks)) if from == Some(Stream::Pictures) => blocks.on_stream_message(message)?,
                (message, _) => return Ok(message),
            }
        }
    }

    /// Waits for one event. For a message, also returns its stream, unless it was a datagram.
    async fn read_any(&mut self, max_length: usize) -> Result<Option<(Message, Option<Stream>)>, Problem> {
        let [control, pictures] = &mut self.streams;
        let may_read_pictures = !self.pictures_ended && self.blocks.as_ref().is_none_or(BlockReceiver::has_room);
        let shard_timeout = async {
            let blocks = self.blocks.as_mut().filter(|blocks| blocks.awaits_shards())?;
            sleep_until(self.last_shard_at + BlockReceiver::SHARD_TIMEOUT).await;
            Some(blocks)
        };
        tokio::select! {
            biased;
            message = read(control, max_length) => return Ok(Some((message?, Some(Stream::Control)))),
            Some(datagram) = async { Some(self.datagrams.as_ref()?.read_datagram().await) } => match datagram {
                Ok(datagram) => return Ok(Some((parse_datagram(&datagram)?, None))),
                Err(_) => self.datagrams = None,
            },
            message = read(pictures, max_length), if may_read_pictures => match message {
                // The reason comes on the control stream.
                Err(problem) if problem.code() == code::CONNECTION_LOST => self.pictures_ended = true,
                message => return Ok(Some((message?, Some(Stream::Pictures)))),
            },
            Some(blocks) = shard_timeout => blocks.request_missing(),
        }
        Ok(None)
    }
}

fn parse_datagram(datagram: &[u8]) -> Result<Message, Problem> {
    let mut deframer = Deframer::default();
    deframer.push(datagram);
    match deframer.pop_within(datagram.len())? {
        Some(Message::ChannelData { message }) if message.is_datagram() => Ok(Message::ChannelData { message }),
        Some(shard @ Message::Shard { .. }) => Ok(shard),
        _ => Err(Problem::violation("a datagram holds neither a shard nor a message of an unreliable channel")),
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
