//! Keeps the recordings within the retention and the quota.

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
    io::ErrorKind,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use framewire_command::units::Volume;
use framewire_protocol::unix_now;
use framewire_recording::MAX_FILE_DURATION;

use super::{
    index::IndexEntry,
    store::{QUOTA_PARTS, RecordingStore, failed},
};
use crate::Problem;

const SWEEP_PERIOD: Duration = Duration::from_secs(600);
const RETRY_PERIOD: Duration = Duration::from_secs(10);
/// A deleted recording's entry waits this long, from its start, for the relay that has its file.
const MAX_WAIT_FOR_RELAY: Duration = Duration::from_secs(180 * 24 * 3600);

/// One node's recordings, each with its size, in the order of eviction.
#[derive(Default)]
struct NodeRecordings {
    bytes: u64,
    entries: VecDeque<(IndexEntry, u64)>,
}

impl RecordingStore {
    /// The file and the objects are deleted first, so that after a failure the entry remains for a retry.
    pub(crate) fn delete(&self, entry: &IndexEntry) -> Result<(), Problem> {
        let mut entry = entry.clone();
        let is_elsewhere_too = self.is_clustered || !entry.storage.is_empty();
        if is_elsewhere_too && !entry.is_deleted {
            self.index.lock().mark_deleted(&entry.id)?;
        }
        let path = self.state_dir.join(&entry.file);
        let was_here = match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(&path, "deleted", &error)),
            removed => removed.is_ok(),
        };
        if is_elsewhere_too && was_here {
            entry.has_file = false;
            self.index.lock().update_recording(&entry)?;
        }
        if !entry.storage.is_empty() {
            self.bucket(&entry.storage)?.delete(&entry.id)?;
        }
        let is_awaited = entry.started / 1000 + MAX_WAIT_FOR_RELAY.as_secs() > unix_now();
        if self.is_clustered && entry.has_file && is_awaited {
            return Ok(());
        }
        self.index.lock().remove_recording(&entry.id)
    }

    /// Enforces the retention and the quota at `now`, in seconds since 1970. Continues after an error, and returns the
    /// first.
    pub(super) fn sweep(&self, now: u64) -> Result<(), Problem> {
        self.written.store(0, Relaxed);
        // A cluster has one retention, which another relay may have been started with since.
        let retention = if self.is_clustered { self.index.lock().saved_retention()? } else { self.retention.clone() };
        let by_age = self.enforce_retention(retention.max_age, now);
        by_age.and(retention.quota.map_or(Ok(()), |quota| self.enforce_quota(quota, now)))
    }

    fn enforce_retention(&self, max_age: Duration, now: u64) -> Result<(), Problem> {
        let now = self.index.lock().retention_time(now)?;
        let oldest = 1000 * now.saturating_sub(max_age.as_secs());
        let mut outcome = Ok(());
        for entry in self.entries(None)? {
            let end = || match self.info(&entry) {
                Some(info) => info.started + u64::from(info.duration),
                // Its file is on another relay's disk.
                None if self.is_clustered => entry.started + MAX_FILE_DURATION.as_millis() as u64,
                None => 0,
            };
            if entry.is_deleted {
                outcome = outcome.and(self.delete(&entry));
            } else if entry.started < oldest && end() < oldest {
                tracing::info!("deleting {}, which is past the retention", entry.id);
                outcome = outcome.and(self.delete(&entry));
            }
        }
        outcome
    }

    /// Deletes the earliest recording of whichever node has the most bytes, so that a busy node cannot evict the
    /// others.
    fn enforce_quota(&self, quota: u64, now: u64) -> Result<(), Problem> {
        let max_bytes = quota - 2 * (quota / QUOTA_PARTS);
        let sized = |entry: IndexEntry| {
            let bytes = self.state_dir.join(&entry.file).metadata().map_or(entry.bytes, |file| file.len());
            (bytes > 0 && !entry.is_deleted).then_some((entry, bytes))
        };
        let mut entries: Vec<_> = self.entries(None)?.into_iter().filter_map(sized).collect();
        let mut total: u64 = entries.iter().map(|(_, bytes)| bytes).sum();
        if total <= max_bytes {
            return Ok(());
        }
        // Recordings that are still being written are evicted last.
        entries.sort_by_cached_key(|(entry, _)| {
            let is_recent = entry.started + MAX_FILE_DURATION.as_millis() as u64 >= 1000 * now;
            is_recent && self.info(entry).is_some_and(|info| info.is_growing(now))
        });
        let mut nodes = BTreeMap::<String, NodeRecordings>::new();
        for (entry, bytes) in entries {
            let node = nodes.entry(entry.node.clone()).or_default();
            node.bytes += bytes;
            node.entries.push_back((entry, bytes));
        }
        let mut outcome = Ok(());
        while total > max_bytes
            && let Some((name, node)) = nodes.iter_mut().max_by_key(|(_, node)| node.bytes)
            && let Some((entry, bytes)) = node.entries.pop_front()
        {
            let deleted = self.delete(&entry);
            if deleted.is_ok() {
                tracing::warn!(
                    "The recording {} was deleted before its time: the quota of {} is full, and {name} has the most, {}.",
                    entry.id,
                    Volume(Some(quota)),
                    Volume(Some(node.bytes))
                );
            }
            // Its objects go once the store is back, so an outage must not cost further recordings.
            if deleted.is_ok() || !entry.storage.is_empty() {
                total -= bytes;
            }
            outcome = outcome.and(deleted);
            node.bytes -= bytes;
        }
        outcome
    }

    /// Sweeps periodically, and whenever enough has been written.
    pub(crate) async fn run_sweeps(self: Arc<Self>) {
        let mut last_failure = None;
        loop {
            let store = self.clone();
            let failure = tokio::task::spawn_blocking(move || store.sweep(unix_now())).await.ok().and_then(Result::err);
            if last_failure.is_none()
                && let Some(problem) = &failure
            {
                tracing::warn!("{problem} {}", problem.hint());
            }
            last_failure = failure;
            match last_failure {
                Some(_) => tokio::time::sleep(RETRY_PERIOD).await,
                None => _ = tokio::time::timeout(SWEEP_PERIOD, self.sweep_due.notified()).await,
            }
        }
    }
}
