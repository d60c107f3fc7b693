//! The thread of one watched monitor. It captures and encodes, so a change reaches the wire without a hand-over.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Waker,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, TryRecvError};
use framewire_capture::{Capture, Monitor};
use framewire_codec::Rect;
use framewire_transport::{Preset, Sender};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{Shared, desktop, lane::Lane, pacer::Credit, session::Report};
use crate::{Problem, code, system_error};

/// Each command answers an update or a viewer, so only a broken relay gets near this.
const MOST_COMMANDS: usize = 1024;

pub(super) enum Command {
    Open {
        lane: u32,
        preset: Preset,
        codecs: u32,
    },
    Close {
        lane: u32,
    },
    Credit {
        lane: u32,
        credit: Credit,
    },
    Fence {
        lane: u32,
        id: u32,
    },
    Merge {
        lane: u32,
        into: u32,
    },
    /// The monitor has changed, or is back.
    Recapture(Monitor),
}

/// How the thread is reached while it waits for damage.
#[derive(Default)]
struct Doorbell {
    waker: Mutex<Option<Waker>>,
    /// Most credit changes nothing, and can lie until the thread wakes for another reason.
    wants_credit: AtomicBool,
}

impl Doorbell {
    fn ring(&self) {
        self.waker.lock().iter().for_each(Waker::wake_by_ref);
    }
}

pub(super) struct MonitorThread {
    commands: crossbeam_channel::Sender<Command>,
    doorbell: Arc<Doorbell>,
    thread: JoinHandle<()>,
}

