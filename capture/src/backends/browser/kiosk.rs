//! The private desktop on which a browser has a real window, with its menus, pickers and dialogs.

use std::{fs, io, os::unix::fs::symlink, sync::Arc};

use framewire_codec::Size;
use tempfile::TempDir;

use crate::{
    Capture, Environment, Error, Monitor, Observer, Source,
    automation::Accessibility,
    input::Injector,
    x11::{Session, VirtualDesktop},
};

/// Openbox's usual settings have a menu and keys that start programs. These only let a pop-up be moved and closed.
const MANAGER_SETTINGS: &str = r#"<openbox_config xmlns="http://openbox.org/3.4/rc">
<desktops><number>1</number></desktops>
<theme><titleLayout>LC</titleLayout></theme>
<keyboard></keyboard>
<mouse>
<context name="Client Titlebar"><mousebind button="Left" action="Press"><action name="Focus"/><action name="Raise"/></mousebind></context>
<context name="Titlebar"><mousebind button="Left" action="Drag"><action name="Move"/></mousebind></context>
<context name="Close"><mousebind button="Left" action="Click"><action name="Close"/></mousebind></context>
</mouse>
</openbox_config>"#;

const MANAGER_SETTINGS_FILE: &str = "openbox.xml";
/// The browser starts these to open a download or to write a mail. Whoever operates it is to start no program.
const OPENERS: [&str; 2] = ["xdg-open", "xdg-email"];

/// A folder with the window manager's settings, and with openers that do nothing.
fn write_files() -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("framewire-kiosk-").tempdir()?;
    fs::write(folder.path().join(MANAGER_SETTINGS_FILE), MANAGER_SETTINGS)?;
    for opener in OPENERS {
        symlink("/bin/false", folder.path().join(opener))?;
    }
    Ok(folder)
}

pub(super) struct Kiosk {
    pub(super) desktop: VirtualDesktop,
    _folder: TempDir,
}

impl Kiosk {
    pub(super) fn start(size: Size, is_resizable: bool, mut environment: Environment) -> Result<Arc<Self>, Error> {
        let folder = write_files()
            .map_err(|error| Error::new(format!("A temporary file cannot be written: {error}."), "Check TMPDIR."))?;
        let mut path = folder.path().as_os_str().to_owned();
        path.push(":");
        path.push(environment.get("PATH").unwrap_or("/usr/bin:/bin".as_ref()));
        environment.set("PATH", path);
        // Through a session bus, a page's notifications would appear on the user's own desktop. Without this
        // variable, the usual one would be found.
        environment.set("DBUS_SESSION_BUS_ADDRESS", "disabled:");
        let session = Session::Kiosk(folder.path().join(MANAGER_SETTINGS_FILE));
        let desktop = VirtualDesktop::start(&[size], is_resizable, true, session, environment)?;
        Ok(Arc::new(Self { desktop, _folder: folder }))
    }
}

impl Source for Kiosk {
    fn description(&self) -> String {
        self.desktop.description()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        self.desktop.observe()
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.desktop.capture(monitor)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.desktop.injector()
    }

    fn max_size(&self) -> Option<Size> {
        self.desktop.max_size()
    }

    fn resize(&self, size: Size, scale: u32) -> Result<(), Error> {
        self.desktop.resize(size, scale)
    }

    fn accessibility(&self) -> Result<Box<dyn Accessibility>, Error> {
        self.desktop.accessibility()
    }
}
