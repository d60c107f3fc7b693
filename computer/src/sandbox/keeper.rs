//! The process that mounts a computer's home, connects its network, and runs its sandbox.
//!
//! Its stdin is the supervisor's keepalive, and its stdout the guest's socket. It runs as root of a user namespace, and
//! outside that as the supervisor's user, or in place of the real root as `nobody`.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::{MetadataExt, PermissionsExt, fchown},
    },
    path::Path,
    process::{Child, Command},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use framewire_sys::{namespaces, terminate_on_thread_exit};
use rustix::{
    mount::{self, MountFlags, MountPropagationFlags, UnmountFlags},
    process::{self, DumpableBehavior, Gid, Pid, Signal, Uid},
};

use super::{
    bubblewrap::{self, STAGED_HOME, STAGED_PLUGIN_LIST, STAGED_PROGRAM, STAGING},
    control, network,
    spec::{BROWSER_TIME, SAVE_TIME, Spec},
};

const NOBODY: u32 = 65534;
const STAGED_IMAGE: &str = "/tmp/home.img";
const MOUNT_TIMEOUT: Duration = Duration::from_secs(30);
/// The guest's own, beyond the time that it gives its programs.
const EXIT_TIME: Duration = Duration::from_secs(5);

fn failed<E: Display>(step: &'static str) -> impl Fn(E) -> String {
    move |error| format!("{step} failed: {error}")
}

enum Event {
    Renewed,
    /// The supervisor wants the computer to stop, or is gone.
    Released,
    Ended(io::Result<std::process::ExitStatus>),
}

/// Makes this process root of new user and mount namespaces.
fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    namespaces::unshare_mounts(true)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("0 {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("0 {group} 1"))
}

/// Without this, the computer's user would be the owner of the host's system files.
fn become_nobody() -> io::Result<()> {
    let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
    rustix::thread::set_thread_groups(&[])?;
    rustix::thread::set_thread_res_gid(group, group, group)?;
    rustix::thread::set_thread_res_uid(user, user, user)?;
    // Only then does it own its files in /proc.
    Ok(process::set_dumpable_behavior(DumpableBehavior::Dumpable)?)
}

/// Puts all that the sandbox needs into a private folder, which `nobody` can reach too.
fn stage(spec: &Spec, is_root: bool) -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
    // The new folder may hide their paths.
    let (image, program, plugin_list) =
        (File::open(&spec.image)?, File::open(&spec.program)?, fs::read(&spec.plugin_list));
    if is_root {
        fchown(&image, Some(NOBODY), Some(NOBODY))?;
    }
    rustix::process::umask(0o022.into());
    mount::mount("tmpfs", STAGING, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755")?;
    for (file, target) in [(&image, STAGED_IMAGE), (&program, STAGED_PROGRAM)] {
        File::create(target)?;
        mount::mount_bind(format!("/proc/self/fd/{}", file.as_raw_fd()), target)?;
    }
    fs::create_dir(STAGED_HOME)?;
    fs::write(STAGED_PLUGIN_LIST, plugin_list.unwrap_or_default())?;
    bubblewrap::stage(spec)?;
    std::env::set_current_dir(STAGING)
}

fn start_fuse(lock: OwnedFd) -> io::Result<Child> {
    let mut command = Command::new("fuse2fs");
    // The kernel checks the permissions, as on any other file system.
    command.args(["-f", "-o", "fakeroot,default_permissions,big_writes", STAGED_IMAGE, STAGED_HOME]);
    terminate_on_thread_exit(&mut command).stdin(lock).stdout(io::stderr()).spawn()
}

fn await_mount(fuse: &mut Child) -> io::Result<()> {
    let deadline = Instant::now() + MOUNT_TIMEOUT;
    while fs::metadata(STAGED_HOME)?.dev() == fs::metadata(STAGING)?.dev() {
        if fuse.try_wait()?.is_some() || Instant::now() > deadline {
            return Err(io::Error::other("fuse2fs has not mounted it"));
        }
        thread::sleep(Duration::from_millis(2));
    }
    // The agent may have locked itself out.
    let mode = fs::metadata(STAGED_HOME)?.mode();
    fs::set_permissions(STAGED_HOME, fs::Permissions::from_mode(mode | 0o700))
}

