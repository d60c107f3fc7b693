//! A share's start and end, however it is started and ended.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use framewire_recording::Reader;
use framewire_rig::{Agent, Host, Share, XServer, binary, is_running, wait_for, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{SIZE, framewire, run, snapshot, storing_page};

const COMMAND: &str = "sleep 99 & a=$!; setsid sleep 99 & echo $$ $a $! >draft; mv draft ids; wait";

/// Returns the share and the processes of an agent's command.
fn share_with_a_command(folder: &TempDir, more: &[&str]) -> (Share, Agent, Vec<u32>) {
    let mut command = Command::new("env");
    // The tests may run under nohup.
    command.arg("--default-signal=HUP").arg(binary("framewire"));
    fs::create_dir(folder.path().join("temporary")).unwrap();
    command.current_dir(folder).env("TMPDIR", folder.path().join("temporary"));
    let share = Share::with(command, TempDir::new().unwrap(), "", &[&["--allow", "exec"], more].concat());
    let mut agent = Agent::start(share.link_for("agent"));
    agent.begin([("exec", json!({ "command": COMMAND }))]);
    let ids = wait_for("the command", || fs::read_to_string(folder.path().join("ids")).ok());
    (share, agent, ids.split_whitespace().map(|id| id.parse().unwrap()).collect())
}

#[test]
fn a_closed_terminal_ends_a_share_cleanly() {
    let folder = TempDir::new().unwrap();
    let flags = ["--source", "virtual", "--monitors", "640x480", "--record", "recordings"];
    let (mut share, _agent, ids) = share_with_a_command(&folder, &flags);
    assert!(share.process.hang_up().success());
    wait_until("the command to end", || !ids.iter().copied().any(is_running));
    assert_eq!(fs::read_dir(folder.path().join("temporary")).unwrap().count(), 0);
    let file = fs::read_dir(folder.path().join("recordings")).unwrap().next().unwrap().unwrap().path();
    assert!(Reader::open(&file, "").unwrap().outline().unwrap().finished);
}

#[test]
fn a_browser_on_a_virtual_desktop_keeps_what_a_page_stored_just_before_the_end() {
    // A browser reaches nothing outside it.
    let [host, _] = Host::pair();
    for browser in ["chromium --no-sandbox --no-first-run --user-data-dir=profile", "firefox-esr --profile ."] {
        let folder = TempDir::new().unwrap();
        let requests = folder.path().join("requests");
        let visit = || {
            let mut command = host.command(binary("framewire"));
            command.current_dir(&folder).env("HOME", folder.path());
            let flags = ["--source", "virtual", "--monitors", "640x480", "--", "sh", "-c"];
            let script = storing_page::open(storing_page::PAGE, browser) + " wait";
            let mut share = Share::with(command, TempDir::new().unwrap(), "", &[&flags[..], &[&script]].concat());
            let log = wait_for("the page", || fs::read_to_string(&requests).ok().filter(|log| log.contains("?stored")));
            assert!(share.process.interrupt().success());
            fs::remove_file(&requests).unwrap();
            log
        };
        visit();
        let log = visit();
        assert!(log.contains(storing_page::FOUND_BOTH), "{browser}: {log}");
    }
}

#[test]
fn a_command_does_not_outlive_a_killed_share() {
    let folder = TempDir::new().unwrap();
    let (mut share, _agent, ids) = share_with_a_command(&folder, &["--source", "none"]);
    share.process.kill();
    wait_until("the command to end", || !ids.iter().copied().any(is_running));
}

#[test]
fn a_share_serves_and_stops_while_nobody_reads_its_output() {
    let server = XServer::start(SIZE);
    let state = TempDir::new().unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut command = server.command(binary("framewire"));
    command.args(["share", "--json", "-vv", "--listen", "127.0.0.1:0", "--state-dir"]).arg(state.path());
    let mut share = command.stdout(writer.try_clone().unwrap()).stderr(writer.try_clone().unwrap()).spawn().unwrap();
    let mut lines = BufReader::new(reader).lines();
    let ready = lines.find_map(|line| serde_json::from_str::<Value>(&line.unwrap()).ok()).unwrap();
    // This thread fills the pipe, and ends when the test closes the read end.
    std::thread::spawn(move || while writer.write_all(&[b'\n'; 1]).is_ok() {});
    for _ in 0..3 {
        assert_eq!(snapshot(ready["watch_url"].as_str().unwrap()).size(), SIZE);
    }
    run(Command::new("kill").arg(share.id().to_string()));
    assert!(wait_for("the share to stop", || share.try_wait().unwrap()).success());
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let full = fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
    let output = framewire(&["monitors", "--source", "none"], |command| command.stdout(Stdio::from(full)));
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cannot be written"));
}

#[test]
fn twenty_virtual_desktops_start_at_once_in_two_network_namespaces() {
    let hosts = Host::pair();
    let start = |index: usize| {
        let mut command = hosts[index % 2].command(binary("framewire"));
        command.args(["monitors", "--source", "virtual", "--monitors", "64x64", "--", "true"]);
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for child in std::array::from_fn::<_, 20, _>(start) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_lan_share_is_reached_over_ipv6_and_ipv4() {
    let [desk, laptop] = Host::pair();
    desk.run("ip address add fd00::1/64 dev cable nodad");
    laptop.run("ip address add fd00::2/64 dev cable nodad");
    let server = XServer::start(SIZE);
    let share = Share::on(&desk, &server.display, &["--lan"]);
    let over_ipv6 = share.link.replace(Host::ADDRESSES[0], "[fd00::1]");
    assert_ne!(over_ipv6, share.link);
    for link in [&share.link, &over_ipv6, &format!("{over_ipv6}&transport=websocket")] {
        run(laptop.command(binary("framewire")).args(["monitors", link]));
    }
}
