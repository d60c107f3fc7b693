//! What the operator has ordered on a running relay: limits, pauses and revocations.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use framewire_transport::Claims;

use crate::{Problem, code, settings::Limit};

/// What a limit or a pause holds for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    /// By its id.
    Token(String),
    Node(String),
    Relay,
}

impl Scope {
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

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (_, "") => f.write_str("the relay"),
            (kind, name) => write!(f, "{kind} {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Debug, Default)]
pub(crate) struct Rules {
    pub(crate) limits: BTreeMap<Scope, Limit>,
    pub(crate) paused: BTreeSet<Scope>,
    pub(crate) revoked: BTreeSet<Revoked>,
}

impl Rules {
    pub(crate) fn is_paused(&self, node: &str) -> bool {
        self.paused.contains(&Scope::Relay) || self.paused.contains(&Scope::Node(node.into()))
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
