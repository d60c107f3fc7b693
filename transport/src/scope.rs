//! What a token lets its bearer see and do.

use std::{fmt, str::FromStr};

use crate::{Claims, Grant, Permissions, Problem, Role, TaskKind, code};

/// One right of a token. What acts on a node must also be allowed by that node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// See the monitors and the pointer.
    Picture,
    /// With control, use the pointer and the keyboard.
    Control,
    /// With control, paste.
    Paste,
    /// Read the terminal, and with control, type into it.
    Terminal,
    /// See everyone's commands, and with control, run them.
    Exec,
    /// See which files everyone uses, and with control, read and write them.
    Files,
    /// Approve or refuse the commands and files that the bearer sees.
    Approve,
    /// Play recordings.
    Replay,
    /// With `Replay`, also play the recordings from before the link's run.
    History,
}

impl Scope {
    const ALL: [Self; 9] = [
        Self::Picture,
        Self::Control,
        Self::Paste,
        Self::Terminal,
        Self::Exec,
        Self::Files,
        Self::Approve,
        Self::Replay,
        Self::History,
    ];

    /// As a token spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Picture => "picture",
            Self::Control => "control",
            Self::Paste => "paste",
            Self::Terminal => "terminal",
            Self::Exec => "exec",
            Self::Files => "files",
            Self::Approve => "approve",
            Self::Replay => "replay",
            Self::History => "history",
        }
    }

    /// Reads a list such as `terminal,replay`.
    #[doc(hidden)]
    pub fn parse_list(text: &str) -> Result<Vec<Self>, Problem> {
        crate::control::list_items(text).map(str::parse).collect()
    }

    /// Fails if it would be of no use to a token of this role.
    #[doc(hidden)]
    pub fn check_role(self, role: Role) -> Result<(), Problem> {
        let hint = match (self, role) {
            (_, Role::Node) => "Make a second link, without --role node.",
            (Self::Control | Self::Paste, Role::Viewer) | (Self::Approve, Role::Viewer | Role::Agent) => {
                "That takes a control link."
            }
            _ => return Ok(()),
        };
        Err(Problem::invalid(format!("A link for the role {} cannot have the scope {self}.", role.as_str()), hint))
    }

    fn is_default_for(self, role: Role) -> bool {
        match self {
            Self::Picture => true,
            Self::Replay | Self::History => false,
            Self::Approve => role == Role::Controller,
            _ => role != Role::Viewer,
        }
    }

    /// The refusal of a link that lacks it.
    #[doc(hidden)]
    pub fn missing(self) -> Problem {
        let message = format!("This link does not have the scope {self}.");
        Problem::new(code::NOT_ALLOWED, message, "Ask whoever gave it to you for one that does.")
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Scope {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|scope| scope.as_str().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let hint = format!("Give any of {}, joined by commas.", Self::ALL.map(Self::as_str).join(", "));
            Problem::invalid(format!("There is no scope {name:.40?}."), hint)
        })
    }
}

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
        Permissions {
            control,
            paste: control && allowed.paste && ceiling.paste && self.has(Scope::Paste),
            terminal: allowed.terminal && ceiling.terminal && self.has(Scope::Terminal),
            exec: grant(Scope::Exec, allowed.exec, ceiling.exec),
            files: grant(Scope::Files, allowed.files, ceiling.files),
        }
    }

    /// Whether the bearer is told of such tasks on a node that allows this.
    pub fn sees(self, kind: TaskKind, allowed: Permissions) -> bool {
        let narrowed = self.narrow(allowed);
        match kind {
            TaskKind::Run => narrowed.exec != Grant::Never,
            TaskKind::Read | TaskKind::Write => narrowed.files != Grant::Never,
            TaskKind::Unknown => false,
        }
    }

    /// Whether the bearer may read a terminal's output, also in a recording.
    pub fn reads_terminal(self) -> bool {
        self.has(Scope::Terminal) && self.ceiling.is_none_or(|ceiling| ceiling.terminal)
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
