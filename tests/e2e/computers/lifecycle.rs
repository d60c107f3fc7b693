//! Sleep, wake, reset, deletion and accounting.

use std::{fs, process::Command};

use framewire_engine::{
    Role, ViewerEvent,
    builtin::{self, COMPUTER_USE, ComputerCall, ComputerRequest},
};
use framewire_rig::{Agent, Computers, Host, Relay, binary, is_running, wait_until};
use serde_json::{Value, json};

use super::shell;
use crate::support::{TestViewer, audit_details, http, refusal as refusal_of, storing_page};

#[test]
fn it_sleeps_only_when_unused_and_ten_callers_wake_it_once() {
    let computers = Computers::start(&["--idle", "1s"]);
    let [watch, _, link] = computers.create("ada");
    let mut agents: Vec<_> = (0..2).map(|_| Agent::start(&link)).collect();
    let mut watcher = TestViewer::connect(&watch);
    watcher.until_interrupted("asleep");
    if !watcher.viewer.offers(COMPUTER_USE) {
        watcher.until(|viewer, _| viewer.offers(COMPUTER_USE));
    }
    watcher.viewer.subscribe(COMPUTER_USE);
    let begin = builtin::encode(&ComputerRequest { id: 1, call: ComputerCall::Begin {} });
    watcher.viewer.send_message(COMPUTER_USE, begin).unwrap();
    let status = &agents[0].call("status", json!({}))["computer"];
    assert_eq!([&status["state"], &status["home"]], ["asleep", "this-host-only"]);
    assert_eq!(Agent::start(&watch).attempt("screenshot", json!({}))["code"], "asleep");
    assert_eq!(computers.ask("list")["computers"][0]["wakes"], 0);

    agents.iter_mut().for_each(|agent| agent.begin(vec![("screenshot", json!({})); 5]));
    assert!(agents.iter().flat_map(Agent::answers).all(|answer| answer["image"].is_string()));
    watcher.until(|viewer, event| {
        assert!(!matches!(event, ViewerEvent::ChannelMessage(_)), "a watch link's call was answered");
        viewer.picture().size().width == 1280
    });
    let agent = &mut agents[0];
    shell(agent, "sh -c 'trap \"sleep 0.2; echo saved >work; exit\" TERM; sleep 1000 & wait' >/dev/null 2>&1 &");
    watcher.idle_for(std::time::Duration::from_secs(2));
    watcher.close();
    assert_eq!(shell(agent, "sleep 2; echo stayed"), "stayed");
    assert_eq!(computers.ask("show ada")["wakes"], 1);

    let processes = computers.process.descendants_with("");
    wait_until("sleep", || computers.state_of("ada") == "asleep");
    wait_until("no process", || !processes.iter().any(|&pid| is_running(pid)));
    agent.call("type", json!({ "text": "echo typed >waking\n" }));
    assert_eq!(shell(agent, "cat work"), "saved");
    let shown = computers.ask("show ada");
    assert_eq!((&shown["wakes"], &shown["commands"][1]["output"]), (&json!(2), &json!("stayed\n")));
    assert!(shown["awake_seconds_by"]["agent of ada"].as_f64().unwrap() > 4.0, "{shown}");
    wait_until("what was typed to wake it", || shell(agent, "cat waking || true") == "typed");
}

#[test]
fn a_killed_supervisor_leaves_no_process_and_loses_no_home_or_link() {
    let mut computers = Computers::start(&[]);
    let mut agent = Agent::start(&computers.create("ada")[2]);
    shell(&mut agent, "seq 100000 >kept; setsid sleep 1000 >/dev/null 2>&1 &");
    let processes = computers.process.descendants_with("");
    computers.process.kill();
    wait_until("no process", || !processes.iter().any(|&pid| is_running(pid)));
    let computers = computers.again(Command::new(binary("framewire")), &[]);
    wait_until("the agent's return", || agent.attempt("status", json!({}))["computer"]["state"] == "asleep");
    assert_eq!(shell(&mut agent, "tail -n 1 kept"), "100000");

    computers.process.kill_descendants("Guest");
    wait_until("sleep", || computers.state_of("ada") == "asleep");
    assert_eq!(shell(&mut agent, "tail -n 1 kept"), "100000");
}

