//! Files under one folder. cap-std resolves each path beneath it, so that no `..` or symbolic link leads out.

use std::{
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Component, Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use cap_tempfile::TempFile;
use framewire_transport::TaskReport;

use super::Done;
use crate::{Problem, code};

const MOST_NAMES: usize = 100_000;

pub(super) struct Root(Dir);

fn outside(path: &str) -> Problem {
    let hint = "Give a path that counts from the shared folder, and stays in it.";
    Problem::new(code::OUTSIDE_ROOT, format!("{path:?} leads out of the shared folder."), hint)
}

fn failed(path: &str, verb: &str, error: io::Error) -> Problem {
    // The system's own refusals have a number, and cap-std's has none.
    if error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none() {
        return outside(path);
    }
    Problem::new(
        code::FILE_ERROR,
        format!("{path:?} cannot be {verb}: {error}."),
        "Read its folder to see what is there.",
    )
}

fn relative(path: &str) -> Result<&Path, Problem> {
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if is_plain { Ok(Path::new(if path.is_empty() { "." } else { path })) } else { Err(outside(path)) }
}

fn not_a_file() -> io::Error {
    io::Error::other("it is no ordinary file")
}

impl Root {
    pub(super) fn open(folder: &Path) -> Result<Self, Problem> {
        Dir::open_ambient_dir(folder, ambient_authority()).map(Self).map_err(|error| {
            let message = format!("The folder {} cannot be shared: {error}.", folder.display());
            Problem::new(code::FILE_ERROR, message, "Give one that is there.")
        })
    }

    /// A folder reads as its names, one a line, with a slash after each folder's.
    pub(super) fn read(&self, path: &str, offset: u64, length: u64) -> Result<Done, Problem> {
        let place = relative(path)?;
        let read = || {
            let (facts, mut bytes) = (self.0.metadata(place)?, Vec::new());
            let mut part = |mut whole: Box<dyn ReadSeek>, size: u64| {
                whole.seek(SeekFrom::Start(offset.min(size)))?;
                whole.take(length).read_to_end(&mut bytes).map(|_| size)
            };
            let size = if facts.is_dir() {
                let names = self.list(place)?;
                part(Box::new(io::Cursor::new(&names)), names.len() as u64)?
            } else if facts.is_file() {
                part(Box::new(self.0.open(place)?), facts.len())?
            } else {
                return Err(not_a_file());
            };
            let is_cut = offset.saturating_add(bytes.len() as u64) < size;
            Ok((TaskReport { size, is_cut, is_folder: facts.is_dir(), ..TaskReport::default() }, bytes.into()))
        };
        read().map_err(|error| failed(path, "read", error))
    }

    fn list(&self, folder: &Path) -> io::Result<String> {
        let line = |entry: io::Result<cap_std::fs::DirEntry>| {
            let entry = entry?;
            Ok(format!(
                "{}{}\n",
                entry.file_name().to_string_lossy(),
                if entry.file_type()?.is_dir() { "/" } else { "" }
            ))
        };
        let mut lines = self.0.read_dir(folder)?.take(MOST_NAMES + 1).map(line).collect::<io::Result<Vec<_>>>()?;
        if lines.len() > MOST_NAMES {
            return Err(io::Error::other(format!("it has more than {MOST_NAMES} names")));
        }
        lines.sort();
        Ok(lines.concat())
    }

    /// The file is whole or as it was, whatever happens. Its folders are made, and its permissions kept.
    pub(super) fn write(&self, path: &str, bytes: &[u8]) -> Result<Done, Problem> {
        let given = relative(path)?;
        let write = || {
            let (place, before): (PathBuf, _) = match self.0.metadata(given) {
                Ok(facts) if !facts.is_file() => return Err(not_a_file()),
                Ok(facts) if facts.permissions().readonly() => return Err(io::Error::other("it is read-only")),
                // A symbolic link stays, and what it names is replaced.
                Ok(facts) => (self.0.canonicalize(given)?, Some(facts.permissions())),
                Err(error) if error.kind() == ErrorKind::NotFound => (given.into(), None),
                Err(error) => return Err(error),
            };
            let (parent, name) =
                place.parent().zip(place.file_name()).filter(|_| !path.ends_with('/')).ok_or_else(not_a_file)?;
            let parent = Path::new(".").join(parent);
            self.0.create_dir_all(&parent)?;
            let folder = self.0.open_dir(&parent)?;
            let mut file = TempFile::new(&folder)?;
            before.map_or(Ok(()), |permissions| file.as_file().set_permissions(permissions))?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.replace(name)
        };
        write().map_err(|error| failed(path, "written", error))?;
        Ok((TaskReport { size: bytes.len() as u64, ..TaskReport::default() }, Default::default()))
    }
}

trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}
