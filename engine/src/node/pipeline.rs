//! The loop of a monitor's thread: wait for damage and for credit, capture, and encode each lane that is due.

use std::{convert::Infallible, sync::Arc, thread::JoinHandle, time::Duration};

use crossbeam_channel::{Receiver, TryRecvError, at, never, select};
use framewire_capture::{Capture, Monitor};
use framewire_codec::Rect;
use tokio::sync::mpsc;

use super::{
    capture_event::{CaptureEvent, RETRY_PERIOD, source_lost},
    lane::{Frame, Lane, LaneContext},
    lane_slot::{EncodeJob, LaneSlot, OnComplete},
    monitor_command::{Command, MonitorWaker},
};
use crate::{Problem, code};

/// The limit on how long the other lanes wait for the primary lane's update to be delivered: half a frame.
const MAX_SECONDARY_WAIT: Duration = Duration::from_millis(8);
/// Bytes a second at which a lane stays primary, however fast a newer one is. The acks of many viewers make their links
/// look slow.
const SUFFICIENT_PRIMARY_RATE: u64 = 250_000;
/// How long the slot of a recorder's merged lane is kept: until the next seek point, unless the screen has come to rest.
const SPARE_SLOT_LIFETIME: Duration = Duration::from_secs(70);

/// Why a capture has ended.
enum CaptureEnd {
    Stopped,
    Recapture,
    Failed(Problem),
}

impl From<framewire_capture::Error> for CaptureEnd {
    fn from(error: framewire_capture::Error) -> Self {
        Self::Failed(source_lost(error))
    }
}

impl From<framewire_codec::Error> for CaptureEnd {
    fn from(error: framewire_codec::Error) -> Self {
        let message = format!("The monitor cannot be encoded: {error}.");
        Self::Failed(Problem::new(code::SOURCE_LOST, message, "Try a lower resolution."))
    }
}

#[derive(Clone, Copy)]
struct Merge {
    /// The lane to close.
    from: u32,
    /// The lane that takes its viewers.
    into: u32,
}

impl Merge {
    fn involves(self, lane: u32) -> bool {
        lane == self.from || lane == self.into
    }
}

pub(super) struct Pipeline {
    context: LaneContext,
    monitor: Monitor,
    inbox: Receiver<Command>,
    waker: Arc<MonitorWaker>,
    slots: Vec<LaneSlot>,
    /// A closed slot for the next lane to reuse, and when to free it. A new slot's page faults cost five times its keyframe.
    spare_slot: Option<(LaneSlot, Duration)>,
    on_complete: OnComplete,
    /// Holds at most one job for each offloaded lane.
    completed: Receiver<EncodeJob>,
    stopping_threads: Vec<JoinHandle<()>>,
    merges: Vec<Merge>,
    /// Lanes other than the primary wait until then.
    secondaries_start_at: Duration,
    are_secondaries_waiting: bool,
    has_fence: bool,
    has_refresh: bool,
    /// Consecutive captures that failed before their first frame.
    failures: u32,
    damage: Vec<Rect>,
}

impl Pipeline {
    pub(super) fn new(
        context: LaneContext,
        monitor: Monitor,
        inbox: Receiver<Command>,
        waker: Arc<MonitorWaker>,
    ) -> Self {
        let (completions, completed) = crossbeam_channel::unbounded();
        let completion_waker = waker.clone();
        let on_complete = Arc::new(move |job| {
            _ = completions.send(job);
            completion_waker.wake();
        });
        Self {
            context,
            monitor,
            inbox,
            waker,
            slots: Vec::new(),
            spare_slot: None,
            on_complete,
            completed,
            stopping_threads: Vec::new(),
            merges: Vec::new(),
            secondaries_start_at: Duration::ZERO,
            are_secondaries_waiting: false,
            has_fence: false,
            has_refresh: false,
            failures: 0,
            damage: Vec::new(),
        }
    }

