//! The recordings, in their folder and in the object store. Only what the index names is touched.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use framewire_command::{secret, state_files};
use framewire_protocol::quoted;
use framewire_recording::{Destination, Reader, Title};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use super::{
    bucket::Bucket,
    index::{IndexEntry, RecordingIndex},
};
use crate::{
    Problem, code,
    settings::{Retention, Settings},
};

const MAX_FILE_BYTES: u64 = 200_000_000;
/// The quota is divided into this many parts. A sweep leaves two free, and the next sweep runs once one has been
/// written.
pub(super) const QUOTA_PARTS: u64 = 40;
const ID_SUFFIX_LENGTH: usize = 6;
/// Of an empty file that marks a recording which is not in the index yet.
pub(super) const UNINDEXED_SUFFIX: &str = ".unindexed";
/// How old the end of a recording that is being written may be, in its file and in the object store.
const FILE_LAG_SECONDS: u64 = 10;
const OBJECT_LAG_SECONDS: u64 = 30;

pub(crate) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

pub(crate) type RecordingReader = Reader<Box<dyn Source>>;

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
    /// A file's path, or an `s3://` address.
    #[serde(skip)]
    pub(crate) path: PathBuf,
    #[serde(skip)]
    lag_seconds: u64,
}

pub(crate) struct RecordingStore {
    pub(super) index: Mutex<Box<dyn RecordingIndex>>,
    /// The index's paths are relative to this folder, so that it can be moved with the recordings inside it.
    pub(super) state_dir: PathBuf,
    pub(super) retention: Retention,
    /// The index also holds other embedded relays' recordings, which are in other folders.
    is_shared: bool,
    pub(super) is_clustered: bool,
    /// Bytes since the last sweep.
    pub(super) written: AtomicU64,
    pub(super) sweep_due: Notify,
    /// The `s3://` address that new recordings are moved to.
    pub(super) storage: Option<String>,
    /// By their addresses. Earlier recordings stay where they were put.
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
    pub(super) spooled: AtomicU64,
    pub(super) max_spooled: Option<u64>,
    pub(super) uploading: Mutex<()>,
    /// In milliseconds since 1970. No earlier file is still being written.
    pub(super) opened_at: u64,
}

pub(super) fn failed(path: &Path, what: &str, error: &io::Error) -> Problem {
    let hint = "Check the folder's owner and permissions, and its disk.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be {what}: {error}.", path.display()), hint)
}

