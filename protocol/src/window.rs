//! An ack window, and what its acks say about the link. The relay keeps one per viewer, and a node one for its uplink.
//! It has no clock: the caller passes the time.

use std::{collections::VecDeque, time::Duration};

use crate::{MAX_DEFERRABLE_LENGTH, MAX_DEFERRED_ACKS};

/// Updates in flight beyond those of one round trip: one being painted, and one on its way.
const SPARE_UPDATES: u64 = 2;
const MAX_UPDATES: u64 = 48;
const FRAME_PERIOD: Duration = Duration::from_micros(16_667);
/// A peer that paints within this time has no queue of its own, which more updates would lengthen.
const MAX_PROMPT_HOLD: Duration = Duration::from_millis(30);
/// The queueing delay that the window allows at the bottleneck.
const TARGET_QUEUE_DELAY: Duration = Duration::from_millis(80);

/// The minimum round trip covers one to two epochs.
const ROUND_TRIP_EPOCH: Duration = Duration::from_secs(15);
/// An update is a round trip sample if an idle link transmits it in less than this.
const MAX_RTT_SAMPLE_SERIALIZATION: Duration = Duration::from_millis(20);
/// Smaller transfers are timed too coarsely to give a rate.
const MIN_RATE_SAMPLE_BYTES: u64 = 3000;
/// Scheduling alone delays an ack by this much. It matters only beside a short round trip.
const JITTER: Duration = Duration::from_millis(1);
/// The estimate before any samples, which soon outweigh it. A long round trip lowers it, as it slows a new connection.
const INITIAL_RATE: Delivered = Delivered { bytes: 16_000.0, seconds: 0.016 };
/// An update that takes this long may have met an outage rather than a slow link. The following samples decide.
const STALL_THRESHOLD: Duration = Duration::from_secs(2);
const MAX_RATE: f64 = 125e6;

/// Recently delivered bytes, and the time for which the link was busy with them.
#[derive(Debug)]
struct Delivered {
    bytes: f64,
    seconds: f64,
}

impl Delivered {
    fn decay(&mut self, factor: f64) {
        self.bytes *= factor;
        self.seconds *= factor;
    }
}

#[derive(Debug)]
struct SentUpdate {
    monitor: u32,
    bytes: u64,
    at: Duration,
    /// From capture until sent.
    age: Duration,
    /// Nothing was queued ahead of it.
    was_link_idle: bool,
}

/// How much more the window admits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    pub updates: u64,
    pub bytes: u64,
}

/// The fields of an Ack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ack {
    pub monitor: u32,
    pub count: u32,
    /// The time for decoding and painting, which says nothing of the link.
    pub held: Duration,
    pub deferred: Duration,
}

#[derive(Debug)]
pub struct Window {
    in_flight: VecDeque<SentUpdate>,
    /// The lowest in this epoch and in the one before. A queue raises the others, and would loosen the window.
    round_trips: [Option<Duration>; 2],
    epoch_start: Duration,
    /// When the last acked update had arrived, plus the ack's way back.
    last_arrival: Duration,
    delivered: Delivered,
    sampled_at: Option<Duration>,
    /// The link has stalled, and no later sample has confirmed the resulting rate.
    is_rate_suspect: bool,
    delay: Duration,
    /// From an update's arrival until it is painted, smoothed.
    held: Duration,
}

impl Default for Window {
    fn default() -> Self {
        Self {
            in_flight: VecDeque::new(),
            round_trips: [None; 2],
            epoch_start: Duration::ZERO,
            last_arrival: Duration::ZERO,
            delivered: INITIAL_RATE,
            sampled_at: None,
            is_rate_suspect: false,
            delay: Duration::ZERO,
            held: Duration::ZERO,
        }
    }
}

impl Window {
    pub fn round_trip(&self) -> Duration {
        self.round_trips.into_iter().flatten().min().unwrap_or_default()
    }

    /// The estimated bandwidth, in bytes per second.
    pub fn rate(&self) -> u64 {
        (self.delivered.bytes / self.delivered.seconds).min(MAX_RATE) as u64
    }

    /// Whether the rate is more than a guess.
    pub fn has_rate_estimate(&self) -> bool {
        self.sampled_at.is_some()
    }

    /// From capture until painted, smoothed.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Whether more is in flight than one run of small updates, which a viewer may ack together.
    pub fn is_busy(&self) -> bool {
        self.in_flight.len() > MAX_DEFERRED_ACKS + 1
            || self.in_flight.iter().any(|sent| sent.bytes > MAX_DEFERRABLE_LENGTH as u64)
    }

    /// When the oldest unacked update left, among those that left from `since` on.
    pub fn unacked_since(&self, since: Duration) -> Option<Duration> {
        self.in_flight.iter().map(|sent| sent.at).find(|&at| at >= since)
    }

    /// The unacked and `waiting` updates beyond those that one round trip holds. `upstream` is as for `capacity`.
    pub fn frames_behind(&self, waiting: usize, upstream: Duration) -> u64 {
        ((self.unacked() + waiting) as u64).saturating_sub(self.updates_per_round_trip(upstream))
    }

