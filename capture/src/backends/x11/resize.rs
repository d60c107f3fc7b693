//! Changes a virtual desktop's size and scale while its programs run.

use framewire_codec::Size;
use x11rb::{
    CURRENT_TIME, NONE,
    connection::Connection,
    protocol::{
        randr::{ConnectionExt as _, Mode, ModeInfo, Rotation},
        xproto::{AtomEnum, ConfigureWindowAux, ConnectionExt as _, EventMask, PropMode, Window},
    },
    wrapper::ConnectionExt as _,
};

use super::{
    monitors,
    server::{Server, server_lost},
};
use crate::Error;

const BASE_DPI: u32 = 96;
const CURSOR_POINTS: u32 = 24;

/// Its connection owns the XSETTINGS selection, from which running programs take their scale.
pub(super) struct Resizer {
    server: Server,
    settings_window: Window,
    /// Counts the changes.
    serial: u32,
    mode: Option<Mode>,
    scale: u32,
}

impl Resizer {
    /// Make it before any program starts: they look for the settings only then.
    pub(super) fn new(server: Server) -> Result<Self, Error> {
        server.connection.randr_query_version(1, 5)?.reply()?;
        let settings_window = server.create_hidden_window(EventMask::NO_EVENT)?;
        server.connection.set_selection_owner(settings_window, server.atom("_XSETTINGS_S0")?, CURRENT_TIME)?;
        Ok(Self { server, settings_window, serial: 0, mode: None, scale: 0 })
    }

    pub(super) fn resize(&mut self, size: Size, scale: u32) -> Result<(), Error> {
        self.serial += 1;
        // No program sees the screen between the steps.
        self.server.connection.grab_server()?;
        let resized = self.set_scale(scale).and_then(|()| self.set_size(size));
        self.server.connection.ungrab_server()?;
        for window in self.server.cardinals(self.server.root(), "_NET_CLIENT_LIST")? {
            // A window may close meanwhile.
            _ = self.keep_on_screen(window, size);
        }
        self.server.connection.sync()?;
        while self.server.connection.poll_for_event()?.is_some() {}
        resized
    }

    /// The window manager refits only maximized windows, and leaves the others where nobody can reach them.
    fn keep_on_screen(&self, window: Window, screen: Size) -> Result<(), Error> {
        let connection = &self.server.connection;
        let bounds = self.server.bounds(window)?;
        let margins = self.server.cardinals(window, "_NET_FRAME_EXTENTS")?;
        let [left, right, top, bottom] = margins.try_into().unwrap_or([0; 4]);
        let across = fit_span(bounds.x, bounds.width, [left, right], screen.width);
        let down = fit_span(bounds.y, bounds.height, [top, bottom], screen.height);
        let mut change = ConfigureWindowAux::new();
        (change.x, change.width) = across.unzip();
        (change.y, change.height) = down.unzip();
        if across.is_some() || down.is_some() {
            connection.configure_window(window, &change)?.ignore_error();
        }
        Ok(())
    }

    fn set_size(&mut self, size: Size) -> Result<(), Error> {
        let connection = &self.server.connection;
        let root = self.server.root();
        let resources = connection.randr_get_screen_resources_current(root)?.reply()?;
        let (&crtc, &output) =
            resources.crtcs.first().zip(resources.outputs.first()).ok_or_else(|| server_lost("it has no output"))?;
        let [width, height] = [size.width, size.height].map(|pixels| pixels as u16);
        let name = format!("{size}-{}", self.serial);
        let info = ModeInfo {
            width,
            height,
            htotal: width,
            vtotal: height,
            dot_clock: size.width * size.height * 60,
            name_len: name.len() as u16,
            ..ModeInfo::default()
        };
        let mode = connection.randr_create_mode(root, info, name.as_bytes())?.reply()?.mode;
        connection.randr_add_output_mode(output, mode)?.check()?;
        let configure = |mode, outputs: &[_]| {
            let time = resources.config_timestamp;
            connection.randr_set_crtc_config(crtc, CURRENT_TIME, time, 0, 0, mode, Rotation::ROTATE0, outputs)
        };
        // The screen cannot shrink below an output that is on.
        configure(NONE, &[])?.reply()?;
        let [width_mm, height_mm] =
            [size.width, size.height].map(|pixels| monitors::millimetres(pixels * 100 / self.scale));
        connection.randr_set_screen_size(root, width, height, width_mm, height_mm)?.check()?;
        configure(mode, &[output])?.reply()?;
        if let Some(old) = self.mode.replace(mode) {
            connection.randr_delete_output_mode(output, old)?;
            connection.randr_destroy_mode(old)?;
        }
        monitors::define(&self.server, &[size])
    }

    fn set_scale(&mut self, scale: u32) -> Result<(), Error> {
        if std::mem::replace(&mut self.scale, scale) == scale {
            return Ok(());
        }
        let connection = &self.server.connection;
        let root = self.server.root();
        let dpi = BASE_DPI * scale / 100;
        let (name, kind) = (AtomEnum::RESOURCE_MANAGER, AtomEnum::STRING);
        let old = connection.get_property(false, root, name, kind, 0, 1 << 18)?.reply()?.value;
        let kept = old.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"Xft.dpi:"));
        let resources: Vec<u8> = format!("Xft.dpi:\t{dpi}\n").bytes().chain(kept.flatten().copied()).collect();
        connection.change_property8(PropMode::REPLACE, root, name, kind, &resources)?;

        // GTK scales its widgets only by whole numbers, and its text by the rest.
        let factor = (scale / 100).max(1);
        let settings = [
            ("Gdk/UnscaledDPI", 1024 * dpi / factor),
            ("Gdk/WindowScalingFactor", factor),
            ("Gtk/CursorThemeSize", CURSOR_POINTS * scale / 100),
            ("Xft/DPI", 1024 * dpi),
        ];
        let property = self.server.atom("_XSETTINGS_SETTINGS")?;
        let encoded = encode_settings(&settings, self.serial);
        connection.change_property8(PropMode::REPLACE, self.settings_window, property, property, &encoded)?;
        Ok(())
    }
}

/// Along one axis, the frame's new start and the window's new length. `None` if the frame ends on the screen.
fn fit_span(start: i32, length: u32, [before, after]: [u32; 2], screen: u32) -> Option<(i32, u32)> {
    if i64::from(start) + i64::from(length) + i64::from(after) <= screen.into() {
        return None;
    }
    let room = screen.saturating_sub(before).saturating_sub(after).max(1);
    let length = room.min(length);
    Some(((room - length) as i32, length))
}

/// The XSETTINGS property for these integers, little-endian.
fn encode_settings(settings: &[(&str, u32)], serial: u32) -> Vec<u8> {
    let mut bytes = [0, serial, settings.len() as u32].map(u32::to_le_bytes).concat();
    for (name, value) in settings {
        bytes.extend([0, name.len() as u16].map(u16::to_le_bytes).concat());
        bytes.extend(name.bytes());
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes.extend([serial, *value].map(u32::to_le_bytes).concat());
    }
    bytes
}
