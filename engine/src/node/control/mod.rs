//! Drives the [`ControlLock`]: publishes each change, and passes on only the holder's input.

mod action_log;
mod handle;
mod input_thread;
mod input_worker;
mod lock;
mod secret_entry;

use std::{sync::Arc, thread::JoinHandle, time::Duration};

use framewire_capture::Monitor;
use framewire_protocol::{
    ABSENT_HOLDER, ControlEnd, ControlRequest, ControlState, Grant, Input, Message, Participant, Permissions,
    RESERVATION_TIMEOUT, Role, Step, capability,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use self::{
    action_log::ActionLog,
    input_thread::InputThread,
    input_worker::Monitors,
    lock::{ControlLock, Effect},
};
pub(super) use self::{
    handle::ControlHandle,
    input_worker::{Job, unavailable},
};
pub use self::{handle::Hold, secret_entry::SecretEntry};
use super::{
    event::NodeEvent,
    options::NodeOptions,
    reply::Reply,
    shared::Shared,
    tasks::Tasks,
    terminal::{Outlet, Terminal},
    uplink::Uplink,
};
use crate::Problem;

pub(super) struct Control {
    shared: Arc<Shared>,
    allowed: Permissions,
    lock: ControlLock,
    input_thread: Option<InputThread>,
    pub(super) terminal: Option<Terminal>,
    tasks: Tasks,
    action_log: ActionLog,
    monitors: Monitors,
    /// `None` between connections.
    uplink: watch::Sender<Option<Arc<Uplink>>>,
    hold: watch::Sender<Option<Hold>>,
    /// What viewers are told that this node can do.
    capabilities: Vec<String>,
    /// The state that the relay has, without the countdown's remaining time.
    published: ControlState,
    /// The lock's next deadline, computed at the last change, so that a warning that has just become due is not
    /// skipped.
    due_at: Option<Duration>,
    /// The relay's Reservation for the holder, by which the next relay gives control back to them.
    reservation: Option<Message>,
    disconnected_at: Instant,
    start: Instant,
}

impl Control {
    pub(super) async fn start(shared: Arc<Shared>, options: &NodeOptions) -> Result<Self, Problem> {
        let allowed = options.allow;
        let times = options.control_times;
        let environment = shared.source.shell_environment(&options.environment);
        let tasks = Tasks::new(shared.clone(), allowed, options.folder.clone(), environment.clone(), times.answer)?;
        let mut capabilities = Vec::from_iter(options.watermark.then_some(capability::WATERMARK));
        if allowed.exec != Grant::Never || allowed.files != Grant::Never {
            capabilities.push(capability::PARALLEL_TASKS);
        }
        let mut input_thread = None;
        if allowed.control {
            let (started, abilities) = InputThread::start(&shared, allowed.clipboard).await?;
            input_thread = Some(started);
            capabilities.extend(abilities);
        }
        let terminal = if allowed.terminal { Some(Terminal::start(environment)?) } else { None };
        Ok(Self {
            shared,
            allowed,
            lock: ControlLock::new(allowed, times),
            input_thread,
            terminal,
            tasks,
            action_log: ActionLog::default(),
            monitors: Monitors::default(),
            uplink: watch::Sender::new(None),
            hold: watch::Sender::new(None),
            capabilities: capabilities.into_iter().map(Into::into).collect(),
            published: ControlState::default(),
            due_at: None,
            reservation: None,
            disconnected_at: Instant::now(),
            start: Instant::now(),
        })
    }

    pub(super) fn handle(&self) -> ControlHandle {
        let jobs = self.input_thread.as_ref().map(InputThread::jobs);
        ControlHandle { hold: self.hold.subscribe(), uplink: self.uplink.subscribe(), jobs }
    }

    pub(super) fn connected(&mut self, uplink: &Arc<Uplink>) {
        self.uplink.send_replace(Some(uplink.clone()));
        self.published = ControlState::default();
        if let Some(terminal) = &self.terminal {
            terminal.connect(Some(Outlet::Relay(uplink.clone())));
        }
        // First, so that a viewer knows them by the time it is given control.
        if !self.capabilities.is_empty() {
            uplink.send(Message::Capabilities { names: self.capabilities.clone() });
        }
        self.reservation.take_if(|_| self.disconnected_at.elapsed() >= RESERVATION_TIMEOUT);
        if let Some(reservation) = &self.reservation {
            uplink.send(reservation.clone());
        }
        self.update_lock(|_, _| {});
        self.tasks.connected(uplink.clone());
    }

    pub(super) fn on_reservation(&mut self, holder: u64, reservation: Message) {
        if self.lock.is_held_by(holder) {
            self.reservation = Some(reservation);
        }
    }

    pub(super) fn on_viewer_left(&mut self, viewer: u64) {
        self.tasks.withdraw(viewer);
        self.tasks.keep_commands(|by| by.id == viewer);
    }

    pub(super) fn rename_client(&mut self, old: &str, new: &str) {
        self.tasks.rename_client(old, new);
    }

    pub(super) fn disconnected(&mut self) {
        self.uplink.send_replace(None);
        if let Some(terminal) = &self.terminal {
            terminal.connect(None);
        }
        self.tasks.keep_commands(|_| true);
        let reservation = self.reservation.take().filter(|_| self.published.holder.is_some());
        self.update_lock(|lock, _| lock.clear(ControlEnd::SessionEnded));
        self.reservation = reservation;
        self.disconnected_at = Instant::now();
        self.tasks.disconnected();
    }

    /// Asks the input, terminal and task threads to end, without waiting.
    pub(super) fn stop(&mut self) -> Vec<JoinHandle<()>> {
        let mut threads = Vec::new();
        if let Some(input_thread) = self.input_thread.take() {
            threads.push(input_thread.stop());
        }
        if let Some(terminal) = self.terminal.take() {
            threads.push(terminal.stop());
        }
        threads.extend(self.tasks.stop());
        threads
    }

    pub(super) fn set_monitors(&mut self, monitors: &[(u32, Monitor)]) {
        self.monitors = monitors.into();
    }

    pub(super) fn on_desktop_lost(&self) {
        if let Some(input_thread) = &self.input_thread {
            input_thread.reopen();
        }
    }

    /// Waits for a timeout, a revocation or a task's end, and handles it. Cancel safe.
    pub(super) async fn poll_events(&mut self) {
        let due = self.due_at.and_then(|due| self.start.checked_add(due));
        tokio::select! {
            Some(()) = async { sleep_until(due?).await; Some(()) } => self.update_lock(|_, _| {}),
            () = self.shared.revocation.notified() => {
                self.reservation = None;
                self.tasks.stop_commands(|_| true);
                self.update_lock(|lock, _| lock.clear(ControlEnd::Revoked));
            }
            () = self.tasks.poll_events() => {}
        }
    }

    pub(super) fn on_request(&mut self, from: Participant, request: ControlRequest) {
        let (ControlRequest::Approve(number) | ControlRequest::Refuse(number)) = request else {
            let sender = from.id;
            self.update_lock(|lock, now| lock.request(from, request, now));
            if request == ControlRequest::GiveBack {
                self.tasks.withdraw(sender);
            }
            return;
        };
        if let Err(problem) = self.tasks.decide(&from, number, request == ControlRequest::Approve(number)) {
            self.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to: from.id });
        }
    }

    pub(super) fn on_task(&mut self, from: u64, id: u32, step: Step, uplink: &Arc<Uplink>) {
        self.note_activity(from, true);
        let holder = self.published.holder.clone().filter(|holder| holder.id == from);
        let sender = holder.or_else(|| self.shared.roster.participant(from).filter(|_| !step.needs_control()));
        self.tasks.on_step(
            step,
            sender.ok_or_else(|| self.published.not_in_control()),
            Reply { uplink: uplink.clone(), id, to: from },
        );
    }

    /// Fails unless this viewer holds control. Activity defers the idle timeout.
    pub(super) fn authorize(&mut self, from: u64, is_activity: bool) -> Result<(), Problem> {
        self.note_activity(from, is_activity);
        if self.lock.is_held_by(from) { Ok(()) } else { Err(self.published.not_in_control()) }
    }

    fn note_activity(&mut self, from: u64, is_activity: bool) {
        self.update_lock(|lock, now| {
            if is_activity && lock.is_held_by(from) {
                lock.note_activity(now);
            }
        });
    }

    pub(super) fn on_dismiss(&mut self, viewer: u64, reason: ControlEnd) {
        self.update_lock(|lock, now| lock.dismiss(viewer, reason, now));
    }

    pub(super) fn on_input(&mut self, from: u64, id: u32, inputs: Vec<Input>, uplink: &Arc<Uplink>) {
        let is_passive = |input: &Input| matches!(input, Input::Hold {} | Input::TerminalSize { .. });
        self.note_activity(from, !inputs.iter().all(is_passive));
        let reply = Reply { uplink: uplink.clone(), id, to: from };
        if !self.lock.is_held_by(from) {
            return reply.refuse(self.published.not_in_control());
        }
        let check = |input: &Input| input.check(self.allowed).and_then(|()| input_worker::check(input, &self.monitors));
        if let Err(problem) = inputs.iter().try_for_each(check) {
            // A viewer does not track input without an id, and assumes that these keys and buttons are released.
            let releases: Vec<_> = inputs.into_iter().filter(|input| id == 0 && input.is_release()).collect();
            if let Some(input_thread) = &self.input_thread
                && !releases.is_empty()
            {
                input_thread.apply(releases, self.monitors.clone(), Reply { uplink: uplink.clone(), id, to: from });
            }
            return reply.refuse(problem);
        }
        if self.published.holder.as_ref().is_some_and(|holder| holder.role == Role::Agent) {
            for line in self.action_log.describe(&inputs) {
                self.shared.journal.actions.push(line, None);
            }
        }
        let is_for_terminal = |input: &Input| matches!(input, Input::TerminalKeys { .. } | Input::TerminalSize { .. });
        let (terminal_inputs, desktop_inputs): (Vec<_>, Vec<_>) = inputs.into_iter().partition(is_for_terminal);
        let terminal = self.terminal.as_ref().filter(|_| !terminal_inputs.is_empty());
        match (terminal, self.input_thread.as_ref().filter(|_| !desktop_inputs.is_empty())) {
            (Some(_), Some(_)) => reply.refuse(Problem::invalid(
                "One message holds input for both the desktop and the terminal.",
                "Send them apart.",
            )),
            (Some(terminal), None) => terminal.apply(terminal_inputs, reply),
            (None, Some(input_thread)) => input_thread.apply(desktop_inputs, self.monitors.clone(), reply),
            (None, None) => reply.confirm(),
        }
    }

    /// Applies the lock's timeouts and then `change`, and publishes the result of each.
    fn update_lock(&mut self, change: impl FnOnce(&mut ControlLock, Duration)) {
        let now = self.start.elapsed();
        self.lock.tick(now);
        self.publish(now);
        change(&mut self.lock, now);
        self.publish(now);
        self.due_at = self.lock.due(now);
    }

    fn publish(&mut self, now: Duration) {
        let state = self.lock.state(now);
        let effects = self.lock.take_effects();
        let mut comparable = state.clone();
        if let Some(countdown) = &mut comparable.countdown {
            countdown.left = Duration::ZERO;
        }
        if self.published != comparable {
            self.published = comparable;
            self.send(Message::Control { state });
        }
        for effect in effects {
            match effect {
                Effect::Taken(holder) => {
                    self.reservation.take_if(|_| holder.id != ABSENT_HOLDER);
                    if let Some(input_thread) = &self.input_thread {
                        input_thread.stop_draining();
                    }
                    if holder.role == Role::Controller {
                        self.tasks.stop_commands(|by| by.role == Role::Agent);
                    }
                    self.action_log = ActionLog::default();
                    let turn = self.input_thread.as_ref().map_or(0, InputThread::turn_number);
                    self.hold.send_replace(Some(Hold { holder: holder.clone(), turn }));
                    self.shared.report(NodeEvent::ControlTaken(holder));
                }
                Effect::Asked(asker) => self.shared.report(NodeEvent::ControlAsked(asker)),
                Effect::Ended(release) => {
                    self.reservation = None;
                    self.hold.send_replace(None);
                    let is_voluntary = matches!(release.reason, ControlEnd::GivenBack | ControlEnd::Disconnected);
                    match &self.input_thread {
                        Some(input_thread) if is_voluntary => input_thread.drain_turn(),
                        Some(input_thread) => input_thread.end_turn(),
                        None => {}
                    }
                    self.tasks.end_turn(&self.published.not_in_control());
                    if release.reason == ControlEnd::Revoked {
                        self.tasks.stop_commands_of(&release.holder);
                    }
                    self.shared.report(NodeEvent::ControlEnded(release));
                }
                Effect::Refused(to, problem) => {
                    self.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to })
                }
            }
        }
    }

    fn send(&self, message: Message) {
        if let Some(uplink) = &*self.uplink.borrow() {
            uplink.send(message);
        }
    }
}
