//! An agent's commands and file transfers, and their approval.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use base64::prelude::*;
use framewire_agent::{Computer, ComputerOptions, Exec};
use framewire_engine::{ControlRequest, TaskStage, ViewerEvent, code};
use framewire_rig::{Agent, Relay, Share, XServer, is_running, wait_for, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{failure, run, start_in_folder as start};
use crate::support::{Browser, SIZE, TestViewer, framewire, runtime};

/// Waits until a command has written `count` process ids to `file`, and returns them.
fn ids(file: &Path, count: usize) -> Vec<u32> {
    let read = || fs::read_to_string(file).ok().filter(|text| text.matches('\n').count() == count);
    wait_for("the ids", read).lines().map(|id| id.parse().unwrap()).collect()
}

#[test]
fn dropping_a_call_of_the_library_stops_its_command_and_the_next_call_works() {
    let folder = TempDir::new().unwrap();
    let share = Share::start("", &["--source", "none", "--allow", "exec", "--folder", folder.path().to_str().unwrap()]);
    let runtime = runtime();
    let link = share.link_for("agent").parse().unwrap();
    let computer = runtime.block_on(Computer::connect(link, ComputerOptions::default())).unwrap();
    let clone = computer.clone();
    let call = runtime.spawn(async move { clone.exec(Exec::new("echo $$ > id; exec sleep 25")).await });
    let id = ids(&folder.path().join("id"), 1)[0];
    call.abort();
    assert_eq!(runtime.block_on(computer.exec(Exec::new("echo next"))).unwrap().stdout, "next\n");
    wait_until("the command to end", || !is_running(id));
}

#[test]
fn a_command_runs_on_the_desktop_once_within_its_limits() {
    let (folder, share, mut agent) = start("", "exec", &["--source", "virtual", "--monitors", "640x480"]);
    let ran = agent.call("exec", run("cat; xdpyinfo | grep -o '640x480 pixels'; echo é >&2; exit 3"));
    assert_eq!(
        [&ran["stdout"], &ran["stderr"], &ran["exit_code"]],
        [&json!("640x480 pixels\n"), &json!("é\n"), &json!(3)]
    );
    let task_events = [(); 2].map(|()| share.event("task"));
    assert_eq!([&task_events[0]["stage"], &task_events[1]["exit_code"]], [&json!("running"), &json!(3)]);

    let flood = agent.call("exec", run("head -c 50M /dev/zero | tr '\\0' y; echo last >&2"));
    assert_eq!(
        (flood["stdout"].as_str().unwrap().len(), &flood["stderr"], &flood["truncated"]),
        ((1 << 20) - 5, &json!("last\n"), &json!(true))
    );

    let tree = "sleep 99 & echo $! >>ids; (setsid sleep 99 & echo $! >>ids); setsid env -i sleep 99 & echo $! >>ids; echo so far; wait";
    let late = agent.call("exec", json!({ "command": tree, "timeout_ms": 2000 }));
    assert_eq!([&late["ended"], &late["stdout"]], ["timed-out", "so far\n"]);
    wait_until("the tree to end", || !ids(&folder.path().join("ids"), 3).into_iter().any(is_running));

    let window = agent.call("exec", run("xeyes & echo $! >eyes; echo started"));
    assert_eq!(window["stdout"], "started\n");
    agent.call("exec", run("xdotool search --sync --name xeyes"));
    assert!(is_running(ids(&folder.path().join("eyes"), 1)[0]));

    let once = json!({ "command": "echo x >>count; wc -l <count", "request_id": "one" });
    agent.begin([("exec", once.clone()), ("exec", once.clone())]);
    let mut answers = agent.answers();
    drop(agent);
    share.event("control_ended");
    let mut agent = Agent::start(share.link_for("agent"));
    answers.push(agent.call("exec", once));
    assert!(answers.iter().all(|answer| answer["stdout"] == "1\n"));
    assert_eq!(answers.iter().filter(|answer| answer["repeated"] == true).count(), 2);
    assert_eq!(
        failure(&agent.attempt("exec", json!({ "command": "true", "request_id": "one" }))),
        "invalid_argument no"
    );
}

#[test]
fn a_takeover_or_a_cancellation_stops_a_command_and_a_queued_call_is_busy() {
    let (folder, share, mut agent) = start("", "exec", &["--source", "none"]);
    let waits = |name: &str| json!({ "command": format!("echo $$ >{name}; exec sleep 99"), "timeout_ms": 100_000 });
    agent.begin_with_timeout("exec", waits("first"), 3000);
    let first = ids(&folder.path().join("first"), 1)[0];
    assert!(agent.answers()[0]["thrown"].is_string());
    wait_until("the first to end", || !is_running(first));

    agent.begin([("exec", waits("second")), ("exec", waits("second"))]);
    let second = ids(&folder.path().join("second"), 1)[0];
    let mut person = TestViewer::ready(share.link_for("control"));
    person.until(|_, event| matches!(event, ViewerEvent::Activity(task) if task.stage == TaskStage::Running));
    person.idle_for(std::time::Duration::from_secs(11));
    person.take().unwrap();
    person.until(|_, event| matches!(event, ViewerEvent::Activity(task) if task.stage == TaskStage::Stopped));
    let mut failures: Vec<_> = agent.answers().iter().map(failure).collect();
    failures.sort();
    assert_eq!(
        (failures.join(", "), is_running(second)),
        ("input_busy no retryable, paused unknown retryable".into(), false)
    );
    assert_eq!(failure(&agent.attempt("exec", run("touch third"))), "paused no retryable");
}

#[test]
fn a_long_command_is_polled_by_its_handle_and_a_takeover_keeps_its_output() {
    let (folder, share, mut agent) = start("", "exec,files", &["--source", "none"]);
    fs::create_dir(folder.path().join("sub")).unwrap();
    let command = "echo ${PWD##*/}; until [ -e go ]; do sleep 0.05; done; echo done";
    let begun = agent.call("exec", json!({ "command": command, "cwd": "sub", "wait_ms": 0 }));
    let poll = |handle: &Value, wait_ms: u32| json!({ "handle": handle, "wait_ms": wait_ms });
    wait_until("its output", || agent.call("exec", poll(&begun["handle"], 50))["stdout"] == "sub\n");
    agent.call("write_file", json!({ "path": "sub/go", "content": "on" }));
    let ended = agent.call("exec", poll(&begun["handle"], 30_000));
    assert_eq!([&begun["ended"], &ended["ended"], &ended["stdout"]], ["running", "finished", "sub\ndone\n"]);
    assert_eq!(failure(&agent.attempt("exec", json!({ "command": "true", "cwd": "nowhere" }))), "invalid_argument no");

    let endless = agent.call("exec", json!({ "command": "echo so far; echo $$ >id; sleep 99", "wait_ms": 0 }));
    let id = ids(&folder.path().join("id"), 1)[0];
    let _person = TestViewer::holding(share.link_for("control"));
    wait_until("the command to end", || !is_running(id));
    let stopped = agent.attempt("exec", poll(&endless["handle"], 30_000));
    assert_eq!([&stopped["ended"], &stopped["stdout"]], ["stopped", "so far\n"]);
    assert_eq!(agent.call("read_file", json!({ "path": "sub/go" }))["content"], "on");
}

#[test]
fn the_largest_write_is_reachable_and_a_larger_one_is_refused_by_name() {
    let (folder, _share, mut agent) = start("", "files", &["--source", "none"]);
    let write =
        |length| json!({ "path": "large", "content": BASE64_STANDARD.encode(vec![7; length]), "encoding": "base64" });
    agent.call("write_file", write(16 << 20));
    let refused = agent.attempt("write_file", write((16 << 20) + 1));
    assert!(refused["message"].as_str().unwrap().contains("16 MiB"), "{refused}");
    assert!(fs::read(folder.path().join("large")).unwrap() == vec![7; 16 << 20]);
}

#[test]
fn parallel_calls_wait_for_their_approvals() {
    let (_folder, share, mut agent) = start("", "exec=ask", &["--source", "none"]);
    let mut person = TestViewer::ready(share.link_for("control"));
    agent.begin([("exec", run("echo 1")), ("exec", run("echo 2"))]);
    for _ in 0..2 {
        let asked =
            person.until(|_, event| matches!(event, ViewerEvent::Activity(task) if task.stage == TaskStage::Asking));
        let ViewerEvent::Activity(task) = asked else { unreachable!() };
        person.viewer.request_control(ControlRequest::Approve(task.number));
    }
    assert_eq!(agent.answers().iter().map(|answer| &answer["stdout"]).collect::<Vec<_>>(), ["1\n", "2\n"]);
}

#[test]
fn files_are_whole_and_no_path_leaves_the_folder() {
    let (folder, _share, mut agent) = start("", "files", &["--source", "none"]);
    let outside = TempDir::new().unwrap();
    let inside = |name: &str| folder.path().join(name);
    let secret = outside.path().join("secret");
    let mut rng = fastrand::Rng::with_seed(7);
    let bytes: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(1_300_000).collect();
    agent.call(
        "write_file",
        json!({ "path": "new folder/ü.bin", "content": BASE64_STANDARD.encode(&bytes), "encoding": "base64" }),
    );
    assert!(fs::read(inside("new folder/ü.bin")).unwrap() == bytes);
    let part = agent.call("read_file", json!({ "path": "./new folder/ü.bin", "offset": 7, "length": 1 << 20 }));
    assert!(BASE64_STANDARD.decode(part["content"].as_str().unwrap()).unwrap() == bytes[7..7 + (1 << 20)]);
    assert_eq!([&part["size"], &part["next_offset"]], [1_300_000, 7 + (1 << 20)]);

    fs::write(inside("script"), "old").unwrap();
    fs::set_permissions(inside("script"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("script", inside("link")).unwrap();
    let reader = fs::File::open(inside("script")).unwrap();
    agent.call("write_file", json!({ "path": "link", "content": "\u{FEFF}a東\r\n" }));
    assert_eq!(
        (
            std::io::read_to_string(reader).unwrap(),
            fs::metadata(inside("script")).unwrap().permissions().mode() & 0o777
        ),
        ("old".into(), 0o750)
    );
    let cut = agent.call("read_file", json!({ "path": "script", "length": 5 }));
    assert_eq!([&cut["content"], &cut["next_offset"]], [&json!("\u{FEFF}a"), &json!(4)]);
    agent.call("write_file", json!({ "path": "empty", "content": "" }));
    assert_eq!(agent.call("read_file", json!({ "path": "." }))["content"], "empty\nlink\nnew folder/\nscript\n");

    fs::write(&secret, "secret").unwrap();
    let climbing = format!("../{}/secret", outside.path().file_name().unwrap().display());
    for (target, name) in [
        (outside.path(), "door"),
        (&secret, "window"),
        (Path::new(&climbing), "ladder"),
        (&outside.path().join("new"), "dangling"),
    ] {
        symlink(target, inside(name)).unwrap();
    }
    for path in [
        &climbing,
        secret.to_str().unwrap(),
        "door/secret",
        "door/new",
        "door/deep/new",
        "window",
        "ladder",
        "dangling",
        "new folder/../../x",
    ] {
        for (tool, arguments) in
            [("read_file", json!({ "path": path })), ("write_file", json!({ "path": path, "content": "x" }))]
        {
            assert_eq!(failure(&agent.attempt(tool, arguments)), "outside_root no", "{tool} {path}");
        }
    }
    assert_eq!((fs::read_to_string(&secret).unwrap(), fs::read_dir(&outside).unwrap().count()), ("secret".into(), 1));
    assert!(std::process::Command::new("mkfifo").arg(inside("pipe")).status().unwrap().success());
    for (tool, path) in
        [("read_file", "pipe"), ("read_file", "missing"), ("write_file", "new folder"), ("write_file", "script/x")]
    {
        let arguments = json!({ "path": path, "content": (tool == "write_file").then_some("x") });
        assert_eq!(failure(&agent.attempt(tool, arguments)), "file_error no", "{tool} {path}");
    }
    for flag in ["--state-dir", "--relay-file"] {
        let arguments = ["share", "--source", "none", "--allow", "files", flag, "secret"];
        let keys = framewire(&arguments, |command| command.current_dir(&folder));
        assert!(String::from_utf8_lossy(&keys.stderr).contains("The shared folder holds"), "{flag}");
    }
}

#[test]
fn a_person_approves_or_refuses_each_use_in_the_page_and_all_is_on_record() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let browser = Browser::start("chromium");
    let (folder, share, mut agent) =
        start(&server.display, "exec=ask,files=ask", &["--relay", &relay.node_link("desk"), "--control-answer", "8s"]);
    let tab = browser.open(&relay.token(&["--node", "desk", "--role", "controller", "--holder", "Ada"]));
    let mut client = TestViewer::ready(&share.link);
    let mut twin = TestViewer::ready(share.link_for("agent"));
    tab.await_phase("live");
    let command = "printf '<b>%s</b>' out put | tee made # \u{202E}hidden";
    agent.begin([("exec", run(command))]);
    tab.await_text("approval-subject", "<b>%s</b>' out put | tee made # \\u{202e}hidden");
    tab.await_text("holder", "is driving");
    for other in [&mut client, &mut twin] {
        other.viewer.request_control(ControlRequest::Approve(1));
        other.until(|_, event| matches!(event, ViewerEvent::Refused(problem) if problem.code() == code::NOT_ALLOWED));
    }
    assert!(!folder.path().join("made").exists());
    wait_until("the approval to count", || tab.evaluate("approve.click(), approval.hidden") == true);
    assert_eq!(agent.answers()[0]["stdout"], "<b>out</b><b>put</b>");
    tab.await_text("activity-latest", "run, exit 0");

    agent.begin([("write_file", json!({ "path": "made", "content": "contents" }))]);
    tab.await_text("approval-text", "asks to write");
    wait_until("the refusal to count", || tab.evaluate("refuse.click(), approval.hidden") == true);
    let refused = agent.answers().remove(0);
    assert_eq!((failure(&refused), &refused["message"]), ("not_approved no".into(), &json!("Ada refused it.")));
    agent.begin([("read_file", json!({ "path": "made" }))]);
    tab.await_text("approval-text", "asks to read");
    tab.evaluate("document.getElementById('activity-details').open = true");
    assert_eq!(tab.tell("axe"), json!([]));
    assert_eq!(failure(&agent.answers()[0]), "not_approved no");
    assert_eq!(fs::read_to_string(folder.path().join("made")).unwrap(), "<b>out</b><b>put</b>");

    let audit = relay.ask(&["audit", "--event", "task,task-ended,verdict"]);
    let line = |entry: &Value| {
        ["role", "event", "reason", "detail"].map(|name| entry[name].as_str().unwrap()).join(" ").replace(command, "…")
    };
    let expected = "agent task run …; controller verdict approved …; agent task-ended exit 0 ; \
        agent task write made; controller verdict refused made; agent task-ended not_approved ; \
        agent task read made; agent task-ended not_approved ";
    assert_eq!(audit["entries"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join("; "), expected);
}
