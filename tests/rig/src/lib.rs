//! Real X servers, compositors, hosts and processes for tests and benchmarks. Anything amiss is a panic that names it.

#![cfg(target_os = "linux")]

mod agent;
mod authority;
mod browser;
mod consent;
mod easel;
mod form;
mod host;
pub mod load;
mod monitors;
mod mutter;
mod process;
mod relay;
mod shaper;
mod share;
mod x_server;

use std::time::{Duration, Instant};

pub use agent::Agent;
pub use authority::Authority;
pub use browser::BrowserDriver;
pub use easel::Easel;
pub use form::Form;
pub use host::Host;
pub use mutter::{Home, Mutter};
pub use process::{Process, Usage, is_running};
pub use relay::Relay;
pub use shaper::{Conditions, Shaper};
pub use share::{Share, binary, unpacked};
pub use x_server::{Stage, XServer};

/// Long enough for a browser to start on a busy machine. No test waits this long unless it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
