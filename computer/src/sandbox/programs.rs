//! Ends the programs of a computer that goes to sleep, before its desktop.

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use framewire_engine::Source;
use rustix::process::{Pid, Signal, kill_process};

use super::spec::{HOME, SAVE_TIME};

/// The guest's own children of these names are the desktop.
const DESKTOP_PROGRAMS: [&str; 3] = ["Xvfb", "dbus-daemon", "openbox"];
const SHELLS: [&str; 5] = ["bash", "dash", "fish", "sh", "zsh"];
/// The browsers that are built on Chromium, by their processes' names.
const CHROMIUM_NAMES: [&str; 4] = ["chrome", "chromium", "chromium-browse", "msedge"];
/// Chromium's storage service has written all once it is idle at this many polls in a row.
const IDLE_POLLS: u32 = 10;
const STORAGE_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_millis(10);
const INIT: u32 = 1;

struct Program {
    pid: u32,
    parent: u32,
    name: String,
    executable: Option<PathBuf>,
    command_line: String,
    /// Such a shell ignores SIGTERM.
    is_interactive_shell: bool,
}

fn programs() -> Vec<Program> {
    let own = std::process::id();
    let describe = |entry: fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let read = |file| Some(String::from_utf8_lossy(&fs::read(entry.path().join(file)).ok()?).into_owned());
        let stat = read("stat")?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
        if state == "Z" || pid == INIT || pid == own || parent == own && DESKTOP_PROGRAMS.contains(&name) {
            return None;
        }
        let command_line = read("cmdline")?;
        let has_only_options = command_line.split_terminator('\0').skip(1).all(|word| word.starts_with('-'));
        Some(Program {
            pid,
            parent,
            name: name.into(),
            executable: fs::read_link(entry.path().join("exe")).ok(),
            command_line,
            is_interactive_shell: SHELLS.contains(&name) && has_only_options,
        })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(describe).collect()
}

impl Program {
    /// A browser saves its profile through its children, and a terminal would hang up on its program.
    fn ends_by_itself(&self, all: &[Self]) -> bool {
        let is_own_parent = |other: &Self| {
            other.pid == self.parent && (other.executable == self.executable || self.executable.is_none())
        };
        self.name == "xterm" || !SHELLS.contains(&&*self.name) && all.iter().any(is_own_parent)
    }

    fn is_chromium(&self) -> bool {
        CHROMIUM_NAMES.contains(&&*self.name)
    }

    fn is_renderer(&self) -> bool {
        self.is_chromium() && self.command_line.contains("--type=renderer")
    }

    fn is_storage_service(&self) -> bool {
        self.is_chromium() && self.command_line.contains("storage.mojom.StorageService")
    }

    fn is_busy(&self) -> bool {
        let is_busy = |thread: fs::DirEntry| {
            let stat = fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
            stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
        };
        fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten().any(is_busy)
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid as i32) {
            _ = kill_process(pid, signal);
        }
    }
}

/// Chromium writes a page's local storage when the page ends, but does not wait for that when it quits. A page that has
/// ended also cannot keep it from quitting with a question.
fn end_pages() {
    let start = Instant::now();
    let mut processes = programs();
    processes.retain(|program| program.is_renderer() || program.is_storage_service());
    for page in processes.iter().filter(|program| program.is_renderer()) {
        page.signal(Signal::TERM);
    }
    let mut idle_polls = 0;
    while !processes.is_empty() && idle_polls < IDLE_POLLS && start.elapsed() < STORAGE_TIMEOUT {
        thread::sleep(POLL_PERIOD);
        // A thread that waits for the home looks idle. fuse2fs answers in order, so this waits with it.
        _ = rustix::fs::statvfs(HOME);
        idle_polls = if processes.iter().any(Program::is_busy) { 0 } else { idle_polls + 1 };
    }
}

/// What a program starts in order to save is left alone for half of the time.
pub(super) fn end_all(desktop: &Source) {
    end_pages();
    desktop.close_browsers();
    let start = Instant::now();
    let mut told = HashSet::new();
    let mut is_first_round = true;
    while let running @ [_, ..] = &programs()[..]
        && start.elapsed() < SAVE_TIME
    {
        for program in running {
            let is_due = (is_first_round || program.parent == INIT) && !program.ends_by_itself(running)
                || start.elapsed() > SAVE_TIME / 2;
            if program.is_interactive_shell && !running.iter().any(|other| other.parent == program.pid) {
                program.signal(Signal::HUP);
            } else if is_due && told.insert(program.pid) {
                // A headless Chromium has no window to close. It writes its cookies on SIGHUP, and not on SIGTERM.
                program.signal(if program.is_chromium() { Signal::HUP } else { Signal::TERM });
            }
        }
        is_first_round = false;
        thread::sleep(POLL_PERIOD);
    }
}