/// Waits for the sandbox's end, and kills it if that is overdue.
fn supervise(mut sandbox: Child, lease: Option<Duration>) -> Result<(), String> {
    let (sender, events) = mpsc::channel();
    let (pid, endings) = (Pid::from_child(&sandbox), sender.clone());
    thread::spawn(move || endings.send(Event::Ended(sandbox.wait())));
    thread::spawn(move || {
        while io::stdin().read_exact(&mut [0]).is_ok() {
            _ = sender.send(Event::Renewed);
        }
        sender.send(Event::Released)
    });
    let from_now = |time| Instant::now() + time;
    let mut deadline = lease.map(from_now);
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        match left.map_or_else(|| Ok(events.recv()?), |left| events.recv_timeout(left)) {
            Ok(Event::Renewed) => deadline = lease.map(from_now),
            // Another host may run the computer soon after the lease's end.
            Ok(Event::Released) => {
                deadline = deadline.into_iter().chain([from_now(BROWSER_TIME + SAVE_TIME + EXIT_TIME)]).min();
            }
            Ok(Event::Ended(Ok(status))) if status.success() => return Ok(()),
            Ok(Event::Ended(status)) => {
                return Err(format!("the sandbox ended with {}", status.map_err(failed("waiting"))?));
            }
            // Every process in it ends with bubblewrap.
            Err(RecvTimeoutError::Timeout) => {
                _ = process::kill_process(pid, Signal::KILL);
                deadline = None;
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn run_sandbox(spec: &Spec, socket: OwnedFd, fuse: &mut Child) -> Result<(), String> {
    let network = spec.network.as_ref().map(|access| network::connect(&access.private));
    let network = network.transpose().map_err(failed("connecting the network"))?;
    await_mount(fuse).map_err(failed("mounting the home"))?;
    let sandbox = bubblewrap::command(spec).and_then(|mut command| command.stdin(socket).spawn());
    let outcome = supervise(sandbox.map_err(failed("starting bubblewrap"))?, spec.lease);
    if let Some((mut slirp, exit)) = network {
        drop(exit);
        _ = slirp.wait();
    }
    outcome
}

pub(super) fn run(spec: &Spec) -> Result<(), String> {
    let take_socket = || {
        let socket = io::stdout().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdout(File::create("/dev/null")?)?;
        let (_, lock) = control::receive(socket.as_fd())?;
        io::Result::Ok((socket, lock.ok_or(io::ErrorKind::BrokenPipe)?))
    };
    let (socket, lock) = take_socket().map_err(failed("reaching the supervisor"))?;
    namespaces::close_descriptors_on_exec().map_err(failed("closing inherited files"))?;
    let is_root = process::geteuid().is_root();
    let enter = || if is_root { namespaces::unshare_mounts(false) } else { enter_user_namespace() };
    enter().map_err(failed("making a namespace"))?;
    stage(spec, is_root).map_err(failed("preparing its files"))?;
    if is_root {
        become_nobody().and_then(|()| enter_user_namespace()).map_err(failed("making a user namespace"))?;
    }
    namespaces::leave_session_keyring();

    let mut fuse = start_fuse(lock).map_err(failed("starting fuse2fs"))?;
    let outcome = run_sandbox(spec, socket, &mut fuse);
    // fuse2fs writes what it holds, and ends, once the last process of the sandbox is gone too.
    if mount::unmount(Path::new(STAGED_HOME), UnmountFlags::DETACH).is_err() {
        _ = process::kill_process(Pid::from_child(&fuse), Signal::TERM);
    }
    _ = fuse.wait();
    outcome
}
