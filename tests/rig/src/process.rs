//! A child process that ends with its owner.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Mutex,
        mpsc::{self, Receiver},
    },
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tempfile::NamedTempFile;

use crate::{TEST_TIMEOUT, wait_for};

/// Whether a process exists and has not ended.
pub fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| !stat.rsplit(") ").next().unwrap().starts_with('Z'))
}

/// A field of `/proc/PID/status`, in bytes.
pub(crate) fn memory_of(pid: u32, label: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(label)).unwrap();
    1024 * line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
}

/// A sample of a process's resources.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Resident bytes, excluding file-backed pages: the kernel reclaims those at any time, which would hide growth.
    pub memory: u64,
    pub descriptors: u64,
    pub threads: u64,
}

impl Usage {
    pub fn of(pid: u32) -> Self {
        let count = |folder: &str| fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().count() as u64;
        let memory = memory_of(pid, "RssAnon:") + memory_of(pid, "RssShmem:");
        Self { memory, descriptors: count("fd"), threads: count("task") }
    }
}

pub struct Process {
    child: Child,
    name: String,
    lines: Mutex<Receiver<String>>,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let stderr = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap()).process_group(0);
        let spawned = framewire_sys::terminate_on_thread_exit(command).spawn();
        let mut child =
            spawned.unwrap_or_else(|error| panic!("{name} does not start ({error}); scripts/test installs it"));
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Self { child, name, lines: lines.into(), stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id() as i32)
    }

    /// The next line of stdout, or `None` once stdout is closed.
    pub fn try_line(&self) -> Option<String> {
        match self.lines.lock().unwrap().recv_timeout(TEST_TIMEOUT) {
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("{} printed no further line", self.name),
            line => line.ok(),
        }
    }

    /// The next line of stdout, or `None` on a timeout too.
    pub(crate) fn line_or_timeout(&self) -> Option<String> {
        self.lines.lock().unwrap().recv_timeout(TEST_TIMEOUT).ok()
    }

    pub fn line(&self) -> String {
        self.try_line().unwrap_or_else(|| panic!("{} has ended", self.name))
    }

    /// Uses a single write, so that the reader never wakes between the text and its newline.
    pub fn write_line(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    fn signal(&mut self, signal: Signal) -> ExitStatus {
        kill(self.pid(), signal).unwrap();
        self.wait()
    }

    /// As Ctrl-C does.
    pub fn interrupt(&mut self) -> ExitStatus {
        self.signal(Signal::SIGINT)
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM)
    }

    /// As closing its terminal does.
    pub fn hang_up(&mut self) -> ExitStatus {
        self.signal(Signal::SIGHUP)
    }

    pub fn freeze(&self, is_frozen: bool) {
        kill(self.pid(), if is_frozen { Signal::SIGSTOP } else { Signal::SIGCONT }).unwrap();
    }

    pub fn kill(&mut self) -> ExitStatus {
        self.signal(Signal::SIGKILL)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for(&format!("{} to end", self.name), || self.child.try_wait().unwrap())
    }

    /// The process ids of all descendants.
    pub fn descendants(&self) -> Vec<u32> {
        let parent_of = |pid: u32| -> Option<u32> {
            fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit(") ").next()?.split(' ').nth(1)?.parse().ok()
        };
        let all = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        all.filter(|&pid| {
            std::iter::successors(parent_of(pid), |&pid| parent_of(pid)).any(|ancestor| ancestor == self.id())
        })
        .collect()
    }

    /// The descendants whose command line contains `words`. Panics if there are none.
    pub fn descendants_with(&self, words: &str) -> Vec<u32> {
        let is_meant = |pid: &u32| {
            fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.replace('\0', " ").contains(words))
        };
        let meant: Vec<_> = self.descendants().into_iter().filter(is_meant).collect();
        assert!(!meant.is_empty(), "{} has started no {words}", self.name);
        meant
    }

    pub(crate) fn signal_descendants(&self, words: &str, signal: Signal) {
        for pid in self.descendants_with(words) {
            _ = kill(Pid::from_raw(pid as i32), signal);
        }
    }

    pub fn kill_descendants(&self, words: &str) {
        self.signal_descendants(words, Signal::SIGKILL);
    }

    /// The CPU time of all threads, including those that have ended.
    pub fn cpu_time(&self) -> Duration {
        let clock = nix::time::clock_getcpuclockid(self.pid());
        clock.and_then(nix::time::clock_gettime).unwrap().into()
    }

    pub fn thread_names(&self) -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten();
        threads.filter_map(|thread| Some(fs::read_to_string(thread.path().join("comm")).ok()?.trim().into())).collect()
    }

    /// The peak resident size, in bytes.
    pub fn peak_memory(&self) -> u64 {
        memory_of(self.id(), "VmHWM:")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let group = self.pid();
        let start = Instant::now();
        // SIGTERM comes first, so that an X server removes its socket and a browser its profile.
        while matches!(self.child.try_wait(), Ok(None)) {
            _ = killpg(group, if start.elapsed().as_secs() < 5 { Signal::SIGTERM } else { Signal::SIGKILL });
            _ = killpg(group, Signal::SIGCONT);
            std::thread::sleep(Duration::from_millis(20));
        }
        if std::thread::panicking() && !self.stderr().is_empty() {
            eprintln!("--- stderr of {}\n{}", self.name, self.stderr());
        }
    }
}
