//! One viewer at the relay: what it watches, what waits for room in its window, and how it is keeping up.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use framewire_transport::{Ack, Message, Participant, PresetName, Room, Window, with_headers};

use super::{
    access::Access,
    allowance::Allowance,
    control::Conduct,
    fences::Fence,
    ladder::{FRAMES_BEHIND, Ladder, SLOW_ACK, TROUBLE, Trouble},
    lane::Whole,
    presets::{Choice, Terms},
    recorder::RECORDER,
    tasks::Errand,
    terminal::Reader,
    tiers::tier_for,
};

/// A viewer whose updates have waited this long, or are this many, leaves its lane.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const MOST_WAITING: usize = 512;
/// Trouble outlasts its sign by this much, which bridges the gap to the next update or the next lane.
pub(super) const GAP: Duration = Duration::from_secs(1);
/// A viewer that owed an ack for this long has had an outage, and gets so much time to catch up before it may drop.
const OUTAGE: Duration = Duration::from_secs(3);
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(2);
/// A monitor's use of the link is averaged over about this long.
const USAGE_SPAN: Duration = Duration::from_millis(500);
/// In a minute.
pub(super) const MOST_REFRESHES: usize = 30;

#[derive(Debug)]
pub(super) enum Waiting {
    Update {
        whole: Arc<Whole>,
        /// It is from before the viewer joined, so its wait is no lag.
        replayed: bool,
    },
    /// It must follow the updates before it.
    Note(Message),
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    pub(super) codecs: u32,
    /// `None` for `auto`.
    pub(super) pinned: Option<PresetName>,
    pub(super) told: Option<Choice>,
    pub(super) lane: Option<u32>,
    pub(super) backlog: VecDeque<Waiting>,
    pub(super) fence: Option<Fence>,
    /// It gets no lane until it has acked all that it has, so a frozen viewer costs nothing.
    pub(super) must_drain: bool,
    /// A replay will not do.
    pub(super) needs_keyframe: bool,
    has_failed_replay: bool,
    /// It fell behind on its last lane, and has no other yet.
    pub(super) has_fallen_behind: bool,
    pub(super) tier: usize,
    pub(super) placed_at: Duration,
    /// When it last got a lane after falling behind.
    pub(super) rejoined_at: Option<Duration>,
    /// How often it has fallen behind.
    pub(super) lags: u32,
    /// The bytes a second that it was lately sent, and when that was.
    usage: (f64, Duration),
}

impl Watch {
    fn updates(&self) -> impl Iterator<Item = (&Whole, bool)> + Clone {
        self.backlog.iter().filter_map(|waiting| match waiting {
            Waiting::Update { whole, replayed } => Some((&**whole, *replayed)),
            Waiting::Note(_) => None,
        })
    }

    fn usage(&self, now: Duration) -> f64 {
        self.usage.0 * (-now.saturating_sub(self.usage.1).div_duration_f64(USAGE_SPAN)).exp()
    }

    fn is_replaying(&self) -> bool {
        self.updates().next().is_some_and(|(_, replayed)| replayed)
    }

    /// If it has fallen too far behind, notes that it must leave its lane, and returns `true`.
    pub(super) fn gives_up(&mut self, now: Duration) -> bool {
        let oldest = self.updates().find(|(_, replayed)| !replayed);
        if self.backlog.len() <= MOST_WAITING && oldest.is_none_or(|(whole, _)| now - whole.received_at <= LONGEST_WAIT)
        {
            return false;
        }
        // A first replay that takes too long does not show that the viewer is too slow for the lane.
        if !self.is_replaying() || self.lags > 0 || std::mem::replace(&mut self.has_failed_replay, true) {
            (self.has_fallen_behind, self.lags) = (true, self.lags + 1);
        }
        (self.must_drain, self.needs_keyframe) = (true, true);
        true
    }
}

#[derive(Debug)]
pub(super) struct Viewer {
    pub(super) who: Participant,
    pub(super) access: Access,
    /// The key that it repeats on each connection; empty if it has sent none.
    pub(super) session: String,
    pub(super) conduct: Conduct,
    pub(super) errand: Option<Errand>,
    pub(super) reader: Reader,
    pub(super) window: Window,
    pub(super) terms: Terms,
    pub(super) allowance: Allowance,
    pub(super) ladder: Ladder,
    /// By monitor.
    pub(super) watches: BTreeMap<u32, Watch>,
    /// When it was told of the monitors, until its first answer.
    pub(super) greeted_at: Option<Duration>,
    /// When it last acked an update, or a part of one.
    pub(super) acked_at: Duration,
    /// When it next needs a look, if nothing else happens.
    pub(super) due: Option<Duration>,
    /// If its last ack was slow: when that came, or when a cap will have paid for it.
    slow_ack_at: Option<Duration>,
    outage_ended_at: Option<Duration>,
    refreshes: VecDeque<Duration>,
    /// When lanes were lately opened for it.
    openings: VecDeque<Duration>,
}

