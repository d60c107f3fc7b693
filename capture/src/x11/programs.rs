//! The programs of a virtual desktop: Xvfb, a window manager, and a terminal or the user's command.

use std::{
    ffi::{OsStr, OsString},
    io::{self, BufRead, BufReader, Read, Seek},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            net::{SocketAddr, UnixDatagram},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use framewire_codec::Size;
use rustix::process::{Pid, Signal, kill_process_group};
use x11rb::protocol::xproto::{ChangeWindowAttributesAux, ConnectionExt as _};

use super::{X11, monitors, server::Server};
use crate::{Environment, Error};

const BACKGROUND: u32 = 0x2B_3A4A;
/// Clear of the numbers that login managers and `ssh -X` hand out.
const DISPLAY_NUMBERS: std::ops::Range<u32> = 100..1000;
const MAX_SERVER_ATTEMPTS: usize = 5;
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub(super) struct Plan {
    pub(super) monitors: Vec<Size>,
    /// Around them all.
    pub(super) screen: Size,
    /// Empty for a terminal.
    pub(super) command: Vec<OsString>,
    pub(super) environment: Environment,
    pub(super) cookie: [u8; 16],
    pub(super) authority: PathBuf,
}

pub(super) fn failed(part: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("The virtual desktop could not start {part}: {cause}."),
        "It needs Xvfb, openbox and xterm. On Debian or Ubuntu: apt install xvfb openbox xterm",
    )
}

/// Keeps other framewires off a display number until it is dropped. The kernel frees an abstract socket with its process.
fn reserve_display(number: u32) -> io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("framewire-display-{number}"))?)
}

fn is_display_taken(number: u32) -> bool {
    let socket = format!("/tmp/.X11-unix/X{number}");
    // A server with a /tmp of its own shows only by its abstract socket.
    let is_listed = || {
        let sockets = std::fs::read("/proc/net/unix").unwrap_or_default();
        String::from_utf8_lossy(&sockets).contains(&format!("@{socket}\n"))
    };
    Path::new(&socket).exists() || Path::new(&format!("/tmp/.X{number}-lock")).exists() || is_listed()
}

/// In the order in which they were started.
#[derive(Default)]
pub(super) struct Programs(Vec<Child>);

impl Programs {
    /// On `display` if that is given, or else on a free one.
    pub(super) fn start(&mut self, plan: &Plan, display: Option<&str>) -> Result<X11, Error> {
        let x11 = X11 { display: self.start_server(plan, display)?, cookie: Some(plan.cookie) };
        let server = Server::connect(&x11)?;
        monitors::define(&server, &plan.monitors)?;
        server
            .x
            .change_window_attributes(server.root(), &ChangeWindowAttributesAux::new().background_pixel(BACKGROUND))?;
        server.x.clear_area(false, server.root(), 0, 0, 0, 0)?.check()?;

        let mut environment = plan.environment.clone();
        environment.set_x11_display(&x11.display);
        environment.set("XAUTHORITY", &plan.authority);
        let client = |program: &OsStr| {
            let mut command = environment.command(program);
            command.stderr(Stdio::null());
            command
        };
        // A window that opens while the manager is starting may never be shown.
        let mut manager = client("openbox".as_ref());
        manager.args(["--sm-disable", "--startup", "echo"]);
        if !self.spawn_until_ready(manager).map_err(|error| failed("openbox", error))? {
            return Err(failed("openbox", "it ended at once"));
        }
        if let [program, arguments @ ..] = &plan.command[..] {
            // Stdout is for events.
            self.spawn(client(program).args(arguments).stdout(io::stderr()).stderr(Stdio::inherit())).map_err(
                |error| {
                    let message = format!("The virtual desktop could not start {}: {error}.", program.display());
                    Error::new(message, "Give the program and each of its arguments as separate words after `--`.")
                },
            )?;
            return Ok(x11);
        }
        let looks = ["-fa", "Monospace", "-fs", "12", "-bg", "#1d2129", "-fg", "#e6e6e6", "-geometry", "100x30+60+50"];
        self.spawn(client("xterm".as_ref()).args(looks).stdout(Stdio::null()))
            .map_err(|error| failed("xterm", error))?;
        Ok(x11)
    }

