//! Answers the portal's dialog as a person would: by looking at the monitors, and clicking.

use framewire_capture::{Capture, Change, Source, wayland};
use framewire_codec::Rect;

use crate::{Mutter, wait_for, wait_until};

/// From the dialog's top corners to its buttons, from its bottom to its last monitor, and from one of those to the next.
const BUTTON: (u32, u32) = (48, 23);
const LAST_ROW: u32 = 69;
const ROW: u32 = 55;

/// The dialog is light, in the middle of a dark desktop.
fn find_dialog(capture: &mut dyn Capture) -> Option<Rect> {
    capture.grab(&mut Vec::new()).unwrap();
    let (screen, is_light) =
        (capture.picture(), |pixel: u32| pixel.to_le_bytes()[..3].iter().all(|&channel| channel > 225));
    let mut rows = screen.size().rect().rows().filter(|&y| is_light(screen.row(y)[screen.size().width as usize / 2]));
    let (top, bottom) = (rows.next()?, rows.next_back()?);
    let row = screen.row(top.midpoint(bottom));
    let (left, right) =
        (row.iter().position(|&pixel| is_light(pixel))?, row.iter().rposition(|&pixel| is_light(pixel))?);
    Some(Rect::new(left as u32, top, (right - left) as u32, bottom - top))
}

impl Mutter {
    /// Waits for the dialog, and shares so many monitors. With none, it refuses.
    pub fn answer_dialog(&self, monitors: u32) {
        let offer = |&node: &u32| wayland::Offer { node, name: node.to_string(), origin: None, extent: None };
        let source =
            wayland::start_on_nodes(self.home.path("pipewire-0"), self.nodes.iter().map(offer).collect()).unwrap();
        let Ok(Some(Change::Monitors(mut listed))) = source.observe().unwrap().next() else { panic!("no monitor") };
        listed.sort_by_key(|monitor| self.sizes.iter().position(|&size| size == monitor.size));
        let mut captures: Vec<_> = listed.iter().map(|monitor| source.capture(monitor).unwrap()).collect();
        let mut look =
            || captures.iter_mut().enumerate().find_map(|(at, capture)| Some((at, find_dialog(&mut **capture)?)));
        let mut sightings = Vec::new();
        let (at, dialog) = wait_for("the dialog to come to rest", || {
            sightings.push(look());
            sightings.last_chunk::<10>().and_then(|last| last[0].filter(|_| last.iter().all(|each| *each == last[0])))
        });
        (0..monitors)
            .for_each(|row| self.click(at, dialog.x + dialog.width / 2, dialog.bottom() - LAST_ROW - row * ROW));
        wait_until("the dialog to close", || {
            let is_open = look().is_some();
            if is_open {
                self.click(
                    at,
                    if monitors > 0 { dialog.right() - BUTTON.0 } else { dialog.x + BUTTON.0 },
                    dialog.y + BUTTON.1,
                );
            }
            !is_open
        });
    }
}
