//! The node's own link to the relay, which all its lanes share. It is often narrower than the viewers' links.

use std::time::{Duration, Instant};

use framewire_protocol::{Ack, Message, Update, Window};
use framewire_transport::{Sender, Transport};
use parking_lot::{Mutex, MutexGuard};

/// A lane that others have passed over for this long may send although the link is full, so that it does not starve.
const STARVATION_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Uplink {
    sender: Sender,
    /// `None` for a relay in this process.
    window: Option<Mutex<Window>>,
    /// Keeps two lanes from interleaving the parts of their updates: the relay limits the number of incomplete updates.
    send_lock: Mutex<()>,
    sent_at: Mutex<Instant>,
    start: Instant,
}

impl Uplink {
    pub(super) fn new(sender: Sender, transport: Transport) -> Self {
        Self {
            sender,
            window: (transport != Transport::Memory).then(Mutex::default),
            send_lock: Mutex::default(),
            sent_at: Mutex::new(Instant::now()),
            start: Instant::now(),
        }
    }

    /// The window, and the time on its clock.
    fn window(&self) -> Option<(MutexGuard<'_, Window>, Duration)> {
        Some((self.window.as_ref()?.lock(), self.start.elapsed()))
    }

    pub(super) fn send(&self, message: Message) {
        self.sender.send(message);
    }

    pub(super) fn send_update(&self, update: Update) {
        let _guard = self.send_lock.lock();
        *self.sent_at.lock() = Instant::now();
        if let Some((mut window, now)) = self.window() {
            window.sent(update.monitor, update.data.len() as u64, Duration::ZERO, now);
        }
        for part in update.into_parts() {
            self.sender.send(part);
        }
    }

    /// Returns whether the window was full before this ack.
    pub(super) fn acked(&self, monitor: u32, count: u32) -> bool {
        let Some((mut window, now)) = self.window() else { return false };
        let was_full = window.capacity(Duration::ZERO).updates == 0;
        window.acked(Ack { monitor, count, ..Ack::default() }, now);
        was_full
    }

    /// Notes how long a heartbeat took to be answered.
    pub(super) fn observe_round_trip(&self, round_trip: Duration) {
        if let Some((mut window, now)) = self.window()
            && window.is_idle()
        {
            window.observe_round_trip(round_trip, now);
        }
    }

    pub(super) fn round_trip(&self) -> Duration {
        self.window.as_ref().map_or(Duration::ZERO, |window| window.lock().round_trip())
    }

    /// Whether a lane may send. `since` is when it last sent, or was opened.
    pub(super) fn has_room(&self, since: Instant) -> bool {
        self.window.as_ref().is_none_or(|window| window.lock().capacity(Duration::ZERO).updates > 0)
            || *self.sent_at.lock() >= since + STARVATION_TIMEOUT
    }

    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        self.window.as_ref().map_or(u64::MAX, |window| window.lock().rate())
    }
}

#[cfg(test)]
mod tests {
    use framewire_transport::Connection;

    use super::*;

    #[tokio::test]
    async fn a_full_link_has_room_only_for_a_lane_that_has_long_been_passed_over() {
        let (node, _relay) = Connection::pair();
        let start = Instant::now();
        let uplink = Uplink::new(node.sender().clone(), Transport::Quic);
        assert!(uplink.has_room(start));
        uplink.send_update(Update { lane: 1, monitor: 0, flags: 0, age: 0, data: vec![0; 1 << 20].into() });
        assert_eq!([Instant::now(), start - STARVATION_TIMEOUT].map(|since| uplink.has_room(since)), [false, true]);
    }
}
