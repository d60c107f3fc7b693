//! The memory of a program that streams its own 800x480 pixels, while it is watched.

use std::{path::Path, process::Command, time::Duration};

use framewire_rig::{Process, Relay};

use crate::client::Client;

const DURATION: Duration = Duration::from_secs(30);
const MAX_MEGABYTES: f64 = 25.0;

/// `program` is the engine's `framebuffer` example, built without features.
pub(crate) fn run(program: &Path) -> bool {
    let relay = Relay::start(&[]);
    let embedder = Process::start(Command::new(program).env("FRAMEWIRE_NODE_LINK", relay.node_link("pad")));
    let watch = |client: &Client| {
        client.await_picture();
        let before = embedder.cpu_time();
        std::thread::sleep(DURATION);
        (embedder.cpu_time() - before).div_duration_f64(DURATION)
    };
    let cpu = Client::follow(&embedder.line(), |_| {}, watch).0;
    let megabytes = embedder.peak_memory() as f64 / 1e6;
    println!("peak_MB  cpu_%  threads\n{megabytes:7.1}{:7.1}{:9}", 100.0 * cpu, embedder.thread_names().len());
    megabytes < MAX_MEGABYTES
}
