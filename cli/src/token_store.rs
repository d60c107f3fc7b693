//! A node's renewed token, saved so that its original link still works after the original token has expired.

use std::path::{Path, PathBuf};

use framewire_command::{read_text, write_privately};
use framewire_engine::{Link, Problem, code};

const MAX_FILE_BYTES: u64 = 64 << 10;

pub(crate) struct TokenStore {
    path: PathBuf,
}

impl TokenStore {
    /// The file is named after the end of the original token, which is its signature.
    pub(crate) fn new(state_dir: &Path, original: &Link) -> Self {
        let suffix: String = original.token().chars().rev().filter(char::is_ascii_alphanumeric).take(16).collect();
        Self { path: state_dir.join("joined").join(format!("{}-{}", original.node(), suffix.to_lowercase())) }
    }

    /// The original link with the saved token, if there is one.
    pub(crate) fn load(&self, original: &Link) -> Option<Link> {
        read_text(&self.path, MAX_FILE_BYTES).ok().map(|token| original.with_token(token.trim().into()))
    }

    pub(crate) fn save(&self, renewed: &Link) -> Result<(), Problem> {
        write_privately(&self.path, renewed.token()).map_err(|error| {
            let message = format!("The renewed token cannot be saved as {}: {error}.", self.path.display());
            let hint = "Give a --state-dir that can be written to, or the link will expire.";
            Problem::new(code::FILE_ERROR, message, hint)
        })
    }
}
