//! Video lanes. A lane is one encoded stream of a monitor, shared by the viewers that need the same one.
//!
//! This file has the state and the viewers' requests. The files that extend [`Lanes`] each have one concern: `flow` (updates
//! and credit), `placement` (which lane), `merging` (fewer lanes), `fences` and `recorder`.

mod fences;
mod flow;
mod ladder;
mod lane;
mod merging;
mod placement;
mod presets;
mod receiver;
mod recorder;
mod tiers;
mod watch;

use std::{collections::BTreeMap, time::Duration};

use framewire_protocol::{Ack, Message, Monitor, PresetName, Problem, code, codecs};

pub use self::presets::{Presets, ViewerLimits};
use self::{lane::Lane, receiver::Receiver, watch::Watch};
use crate::{
    context::{Context, ViewerId},
    report::ViewerReport,
};

/// For one monitor, besides each key's main lane.
pub(crate) const MAX_SIDE_LANES: usize = 5;
/// A lane without viewers is kept this long, for a page that is being reloaded.
pub(crate) const IDLE_LANE_TIMEOUT: Duration = Duration::from_secs(15);
/// A side lane is merged once nobody has joined for this long.
pub(crate) const MERGE_DELAY: Duration = Duration::from_secs(10);
const MAX_WATCHES: usize = 64;
/// A first reply that takes longer waited for something other than the link, such as a hidden tab.
const MAX_FIRST_ROUND_TRIP: Duration = Duration::from_secs(1);
/// A node cannot get more credit by claiming a longer round trip than this.
const MAX_NODE_ROUND_TRIP: Duration = Duration::from_secs(1);
/// A viewer on a slow link acks the parts of an update meanwhile.
const ACK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Lanes {
    presets: Presets,
    /// Empty while the node is away.
    monitors: Vec<Monitor>,
    node_round_trip: Duration,
    is_paused: bool,
    pub(crate) by_id: BTreeMap<u32, Lane>,
    last_id: u32,
    pub(crate) receivers: BTreeMap<ViewerId, Receiver>,
    /// When idle lanes are next closed, and side lanes merged.
    next_sweep_at: Option<Duration>,
}

/// The wait before a viewer moves to a faster lane. It doubles for each time that the viewer has fallen behind.
fn merge_delay(lag_count: u32) -> Duration {
    MERGE_DELAY * (1 << lag_count.min(6))
}

fn false_ack() -> Problem {
    Problem::violation("it acked what was never sent")
}

impl Lanes {
    pub(crate) fn new(presets: Presets) -> Self {
        Self {
            presets,
            monitors: Vec::new(),
            node_round_trip: Duration::ZERO,
            is_paused: false,
            by_id: BTreeMap::new(),
            last_id: 0,
            receivers: BTreeMap::new(),
            next_sweep_at: None,
        }
    }

    fn watch_mut(&mut self, id: ViewerId, monitor: u32) -> Option<&mut Watch> {
        self.receivers.get_mut(&id)?.watches.get_mut(&monitor)
    }

    fn watched_monitors(&self, id: ViewerId) -> Vec<u32> {
        self.receivers.get(&id).into_iter().flat_map(|receiver| receiver.watches.keys().copied()).collect()
    }

    fn lane_ids(&self, select: impl Fn(&Lane) -> bool) -> Vec<u32> {
        self.by_id.iter().filter(|(_, lane)| select(lane)).map(|(&id, _)| id).collect()
    }

    pub(crate) fn tick(&mut self, cx: &mut Context) {
        let now = cx.now;
        if self.next_sweep_at.is_some_and(|time| time <= now) {
            self.next_sweep_at = None;
            self.sweep(cx);
        }
        self.serve_each(|receiver| receiver.next_check_at.is_some_and(|time| time <= now), cx);
        self.place_recorder(cx);
        self.send_due_fences(cx);
        cx.tick_at(self.receivers.values().filter_map(|receiver| receiver.next_check_at).min());
        cx.tick_at(self.next_sweep_at);
    }

    /// Closes the lanes of monitors that have gone, and places the viewers of those that have come.
    pub(crate) fn set_monitors(&mut self, monitors: Vec<Monitor>, cx: &mut Context) {
        self.close_lanes(|lane| monitors.iter().all(|monitor| monitor.id != lane.key.monitor), cx);
        self.monitors = monitors;
        self.serve_all(cx);
    }

    pub(crate) fn node_round_trip(&self) -> Duration {
        self.node_round_trip
    }

    pub(crate) fn set_node_round_trip(&mut self, round_trip: Duration) {
        self.node_round_trip = round_trip.min(MAX_NODE_ROUND_TRIP);
    }

    pub(crate) fn on_node_left(&mut self, cx: &mut Context) {
        self.monitors.clear();
        self.node_round_trip = Duration::ZERO;
        self.next_sweep_at = None;
        self.close_lanes(|_| true, cx);
    }

    pub(crate) fn set_paused(&mut self, is_paused: bool, cx: &mut Context) {
        self.is_paused = is_paused;
        if is_paused {
            self.close_lanes(|_| true, cx);
        }
    }

    pub(crate) fn refresh_all(&self, cx: &mut Context) {
        for monitor in &self.monitors {
            cx.send_to_node(Message::Refresh { monitor: monitor.id });
        }
    }

    pub(crate) fn lane_presets(&self) -> Vec<PresetName> {
        self.by_id.values().map(|lane| lane.key.preset).collect()
    }

    pub(crate) fn add_viewer(&mut self, id: ViewerId, limits: ViewerLimits, now: Duration) {
        self.receivers.insert(id, Receiver::new(limits, now));
    }

