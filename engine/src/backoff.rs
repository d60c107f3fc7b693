//! How long to wait before connecting again.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

const INITIAL_DELAY: Duration = Duration::from_millis(200);
const MAX_DELAY: Duration = Duration::from_secs(4);

#[derive(Debug, Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The delay doubles each time. Jitter keeps a relay's clients from all reconnecting at once.
    pub(crate) fn next(&mut self) -> Duration {
        let full = INITIAL_DELAY.saturating_mul(1 << self.failures.min(16)).min(MAX_DELAY);
        self.failures = self.failures.saturating_add(1);
        full * (50 + (RandomState::new().hash_one(()) % 51) as u32) / 100
    }

    pub(crate) fn reset(&mut self) {
        self.failures = 0;
    }
}
