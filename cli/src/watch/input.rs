//! Forwards the window's input to the desktop, and offers the control actions of the banner.

use std::time::Duration;

use framewire_engine::{Button, ControlEnd, ControlRequest, Input, Modifiers, Viewer};
use tokio::time::Instant;
use winit::{
    event::{Ime, KeyEvent, WindowEvent},
    keyboard::{Key, NamedKey},
};

use super::{keymap, surface::WindowSurface};

/// A second Escape within this time gives control back. The first is held back meanwhile.
const DOUBLE_ESCAPE_TIMEOUT: Duration = Duration::from_millis(400);
/// A click this soon after the banner has changed was meant for what was there before.
const BANNER_CLICK_DELAY: Duration = Duration::from_millis(700);

/// What the holder of control must know, and what a click on the banner requests.
pub(super) struct ControlBanner {
    pub(super) text: String,
    on_click: ControlRequest,
    on_right_click: ControlRequest,
}

#[derive(Default)]
pub(super) struct InputHandler {
    modifiers: Modifiers,
    /// When a held-back Escape is sent after all.
    pending_escape_at: Option<Instant>,
    /// When control ends, once the node has warned of that.
    control_ends_at: Option<Instant>,
    /// Until then the banner neither offers nor takes a click.
    banner_locked_until: Option<Instant>,
    is_over_banner: bool,
    /// The move to the cursor's position; `None` outside the picture.
    pointer_move: Option<Input>,
    buttons_down: u32,
    /// The cursor's position then means nothing.
    pub(super) is_pointer_locked: bool,
}

impl InputHandler {
    pub(super) fn modifiers(&self) -> Modifiers {
        self.modifiers
    }

    pub(super) fn on_control_changed(&mut self, viewer: &Viewer) {
        self.banner_locked_until = Some(Instant::now() + BANNER_CLICK_DELAY);
        let countdown = viewer.control().countdown.as_ref().filter(|_| viewer.has_control());
        self.control_ends_at = countdown.and_then(|countdown| Instant::now().checked_add(countdown.left));
        if !viewer.has_control() {
            self.pending_escape_at = None;
            self.buttons_down = 0;
        }
    }

    pub(super) fn banner(&self, viewer: &Viewer) -> Option<ControlBanner> {
        if !viewer.has_control() {
            return None;
        }
        let control = viewer.control();
        let Some((countdown, ends_at)) = control.countdown.as_ref().zip(self.control_ends_at) else {
            let asker = control.askers.first()?;
            let advice =
                if self.is_banner_clickable() { " Click here to hand it over, or right-click to decline." } else { "" };
            return Some(ControlBanner {
                text: format!("{} asks for control.{advice}", asker.name),
                on_click: ControlRequest::HandOver(asker.id),
                on_right_click: ControlRequest::Decline(asker.id),
            });
        };
        let (advice, request) = match countdown.reason {
            ControlEnd::Idle => (" Move or type to keep it.", ControlRequest::Keep),
            _ if control.can_extend && self.is_banner_clickable() => {
                (" Click here to extend it.", ControlRequest::Extend)
            }
            _ => ("", ControlRequest::Keep),
        };
        let seconds = ends_at.saturating_duration_since(Instant::now()).as_secs_f64().ceil();
        let text = format!("Control ends in {seconds} s.{advice}");
        Some(ControlBanner { text, on_click: request, on_right_click: request })
    }

    fn is_banner_clickable(&self) -> bool {
        self.banner_locked_until.is_none()
    }

