//! An index that is read from the recordings' own titles, for a folder that is only played.

use std::{
    fs,
    path::{Path, PathBuf},
};

use framewire_protocol::check_name;
use framewire_recording::Reader;

use super::index::{IndexEntry, RecordingIndex};
use crate::{Problem, code, settings::Retention};

/// A folder, or one file.
pub(crate) struct FolderIndex(PathBuf);

impl FolderIndex {
    pub(crate) fn open(path: &Path) -> Result<Self, Problem> {
        path.canonicalize().map(Self).map_err(|error| unreadable(path, &error))
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Problem {
    Problem::new(
        code::FILE_ERROR,
        format!("{} cannot be read: {error}.", path.display()),
        "Give a folder of recordings.",
    )
}

fn read_only<T>() -> Result<T, Problem> {
    Err(Problem::new(code::NOT_ALLOWED, "These recordings are only played.", "Change them in their folder."))
}

fn read_entry(path: &Path) -> Result<IndexEntry, Problem> {
    let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let title = Reader::open(path, &id)?.title()?;
    check_name(&title.node)?;
    Ok(IndexEntry::new(id, title, path.to_string_lossy().into()))
}

impl RecordingIndex for FolderIndex {
    fn recordings(&self, node: Option<&str>) -> Result<Vec<IndexEntry>, Problem> {
        let mut entries = Vec::new();
        if self.0.is_file() {
            entries.push(read_entry(&self.0)?);
        } else {
            let paths =
                fs::read_dir(&self.0).map_err(|error| unreadable(&self.0, &error))?.flatten().map(|entry| entry.path());
            let is_recording = |path: &PathBuf| {
                path.is_file() && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("fwr"))
            };
            for path in paths.filter(is_recording) {
                match read_entry(&path) {
                    Ok(entry) => entries.push(entry),
                    // The nodes are listed once, at the start.
                    Err(problem) if node.is_none() => tracing::warn!("{} is left out: {problem}", path.display()),
                    Err(_) => {}
                }
            }
        }
        entries.retain(|entry| node.is_none_or(|node| entry.node == node));
        entries.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
        Ok(entries)
    }

    fn add_recording(&self, _: &IndexEntry) -> Result<(), Problem> {
        read_only()
    }

    fn remove_recording(&self, _: &str) -> Result<(), Problem> {
        read_only()
    }

    fn update_recording(&self, _: &IndexEntry) -> Result<(), Problem> {
        read_only()
    }

    fn mark_deleted(&self, _: &str) -> Result<(), Problem> {
        read_only()
    }

    fn is_index_incomplete(&self) -> Result<bool, Problem> {
        Ok(false)
    }

    fn mark_index_complete(&self) -> Result<(), Problem> {
        read_only()
    }

    fn save_retention(&self, _: &Retention) -> Result<(), Problem> {
        read_only()
    }

    fn saved_retention(&self) -> Result<Retention, Problem> {
        read_only()
    }

    fn retention_time(&self, _: u64) -> Result<u64, Problem> {
        read_only()
    }
}
