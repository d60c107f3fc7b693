//! The recordings' folder and its index, kept within the retention and the quota. Only what the index names is touched.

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

use framewire_transport::{
    recording::{Reader, Title},
    unix_now,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use crate::{
    Problem, code, keys,
    settings::{Settings, Shelf, Volume},
    state_files,
    store::{Indexed, Store},
};

const LONGEST_FILE: u64 = 200_000_000;
const SWEEP_PERIOD: Duration = Duration::from_secs(600);
const RETRY_PERIOD: Duration = Duration::from_secs(10);
/// A sweep leaves two of so many parts of the quota free, and the next comes once one of them is written.
const PARTS: u64 = 40;
const ID_SUFFIX_LENGTH: usize = 6;

/// A recording as it is listed.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Listed {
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

pub(crate) struct Library {
    store: Mutex<Store>,
    /// The index has paths from here, so that this can move with the recordings inside it.
    state: PathBuf,
    shelf: Shelf,
    /// The index also has those of other relays, in other folders.
    is_shared: bool,
    /// Bytes since the last sweep.
    written: AtomicU64,
    grown: Notify,
}

fn failed(path: &Path, what: &str, error: &io::Error) -> Problem {
    let hint = "Check the folder's owner and permissions, and its disk.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be {what}: {error}.", path.display()), hint)
}

/// A recording's id, but for its random suffix.
fn id_prefix(title: &Title) -> String {
    let time = Timestamp::from_millisecond(title.started as i64).unwrap_or_default().strftime("%Y%m%d-%H%M%S");
    format!("{}-{time}-", title.node)
}

/// One node's recordings, in the order that the quota takes them.
#[derive(Default)]
struct NodeRecordings {
    bytes: u64,
    /// Each one's id, path and size.
    files: VecDeque<(String, PathBuf, u64)>,
}

impl Library {
    pub(crate) fn new(store: Store, state: &Path, shelf: &Shelf, is_shared: bool) -> Result<Self, Problem> {
        let absolute = |path: &Path| std::path::absolute(path).map_err(|error| failed(path, "used", &error));
        let folder = absolute(&shelf.folder.clone().unwrap_or_else(|| state.join("recordings")))?;
        let shelf = Shelf { folder: Some(folder.canonicalize().unwrap_or(folder)), ..shelf.clone() };
        let state = state.canonicalize().or_else(|_| absolute(state))?;
        Ok(Self { store: store.into(), state, shelf, is_shared, written: 0.into(), grown: Notify::new() })
    }

    /// For a relay that is starting.
    pub(crate) fn open(state: &Path, settings: &Settings, is_shared: bool) -> Result<Self, Problem> {
        let (store, mut shelf) = (Store::create(state)?, settings.shelf.clone());
        if !settings.records_any() && !settings.is_shelf_set {
            // Started without its settings, it must not delete what they would keep.
            shelf = Shelf { folder: shelf.folder, ..store.last_shelf()? };
        } else if !is_shared {
            store.remember_shelf(&shelf)?;
        }
        let library = Self::new(store, state, &shelf, is_shared)?;
        if settings.records_any() {
            library.check()?;
            library.restore_index()?;
        }
        library.follow_moved_files().map(|()| library)
    }

