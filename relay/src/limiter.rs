//! Limits how often each address may connect. This is checked before any token.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    time::{Duration, Instant},
};

use framewire_protocol::TokenBucket;
use parking_lot::Mutex;

use crate::{Problem, code};

const MAX_ADDRESSES: usize = 1 << 16;

/// What to do with a new connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RateVerdict {
    Allow,
    /// Over the limit: answer with [`rate_limited`].
    Refuse,
    /// Over twice the limit, where even an answer would cost too much.
    Drop,
}

pub(crate) fn rate_limited() -> Problem {
    let hint = "Wait a little. The relay's operator can raise connections_per_minute.";
    Problem::new(code::RATE_LIMITED, "Too many connections have come from this address.", hint)
}

pub(crate) struct ConnectionLimiter {
    per_minute: f64,
    /// The buckets' time 0.
    epoch: Instant,
    /// Refused connections are counted too, up to a debt of one minute's worth.
    buckets: Mutex<HashMap<IpAddr, TokenBucket>>,
}

/// An IPv6 subscriber has a whole /64, which therefore shares one bucket.
fn bucket_key(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl ConnectionLimiter {
    pub(crate) fn new(per_minute: u32) -> Self {
        Self { per_minute: per_minute.into(), epoch: Instant::now(), buckets: Mutex::default() }
    }

    fn is_half_used(&self, bucket: &TokenBucket, now: Duration) -> bool {
        bucket.balance(now) < self.per_minute / 2.0
    }

    /// Whether an address has used so much of its limit that a QUIC client must validate it before being counted.
    pub(crate) fn is_busy(&self, address: IpAddr, now: Instant) -> bool {
        let now = now.saturating_duration_since(self.epoch);
        self.buckets.lock().get(&bucket_key(address)).is_some_and(|bucket| self.is_half_used(bucket, now))
    }

    /// Takes back the count of a connection that has turned out to be another relay's.
    pub(crate) fn refund(&self, address: IpAddr, now: Instant) {
        if let Some(bucket) = self.buckets.lock().get_mut(&bucket_key(address)) {
            bucket.take(-1.0, now.saturating_duration_since(self.epoch));
        }
    }

    /// Counts a connection. A whole minute's worth may come at once, as from an office after a restart.
    pub(crate) fn count(&self, address: IpAddr, now: Instant) -> RateVerdict {
        let now = now.saturating_duration_since(self.epoch);
        let mut buckets = self.buckets.lock();
        if buckets.len() >= MAX_ADDRESSES {
            buckets.retain(|_, bucket| self.is_half_used(bucket, now));
            if buckets.len() >= MAX_ADDRESSES / 2 {
                buckets.clear();
            }
        }
        let full = TokenBucket::new(self.per_minute / 60.0, self.per_minute);
        let bucket = buckets.entry(bucket_key(address)).or_insert(full);
        let remaining = bucket.balance(now) - 1.0;
        if remaining < -self.per_minute {
            return RateVerdict::Drop;
        }
        bucket.take(1.0, now);
        if remaining < 0.0 { RateVerdict::Refuse } else { RateVerdict::Allow }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_a_minutes_worth_at_once_and_then_its_rate() {
        let limiter = ConnectionLimiter::new(60);
        let now = Instant::now();
        let count =
            |address: &str, seconds| limiter.count(address.parse().unwrap(), now + Duration::from_secs(seconds));
        assert!((0..60).all(|host| count(&format!("2001:db8::{host}"), 0) == RateVerdict::Allow));
        assert_eq!([count("2001:db8::1", 1), count("2001:db8::1", 1)], [RateVerdict::Allow, RateVerdict::Refuse]);
        assert_eq!(count("2001:db8:1::1", 1), RateVerdict::Allow);
        assert!((0..99).any(|_| count("2001:db8::1", 1) == RateVerdict::Drop));
        assert_eq!(count("2001:db8::1", 63), RateVerdict::Allow);
    }
}