    pub(super) fn run(mut self, events: &mpsc::Sender<CaptureEvent>) {
        loop {
            let Err(mut end) = self.stream(events);
            if let CaptureEnd::Failed(problem) = end {
                // A single failure is usually a monitor that shrank before the new size was reported.
                self.failures += 1;
                if self.failures == 2 {
                    _ = events.blocking_send(CaptureEvent::Lost(Some(self.context.monitor), problem));
                }
                let retry_at = self.context.start.elapsed() + RETRY_PERIOD;
                end = self.handle_commands_until(retry_at).err().unwrap_or(CaptureEnd::Recapture);
            }
            if matches!(end, CaptureEnd::Stopped) {
                break;
            }
        }
        self.free_spare_slot(Duration::MAX);
        for thread in self.slots.into_iter().filter_map(LaneSlot::close).chain(self.stopping_threads) {
            _ = thread.join();
        }
    }

    fn free_spare_slot(&mut self, now: Duration) {
        if let Some((slot, _)) = self.spare_slot.take_if(|(_, until)| *until <= now) {
            self.stopping_threads.extend(slot.close());
        }
    }

    /// The lanes that are not offloaded.
    fn lanes(&self) -> impl Iterator<Item = &Lane> + Clone {
        self.slots.iter().filter_map(LaneSlot::lane)
    }

    /// Runs one capture until it ends.
    fn stream(&mut self, events: &mpsc::Sender<CaptureEvent>) -> Result<Infallible, CaptureEnd> {
        let waker = self.waker.clone();
        let mut capture = waker.with_watchdog(|| self.context.shared.source.backend.capture(&self.monitor))?;
        waker.register(capture.waker());
        for slot in &mut self.slots {
            slot.restart(self.monitor.size)?;
        }
        // When the source reported damage that has not been grabbed yet.
        let mut damaged_at = Some(self.context.start.elapsed());
        loop {
            self.handle_commands_until(Duration::ZERO)?;
            if std::mem::take(&mut self.has_refresh) {
                capture.refresh();
            }
            let now = self.context.start.elapsed();
            let is_damaged = damaged_at.is_some();
            let primary = self.primary_lane();
            let secondaries_start_at = self.secondaries_start_at;
            let wants_frame = |lane: &&Lane| is_damaged || lane.is_behind();
            let delayed = |lane: &Lane, at: Option<Duration>| {
                at.map(|at| if primary == Some(lane.id) { at } else { at.max(secondaries_start_at) })
            };
            if self.ready_merge().is_some()
                || self.lanes().filter(wants_frame).any(|lane| is_due(delayed(lane, lane.frame_at()), now))
            {
                waker.with_watchdog(|| self.send_changes(&mut *capture, damaged_at.take()))?;
                if std::mem::take(&mut self.failures) > 1 {
                    _ = events.blocking_send(CaptureEvent::Recovered(self.context.monitor));
                }
                continue;
            }
            for lane in self.slots.iter_mut().filter_map(LaneSlot::lane_mut) {
                lane.release_if_idle(now);
            }
            self.free_spare_slot(now);

            let frames = self.lanes().filter(wants_frame).map(|lane| delayed(lane, lane.frame_at()));
            let slices = self.lanes().filter_map(|lane| Some(delayed(lane, lane.refine_at()?)));
            let spare_until = self.spare_slot.as_ref().map(|&(_, until)| until);
            let releases = self.lanes().filter_map(Lane::release_at).chain(spare_until).map(Some);
            let edges = self.lanes().filter_map(|lane| lane.edge_due_at.filter(|&at| at > now)).map(Some);
            let mut wake_at: Option<Duration> = None;
            let mut awaits_room = false;
            for due in frames.chain(slices).chain(releases).chain(edges) {
                match due {
                    Some(due) => wake_at = Some(wake_at.map_or(due, |earliest| earliest.min(due))),
                    None => awaits_room = true,
                }
            }
            waker.set_awaits_room(awaits_room);
            if !self.inbox.is_empty() {
                continue;
            }
            if is_damaged {
                // More damage would change nothing: it accumulates in the source until a lane has room.
                if self.handle_next_command(wake_at)? {
                    continue;
                }
            } else if capture.wait(wake_at.map(|at| at.saturating_sub(now)))? {
                // A change has priority over refinement.
                damaged_at = Some(self.context.start.elapsed());
                continue;
            }
            let now = self.context.start.elapsed();
            let has_frame_due = |lane: &Lane| wants_frame(&lane) && is_due(lane.frame_at(), now);
            let has_slice_due = |lane: &Lane| is_due(lane.refine_at().flatten(), now) && !has_frame_due(lane);
            waker.with_watchdog(|| self.encode_lanes(None, has_slice_due))?;
        }
    }