#[test]
fn reset_delete_and_the_cap_touch_one_computer_and_are_audited() {
    let computers = Computers::start(&[]);
    let [[_, control, ada], [_, _, bob]] = ["ada", "bob"].map(|name| computers.create(name));
    for link in [&ada, &bob] {
        shell(&mut Agent::start(link), "mkdir -p .config/chromium; touch kept .config/chromium/Cookies");
    }
    let mut ada = Agent::start(&ada);
    let files = "find . -name kept -o -name Cookies";
    for line in ["reset ada", "reset ada --confirm bob", "create ../x", "create x --quota 1kB"] {
        assert_eq!(computers.attempt(line)["code"], "invalid_argument", "{line}");
    }
    assert_eq!(computers.attempt("create ada")["code"], "name_in_use");
    let holder = TestViewer::holding(&control);
    assert_eq!(computers.attempt("reset ada --confirm ada")["code"], "computer_busy");
    holder.close();
    ada.begin([("exec", json!({ "command": "sleep 1000" }))]);
    wait_until("the command", || computers.ask("show ada")["commands"][1]["stage"] == "running");
    assert_eq!(computers.attempt("reset ada --confirm ada")["code"], "computer_busy");
    computers.ask("sleep ada");
    ada.answers();

    computers.ask("reset ada --confirm ada --browser");
    assert_eq!(shell(&mut ada, files), "./kept");
    ada.call("power", json!({ "action": "sleep" }));
    computers.ask("reset ada --confirm ada");
    assert_eq!(shell(&mut ada, files), "");

    computers.ask("limit ada --max-awake 1s");
    wait_until("the cap", || computers.state_of("ada") == "asleep");
    let refusal = ada.attempt("screenshot", json!({}));
    assert_eq!((&refusal["code"], &refusal["retryable"]), (&json!("wake_refused"), &json!(false)));

    let kept_until = computers.ask("delete bob")["kept_until"].as_u64().unwrap();
    assert_eq!((kept_until - std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600) / 86400, 30);
    assert_eq!(computers.attempt("wake bob")["code"], "computer_unknown");
    let mut undeleted = Agent::start(computers.ask("undelete bob")["agent_url"].as_str().unwrap());
    assert_eq!(shell(&mut undeleted, files).lines().count(), 2);
    assert_eq!(refusal_of(&bob, Role::Agent), "token_revoked");

    let audit = audit_details(&computers.state, &["framewire.computer:"]).join("\n");
    for action in ["create", "wake", "sleep", "reset-browser", "reset", "delete", "undelete"] {
        assert!(audit.contains(&format!("framewire.computer:{action} ")), "{action} in {audit}");
    }
}

