//! BBR, with a brake for links whose queue is shorter than an update.
//!
//! Updates come in bursts, between which BBR learns nothing, so its window outlives a fall in the link's rate by minutes.
//! Each large update then loses its tail, which only a timeout brings back. After such a loss the brake holds the bytes in
//! flight to what makes a short queue, and it lets go once that is more than BBR would send.

use std::{
    any::Any,
    sync::Arc,
    time::{Duration, Instant},
};

use quinn::congestion::{BbrConfig, Controller, ControllerFactory};
use quinn_proto::RttEstimator;

/// The queue that the brake aims at. A loss behind a shorter one is taken for noise.
const QUEUE: Duration = Duration::from_millis(100);
/// The quickest ack is remembered for between one and two of these: briefly, so that others' queues are not taken for ours.
const EPOCH: Duration = Duration::from_secs(2);
/// With fewer in flight, a loss is found only by a timeout.
const LEAST_PACKETS: u64 = 4;

pub struct BrakedBbr;

impl ControllerFactory for BrakedBbr {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Braked { bbr: Arc::new(BbrConfig::default()).build(now, mtu), brake: Brake::new(now, mtu) })
    }
}

#[derive(Clone)]
struct Brake {
    /// The most bytes in flight; `None` while it is off.
    limit: Option<u64>,
    mtu: u64,
    quickest: [Duration; 2],
    epoch_start: Instant,
    /// How long the last acked packet waited in a queue.
    queue: Duration,
    in_flight: u64,
}

impl Brake {
    fn new(now: Instant, mtu: u16) -> Self {
        Self {
            limit: None,
            mtu: mtu.into(),
            quickest: [Duration::MAX; 2],
            epoch_start: now,
            queue: Duration::ZERO,
            in_flight: 0,
        }
    }

    /// `is_held_back` is whether more was waiting to be sent.
    fn acked(&mut self, now: Instant, flight: Duration, bytes: u64, is_held_back: bool) {
        if now.saturating_duration_since(self.epoch_start) >= EPOCH {
            (self.quickest, self.epoch_start) = ([Duration::MAX, self.quickest[0]], now);
        }
        self.quickest[0] = self.quickest[0].min(flight);
        self.queue = flight - self.quickest[0].min(self.quickest[1]);
        // With no queue the limit doubles in each round trip, and with a long one it halves.
        let gain = (1.0 - self.queue.div_duration_f64(QUEUE)).clamp(-0.5, if is_held_back { 1.0 } else { 0.0 });
        let least = LEAST_PACKETS * self.mtu;
        self.limit = self.limit.map(|limit| limit.saturating_add_signed((gain * bytes as f64) as i64).max(least));
    }

    fn lost(&mut self) {
        if self.queue > QUEUE {
            self.limit = self.limit.or(Some((self.in_flight / 2).max(LEAST_PACKETS * self.mtu)));
        }
    }
}

struct Braked {
    bbr: Box<dyn Controller>,
    brake: Brake,
}

impl Controller for Braked {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.bbr.on_sent(now, bytes, last_packet);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        self.bbr.on_ack(now, sent, bytes, app_limited, rtt);
        self.brake.acked(now, now.saturating_duration_since(sent), bytes, !app_limited);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, largest_acked: Option<u64>) {
        self.bbr.on_end_acks(now, in_flight, app_limited, largest_acked);
        self.brake.in_flight = in_flight;
        self.brake.limit.take_if(|&mut limit| limit >= self.bbr.initial_window().max(self.bbr.window()));
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, is_persistent: bool, lost_bytes: u64) {
        self.bbr.on_congestion_event(now, sent, is_persistent, lost_bytes);
        self.brake.lost();
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.bbr.on_mtu_update(mtu);
        self.brake.mtu = mtu.into();
    }

    fn window(&self) -> u64 {
        self.bbr.window().min(self.brake.limit.unwrap_or(u64::MAX))
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { bbr: self.bbr.clone_box(), brake: self.brake.clone() })
    }

    fn initial_window(&self) -> u64 {
        self.bbr.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    /// After a loss, with 40 kB in flight and a round trip of 60 ms.
    fn after_loss(flight: Duration) -> (Brake, Instant) {
        let now = Instant::now();
        let mut brake = Brake { in_flight: 40_000, ..Brake::new(now, 1200) };
        brake.acked(now, ms(60), 1200, false);
        brake.acked(now, flight, 1200, false);
        brake.lost();
        (brake, now)
    }

    #[test]
    fn only_a_loss_behind_a_long_queue_applies_it() {
        assert_eq!([160, 161].map(|flight| after_loss(ms(flight)).0.limit), [None, Some(20_000)]);
    }

    #[test]
    fn it_tightens_while_the_queue_is_long_and_loosens_only_when_it_holds_something_back() {
        let (mut brake, now) = after_loss(ms(300));
        (0..100).for_each(|_| brake.acked(now, ms(300), 1200, true));
        assert_eq!(brake.limit, Some(4800));
        brake.acked(now, ms(60), 4800, false);
        assert_eq!(brake.limit, Some(4800));
        brake.acked(now, ms(60), 4800, true);
        assert_eq!(brake.limit, Some(9600));
    }

    #[test]
    fn a_queue_that_stays_whatever_is_sent_is_soon_taken_for_the_round_trip() {
        let (mut brake, start) = after_loss(ms(400));
        (0..50).for_each(|tenth| brake.acked(start + ms(100 * tenth), ms(400), 1200, true));
        assert_eq!((brake.queue, brake.limit), (Duration::ZERO, Some(4800 + 10 * 1200)));
    }
}
