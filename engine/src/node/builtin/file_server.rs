//! Lists, reads and writes the files of a transfer. An upload has no name until it is whole.

use std::{
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use cap_tempfile::TempFile;
use crossbeam_channel::Receiver;
use framewire_protocol::builtin::{FileAnswer, FileEntry, FileStep, MAX_PART_LENGTH};
use tokio::sync::oneshot;

use crate::{
    Participant, Problem, code,
    node::tasks::{SharedFolder, failed, not_a_file, relative},
};

/// An upload that gets no call for this long is discarded.
const RESUME_TIMEOUT: Duration = Duration::from_secs(600);
/// What an entry takes in a message besides its name, at most.
const ENTRY_OVERHEAD: usize = 32;
/// The longest list that a message can hold.
const MAX_ENTRIES: usize = 64;

pub(super) struct Call {
    pub(super) viewer: Participant,
    pub(super) step: FileStep,
    pub(super) reply: oneshot::Sender<Result<Served, Problem>>,
}

pub(super) struct Served {
    pub(super) answer: FileAnswer,
    /// An action and its detail.
    pub(super) audit: Option<(&'static str, String)>,
}

impl From<FileAnswer> for Served {
    fn from(answer: FileAnswer) -> Self {
        Self { answer, audit: None }
    }
}

struct Download {
    viewer: Participant,
    path: String,
    file: File,
    version: String,
}

struct Upload<'a> {
    viewer: Participant,
    /// The `Create` that began it, and that resumes it.
    origin: FileStep,
    path: &'a str,
    file: TempFile<'a>,
    written: u64,
}

struct Server<'a> {
    folder: &'a SharedFolder,
    calls: &'a Receiver<Call>,
    download: Option<Download>,
    /// The folder whose entries are being sent, so that it is read once and not for each message.
    listing: Option<(String, Vec<FileEntry>)>,
    /// The `Create` of the last complete upload. A viewer that missed the answer to `Finish` repeats it.
    finished: Option<FileStep>,
}

/// Runs until the sender of `calls` is dropped.
pub(super) fn serve(folder: &SharedFolder, calls: &Receiver<Call>) {
    let mut server = Server { folder, calls, download: None, listing: None, finished: None };
    let mut next = None;
    while let Some(call) = next.take().or_else(|| calls.recv().ok()) {
        match call.step.clone() {
            step if server.finished.as_ref() == Some(&step) => _ = call.reply.send(Ok(FileAnswer::Done {}.into())),
            FileStep::Create { path, size, replaces, .. } => next = server.upload(call, &path, size, replaces),
            _ => server.answer(call),
        }
    }
}

fn modified_millis(metadata: &Metadata) -> u64 {
    let since_1970 = metadata.modified().ok().and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok());
    since_1970.map_or(0, |time| time.as_millis() as u64)
}

fn version_of(metadata: &Metadata) -> String {
    format!("{}-{}", metadata.len(), modified_millis(metadata))
}

fn exists(path: &str) -> Problem {
    Problem::new(code::FILE_EXISTS, format!("{path:?} is already there."), "Replace it, or give it another name.")
}

fn not_open() -> Problem {
    Problem::new(code::TIMED_OUT, "The node no longer has this transfer open.", "Start it again.")
}