/// Adds `now` to `times`, unless `most` of them lie within `span`.
pub(super) fn is_within(times: &mut VecDeque<Duration>, most: usize, span: Duration, now: Duration) -> bool {
    times.retain(|&at| now - at < span);
    let has_room = times.len() < most;
    times.extend(has_room.then_some(now));
    has_room
}

impl Viewer {
    pub(super) fn new(who: Participant, access: Access, terms: Terms, now: Duration) -> Self {
        let mut allowance = Allowance::default();
        allowance.set_rate(terms.rate, now);
        Self {
            who,
            access,
            session: String::new(),
            conduct: Conduct::default(),
            errand: None,
            reader: Reader::default(),
            window: Window::default(),
            terms,
            allowance,
            ladder: Ladder::default(),
            watches: BTreeMap::new(),
            greeted_at: Some(now),
            acked_at: now,
            due: None,
            slow_ack_at: None,
            outage_ended_at: None,
            refreshes: VecDeque::new(),
            openings: VecDeque::new(),
        }
    }

    /// The recorder does not count.
    pub(super) fn is_watching(&self) -> bool {
        self.who.id != RECORDER && (!self.watches.is_empty() || self.reader.is_attached())
    }

    /// The bytes a second that it can be sent.
    pub(super) fn rate(&self) -> u64 {
        self.window.rate().min(self.allowance.rate.unwrap_or(u64::MAX))
    }

    /// One monitor's part of that: an even share, and what the others leave of theirs.
    pub(super) fn rate_for(&self, monitor: u32, now: Duration) -> u64 {
        let (rate, others) = (self.rate(), self.watches.iter().filter(|&(&id, _)| id != monitor));
        rate.saturating_sub(others.map(|(_, watch)| watch.usage(now) as u64).sum())
            .max(rate / self.watches.len().max(1) as u64)
    }

    fn free_room(&self, upstream: Duration, now: Duration) -> Room {
        let mut room = self.window.room(upstream);
        if let Some(balance) = self.allowance.balance(now) {
            let allowed = (balance + self.rate() as f64 * upstream.as_secs_f64()) as u64;
            room.bytes = room.bytes.min(allowed.max(Room::LEAST_BYTES));
        }
        if self.allowance.free_at(now).is_some() { Room::default() } else { room }
    }

    /// What the node could send of a monitor now, without any of it having to wait here.
    pub(super) fn room(&self, monitor: u32, upstream: Duration, now: Duration) -> Room {
        let waiting = self.watches.get(&monitor).into_iter().flat_map(Watch::updates);
        self.free_room(upstream, now).less(waiting.clone().count(), waiting.map(|(whole, _)| whole.bytes).sum())
    }

    /// Returns `None` if it acks what was not sent.
    pub(super) fn acked(&mut self, ack: Ack, now: Duration) -> Option<()> {
        let owed_since = self.window.unacked_since(Duration::ZERO)?.max(self.acked_at);
        let (sent_at, bytes) = self.window.acked(ack, now)?;
        if owed_since + OUTAGE <= now {
            self.outage_ended_at = Some(now);
        }
        self.acked_at = now;
        if sent_at >= self.ladder.dropped_at {
            // A cap lets an update through at once, and holds up the next for as long as a link would have.
            let done_at = now.saturating_sub(ack.deferred).max(sent_at + self.allowance.time_for(bytes));
            self.slow_ack_at = (done_at - sent_at > SLOW_ACK).then_some(done_at);
        } else {
            self.ladder.withhold_trust(now);
        }
        Some(())
    }

    pub(super) fn may_refresh(&mut self, now: Duration) -> bool {
        is_within(&mut self.refreshes, MOST_REFRESHES, Duration::from_secs(60), now)
    }

    /// Enough for every refresh, and for each of its monitors at once.
    pub(super) fn may_open_lane(&mut self, now: Duration) -> bool {
        is_within(&mut self.openings, 4 + self.watches.len(), Duration::from_secs(4), now)
    }

