//! Commands and files for the holder of control: one task at a time, approved if need be, and told to everyone.

mod command;
mod files;
mod memory;

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use framewire_capture::Environment;
use framewire_transport::{
    Activity, Grant, Message, PIECE, Participant, Permissions, Role, Step, TaskReport, TaskStage,
};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use self::{files::Root, memory::Memory};
use super::{NodeEvent, Shared, control::Reply};
use crate::{Problem, code, system_error};

/// A task's report and all its bytes.
type Done = (TaskReport, Bytes);

enum Phase {
    /// Until when.
    Asking(Instant),
    Running {
        stop: Arc<AtomicBool>,
        ended: oneshot::Receiver<Result<Done, Problem>>,
        thread: JoinHandle<()>,
    },
}

struct Task {
    activity: Activity,
    /// Whose request ids it uses.
    client: String,
    step: Step,
    reply: Reply,
    phase: Phase,
}

pub(super) struct Tasks {
    shared: Arc<Shared>,
    allowed: Permissions,
    time_to_approve: Duration,
    /// Where commands start.
    folder: Option<PathBuf>,
    environment: Environment,
    root: Option<Arc<Root>>,
    current: Option<Task>,
    last_number: u64,
    upload: Vec<u8>,
    /// The last task's bytes, and who may fetch them.
    download: (u64, Bytes),
    memory: Memory,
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
        time_to_approve: Duration,
    ) -> Result<Self, Problem> {
        let root = match (&folder, allowed.files) {
            (None, Grant::Always | Grant::Ask) => {
                return Err(Problem::invalid("Files need a folder to be under.", "Give one."));
            }
            _ => folder.as_deref().map(Root::open).transpose()?.map(Arc::new),
        };
        let (current, last_number, upload, download, memory) = Default::default();
        Ok(Self {
            shared,
            allowed,
            time_to_approve,
            folder,
            environment,
            root,
            current,
            last_number,
            upload,
            download,
            memory,
        })
    }

    /// `holder` is who has control, if that is the sender.
    pub(super) fn on_step(&mut self, step: Step, holder: Result<Participant, Problem>, reply: Reply) {
        let grant = match step.grant(self.allowed).and_then(|grant| step.check().map(|()| grant)) {
            Ok(grant) => grant,
            Err(problem) => return reply.refuse(problem),
        };
        match (step, holder) {
            (Step::Download { offset }, _) if self.download.0 == reply.to => {
                reply.deliver(None, piece(&self.download.1, offset))
            }
            (Step::Download { .. }, _) => {
                reply.break_off(Problem::new(code::TIMED_OUT, "The task's bytes are gone.", "Do it again."))
            }
            (_, Err(problem)) => reply.refuse(problem),
            _ if self.current.is_some() => {
                reply.refuse(Problem::new(code::INPUT_BUSY, "Another task is under way.", "Wait for its end."))
            }
            (Step::Upload { offset, data }, _) if offset == 0 || offset == self.upload.len() as u64 => {
                self.upload.truncate(offset as usize);
                self.upload.extend_from_slice(&data);
                reply.deliver(None, Bytes::new());
            }
            (Step::Upload { .. }, _) => {
                reply.refuse(Problem::invalid("A piece of the file is missing.", "Write it again."))
            }
            (Step::Write { size, .. }, _) if size != 0 && size != self.upload.len() as u64 => {
                reply.refuse(Problem::invalid("A piece of the file is missing.", "Write it again."));
            }
            (step, Ok(holder)) => self.begin(step, holder, grant, reply),
        }
    }

    fn begin(&mut self, step: Step, by: Participant, grant: Grant, reply: Reply) {
        let client = self.shared.roster.client_of(&by);
        // What needs approval is looked up only once it has that.
        if grant != Grant::Ask
            && let Some(earlier) = self.memory.recall(&client, &step, SystemTime::now())
        {
            return match earlier {
                Ok(done) => self.deliver(done, reply),
                Err(problem) => reply.refuse(problem),
            };
        }
        let Some((kind, subject)) = step.subject() else { return };
        self.last_number += 1;
        let activity = Activity::new(self.last_number, by, kind, subject.into(), TaskStage::Asking, None);
        let mut task = Task {
            activity,
            client,
            step,
            reply,
            phase: Phase::Asking(Instant::now() + self.time_to_approve.min(Duration::from_secs(1 << 30))),
        };
        if grant == Grant::Ask {
            self.announce(&mut task, TaskStage::Asking);
            self.current = Some(task);
        } else {
            self.start(task);
        }
    }

    fn start_approved(&mut self, task: Task) {
        match self.memory.recall(&task.client, &task.step, SystemTime::now()) {
            Some(Ok(done)) => self.finish(task, done),
            Some(Err(problem)) => self.fail(task, TaskStage::Failed, problem),
            None => self.start(task),
        }
    }

    fn start(&mut self, mut task: Task) {
        let ((report, ended), stop) = (oneshot::channel(), Arc::<AtomicBool>::default());
        let (step, theirs, upload) = (task.step.clone(), stop.clone(), std::mem::take(&mut self.upload));
        let (root, folder, environment) = (self.root.clone(), self.folder.clone(), self.environment.clone());
        let work = move || match (step, root) {
            (Step::Run { command, limit, .. }, _) => {
                command::run(&command, folder.as_deref(), &environment, limit, &theirs)
            }
            (Step::Read { path, offset, length }, Some(root)) => root.read(&path, offset, length),
            (Step::Write { path, size }, Some(root)) => root.write(&path, &upload[..upload.len().min(size as usize)]),
            _ => Err(framewire_transport::not_allowed("files")),
        };
        match thread::Builder::new().name("fw-task".into()).spawn(move || _ = report.send(work())) {
            Ok(thread) => {
                task.phase = Phase::Running { stop, ended, thread };
                self.announce(&mut task, TaskStage::Running);
                self.current = Some(task);
            }
            Err(error) => self.fail(task, TaskStage::Failed, system_error("start a thread", error)),
        }
    }

    fn announce(&self, task: &mut Task, stage: TaskStage) {
        task.activity.stage = stage;
        task.reply.out.send(Message::Activity { activity: task.activity.clone() });
        self.shared.report(NodeEvent::Activity(task.activity.clone()));
    }

    fn fail(&mut self, mut task: Task, stage: TaskStage, problem: Problem) {
        self.upload = Vec::new();
        self.announce(&mut task, stage);
        task.reply.refuse(problem);
    }

    fn finish(&mut self, mut task: Task, done: Done) {
        task.activity.exit_code = done.0.exit_code;
        self.announce(&mut task, done.0.stage);
        self.deliver(done, task.reply);
    }

    fn deliver(&mut self, (report, bytes): Done, reply: Reply) {
        self.download = (reply.to, bytes);
        reply.deliver(Some(TaskReport { length: self.download.1.len() as u64, ..report }), piece(&self.download.1, 0));
    }

    /// A person other than whose task it is.
    pub(super) fn judge(&mut self, from: &Participant, number: u64, approves: bool) -> Result<(), Problem> {
        let is_it = |task: &mut Task| task.activity.number == number && matches!(task.phase, Phase::Asking(_));
        if from.role != Role::Controller || self.current.as_ref().is_some_and(|task| task.activity.by.id == from.id) {
            return Err(Problem::new(
                code::NOT_ALLOWED,
                "Only another person can approve or refuse this.",
                "Use a control link.",
            ));
        }
        match self
            .current
            .take_if(is_it)
            .ok_or_else(|| Problem::invalid("That is no longer being asked.", "Nothing was changed."))?
        {
            task if approves => self.start_approved(task),
            task => self.fail(task, TaskStage::Refused, refused(format!("{} refused it.", from.name))),
        }
        Ok(())
    }

    /// Control has ended, for this reason.
    pub(super) fn end_turn(&mut self, problem: Problem) {
        self.upload = Vec::new();
        if let Some(task) = self.current.take_if(|task| matches!(task.phase, Phase::Asking(_))) {
            self.fail(task, TaskStage::Stopped, problem);
        } else if let Some(Task { phase: Phase::Running { stop, .. }, .. }) = &self.current {
            stop.store(true, SeqCst);
        }
    }

    /// A link was replaced, and those who stay on it keep their request ids.
    pub(super) fn rename_client(&mut self, old: &str, new: &str) {
        self.memory.rename_client(old, new);
        if let Some(task) = self.current.as_mut().filter(|task| task.client == old) {
            task.client = new.into();
        }
    }

    /// The next relay numbers its viewers anew.
    pub(super) fn disconnected(&mut self) {
        self.download = Default::default();
    }

    /// Waits until the present task ends, and answers it. Nothing is lost if it is cancelled.
    pub(super) async fn follow(&mut self) {
        let outcome = match self.current.as_mut().map(|task| &mut task.phase) {
            None => std::future::pending().await,
            Some(&mut Phase::Asking(until)) => {
                sleep_until(until).await;
                Err((TaskStage::Refused, refused("Nobody approved it in time.".into())))
            }
            Some(Phase::Running { ended, .. }) => {
                let ended = ended.await.unwrap_or_else(|error| Err(system_error("finish a task", error)));
                ended.map_err(|problem| (TaskStage::Failed, problem))
            }
        };
        match (self.current.take(), outcome) {
            (Some(task), Ok(done)) => {
                self.memory.keep(&task.client, &task.step, &done, SystemTime::now());
                self.finish(task, done);
            }
            (Some(task), Err((stage, problem))) => self.fail(task, stage, problem),
            (None, _) => {}
        }
    }

    /// Asks its thread to end.
    pub(super) fn stop(&mut self) -> Option<JoinHandle<()>> {
        let Phase::Running { stop, thread, .. } = self.current.take()?.phase else { return None };
        stop.store(true, SeqCst);
        Some(thread)
    }
}

fn piece(bytes: &Bytes, offset: u64) -> Bytes {
    let start = offset.min(bytes.len() as u64) as usize;
    bytes.slice(start..bytes.len().min(start + PIECE))
}
