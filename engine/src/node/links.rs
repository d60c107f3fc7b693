//! The node's own token and the links that it hands out, each renewed before it expires.

use std::time::{Duration, SystemTime};

use framewire_protocol::{Claims, Message, Role};
use tokio::time::Instant;

use super::{
    options::NodeOptions,
    series::{Purpose, SeriesSet},
};
use crate::{Link, Problem, code};

const MIN_RENEWAL_PERIOD: Duration = Duration::from_millis(300);
/// A node's token is renewed at least this often, so it is nearly new whenever the node is switched off.
const MAX_TOKEN_RENEWAL_PERIOD: Duration = Duration::from_secs(24 * 3600);

/// The links that a node hands out. Whoever has one has what it allows, until it expires or the node stops.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Links {
    /// For watching: the picture, who has control, and [`NodeOptions::watch_scopes`].
    pub watch: Link,
    /// For a person who may also take control; `None` if the node allows nothing.
    pub control: Option<Link>,
    /// The control link for a program, from which a person can take control at once.
    pub agent: Option<Link>,
    /// The watch link, and this run's recordings.
    #[doc(hidden)]
    pub replay: Option<Link>,
    /// When they expire, which also ends their connections.
    pub expires: SystemTime,
}

/// A completed renewal.
pub(super) enum Renewed {
    /// The node's own link.
    Own(Link),
    Links(Box<Links>),
}

/// When to ask the relay for a token. The monotonic clock stands still while the machine sleeps, and the wall clock can be
/// set back, so whichever comes first counts.
#[derive(Clone, Copy)]
enum Renewal {
    Due(Instant, SystemTime),
    Requested,
    Never,
}

impl Renewal {
    fn after(wait: Duration) -> Self {
        Self::Due(Instant::now() + wait, SystemTime::now() + wait)
    }

    fn due_at(self) -> Option<Instant> {
        let Self::Due(instant, date) = self else { return None };
        Some(instant.min(Instant::now() + date.duration_since(SystemTime::now()).unwrap_or_default()))
    }

    /// Returns whether the renewal is due, and if so marks it as requested.
    fn take(&mut self) -> bool {
        let is_due = self.due_at().is_some_and(|due| due <= Instant::now());
        if is_due {
            *self = Self::Requested;
        }
        is_due
    }
}

pub(super) struct LinkRenewer {
    /// The node's own link, with the latest token.
    pub(super) own: Link,
    pub(super) series: SeriesSet,
    lifetime: Duration,
    renews_own: bool,
    offers_control: bool,
    /// For each purpose, what has been granted since the links were last asked for.
    granted: [Option<Link>; 4],
    own_renewal: Renewal,
    links_renewal: Renewal,
}

impl LinkRenewer {
    pub(super) fn new(own: Link, series: SeriesSet, options: &NodeOptions) -> Self {
        Self {
            own,
            series,
            lifetime: options.link_lifetime,
            renews_own: options.local_relay.is_none(),
            offers_control: options.allow.any(),
            granted: Default::default(),
            own_renewal: Renewal::Never,
            links_renewal: Renewal::after(Duration::ZERO),
        }
    }

    /// Requests from the last connection will not be answered, so they are repeated.
    pub(super) fn connected(&mut self) {
        if self.renews_own {
            self.own_renewal = Renewal::after(Duration::ZERO);
        }
        if matches!(self.links_renewal, Renewal::Requested) {
            self.links_renewal = Renewal::after(Duration::ZERO);
        }
    }

    /// With a lifetime, asks for links now. With `None`, asks for none until then.
    pub(super) fn schedule_links(&mut self, lifetime: Option<Duration>) {
        self.lifetime = lifetime.unwrap_or(self.lifetime);
        self.links_renewal = lifetime.map_or(Renewal::Never, |_| Renewal::after(Duration::ZERO));
    }

    /// Call this again at each heartbeat, since the wall clock may jump.
    pub(super) fn next_request_at(&self) -> Option<Instant> {
        self.own_renewal.due_at().into_iter().chain(self.links_renewal.due_at()).min()
    }

