//! The portal's restore token, which stands for the user's consent. A token works once, and each session issues the
//! next.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

const MAX_TOKEN_LENGTH: usize = 1024;

pub(super) struct Consent {
    file: Option<PathBuf>,
    token: Option<String>,
}

impl Consent {
    pub(super) fn read(file: Option<PathBuf>) -> Self {
        let token = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        // The form of a token is the portal's to judge, but D-Bus must be able to carry it.
        let is_sendable = |token: &String| {
            (1..=MAX_TOKEN_LENGTH).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        Self { file, token: token.map(|token| token.trim().into()).filter(is_sendable) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tokens_of_old_and_new_portals_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let file = Some(folder.path().join("consent"));
        for token in ["3f2504e0-4f89-41d3-9a0c-0305e82c3301", "q8_Zx0aT1mKp_7Lw2NvB4g"] {
            Consent::read(file.clone()).store(Some(token));
            assert_eq!(Consent::read(file.clone()).token(), Some(token));
        }
    }
}
