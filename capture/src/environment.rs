//! The environment of the programs that a node starts. The node's own environment may hold secrets, so only an
//! allowlist of variables is passed on.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    process::Command,
};

const UNIX_ALLOWLIST: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DESKTOP_SESSION",
    "DISPLAY",
    "GTK_IM_MODULE",
    "HOME",
    "LANG",
    "LANGUAGE",
    "LC_ADDRESS",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
    "LOGNAME",
    "PATH",
    "QT_IM_MODULE",
    "SHELL",
    "TMPDIR",
    "TZ",
    "USER",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_DIRS",
    "XDG_CONFIG_HOME",
    "XDG_CURRENT_DESKTOP",
    "XDG_DATA_DIRS",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_SEAT",
    "XDG_SESSION_CLASS",
    "XDG_SESSION_DESKTOP",
    "XDG_SESSION_ID",
    "XDG_SESSION_TYPE",
    "XDG_STATE_HOME",
    "XMODIFIERS",
];

const WINDOWS_ALLOWLIST: &[&str] = &[
    "ALLUSERSPROFILE",
    "APPDATA",
    "COMMONPROGRAMFILES",
    "COMMONPROGRAMFILES(X86)",
    "COMPUTERNAME",
    "COMSPEC",
    "HOME",
    "HOMEDRIVE",
    "HOMEPATH",
    "LANG",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMW6432",
    "PSMODULEPATH",
    "PUBLIC",
    "SESSIONNAME",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERDOMAIN",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// A program's whole environment.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// This process's locale, search path, home, display and session. Without a locale, it has one for UTF-8.
    pub fn inherited() -> Self {
        let names = if cfg!(windows) { WINDOWS_ALLOWLIST } else { UNIX_ALLOWLIST };
        let mut inherited =
            Self(names.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect());
        // A terminal would drop what is typed outside ASCII.
        if cfg!(unix) && ["LC_ALL", "LC_CTYPE", "LANG"].iter().all(|name| inherited.get(name).is_none()) {
            inherited.set("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" });
        }
        inherited
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = name.into();
        // Windows ignores the case of a name.
        self.0.insert(if cfg!(windows) { name.to_ascii_uppercase() } else { name }, value.into());
    }

    pub fn extend(&mut self, variables: &[(OsString, OsString)]) {
        for (name, value) in variables {
            self.set(name, value);
        }
    }

    /// Makes programs open their windows on this X display, even if the node runs under Wayland.
    pub fn set_x11_display(&mut self, display: &str) {
        self.0.remove(OsStr::new("WAYLAND_DISPLAY"));
        self.set("DISPLAY", display);
        self.set("XDG_SESSION_TYPE", "x11");
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// A command with these variables and no others.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        command
    }
}
