//! Whether the node is connected and responsive, and the status that viewers are shown.

use std::time::Duration;

use framewire_protocol::{Message, Problem, code};

use crate::context::Context;

/// After this much silence: viewers are told, the node is asked for a refresh, and the node is disconnected.
const SILENCE_TIMEOUTS: [Duration; 3] = [Duration::from_secs(6), Duration::from_secs(20), Duration::from_secs(45)];

/// What a silent node calls for.
pub(crate) enum Silence {
    /// The status has changed.
    Stalled,
    NeedsRefresh,
}

#[derive(Debug)]
struct Liveness {
    heard_at: Duration,
    /// How many of the silence timeouts have passed.
    timeouts: usize,
}

#[derive(Debug)]
pub(crate) struct NodeState {
    name: String,
    /// `None` while the node is away.
    liveness: Option<Liveness>,
    /// The node's latest Monitors or Problem, or why it left.
    status: Message,
    /// The node's Capabilities message.
    pub(crate) capabilities: Option<Message>,
    pub(crate) is_paused: bool,
}

pub fn offline(name: &str, how: &str) -> Problem {
    let hint = "The picture appears when `framewire share` runs there and reaches the relay.";
    Problem::new(code::NODE_OFFLINE, format!("{name} {how}."), hint)
}

impl NodeState {
    pub(crate) fn new(name: &str, absence: Problem) -> Self {
        let status = Message::Problem { problem: absence, fatal: false };
        Self { name: name.into(), liveness: None, status, capabilities: None, is_paused: false }
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.liveness.is_some()
    }

    pub(crate) fn heard_at(&self) -> Option<Duration> {
        self.liveness.as_ref().map(|liveness| liveness.heard_at)
    }

    pub(crate) fn connect(&mut self, cx: &mut Context) {
        self.liveness = Some(Liveness { heard_at: cx.now, timeouts: 0 });
        cx.tick_at(self.next_timeout());
    }

    /// Returns the reason as viewers get it.
    pub(crate) fn disconnect(&mut self, reason: &Problem) -> Problem {
        let how = match reason.code() {
            code::NODE_STALLED => "fell silent, and was disconnected",
            code::TOKEN_REVOKED => "was cut off by the relay's operator",
            code::PROTOCOL_VIOLATION => "broke the protocol, and was disconnected",
            code::RELAY_STOPPING => "has not come back since the relay was restarted",
            _ => "lost its connection",
        };
        let is_announced = [code::SHARE_ENDED, code::ASLEEP, code::WAKING].contains(&reason.code());
        let problem = if is_announced { reason.clone() } else { offline(&self.name, how) };
        self.liveness = None;
        self.capabilities = None;
        self.status = Message::Problem { problem: problem.clone(), fatal: false };
        problem
    }

    /// Call it for heartbeats and updates only, since the cursor may move while capture hangs. Returns whether a stall ended.
    pub(crate) fn mark_alive(&mut self, cx: &mut Context) -> bool {
        let Some(liveness) = &mut self.liveness else { return false };
        let was_stalled = liveness.timeouts > 0;
        *liveness = Liveness { heard_at: cx.now, timeouts: 0 };
        if was_stalled {
            cx.tick_at(self.next_timeout());
        }
        was_stalled
    }

    /// A node that has no picture because it sleeps or wakes sends no heartbeats.
    pub(crate) fn is_dormant(&self) -> bool {
        matches!(&self.status, Message::Problem { problem, .. } if [code::ASLEEP, code::WAKING].contains(&problem.code()))
    }

    /// Takes the node's Monitors or Problem.
    pub(crate) fn set_status(&mut self, status: Message, cx: &mut Context) {
        let was_dormant = self.is_dormant();
        self.status = status;
        if was_dormant {
            self.mark_alive(cx);
            cx.tick_at(self.next_timeout());
        }
    }

    pub(crate) fn next_timeout(&self) -> Option<Duration> {
        self.liveness
            .as_ref()
            .filter(|_| !self.is_dormant())
            .map(|liveness| liveness.heard_at + SILENCE_TIMEOUTS[liveness.timeouts])
    }

    /// Takes the next timeout that has passed. The last one is an error, which ends the node's connection.
    pub(crate) fn poll_silence(&mut self, now: Duration) -> Result<Option<Silence>, Problem> {
        let is_due = self.next_timeout().is_some_and(|timeout| timeout <= now);
        let Some(liveness) = self.liveness.as_mut().filter(|_| is_due) else { return Ok(None) };
        if liveness.timeouts == SILENCE_TIMEOUTS.len() - 1 {
            let message = format!("The relay heard nothing from this node for {} s.", SILENCE_TIMEOUTS[2].as_secs());
            return Err(Problem::new(code::NODE_STALLED, message, "Check its display and its network."));
        }
        liveness.timeouts += 1;
        Ok(Some(if liveness.timeouts == 1 { Silence::Stalled } else { Silence::NeedsRefresh }))
    }

    /// Why there is no current picture.
    pub(crate) fn problem(&self) -> Option<Problem> {
        if self.is_paused {
            let hint = "The picture returns by itself when they resume it.";
            Some(Problem::new(code::PAUSED, "The relay's operator has paused this stream.", hint))
        } else if self.liveness.as_ref().is_some_and(|liveness| liveness.timeouts > 0) {
            let hint = "It may be asleep, frozen or off the network. The picture returns by itself.";
            Some(Problem::new(code::NODE_STALLED, format!("{} has stalled.", self.name), hint))
        } else if let Message::Problem { problem, .. } = &self.status {
            Some(problem.clone())
        } else {
            None
        }
    }

    /// Fails while nothing of a viewer's may reach the node.
    pub(crate) fn check_reachable(&self) -> Result<(), Problem> {
        if self.is_connected() && !self.is_paused {
            return Ok(());
        }
        self.problem().map_or(Ok(()), Err)
    }

    pub(crate) fn shown_status(&self) -> Message {
        match self.problem() {
            Some(problem) => Message::Problem { problem, fatal: false },
            None => self.status.clone(),
        }
    }
}
