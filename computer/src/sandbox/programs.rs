//! Ends the programs of a computer that goes to sleep, before its desktop.

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use super::spec::SAVE_TIME;

/// The guest's own children of these names are the desktop.
const DESKTOP_PROGRAMS: [&str; 3] = ["Xvfb", "dbus-daemon", "openbox"];
const SHELLS: [&str; 5] = ["bash", "dash", "fish", "sh", "zsh"];
const POLL_PERIOD: Duration = Duration::from_millis(10);
const INIT: u32 = 1;

struct Program {
    pid: u32,
    parent: u32,
    name: String,
    executable: Option<PathBuf>,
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
        let has_only_options = read("cmdline")?.split_terminator('\0').skip(1).all(|word| word.starts_with('-'));
        Some(Program {
            pid,
            parent,
            name: name.into(),
            executable: fs::read_link(entry.path().join("exe")).ok(),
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

    fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid as i32) {
            _ = kill_process(pid, signal);
        }
    }
}

/// What a program starts in order to save is left alone for half of the time.
pub(super) fn end_all() {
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
                program.signal(Signal::TERM);
            }
        }
        is_first_round = false;
        thread::sleep(POLL_PERIOD);
    }
}