    /// While any capacity is left, an update of any size may be sent. `upstream` is the round trip to the peer that is
    /// granted the capacity, which needs that much more to keep the link full.
    pub fn capacity(&self, upstream: Duration) -> Capacity {
        let bytes = (self.rate() as f64 * (self.round_trip() + upstream + TARGET_QUEUE_DELAY).as_secs_f64()) as u64;
        Capacity {
            updates: MAX_UPDATES
                .min(SPARE_UPDATES + self.updates_per_round_trip(upstream) + self.updates_per_lost_ack()),
            bytes: bytes.max(Capacity::MIN_BYTES),
        }
        .saturating_sub(self.unacked(), self.in_flight.iter().map(|sent| sent.bytes).sum())
    }

    fn updates_per_round_trip(&self, upstream: Duration) -> u64 {
        ((self.round_trip() + upstream).div_duration_f32(FRAME_PERIOD).ceil() as u64).min(MAX_UPDATES - SPARE_UPDATES)
    }

    /// A lost ack comes a round trip late, and frames should not stop for it.
    fn updates_per_lost_ack(&self) -> u64 {
        if self.held > MAX_PROMPT_HOLD { 0 } else { self.round_trip().div_duration_f32(FRAME_PERIOD) as u64 }
    }

    /// Leaves out the small updates whose acks a viewer may defer, a few for each monitor.
    fn unacked(&self) -> usize {
        let is_deferrable = |&(at, sent): &(usize, &SentUpdate)| {
            let earlier = self.in_flight.iter().take(at).filter(|other| other.monitor == sent.monitor);
            sent.bytes <= MAX_DEFERRABLE_LENGTH as u64 && earlier.count() < MAX_DEFERRED_ACKS
        };
        self.in_flight.len() - self.in_flight.iter().enumerate().take_while(is_deferrable).count()
    }

    pub fn sent(&mut self, monitor: u32, bytes: u64, age: Duration, now: Duration) {
        self.in_flight.push_back(SentUpdate { monitor, bytes, at: now, age, was_link_idle: self.unacked() == 0 });
    }

    /// Adds a round trip sample from a short message on an idle link.
    pub fn observe_round_trip(&mut self, round_trip: Duration, now: Duration) {
        if self.sampled_at.is_none() {
            let lowest = self.round_trips[0].map_or(round_trip, |lowest| lowest.min(round_trip));
            self.delivered.seconds = lowest.as_secs_f64().clamp(INITIAL_RATE.seconds, 8.0 * INITIAL_RATE.seconds);
        }
        if now.saturating_sub(self.epoch_start) >= ROUND_TRIP_EPOCH {
            self.round_trips = [None, self.round_trips[0].or(self.round_trips[1])];
            self.epoch_start = now;
        }
        self.round_trips[0] = Some(self.round_trips[0].map_or(round_trip, |lowest| lowest.min(round_trip)));
    }

    /// Returns when the last acked update was sent, and its length; `None` if fewer than `count` are in flight.
    pub fn acked(&mut self, ack: Ack, now: Duration) -> Option<(Duration, u64)> {
        let now = now.saturating_sub(ack.deferred);
        let mut take = || {
            let at = self.in_flight.iter().position(|sent| sent.monitor == ack.monitor)?;
            self.in_flight.remove(at)
        };
        let mut last = take()?;
        let first_sent_at = last.at;
        let mut bytes = last.bytes;
        for _ in 1..ack.count {
            last = take()?;
            bytes += last.bytes;
        }
        let arrival = now.saturating_sub(ack.held).max(last.at);
        // On a link that stays full, every sample holds a queue, and the round trip would creep up with it.
        let is_clean =
            last.was_link_idle && last.bytes as f64 <= self.rate() as f64 * MAX_RTT_SAMPLE_SERIALIZATION.as_secs_f64();
        if is_clean || arrival - last.at < self.round_trip() {
            self.observe_round_trip(arrival - last.at, now);
        }

        // The link was busy with them from when they were sent or it had finished the ones before, whichever is later.
        let start = (first_sent_at + self.round_trip()).max(std::mem::replace(&mut self.last_arrival, arrival));
        // Updates acked together may have been sent apart, with the link idle in between.
        let idle = last.at.saturating_sub(first_sent_at).min((last.at + self.round_trip()).saturating_sub(start));
        // What the link could carry in that time must be left out with it.
        let bytes = bytes.saturating_sub((self.rate() as f64 * idle.as_secs_f64()) as u64).max(last.bytes);
        let jitter = JITTER.saturating_sub(self.round_trip() / 20);
        if bytes >= MIN_RATE_SAMPLE_BYTES {
            // A queue this long means that the link is far slower than it was.
            if arrival - last.at > self.round_trip() + 4 * TARGET_QUEUE_DELAY {
                self.delivered.decay(0.5);
            }
            self.sample(bytes, arrival.saturating_sub(start + jitter + idle), now);
        }
        self.held = (self.held * 3 + ack.held.min(now.saturating_sub(last.at))) / 4;
        let delay = last.age + now.saturating_sub(last.at).saturating_sub(self.round_trip() / 2);
        self.delay = if self.delay.is_zero() { delay } else { (self.delay * 3 + delay) / 4 };
        Some((last.at, last.bytes))
    }

