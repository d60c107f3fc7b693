//! Routes one node's messages to its viewers and back. It has no socket and no clock: the caller passes each event with
//! the time, and delivers the mail.

mod access;
mod allowance;
mod checks;
mod control;
mod fences;
mod flow;
mod ladder;
mod lane;
mod merging;
mod placement;
mod presence;
mod presets;
mod recorder;
mod report;
mod reservation;
mod tasks;
mod terminal;
#[cfg(test)]
mod tests;
mod tiers;
mod viewer;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use framewire_transport::{Ack, Activity, ControlEnd, ControlState, Message, Monitor, Participant, PresetName, Scope};

pub(crate) use self::{
    access::Access,
    control::Note,
    presence::offline,
    presets::{Presets, Terms},
    recorder::{ANY_VIDEO, RECORDER},
};
use self::{
    lane::Lane,
    presence::Presence,
    reservation::Reservation,
    terminal::Feed,
    viewer::{Viewer, Waiting},
};
use crate::{Problem, code};

pub(crate) type ViewerId = u64;

const MOST_WATCHES: usize = 64;
/// A first answer that takes longer waited for something else than the link, such as a hidden tab.
const LONGEST_GREETING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Peer {
    Node,
    Viewer(ViewerId),
}

#[derive(Debug)]
pub(crate) struct Hub {
    name: String,
    presets: Presets,
    /// `None` while the node is away.
    node: Option<Presence>,
    /// Empty while the node is away.
    monitors: Vec<Monitor>,
    /// The node's latest Monitors or Problem, or why it left.
    status: Message,
    is_paused: bool,
    /// The latest PointerShape and PointerMove.
    pointer: [Option<Message>; 2],
    /// As the node last said. The relay only refuses early what the node would refuse.
    control: ControlState,
    /// As it is on record.
    holder: Option<ViewerId>,
    reservation: Option<Reservation>,
    /// The node's Capabilities.
    capabilities: Option<Message>,
    /// The latest tasks, and the number of the last that a person has judged.
    activities: VecDeque<Activity>,
    last_judged: Option<u64>,
    terminal: Feed,
    lanes: BTreeMap<u32, Lane>,
    last_lane: u32,
    viewers: BTreeMap<ViewerId, Viewer>,
    /// When the lanes are next looked over.
    tidy_at: Option<Duration>,
    /// No later than any other time that is waited for.
    alarm: Option<Duration>,
    mail: Vec<(Peer, Message)>,
    notes: Vec<(ViewerId, Note)>,
}

fn out_of_turn(message: &Message) -> Problem {
    Problem::violation(format_args!("{} came out of turn", message.name()))
}

