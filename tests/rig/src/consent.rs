//! Answers the portal's dialog as a person would: by looking at the monitors, and clicking.

use framewire_capture::{Capture, Change, Source, wayland};
use framewire_codec::Rect;

use crate::{Mutter, wait_for, wait_until};

/// From the dialog's top corners to its buttons, from its bottom to its last monitor, and from one of those to the next.
const BUTTON: (u32, u32) = (48, 23);
const LAST_ROW: u32 = 69;
const ROW: u32 = 55;
/// In the dialog that also asks for input, from its bottom right to its switch, and to its last monitor.
const SWITCH: (u32, u32) = (84, 23);
const LAST_ROW_ABOVE_SWITCH: u32 = 109;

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
        self.answer((0..monitors).map(|row| (SWITCH.0, LAST_ROW + row * ROW)).collect());
    }

    /// The same where input is asked for too. It shares two monitors, the first of which is chosen already.
    pub fn answer_remote_dialog(&self, allows_input: bool) {
        self.answer([(SWITCH.0, LAST_ROW_ABOVE_SWITCH)].into_iter().chain(allows_input.then_some(SWITCH)).collect());
    }

    /// `clicks` count from the dialog's bottom right. With none, it refuses.
    fn answer(&self, clicks: Vec<(u32, u32)>) {
        let offer = |&node: &u32| wayland::Offer { node, name: node.to_string(), origin: None, extent: None };
        let source =
            wayland::start_on_nodes(self.home.path("pipewire-0"), self.nodes.iter().map(offer).collect()).unwrap();
        let Ok(Some(Change::Monitors(mut listed))) = source.observe().unwrap().next() else { panic!("no monitor") };
        listed.sort_by_key(|monitor| self.sizes.iter().position(|&size| size == monitor.size));
        let mut captures: Vec<_> = listed.iter().map(|monitor| source.capture(monitor).unwrap()).collect();
        let look = |captures: &mut [Box<dyn Capture>]| {
            captures.iter_mut().enumerate().find_map(|(at, capture)| Some((at, find_dialog(&mut **capture)?)))
        };
        let mut sightings = Vec::new();
        let (at, dialog) = wait_for("the dialog to come to rest", || {
            sightings.push(look(&mut captures));
            sightings.last_chunk::<10>().and_then(|last| last[0].filter(|_| last.iter().all(|each| *each == last[0])))
        });
        clicks.iter().for_each(|(x, y)| self.click(at, dialog.right() - x, dialog.bottom() - y));
        // The switch takes effect only when it has slid across, and then turns blue.
        wait_until("the switch", || {
            !clicks.contains(&SWITCH)
                || look(&mut captures).is_some() && {
                    let [blue, _, red, _] = captures[at].picture().row(dialog.bottom() - SWITCH.1)
                        [(dialog.right() - SWITCH.0) as usize]
                        .to_le_bytes();
                    blue > red.saturating_add(80)
                }
        });
        wait_until("the dialog to close", || {
            let is_open = look(&mut captures).is_some();
            if is_open {
                self.click(
                    at,
                    if clicks.is_empty() { dialog.x + BUTTON.0 } else { dialog.right() - BUTTON.0 },
                    dialog.y + BUTTON.1,
                );
            }
            !is_open
        });
    }
}
