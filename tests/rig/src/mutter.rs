//! A real Wayland session without a screen: Mutter, PipeWire and GNOME's portal, on a bus of their own.

use std::{collections::HashMap, ffi::OsStr, os::unix::net::UnixStream, path::PathBuf, process::Command};

use ashpd::{
    wire::{DynamicType, OwnedObjectPath, OwnedVariant},
    zbus::{self, Message, connection::Builder},
};
use framewire_codec::Size;
use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{Process, wait_for, wait_until};

const REMOTE: &str = "org.gnome.Mutter.RemoteDesktop";
const CAST: &str = "org.gnome.Mutter.ScreenCast";
const DISPLAYS: &str = "org.gnome.Mutter.DisplayConfig";
const LEFT_BUTTON: i32 = 0x110;
const BUS: &str = r#"<busconfig><type>session</type><listen>unix:path=SOCKET</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"#;

type Options = HashMap<String, OwnedVariant>;

/// Where a session's sockets and files are.
pub struct SessionDir(TempDir);

impl SessionDir {
    /// Also starts a session bus, which activates no services.
    pub fn start() -> (Self, Process) {
        let home = Self(TempDir::new().unwrap());
        std::fs::write(home.path("bus.conf"), BUS.replace("SOCKET", home.path("bus").to_str().unwrap())).unwrap();
        let bus = Process::start(
            home.command("dbus-daemon").args(["--print-address", "--config-file"]).arg(home.path("bus.conf")),
        );
        bus.line();
        (home, bus)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_remove("DISPLAY").env("HOME", self.0.path()).env("XDG_RUNTIME_DIR", self.0.path());
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", self.path("bus").display()));
        command.env("DBUS_SYSTEM_BUS_ADDRESS", format!("unix:path={}", self.path("bus").display()));
        for name in ["CONFIG", "DATA", "STATE", "CACHE"] {
            command.env_remove(format!("XDG_{name}_HOME"));
        }
        command.envs([
            ("WAYLAND_DISPLAY", "wayland-0"),
            ("XDG_CURRENT_DESKTOP", "GNOME"),
            ("XDG_SESSION_TYPE", "wayland"),
            ("GSETTINGS_BACKEND", "memory"),
            ("GSK_RENDERER", "cairo"),
            ("GTK_A11Y", "none"),
        ]);
        command
    }

    /// Starts PipeWire and WirePlumber, which links streams. WirePlumber comes first in the result.
    pub fn pipewire(&self) -> [Process; 2] {
        let daemon = Process::start(&mut self.command("pipewire"));
        wait_until("PipeWire", || UnixStream::connect(self.path("pipewire-0")).is_ok());
        [Process::start(&mut self.command("wireplumber")), daemon]
    }
}

/// A headless compositor. The monitors are `Meta-0`, `Meta-1` and so on, from left to right. No two may have the same size.
pub struct Mutter {
    /// The portal's frontend comes first.
    pub portals: Vec<Process>,
    pub compositor: Process,
    pub pipewire: [Process; 2],
    bus: zbus::Connection,
    runtime: Runtime,
    /// The remote-desktop session through which the rig moves the pointer.
    input_session: OwnedObjectPath,
    /// That session's stream for each monitor.
    input_streams: Vec<OwnedObjectPath>,
    /// PipeWire's nodes for those streams, in any order.
    pub(crate) nodes: Vec<u32>,
    pub(crate) sizes: Vec<Size>,
    _daemon: Process,
    pub home: SessionDir,
}

impl Mutter {
    pub fn start(monitors: &[Size]) -> Self {
        let (home, daemon) = SessionDir::start();
        let pipewire = home.pipewire();
        let mut command = home.command("mutter");
        command.env_remove("WAYLAND_DISPLAY").args(["--headless", "--wayland", "--no-x11", "--sm-disable"]);
        let compositor = Process::start(command.args(monitors.iter().map(|size| format!("--virtual-monitor={size}"))));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let address = format!("unix:path={}", home.path("bus").display());
        let bus = runtime.block_on(async { Builder::address(&*address).build().await }).unwrap();

        let mut mutter = Self {
            portals: Vec::new(),
            compositor,
            pipewire,
            bus,
            runtime,
            input_session: OwnedObjectPath::default(),
            input_streams: Vec::new(),
            nodes: Vec::new(),
            sizes: monitors.into(),
            _daemon: daemon,
            home,
        };
        for name in [REMOTE, CAST] {
            mutter.await_name(name);
        }
        for (program, name) in [
            ("xdg-permission-store", "org.freedesktop.impl.portal.PermissionStore"),
            ("xdg-desktop-portal-gnome", "org.freedesktop.impl.portal.desktop.gnome"),
        ] {
            mutter.portals.push(Process::start(&mut mutter.home.command(format!("/usr/libexec/{program}"))));
            mutter.await_name(name);
        }
        mutter.start_portal();
        mutter.start_input_session(monitors.len());
        mutter
    }