impl Hub {
    /// `absence` is why the node is not there.
    pub(crate) fn new(name: &str, presets: Presets, absence: Problem) -> Self {
        Self {
            name: name.into(),
            presets,
            node: None,
            monitors: Vec::new(),
            status: Message::Problem { problem: absence, fatal: false },
            is_paused: false,
            pointer: Default::default(),
            control: ControlState::default(),
            holder: None,
            reservation: None,
            capabilities: None,
            activities: VecDeque::new(),
            last_judged: None,
            terminal: Feed::default(),
            lanes: BTreeMap::new(),
            last_lane: 0,
            viewers: BTreeMap::new(),
            tidy_at: None,
            alarm: None,
            mail: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(crate) fn take_mail(&mut self) -> impl Iterator<Item = (Peer, Message)> {
        self.mail.drain(..)
    }

    /// What is to go on record.
    pub(crate) fn take_notes(&mut self) -> impl Iterator<Item = (ViewerId, Note)> {
        self.notes.drain(..)
    }

    /// When `tick` is next needed.
    pub(crate) fn next_tick(&self) -> Option<Duration> {
        self.alarm
    }

    /// Does what has fallen due. An error ends the node's connection.
    pub(crate) fn tick(&mut self, now: Duration) -> Result<(), Problem> {
        if self.alarm.take_if(|alarm| *alarm <= now).is_none() {
            return Ok(());
        }
        self.judge_silence(now)?;
        if self.tidy_at.take_if(|at| *at <= now).is_some() {
            self.tidy_lanes(now);
        }
        if self.reservation.as_ref().is_some_and(|reservation| reservation.until <= now) {
            self.end_reservation(ControlEnd::Disconnected);
        }
        self.serve_each(now, |viewer| viewer.due.is_some_and(|due| due <= now));
        let recorder = self.tend_recorder(now);
        let (fence, terminal) = (self.send_fences(now), self.tend_terminal(now));
        let viewers =
            self.viewers.values().filter_map(|viewer| viewer.due).chain(fence).chain(terminal).chain(recorder);
        let reservation = self.reservation.as_ref().map(|reservation| reservation.until);
        self.alarm = viewers.chain(self.tidy_at).chain(reservation).chain(self.node.as_ref().map(Presence::due)).min();
        Ok(())
    }

    fn wake_at(&mut self, at: Option<Duration>) {
        self.alarm = self.alarm.into_iter().chain(at).min();
    }

    pub(crate) fn viewer_joined(&mut self, who: Participant, access: Access, terms: Terms, now: Duration) {
        let id = who.id;
        let viewer = Viewer::new(who, access, terms, now);
        // First, so that a viewer knows of a terminal when it hears that there is no monitor.
        if self.control.allowed.any() {
            self.mail.push((Peer::Viewer(id), viewer.control_message(&self.control)));
        }
        if let Some(capabilities) = &self.capabilities {
            self.mail.push((Peer::Viewer(id), capabilities.clone()));
        }
        let status = viewer.status_message(&self.shown_status(), self.control.allowed);
        self.viewers.insert(id, viewer);
        self.tell_of_recorder(Peer::Viewer(id));
        self.mail.push((Peer::Viewer(id), status));
        self.replay_activities(id);
        self.introduce_to_node(id);
    }

    pub(crate) fn viewer_left(&mut self, id: ViewerId, reason: ControlEnd, now: Duration) {
        let is_held = reason == ControlEnd::Disconnected && self.hold_control_for(id, now);
        self.end_errand(id, None, "stopped".into());
        if !is_held {
            self.dismiss(id, reason);
        }
        if id != RECORDER && self.node.is_some() {
            self.mail.push((Peer::Node, Message::ViewerLeft { viewer: id }));
        }
        self.monitors_of(id).into_iter().for_each(|monitor| self.leave_lane(id, monitor, now));
        self.viewers.remove(&id);
        self.tend_terminal(now);
        self.count_audience();
    }

    /// An error ends the node's connection.
    pub(crate) fn on_node_message(&mut self, message: Message, now: Duration) -> Result<(), Problem> {
        self.check_node_message(&message)?;
        match message {
            Message::Monitors { ref monitors, .. } => {
                self.monitors = monitors.clone();
                self.announce(message);
                self.follow_monitors(now);
            }
            Message::Problem { .. } => self.announce(message),
            Message::Heartbeat { round_trip } => self.on_heartbeat(Duration::from_micros(round_trip), now),
            Message::PointerShape { .. } | Message::PointerMove { .. } => {
                let watching = self.viewers.iter().filter(|(_, viewer)| !self.is_paused && !viewer.watches.is_empty());
                self.mail.extend(watching.map(|(&id, _)| (Peer::Viewer(id), message.clone())));
                let kind = usize::from(matches!(message, Message::PointerMove { .. }));
                self.pointer[kind] = Some(message);
            }
            Message::Update { update } => {
                self.heard_node(now);
                self.on_update(update, now);
            }
            Message::LaneInfo { lane, .. } => {
                self.lanes.get_mut(&lane).into_iter().for_each(|lane| lane.info = Some(message.clone()));
                self.fan_out(lane, now, |_| Some(Waiting::Note(message.clone())));
            }
            Message::LaneFenceReached { lane, id, exact } => self.on_fence_reached(lane, id, exact, now),
            Message::Merged { lane, into } => self.on_merged(lane, into, now),
            Message::Capabilities { .. } => {
                self.mail.extend(self.viewers.keys().map(|&id| (Peer::Viewer(id), message.clone())));
                self.capabilities = Some(message);
            }
            Message::Control { state } => self.on_control(state, now),
            Message::Outcome { id, problem, is_partial, to } => self.on_outcome(to, id, problem, is_partial, now),
            Message::TaskReply { id, report, data, to } => self.on_task_reply(to, id, report, data, now),
            Message::Activity { activity } => self.on_activity(activity),
            Message::Terminal { output } => self.on_terminal(output, now)?,
            other => return Err(out_of_turn(&other)),
        }
        Ok(())
    }

    /// An error ends the viewer's connection.
    pub(crate) fn on_viewer_message(&mut self, id: ViewerId, message: Message, now: Duration) -> Result<(), Problem> {
        let Some(viewer) = self.viewers.get_mut(&id) else { return Ok(()) };
        if let Some(greeted_at) = viewer.greeted_at.take() {
            viewer.window.observe_round_trip((now - greeted_at).min(LONGEST_GREETING), now);
        }
        match message {
            Message::Watch { .. } if !viewer.access.rights.has(Scope::Picture) => {
                self.mail.push((Peer::Viewer(id), Message::Refused { problem: Scope::Picture.missing() }));
            }
            Message::Watch { monitor, preset, codecs } => self.on_watch(id, monitor, &preset, codecs, now)?,
            Message::Unwatch { monitor } => {
                self.leave_lane(id, monitor, now);
                self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.remove(&monitor));
                self.count_audience();
            }
            Message::Ack { count: 0, .. } => viewer.acked_at = now,
            Message::Ack { monitor, count, held, deferred } => {
                let [held, deferred] = [held, deferred].map(Duration::from_micros);
                let acked = viewer.acked(Ack { monitor, count, held, deferred }, now);
                acked.ok_or_else(checks::false_ack)?;
            }
            Message::Fence { monitor, id: fence } => self.on_fence(id, monitor, fence, now),
            Message::Refresh { monitor } => self.on_refresh(id, monitor, now),
            Message::Heartbeat { .. } => self.mail.push((Peer::Viewer(id), Message::Heartbeat { round_trip: 0 })),
            Message::StatsRequest { monitor } => self.on_stats_request(id, monitor),
            Message::ControlRequest { request, .. } => self.on_control_request(id, request, now),
            Message::Session { key } => self.on_session(id, key),
            Message::Leave {} => self.dismiss(id, ControlEnd::Disconnected),
            Message::Input { id: input, inputs, .. } => {
                self.on_input(id, input, inputs, now);
                return Ok(());
            }
            Message::Task { id: task, step, .. } => self.on_task(id, task, step, now),
            Message::AttachTerminal { is_on, .. } => self.attach_terminal(id, is_on, now),
            Message::TerminalAck { bytes } => self.on_terminal_ack(id, bytes, now),
            other => return Err(out_of_turn(&other)),
        }
        self.serve(id, now);
        Ok(())
    }

    fn on_watch(
        &mut self,
        id: ViewerId,
        monitor: u32,
        preset: &str,
        codecs: u32,
        now: Duration,
    ) -> Result<(), Problem> {
        let Some(viewer) = self.viewers.get_mut(&id) else { return Ok(()) };
        if viewer.watches.len() >= MOST_WATCHES && !viewer.watches.contains_key(&monitor) {
            return Err(Problem::violation("it watches too many monitors"));
        }
        let watch = viewer.watches.entry(monitor).or_default();
        (watch.codecs, watch.told) = (codecs & placement::KNOWN_CODECS, None);
        watch.pinned = PresetName::pinned(preset).unwrap_or_else(|problem| {
            self.mail.push((Peer::Viewer(id), Message::Refused { problem }));
            None
        });
        self.send_pointer(id);
        self.leave_lane(id, monitor, now);
        self.count_audience();
        Ok(())
    }

    fn on_refresh(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        if !viewer.may_refresh(now) {
            let message = format!("A viewer may ask for {} refreshes a minute.", viewer::MOST_REFRESHES);
            let problem = Problem::new(code::RATE_LIMITED, message, "Wait a little, and ask again.");
            return self.mail.push((Peer::Viewer(id), Message::Refused { problem }));
        }
        let Some(watch) = viewer.watches.get_mut(&monitor) else { return };
        watch.needs_keyframe = true;
        self.mail.push((Peer::Node, Message::Refresh { monitor }));
        self.leave_lane(id, monitor, now);
    }

    fn send_pointer(&mut self, id: ViewerId) {
        let may_see = self.viewers.get(&id).is_some_and(|viewer| viewer.access.rights.has(Scope::Picture));
        let pointer = self.pointer.iter().flatten().filter(|_| may_see && !self.is_paused);
        self.mail.extend(pointer.map(|message| (Peer::Viewer(id), message.clone())));
    }

    fn monitors_of(&self, id: ViewerId) -> Vec<u32> {
        self.viewers.get(&id).into_iter().flat_map(|viewer| viewer.watches.keys().copied()).collect()
    }

    fn watch_mut(&mut self, id: ViewerId, monitor: u32) -> Option<&mut viewer::Watch> {
        self.viewers.get_mut(&id)?.watches.get_mut(&monitor)
    }
}
