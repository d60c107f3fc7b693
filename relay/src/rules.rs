//! The rules that the operator sets by command: limits, pauses and revocations.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use framewire_command::units::Rate;
use framewire_protocol::{Claims, PresetName};
use serde::{Deserialize, Serialize};

use crate::{Problem, code, settings::Limit};

/// What a limit or a pause applies to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    /// By its id.
    Token(String),
    Node(String),
    Relay,
}

impl Target {
    pub(crate) fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Token(id) => ("token", id),
            Self::Node(name) => ("node", name),
            Self::Relay => ("relay", ""),
        }
    }

    pub(crate) fn from_parts(kind: &str, name: String) -> Self {
        match kind {
            "relay" => Self::Relay,
            "node" => Self::Node(name),
            _ => Self::Token(name),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (_, "") => f.write_str("the relay"),
            (kind, name) => write!(f, "{kind} {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Revoked {
    /// By its id.
    Token(String),
    /// Every token of this holder, including future ones.
    Holder(String),
}

impl Revoked {
    pub(crate) fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Token(id) => ("token", id),
            Self::Holder(holder) => ("holder", holder),
        }
    }

    pub(crate) fn from_parts(kind: &str, name: String) -> Self {
        if kind == "holder" { Self::Holder(name) } else { Self::Token(name) }
    }
}

/// One change to the rules. As JSON, it is a line of the rule log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RuleChange {
    /// Changes the parts that are given. `bandwidth` is in bytes a second, and 0 for no limit.
    Limit {
        target: Target,
        preset: Option<PresetName>,
        bandwidth: Option<u64>,
    },
    ResetLimit(Target),
    Pause(Target),
    /// Resuming the relay resumes every node.
    Resume(Target),
    Revoke(Revoked),
    Unrevoke(Revoked),
}

impl RuleChange {
    pub(crate) fn limit(target: Target, limit: Limit) -> Self {
        Self::Limit { target, preset: limit.preset, bandwidth: limit.bandwidth.map(|rate| rate.0.unwrap_or(0)) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    pub(crate) limits: BTreeMap<Target, Limit>,
    pub(crate) paused: BTreeSet<Target>,
    pub(crate) revoked: BTreeSet<Revoked>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct VersionedRules {
    /// Rises with each change in a cluster, where rules also arrive from other relays. Otherwise it is 0.
    pub(crate) version: u64,
    pub(crate) rules: Rules,
}

/// The rules on both sides of a change.
pub(crate) struct Recorded {
    pub(crate) before: Rules,
    pub(crate) after: Rules,
}

impl FromIterator<RuleChange> for Rules {
    fn from_iter<I: IntoIterator<Item = RuleChange>>(changes: I) -> Self {
        let mut rules = Self::default();
        for change in changes {
            rules.apply(change);
        }
        rules
    }
}

impl Rules {
    pub(crate) fn apply(&mut self, change: RuleChange) {
        match change {
            RuleChange::Limit { target, preset, bandwidth } => {
                let bandwidth = bandwidth.map(|bytes| Rate((bytes > 0).then_some(bytes)));
                let limit = self.limits.entry(target).or_default();
                *limit = Limit { preset, bandwidth }.or(*limit);
            }
            RuleChange::ResetLimit(target) => _ = self.limits.remove(&target),
            RuleChange::Pause(target) => _ = self.paused.insert(target),
            RuleChange::Resume(Target::Relay) => self.paused.clear(),
            RuleChange::Resume(target) => _ = self.paused.remove(&target),
            RuleChange::Revoke(revoked) => _ = self.revoked.insert(revoked),
            RuleChange::Unrevoke(revoked) => _ = self.revoked.remove(&revoked),
        }
    }

    /// The changes that produce these rules from empty ones.
    pub(crate) fn changes(&self) -> impl Iterator<Item = RuleChange> {
        let limits = self.limits.iter().map(|(target, &limit)| RuleChange::limit(target.clone(), limit));
        let pauses = self.paused.iter().cloned().map(RuleChange::Pause);
        limits.chain(pauses).chain(self.revoked.iter().cloned().map(RuleChange::Revoke))
    }

    pub(crate) fn is_paused(&self, node: &str) -> bool {
        let is_named = |name: &str| self.paused.contains(&Target::Node(name.into()));
        self.paused.contains(&Target::Relay)
            || is_named(node)
            || framewire_protocol::parent_of(node).is_some_and(is_named)
    }

    pub(crate) fn check(&self, claims: &Claims) -> Result<(), Problem> {
        let mut names =
            claims.ids().map(|id| Revoked::Token(id.into())).chain([Revoked::Holder(claims.holder.clone())]);
        if names.any(|name| self.revoked.contains(&name)) {
            return Err(Problem::new(code::TOKEN_REVOKED, "This link has been revoked.", "Ask the relay's operator."));
        }
        Ok(())
    }
}