    pub(super) fn has_server(&mut self) -> bool {
        self.0.first_mut().is_some_and(|server| matches!(server.try_wait(), Ok(None)))
    }

    fn start_server(&mut self, plan: &Plan, display: Option<&str>) -> Result<String, Error> {
        let explain = |log: String| log.split_whitespace().filter(|word| *word != "(EE)").collect::<Vec<_>>().join(" ");
        if let Some(display) = display {
            let started = self.try_server(display, plan).map_err(|error| failed("Xvfb", error))?;
            return started.map(|()| display.into()).map_err(|log| failed("Xvfb", explain(log)));
        }
        let mut complaint = String::from("no display number is free");
        let mut attempts = 0;
        for number in DISPLAY_NUMBERS {
            let reservation = reserve_display(number);
            if reservation.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
                || is_display_taken(number)
            {
                continue;
            }
            let display = format!(":{number}");
            match self.try_server(&display, plan).map_err(|error| failed("Xvfb", error))? {
                Ok(()) => return Ok(display),
                Err(log) => complaint = explain(log),
            }
            // A server that another program started may have taken the number first.
            attempts += usize::from(!is_display_taken(number));
            if attempts == MAX_SERVER_ATTEMPTS {
                break;
            }
        }
        Err(failed("Xvfb", complaint))
    }

    /// The inner error is what the server printed before it gave up.
    fn try_server(&mut self, display: &str, plan: &Plan) -> io::Result<Result<(), String>> {
        let mut log = tempfile::tempfile()?;
        let mut command = plan.environment.command("Xvfb");
        command.args([
            display,
            "-screen",
            "0",
            &format!("{}x24", plan.screen),
            "-nolisten",
            "tcp",
            "-noreset",
            "-displayfd",
            "1",
        ]);
        command.arg("-auth").arg(&plan.authority).stderr(log.try_clone()?);
        if self.spawn_until_ready(command)? {
            return Ok(Ok(()));
        }
        self.0.pop().map(|mut server| server.wait());
        let mut complaint = String::new();
        log.rewind()?;
        log.take(2000).read_to_string(&mut complaint)?;
        Ok(Err(complaint))
    }

    /// Waits for its first line, and returns whether one came.
    fn spawn_until_ready(&mut self, mut command: Command) -> io::Result<bool> {
        let (mut output, announce) = io::pipe().map(|(reader, writer)| (BufReader::new(reader), writer))?;
        self.spawn(command.stdout(announce))?;
        drop(command);
        let is_ready = output.read_line(&mut String::new())? > 0;
        // The programs that it starts share the pipe, and would die writing to a closed one.
        thread::Builder::new().name("fw-desktop".into()).spawn(move || io::copy(&mut output, &mut io::sink()))?;
        Ok(is_ready)
    }

    fn spawn(&mut self, command: &mut Command) -> io::Result<()> {
        // In a group of its own, it is spared the terminal's Ctrl-C until the viewers have been told.
        self.0.push(framewire_sys::end_with_this_thread(command).process_group(0).stdin(Stdio::null()).spawn()?);
        Ok(())
    }
}

impl Drop for Programs {
    fn drop(&mut self) {
        for mut child in self.0.drain(..).rev() {
            let (group, deadline) = (Pid::from_child(&child), Instant::now() + TIME_TO_EXIT);
            _ = kill_process_group(group, Signal::TERM);
            while matches!(child.try_wait(), Ok(None)) {
                if Instant::now() > deadline {
                    _ = kill_process_group(group, Signal::KILL);
                }
                thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
