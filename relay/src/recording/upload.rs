//! Copies recordings from the relay's folder, its spool, to the object store while they are written.
//!
//! Nothing here is in the way of a viewer or of a recorder: while the store is away, the spool only grows.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use framewire_protocol::{system_error, unix_now};
use framewire_recording::{MAX_FILE_DURATION, Reader};

use super::{
    index::IndexEntry,
    store::{RecordingStore, UNINDEXED_SUFFIX, failed},
};
use crate::{Problem, code};

/// If a relay's disk is lost with it, so is about this much of each recording.
const UPLOAD_PERIOD: Duration = Duration::from_secs(10);
const MAX_PART_BYTES: u64 = 16 << 20;

impl RecordingStore {
    /// The bytes that wait for the object store. `None` if there is no such store.
    pub(crate) fn spooled_bytes(&self) -> Option<u64> {
        self.storage.as_ref().map(|_| self.spooled.load(Relaxed))
    }

    pub(super) fn is_spool_full(&self) -> bool {
        self.spooled_bytes().zip(self.max_spooled).is_some_and(|(spooled, max)| spooled > max)
    }

    pub(crate) async fn run_uploads(self: Arc<Self>) {
        if self.storage.is_none() && !self.is_clustered {
            return;
        }
        let mut has_warned = false;
        loop {
            let outcome = self.clone().upload_now().await;
            if let Err(problem) = &outcome
                && !has_warned
            {
                tracing::warn!("Recordings wait in {}. {problem} {}", self.folder().display(), problem.hint());
            }
            has_warned = outcome.is_err();
            tokio::time::sleep(UPLOAD_PERIOD).await;
        }
    }

    pub(crate) async fn upload_now(self: Arc<Self>) -> Result<(), Problem> {
        if self.storage.is_none() && !self.is_clustered {
            return Ok(());
        }
        // A thread of its own, since a runtime that shuts down waits for its blocking tasks.
        let (sender, outcome) = tokio::sync::oneshot::channel();
        let thread = std::thread::Builder::new().name("fw-upload".into()).spawn(move || sender.send(self.upload_all()));
        thread.map_err(|error| system_error("start a thread", error))?;
        outcome.await.map_err(|error| system_error("upload a recording", error))?
    }

    /// Blocks.
    fn upload_all(&self) -> Result<(), Problem> {
        let _uploading = self.uploading.lock();
        self.add_unindexed()?;
        let entries = self.index.lock().recordings_with_files()?;
        let sized = |entry: IndexEntry| Some((self.state_dir.join(&entry.file).metadata().ok()?.len(), entry));
        let own: Vec<_> = entries.into_iter().filter_map(sized).collect();
        self.spooled.store(own.iter().map(|(length, entry)| length.saturating_sub(entry.bytes)).sum(), Relaxed);
        let mut outcome = Ok(());
        for (_, entry) in own {
            let done = match &self.storage {
                _ if entry.is_deleted => self.delete(&entry),
                Some(storage) => self.upload(entry, storage),
                None => Ok(()),
            };
            match done {
                Err(problem) if problem.code() == code::STORE_UNAVAILABLE => return Err(problem),
                other => outcome = outcome.and(other),
            }
        }
        outcome
    }

    /// Indexes the recordings that began while the database was away.
    fn add_unindexed(&self) -> Result<(), Problem> {
        for marker in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let name = marker.file_name().to_string_lossy().into_owned();
            let Some(id) = name.strip_suffix(UNINDEXED_SUFFIX) else { continue };
            let (path, file) = self.locate(id);
            // A file that has only just been created has no title yet.
            let Ok(title) = Reader::open(&path, id).and_then(|mut file| file.title()) else { continue };
            self.index.lock().add_recording(&IndexEntry::new(id.into(), title, file))?;
            fs::remove_file(marker.path()).map_err(|error| failed(&marker.path(), "deleted", &error))?;
        }
        Ok(())
    }

    fn upload(&self, mut entry: IndexEntry, storage: &str) -> Result<(), Problem> {
        // The index names the store first, so that no object is ever outside the index.
        if entry.storage.is_empty() {
            entry.storage = storage.into();
            self.index.lock().update_recording(&entry)?;
        }
        let bucket = self.bucket(&entry.storage)?;
        let path = self.state_dir.join(&entry.file);
        let (duration, is_finished) =
            Reader::open(&path, &entry.id).and_then(|mut file| file.ending()).unwrap_or_default();
        let file = File::open(&path).map_err(|error| failed(&path, "read", &error))?;
        let length = file.metadata().map_err(|error| failed(&path, "read", &error))?.len();
        let is_abandoned = entry.started < self.opened_at
            || entry.started + 2 * MAX_FILE_DURATION.as_millis() as u64 <= 1000 * unix_now();
        if is_finished || is_abandoned {
            bucket.put_whole(&entry.id, file)?;
            self.count_uploaded(length.saturating_sub(entry.bytes));
            let entry = IndexEntry { has_file: false, bytes: length, duration, is_finished, ..entry };
            self.index.lock().update_recording(&entry)?;
            fs::remove_file(&path).map_err(|error| failed(&path, "deleted", &error))?;
            return bucket.delete_parts(&entry.id);
        }
        while entry.bytes < length {
            let part = read_part(&file, &path, entry.bytes, MAX_PART_BYTES.min(length - entry.bytes))?;
            let part_length = part.len() as u64;
            bucket.put_part(&entry.id, entry.bytes, part)?;
            self.count_uploaded(part_length);
            entry = IndexEntry { bytes: entry.bytes + part_length, duration, ..entry };
            self.index.lock().update_recording(&entry)?;
        }
        Ok(())
    }

    fn count_uploaded(&self, bytes: u64) {
        _ = self.spooled.fetch_update(Relaxed, Relaxed, |spooled| Some(spooled.saturating_sub(bytes)));
    }
}

fn read_part(mut file: &File, path: &Path, offset: u64, length: u64) -> Result<Vec<u8>, Problem> {
    let mut part = vec![0; length as usize];
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut part));
    read.map(|()| part).map_err(|error| failed(path, "read", &error))
}