    /// Older samples fade with each new one: faster when samples are rare, and fastest when the link has stalled.
    fn sample(&mut self, bytes: u64, busy: Duration, now: Duration) {
        let gap = now.saturating_sub(self.sampled_at.replace(now).unwrap_or_default());
        let busy = busy.as_secs_f64();
        // What a lost packet held up arrives all at once, and belongs to the slow sample before it.
        let is_burst = gap < self.round_trip() / 10;
        let is_far_faster = bytes as f64 > 8.0 * self.rate() as f64 * (busy + JITTER.as_secs_f64());
        self.is_rate_suspect =
            busy >= STALL_THRESHOLD.as_secs_f64() || self.is_rate_suspect && (is_burst || is_far_faster);
        let kept = match (is_burst, self.is_rate_suspect) {
            (true, _) => 1.0,
            (_, true) => 0.25,
            _ => 0.5f64.powf(gap.as_secs_f64()).clamp(0.5, 0.9),
        } * 0.5f64.powf((busy * 2.5).powi(2));
        self.delivered.decay(kept);
        self.delivered.bytes += bytes as f64;
        self.delivered.seconds += busy;
    }
}

impl Capacity {
    /// An idle link has at least this, which a slice of refinement needs.
    pub const MIN_BYTES: u64 = 6 << 10;

    /// The result is empty unless both updates and bytes remain.
    pub fn saturating_sub(self, updates: usize, bytes: u64) -> Self {
        let left =
            Self { updates: self.updates.saturating_sub(updates as u64), bytes: self.bytes.saturating_sub(bytes) };
        if left.updates == 0 || left.bytes == 0 { Self::default() } else { left }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUND_TRIP: Duration = Duration::from_millis(60);

    /// Sends updates one at a time, over a link of `rate` bytes a second.
    fn transfer(window: &mut Window, now: &mut Duration, count: usize, rate: u32, held: Duration) {
        for _ in 0..count {
            window.sent(0, 100_000, Duration::ZERO, *now);
            *now += ROUND_TRIP + Duration::from_secs(100_000) / rate + held;
            window.acked(Ack { count: 1, held, ..Ack::default() }, *now).unwrap();
        }
    }

    #[test]
    fn the_estimates_follow_the_link_and_neither_its_queue_nor_the_decoding() {
        for (rate, held) in [(625_000, 1), (625_000, 25), (40_000, 5), (3_000_000, 25)] {
            let mut window = Window::default();
            let mut now = Duration::ZERO;
            window.observe_round_trip(ROUND_TRIP, now);
            transfer(&mut window, &mut now, 500, rate, Duration::from_millis(held));
            assert!(window.rate().abs_diff(rate.into()) * 10 < rate.into(), "{} for {rate}", window.rate());
            assert_eq!(window.round_trip(), ROUND_TRIP);
        }
    }

    #[test]
    fn only_a_peer_that_paints_promptly_gets_room_for_a_lost_ack() {
        let updates = |round_trip, held| {
            let mut window = Window::default();
            let mut now = Duration::ZERO;
            window.observe_round_trip(Duration::from_millis(round_trip), now);
            transfer(&mut window, &mut now, 10, 625_000, Duration::from_millis(held));
            window.capacity(Duration::ZERO).updates
        };
        assert_eq!([updates(60, 10), updates(60, 50), updates(1, 10)], [9, 6, 3]);
    }

    #[test]
    fn updates_that_are_acked_together_do_not_make_the_link_look_faster() {
        let mut window = Window::default();
        let mut now = Duration::ZERO;
        window.observe_round_trip(ROUND_TRIP, now);
        for _ in 0..100 {
            for _ in 0..4 {
                window.sent(0, 20_000, Duration::ZERO, now);
                now += Duration::from_millis(40);
            }
            now += ROUND_TRIP;
            window.acked(Ack { count: 4, ..Ack::default() }, now).unwrap();
        }
        assert!(window.rate().abs_diff(500_000) < 25_000, "{}", window.rate());
    }

    #[test]
    fn a_few_quick_updates_show_that_a_stall_was_an_outage() {
        let mut window = Window::default();
        let mut now = Duration::ZERO;
        window.observe_round_trip(ROUND_TRIP, now);
        transfer(&mut window, &mut now, 1, 10_000, Duration::ZERO);
        transfer(&mut window, &mut now, 4, 4_000_000, Duration::ZERO);
        assert!(window.rate() > 500_000, "{}", window.rate());
    }

    #[test]
    fn one_slow_update_shows_that_the_link_has_fallen() {
        let mut window = Window::default();
        let mut now = Duration::ZERO;
        window.observe_round_trip(ROUND_TRIP, now);
        transfer(&mut window, &mut now, 50, 4_000_000, Duration::ZERO);
        transfer(&mut window, &mut now, 1, 40_000, Duration::ZERO);
        assert!(window.rate() < 45_000);
    }
}
