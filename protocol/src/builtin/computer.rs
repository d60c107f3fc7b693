//! The channels of a computer that sleeps and wakes. Its supervisor answers them, also while it sleeps.

use crate::{
    Channel, Delivery, Direction, Priority, Problem, Scope, TaskStage,
    field::{Field, fields, numbered, tagged},
};

/// From the node, a [`ComputerStatus`].
pub const COMPUTER: &str = "framewire.computer";
pub const COMPUTER_USE: &str = "framewire.computer.use";
pub const COMPUTER_MANAGE: &str = "framewire.computer.manage";
pub const COMPUTER_HISTORY: &str = "framewire.computer.history";

/// The first has the status, and the others take requests.
pub fn computer_channels() -> [Channel; 4] {
    // On the stream of Monitors, so that the answer to a wake comes after them.
    let requests = |name, scope| Channel {
        direction: Direction::Both,
        priority: Priority::High,
        needs_control: false,
        ..Channel::new(name, Delivery::Unicast, scope)
    };
    [
        Channel { priority: Priority::High, ..Channel::new(COMPUTER, Delivery::Latest, Scope::Picture) },
        requests(COMPUTER_USE, Scope::Picture),
        requests(COMPUTER_MANAGE, Scope::Computer),
        requests(COMPUTER_HISTORY, Scope::Exec),
    ]
}

/// Whether a computer's programs run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ComputerState {
    /// None of them does.
    #[default]
    Asleep,
    /// They are being started.
    Waking,
    /// They do.
    Awake,
    #[doc(hidden)]
    Unknown,
}

impl ComputerState {
    /// `asleep`, `waking` or `awake`.
    pub fn as_str(self) -> &'static str {
        ["asleep", "waking", "awake", "unknown"][self as usize]
    }
}

/// Where a computer's home is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HomeStorage {
    /// On its host only.
    #[default]
    Local,
    /// The object store has all of it too.
    Saved,
    /// The object store lacks the latest changes.
    Unsaved,
    #[doc(hidden)]
    Unknown,
}

impl HomeStorage {
    /// `this-host-only`, `saved` or `unsaved`.
    pub fn as_str(self) -> &'static str {
        ["this-host-only", "saved", "unsaved", "unknown"][self as usize]
    }
}

/// What a computer tells every viewer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComputerStatus {
    /// What a reset has to be confirmed with.
    pub name: String,
    /// Whether its programs run.
    pub state: ComputerState,
    /// The bytes that its home holds.
    pub disk_used: u64,
    /// The most that it can hold.
    pub disk_quota: u64,
    /// Where that is kept.
    pub home: HomeStorage,
    /// In this calendar month, in UTC.
    pub awake_seconds: u64,
    /// The most in a month.
    pub max_awake_seconds: Option<u64>,
}

/// A command that a computer has run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastCommand {
    /// When it started, in seconds since 1970.
    pub time: u64,
    /// The name of whoever ran it.
    pub by: String,
    /// Its line, or the start of a long one.
    pub command: String,
    /// How far it has come.
    pub stage: TaskStage,
    /// Set once it has finished.
    pub exit_code: Option<i32>,
    /// The end of its output, once it has ended.
    pub output: String,
}

/// With an `id` of 0, it is not answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComputerRequest {
    pub id: u32,
    pub call: ComputerCall,
}

tagged! {
    pub enum ComputerCall {
        /// Wakes it, and keeps it awake until `End`, or until the sender or the node connects anew.
        1 Begin {}
        2 End {}
        3 Wake {}
        4 Sleep {}
        5 Reset { confirm: String, is_browser_only: bool }
        6 Commands {}
    }
}

impl ComputerCall {
    /// The name of the channel that carries it.
    pub fn channel(&self) -> &'static str {
        match self {
            Self::Begin {} | Self::End {} | Self::Unknown => COMPUTER_USE,
            Self::Wake {} | Self::Sleep {} | Self::Reset { .. } => COMPUTER_MANAGE,
            Self::Commands {} => COMPUTER_HISTORY,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComputerReply {
    pub id: u32,
    pub problem: Option<Problem>,
    /// The earliest first.
    pub commands: Vec<PastCommand>,
}

numbered!(ComputerState { Asleep, Waking, Awake });
numbered!(HomeStorage { Local, Saved, Unsaved });
fields!(record ComputerStatus { name, state, disk_used, disk_quota, home, awake_seconds, max_awake_seconds });
fields!(record PastCommand { time, by, command, stage, exit_code, output });
fields!(inline ComputerRequest { id, call });
fields!(record ComputerReply { id, problem, commands });
