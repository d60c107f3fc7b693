//! The browser's profile folder: its password store, its settings, and what a killed browser leaves in it.
//!
//! A browser deletes the saved logins and cookies that it cannot decrypt. A profile must therefore always be opened
//! with the store that it was made with: the basic one for framewire's own, and the system's keyring for a person's.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::{Environment, Error};

/// A file that marks a profile as made by framewire. It is locked while the profile is in use.
const MARKER: &str = "framewire-profile";
/// A browser writes this file at its first start, unless it runs with `--no-first-run`, as it does under framewire.
const FIRST_RUN: &str = "First Run";
/// The last of them keeps the cookies that would end with the browser.
const OWN_FLAGS: &[&str] = &["--password-store=basic", "--use-mock-keychain", "--restore-last-session"];
const PERSONS_FLAGS: &[&str] = &["--disable-features=ClearUndecryptablePasswords,ClearUndecryptablePasswordsInSync"];
/// All that a window may open. The browser's own pages lead to the user's files, and other schemes to their programs.
/// The last are parts of the window itself.
const ALLOWED_URLS: [&str; 7] =
    ["http://*", "https://*", "about:*", "blob:*", "data:*", "chrome-extension://*", "chrome://top-chrome"];
/// The wildcard leaves out the browser's own pages.
const BLOCKED_URLS: [&str; 2] = ["*", "chrome://*"];

pub(super) struct Profile {
    /// Absolute.
    folder: PathBuf,
    /// The locked marker. `None` for a person's profile.
    marker: Option<File>,
    temporary: Option<TempDir>,
    /// Whether the browser is started on a local file. Otherwise a download could link to any other.
    opens_files: bool,
}

fn unusable(folder: &Path, cause: impl std::fmt::Display) -> Error {
    let hint = "Give a folder that you can write to, and that no other browser uses.";
    Error::new(format!("The profile {} cannot be used: {cause}.", folder.display()), hint)
}

