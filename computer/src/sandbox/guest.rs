//! The process in a sandbox: a node with a virtual desktop. It has no token, and reaches viewers through the supervisor.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::{fd::AsFd, unix::net::UnixStream},
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
};

use framewire_engine::{
    Activity, Grant, Node, NodeEvent, NodeOptions, Problem, Proxy, Source, TaskKind, VirtualDesktopOptions, code,
    system_error,
};
use rustix::process::{self, DumpableBehavior, Resource, Rlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    control::{ControlSocket, Report, Request},
    programs,
    spec::{HOME, Job, MAX_PROCESSES, RUNTIME_FOLDER},
};
use crate::settings::Settings;

const BROWSER_FOLDERS: [&str; 9] = [
    ".config/chromium",
    ".config/google-chrome",
    ".config/microsoft-edge",
    ".config/mozilla",
    ".mozilla",
    ".cache/chromium",
    ".cache/google-chrome",
    ".cache/microsoft-edge",
    ".cache/mozilla",
];
/// In bytes, of a command and of its output. Even escaped, both fit into a report.
const MAX_TEXT_LENGTH: usize = 1000;

/// Takes the socket from stdin, where the computer's programs can neither inherit it nor take it by tracing this process.
fn protect() -> io::Result<std::os::fd::OwnedFd> {
    // When memory runs out, these go before the keeper and fuse2fs.
    fs::write("/proc/self/oom_score_adj", "500")?;
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let most = process::getrlimit(Resource::Nproc).maximum.map_or(MAX_PROCESSES, |most| most.min(MAX_PROCESSES));
    process::setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })?;
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(socket)
}

pub(super) fn run(job: Job) -> Result<(), Problem> {
    let socket = protect().map_err(|error| system_error("set up the sandbox", error))?;
    // e2fsck makes this again at each check.
    _ = fs::remove_dir(Path::new(HOME).join("lost+found"));
    let settings = match job {
        Job::Check => return Ok(()),
        Job::ResetBrowser => {
            let failed = |error| Problem::new(code::FILE_ERROR, format!("A folder cannot be removed: {error}."), "");
            return reset_browser().map_err(failed);
        }
        Job::Desktop(settings) => settings,
    };
    framewire_engine::tune_allocator();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| system_error("start a runtime", error))?;
    let outcome = runtime.block_on(async {
        let socket = ControlSocket::new(socket).map_err(|error| system_error("reach the supervisor", error))?;
        share(&settings, Arc::new(socket)).await
    });
    runtime.shutdown_background();
    outcome
}

fn reset_browser() -> io::Result<()> {
    for folder in BROWSER_FOLDERS {
        Command::new("chmod").args(["-Rf", "u+rwX", folder]).status()?;
        match fs::remove_dir_all(Path::new(HOME).join(folder)) {
            Err(error) if ![io::ErrorKind::NotFound, io::ErrorKind::NotADirectory].contains(&error.kind()) => {
                return Err(error);
            }
            _ => {}
        }
    }
    Ok(())
}

fn environment() -> Vec<(OsString, OsString)> {
    let language = std::env::var("LANG").ok().filter(|name| name.to_lowercase().replace('-', "").ends_with("utf8"));
    let variables = [
        ("HOME", HOME.into()),
        ("USER", "agent".into()),
        ("LOGNAME", "agent".into()),
        ("SHELL", "/bin/bash".into()),
        ("LANG", language.unwrap_or("C.UTF-8".into())),
        ("PATH", format!("/usr/local/bin:/usr/bin:/bin:/usr/games:{HOME}/.local/bin")),
        ("XDG_RUNTIME_DIR", RUNTIME_FOLDER.into()),
        ("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={RUNTIME_FOLDER}/bus")),
    ];
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// It ends with the sandbox.
fn start_session_bus(environment: &[(OsString, OsString)], source: &Source) -> io::Result<()> {
    let mut command = Command::new("dbus-daemon");
    command.args(["--session", "--nofork", "--print-address", &format!("--address=unix:path={RUNTIME_FOLDER}/bus")]);
    command.env_clear().envs(environment.iter().cloned()).envs(source.environment().iter().cloned());
    let (reader, writer) = io::pipe()?;
    command.stdout(writer).stderr(Stdio::null()).spawn()?;
    drop(command);
    let mut output = BufReader::new(reader);
    output.read_line(&mut String::new())?;
    // The services that it starts write there too.
    std::thread::Builder::new().spawn(move || io::copy(&mut output, &mut io::sink())).map(drop)
}

