//! Updates from the node to each viewer, and credit from the viewers back to the node.

use framewire_protocol::{Capacity, Message, Monitor, Problem, Update};

use super::{
    Lanes,
    lane::Lane,
    presets::PresetChoice,
    receiver::Receiver,
    tiers::MIN_RATES,
    watch::{Queued, Watch},
};
use crate::context::{Context, RECORDER, ViewerId};

/// The limit on unfinished updates is never below this, since news of a larger monitor may come after its keyframe.
const MIN_UNFINISHED_LIMIT: u64 = 64 << 20;

impl Lanes {
    /// An error ends the node's connection.
    pub(crate) fn check_update(&self, part: &Update) -> Result<(), Problem> {
        if self.by_id.get(&part.lane).is_some_and(|lane| lane.key.monitor != part.monitor) {
            return Err(Problem::violation("an update is for another monitor than its lane"));
        }
        if part.is_discard() {
            return Err(Problem::violation("only a relay may discard an update"));
        }
        let max_area = self.monitors.iter().map(Monitor::area).max().unwrap_or(0);
        let limit = MIN_UNFINISHED_LIMIT.max(4 * max_area + (1 << 20));
        if self.by_id.values().map(Lane::arriving_bytes).sum::<u64>() > limit {
            return Err(Problem::violation(format_args!("its unfinished updates are longer than {limit} bytes")));
        }
        Ok(())
    }

    pub(crate) fn on_update(&mut self, part: Update, cx: &mut Context) {
        let id = part.lane;
        // Each part is acked, because on a WebSocket the node's own heartbeats wait behind the update.
        cx.send_to_node(Message::Ack {
            monitor: part.monitor,
            count: part.is_last_part().into(),
            held: 0,
            deferred: 0,
        });
        // The lane may have closed while this was on its way.
        let Some(lane) = self.by_id.get_mut(&id) else { return };
        if !part.is_last_part() {
            for &member in &lane.members {
                let receiver = self.receivers.get_mut(&member);
                if receiver.is_some_and(|receiver| receiver.forward(&part, !lane.has_unfinished_update(), cx.now)) {
                    cx.send(member, Message::Update { update: part.clone() });
                }
            }
        }
        if let Some(update) = lane.receive(part, cx.now) {
            self.fan_out(id, cx, |_| Some(Queued::Update { update: update.clone(), is_replayed: false }));
            self.send_credit(id, cx);
            self.on_recorded_update(id, cx);
        }
    }

    pub(crate) fn on_lane_info(&mut self, id: u32, info: Message, cx: &mut Context) {
        if let Some(lane) = self.by_id.get_mut(&id) {
            lane.info = Some(info.clone());
        }
        self.fan_out(id, cx, |_| Some(Queued::Message(info.clone())));
    }

    /// Queues an item for each viewer of a lane, and takes those off it that have fallen behind.
    pub(super) fn fan_out(
        &mut self,
        lane: u32,
        cx: &mut Context,
        mut item_for: impl FnMut(&mut Watch) -> Option<Queued>,
    ) {
        let Some(lane) = self.by_id.get(&lane) else { return };
        let now = cx.now;
        let monitor = lane.key.monitor;
        let mut behind = Vec::new();
        let mut changed_preset = Vec::new();
        for &id in &lane.members {
            let Some(receiver) = self.receivers.get_mut(&id) else { continue };
            let Some(watch) = receiver.watches.get_mut(&monitor) else { continue };
            if let Some(item) = item_for(watch) {
                watch.backlog.push_back(item);
            }
            if watch.is_too_far_behind(now) {
                watch.mark_behind();
                behind.push(id);
                continue;
            }
            receiver.send_queued(now, |message| cx.send(id, message));
            if receiver.adapt(self.node_round_trip, now) {
                changed_preset.push(id);
            }
            cx.tick_at(receiver.next_check_at);
        }
        for &id in &behind {
            self.leave_lane(id, monitor, cx);
        }
        for id in behind.into_iter().chain(changed_preset) {
            self.serve(id, cx);
        }
    }

    pub(crate) fn serve_all(&mut self, cx: &mut Context) {
        self.serve_each(|_| true, cx);
    }

