//! The state folder, and files that only their owner reads.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{Problem, code};

/// The user's folder for a program's state, with `name` inside it.
pub fn default_state_dir(name: &str) -> Result<PathBuf, Problem> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = match env::consts::OS {
        "windows" => variable("LOCALAPPDATA"),
        "macos" => env::home_dir().map(|home| home.join("Library/Application Support")),
        _ => variable("XDG_STATE_HOME").or_else(|| env::home_dir().map(|home| home.join(".local/state"))),
    };
    let missing =
        || Problem::new(code::FILE_ERROR, "This user has no home folder to keep keys in.", "Give --state-dir.");
    base.map(|base| base.join(name)).ok_or_else(missing)
}

pub(crate) fn unusable(path: &Path, cause: impl std::fmt::Display) -> Problem {
    let hint = "Check the disk, --state-dir, and that you are the user who runs it.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
}

/// An empty file to lock, which is made with its folder if it is missing.
pub(crate) fn open_lock_file(path: &Path) -> Result<fs::File, Problem> {
    make_folder(path.parent().unwrap_or(path))
        .and_then(|()| private_file().write(true).open(path))
        .map_err(|error| unusable(path, error))
}

/// Waits until no other process is setting up the folder or changing its rules, and keeps them out until it is dropped.
pub(crate) fn lock_folder(folder: &Path) -> Result<fs::File, Problem> {
    let path = folder.join("state.lock");
    let file = open_lock_file(&path)?;
    file.lock().map_err(|error| unusable(&path, error))?;
    Ok(file)
}

/// Options that make a missing file for its owner alone.
pub(crate) fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Makes a missing folder, for its owner alone.
pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A file beside `path`, for its owner alone, that can take its place whole.
pub(crate) fn draft(path: &Path, contents: &str) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all().map(|()| file)
}

/// If another process makes it first, that one stands.
pub(crate) fn create(path: &Path, contents: &str) -> io::Result<()> {
    match draft(path, contents)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Writes a file for its owner alone, whole or not at all.
pub fn replace(path: &Path, contents: &str) -> io::Result<()> {
    draft(path, contents)?.persist(path).map(drop).map_err(|failure| failure.error)
}
