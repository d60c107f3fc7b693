//! The supervisor's side of a sandbox.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use framewire_engine::{Problem, code, system_error};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdin, Command},
    task::JoinHandle,
};

use super::{
    cgroup::{Cgroup, Cgroups},
    control::{self, ControlSocket, Report, Request},
    spec::{Job, NetworkAccess, Role, Spec},
};
use crate::{
    error::blocking,
    home::{Home, search_path},
    record::Definition,
    settings::Settings,
};

/// Each with its Debian package. The last two are for the network.
const PROGRAMS: [(&str, &str); 8] = [
    ("bwrap", "bubblewrap"),
    ("fuse2fs", "fuse2fs"),
    ("mke2fs", "e2fsprogs"),
    ("Xvfb", "xvfb"),
    ("openbox", "openbox"),
    ("xterm", "xterm"),
    ("slirp4netns", "slirp4netns"),
    ("ip", "iproute2"),
];
const ISOLATION_HINT: &str = "It needs user namespaces, /dev/fuse and /dev/net/tun. On Ubuntu: sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0. In a container, pass both devices, and allow namespaces and mounts.";
const MAX_LOG_LENGTH: usize = 2000;

fn find_program(name: &Path) -> Option<PathBuf> {
    let mut candidates = std::env::split_paths(&search_path()).map(|folder| folder.join(name)).collect::<Vec<_>>();
    if name.components().count() > 1 {
        candidates = vec![name.into()];
    }
    candidates.into_iter().find(|path| path.is_file())?.canonicalize().ok()
}

fn unavailable(cause: impl std::fmt::Display, hint: impl Into<String>) -> Problem {
    Problem::new(code::ISOLATION_UNAVAILABLE, format!("Computers cannot be isolated here: {cause}."), hint)
}

pub(crate) struct Launcher {
    program: PathBuf,
    plugin_list: PathBuf,
    /// `None` gives no computer a network.
    network: Option<NetworkAccess>,
    cgroups: Cgroups,
}

/// A running computer. If this is dropped, or the supervisor is killed, the computer ends by itself.
pub(crate) struct Sandbox {
    keeper: Child,
    /// Each byte renews the lease, and its end stops the computer.
    keepalive: Option<ChildStdin>,
    socket: ControlSocket,
    log: JoinHandle<String>,
    cgroup: Cgroup,
}

/// Returns the end of what was written. The computer's programs write here too, without a limit.
async fn read_log(mut stderr: ChildStderr) -> String {
    let (mut log, mut part) = (Vec::new(), vec![0; MAX_LOG_LENGTH]);
    while let Ok(length @ 1..) = stderr.read(&mut part).await {
        log.extend_from_slice(&part[..length]);
        log.drain(..log.len().saturating_sub(MAX_LOG_LENGTH));
        if length == part.len() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    let text = String::from_utf8_lossy(&log);
    let last_lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).rev().take(3).collect();
    framewire_command::printable(&last_lines.into_iter().rev().collect::<Vec<_>>().join("; "))
}

impl Launcher {
    /// Makes one sandbox, to see that it can.
    pub(crate) async fn new(program: &Path, root: &Path, network: Option<NetworkAccess>) -> Result<Self, Problem> {
        let needed = &PROGRAMS[..PROGRAMS.len() - if network.is_some() { 0 } else { 2 }];
        let (programs, packages): (Vec<_>, Vec<_>) =
            needed.iter().copied().filter(|(name, _)| find_program(name.as_ref()).is_none()).unzip();
        if !programs.is_empty() {
            let hint = format!("On Debian or Ubuntu: apt install {}", packages.join(" "));
            return Err(unavailable(format_args!("{} cannot be found", programs.join(", ")), hint));
        }
        let program = find_program(program)
            .ok_or_else(|| unavailable(format_args!("{} cannot be found", program.display()), "Install framewire."))?;
        let launcher = Self { program, plugin_list: root.join("gstreamer.bin"), network, cgroups: Cgroups::find() };

        let trial = Definition::new("trial", Settings { quota: 10_000_000, ..Settings::default() });
        let folder = tempfile::tempdir_in(root).map_err(|error| system_error("make a temporary folder", error))?;
        let (path, quota) = (folder.path().to_owned(), trial.settings.quota);
        let home =
            blocking(move || Home::lock(&path).and_then(|home| home.create_if_missing(quota).map(|()| home))).await?;
        let sandbox = launcher
            .launch(&trial, &home, Job::Check, None)
            .await
            .map_err(|error| unavailable(error, ISOLATION_HINT))?;
        sandbox.stop(|_| {}).await.map_err(|cause| unavailable(cause.trim_end_matches('.'), ISOLATION_HINT))?;
        // Without the list, a computer's first video only starts later.
        _ = launcher.scan_plugins();
        Ok(launcher)
    }

