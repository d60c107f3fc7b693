//! Small named texts that only the operator may read, such as keys. In a state folder, each is a file.

use std::{io, path::PathBuf};

use framewire_command::state_files;
use framewire_transport::read_text;

use crate::{Problem, code};

const MAX_LENGTH: u64 = 16 << 20;

/// Every method may block.
pub(crate) trait Secrets: Send + Sync {
    fn read(&self, name: &str) -> Result<Option<String>, Problem>;

    /// If one of this name exists, it is kept.
    fn create(&self, name: &str, text: &str) -> Result<(), Problem>;

    fn replace(&self, name: &str, text: &str) -> Result<(), Problem>;

    /// Where it is, for messages.
    fn locate(&self, name: &str) -> String;

    /// If two processes make it at once, both get the same.
    fn read_or_create(&self, name: &str, make: &dyn Fn() -> Result<String, Problem>) -> Result<String, Problem> {
        if let Some(text) = self.read(name)? {
            return Ok(text);
        }
        self.create(name, &make()?)?;
        Ok(self.read(name)?.unwrap_or_default())
    }
}

fn failed(place: String, error: &io::Error) -> Problem {
    let hint = "Check the folder's owner and permissions, or give another with --state-dir.";
    Problem::new(code::FILE_ERROR, format!("{place} cannot be read or made: {error}."), hint)
}

impl Secrets for PathBuf {
    fn read(&self, name: &str) -> Result<Option<String>, Problem> {
        match read_text(&self.join(name), MAX_LENGTH) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => text.map(Some).map_err(|error| failed(self.locate(name), &error)),
        }
    }

    fn create(&self, name: &str, text: &str) -> Result<(), Problem> {
        state_files::create(&self.join(name), text).map_err(|error| failed(self.locate(name), &error))
    }

    fn replace(&self, name: &str, text: &str) -> Result<(), Problem> {
        let path = self.join(name);
        state_files::write_privately(&path, text).map_err(|error| state_files::unusable(&path, error))
    }

    fn locate(&self, name: &str) -> String {
        self.join(name).display().to_string()
    }
}
