//! What is asked of a connection before its token: how often its address connects, and which page it comes from.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    str::FromStr,
    time::Instant,
};

use parking_lot::Mutex;
use serde::Serialize;
use url::Url;

use crate::{Problem, code, settings::Settings};

const MOST_ADDRESSES: usize = 1 << 16;

/// A site whose pages may connect, in the form that a browser sends; or `*`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Origin(String);

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let url = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") }).ok();
        match url.filter(|url| url.scheme().starts_with("http") && !text.contains('*')) {
            Some(url) => Ok(Self(url.origin().ascii_serialization())),
            None if text == "*" => Ok(Self(text.into())),
            None => Err(format!("{text:?} is not an origin, such as \"https://app.example\", or \"*\" for all")),
        }
    }
}

/// What to do with a new connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    Fine,
    /// Tell it to slow down.
    Hasty,
    /// Even that would cost too much.
    Flooding,
}

pub(crate) fn hasty() -> Problem {
    let hint = "Wait a little. The relay's operator can raise connections_per_minute.";
    Problem::new(code::RATE_LIMITED, "Too many connections have come from this address.", hint)
}

pub(crate) struct Gate {
    origins: Vec<Origin>,
    per_minute: f64,
    /// For each address, its recent connections, which drain at the allowed rate.
    recent: Mutex<HashMap<IpAddr, (f64, Instant)>>,
}

/// One IPv6 customer has a whole /64.
fn customer(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Gate {
    pub(crate) fn new(settings: &Settings) -> Self {
        let own = settings.url.as_deref().and_then(|url| url.parse().ok());
        let origins = settings.origins.iter().cloned().chain(own).collect();
        Self { origins, per_minute: settings.connections_per_minute.into(), recent: Mutex::default() }
    }

    fn drained(&self, (count, at): (f64, Instant), now: Instant) -> f64 {
        (count - self.per_minute * now.saturating_duration_since(at).as_secs_f64() / 60.0).max(0.0)
    }

    /// Whether so much has come from an address that a UDP packet must prove to be its own before it is counted.
    pub(crate) fn is_busy(&self, address: IpAddr, now: Instant) -> bool {
        self.recent
            .lock()
            .get(&customer(address))
            .is_some_and(|&recent| self.drained(recent, now) > self.per_minute / 2.0)
    }

    /// Counts a connection. A whole minute's worth may come at once, as from an office after a restart.
    pub(crate) fn count(&self, address: IpAddr, now: Instant) -> Pace {
        let mut all = self.recent.lock();
        if all.len() >= MOST_ADDRESSES {
            all.retain(|_, &mut recent| self.drained(recent, now) > self.per_minute / 2.0);
            if all.len() >= MOST_ADDRESSES / 2 {
                all.clear();
            }
        }
        let recent = all.entry(customer(address)).or_insert((0.0, now));
        let count = self.drained(*recent, now) + 1.0;
        if count > 2.0 * self.per_minute {
            return Pace::Flooding;
        }
        *recent = (count, now);
        if count > self.per_minute { Pace::Hasty } else { Pace::Fine }
    }

    /// Whether a page from `origin` may connect to `authority`, the host and port that it asked for.
    pub(crate) fn check_origin(&self, origin: &str, authority: &str) -> Result<(), Problem> {
        let is_own = origin.split_once("://").is_some_and(|(_, theirs)| theirs == authority.trim_end_matches(":443"));
        if is_own || self.origins.iter().any(|allowed| allowed.0 == "*" || allowed.0 == origin) {
            return Ok(());
        }
        let hint = "Its operator can add that to origins, or set url if it is the relay's own address.";
        Err(Problem::new(code::ORIGIN_REFUSED, format!("The relay does not allow pages from {origin:.200}."), hint))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::settings::Layer;

    #[test]
    fn an_address_gets_a_minutes_worth_at_once_and_then_its_rate() {
        let (gate, now) =
            (Gate::new(&Settings { connections_per_minute: 60, ..Layer::default().into() }), Instant::now());
        let count = |address: &str, seconds| gate.count(address.parse().unwrap(), now + Duration::from_secs(seconds));
        assert!((0..60).all(|host| count(&format!("2001:db8::{host}"), 0) == Pace::Fine));
        assert_eq!([count("2001:db8::1", 1), count("2001:db8::1", 1)], [Pace::Fine, Pace::Hasty]);
        assert_eq!(count("2001:db8:1::1", 1), Pace::Fine);
        assert!((0..99).any(|_| count("2001:db8::1", 1) == Pace::Flooding));
        assert_eq!(count("2001:db8::1", 63), Pace::Fine);
    }

    #[test]
    fn pages_connect_from_the_relay_itself_and_from_the_listed_origins() {
        let origins = vec!["App.example/".parse().unwrap()];
        let gate =
            Gate::new(&Settings { origins, url: Some("https://relay.example/fw".into()), ..Layer::default().into() });
        let allows = |origin| gate.check_origin(origin, "127.0.0.1:7420").is_ok();
        assert!(["http://127.0.0.1:7420", "https://app.example", "https://relay.example"].into_iter().all(allows));
        assert!(
            !["http://127.0.0.1:8000", "http://app.example", "https://app.example.evil", "null"]
                .into_iter()
                .any(allows)
        );
    }
}
