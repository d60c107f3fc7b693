//! One command in the desktop's environment, until it ends, runs out of time or is stopped.

use std::{
    io::{self, Read},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use framewire_capture::Environment;
use framewire_sys::ProcessTree;
use framewire_transport::{LONGEST_OUTPUT, TaskReport, TaskStage};
use parking_lot::{Condvar, Mutex};

use super::Done;
use crate::{Problem, system_error};

const LOOK_PERIOD: Duration = Duration::from_millis(10);
/// What is still in the pipes comes within this, where a program in the background keeps them open.
const LAST_WORDS: Duration = Duration::from_millis(150);

#[derive(Default)]
struct Output {
    /// Of stdout and stderr.
    streams: [Vec<u8>; 2],
    is_cut: bool,
    closed: usize,
    is_taken: bool,
}

#[derive(Default)]
struct Collector {
    output: Mutex<Output>,
    closed: Condvar,
}

impl Collector {
    /// It reads on after the command has ended, so that what that left running does not die writing.
    fn listen(self: &Arc<Self>, which: usize, mut pipe: impl Read + Send + 'static) -> io::Result<()> {
        let collector = self.clone();
        let listen = move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut output = collector.output.lock();
                if output.is_taken {
                    drop(output);
                    thread::sleep(LOOK_PERIOD);
                    continue;
                }
                let kept = length.min(LONGEST_OUTPUT - output.streams[which].len());
                output.streams[which].extend_from_slice(&buffer[..kept]);
                output.is_cut |= kept < length;
            }
            collector.output.lock().closed += 1;
            collector.closed.notify_all();
        };
        thread::Builder::new().name("fw-task-out".into()).spawn(listen).map(drop)
    }
}

#[cfg(unix)]
fn shell(line: &str, environment: &Environment) -> Command {
    let mut shell = environment
        .command(["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| Path::new(path).exists()).unwrap_or("/bin/sh"));
    shell.args(["-c", "--", line]);
    shell
}

#[cfg(windows)]
fn shell(line: &str, environment: &Environment) -> Command {
    let mut shell = environment.command("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut shell, format!("/D /S /C \"{line}\""));
    shell
}

/// As a shell would give it.
fn exit_code(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Some(128 + signal);
    }
    status.code()
}

fn follow(
    child: &mut Child,
    collector: &Arc<Collector>,
    limit: Duration,
    stop: &AtomicBool,
) -> io::Result<(TaskStage, Option<i32>)> {
    child.stdout.take().map_or(Ok(()), |pipe| collector.listen(0, pipe))?;
    child.stderr.take().map_or(Ok(()), |pipe| collector.listen(1, pipe))?;
    let start = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((TaskStage::Finished, exit_code(status)));
        } else if stop.load(SeqCst) {
            return Ok((TaskStage::Stopped, None));
        } else if start.elapsed() >= limit {
            return Ok((TaskStage::TimedOut, None));
        }
        thread::sleep(LOOK_PERIOD.min(start.elapsed() / 4 + Duration::from_micros(500)));
    }
}

pub(super) fn run(
    line: &str,
    folder: Option<&Path>,
    environment: &Environment,
    limit: Duration,
    stop: &AtomicBool,
) -> Result<Done, Problem> {
    let mut command = shell(line, environment);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    folder.into_iter().for_each(|folder| _ = command.current_dir(folder));
    let failed = |error| system_error("run the command", error);
    let (mut tree, collector) = (ProcessTree::spawn(&mut command).map_err(failed)?, Arc::<Collector>::default());
    let ending = follow(&mut tree.root, &collector, limit, stop);
    if !matches!(ending, Ok((TaskStage::Finished, _))) {
        tree.kill();
    }
    let ((stage, exit_code), mut output) = (ending.map_err(failed)?, collector.output.lock());
    collector.closed.wait_while_for(&mut output, |output| output.closed < 2, LAST_WORDS);
    output.is_taken = true;
    let [mut out, mut errors] = std::mem::take(&mut output.streams);
    output.is_cut |= out.len() + errors.len() > LONGEST_OUTPUT;
    // Each is sure of half, so that a flood of one does not hide the other.
    errors.truncate((LONGEST_OUTPUT - out.len()).max(LONGEST_OUTPUT / 2));
    out.truncate(LONGEST_OUTPUT - errors.len());
    let report = TaskReport {
        stage,
        exit_code,
        is_cut: output.is_cut,
        errors_length: errors.len() as u64,
        ..TaskReport::default()
    };
    Ok((report, [out, errors].concat().into()))
}
