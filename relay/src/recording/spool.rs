//! The thread that writes one node's files, so that nobody else waits for the disk.
//!
//! After a failed write it cuts the file back to its last whole block, says there why it stops, and drops all that
//! comes until the disk has room and the scribe restarts.

use std::{
    fs::File,
    io::{self, ErrorKind, Seek, SeekFrom, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, SystemTime},
};

use framewire_transport::{
    Message,
    recording::{Block, Title, flag},
    system_error,
};
use tokio::sync::oneshot;

use super::{Library, Take};
use crate::{Problem, code};

const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// Held back on the disk, and freed for the note that says why the disk takes no more.
const RESERVE: u64 = 8 << 10;
/// The disk counts as well again once it takes this much, beyond the largest block so far.
const ROOM: u64 = 1 << 20;

enum Job {
    Begin(Title),
    Write(Block),
}

#[derive(Default)]
struct Health {
    /// Bytes.
    waiting: AtomicU64,
    is_failing: AtomicBool,
    has_failed: AtomicBool,
    has_lost_file: AtomicBool,
}

pub(super) struct Spool {
    /// The caller bounds what waits.
    jobs: mpsc::Sender<Job>,
    health: Arc<Health>,
    ended: oneshot::Receiver<()>,
}

impl Spool {
    pub(super) fn start(library: Arc<Library>) -> Result<Self, Problem> {
        let ((jobs, inbox), (end, ended), health) = (mpsc::channel(), oneshot::channel(), Arc::<Health>::default());
        let (title, file, reserve, gap) = Default::default();
        let mut writer = Writer {
            library,
            health: health.clone(),
            title,
            file,
            reserve,
            until: 0,
            largest: 0,
            gap,
            is_skipping: false,
        };
        let run = move || {
            loop {
                match inbox.recv_timeout(if writer.is_failing() { RETRY_PERIOD } else { Duration::MAX }) {
                    Ok(job) => writer.work(job),
                    Err(RecvTimeoutError::Timeout) => writer.retry(),
                    Err(RecvTimeoutError::Disconnected) => return drop(end),
                }
            }
        };
        let thread = std::thread::Builder::new().name("fw-record".into()).spawn(run);
        thread.map(|_| Self { jobs, health, ended }).map_err(|error| system_error("start a thread", error))
    }

    pub(super) fn begin(&self, node: &str, Take { label, preset }: Take, now: SystemTime) {
        let started = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        _ = self.jobs.send(Job::Begin(Title { node: node.into(), label, started, preset: preset.to_string() }));
    }

    pub(super) fn write(&self, block: Block) {
        self.health.waiting.fetch_add(block.length(), SeqCst);
        _ = self.jobs.send(Job::Write(block));
    }

    /// Bytes.
    pub(super) fn waiting(&self) -> u64 {
        self.health.waiting.load(SeqCst)
    }

    pub(super) fn is_ready(&self) -> bool {
        self.waiting() == 0 && !self.health.is_failing.load(SeqCst)
    }

    /// Whether a write has failed since this was last asked.
    pub(super) fn take_failure(&self) -> bool {
        self.health.has_failed.swap(false, SeqCst)
    }

    /// Whether the file has been deleted since this was last asked.
    pub(super) fn take_loss(&self) -> bool {
        self.health.has_lost_file.swap(false, SeqCst)
    }

    /// Waits until all is written.
    pub(super) async fn close(self) {
        drop(self.jobs);
        _ = self.ended.await;
    }
}

struct Open {
    file: File,
    path: PathBuf,
    /// Up to the end of its last whole block.
    length: u64,
}

struct Writer {
    library: Arc<Library>,
    health: Arc<Health>,
    title: Title,
    file: Option<Open>,
    reserve: Option<File>,
    /// The time of the last block that was written.
    until: u32,
    largest: u64,
    /// A note that the disk has not taken yet.
    gap: Option<Block>,
    is_skipping: bool,
}

