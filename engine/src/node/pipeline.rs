//! What a monitor's thread does: it waits for damage and for room, captures, and has each lane that is due send.

use std::{sync::Arc, thread::JoinHandle, time::Duration};

use crossbeam_channel::{Receiver, at, never, select};
use framewire_capture::{Capture, Monitor};
use framewire_codec::{Rect, View, Workers};
use tokio::sync::mpsc;

use super::{
    berth::{Berth, Loan, WayBack},
    desktop,
    lane::{Lane, Site},
    monitor::{Command, Doorbell},
    session::Report,
};
use crate::{Problem, code};

/// With few cores, the other lanes start this long after the leader has sent, and so leave the processor and the network
/// to its update.
const HEAD_START: Duration = Duration::from_millis(8);
const FEW_CORES: usize = 2;
/// Bytes a second at which a lane keeps the lead, however fast a newer one is. A crowd's acks make its links look slow.
const FAST_ENOUGH: u64 = 250_000;

/// Why capture has paused.
enum Pause {
    Stopped,
    Recapture,
    Failed(Problem),
}

impl From<framewire_capture::Error> for Pause {
    fn from(error: framewire_capture::Error) -> Self {
        Self::Failed(desktop::lost(error))
    }
}

impl From<framewire_codec::Error> for Pause {
    fn from(error: framewire_codec::Error) -> Self {
        let message = format!("The monitor cannot be encoded: {error}.");
        Self::Failed(Problem::new(code::SOURCE_LOST, message, "Try a lower resolution."))
    }
}

pub(super) struct Pipeline {
    site: Site,
    monitor: Monitor,
    inbox: Receiver<Command>,
    doorbell: Arc<Doorbell>,
    berths: Vec<Berth>,
    way_back: WayBack,
    /// At most one for each lane that was lent.
    returned: Receiver<Loan>,
    ending: Vec<JoinHandle<()>>,
    /// Each lane to close, and the lane that takes its viewers.
    merges: Vec<(u32, u32)>,
    /// The other lanes wait until then.
    head_start_ends: Duration,
    has_fence: bool,
    has_refresh: bool,
    damage: Vec<Rect>,
}

impl Pipeline {
    pub(super) fn new(site: Site, monitor: Monitor, inbox: Receiver<Command>, doorbell: Arc<Doorbell>) -> Self {
        let ((returns, returned), bell) = (crossbeam_channel::unbounded(), doorbell.clone());
        let way_back = Arc::new(move |loan| {
            _ = returns.send(loan);
            bell.ring();
        });
        Self {
            site,
            monitor,
            inbox,
            doorbell,
            berths: Vec::new(),
            way_back,
            returned,
            ending: Vec::new(),
            merges: Vec::new(),
            head_start_ends: Duration::ZERO,
            has_fence: false,
            has_refresh: false,
            damage: Vec::new(),
        }
    }

    pub(super) fn run(mut self, reports: &mpsc::Sender<Report>) {
        let (mut failures, id) = (0, self.site.monitor);
        loop {
            let Err(pause) = self.stream(&mut || {
                if std::mem::take(&mut failures) > 1 {
                    _ = reports.blocking_send(Report::Recovered(id));
                }
            });
            let pause = match pause {
                Pause::Failed(problem) => {
                    // One failure is usually a monitor that shrank before the news of it came.
                    failures += 1;
                    if failures == 2 {
                        _ = reports.blocking_send(Report::Lost(Some(id), problem));
                    }
                    let retry_at = self.site.start.elapsed() + desktop::RETRY_PERIOD;
                    let mut commands = std::iter::repeat_with(|| self.await_command(Some(retry_at)));
                    commands.find(|obeyed| !matches!(obeyed, Ok(true))).and_then(Result::err)
                }
                pause => Some(pause),
            };
            if matches!(pause, Some(Pause::Stopped)) {
                let helpers = self.berths.into_iter().filter_map(Berth::close);
                return helpers.chain(self.ending).for_each(|thread| _ = thread.join());
            }
        }
    }

    /// Those that are not lent out.
    fn lanes(&self) -> impl Iterator<Item = &Lane> + Clone {
        self.berths.iter().filter_map(Berth::lane)
    }

