//! Each client's limits, which come from the operator's rules, the settings, and a share of the bandwidth caps.

use std::{
    sync::Weak,
    time::{Duration, Instant},
};

use framewire_command::units::Rate;
use framewire_protocol::{PresetName, parent_of, unix_now};
use framewire_router::ViewerLimits;

use super::{Client, Registry, last_seen};
use crate::{
    Problem, Role,
    bandwidth::ViewerUsage,
    code,
    rules::{Target, VersionedRules},
    settings::Limit,
    usage::{self, BudgetStatus},
};

/// The time constant, in seconds, of the rates that `status` shows.
const RATE_SMOOTHING_SECONDS: f64 = 2.0;

impl Client {
    fn claimed_limit(&self) -> Limit {
        Limit { preset: self.claims.preset, bandwidth: self.claims.bandwidth.map(|bits| Rate(Some(bits / 8))) }
    }
}

impl Registry {
    /// Applies new rules, unless they are older than those in force.
    pub(crate) fn set_rules(&mut self, VersionedRules { version, rules }: VersionedRules) {
        if version < self.rules_version {
            return;
        }
        self.rules_version = version;
        if self.rules == rules {
            return;
        }
        self.rules = rules;
        for session in self.sessions.values().filter_map(Weak::upgrade) {
            session.with(|router, now| router.set_paused(self.rules.is_paused(&session.name), now));
        }
        let mut closed = 0;
        for client in self.clients.values() {
            if let Err(problem) = self.rules.check(&client.claims) {
                client.sender.close(problem);
                closed += 1;
            }
        }
        self.closed_by_rules = closed;
        self.sample_traffic();
    }

    /// Meters every client's traffic, and reallocates the bandwidth caps. Returns the time until the next call is due.
    pub(crate) fn sample_traffic(&mut self) -> Duration {
        let now = Instant::now();
        let seconds = (now - self.sampled_at).as_secs_f64().max(1e-6);
        self.sampled_at = now;
        self.meter.set_date(usage::date_of(unix_now()));
        let mut sent = Vec::new();
        for (&id, client) in &mut self.clients {
            let new = client.count(&mut self.meter);
            let rate = if client.is_node() { new.received } else { new.sent } as f64 / seconds;
            client.rate = rate + (client.rate - rate) * (-seconds / RATE_SMOOTHING_SECONDS).exp();
            if client.is_node() {
                self.directory.on_seen(&client.session.name, client.session.with(last_seen), None);
            } else {
                sent.push((id, new.sent));
            }
        }
        let viewers = sent.iter().map(|(id, _)| &self.clients[id]);
        let demands: Vec<_> = viewers
            .flat_map(|viewer| self.whole_caps(viewer).map(|(target, cap)| (target, cap, viewer.rate)))
            .collect();
        self.cap_shares.update(demands.into_iter());
        let mut capped = Vec::new();
        for (id, sent) in sent {
            let client = &self.clients[&id];
            let caps = self.caps(client);
            if !caps.is_empty() {
                let debt = client.session.with(|router, now| router.report_viewer(id, now).debt);
                capped.push(ViewerUsage { caps, sent, debt });
            }
        }
        self.allocator.allocate(&capped, seconds);

        let budget_status = BudgetStatus::of(self.meter.sent_this_month(), self.settings.monthly_budget);
        if self.budget_status != budget_status
            && let Some(warning) = budget_status.warning()
        {
            tracing::warn!("{warning}");
        }
        self.budget_status = budget_status;
        self.apply_limits_where(|_| true);
        Duration::from_millis(if self.allocator.is_active() { 250 } else { 1000 })
    }

    pub(super) fn apply_limits_where(&self, select: impl Fn(&Client) -> bool) {
        for (&id, client) in self.clients.iter().filter(|(_, client)| !client.is_node() && select(client)) {
            if client.claims.opens(&client.session.name, self.directory.group_of(&client.session.name)) {
                client.session.with(|router, now| router.set_limits(id, self.viewer_limits(client), now));
            } else {
                let message = format!("{} has left this link's group.", client.session.name);
                client.sender.close(Problem::new(code::TOKEN_INVALID, message, "Ask for a new link."));
            }
        }
    }

    /// A target's limit: the operator's rule, or else the most specific setting.
    pub(crate) fn limit(&self, target: &Target, claimed_limit: Limit) -> Limit {
        let set = match target {
            Target::Token(_) => claimed_limit.or(self.settings.each_token),
            Target::Node(name) => {
                let of_token =
                    |node: &Client| self.rule_limit(&Target::Token(node.claims.id.clone())).or(node.claimed_limit());
                let child = || self.clients.values().find(|client| client.is_node() && client.claims.node == *name);
                let node =
                    self.nodes.get(name).map(|id| &self.clients[id]).or_else(child).map(of_token).unwrap_or_default();
                let table = self.settings.named_nodes.get(name).copied().unwrap_or_default();
                Limit { preset: table.preset, bandwidth: table.bandwidth }.or(node).or(self.settings.each_node)
            }
            Target::Relay => self.settings.relay,
        };
        self.rule_limit(target).or(set)
    }

    fn rule_limit(&self, target: &Target) -> Limit {
        self.rules.limits.get(target).copied().unwrap_or_default()
    }

    fn limits(&self, viewer: &Client) -> impl Iterator<Item = (Target, Limit)> {
        // A node's token that is used to watch is limited as its node is, not once more.
        let claimed_limit = if viewer.claims.role == Role::Node { Limit::default() } else { viewer.claimed_limit() };
        // A node's children share its limits.
        let parent = parent_of(&viewer.session.name).map(|name| Target::Node(name.into()));
        [Target::Token(viewer.claims.id.clone()), Target::Node(viewer.session.name.clone()), Target::Relay]
            .into_iter()
            .chain(parent)
            .map(move |target| (target.clone(), self.limit(&target, claimed_limit)))
    }

    fn whole_caps(&self, viewer: &Client) -> impl Iterator<Item = (Target, u64)> {
        self.limits(viewer).filter_map(|(target, limit)| Some((target, limit.bandwidth?.0?)))
    }

    /// This relay's part of each.
    fn caps(&self, viewer: &Client) -> Vec<(Target, u64)> {
        let share = |(target, cap)| {
            let share = self.cap_shares.share_of(&target, cap);
            (target, share)
        };
        self.whole_caps(viewer).map(share).collect()
    }

    pub(super) fn viewer_limits(&self, viewer: &Client) -> ViewerLimits {
        let node = self.nodes.get(&viewer.session.name).map(|id| self.clients[id].highest);
        let presets = self.limits(viewer).filter_map(|(_, limit)| limit.preset).chain(node);
        let allowed = presets.fold(viewer.highest, PresetName::min);
        let budget = self.budget_status.highest;
        ViewerLimits {
            highest: allowed.min(budget),
            is_budget: budget < allowed,
            rate: self.allocator.allowance(&self.caps(viewer)),
        }
    }
}