fn explained(error: &io::Error) -> Problem {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            Problem::new(code::DISK_FULL, "The disk was full.", "Free some space, or lower the recordings' quota.")
        }
        _ => {
            let hint = "Check the disk, and that the recordings' folder can be written to.";
            Problem::new(
                code::FILE_ERROR,
                format!("The disk failed: {}.", error.to_string().trim_end_matches('.')),
                hint,
            )
        }
    }
}

impl Writer {
    fn is_failing(&self) -> bool {
        self.health.is_failing.load(SeqCst)
    }

    fn work(&mut self, job: Job) {
        let block = match job {
            Job::Begin(title) => return (self.title, self.file, self.until, self.gap) = (title, None, 0, None),
            Job::Write(block) => block,
        };
        self.largest = self.largest.max(block.length());
        self.is_skipping &= self.is_failing() || block.flags & flag::RESTART == 0;
        if block.flags & flag::END != 0 && self.file.is_some() {
            if let Err(error) = self.write_gap().and_then(|()| self.append(&block)) {
                tracing::warn!("The recording of {} could not be finished. {}", self.title.node, explained(&error));
            }
        } else if !self.is_skipping
            && let Err(error) = self.write_gap().and_then(|()| self.append(&block))
        {
            self.fail(&error);
        }
        if block.flags & flag::END != 0 {
            (self.file, self.gap) = (None, None);
        } else if self.file.as_ref().is_some_and(|open| open.path.try_exists().is_ok_and(|exists| !exists)) {
            (self.file, self.is_skipping) = (None, true);
            self.health.has_lost_file.store(true, SeqCst);
        }
        self.health.waiting.fetch_sub(block.length(), SeqCst);
    }

    fn append(&mut self, block: &Block) -> io::Result<()> {
        let open = match &mut self.file {
            Some(open) => open,
            absent => {
                let (file, path) = self.library.create(&self.title)?;
                self.reserve = self.library.occupy(RESERVE).ok();
                absent.insert(Open { length: file.metadata()?.len(), file, path })
            }
        };
        let is_worth_a_sync = !block.is_empty() || block.flags != 0;
        let written = open.file.write_all(&block.to_bytes());
        let written = written.and_then(|()| if is_worth_a_sync { open.file.sync_data() } else { Ok(()) });
        written.inspect_err(|_| _ = (open.file.set_len(open.length), open.file.seek(SeekFrom::Start(open.length))))?;
        (open.length, self.until) = (open.length + block.length(), block.until);
        self.library.count(block.length());
        Ok(())
    }

    fn write_gap(&mut self) -> io::Result<()> {
        let Some(gap) = self.gap.take() else { return Ok(()) };
        self.append(&gap).inspect_err(|_| self.gap = Some(gap))
    }

    fn fail(&mut self, error: &io::Error) {
        let problem = explained(error);
        tracing::warn!("The recording of {} has a gap. {problem} {}", self.title.node, problem.hint());
        let mut gap = Block::default();
        (gap.flags, gap.until) = (flag::NOTES, self.until);
        gap.push(self.until, &Message::Problem { problem, fatal: false });
        (self.gap, self.reserve, self.is_skipping) = (self.gap.take().or(Some(gap)), None, true);
        if self.file.is_some() {
            // A note that the disk does not take is kept, and `retry` writes it.
            _ = self.write_gap();
        }
        self.health.is_failing.store(true, SeqCst);
        self.health.has_failed.store(true, SeqCst);
    }

    fn retry(&mut self) {
        let has_room = self.library.occupy(ROOM + self.largest).is_ok();
        if has_room && self.write_gap().is_ok() {
            tracing::warn!("The disk takes the recording of {} again.", self.title.node);
            self.reserve = self.library.occupy(RESERVE).ok();
            self.health.is_failing.store(false, SeqCst);
        }
    }
}
