//! The control lock: permissions, requests and state.

use std::{fmt, str::FromStr, time::Duration};

use bytes::{Bytes, BytesMut};

use crate::{
    Problem, Role, code,
    field::{Field, Malformed, fields, hidden_constructor, numbered},
    quoted,
};

/// Whether something is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grant {
    /// Denied.
    #[default]
    Never,
    /// Allowed without approval.
    Always,
    /// A person with a control link approves each use.
    Ask,
}

/// What a node lets the holder of control do. Nothing by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permissions {
    /// Use the desktop's pointer and keyboard.
    pub control: bool,
    /// Paste text into the desktop. It needs `control`.
    pub paste: bool,
    /// Type into a shell.
    pub terminal: bool,
    /// Run commands, with the rights of the node.
    pub exec: Grant,
    /// Read and write files under the node's shared folder.
    pub files: Grant,
    /// Receive what is copied on the desktop, and paste HTML and images. It needs `paste`.
    pub clipboard: bool,
    /// Set the size of a virtual desktop or a browser. It needs `control`.
    pub resize: bool,
    /// Record demonstrations, and make and run skills. It needs `control`, and `framewire_agent::teach::start_node`.
    pub teach: bool,
}

impl Permissions {
    /// Whether anything is allowed.
    pub fn any(self) -> bool {
        self != Self::default()
    }

    /// As `--allow` spells them.
    #[doc(hidden)]
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            ("control", self.control),
            ("paste", self.paste),
            ("clipboard", self.clipboard),
            ("resize", self.resize),
            ("teach", self.teach),
            ("terminal", self.terminal),
        ];
        let graded = [(["exec", "exec=ask"], self.exec), (["files", "files=ask"], self.files)];
        let graded = graded.into_iter().filter_map(|(names, grant)| Some(names[(grant as usize).checked_sub(1)?]));
        all.into_iter().filter_map(|(name, is_on)| is_on.then_some(name)).chain(graded).collect()
    }
}

/// The items of a list as people type it.
pub(crate) fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty())
}

impl FromStr for Permissions {
    type Err = Problem;

    /// Reads a list such as `control,paste`.
    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut all = Self::default();
        for name in list_items(text) {
            match &*name.to_lowercase() {
                "control" => all.control = true,
                "paste" => all.paste = true,
                "clipboard" => {
                    all.paste = true;
                    all.clipboard = true;
                }
                "resize" => all.resize = true,
                "teach" => all.teach = true,
                "terminal" => all.terminal = true,
                // Given both ways, the stricter holds.
                "exec" if all.exec == Grant::Ask => {}
                "files" if all.files == Grant::Ask => {}
                "exec" => all.exec = Grant::Always,
                "files" => all.files = Grant::Always,
                "exec=ask" => all.exec = Grant::Ask,
                "files=ask" => all.files = Grant::Ask,
                _ => {
                    let hint = "Give any of control, paste, clipboard, resize, teach, terminal, exec, files, exec=ask and \
                                files=ask, joined by commas.";
                    return Err(Problem::invalid(format!("{} cannot be allowed.", quoted(name)), hint));
                }
            }
        }
        Ok(all)
    }
}

impl Field for Permissions {
    fn put(&self, out: &mut BytesMut) {
        let plain = u32::from(self.control) | u32::from(self.paste) << 1 | u32::from(self.terminal) << 2;
        let graded = (self.exec as u32) << 3 | (self.files as u32) << 5;
        let later = u32::from(self.clipboard) << 7 | u32::from(self.resize) << 8 | u32::from(self.teach) << 9;
        (plain | graded | later).put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        let bits = u64::get(input)?;
        let [exec, files] =
            [3, 5].map(|shift| [Grant::Never, Grant::Always, Grant::Ask, Grant::Ask][(bits >> shift & 3) as usize]);
        let [control, paste, terminal, clipboard, resize, teach] =
            [0, 1, 2, 7, 8, 9].map(|shift| bits >> shift & 1 != 0);
        Ok(Self { control, paste, terminal, exec, files, clipboard, resize, teach })
    }
}

/// One connection to a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Participant {
    /// The relay's number for the connection, never 0.
    pub id: u64,
    /// Its token's holder. Without one, a made-up name with "guest" or "agent" and the number in it.
    pub name: String,
    /// What it connected as.
    pub role: Role,
}

/// Why control ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlEnd {
    /// The holder released it.
    GivenBack,
    /// The holder did nothing for too long.
    Idle,
    /// The holder's connection ended.
    Disconnected,
    /// It reached its maximum duration.
    Ceiling,
    /// The holder passed it on, or a person took it from an agent.
    HandedOver,
    /// The node's host or the relay's operator took it away, or the holder's link expired.
    Revoked,
    /// The node stopped sharing, or lost its relay.
    SessionEnded,
    /// A reason from a later release.
    #[doc(hidden)]
    Unknown,
}