impl MonitorThread {
    pub(super) fn spawn(
        id: u32,
        monitor: Monitor,
        shared: Arc<Shared>,
        out: Sender,
        reports: mpsc::Sender<Report>,
    ) -> Result<Self, Problem> {
        let ((commands, inbox), doorbell) = (crossbeam_channel::bounded(MOST_COMMANDS), Arc::<Doorbell>::default());
        let bell = doorbell.clone();
        let thread = thread::Builder::new().name("fw-monitor".into()).spawn(move || {
            let (lanes, merges, damage, start) = (Vec::new(), Vec::new(), Vec::new(), Instant::now());
            Pipeline {
                id,
                monitor,
                shared,
                out,
                inbox,
                doorbell: bell,
                lanes,
                merges,
                damage,
                start,
                has_fence: false,
            }
            .run(&reports);
        });
        Ok(Self { commands, doorbell, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    pub(super) fn send(&self, command: Command) -> Result<(), Problem> {
        let is_credit = matches!(command, Command::Credit { .. });
        self.commands.try_send(command).map_err(|error| system_error("keep up with the relay", error))?;
        if !is_credit || self.doorbell.wants_credit.load(Ordering::SeqCst) {
            self.doorbell.ring();
        }
        Ok(())
    }

    /// Asks it to end.
    pub(super) fn stop(self) -> JoinHandle<()> {
        drop(self.commands);
        self.doorbell.ring();
        self.thread
    }
}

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

struct Pipeline {
    id: u32,
    monitor: Monitor,
    shared: Arc<Shared>,
    out: Sender,
    inbox: Receiver<Command>,
    doorbell: Arc<Doorbell>,
    lanes: Vec<Lane>,
    /// Each lane to close, and the lane that takes its viewers.
    merges: Vec<(u32, u32)>,
    has_fence: bool,
    damage: Vec<Rect>,
    start: Instant,
}

impl Pipeline {
    fn run(mut self, reports: &mpsc::Sender<Report>) {
        let mut failures = 0;
        loop {
            let Err(pause) = self.stream(&mut || {
                if std::mem::take(&mut failures) > 1 {
                    _ = reports.blocking_send(Report::Recovered);
                }
            });
            let pause = match pause {
                Pause::Failed(problem) => {
                    // One failure is usually a monitor that shrank before the news of it came.
                    failures += 1;
                    if failures == 2 {
                        _ = reports.blocking_send(Report::Lost(problem));
                    }
                    let retry_at = self.start.elapsed() + desktop::RETRY_PERIOD;
                    let mut commands = std::iter::repeat_with(|| self.await_command(Some(retry_at)));
                    commands.find(|obeyed| !matches!(obeyed, Ok(true))).and_then(Result::err)
                }
                pause => Some(pause),
            };
            if matches!(pause, Some(Pause::Stopped)) {
                return;
            }
        }
    }

    /// Calls `on_picture` after each look at the screen that worked.
    fn stream(&mut self, on_picture: &mut dyn FnMut()) -> Result<std::convert::Infallible, Pause> {
        let mut capture = self.shared.source.backend.capture(&self.monitor)?;
        *self.doorbell.waker.lock() = Some(capture.waker());
        self.lanes.iter_mut().try_for_each(|lane| lane.restart(self.monitor.size))?;
        let mut is_damaged = true;
        loop {
            self.obey_all()?;
            let now = self.start.elapsed();
            let wants_frame = |lane: &Lane| is_damaged || lane.is_behind();
            if !self.merges.is_empty()
                || self.lanes.iter().any(|lane| wants_frame(lane) && is_due(lane.frame_at(), now))
            {
                self.send_changes(&mut *capture)?;
                on_picture();
                is_damaged = false;
                continue;
            }
            self.lanes.iter_mut().for_each(|lane| lane.release_if_idle(now));

            let frames = self.lanes.iter().filter(|lane| wants_frame(lane)).map(Lane::frame_at);
            let slices = self.lanes.iter().filter_map(Lane::refine_at);
            let work = frames.chain(slices).chain(self.lanes.iter().filter_map(Lane::release_at).map(Some));
            let (wake_at, starved) = (work.clone().flatten().min(), work.clone().any(|at| at.is_none()));
            self.doorbell.wants_credit.store(starved, Ordering::SeqCst);
            if !self.inbox.is_empty() {
                continue;
            }
            if is_damaged {
                // More damage would change nothing: it piles up in the source until a lane has room.
                self.await_command(wake_at)?;
            } else if capture.wait(wake_at.map(|at| at.saturating_sub(now)))? {
                // A change goes ahead of any refinement.
                is_damaged = true;
                continue;
            }
            let now = self.start.elapsed();
            for lane in self.lanes.iter_mut().filter(|lane| is_due(lane.refine_at().flatten(), now)) {
                lane.refine(now)?;
            }
        }
    }

    fn send_changes(&mut self, capture: &mut dyn Capture) -> Result<(), Pause> {
        let start = self.start;
        let now = start.elapsed();
        if std::mem::take(&mut self.has_fence) {
            capture.catch_up()?;
        }
        // Damage that came while the lanes had no room.
        capture.wait(Some(Duration::ZERO))?;
        self.damage.clear();
        capture.grab(&mut self.damage)?;
        for lane in &mut self.lanes {
            lane.damage(&self.damage);
            let is_merging = self.merges.iter().any(|&(from, into)| lane.id == from || lane.id == into);
            if is_merging || lane.is_behind() && is_due(lane.frame_at(), now) {
                lane.send_changes(capture.picture(), now, || start.elapsed())?;
            }
        }
        while let Some((from, into)) = self.merges.pop() {
            if let Some(from) = self.lanes.extract_if(.., |lane| lane.id == from).last() {
                self.lanes.iter_mut().filter(|lane| lane.id == into).try_for_each(|lane| lane.absorb(&from))?;
            }
        }
        Ok(())
    }

    fn obey_all(&mut self) -> Result<(), Pause> {
        loop {
            match self.inbox.try_recv() {
                Ok(command) => self.obey(command)?,
                Err(TryRecvError::Empty) => return Ok(()),
                Err(TryRecvError::Disconnected) => return Err(Pause::Stopped),
            }
        }
    }

    /// Returns whether a command came before `until`.
    fn await_command(&mut self, until: Option<Duration>) -> Result<bool, Pause> {
        let command = match until {
            Some(until) => self.inbox.recv_deadline(self.start + until),
            None => self.inbox.recv().map_err(Into::into),
        };
        match command {
            Ok(command) => self.obey(command).map(|()| true),
            Err(error) if error.is_timeout() => Ok(false),
            Err(_) => Err(Pause::Stopped),
        }
    }

    fn obey(&mut self, command: Command) -> Result<(), Pause> {
        let find = |lanes: &[Lane], id: u32| lanes.iter().position(|lane| lane.id == id);
        match command {
            Command::Open { lane, preset, codecs } => {
                let mut lane = Lane::new(lane, self.id, preset, codecs, self.shared.clone(), self.out.clone());
                let started = lane.restart(self.monitor.size);
                self.lanes.push(lane);
                started?;
            }
            Command::Close { lane: id } => {
                self.lanes.retain(|lane| lane.id != id);
                self.merges.retain(|&(from, into)| from != id && into != id);
            }
            Command::Credit { lane, credit } => {
                find(&self.lanes, lane).into_iter().for_each(|at| self.lanes[at].grant(credit))
            }
            Command::Fence { lane, id } => {
                find(&self.lanes, lane).into_iter().for_each(|at| self.lanes[at].fence(id));
                self.has_fence = true;
            }
            Command::Merge { lane, into } if lane != into => self.merges.push((lane, into)),
            Command::Merge { .. } => {}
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
