//! One viewer as a receiver of updates: its ack window, its bandwidth cap, and whether it keeps up.

use std::{collections::BTreeMap, time::Duration};

use framewire_protocol::{Ack, Capacity, Message, TokenBucket, Update, Window, with_headers};

use super::{
    ladder::{Congestion, DROP_DELAY, Ladder, MAX_FRAMES_BEHIND, SLOW_ACK},
    presets::ViewerLimits,
    tiers::tier_for,
    watch::{Forwarded, Queued, Watch},
};

pub(super) const MAX_REFRESHES_PER_MINUTE: usize = 30;
/// Congestion outlasts its last sign by this long, which bridges the gap to the next update or the next lane.
const CONGESTION_HOLD: Duration = Duration::from_secs(1);
/// A viewer that owed an ack for this long has had an outage, and gets the second time to catch up before it may drop.
const MIN_OUTAGE: Duration = Duration::from_secs(3);
const CATCH_UP_TIME: Duration = Duration::from_secs(2);
/// The seconds of an unused bandwidth cap that are saved up.
const CAP_BURST_SECONDS: f64 = 0.1;
/// Lanes that may be opened for one viewer in each window, besides one for each monitor. That covers every refresh.
const SPARE_LANE_OPENINGS: usize = 4;
const LANE_OPENING_WINDOW: Duration = Duration::from_secs(4);

#[derive(Debug)]
pub(crate) struct Receiver {
    pub(crate) window: Window,
    pub(crate) limits: ViewerLimits,
    /// In bytes. An update of any size may go while there is no debt.
    pub(crate) cap: Option<TokenBucket>,
    pub(crate) ladder: Ladder,
    /// By monitor.
    pub(crate) watches: BTreeMap<u32, Watch>,
    /// When the viewer was told of the monitors, until its first message.
    pub(crate) awaits_reply_since: Option<Duration>,
    /// When it last acked an update, or a part of one.
    pub(crate) acked_at: Duration,
    /// When its state may change without an event.
    pub(crate) next_check_at: Option<Duration>,
    /// If its last ack was slow: when that came, or when the cap will have paid for that update.
    slow_ack_at: Option<Duration>,
    outage_ended_at: Option<Duration>,
    /// It was sent parts that are not in its window. If they are discarded, only an ack shows that it still reads.
    has_uncounted_parts: bool,
    pub(crate) refresh_limit: TokenBucket,
    lane_opening_limit: TokenBucket,
}

impl Receiver {
    pub(crate) fn new(limits: ViewerLimits, now: Duration) -> Self {
        let mut receiver = Self {
            window: Window::default(),
            limits,
            cap: None,
            ladder: Ladder::default(),
            watches: BTreeMap::new(),
            awaits_reply_since: Some(now),
            acked_at: now,
            next_check_at: None,
            slow_ack_at: None,
            outage_ended_at: None,
            has_uncounted_parts: false,
            refresh_limit: TokenBucket::per_window(MAX_REFRESHES_PER_MINUTE, Duration::from_secs(60)),
            lane_opening_limit: TokenBucket::per_window(SPARE_LANE_OPENINGS, LANE_OPENING_WINDOW),
        };
        receiver.set_limits(limits, now);
        receiver
    }

    pub(crate) fn set_limits(&mut self, limits: ViewerLimits, now: Duration) {
        self.limits = limits;
        let Some(rate) = limits.rate.map(|rate| rate.max(1) as f64) else {
            self.cap = None;
            return;
        };
        let burst = rate * CAP_BURST_SECONDS;
        match &mut self.cap {
            Some(cap) => cap.set_rate(rate, burst, now),
            None => self.cap = Some(TokenBucket::new(rate, burst).emptied(now)),
        }
    }

    pub(crate) fn charge(&mut self, bytes: u64, now: Duration) {
        if let Some(cap) = &mut self.cap {
            cap.take(bytes as f64, now);
        }
    }

    pub(crate) fn cap_debt_paid_at(&self, now: Duration) -> Option<Duration> {
        self.cap?.debt_paid_at(now)
    }

    /// The bytes per second that the viewer can be sent.
    pub(crate) fn rate(&self) -> u64 {
        self.window.rate().min(self.cap.map_or(u64::MAX, |cap| cap.rate() as u64))
    }

    /// One monitor's part of that rate: an even share, plus what the others leave of theirs.
    pub(crate) fn rate_for(&self, monitor: u32, now: Duration) -> u64 {
        let rate = self.rate();
        let others = self.watches.iter().filter(|&(&id, _)| id != monitor);
        let used_by_others = others.map(|(_, watch)| watch.usage(now) as u64).sum();
        rate.saturating_sub(used_by_others).max(rate / self.watches.len().max(1) as u64)
    }

