//! Finding a browser, starting it, and ending it.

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

use super::{
    Launch, profile,
    wire::{Address, Heard, Wire},
};
use crate::{Environment, Error};

const NAMES: [&str; 6] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge", "chrome.exe"];
/// Under a folder of programs, on macOS and Windows.
const BUNDLES: [&str; 6] = [
    "Chromium.app/Contents/MacOS/Chromium",
    "Google Chrome.app/Contents/MacOS/Google Chrome",
    "Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "Chromium/Application/chrome.exe",
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
];
const FLAGS: [&str; 6] = [
    "--headless",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const TIME_TO_START: Duration = Duration::from_secs(30);
const TIME_TO_EXIT: Duration = Duration::from_secs(3);
const HINT: &str =
    "Install Chromium or Chrome, or name the program with --browser. No other browser may be using its profile.";

pub(super) fn find() -> Result<PathBuf, Error> {
    let path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let variables = ["ProgramFiles", "ProgramFiles(x86)", "LocalAppData"].into_iter().filter_map(std::env::var_os);
    let folders: Vec<_> = variables.map(PathBuf::from).chain(["/Applications".into()]).collect();
    let within = |names: [&'static str; 6], folders: Vec<PathBuf>| {
        names.into_iter().find_map(|name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()))
    };
    within(NAMES, path)
        .or_else(|| within(BUNDLES, folders))
        .ok_or_else(|| Error::new("No Chromium, Chrome or Edge was found.", HINT))
}

/// Without them the browser would bypass the network's proxy. It takes no password from them, so that is left out.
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

/// Drop it after its wire, whose end is the browser's sign to exit.
pub(super) struct Launched {
    child: Child,
    log: File,
}

impl Launched {
    pub(super) fn start(
        program: &Path,
        profile: &Path,
        launch: &Launch,
        tell: SyncSender<Heard>,
    ) -> Result<(Self, Wire), Error> {
        let mut arguments = Vec::from(FLAGS.map(OsString::from));
        arguments
            .extend(profile::prepare(profile, &launch.arguments, &launch.environment)?.into_iter().map(OsString::from));
        let mut folder = OsString::from("--user-data-dir=");
        folder.push(std::path::absolute(profile).map_err(|error| failed(program, error))?);
        arguments.extend([folder, format!("--window-size={},{}", launch.size.width, launch.size.height).into()]);
        // It refuses to start as root with its sandbox.
        #[cfg(target_os = "linux")]
        arguments.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        arguments.extend(launch.arguments.iter().cloned());
        if launch.arguments.iter().all(|argument| argument.as_encoded_bytes().starts_with(b"-")) {
            arguments.push("about:blank".into());
        }
        if cfg!(unix) {
            Self::on_pipes(program, &arguments, &launch.environment, tell).map_err(|error| failed(program, error))
        } else {
            Self::on_a_port(program, profile, &arguments, &launch.environment, tell)
        }
    }

    fn spawn(command: &mut Command) -> io::Result<Self> {
        // In a group of its own, it is spared the terminal's Ctrl-C until the viewers have been told.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let log = tempfile::tempfile()?;
        Ok(Self { child: command.stderr(log.try_clone()?).spawn()?, log })
    }

    /// Unlike a port, these are closed to the machine's other users. The browser looks for them at descriptors 3 and 4.
    fn on_pipes(
        program: &Path,
        arguments: &[OsString],
        environment: &Environment,
        tell: SyncSender<Heard>,
    ) -> io::Result<(Self, Wire)> {
        let ((its_input, to), (from, its_output)) = (io::pipe()?, io::pipe()?);
        let mut shell = environment.command("/bin/sh");
        shell
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .arg(program)
            .arg("--remote-debugging-pipe");
        Ok((Self::spawn(shell.args(arguments).stdin(its_input).stdout(its_output))?, Wire::over_pipes(from, to, tell)?))
    }

    fn on_a_port(
        program: &Path,
        profile: &Path,
        arguments: &[OsString],
        environment: &Environment,
        tell: SyncSender<Heard>,
    ) -> Result<(Self, Wire), Error> {
        let announcement = profile.join("DevToolsActivePort");
        let mut command = environment.command(program);
        _ = std::fs::remove_file(&announcement);
        command.arg("--remote-debugging-port=0").args(arguments).stdin(Stdio::null()).stdout(Stdio::null());
        let (mut browser, start) = (Self::spawn(&mut command).map_err(|error| failed(program, error))?, Instant::now());
        while start.elapsed() < TIME_TO_START && browser.is_running() {
            if let Some((port, _)) = std::fs::read_to_string(&announcement).unwrap_or_default().split_once('\n') {
                return Ok((browser, Wire::connect(&Address::parse(port)?, tell)?));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Err(browser.complaint(program))
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// With the last line that it printed.
    pub(super) fn complaint(&mut self, program: &Path) -> Error {
        let mut log = Vec::new();
        _ = self.log.rewind().and_then(|()| Read::by_ref(&mut self.log).take(1 << 16).read_to_end(&mut log));
        let log = String::from_utf8_lossy(&log);
        let line = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it ended without a word");
        failed(
            program,
            format_args!("{:.300}", line.rsplit_once("] ").map_or(line, |(_, text)| text).trim_end_matches('.')),
        )
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.is_running() && start.elapsed() < TIME_TO_EXIT {
            thread::sleep(Duration::from_millis(10));
        }
        _ = (self.child.kill(), self.child.wait());
    }
}
