//! A child, and all that it starts.

use std::{
    io,
    process::{Child, Command},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::SystemTime,
};

use crate::watchdog::Watchdog;

/// A variable that descendants inherit, by which even one that has left its group and its parent is known.
const MARK: &str = "FRAMEWIRE_TASK";

pub struct ProcessTree {
    pub root: Child,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    mark: String,
    watchdog: Watchdog,
}

impl ProcessTree {
    /// Until it is dropped, the whole tree is killed if this process dies.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        static SPAWNED: AtomicU64 = AtomicU64::new(0);
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let mark = format!("{}-{time}-{}", std::process::id(), SPAWNED.fetch_add(1, Relaxed));
        // In a session of its own it has no terminal, at which a program could ask for a password.
        #[cfg(unix)]
        // SAFETY: the hook makes one system call, and neither allocates nor locks, so it may run after a fork.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(command, || Ok(rustix::process::setsid().map(drop)?));
        }
        let watchdog = Watchdog::start(&format!("{MARK}={mark}"))?;
        let mut tree = Self { root: command.env(MARK, &mark).spawn()?, mark, watchdog };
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
        // One that has become another user's cannot be killed, and is not waited for.
        if self.root.kill().is_ok() {
            _ = self.root.wait();
        }
    }

    /// Each is stopped as it is found, so that none starts another unseen.
    #[cfg(target_os = "linux")]
    fn kill_members(&self) {
        use std::{collections::HashSet, fs};

        use rustix::process::{Pid, Signal, kill_process};

        const MOST_ROUNDS: usize = 100;
        let (mark, mut members) = (format!("{MARK}={}", self.mark), HashSet::from([self.root.id() as i32]));
        let signal = |pid: i32, signal| Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
        for _ in 0..MOST_ROUNDS {
            let is_member = |pid: &i32| {
                let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
                let stat = String::from_utf8_lossy(&stat);
                // Its parent, its group and its session.
                let mut kin = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(1).take(3);
                kin.any(|id| id.parse().is_ok_and(|id| members.contains(&id)))
                    || fs::read(format!("/proc/{pid}/environ"))
                        .is_ok_and(|all| all.split(|&byte| byte == 0).any(|each| each == mark.as_bytes()))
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
            found.iter().for_each(|&pid| _ = signal(pid, Signal::STOP));
            members.extend(found);
        }
        members.into_iter().for_each(|pid| _ = signal(pid, Signal::KILL));
    }
}
