//! The thread that writes one node's files, so that no other thread blocks on the disk.
//!
//! After a failed write, the thread truncates the file to its last whole block, appends a note with the reason, and
//! drops all blocks until the disk has space and the muxer restarts.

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

use framewire_protocol::{Message, Problem, code, system_error};
use tokio::sync::oneshot;

use crate::{
    format::{Block, Title, flag},
    muxer::RecordingParams,
};

const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// Reserved on the disk, and freed after a failure to make space for the note that explains the gap.
const RESERVE_BYTES: u64 = 8 << 10;
/// The disk counts as recovered once it has this much space, in addition to the largest block so far.
const RECOVERY_BYTES: u64 = 1 << 20;

/// Where a [`FileWriter`] puts its files. Every method is called on the writer's thread, and may block.
pub trait Destination: Send + Sync {
    /// Creates a file, and writes [`Title::opening`] to it. If the path later disappears, the writer reports a
    /// deletion.
    fn create(&self, title: &Title) -> io::Result<(File, PathBuf)>;

    /// Occupies this much space on the same disk, until the returned file is dropped.
    fn reserve(&self, bytes: u64) -> io::Result<File>;

    /// Reports a block that was written, for a quota.
    fn on_written(&self, bytes: u64);
}

enum Job {
    Begin(Title),
    Write(Block),
}

#[derive(Default)]
struct WriterStatus {
    /// Sent to the thread and not yet written.
    queued_bytes: AtomicU64,
    is_failing: AtomicBool,
    has_failed: AtomicBool,
    is_file_deleted: AtomicBool,
}

/// The handle of a writer thread.
pub struct FileWriter {
    /// Unbounded: the caller halts the muxer when `queued_bytes` grows too large.
    jobs: mpsc::Sender<Job>,
    status: Arc<WriterStatus>,
    ended: oneshot::Receiver<()>,
}

impl FileWriter {
    pub fn start(destination: Arc<dyn Destination>) -> Result<Self, Problem> {
        let (jobs, receiver) = mpsc::channel();
        let (end, ended) = oneshot::channel();
        let status = Arc::<WriterStatus>::default();
        let mut writer = WriterThread {
            destination,
            status: status.clone(),
            title: Title::default(),
            file: None,
            reserve: None,
            until: 0,
            largest_block: 0,
            gap: None,
            is_skipping: false,
        };
        let run = move || {
            loop {
                match receiver.recv_timeout(if writer.is_failing() { RETRY_PERIOD } else { Duration::MAX }) {
                    Ok(job) => writer.handle(job),
                    Err(RecvTimeoutError::Timeout) => writer.retry(),
                    Err(RecvTimeoutError::Disconnected) => return drop(end),
                }
            }
        };
        let thread = std::thread::Builder::new().name("fw-record".into()).spawn(run);
        thread.map(|_| Self { jobs, status, ended }).map_err(|error| system_error("start a thread", error))
    }

    pub fn begin(&self, node: &str, RecordingParams { label, preset }: RecordingParams, now: SystemTime) {
        let started = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        _ = self.jobs.send(Job::Begin(Title { node: node.into(), label, started, preset: preset.to_string() }));
    }

    pub fn write(&self, block: Block) {
        self.status.queued_bytes.fetch_add(block.length(), SeqCst);
        _ = self.jobs.send(Job::Write(block));
    }

    /// The bytes that are not yet written.
    pub fn queued_bytes(&self) -> u64 {
        self.status.queued_bytes.load(SeqCst)
    }

    pub fn is_ready(&self) -> bool {
        self.queued_bytes() == 0 && !self.status.is_failing.load(SeqCst)
    }

    /// Whether a write has failed since the last call.
    pub fn take_failure(&self) -> bool {
        self.status.has_failed.swap(false, SeqCst)
    }

    /// Whether the file has been deleted since the last call.
    pub fn take_deletion(&self) -> bool {
        self.status.is_file_deleted.swap(false, SeqCst)
    }

    /// Waits until all is written.
    pub async fn close(self) {
        drop(self.jobs);
        _ = self.ended.await;
    }
}

