//! The router's messages for a node's recorder.
//!
//! Waking the recorder's task costs a tenth of what a keystroke does. So it takes small updates several at a time, as a
//! viewer acks them.

use framewire_protocol::{MAX_DEFERRABLE_LENGTH, MAX_DEFERRED_ACKS, Message};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// The memory that the waiting messages may take. It leaves out updates, which the recorder's acks bound.
const MAX_QUEUED_BYTES: usize = 16 << 20;

#[derive(Default)]
struct Queued {
    /// Each with the time that it was sent.
    messages: Vec<(Instant, Message)>,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct RecorderQueue {
    queued: Mutex<Queued>,
    ready: Notify,
}

impl RecorderQueue {
    /// Queues the message in any case, and returns whether the queue is still within its limit.
    pub(crate) fn push(&self, message: Message) -> bool {
        let (is_small, bytes) = match &message {
            Message::Update { update } => (update.data.len() <= MAX_DEFERRABLE_LENGTH, 0),
            other => (false, size_of::<Message>() + other.heap_bytes()),
        };
        let mut queued = self.queued.lock();
        queued.messages.push((Instant::now(), message));
        queued.bytes += bytes;
        if !is_small || queued.messages.len() > MAX_DEFERRED_ACKS {
            self.ready.notify_one();
        }
        queued.bytes <= MAX_QUEUED_BYTES
    }

    /// Wakes the recorder if anything waits.
    pub(crate) fn flush(&self) {
        if !self.queued.lock().messages.is_empty() {
            self.ready.notify_one();
        }
    }

    pub(crate) async fn ready(&self) {
        self.ready.notified().await;
    }

    pub(crate) fn take(&self) -> Vec<(Instant, Message)> {
        std::mem::take(&mut *self.queued.lock()).messages
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use framewire_protocol::Update;

    use super::*;

    #[tokio::test]
    async fn small_updates_wake_the_recorder_together() {
        let queue = RecorderQueue::default();
        let mut batches = Vec::new();
        for length in [20, 20, 20, 20, 20, 5000, 20] {
            let update = Update { lane: 0, monitor: 0, flags: 0, age: 0, data: vec![0; length].into() };
            queue.push(Message::Update { update });
            if tokio::time::timeout(Duration::ZERO, queue.ready()).await.is_ok() {
                batches.push(queue.take().len());
            }
        }
        assert_eq!(batches, [4, 2]);
        queue.flush();
        queue.ready().await;
        assert_eq!(queue.take().len(), 1);
    }

    #[test]
    fn messages_that_are_not_acked_reach_a_limit_and_are_all_kept() {
        let queue = RecorderQueue::default();
        let info = || Message::LaneInfo { lane: 0, monitor: 0, preset: "x".repeat(1 << 20), encoder: String::new() };
        assert_eq!((0..20).take_while(|_| queue.push(info())).count(), 15);
        assert_eq!(queue.take().len(), 16);
        assert!(queue.push(info()));
    }
}
