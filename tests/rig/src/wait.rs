//! Polling with a timeout.

use std::time::{Duration, Instant};

/// Long enough for a browser to start on a busy machine. Only a failing test waits this long.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Calls `poll` until it returns a value. Panics after [`TEST_TIMEOUT`], naming `what`.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < TEST_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
