//! The shell around the [`Lock`]: it tells everyone of each change, and lets only the holder's input through.

mod driver;
mod lock;

use std::{sync::Arc, thread::JoinHandle, time::Duration};

use bytes::Bytes;
use framewire_capture::Monitor;
use framewire_transport::{
    ControlEnd, ControlRequest, ControlState, Input, Message, Participant, Permissions, Step, TaskReport, capability,
};
use tokio::time::{Instant, sleep_until};

pub use self::lock::ControlTimes;
use self::{
    driver::{Driver, Monitors},
    lock::{Effect, Lock},
};
use super::{NodeEvent, NodeOptions, Shared, tasks::Tasks, terminal::Terminal, uplink::Uplink};
use crate::Problem;

/// The way back to whoever sent an input or a task.
pub(super) struct Reply {
    pub(super) out: Arc<Uplink>,
    id: u32,
    pub(super) to: u64,
}

impl Reply {
    fn send(self, problem: Option<Problem>, is_partial: bool) {
        self.out.send(Message::Outcome { id: self.id, problem, is_partial, to: self.to });
    }

    pub(super) fn confirm(self) {
        if self.id != 0 {
            self.send(None, false);
        }
    }

    pub(super) fn deliver(self, report: Option<TaskReport>, data: Bytes) {
        self.out.send(Message::TaskReply { id: self.id, report, data, to: self.to });
    }

    /// None of it was applied.
    pub(super) fn refuse(self, problem: Problem) {
        self.send(Some(problem), false);
    }

    /// Some of it may have been.
    pub(super) fn break_off(self, problem: Problem) {
        self.send(Some(problem), true);
    }
}

pub(super) struct Control {
    shared: Arc<Shared>,
    allowed: Permissions,
    lock: Lock,
    driver: Option<Driver>,
    pub(super) terminal: Option<Terminal>,
    tasks: Tasks,
    monitors: Monitors,
    /// `None` between connections.
    out: Option<Arc<Uplink>>,
    /// What the relay has, but for the time that is left.
    told: ControlState,
    /// As of the last change, so that a warning whose time has just come is not passed over.
    due_at: Option<Duration>,
    start: Instant,
}

impl Control {
    pub(super) async fn start(shared: Arc<Shared>, options: &NodeOptions) -> Result<Self, Problem> {
        let (allowed, times) = (options.allow, options.control_times);
        let environment = shared.source.shell_environment(&options.environment);
        let tasks = Tasks::new(shared.clone(), allowed, options.folder.clone(), environment.clone(), times.answer)?;
        let driver = if allowed.control { Some(Driver::start(shared.source.backend.clone()).await?) } else { None };
        let terminal = allowed.terminal.then(|| Terminal::start(environment)).transpose()?;
        let (lock, (monitors, out, told, due_at)) = (Lock::new(allowed, times), Default::default());
        Ok(Self { shared, allowed, lock, driver, terminal, tasks, monitors, out, told, due_at, start: Instant::now() })
    }

    pub(super) fn connected(&mut self, out: &Arc<Uplink>) {
        (self.out, self.told) = (Some(out.clone()), ControlState::default());
        self.terminal.iter().for_each(|terminal| terminal.connect(Some(out.clone())));
        self.change(|_, _| {});
        if self.driver.as_ref().is_some_and(|driver| driver.detects_copies) {
            out.send(Message::Capabilities { names: vec![capability::COPY_DETECTION.into()] });
        }
    }

    pub(super) fn rename_client(&mut self, old: &str, new: &str) {
        self.tasks.rename_client(old, new);
    }

    pub(super) fn disconnected(&mut self) {
        self.out = None;
        self.terminal.iter().for_each(|terminal| terminal.connect(None));
        self.change(|lock, _| lock.clear(ControlEnd::SessionEnded));
        self.tasks.disconnected();
    }

    /// Asks its threads to end.
    pub(super) fn stop(&mut self) -> impl Iterator<Item = JoinHandle<()>> + use<> {
        [self.driver.take().map(Driver::stop), self.terminal.take().map(Terminal::stop), self.tasks.stop()]
            .into_iter()
            .flatten()
    }

    pub(super) fn set_monitors(&mut self, monitors: &[(u32, Monitor)]) {
        self.monitors = monitors.into();
    }

    pub(super) fn lose_desktop(&self) {
        self.driver.iter().for_each(Driver::reopen);
    }

    /// Waits for a time limit, a revocation or a task's end, and acts on it. Nothing is lost if it is cancelled.
    pub(super) async fn follow(&mut self) {
        let due = self.due_at.and_then(|due| self.start.checked_add(due));
        tokio::select! {
            Some(()) = async { sleep_until(due?).await; Some(()) } => self.change(|_, _| {}),
            () = self.shared.revocation.notified() => self.change(|lock, _| lock.clear(ControlEnd::Revoked)),
            () = self.tasks.follow() => {}
        }
    }

