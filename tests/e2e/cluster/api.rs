//! The HTTP API, the operator's page, and the files that come with them.

use framewire_engine::{PresetName, Size, code};
use framewire_rig::{Cluster, Host, Relay, SceneWindow, Share, XServer};
use framewire_scenes::{Scene, art::Theme};
use serde_json::{Value, json};

use super::{audited, get, items};
use crate::support::{Browser, SIZE, TestViewer, http, token_of};

#[test]
fn the_api_does_what_the_commands_do_as_it_is_described_and_only_for_an_operator() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let node = relay.node_link("desk");
    let _share = Share::start(&server.display, &["--relay", &node]);
    let operator = relay.token(&["--role", "operator", "--holder", "ops"]);
    let url = |path: &str| format!("http://{}/api/{path}", relay.address);
    let description: Value = serde_json::from_str(&http(&Host::default(), &url("openapi.json"), &[]).1).unwrap();
    let call = |path: &str, body: Option<Value>| {
        let authorization = format!("Authorization: Bearer {}", token_of(&operator));
        let data = body.iter().flat_map(|body| ["--data-binary".into(), body.to_string()]).collect::<Vec<_>>();
        let arguments: Vec<_> = ["-H", &authorization].into_iter().chain(data.iter().map(String::as_str)).collect();
        let (status, text) = http(&Host::default(), &url(path), &arguments);
        let answer: Value = serde_json::from_str(&text).unwrap();
        if status == 200 {
            let operations = &description["paths"][format!("/api/{}", path.split('?').next().unwrap())];
            let content = &operations[if body.is_some() { "post" } else { "get" }]["responses"]["200"]["content"];
            let required = items(&content["application/json"]["schema"]["required"]);
            assert!(required.iter().all(|name| answer.get(name.as_str().unwrap()).is_some()), "{path}: {answer}");
        }
        (status, answer)
    };

    let link = call("token", Some(json!({ "node": "desk", "holder": "--ada", "scope": ["replay"] }))).1["link"].clone();
    let mut client = TestViewer::ready(link.as_str().unwrap());
    assert_eq!(call("status", None).1["nodes"][0]["viewers"][0]["holder"], "--ada");
    call("limit", Some(json!({ "token": link, "preset": "steady" })));
    client.until_preset(PresetName::Steady, 800);
    assert_eq!(call("limit", None).1["limits"], relay.ask(&["limit"])["limits"]);
    assert!(call("pause", Some(json!({ "node": "dsek" }))).1["warnings"][0].as_str().unwrap().contains("dsek"));
    assert_eq!(call("revoke", Some(json!({ "token": link, "undo": false }))).1["cut"], 1);
    assert_eq!(client.end_code(), code::TOKEN_REVOKED);
    assert_eq!(call("usage?by=holder,token", None).1["rows"][0]["holder"], "--ada");
    assert_eq!(call("audit?event=joined&last=5", None).1["entries"][0]["holder"], "--ada");
    assert_eq!(call("recordings", None).1["recordings"], json!([]));

    let refused = [
        ("limit?preset=steady", None, 400),
        ("recordings?delete=x", None, 400),
        ("recordings", Some(json!({ "delete": ["x"] })), 404),
        ("pause", None, 404),
        ("pause", Some(json!({ "node": null })), 400),
        ("pause", Some(json!({ "node": [] })), 400),
        ("limit", Some(json!({ "bandwidth": "5M" })), 400),
        ("token", Some(json!({ "node": "desk", "state_dir": "/" })), 400),
        ("token", Some(json!({ "role": "operator" })), 403),
    ];
    for (path, body, status) in refused {
        assert_eq!(call(path, body).0, status, "{path}");
    }
    assert_eq!(
        audited(&relay, "reason", &["--event", "operator", "--holder", "ops"]),
        ["token", "limit", "pause", "revoke"]
    );
    assert!(!relay.ask(&["audit"]).to_string().contains(token_of(link.as_str().unwrap())));
    assert_eq!(get(&url("status"), &node).0, 401);
    relay.ask(&["revoke", "--token", &operator]);
    assert_eq!(call("status", None).0, 401);
}

#[test]
fn the_operators_page_shows_the_cluster_and_limits_pauses_and_revokes() {
    let server = XServer::start(SIZE);
    let _window = SceneWindow::open(&server, &Scene::typing(SIZE, Theme::DARK, 1));
    let cluster = Cluster::start(2, &["--relay-bandwidth", "2mbit", "--monthly-budget", "1MB", "--public-metrics"]);
    let _share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk")]);
    let mut client = TestViewer::ready(&cluster.token(1, &["--node", "desk", "--holder", "<b>ada</b>"]));
    let browser = Browser::start("chromium");
    let tab = browser.open_sized(&cluster.token(1, &["--role", "operator"]), Size::new(1300, 1300), 1.0);
    let press = |parent: &str, label: &str| {
        let button = format!(
            "[...document.querySelectorAll('#{parent} button')].find((each) => each.textContent === {label:?})"
        );
        tab.evaluate("window.confirm = () => true, null");
        tab.activate_by_keyboard(&button);
    };
    for (table, words) in [("relay-table", &*cluster.url(0)), ("viewer-table", "<b>ada</b>"), ("audit-table", "joined")]
    {
        tab.await_text(table, words);
    }
    tab.await_text("rate-chart", "Cap: 2.0 Mbit/s");
    tab.await_text("month-chart", "Budget: 1.0 MB");
    press("node-table", "Preview");
    tab.await_true("document.querySelector('#previews canvas')?.hidden === false");
    tab.assert_passes_axe();
    press("node-table", "Hide");

    press("node-table", "Limit…");
    tab.evaluate("document.querySelector('[name=bandwidth]').value = '5M'");
    press("limit-form", "Apply");
    tab.await_text("limit-problem", "ambiguous");
    tab.evaluate("document.querySelector('[name=bandwidth]').value = '1mbit'");
    press("limit-form", "Apply");
    tab.await_text("node-table", "1.0 Mbit/s");
    press("node-table", "Pause");
    client.until_interrupted(code::PAUSED);
    press("node-table", "Resume");
    tab.await_true("document.querySelectorAll('#viewer-table tbody tr').length === 1");
    press("viewer-table", "Revoke…");
    assert_eq!(client.end_code(), code::TOKEN_REVOKED);

    let (_, metrics) = http(&Host::default(), &format!("{}/metrics", cluster.url(0)), &[]);
    let dashboard: Value = serde_json::from_str(include_str!("../../../packaging/grafana.json")).unwrap();
    for target in items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])) {
        let words = target["expr"].as_str().unwrap().split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("framewire_")).collect();
        assert!(!names.is_empty() && names.iter().all(|name| metrics.contains(&format!("# TYPE {name} "))), "{target}");
    }
}