impl Profile {
    /// Creates the folder if missing, readable only by its owner. Without one, the profile is temporary.
    pub(super) fn open(
        folder: Option<&Path>,
        arguments: &[OsString],
        environment: &Environment,
    ) -> Result<Self, Error> {
        let mut temporary = None;
        let folder = match folder {
            Some(folder) => folder,
            None => {
                let made = tempfile::Builder::new().prefix("framewire-browser-").tempdir();
                temporary.insert(made.map_err(|error| unusable(&std::env::temp_dir(), error))?).path()
            }
        };
        let folder = std::path::absolute(folder).map_err(|error| unusable(folder, error))?;
        let marker = create_and_lock(&folder).map_err(|error| unusable(&folder, error))?;
        let names_store =
            arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"--password-store="));
        let lacks_keyring = cfg!(target_os = "linux") && environment.get("DBUS_SESSION_BUS_ADDRESS").is_none();
        if marker.is_none() && lacks_keyring && !names_store && folder.join(FIRST_RUN).exists() {
            let message = format!(
                "The profile {} is a person's, and its keyring cannot be reached from here, so its logins could be lost.",
                folder.display()
            );
            return Err(Error::new(
                message,
                "Run framewire in that person's desktop session, or give a copy or a new folder.",
            ));
        }
        let is_file = |argument: &OsString| {
            argument.to_ascii_lowercase().as_encoded_bytes().starts_with(b"file:") || Path::new(argument).exists()
        };
        Ok(Self { folder, marker, temporary, opens_files: arguments.iter().any(is_file) })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether framewire made it.
    pub(super) fn is_own(&self) -> bool {
        self.marker.is_some()
    }

    /// Whether it is framewire's own, and outlasts the source.
    pub(super) fn is_kept(&self) -> bool {
        self.is_own() && self.temporary.is_none()
    }

    pub(super) fn flags(&self) -> &'static [&'static str] {
        if self.is_own() { OWN_FLAGS } else { PERSONS_FLAGS }
    }

    /// Call before each start of the browser.
    pub(super) fn prepare(&self, downloads: Option<&Path>, has_window: bool) -> Result<(), Error> {
        let prepare = || {
            #[cfg(unix)]
            self.remove_stale_lock()?;
            if self.is_own() { self.write_settings(downloads, has_window) } else { Ok(()) }
        };
        prepare().map_err(|error| unusable(&self.folder, error))
    }

    /// A killed browser leaves its lock, which the next one honours if the host's name has changed, as in a container.
    #[cfg(unix)]
    fn remove_stale_lock(&self) -> io::Result<()> {
        use std::time::{Duration, Instant};

        // The browser of a framewire that was killed takes a moment to end.
        let deadline = Instant::now() + Duration::from_secs(5);
        while std::os::unix::net::UnixStream::connect(
            fs::read_link(self.folder.join("SingletonSocket")).unwrap_or_default(),
        )
        .is_ok()
        {
            if Instant::now() >= deadline {
                return Err(io::Error::other("a browser is using it"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        // A person's browser may run on another machine that shares the folder.
        if self.is_own() {
            for name in ["SingletonLock", "SingletonSocket", "SingletonCookie"] {
                _ = fs::remove_file(self.folder.join(name));
            }
        }
        Ok(())
    }

    fn write_settings(&self, downloads: Option<&Path>, has_window: bool) -> io::Result<()> {
        let downloads = downloads.map_or(Ok(self.folder.join("Downloads")), std::path::absolute)?;
        let user = self.folder.join("Default");
        fs::create_dir_all(&user)?;
        // Without these, the browser restores the last session's cookies and not its tabs.
        _ = fs::remove_dir_all(user.join("Sessions"));
        let blocked = if has_window { &BLOCKED_URLS[..] } else { &[] };
        let allowed: Vec<_> = ALLOWED_URLS.into_iter().chain(self.opens_files.then_some("file://*")).collect();
        let preferences = json!({
            "credentials_enable_service": false,
            "autofill": { "credit_card_enabled": false, "profile_enabled": false },
            "download": { "default_directory": downloads.to_string_lossy(), "prompt_for_download": false },
            "policy": { "url_blocklist": blocked, "url_allowlist": allowed },
            "printing": { "enabled": !has_window },
            "profile": { "exit_type": "Normal", "password_manager_leak_detection": false },
            "translate": { "enabled": false },
        });
        update_json(&user.join("Preferences"), preferences)?;
        update_json(&self.folder.join("Local State"), json!({ "select_file_dialogs": { "allowed": false } }))
    }
}

/// Returns the marker, if the profile is framewire's own.
fn create_and_lock(folder: &Path) -> io::Result<Option<File>> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let path = folder.join(MARKER);
    // A new volume has this folder.
    if fs::read_dir(folder)?.flatten().all(|entry| entry.file_name() == "lost+found") {
        fs::write(&path, "")?;
    }
    if !path.exists() {
        return Ok(None);
    }
    let marker = File::options().write(true).open(path)?;
    match marker.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Err(io::Error::other("another framewire is using it")),
        // Not every file system has locks.
        _ => Ok(Some(marker)),
    }
}

/// Replaces the file atomically. The browser too starts afresh if the file is missing or damaged.
fn update_json(path: &Path, changes: Value) -> io::Result<()> {
    let mut settings = match fs::read(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        bytes => serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default(),
    };
    merge(&mut settings, changes);
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(settings.to_string().as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

fn merge(settings: &mut Value, changes: Value) {
    match (settings, changes) {
        (Value::Object(settings), Value::Object(changes)) => {
            for (name, change) in changes {
                merge(settings.entry(name).or_insert(Value::Null), change);
            }
        }
        (setting, change) => *setting = change,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_profile_that_framewire_made_is_opened_with_the_basic_store() {
        let parent = tempfile::tempdir().unwrap();
        let mut session = Environment::default();
        session.set("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nowhere");
        let flags = |folder: &Path, arguments: &[OsString], environment: &Environment| {
            Profile::open(Some(folder), arguments, environment).map(|profile| profile.flags())
        };

        let own = parent.path().join("own");
        assert_eq!(flags(&own, &[], &session).unwrap(), OWN_FLAGS);
        fs::write(own.join("Local State"), "{}").unwrap();
        assert_eq!(flags(&own, &[], &session).unwrap(), OWN_FLAGS);

        fs::write(parent.path().join(FIRST_RUN), "").unwrap();
        assert_eq!(flags(parent.path(), &[], &session).unwrap(), PERSONS_FLAGS);
        assert_eq!(flags(parent.path(), &[], &Environment::default()).is_err(), cfg!(target_os = "linux"));
        assert!(flags(parent.path(), &["--password-store=basic".into()], &Environment::default()).is_ok());
    }
}
