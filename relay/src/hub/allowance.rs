//! A viewer's share of a bandwidth cap. An update of any size may go while there is no debt, and is paid off after.

use std::time::Duration;

/// So much of an unused allowance is saved up.
const SAVED: f64 = 0.1;

#[derive(Debug, Default)]
pub(super) struct Allowance {
    /// Bytes a second; `None` for any.
    pub(super) rate: Option<u64>,
    /// Bytes, as of `at`.
    balance: f64,
    at: Duration,
}

impl Allowance {
    pub(super) fn set_rate(&mut self, rate: Option<u64>, now: Duration) {
        self.spend(0, now);
        self.rate = rate.map(|rate| rate.max(1));
    }

    pub(super) fn spend(&mut self, bytes: u64, now: Duration) {
        (self.balance, self.at) = (self.balance(now).map_or(0.0, |balance| balance - bytes as f64), now);
    }

    /// Negative in debt; `None` without a cap.
    pub(super) fn balance(&self, now: Duration) -> Option<f64> {
        let rate = self.rate? as f64;
        Some((self.balance + rate * now.saturating_sub(self.at).as_secs_f64()).min(rate * SAVED))
    }

    /// When its debt will be paid, if it has one.
    pub(super) fn free_at(&self, now: Duration) -> Option<Duration> {
        let debt = -self.balance(now).filter(|&balance| balance < 0.0)?;
        Some(now + self.time_for(debt as u64 + 1) + Duration::from_micros(1))
    }

    pub(super) fn time_for(&self, bytes: u64) -> Duration {
        self.rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(bytes as f64 / rate as f64))
    }
}