    pub(crate) fn remove_viewer(&mut self, id: ViewerId, cx: &mut Context) {
        for monitor in self.watched_monitors(id) {
            self.leave_lane(id, monitor, cx);
        }
        self.receivers.remove(&id);
    }

    pub(crate) fn is_watching(&self, id: ViewerId) -> bool {
        self.receivers.get(&id).is_some_and(|receiver| !receiver.watches.is_empty())
    }

    pub(crate) fn set_limits(&mut self, id: ViewerId, limits: ViewerLimits, cx: &mut Context) {
        if let Some(receiver) = self.receivers.get_mut(&id).filter(|receiver| receiver.limits != limits) {
            receiver.set_limits(limits, cx.now);
            self.serve(id, cx);
        }
    }

    /// The bytes per second that a viewer can be sent.
    pub(crate) fn link_rate(&self, id: ViewerId) -> u64 {
        self.receivers.get(&id).map_or(0, Receiver::rate)
    }

    /// Counts bytes of another channel against a viewer's bandwidth cap.
    pub(crate) fn charge(&mut self, id: ViewerId, bytes: u64, now: Duration) {
        if let Some(receiver) = self.receivers.get_mut(&id) {
            receiver.charge(bytes, now);
        }
    }

    pub(crate) fn cap_debt_paid_at(&self, id: ViewerId, now: Duration) -> Option<Duration> {
        self.receivers.get(&id)?.cap_debt_paid_at(now)
    }

    /// A viewer's first message answers the list of monitors, which gives a first round trip.
    pub(crate) fn observe_first_reply(&mut self, id: ViewerId, now: Duration) {
        if let Some(receiver) = self.receivers.get_mut(&id)
            && let Some(joined_at) = receiver.awaits_reply_since.take()
        {
            receiver.window.observe_round_trip((now - joined_at).min(MAX_FIRST_ROUND_TRIP), now);
        }
    }

    /// An error ends the viewer's connection.
    pub(crate) fn on_watch(
        &mut self,
        id: ViewerId,
        monitor: u32,
        preset: &str,
        codecs: u32,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let Some(receiver) = self.receivers.get_mut(&id) else { return Ok(()) };
        if receiver.watches.len() >= MAX_WATCHES && !receiver.watches.contains_key(&monitor) {
            return Err(Problem::violation("it watches too many monitors"));
        }
        let watch = receiver.watches.entry(monitor).or_default();
        watch.codecs = codecs & codecs::OF_LANE;
        watch.takes_unfinished_updates = codecs & codecs::UNFINISHED_UPDATES != 0;
        watch.announced = None;
        watch.pinned = match PresetName::pinned(preset) {
            Ok(pinned) => pinned,
            Err(problem) => {
                cx.refuse(id, problem);
                None
            }
        };
        self.leave_lane(id, monitor, cx);
        Ok(())
    }

    pub(crate) fn on_unwatch(&mut self, id: ViewerId, monitor: u32, cx: &mut Context) {
        self.leave_lane(id, monitor, cx);
        if let Some(receiver) = self.receivers.get_mut(&id) {
            receiver.watches.remove(&monitor);
        }
    }

    pub(crate) fn on_refresh(&mut self, id: ViewerId, monitor: u32, cx: &mut Context) {
        let Some(receiver) = self.receivers.get_mut(&id) else { return };
        if !receiver.refresh_limit.try_take(1.0, cx.now) {
            let message = format!("A viewer may ask for {} refreshes a minute.", receiver::MAX_REFRESHES_PER_MINUTE);
            cx.refuse(id, Problem::new(code::RATE_LIMITED, message, "Wait a little, and ask again."));
            return;
        }
        let Some(watch) = receiver.watches.get_mut(&monitor) else { return };
        watch.needs_keyframe = true;
        cx.send_to_node(Message::Refresh { monitor });
        self.leave_lane(id, monitor, cx);
    }

    /// An error ends the viewer's connection.
    pub(crate) fn on_ack(&mut self, id: ViewerId, ack: Ack, now: Duration) -> Result<(), Problem> {
        let Some(receiver) = self.receivers.get_mut(&id) else { return Ok(()) };
        if ack.count == 0 {
            receiver.acked_at = now;
            return Ok(());
        }
        receiver.on_ack(ack, now).ok_or_else(false_ack)
    }

    pub(crate) fn check_ack(&self, id: ViewerId, count: u32, unsent: usize) -> Result<(), Problem> {
        let in_flight = self.receivers.get(&id).map_or(0, |receiver| receiver.window.in_flight());
        if count as usize > in_flight.saturating_sub(unsent) { Err(false_ack()) } else { Ok(()) }
    }

    /// Returns how soon to check again.
    pub(crate) fn check_ack_timeout(&self, id: ViewerId, is_exempt: bool, now: Duration) -> Result<Duration, Problem> {
        let owed_since = self.receivers.get(&id).filter(|_| !is_exempt).and_then(Receiver::ack_owed_since);
        let left = (owed_since.unwrap_or(now) + ACK_TIMEOUT).saturating_sub(now);
        if left.is_zero() { Err(Problem::too_slow()) } else { Ok(left) }
    }

    pub(crate) fn report(&self, id: ViewerId, now: Duration) -> ViewerReport {
        let Some(receiver) = self.receivers.get(&id) else { return ViewerReport::default() };
        ViewerReport {
            preset: receiver.watches.values().filter_map(|watch| Some(watch.announced?.preset)).max(),
            is_pinned: receiver.watches.values().any(|watch| watch.pinned.is_some()),
            delay: receiver.window.delay() + self.node_round_trip / 2,
            round_trip: receiver.window.round_trip(),
            allowance: receiver.limits.rate.map(|rate| rate.max(1)),
            debt: receiver.cap.map_or(0, |cap| -cap.balance(now) as u64),
        }
    }
}