    pub fn start_portal(&mut self) {
        self.portals.insert(0, Process::start(&mut self.home.command("/usr/libexec/xdg-desktop-portal")));
        self.await_name("org.freedesktop.portal.Desktop");
    }

    fn call(&self, name: &str, path: &str, method: &str, body: &(impl Serialize + DynamicType)) -> Message {
        let (interface, member) = method.rsplit_once('.').unwrap();
        let reply = self.runtime.block_on(self.bus.call_method(Some(name), path, Some(interface), member, body));
        reply.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    fn await_name(&self, name: &str) {
        let ask = || self.call("org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner", &name);
        wait_until(name, || ask().body().deserialize().unwrap());
    }

    fn start_input_session(&mut self, monitors: usize) {
        let path = |reply: Message| reply.body().deserialize::<OwnedObjectPath>().unwrap();
        let session =
            path(self.call(REMOTE, "/org/gnome/Mutter/RemoteDesktop", &format!("{REMOTE}.CreateSession"), &()));
        let id = self.call(
            REMOTE,
            &session,
            "org.freedesktop.DBus.Properties.Get",
            &(format!("{REMOTE}.Session"), "SessionId"),
        );
        let options = Options::from([("remote-desktop-session-id".into(), id.body().deserialize().unwrap())]);
        let cast = path(self.call(CAST, "/org/gnome/Mutter/ScreenCast", &format!("{CAST}.CreateSession"), &options));
        let record = |number| {
            path(self.call(
                CAST,
                &cast,
                &format!("{CAST}.Session.RecordMonitor"),
                &(format!("Meta-{number}"), Options::new()),
            ))
        };
        self.input_streams = (0..monitors).map(record).collect();
        self.input_session = session;
        self.call_input_session("Start", &());
        self.nodes = wait_for("the streams", || Some(self.streams()).filter(|nodes| nodes.len() == monitors));
        self.move_pointer(0, 0, 0);
    }

    /// PipeWire's video stream nodes, oldest first.
    fn streams(&self) -> Vec<u32> {
        let dump: Vec<Value> =
            serde_json::from_slice(&self.home.command("pw-dump").output().unwrap().stdout).unwrap_or_default();
        let mut streams: Vec<_> = dump
            .iter()
            .map(|node| &node["info"]["props"])
            .filter(|node| node["media.class"] == "Stream/Output/Video")
            .collect();
        streams.sort_by_key(|node| node["object.serial"].as_u64());
        streams.iter().map(|node| node["object.id"].as_u64().unwrap() as u32).collect()
    }

    /// Does what GNOME Shell's button to stop sharing does. Mutter alone has no such button.
    pub fn end_newest_stream(&self) {
        self.home.command("pw-cli").args(["destroy", &self.streams().pop().unwrap().to_string()]).output().unwrap();
    }

    /// Moves each monitor to a place.
    pub fn arrange(&self, places: &[(i32, i32)]) {
        type Names = (String, String, String, String);
        type Mode = (String, i32, i32, f64, f64, Vec<f64>, Options);
        type State =
            (u32, Vec<(Names, Vec<Mode>, Options)>, Vec<(i32, i32, f64, u32, bool, Vec<Names>, Options)>, Options);
        let path = "/org/gnome/Mutter/DisplayConfig";
        let (serial, mut monitors, ..): State =
            self.call(DISPLAYS, path, &format!("{DISPLAYS}.GetCurrentState"), &()).body().deserialize().unwrap();
        monitors.sort_by(|a, b| a.0.cmp(&b.0));
        let placed = monitors.iter().zip(places).map(|((names, modes, _), &(x, y))| {
            (x, y, 1.0, 0u32, (x, y) == (0, 0), vec![(names.0.clone(), modes[0].0.clone(), Options::new())])
        });
        self.call(
            DISPLAYS,
            path,
            &format!("{DISPLAYS}.ApplyMonitorsConfig"),
            &(serial, 1u32, placed.collect::<Vec<_>>(), Options::new()),
        );
    }

    fn call_input_session(&self, method: &str, body: &(impl Serialize + DynamicType)) {
        self.call(REMOTE, &self.input_session, &format!("{REMOTE}.Session.{method}"), body);
    }

    pub fn move_pointer(&self, monitor: usize, x: u32, y: u32) {
        self.call_input_session(
            "NotifyPointerMotionAbsolute",
            &(self.input_streams[monitor].as_str(), f64::from(x), f64::from(y)),
        );
    }

    pub fn click(&self, monitor: usize, x: u32, y: u32) {
        self.move_pointer(monitor, x, y);
        for is_down in [true, false] {
            self.call_input_session("NotifyPointerButton", &(LEFT_BUTTON, is_down));
        }
    }
}
