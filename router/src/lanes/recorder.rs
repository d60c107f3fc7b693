//! The recorder's lanes. It saves the node an encoding where it can, and costs the other viewers nothing.
//!
//! The recorder starts on a lane of its own, for a keyframe. Where people watch the same preset on a good link, it is merged
//! into their lane, and leaves the pace to them. If they slow down or freeze, it goes back to its own.

use std::time::Duration;

use framewire_protocol::codecs::{ANY_VIDEO, FULL_CHROMA};

use super::{Lanes, lane::Lane, merge_delay, receiver::Receiver, tiers::RECORDER_TIER};
use crate::context::{Context, RECORDER};

/// A lane is good enough to join while one viewer carries this many bytes per second, and to stay on at half of that.
const MIN_SHARED_RATE: u64 = 500_000;
/// A viewer that has owed an ack for this long no longer counts. The recorder's lanes are checked as often.
const STALL_TIMEOUT: Duration = Duration::from_millis(600);
/// A younger lane may belong to a viewer that is about to leave.
const MIN_SHARED_LANE_AGE: Duration = Duration::from_secs(2);

impl Lanes {
    /// Call it when a lane has received an update.
    pub(super) fn on_recorded_update(&mut self, id: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.get(&id).filter(|_| self.receivers.contains_key(&RECORDER)) else { return };
        self.watch_for_stall(lane, cx);
        // Until it is merged, the lane of the recorder's keyframe is a second encoding.
        if lane.key.tier == RECORDER_TIER && lane.received.updates == 1 {
            self.place_recorder(cx);
        }
    }

    pub(super) fn place_recorder(&mut self, cx: &mut Context) {
        for monitor in self.watched_monitors(RECORDER) {
            let Some(id) = self.watch_mut(RECORDER, monitor).and_then(|watch| watch.lane) else { continue };
            let Some(lane) = self.by_id.get(&id).filter(|lane| lane.is_in_use() && lane.received.updates > 0) else {
                continue;
            };
            if lane.audience() > 0 {
                self.check_shared_lane(id, cx);
            } else {
                self.find_shared_lane(id, cx);
            }
        }
    }

    /// Takes the recorder off a lane whose viewers have slowed down.
    fn check_shared_lane(&mut self, id: u32, cx: &mut Context) {
        let lane = &self.by_id[&id];
        let monitor = lane.key.monitor;
        if self.has_viewer_at_rate(lane, MIN_SHARED_RATE / 2, cx.now) {
            return self.watch_for_stall(lane, cx);
        }
        if let Some(watch) = self.watch_mut(RECORDER, monitor) {
            watch.has_fallen_behind = true;
            watch.lag_count += 1;
        }
        self.leave_lane(RECORDER, monitor, cx);
        self.serve(RECORDER, cx);
    }

    /// Schedules a check while viewers could hold up the lane. Typing alone cannot, and so wakes no timer.
    fn watch_for_stall(&self, lane: &Lane, cx: &mut Context) {
        if self.viewers_of(lane).any(|receiver| receiver.window.is_busy()) {
            cx.tick_at(cx.now + STALL_TIMEOUT);
        }
    }

    fn viewers_of(&self, lane: &Lane) -> impl Iterator<Item = &Receiver> {
        lane.members.iter().filter(|&&id| id != RECORDER).filter_map(|id| self.receivers.get(id))
    }

    /// Merges the recorder's own lane into a viewers' lane that is good enough.
    fn find_shared_lane(&mut self, id: u32, cx: &mut Context) {
        let now = cx.now;
        let own = self.by_id[&id].key;
        let candidates = self.lane_ids(|lane| {
            let is_alike = lane.key.monitor == own.monitor && lane.key.preset == own.preset && lane.key.tier == 0;
            let is_playable = lane.key.codecs & ANY_VIDEO != 0 && lane.key.codecs & FULL_CHROMA == 0;
            is_alike && is_playable && lane.is_in_use() && lane.audience() > 0
        });
        if candidates.is_empty() {
            return;
        }
        cx.tick_at(now + STALL_TIMEOUT);
        let Some(watch) = self.watch_mut(RECORDER, own.monitor) else { return };
        if watch.rejoined_at.is_some_and(|time| now < time + merge_delay(watch.lag_count - 1)) {
            return;
        }
        let is_good = |lane: &Lane| {
            lane.received.updates > 0
                && now - lane.opened_at >= MIN_SHARED_LANE_AGE
                && self.has_viewer_at_rate(lane, MIN_SHARED_RATE, now)
        };
        if let Some(into) = candidates.into_iter().find(|candidate| is_good(&self.by_id[candidate])) {
            self.merge(id, into, cx);
        }
    }

    /// Whether one of a lane's viewers keeps up, on a link of at least this rate.
    fn has_viewer_at_rate(&self, lane: &Lane, rate: u64, now: Duration) -> bool {
        self.viewers_of(lane).any(|receiver| {
            let owed_since = receiver.window.unacked_since(Duration::ZERO);
            receiver.rate() >= rate
                && owed_since.is_none_or(|since| now - since < STALL_TIMEOUT + receiver.window.round_trip())
        })
    }
}
