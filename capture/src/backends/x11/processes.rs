//! The programs of a virtual desktop: Xvfb, an accessibility bus, a window manager, and a terminal or the user's command.

use std::{
    ffi::{OsStr, OsString},
    io::{self, BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use framewire_codec::Size;
use x11rb::{
    protocol::xproto::{AtomEnum, ChangeWindowAttributesAux, ConnectionExt as _, PropMode},
    wrapper::ConnectionExt as _,
};

use super::{
    display_number::{self, Reservation},
    monitors,
    resize::Resizer,
    server::{Endpoint, Server},
};
use crate::{Environment, Error, support::processes::ProcessSet};

const BACKGROUND: u32 = 0x2B_3A4A;
/// Above the numbers that login managers and `ssh -X` use.
const DISPLAY_NUMBERS: std::ops::Range<u32> = 100..1000;
const MAX_SERVER_ATTEMPTS: usize = 5;
const TERMINAL_TIMEOUT: Duration = Duration::from_secs(10);
const FOCUS_POLL_PERIOD: Duration = Duration::from_millis(5);

/// Where at-spi2-core keeps the settings of its bus, in its later and its earlier versions.
const BUS_CONFIGS: [&str; 2] = ["/usr/share/defaults/at-spi2/accessibility.conf", "/etc/at-spi2/accessibility.conf"];
/// Chromium, Firefox and Qt describe their controls only if they are told to.
pub(super) const ACCESSIBILITY_SWITCHES: [&str; 3] =
    ["ACCESSIBILITY_ENABLED", "GNOME_ACCESSIBILITY", "QT_LINUX_ACCESSIBILITY_ALWAYS_ON"];

/// What runs on a virtual desktop.
#[derive(Clone, Debug)]
pub enum Session {
    /// A program and its arguments. Empty for a terminal.
    Command(Vec<OsString>),
    /// Nothing but the window manager, with this file as its settings.
    Kiosk(PathBuf),
}

pub(super) struct DesktopConfig {
    pub(super) monitors: Vec<Size>,
    /// The bounding box of all monitors, or the largest size of a resizable desktop.
    pub(super) screen: Size,
    pub(super) is_resizable: bool,
    pub(super) has_opengl: bool,
    pub(super) session: Session,
    /// The address at which to start an accessibility bus.
    pub(super) bus_address: Option<String>,
    pub(super) environment: Environment,
    pub(super) cookie: [u8; 16],
    pub(super) authority: PathBuf,
}

/// `None` if accessibility is not installed, or not built in.
pub(super) fn bus_config() -> Option<&'static str> {
    BUS_CONFIGS.into_iter().find(|path| cfg!(feature = "accessibility") && Path::new(path).exists())
}

pub(super) fn failed(part: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("The virtual desktop could not start {part}: {cause}."),
        "It needs Xvfb, openbox and xterm. On Debian or Ubuntu: apt install xvfb openbox xterm",
    )
}

#[derive(Default)]
pub(super) struct DesktopProcesses {
    pub(super) resizer: Option<Resizer>,
    /// The X server comes first.
    children: ProcessSet,
}

impl DesktopProcesses {
    /// Starts everything on `display`, or on a free display if that is `None`.
    pub(super) fn start(&mut self, config: &DesktopConfig, display: Option<&str>) -> Result<Endpoint, Error> {
        let endpoint = Endpoint { display: self.start_server(config, display)?, cookie: Some(config.cookie) };
        let server = Server::connect(&endpoint)?;
        monitors::define(&server, &config.monitors)?;
        server
            .connection
            .change_window_attributes(server.root(), &ChangeWindowAttributesAux::new().background_pixel(BACKGROUND))?;
        server.connection.clear_area(false, server.root(), 0, 0, 0, 0)?.check()?;

        let mut environment = config.environment.clone();
        environment.set_x11_display(&endpoint.display);
        environment.set("XAUTHORITY", &config.authority);
        let client = |program: &OsStr| {
            let mut command = environment.command(program);
            command.stderr(Stdio::null());
            command
        };
        if let Some((address, settings)) = config.bus_address.as_ref().zip(bus_config()) {
            let mut bus = client("dbus-daemon".as_ref());
            bus.args([
                &format!("--config-file={settings}"),
                &format!("--address={address}"),
                "--nofork",
                "--print-address",
            ]);
            // Without it, only the listing of controls fails.
            if self.spawn_until_ready(bus).unwrap_or(false) {
                let (name, text) = (server.atom("AT_SPI_BUS")?, address.as_bytes());
                server
                    .connection
                    .change_property8(PropMode::REPLACE, server.root(), name, AtomEnum::STRING, text)?
                    .check()?;
            }
        }
        if config.is_resizable {
            self.resizer.insert(Resizer::new(server)?).resize(config.monitors[0], 100)?;
        }
        // A window that opens while the manager is starting may never be shown.
        let mut manager = client("openbox".as_ref());
        manager.args(["--sm-disable", "--startup", "echo"]);
        if let Session::Kiosk(settings) = &config.session {
            manager.arg("--config-file").arg(settings);
        }
        if !self.spawn_until_ready(manager).map_err(|error| failed("openbox", error))? {
            return Err(failed("openbox", "it ended at once"));
        }
        let Session::Command(command) = &config.session else { return Ok(endpoint) };
        if let [program, arguments @ ..] = &command[..] {
            // The node's stdout is reserved for events.
            let spawned =
                self.children.spawn(client(program).args(arguments).stdout(io::stderr()).stderr(Stdio::inherit()));
            if let Err(error) = spawned {
                let message = format!("The virtual desktop could not start {}: {error}.", program.display());
                let hint = if program.to_string_lossy().contains(' ') {
                    "Give the program and each of its arguments as separate words after `--`."
                } else {
                    "Install it, or give its whole path."
                };
                return Err(Error::new(message, hint));
            }
            return Ok(endpoint);
        }
        let appearance =
            ["-fa", "Monospace", "-fs", "12", "-bg", "#1d2129", "-fg", "#e6e6e6", "-geometry", "100x30+60+50"];
        self.children
            .spawn(client("xterm".as_ref()).args(appearance).stdout(Stdio::null()))
            .map_err(|error| failed("xterm", error))?;
        self.await_terminal(&Server::connect(&endpoint)?)?;
        Ok(endpoint)
    }