#[test]
fn the_http_api_runs_computers_at_a_remote_relay() {
    let relay = Relay::start(&[]);
    let computers = Computers::start(&["--relay", &relay.node_link("rack"), "--max-awake-per-waker", "1h"]);
    let token = fs::read_to_string(computers.ready["api_token_file"].as_str().unwrap()).unwrap();
    let request = |token: &str, line: &str, body: &str| {
        let (method, path) = line.split_once(' ').unwrap();
        let url = format!("{}{path}", computers.ready["api_url"].as_str().unwrap());
        http(&Host::default(), &url, &["-X", method, "--oauth2-bearer", token.trim(), "-d", body])
    };
    assert_eq!(request("wrong", "GET /computers", "").0, 401);
    assert_eq!(request(&token, "POST /computers", r#"{"name": "ada", "colour": 1}"#).0, 400);
    assert_eq!(request(&token, "POST /computers/ada/wake", "").0, 404);
    let (_, created) = request(&token, "POST /computers", r#"{"name": "ada", "settings": {"quota": 50000000}}"#);
    let created: Value = serde_json::from_str(&created).unwrap();
    let link = created["agent_url"].as_str().unwrap();
    assert!(link.contains(&relay.address), "{link}");
    assert_eq!(shell(&mut Agent::start(link), "hostname"), "ada");
    assert_eq!(request(&token, "POST /computers/ada/sleep", "").0, 200);

    let session = relay.token(&["--role", "agent", "--node", "rack~ada", "--holder", "Zoë", "--session", "s1"]);
    assert_eq!(shell(&mut Agent::start(&session), "pwd"), "/home/agent/sessions/s1");
    let (_, metrics) = request(&token, "GET /metrics", "");
    for line in [r#"wakes_total{computer="ada"} 2"#, r#"quota_bytes{computer="ada"} 50000000"#, r#"waker="Zoë"}"#] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
}

#[test]
fn firefox_and_a_headless_chromium_keep_what_a_page_stored_just_before_sleep() {
    let computers = Computers::start(&["--no-network"]);
    let mut agent = Agent::start(&computers.create("ada")[2]);
    for browser in ["firefox-esr", "chromium --headless --remote-debugging-port=0 --user-data-dir=profile"] {
        let mut visit = || {
            let log = "until grep -q stored requests; do sleep 0.05; done; cat requests";
            let log = shell(&mut agent, &format!("{} {log}", storing_page::open(storing_page::PAGE, browser)));
            computers.ask("sleep ada");
            log
        };
        visit();
        let log = visit();
        assert!(log.contains(storing_page::FOUND_BOTH), "{browser}: {log}");
    }
}

#[test]
fn chromium_keeps_what_a_page_stored_just_before_sleep_though_the_page_asks_to_stay() {
    let computers = Computers::start(&["--no-network"]);
    let mut agent = Agent::start(&computers.create("ada")[2]);
    let page = "<script>
        function store(button) {
            localStorage.note = 'kept';
            document.cookie = 'login=kept; max-age=3600';
            onbeforeunload = event => event.preventDefault();
            button.textContent = 'Stored';
        }
        document.write(`<h1>Found ${localStorage.note} ${document.cookie}</h1><button onclick=store(this)>Sign in`);
    </script>";
    let await_element = |agent: &mut Agent, element| {
        let waited = agent.call("wait", json!({ "element": element, "timeout_ms": 30_000 }));
        assert_eq!(waited["met"], true, "{element}: {}", agent.attempt("elements", json!({ "name": "Found" })));
    };
    let open = &storing_page::open(page, "chromium");
    shell(&mut agent, open);
    await_element(&mut agent, "Found undefined");
    agent.call("click", json!({ "element": "Sign in" }));
    await_element(&mut agent, "Stored");
    computers.ask("sleep ada");
    shell(&mut agent, open);
    await_element(&mut agent, "Found kept login=kept");
}

#[test]
fn commands_and_terminals_get_time_to_save_and_a_locked_or_missing_home_is_no_loss() {
    let computers = Computers::start(&[]);
    let mut agent = Agent::start(&computers.create("ada")[2]);
    let script = "trap 'sleep 0.2; echo $1 >>saved; exit' TERM; touch ready-$1; while sleep 0.1; do :; done; sleep 9";
    agent.call("write_file", json!({ "path": "work", "content": script }));
    shell(&mut agent, "xterm -e sh work terminal >/dev/null 2>&1 &");
    agent.call("exec", json!({ "command": "sh work command; true", "wait_ms": 1 }));
    shell(&mut agent, "until [ -e ready-terminal -a -e ready-command ]; do sleep 0.05; done");
    computers.ask("sleep ada");
    assert_eq!(shell(&mut agent, "sort saved; chmod 0 ."), "command\nterminal");
    computers.ask("sleep ada");

    let folders = fs::read_dir(computers.state.path().join("computers")).unwrap().flatten();
    let image = folders.map(|folder| folder.path().join("home.img")).find(|image| image.exists()).unwrap();
    fs::rename(&image, image.with_extension("moved")).unwrap();
    assert_eq!(computers.attempt("wake ada")["code"], "wake_refused");
    fs::rename(image.with_extension("moved"), &image).unwrap();
    wait_until("a wake", || computers.attempt("wake ada")["state"] == "awake");
    assert_eq!(shell(&mut agent, "ls saved"), "saved");

    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    std::thread::scope(|scope| {
        for days in 1..=6 {
            let computers = &computers;
            scope.spawn(move || {
                let expires = computers.ask(&format!("links ada --expires {days}d"))["expires"].as_u64().unwrap();
                assert_eq!((expires - now + 3600) / 86400, days);
            });
        }
    });
}

#[test]
fn a_nearly_full_host_puts_a_computer_to_sleep_with_its_home_whole() {
    let state = tempfile::TempDir::new().unwrap();
    let mut command = Command::new("unshare");
    let script = r#"mkdir "$FRAMEWIRE_STATE_DIR/computers" && mount -t tmpfs -o size=360M none "$FRAMEWIRE_STATE_DIR/computers" &&
        exec unshare --map-user=1000 --map-group=1000 "$@""#;
    command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).arg(binary("framewire"));
    let computers = Computers::with(command, state, &[]);
    let mut agent = Agent::start(&computers.create("ada")[2]);
    shell(&mut agent, "echo kept >file");
    let filler = format!("/proc/{}/root{}/computers/filler", computers.process.id(), computers.state.path().display());
    fs::write(&filler, vec![1; 100_000_000]).unwrap();
    wait_until("sleep", || computers.state_of("ada") == "asleep");
    assert_eq!(computers.attempt("wake ada")["code"], "disk_full");
    fs::remove_file(filler).unwrap();
    wait_until("a wake", || computers.attempt("wake ada")["state"] == "awake");
    assert_eq!(shell(&mut agent, "cat file"), "kept");
}
