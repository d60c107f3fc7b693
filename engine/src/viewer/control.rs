//! A viewer's side of control: the state that the node last sent, and the keys and buttons that this viewer holds down.

use std::{collections::HashSet, time::Duration};

use framewire_protocol::{HOLD_PERIOD, KEY_HOLD_PERIOD, Message};
use framewire_transport::Sender;
use tokio::{runtime::Handle, task::JoinSet, time::Instant};

use super::{State, Viewer, monitor_stream::MonitorStream};
use crate::{ControlRequest, ControlState, Input, Modifiers, Problem};

/// How long keys stay down for a program that neither sends input nor asks for events.
const UNATTENDED_TIMEOUT: Duration = Duration::from_secs(3);
/// How long `close` waits for the node to apply what was sent.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct ControlClient {
    state: ControlState,
    last_id: u32,
    /// The keys that are down, by code, or else by lowercase name.
    keys: HashSet<String>,
    buttons: Vec<crate::Button>,
    modifiers: Modifiers,
    sent_at: Option<Instant>,
    /// Input has been sent that the node may not have applied yet.
    pub(super) is_unconfirmed: bool,
    runtime: Handle,
    /// The task that sends Hold while a key is down. Dropping the set aborts it.
    key_holds: JoinSet<()>,
}

async fn send_key_holds(sender: Sender) {
    let until = Instant::now() + UNATTENDED_TIMEOUT;
    while Instant::now() < until {
        tokio::time::sleep(KEY_HOLD_PERIOD).await;
        sender.send(Message::Input { id: 0, inputs: vec![Input::Hold {}], from: 0 });
    }
}

impl ControlClient {
    pub(super) fn new() -> Self {
        Self {
            state: ControlState::default(),
            last_id: 0,
            keys: HashSet::new(),
            buttons: Vec::new(),
            modifiers: Modifiers::NONE,
            sent_at: None,
            is_unconfirmed: false,
            runtime: Handle::current(),
            key_holds: JoinSet::new(),
        }
    }

    /// What was pressed right after asking for control is still down when that is granted.
    pub(super) fn set_state(&mut self, state: ControlState, own_id: Option<u64>) {
        if self.state.holder != state.holder && state.holder.as_ref().map(|holder| holder.id) != own_id {
            self.release_all();
        }
        self.state = state;
    }

    pub(super) fn disconnected(&mut self) {
        self.release_all();
        self.state = ControlState::default();
        self.is_unconfirmed = false;
    }

    fn release_all(&mut self) {
        self.keys.clear();
        self.buttons.clear();
        self.modifiers = Modifiers::NONE;
        self.key_holds = JoinSet::new();
    }

    fn track(&mut self, input: &Input) {
        match input {
            Input::Key { key, code, is_down } => {
                let name = if code.is_empty() { key.to_lowercase() } else { code.clone() };
                if *is_down {
                    self.keys.insert(name);
                } else {
                    self.keys.remove(&name);
                }
            }
            Input::Button { button, is_down } => {
                self.buttons.retain(|held| held != button);
                if *is_down {
                    self.buttons.push(*button);
                }
            }
            Input::Modifiers { held } => self.modifiers = *held,
            Input::ReleaseAll {} => self.release_all(),
            _ => {}
        }
    }

    fn send(&mut self, sender: &Sender, id: u32, mut inputs: Vec<Input>) {
        for input in &inputs {
            self.track(input);
        }
        self.key_holds = JoinSet::new();
        if !self.keys.is_empty() {
            let has_press = inputs.iter().any(|input| matches!(input, Input::Key { is_down: true, .. }));
            if has_press && inputs.len() < Input::MOST_AT_ONCE {
                inputs.push(Input::Hold {});
            }
            self.key_holds.spawn_on(send_key_holds(sender.clone()), &self.runtime);
        }
        self.sent_at = Some(Instant::now());
        self.is_unconfirmed = true;
        sender.send(Message::Input { id, inputs, from: 0 });
    }

