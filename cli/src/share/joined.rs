//! A node's renewed token, kept so that the link it was first given still works after that has expired.

use std::path::{Path, PathBuf};

use framewire_engine::{Link, Problem, code};
use framewire_relay::command::{read_text, write_privately};

const MAX_FILE_LENGTH: u64 = 64 << 10;

pub(super) struct Joined(PathBuf);

impl Joined {
    /// The file is named after the end of the given token, which is its signature.
    pub(super) fn new(state_dir: &Path, given: &Link) -> Self {
        let end: String = given.token().chars().rev().filter(char::is_ascii_alphanumeric).take(16).collect();
        Self(state_dir.join("joined").join(format!("{}-{}", given.node(), end.to_lowercase())))
    }

    pub(super) fn renewed(&self, given: &Link) -> Option<Link> {
        read_text(&self.0, MAX_FILE_LENGTH).ok().map(|token| given.with_token(token.trim().into()))
    }

    pub(super) fn keep(&self, renewed: &Link) -> Result<(), Problem> {
        write_privately(&self.0, renewed.token()).map_err(|error| {
            let message = format!("The renewed token cannot be saved as {}: {error}.", self.0.display());
            Problem::new(
                code::FILE_ERROR,
                message,
                "Give a --state-dir that can be written to, or the link will expire.",
            )
        })
    }
}
