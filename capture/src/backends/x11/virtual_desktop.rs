//! A desktop for a machine that has none. An X server that dies is restarted on the same display.

use std::{
    io::{self, Write},
    sync::{Arc, Once, mpsc},
    thread::{self, JoinHandle},
};

use framewire_codec::Size;
use tempfile::NamedTempFile;

use super::{
    browsers,
    processes::{ACCESSIBILITY_SWITCHES, DesktopConfig, DesktopProcesses, Session, bus_config, failed},
    server::{AUTH_PROTOCOL, Endpoint},
    source::X11,
};
use crate::{
    Capture, Environment, Error, Monitor, Observer, Source,
    automation::{Accessibility, WindowManager},
    check_size,
    error::quoted,
    input::Injector,
};

const MAX_MONITORS: usize = 16;
/// X11 coordinates are signed 16-bit numbers.
const MAX_SCREEN_WIDTH: u32 = i16::MAX as u32;

/// Xvfb cannot grow beyond the size that it starts with, and takes 4 bytes for each of its pixels throughout.
const RESIZABLE_SCREEN: Size = Size::new(5120, 2880);

/// Asks the supervisor thread to make sure that the desktop runs.
struct Request {
    /// A new size and scale.
    resize: Option<(Size, u32)>,
    reply: mpsc::Sender<Result<Endpoint, Error>>,
}

/// An Xvfb server with a window manager. Dropping this value stops the desktop's programs.
pub struct VirtualDesktop {
    x11: X11,
    /// What its programs are started with.
    environment: Environment,
    authority: NamedTempFile,
    max_size: Option<Size>,
    supervisor: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
    /// A browser that stays open is waited for only once.
    browsers_closed: Once,
}

impl VirtualDesktop {
    /// Lays `monitors` out side by side.
    pub fn start(
        monitors: &[Size],
        is_resizable: bool,
        has_opengl: bool,
        session: Session,
        mut environment: Environment,
    ) -> Result<Self, Error> {
        let mut screen = screen_size(monitors)?;
        if is_resizable && monitors.len() > 1 {
            return Err(Error::no_resizing());
        }
        if is_resizable {
            screen = screen.rect().union(RESIZABLE_SCREEN.rect()).size();
        }
        let (cookie, authority) = write_authority().map_err(|error| failed("its Xauthority file", error))?;
        // An abstract socket leaves no file behind. The bus admits only its own user.
        let name = authority.path().file_name().unwrap_or_default().display();
        let bus_address = bus_config().map(|_| format!("unix:abstract={name}"));
        if let Some(address) = &bus_address {
            environment.set("AT_SPI_BUS_ADDRESS", address);
            for name in ACCESSIBILITY_SWITCHES {
                environment.set(name, "1");
            }
        }
        let config = DesktopConfig {
            monitors: monitors.into(),
            screen,
            is_resizable,
            has_opengl,
            session,
            bus_address,
            environment: environment.clone(),
            cookie,
            authority: authority.path().into(),
        };
        let (requests, inbox) = mpsc::channel();
        // The kernel ends the programs when the thread that started them ends, so that thread has no other job.
        let supervisor = thread::Builder::new().name("fw-desktop".into()).spawn(move || supervise(&config, inbox));
        let x11 = X11::at(Endpoint { display: String::new(), cookie: None });
        let supervisor = Some((requests, supervisor.map_err(Error::no_thread)?));
        let max_size = is_resizable.then_some(screen);
        let mut desktop = Self { x11, environment, authority, max_size, supervisor, browsers_closed: Once::new() };
        desktop.x11 = desktop.request(None)?;
        desktop.environment.set_x11_display(&desktop.x11.endpoint.display);
        desktop.environment.set("XAUTHORITY", desktop.authority.path());
        Ok(desktop)
    }

    fn request(&self, resize: Option<(Size, u32)>) -> Result<X11, Error> {
        let (reply, answer) = mpsc::channel();
        if let Some((requests, _)) = &self.supervisor {
            _ = requests.send(Request { resize, reply });
        }
        Ok(X11::at(answer.recv().map_err(Error::no_thread)??))
    }

    /// The whole environment of its programs.
    pub fn program_environment(&self) -> &Environment {
        &self.environment
    }

    /// The variables with which a program describes its controls on this desktop.
    pub fn accessibility_environment(&self) -> Vec<(&'static str, String)> {
        let names = ["AT_SPI_BUS_ADDRESS"].into_iter().chain(ACCESSIBILITY_SWITCHES);
        names.filter_map(|name| Some((name, self.environment.get(name)?.to_string_lossy().into()))).collect()
    }

    /// The variables that a program needs to open a window on this desktop.
    pub fn environment(&self) -> [(&'static str, String); 2] {
        [("DISPLAY", self.x11.endpoint.display.clone()), ("XAUTHORITY", self.authority.path().display().to_string())]
    }
}

impl Drop for VirtualDesktop {
    fn drop(&mut self) {
        self.close_browsers();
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
        self.x11.observe().or_else(|_| self.request(None)?.observe())
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.x11.capture(monitor)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.x11.injector()
    }

    fn window(self: Arc<Self>, name: &str) -> Result<Arc<dyn Source>, Error> {
        self.x11.clone().share_window(name, Some(self))
    }

    fn max_size(&self) -> Option<Size> {
        self.max_size
    }

    fn resize(&self, size: Size, scale: u32) -> Result<(), Error> {
        self.request(Some((size, scale))).map(drop)
    }

    fn set_keyboard_layout(&self, layout: &str) -> Result<(), Error> {
        let unknown = || {
            let hint = "Give a name from XKB, such as us, de, fr or us(dvorak).";
            Error::invalid(format!("There is no keyboard layout {}.", quoted(layout)), hint)
        };
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-()".contains(&byte);
        if !layout.starts_with(|first: char| first.is_ascii_alphabetic()) || !layout.bytes().all(is_name) {
            return Err(unknown());
        }
        let outcome = self.environment.command("setxkbmap").args(["-layout", layout, "-variant", ""]).output();
        let failed = |error| Error::refused(format!("setxkbmap cannot be run: {error}."), "Install x11-xkb-utils.");
        if outcome.map_err(failed)?.status.success() { Ok(()) } else { Err(unknown()) }
    }

    fn accessibility(&self) -> Result<Box<dyn Accessibility>, Error> {
        self.x11.accessibility()
    }

    fn window_manager(&self) -> Result<Box<dyn WindowManager>, Error> {
        self.x11.window_manager()
    }

    fn close_browsers(&self) {
        // A desktop that failed to start has no display.
        if self.x11.endpoint.cookie.is_some() {
            self.browsers_closed.call_once(|| browsers::close_all(self.x11.endpoint.clone()));
        }
    }
}

fn supervise(config: &DesktopConfig, requests: mpsc::Receiver<Request>) {
    let mut processes = DesktopProcesses::default();
    let mut last = None::<Endpoint>;
    for request in requests {
        let mut outcome = if let Some(endpoint) = &last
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
            if let Some((size, scale)) = request.resize {
                let resizer = processes.resizer.as_mut().ok_or_else(Error::no_resizing);
                outcome = resizer.and_then(|resizer| resizer.resize(size, scale)).and(outcome);
            }
        }
        _ = request.reply.send(outcome);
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
