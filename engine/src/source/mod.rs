//! What a node shares.

mod custom;
mod framebuffer;
mod handle;
mod injector;

use std::{ffi::OsString, fmt, sync::Arc};

use framewire_capture::{self as capture, Change, Environment};

pub use self::{
    custom::{Capture, CustomSource},
    framebuffer::{Framebuffer, PixelFormat},
    handle::SourceHandle,
    injector::Injector,
};
use crate::{Monitor, Problem, code, sound::SoundOrigin};

/// A desktop to share. Each kind is behind the cargo feature of its name. Opening one blocks until it is ready.
#[derive(Clone)]
pub struct Source {
    pub(crate) backend: Arc<dyn capture::Source>,
    environment: Vec<(&'static str, String)>,
    /// What commands get besides: the X display, which need not be this process's own, or the accessibility bus.
    shell_variables: Vec<(&'static str, String)>,
    shortcomings: Vec<String>,
    has_desktop: bool,
    pub(crate) sound: SoundOrigin,
}

fn unavailable(error: capture::Error) -> Problem {
    Problem::new(code::SOURCE_UNAVAILABLE, error.message, error.hint)
}

/// Options for a desktop that asks its user for consent, as Wayland's does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DesktopOptions {
    /// Whether the consent is to input too, which a node that allows control needs.
    pub with_input: bool,
    /// A file that keeps the consent, so that the user is asked only once.
    pub consent_file: Option<std::path::PathBuf>,
}

#[cfg(all(target_os = "linux", feature = "wlroots"))]
impl DesktopOptions {
    fn has_saved_consent(&self) -> bool {
        cfg!(feature = "wayland") && self.consent_file.as_ref().is_some_and(|file| file.exists())
    }
}

/// How a virtual desktop is started.
#[cfg(all(target_os = "linux", feature = "x11"))]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VirtualDesktopOptions {
    /// Side by side; one of 1920x1080 by default.
    pub monitors: Vec<crate::Size>,
    /// A program and its arguments. By default a terminal.
    pub command: Vec<OsString>,
    /// Variables for its programs, as in [`NodeOptions::environment`](crate::NodeOptions::environment).
    pub environment: Vec<(OsString, OsString)>,
    /// Whether it gets a sound server of its own, which [`NodeOptions::sound`](crate::NodeOptions::sound) needs.
    pub sound: bool,
    /// Whether viewers can be allowed to resize it, up to 5120x2880. That takes one monitor, and 50 MB more.
    pub is_resizable: bool,
    /// Whether its programs can use OpenGL, which takes 50 MB more. On by default.
    pub has_opengl: bool,
}

#[cfg(all(target_os = "linux", feature = "x11"))]
impl Default for VirtualDesktopOptions {
    fn default() -> Self {
        let monitors = vec![crate::Size::new(1920, 1080)];
        Self {
            monitors,
            command: Vec::new(),
            environment: Vec::new(),
            sound: false,
            is_resizable: false,
            has_opengl: true,
        }
    }
}

