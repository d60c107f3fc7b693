//! The terms that each guest is held to: the operator's orders, the settings, and a share of the caps.

use std::{
    sync::Weak,
    time::{Duration, Instant},
};

use framewire_transport::{PresetName, unix_now};

use super::{Guest, Registry, last_seen};
use crate::{
    Problem, Role, code,
    fairness::Use,
    hub::Terms,
    ledger::{self, Standing},
    rules::{Rules, Target},
    settings::{Limit, Rate},
};

/// The rates that are shown are averaged over about this long.
const RATE_MEMORY: f64 = 2.0;

impl Guest {
    fn claimed(&self) -> Limit {
        Limit { preset: self.claims.preset, bandwidth: self.claims.bandwidth.map(|bits| Rate(Some(bits / 8))) }
    }
}

impl Registry {
    /// Puts new rules into force, and returns how many connections that has cut.
    pub(crate) fn set_rules(&mut self, rules: Rules) -> usize {
        if self.rules == rules {
            return 0;
        }
        self.rules = rules;
        for room in self.rooms.values().filter_map(Weak::upgrade) {
            room.with(|hub, now| hub.set_paused(self.rules.is_paused(&room.name), now));
        }
        let revoked = self.guests.values().filter_map(|guest| Some((guest, self.rules.check(&guest.claims).err()?)));
        let cut = revoked.map(|(guest, problem)| guest.sender.close(problem)).count();
        self.survey();
        cut
    }

    /// Counts everyone's bytes, and shares out the caps anew. Returns how soon to do so again.
    pub(crate) fn survey(&mut self) -> Duration {
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.surveyed_at, now)).as_secs_f64().max(1e-6);
        self.ledger.turn_to(ledger::date_of(unix_now()));
        let mut sent = Vec::new();
        for (&id, guest) in &mut self.guests {
            let new = guest.count(&mut self.ledger);
            let rate = if guest.is_node() { new.received } else { new.sent } as f64 / seconds;
            guest.rate = rate + (guest.rate - rate) * (-seconds / RATE_MEMORY).exp();
            if guest.is_node() {
                self.directory.saw(&guest.room.name, guest.room.with(last_seen), None);
            } else {
                sent.push((id, new.sent));
            }
        }
        let capped = sent.into_iter().filter_map(|(id, sent)| {
            let (guest, caps) = (&self.guests[&id], self.caps(&self.guests[&id]));
            (!caps.is_empty()).then(|| Use {
                caps,
                sent,
                debt: guest.room.with(|hub, now| hub.report_viewer(id, now).debt),
            })
        });
        self.fairness.share(&capped.collect::<Vec<_>>(), seconds);

        let standing = Standing::of(self.ledger.sent_this_month(), self.settings.monthly_budget);
        if std::mem::replace(&mut self.standing, standing) != standing {
            standing.warning().into_iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        self.enforce_where(|_| true);
        Duration::from_millis(if self.fairness.is_active() { 250 } else { 1000 })
    }

    pub(super) fn enforce_where(&self, select: impl Fn(&Guest) -> bool) {
        for (&id, guest) in self.guests.iter().filter(|(_, guest)| !guest.is_node() && select(guest)) {
            if guest.claims.opens(&guest.room.name, self.directory.group_of(&guest.room.name)) {
                guest.room.with(|hub, now| hub.set_terms(id, self.terms(guest), now));
            } else {
                let message = format!("{} has left this link's group.", guest.room.name);
                guest.sender.close(Problem::new(code::TOKEN_INVALID, message, "Ask for a new link."));
            }
        }
    }

    /// A scope's limit: the operator's latest order, or else the most specific setting.
    pub(crate) fn limit(&self, scope: &Target, claimed: Limit) -> Limit {
        let set = match scope {
            Target::Token(_) => claimed.or(self.settings.each_token),
            Target::Node(name) => {
                let of_token = |node: &Guest| self.ordered(&Target::Token(node.claims.id.clone())).or(node.claimed());
                let node = self.nodes.get(name).map(|id| of_token(&self.guests[id])).unwrap_or_default();
                let table = self.settings.named_nodes.get(name).copied().unwrap_or_default();
                Limit { preset: table.preset, bandwidth: table.bandwidth }.or(node).or(self.settings.each_node)
            }
            Target::Relay => self.settings.relay,
        };
        self.ordered(scope).or(set)
    }

    fn ordered(&self, scope: &Target) -> Limit {
        self.rules.limits.get(scope).copied().unwrap_or_default()
    }

    fn limits(&self, viewer: &Guest) -> [(Target, Limit); 3] {
        // A node's token that is used to watch is limited as its node is, not once more.
        let claimed = if viewer.claims.role == Role::Node { Limit::default() } else { viewer.claimed() };
        [Target::Token(viewer.claims.id.clone()), Target::Node(viewer.room.name.clone()), Target::Relay]
            .map(|scope| (scope.clone(), self.limit(&scope, claimed)))
    }

    fn caps(&self, viewer: &Guest) -> Vec<(Target, u64)> {
        self.limits(viewer).into_iter().filter_map(|(scope, limit)| Some((scope, limit.bandwidth?.0?))).collect()
    }

    pub(super) fn terms(&self, viewer: &Guest) -> Terms {
        let node = self.nodes.get(&viewer.room.name).map(|id| self.guests[id].highest);
        let presets = self.limits(viewer).into_iter().filter_map(|(_, limit)| limit.preset).chain(node);
        let allowed = presets.fold(viewer.highest, PresetName::min);
        let budget = self.standing.highest;
        Terms {
            highest: allowed.min(budget),
            is_budget: budget < allowed,
            rate: self.fairness.allowance(&self.caps(viewer)),
        }
    }
}
