//! The router's messages for a node's recorder.
//!
//! Waking the recorder's task costs a tenth of what a keystroke does. So it takes small updates several at a time, as a
//! viewer acks them.

use framewire_protocol::{MAX_DEFERRABLE_LENGTH, MAX_DEFERRED_ACKS, Message};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// It has no limit of its own: acks bound the updates and the channels, and the recorder never waits for the disk.
#[derive(Default)]
pub(crate) struct RecorderQueue {
    /// Each with the time that it was sent.
    messages: Mutex<Vec<(Instant, Message)>>,
    ready: Notify,
}

impl RecorderQueue {
    pub(crate) fn push(&self, message: Message) {
        let is_small = matches!(&message, Message::Update { update } if update.data.len() <= MAX_DEFERRABLE_LENGTH);
        let mut messages = self.messages.lock();
        messages.push((Instant::now(), message));
        if !is_small || messages.len() > MAX_DEFERRED_ACKS {
            self.ready.notify_one();
        }
    }

    /// Wakes the recorder if anything waits.
    pub(crate) fn flush(&self) {
        if !self.messages.lock().is_empty() {
            self.ready.notify_one();
        }
    }

    pub(crate) async fn ready(&self) {
        self.ready.notified().await;
    }

    pub(crate) fn take(&self) -> Vec<(Instant, Message)> {
        std::mem::take(&mut self.messages.lock())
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
}
