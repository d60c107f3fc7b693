//! Runs one command in the desktop's environment, until it exits, times out or is stopped.

use std::{
    io::{self, Read},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use framewire_capture::Environment;
use framewire_protocol::{MAX_OUTPUT_LENGTH, TaskReport, TaskStage};
use framewire_sys::ProcessTree;
use parking_lot::{Condvar, Mutex};

use super::result::TaskResult;
use crate::{
    Problem,
    node::{journal::Journal, secrets::Secrets},
    system_error,
};

const POLL_PERIOD: Duration = Duration::from_millis(10);
/// How long to wait for the rest of the output, if a background program keeps the pipes open.
const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_millis(150);

#[derive(Default)]
struct Output {
    /// Stdout and stderr.
    streams: [Vec<u8>; 2],
    is_cut: bool,
    closed: usize,
    is_taken: bool,
}

/// Gathers one command's output.
pub(super) struct Collector {
    /// The number of the command's task.
    number: u64,
    journal: Arc<Journal>,
    secrets: Arc<Secrets>,
    output: Mutex<Output>,
    closed: Condvar,
}

impl Collector {
    pub(super) fn new(number: u64, journal: Arc<Journal>, secrets: Arc<Secrets>) -> Self {
        Self { number, journal, secrets, output: Mutex::default(), closed: Condvar::new() }
    }

    /// The result of a command that still runs.
    pub(super) fn so_far(&self) -> TaskResult {
        let output = self.output.lock();
        self.result(output.streams.clone(), output.is_cut, TaskStage::Running, None)
    }

    /// Frees the output. A program that the command left running keeps the collector.
    pub(super) fn release(&self) {
        self.output.lock().streams = Default::default();
    }

    fn result(&self, streams: [Vec<u8>; 2], is_cut: bool, stage: TaskStage, exit_code: Option<i32>) -> TaskResult {
        let [mut out, mut errors] = streams.map(|stream| self.secrets.redact_bytes(stream));
        let is_cut = is_cut || out.len() + errors.len() > MAX_OUTPUT_LENGTH;
        // Each stream is guaranteed half of the limit, so that a flood on one does not hide the other.
        errors.truncate(MAX_OUTPUT_LENGTH.saturating_sub(out.len()).max(MAX_OUTPUT_LENGTH / 2));
        out.truncate(MAX_OUTPUT_LENGTH - errors.len());
        let report =
            TaskReport { stage, exit_code, is_cut, errors_length: errors.len() as u64, ..TaskReport::default() };
        TaskResult { report, data: [out, errors].concat().into() }
    }

    /// Keeps reading after the command has ended, so that programs which it left running do not die on a write.
    fn collect(self: &Arc<Self>, stream: usize, mut pipe: impl Read + Send + 'static) -> io::Result<()> {
        let collector = self.clone();
        let collect = move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut output = collector.output.lock();
                if output.is_taken {
                    drop(output);
                    thread::sleep(POLL_PERIOD);
                    continue;
                }
                let kept = length.min(MAX_OUTPUT_LENGTH - output.streams[stream].len());
                output.streams[stream].extend_from_slice(&buffer[..kept]);
                output.is_cut |= kept < length;
                collector.journal.outputs.append(collector.number, &buffer[..length]);
            }
            collector.output.lock().closed += 1;
            collector.closed.notify_all();
        };
        thread::Builder::new().name("fw-task-out".into()).spawn(collect).map(drop)
    }
}

#[cfg(unix)]
fn shell(line: &str, environment: &Environment) -> Command {
    let mut shell = environment.command(
        ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| PathBuf::from(path).exists()).unwrap_or("/bin/sh"),
    );
    shell.args(["-c", "--", line]);
    shell
}

#[cfg(windows)]
fn shell(line: &str, environment: &Environment) -> Command {
    let mut shell = environment.command("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut shell, format!("/D /S /C \"{line}\""));
    shell
}

/// The exit code as a shell reports it.
fn exit_code(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Some(128 + signal);
    }
    status.code()
}

fn wait_for_exit(
    child: &mut Child,
    collector: &Arc<Collector>,
    limit: Duration,
    stop: &AtomicBool,
) -> io::Result<(TaskStage, Option<i32>)> {
    if let Some(pipe) = child.stdout.take() {
        collector.collect(0, pipe)?;
    }
    if let Some(pipe) = child.stderr.take() {
        collector.collect(1, pipe)?;
    }
    let start = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((TaskStage::Finished, exit_code(status)));
        } else if stop.load(SeqCst) {
            return Ok((TaskStage::Stopped, None));
        } else if start.elapsed() >= limit {
            return Ok((TaskStage::TimedOut, None));
        }
        thread::sleep(POLL_PERIOD.min(start.elapsed() / 4 + Duration::from_micros(500)));
    }
}

/// `cwd` may be empty, absolute, or relative to the shared `folder`.
pub(super) fn working_folder(folder: Option<PathBuf>, session: &str, cwd: &str) -> Result<Option<PathBuf>, Problem> {
    if cwd.is_empty() && session.is_empty() {
        return Ok(folder);
    }
    let base = folder.unwrap_or(".".into()).join(framewire_protocol::session_folder(session));
    std::fs::create_dir_all(&base).map_err(|error| {
        Problem::new(
            crate::code::FILE_ERROR,
            format!("The session's folder cannot be made: {error}."),
            "Make room for it.",
        )
    })?;
    let path = base.join(cwd);
    let missing =
        || Problem::invalid(format!("{cwd:?} is not a folder."), "Give a whole path, or one from the shared folder.");
    path.is_dir().then_some(Some(path)).ok_or_else(missing)
}

pub(super) fn run(
    line: &str,
    folder: Option<PathBuf>,
    environment: &Environment,
    limit: Duration,
    collector: &Arc<Collector>,
    stop: &AtomicBool,
) -> Result<TaskResult, Problem> {
    let mut command = shell(line, environment);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    let failed = |error| system_error("run the command", error);
    let mut tree = ProcessTree::spawn(&mut command).map_err(failed)?;
    let exit = wait_for_exit(&mut tree.root, collector, limit, stop);
    if !matches!(exit, Ok((TaskStage::Finished, _))) {
        tree.kill();
    }
    let (stage, exit_code) = exit.map_err(failed)?;
    let mut output = collector.output.lock();
    collector.closed.wait_while_for(&mut output, |output| output.closed < 2, PIPE_DRAIN_TIMEOUT);
    output.is_taken = true;
    // Not taken out, since a poll may come before the task's end is handled.
    Ok(collector.result(output.streams.clone(), output.is_cut, stage, exit_code))
}