    pub(crate) fn limits_memory(&self) -> bool {
        self.cgroups.are_available()
    }

    fn helper(&self, role: &Role) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(role.arguments()?).env_clear().env("PATH", search_path());
        command.envs(["LANG", "TZ"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // A process group of its own spares it the terminal's Ctrl-C.
        command.process_group(0);
        Ok(command)
    }

    fn scan_plugins(&self) -> io::Result<()> {
        let mut command = self.helper(&Role::PluginScan)?;
        command.env("GST_REGISTRY", &self.plugin_list).env("HOME", "/nonexistent");
        let mut scan =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        tokio::spawn(async move { scan.wait().await });
        Ok(())
    }

    pub(crate) async fn launch(
        &self,
        computer: &Definition,
        home: &Home,
        job: Job,
        lease: Option<Duration>,
    ) -> io::Result<Sandbox> {
        let spec = Spec {
            name: computer.name.clone(),
            image: home.image(),
            program: self.program.clone(),
            plugin_list: self.plugin_list.clone(),
            network: self.network.clone().filter(|_| computer.settings.has_network),
            lease,
            job,
        };
        let (ours, theirs) = control::pair()?;
        let mut command = self.helper(&Role::Keeper(spec))?;
        let mut keeper = command.stdin(Stdio::piped()).stdout(theirs).stderr(Stdio::piped()).spawn()?;
        let (keepalive, Some(stderr), Some(pid)) = (keeper.stdin.take(), keeper.stderr.take(), keeper.id()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let cgroup = self.cgroups.confine(&computer.key(), pid, computer.settings.memory)?;
        let mut sandbox = Sandbox {
            keeper,
            keepalive,
            socket: ControlSocket::new(ours)?,
            log: tokio::spawn(read_log(stderr)),
            cgroup,
        };
        // The keeper starts nothing until it has the home's lock, which it gets once it is in its cgroup.
        sandbox.socket.report(&Report::Connect, Some(home.lock_descriptor()))?;
        sandbox.renew_lease().await;
        Ok(sandbox)
    }
}

pub(crate) type ReportWithStream = (Report, Option<tokio::net::UnixStream>);

fn to_stream(descriptor: OwnedFd) -> io::Result<tokio::net::UnixStream> {
    let stream = UnixStream::from(descriptor);
    stream.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(stream)
}

impl Sandbox {
    /// `None` once the guest has ended. It is cancel safe.
    pub(crate) async fn next_report(&self) -> Option<ReportWithStream> {
        let (packet, attachment) = self.socket.receive().await?;
        Some((serde_json::from_slice(&packet).ok()?, attachment.and_then(|descriptor| to_stream(descriptor).ok())))
    }

    pub(crate) fn request(&self, request: Request) {
        self.socket.request(request);
    }

    pub(crate) async fn renew_lease(&mut self) {
        // A keeper that has ended is noticed through the socket.
        if let Some(keepalive) = &mut self.keepalive {
            _ = keepalive.write_all(b".").await;
        }
    }

    /// Has the programs end, and returns once no process is left and the home is unmounted. The error is the cause of an
    /// end that was not orderly.
    pub(crate) async fn stop(mut self, mut on_report: impl FnMut(ReportWithStream)) -> Result<(), String> {
        self.socket.close_for_writing();
        drop(self.keepalive.take());
        while let Some(report) = self.next_report().await {
            on_report(report);
        }
        let Self { mut keeper, log, cgroup, .. } = self;
        let status = keeper.wait().await.map_err(|error| error.to_string())?;
        let log = log.await.unwrap_or_default();
        drop(cgroup);
        if status.success() { Ok(()) } else { Err(if log.is_empty() { status.to_string() } else { log }) }
    }
}
