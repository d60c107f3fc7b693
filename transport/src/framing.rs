//! Messages to a stream of bytes and back.

use bytes::{Buf, Bytes, BytesMut};

use crate::{
    Message, Problem, Update,
    field::{Field, peek_uint, put_bytes},
};

pub const LONGEST_MESSAGE: usize = 512 << 10;

/// Appends one message, with its length.
pub fn append_frame(message: &Message, out: &mut BytesMut) {
    let mut body = BytesMut::new();
    message.put(&mut body);
    put_bytes(&body, out);
}

/// Appends a message to `out`, except for an update's data, which it returns: that is shared among viewers, not copied.
pub(crate) fn append_head(message: &Message, out: &mut BytesMut) -> Bytes {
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

/// Takes bytes in any pieces, and gives whole messages.
#[derive(Debug, Default)]
pub struct Deframer {
    buffer: BytesMut,
}

impl Deframer {
    /// Call [`Self::pop`] until it gives `None` before the next push, and no more than a message and a push is held.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub fn pop(&mut self) -> Result<Option<Message>, Problem> {
        self.pop_within(LONGEST_MESSAGE)
    }

    pub(crate) fn pop_within(&mut self, longest: usize) -> Result<Option<Message>, Problem> {
        while let Some((length, prefix)) = peek_uint(&self.buffer).map_err(Problem::violation)? {
            if !(1..=longest as u64).contains(&length) {
                return Err(Problem::violation(format_args!("a message claims {length} bytes, not 1 to {longest}")));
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