    pub(super) fn serve_each(&mut self, select: impl Fn(&Receiver) -> bool, cx: &mut Context) {
        let selected: Vec<_> =
            self.receivers.iter().filter(|(_, receiver)| select(receiver)).map(|(&id, _)| id).collect();
        for id in selected {
            self.serve(id, cx);
        }
    }

    /// Gives a viewer its presets, the lanes that it lacks and what it has room for. Its lanes get credit for the rest.
    pub(crate) fn serve(&mut self, id: ViewerId, cx: &mut Context) {
        let now = cx.now;
        let monitors = self.watched_monitors(id);
        loop {
            for &monitor in &monitors {
                self.choose_preset(id, monitor, cx);
                self.place(id, monitor, cx);
            }
            let Some(receiver) = self.receivers.get_mut(&id) else { return };
            receiver.send_queued(now, |message| cx.send(id, message));
            if !receiver.adapt(self.node_round_trip, now) {
                cx.tick_at(receiver.next_check_at);
                break;
            }
        }
        for monitor in monitors {
            let receiver = &self.receivers[&id];
            let Some(lane_id) = receiver.watches[&monitor].lane else { continue };
            let Some(lane) = self.by_id.get(&lane_id) else { continue };
            // Of many viewers, only the first to ack changes the credit, so the others need not all be asked again.
            if lane.audience() <= 1
                || id != RECORDER && lane.would_gain(receiver.capacity(monitor, self.node_round_trip, now))
            {
                self.send_credit(lane_id, cx);
            }
        }
    }

    /// Tells a viewer if its preset has changed, and takes that watch off its lane.
    fn choose_preset(&mut self, id: ViewerId, monitor: u32, cx: &mut Context) {
        let Some(receiver) = self.receivers.get_mut(&id) else { return };
        let Some(watch) = receiver.watches.get_mut(&monitor) else { return };
        let choice = PresetChoice::new(watch.pinned, &receiver.ladder, receiver.limits, receiver.window.rate());
        if watch.announced.is_some_and(|announced| announced.is_equivalent_to(choice)) {
            return;
        }
        let before = watch.announced.replace(choice);
        let preset = choice.preset.to_string();
        cx.send(
            id,
            Message::PresetInUse { monitor, preset, highest: choice.highest.to_string(), reason: choice.explanation() },
        );
        if before.is_some_and(|before| before.preset != choice.preset) {
            watch.has_fallen_behind = false;
            self.leave_lane(id, monitor, cx);
        }
    }

    /// A lane goes at the pace of its fastest viewer. The recorder sets the pace only where it is alone.
    pub(super) fn send_credit(&mut self, id: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.get(&id) else { return };
        let ceiling = self.rate_ceiling(lane);
        let mut capacity = Capacity::default();
        let mut rate = 0;
        for member in lane.members.iter().filter(|&&member| member != RECORDER || lane.audience() == 0) {
            let Some(receiver) = self.receivers.get(member) else { continue };
            let own = receiver.capacity(lane.key.monitor, self.node_round_trip, cx.now);
            capacity = Capacity { updates: capacity.updates.max(own.updates), bytes: capacity.bytes.max(own.bytes) };
            rate = rate.max(receiver.rate_for(lane.key.monitor, cx.now));
        }
        if let Some(lane) = self.by_id.get_mut(&id)
            && let Some(credit) = lane.grant(id, capacity, rate, ceiling)
        {
            cx.send_to_node(credit);
        }
    }

    /// What the slowest of a lane's viewers is sure to carry. Each time that it fell behind shows that its estimate was too high.
    pub(super) fn slowest_rate(&self, lane: &Lane) -> u64 {
        let rates = lane.members.iter().filter_map(|id| {
            let receiver = self.receivers.get(id)?;
            let lag_count = receiver.watches.get(&lane.key.monitor)?.lag_count;
            Some(receiver.rate() * 4 / (4 + u64::from(lag_count.min(4))))
        });
        rates.min().unwrap_or(0)
    }

    /// The maximum bytes per second of a tier's lane, or 0 for none. A viewer whose link has collapsed is left to fall behind.
    pub(super) fn rate_ceiling(&self, lane: &Lane) -> u64 {
        match lane.key.tier.checked_sub(1) {
            Some(index) if lane.members.len() > 1 => self.slowest_rate(lane).max(MIN_RATES[index] / 2),
            _ => 0,
        }
    }
}