    /// What the node could send of a monitor now, without any of it having to wait here.
    pub(crate) fn capacity(&self, monitor: u32, node_round_trip: Duration, now: Duration) -> Capacity {
        if self.cap_debt_paid_at(now).is_some() {
            return Capacity::default();
        }
        let mut capacity = self.window.capacity(node_round_trip);
        if let Some(cap) = self.cap {
            let allowed = (cap.balance(now) + self.rate() as f64 * node_round_trip.as_secs_f64()) as u64;
            capacity.bytes = capacity.bytes.min(allowed.max(Capacity::MIN_BYTES));
        }
        let queued = self.watches.get(&monitor).into_iter().flat_map(Watch::queued_updates);
        capacity.saturating_sub(queued.clone().count(), queued.map(|(update, _)| update.bytes).sum())
    }

    pub(crate) fn ack_owed_since(&self) -> Option<Duration> {
        Some(self.window.unacked_since(Duration::ZERO)?.max(self.acked_at))
    }

    /// Returns `None` for an ack of what was not sent.
    pub(crate) fn on_ack(&mut self, ack: Ack, now: Duration) -> Option<()> {
        let owed_since = self.ack_owed_since()?;
        let (sent_at, bytes) = self.window.acked(ack, now)?;
        if owed_since + MIN_OUTAGE <= now {
            self.outage_ended_at = Some(now);
        }
        self.acked_at = now;
        self.has_uncounted_parts = false;
        if sent_at >= self.ladder.dropped_at {
            // A cap lets an update through at once, and holds up the next for as long as a link would have.
            let cap_time = self.cap.map_or(Duration::ZERO, |cap| cap.time_for(bytes as f64));
            let done_at = now.saturating_sub(ack.deferred).max(sent_at + cap_time);
            self.slow_ack_at = (done_at - sent_at > SLOW_ACK).then_some(done_at);
        } else {
            self.ladder.restart_recovery(now);
        }
        Some(())
    }

    /// Counts a lane that is opened for this viewer. Returns whether it may be.
    pub(crate) fn try_open_lane(&mut self, now: Duration) -> bool {
        self.lane_opening_limit.resize((SPARE_LANE_OPENINGS + self.watches.len()) as f64);
        self.lane_opening_limit.try_take(1.0, now)
    }

    /// Moves the viewer on the preset ladder if that is due, and sets `next_check_at`. Returns whether its step changed.
    pub(crate) fn adapt(&mut self, node_round_trip: Duration, now: Duration) -> bool {
        let highest = self.limits.highest;
        let step_before = self.ladder.step(highest);
        let (congestion, signs_change_at) = self.detect_congestion(node_round_trip, now);
        // What was sent before a drop is not held against the new step, but waiting for it is no recovery either.
        if self.is_draining() {
            self.ladder.restart_recovery(now);
        }
        if self.ladder.update(congestion, self.rate(), highest, now) {
            self.on_drop(congestion);
        }
        let silent_at = self.is_draining().then_some(self.acked_at + DROP_DELAY);
        if silent_at.is_some_and(|time| time <= now) {
            self.ladder.attribute_drop_to_outage();
        }
        let times = [signs_change_at, self.ladder.next_move_at(highest), self.cap_debt_paid_at(now), silent_at];
        self.next_check_at = times.into_iter().flatten().filter(|&time| time > now).min();
        self.ladder.step(highest) != step_before
    }

    fn on_drop(&mut self, congestion: Option<Congestion>) {
        self.slow_ack_at = None;
        let tier = tier_for(self.rate());
        for watch in self.watches.values_mut().filter(|watch| watch.pinned.is_none()) {
            // When the viewer climbs again, it does not rejoin those whom it could not keep up with.
            if congestion == Some(Congestion::Behind) {
                watch.tier = tier;
                watch.lag_count += 1;
            }
            watch.must_drain = true;
            watch.rejoined_at = None;
        }
    }

    /// Whether the viewer still owes acks from before its last drop.
    fn is_draining(&self) -> bool {
        self.window.unacked_since(Duration::ZERO).is_some_and(|sent_at| sent_at < self.ladder.dropped_at)
    }

