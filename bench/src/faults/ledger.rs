//! What the relay has stored, none of which may be lost.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    path::PathBuf,
};

use framewire_engine::{Recording, code};
use framewire_rig::Relay;
use serde_json::Value;

use super::witness::Testimony;

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) audit: Vec<Value>,
    /// The hash of each finished one.
    pub(super) recordings: BTreeMap<PathBuf, u64>,
    hasher: RandomState,
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

impl Ledger {
    /// The audit only grows, and in it no two turns at one node overlap.
    pub(super) fn read_audit(&mut self, relay: &Relay) -> Result<(), String> {
        let audit = relay.ask(&["audit", "--last", "100000"])["entries"].as_array().unwrap().clone();
        ensure(audit.starts_with(&self.audit), || "the audit has lost or changed an entry".into())?;
        let mut holders = HashMap::new();
        for entry in &audit {
            let (node, holder) = (entry["node"].as_str(), &entry["connection"]);
            let is_in_order = match entry["event"].as_str().unwrap() {
                "control-taken" => holders.insert(node, holder).is_none(),
                "control-ended" => holders.remove(&node) == Some(holder),
                _ => true,
            };
            ensure(is_in_order, || format!("two turns overlap in the audit, at {entry}"))?;
        }
        self.audit = audit;
        Ok(())
    }

    /// All that a viewer has been through is in the audit.
    pub(super) fn check_told(&self, holder: &str, seen: &Testimony) -> Result<(), String> {
        [("joined", seen.joins), ("control-taken", seen.turns)].into_iter().try_for_each(|(event, times)| {
            let told = self.audit.iter().filter(|entry| entry["holder"] == holder && entry["event"] == event).count();
            ensure(told >= times, || format!("the audit has {told} of {holder}'s {times} entries {event}"))
        })
    }

    fn hash(&self, file: &PathBuf) -> Result<u64, String> {
        std::fs::read(file).map(|bytes| self.hasher.hash_one(bytes)).map_err(|error| format!("{file:?}: {error}"))
    }

    pub(super) fn read_recordings(&mut self, relay: &Relay) -> Result<(), String> {
        let listed = relay.ask(&["recordings"]);
        let finished = listed["recordings"].as_array().unwrap().iter().filter(|each| each["finished"] == true);
        let finished: Vec<PathBuf> = finished.map(|each| each["file"].as_str().unwrap().into()).collect();
        for file in self.recordings.keys() {
            ensure(finished.contains(file), || format!("{file:?} is no longer listed"))?;
        }
        for file in finished {
            if !self.recordings.contains_key(&file) {
                self.recordings.insert(file.clone(), self.hash(&file)?);
            }
        }
        Ok(())
    }

    /// Each is as it was when it was finished, and plays to its end.
    pub(super) fn play_recordings(&self) -> Result<(), String> {
        self.recordings.iter().try_for_each(|(file, &hash)| {
            ensure(self.hash(file)? == hash, || format!("{file:?} has changed"))?;
            let mut recording = Recording::open(file, None).map_err(|problem| format!("{file:?}: {problem}"))?;
            while let Some(next) = recording.next_change() {
                recording.seek(next).map_err(|problem| format!("{file:?}: {problem}"))?;
                let damage = recording.gap().filter(|gap| gap.code() == code::RECORDING_DAMAGED);
                damage.map_or(Ok(()), |damage| Err(format!("{file:?}: {damage}")))?;
            }
            Ok(())
        })
    }
}
