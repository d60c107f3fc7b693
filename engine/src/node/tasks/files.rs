//! Files under one folder. cap-std resolves each path beneath it, so that no `..` or symbolic link leads out.

use std::{
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Component, Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use cap_tempfile::TempFile;
use framewire_protocol::TaskReport;

use super::result::TaskResult;
use crate::{Problem, code};

const MAX_NAMES: usize = 100_000;

pub(in crate::node) struct SharedFolder(pub(in crate::node) Dir);

fn outside(path: &str) -> Problem {
    let hint = "Give a path that counts from the shared folder, and stays in it.";
    Problem::new(code::OUTSIDE_ROOT, format!("{path:?} leads out of the shared folder."), hint)
}

pub(in crate::node) fn failed(path: &str, verb: &str, error: io::Error) -> Problem {
    // The system's permission errors have an OS error code. The error with which cap-std stops an escape has none.
    if error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none() {
        return outside(path);
    }
    let hint = if error.kind() == ErrorKind::StorageFull {
        "Remove other files."
    } else {
        "Read its folder to see what is there."
    };
    Problem::new(code::FILE_ERROR, format!("{path:?} cannot be {verb}: {error}."), hint)
}

pub(in crate::node) fn relative(path: &str) -> Result<&Path, Problem> {
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if is_plain { Ok(Path::new(if path.is_empty() { "." } else { path })) } else { Err(outside(path)) }
}

pub(in crate::node) fn not_a_file() -> io::Error {
    io::Error::other("it is no ordinary file")
}

impl SharedFolder {
    pub(in crate::node) fn open(folder: &Path) -> Result<Self, Problem> {
        Dir::open_ambient_dir(folder, ambient_authority()).map(Self).map_err(|error| {
            let message = format!("The folder {} cannot be shared: {error}.", folder.display());
            Problem::new(code::FILE_ERROR, message, "Give one that is there.")
        })
    }

    /// A folder reads as its names, one a line, with a slash after each folder's.
    pub(super) fn read(&self, path: &str, offset: u64, length: u64) -> Result<TaskResult, Problem> {
        let resolved = relative(path)?;
        let read = || {
            let metadata = self.0.metadata(resolved)?;
            let mut bytes = Vec::new();
            let mut part = |mut whole: Box<dyn ReadSeek>, size: u64| {
                whole.seek(SeekFrom::Start(offset.min(size)))?;
                whole.take(length).read_to_end(&mut bytes).map(|_| size)
            };
            let size = if metadata.is_dir() {
                let names = self.list(resolved)?;
                part(Box::new(io::Cursor::new(&names)), names.len() as u64)?
            } else if metadata.is_file() {
                part(Box::new(self.0.open(resolved)?), metadata.len())?
            } else {
                return Err(not_a_file());
            };
            let is_cut = offset.saturating_add(bytes.len() as u64) < size;
            let report = TaskReport { size, is_cut, is_folder: metadata.is_dir(), ..TaskReport::default() };
            Ok(TaskResult { report, data: bytes.into() })
        };
        read().map_err(|error| failed(path, "read", error))
    }

    /// Each name, and whether it is a folder's.
    pub(in crate::node) fn names(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let describe = |entry: io::Result<cap_std::fs::DirEntry>| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into(), entry.file_type()?.is_dir()))
        };
        let names = self.0.read_dir(folder)?.take(MAX_NAMES + 1).map(describe).collect::<io::Result<Vec<_>>>()?;
        if names.len() > MAX_NAMES {
            return Err(io::Error::other(format!("it has more than {MAX_NAMES} names")));
        }
        Ok(names)
    }

    fn list(&self, folder: &Path) -> io::Result<String> {
        let line = |(name, is_folder)| format!("{name}{}\n", if is_folder { "/" } else { "" });
        let mut lines: Vec<_> = self.names(folder)?.into_iter().map(line).collect();
        lines.sort();
        Ok(lines.concat())
    }

    /// Replaces the file atomically. Missing folders are created, and the file's permissions are kept.
    pub(super) fn write(&self, path: &str, bytes: &[u8]) -> Result<TaskResult, Problem> {
        let given = relative(path)?;
        let write = || {
            let (resolved, permissions): (PathBuf, _) = match self.0.metadata(given) {
                Ok(metadata) if !metadata.is_file() => return Err(not_a_file()),
                Ok(metadata) if metadata.permissions().readonly() => return Err(io::Error::other("it is read-only")),
                // A symbolic link stays, and its target is replaced.
                Ok(metadata) => (self.0.canonicalize(given)?, Some(metadata.permissions())),
                Err(error) if error.kind() == ErrorKind::NotFound => (given.into(), None),
                Err(error) => return Err(error),
            };
            let (parent, name) =
                resolved.parent().zip(resolved.file_name()).filter(|_| !path.ends_with('/')).ok_or_else(not_a_file)?;
            let parent = Path::new(".").join(parent);
            self.0.create_dir_all(&parent)?;
            let folder = self.0.open_dir(&parent)?;
            let mut file = TempFile::new(&folder)?;
            if let Some(permissions) = permissions {
                file.as_file().set_permissions(permissions)?;
            }
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.replace(name)
        };
        write().map_err(|error| failed(path, "written", error))?;
        let report = TaskReport { size: bytes.len() as u64, ..TaskReport::default() };
        Ok(TaskResult { report, ..TaskResult::default() })
    }
}

trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}
