//! Whether the node is there, and what viewers are told when it is not: gone, stalled or paused.

use std::time::Duration;

use framewire_transport::{ControlEnd, Message};

use super::{Hub, Peer, ViewerId};
use crate::{Problem, code};

/// After so much silence, viewers are told; the node is asked for a refresh; and it is disconnected.
pub(super) const SILENCES: [Duration; 3] = [Duration::from_secs(6), Duration::from_secs(20), Duration::from_secs(45)];
/// A node cannot buy more credit by claiming to be further away than this.
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(1);
/// The node hears the names of so many of its viewers, the earliest first.
const MOST_NAMES: usize = 16;

#[derive(Debug)]
pub(super) struct Presence {
    heard_at: Duration,
    /// How many of the silences have passed.
    stage: usize,
    pub(super) round_trip: Duration,
    /// The viewers that it last heard of.
    audience: Vec<ViewerId>,
}

impl Presence {
    pub(super) fn due(&self) -> Duration {
        self.heard_at + SILENCES[self.stage]
    }
}

pub(crate) fn offline(name: &str, how: &str) -> Problem {
    let hint = "The picture appears when `framewire share` runs there and reaches the relay.";
    Problem::new(code::NODE_OFFLINE, format!("{name} {how}."), hint)
}

impl Hub {
    pub(crate) fn node_joined(&mut self, now: Duration) {
        let node =
            self.node.insert(Presence { heard_at: now, stage: 0, round_trip: Duration::ZERO, audience: Vec::new() });
        let due = node.due();
        self.wake_at(Some(due));
        self.tell_of_recorder(Peer::Node);
        for id in self.viewers.keys().copied().collect::<Vec<_>>() {
            self.introduce_to_node(id);
        }
        self.count_audience();
    }

    /// Returns the reason as viewers get it.
    pub(crate) fn node_left(&mut self, reason: &Problem, now: Duration) -> Problem {
        (self.node, self.tidy_at, self.pointer) = (None, None, Default::default());
        self.monitors.clear();
        self.close_lanes(|_| true);
        self.lose_terminal();
        self.mail.retain(|(peer, _)| *peer != Peer::Node);
        let how = match reason.code() {
            code::NODE_STALLED => "fell silent, and was disconnected",
            code::TOKEN_REVOKED => "was cut off by the relay's operator",
            code::PROTOCOL_VIOLATION => "broke the protocol, and was disconnected",
            code::RELAY_STOPPING => "has not come back since the relay was restarted",
            _ => "lost its connection",
        };
        let problem = if reason.code() == code::SHARE_ENDED { reason.clone() } else { offline(&self.name, how) };
        self.end_tasks_with_node(&problem, now);
        if reason.code() == code::SHARE_ENDED {
            self.reservation = None;
        } else {
            self.reserve_for_holder(now);
        }
        self.capabilities = None;
        self.end_control_with_node();
        self.announce(Message::Problem { problem: problem.clone(), fatal: false });
        problem
    }

    /// When the node last showed that it works; `None` while it is away.
    pub(crate) fn node_heard_at(&self) -> Option<Duration> {
        self.node.as_ref().map(|node| node.heard_at)
    }

    pub(crate) fn set_paused(&mut self, is_paused: bool, now: Duration) {
        if std::mem::replace(&mut self.is_paused, is_paused) == is_paused {
            return;
        }
        self.close_lanes(|_| is_paused);
        if is_paused {
            self.end_reservation(ControlEnd::Revoked);
            self.viewers
                .keys()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|id| self.dismiss(id, ControlEnd::Revoked));
            self.interrupt_terminal();
        }
        self.tend_terminal(now);
        self.announce(self.status.clone());
        self.count_audience();
        self.viewers.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| {
            self.send_pointer(id);
            self.replay_activities(id);
        });
        self.serve_each(now, |_| true);
    }

    pub(super) fn on_heartbeat(&mut self, round_trip: Duration, now: Duration) {
        self.node.iter_mut().for_each(|node| node.round_trip = round_trip.min(LONGEST_ROUND_TRIP));
        self.mail.push((Peer::Node, Message::Heartbeat { round_trip: 0 }));
        self.heard_node(now);
    }

    /// Only heartbeats and pixels count: the pointer may well move while capture hangs.
    pub(super) fn heard_node(&mut self, now: Duration) {
        let Some(node) = &mut self.node else { return };
        node.heard_at = now;
        if std::mem::take(&mut node.stage) > 0 {
            self.wake_at(Some(now + SILENCES[0]));
            self.announce(self.status.clone());
        }
    }

    pub(super) fn judge_silence(&mut self, now: Duration) -> Result<(), Problem> {
        while let Some(node) = self.node.as_mut().filter(|node| node.due() <= now) {
            if node.stage == SILENCES.len() - 1 {
                let message = format!("The relay heard nothing from this node for {} s.", SILENCES[2].as_secs());
                return Err(Problem::new(code::NODE_STALLED, message, "Check its display and its network."));
            }
            node.stage += 1;
            if node.stage == 1 {
                self.announce(self.status.clone());
            } else {
                let refreshes = self.monitors.iter().map(|monitor| Message::Refresh { monitor: monitor.id });
                self.mail.extend(refreshes.map(|refresh| (Peer::Node, refresh)));
            }
        }
        Ok(())
    }

    /// The node's round trip to the relay.
    pub(super) fn upstream(&self) -> Duration {
        self.node.as_ref().map_or(Duration::ZERO, |node| node.round_trip)
    }

    /// Why there is no current picture.
    pub(crate) fn problem(&self) -> Option<Problem> {
        if self.is_paused {
            let hint = "The picture returns by itself when they resume it.";
            Some(Problem::new(code::PAUSED, "The relay's operator has paused this stream.", hint))
        } else if self.node.as_ref().is_some_and(|node| node.stage > 0) {
            let hint = "It may be asleep, frozen or off the network. The picture returns by itself.";
            Some(Problem::new(code::NODE_STALLED, format!("{} has stalled.", self.name), hint))
        } else if let Message::Problem { problem, .. } = &self.status {
            Some(problem.clone())
        } else {
            None
        }
    }

    pub(super) fn shown_status(&self) -> Message {
        self.problem().map_or_else(|| self.status.clone(), |problem| Message::Problem { problem, fatal: false })
    }

    pub(super) fn announce(&mut self, status: Message) {
        self.status = status;
        let shown = self.shown_status();
        for (&id, viewer) in &self.viewers {
            self.mail.push((Peer::Viewer(id), viewer.status_message(&shown, self.control.allowed)));
        }
    }

    pub(super) fn watching(&self) -> usize {
        self.viewers.values().filter(|viewer| !self.is_paused && viewer.is_watching()).count()
    }

    pub(super) fn count_audience(&mut self) {
        let watching = self.viewers.values().filter(|viewer| !self.is_paused && viewer.is_watching());
        let ids: Vec<_> = watching.clone().map(|viewer| viewer.who.id).collect();
        if let Some(node) = self.node.as_mut().filter(|node| node.audience != ids) {
            let names = watching.take(MOST_NAMES).map(|viewer| viewer.who.name.clone()).collect();
            self.mail.push((Peer::Node, Message::Audience { viewers: ids.len() as u32, names }));
            node.audience = ids;
        }
    }
}
