//! The folder that `--allow files` opens, and what must not be in it.

use std::path::{Path, PathBuf};

use framewire_engine::Problem;

/// Something that whoever has the shared folder must not read or change.
pub(super) struct Private {
    pub(super) path: PathBuf,
    /// It completes "The shared folder holds …".
    pub(super) what: &'static str,
    /// Whether all that is under it is private too.
    pub(super) is_whole: bool,
}

pub(super) fn find(folder: &Path) -> Result<PathBuf, Problem> {
    folder.canonicalize().map_err(|error| {
        Problem::invalid(
            format!("The folder {} cannot be shared: {error}.", folder.display()),
            "Give one that is there.",
        )
    })
}

/// With links followed, as far as it exists yet.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == std::path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

/// `folder` is from [`find`].
pub(super) fn check_apart(folder: &Path, private: &[Private]) -> Result<(), Problem> {
    for Private { path, what, is_whole } in private {
        let path = resolve(path);
        if path.starts_with(folder) || *is_whole && folder.starts_with(&path) {
            let message = format!("The shared folder holds {what} ({}).", path.display());
            return Err(Problem::invalid(message, "Give --folder a folder of its own."));
        }
    }
    Ok(())
}
