//! What a computer is created with.

use std::time::Duration;

use framewire_engine::{Grant, Permissions, Problem, Size, quoted};
use serde::{Deserialize, Serialize};

const MAX_NAME_LENGTH: usize = 32;
const QUOTAS: std::ops::RangeInclusive<u64> = 10_000_000..=1_000_000_000_000;
const MIN_MEMORY: u64 = 200_000_000;

/// What a computer has, and what its links allow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "StoredSettings", try_from = "StoredSettings")]
#[non_exhaustive]
pub struct Settings {
    /// By default control, the clipboard, terminals, commands and files.
    pub allow: Permissions,
    /// The size of its home in bytes: 5 GB by default, and from 10 MB to 1 TB.
    pub quota: u64,
    /// Whether it can make outbound connections. On by default.
    pub has_network: bool,
    /// Of its monitor: 1280x768 by default, which an agent's screenshot shows unscaled.
    pub size: Size,
    /// In bytes, where cgroups allow a limit: 4 GB by default.
    pub memory: u64,
    /// How long it may be awake in a calendar month. By default there is no cap.
    pub max_awake: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        let mut allow = Permissions::default();
        [allow.control, allow.paste, allow.clipboard, allow.terminal] = [true; 4];
        [allow.exec, allow.files] = [Grant::Always; 2];
        Self {
            allow,
            quota: 5_000_000_000,
            has_network: true,
            size: Size::new(1280, 768),
            memory: 4_000_000_000,
            max_awake: None,
        }
    }
}

impl Settings {
    /// Fails for values that no computer can have.
    pub fn check(&self) -> Result<(), Problem> {
        let Self { allow, quota, size, memory, .. } = self;
        let (message, hint) = if !allow.any() {
            ("A computer that allows nothing is of no use.", "Allow control, exec or files.")
        } else if (allow.paste || allow.resize || allow.teach) && !allow.control || allow.clipboard && !allow.paste {
            ("Pasting, the clipboard, resizing and teaching need control of the desktop.", "Allow `control` too.")
        } else if !QUOTAS.contains(quota) {
            ("A quota is from 10 MB to 1 TB.", "Give one such as 5GB.")
        } else if *memory < MIN_MEMORY {
            ("A computer needs at least 200 MB of memory.", "Give a limit such as 4GB.")
        } else if !(320..=5120).contains(&size.width) || !(240..=2880).contains(&size.height) {
            ("A computer's monitor is from 320x240 to 5120x2880.", "Give a size such as 1280x768.")
        } else {
            return Ok(());
        };
        Err(Problem::invalid(message, hint))
    }
}

/// A name is also a host name, and a part of a path and of a link.
pub(crate) fn check_name(name: &str) -> Result<(), Problem> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && name.len() <= MAX_NAME_LENGTH && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(());
    }
    let hint =
        format!("Use up to {MAX_NAME_LENGTH} letters, digits, '-', '_' and '.', starting with a letter or digit.");
    Err(Problem::invalid(format!("{} cannot be the name of a computer.", quoted(name)), hint))
}

/// As files and the HTTP API spell them. What is left out is the default.
#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StoredSettings {
    allow: Vec<String>,
    quota: u64,
    network: bool,
    width: u32,
    height: u32,
    memory: u64,
    max_awake_seconds: Option<u64>,
}

impl Default for StoredSettings {
    fn default() -> Self {
        Settings::default().into()
    }
}

impl From<Settings> for StoredSettings {
    fn from(Settings { allow, quota, has_network, size, memory, max_awake }: Settings) -> Self {
        Self {
            allow: allow.names().into_iter().map(Into::into).collect(),
            quota,
            network: has_network,
            width: size.width,
            height: size.height,
            memory,
            max_awake_seconds: max_awake.map(|time| time.as_secs()),
        }
    }
}

impl TryFrom<StoredSettings> for Settings {
    type Error = Problem;

    fn try_from(stored: StoredSettings) -> Result<Self, Problem> {
        let settings = Self {
            allow: stored.allow.join(",").parse()?,
            quota: stored.quota,
            has_network: stored.network,
            size: Size::new(stored.width, stored.height),
            memory: stored.memory,
            max_awake: stored.max_awake_seconds.map(Duration::from_secs),
        };
        settings.check().map(|()| settings)
    }
}
