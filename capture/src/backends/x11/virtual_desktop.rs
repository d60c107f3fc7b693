//! A desktop for a machine that has none. An X server that dies is restarted on the same display.

use std::{
    ffi::OsString,
    io::{self, Write},
    sync::mpsc,
    thread::{self, JoinHandle},
};

use framewire_codec::Size;
use tempfile::NamedTempFile;

use super::{
    processes::{DesktopConfig, DesktopProcesses, failed},
    server::{AUTH_PROTOCOL, Endpoint},
    source::X11,
};
use crate::{Capture, Environment, Error, Monitor, Observer, Source, check_size, input::Injector};

const MAX_MONITORS: usize = 16;
/// X11 coordinates are signed 16-bit numbers.
const MAX_SCREEN_WIDTH: u32 = i16::MAX as u32;

/// Asks the supervisor thread to make sure that the desktop runs, and carries the reply channel.
type Request = mpsc::Sender<Result<Endpoint, Error>>;

/// An Xvfb server with a window manager. Dropping this value stops the desktop's programs.
pub struct VirtualDesktop {
    x11: X11,
    authority: NamedTempFile,
    supervisor: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
}

impl VirtualDesktop {
    /// Lays `monitors` out side by side. An empty `command` opens a terminal.
    pub fn start(monitors: &[Size], command: &[OsString], environment: Environment) -> Result<Self, Error> {
        let screen = screen_size(monitors)?;
        let (cookie, authority) = write_authority().map_err(|error| failed("its Xauthority file", error))?;
        let config = DesktopConfig {
            monitors: monitors.into(),
            screen,
            command: command.into(),
            environment,
            cookie,
            authority: authority.path().into(),
        };
        let (requests, inbox) = mpsc::channel();
        // The kernel ends the programs when the thread that started them ends, so that thread has no other job.
        let supervisor = thread::Builder::new().name("fw-desktop".into()).spawn(move || supervise(&config, inbox));
        let x11 = X11 { endpoint: Endpoint { display: String::new(), cookie: None } };
        let supervisor = supervisor.map_err(Error::no_thread)?;
        let mut desktop = Self { x11, authority, supervisor: Some((requests, supervisor)) };
        desktop.x11 = desktop.ensure_running()?;
        Ok(desktop)
    }

    fn ensure_running(&self) -> Result<X11, Error> {
        let (request, reply) = mpsc::channel();
        if let Some((requests, _)) = &self.supervisor {
            _ = requests.send(request);
        }
        let endpoint = reply.recv().map_err(Error::no_thread)??;
        Ok(X11 { endpoint })
    }

    /// The variables that a program needs to open a window on this desktop.
    pub fn environment(&self) -> [(&'static str, String); 2] {
        [("DISPLAY", self.x11.endpoint.display.clone()), ("XAUTHORITY", self.authority.path().display().to_string())]
    }
}

impl Drop for VirtualDesktop {
    fn drop(&mut self) {
        if let Some((requests, supervisor)) = self.supervisor.take() {
            drop(requests);
            _ = supervisor.join();
        }
    }
}

impl Source for VirtualDesktop {
    fn description(&self) -> String {
        format!("virtual desktop {}", self.x11.endpoint.display)
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        self.x11.observe().or_else(|_| self.ensure_running()?.observe())
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.x11.capture(monitor)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.x11.injector()
    }
}

fn supervise(config: &DesktopConfig, requests: mpsc::Receiver<Request>) {
    let mut processes = DesktopProcesses::default();
    let mut last = None::<Endpoint>;
    for request in requests {
        let outcome = if let Some(endpoint) = &last
            && processes.has_server()
        {
            Ok(endpoint.clone())
        } else {
            // The old programs must stop before the new server can take their display.
            processes = DesktopProcesses::default();
            processes.start(config, last.as_ref().map(|endpoint| &*endpoint.display))
        };
        if let Ok(endpoint) = &outcome {
            last = Some(endpoint.clone());
        }
        _ = request.send(outcome);
    }
}

fn screen_size(monitors: &[Size]) -> Result<Size, Error> {
    for &size in monitors {
        check_size(size)?;
    }
    let width = monitors.iter().fold(0u32, |width, size| width.saturating_add(size.width));
    if !(1..=MAX_MONITORS).contains(&monitors.len()) || width > MAX_SCREEN_WIDTH {
        let message =
            format!("A virtual desktop cannot have {} monitors that are {width} pixels wide in all.", monitors.len());
        return Err(Error::new(
            message,
            format!("Give it 1 to {MAX_MONITORS}, and at most {MAX_SCREEN_WIDTH} pixels."),
        ));
    }
    Ok(Size::new(width, monitors.iter().map(|size| size.height).max().unwrap_or(0)))
}

/// Makes a random cookie that keeps the machine's other users out, in a file that only the current user can read.
fn write_authority() -> io::Result<([u8; 16], NamedTempFile)> {
    let mut cookie = [0; 16];
    rustix::rand::getrandom(&mut cookie, rustix::rand::GetRandomFlags::empty())?;
    let mut file = tempfile::Builder::new().prefix("framewire-xauthority-").tempfile()?;
    // One entry, for any address and display number.
    file.write_all(&[0xFF, 0xFF])?;
    for field in [&[], &[], AUTH_PROTOCOL, &cookie] {
        file.write_all(&[&(field.len() as u16).to_be_bytes(), field].concat())?;
    }
    Ok((cookie, file))
}
