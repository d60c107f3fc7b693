//! A real X server, and access to its pixels and input state.

use std::{
    ffi::OsStr,
    path::Path,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
    time::Instant,
};

use framewire_codec::{Picture, Size, View};
use x11rb::{
    connection::{Connection, RequestConnection},
    protocol::{
        xproto::{ConnectionExt, CreateGCAux, ImageFormat, KEY_PRESS_EVENT, KEY_RELEASE_EVENT},
        xtest::ConnectionExt as _,
    },
    rust_connection::RustConnection,
    wrapper::ConnectionExt as _,
};

use crate::{Host, Process};

/// Each server of a run has a number of its own, so that one can be stopped and started again.
static NEXT_DISPLAY: AtomicU32 = AtomicU32::new(400);

pub struct XServer {
    pub x: RustConnection,
    pub display: String,
    pub process: Process,
}

impl XServer {
    /// Xvfb at depth 24.
    pub fn start(size: Size) -> Self {
        Self::with(&Host::default(), "Xvfb", &["-screen", "0", &format!("{size}x24")])
    }

    pub fn with(host: &Host, program: &str, arguments: &[&str]) -> Self {
        let numbers = std::iter::repeat_with(|| NEXT_DISPLAY.fetch_add(1, Ordering::Relaxed));
        let free = numbers.filter(|number| !Path::new(&format!("/tmp/.X11-unix/X{number}")).exists());
        let started = free
            .take(3)
            .find_map(|number| Self::on_display(&format!(":{number}"), host.command(program).args(arguments)));
        started.unwrap_or_else(|| panic!("{program} {arguments:?} does not start"))
    }

    pub fn on_display(display: &str, server: &mut Command) -> Option<Self> {
        let process = Process::start(server.args([display, "-noreset", "-displayfd", "1"]));
        process.try_line()?;
        Some(Self { x: x11rb::connect(Some(display)).unwrap().0, display: display.into(), process })
    }

    pub fn root(&self) -> u32 {
        self.x.setup().roots[0].root
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("DISPLAY", &self.display).env_remove("WAYLAND_DISPLAY");
        command
    }

    pub fn launch(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Process {
        Process::start(self.command(program).args(arguments))
    }

    /// Runs a program on this display to completion, and returns its stdout.
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output =
            self.command(program).args(arguments).output().unwrap_or_else(|error| panic!("{program}: {error}"));
        assert!(output.status.success(), "{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The whole screen, read plainly. A channel of other than 8 bits is scaled.
    pub fn pixels(&self) -> Picture {
        let screen = &self.x.setup().roots[0];
        let root = self.x.get_geometry(self.root()).unwrap().reply().unwrap();
        let visual = screen
            .allowed_depths
            .iter()
            .flat_map(|depth| &depth.visuals)
            .find(|visual| visual.visual_id == screen.root_visual);
        let masks = visual.map(|visual| [visual.red_mask, visual.green_mask, visual.blue_mask]).unwrap();
        let image = self
            .x
            .get_image(ImageFormat::Z_PIXMAP, self.root(), 0, 0, root.width, root.height, !0)
            .unwrap()
            .reply()
            .unwrap();
        let mut picture = Picture::new(Size::new(root.width.into(), root.height.into()));
        let rows = image.data.chunks(image.data.len() / usize::from(root.height));
        for (row, bytes) in picture.rows_mut(picture.size().rect()).zip(rows) {
            for (pixel, bytes) in row.iter_mut().zip(bytes.chunks(if root.depth == 16 { 2 } else { 4 })) {
                let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
                let channel = |mask: u32| (u64::from(value & mask) * 255 / u64::from(mask)) as u32;
                *pixel = if root.depth == 24 {
                    value & 0xFF_FFFF
                } else {
                    masks.into_iter().fold(0, |pixel, mask| pixel << 8 | channel(mask))
                };
            }
        }
        picture
    }

    /// Draws on the screen's background.
    pub fn paint(&self, pixels: View<'_>, x: u32, y: u32) {
        put(&self.x, self.root(), pixels, x, y);
        self.x.sync().unwrap();
    }

    /// How many keys and buttons are down.
    pub fn held(&self) -> u32 {
        let keys: u32 = self.x.query_keymap().unwrap().reply().unwrap().keys.iter().map(|bits| bits.count_ones()).sum();
        keys + (u16::from(self.x.query_pointer(self.root()).unwrap().reply().unwrap().mask) >> 8 & 31).count_ones()
    }

    /// Closes the connection of every other client that has created a resource.
    pub fn drop_clients(&self) {
        let setup = self.x.setup();
        let bases = (1..32).map(|client| client * (setup.resource_id_mask + 1));
        for resource in bases.filter(|&base| base != setup.resource_id_base).flat_map(|base| base..base + 64) {
            self.x.kill_client(resource).unwrap().ignore_error();
        }
        self.x.sync().unwrap();
    }

    pub fn pointer(&self) -> (i16, i16) {
        let pointer = self.x.query_pointer(self.root()).unwrap().reply().unwrap();
        (pointer.root_x, pointer.root_y)
    }

    /// Starts Openbox, and waits until it is ready.
    pub fn manage_windows(&self) -> Process {
        let manager = self.launch("openbox", &["--sm-disable", "--startup", "echo"]);
        manager.line();
        manager
    }

    /// Presses and releases a letter's key, and returns when.
    pub fn tap_key(&self) -> Instant {
        const KEY_A: u8 = 38;
        let now = Instant::now();
        for kind in [KEY_PRESS_EVENT, KEY_RELEASE_EVENT] {
            self.x.xtest_fake_input(kind, KEY_A, 0, 0, 0, 0, 0).unwrap();
        }
        self.x.flush().unwrap();
        now
    }

    pub fn move_pointer(&self, x: i16, y: i16) {
        self.x.warp_pointer(0u32, self.root(), 0, 0, 0, 0, x, y).unwrap().check().unwrap();
    }
}

pub(crate) fn put(x: &RustConnection, target: u32, pixels: View<'_>, left: u32, top: u32) {
    let gc = x.generate_id().unwrap();
    let rows = pixels.rows().collect::<Vec<_>>();
    x.create_gc(gc, target, &CreateGCAux::new()).unwrap();
    // As few requests as possible, since a capture may come between two of them.
    let band_height = x.maximum_request_bytes() / (4 * pixels.size().width as usize) - 1;
    for (band, y) in rows.chunks(band_height).zip((top as usize..).step_by(band_height)) {
        let width = pixels.size().width as u16;
        let height = band.len() as u16;
        let band = band.concat();
        x.put_image(
            ImageFormat::Z_PIXMAP,
            target,
            gc,
            width,
            height,
            left as i16,
            y as i16,
            0,
            24,
            framewire_sys::as_bytes(&band),
        )
        .unwrap();
    }
    x.free_gc(gc).unwrap();
}