    /// The node's own token is renewed first, since a link never outlives it.
    pub(super) fn take_requests(&mut self) -> Vec<Message> {
        let mut roles: &[Role] = &[];
        if self.own_renewal.take() {
            roles = &[Role::Node];
        } else if self.links_renewal.take() {
            roles = if self.offers_control { &[Role::Controller, Role::Agent, Role::Viewer] } else { &[Role::Viewer] };
        }
        roles.iter().map(|&role| Message::LinkRequest { role, seconds: self.lifetime.as_secs() }).collect()
    }

    /// Ends the links of one series, and schedules a request for new ones. Returns the new series.
    pub(super) fn replace(&mut self, id: &str) -> Result<String, Problem> {
        let Some(purpose) = self.series.purpose_of(id) else {
            let hint = format!("The relay's operator ends it with `framewire-relay revoke --token {id}`.");
            return Err(Problem::invalid("This viewer's link is not one that this node made.", hint));
        };
        let replacement = self.series.replace(purpose)?;
        self.granted[purpose as usize] = None;
        self.links_renewal = Renewal::after(Duration::ZERO);
        Ok(replacement)
    }

    /// Fails for a link that would let a guest in unasked, as an older relay grants them.
    pub(super) fn check_grant(&self, role: Role, token: &str) -> Result<(), Problem> {
        let claims = Claims::unverified(token);
        let purpose = claims.as_ref().and_then(|claims| self.series.purpose_of(&claims.series));
        let is_unnamed = claims.as_ref().is_none_or(|claims| claims.series.is_empty());
        let is_for_guests = role != Role::Node && (is_unnamed || purpose.is_some_and(Purpose::is_for_guests));
        if self.series.asks_to_join && is_for_guests && !claims.is_some_and(|claims| claims.needs_admission) {
            return Err(Problem::new(
                code::VERSION_UNSUPPORTED,
                "The relay is too old to make guests wait.",
                "Update it.",
            ));
        }
        Ok(())
    }

    /// `seconds` is the token's remaining lifetime. It is counted on this machine's clock, which may disagree with the
    /// relay's.
    pub(super) fn granted(&mut self, role: Role, token: String, expires: u64, seconds: u64) -> Option<Renewed> {
        let lifetime = Duration::from_secs(seconds.min(1 << 32));
        let renewal =
            |wait: Duration| if seconds > 0 { Renewal::after(wait.max(MIN_RENEWAL_PERIOD)) } else { Renewal::Never };
        let link = self.own.with_token(token);
        if role == Role::Node {
            self.own_renewal = renewal((lifetime / 3).min(MAX_TOKEN_RENEWAL_PERIOD));
            self.own = link.clone();
            return Some(Renewed::Own(link));
        }
        let purpose = self.purpose_of(role, &link)?;
        self.granted[purpose as usize] = Some(link.without_options());
        // The watch link is granted last. A round in which a series was replaced is incomplete, and another follows it.
        if purpose != Purpose::Watch {
            return None;
        }
        let [control, agent, replay, watch] = std::mem::take(&mut self.granted);
        if self.offers_control && (control.is_none() || agent.is_none()) || self.series.has_replay && replay.is_none() {
            return None;
        }
        self.links_renewal = renewal(lifetime.mul_f64(0.9));
        let expires = SystemTime::UNIX_EPOCH + Duration::from_secs(expires.min(1 << 37));
        Some(Renewed::Links(Box::new(Links { watch: watch?, control, agent, replay, expires })))
    }

    fn purpose_of(&self, role: Role, link: &Link) -> Option<Purpose> {
        let series = Claims::unverified(link.token()).map(|claims| claims.series).unwrap_or_default();
        if !series.is_empty() {
            return self.series.purpose_of(&series);
        }
        if role == Role::Viewer {
            tracing::warn!("the relay is of the first release: links outlast this run, and have no scopes. Update it");
        }
        [Purpose::Control, Purpose::Agent, Purpose::Watch].into_iter().find(|purpose| purpose.role() == role)
    }
}