    /// Also returns when the answer may change without an event.
    fn detect_congestion(&self, node_round_trip: Duration, now: Duration) -> (Option<Congestion>, Option<Duration>) {
        let adaptive = || self.watches.values().filter(|watch| watch.pinned.is_none());
        if adaptive().next().is_none() {
            return (None, None);
        }
        let is_ahead = |time: Option<Duration>| time.is_some_and(|time| now < time);
        let unacked_since = self.window.unacked_since(self.ladder.dropped_at);
        let late_at = unacked_since.map(|sent_at| sent_at + SLOW_ACK + Duration::from_millis(1));
        let slow_until = self.slow_ack_at.map(|time| time + CONGESTION_HOLD);
        let behind_until = adaptive().filter_map(|watch| watch.rejoined_at).max().map(|time| time + CONGESTION_HOLD);
        let catching_up_until = self.outage_ended_at.map(|time| time + CATCH_UP_TIME);
        let queued = adaptive().flat_map(Watch::queued_updates).filter(|(_, is_replayed)| !is_replayed).count();

        let is_slow = late_at.is_some_and(|time| time <= now)
            || self.slow_ack_at.is_some_and(|time| now < time || unacked_since.is_some());
        let is_behind = queued > 0 && self.window.frames_behind(queued, node_round_trip) >= MAX_FRAMES_BEHIND
            || adaptive().any(|watch| watch.has_fallen_behind)
            || is_ahead(behind_until);
        let congestion = if !is_slow && !is_behind {
            is_ahead(slow_until).then_some(Congestion::Inconclusive)
        } else if is_ahead(catching_up_until) {
            Some(Congestion::Inconclusive)
        } else if is_slow {
            Some(Congestion::SlowAcks)
        } else {
            Some(Congestion::Behind)
        };
        let times = [late_at, slow_until, behind_until, catching_up_until];
        (congestion, times.into_iter().flatten().filter(|&time| time > now).min())
    }

    /// Whether another update may start. The parts of two updates are never interleaved.
    fn has_room(&self, now: Duration) -> bool {
        self.window.capacity(Duration::ZERO).updates > 0
            && self.cap.is_none_or(|cap| cap.balance(now) >= 0.0)
            && self.watches.values().all(|watch| watch.forwarded.is_none())
    }

    /// Returns whether to send a part of an unfinished update now. If not, the update is sent once it is whole.
    pub(crate) fn forward(&mut self, part: &Update, is_first: bool, now: Duration) -> bool {
        let may_start = is_first
            && !self.has_uncounted_parts
            && self.has_room(now)
            && self.watches.values().all(|watch| watch.backlog.is_empty());
        let Some(watch) = self.watches.get_mut(&part.monitor) else { return false };
        if may_start && watch.takes_unfinished_updates {
            watch.forwarded = Some(Forwarded { since: now, ..Forwarded::default() });
        }
        let Some(forwarded) = &mut watch.forwarded else { return false };
        self.has_uncounted_parts = true;
        forwarded.parts += 1;
        forwarded.bytes += part.data.len() as u64;
        self.charge(with_headers(part.data.len() as u64), now);
        true
    }

    /// Sends what the window and the cap have room for, first of the monitor that has recently had least.
    pub(crate) fn send_queued(&mut self, now: Duration, mut send: impl FnMut(Message)) {
        while self.watches.values().any(|watch| !watch.backlog.is_empty()) {
            let has_room = self.has_room(now);
            let ready = self.watches.iter_mut().filter(|(_, watch)| {
                let may_send = |next| matches!(next, &Queued::Message(_)) || has_room || watch.forwarded.is_some();
                watch.backlog.front().is_some_and(may_send)
            });
            let Some((&monitor, watch)) = ready.min_by(|(_, a), (_, b)| a.usage(now).total_cmp(&b.usage(now))) else {
                return;
            };
            match watch.backlog.pop_front() {
                Some(Queued::Update { update, is_replayed }) => {
                    let waited = if is_replayed { Duration::ZERO } else { now - update.received_at };
                    watch.count_sent(update.bytes, now);
                    self.has_uncounted_parts &= watch.forwarded.is_none();
                    let forwarded = watch.forwarded.take().unwrap_or(Forwarded { since: now, ..Forwarded::default() });
                    // The time that the viewer's link waited for the node's must not lower the estimate of its rate.
                    let busy = Duration::from_secs_f64(forwarded.bytes as f64 / self.window.rate().max(1) as f64);
                    let sent_at = forwarded.since.max(now.saturating_sub(busy));
                    self.window.sent(
                        monitor,
                        update.bytes,
                        update.age() + waited + (sent_at - forwarded.since),
                        sent_at,
                    );
                    self.charge(with_headers(update.bytes - forwarded.bytes), now);
                    for part in &update.parts[forwarded.parts..] {
                        send(Message::Update { update: part.clone() });
                    }
                }
                Some(Queued::Message(message)) => {
                    watch
                        .fence
                        .take_if(|fence| message == Message::FenceReached { monitor, id: fence.id, exact: true });
                    send(message);
                }
                None => {}
            }
        }
    }
}
