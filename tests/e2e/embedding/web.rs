//! The packed npm package in the example dashboard, whose backend signs its own tokens.

use std::{fs, path::Path, process::Command};

use framewire_engine::{ControlRequest, Size};
use framewire_protocol::unix_now;
use framewire_rig::{Form, Process, Relay, Share, wait_for, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::backend::Backend;
use crate::support::{Browser, Desktop, Tab, TestViewer, assert_exact, free_port, run};

/// A copy of the example, with the package installed as its manual says.
fn installed() -> TempDir {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = TempDir::new().unwrap();
    for file in ["server.py", "index.html", "wall.css", "wall.js"] {
        fs::copy(root.join("examples/dashboard").join(file), folder.path().join(file)).unwrap();
    }
    let tarball = run(Command::new("node").arg(root.join("viewer/pack.mjs")).arg(folder.path()));
    run(Command::new("npm")
        .args(["install", "--offline", "--no-audit", "--prefix", ".", tarball.trim()])
        .current_dir(&folder));
    let checks = ["--strict", "--noEmit", "--allowJs", "--target", "es2022", "--module", "nodenext", "wall.js"];
    run(Command::new(root.join("viewer/node_modules/.bin/tsc")).args(checks).current_dir(&folder));
    let on_a_server = "import('framewire-view').then((all) => console.log(Object.keys(all).join()))";
    assert_eq!(run(Command::new("node").args(["-e", on_a_server]).current_dir(&folder)), "FramewireView,Modifier\n");
    folder
}

fn await_phases(tab: &Tab<'_>, phases: [&str; 2]) {
    let script = "[...document.querySelectorAll('framewire-view')].map((view) => view.state.phase)";
    wait_until(&format!("the tiles to be {phases:?}"), || tab.evaluate(script) == json!(phases));
}

fn viewers(relay: &Relay) -> Vec<Vec<Value>> {
    let nodes = relay.ask(&["status"])["nodes"].as_array().unwrap().clone();
    nodes.iter().map(|node| node["viewers"].as_array().unwrap().clone()).collect()
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_wall_from_another_origin_paints_renews_its_tokens_and_lets_tiles_off_screen_sleep() {
    let folder = installed();
    let backend = Backend::new();
    let port = free_port().to_string();
    let settings = ["--trusted-keys", backend.public_key(), "--origins", &format!("http://localhost:{port}")];
    let mut relay = Relay::start(&settings);
    let desktop = Desktop::start();
    let nodes = ["a", "b"].map(|name| {
        let link = relay.token(&["--role", "node", "--node", name, "--group", "lab"]);
        Share::start(&desktop.server.display, &["--relay", &link, "--allow", "control"])
    });
    let mut server = Command::new(Form::PYTHON);
    server.arg(folder.path().join("server.py")).args(["--group", "lab", "--seconds", "4", "--port", &port]);
    let server =
        Process::start(server.args(["--relay", &format!("http://{}", relay.address), "--key", backend.private_key()]));
    let browser = Browser::start("chromium");
    // Only the first tile fits.
    let tab = browser.open_sized(&server.line(), Size::new(800, 330), 1.0);
    await_phases(&tab, ["live", "asleep"]);
    let first_token_ends = unix_now() + 4;
    tab.evaluate("document.querySelector('framewire-view').id = 'view'");
    assert_exact(&desktop.server, || tab.exact());
    assert_eq!(tab.evaluate("view.state.transport"), "WebTransport");
    assert_eq!(viewers(&relay).iter().map(Vec::len).collect::<Vec<_>>(), [1, 0]);
    assert!(!server.stderr().contains("/token/b"));
    assert_eq!(tab.tell("axe"), json!([]));

    wait_until("the token to expire", || unix_now() > first_token_ends);
    tab.activate_by_keyboard("document.querySelector('button')");
    wait_until("control", || tab.evaluate("view.state.control.isMine") == true);
    assert_eq!(tab.evaluate("view.state.control.holder.name"), "dashboard");
    let loads_cursor = "Object.assign(new Image(), { src: document.createElement('canvas').toDataURL() }).decode()";
    tab.evaluate(loads_cursor);
    tab.press("Escape");
    tab.press("Escape");
    tab.await_true("view.state.control.holder === null");

    let mut holder = TestViewer::holding(nodes[0].link_for("control"));
    tab.await_text("wall", "Ask for control");
    tab.activate_by_keyboard("document.querySelector('button')");
    tab.await_text("wall", "to answerStop asking");
    holder.until(|viewer, _| viewer.control().askers.len() == 1);
    holder.viewer.request_control(ControlRequest::Decline(holder.viewer.control().askers[0].id));
    tab.await_text("wall", "is keeping control");
    holder.close();

    tab.evaluate("document.querySelector('figure').style.height = '2000px'; scrollTo(0, 9999)");
    await_phases(&tab, ["asleep", "live"]);
    wait_until("the first to leave", || viewers(&relay)[0].is_empty());
    assert_exact(&desktop.server, || tab.exact());

    // By now the second tile's token has expired too.
    relay.process.kill();
    let relay = relay.again(&settings);
    await_phases(&tab, ["asleep", "live"]);
    let token = wait_for("the second to return", || Some(viewers(&relay).pop()?.pop()?["token"].as_str()?.to_owned()));
    assert_eq!(relay.ask(&["revoke", "--token", &token])["cut"], 1);
    await_phases(&tab, ["asleep", "failed"]);

    let answers = [("() => { throw Error('It is down.') }", "renewal_failed"), ("() => null", "token_withheld")];
    tab.evaluate("scrollTo(0, 0)");
    for (answer, code) in answers {
        tab.evaluate(&format!("view.renewToken = {answer}; view.link += '#'"));
        wait_until(code, || tab.evaluate("view.state.problem?.code") == code);
    }
    assert_eq!(tab.evaluate("((tile) => (tile.remove(), tile.state.phase))(view)"), "asleep");
}