    /// The lane that is encoded on this thread: the oldest of those that stream at full size and are not far slower than
    /// the rest. A recorder's lane is primary only when it is the only lane.
    fn primary_lane(&self) -> Option<u32> {
        if let [only] = &self.slots[..] {
            return Some(only.id);
        }
        let watched = self.slots.iter().filter(|slot| !slot.is_unwatched);
        let mut candidates = watched.clone().filter(|slot| slot.lane().is_some_and(Lane::is_streaming_full_size));
        let best_rate = watched.map(|slot| slot.rate).max()?;
        candidates.find(|slot| slot.rate >= (best_rate / 4).min(SUFFICIENT_PRIMARY_RATE)).map(|slot| slot.id)
    }

    /// Has each lane that `is_ready` encode a frame's changes, or without a frame, refine. The primary lane goes first.
    fn encode_lanes(&mut self, frame: Option<Frame<'_>>, is_ready: impl Fn(&Lane) -> bool) -> Result<(), CaptureEnd> {
        let primary = self.primary_lane();
        let start = self.context.start;
        // The wait is renewed only if the other lanes have had their turn since the last, or they could starve.
        let captured_at = frame.map(|frame| frame.captured_at).filter(|_| !self.are_secondaries_waiting);
        for is_primary in [true, false] {
            for slot in &mut self.slots {
                if (Some(slot.id) == primary) != is_primary || !slot.lane().is_some_and(&is_ready) {
                    continue;
                }
                // A lane with a pending merge is encoded on this thread: the merge needs both lanes here at once.
                if is_primary || self.merges.iter().any(|merge| merge.involves(slot.id)) {
                    slot.encode_inline(frame)?;
                } else {
                    let must_wait = start.elapsed() < self.secondaries_start_at;
                    if frame.is_some() {
                        self.are_secondaries_waiting = must_wait;
                    }
                    if !must_wait {
                        slot.offload(frame, &self.on_complete)?;
                    }
                }
                // Delivering an update takes about as long as making it, and the other lanes leave it the CPU and the
                // network for that time.
                if is_primary && let Some(captured_at) = captured_at {
                    let now = start.elapsed();
                    self.secondaries_start_at = now + (now - captured_at).min(MAX_SECONDARY_WAIT);
                }
            }
        }
        Ok(())
    }

    /// A merge of which neither lane is offloaded.
    fn ready_merge(&self) -> Option<Merge> {
        let is_here = |id: u32| self.lanes().any(|lane| lane.id == id);
        self.merges.iter().copied().find(|merge| is_here(merge.from) && is_here(merge.into))
    }

    fn send_changes(&mut self, capture: &mut dyn Capture, damaged_at: Option<Duration>) -> Result<(), CaptureEnd> {
        let now = self.context.start.elapsed();
        if std::mem::take(&mut self.has_fence) {
            capture.catch_up()?;
        }
        // Collects the damage that came while the lanes had no room.
        capture.wait(Some(Duration::ZERO))?;
        self.damage.clear();
        capture.grab(&mut self.damage)?;
        for slot in &mut self.slots {
            slot.damage(&self.damage, damaged_at.unwrap_or(now));
        }

        let frame = Frame { screen: capture.picture(), captured_at: now };
        let merge = self.ready_merge();
        self.encode_lanes(Some(frame), |lane| match merge {
            Some(merge) if merge.involves(lane.id) => lane.id == merge.into,
            _ => lane.is_behind() && is_due(lane.frame_at(), now),
        })?;
        let Some(merge) = merge else { return Ok(()) };
        let mut pair = self.slots.iter_mut().filter(|slot| merge.involves(slot.id)).filter_map(LaneSlot::lane_mut);
        match pair.next().zip(pair.next()) {
            Some((first, second)) if first.id == merge.into => first.absorb(second, frame)?,
            Some((first, second)) => second.absorb(first, frame)?,
            None => {}
        }
        // Each seek point of a recording opens a lane, which is merged after its keyframe.
        if let Some(index) = self.slots.iter().position(|slot| slot.id == merge.from && slot.is_unwatched) {
            self.free_spare_slot(Duration::MAX);
            self.spare_slot = Some((self.slots.remove(index).into_spare(), now + SPARE_SLOT_LIFETIME));
        }
        self.handle(Command::Close { lane: merge.from })
    }

