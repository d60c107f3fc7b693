//! The recordings' folder, kept within the retention and the quota. Only files that the index names are touched.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use framewire_command::{secret, state_files, units::Volume};
use framewire_protocol::unix_now;
use framewire_recording::{Destination, MAX_FILE_DURATION, Reader, Title};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use super::index::{IndexEntry, RecordingIndex};
use crate::{
    Problem, code,
    settings::{Retention, Settings},
};

const MAX_FILE_BYTES: u64 = 200_000_000;
const SWEEP_PERIOD: Duration = Duration::from_secs(600);
const RETRY_PERIOD: Duration = Duration::from_secs(10);
/// The quota is divided into this many parts. A sweep leaves two free, and the next sweep runs once one has been
/// written.
const QUOTA_PARTS: u64 = 40;
const ID_SUFFIX_LENGTH: usize = 6;

/// A recording as it is listed.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RecordingInfo {
    pub(crate) id: String,
    pub(crate) node: String,
    pub(crate) label: String,
    /// Milliseconds since 1970.
    pub(crate) started: u64,
    /// Milliseconds.
    pub(crate) duration: u32,
    pub(crate) bytes: u64,
    pub(crate) finished: bool,
    #[serde(skip)]
    pub(crate) path: PathBuf,
}

pub(crate) struct RecordingStore {
    index: Mutex<Box<dyn RecordingIndex>>,
    /// The index's paths are relative to this folder, so that it can be moved with the recordings inside it.
    state_dir: PathBuf,
    retention: Retention,
    /// The index also holds other relays' recordings, which are in other folders.
    is_shared: bool,
    /// Bytes since the last sweep.
    written: AtomicU64,
    sweep_due: Notify,
}

fn failed(path: &Path, what: &str, error: &io::Error) -> Problem {
    let hint = "Check the folder's owner and permissions, and its disk.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be {what}: {error}.", path.display()), hint)
}

/// A recording's id without its random suffix.
fn id_prefix(title: &Title) -> String {
    let time = Timestamp::from_millisecond(title.started as i64).unwrap_or_default().strftime("%Y%m%d-%H%M%S");
    format!("{}-{time}-", title.node)
}

/// One node's recordings, in the order of eviction.
#[derive(Default)]
struct NodeRecordings {
    bytes: u64,
    files: VecDeque<StoredFile>,
}

struct StoredFile {
    entry: IndexEntry,
    path: PathBuf,
    bytes: u64,
}

impl RecordingStore {
    pub(crate) fn new(
        index: Box<dyn RecordingIndex>,
        state_dir: &Path,
        retention: &Retention,
        is_shared: bool,
    ) -> Result<Self, Problem> {
        let absolute = |path: &Path| std::path::absolute(path).map_err(|error| failed(path, "used", &error));
        let folder = absolute(&retention.folder.clone().unwrap_or_else(|| state_dir.join("recordings")))?;
        let retention = Retention { folder: Some(folder.canonicalize().unwrap_or(folder)), ..retention.clone() };
        let state_dir = state_dir.canonicalize().or_else(|_| absolute(state_dir))?;
        Ok(Self { index: index.into(), state_dir, retention, is_shared, written: 0.into(), sweep_due: Notify::new() })
    }

    /// For a relay that is starting.
    pub(crate) fn open(
        index: Box<dyn RecordingIndex>,
        state_dir: &Path,
        settings: &Settings,
        is_shared: bool,
    ) -> Result<Self, Problem> {
        let mut retention = settings.retention.clone();
        if !settings.records_any() && !settings.is_retention_set {
            // A relay that is started without its settings must not delete what those settings would keep.
            retention = Retention { folder: retention.folder, ..index.saved_retention()? };
        } else if !is_shared {
            index.save_retention(&retention)?;
        }
        let store = Self::new(index, state_dir, &retention, is_shared)?;
        if settings.records_any() {
            store.check_writable()?;
            store.restore_index()?;
        }
        store.follow_moved_files()?;
        Ok(store)
    }

