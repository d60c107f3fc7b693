//! The folder that `--allow files` opens, and what must not be in it.

use std::path::{Path, PathBuf};

use framewire_engine::Problem;

/// A path that whoever has the shared folder must not read or change.
pub(super) struct PrivatePath {
    pub(super) path: PathBuf,
    /// Completes "The shared folder holds …".
    pub(super) description: &'static str,
    /// Whether the shared folder must not lie under the path either.
    pub(super) includes_subfolders: bool,
}

pub(super) fn canonicalize(folder: &Path) -> Result<PathBuf, Problem> {
    folder.canonicalize().map_err(|error| {
        Problem::invalid(
            format!("The folder {} cannot be shared: {error}.", folder.display()),
            "Give one that is there.",
        )
    })
}

/// Resolves symbolic links in as much of `path` as exists.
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

/// Fails if the canonical `folder` exposes a private path.
pub(super) fn check_excludes(folder: &Path, private: &[PrivatePath]) -> Result<(), Problem> {
    for PrivatePath { path, description, includes_subfolders } in private {
        let path = resolve(path);
        if path.starts_with(folder) || *includes_subfolders && folder.starts_with(&path) {
            let message = format!("The shared folder holds {description} ({}).", path.display());
            return Err(Problem::invalid(message, "Give --folder a folder of its own."));
        }
    }
    Ok(())
}
