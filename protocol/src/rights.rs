//! A token's effective rights.

use std::time::Duration;

use crate::{Claims, Grant, LinkSeries, Permissions, Role, Scope};

/// A token's scopes, once its role's defaults and its claims are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rights {
    /// One bit for each [`Scope`].
    scopes: u32,
    /// What the node allowed when it made the link.
    ceiling: Option<Permissions>,
}

impl Rights {
    pub const ALL: Self = Self { scopes: u32::MAX, ceiling: None };

    pub fn of(claims: &Claims) -> Self {
        let mut scopes = 0;
        for scope in Scope::ALL {
            let is_in = |names: &[String]| names.iter().any(|name| name == scope.as_str());
            if (scope.is_default_for(claims.role) || is_in(&claims.scopes)) && !is_in(&claims.without) {
                scopes |= 1 << scope as u32;
            }
        }
        // A list from a later release that cannot be read allows nothing.
        Self { scopes, ceiling: claims.allow.as_ref().map(|list| list.parse().unwrap_or_default()) }
    }

    pub fn has(self, scope: Scope) -> bool {
        self.scopes & 1 << scope as u32 != 0
    }

    /// The part of what a node allows that these rights cover.
    pub fn narrow(self, allowed: Permissions) -> Permissions {
        let ceiling = self.ceiling.unwrap_or(allowed);
        let grant = |scope, allowed: Grant, ceiling: Grant| {
            let is_covered = ceiling == Grant::Always || ceiling == allowed;
            if self.has(scope) && is_covered { allowed } else { Grant::Never }
        };
        let control = allowed.control && ceiling.control && self.has(Scope::Control);
        let paste = control && allowed.paste && ceiling.paste && self.has(Scope::Paste);
        Permissions {
            control,
            paste,
            clipboard: paste && allowed.clipboard && ceiling.clipboard && self.has(Scope::Clipboard),
            resize: control && allowed.resize && ceiling.resize && self.has(Scope::Resize),
            teach: control && allowed.teach && ceiling.teach && self.has(Scope::Teach),
            terminal: allowed.terminal && ceiling.terminal && self.has(Scope::Terminal),
            exec: grant(Scope::Exec, allowed.exec, ceiling.exec),
            files: grant(Scope::Files, allowed.files, ceiling.files),
        }
    }

    /// What these rights cover of a node that allows everything.
    pub fn covered(self) -> Permissions {
        let (exec, files) = (Grant::Always, Grant::Always);
        self.narrow(Permissions {
            control: true,
            paste: true,
            terminal: true,
            exec,
            files,
            clipboard: true,
            resize: true,
            teach: true,
        })
    }

    /// Whether the bearer gets what needs `scope`, from a node that allows this.
    pub fn covers(self, scope: Scope, allowed: Permissions) -> bool {
        match scope {
            Scope::Control => self.narrow(allowed).control,
            Scope::Paste => self.narrow(allowed).paste,
            Scope::Clipboard => self.narrow(allowed).clipboard,
            Scope::Resize => self.narrow(allowed).resize,
            Scope::Teach => self.narrow(allowed).teach,
            Scope::Terminal => self.reads_terminal(),
            Scope::Exec => self.narrow(allowed).exec != Grant::Never,
            Scope::Files => self.narrow(allowed).files != Grant::Never,
            _ => self.has(scope),
        }
    }

    /// Whether the bearer gets what needs `scope` from a recording, where the node's present permissions do not apply.
    pub fn covers_recorded(self, scope: Scope) -> bool {
        self.has(scope) && self.ceiling.is_none_or(|ceiling| self.covers(scope, ceiling))
    }

    /// Whether the bearer may read a terminal's output, also in a recording.
    pub fn reads_terminal(self) -> bool {
        self.has(Scope::Terminal) && self.ceiling.is_none_or(|ceiling| ceiling.terminal)
    }
}

impl Claims {
    /// A link that this token's node makes while it allows `allowed`. It never outlives this token, is revoked with it, and
    /// opens no recording that this token does not.
    pub fn derived(&self, series: &LinkSeries, allowed: Permissions, lifetime: Duration) -> Self {
        let new = Self::new(&self.node, series.role, &self.holder, lifetime);
        let may_replay = Rights::of(self).has(Scope::Replay);
        let mut scopes = series.scopes.clone();
        scopes.retain(|name| may_replay || name != Scope::Replay.as_str());
        let has = |scope: Scope| scopes.iter().any(|name| name == scope.as_str());
        // A plain watch link has no right that depends on the node, and a shorter link makes a smaller QR code.
        let has_ceiling = series.role != Role::Viewer || !scopes.is_empty();
        Self {
            id: format!("{}.{}", self.id, new.id),
            expires: new.expires.min(self.expires).min(self.until.unwrap_or(u64::MAX)),
            series: series.id.clone(),
            needs_admission: series.needs_admission,
            allow: has_ceiling.then(|| allowed.names().join(",")),
            recordings_since: self.recordings_since.filter(|_| has(Scope::Replay) && !has(Scope::History)),
            scopes,
            ..new
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn narrowed(role: Role, scopes: &[&str], without: &[&str], allow: Option<&str>, node: &str) -> String {
        let names = |list: &[&str]| list.iter().map(|name| name.to_string()).collect();
        let claims = Claims {
            scopes: names(scopes),
            without: names(without),
            allow: allow.map(Into::into),
            ..Claims::new("desk", role, "", Duration::ZERO)
        };
        Rights::of(&claims).narrow(node.parse().unwrap()).names().join(",")
    }

    #[test]
    fn a_role_has_its_defaults_plus_scopes_less_without() {
        const ALL: &str = "control,paste,terminal,exec,files=ask";
        assert_eq!(narrowed(Role::Viewer, &[], &[], None, ALL), "");
        assert_eq!(narrowed(Role::Viewer, &["terminal", "later"], &[], None, ALL), "terminal");
        assert_eq!(narrowed(Role::Agent, &["replay"], &[], None, ALL), ALL);
        assert_eq!(narrowed(Role::Controller, &["exec"], &["control", "exec"], None, ALL), "terminal,files=ask");
    }

    #[test]
    fn a_nodes_link_gains_nothing_that_the_node_allows_later() {
        let kept = |then, now| narrowed(Role::Controller, &[], &[], Some(then), now);
        assert_eq!(kept("control", "control,paste,terminal,exec,files"), "control");
        assert_eq!(kept("exec=ask,files", "exec,files=ask"), "files=ask");
        assert_eq!(kept("control,terminal", "terminal"), "terminal");
    }
}
