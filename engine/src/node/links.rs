//! The node's own token and the links that it hands out, each renewed before it expires.

use std::time::{Duration, SystemTime};

use framewire_transport::{Message, Role};
use tokio::time::Instant;

use super::NodeEvent;
use crate::Link;

const SOONEST: Duration = Duration::from_millis(300);
/// A node's token is renewed at least this often, so it is nearly new whenever the node is switched off.
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The links that a node hands out. Whoever has one has what it allows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Links {
    /// For watching.
    pub watch: Link,
    /// For a person who may also take control; `None` if the node allows nothing.
    pub control: Option<Link>,
    /// The same for a program, from which a person can take control at once.
    pub agent: Option<Link>,
    /// When they stop letting anyone in.
    pub expires: SystemTime,
}

pub(super) struct Renewals {
    /// With the latest token.
    pub(super) own: Link,
    lifetime: Duration,
    offers_control: bool,
    /// The control link and the agent's, until the watch link comes.
    others: [Option<Link>; 2],
    /// When to ask for the node's token and for its links.
    due: [Option<Instant>; 2],
    is_awaited: [bool; 2],
}

impl Renewals {
    pub(super) fn new(own: Link, lifetime: Duration, renews_own: bool, offers_control: bool) -> Self {
        let now = Instant::now();
        Self {
            own,
            lifetime,
            offers_control,
            others: Default::default(),
            due: [renews_own.then_some(now), Some(now)],
            is_awaited: [false; 2],
        }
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
    pub(super) fn take_requests(&mut self) -> Vec<Message> {
        let is_due =
            |&which: &usize| !self.is_awaited[which] && self.due[which].is_some_and(|due| due <= Instant::now());
        let Some(which) = (0..2).find(is_due) else { return Vec::new() };
        self.is_awaited[which] = true;
        let roles: &[_] = match (which, self.offers_control) {
            (0, _) => &[Role::Node],
            (_, true) => &[Role::Controller, Role::Agent, Role::Viewer],
            (_, false) => &[Role::Viewer],
        };
        roles.iter().map(|&role| Message::LinkRequest { role, seconds: self.lifetime.as_secs() }).collect()
    }

    /// `seconds` is what is left of its life. It is counted on this machine's clock, which may disagree with the relay's.
    pub(super) fn granted(&mut self, role: Role, token: String, expires: u64, seconds: u64) -> Option<NodeEvent> {
        let link = self.own.with_token(token);
        if role.may_control() {
            self.others[usize::from(role == Role::Agent)] = Some(link.without_options());
            return None;
        }
        let (which, life) = (usize::from(role != Role::Node), Duration::from_secs(seconds.min(1 << 32)));
        let wait = if role == Role::Node { (life / 3).min(DAY) } else { life.mul_f64(0.9) };
        (self.due[which], self.is_awaited[which]) = ((seconds > 0).then(|| Instant::now() + wait.max(SOONEST)), false);
        if role == Role::Node {
            self.own = link.clone();
            return Some(NodeEvent::Renewed(link));
        }
        let expires = SystemTime::UNIX_EPOCH + Duration::from_secs(expires.min(1 << 37));
        let [control, agent] = std::mem::take(&mut self.others);
        Some(NodeEvent::Links(Box::new(Links { watch: link.without_options(), control, agent, expires })))
    }
}
