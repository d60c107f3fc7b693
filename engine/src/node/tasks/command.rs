//! Runs one command in the desktop's environment, until it exits, times out or is stopped.

use std::{
    io,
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
use framewire_protocol::TaskStage;
use framewire_sys::ProcessTree;

use super::{output::Collector, result::TaskResult};
use crate::{Problem, system_error};

const POLL_PERIOD: Duration = Duration::from_millis(10);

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

fn wait_for_exit(child: &mut Child, limit: Duration, stop: &AtomicBool) -> io::Result<(TaskStage, Option<i32>)> {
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
    let failed = |error| system_error("run the command", error);
    let pipes = collector.open_pipes().map_err(failed)?;
    let [stdout, stderr] = pipes.each_ref().map(|pipe| pipe.try_clone().map_err(failed));
    let mut command = shell(line, environment);
    command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?);
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    let mut tree = ProcessTree::spawn(&mut command).map_err(failed)?;
    // It keeps the pipes open.
    drop(command);
    let exit = wait_for_exit(&mut tree.root, limit, stop);
    if !matches!(exit, Ok((TaskStage::Finished, _))) {
        tree.kill();
    }
    let (stage, exit_code) = exit.map_err(failed)?;
    Ok(collector.finish(pipes, stage, exit_code))
}
