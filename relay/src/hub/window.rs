//! One viewer's ack window, and what its acks say about its link.

use std::{collections::VecDeque, time::Duration};

use framewire_transport::{MOST_DEFERRED, SMALL_UPDATE};

/// Updates in flight beyond those that the round trip explains: one being painted, and one on its way.
const SPARE_UPDATES: u64 = 2;
const MOST_UPDATES: u64 = 48;
const FRAME_PERIOD: Duration = Duration::from_micros(16_667);
/// The queue that the window allows at the link's narrowest point.
const QUEUE: Duration = Duration::from_millis(80);
const LEAST_BYTES: u64 = 16 << 10;
/// The lowest round trip is remembered for between one and two of these.
const ROUND_TRIP_EPOCH: Duration = Duration::from_secs(15);
/// The time that less than this takes is mostly noise.
const LEAST_SAMPLE: u64 = 3000;
/// Scheduling alone delays an ack by this much.
const JITTER: Duration = Duration::from_millis(1);
/// Bytes and seconds that stand in for samples at first: a megabyte a second, and soon outweighed.
const FIRST_GUESS: (f64, f64) = (16_000.0, 0.016);
const HIGHEST_RATE: f64 = 125e6;

#[derive(Debug)]
struct Sent {
    monitor: u32,
    bytes: u64,
    at: Duration,
    /// From capture until sent.
    age: Duration,
}

/// Room for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Room {
    pub(super) updates: u64,
    pub(super) bytes: u64,
}

#[derive(Debug)]
pub(super) struct Window {
    in_flight: VecDeque<Sent>,
    /// The lowest in this epoch and in the one before. A queue raises the others, and would loosen the window.
    round_trips: [Option<Duration>; 2],
    epoch_start: Duration,
    /// When the last acked update had arrived, plus the ack's way back.
    last_arrival: Duration,
    /// Recent bytes, and the seconds for which the link was busy with them.
    carried: (f64, f64),
    delay: Duration,
}

impl Window {
    pub(super) fn new() -> Self {
        let zero = Duration::ZERO;
        Self {
            in_flight: VecDeque::new(),
            round_trips: [None; 2],
            epoch_start: zero,
            last_arrival: zero,
            carried: FIRST_GUESS,
            delay: zero,
        }
    }

    pub(super) fn round_trip(&self) -> Duration {
        self.round_trips.into_iter().flatten().min().unwrap_or_default()
    }

    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        (self.carried.0 / self.carried.1).min(HIGHEST_RATE) as u64
    }

    /// From capture until painted, smoothed.
    pub(super) fn delay(&self) -> Duration {
        self.delay
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// What more may be sent now. While there is any room, an update of any size may go.
    pub(super) fn room(&self) -> Room {
        let updates =
            (SPARE_UPDATES + self.round_trip().div_duration_f32(FRAME_PERIOD).ceil() as u64).min(MOST_UPDATES);
        let bytes = ((self.rate() as f64 * (self.round_trip() + QUEUE).as_secs_f64()) as u64).max(LEAST_BYTES);
        let deferrable = self.in_flight.iter().take(MOST_DEFERRED).take_while(|sent| sent.bytes <= SMALL_UPDATE as u64);
        Room { updates, bytes }
            .less(self.in_flight.len() - deferrable.count(), self.in_flight.iter().map(|sent| sent.bytes).sum())
    }

    pub(super) fn sent(&mut self, monitor: u32, bytes: u64, age: Duration, now: Duration) {
        self.in_flight.push_back(Sent { monitor, bytes, at: now, age });
    }

    /// Notes that something took this long to be answered.
    pub(super) fn observe_round_trip(&mut self, round_trip: Duration, now: Duration) {
        if now.saturating_sub(self.epoch_start) >= ROUND_TRIP_EPOCH {
            (self.round_trips, self.epoch_start) = ([None, self.round_trips[0].or(self.round_trips[1])], now);
        }
        self.round_trips[0] = Some(self.round_trips[0].map_or(round_trip, |lowest| lowest.min(round_trip)));
    }

    /// `held` is the viewer's time for decoding and painting, which says nothing of its link.
    /// Returns `None` if fewer than `count` are in flight.
    pub(super) fn acked(
        &mut self,
        monitor: u32,
        count: u32,
        held: Duration,
        deferred: Duration,
        now: Duration,
    ) -> Option<()> {
        let now = now.saturating_sub(deferred);
        let mut take =
            || self.in_flight.iter().position(|sent| sent.monitor == monitor).and_then(|at| self.in_flight.remove(at));
        let mut last = take()?;
        let (first_sent_at, mut bytes) = (last.at, last.bytes);
        for _ in 1..count {
            last = take()?;
            bytes += last.bytes;
        }
        let arrival = now.saturating_sub(held).max(last.at);
        self.observe_round_trip(arrival - last.at, now);

        // The link was busy with them from when they were sent or it had finished the ones before, whichever is later.
        let start = (first_sent_at + self.round_trip()).max(std::mem::replace(&mut self.last_arrival, arrival));
        // Updates acked together may have been sent apart, with the link idle in between.
        let idle = last.at.saturating_sub(first_sent_at).min((last.at + self.round_trip()).saturating_sub(start));
        let busy = arrival.saturating_sub(start + JITTER + idle);
        if bytes >= LEAST_SAMPLE {
            self.carried = (self.carried.0 * 0.9 + bytes as f64, self.carried.1 * 0.9 + busy.as_secs_f64());
        }
        let delay = last.age + now.saturating_sub(last.at).saturating_sub(self.round_trip() / 2);
        self.delay = if self.delay.is_zero() { delay } else { (self.delay * 3 + delay) / 4 };
        Some(())
    }
}

impl Room {
    /// No room at all, unless some of both is left.
    pub(super) fn less(self, updates: usize, bytes: u64) -> Self {
        let left =
            Self { updates: self.updates.saturating_sub(updates as u64), bytes: self.bytes.saturating_sub(bytes) };
        if left.updates == 0 || left.bytes == 0 { Self::default() } else { left }
    }
}