    /// After the database was rebuilt, indexes the folder's recordings again by their titles.
    fn restore_index(&self) -> Result<(), Problem> {
        let store = self.store.lock();
        if !store.is_index_incomplete()? {
            return Ok(());
        }
        let known: HashSet<_> = store.recordings(None)?.into_iter().map(|entry| entry.id).collect();
        for entry in fs::read_dir(self.folder()).map_err(|error| failed(self.folder(), "listed", &error))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some(id) = name.strip_suffix(".fwr").filter(|&id| !known.contains(id)) else { continue };
            let Ok(title) = Reader::open(&entry.path(), id).and_then(|mut file| file.title()) else { continue };
            // A file that someone has copied or renamed is theirs, and must not be swept.
            if id.strip_prefix(&id_prefix(&title)).is_some_and(|suffix| suffix.len() == ID_SUFFIX_LENGTH) {
                let Title { node, label, started, .. } = title;
                store.add_recording(&Indexed { id: id.into(), node, label, started, file: self.place_of(id).1 })?;
            }
        }
        store.mark_index_complete()
    }

    fn follow_moved_files(&self) -> Result<(), Problem> {
        let store = self.store.lock();
        for entry in store.recordings(None)? {
            let (path, file) = self.place_of(&entry.id);
            if !self.state.join(&entry.file).exists() && path.exists() {
                store.move_recording(&entry.id, &file)?;
            }
        }
        Ok(())
    }

    /// Its path, and that as the index has it.
    fn place_of(&self, id: &str) -> (PathBuf, String) {
        let path = self.folder().join(format!("{id}.fwr"));
        let file = path.strip_prefix(&self.state).unwrap_or(&path).to_string_lossy().into();
        (path, file)
    }

    fn folder(&self) -> &Path {
        self.shelf.folder.as_deref().unwrap_or(&self.state)
    }

    /// Makes the folder, and fails unless a file can be made there.
    fn check(&self) -> Result<(), Problem> {
        let named = self.folder().to_str().map(drop).ok_or_else(|| io::Error::other("its name is not UTF-8"));
        named.and_then(|()| self.occupy(0)).map(drop).map_err(|error| failed(self.folder(), "recorded to", &error))
    }

    /// The bytes at which a file rolls over. Open files cannot be swept, so they keep to a part of the quota.
    pub(super) fn longest_file(&self, recorders: usize) -> u64 {
        self.shelf.quota.map_or(LONGEST_FILE, |quota| LONGEST_FILE.min(quota / 4 / recorders.max(1) as u64))
    }

    /// Takes so many bytes of the folder's disk, until the file is dropped.
    pub(super) fn occupy(&self, bytes: u64) -> io::Result<File> {
        state_files::make_folder(self.folder())?;
        let mut file = tempfile::tempfile_in(self.folder())?;
        io::copy(&mut io::repeat(0xA5).take(bytes), &mut file).map(|_| file)
    }

    /// The entry comes first, so that no file is ever outside the index.
    pub(super) fn create(&self, title: &Title) -> io::Result<(File, PathBuf)> {
        let suffix: String =
            keys::new_secret().chars().filter(char::is_ascii_alphanumeric).take(ID_SUFFIX_LENGTH).collect();
        let id = id_prefix(title) + &suffix.to_lowercase();
        let (path, file) = self.place_of(&id);
        let entry = Indexed { id, node: title.node.clone(), label: title.label.clone(), started: title.started, file };
        state_files::make_folder(self.folder())?;
        self.store.lock().add_recording(&entry).map_err(io::Error::other)?;
        let opened = state_files::private_file().write(true).create_new(true).open(&path);
        let begun = opened.and_then(|mut file| {
            file.write_all(&title.opening()).map(|()| file).inspect_err(|_| _ = fs::remove_file(&path))
        });
        begun.map(|file| (file, path)).inspect_err(|_| _ = self.store.lock().forget_recording(&entry.id))
    }

    pub(super) fn count(&self, bytes: u64) {
        let written = self.written.fetch_add(bytes, Relaxed) + bytes;
        if self.shelf.quota.is_some_and(|quota| written >= quota / PARTS) {
            self.grown.notify_one();
        }
    }

    /// The earliest first, each with its path.
    fn entries(&self, node: Option<&str>) -> Result<Vec<(Indexed, PathBuf)>, Problem> {
        let entries = self.store.lock().recordings(node)?.into_iter().map(|entry| {
            let path = self.state.join(&entry.file);
            (entry, path)
        });
        let is_ours = |path: &Path| {
            path.parent().and_then(|folder| folder.canonicalize().ok()) == self.folder().canonicalize().ok()
        };
        Ok(entries.filter(|(_, path)| !self.is_shared || is_ours(path)).collect())
    }

    /// The earliest first. One whose file is missing is left out.
    pub(crate) fn list(&self, node: Option<&str>) -> Result<Vec<Listed>, Problem> {
        Ok(self.entries(node)?.into_iter().filter_map(|(entry, path)| listed(entry, path)).collect())
    }

    /// `is_open` is given when the recording started. One that it rejects is reported as unknown.
    pub(crate) fn path_of(
        &self,
        node: Option<&str>,
        id: &str,
        is_open: impl Fn(u64) -> bool,
    ) -> Result<PathBuf, Problem> {
        let mut entries = self.entries(node)?.into_iter();
        let found = entries.find(|(entry, path)| entry.id == id && is_open(entry.started) && path.exists());
        found.map(|(_, path)| path).ok_or_else(|| {
            let hint = "It may have been deleted, or have passed the retention. Look at the list of recordings.";
            Problem::new(code::RECORDING_UNKNOWN, format!("There is no recording {id:.120?}."), hint)
        })
    }

    /// The file goes first: its entry is what has it tried again.
    pub(crate) fn delete(&self, id: &str, path: &Path) -> Result<(), Problem> {
        match fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(path, "deleted", &error)),
            _ => self.store.lock().forget_recording(id),
        }
    }

    /// Keeps to the retention and the quota at `now`, in seconds since 1970. It goes on after a failure, and returns the first.
    pub(super) fn sweep(&self, now: u64) -> Result<(), Problem> {
        self.written.store(0, Relaxed);
        let by_age = self.enforce_retention(now);
        by_age.and(self.enforce_quota(now))
    }

    fn enforce_retention(&self, now: u64) -> Result<(), Problem> {
        let now = self.store.lock().retention_time(now)?;
        let oldest = 1000 * now.saturating_sub(self.shelf.retention.as_secs());
        let mut outcome = Ok(());
        for (entry, path) in self.entries(None)? {
            let end = || listed(entry.clone(), path.clone()).map_or(0, |file| file.started + u64::from(file.duration));
            if entry.started < oldest && end() < oldest {
                tracing::info!("deleting {}, which is past the retention", path.display());
                outcome = outcome.and(self.delete(&entry.id, &path));
            }
        }
        outcome
    }

    /// Deletes the earliest recording of whichever node has the most bytes, so that a busy node cannot evict the others.
    fn enforce_quota(&self, now: u64) -> Result<(), Problem> {
        let Some(quota) = self.shelf.quota else { return Ok(()) };
        let max_bytes = quota - 2 * (quota / PARTS);
        let sized = |(entry, path): (Indexed, PathBuf)| Some((path.metadata().ok()?.len(), entry, path));
        let mut files: Vec<_> = self.entries(None)?.into_iter().filter_map(sized).collect();
        let mut total: u64 = files.iter().map(|(bytes, ..)| bytes).sum();
        if total <= max_bytes {
            return Ok(());
        }
        // What is being written goes last.
        files.sort_by_cached_key(|(_, entry, path)| {
            let is_recent = entry.started + super::scribe::LONGEST_FILE.as_millis() as u64 >= 1000 * now;
            is_recent && listed(entry.clone(), path.clone()).is_some_and(|file| file.is_growing(now))
        });
        let mut nodes = BTreeMap::<String, NodeRecordings>::new();
        for (bytes, entry, path) in files {
            let node = nodes.entry(entry.node).or_default();
            node.bytes += bytes;
            node.files.push_back((entry.id, path, bytes));
        }
        let mut outcome = Ok(());
        while total > max_bytes
            && let Some((name, node)) = nodes.iter_mut().max_by_key(|(_, node)| node.bytes)
            && let Some((id, path, bytes)) = node.files.pop_front()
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

    pub(crate) async fn keep(self: Arc<Self>) {
        let mut last = None;
        loop {
            let library = self.clone();
            let failure =
                tokio::task::spawn_blocking(move || library.sweep(unix_now())).await.ok().and_then(Result::err);
            if std::mem::replace(&mut last, failure) != last {
                last.iter().for_each(|problem| tracing::warn!("{problem} {}", problem.hint()));
            }
            match last {
                Some(_) => tokio::time::sleep(RETRY_PERIOD).await,
                None => _ = tokio::time::timeout(SWEEP_PERIOD, self.grown.notified()).await,
            }
        }
    }
}

impl Listed {
    /// `now` is in seconds since 1970.
    pub(crate) fn is_growing(&self, now: u64) -> bool {
        !self.finished && (self.started + u64::from(self.duration)) / 1000 + 10 >= now
    }
}

fn listed(Indexed { id, node, label, started, .. }: Indexed, path: PathBuf) -> Option<Listed> {
    let bytes = path.metadata().ok()?.len();
    let (duration, finished) = Reader::open(&path, &id).and_then(|mut file| file.ending()).unwrap_or_default();
    Some(Listed { id, node, label, started, duration, bytes, finished, path })
}