    /// When to call `on_timer`.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        [self.pending_escape_at, self.banner_locked_until, self.next_countdown_tick()].into_iter().flatten().min()
    }

    /// When the seconds in the banner next change.
    fn next_countdown_tick(&self) -> Option<Instant> {
        let ends_at = self.control_ends_at?;
        let left = ends_at.saturating_duration_since(Instant::now());
        (!left.is_zero()).then(|| ends_at - Duration::from_secs(left.as_secs()))
    }

    pub(super) fn on_timer(&mut self, viewer: &mut Viewer) {
        let now = Instant::now();
        if self.banner_locked_until.is_some_and(|until| until <= now) {
            self.banner_locked_until = None;
        }
        if self.pending_escape_at.is_some_and(|at| at <= now) {
            self.flush_escape(viewer);
        }
    }

    /// Takes events without control too, so that the modifiers and the cursor's position are known when control comes.
    pub(super) fn on_event(&mut self, event: &WindowEvent, viewer: &mut Viewer, surface: &WindowSurface) {
        self.track(event, viewer, surface);
        if !viewer.has_control() {
            return;
        }
        let mut held = self.modifiers;
        let inputs: Vec<_> = match *event {
            WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key: Key::Named(NamedKey::Escape), state, repeat, .. },
                is_synthetic,
                ..
            } if self.modifiers == Modifiers::NONE && state.is_pressed() => {
                if !repeat && !is_synthetic {
                    self.on_escape(viewer);
                }
                return;
            }
            WindowEvent::KeyboardInput { ref event, is_synthetic: false, .. } => {
                held = keymap::chord_modifiers(event, held);
                keymap::key(event).into_iter().collect()
            }
            // While text is composed, no key-up comes.
            WindowEvent::Ime(Ime::Preedit(ref text, _)) if !text.is_empty() => vec![Input::ReleaseAll {}],
            WindowEvent::Ime(Ime::Commit(ref text)) => vec![Input::Text { text: text.clone() }],
            WindowEvent::ModifiersChanged(_) => Vec::new(),
            WindowEvent::Focused(false) => {
                self.modifiers = Modifiers::NONE;
                self.buttons_down = 0;
                vec![Input::ReleaseAll {}]
            }
            WindowEvent::CursorMoved { .. } if self.is_pointer_locked => return,
            WindowEvent::MouseWheel { delta, .. } if self.is_pointer_locked => vec![keymap::scroll(delta)],
            WindowEvent::CursorMoved { .. } => {
                let Some(pointer_move) = &self.pointer_move else { return };
                vec![pointer_move.clone()]
            }
            WindowEvent::MouseWheel { delta, .. } => match &self.pointer_move {
                Some(pointer_move) => vec![pointer_move.clone(), keymap::scroll(delta)],
                None => Vec::new(),
            },
            WindowEvent::MouseInput { state, button, .. } => {
                let Some(button) = keymap::button(button) else { return };
                let Some(inputs) = self.on_button(button, state.is_pressed(), viewer) else { return };
                inputs
            }
            _ => return,
        };
        // Only moves and key releases may come between the two presses of a double Escape.
        let is_passive = |input: &Input| matches!(input, Input::Move { .. } | Input::Key { is_down: false, .. });
        if inputs.is_empty() || !inputs.iter().all(is_passive) {
            self.flush_escape(viewer);
        }
        if viewer.control().allowed.control {
            viewer.send_input(&[&[Input::Modifiers { held }][..], &inputs].concat());
        }
    }

    fn track(&mut self, event: &WindowEvent, viewer: &Viewer, surface: &WindowSurface) {
        match *event {
            WindowEvent::ModifiersChanged(modifiers) => self.modifiers = keymap::modifiers(modifiers.state()),
            WindowEvent::CursorMoved { position, .. } => {
                let mut fractions = surface.to_fractions(position.x, position.y);
                // A drag that leaves the picture continues along its edge.
                if self.buttons_down > 0 {
                    fractions = fractions.map(|fraction| fraction.clamp(0.0, 1.0 - 1e-9));
                }
                self.pointer_move = viewer.move_to(fractions[0], fractions[1]);
                self.is_over_banner = surface.is_banner_at(position.y);
            }
            _ => {}
        }
    }

    /// Returns the inputs to send; `None` for a press on the banner or outside the picture.
    fn on_button(&mut self, button: Button, is_down: bool, viewer: &mut Viewer) -> Option<Vec<Input>> {
        if self.is_pointer_locked {
            return Some(vec![Input::Button { button, is_down }]);
        }
        if is_down
            && self.is_over_banner
            && let Some(banner) = self.banner(viewer)
        {
            if self.is_banner_clickable() {
                viewer.request_control(if button == Button::Right { banner.on_right_click } else { banner.on_click });
            }
            return None;
        }
        if is_down && self.pointer_move.is_none() {
            return None;
        }
        self.buttons_down = if is_down { self.buttons_down + 1 } else { self.buttons_down.saturating_sub(1) };
        Some(self.pointer_move.iter().cloned().chain([Input::Button { button, is_down }]).collect())
    }

    fn on_escape(&mut self, viewer: &mut Viewer) {
        if self.pending_escape_at.is_some() {
            self.pending_escape_at = None;
            viewer.request_control(ControlRequest::GiveBack);
        } else {
            self.pending_escape_at = Some(Instant::now() + DOUBLE_ESCAPE_TIMEOUT);
        }
    }

    /// Sends the Escape that was held back, if there is one.
    fn flush_escape(&mut self, viewer: &mut Viewer) {
        let was_pending = self.pending_escape_at.take().is_some();
        if was_pending && viewer.control().allowed.control {
            let escape = |is_down| Input::Key { key: "Escape".into(), code: "Escape".into(), is_down };
            viewer.send_input(&[escape(true), escape(false)]);
        }
    }
}
