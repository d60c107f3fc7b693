//! Answers the portal's dialog as a person would: by looking at the monitors, and clicking.

use framewire_capture::{Capture, Change, Source, wayland};
use framewire_codec::Rect;
use tempfile::TempDir;

use crate::{Mutter, Share, binary, wait_for, wait_until};

/// The offset of each button from the dialog's nearest top corner.
const BUTTON: (u32, u32) = (48, 23);
/// The distance from the dialog's bottom to the last monitor's row.
const LAST_ROW: u32 = 69;
const ROW_HEIGHT: u32 = 55;
/// In the dialog that also asks for input: the offsets of the switch and the last monitor from the bottom right.
const SWITCH: (u32, u32) = (84, 23);
const LAST_ROW_ABOVE_SWITCH: u32 = 109;

/// The dialog is light, in the middle of a dark desktop.
fn find_dialog(capture: &mut dyn Capture) -> Option<Rect> {
    capture.grab(&mut Vec::new()).unwrap();
    let screen = capture.picture();
    let is_light = |pixel: u32| pixel.to_le_bytes()[..3].iter().all(|&channel| channel > 225);
    let mut rows = screen.size().rect().rows().filter(|&y| is_light(screen.row(y)[screen.size().width as usize / 2]));
    let top = rows.next()?;
    let bottom = rows.next_back()?;
    let row = screen.row(top.midpoint(bottom));
    let left = row.iter().position(|&pixel| is_light(pixel))?;
    let right = row.iter().rposition(|&pixel| is_light(pixel))?;
    Some(Rect::new(left as u32, top, (right - left) as u32, bottom - top))
}

impl Mutter {
    /// Starts `framewire share` in this session, and consents to that many monitors. DISPLAY is set, as XWayland would.
    pub fn share(&self, monitors: u32) -> Share {
        self.share_while(&[], || self.answer_dialog(monitors))
    }

    /// Shares both monitors, with control and pasting allowed.
    pub fn share_with_input(&self) -> Share {
        self.share_while(&["--allow", "control,paste"], || self.answer_remote_dialog(true))
    }

    fn share_while(&self, arguments: &[&str], answer: impl FnOnce() + Send) -> Share {
        std::thread::scope(|scope| {
            scope.spawn(answer);
            Share::with(self.home.command(binary("framewire")), TempDir::new().unwrap(), ":0", arguments)
        })
    }

    /// Waits for the dialog, and shares that many monitors. Zero refuses.
    pub fn answer_dialog(&self, monitors: u32) {
        self.answer((0..monitors).map(|row| (SWITCH.0, LAST_ROW + row * ROW_HEIGHT)).collect());
    }

    /// Answers the dialog that also asks for input. Shares two monitors, of which the first is preselected.
    pub fn answer_remote_dialog(&self, allows_input: bool) {
        self.answer([(SWITCH.0, LAST_ROW_ABOVE_SWITCH)].into_iter().chain(allows_input.then_some(SWITCH)).collect());
    }

    /// `clicks` are offsets from the dialog's bottom right. An empty list refuses.
    fn answer(&self, clicks: Vec<(u32, u32)>) {
        let offer = |&node: &u32| wayland::StreamInfo { node, name: node.to_string(), origin: None, extent: None };
        let options = wayland::StreamOptions { compositor: wayland::Compositor::Mutter, open_importer: None };
        let offers = self.nodes.iter().map(offer).collect();
        let source = wayland::start_on_nodes(self.home.path("pipewire-0"), offers, options).unwrap();
        let Ok(Some(Change::Monitors(mut listed))) = source.observe().unwrap().next() else { panic!("no monitor") };
        listed.sort_by_key(|monitor| self.sizes.iter().position(|&size| size == monitor.size));
        let mut captures: Vec<_> = listed.iter().map(|monitor| source.capture(monitor).unwrap()).collect();
        let look = |captures: &mut [Box<dyn Capture>]| {
            captures.iter_mut().enumerate().find_map(|(at, capture)| Some((at, find_dialog(&mut **capture)?)))
        };
        let mut history = Vec::new();
        let (at, dialog) = wait_for("the dialog to come to rest", || {
            history.push(look(&mut captures));
            history.last_chunk::<10>().and_then(|last| last[0].filter(|_| last.iter().all(|each| *each == last[0])))
        });
        for (x, y) in &clicks {
            self.click(at, dialog.right() - x, dialog.bottom() - y);
        }
        // The switch takes effect only when it has slid across, and then turns blue.
        if clicks.contains(&SWITCH) {
            wait_until("the switch", || {
                if look(&mut captures).is_none() {
                    return false;
                }
                let pixel =
                    captures[at].picture().row(dialog.bottom() - SWITCH.1)[(dialog.right() - SWITCH.0) as usize];
                let [blue, _, red, _] = pixel.to_le_bytes();
                blue > red.saturating_add(80)
            });
        }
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
