//! Commands and files: each is approved if required, runs on a thread of its own, and is announced to all viewers.

mod command;
mod files;
mod output;
mod result;
mod result_cache;
mod task;

use std::{
    path::PathBuf,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use framewire_capture::Environment;
use framewire_protocol::{
    Activity, Grant, MAX_RUN_TIME, Message, Participant, Permissions, RESERVATION_TIMEOUT, Role, Step, TaskKind,
    TaskStage,
};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

pub(super) use self::files::{SharedFolder, failed, not_a_file, relative};
use self::{
    output::Collector,
    result::{Downloads, TaskResult},
    result_cache::{ResultCache, check_repeat},
    task::{Task, ending_line},
};
use super::{event::NodeEvent, reply::Reply, shared::Shared, uplink::Uplink};
use crate::{Problem, code, system_error};

/// Of one kind, so that commands leave room for files.
const MAX_TASKS: usize = 16;

/// A task's number, and how it ended.
type Ending = (u64, Result<TaskResult, Problem>);

pub(super) struct Tasks {
    shared: Arc<Shared>,
    allowed: Permissions,
    approval_timeout: Duration,
    /// Where commands start.
    folder: Option<PathBuf>,
    environment: Environment,
    root: Option<Arc<SharedFolder>>,
    /// `None` between connections.
    uplink: Option<Arc<Uplink>>,
    /// At most one of them waits for approval.
    tasks: Vec<Task>,
    /// Each thread sends once.
    endings: (mpsc::UnboundedSender<Ending>, mpsc::UnboundedReceiver<Ending>),
    last_number: u64,
    upload: Vec<u8>,
    downloads: Downloads,
    results: ResultCache,
}

fn refused(message: String) -> Problem {
    Problem::new(code::NOT_APPROVED, message, "A person with a control link approves each use in the page.")
}

impl Tasks {
    pub(super) fn new(
        shared: Arc<Shared>,
        allowed: Permissions,
        folder: Option<PathBuf>,
        environment: Environment,
        approval_timeout: Duration,
    ) -> Result<Self, Problem> {
        let root = match (&folder, allowed.files) {
            (None, Grant::Always | Grant::Ask) => {
                return Err(Problem::invalid("Files need a folder to be under.", "Give one."));
            }
            _ => folder.as_deref().map(SharedFolder::open).transpose()?.map(Arc::new),
        };

        Ok(Self {
            shared,
            allowed,
            approval_timeout: approval_timeout.min(Duration::from_secs(1 << 30)),
            folder,
            environment,
            root,
            uplink: None,
            tasks: Vec::new(),
            endings: mpsc::unbounded_channel(),
            last_number: 0,
            upload: Vec::new(),
            downloads: Downloads::default(),
            results: ResultCache::default(),
        })
    }

    /// `sender` is the refusal if the step needs control, and its sender lacks that.
    pub(super) fn on_step(&mut self, step: Step, sender: Result<Participant, Problem>, reply: Reply) {
        let grant = match step.grant(self.allowed).and_then(|grant| step.check().map(|()| grant)) {
            Ok(grant) => grant,
            Err(problem) => return reply.refuse(problem),
        };
        let incomplete = || Problem::invalid("A piece of the file is missing.", "Write it again.");
        match (step, sender) {
            (Step::Download { offset }, _) => self.downloads.deliver_more(offset, reply),
            (_, Err(problem)) => reply.refuse(problem),
            (Step::Output { handle, stops }, Ok(sender)) => self.poll(&handle, stops, &sender, reply),
            (Step::Upload { offset, data }, _) if offset == 0 || offset == self.upload.len() as u64 => {
                self.upload.truncate(offset as usize);
                self.upload.extend_from_slice(&data);
                reply.deliver(None, Bytes::new());
            }
            (Step::Upload { .. }, _) => reply.refuse(incomplete()),
            (Step::Write { size, .. }, _) if size != 0 && size != self.upload.len() as u64 => {
                reply.refuse(incomplete())
            }
            (step, Ok(sender)) => self.begin(step, sender, grant, reply),
        }
    }

    fn poll(&mut self, handle: &str, stops: bool, sender: &Participant, reply: Reply) {
        let client = self.shared.roster.client_of(sender);
        let is_meant = |task: &&mut Task| task.client == client && task.has_handle(handle);
        if let Some(task) = self.tasks.iter_mut().find(is_meant) {
            // Its end is audited for this connection, and the one that started it is gone.
            if self.shared.roster.participant(task.activity.by.id).as_ref() != Some(&task.activity.by) {
                task.activity.by = sender.clone();
            }
            if stops && task.reply.is_none() {
                task.request_stop();
                task.reply = Some(reply);
            } else {
                self.downloads.deliver(task.detach(), reply);
            }
        } else if let Some(result) = self.results.by_handle(&client, handle, SystemTime::now()) {
            // No relay has seen the end of a command that ended while its viewer was away.
            if let Some(subject) = self.results.subject_by_key(&client, handle, SystemTime::now()) {
                let line = ending_line(&subject, result.report.stage, result.report.exit_code);
                self.shared.journal.commands.push(line, Some(sender.clone()));
            }
            self.downloads.deliver(result, reply);
        } else {
            let hint = "A handle lasts for an hour after its command's end, and not beyond the node's end or sleep.";
            reply.refuse(Problem::invalid(format!("No command has the handle {handle:?}."), hint));
        }
    }

    /// The result of an earlier command with the same request id, which may still run.
    fn earlier_result(&mut self, client: &str, step: &Step) -> Option<Result<TaskResult, Problem>> {
        let mut running = self.tasks.iter_mut().filter(|task| task.client == client && !task.is_asking());
        let repeat = running.find_map(|task| Some(check_repeat(step, &task.step)?.map(|()| task.detach().repeated())));
        repeat.or_else(|| self.results.get(client, step, SystemTime::now()))
    }

    fn begin(&mut self, step: Step, by: Participant, grant: Grant, reply: Reply) {
        let client = self.shared.roster.client_of(&by);
        // A task that needs approval is looked up only after it is approved.
        if grant != Grant::Ask
            && let Some(earlier) = self.earlier_result(&client, &step)
        {
            return match earlier {
                Ok(result) => self.downloads.deliver(result, reply),
                Err(problem) => reply.refuse(problem),
            };
        }
        let Some((kind, subject)) = step.subject() else { return };
        if grant == Grant::Ask && self.tasks.iter().any(Task::is_asking) {
            return reply.refuse(Problem::new(
                code::INPUT_BUSY,
                "Another task waits for approval.",
                "Wait for its answer.",
            ));
        }
        if self.tasks.iter().filter(|task| task.activity.kind == kind).count() >= MAX_TASKS {
            let message = format!("{MAX_TASKS} such tasks are under way.");
            // The program that started them may have ended.
            let own = self.tasks.iter().filter(|task| task.client == client && !task.handle.is_empty());
            let handles = own.map(|task| task.handle.as_str()).collect::<Vec<_>>().join(" ");
            let hint = format!("Wait for the end of one, or stop one of this link's by its handle: {handles}");
            return reply.refuse(Problem::new(code::INPUT_BUSY, message, hint));
        }
        self.last_number += 1;
        let Shared { journal, secrets, .. } = &*self.shared;
        let mut task = Task {
            activity: Activity::new(self.last_number, by, kind, subject, TaskStage::Asking, None),
            client,
            step,
            upload: if kind == TaskKind::Write { std::mem::take(&mut self.upload) } else { Vec::new() },
            reply: Some(reply),
            handle: String::new(),
            awaits_resume: false,
            deadline: Some(Instant::now() + self.approval_timeout),
            output: Arc::new(Collector::new(self.last_number, journal.clone(), secrets.clone())),
            stop: Arc::default(),
            thread: None,
        };
        if grant == Grant::Ask {
            self.announce(&mut task, TaskStage::Asking);
            self.tasks.push(task);
        } else {
            self.start(task);
        }
    }

    fn start(&mut self, mut task: Task) {
        let (step, upload, output, stop) =
            (task.step.clone(), std::mem::take(&mut task.upload), task.output.clone(), task.stop.clone());
        let (root, folder, environment) = (self.root.clone(), self.folder.clone(), self.environment.clone());
        let work = move || match (step, root) {
            (Step::Run { command, limit, .. }, _) => {
                command::run(&command, folder, &environment, limit, &output, &stop)
            }
            (Step::Start { command, limit, cwd, session, .. }, _) => {
                let folder = command::working_folder(folder, &session, &cwd)?;
                command::run(&command, folder, &environment, limit, &output, &stop)
            }
            (Step::Read { path, offset, length }, Some(root)) => root.read(&path, offset, length),
            (Step::Write { path, size }, Some(root)) => root.write(&path, &upload[..upload.len().min(size as usize)]),
            _ => Err(framewire_protocol::not_allowed("files")),
        };
        let (number, endings) = (task.activity.number, self.endings.0.clone());
        match thread::Builder::new().name("fw-task".into()).spawn(move || _ = endings.send((number, work()))) {
            Ok(thread) => {
                task.thread = Some(thread);
                task.deadline = match task.step {
                    Step::Start { wait, limit, .. } if wait < limit => Some(Instant::now() + wait.min(MAX_RUN_TIME)),
                    _ => None,
                };
                self.announce(&mut task, TaskStage::Running);
                self.tasks.push(task);
            }
            Err(error) => self.fail(task, TaskStage::Failed, system_error("start a thread", error)),
        }
    }

    fn announce(&self, task: &mut Task, stage: TaskStage) {
        task.activity.stage = stage;
        if let Some(uplink) = &self.uplink {
            uplink.send(Message::Activity { activity: task.activity.clone() });
        }
        if let Some(line) = task.journal_line() {
            // The relay audits the end of a task that it has not seen answered.
            self.shared.journal.commands.push(line, (!task.handle.is_empty()).then(|| task.activity.by.clone()));
        }
        self.shared.report(NodeEvent::Activity(task.activity.clone()));
    }

    fn fail(&mut self, mut task: Task, stage: TaskStage, problem: Problem) {
        self.announce(&mut task, stage);
        if let Some(reply) = task.reply {
            reply.refuse(problem);
        }
    }

    fn finish(&mut self, mut task: Task, result: TaskResult) {
        task.activity.exit_code = result.report.exit_code;
        // A repeat of a command that still runs has ended as a task of its own.
        self.announce(
            &mut task,
            Some(result.report.stage).filter(|stage| stage.is_over()).unwrap_or(TaskStage::Finished),
        );
        if let Some(reply) = task.reply {
            self.downloads.deliver(result, reply);
        }
    }

    fn take(&mut self, is_wanted: impl Fn(&Task) -> bool) -> Option<Task> {
        self.tasks.iter().position(is_wanted).map(|index| self.tasks.remove(index))
    }

    /// Approves or refuses the waiting task. Only a person other than the task's sender may do that.
    pub(super) fn decide(&mut self, from: &Participant, number: u64, approves: bool) -> Result<(), Problem> {
        let is_own = |task: &Task| task.is_asking() && task.activity.by.id == from.id;
        if from.role != Role::Controller || self.tasks.iter().any(is_own) {
            return Err(Problem::new(
                code::NOT_ALLOWED,
                "Only another person can approve or refuse this.",
                "Use a control link.",
            ));
        }
        let Some(task) = self.take(|task| task.activity.number == number && task.is_asking()) else {
            return Err(Problem::invalid("That is no longer being asked.", "Nothing was changed."));
        };
        if !approves {
            self.fail(task, TaskStage::Refused, refused(format!("{} refused it.", from.name)));
            return Ok(());
        }
        match self.earlier_result(&task.client, &task.step) {
            Some(Ok(result)) => self.finish(task, result),
            Some(Err(problem)) => self.fail(task, TaskStage::Failed, problem),
            None => self.start(task),
        }
        Ok(())
    }

    /// Stops the holder's task, because control has ended. `problem` says why.
    pub(super) fn end_turn(&mut self, problem: &Problem) {
        self.upload = Vec::new();
        if let Some(task) = self.take(|task| task.is_asking() && task.ends_with_control()) {
            self.fail(task, TaskStage::Stopped, problem.clone());
        }
        for task in self.tasks.iter_mut().filter(|task| !task.is_asking() && task.ends_with_control()) {
            task.deadline = None;
            task.request_stop();
        }
    }

    /// Drops a viewer's task that waits for approval.
    pub(super) fn withdraw(&mut self, viewer: u64) {
        if let Some(task) = self.take(|task| task.is_asking() && task.activity.by.id == viewer) {
            self.fail(task, TaskStage::Stopped, refused("The request was withdrawn.".into()));
        }
    }

    /// Keeps these participants' commands running for a while, if they can be resumed.
    pub(super) fn keep_commands(&mut self, is_starter: impl Fn(&Participant) -> bool) {
        for task in &mut self.tasks {
            let can_resume = task.step.resume_key().is_some() && !task.is_asking();
            if can_resume && !task.is_detached() && !task.is_stopping() && is_starter(&task.activity.by) {
                task.awaits_resume = true;
                task.reply = None;
                task.deadline = Some(Instant::now() + RESERVATION_TIMEOUT);
            }
        }
    }

    /// Stops the commands that these participants started, and that outlast control.
    pub(super) fn stop_commands(&self, is_starter: impl Fn(&Participant) -> bool) {
        for task in self.tasks.iter().filter(|task| task.is_detached() && is_starter(&task.activity.by)) {
            task.request_stop();
        }
    }

    /// Stops the commands that outlast control and were started with this participant's link, on any connection.
    pub(super) fn stop_commands_of(&self, who: &Participant) {
        let client = self.shared.roster.client_of(who);
        for task in self.tasks.iter().filter(|task| task.is_detached()) {
            if task.client == client || task.activity.by == *who {
                task.request_stop();
            }
        }
    }

    /// A link was replaced, and those who stay on it keep their request ids.
    pub(super) fn rename_client(&mut self, old: &str, new: &str) {
        self.results.rename_client(old, new);
        for task in self.tasks.iter_mut().filter(|task| task.client == old) {
            task.client = new.into();
        }
    }

    pub(super) fn connected(&mut self, uplink: Arc<Uplink>) {
        for task in &self.tasks {
            uplink.send(Message::Activity { activity: task.activity.clone() });
        }
        self.uplink = Some(uplink);
    }

    /// Forgets the viewers, because the next relay may give their ids to others.
    pub(super) fn disconnected(&mut self) {
        self.uplink = None;
        self.downloads = Downloads::default();
        if let Some(task) = self.take(Task::is_asking) {
            self.fail(task, TaskStage::Stopped, Problem::lost("the node is reconnecting"));
        }
        for task in &mut self.tasks {
            task.reply = None;
        }
    }

    /// Waits until a task ends or reaches its deadline, and answers it. Cancel safe.
    pub(super) async fn poll_events(&mut self) {
        let deadline = self.tasks.iter().filter_map(|task| task.deadline).min();
        tokio::select! {
            biased;
            Some((number, outcome)) = self.endings.1.recv() => self.on_ending(number, outcome),
            Some(()) = async { sleep_until(deadline?).await; Some(()) } => self.on_deadline(deadline),
        }
    }

    fn on_ending(&mut self, number: u64, outcome: Result<TaskResult, Problem>) {
        let Some(task) = self.take(|task| task.activity.number == number) else { return };
        task.output.release();
        match outcome {
            Ok(result) => {
                let result = task.identify(result);
                self.results.insert(&task.client, &task.step, &result, SystemTime::now());
                self.finish(task, result);
            }
            Err(problem) => self.fail(task, TaskStage::Failed, problem),
        }
    }

    fn on_deadline(&mut self, deadline: Option<Instant>) {
        let Some(mut task) = self.take(|task| task.deadline == deadline) else { return };
        if task.is_asking() {
            return self.fail(task, TaskStage::Refused, refused("Nobody approved it in time.".into()));
        }
        if task.awaits_resume {
            task.request_stop();
        }
        let so_far = task.detach();
        if let Some(reply) = task.reply.take() {
            self.downloads.deliver(so_far, reply);
        }
        self.tasks.push(task);
    }

    /// Asks the tasks' threads to end, without waiting.
    pub(super) fn stop(&mut self) -> Vec<JoinHandle<()>> {
        self.tasks.iter().for_each(Task::request_stop);
        self.tasks.drain(..).filter_map(|task| task.thread).collect()
    }
}
