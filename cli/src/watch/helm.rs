//! Control from the window: what goes to the desktop, and what the window says of it.

use std::time::Duration;

use framewire_engine::{Button, ControlEnd, ControlRequest, Input, Modifiers, Role, Viewer};
use tokio::time::Instant;
use winit::{
    event::{Ime, KeyEvent, WindowEvent},
    keyboard::{Key, NamedKey},
};

use super::{keys, stage::Stage};

/// An Escape waits so long for a second one, which gives control back.
const DOUBLE_ESCAPE: Duration = Duration::from_millis(400);
const SECOND: Duration = Duration::from_secs(1);
/// A click this soon after the banner has changed was meant for what lay there before.
const ARMING_DELAY: Duration = Duration::from_millis(700);

#[derive(Default)]
pub(super) struct Helm {
    modifiers: Modifiers,
    /// When an Escape that was kept back goes to the desktop after all.
    escape_at: Option<Instant>,
    /// When control ends, once the node has warned of it.
    ends_at: Option<Instant>,
    /// Until then the banner offers no click, and takes none.
    armed_at: Option<Instant>,
    is_on_banner: bool,
    /// Where the pointer is; `None` beside the picture.
    place: Option<Input>,
    buttons_down: u32,
}

/// In a few words, for the title.
pub(super) fn standing(viewer: &Viewer) -> Option<String> {
    let holder = viewer.control().holder.as_ref()?;
    let is_asking = viewer.control().askers.iter().any(|asker| Some(asker.id) == viewer.id());
    Some(match holder.role {
        _ if viewer.has_control() => "you have control; Escape twice gives it back".into(),
        _ if is_asking => format!("asking {} for control", holder.name),
        Role::Agent => format!("{} is driving", holder.name),
        _ => format!("{} has control", holder.name),
    })
}

impl Helm {
    pub(super) fn control_changed(&mut self, viewer: &Viewer) {
        self.armed_at = Some(Instant::now() + ARMING_DELAY);
        let countdown = viewer.control().countdown.as_ref().filter(|_| viewer.has_control());
        self.ends_at = countdown.and_then(|countdown| Instant::now().checked_add(countdown.left));
        if !viewer.has_control() {
            (self.escape_at, self.buttons_down) = (None, 0);
        }
    }

    /// What the holder must know, and what the left and the right button do on it.
    pub(super) fn banner(&self, viewer: &Viewer) -> Option<(String, [ControlRequest; 2])> {
        let state = Some(viewer.control()).filter(|_| viewer.has_control())?;
        let Some((countdown, ends_at)) = state.countdown.as_ref().zip(self.ends_at) else {
            let asker = state.askers.first()?;
            let advice = if self.is_armed() { " Click here to hand it over, or right-click to decline." } else { "" };
            let text = format!("{} asks for control.{advice}", asker.name);
            return Some((text, [ControlRequest::HandOver(asker.id), ControlRequest::Decline(asker.id)]));
        };
        let (advice, request) = match countdown.reason {
            ControlEnd::Idle => (" Move or type to keep it.", ControlRequest::Keep),
            _ if state.can_extend && self.is_armed() => (" Click here to extend it.", ControlRequest::Extend),
            _ => ("", ControlRequest::Keep),
        };
        let seconds = ends_at.saturating_duration_since(Instant::now()).as_secs_f64().ceil();
        Some((format!("Control ends in {seconds} s.{advice}"), [request; 2]))
    }

    fn is_armed(&self) -> bool {
        self.armed_at.is_none()
    }

    /// When to `tick`.
    pub(super) fn due(&self) -> Option<Instant> {
        let left = self.ends_at.map(|at| at.saturating_duration_since(Instant::now())).filter(|left| !left.is_zero());
        self.escape_at
            .into_iter()
            .chain(self.armed_at)
            .chain(self.ends_at.zip(left).map(|(at, left)| at - SECOND * left.as_secs() as u32))
            .min()
    }

    pub(super) fn tick(&mut self, viewer: &mut Viewer) {
        self.armed_at.take_if(|at| *at <= Instant::now());
        if self.escape_at.is_some_and(|at| at <= Instant::now()) {
            self.pass_escape(viewer);
        }
    }

    fn pass_escape(&mut self, viewer: &mut Viewer) {
        if self.escape_at.take().is_some() && viewer.control().allowed.control {
            viewer.send_input(&[true, false].map(|is_down| Input::Key {
                key: "Escape".into(),
                code: "Escape".into(),
                is_down,
            }));
        }
    }

    /// Takes every event, so that it knows where things are when control comes.
    pub(super) fn on_event(&mut self, event: &WindowEvent, viewer: &mut Viewer, stage: &Stage) {
        match *event {
            WindowEvent::ModifiersChanged(modifiers) => self.modifiers = keys::modifiers(modifiers.state()),
            WindowEvent::CursorMoved { position, .. } => {
                let [across, down] = stage.shares_at(position.x, position.y);
                // A drag goes on along the edge.
                let edge = |share: f64| if self.buttons_down > 0 { share.clamp(0.0, 1.0 - 1e-9) } else { share };
                (self.place, self.is_on_banner) =
                    (viewer.move_to(edge(across), edge(down)), stage.is_banner_at(position.y));
            }
            _ => {}
        }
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
                    self.escape_at = self.escape_at.xor(Some(Instant::now() + DOUBLE_ESCAPE));
                    self.escape_at.is_none().then(|| viewer.request_control(ControlRequest::GiveBack));
                }
                return;
            }
            WindowEvent::KeyboardInput { ref event, is_synthetic: false, .. } => {
                held = keys::modifiers_with(event, held);
                keys::key(event).into_iter().collect()
            }
            // While text is composed, no key-up comes.
            WindowEvent::Ime(Ime::Preedit(ref text, _)) if !text.is_empty() => vec![Input::ReleaseAll {}],
            WindowEvent::Ime(Ime::Commit(ref text)) => vec![Input::Text { text: text.clone() }],
            WindowEvent::ModifiersChanged(_) => Vec::new(),
            WindowEvent::Focused(false) => {
                (self.modifiers, self.buttons_down) = Default::default();
                vec![Input::ReleaseAll {}]
            }
            WindowEvent::CursorMoved { .. } if self.place.is_some() => self.place.iter().cloned().collect(),
            WindowEvent::MouseWheel { delta, .. } => {
                self.place.iter().flat_map(|place| [place.clone(), keys::scroll(delta)]).collect()
            }
            WindowEvent::MouseInput { state, button, .. } => {
                let (is_down, Some(button)) = (state.is_pressed(), keys::button(button)) else { return };
                if is_down
                    && self.is_on_banner
                    && let Some((_, requests)) = self.banner(viewer)
                {
                    if self.is_armed() {
                        viewer.request_control(requests[usize::from(button == Button::Right)]);
                    }
                    return;
                } else if is_down && self.place.is_none() {
                    return;
                }
                self.buttons_down = if is_down { self.buttons_down + 1 } else { self.buttons_down.saturating_sub(1) };
                self.place.iter().cloned().chain([Input::Button { button, is_down }]).collect()
            }
            _ => return,
        };
        if !inputs.iter().all(|input| matches!(input, Input::Move { .. } | Input::Key { is_down: false, .. }))
            || inputs.is_empty()
        {
            self.pass_escape(viewer);
        }
        if viewer.control().allowed.control {
            viewer.send_input(&[&[Input::Modifiers { held }][..], &inputs].concat());
        }
    }
}
