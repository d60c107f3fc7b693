//! The links that a node prints. The node declares their series, and a link is valid only while its series is declared.

use framewire_protocol::{Claims, LinkSeries, Scope};

use serde::{Deserialize, Serialize};

use crate::{Problem, Role, code};

const MAX_SERIES: usize = 8;
const MAX_ID_LENGTH: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct DeclaredLinks {
    series: Vec<LinkSeries>,
    /// Whether the links stay valid after the node stops sharing.
    are_kept: bool,
}

/// What another relay needs to know of a node's links, in order to check one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SeriesIds(Vec<String>);

impl From<SeriesIds> for DeclaredLinks {
    fn from(SeriesIds(ids): SeriesIds) -> Self {
        let series = |id| LinkSeries { id, role: Role::Viewer, scopes: Vec::new(), needs_admission: false };
        Self { series: ids.into_iter().map(series).collect(), are_kept: true }
    }
}

fn check_id(id: &str) -> Result<(), Problem> {
    if (1..=MAX_ID_LENGTH).contains(&id.len()) {
        return Ok(());
    }
    Err(Problem::violation(format_args!("a series of links has an id of 1 to {MAX_ID_LENGTH} bytes")))
}

pub(crate) fn ended() -> Problem {
    let message = "This link no longer works: sharing has ended since it was made, or its host has replaced it.";
    Problem::new(code::TOKEN_REVOKED, message, "Ask for a new link.")
}

impl DeclaredLinks {
    pub(crate) fn new(mut series: Vec<LinkSeries>, are_kept: bool) -> Result<Self, Problem> {
        if series.len() > MAX_SERIES {
            return Err(Problem::violation(format_args!("a node has at most {MAX_SERIES} series of links")));
        }
        for each in &mut series {
            check_id(&each.id)?;
            if each.role == Role::Node {
                return Err(Problem::violation("a series of links has the role of a node"));
            }
            let known: Vec<Scope> = each.scopes.iter().flat_map(|name| name.parse()).collect();
            each.scopes = known.iter().map(Scope::to_string).collect();
        }
        Ok(Self { series, are_kept })
    }

    /// For a node that declares nothing, as those of the first release: its links have no series, and last until they
    /// expire.
    pub(crate) fn implicit() -> Self {
        let roles = [Role::Viewer, Role::Controller, Role::Agent];
        Self {
            series: roles
                .map(|role| LinkSeries { id: String::new(), role, scopes: Vec::new(), needs_admission: false })
                .into(),
            are_kept: true,
        }
    }

    pub(crate) fn ids(&self) -> SeriesIds {
        SeriesIds(self.series.iter().map(|series| series.id.clone()).collect())
    }

    pub(crate) fn of_role(&self, role: Role) -> impl Iterator<Item = &LinkSeries> {
        self.series.iter().filter(move |series| series.role == role)
    }

    /// A node can invalidate only the tokens that were derived from its own.
    pub(crate) fn admits(&self, claims: &Claims) -> bool {
        !claims.is_derived() || self.series.iter().any(|series| series.id == claims.series)
    }

    /// Call when the node stops sharing. Returns whether that invalidated its links.
    pub(crate) fn end_run(&mut self) -> bool {
        if !self.are_kept {
            self.series.clear();
        }
        !self.are_kept
    }

    pub(crate) fn replace(&mut self, id: &str, replacement: &str) -> Result<(), Problem> {
        check_id(id).and(check_id(replacement))?;
        let series = self.series.iter_mut().find(|series| series.id == id);
        let series = series.ok_or_else(|| Problem::violation("it replaced links that it had not declared"))?;
        series.id = replacement.into();
        Ok(())
    }
}