impl fmt::Display for ControlEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["given-back", "idle", "disconnected", "ceiling", "handed-over", "revoked", "session-ended"];
        f.write_str(names.get(*self as usize).unwrap_or(&"unknown"))
    }
}

/// What a viewer asks of the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlRequest {
    /// Control, if it is free. A person also takes it from an agent.
    Take,
    /// The same, or else the holder is asked for it.
    Ask,
    /// Releases control, or stops asking for it.
    GiveBack,
    /// Counts as activity.
    Keep,
    /// Doubles the ceiling, once.
    Extend,
    /// Passes control to the asker with this id.
    HandOver(u64),
    /// Declines the asker with this id.
    Decline(u64),
    /// Approves the task with this number. It needs a person, who need not hold control.
    Approve(u64),
    /// Refuses the task with this number.
    Refuse(u64),
    /// From a later release.
    #[doc(hidden)]
    Unknown,
}

impl Field for ControlRequest {
    fn put(&self, out: &mut BytesMut) {
        let (verb, subject) = match *self {
            Self::Unknown => (0u64, 0),
            Self::Take => (1, 0),
            Self::Ask => (2, 0),
            Self::GiveBack => (3, 0),
            Self::Keep => (4, 0),
            Self::Extend => (5, 0),
            Self::HandOver(asker) => (6, asker),
            Self::Decline(asker) => (7, asker),
            Self::Approve(task) => (8, task),
            Self::Refuse(task) => (9, task),
        };
        verb.put(out);
        subject.put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Ok(match (u64::get(input)?, u64::get(input)?) {
            (1, _) => Self::Take,
            (2, _) => Self::Ask,
            (3, _) => Self::GiveBack,
            (4, _) => Self::Keep,
            (5, _) => Self::Extend,
            (6, asker) => Self::HandOver(asker),
            (7, asker) => Self::Decline(asker),
            (8, task) => Self::Approve(task),
            (9, task) => Self::Refuse(task),
            _ => Self::Unknown,
        })
    }
}

/// A warning that control is about to end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Countdown {
    /// [`ControlEnd::Idle`] or [`ControlEnd::Ceiling`].
    pub reason: ControlEnd,
    /// The time left when the node sent the warning.
    pub left: Duration,
}

/// The last time that control ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Release {
    /// Who had it.
    pub holder: Participant,
    /// Why they no longer do.
    pub reason: ControlEnd,
}

/// A node's lock, as all its viewers see it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControlState {
    /// What the node lets the holder do, as far as this viewer's link covers it.
    pub allowed: Permissions,
    /// `None` while control is free.
    pub holder: Option<Participant>,
    /// Those who wait for the holder's answer, the earliest first.
    pub askers: Vec<Participant>,
    /// Set shortly before a time limit.
    pub countdown: Option<Countdown>,
    /// Whether [`ControlRequest::Extend`] would work.
    pub can_extend: bool,
    /// How the last holder's turn ended.
    pub last_release: Option<Release>,
}

impl ControlState {
    /// Whether the connection with this id holds it.
    pub fn is_held_by(&self, id: u64) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.id == id)
    }

    /// Why someone else may not act.
    #[doc(hidden)]
    pub fn not_in_control(&self) -> Problem {
        match &self.holder {
            Some(holder) => {
                let hint = "Ask them for it, or wait until they give it back.";
                Problem::new(code::CONTROL_HELD, format!("{} has control.", holder.name), hint)
            }
            None => Problem::new(code::NOT_IN_CONTROL, "You do not have control.", "Take it first."),
        }
    }
}

/// The node was not started with `--allow what`, or the link does not cover that.
pub fn not_allowed(what: &str) -> Problem {
    let hint = format!("It takes `framewire share --allow {what}` there, and a link with the scope {what}.");
    Problem::new(code::NOT_ALLOWED, format!("The node does not allow {what} with this link."), hint)
}

numbered!(ControlEnd { GivenBack, Idle, Disconnected, Ceiling, HandedOver, Revoked, SessionEnded });
hidden_constructor!(Participant { id: u64, name: String, role: Role });
hidden_constructor!(Countdown { reason: ControlEnd, left: Duration });
hidden_constructor!(Release { holder: Participant, reason: ControlEnd });
fields!(record Participant { id, name, role });
fields!(record Countdown { reason, left });
fields!(record Release { holder, reason });
fields!(inline ControlState { allowed, holder, askers, countdown, can_extend, last_release });
