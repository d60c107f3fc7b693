//! A computer's last commands. They are kept in a file, so that they can be read while it sleeps and take no memory then.

use std::{
    io::{self, Write},
    path::Path,
};

use framewire_command::read_text;
use framewire_engine::{TaskStage, builtin::PastCommand};
use serde::{Deserialize, Serialize};

use crate::record::unix_now;

const FILE: &str = "commands.json";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// With these lengths in bytes, all fit into one message.
const MAX_COMMANDS: usize = 20;
const MAX_NAME_LENGTH: usize = 100;
const MAX_COMMAND_LENGTH: usize = 400;
const MAX_OUTPUT_LENGTH: usize = 1000;
const STAGES: [TaskStage; 7] = [
    TaskStage::Asking,
    TaskStage::Running,
    TaskStage::Finished,
    TaskStage::TimedOut,
    TaskStage::Stopped,
    TaskStage::Refused,
    TaskStage::Failed,
];

/// One of a computer's last 20 commands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandRecord {
    /// When it started, in seconds since 1970.
    pub time: u64,
    /// The name of whoever ran it.
    pub by: String,
    /// Up to 400 bytes of its line.
    pub command: String,
    /// `asking`, `running`, `finished`, `timed-out`, `stopped`, `refused` or `failed`.
    pub stage: String,
    /// Set once it has finished.
    pub exit_code: Option<i32>,
    /// The last 1,000 bytes of its output, once it has ended.
    pub output: String,
    /// The node's number for it, until it has ended.
    #[serde(skip)]
    number: Option<u64>,
}

fn stage_of(name: &str) -> TaskStage {
    STAGES.into_iter().find(|stage| stage.to_string() == name).unwrap_or(TaskStage::Failed)
}

impl CommandRecord {
    pub(super) fn new(number: u64, by: &str, command: &str, stage: &str, exit_code: Option<i32>, output: &str) -> Self {
        let start = |text: &str, length| text[..text.floor_char_boundary(length)].to_owned();
        Self {
            time: unix_now(),
            by: start(by, MAX_NAME_LENGTH),
            command: start(command, MAX_COMMAND_LENGTH),
            stage: stage_of(stage).to_string(),
            exit_code,
            output: output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_LENGTH))..].into(),
            number: Some(number),
        }
    }

    fn is_over(&self) -> bool {
        stage_of(&self.stage).is_over()
    }
}

impl From<CommandRecord> for PastCommand {
    fn from(CommandRecord { time, by, command, stage, exit_code, output, .. }: CommandRecord) -> Self {
        Self { time, by, command, stage: stage_of(&stage), exit_code, output }
    }
}

/// The earliest first. A damaged file is as good as none.
pub(super) fn read(folder: &Path) -> Vec<CommandRecord> {
    read_text(&folder.join(FILE), MAX_FILE_BYTES)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

pub(super) fn clear(folder: &Path) {
    _ = std::fs::remove_file(folder.join(FILE));
}

/// The commands of a computer that is awake.
pub(super) struct History(Vec<CommandRecord>);

impl History {
    pub(super) fn open(folder: &Path) -> Self {
        let mut history = Self(read(folder));
        history.end_all();
        history
    }

    pub(super) fn has_running(&self) -> bool {
        !self.0.iter().all(CommandRecord::is_over)
    }

    pub(super) fn add(&mut self, record: CommandRecord) {
        match self.0.iter_mut().find(|known| known.number == record.number) {
            Some(known) => *known = CommandRecord { time: known.time, ..record },
            None => self.0.push(record),
        }
        // A node runs fewer at once than are kept.
        if self.0.len() > MAX_COMMANDS {
            self.0.remove(self.0.iter().position(CommandRecord::is_over).unwrap_or(0));
        }
    }

    pub(super) fn end_all(&mut self) {
        for record in self.0.iter_mut().filter(|record| !record.is_over()) {
            record.stage = TaskStage::Stopped.to_string();
        }
    }

    pub(super) fn save(&self, folder: &Path) {
        // It is written at each command, and is not worth a wait for the disk.
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(&self.0)?)?;
            io::Result::Ok(file.persist(folder.join(FILE))?)
        };
        if let Err(error) = write() {
            tracing::warn!("the commands in {} cannot be saved: {error}", folder.display());
        }
    }
}
