//! A child process and all its descendants.

use std::{
    io,
    process::{Child, Command},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::SystemTime,
};

use crate::watchdog::Watchdog;

/// An inherited variable that identifies a descendant even after it has left its process group and its parent.
const MARKER_VARIABLE: &str = "FRAMEWIRE_TASK";

pub struct ProcessTree {
    pub root: Child,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    marker: String,
    watchdog: Watchdog,
}

impl ProcessTree {
    /// Until the tree is dropped, all its processes are killed if this process dies.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        static SPAWNED: AtomicU64 = AtomicU64::new(0);
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let marker = format!("{}-{time}-{}", std::process::id(), SPAWNED.fetch_add(1, Relaxed));
        // In its own session the child has no controlling terminal, at which a program could prompt for a password.
        #[cfg(unix)]
        // SAFETY: the hook makes one system call, and neither allocates nor locks, so it may run after a fork.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(command, || Ok(rustix::process::setsid().map(drop)?));
        }
        let watchdog = Watchdog::start(&format!("{MARKER_VARIABLE}={marker}"))?;
        let mut tree = Self { root: command.env(MARKER_VARIABLE, &marker).spawn()?, marker, watchdog };
        // A root that has ended already cannot be watched, and need not be.
        if let Err(error) = tree.watchdog.watch(&tree.root)
            && tree.root.try_wait()?.is_none()
        {
            tree.kill();
            return Err(error);
        }
        Ok(tree)
    }

    /// The root must not have been waited for, so that its id is still its own.
    pub fn kill(&mut self) {
        #[cfg(target_os = "linux")]
        self.kill_members();
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            _ = kill_process_group(Pid::from_child(&self.root), Signal::KILL);
        }
        #[cfg(windows)]
        {
            _ = Command::new("taskkill").args(["/T", "/F", "/PID", &self.root.id().to_string()]).output();
        }
        // A process that has switched to another user cannot be killed, and is not waited for.
        if self.root.kill().is_ok() {
            _ = self.root.wait();
        }
    }

    /// Each process is stopped as it is found, so that none can start another unseen.
    #[cfg(target_os = "linux")]
    fn kill_members(&self) {
        use std::{collections::HashSet, fs};

        use rustix::process::{Pid, Signal, kill_process};

        const MAX_ROUNDS: usize = 100;
        let marker = format!("{MARKER_VARIABLE}={}", self.marker);
        let mut members = HashSet::from([self.root.id() as i32]);
        let signal = |pid: i32, signal| {
            if let Some(pid) = Pid::from_raw(pid) {
                _ = kill_process(pid, signal);
            }
        };
        for _ in 0..MAX_ROUNDS {
            let is_member = |pid: &i32| {
                let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
                let stat = String::from_utf8_lossy(&stat);
                // The process's parent, group and session.
                let mut related_ids = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(1).take(3);
                related_ids.any(|id| id.parse().is_ok_and(|id| members.contains(&id)))
                    || fs::read(format!("/proc/{pid}/environ"))
                        .is_ok_and(|all| all.split(|&byte| byte == 0).any(|variable| variable == marker.as_bytes()))
            };
            let all = fs::read_dir("/proc")
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            signal(self.root.id() as i32, Signal::STOP);
            let found: Vec<i32> = all.filter(|pid| !members.contains(pid)).filter(is_member).collect();
            if found.is_empty() {
                break;
            }
            for &pid in &found {
                signal(pid, Signal::STOP);
            }
            members.extend(found);
        }
        for pid in members {
            signal(pid, Signal::KILL);
        }
    }
}
