//! The browser's profile folder, and which password store it is opened with.
//!
//! A browser deletes the saved logins and cookies that it cannot decrypt. A profile must therefore always be opened
//! with the store that it was made with: the basic one for framewire's own, and the system's keyring for a person's.

use std::{ffi::OsString, fs, io, path::Path};

use crate::{Environment, Error};

/// A file that marks a profile as made by framewire.
const MARKER: &str = "framewire-profile";
/// A browser writes this file at its first start, unless it runs with `--no-first-run`, as it does under framewire.
const FIRST_RUN: &str = "First Run";
const OWN_FLAGS: &[&str] = &["--password-store=basic", "--use-mock-keychain"];
const KEEP_PASSWORDS: &str = "--disable-features=ClearUndecryptablePasswords,ClearUndecryptablePasswordsInSync";

/// Creates the folder if missing, readable only by its owner. Returns the browser flags for this profile.
pub(super) fn prepare(
    folder: &Path,
    arguments: &[OsString],
    environment: &Environment,
) -> Result<Vec<&'static str>, Error> {
    let unusable = |error: io::Error| {
        Error::new(
            format!("The profile {} cannot be used: {error}.", folder.display()),
            "Give a folder that you can write to.",
        )
    };
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(unusable)?;
    if fs::read_dir(folder).map_err(unusable)?.next().is_none() {
        fs::write(folder.join(MARKER), "").map_err(unusable)?;
    }
    if folder.join(MARKER).exists() {
        return Ok(OWN_FLAGS.into());
    }
    let names_store = arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"--password-store="));
    let lacks_keyring = cfg!(target_os = "linux") && environment.get("DBUS_SESSION_BUS_ADDRESS").is_none();
    if lacks_keyring && !names_store && folder.join(FIRST_RUN).exists() {
        let message = format!(
            "The profile {} is a person's, and its keyring cannot be reached from here, so its logins could be lost.",
            folder.display()
        );
        return Err(Error::new(
            message,
            "Run framewire in that person's desktop session, or give a copy or a new folder.",
        ));
    }
    Ok(vec![KEEP_PASSWORDS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_profile_that_framewire_made_is_opened_with_the_basic_store() {
        let parent = tempfile::tempdir().unwrap();
        let mut session = Environment::default();
        session.set("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nowhere");

        let own = parent.path().join("own");
        assert_eq!(prepare(&own, &[], &session).unwrap(), OWN_FLAGS);
        fs::write(own.join("Local State"), "{}").unwrap();
        assert_eq!(prepare(&own, &[], &session).unwrap(), OWN_FLAGS);

        fs::write(parent.path().join(FIRST_RUN), "").unwrap();
        assert_eq!(prepare(parent.path(), &[], &session).unwrap(), [KEEP_PASSWORDS]);
        assert_eq!(prepare(parent.path(), &[], &Environment::default()).is_err(), cfg!(target_os = "linux"));
        assert!(prepare(parent.path(), &["--password-store=basic".into()], &Environment::default()).is_ok());
    }
}
