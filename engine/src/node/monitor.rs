//! The thread of one watched monitor. It captures and encodes, so a change reaches the wire without a hand-over.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Waker,
    thread::{self, JoinHandle},
    time::Instant,
};

use framewire_capture::Monitor;
use framewire_transport::{HEARTBEAT, Preset};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{lane::Site, pacer::Credit, pipeline::Pipeline, session::Report};
use crate::{Problem, system_error};

/// Each command answers an update or a viewer, so only a broken relay gets near this.
const MOST_COMMANDS: usize = 4096;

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
    /// The uplink has room again.
    Room,
    Refresh,
    /// The monitor has changed, or is back.
    Recapture(Monitor),
}

/// How the thread is reached while it waits for damage.
#[derive(Default)]
pub(super) struct Doorbell {
    waker: Mutex<Option<Waker>>,
    /// Most credit changes nothing, and can lie until the thread wakes for another reason.
    wants_room: AtomicBool,
    working_since: Mutex<Option<Instant>>,
}

impl Doorbell {
    pub(super) fn set_waker(&self, waker: Waker) {
        *self.waker.lock() = Some(waker);
    }

    pub(super) fn ring(&self) {
        self.waker.lock().iter().for_each(Waker::wake_by_ref);
    }

    pub(super) fn want_room(&self, wants_room: bool) {
        self.wants_room.store(wants_room, Ordering::SeqCst);
    }

    /// Does something that should not take long.
    pub(super) fn working<T>(&self, work: impl FnOnce() -> T) -> T {
        *self.working_since.lock() = Some(Instant::now());
        let outcome = work();
        *self.working_since.lock() = None;
        outcome
    }
}

pub(super) struct MonitorThread {
    commands: crossbeam_channel::Sender<Command>,
    doorbell: Arc<Doorbell>,
    thread: JoinHandle<()>,
}

impl MonitorThread {
    pub(super) fn spawn(site: Site, monitor: Monitor, reports: mpsc::Sender<Report>) -> Result<Self, Problem> {
        let ((commands, inbox), doorbell) = (crossbeam_channel::bounded(MOST_COMMANDS), Arc::<Doorbell>::default());
        let bell = doorbell.clone();
        let run = move || Pipeline::new(site, monitor, inbox, bell).run(&reports);
        let thread = thread::Builder::new().name("fw-monitor".into()).spawn(run);
        Ok(Self { commands, doorbell, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    pub(super) fn send(&self, command: Command) -> Result<(), Problem> {
        let may_lie =
            matches!(command, Command::Credit { .. } | Command::Room) && self.commands.len() < MOST_COMMANDS / 16;
        self.commands.try_send(command).map_err(|error| system_error("keep up with the relay", error))?;
        if !may_lie || self.doorbell.wants_room.load(Ordering::SeqCst) {
            self.doorbell.ring();
        }
        Ok(())
    }

    /// Whether capturing or encoding one frame has hung.
    pub(super) fn is_stuck(&self) -> bool {
        self.doorbell.working_since.lock().is_some_and(|since| since.elapsed() > HEARTBEAT)
    }

    /// Asks it to end.
    pub(super) fn stop(self) -> JoinHandle<()> {
        drop(self.commands);
        self.doorbell.ring();
        self.thread
    }
}
