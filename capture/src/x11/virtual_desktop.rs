//! A desktop for a machine that has none. If its X server dies, it is started again on the same display.

use std::{
    ffi::OsString,
    io::{self, Write},
    sync::mpsc,
    thread::{self, JoinHandle},
};

use framewire_codec::Size;
use tempfile::NamedTempFile;

use super::{
    X11,
    programs::{Plan, Programs, failed},
    server::COOKIE_KIND,
};
use crate::{Capture, Environment, Error, Monitor, Observer, Source, check_size, input::Injector};

const MOST_MONITORS: usize = 16;
/// X11 counts places in 16 bits.
const WIDEST_SCREEN: u32 = i16::MAX as u32;

/// A request that the desktop run, with where the answer goes.
type Request = mpsc::Sender<Result<X11, Error>>;

/// Dropping it stops its programs.
pub struct VirtualDesktop {
    x11: X11,
    authority: NamedTempFile,
    keeper: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
}

impl VirtualDesktop {
    /// With its monitors side by side. Without a `command` it opens a terminal.
    pub fn start(monitors: &[Size], command: &[OsString], environment: Environment) -> Result<Self, Error> {
        let screen = screen_around(monitors)?;
        let (cookie, authority) = write_authority().map_err(|error| failed("its Xauthority file", error))?;
        let plan = Plan {
            monitors: monitors.into(),
            screen,
            command: command.into(),
            environment,
            cookie,
            authority: authority.path().into(),
        };
        let (requests, inbox) = mpsc::channel();
        // The kernel ends the programs when the thread that started them ends, so that thread has no other job.
        let keeper = thread::Builder::new().name("fw-desktop".into()).spawn(move || keep(&plan, inbox));
        let (x11, keeper) = (X11 { display: String::new(), cookie: None }, keeper.map_err(Error::no_thread)?);
        let mut desktop = Self { x11, authority, keeper: Some((requests, keeper)) };
        desktop.x11 = desktop.run()?;
        Ok(desktop)
    }

    fn run(&self) -> Result<X11, Error> {
        let (request, answer) = mpsc::channel();
        self.keeper.as_ref().map(|(requests, _)| requests.send(request));
        answer.recv().map_err(Error::no_thread)?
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
        self.x11.observe().or_else(|_| self.run()?.observe())
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.x11.capture(monitor)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.x11.injector()
    }
}

fn keep(plan: &Plan, requests: mpsc::Receiver<Request>) {
    let (mut programs, mut last) = (Programs::default(), None::<X11>);
    for request in requests {
        let outcome = last.clone().filter(|_| programs.has_server()).map(Ok).unwrap_or_else(|| {
            programs = Programs::default();
            programs.start(plan, last.as_ref().map(|x11| &*x11.display))
        });
        last = outcome.clone().ok().or(last);
        _ = request.send(outcome);
    }
}

fn screen_around(monitors: &[Size]) -> Result<Size, Error> {
    monitors.iter().try_for_each(|&size| check_size(size))?;
    let width = monitors.iter().fold(0u32, |width, size| width.saturating_add(size.width));
    if !(1..=MOST_MONITORS).contains(&monitors.len()) || width > WIDEST_SCREEN {
        let message =
            format!("A virtual desktop cannot have {} monitors that are {width} pixels wide in all.", monitors.len());
        return Err(Error::new(message, format!("Give it 1 to {MOST_MONITORS}, and at most {WIDEST_SCREEN} pixels.")));
    }
    Ok(Size::new(width, monitors.iter().map(|size| size.height).max().unwrap_or(0)))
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
