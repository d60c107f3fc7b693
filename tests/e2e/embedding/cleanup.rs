//! The engine leaves nothing behind in its host's process.

use std::{fs, process::Command};

use framewire_engine::{EncoderChoice, Input, NodeOptions, Size, Source, Task, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::{Relay, wait_until};

use super::framebuffer::start;
use crate::support::runtime;

const LINK: &str = "CLEANUP_TEST_LINK";

/// The masks of the signals that this process catches or ignores.
fn signals() -> Vec<String> {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    // The C library keeps signals 32 and 33 for its threads.
    let masks = status.lines().filter_map(|line| line.strip_prefix("SigCgt:").or(line.strip_prefix("SigIgn:")));
    masks.map(|mask| format!("{:x}", u64::from_str_radix(mask.trim(), 16).unwrap() & !(3 << 31))).collect()
}

/// This process's threads, children and signal masks.
fn resources() -> Vec<String> {
    let threads = || fs::read_dir("/proc/self/task").unwrap().flatten().map(|thread| thread.path());
    let files = threads().flat_map(|thread| ["comm", "children"].map(|file| fs::read_to_string(thread.join(file))));
    files.flatten().chain(signals()).filter(|resource| !resource.is_empty()).collect()
}

fn run_node_and_viewer(link: &str, drops_runtime_first: bool) {
    let runtime = runtime();
    let mut options = NodeOptions::default();
    let mut watching = ViewerOptions::default();
    options.allow = "control,terminal,exec".parse().unwrap();
    options.encoder = EncoderChoice::None;
    watching.video = false;
    let source = Source::virtual_desktop(&[Size::new(640, 480)], &[]).unwrap();
    let (node, link) = start(&runtime, source, link, options).unwrap();
    let viewer = runtime.block_on(async {
        let mut viewer = Viewer::connect(link.parse().unwrap(), watching).await.unwrap();
        while viewer.next_event().await.unwrap() != ViewerEvent::Picture {}
        viewer.request_control(framewire_engine::ControlRequest::Take);
        while !viewer.has_control() {
            viewer.next_event().await.unwrap();
        }
        viewer.send_input(&[Input::Text { text: "a".into() }]);
        viewer.start_task(Task::run("sleep 1000", std::time::Duration::from_secs(1000), "")).unwrap();
        while !matches!(viewer.next_event().await.unwrap(), ViewerEvent::Activity(_)) {}
        viewer
    });
    let is_running = || resources().iter().any(|resource| resource.starts_with("fw-"));
    assert!(is_running());
    if drops_runtime_first {
        drop((runtime, node, viewer));
    } else {
        drop((node, viewer));
        wait_until("the node's threads to end", || !is_running());
    }
}

#[test]
fn a_dropped_node_and_viewer_leave_no_thread_child_or_signal_handler() {
    if let Ok(link) = std::env::var(LINK) {
        let before = resources();
        for drops_runtime_first in [false, true] {
            run_node_and_viewer(&link, drops_runtime_first);
            wait_until("its traces to go", || resources() == before);
        }
        let before = signals();
        let runtime = runtime();
        let source = Source::virtual_desktop(&[Size::new(640, 480)], &[]).unwrap();
        let (node, _) = start(&runtime, source, &link, NodeOptions::default()).unwrap();
        assert!(node.encoder().is_some());
        assert_eq!(signals(), before);
        return;
    }
    // Other tests' threads would be counted too, so the test runs again in a process of its own.
    let relay = Relay::start(&[]);
    let name = std::thread::current().name().unwrap().to_owned();
    let again = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &name])
        .env(LINK, relay.node_link("a"))
        .output();
    let printed = String::from_utf8(again.unwrap().stdout).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
}
