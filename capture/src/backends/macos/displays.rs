//! Lists the displays through Core Graphics.

use core_graphics::display::CGDisplay;
use framewire_codec::Size;

use crate::{Error, support::arrangement::LogicalMonitor};

const PERMISSION_HINT: &str = "Open System Settings > Privacy & Security > Screen & System Audio Recording (before macOS 14, Screen \
                               Recording), switch on the program that starts framewire, such as Terminal, and start that again.";

pub(super) fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("macOS does not let the screen be captured: {}.", cause.to_string().trim_end_matches('.')),
        PERMISSION_HINT,
    )
}

pub(super) struct Display {
    pub(super) id: u32,
    pub(super) logical: LogicalMonitor,
}

/// A mirrored display counts once. Sleeping displays are included, since watching one is what wakes it.
pub(super) fn displays() -> Result<Vec<Display>, Error> {
    let ids = framewire_sys::macos::online_displays()
        .map_err(|code| failed(format_args!("listing the displays gave error {code}")))?;
    Ok(ids.into_iter().filter_map(describe).collect())
}

fn describe(id: u32) -> Option<Display> {
    let display = CGDisplay::new(id);
    let bounds = display.bounds();
    let mode = display.display_mode().filter(|_| display.mirrors_display() == 0)?;
    // The size comes from the bounds, which follow a display's rotation.
    let density = mode.pixel_width() as f64 / mode.width().max(1) as f64;
    let origin = [bounds.origin.x, bounds.origin.y];
    let extent = [bounds.size.width, bounds.size.height];
    let [width, height] = extent.map(|points| (points * density).round() as u32);
    let pixels = Size::new(width, height);
    let logical = LogicalMonitor { name: format!("display-{id}"), origin, extent, pixels, primary: display.is_main() };
    Some(Display { id, logical })
}