    /// Calls `on_picture` after each look at the screen that worked.
    fn stream(&mut self, on_picture: &mut dyn FnMut()) -> Result<std::convert::Infallible, Pause> {
        let doorbell = self.doorbell.clone();
        let mut capture = doorbell.working(|| self.site.shared.source.backend.capture(&self.monitor))?;
        doorbell.set_waker(capture.waker());
        self.berths.iter_mut().try_for_each(|berth| berth.restart(self.monitor.size))?;
        // When the source reported damage that has not been grabbed yet.
        let mut damaged_at = Some(self.site.start.elapsed());
        loop {
            self.obey_all()?;
            if std::mem::take(&mut self.has_refresh) {
                capture.refresh();
            }
            let (now, is_damaged) = (self.site.start.elapsed(), damaged_at.is_some());
            let (leader, head_start_ends) = (self.leader(), self.head_start_ends);
            let wants_frame = |lane: &&Lane| is_damaged || lane.is_behind();
            let in_turn = |lane: &Lane, at: Option<Duration>| {
                at.map(|at| if leader == Some(lane.id) { at } else { at.max(head_start_ends) })
            };
            if self.ready_merge().is_some()
                || self.lanes().filter(wants_frame).any(|lane| is_due(in_turn(lane, lane.frame_at()), now))
            {
                doorbell.working(|| self.send_changes(&mut *capture, damaged_at.take()))?;
                on_picture();
                continue;
            }
            self.berths.iter_mut().filter_map(Berth::lane_mut).for_each(|lane| lane.release_if_idle(now));

            let frames = self.lanes().filter(wants_frame).map(|lane| in_turn(lane, lane.frame_at()));
            let slices = self.lanes().filter_map(|lane| Some(in_turn(lane, lane.refine_at()?)));
            let work = frames.chain(slices).chain(self.lanes().filter_map(Lane::release_at).map(Some));
            let (wake_at, is_starved) = work.fold((None, false), |(soonest, is_starved), at| {
                (at.into_iter().chain(soonest).min(), is_starved || at.is_none())
            });
            doorbell.want_room(is_starved);
            if !self.inbox.is_empty() {
                continue;
            }
            if is_damaged {
                // More damage would change nothing: it piles up in the source until a lane has room.
                if self.await_command(wake_at)? {
                    continue;
                }
            } else if capture.wait(wake_at.map(|at| at.saturating_sub(now)))? {
                // A change goes ahead of any refinement.
                damaged_at = Some(self.site.start.elapsed());
                continue;
            }
            let now = self.site.start.elapsed();
            let has_frame_due = |lane: &Lane| wants_frame(&lane) && is_due(lane.frame_at(), now);
            doorbell
                .working(|| self.work(None, |lane| is_due(lane.refine_at().flatten(), now) && !has_frame_due(lane)))?;
        }
    }

    /// The lane that is encoded on this thread: the oldest of those in full flow that are not far slower than the rest.
    /// A recorder's leads only when it is the only one.
    fn leader(&self) -> Option<u32> {
        if let [only] = &self.berths[..] {
            return Some(only.id);
        }
        let watched = self.berths.iter().filter(|berth| !berth.is_unwatched);
        let mut flowing = watched.clone().filter(|berth| berth.lane().is_some_and(Lane::is_in_full_flow));
        let best = watched.map(|berth| berth.rate).max()?;
        flowing.find(|berth| berth.rate >= (best / 4).min(FAST_ENOUGH)).map(|berth| berth.id)
    }

