//! Closes the browsers on a desktop that is about to end.
//!
//! On SIGTERM, Chromium loses the cookies of its last 30 s, and Firefox what pages stored in its last 5 s. Both save all
//! when their last window closes.

use std::{
    fs,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::{
    server::{Endpoint, Server},
    window_manager::Ewmh,
};
use crate::{Error, automation::WindowManager};

/// How their windows' classes start, in lower case.
const CLASSES: [&str; 4] = ["chromium", "firefox", "google-chrome", "microsoft-edge"];
/// Firefox takes seconds on a busy machine, and a page can hold its window open with a question.
const TIMEOUT: Duration = Duration::from_secs(10);
const SERVER_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_PERIOD: Duration = Duration::from_millis(10);

/// Returns once their processes have ended, or after [`TIMEOUT`].
pub(super) fn close_all(endpoint: Endpoint) {
    let deadline = Instant::now() + TIMEOUT;
    let (sender, receiver) = mpsc::channel();
    // An X server that is grabbed or stopped does not answer.
    _ = thread::Builder::new().name("fw-desktop".into()).spawn(move || _ = sender.send(close_windows(&endpoint)));
    let Ok(Ok(processes)) = receiver.recv_timeout(SERVER_TIMEOUT) else { return };
    while processes.iter().any(|&pid| is_running(pid)) && Instant::now() < deadline {
        thread::sleep(POLL_PERIOD);
    }
}

/// Returns the ids of the windows' processes.
fn close_windows(endpoint: &Endpoint) -> Result<Vec<u32>, Error> {
    let manager = Ewmh(Server::connect(endpoint)?);
    let mut processes = Vec::new();
    for window in manager.list()? {
        if CLASSES.iter().any(|class| window.program.to_lowercase().starts_with(class)) {
            let id = window.id as u32;
            // A dialog may have closed with its parent.
            processes.extend(manager.0.cardinals(id, "_NET_WM_PID").unwrap_or_default().first());
            manager.request_close(id)?;
        }
    }
    Ok(processes)
}

/// A process that has ended has no command line, even before its parent waits for it.
fn is_running(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| !words.is_empty())
}