impl Server<'_> {
    /// Answers a call that is no part of an open upload.
    fn answer(&mut self, Call { viewer, step, reply }: Call) {
        _ = reply.send(match step {
            FileStep::List { path, offset } => self.list(&path, offset as usize),
            FileStep::Open { path } => self.open(viewer, path),
            FileStep::Read { offset, length } => self.read(&viewer, offset, length as usize),
            FileStep::CreateFolder { path } => self.create_folder(&path),
            FileStep::Cancel {} => Ok(FileAnswer::Done {}.into()),
            FileStep::Unknown => Err(Problem::invalid("This request is from a later release.", "Update the node.")),
            _ => Err(not_open()),
        });
    }

    /// Folders first, then by name. A link that leads out of the shared folder is left out.
    fn entries(&self, path: &str) -> Result<Vec<FileEntry>, Problem> {
        let folder = relative(path)?;
        let names = self.folder.names(folder).map_err(|error| failed(path, "read", error))?;
        let describe = |name: String| {
            let metadata =
                self.folder.0.metadata(folder.join(&name)).ok().filter(|found| found.is_dir() || found.is_file())?;
            Some(FileEntry {
                name,
                is_folder: metadata.is_dir(),
                size: metadata.len(),
                modified: modified_millis(&metadata),
            })
        };
        let mut all: Vec<_> = names.into_iter().filter_map(|(name, _)| describe(name)).collect();
        all.sort_by_cached_key(|entry| (!entry.is_folder, entry.name.to_lowercase()));
        Ok(all)
    }

    fn list(&mut self, path: &str, offset: usize) -> Result<Served, Problem> {
        let all = match self.listing.take() {
            Some((listed, all)) if listed == path && offset > 0 => all,
            _ => self.entries(path)?,
        };
        let total = all.len() as u32;
        let mut length = 0;
        let fits = |entry: &&FileEntry| {
            length += entry.name.len() + ENTRY_OVERHEAD;
            length <= MAX_PART_LENGTH
        };
        let entries: Vec<_> = all.iter().skip(offset).take(MAX_ENTRIES).take_while(fits).cloned().collect();
        if offset + entries.len() < all.len() {
            self.listing = Some((path.into(), all));
        }
        Ok(FileAnswer::Entries { entries, total }.into())
    }

    fn open(&mut self, viewer: Participant, path: String) -> Result<Served, Problem> {
        self.download = None;
        let resolved = relative(&path)?;
        let open = || {
            // Opening a named pipe would block.
            if !self.folder.0.metadata(resolved)?.is_file() {
                return Err(not_a_file());
            }
            let file = self.folder.0.open(resolved)?;
            Ok((file.metadata()?, file))
        };
        let (metadata, file) = open().map_err(|error| failed(&path, "read", error))?;
        let (size, version) = (metadata.len(), version_of(&metadata));
        let audit = Some(("download", format!("{path}, {size} bytes")));
        self.download = Some(Download { viewer, path, file, version: version.clone() });
        Ok(Served { answer: FileAnswer::Opened { size, version }, audit })
    }

    fn read(&mut self, viewer: &Participant, offset: u64, length: usize) -> Result<Served, Problem> {
        let Download { path, file, version, .. } =
            self.download.as_mut().filter(|download| download.viewer == *viewer).ok_or_else(not_open)?;
        let mut data = Vec::with_capacity(length.min(MAX_PART_LENGTH));
        let mut read = || {
            file.seek(SeekFrom::Start(offset))?;
            Read::by_ref(file).take(length.min(MAX_PART_LENGTH) as u64).read_to_end(&mut data)?;
            let metadata = file.metadata()?;
            if version_of(&metadata) != *version {
                return Err(io::Error::other("it has changed during the download"));
            }
            Ok(metadata.len())
        };
        let size = read().map_err(|error| failed(path, "read", error))?;
        // An open file could not be deleted on Windows.
        if offset.saturating_add(data.len() as u64) >= size {
            self.download = None;
        }
        Ok(FileAnswer::Data { data: data.into() }.into())
    }

    fn create_folder(&self, path: &str) -> Result<Served, Problem> {
        self.folder.0.create_dir_all(relative(path)?).map_err(|error| failed(path, "made", error))?;
        Ok(Served { answer: FileAnswer::Done {}, audit: Some(("upload", format!("{path}/"))) })
    }

    /// The folder that `path` is to be in, which is made if need be, and its name there.
    fn target<'a>(&self, path: &'a str, replaces: bool) -> Result<(Dir, &'a Path), Problem> {
        let resolved = relative(path)?;
        let unwritable = |error| failed(path, "written", error);
        match self.folder.0.symlink_metadata(resolved) {
            Ok(_) if !replaces => return Err(exists(path)),
            Ok(found) if found.is_dir() => return Err(unwritable(not_a_file())),
            Ok(found) if found.permissions().readonly() => return Err(unwritable(io::Error::other("it is read-only"))),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unwritable(error)),
            _ => {}
        }
        let (parent, name) = resolved.parent().zip(resolved.file_name()).ok_or_else(|| unwritable(not_a_file()))?;
        let parent = Path::new(".").join(parent);
        let folder = self.folder.0.create_dir_all(&parent).and_then(|()| self.folder.0.open_dir(&parent));
        Ok((folder.map_err(unwritable)?, Path::new(name)))
    }

    /// Serves all calls until this upload ends. Returns the `Create` of another upload, if that is what ended it.
    fn upload(&mut self, create: Call, path: &str, size: u64, replaces: bool) -> Option<Call> {
        let refuse = |call: Call, problem| call.reply.send(Err(problem)).ok().and(None);
        let (folder, name) = match self.target(path, replaces) {
            Ok(target) => target,
            Err(problem) => return refuse(create, problem),
        };
        let file = match TempFile::new(&folder) {
            Ok(file) => file,
            Err(error) => return refuse(create, failed(path, "written", error)),
        };
        let mut upload = Upload { viewer: create.viewer.clone(), origin: create.step.clone(), path, file, written: 0 };
        let mut call = create;
        loop {
            let is_own = call.viewer == upload.viewer;
            match &call.step {
                FileStep::Create { .. } if call.step != upload.origin => return Some(call),
                FileStep::Create { .. } => {
                    upload.viewer = call.viewer;
                    _ = call.reply.send(Ok(FileAnswer::Created { offset: upload.written }.into()));
                }
                FileStep::Write { offset, data } if is_own => match upload.write(*offset, data, size) {
                    Ok(()) => _ = call.reply.send(Ok(FileAnswer::Done {}.into())),
                    Err(problem) => return refuse(call, problem),
                },
                FileStep::Finish {} if is_own => {
                    let origin = upload.origin.clone();
                    let finished = upload.finish(&folder, name, size, replaces);
                    self.finished = finished.is_ok().then_some(origin);
                    _ = call.reply.send(finished);
                    return None;
                }
                FileStep::Cancel {} if is_own => {
                    drop(upload);
                    self.answer(call);
                    return None;
                }
                _ => self.answer(call),
            }
            call = self.calls.recv_timeout(RESUME_TIMEOUT).ok()?;
        }
    }
}

