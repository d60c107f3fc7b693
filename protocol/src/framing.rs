//! Messages to a stream of bytes and back.

use bytes::{Buf, Bytes, BytesMut};

use crate::{
    Message, Problem, Update,
    field::{Field, peek_uint, put_bytes},
};

pub const MAX_MESSAGE_LENGTH: usize = 512 << 10;
const PACKET_PAYLOAD: u64 = 1400;
/// QUIC's, UDP's and IP's; those of TLS and TCP come to about the same.
const HEADERS: u64 = 56;

/// The approximate size of `payload` bytes on the wire.
pub fn with_headers(payload: u64) -> u64 {
    payload + (payload / PACKET_PAYLOAD + 1) * HEADERS
}

/// Appends one message, with its length.
pub fn append_frame(message: &Message, out: &mut BytesMut) {
    let mut body = BytesMut::new();
    message.put(&mut body);
    put_bytes(&body, out);
}

/// Appends a message to `out`, except for an update's data, which it returns: that is shared among viewers, not copied.
pub fn append_head(message: &Message, out: &mut BytesMut) -> Bytes {
    let Message::Update { update } = message else {
        append_frame(message, out);
        return Bytes::new();
    };
    let mut head = BytesMut::with_capacity(32);
    Message::Update { update: Update { data: Bytes::new(), ..*update } }.put(&mut head);
    // The data is the last field, so the last byte is its length of 0.
    head.truncate(head.len() - 1);
    (update.data.len() as u64).put(&mut head);
    ((head.len() + update.data.len()) as u64).put(out);
    out.extend_from_slice(&head);
    update.data.clone()
}

/// Reassembles messages from a stream of bytes.
#[derive(Debug, Default)]
pub struct Deframer {
    buffer: BytesMut,
}

impl Deframer {
    /// To bound the buffer, call [`Self::pop`] until it returns `None` before the next push.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub fn pop(&mut self) -> Result<Option<Message>, Problem> {
        self.pop_within(MAX_MESSAGE_LENGTH)
    }

    pub fn pop_within(&mut self, max_length: usize) -> Result<Option<Message>, Problem> {
        while let Some((length, prefix)) = peek_uint(&self.buffer).map_err(Problem::violation)? {
            if !(1..=max_length as u64).contains(&length) {
                return Err(Problem::violation(format_args!("a message claims {length} bytes, not 1 to {max_length}")));
            }
            if self.buffer.len() < prefix + length as usize {
                break;
            }
            self.buffer.advance(prefix);
            let mut body = self.buffer.split_to(length as usize).freeze();
            if let Some(message) = Message::get(body.get_u8(), &mut body).map_err(Problem::violation)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }
}