    /// Has each lane that `is_ready` send the changes of a screen, or without one refine. The leader goes first.
    fn work(&mut self, screen: Option<(View<'_>, Duration)>, is_ready: impl Fn(&Lane) -> bool) -> Result<(), Pause> {
        let (leader, start) = (self.leader(), self.site.start);
        let may_renew =
            screen.is_some() && start.elapsed() >= self.head_start_ends && self.site.shared.pool.count() <= FEW_CORES;
        for is_leader in [true, false] {
            let ready =
                |berth: &&mut Berth| (Some(berth.id) == leader) == is_leader && berth.lane().is_some_and(&is_ready);
            for berth in self.berths.iter_mut().filter(ready) {
                // One that waits to be merged stays, or its partner might never find it at home.
                let is_merging = self.merges.iter().any(|&(from, into)| berth.id == from || berth.id == into);
                if is_leader || is_merging {
                    berth.work_here(screen)?;
                } else if start.elapsed() >= self.head_start_ends {
                    berth.lend(screen, &self.way_back)?;
                }
                if is_leader && may_renew {
                    self.head_start_ends = start.elapsed() + HEAD_START;
                }
            }
        }
        Ok(())
    }

    /// A merge whose lanes are both here.
    fn ready_merge(&self) -> Option<usize> {
        let is_here = |id: u32| self.lanes().any(|lane| lane.id == id);
        self.merges.iter().position(|&(from, into)| is_here(from) && is_here(into))
    }

    fn send_changes(&mut self, capture: &mut dyn Capture, damaged_at: Option<Duration>) -> Result<(), Pause> {
        let now = self.site.start.elapsed();
        if std::mem::take(&mut self.has_fence) {
            capture.catch_up()?;
        }
        // Damage that came while the lanes had no room.
        capture.wait(Some(Duration::ZERO))?;
        self.damage.clear();
        capture.grab(&mut self.damage)?;
        self.berths.iter_mut().for_each(|berth| berth.damage(&self.damage, damaged_at.unwrap_or(now)));

        let (screen, merge) = (capture.picture(), self.ready_merge().map(|index| self.merges[index]));
        self.work(Some((screen, now)), |lane| match merge {
            Some((from, into)) if lane.id == from || lane.id == into => lane.id == into,
            _ => lane.is_behind() && is_due(lane.frame_at(), now),
        })?;
        let Some((from, into)) = merge else { return Ok(()) };
        let mut both =
            self.berths.iter_mut().filter(|berth| berth.id == from || berth.id == into).filter_map(Berth::lane_mut);
        match both.next().zip(both.next()) {
            Some((first, second)) if first.id == into => first.absorb(second, screen, now)?,
            Some((first, second)) => second.absorb(first, screen, now)?,
            None => {}
        }
        self.obey(Command::Close { lane: from })
    }

    fn obey_all(&mut self) -> Result<(), Pause> {
        while self.await_command(Some(Duration::ZERO))? {}
        Ok(())
    }

    /// Returns whether a command came, or a lane came back, before `until`.
    fn await_command(&mut self, until: Option<Duration>) -> Result<bool, Pause> {
        if let Ok(loan) = self.returned.try_recv() {
            return self.take_back(loan);
        }
        let command = match self.inbox.try_recv() {
            Err(error) if error.is_empty() && until == Some(Duration::ZERO) => return Ok(false),
            Err(error) if error.is_empty() => select! {
                recv(self.inbox) -> command => command.ok(),
                recv(self.returned) -> loan => return loan.map_or(Ok(true), |loan| self.take_back(loan)),
                recv(until.map_or_else(never, |until| at(self.site.start + until))) -> _ => return Ok(false),
            },
            command => command.ok(),
        };
        self.obey(command.ok_or(Pause::Stopped)?).map(|()| true)
    }

    fn take_back(&mut self, loan: Loan) -> Result<bool, Pause> {
        self.berth(loan.id()).map_or(Ok(()), |berth| berth.take_back(loan))?;
        Ok(true)
    }

    fn berth(&mut self, id: u32) -> Option<&mut Berth> {
        self.berths.iter_mut().find(|berth| berth.id == id)
    }

    fn obey(&mut self, command: Command) -> Result<(), Pause> {
        match command {
            Command::Open { lane, preset, codecs } => {
                self.berths.push(Berth::new(Lane::new(lane, preset, codecs, self.site.clone())));
                let size = self.monitor.size;
                self.berth(lane).map_or(Ok(()), |berth| berth.restart(size))?;
            }
            Command::Close { lane: id } => {
                self.ending.retain(|thread| !thread.is_finished());
                self.ending.extend(self.berths.extract_if(.., |berth| berth.id == id).filter_map(Berth::close));
                self.merges.retain(|&(from, into)| from != id && into != id);
            }
            Command::Credit { lane, credit } => self.berth(lane).map_or(Ok(()), |berth| berth.grant(credit))?,
            Command::Fence { lane, id } => {
                self.has_fence = true;
                self.berth(lane).map_or(Ok(()), |berth| berth.fence(id))?;
            }
            Command::Merge { lane, into } if lane != into && self.merges.len() < self.berths.len() => {
                self.merges.push((lane, into))
            }
            Command::Merge { .. } | Command::Room => {}
            Command::Refresh => self.has_refresh = true,
            Command::Recapture(monitor) => {
                self.monitor = monitor;
                return Err(Pause::Recapture);
            }
        }
        Ok(())
    }
}

fn is_due(at: Option<Duration>, now: Duration) -> bool {
    at.is_some_and(|at| at <= now)
}
