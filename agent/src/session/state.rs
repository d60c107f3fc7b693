//! The state that the session's task owns.

use std::{sync::Arc, time::Duration};

use framewire_engine::{ControlEnd, ControlRequest, Input, Picture, Problem, Role, Viewer, ViewerEvent, builtin, code};
use tokio::time::Instant;

use super::{help::Help, pointer::PointerState, power_state::PowerState, task_states::TaskStates};
use crate::{
    error::{Applied, Error, Result},
    frames::FrameHistory,
    image::SizeLimit,
    keys::HeldModifiers,
    selector::ElementIds,
};

/// The stream pauses once this long has passed since the last call, and `MAX_UNSEEN_UPDATES` more updates have come.
/// Resuming costs a whole picture, so a nearly still screen keeps streaming for longer.
const PAUSE_DELAY: Duration = Duration::from_secs(3);
const MAX_UNSEEN_UPDATES: u32 = 20;
/// This long after the last call the session pauses and gives control back, since another agent could not take it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// Work in progress that keeps the session from idling.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Call,
    /// The part of a call that needs picture updates.
    Capture,
}

/// A monitor as the agent knows it: the last screenshot, plus the changes that waits have reported since.
#[derive(Clone)]
pub(crate) struct Baseline {
    pub(crate) monitor: String,
    pub(crate) picture: Arc<Picture>,
}

pub(crate) struct SessionState {
    pub(crate) viewer: Viewer,
    pub(crate) frames: FrameHistory,
    pub(crate) baseline: Option<Baseline>,
    /// The limit of the agent's last screenshot, which also applies to screenshots after input and waits.
    pub(super) size_limit: SizeLimit,
    pub(super) modifiers: HeldModifiers,
    pub(crate) help: Help,
    pub(super) tasks: TaskStates,
    pub(super) power: PowerState,
    pub(crate) pointer: PointerState,
    pub(super) element_ids: ElementIds,
    /// When the agent last scrolled.
    pub(super) scrolled_at: Option<Instant>,
    last_call_id: u32,
    /// Whether a task was started and has not been answered.
    pub(super) is_task_running: bool,
    /// Whether the relay has answered, or has been found unreachable.
    pub(super) is_greeted: bool,
    /// Why there is no picture.
    problem: Option<Problem>,
    active_calls: usize,
    active_captures: usize,
    last_call_at: Instant,
    unseen_updates: u32,
    pub(super) is_paused: bool,
    is_idle: bool,
}

impl SessionState {
    pub(super) fn new(mut viewer: Viewer) -> Self {
        viewer.set_paused(true);
        Self {
            viewer,
            frames: FrameHistory::default(),
            baseline: None,
            size_limit: SizeLimit::default(),
            modifiers: HeldModifiers::default(),
            help: Help::default(),
            tasks: TaskStates::default(),
            power: PowerState::default(),
            pointer: PointerState::default(),
            element_ids: ElementIds::default(),
            scrolled_at: None,
            last_call_id: 0,
            is_task_running: false,
            is_greeted: false,
            problem: None,
            active_calls: 0,
            active_captures: 0,
            last_call_at: Instant::now(),
            unseen_updates: 0,
            is_paused: true,
            is_idle: true,
        }
    }

    pub(super) fn begin(&mut self, activity: Activity) {
        *self.count_mut(activity) += 1;
    }

    pub(super) fn end(&mut self, activity: Activity) {
        *self.count_mut(activity) -= 1;
        if self.active_calls == 0 {
            self.power.end_use(&mut self.viewer);
        }
        self.last_call_at = Instant::now();
        self.unseen_updates = 0;
        self.is_idle = false;
    }

    fn count_mut(&mut self, activity: Activity) -> &mut usize {
        match activity {
            Activity::Call => &mut self.active_calls,
            Activity::Capture => &mut self.active_captures,
        }
    }

    /// When to call `go_idle`.
    pub(super) fn idle_deadline(&self) -> Option<Instant> {
        let is_waiting = self.active_calls == 0 && self.active_captures == 0 && !self.is_idle;
        is_waiting.then(|| self.last_call_at + IDLE_TIMEOUT)
    }

    pub(super) fn go_idle(&mut self) {
        self.is_idle = true;
        self.set_paused(true);
        self.release_control();
        self.help.withdraw(&mut self.viewer);
        // A subscription counts as watching.
        for channel in [builtin::INSPECT, builtin::OPERATE, builtin::SKILLS, builtin::TEACH] {
            self.viewer.unsubscribe(channel);
        }
    }