    pub(super) fn on_request(&mut self, from: Participant, request: ControlRequest) {
        let (ControlRequest::Approve(number) | ControlRequest::Refuse(number)) = request else {
            return self.change(|lock, now| lock.request(from, request, now));
        };
        if let Err(problem) = self.tasks.judge(&from, number, request == ControlRequest::Approve(number)) {
            self.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to: from.id });
        }
    }

    pub(super) fn on_task(&mut self, from: u64, id: u32, step: Step, out: &Arc<Uplink>) {
        self.note_activity(from, true);
        let holder =
            self.told.holder.clone().filter(|holder| holder.id == from).ok_or_else(|| self.told.not_in_control());
        self.tasks.on_step(step, holder, Reply { out: out.clone(), id, to: from });
    }

    fn note_activity(&mut self, from: u64, is_activity: bool) {
        self.change(|lock, now| {
            if is_activity && lock.is_held_by(from) {
                lock.note_activity(now);
            }
        });
    }

    pub(super) fn on_dismiss(&mut self, viewer: u64, reason: ControlEnd) {
        self.change(|lock, now| lock.dismiss(viewer, reason, now));
    }

    pub(super) fn on_input(&mut self, from: u64, id: u32, inputs: Vec<Input>, out: &Arc<Uplink>) {
        let is_passive = |input: &Input| matches!(input, Input::Hold {} | Input::TerminalSize { .. });
        self.note_activity(from, !inputs.iter().all(is_passive));
        let reply = Reply { out: out.clone(), id, to: from };
        if !self.lock.is_held_by(from) {
            return reply.refuse(self.told.not_in_control());
        }
        let check = |input: &Input| input.check(self.allowed).and_then(|()| driver::check(input, &self.monitors));
        if let Err(problem) = inputs.iter().try_for_each(check) {
            // Without an id its viewer does not look back, and takes these for done.
            let releases: Vec<_> = inputs.into_iter().filter(|input| id == 0 && input.is_release()).collect();
            if let Some(driver) = self.driver.as_ref().filter(|_| !releases.is_empty()) {
                driver.apply(releases, self.monitors.clone(), Reply { out: out.clone(), id, to: from });
            }
            return reply.refuse(problem);
        }
        let is_for_terminal = |input: &Input| matches!(input, Input::TerminalKeys { .. } | Input::TerminalSize { .. });
        let (typed, others): (Vec<_>, Vec<_>) = inputs.into_iter().partition(is_for_terminal);
        let terminal = self.terminal.as_ref().filter(|_| !typed.is_empty());
        match (terminal, self.driver.as_ref().filter(|_| !others.is_empty())) {
            (Some(_), Some(_)) => reply.refuse(Problem::invalid(
                "One message holds input for both the desktop and the terminal.",
                "Send them apart.",
            )),
            (Some(terminal), None) => terminal.apply(typed, reply),
            (None, Some(driver)) => driver.apply(others, self.monitors.clone(), reply),
            (None, None) => reply.confirm(),
        }
    }

    fn change(&mut self, act: impl FnOnce(&mut Lock, Duration)) {
        let now = self.start.elapsed();
        self.lock.tick(now);
        self.publish(now);
        act(&mut self.lock, now);
        self.publish(now);
        self.due_at = self.lock.due(now);
    }

    fn publish(&mut self, now: Duration) {
        let (state, effects) = (self.lock.state(now), self.lock.take_effects());
        let mut timeless = state.clone();
        timeless.countdown.iter_mut().for_each(|countdown| countdown.left = Default::default());
        if std::mem::replace(&mut self.told, timeless) != self.told {
            self.send(Message::Control { state });
        }
        for effect in effects {
            match effect {
                Effect::Taken(holder) => {
                    self.driver.iter().for_each(Driver::stop_draining);
                    self.shared.report(NodeEvent::ControlTaken(holder));
                }
                Effect::Asked(asker) => self.shared.report(NodeEvent::ControlAsked(asker)),
                Effect::Ended(release) => {
                    let is_voluntary = matches!(release.reason, ControlEnd::GivenBack | ControlEnd::Disconnected);
                    self.driver.iter().for_each(if is_voluntary { Driver::drain_turn } else { Driver::end_turn });
                    self.tasks.end_turn(self.told.not_in_control());
                    self.shared.report(NodeEvent::ControlEnded(release));
                }
                Effect::Refused(to, problem) => {
                    self.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to })
                }
            }
        }
    }

    fn send(&self, message: Message) {
        self.out.iter().for_each(|out| out.send(message.clone()));
    }
}
