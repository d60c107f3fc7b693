//! The thread of one watched monitor. It both captures and encodes, so a change reaches the wire without a thread switch.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
};

use framewire_capture::Monitor;
use framewire_protocol::HEARTBEAT_PERIOD;
use tokio::sync::mpsc;

use super::{
    capture_event::CaptureEvent,
    lane::LaneContext,
    monitor_command::{Command, MonitorWaker},
    pipeline::Pipeline,
};
use crate::{Problem, system_error};

/// Each command answers an update or a viewer, so only a broken relay gets near this.
const MAX_QUEUED_COMMANDS: usize = 4096;

pub(super) struct MonitorThread {
    commands: crossbeam_channel::Sender<Command>,
    waker: Arc<MonitorWaker>,
    thread: JoinHandle<()>,
}

impl MonitorThread {
    pub(super) fn spawn(
        context: LaneContext,
        monitor: Monitor,
        events: mpsc::Sender<CaptureEvent>,
    ) -> Result<Self, Problem> {
        let (commands, inbox) = crossbeam_channel::bounded(MAX_QUEUED_COMMANDS);
        let waker = Arc::<MonitorWaker>::default();
        let thread_waker = waker.clone();
        let thread = thread::Builder::new().name("fw-monitor".into()).spawn(move || {
            Pipeline::new(context, monitor, inbox, thread_waker).run(&events);
            framewire_sys::trim_heaps();
        });
        Ok(Self { commands, waker, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    pub(super) fn send(&self, command: Command) -> Result<(), Problem> {
        let can_wait = matches!(command, Command::Credit { .. } | Command::UplinkReady)
            && self.commands.len() < MAX_QUEUED_COMMANDS / 16;
        self.commands.try_send(command).map_err(|error| system_error("keep up with the relay", error))?;
        if !can_wait || self.waker.awaits_room() {
            self.waker.wake();
        }
        Ok(())
    }

    /// Whether capturing or encoding one frame has hung.
    pub(super) fn is_stuck(&self) -> bool {
        self.waker.busy_for() > HEARTBEAT_PERIOD
    }

    /// Asks the thread to end, without waiting.
    pub(super) fn stop(self) -> JoinHandle<()> {
        drop(self.commands);
        self.waker.wake();
        self.thread
    }
}