/// A recording's id without its random suffix.
fn id_prefix(title: &Title) -> String {
    let time = Timestamp::from_millisecond(title.started as i64).unwrap_or_default().strftime("%Y%m%d-%H%M%S");
    format!("{}-{time}-", title.node)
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
        Ok(Self {
            is_clustered: index.is_clustered(),
            index: index.into(),
            state_dir,
            retention,
            is_shared,
            written: 0.into(),
            sweep_due: Notify::new(),
            storage: None,
            buckets: Mutex::default(),
            spooled: 0.into(),
            max_spooled: None,
            uploading: Mutex::default(),
            opened_at: Timestamp::now().as_millisecond() as u64,
        })
    }

    /// For a relay that is starting.
    pub(crate) fn open(
        index: Box<dyn RecordingIndex>,
        state_dir: &Path,
        settings: &Settings,
        is_shared: bool,
    ) -> Result<Self, Problem> {
        let mut retention = settings.retention.clone();
        if (!settings.records_any() || index.is_clustered()) && !settings.is_retention_set {
            // A relay that is started without its settings must not delete what those settings would keep.
            retention = Retention { folder: retention.folder, ..index.saved_retention()? };
        } else if !is_shared {
            index.save_retention(&retention)?;
        }
        let store = Self::new(index, state_dir, &retention, is_shared)?;
        let store = Self { storage: settings.storage.clone(), max_spooled: settings.spool, ..store };
        if let Some(storage) = &store.storage {
            store.bucket(storage)?;
        } else if store.is_clustered && settings.records_any() {
            tracing::warn!("Without storage, no other relay of the cluster can play this one's recordings.");
        }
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
                index.add_recording(&IndexEntry::new(id.into(), title, self.locate(id).1))?;
            }
        }
        index.mark_index_complete()
    }

    fn follow_moved_files(&self) -> Result<(), Problem> {
        let index = self.index.lock();
        for entry in index.recordings(None)? {
            let (path, file) = self.locate(&entry.id);
            if !entry.has_file {
                // A crash came between its upload and this.
                _ = fs::remove_file(path);
            } else if !self.state_dir.join(&entry.file).exists() && path.exists() {
                index.update_recording(&IndexEntry { file, ..entry })?;
            }
        }
        Ok(())
    }

    /// A recording's path, and the form of it that the index stores.
    pub(super) fn locate(&self, id: &str) -> (PathBuf, String) {
        let path = self.folder().join(format!("{id}.fwr"));
        let file = path.strip_prefix(&self.state_dir).unwrap_or(&path).to_string_lossy().into();
        (path, file)
    }

    pub(super) fn bucket(&self, address: &str) -> Result<Arc<Bucket>, Problem> {
        let mut buckets = self.buckets.lock();
        if let Some(bucket) = buckets.get(address) {
            return Ok(bucket.clone());
        }
        Ok(buckets.entry(address.into()).or_insert(Bucket::open(address)?.into()).clone())
    }

    pub(super) fn folder(&self) -> &Path {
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

    /// Oldest first.
    pub(super) fn entries(&self, node: Option<&str>) -> Result<Vec<IndexEntry>, Problem> {
        let mut entries = self.index.lock().recordings(node)?;
        let is_ours = |entry: &IndexEntry| {
            let path = self.state_dir.join(&entry.file);
            path.parent().and_then(|folder| folder.canonicalize().ok()) == self.folder().canonicalize().ok()
        };
        entries.retain(|entry| !self.is_shared || is_ours(entry));
        Ok(entries)
    }

    /// `None` for a recording that cannot be played here.
    pub(super) fn info(&self, entry: &IndexEntry) -> Option<RecordingInfo> {
        let IndexEntry { id, node, label, started, bytes, duration, is_finished, storage, .. } = entry.clone();
        let path = format!("{storage}/recordings/{id}.{}", if entry.has_file { "parts" } else { "fwr" }).into();
        let (finished, lag_seconds) = (is_finished, OBJECT_LAG_SECONDS);
        let stored = RecordingInfo { id, node, label, started, duration, bytes, finished, path, lag_seconds };
        let path = self.state_dir.join(&entry.file);
        match path.metadata() {
            _ if entry.is_deleted => None,
            Ok(file) => {
                let ending = Reader::open(&path, &entry.id).and_then(|mut file| file.ending());
                let (duration, finished) = ending.unwrap_or_default();
                Some(RecordingInfo {
                    duration,
                    bytes: file.len(),
                    finished,
                    path,
                    lag_seconds: FILE_LAG_SECONDS,
                    ..stored
                })
            }
            Err(_) => (bytes > 0).then_some(stored),
        }
    }

    /// Oldest first. A recording that cannot be played here is left out.
    pub(crate) fn list(&self, node: Option<&str>) -> Result<Vec<RecordingInfo>, Problem> {
        Ok(self.entries(node)?.iter().filter_map(|entry| self.info(entry)).collect())
    }

    /// How many recordings are only on other relays' disks.
    pub(crate) fn count_elsewhere(&self, node: Option<&str>) -> Result<usize, Problem> {
        let is_elsewhere =
            |entry: &IndexEntry| !entry.is_deleted && entry.bytes == 0 && !self.state_dir.join(&entry.file).exists();
        Ok(if self.is_clustered { self.entries(node)?.into_iter().filter(is_elsewhere).count() } else { 0 })
    }

    /// `is_visible` is called with the recording's start time. A recording that it rejects is reported as unknown.
    pub(crate) fn find(
        &self,
        node: Option<&str>,
        id: &str,
        is_visible: impl Fn(u64) -> bool,
    ) -> Result<IndexEntry, Problem> {
        let exists =
            |entry: &IndexEntry| self.is_clustered || entry.bytes > 0 || self.state_dir.join(&entry.file).exists();
        let mut entries = self.entries(node)?.into_iter();
        let found =
            entries.find(|entry| entry.id == id && !entry.is_deleted && is_visible(entry.started) && exists(entry));
        found.ok_or_else(|| unknown(id))
    }

    pub(crate) fn read(&self, entry: &IndexEntry) -> Result<RecordingReader, Problem> {
        let path = self.state_dir.join(&entry.file);
        let source: Box<dyn Source> = match File::open(&path) {
            Ok(file) => Box::new(file),
            Err(_) if entry.bytes > 0 => {
                Box::new(self.bucket(&entry.storage)?.read(&entry.id, (!entry.has_file).then_some(entry.bytes))?)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(unknown(&entry.id)),
            Err(error) => return Err(failed(Path::new(&entry.id), "read", &error)),
        };
        Reader::new(source, &entry.id)
    }
}

fn unknown(id: &str) -> Problem {
    let hint = "It may have been deleted, or have passed the retention. Look at the list of recordings.";
    Problem::new(code::RECORDING_UNKNOWN, format!("There is no recording {}.", quoted(id)), hint)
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
        let entry = IndexEntry::new(id, title.clone(), file);
        state_files::make_folder(self.folder())?;
        if let Err(problem) = self.index.lock().add_recording(&entry) {
            if !self.is_clustered {
                return Err(io::Error::other(problem));
            }
            // Recording goes on while the database is away.
            state_files::private_file().write(true).open(self.folder().join(entry.id.clone() + UNINDEXED_SUFFIX))?;
        }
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
        self.spooled.fetch_add(bytes, Relaxed);
        let written = self.written.fetch_add(bytes, Relaxed) + bytes;
        if self.retention.quota.is_some_and(|quota| written >= quota / QUOTA_PARTS) {
            self.sweep_due.notify_one();
        }
    }
}

impl RecordingInfo {
    /// `now` is in seconds since 1970.
    pub(crate) fn is_growing(&self, now: u64) -> bool {
        !self.finished && (self.started + u64::from(self.duration)) / 1000 + self.lag_seconds >= now
    }
}
