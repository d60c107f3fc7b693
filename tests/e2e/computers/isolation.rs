//! What a computer can and cannot reach.

use std::process::Command;

use framewire_rig::{Agent, Computers, Form, Host, Process, binary};
use serde_json::json;
use tempfile::TempDir;

use super::shell;
use crate::support::framewire;

#[test]
fn a_computer_sees_nothing_of_its_host_or_of_another_and_keeps_to_its_quota() {
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$@" 7</etc/passwd"#, "sh"]).arg(binary("framewire")).env("HOST_SECRET", "x");
    let computers = Computers::with(command, TempDir::new().unwrap(), &[]);
    let [mut ada, mut bob] = ["ada", "bob --quota 20MB"].map(|line| Agent::start(&computers.create(line)[2]));
    shell(&mut ada, "echo private | tee ~/mine /tmp/mine /dev/shm/mine; sleep 98765 >/dev/null 2>&1 &");

    assert_eq!(shell(&mut bob, "echo $(id -un) $(hostname) $HOME $PWD"), "agent bob /home/agent /home/agent");
    let hidden = [computers.state.path().to_str().unwrap(), env!("CARGO_MANIFEST_DIR"), "/root", "/etc/shadow"];
    for path in hidden.into_iter().chain(["~/mine", "/tmp/mine", "/dev/shm/mine", "/proc/$$/fd/7"]) {
        assert_eq!(shell(&mut bob, &format!("test -e {path}; echo $?")), "1", "{path}");
    }
    let others = "grep -las -e 9876[5] -e HOST_SECRE[T] -e chromiu[m]/ /proc/[0-9]*/cmdline /proc/[0-9]*/environ";
    assert_eq!(shell(&mut bob, others), "");
    assert_eq!(shell(&mut bob, "ls -l /proc/[0-9]*/fd 2>/dev/null | grep -e passwd -e home.img -e home.lock"), "");
    assert_eq!(shell(&mut bob, "touch /x /usr/x /etc/x 2>&1 | grep -c Read-only"), "3");
    assert_eq!(shell(&mut bob, "grep CapEff /proc/self/status"), "CapEff:\t0000000000000000");
    for kind in ["mnt", "pid", "ipc", "user", "net"] {
        let [first, second] = [&mut ada, &mut bob].map(|agent| shell(agent, &format!("readlink /proc/self/ns/{kind}")));
        let own = std::fs::read_link(format!("/proc/self/ns/{kind}")).unwrap();
        assert!(first != second && own.to_str() != Some(&second), "{second}");
    }

    assert!(shell(&mut bob, "head -c 30000000 /dev/urandom >big").contains("No space left on device"));
    assert_eq!(shell(&mut bob, "rm big; echo room >small; cat small"), "room");
}

#[test]
fn an_ordinary_users_computer_reaches_public_addresses_and_only_the_private_ones_that_are_listed() {
    let [host, other] = Host::pair();
    // The first network stands for the internet.
    for (host, number) in [(&host, 1), (&other, 2)] {
        for network in ["198.51.100", "192.168.7"] {
            host.run(&format!("ip address add {network}.{number}/24 dev cable"));
        }
    }
    let listen = "import socket\n\
        inet, unix = socket.create_server(('', 8000)), socket.socket(socket.AF_UNIX)\n\
        unix.bind('\\0service'); unix.listen(); print(flush=True); input()";
    let _servers = [&host, &other].map(|host| {
        let server = Process::start(host.command(Form::PYTHON).args(["-c", listen]));
        server.line();
        server
    });
    let mut command = host.command("unshare");
    command.args(["--map-user=1000", "--map-group=1000"]).arg(binary("framewire"));
    let computers = Computers::with(command, TempDir::new().unwrap(), &["--reach", "192.168.7.2, 172.20.1.1/16"]);
    let computers = Computers { host: host.clone(), ..computers };
    let [mut online, mut offline] =
        ["online", "offline --no-network"].map(|line| Agent::on(&host, &computers.create(line)[2]));
    let reaches = |agent: &mut Agent, family: &str, address: &str| {
        let script = format!("import socket; print(socket.socket(socket.{family}).connect_ex({address}) == 0)");
        shell(agent, &format!("python3 -c \"{script}\"")).to_lowercase().parse::<bool>().unwrap()
    };
    for remote in ["('198.51.100.2', 8000)", "('192.168.7.2', 8000)"] {
        assert!(reaches(&mut online, "AF_INET", remote) && !reaches(&mut offline, "AF_INET", remote), "{remote}");
    }
    // slirp4netns gives the host and its name server the last two.
    for address in [Host::ADDRESSES[1], "198.51.100.1", "192.168.7.1", "127.0.0.1", "10.0.2.2", "10.0.2.3"] {
        assert!(!reaches(&mut online, "AF_INET", &format!("('{address}', 8000)")), "{address}");
    }
    assert!(!reaches(&mut online, "AF_UNIX", r"'\0service'"));
}

#[test]
fn without_isolation_the_supervisor_refuses_and_names_the_fix() {
    let serve = ["computer", "serve", "--listen", "127.0.0.1:0"];
    let output = framewire(&serve, |command| command.env("PATH", "/nonexistent"));
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("apt install bubblewrap"));

    let state = TempDir::new().unwrap();
    let mut command = Command::new("unshare");
    let script = r#"echo 1 >/proc/sys/user/max_user_namespaces && exec unshare --map-user=1000 --map-group=1000 "$@""#;
    command.args(["--map-root-user", "sh", "-c", script, "sh"]).arg(binary("framewire")).args(serve);
    let output = command.env("FRAMEWIRE_STATE_DIR", state.path()).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("needs user namespaces"));
}

#[test]
fn a_session_has_its_folder_and_a_tool_that_is_never_allowed_is_not_listed() {
    let computers = Computers::start(&[]);
    let mut agent = Agent::start(&computers.create("ada --allow exec")[2]);
    let tools: Vec<_> = agent.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect();
    assert!(tools.contains(&"computer_exec".into()) && !tools.iter().any(|name| name.contains("file")), "{tools:?}");
    assert_eq!(computers.state_of("ada"), "asleep");

    assert_eq!(agent.call("exec", json!({ "command": "pwd", "session": "a" }))["stdout"], "/home/agent/sessions/a\n");
    assert_eq!(agent.attempt("exec", json!({ "command": "pwd", "session": "../a" }))["code"], "invalid_argument");
    drop(agent);
    let mut agent = Agent::start(computers.ask("links ada --session b")["agent_url"].as_str().unwrap());
    assert_eq!(shell(&mut agent, "pwd"), "/home/agent/sessions/b");
}
