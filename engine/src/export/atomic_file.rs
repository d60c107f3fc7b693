//! An output file that replaces its destination only once it is complete.

use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Problem, code};

pub(super) struct AtomicFile {
    /// Only its owner can read this file, since it shows a desktop. Dropping it deletes it.
    pub(super) temporary: NamedTempFile,
    /// With symbolic links resolved.
    destination: PathBuf,
}

impl AtomicFile {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let destination = path.canonicalize().unwrap_or_else(|_| path.into());
        if is_special_file(&destination) {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        let folder = destination.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Reports a missing folder without the temporary file's name.
        folder.metadata()?;
        Ok(Self { temporary: NamedTempFile::new_in(folder)?, destination })
    }

    pub(super) fn commit(self) -> io::Result<()> {
        self.temporary.persist(self.destination)?;
        Ok(())
    }
}

/// Whether `path` exists and is not a regular file.
pub(super) fn is_special_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

pub(super) fn write_failed(path: &Path, error: &io::Error) -> Problem {
    let hint = "Check that its folder exists, can be written to, and has room.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be written: {error}.", path.display()), hint)
}
