//! BBR, with a cap on its window for links whose queue is shorter than an update.
//!
//! Updates come in bursts, between which BBR takes no samples, so its window outlives a fall in bandwidth by minutes. Each
//! large update then loses its tail, which only a timeout recovers. After such a loss the cap limits the bytes in flight
//! to what keeps the queue short. The cap is lifted once it exceeds BBR's window.

use std::{
    any::Any,
    sync::Arc,
    time::{Duration, Instant},
};

use quinn::congestion::{BbrConfig, Controller, ControllerFactory};
use quinn_proto::RttEstimator;

/// The queueing delay that the cap aims at. A loss at a shorter delay counts as random.
const TARGET_QUEUE_DELAY: Duration = Duration::from_millis(100);
/// The minimum RTT covers one to two epochs. That is short, so that queues which other flows build do not count as ours.
const EPOCH: Duration = Duration::from_secs(2);
/// With fewer in flight, a loss is found only by a timeout.
const MIN_PACKETS: u64 = 4;

pub struct CappedBbrFactory;

impl ControllerFactory for CappedBbrFactory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(CappedBbr { bbr: Arc::new(BbrConfig::default()).build(now, mtu), cap: WindowCap::new(now, mtu) })
    }
}

#[derive(Clone)]
struct WindowCap {
    /// The maximum bytes in flight; `None` while the cap is lifted.
    limit: Option<u64>,
    mtu: u64,
    /// In this epoch and the previous one.
    min_rtt: [Duration; 2],
    epoch_start: Instant,
    /// How long the last acked packet waited in a queue.
    queue_delay: Duration,
    in_flight: u64,
}

impl WindowCap {
    fn new(now: Instant, mtu: u16) -> Self {
        Self {
            limit: None,
            mtu: mtu.into(),
            min_rtt: [Duration::MAX; 2],
            epoch_start: now,
            queue_delay: Duration::ZERO,
            in_flight: 0,
        }
    }

    /// `is_window_limited` is whether more was waiting to be sent.
    fn on_ack(&mut self, now: Instant, rtt_sample: Duration, bytes: u64, is_window_limited: bool) {
        if now.saturating_duration_since(self.epoch_start) >= EPOCH {
            self.min_rtt = [Duration::MAX, self.min_rtt[0]];
            self.epoch_start = now;
        }
        self.min_rtt[0] = self.min_rtt[0].min(rtt_sample);
        self.queue_delay = rtt_sample - self.min_rtt[0].min(self.min_rtt[1]);
        // With no queue the limit doubles in each round trip, and with a long one it halves.
        let gain = (1.0 - self.queue_delay.div_duration_f64(TARGET_QUEUE_DELAY))
            .clamp(-0.5, if is_window_limited { 1.0 } else { 0.0 });
        let min_limit = MIN_PACKETS * self.mtu;
        self.limit = self.limit.map(|limit| limit.saturating_add_signed((gain * bytes as f64) as i64).max(min_limit));
    }

    fn on_loss(&mut self) {
        if self.queue_delay > TARGET_QUEUE_DELAY {
            self.limit = self.limit.or(Some((self.in_flight / 2).max(MIN_PACKETS * self.mtu)));
        }
    }
}

struct CappedBbr {
    bbr: Box<dyn Controller>,
    cap: WindowCap,
}

impl Controller for CappedBbr {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.bbr.on_sent(now, bytes, last_packet);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        self.bbr.on_ack(now, sent, bytes, app_limited, rtt);
        self.cap.on_ack(now, now.saturating_duration_since(sent), bytes, !app_limited);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, largest_acked: Option<u64>) {
        self.bbr.on_end_acks(now, in_flight, app_limited, largest_acked);
        self.cap.in_flight = in_flight;
        if self.cap.limit.is_some_and(|limit| limit >= self.bbr.initial_window().max(self.bbr.window())) {
            self.cap.limit = None;
        }
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, is_persistent: bool, lost_bytes: u64) {
        self.bbr.on_congestion_event(now, sent, is_persistent, lost_bytes);
        self.cap.on_loss();
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.bbr.on_mtu_update(mtu);
        self.cap.mtu = mtu.into();
    }

    fn window(&self) -> u64 {
        self.bbr.window().min(self.cap.limit.unwrap_or(u64::MAX))
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { bbr: self.bbr.clone_box(), cap: self.cap.clone() })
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
    fn after_loss(rtt_sample: Duration) -> (WindowCap, Instant) {
        let now = Instant::now();
        let mut cap = WindowCap { in_flight: 40_000, ..WindowCap::new(now, 1200) };
        cap.on_ack(now, ms(60), 1200, false);
        cap.on_ack(now, rtt_sample, 1200, false);
        cap.on_loss();
        (cap, now)
    }

    #[test]
    fn only_a_loss_behind_a_long_queue_sets_the_cap() {
        assert_eq!([160, 161].map(|rtt_sample| after_loss(ms(rtt_sample)).0.limit), [None, Some(20_000)]);
    }

    #[test]
    fn the_cap_falls_while_the_queue_is_long_and_rises_only_while_it_limits_the_sender() {
        let (mut cap, now) = after_loss(ms(300));
        for _ in 0..100 {
            cap.on_ack(now, ms(300), 1200, true);
        }
        assert_eq!(cap.limit, Some(4800));
        cap.on_ack(now, ms(60), 4800, false);
        assert_eq!(cap.limit, Some(4800));
        cap.on_ack(now, ms(60), 4800, true);
        assert_eq!(cap.limit, Some(9600));
    }

    #[test]
    fn a_queue_that_stays_whatever_is_sent_is_soon_taken_for_the_round_trip() {
        let (mut cap, start) = after_loss(ms(400));
        for tenth in 0..50 {
            cap.on_ack(start + ms(100 * tenth), ms(400), 1200, true);
        }
        assert_eq!((cap.queue_delay, cap.limit), (Duration::ZERO, Some(4800 + 10 * 1200)));
    }
}
