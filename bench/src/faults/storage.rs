//! Checks that the relay loses no audit entry and no finished recording.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    path::PathBuf,
};

use framewire_engine::{Recording, code};
use framewire_rig::Relay;
use serde_json::Value;

use super::viewers::ViewerReport;

#[derive(Default)]
pub(super) struct StorageCheck {
    pub(super) audit: Vec<Value>,
    /// The hash of each finished recording.
    pub(super) recordings: BTreeMap<PathBuf, u64>,
    hasher: RandomState,
}

impl StorageCheck {
    /// Checks that the audit has only grown, and that no two periods of control of one node overlap.
    pub(super) fn read_audit(&mut self, relay: &Relay) -> Result<(), String> {
        let audit = relay.ask(&["audit", "--last", "100000"])["entries"].as_array().unwrap().clone();
        if !audit.starts_with(&self.audit) {
            return Err("the audit has lost or changed an entry".into());
        }
        let mut holders = HashMap::new();
        for entry in &audit {
            let node = entry["node"].as_str();
            let holder = &entry["connection"];
            let is_in_order = match entry["event"].as_str().unwrap() {
                "control-taken" => holders.insert(node, holder).is_none(),
                "control-ended" => holders.remove(&node) == Some(holder),
                _ => true,
            };
            if !is_in_order {
                return Err(format!("two turns overlap in the audit, at {entry}"));
            }
        }
        self.audit = audit;
        Ok(())
    }

    /// Checks that the audit has every join and grant of control that a viewer reports.
    pub(super) fn check_audited(&self, holder: &str, report: &ViewerReport) -> Result<(), String> {
        for (event, times) in [("joined", report.joins), ("control-taken", report.control_grants)] {
            let audited =
                self.audit.iter().filter(|entry| entry["holder"] == holder && entry["event"] == event).count();
            if audited < times {
                return Err(format!("the audit has {audited} of {holder}'s {times} entries {event}"));
            }
        }
        Ok(())
    }

    fn hash(&self, file: &PathBuf) -> Result<u64, String> {
        std::fs::read(file).map(|bytes| self.hasher.hash_one(bytes)).map_err(|error| format!("{file:?}: {error}"))
    }

    pub(super) fn read_recordings(&mut self, relay: &Relay) -> Result<(), String> {
        let listed = relay.ask(&["recordings"]);
        let finished = listed["recordings"].as_array().unwrap().iter().filter(|each| each["finished"] == true);
        let finished: Vec<PathBuf> = finished.map(|each| each["file"].as_str().unwrap().into()).collect();
        for file in self.recordings.keys() {
            if !finished.contains(file) {
                return Err(format!("{file:?} is no longer listed"));
            }
        }
        for file in finished {
            if !self.recordings.contains_key(&file) {
                self.recordings.insert(file.clone(), self.hash(&file)?);
            }
        }
        Ok(())
    }

    /// Checks that each finished recording is unchanged, and plays to its end.
    pub(super) fn play_recordings(&self) -> Result<(), String> {
        for (file, &hash) in &self.recordings {
            if self.hash(file)? != hash {
                return Err(format!("{file:?} has changed"));
            }
            let mut recording = Recording::open(file, None).map_err(|problem| format!("{file:?}: {problem}"))?;
            while let Some(next) = recording.next_change() {
                recording.seek(next).map_err(|problem| format!("{file:?}: {problem}"))?;
                if let Some(damage) = recording.gap().filter(|gap| gap.code() == code::RECORDING_DAMAGED) {
                    return Err(format!("{file:?}: {damage}"));
                }
            }
        }
        Ok(())
    }
}
