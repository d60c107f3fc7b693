//! From `--source`, its flags and the environment to a desktop.

use std::{ffi::OsString, path::PathBuf};

use clap::ValueEnum;
use framewire_command::{default_state_dir, system_error};
use framewire_engine::{DesktopOptions, Problem, Size, Source, code};

#[cfg(target_os = "linux")]
use framewire_command::note;

#[cfg(feature = "vnc")]
const MAX_PASSWORD_FILE_BYTES: u64 = 4096;

/// Environment variables for the programs that a share starts.
pub(crate) type Environment = Vec<(OsString, OsString)>;

/// What a share needs of its desktop.
#[derive(Default)]
pub(crate) struct Needs {
    pub(crate) input: bool,
    pub(crate) sound: bool,
    pub(crate) resizing: bool,
    /// Where a browser saves downloads.
    pub(crate) downloads: Option<PathBuf>,
    pub(crate) environment: Environment,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum SourceKind {
    /// The desktop that framewire runs in; on Linux without one, a virtual desktop
    Auto,
    /// The X11 display that DISPLAY names
    X11,
    /// The Wayland session through its portal, after the user has allowed it once
    Wayland,
    /// The Wayland session of sway, Hyprland or a relative, without a portal
    Wlroots,
    /// The Windows desktop
    Windows,
    /// The macOS desktop
    Macos,
    /// A new X11 desktop, stopped on exit
    Virtual,
    /// The active tab of a new Chromium, or of a running one
    Browser,
    /// The screen of the VNC server at --vnc
    Vnc,
    /// No desktop, only what --allow gives: a terminal, commands or files
    None,
}

#[derive(Clone, clap::Args)]
#[group(id = "desktop")]
pub(crate) struct Arguments {
    /// Which desktop
    #[arg(long, value_enum, value_name = "KIND", default_value_t = SourceKind::Auto, ignore_case = true)]
    source: SourceKind,
    /// A virtual desktop's monitors, as in 2, 2x1280x720 or 2560x1440,1080x1920; or the size of a new browser's pages
    #[arg(long, value_name = "SIZES", value_parser = crate::values::parse_monitors)]
    monitors: Option<std::vec::Vec<Size>>,
    /// Only these monitors, by the names that `framewire monitors` lists, joined by commas
    #[arg(long, value_name = "MONITOR,…", value_delimiter = ',')]
    only: Vec<String>,
    /// Only this window of an X11 or a virtual desktop, by its id, its title or a part of that
    #[arg(long, value_name = "TITLE|ID", conflicts_with = "only")]
    window: Option<String>,
    /// With --source browser: a running browser's DevTools address, such as 9222
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["monitors", "browser", "profile", "command"])]
    devtools: Option<String>,
    /// With --source browser: the program to start [default: Chromium, Chrome or Edge]
    #[arg(long, value_name = "PROGRAM")]
    browser: Option<PathBuf>,
    /// With --source browser: a folder that keeps its cookies [default: a new one, deleted on exit]
    #[arg(long, value_name = "DIR")]
    pub(crate) profile: Option<PathBuf>,
    /// With --source vnc: the server, such as localhost:5900
    #[arg(long, value_name = "HOST:PORT")]
    vnc: Option<String>,
    /// A text file with the VNC server's password [default: FRAMEWIRE_VNC_PASSWORD, or none]
    #[arg(long, value_name = "FILE", requires = "vnc")]
    vnc_password_file: Option<PathBuf>,
    /// The folder of keys, tokens and Wayland's consent [default: framewire in the user's state folder]
    #[arg(long, env = "FRAMEWIRE_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The program to run on a virtual desktop in place of a terminal, or a new browser's addresses and flags
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn non_blank_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Arguments {
    pub(crate) fn state_dir(&self) -> Result<PathBuf, Problem> {
        self.state_dir.clone().map_or_else(|| default_state_dir("framewire"), Ok)
    }

    pub(crate) fn is_auto(&self) -> bool {
        self.source == SourceKind::Auto
    }

    /// Whether any flag names a desktop.
    pub(crate) fn is_given(&self) -> bool {
        !self.is_auto()
            || self.has_browser_flags()
            || self.vnc.is_some()
            || self.monitors.is_some()
            || !self.command.is_empty()
            || self.is_partial()
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.window.is_some() || !self.only.is_empty()
    }

    /// Never `Auto`.
    pub(crate) fn kind(&self) -> SourceKind {
        match self.source {
            SourceKind::Auto if self.has_browser_flags() => SourceKind::Browser,
            SourceKind::Auto if self.vnc.is_some() => SourceKind::Vnc,
            SourceKind::Auto if cfg!(windows) => SourceKind::Windows,
            SourceKind::Auto if cfg!(target_os = "macos") => SourceKind::Macos,
            // XWayland sets DISPLAY too.
            SourceKind::Auto if non_blank_variable("WAYLAND_DISPLAY").is_some() => SourceKind::Wayland,
            SourceKind::Auto if non_blank_variable("DISPLAY").is_some() => SourceKind::X11,
            SourceKind::Auto => SourceKind::Virtual,
            kind => kind,
        }
    }

    fn has_browser_flags(&self) -> bool {
        self.devtools.is_some() || self.browser.is_some() || self.profile.is_some()
    }

    /// Opens the source on a thread of its own, since it may wait for a consent dialog, and Ctrl-C must work meanwhile.
    pub(crate) async fn open(&self, needs: Needs) -> Result<Source, Problem> {
        let (sender, opened) = tokio::sync::oneshot::channel();
        let arguments = self.clone();
        let thread = std::thread::Builder::new().spawn(move || _ = sender.send(arguments.open_part(needs)));
        thread.map_err(|error| system_error("start a thread", error))?;
        #[cfg(target_os = "linux")]
        let _reminder = if self.kind() == SourceKind::Wayland { Some(ConsentReminder::start()) } else { None };
        opened.await.map_err(|error| system_error("open the desktop", error))?
    }

    fn check_flags(&self, kind: SourceKind) -> Result<(), Problem> {
        if kind != SourceKind::Browser && self.has_browser_flags() {
            return Err(Problem::invalid(
                "--devtools, --browser and --profile are for a browser.",
                "Add `--source browser`.",
            ));
        }
        if (kind == SourceKind::Vnc) != self.vnc.is_some() {
            return Err(Problem::invalid(
                "--source vnc and --vnc go together.",
                "Give `--source vnc --vnc HOST:PORT`.",
            ));
        }
        if ![SourceKind::Virtual, SourceKind::Browser].contains(&kind)
            && (self.monitors.is_some() || !self.command.is_empty())
        {
            let message =
                "--monitors and a command are for a desktop that framewire starts, and this one is already there.";
            return Err(Problem::invalid(
                message,
                "Add `--source virtual`. Viewers choose among a desktop's monitors themselves.",
            ));
        }
        if kind == SourceKind::Browser && self.monitors.as_ref().is_some_and(|sizes| sizes.len() > 1) {
            return Err(Problem::invalid(
                "A browser has one monitor, its active tab.",
                "Give one size, such as --monitors 1280x720.",
            ));
        }
        Ok(())
    }

    #[cfg(feature = "vnc")]
    fn vnc_password(&self) -> Result<Option<String>, Problem> {
        let Some(path) = &self.vnc_password_file else { return Ok(non_blank_variable("FRAMEWIRE_VNC_PASSWORD")) };
        let failed = |cause: &dyn std::fmt::Display| {
            let hint = "Put the password on the first line, as plain text. A file from vncpasswd will not do.";
            Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
        };
        let text = framewire_command::read_text(path, MAX_PASSWORD_FILE_BYTES).map_err(|error| failed(&error))?;
        let password = text.trim().lines().next().unwrap_or_default().trim_end();
        if password.is_empty() || password.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
            return Err(failed(&"it holds no password in plain text"));
        }
        Ok(Some(password.into()))
    }

    /// Whether the user has ever chosen monitors in the portal's dialog, with or without input.
    fn has_chosen_monitors(&self) -> bool {
        let is_saved = |with_input| self.desktop_options(with_input).consent_file.is_some_and(|file| file.exists());
        cfg!(feature = "wayland") && (is_saved(true) || is_saved(false))
    }

    fn desktop_options(&self, with_input: bool) -> DesktopOptions {
        let name = if with_input { "wayland-consent-input" } else { "wayland-consent" };
        let mut options = DesktopOptions::default();
        options.with_input = with_input;
        options.consent_file = self.state_dir().ok().map(|folder| folder.join(name));
        options
    }

    fn open_part(self, needs: Needs) -> Result<Source, Problem> {
        let window = self.window.clone();
        let only: Vec<_> = self.only.iter().filter(|name| !name.trim().is_empty()).cloned().collect();
        // An unset variable in a script must not share everything.
        if window.as_ref().is_some_and(|name| name.trim().is_empty()) || only.is_empty() != self.only.is_empty() {
            return Err(Problem::invalid("--only or --window names nothing.", "Name what to share."));
        }
        let whole = self.open_whole(needs)?;
        match window {
            Some(name) => whole.window(&name),
            None if only.is_empty() => Ok(whole),
            None => whole.only(&only),
        }
    }

    #[allow(unused_variables, reason = "each source is behind a cargo feature")]
    fn open_whole(
        self,
        Needs { input: with_input, sound, resizing, downloads, environment }: Needs,
    ) -> Result<Source, Problem> {
        let kind = self.kind();
        self.check_flags(kind)?;
        match kind {
            #[cfg(all(target_os = "linux", feature = "x11"))]
            SourceKind::X11 => {
                let Some(display) = non_blank_variable("DISPLAY") else {
                    let hint =
                        "Run framewire in an X11 session, or share a desktop of its own with `--source virtual`.";
                    return Err(Problem::new(
                        code::SOURCE_UNAVAILABLE,
                        "There is no X11 display: DISPLAY is not set.",
                        hint,
                    ));
                };
                Source::x11(display.trim())
            }
            #[cfg(all(target_os = "linux", feature = "x11"))]
            SourceKind::Virtual => {
                let mut options = framewire_engine::VirtualDesktopOptions::default();
                options.monitors = self.monitors.unwrap_or(options.monitors);
                options.command = self.command;
                options.environment = environment;
                options.sound = sound;
                options.is_resizable = resizing;
                Source::virtual_desktop_with(options)
            }
            SourceKind::Wayland if self.is_auto() && !self.has_chosen_monitors() => {
                Source::desktop(self.desktop_options(with_input))
            }
            #[cfg(all(target_os = "linux", feature = "wayland"))]
            SourceKind::Wayland => Source::wayland(self.desktop_options(with_input)),
            #[cfg(all(target_os = "linux", feature = "wlroots"))]
            SourceKind::Wlroots => Source::wlroots(),
            #[cfg(all(windows, feature = "windows"))]
            SourceKind::Windows => Source::windows(),
            #[cfg(all(target_os = "macos", feature = "macos"))]
            SourceKind::Macos => Source::macos(),
            #[cfg(feature = "browser")]
            SourceKind::Browser => match &self.devtools {
                Some(address) => Source::browser_at(address),
                None => {
                    let mut options = framewire_engine::BrowserOptions::default();
                    options.size = self.monitors.map_or(options.size, |sizes| sizes[0]);
                    options.is_resizable = resizing;
                    options.downloads = downloads;
                    options.program = self.browser;
                    options.profile = self.profile;
                    options.arguments = self.command;
                    options.environment = environment;
                    options.sound = sound;
                    Source::browser(options)
                }
            },
            #[cfg(feature = "vnc")]
            SourceKind::Vnc => Source::vnc(self.vnc.as_deref().unwrap_or_default(), self.vnc_password()?.as_deref()),
            SourceKind::None => Ok(Source::none()),
            _ => {
                let name = kind.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
                let hint =
                    "It is for another operating system, or its cargo feature was switched off. Try `--source auto`.";
                Err(Problem::new(code::SOURCE_UNAVAILABLE, format!("This framewire has no source `{name}`."), hint))
            }
        }
    }
}

/// Points the user to Wayland's consent dialog, unless dropped within a second.
#[cfg(target_os = "linux")]
struct ConsentReminder(tokio::task::JoinHandle<()>);

#[cfg(target_os = "linux")]
impl ConsentReminder {
    fn start() -> Self {
        Self(tokio::spawn(async {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            note("Waiting for consent: choose the monitors to share in the desktop's dialog.");
        }))
    }
}

#[cfg(target_os = "linux")]
impl Drop for ConsentReminder {
    fn drop(&mut self) {
        self.0.abort();
    }
}
