//! An upload's congestion window. As in LEDBAT, it shrinks when answers start to wait in a queue. It has no clock.

use std::time::Duration;

use framewire_engine::builtin::MAX_PART_LENGTH;
use tokio::time::Instant;

const MIN_PART_LENGTH: u64 = 1000;
const MIN_SIZE: u64 = 2 * MIN_PART_LENGTH;
const MAX_SIZE: u64 = 15 * MAX_PART_LENGTH as u64;

/// The least queueing delay that an upload may cause: what timers can tell, and without input more than Wi-Fi's jitter.
const MIN_TARGET_DELAY: Duration = Duration::from_millis(2);
const IDLE_TARGET_DELAY: Duration = Duration::from_millis(25);
/// The desktop counts as in use for this long after any input.
const INTERACTIVE_TIME: Duration = Duration::from_secs(5);

pub(super) struct DelayWindow {
    /// The bytes that may be in flight.
    pub(super) size: u64,
    shortest_round_trip: Option<Duration>,
    last_round_trip: Duration,
    input_at: Option<Instant>,
}

impl Default for DelayWindow {
    fn default() -> Self {
        Self { size: 4 * MIN_SIZE, shortest_round_trip: None, last_round_trip: Duration::ZERO, input_at: None }
    }
}

impl DelayWindow {
    /// Forgets the path, which may have changed.
    pub(super) fn restart(&mut self) {
        *self = Self { input_at: self.input_at, ..Self::default() };
    }

    /// When input starts, the window drops the queue that it has built.
    pub(super) fn on_input(&mut self, now: Instant) {
        let starts = !self.is_interactive(now);
        self.input_at = Some(now);
        let allowed = self.shortest() + self.target_delay(now);
        if starts && self.last_round_trip > allowed {
            self.size = MIN_SIZE.max((self.size as f64 * allowed.div_duration_f64(self.last_round_trip)) as u64);
        }
    }

    /// `length` is the data that the request carried.
    pub(super) fn on_answer(&mut self, length: u64, sent_at: Instant, now: Instant) {
        let round_trip = now - sent_at;
        let shortest = self.shortest_round_trip.map_or(round_trip, |shortest| shortest.min(round_trip));
        self.shortest_round_trip = Some(shortest);
        self.last_round_trip = round_trip;
        // On a slow link, even the smallest part takes longer than the target to send.
        let smallest_part_time = shortest.mul_f64(MIN_PART_LENGTH as f64 / self.size as f64);
        let is_queueing = round_trip - shortest > self.target_delay(now).max(smallest_part_time * 3 / 2);
        let size = if is_queueing { self.size - length.min(self.size) / 4 } else { self.size + length / 4 };
        self.size = size.clamp(MIN_SIZE, MAX_SIZE);
    }

    pub(super) fn part_length(&self, now: Instant) -> u64 {
        // The window takes a round trip to send, and one part must take well under the target.
        let parts = (2.0 * self.shortest().div_duration_f64(self.target_delay(now))).max(4.0) as u64;
        (self.size / parts).clamp(MIN_PART_LENGTH, MAX_PART_LENGTH as u64)
    }

    fn shortest(&self) -> Duration {
        self.shortest_round_trip.unwrap_or_default()
    }

    fn is_interactive(&self, now: Instant) -> bool {
        self.input_at.is_some_and(|at| now - at < INTERACTIVE_TIME)
    }

    /// The queueing delay that an upload may cause.
    fn target_delay(&self, now: Instant) -> Duration {
        (self.shortest() / 25).max(if self.is_interactive(now) { MIN_TARGET_DELAY } else { IDLE_TARGET_DELAY })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jitter_closes_the_window_only_during_input_which_drops_the_queue_at_once() {
        let now = Instant::now();
        let mut window = DelayWindow::default();
        let answer = |window: &mut DelayWindow, count, milliseconds| {
            for _ in 0..count {
                window.on_answer(window.part_length(now), now - Duration::from_millis(milliseconds), now);
            }
            window.size
        };
        answer(&mut window, 1, 3);
        assert_eq!(answer(&mut window, 200, 20), MAX_SIZE);
        window.on_input(now);
        assert_eq!(window.size, MAX_SIZE / 4);
        assert_eq!(answer(&mut window, 200, 20), MIN_SIZE);
    }
}
