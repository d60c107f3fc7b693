//! The monitors as RandR lists them.

use framewire_codec::{Rect, Size};
use x11rb::protocol::{
    randr::{self, ConnectionExt as _, MonitorInfo, NotifyMask},
    xproto::{AtomEnum, ChangeWindowAttributesAux, ConnectionExt as _, EventMask},
};

use super::server::Server;
use crate::{Error, Monitor, support::arrangement::scale_from_dpi};

/// Subscribes to the events that can change the list. Returns whether the server supports RandR monitors.
pub(super) fn subscribe(server: &Server) -> Result<bool, Error> {
    // `xrandr --setmonitor` raises only this event.
    let configure = ChangeWindowAttributesAux::new().event_mask(EventMask::STRUCTURE_NOTIFY);
    server.connection.change_window_attributes(server.root(), &configure)?;
    let has_monitors = server.has_extension(randr::X11_EXTENSION_NAME) && {
        let version = server.connection.randr_query_version(1, 5)?.reply()?;
        (version.major_version, version.minor_version) >= (1, 5)
    };
    if has_monitors {
        let changes = NotifyMask::SCREEN_CHANGE | NotifyMask::CRTC_CHANGE | NotifyMask::OUTPUT_CHANGE;
        server.connection.randr_select_input(server.root(), changes)?;
    }
    Ok(has_monitors)
}

/// If no monitor is switched on, lists the whole screen instead: programs still draw there.
pub(super) fn list(server: &Server, has_monitors: bool) -> Result<Vec<Monitor>, Error> {
    let connection = &server.connection;
    let scale = scale(server)?;
    let listed =
        if has_monitors { connection.randr_get_monitors(server.root(), true)?.reply()?.monitors } else { Vec::new() };
    let root = connection.get_geometry(server.root())?.reply()?;
    let screen = Size::new(root.width.into(), root.height.into());
    let mut monitors = Vec::new();
    for info in listed {
        let area = Rect::new(0, 0, info.width.into(), info.height.into());
        let area = area.shifted(info.x.into(), info.y.into()).intersection(screen.rect());
        if !area.is_empty() {
            let name = String::from_utf8_lossy(&connection.get_atom_name(info.name)?.reply()?.name).into();
            monitors.push(Monitor {
                name,
                x: area.x as i32,
                y: area.y as i32,
                size: area.size(),
                scale,
                primary: info.primary,
            });
        }
    }
    if monitors.is_empty() {
        monitors.push(Monitor { name: "screen".into(), x: 0, y: 0, size: screen, scale, primary: true });
    }
    Ok(monitors)
}

/// X11 has one scale for all monitors, which desktops keep as `Xft.dpi`.
pub(super) fn scale(server: &Server) -> Result<u32, Error> {
    let resources = server.connection.get_property(
        false,
        server.root(),
        AtomEnum::RESOURCE_MANAGER,
        AtomEnum::STRING,
        0,
        1 << 16,
    )?;
    let resources = String::from_utf8_lossy(&resources.reply()?.value).into_owned();
    let dpi = resources.lines().find_map(|line| line.strip_prefix("Xft.dpi:")?.trim().parse::<f32>().ok());
    Ok(dpi.filter(|dpi| (24.0..1000.0).contains(dpi)).map_or(100, scale_from_dpi))
}

/// At 96 pixels an inch.
pub(super) fn millimetres(pixels: u32) -> u32 {
    pixels * 254 / 960
}

/// Splits a virtual screen into monitors, side by side.
pub(super) fn define(server: &Server, sizes: &[Size]) -> Result<(), Error> {
    let connection = &server.connection;
    let mut left = 0;
    connection.randr_query_version(1, 5)?.reply()?;
    // Unless a monitor claims the server's own output, that output is listed as an extra monitor.
    let mut outputs = connection.randr_get_screen_resources_current(server.root())?.reply()?.outputs;
    for (size, number) in sizes.iter().zip(1..) {
        let name = server.atom(&format!("virtual-{number}"))?;
        // Some servers refuse to replace a monitor of the same name.
        connection.randr_delete_monitor(server.root(), name)?.ignore_error();
        let info = MonitorInfo {
            name,
            primary: number == 1,
            automatic: false,
            x: left as i16,
            y: 0,
            width: size.width as u16,
            height: size.height as u16,
            width_in_millimeters: millimetres(size.width),
            height_in_millimeters: millimetres(size.height),
            outputs: std::mem::take(&mut outputs),
        };
        connection.randr_set_monitor(server.root(), info)?.check()?;
        left += size.width;
    }
    Ok(())
}
