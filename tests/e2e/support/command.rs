//! Running `framewire`, curl and other programs.

use std::process::{Command, Output};

use framewire_engine::Picture;
use framewire_rig::{Host, binary};
use tempfile::TempDir;

use super::picture::from_png;

/// Runs `framewire` to its end, with no display and no keys but those that `setup` gives it.
pub(crate) fn framewire(arguments: &[&str], setup: impl FnOnce(&mut Command) -> &mut Command) -> Output {
    let state = TempDir::new().unwrap();
    let mut command = Command::new(binary("framewire"));
    command
        .args(arguments)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .env("FRAMEWIRE_STATE_DIR", state.path());
    setup(&mut command).output().unwrap()
}

/// The audit in a state folder, as `EVENT REASON DETAIL`: the lines that have one of `events`.
pub(crate) fn audit_details(state: &TempDir, events: &[&str]) -> Vec<String> {
    let printed =
        run(Command::new(binary("framewire-relay")).args(["audit", "--json", "--state-dir"]).arg(state.path()));
    let audit: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let text = |entry: &serde_json::Value| {
        ["event", "reason", "detail"].map(|name| entry[name].as_str().unwrap_or_default().to_owned()).join(" ")
    };
    let all = audit["entries"].as_array().unwrap().iter().map(text);
    all.filter(|line| events.iter().any(|event| line.contains(event))).collect()
}

/// Runs a program that must succeed, and returns its stdout.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
    let printed = String::from_utf8_lossy(&output.stdout).into();
    assert!(output.status.success(), "{command:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// Returns the status and the body. `arguments` are passed to curl.
pub(crate) fn http(host: &Host, url: &str, arguments: &[&str]) -> (u16, String) {
    let mut curl = host.command("curl");
    let output = curl.args(["--silent", "--noproxy", "*", "--write-out", "%{http_code}", url]).args(arguments).output();
    let mut body = String::from_utf8(output.expect("curl, which scripts/test installs").stdout).unwrap();
    let status = body.split_off(body.len() - 3).parse().unwrap();
    (status, body)
}

pub(crate) fn token_of(link: &str) -> &str {
    link.split("token=").nth(1).unwrap().split('&').next().unwrap()
}

pub(crate) fn snapshot(link: &str) -> Picture {
    let folder = TempDir::new().unwrap();
    let output = framewire(&["snapshot", link, "a picture.png"], |command| command.current_dir(&folder));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    from_png(&std::fs::read(folder.path().join("a picture.png")).unwrap())
}

/// For a program that must be started on the same port twice.
pub(crate) fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
