//! The state folder, and files that only their owner reads.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use framewire_protocol::{Problem, code};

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

pub fn unusable(path: &Path, cause: impl std::fmt::Display) -> Problem {
    let hint = "Check the disk, --state-dir, and that you are the user who runs it.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
}

/// Opens an empty file for locking. Creates the file and its folder if they are missing.
pub fn open_lock_file(path: &Path) -> Result<fs::File, Problem> {
    make_folder(path.parent().unwrap_or(path))
        .and_then(|()| private_file().write(true).open(path))
        .map_err(|error| unusable(path, error))
}

/// Takes the lock that guards setting up the folder and changing its rules. Blocks; dropping the file unlocks.
pub fn lock_folder(folder: &Path) -> Result<fs::File, Problem> {
    let path = folder.join("state.lock");
    let file = open_lock_file(&path)?;
    file.lock().map_err(|error| unusable(&path, error))?;
    Ok(file)
}

/// Open options that create a missing file with access for its owner only.
pub fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Creates a missing folder, with access for its owner only.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Writes an owner-only temporary file next to `path`, ready to be renamed over it.
pub fn write_temporary(path: &Path, contents: &str) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Creates an owner-only file atomically. If another process creates it first, that file is kept.
pub fn create(path: &Path, contents: &str) -> io::Result<()> {
    match write_temporary(path, contents)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Replaces a file atomically, with access for its owner only.
pub fn write_privately(path: &Path, contents: &str) -> io::Result<()> {
    write_temporary(path, contents)?.persist(path).map(drop).map_err(|failure| failure.error)
}
