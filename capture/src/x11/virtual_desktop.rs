//! A desktop for a machine that has none: Xvfb, a window manager and a terminal.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;
use x11rb::protocol::xproto::{ChangeWindowAttributesAux, ConnectionExt as _};

use super::{
    X11,
    server::{COOKIE_KIND, Server},
};
use crate::{Capture, Error, Monitor, Observer, Source};

const BACKGROUND: u32 = 0x2B_3A4A;
/// Clear of the numbers that login managers and `ssh -X` hand out.
const DISPLAY_NUMBERS: std::ops::Range<u32> = 100..1000;
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// Dropping it stops its programs.
pub struct VirtualDesktop {
    x11: X11,
    authority: NamedTempFile,
    keeper: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl VirtualDesktop {
    pub fn start(size: Size) -> Result<Self, Error> {
        let (cookie, authority) = write_authority().map_err(|error| failed("its Xauthority file", error))?;
        let ((report, started), (stop, stopped)) = (mpsc::channel(), mpsc::channel());
        let path = authority.path().to_owned();
        // The kernel ends the programs when the thread that started them ends, so that thread has no other job.
        let keeper = thread::Builder::new().name("fw-desktop".into()).spawn(move || {
            let mut programs = Programs(Vec::new());
            _ = report.send(programs.start(size, cookie, &path));
            _ = stopped.recv();
        });
        let keeper = keeper.map_err(|error| failed("a thread", error))?;
        let x11 = X11 { display: String::new(), cookie: Some(cookie) };
        let mut desktop = Self { x11, authority, keeper: Some((stop, keeper)) };
        desktop.x11 = started.recv().map_err(|error| failed("a thread", error))??;
        Ok(desktop)
    }

    /// What a program needs in its environment to open a window there.
    pub fn environment(&self) -> [(&'static str, String); 2] {
        [("DISPLAY", self.x11.display.clone()), ("XAUTHORITY", self.authority.path().display().to_string())]
    }
}

impl Drop for VirtualDesktop {
    fn drop(&mut self) {
        if let Some((stop, keeper)) = self.keeper.take() {
            drop(stop);
            _ = keeper.join();
        }
    }
}

impl Source for VirtualDesktop {
    fn description(&self) -> String {
        format!("virtual desktop {}", self.x11.display)
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        self.x11.observe()
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.x11.capture(monitor)
    }
}

fn failed(part: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("The virtual desktop could not start {part}: {cause}."),
        "It needs Xvfb, openbox and xterm. On Debian or Ubuntu: apt install xvfb openbox xterm",
    )
}

/// A secret that keeps the machine's other users out, in a file that only this one reads.
fn write_authority() -> io::Result<([u8; 16], NamedTempFile)> {
    let mut cookie = [0; 16];
    rustix::rand::getrandom(&mut cookie, rustix::rand::GetRandomFlags::empty())?;
    let mut file = tempfile::Builder::new().prefix("framewire-xauthority-").tempfile()?;
    // One entry, for any address and display number.
    file.write_all(&[0xFF, 0xFF])?;
    for field in [&[], &[], COOKIE_KIND, &cookie] {
        file.write_all(&[&(field.len() as u16).to_be_bytes(), field].concat())?;
    }
    Ok((cookie, file))
}

/// In the order in which they were started.
struct Programs(Vec<Child>);

impl Programs {
    fn start(&mut self, size: Size, cookie: [u8; 16], authority: &Path) -> Result<X11, Error> {
        let x11 = X11 { display: self.start_server(size, authority)?, cookie: Some(cookie) };
        let server = Server::connect(&x11)?;
        server
            .x
            .change_window_attributes(server.root(), &ChangeWindowAttributesAux::new().background_pixel(BACKGROUND))?;
        server.x.clear_area(false, server.root(), 0, 0, 0, 0)?.check()?;

        let client = |program: &str| {
            let mut command = Command::new(program);
            command
                .env("DISPLAY", &x11.display)
                .env("XAUTHORITY", authority)
                .env_remove("WAYLAND_DISPLAY")
                .stderr(Stdio::null());
            command
        };
        // A window that opens while the manager is starting may never be shown.
        let mut manager = client("openbox");
        manager.args(["--sm-disable", "--startup", "echo"]);
        if !self.spawn_until_ready(manager).map_err(|error| failed("openbox", error))? {
            return Err(failed("openbox", "it ended at once"));
        }
        let looks = ["-fa", "Monospace", "-fs", "12", "-bg", "#1d2129", "-fg", "#e6e6e6", "-geometry", "100x30+60+50"];
        self.spawn(client("xterm").args(looks).stdout(Stdio::null())).map_err(|error| failed("xterm", error))?;
        Ok(x11)
    }

    fn start_server(&mut self, size: Size, authority: &Path) -> Result<String, Error> {
        let is_taken = |n: &u32| {
            [format!("/tmp/.X11-unix/X{n}"), format!("/tmp/.X{n}-lock")].iter().any(|path| Path::new(path).exists())
        };
        let mut complaint = String::from("no display number is free");
        // Another server may take the number first.
        for number in DISPLAY_NUMBERS.filter(|n| !is_taken(n)).take(5) {
            let display = format!(":{number}");
            match self.try_server(&display, size, authority).map_err(|error| failed("Xvfb", error))? {
                Ok(()) => return Ok(display),
                Err(log) => {
                    complaint = log.split_whitespace().filter(|word| *word != "(EE)").collect::<Vec<_>>().join(" ")
                }
            }
        }
        Err(failed("Xvfb", complaint))
    }

    /// The inner error is what the server printed before it gave up.
    fn try_server(&mut self, display: &str, size: Size, authority: &Path) -> io::Result<Result<(), String>> {
        let mut log = tempfile::tempfile()?;
        let mut command = Command::new("Xvfb");
        command.args([
            display,
            "-screen",
            "0",
            &format!("{size}x24"),
            "-nolisten",
            "tcp",
            "-noreset",
            "-displayfd",
            "1",
        ]);
        command.arg("-auth").arg(authority).stderr(log.try_clone()?);
        if self.spawn_until_ready(command)? {
            return Ok(Ok(()));
        }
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
