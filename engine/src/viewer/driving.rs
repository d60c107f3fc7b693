//! A viewer's side of control: what the node last said of it, and what this viewer holds down.

use std::collections::HashSet;

use framewire_transport::{HOLD_PERIOD, Message};
use tokio::time::Instant;

use super::{State, Viewer, pane::Pane};
use crate::{ControlRequest, ControlState, Input, Modifiers, Problem};

#[derive(Default)]
pub(super) struct Driving {
    state: ControlState,
    last_id: u32,
    /// Keys and buttons, by any name that tells them apart.
    down: HashSet<String>,
    modifiers: Modifiers,
    sent_at: Option<Instant>,
}

impl Driving {
    pub(super) fn set_state(&mut self, state: ControlState) {
        if self.state.holder != state.holder {
            (self.down, self.modifiers) = Default::default();
        }
        self.state = state;
    }

    fn message(&mut self, id: u32, inputs: Vec<Input>) -> Message {
        for input in &inputs {
            let (name, is_down) = match input {
                Input::Key { key, code, is_down } => {
                    (if code.is_empty() { key.to_lowercase() } else { code.clone() }, is_down)
                }
                Input::Button { button, is_down } => (format!("{button:?} button"), is_down),
                Input::Modifiers { held } => {
                    self.modifiers = *held;
                    continue;
                }
                Input::ReleaseAll {} => {
                    (self.down, self.modifiers) = Default::default();
                    continue;
                }
                _ => continue,
            };
            _ = if *is_down { self.down.insert(name) } else { self.down.remove(&name) };
        }
        self.sent_at = Some(Instant::now());
        Message::Input { id, inputs, from: 0 }
    }

    /// When the node must next hear that what is down is meant to be.
    pub(super) fn hold_at(&self) -> Option<Instant> {
        let holds = !self.down.is_empty() || self.modifiers != Modifiers::NONE;
        self.sent_at.filter(|_| holds).map(|at| at + HOLD_PERIOD)
    }
}

impl Viewer {
    /// Who has control of the node, and what it allows. Nothing is allowed while there is no connection to it.
    pub fn control(&self) -> &ControlState {
        &self.driving.state
    }

    /// This viewer's id among the [`Participant`](crate::Participant)s. It is another after each reconnection.
    pub fn id(&self) -> Option<u64> {
        if let State::Connected(connection) = &self.state { Some(connection.id()) } else { None }
    }

    /// Whether this viewer holds control.
    pub fn has_control(&self) -> bool {
        self.id().is_some_and(|id| self.control().is_held_by(id))
    }

    /// It is answered by [`ViewerEvent::Control`](super::ViewerEvent::Control) or [`ViewerEvent::Refused`](super::ViewerEvent::Refused), unless it changes nothing.
    pub fn request_control(&mut self, request: ControlRequest) {
        self.send(Message::ControlRequest { request, from: None });
    }

    /// Sends input, which needs control. Only a failure is answered, by [`ViewerEvent::Refused`](super::ViewerEvent::Refused).
    pub fn send_input(&mut self, inputs: &[Input]) {
        for part in inputs.chunks(Input::MOST_AT_ONCE) {
            let message = self.driving.message(0, part.into());
            self.send(message);
        }
    }

    /// Sends up to [`Input::MOST_AT_ONCE`] inputs, which are all checked before any is applied. Returns the number that
    /// their [`ViewerEvent::Applied`](super::ViewerEvent::Applied) will have. If the connection is lost first, none comes.
    pub fn apply_input(&mut self, inputs: Vec<Input>) -> Result<u32, Problem> {
        if inputs.len() > Input::MOST_AT_ONCE {
            let message = format!("At most {} inputs are applied at once.", Input::MOST_AT_ONCE);
            return Err(Problem::invalid(message, "Apply them in parts."));
        }
        let id = self.next_id()?;
        let message = self.driving.message(id, inputs);
        self.send(message);
        Ok(id)
    }

    /// For something that is answered, which there must be a connection for.
    pub(super) fn next_id(&mut self) -> Result<u32, Problem> {
        self.id().ok_or_else(|| Problem::lost("the viewer is trying to get it back"))?;
        self.driving.last_id = self.driving.last_id.checked_add(1).unwrap_or(1);
        Ok(self.driving.last_id)
    }

    /// The move to a point of the picture, given as shares of its width and height. `None` where there is no monitor.
    pub fn move_to(&self, across: f64, down: f64) -> Option<Input> {
        let whole = self.monitor.as_ref()?;
        let [x, y] = [(whole.x, whole.width, across), (whole.y, whole.height, down)]
            .map(|(edge, length, share)| f64::from(edge) + (share * f64::from(length)).floor());
        self.panes.iter().find_map(|Pane { monitor, .. }| {
            let along = |at: f64, edge: i32, length: u32| {
                Some(at - f64::from(edge)).filter(|at| (0.0..f64::from(length)).contains(at))
            };
            let (x, y) = (along(x, monitor.x, monitor.width)?, along(y, monitor.y, monitor.height)?);
            Some(Input::Move { monitor: monitor.id, x: x as u32, y: y as u32 })
        })
    }

    /// Starts or stops [`ViewerEvent::Terminal`](super::ViewerEvent::Terminal), which begins with the scrollback and the screen.
    pub fn read_terminal(&mut self, is_on: bool) {
        self.reads_terminal = is_on;
        self.send(Message::AttachTerminal { is_on, history: 0 });
    }
}