    /// When the next Hold is due, without which the node releases the keys and buttons that are down.
    pub(super) fn hold_at(&self) -> Option<Instant> {
        let holds = !self.keys.is_empty() || !self.buttons.is_empty() || self.modifiers != Modifiers::NONE;
        self.sent_at.filter(|_| holds).map(|at| at + HOLD_PERIOD)
    }
}

impl Viewer {
    /// Who has control of the node, and what it allows. Nothing is allowed while there is no connection to it.
    pub fn control(&self) -> &ControlState {
        &self.control.state
    }

    /// This viewer's id among the [`Participant`](crate::Participant)s. It changes with each reconnection.
    pub fn id(&self) -> Option<u64> {
        if let State::Connected(connection) = &self.state { Some(connection.id()) } else { None }
    }

    /// Whether this viewer holds control.
    pub fn has_control(&self) -> bool {
        self.id().is_some_and(|id| self.control().is_held_by(id))
    }

    /// Makes a request, which is answered by [`ViewerEvent::Control`](super::ViewerEvent::Control) or
    /// [`ViewerEvent::Refused`](super::ViewerEvent::Refused), unless it changes nothing.
    pub fn request_control(&mut self, request: ControlRequest) {
        self.send(Message::ControlRequest { request, from: None });
    }

    /// Sends input, which needs control. Only a failure is answered, by [`ViewerEvent::Refused`](super::ViewerEvent::Refused).
    pub fn send_input(&mut self, inputs: &[Input]) {
        for part in inputs.chunks(Input::MOST_AT_ONCE) {
            self.send_with_id(0, part.into());
        }
    }

    fn send_with_id(&mut self, id: u32, inputs: Vec<Input>) {
        if let State::Connected(connection) = &self.state {
            self.control.send(connection.sender(), id, inputs);
        }
    }

    /// Waits until the node has applied or refused all that was sent. It applies input in order.
    pub(super) async fn await_input(&mut self) {
        let Ok(last) = self.apply_input(vec![Input::Hold {}]) else { return };
        let State::Connected(connection) = &mut self.state else { return };
        let answered = async {
            while let Ok(message) = connection.receive().await {
                if matches!(message, Message::Outcome { id, .. } if id == last) {
                    return;
                }
            }
        };
        if tokio::time::timeout(CONFIRMATION_TIMEOUT, answered).await.is_err() {
            tracing::warn!("the node has not confirmed the last input");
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
        self.send_with_id(id, inputs);
        Ok(id)
    }

    /// The id for a request that is answered. Fails without a connection.
    pub(super) fn next_id(&mut self) -> Result<u32, Problem> {
        self.check_connected()?;
        self.control.last_id = self.control.last_id.checked_add(1).unwrap_or(1);
        Ok(self.control.last_id)
    }

    /// Where the pointer is, in the coordinates that place the monitors. `None` while it is hidden.
    #[doc(hidden)]
    pub fn pointer_on_desktop(&self) -> Option<(i32, i32)> {
        self.pointer
    }

    /// The move to a point of the picture, given as fractions of its width and height. `None` where there is no
    /// monitor.
    pub fn move_to(&self, across: f64, down: f64) -> Option<Input> {
        let bounds = self.monitor.as_ref()?;
        let [x, y] = [(bounds.x, bounds.width, across), (bounds.y, bounds.height, down)]
            .map(|(edge, length, share)| f64::from(edge) + (share * f64::from(length)).floor());
        self.streams.iter().find_map(|MonitorStream { monitor, .. }| {
            let along = |at: f64, edge: i32, length: u32| {
                Some(at - f64::from(edge)).filter(|at| (0.0..f64::from(length)).contains(at))
            };
            let x = along(x, monitor.x, monitor.width)?;
            let y = along(y, monitor.y, monitor.height)?;
            Some(Input::Move { monitor: monitor.id, x: x as u32, y: y as u32 })
        })
    }

    /// Starts or stops [`ViewerEvent::Terminal`](super::ViewerEvent::Terminal), which begins with the scrollback and the screen.
    pub fn read_terminal(&mut self, is_on: bool) {
        self.reads_terminal = is_on;
        self.send(Message::AttachTerminal { is_on, history: 0 });
    }
}
