//! Commands and files for the holder of control: one task at a time, approved if required, and announced to all
//! viewers.

mod command;
mod files;
mod result;
mod result_cache;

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
use framewire_protocol::{
    Activity, Grant, Message, Participant, Permissions, Role, Step, TASK_CHUNK_SIZE, TaskReport, TaskStage,
};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

pub(super) use self::files::{SharedFolder, failed, not_a_file, relative};
use self::{result::TaskResult, result_cache::ResultCache};
use super::{event::NodeEvent, reply::Reply, shared::Shared};
use crate::{Problem, code, system_error};

/// The last task's output, and the viewer that may fetch it.
#[derive(Default)]
struct Download {
    viewer: u64,
    data: Bytes,
}

enum Phase {
    /// Waiting for approval, until this deadline.
    Asking(Instant),
    Running {
        stop: Arc<AtomicBool>,
        ended: oneshot::Receiver<Result<TaskResult, Problem>>,
        thread: JoinHandle<()>,
    },
}

struct Task {
    activity: Activity,
    /// The namespace of the task's request id.
    client: String,
    step: Step,
    reply: Reply,
    phase: Phase,
}

pub(super) struct Tasks {
    shared: Arc<Shared>,
    allowed: Permissions,
    approval_timeout: Duration,
    /// Where commands start.
    folder: Option<PathBuf>,
    environment: Environment,
    root: Option<Arc<SharedFolder>>,
    current: Option<Task>,
    last_number: u64,
    upload: Vec<u8>,
    download: Download,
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
            approval_timeout,
            folder,
            environment,
            root,
            current: None,
            last_number: 0,
            upload: Vec::new(),
            download: Download::default(),
            results: ResultCache::default(),
        })
    }

    /// `holder` is the sender if it has control, and otherwise the refusal.
    pub(super) fn on_step(&mut self, step: Step, holder: Result<Participant, Problem>, reply: Reply) {
        let grant = match step.grant(self.allowed).and_then(|grant| step.check().map(|()| grant)) {
            Ok(grant) => grant,
            Err(problem) => return reply.refuse(problem),
        };
        match (step, holder) {
            (Step::Download { offset }, _) if self.download.viewer == reply.to => {
                reply.deliver(None, chunk_at(&self.download.data, offset))
            }
            (Step::Download { .. }, _) => {
                reply.abort(Problem::new(code::TIMED_OUT, "The task's bytes are gone.", "Do it again."))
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
        // A task that needs approval is looked up in the cache only after it is approved.
        if grant != Grant::Ask
            && let Some(earlier) = self.results.get(&client, &step, SystemTime::now())
        {
            return match earlier {
                Ok(result) => self.deliver(result, reply),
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
            phase: Phase::Asking(Instant::now() + self.approval_timeout.min(Duration::from_secs(1 << 30))),
        };
        if grant == Grant::Ask {
            self.announce(&mut task, TaskStage::Asking);
            self.current = Some(task);
        } else {
            self.start(task);
        }
    }

    fn start_approved(&mut self, task: Task) {
        match self.results.get(&task.client, &task.step, SystemTime::now()) {
            Some(Ok(result)) => self.finish(task, result),
            Some(Err(problem)) => self.fail(task, TaskStage::Failed, problem),
            None => self.start(task),
        }
    }

    fn start(&mut self, mut task: Task) {
        let (report, ended) = oneshot::channel();
        let stop = Arc::<AtomicBool>::default();
        let thread_stop = stop.clone();
        let step = task.step.clone();
        let upload = std::mem::take(&mut self.upload);
        let root = self.root.clone();
        let folder = self.folder.clone();
        let environment = self.environment.clone();
        let work = move || match (step, root) {
            (Step::Run { command, limit, .. }, _) => {
                command::run(&command, folder.as_deref(), &environment, limit, &thread_stop)
            }
            (Step::Read { path, offset, length }, Some(root)) => root.read(&path, offset, length),
            (Step::Write { path, size }, Some(root)) => root.write(&path, &upload[..upload.len().min(size as usize)]),
            _ => Err(framewire_protocol::not_allowed("files")),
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
        task.reply.uplink.send(Message::Activity { activity: task.activity.clone() });
        self.shared.report(NodeEvent::Activity(task.activity.clone()));
    }

    fn fail(&mut self, mut task: Task, stage: TaskStage, problem: Problem) {
        self.upload = Vec::new();
        self.announce(&mut task, stage);
        task.reply.refuse(problem);
    }

    fn finish(&mut self, mut task: Task, result: TaskResult) {
        task.activity.exit_code = result.report.exit_code;
        self.announce(&mut task, result.report.stage);
        self.deliver(result, task.reply);
    }

    fn deliver(&mut self, TaskResult { report, data }: TaskResult, reply: Reply) {
        self.download = Download { viewer: reply.to, data: data.clone() };
        reply.deliver(Some(TaskReport { length: data.len() as u64, ..report }), chunk_at(&data, 0));
    }

    /// Approves or refuses the waiting task. Only a person other than the task's sender may do that.
    pub(super) fn decide(&mut self, from: &Participant, number: u64, approves: bool) -> Result<(), Problem> {
        let is_awaited = |task: &mut Task| task.activity.number == number && matches!(task.phase, Phase::Asking(_));
        if from.role != Role::Controller || self.current.as_ref().is_some_and(|task| task.activity.by.id == from.id) {
            return Err(Problem::new(
                code::NOT_ALLOWED,
                "Only another person can approve or refuse this.",
                "Use a control link.",
            ));
        }
        let Some(task) = self.current.take_if(is_awaited) else {
            return Err(Problem::invalid("That is no longer being asked.", "Nothing was changed."));
        };
        if approves {
            self.start_approved(task);
        } else {
            self.fail(task, TaskStage::Refused, refused(format!("{} refused it.", from.name)));
        }
        Ok(())
    }

    /// Stops the current task, because control has ended. `problem` says why.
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
        self.results.rename_client(old, new);
        if let Some(task) = self.current.as_mut().filter(|task| task.client == old) {
            task.client = new.into();
        }
    }

    /// Drops the download, because the next relay may give its viewer's id to someone else.
    pub(super) fn disconnected(&mut self) {
        self.download = Default::default();
    }

    /// Waits until the current task ends, and answers it. Cancel safe.
    pub(super) async fn poll_events(&mut self) {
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
            (Some(task), Ok(result)) => {
                self.results.insert(&task.client, &task.step, &result, SystemTime::now());
                self.finish(task, result);
            }
            (Some(task), Err((stage, problem))) => self.fail(task, stage, problem),
            (None, _) => {}
        }
    }

    /// Asks the task's thread to end, without waiting.
    pub(super) fn stop(&mut self) -> Option<JoinHandle<()>> {
        let Phase::Running { stop, thread, .. } = self.current.take()?.phase else { return None };
        stop.store(true, SeqCst);
        Some(thread)
    }
}

fn chunk_at(bytes: &Bytes, offset: u64) -> Bytes {
    let start = offset.min(bytes.len() as u64) as usize;
    bytes.slice(start..bytes.len().min(start + TASK_CHUNK_SIZE))
}