fn disk_report() -> Report {
    let used = rustix::fs::statvfs(HOME).map(|disk| disk.f_blocks.saturating_sub(disk.f_bfree) * disk.f_frsize);
    Report::Disk(used.unwrap_or_default())
}

fn command_report(node: &Node, Activity { number, by, subject, stage, exit_code, .. }: Activity) -> Report {
    let output = if stage.is_over() { node.command_output(number) } else { Vec::new() };
    let output = String::from_utf8_lossy(&output[output.len().saturating_sub(MAX_TEXT_LENGTH)..]).into();
    let command = subject[..subject.floor_char_boundary(MAX_TEXT_LENGTH)].into();
    Report::Command { number, by: by.name, command, stage: stage.to_string(), exit_code, output }
}

fn report_of(node: &Node, event: NodeEvent) -> Option<Report> {
    match event {
        NodeEvent::ControlTaken(holder) => Some(Report::Holder(Some(holder.id))),
        NodeEvent::ControlEnded(_) => Some(Report::Holder(None)),
        NodeEvent::Activity(activity) if activity.kind == TaskKind::Run => Some(command_report(node, activity)),
        _ => None,
    }
}

fn open_stream(socket: &ControlSocket, report: &Report) -> io::Result<tokio::net::UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    socket.report(report, Some(theirs.as_fd()))?;
    ours.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(ours)
}

/// The supervisor keeps the skills, where the agent cannot write.
async fn deliver(socket: Arc<ControlSocket>, package: Vec<u8>) -> Result<(), Problem> {
    let mut cause = String::new();
    let exchange = async {
        let mut stream = open_stream(&socket, &Report::Demonstration)?;
        stream.write_all(&package).await?;
        stream.shutdown().await?;
        stream.read_to_string(&mut cause).await
    };
    match exchange.await.map_err(|error| system_error("reach the supervisor", error))? {
        0 => Ok(()),
        _ => Err(Problem::new(code::STORAGE_ERROR, cause, "Tell the supervisor's operator.")),
    }
}

async fn share(settings: &Settings, socket: Arc<ControlSocket>) -> Result<(), Problem> {
    let allow = settings.allow;
    let mut desktop = VirtualDesktopOptions::default();
    desktop.monitors = vec![settings.size];
    desktop.environment = environment();
    desktop.is_resizable = allow.resize;
    desktop.has_opengl = false;
    if !allow.terminal && allow.exec != Grant::Always {
        // In place of a terminal.
        desktop.command = vec!["true".into()];
    }
    let source = Source::virtual_desktop_with(desktop)?;
    // Programs do without one.
    _ = start_session_bus(&environment(), &source);

    let mut options = NodeOptions::default();
    options.allow = allow;
    options.folder = Some(HOME.into());
    options.environment = environment();
    let connector = socket.clone();
    let link = Proxy::configure_node(&mut options, move || open_stream(&connector, &Report::Connect))?;
    let sender = socket.clone();
    let teacher = framewire_agent::teach::remote_teacher(move |package| Box::pin(deliver(sender.clone(), package)));
    _ = socket.report(&disk_report(), None);
    let mut node = tokio::select! {
        node = Node::start_with(source.clone(), link, options, Some(teacher)) => node?,
        () = async { while socket.receive().await.is_some() {} } => return Ok(()),
    };
    let outcome = loop {
        let report = tokio::select! {
            // An agent can have a command's result before its end is reported, and then ask for sleep or for the history.
            biased;
            event = node.next_event() => match event {
                Ok(event) => report_of(&node, event),
                Err(problem) => break Err(problem),
            },
            request = socket.receive() => match request {
                Some((packet, _)) if packet == [Request::Flush as u8] => Some(Report::Flushed),
                Some(_) => Some(disk_report()),
                None => break Ok(()),
            },
        };
        if let Some(report) = report {
            _ = socket.report(&report, None);
        }
    };
    // First, since a node that stops kills its commands.
    programs::end_all(&source);
    node.stop().await;
    _ = socket.report(&disk_report(), None);
    outcome
}