    /// With a `deadline` of zero, handles only what is already queued.
    fn handle_commands_until(&mut self, deadline: Duration) -> Result<(), CaptureEnd> {
        while self.handle_next_command(Some(deadline))? {}
        Ok(())
    }

    /// Returns whether a command or a completed job came before `deadline`.
    fn handle_next_command(&mut self, deadline: Option<Duration>) -> Result<bool, CaptureEnd> {
        if let Ok(job) = self.completed.try_recv() {
            self.complete(job)?;
            return Ok(true);
        }
        let command = match self.inbox.try_recv() {
            Err(TryRecvError::Empty) if deadline == Some(Duration::ZERO) => return Ok(false),
            Err(TryRecvError::Empty) => select! {
                recv(self.inbox) -> command => command.ok(),
                recv(self.completed) -> job => {
                    if let Ok(job) = job {
                        self.complete(job)?;
                    }
                    return Ok(true);
                }
                recv(deadline.map_or_else(never, |deadline| at(self.context.start + deadline))) -> _ => return Ok(false),
            },
            command => command.ok(),
        };
        self.handle(command.ok_or(CaptureEnd::Stopped)?)?;
        Ok(true)
    }

    fn complete(&mut self, job: EncodeJob) -> Result<(), CaptureEnd> {
        if let Some(slot) = self.slot_mut(job.lane_id()) {
            slot.complete(job)?;
        }
        Ok(())
    }

    fn slot_mut(&mut self, id: u32) -> Option<&mut LaneSlot> {
        self.slots.iter_mut().find(|slot| slot.id == id)
    }

    fn handle(&mut self, command: Command) -> Result<(), CaptureEnd> {
        match command {
            Command::Open { lane, preset, codecs } => {
                let opened = Lane::new(lane, preset, codecs, self.context.clone());
                self.slots.push(match self.spare_slot.take() {
                    Some((spare, _)) => spare.reopen(opened),
                    None => LaneSlot::new(opened),
                });
                let size = self.monitor.size;
                if let Some(slot) = self.slot_mut(lane) {
                    slot.restart(size)?;
                }
            }
            Command::Close { lane } => {
                self.stopping_threads.retain(|thread| !thread.is_finished());
                for slot in self.slots.extract_if(.., |slot| slot.id == lane) {
                    self.stopping_threads.extend(slot.close());
                }
                self.merges.retain(|merge| !merge.involves(lane));
            }
            Command::Credit { lane, credit } => {
                if let Some(slot) = self.slot_mut(lane) {
                    slot.grant(credit)?;
                }
            }
            Command::Fence { lane, id } => {
                self.has_fence = true;
                if let Some(slot) = self.slot_mut(lane) {
                    slot.fence(id)?;
                }
            }
            Command::Merge { lane, into } => {
                if lane != into && self.merges.len() < self.slots.len() {
                    self.merges.push(Merge { from: lane, into });
                }
            }
            Command::UplinkReady => {}
            Command::Refresh => self.has_refresh = true,
            Command::Recapture(monitor) => {
                self.monitor = monitor;
                return Err(CaptureEnd::Recapture);
            }
        }
        Ok(())
    }
}

fn is_due(at: Option<Duration>, now: Duration) -> bool {
    at.is_some_and(|at| at <= now)
}
