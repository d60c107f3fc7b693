//! Keeps a stalled link from turning one tap into many characters.
//!
//! X11 and Wayland repeat a key for as long as it is down. A key therefore stays down only while its viewer renews the
//! lease, and is lifted before the first repeat if the link falls silent. A key that is really held goes down again.

use std::time::{Duration, Instant};

/// Three of the viewer's 50 ms keep-alive periods.
const SILENCE_TIMEOUT: Duration = Duration::from_millis(150);
/// How long before the system's first repeat a key is lifted.
const REPEAT_MARGIN: Duration = Duration::from_millis(60);
/// Messages sent during a stall arrive in one burst. A viewer that keeps renewing for this long still holds the key.
const RESUME_DELAY: Duration = Duration::from_millis(500);

pub(super) struct Lease {
    pub(super) key: u32,
    repeat_delay: Duration,
    renewed_at: Instant,
    state: State,
}

enum State {
    Down { since: Instant },
    Lifted { renewing_since: Instant },
}

impl Lease {
    pub(super) fn new(key: u32, repeat_delay: Duration, now: Instant) -> Self {
        Self { key, repeat_delay, renewed_at: now, state: State::Down { since: now } }
    }

    /// When the key must be lifted, unless the lease is renewed.
    pub(super) fn expires_at(&self) -> Option<Instant> {
        let State::Down { since } = self.state else { return None };
        Some((self.renewed_at + SILENCE_TIMEOUT).max(since + self.repeat_delay.saturating_sub(REPEAT_MARGIN)))
    }

    pub(super) fn is_lifted(&self) -> bool {
        matches!(self.state, State::Lifted { .. })
    }

    pub(super) fn lift(&mut self, now: Instant) {
        self.state = State::Lifted { renewing_since: now };
    }

    pub(super) fn press(&mut self, now: Instant) {
        self.state = State::Down { since: now };
    }

    /// Records a message from the viewer. Returns whether a lifted key should go down again.
    pub(super) fn renew(&mut self, now: Instant) -> bool {
        let silence = now - std::mem::replace(&mut self.renewed_at, now);
        let State::Lifted { renewing_since } = &mut self.state else { return false };
        if silence >= SILENCE_TIMEOUT {
            *renewing_since = now;
        }
        now - *renewing_since >= RESUME_DELAY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_lifted_before_it_repeats_and_a_burst_does_not_press_it_again() {
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let mut lease = Lease::new(1, Duration::from_millis(500), start);
        assert_eq!(lease.expires_at(), Some(at(440)));
        lease.renew(at(400));
        assert_eq!(lease.expires_at(), Some(at(550)));

        lease.lift(at(550));
        assert_eq!(lease.expires_at(), None);
        assert!(!(0..20).any(|_| lease.renew(at(2000))));
        assert_eq!((2050..3000).step_by(50).find(|&time| lease.renew(at(time))), Some(2500));
    }
}