    /// Never 0, which asks for no answer.
    pub(super) fn next_call_id(&mut self) -> u32 {
        self.last_call_id = self.last_call_id.checked_add(1).unwrap_or(1);
        self.last_call_id
    }

    pub(super) fn handle_event(&mut self, event: &ViewerEvent) {
        self.help.handle_event(event, &mut self.viewer);
        self.power.handle_event(event, &mut self.viewer);
        if self.viewer.id().is_none() {
            self.tasks.disconnected();
        }
        // A task that loses its connection ends without an event of its own.
        if matches!(event, ViewerEvent::TaskDone { .. }) || self.viewer.id().is_none() {
            self.is_task_running = false;
        }
        match event {
            ViewerEvent::Watching(_) => self.problem = None,
            // Each call selects its own monitor.
            ViewerEvent::Interrupted(problem) if problem.code() == code::MONITOR_UNKNOWN => self.problem = None,
            ViewerEvent::Interrupted(problem) => self.problem = Some(problem.clone()),
            ViewerEvent::Picture if self.active_captures == 0 && self.last_call_at.elapsed() > PAUSE_DELAY => {
                self.unseen_updates += 1;
                self.set_paused(self.is_paused || self.unseen_updates > MAX_UNSEEN_UPDATES);
            }
            ViewerEvent::Pointer => self.pointer.on_report(self.viewer.pointer_on_desktop()),
            ViewerEvent::Activity(activity) => self.tasks.update(activity, self.viewer.id()),
            ViewerEvent::Control if self.viewer.has_control() => self.answer_countdown(),
            _ => {}
        }
        if matches!(event, ViewerEvent::Watching(_) | ViewerEvent::Interrupted(_)) {
            self.is_greeted = true;
            self.frames.update_monitors(self.viewer.monitors());
        }
    }

    /// Keeps control that the node is about to end.
    fn answer_countdown(&mut self) {
        let control = self.viewer.control();
        match control.countdown.as_ref().map(|countdown| countdown.reason) {
            Some(ControlEnd::Idle) if self.active_calls > 0 => self.viewer.request_control(ControlRequest::Keep),
            Some(ControlEnd::Ceiling) if control.can_extend => self.viewer.request_control(ControlRequest::Extend),
            _ => {}
        }
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.viewer.set_paused(is_paused);
    }

    pub(super) fn release_control(&mut self) {
        self.modifiers = HeldModifiers::default();
        if self.viewer.has_control() {
            self.viewer.request_control(ControlRequest::GiveBack);
        }
    }

    /// Releases every key and button.
    pub(super) fn release_input(&mut self) {
        self.modifiers = HeldModifiers::default();
        if self.viewer.has_control() {
            self.viewer.send_input(&[Input::ReleaseAll {}]);
        }
    }

    /// Fails with the reason why there is no picture.
    pub(crate) fn check_live(&self) -> Result<()> {
        if let Some(problem) = &self.problem {
            return Err(problem.clone().into());
        }
        if !self.is_greeted {
            return Err(Error::new(code::CONNECTION_LOST, "The relay has not answered yet.", "Try again in a moment."));
        }
        Ok(())
    }

    /// Fails if another participant has control.
    pub(crate) fn check_control_free(&self) -> Result<()> {
        let Some(holder) = &self.viewer.control().holder else { return Ok(()) };
        if self.viewer.has_control() {
            return Ok(());
        }
        let hint = "Call computer_wait with until=control, and then take a new screenshot.";
        Err(match holder.role {
            Role::Agent => {
                Error::new(code::CONTROL_HELD, format!("Another agent, {}, has control.", holder.name), hint)
            }
            _ => Error::new(code::PAUSED, format!("{} has taken over.", holder.name), hint),
        })
    }

    /// Fails if `event` means that no answer can come to a request that was sent.
    pub(crate) fn check_connection(&self, event: &ViewerEvent) -> Result<()> {
        if let ViewerEvent::Interrupted(problem) = event
            && (!self.viewer.control().allowed.any() || problem.code() == code::NODE_STALLED)
        {
            return Err(Error::from(problem.clone()).with_applied(Applied::Unknown));
        }
        Ok(())
    }

    /// The error for a request that the node refused. A refusal for lack of control names the holder.
    pub(crate) fn refusal(&self, problem: &Problem, is_partial: bool) -> Error {
        let lacks_control = [code::CONTROL_HELD, code::NOT_IN_CONTROL].contains(&problem.code());
        let error = match self.check_control_free() {
            Err(held) if lacks_control => held,
            _ => problem.clone().into(),
        };
        error.with_applied(if is_partial { Applied::Unknown } else { Applied::No })
    }
}
