//! What a host keeps of a computer beside its home, and the accounting of its awake time.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use framewire_command::{read_text, state_files::unusable, write_privately};
use framewire_engine::Problem;
use serde::{Deserialize, Serialize};

use crate::settings::{Settings, check_name};

const FORMAT: u32 = 1;
const FILE: &str = "computer.json";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Further ones in a month are counted together.
const MAX_WAKERS: usize = 1000;
const OTHER_WAKERS: &str = "others";

pub(crate) fn unix_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// Such as `2027-01`, in UTC.
pub(crate) fn this_month() -> String {
    format!("{:.7}", humantime::format_rfc3339_seconds(SystemTime::now()).to_string())
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) wakes: u64,
    pub(crate) total_ms: u64,
    month: String,
    /// In that month, by whoever woke the computer.
    ms_by_waker: BTreeMap<String, u64>,
}

impl Usage {
    pub(crate) fn add(&mut self, month: &str, waker: &str, time: Duration) {
        if self.month != month {
            self.month = month.into();
            self.ms_by_waker.clear();
        }
        let has_room = self.ms_by_waker.len() < MAX_WAKERS || self.ms_by_waker.contains_key(waker);
        let entry = self.ms_by_waker.entry(if has_room { waker } else { OTHER_WAKERS }.into()).or_default();
        for sum in [entry, &mut self.total_ms] {
            *sum = sum.saturating_add(time.as_millis() as u64);
        }
    }

    pub(crate) fn by_waker(&self, month: &str) -> impl Iterator<Item = (&String, Duration)> {
        let is_current = self.month == month;
        self.ms_by_waker.iter().filter(move |_| is_current).map(|(waker, &ms)| (waker, Duration::from_millis(ms)))
    }

    pub(crate) fn in_month(&self, month: &str) -> Duration {
        self.by_waker(month).map(|(_, time)| time).sum()
    }
}

/// What is the same on every host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Definition {
    format: u32,
    pub(crate) name: String,
    /// Tells it from a deleted computer of the same name.
    pub(crate) id: String,
    pub(crate) settings: Settings,
    /// In seconds since 1970.
    pub(crate) deleted_at: Option<u64>,
    /// The time of its last deletion, which an undeletion keeps. Each host has links of its own, and ends them if the
    /// store has another time.
    pub(crate) links_ended_at: Option<u64>,
    pub(crate) usage: Usage,
    pub(crate) disk_used: u64,
}

impl Definition {
    pub(crate) fn new(name: &str, settings: Settings) -> Self {
        let id = framewire_command::secret::generate().chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        Self {
            format: FORMAT,
            name: name.into(),
            id,
            settings,
            deleted_at: None,
            links_ended_at: None,
            usage: Usage::default(),
            disk_used: 0,
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.format != FORMAT {
            return Err(format!("it has format {}, which is of a later release", self.format));
        }
        if self.usage.ms_by_waker.values().try_fold(0u64, |sum, &ms| sum.checked_add(ms)).is_none() {
            return Err("its awake time is impossibly long".into());
        }
        check_name(&self.name).and(check_name(&self.id)).map_err(|problem| problem.to_string())
    }

    /// Of its folder, and in the object store.
    pub(crate) fn key(&self) -> String {
        format!("{}@{}", self.name, self.id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub(crate) definition: Definition,
    /// The snapshot that the home here is, or has grown from.
    pub(crate) snapshot: Option<String>,
    /// Whether the home has been used since.
    pub(crate) is_unsaved: bool,
    /// Whether the home was mounted, and has not been checked since.
    pub(crate) needs_check: bool,
}

impl Record {
    pub(crate) fn new(definition: Definition) -> Self {
        Self { definition, snapshot: None, is_unsaved: false, needs_check: false }
    }

    pub(crate) fn folder(&self, root: &Path) -> PathBuf {
        root.join(self.definition.key())
    }

    /// `None` for a folder that is no computer's.
    pub(crate) fn load(folder: &Path) -> Result<Option<Self>, Problem> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(None);
        }
        let text = read_text(&path, MAX_FILE_BYTES).map_err(|error| unusable(&path, error))?;
        let record: Self = serde_json::from_str(&text).map_err(|error| unusable(&path, error))?;
        record.definition.check().map_err(|cause| unusable(&path, cause))?;
        if !folder.ends_with(record.definition.key()) {
            return Err(unusable(&path, format_args!("its folder is not called {}", record.definition.key())));
        }
        Ok(Some(record))
    }

    pub(crate) fn save(&self, root: &Path) -> Result<(), Problem> {
        let path = self.folder(root).join(FILE);
        let text = serde_json::to_string_pretty(self).map_err(|error| unusable(&path, error))?;
        write_privately(&path, &text).map_err(|error| unusable(&path, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_month_starts_at_zero_and_the_total_goes_on() {
        let mut usage = Usage::default();
        for (month, waker) in [("2027-01", "a"), ("2027-01", "b"), ("2027-01", "a")] {
            usage.add(month, waker, Duration::from_secs(1));
        }
        assert_eq!(usage.by_waker("2027-01").map(|(_, time)| time.as_secs()).collect::<Vec<_>>(), [2, 1]);
        assert_eq!(usage.in_month("2027-02"), Duration::ZERO);
        usage.add("2027-02", "b", Duration::from_secs(5));
        assert_eq!((usage.in_month("2027-02").as_secs(), usage.total_ms), (5, 8000));
    }
}