    /// Moves it on the ladder if that is due, and sets when to look again. Returns whether its step changed.
    pub(super) fn judge(&mut self, upstream: Duration, now: Duration) -> bool {
        let highest = self.terms.highest;
        let before = self.ladder.step(highest);
        let (trouble, signs_change) = self.trouble(upstream, now);
        // What was sent before a drop is not held against the new step, but waiting for it is not health either.
        if self.is_draining() {
            self.ladder.withhold_trust(now);
        }
        if self.ladder.judge(trouble, self.rate(), highest, now) {
            self.slow_ack_at = None;
            let tier = tier_for(self.rate());
            for watch in self.watches.values_mut().filter(|watch| watch.pinned.is_none()) {
                // When it climbs again, it is not back among those whom it could not keep up with.
                if trouble == Some(Trouble::Behind) {
                    (watch.tier, watch.lags) = (tier, watch.lags + 1);
                }
                (watch.must_drain, watch.rejoined_at) = (true, None);
            }
        }
        let silent_at = self.is_draining().then_some(self.acked_at + TROUBLE);
        if silent_at.is_some_and(|at| at <= now) {
            self.ladder.excuse_drop();
        }
        let times = [signs_change, self.ladder.due(highest), self.allowance.free_at(now), silent_at];
        self.due = times.into_iter().flatten().filter(|&at| at > now).min();
        self.ladder.step(highest) != before
    }

    /// It still owes acks from before its last drop.
    fn is_draining(&self) -> bool {
        self.window.unacked_since(Duration::ZERO).is_some_and(|sent_at| sent_at < self.ladder.dropped_at)
    }

    /// Also says when that may change without an event.
    fn trouble(&self, upstream: Duration, now: Duration) -> (Option<Trouble>, Option<Duration>) {
        let watches = || self.watches.values().filter(|watch| watch.pinned.is_none());
        if watches().next().is_none() {
            return (None, None);
        }
        let unacked = self.window.unacked_since(self.ladder.dropped_at);
        let late_at = unacked.map(|sent_at| sent_at + SLOW_ACK + Duration::from_millis(1));
        let slow_until = self.slow_ack_at.map(|at| at + GAP);
        let behind_until = watches().filter_map(|watch| watch.rejoined_at).max().map(|at| at + GAP);
        let waiting = watches().flat_map(Watch::updates).filter(|(_, replayed)| !replayed).count();

        let is_slow =
            late_at.is_some_and(|at| at <= now) || self.slow_ack_at.is_some_and(|at| now < at || unacked.is_some());
        let lull = slow_until.is_some_and(|at| now < at).then_some(Trouble::Lull);
        let is_behind = waiting > 0 && self.window.frames_behind(waiting, upstream) >= FRAMES_BEHIND
            || watches().any(|watch| watch.has_fallen_behind)
            || behind_until.is_some_and(|at| now < at);
        let trouble = is_slow.then_some(Trouble::SlowAcks).or(is_behind.then_some(Trouble::Behind)).or(lull);
        let excused_until = self.outage_ended_at.map(|at| at + TIME_TO_CATCH_UP).filter(|&at| now < at);
        let trouble = trouble.map(|trouble| if excused_until.is_some() { Trouble::Lull } else { trouble });
        (trouble, [late_at, slow_until, behind_until, excused_until].into_iter().flatten().filter(|&at| at > now).min())
    }

    /// Sends what it has room for, first of the monitor that has lately had least.
    pub(super) fn release(&mut self, now: Duration, mut send: impl FnMut(Message)) {
        loop {
            let has_room = || self.window.room(Duration::ZERO).updates > 0 && self.allowance.free_at(now).is_none();
            let ready = self.watches.iter_mut().filter(|(_, watch)| {
                watch.backlog.front().is_some_and(|next| matches!(next, Waiting::Note(_)) || has_room())
            });
            let Some((&monitor, watch)) = ready.min_by(|(_, a), (_, b)| a.usage(now).total_cmp(&b.usage(now))) else {
                return;
            };
            match watch.backlog.pop_front() {
                Some(Waiting::Update { whole, replayed }) => {
                    let waited = if replayed { Duration::ZERO } else { now - whole.received_at };
                    watch.usage = (watch.usage(now) + whole.bytes as f64 / USAGE_SPAN.as_secs_f64(), now);
                    self.window.sent(monitor, whole.bytes, whole.age() + waited, now);
                    self.allowance.spend(with_headers(whole.bytes), now);
                    whole.parts.iter().for_each(|part| send(Message::Update { update: part.clone() }));
                }
                Some(Waiting::Note(note)) => {
                    watch.fence.take_if(|fence| note == Message::FenceReached { monitor, id: fence.id, exact: true });
                    send(note);
                }
                None => {}
            }
        }
    }
}