    /// After the database was rebuilt, indexes the folder's recordings again by their titles.
    fn restore_index(&self) -> Result<(), Problem> {
        let index = self.index.lock();
        if !index.is_index_incomplete()? {
            return Ok(());
        }
        let known: HashSet<_> = index.recordings(None)?.into_iter().map(|entry| entry.id).collect();
        for entry in fs::read_dir(self.folder()).map_err(|error| failed(self.folder(), "listed", &error))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some(id) = name.strip_suffix(".fwr").filter(|&id| !known.contains(id)) else { continue };
            let Ok(title) = Reader::open(&entry.path(), id).and_then(|mut file| file.title()) else { continue };
            // A file that the user has copied or renamed must not be indexed, or it would be swept.
            if id.strip_prefix(&id_prefix(&title)).is_some_and(|suffix| suffix.len() == ID_SUFFIX_LENGTH) {
                let Title { node, label, started, .. } = title;
                index.add_recording(&IndexEntry { id: id.into(), node, label, started, file: self.locate(id).1 })?;
            }
        }
        index.mark_index_complete()
    }

    fn follow_moved_files(&self) -> Result<(), Problem> {
        let index = self.index.lock();
        for entry in index.recordings(None)? {
            let (path, file) = self.locate(&entry.id);
            if !self.state_dir.join(&entry.file).exists() && path.exists() {
                index.move_recording(&entry.id, &file)?;
            }
        }
        Ok(())
    }

    /// A recording's path, and the form of it that the index stores.
    fn locate(&self, id: &str) -> (PathBuf, String) {
        let path = self.folder().join(format!("{id}.fwr"));
        let file = path.strip_prefix(&self.state_dir).unwrap_or(&path).to_string_lossy().into();
        (path, file)
    }

    fn folder(&self) -> &Path {
        self.retention.folder.as_deref().unwrap_or(&self.state_dir)
    }

    /// Creates the folder, and checks that a file can be created in it.
    fn check_writable(&self) -> Result<(), Problem> {
        let probe = match self.folder().to_str() {
            Some(_) => self.reserve(0).map(drop),
            None => Err(io::Error::other("its name is not UTF-8")),
        };
        probe.map_err(|error| failed(self.folder(), "recorded to", &error))
    }

    /// The size at which a file rolls over. Open files cannot be swept, so together they are kept to a quarter of the
    /// quota.
    pub(super) fn max_file_bytes(&self, recorders: usize) -> u64 {
        self.retention.quota.map_or(MAX_FILE_BYTES, |quota| MAX_FILE_BYTES.min(quota / 4 / recorders.max(1) as u64))
    }

    /// Oldest first, each with its path.
    fn entries(&self, node: Option<&str>) -> Result<Vec<(IndexEntry, PathBuf)>, Problem> {
        let entries = self.index.lock().recordings(node)?.into_iter().map(|entry| {
            let path = self.state_dir.join(&entry.file);
            (entry, path)
        });
        let is_ours = |path: &Path| {
            path.parent().and_then(|folder| folder.canonicalize().ok()) == self.folder().canonicalize().ok()
        };
        Ok(entries.filter(|(_, path)| !self.is_shared || is_ours(path)).collect())
    }

    /// Oldest first. A recording whose file is missing is left out.
    pub(crate) fn list(&self, node: Option<&str>) -> Result<Vec<RecordingInfo>, Problem> {
        Ok(self.entries(node)?.into_iter().filter_map(|(entry, path)| read_info(entry, path)).collect())
    }

    /// `is_visible` is called with the recording's start time. A recording that it rejects is reported as unknown.
    pub(crate) fn path_of(
        &self,
        node: Option<&str>,
        id: &str,
        is_visible: impl Fn(u64) -> bool,
    ) -> Result<PathBuf, Problem> {
        let mut entries = self.entries(node)?.into_iter();
        let found = entries.find(|(entry, path)| entry.id == id && is_visible(entry.started) && path.exists());
        found.map(|(_, path)| path).ok_or_else(|| {
            let hint = "It may have been deleted, or have passed the retention. Look at the list of recordings.";
            Problem::new(code::RECORDING_UNKNOWN, format!("There is no recording {id:.120?}."), hint)
        })
    }

    /// The file is deleted first, so that after a failure its entry remains for a retry.
    pub(crate) fn delete(&self, id: &str, path: &Path) -> Result<(), Problem> {
        match fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(path, "deleted", &error)),
            _ => self.index.lock().remove_recording(id),
        }
    }

    /// Enforces the retention and the quota at `now`, in seconds since 1970. Continues after an error, and returns the
    /// first.
    pub(super) fn sweep(&self, now: u64) -> Result<(), Problem> {
        self.written.store(0, Relaxed);
        let by_age = self.enforce_retention(now);
        by_age.and(self.enforce_quota(now))
    }

    fn enforce_retention(&self, now: u64) -> Result<(), Problem> {
        let now = self.index.lock().retention_time(now)?;
        let oldest = 1000 * now.saturating_sub(self.retention.max_age.as_secs());
        let mut outcome = Ok(());
        for (entry, path) in self.entries(None)? {
            let end =
                || read_info(entry.clone(), path.clone()).map_or(0, |file| file.started + u64::from(file.duration));
            if entry.started < oldest && end() < oldest {
                tracing::info!("deleting {}, which is past the retention", path.display());
                outcome = outcome.and(self.delete(&entry.id, &path));
            }
        }
        outcome
    }

    /// Deletes the earliest recording of whichever node has the most bytes, so that a busy node cannot evict the
    /// others.
    fn enforce_quota(&self, now: u64) -> Result<(), Problem> {
        let Some(quota) = self.retention.quota else { return Ok(()) };
        let max_bytes = quota - 2 * (quota / QUOTA_PARTS);
        let sized =
            |(entry, path): (IndexEntry, PathBuf)| Some(StoredFile { bytes: path.metadata().ok()?.len(), entry, path });
        let mut files: Vec<_> = self.entries(None)?.into_iter().filter_map(sized).collect();
        let mut total: u64 = files.iter().map(|file| file.bytes).sum();
        if total <= max_bytes {
            return Ok(());
        }
        // Files that are still being written are evicted last.
        files.sort_by_cached_key(|StoredFile { entry, path, .. }| {
            let is_recent = entry.started + MAX_FILE_DURATION.as_millis() as u64 >= 1000 * now;
            is_recent && read_info(entry.clone(), path.clone()).is_some_and(|file| file.is_growing(now))
        });
        let mut nodes = BTreeMap::<String, NodeRecordings>::new();
        for file in files {
            let node = nodes.entry(file.entry.node.clone()).or_default();
            node.bytes += file.bytes;
            node.files.push_back(file);
        }
        let mut outcome = Ok(());
        while total > max_bytes
            && let Some((name, node)) = nodes.iter_mut().max_by_key(|(_, node)| node.bytes)
            && let Some(StoredFile { entry: IndexEntry { id, .. }, path, bytes }) = node.files.pop_front()
        {
            match self.delete(&id, &path) {
                Ok(()) => {
                    tracing::warn!(
                        "The recording {id} was deleted before its time: the quota of {} is full, and {name} has the most, {}.",
                        Volume(Some(quota)),
                        Volume(Some(node.bytes))
                    );
                    total -= bytes;
                }
                Err(problem) => outcome = outcome.and(Err(problem)),
            }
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
            if failure != last_failure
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

fn create_file(path: &Path, title: &Title) -> io::Result<File> {
    let mut file = state_files::private_file().write(true).create_new(true).open(path)?;
    if let Err(error) = file.write_all(&title.opening()) {
        _ = fs::remove_file(path);
        return Err(error);
    }
    Ok(file)
}

impl Destination for RecordingStore {
    /// The index entry is added first, so that no file is ever outside the index.
    fn create(&self, title: &Title) -> io::Result<(File, PathBuf)> {
        let suffix: String =
            secret::generate().chars().filter(char::is_ascii_alphanumeric).take(ID_SUFFIX_LENGTH).collect();
        let id = id_prefix(title) + &suffix.to_lowercase();
        let (path, file) = self.locate(&id);
        let entry =
            IndexEntry { id, node: title.node.clone(), label: title.label.clone(), started: title.started, file };
        state_files::make_folder(self.folder())?;
        self.index.lock().add_recording(&entry).map_err(io::Error::other)?;
        let created = create_file(&path, title);
        if created.is_err() {
            // An entry without a file is not listed, so a failure here is harmless.
            _ = self.index.lock().remove_recording(&entry.id);
        }
        Ok((created?, path))
    }

    fn reserve(&self, bytes: u64) -> io::Result<File> {
        state_files::make_folder(self.folder())?;
        let mut file = tempfile::tempfile_in(self.folder())?;
        io::copy(&mut io::repeat(0xA5).take(bytes), &mut file)?;
        Ok(file)
    }

    fn on_written(&self, bytes: u64) {
        let written = self.written.fetch_add(bytes, Relaxed) + bytes;
        if self.retention.quota.is_some_and(|quota| written >= quota / QUOTA_PARTS) {
            self.sweep_due.notify_one();
        }
    }
}

impl RecordingInfo {
    /// `now` is in seconds since 1970.
    pub(crate) fn is_growing(&self, now: u64) -> bool {
        !self.finished && (self.started + u64::from(self.duration)) / 1000 + 10 >= now
    }
}

fn read_info(IndexEntry { id, node, label, started, .. }: IndexEntry, path: PathBuf) -> Option<RecordingInfo> {
    let bytes = path.metadata().ok()?.len();
    let (duration, finished) = Reader::open(&path, &id).and_then(|mut file| file.ending()).unwrap_or_default();
    Some(RecordingInfo { id, node, label, started, duration, bytes, finished, path })
}