fn incomplete() -> Problem {
    Problem::invalid("A part of the file is missing, or is too much.", "Upload it again.")
}

impl Upload<'_> {
    fn write(&mut self, offset: u64, data: &[u8], size: u64) -> Result<(), Problem> {
        if offset != self.written || data.len() as u64 > size - self.written {
            return Err(incomplete());
        }
        self.file.write_all(data).map_err(|error| failed(self.path, "written", error))?;
        self.written += data.len() as u64;
        Ok(())
    }

    fn finish(self, folder: &Dir, name: &Path, size: u64, replaces: bool) -> Result<Served, Problem> {
        let Self { path, file, written, .. } = self;
        if written != size {
            return Err(incomplete());
        }
        let unwritable = |error| failed(path, "written", error);
        if let Ok(old) = folder.symlink_metadata(name)
            && old.is_file()
        {
            file.as_file().set_permissions(old.permissions()).map_err(unwritable)?;
        }
        file.as_file().sync_all().map_err(unwritable)?;
        // Claiming the name first keeps a file that has appeared meanwhile.
        if !replaces {
            let claimed = folder.open_with(name, OpenOptions::new().write(true).create_new(true));
            claimed.map_err(
                |error| if error.kind() == ErrorKind::AlreadyExists { exists(path) } else { unwritable(error) },
            )?;
        }
        if let Err(error) = file.replace(name) {
            if !replaces {
                _ = folder.remove_file(name);
            }
            return Err(unwritable(error));
        }
        Ok(Served { answer: FileAnswer::Done {}, audit: Some(("upload", format!("{path}, {size} bytes"))) })
    }
}