    /// What is typed before the terminal has the focus is lost.
    fn await_terminal(&mut self, server: &Server) -> Result<(), Error> {
        let deadline = Instant::now() + TERMINAL_TIMEOUT;
        while self.children.is_last_running() && Instant::now() < deadline {
            if server.cardinals(server.root(), "_NET_ACTIVE_WINDOW")?.iter().any(|&window| window != x11rb::NONE) {
                break;
            }
            thread::sleep(FOCUS_POLL_PERIOD);
        }
        Ok(())
    }

    pub(super) fn has_server(&mut self) -> bool {
        self.children.is_first_running()
    }

    fn start_server(&mut self, config: &DesktopConfig, display: Option<&str>) -> Result<String, Error> {
        let summarize =
            |log: String| log.split_whitespace().filter(|word| *word != "(EE)").collect::<Vec<_>>().join(" ");
        if let Some(display) = display {
            let started = self.try_server(display, config).map_err(|error| failed("Xvfb", error))?;
            return started.map(|()| display.into()).map_err(|log| failed("Xvfb", summarize(log)));
        }
        let mut cause = String::from("no display number is free");
        let mut attempts = 0;
        for number in DISPLAY_NUMBERS {
            let Some(_reservation) = Reservation::new(number) else { continue };
            let display = format!(":{number}");
            match self.try_server(&display, config).map_err(|error| failed("Xvfb", error))? {
                Ok(()) => return Ok(display),
                Err(log) => cause = summarize(log),
            }
            // Losing the number to another program's server does not count as a failed attempt.
            if !display_number::has_server(number) {
                attempts += 1;
            }
            if attempts == MAX_SERVER_ATTEMPTS {
                break;
            }
        }
        Err(failed("Xvfb", cause))
    }

    /// The inner error is the log of a server that exited.
    fn try_server(&mut self, display: &str, config: &DesktopConfig) -> io::Result<Result<(), String>> {
        let mut log = tempfile::tempfile()?;
        let mut command = config.environment.command("Xvfb");
        command.args([
            display,
            "-screen",
            "0",
            &format!("{}x24", config.screen),
            "-nolisten",
            "tcp",
            "-noreset",
            "-displayfd",
            "1",
        ]);
        if !config.has_opengl {
            command.args(["-extension", "GLX"]);
        }
        command.arg("-auth").arg(&config.authority).stderr(log.try_clone()?);
        if self.spawn_until_ready(command)? {
            return Ok(Ok(()));
        }
        if let Some(mut server) = self.children.0.pop() {
            _ = server.wait();
        }
        let mut cause = String::new();
        log.rewind()?;
        log.take(2000).read_to_string(&mut cause)?;
        Ok(Err(cause))
    }

    /// Waits for the program's first line of output. Returns `false` if the program exits without one.
    fn spawn_until_ready(&mut self, mut command: Command) -> io::Result<bool> {
        let (reader, writer) = io::pipe()?;
        let mut output = BufReader::new(reader);
        self.children.spawn(command.stdout(writer))?;
        drop(command);
        let is_ready = output.read_line(&mut String::new())? > 0;
        // Keep draining the pipe: the program's children inherit it, and would die writing to a closed pipe.
        thread::Builder::new().name("fw-desktop".into()).spawn(move || io::copy(&mut output, &mut io::sink()))?;
        Ok(is_ready)
    }
}
