//! Captures the mouse, for programs that read its movement.

use framewire_command::system_error;
use framewire_engine::{Input, Problem};
use winit::window::{CursorGrabMode, Window};

const MAX_MOTION: f64 = 16_384.0;

#[derive(Default)]
pub(super) struct PointerLock {
    /// The fractions of a pixel that are not sent yet. `None` while the pointer is free.
    remainder: Option<[f64; 2]>,
    /// An X server reports each motion twice to a client that has grabbed the pointer: for the grab, and for the root.
    has_duplicates: bool,
    awaited_duplicate: Option<[f64; 2]>,
}

impl PointerLock {
    pub(super) fn is_locked(&self) -> bool {
        self.remainder.is_some()
    }

    pub(super) fn lock(&mut self, window: &Window) -> Result<(), Problem> {
        // X11 can only confine the cursor, and macOS only lock it.
        let is_locked = window.set_cursor_grab(CursorGrabMode::Locked).is_ok();
        if !is_locked {
            window
                .set_cursor_grab(CursorGrabMode::Confined)
                .map_err(|error| system_error("lock the pointer", error))?;
        }
        self.has_duplicates = !is_locked && cfg!(target_os = "linux");
        self.awaited_duplicate = None;
        window.set_cursor_visible(false);
        self.remainder = Some([0.0; 2]);
        Ok(())
    }

    pub(super) fn unlock(&mut self, window: &Window) {
        if self.remainder.take().is_some() {
            _ = window.set_cursor_grab(CursorGrabMode::None);
            window.set_cursor_visible(true);
        }
    }

    pub(super) fn on_motion(&mut self, motion: [f64; 2]) -> Option<Input> {
        let remainder = self.remainder.as_mut()?;
        if self.awaited_duplicate.take() == Some(motion) {
            return None;
        }
        self.awaited_duplicate = self.has_duplicates.then_some(motion);
        let exact = [remainder[0] + motion[0], remainder[1] + motion[1]];
        *remainder = exact.map(f64::fract);
        let [right, down] = exact.map(|pixels| pixels.clamp(-MAX_MOTION, MAX_MOTION) as i32);
        (right != 0 || down != 0).then_some(Input::MoveBy { right, down })
    }
}
