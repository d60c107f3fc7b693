//! The portal's restore token, which stands for the user's consent. A token works once, and each session issues the
//! next.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

pub(super) struct Consent {
    file: Option<PathBuf>,
    token: Option<String>,
}

impl Consent {
    pub(super) fn read(file: Option<PathBuf>) -> Self {
        let token = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        // The portal fails on anything but a UUID.
        let is_uuid = |token: &String| {
            token.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && token.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
        };
        Self { file, token: token.map(|token| token.trim().into()).filter(is_uuid) }
    }

    pub(super) fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub(super) fn store(&mut self, token: Option<&str>) {
        self.token = token.map(Into::into);
        if let Some(file) = &self.file
            && let Err(error) = save(file, token.unwrap_or_default())
        {
            tracing::warn!("consent will be asked for again, since {} cannot be written: {error}", file.display());
        }
    }
}

/// Saves the token in a file that only the current user can read.
fn save(path: &Path, token: &str) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(token.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
