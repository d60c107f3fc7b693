//! What a token lets its bearer see and do.

use std::{fmt, str::FromStr};

use crate::{Problem, Role, code, quoted};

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
    /// Hear the desktop, also in recordings.
    Sound,
    /// With control, exchange what is copied, in both directions.
    Clipboard,
    /// With control, set the desktop's size.
    Resize,
    /// See who else is watching.
    Viewers,
    /// Wake a computer, put it to sleep, and reset it.
    Computer,
    /// Record demonstrations, and see and run skills. A person also reviews and approves them.
    Teach,
}

impl Scope {
    pub(crate) const ALL: [Self; 15] = [
        Self::Picture,
        Self::Control,
        Self::Paste,
        Self::Terminal,
        Self::Exec,
        Self::Files,
        Self::Approve,
        Self::Replay,
        Self::History,
        Self::Sound,
        Self::Clipboard,
        Self::Resize,
        Self::Viewers,
        Self::Computer,
        Self::Teach,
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
            Self::Sound => "sound",
            Self::Clipboard => "clipboard",
            Self::Resize => "resize",
            Self::Viewers => "viewers",
            Self::Computer => "computer",
            Self::Teach => "teach",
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
            (Self::Control | Self::Paste | Self::Clipboard | Self::Resize | Self::Teach, Role::Viewer)
            | (Self::Approve, Role::Viewer | Role::Agent) => "That takes a control link.",
            _ => return Ok(()),
        };
        Err(Problem::invalid(format!("A link for the role {} cannot have the scope {self}.", role.as_str()), hint))
    }

    pub(crate) fn is_default_for(self, role: Role) -> bool {
        match self {
            Self::Picture | Self::Sound => true,
            Self::Replay | Self::History => false,
            Self::Approve | Self::Viewers => role == Role::Controller,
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
            Problem::invalid(format!("There is no scope {}.", quoted(name)), hint)
        })
    }
}
