//! What the operator has ordered on a running relay: limits, pauses and revocations.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use framewire_transport::{Claims, PresetName};
use serde::{Deserialize, Serialize};

use crate::{
    Problem, code,
    settings::{Limit, Rate},
};

/// What a limit or a pause holds for.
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
    /// With every token in that name, later ones too.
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
pub(crate) enum Order {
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

impl Order {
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

impl Rules {
    pub(crate) fn apply(&mut self, order: Order) {
        match order {
            Order::Limit { target, preset, bandwidth } => {
                let bandwidth = bandwidth.map(|bytes| Rate((bytes > 0).then_some(bytes)));
                let limit = self.limits.entry(target).or_default();
                *limit = Limit { preset, bandwidth }.or(*limit);
            }
            Order::ResetLimit(target) => _ = self.limits.remove(&target),
            Order::Pause(target) => _ = self.paused.insert(target),
            Order::Resume(Target::Relay) => self.paused.clear(),
            Order::Resume(target) => _ = self.paused.remove(&target),
            Order::Revoke(revoked) => _ = self.revoked.insert(revoked),
            Order::Unrevoke(revoked) => _ = self.revoked.remove(&revoked),
        }
    }

    /// The orders that make these rules from none.
    pub(crate) fn orders(&self) -> impl Iterator<Item = Order> {
        let limits = self.limits.iter().map(|(target, &limit)| Order::limit(target.clone(), limit));
        let pauses = self.paused.iter().cloned().map(Order::Pause);
        limits.chain(pauses).chain(self.revoked.iter().cloned().map(Order::Revoke))
    }

    pub(crate) fn is_paused(&self, node: &str) -> bool {
        self.paused.contains(&Target::Relay) || self.paused.contains(&Target::Node(node.into()))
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