/// `own` are the source's variables, which take precedence.
fn inherited_environment(variables: &[(OsString, OsString)], own: &[(&'static str, String)]) -> Environment {
    let mut environment = Environment::inherited();
    environment.extend(variables);
    for (name, value) in own {
        if *name == "DISPLAY" {
            environment.set_x11_display(value);
        } else {
            environment.set(name, value);
        }
    }
    environment
}

/// How a browser is started.
#[cfg(feature = "browser")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BrowserOptions {
    /// By default the first Chromium, Chrome or Edge that is found.
    pub program: Option<std::path::PathBuf>,
    /// The folder of its cookies and settings. By default a new one, which is deleted afterwards.
    pub profile: Option<std::path::PathBuf>,
    /// The size of its pages; 1280x720 by default.
    pub size: crate::Size,
    /// Whether viewers can be allowed to resize it, up to 5120x2880. On Linux that takes 50 MB more.
    pub is_resizable: bool,
    /// The folder that it saves downloads in. By default one in its profile.
    pub downloads: Option<std::path::PathBuf>,
    /// Addresses to open, and flags.
    pub arguments: Vec<OsString>,
    /// Variables for it, as in [`NodeOptions::environment`](crate::NodeOptions::environment). It also gets the proxy variables.
    pub environment: Vec<(OsString, OsString)>,
    /// Whether it gets a sound server of its own, which [`NodeOptions::sound`](crate::NodeOptions::sound) needs.
    pub sound: bool,
}

#[cfg(feature = "browser")]
impl Default for BrowserOptions {
    fn default() -> Self {
        Self {
            program: None,
            profile: None,
            size: crate::Size::new(1280, 720),
            is_resizable: false,
            downloads: None,
            sound: false,
            arguments: Vec::new(),
            environment: Vec::new(),
        }
    }
}

impl Source {
    /// The desktop that this process runs on. Under Wayland that is [`Source::wlroots`] if the compositor has all that it
    /// takes and no consent is saved, and otherwise [`Source::wayland`], which waits for the user's consent.
    #[allow(unreachable_code, unused_variables)]
    pub fn desktop(options: DesktopOptions) -> Result<Self, Problem> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        #[cfg(all(windows, feature = "windows"))]
        return Self::windows();
        #[cfg(all(target_os = "macos", feature = "macos"))]
        return Self::macos();
        // XWayland sets DISPLAY too, and shows only its own windows there.
        if variable("WAYLAND_DISPLAY").is_some() {
            // A saved consent may be for only some of the monitors, and wlroots would share them all.
            #[cfg(all(target_os = "linux", feature = "wlroots"))]
            if !options.has_saved_consent()
                && let Ok(desktop) = capture::wlroots::Wlroots::new()
                && desktop.replaces_portal(options.with_input)
            {
                return Ok(Self::on_host(desktop));
            }
            #[cfg(all(target_os = "linux", feature = "wayland"))]
            return Self::wayland(options);
        } else if let Some(display) = variable("DISPLAY") {
            #[cfg(all(target_os = "linux", feature = "x11"))]
            return Self::x11(&display);
        }
        let hint = "Run it in a graphical session, and build it with that system's cargo feature.";
        Err(Problem::new(code::SOURCE_UNAVAILABLE, "This process has no desktop that it can capture.", hint))
    }

    /// An X11 display, such as `:0`.
    #[cfg(all(target_os = "linux", feature = "x11"))]
    pub fn x11(display: &str) -> Result<Self, Problem> {
        let x11 = capture::x11::X11::new(display).map_err(unavailable)?;
        let missing = x11.missing_extensions().map_err(unavailable)?;
        let describe = |name| format!("The X server lacks the {name} extension, which its settings can enable.");
        Ok(Self {
            shortcomings: missing.iter().map(describe).collect(),
            shell_variables: vec![("DISPLAY", display.into())],
            ..Self::on_host(x11)
        })
    }

    /// A new X11 desktop with these monitors side by side, a window manager, and `command` or else a terminal. It stops
    /// when the last clone of this is dropped.
    #[cfg(all(target_os = "linux", feature = "x11"))]
    pub fn virtual_desktop(monitors: &[crate::Size], command: &[OsString]) -> Result<Self, Problem> {
        Self::virtual_desktop_with(VirtualDesktopOptions {
            monitors: monitors.into(),
            command: command.into(),
            ..VirtualDesktopOptions::default()
        })
    }

    /// Like [`Source::virtual_desktop`], with further options.
    #[cfg(all(target_os = "linux", feature = "x11"))]
    pub fn virtual_desktop_with(options: VirtualDesktopOptions) -> Result<Self, Problem> {
        let (sound, mut variables) = SoundOrigin::private(options.sound)?;
        let environment = inherited_environment(&options.environment, &variables);
        let session = capture::x11::Session::Command(options.command);
        let desktop = capture::x11::VirtualDesktop::start(
            &options.monitors,
            options.is_resizable,
            options.has_opengl,
            session,
            environment,
        )
        .map_err(unavailable)?;
        variables.splice(..0, desktop.environment());
        Ok(Self {
            environment: variables,
            shell_variables: desktop.accessibility_environment(),
            sound,
            ..Self::new(desktop)
        })
    }

    /// The Wayland session of this process. It waits for the user's consent.
    #[cfg(all(target_os = "linux", feature = "wayland"))]
    pub fn wayland(options: DesktopOptions) -> Result<Self, Problem> {
        capture::wayland::start(options.consent_file, options.with_input, crate::video::dma_buf_importer())
            .map(Self::on_host)
            .map_err(unavailable)
    }

    /// The Wayland session of this process under sway, Hyprland or a relative, with all its monitors. It asks no consent.
    #[cfg(all(target_os = "linux", feature = "wlroots"))]
    pub fn wlroots() -> Result<Self, Problem> {
        capture::wlroots::Wlroots::new().map(Self::on_host).map_err(unavailable)
    }

    /// The Windows desktop of this process.
    #[cfg(all(windows, feature = "windows"))]
    pub fn windows() -> Result<Self, Problem> {
        let desktop = capture::windows::Windows;
        Ok(Self { shortcomings: desktop.shortcomings(), ..Self::on_host(desktop) })
    }

    /// The macOS desktop of this process. Without the user's consent it fails, and names the setting to change.
    #[cfg(all(target_os = "macos", feature = "macos"))]
    pub fn macos() -> Result<Self, Problem> {
        let desktop = capture::macos::MacOs::new().map_err(unavailable)?;
        Ok(Self { sound: SoundOrigin::ScreenCaptureKit(desktop.sound()), ..Self::on_host(desktop) })
    }

    /// The active tab of a new browser, which needs no display. It stops when the last clone of this is dropped.
    #[cfg(feature = "browser")]
    pub fn browser(options: BrowserOptions) -> Result<Self, Problem> {
        let BrowserOptions { program, profile, size, is_resizable, downloads, arguments, environment, sound } = options;
        let (sound, variables) = SoundOrigin::private(sound)?;
        let environment = inherited_environment(&environment, &variables);
        let launch =
            capture::browser::Launch { program, profile, size, is_resizable, downloads, arguments, environment };
        let browser = capture::browser::launch(launch).map_err(unavailable)?;
        Ok(Self { sound, shortcomings: Vec::from_iter(browser.shortcoming().map(Into::into)), ..Self::new(browser) })
    }

    /// The active tab of a running Chromium, by its DevTools address: a port, `HOST:PORT`, `http://…` or `ws://…`.
    #[cfg(feature = "browser")]
    pub fn browser_at(address: &str) -> Result<Self, Problem> {
        capture::browser::attach(address).map(Self::new).map_err(unavailable)
    }

    /// The screen of a VNC server, at an address such as `localhost:5900`. VNC is not encrypted.
    #[cfg(feature = "vnc")]
    pub fn vnc(address: &str, password: Option<&str>) -> Result<Self, Problem> {
        capture::vnc::connect(address, password.map(Into::into)).map(Self::new).map_err(unavailable)
    }

    /// A screen that this program paints. It needs no cargo feature.
    pub fn framebuffer(screen: &Framebuffer) -> Self {
        Self::new(framebuffer::FramebufferSource(screen.clone()))
    }

    /// A capture backend of this program's own, which reports its changes through `handle`. It needs no cargo feature.
    pub fn custom(source: impl CustomSource + 'static, handle: &SourceHandle) -> Self {
        Self::new(custom::SourceAdapter { source, handle: handle.clone() })
    }

    /// No desktop, for a node that serves only its terminal.
    pub fn none() -> Self {
        Self { has_desktop: false, ..Self::new(capture::nothing::Nothing) }
    }

    fn new(backend: impl capture::Source + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            environment: Vec::new(),
            shell_variables: Vec::new(),
            shortcomings: Vec::new(),
            has_desktop: true,
            sound: SoundOrigin::None,
        }
    }

    /// For a desktop that plays its sound on this machine's output.
    #[allow(dead_code, reason = "each such desktop is behind a cargo feature")]
    fn on_host(backend: impl capture::Source + 'static) -> Self {
        Self { sound: SoundOrigin::Host, ..Self::new(backend) }
    }

    /// Only the monitors with these names. The others are not captured or listed, and the pointer cannot be moved there.
    pub fn only(self, names: &[impl AsRef<str>]) -> Result<Self, Problem> {
        let monitors = self.monitors()?;
        let find = |name: &str| {
            let exact = monitors.iter().find(|monitor| monitor.name == name);
            let found =
                exact.or_else(|| monitors.iter().find(|monitor| monitor.name.eq_ignore_ascii_case(name.trim())));
            found.map(|monitor| monitor.name.clone()).ok_or_else(|| {
                let known: Vec<_> = monitors.iter().map(|monitor| format!("{:?}", monitor.name)).collect();
                let hint = format!("Its monitors are {}.", known.join(", "));
                Problem::new(code::MONITOR_UNKNOWN, format!("The desktop has no monitor {name:?}."), hint)
            })
        };
        let names = names.iter().map(|name| find(name.as_ref())).collect::<Result<_, _>>()?;
        Ok(Self { backend: Arc::new(capture::Subset::new(self.backend, names)), ..self })
    }

    /// Only one window of an X11 or a virtual desktop, by its id, its title or a part of that. What covers it is not
    /// shown, and input goes nowhere else.
    pub fn window(self, name: &str) -> Result<Self, Problem> {
        Ok(Self { backend: self.backend.window(name).map_err(unavailable)?, ..self })
    }

    /// False only for [`Source::none`].
    #[doc(hidden)]
    pub fn has_desktop(&self) -> bool {
        self.has_desktop
    }

    /// What it is, for people: "X11 display :0".
    pub fn description(&self) -> String {
        self.backend.description()
    }

    /// The variables that a program needs to open a window on a virtual desktop. Empty for other sources.
    pub fn environment(&self) -> &[(&'static str, String)] {
        &self.environment
    }

    /// Lets the browsers on a virtual desktop save and quit, before other programs are ended. It blocks for up to 10 s.
    #[doc(hidden)]
    pub fn close_browsers(&self) {
        self.backend.close_browsers();
    }

    /// The environment of the terminal's shell and of commands.
    pub(crate) fn shell_environment(&self, variables: &[(OsString, OsString)]) -> Environment {
        inherited_environment(variables, &[&self.environment[..], &self.shell_variables].concat())
    }

    /// A sentence for each thing that makes capturing it slower or less complete than it could be.
    pub fn shortcomings(&self) -> &[String] {
        &self.shortcomings
    }

    /// Its monitors at this moment.
    pub fn monitors(&self) -> Result<Vec<Monitor>, Problem> {
        let mut observer = self.backend.observe().map_err(unavailable)?;
        loop {
            if let Some(Change::Monitors(monitors)) = observer.next().map_err(unavailable)? {
                return Ok(monitors.iter().zip(0..).map(|(monitor, id)| to_protocol_monitor(id, monitor)).collect());
            }
        }
    }
}

pub(crate) fn to_protocol_monitor(id: u32, monitor: &capture::Monitor) -> Monitor {
    let capture::Monitor { ref name, x, y, size, scale, primary } = *monitor;
    let mut converted = Monitor::new(name, (x, y), (size.width, size.height));
    converted.id = id;
    converted.scale = scale;
    converted.primary = primary;
    converted
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.description()).finish()
    }
}
