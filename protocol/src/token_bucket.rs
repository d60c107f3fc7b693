//! The one rate limiter. It has no clock: the caller passes the time, counted from any fixed start.

use std::time::Duration;

/// Tokens accrue at a fixed rate, up to a capacity. [`TokenBucket::take`] may leave the balance negative.
#[derive(Clone, Copy, Debug)]
pub struct TokenBucket {
    /// Tokens per second.
    rate: f64,
    capacity: f64,
    balance: f64,
    updated_at: Duration,
    /// If set, nothing accrues, and the bucket is refilled this long after a full bucket was first taken from.
    window: Option<Duration>,
}

impl TokenBucket {
    /// A full bucket. `rate` is in tokens per second, and above 0.
    pub fn new(rate: f64, capacity: f64) -> Self {
        Self { rate, capacity, balance: capacity, updated_at: Duration::ZERO, window: None }
    }

    /// A full bucket that allows `count` events per `period`, also all at once.
    pub fn per_period(count: usize, period: Duration) -> Self {
        Self::new(count as f64 / period.as_secs_f64(), count as f64)
    }

    /// A full bucket that allows `count` events in each `window`, and regains none before that has passed.
    pub fn per_window(count: usize, window: Duration) -> Self {
        Self { window: Some(window), ..Self::per_period(count, window) }
    }

    /// The same bucket, with no tokens at `now`.
    pub fn emptied(self, now: Duration) -> Self {
        Self { balance: 0.0, updated_at: now, ..self }
    }

    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// Keeps the balance as of `now`.
    pub fn set_rate(&mut self, rate: f64, capacity: f64, now: Duration) {
        self.take(0.0, now);
        self.rate = rate;
        self.capacity = capacity;
    }

    /// Adds or removes as many tokens as the capacity changes by.
    pub fn resize(&mut self, capacity: f64) {
        self.balance += capacity - self.capacity;
        self.capacity = capacity;
    }

    /// Negative while in debt.
    pub fn balance(&self, now: Duration) -> f64 {
        let elapsed = now.saturating_sub(self.updated_at);
        match self.window {
            Some(window) if elapsed >= window => self.capacity,
            Some(_) => self.balance,
            None => (self.balance + self.rate * elapsed.as_secs_f64()).min(self.capacity),
        }
    }

    /// Takes tokens, even if that leaves a debt.
    pub fn take(&mut self, tokens: f64, now: Duration) {
        let balance = self.balance(now);
        if self.window.is_none() || balance >= self.capacity {
            self.updated_at = self.updated_at.max(now);
        }
        self.balance = balance - tokens;
    }

    /// Takes tokens only if there are enough. Returns whether it did.
    pub fn try_take(&mut self, tokens: f64, now: Duration) -> bool {
        let has_enough = self.balance(now) >= tokens;
        if has_enough {
            self.take(tokens, now);
        }
        has_enough
    }

    /// When the debt will be paid off. `None` if there is no debt at `now`.
    pub fn debt_paid_at(&self, now: Duration) -> Option<Duration> {
        let balance = self.balance(now);
        // Rounded up, so that the balance is not negative then.
        (balance < 0.0).then(|| now + self.time_for(-balance) + Duration::from_micros(1))
    }

    /// How long so many tokens take to accrue.
    pub fn time_for(&self, tokens: f64) -> Duration {
        Duration::from_secs_f64(tokens / self.rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_allowed_once_and_a_debt_is_paid_at_the_rate() {
        let at = Duration::from_secs;
        let mut bucket = TokenBucket::per_period(2, at(4));
        assert_eq!([9, 9, 9, 10, 11].map(|time| bucket.try_take(1.0, at(time))), [true, true, false, false, true]);
        bucket.take(3.0, at(11));
        assert_eq!(bucket.debt_paid_at(at(11)).map(|time| time.as_secs()), Some(17));
        assert_eq!((bucket.debt_paid_at(at(17)), bucket.balance(at(99))), (None, 2.0));
    }
}
