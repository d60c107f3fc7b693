//! The node's own link to the relay, which all its lanes share. It is often narrower than the viewers' links.

use std::time::{Duration, Instant};

use framewire_transport::{Ack, Message, Sender, Transport, Update, Window};
use parking_lot::Mutex;

pub(super) struct Uplink {
    out: Sender,
    /// `None` for a relay in this process.
    window: Option<Mutex<Window>>,
    /// Keeps two lanes from mixing their parts, of which the relay takes only so many.
    turn: Mutex<()>,
    start: Instant,
}

impl Uplink {
    pub(super) fn new(out: Sender, transport: Transport) -> Self {
        Self {
            out,
            window: (transport != Transport::Memory).then(Mutex::default),
            turn: Mutex::default(),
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

    pub(super) fn has_room(&self) -> bool {
        self.with(|window, _| window.room(Duration::ZERO).updates > 0).unwrap_or(true)
    }

    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        self.with(|window, _| window.rate()).unwrap_or(u64::MAX)
    }
}
