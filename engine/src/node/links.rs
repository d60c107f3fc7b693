//! The node's own token and the links that it hands out, each renewed before it expires.

use std::time::{Duration, SystemTime};

use framewire_transport::{Message, Role};
use tokio::time::Instant;

use super::NodeEvent;
use crate::Link;

const SOONEST: Duration = Duration::from_millis(300);
/// A node's token is renewed at least this often, so it is nearly new whenever the node is switched off.
const DAY: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Links {
    /// With the latest token.
    pub(super) own: Link,
    watch_lifetime: Duration,
    /// When to ask for the node's token and for a watch link.
    due: [Option<Instant>; 2],
    is_awaited: [bool; 2],
}

impl Links {
    pub(super) fn new(own: Link, watch_lifetime: Duration, renews_own: bool) -> Self {
        let now = Instant::now();
        Self { own, watch_lifetime, due: [renews_own.then_some(now), Some(now)], is_awaited: [false; 2] }
    }

    /// What was asked on the last connection will not be answered.
    pub(super) fn connected(&mut self) {
        self.is_awaited = [false; 2];
        self.due[0] = self.due[0].map(|_| Instant::now());
    }

    pub(super) fn next_request_at(&self) -> Option<Instant> {
        self.due.into_iter().zip(self.is_awaited).filter_map(|(due, is_awaited)| due.filter(|_| !is_awaited)).min()
    }

    /// The node's own comes first, since a link never outlives it.
    pub(super) fn take_request(&mut self) -> Option<Message> {
        let which = (0..2)
            .find(|&which| !self.is_awaited[which] && self.due[which].is_some_and(|due| due <= Instant::now()))?;
        self.is_awaited[which] = true;
        Some(Message::LinkRequest { role: [Role::Node, Role::Viewer][which], seconds: self.watch_lifetime.as_secs() })
    }

    /// `seconds` is what is left of its life. It is counted on this machine's clock, which may disagree with the relay's.
    pub(super) fn granted(&mut self, role: Role, token: String, expires: u64, seconds: u64) -> NodeEvent {
        let (which, life) = (usize::from(role != Role::Node), Duration::from_secs(seconds.min(1 << 32)));
        let wait = if role == Role::Node { (life / 3).min(DAY) } else { life.mul_f64(0.9) };
        (self.due[which], self.is_awaited[which]) = ((seconds > 0).then(|| Instant::now() + wait.max(SOONEST)), false);
        let link = self.own.with_token(token);
        if role == Role::Node {
            self.own = link.clone();
            return NodeEvent::Renewed(link);
        }
        let expires = SystemTime::UNIX_EPOCH + Duration::from_secs(expires.min(1 << 37));
        NodeEvent::WatchLink { link: link.without_options(), expires }
    }
}
