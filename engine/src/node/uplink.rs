//! The node's own link to the relay, which all its lanes share. It is often narrower than the viewers' links.

use std::time::{Duration, Instant};

use framewire_transport::{Ack, Message, Sender, Transport, Update, Window};
use parking_lot::Mutex;

/// A lane that others have passed over for this long may send although the link is full, or it might never.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub(super) struct Uplink {
    out: Sender,
    /// `None` for a relay in this process.
    window: Option<Mutex<Window>>,
    /// Keeps two lanes from mixing their parts, of which the relay takes only so many.
    turn: Mutex<()>,
    sent_at: Mutex<Instant>,
    start: Instant,
}

impl Uplink {
    pub(super) fn new(out: Sender, transport: Transport) -> Self {
        Self {
            out,
            window: (transport != Transport::Memory).then(Mutex::default),
            turn: Mutex::default(),
            sent_at: Mutex::new(Instant::now()),
            start: Instant::now(),
        }
    }

    fn with<T>(&self, act: impl FnOnce(&mut Window, Duration) -> T) -> Option<T> {
        self.window.as_ref().map(|window| act(&mut window.lock(), self.start.elapsed()))
    }

    pub(super) fn send(&self, message: Message) {
        self.out.send(message);
    }

    pub(super) fn send_update(&self, update: Update) {
        let _turn = self.turn.lock();
        *self.sent_at.lock() = Instant::now();
        self.with(|window, now| window.sent(update.monitor, update.data.len() as u64, Duration::ZERO, now));
        update.into_parts().for_each(|part| self.out.send(part));
    }

    /// Returns whether that has made room where there was none.
    pub(super) fn acked(&self, monitor: u32, count: u32) -> bool {
        let was_full = |window: &mut Window, now| {
            let room = window.room(Duration::ZERO);
            window.acked(Ack { monitor, count, ..Ack::default() }, now);
            room.updates == 0
        };
        self.with(was_full).unwrap_or(false)
    }

    /// Notes how long a heartbeat took to be answered.
    pub(super) fn observe_round_trip(&self, round_trip: Duration) {
        self.with(|window, now| window.is_idle().then(|| window.observe_round_trip(round_trip, now)));
    }

    pub(super) fn round_trip(&self) -> Duration {
        self.with(|window, _| window.round_trip()).unwrap_or_default()
    }

    /// For a lane that last sent, or was opened, at this time.
    pub(super) fn has_room(&self, since: Instant) -> bool {
        self.with(|window, _| window.room(Duration::ZERO).updates > 0).unwrap_or(true)
            || *self.sent_at.lock() >= since + LONGEST_TURN
    }

    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        self.with(|window, _| window.rate()).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use framewire_transport::Connection;

    use super::*;

    #[tokio::test]
    async fn a_full_link_has_room_only_for_a_lane_that_has_long_been_passed_over() {
        let ((node, _relay), start) = (Connection::pair(), Instant::now());
        let uplink = Uplink::new(node.sender().clone(), Transport::Quic);
        assert!(uplink.has_room(start));
        uplink.send_update(Update { lane: 1, monitor: 0, flags: 0, age: 0, data: vec![0; 1 << 20].into() });
        assert_eq!([Instant::now(), start - LONGEST_TURN].map(|since| uplink.has_room(since)), [false, true]);
    }
}