struct OpenFile {
    file: File,
    path: PathBuf,
    /// Up to the end of its last whole block.
    length: u64,
}

struct WriterThread {
    destination: Arc<dyn Destination>,
    status: Arc<WriterStatus>,
    title: Title,
    file: Option<OpenFile>,
    reserve: Option<File>,
    /// The time of the last block that was written.
    until: u32,
    largest_block: u64,
    /// The note about a gap, while it could not be written.
    gap: Option<Block>,
    is_skipping: bool,
}

fn disk_problem(error: &io::Error) -> Problem {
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

impl WriterThread {
    fn is_failing(&self) -> bool {
        self.status.is_failing.load(SeqCst)
    }

    fn handle(&mut self, job: Job) {
        match job {
            Job::Begin(title) => {
                self.title = title;
                self.file = None;
                self.until = 0;
                self.gap = None;
            }
            Job::Write(block) => self.write(block),
        }
    }

    fn write(&mut self, block: Block) {
        self.largest_block = self.largest_block.max(block.length());
        if block.flags & flag::RESTART != 0 && !self.is_failing() {
            self.is_skipping = false;
        }
        if block.flags & flag::END != 0 && self.file.is_some() {
            if let Err(error) = self.write_gap().and_then(|()| self.append(&block)) {
                tracing::warn!("The recording of {} could not be finished. {}", self.title.node, disk_problem(&error));
            }
        } else if !self.is_skipping
            && let Err(error) = self.write_gap().and_then(|()| self.append(&block))
        {
            self.fail(&error);
        }
        if block.flags & flag::END != 0 {
            self.file = None;
            self.gap = None;
        } else if self.file.as_ref().is_some_and(|open| open.path.try_exists().is_ok_and(|exists| !exists)) {
            self.file = None;
            self.is_skipping = true;
            self.status.is_file_deleted.store(true, SeqCst);
        }
        self.status.queued_bytes.fetch_sub(block.length(), SeqCst);
    }

    fn append(&mut self, block: &Block) -> io::Result<()> {
        let open = match &mut self.file {
            Some(open) => open,
            absent => {
                let (file, path) = self.destination.create(&self.title)?;
                self.reserve = self.destination.reserve(RESERVE_BYTES).ok();
                absent.insert(OpenFile { length: file.metadata()?.len(), file, path })
            }
        };
        let needs_sync = !block.is_empty() || block.flags != 0;
        let written = open.file.write_all(&block.to_bytes());
        let written = written.and_then(|()| if needs_sync { open.file.sync_data() } else { Ok(()) });
        if let Err(error) = written {
            // Best effort: a reader skips a partial block that stays.
            _ = open.file.set_len(open.length);
            _ = open.file.seek(SeekFrom::Start(open.length));
            return Err(error);
        }
        open.length += block.length();
        self.until = block.until;
        self.destination.on_written(block.length());
        Ok(())
    }

    fn write_gap(&mut self) -> io::Result<()> {
        let Some(gap) = self.gap.take() else { return Ok(()) };
        let result = self.append(&gap);
        if result.is_err() {
            self.gap = Some(gap);
        }
        result
    }

    fn fail(&mut self, error: &io::Error) {
        let problem = disk_problem(error);
        tracing::warn!("The recording of {} has a gap. {problem} {}", self.title.node, problem.hint());
        let mut gap = Block::new(flag::NOTES, self.until);
        gap.push(self.until, &Message::Problem { problem, fatal: false });
        self.gap.get_or_insert(gap);
        self.reserve = None;
        self.is_skipping = true;
        if self.file.is_some() {
            // If this fails too, the note is kept for `retry`.
            _ = self.write_gap();
        }
        self.status.is_failing.store(true, SeqCst);
        self.status.has_failed.store(true, SeqCst);
    }

    fn retry(&mut self) {
        let has_space = self.destination.reserve(RECOVERY_BYTES + self.largest_block).is_ok();
        if has_space && self.write_gap().is_ok() {
            tracing::warn!("The disk takes the recording of {} again.", self.title.node);
            self.reserve = self.destination.reserve(RESERVE_BYTES).ok();
            self.status.is_failing.store(false, SeqCst);
        }
    }
}
