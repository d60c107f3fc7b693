//! Commands and files on their way to the node and back. A viewer has one step under way at a time.

use std::time::Duration;

use bytes::Bytes;
use framewire_transport::{Activity, ControlRequest, Message, Role, Scope, Step, TaskReport, TaskStage, with_headers};

use super::{Hub, Note, Peer, ViewerId};
use crate::{Problem, code};

/// A joiner is told of so many of the last.
const MOST_REMEMBERED: usize = 20;
/// Of a viewer's allowance for input, since each goes on record.
const TASK_WEIGHT: usize = 1000;

/// A viewer's step that the node has yet to answer.
#[derive(Debug)]
pub(super) struct Errand {
    id: u32,
    is_on_record: bool,
}

impl Hub {
    pub(super) fn on_task(&mut self, from: ViewerId, id: u32, step: Step, now: Duration) {
        if let Err(problem) = self.admit_task(from, id, &step, now) {
            return self.answer(from, id, Some(problem), false, now);
        }
        self.notes.extend(step.subject().map(|(kind, subject)| (from, Note::Task(kind, subject.into()))));
        self.mail.push((Peer::Node, Message::Task { id, step, from }));
    }

    fn admit_task(&mut self, from: ViewerId, id: u32, step: &Step, now: Duration) -> Result<(), Problem> {
        self.check_standing(from)?;
        step.grant(self.permissions_of(from)).and(step.check())?;
        if step.needs_control() && self.holder != Some(from) {
            return Err(self.control.not_in_control());
        }
        let Some(viewer) = self.viewers.get_mut(&from) else { return Ok(()) };
        if viewer.errand.is_some() {
            return Err(Problem::new(code::INPUT_BUSY, "Another task is under way.", "Wait for its end."));
        }
        let is_on_record = step.subject().is_some();
        if is_on_record {
            viewer.conduct.spend(TASK_WEIGHT, now)?;
        }
        viewer.errand = Some(Errand { id, is_on_record });
        Ok(())
    }

    pub(super) fn on_task_reply(
        &mut self,
        to: ViewerId,
        id: u32,
        report: Option<TaskReport>,
        data: Bytes,
        now: Duration,
    ) {
        let ending = match &report {
            Some(TaskReport { is_repeat: true, .. }) => "repeated".into(),
            Some(TaskReport { exit_code: Some(code), .. }) => format!("exit {code}"),
            _ => report.as_ref().map_or(TaskStage::Unknown, |report| report.stage).to_string(),
        };
        if self.end_errand(to, Some(id), ending) {
            self.viewers
                .get_mut(&to)
                .into_iter()
                .for_each(|viewer| viewer.allowance.spend(with_headers(data.len() as u64), now));
            self.mail.push((Peer::Viewer(to), Message::TaskReply { id, report, data, to: 0 }));
        }
    }

    /// Ends the one with this `id`, or any. Returns whether there was one.
    pub(super) fn end_errand(&mut self, viewer: ViewerId, id: Option<u32>, ending: String) -> bool {
        let errand = self
            .viewers
            .get_mut(&viewer)
            .and_then(|viewer| viewer.errand.take_if(|errand| id.is_none_or(|id| id == errand.id)));
        self.notes
            .extend(errand.as_ref().filter(|errand| errand.is_on_record).map(|_| (viewer, Note::TaskEnded(ending))));
        errand.is_some()
    }

    pub(super) fn end_tasks_with_node(&mut self, absence: &Problem, now: Duration) {
        let errands: Vec<_> =
            self.viewers.iter().filter_map(|(&id, viewer)| Some((id, viewer.errand.as_ref()?.id))).collect();
        errands.into_iter().for_each(|(viewer, id)| self.on_outcome(viewer, id, Some(absence.clone()), true, now));
        if let Some(last) = self.activities.back().filter(|last| !last.stage.is_over()) {
            let mut stopped = last.clone();
            stopped.stage = TaskStage::Stopped;
            self.on_activity(stopped);
        }
        self.activities.clear();
        self.last_judged = None;
    }

    pub(super) fn on_outcome(
        &mut self,
        to: ViewerId,
        id: u32,
        problem: Option<Problem>,
        is_partial: bool,
        now: Duration,
    ) {
        problem.iter().for_each(|problem| _ = self.end_errand(to, Some(id), problem.code().into()));
        self.answer(to, id, problem, is_partial, now);
    }

    pub(super) fn on_activity(&mut self, activity: Activity) {
        for (&id, viewer) in &self.viewers {
            if !self.is_paused && viewer.access.rights.sees(activity.kind, self.control.allowed) {
                self.mail.push((Peer::Viewer(id), Message::Activity { activity: activity.clone() }));
            }
        }
        self.activities.retain(|known| known.number != activity.number);
        self.activities.push_back(activity);
        self.activities.drain(..self.activities.len().saturating_sub(MOST_REMEMBERED));
    }

    pub(super) fn replay_activities(&mut self, id: ViewerId) {
        let Some(viewer) = self.viewers.get(&id).filter(|_| !self.is_paused) else { return };
        for activity in &self.activities {
            if viewer.access.rights.sees(activity.kind, self.control.allowed) {
                self.mail.push((Peer::Viewer(id), Message::Activity { activity: activity.clone() }));
            }
        }
    }

    /// Fails for a verdict from a link that may not judge that task. Other requests pass.
    pub(super) fn check_verdict(&self, from: ViewerId, request: ControlRequest) -> Result<(), Problem> {
        let (ControlRequest::Approve(number) | ControlRequest::Refuse(number)) = request else { return Ok(()) };
        let Some(judge) = self.viewers.get(&from).map(|viewer| &viewer.access) else { return Ok(()) };
        if !judge.rights.has(Scope::Approve) {
            return Err(Scope::Approve.missing());
        }
        // A verdict on a task that the relay has not seen yet could reach the node in time, unchecked.
        let asking = self.activities.back().filter(|task| task.number == number && task.stage == TaskStage::Asking);
        let asking = asking.filter(|task| judge.rights.sees(task.kind, self.control.allowed));
        let Some(asker) = asking.and_then(|task| self.viewers.get(&task.by.id)) else {
            return Err(Problem::invalid("That is no longer being asked.", "Nothing was changed."));
        };
        if asker.access.details.link == judge.details.link {
            let message = "The link that asked cannot approve or refuse its own request.";
            let hint = "Give the agent its own link, and answer with a control link.";
            return Err(Problem::new(code::NOT_ALLOWED, message, hint));
        }
        Ok(())
    }

    /// The first verdict on a task is the one that the node takes.
    pub(super) fn note_verdict(&mut self, from: ViewerId, request: ControlRequest) {
        let (ControlRequest::Approve(number) | ControlRequest::Refuse(number)) = request else { return };
        let is_person = self.viewers.get(&from).is_some_and(|viewer| viewer.who.role == Role::Controller);
        let is_open = |last: &&Activity| last.number == number && last.stage == TaskStage::Asking && last.by.id != from;
        if let Some(asking) =
            self.activities.back().filter(is_open).filter(|_| is_person && self.last_judged != Some(number))
        {
            self.notes.push((from, Note::Verdict(request == ControlRequest::Approve(number), asking.subject.clone())));
            self.last_judged = Some(number);
        }
    }
}
