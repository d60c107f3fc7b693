//! Finds, starts and stops a browser process.

use std::{
    ffi::OsString,
    fmt::Display,
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc::SyncSender,
    thread,
    time::{Duration, Instant},
};

use framewire_codec::Size;

use super::{address::Address, devtools::DevTools, event::Event, profile::Profile};
use crate::{Environment, Error};

const PROGRAM_NAMES: [&str; 6] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge", "chrome.exe"];
/// Paths under an applications folder, on macOS and Windows.
const INSTALL_PATHS: [&str; 6] = [
    "Chromium.app/Contents/MacOS/Chromium",
    "Google Chrome.app/Contents/MacOS/Google Chrome",
    "Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "Chromium/Application/chrome.exe",
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
];
const WINDOW_FLAGS: [&str; 6] = [
    "--kiosk",
    "--ozone-platform=x11",
    "--window-position=0,0",
    "--hide-crash-restore-bubble",
    // Otherwise a dialog ignores the input of its first half second.
    "--disable-input-event-activation-protection",
    "--disable-smooth-scrolling",
];
const FLAGS: [&str; 5] = [
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const START_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const HINT: &str =
    "Install Chromium or Chrome, or name the program with --browser. No other browser may be using its profile.";

/// How to start a browser.
pub struct Launch {
    /// By default the first Chromium, Chrome or Edge that is found.
    pub program: Option<PathBuf>,
    /// By default a temporary profile.
    pub profile: Option<PathBuf>,
    /// The size of the page.
    pub size: Size,
    /// Whether a window's desktop is made large enough to be resized.
    pub is_resizable: bool,
    /// By default a folder in the profile.
    pub downloads: Option<PathBuf>,
    /// Addresses to open, and flags.
    pub arguments: Vec<OsString>,
    pub environment: Environment,
}

pub(super) fn find() -> Result<PathBuf, Error> {
    let path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let variables = ["ProgramFiles", "ProgramFiles(x86)", "LocalAppData"].into_iter().filter_map(std::env::var_os);
    let folders: Vec<_> = variables.map(PathBuf::from).chain(["/Applications".into()]).collect();
    let find_in = |names: [&'static str; 6], folders: Vec<PathBuf>| {
        names.into_iter().find_map(|name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()))
    };
    find_in(PROGRAM_NAMES, path)
        .or_else(|| find_in(INSTALL_PATHS, folders))
        .ok_or_else(|| Error::new("No Chromium, Chrome or Edge was found.", HINT))
}

/// Passes on the proxy variables, without which the browser would bypass the proxy. Credentials are stripped, since the
/// browser ignores them.
pub(super) fn pass_proxies(environment: &mut Environment) {
    for lower in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
        for name in [lower.to_owned(), lower.to_uppercase()] {
            let Ok(value) = std::env::var(&name) else { continue };
            let (scheme, rest) = value.split_at(value.find("://").map_or(0, |at| at + 3));
            if environment.get(&name).is_none() {
                environment.set(name, format!("{scheme}{}", rest.rsplit('@').next().unwrap_or(rest)));
            }
        }
    }
}

pub(super) fn failed(program: &Path, cause: impl Display) -> Error {
    Error::new(format!("The browser {} did not start: {cause}.", program.display()), HINT)
}

/// Drop the DevTools connection first: closing the connection tells the browser to exit.
pub(super) struct BrowserProcess {
    child: Child,
    log: File,
}

impl BrowserProcess {
    pub(super) fn start(
        program: &Path,
        profile: &Profile,
        launch: &Launch,
        has_window: bool,
        sender: SyncSender<Event>,
    ) -> Result<(Self, DevTools), Error> {
        profile.prepare(launch.downloads.as_deref(), has_window)?;
        let display_flags = if has_window { &WINDOW_FLAGS[..] } else { &["--headless"] };
        let mut arguments: Vec<_> =
            [display_flags, &FLAGS, profile.flags()].concat().into_iter().map(OsString::from).collect();
        let mut folder = OsString::from("--user-data-dir=");
        folder.push(profile.folder());
        arguments.extend([folder, format!("--window-size={},{}", launch.size.width, launch.size.height).into()]);
        // Chromium refuses to start as root with its sandbox on.
        #[cfg(target_os = "linux")]
        if rustix::process::geteuid().is_root() {
            arguments.push("--no-sandbox".into());
        }
        arguments.extend(launch.arguments.iter().cloned());
        if launch.arguments.iter().all(|argument| argument.as_encoded_bytes().starts_with(b"-")) {
            arguments.push("about:blank".into());
        }
        if cfg!(unix) {
            Self::start_with_pipes(program, &arguments, &launch.environment, sender)
                .map_err(|error| failed(program, error))
        } else {
            Self::start_with_port(program, profile.folder(), &arguments, &launch.environment, sender)
        }
    }

    fn spawn(command: &mut Command) -> io::Result<Self> {
        // A separate process group spares the browser the terminal's Ctrl-C until the viewers have been told.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let log = tempfile::tempfile()?;
        Ok(Self { child: command.stderr(log.try_clone()?).spawn()?, log })
    }

    /// Unlike a port, pipes are closed to the machine's other users. The browser expects them at descriptors 3 and 4.
    fn start_with_pipes(
        program: &Path,
        arguments: &[OsString],
        environment: &Environment,
        sender: SyncSender<Event>,
    ) -> io::Result<(Self, DevTools)> {
        let (browser_stdin, to) = io::pipe()?;
        let (from, browser_stdout) = io::pipe()?;
        let mut shell = environment.command("/bin/sh");
        shell
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .arg(program)
            .arg("--remote-debugging-pipe");
        Ok((
            Self::spawn(shell.args(arguments).stdin(browser_stdin).stdout(browser_stdout))?,
            DevTools::over_pipes(from, to, sender)?,
        ))
    }

    fn start_with_port(
        program: &Path,
        profile: &Path,
        arguments: &[OsString],
        environment: &Environment,
        sender: SyncSender<Event>,
    ) -> Result<(Self, DevTools), Error> {
        let port_file = profile.join("DevToolsActivePort");
        let mut command = environment.command(program);
        _ = std::fs::remove_file(&port_file);
        command.arg("--remote-debugging-port=0").args(arguments).stdin(Stdio::null()).stdout(Stdio::null());
        let mut browser = Self::spawn(&mut command).map_err(|error| failed(program, error))?;
        let start = Instant::now();
        while start.elapsed() < START_TIMEOUT && browser.is_running() {
            if let Some((port, _)) = std::fs::read_to_string(&port_file).unwrap_or_default().split_once('\n') {
                return Ok((browser, DevTools::connect(&Address::parse(port)?, sender)?));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Err(browser.start_error(program))
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// The error for a failed start, with the last line that the browser printed.
    pub(super) fn start_error(&mut self, program: &Path) -> Error {
        let mut log = Vec::new();
        if self.log.rewind().is_ok() {
            _ = Read::by_ref(&mut self.log).take(1 << 16).read_to_end(&mut log);
        }
        let log = String::from_utf8_lossy(&log);
        let line = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it ended without a word");
        failed(
            program,
            format_args!("{:.300}", line.rsplit_once("] ").map_or(line, |(_, text)| text).trim_end_matches('.')),
        )
    }
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.is_running() && start.elapsed() < EXIT_TIMEOUT {
            thread::sleep(Duration::from_millis(10));
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
