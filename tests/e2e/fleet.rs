//! Nodes that come, go, freeze and move, and the page that lists them.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use framewire_engine::{Node, NodeOptions, Size, Source, Viewer, ViewerEvent, ViewerOptions, code};
use framewire_protocol::Role;
use framewire_rig::{Host, Relay, SceneWindow, Share, XServer, binary, load, wait_for, wait_until};
use framewire_scenes::Scene;
use tempfile::TempDir;

use crate::support::{Browser, SIZE, TestViewer, assert_exact, http, play, refusal, runtime};

#[test]
fn a_live_name_is_refused_and_a_crashed_nodes_is_not() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let link = relay.node_link("desk");
    let mut first = Share::start(&server.display, &["--relay", &link]);
    let mut client = TestViewer::connect(&relay.token(&["--node", "desk"]));
    assert_eq!(refusal(&link, Role::Node), code::NAME_IN_USE);
    assert_exact(&server, || client.exact());

    first.process.kill();
    let _second = Share::start(&server.display, &["--relay", &link]);
    assert_exact(&server, || client.exact());
}

#[test]
fn a_node_renews_its_token_and_starts_again_with_a_link_that_has_expired() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let link = relay.token(&["--role", "node", "--node", "desk", "--expires", "8s"]);
    let mut share = Share::start(&server.display, &["--relay", &link]);
    wait_until("the first token to expire", || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        runtime().block_on(load::join(&link, Role::Viewer)).is_err_and(|problem| problem.code() == code::TOKEN_EXPIRED)
    });
    assert!(share.process.interrupt().success());
    let again = Share::with(Command::new(binary("framewire")), share.state, &server.display, &["--relay", &link]);
    assert_exact(&server, || TestViewer::connect(&again.link).exact());
}

#[test]
fn forty_nodes_and_forty_viewers_at_one_address_return_after_the_relay_crashes() {
    let server = XServer::start(Size::new(200, 100));
    let mut relay = Relay::start(&[]);
    let executor = runtime();
    let exact = Arc::new(AtomicUsize::new(0));
    let mut nodes = Vec::new();
    for name in (0..40).map(|index| format!("node-{index}")) {
        let mut options = NodeOptions::default();
        let mut viewing = ViewerOptions::default();
        options.encoder = framewire_engine::EncoderChoice::None;
        viewing.video = false;
        let start =
            Node::start(Source::x11(&server.display).unwrap(), relay.node_link(&name).parse().unwrap(), options);
        nodes.push(executor.block_on(start).unwrap());
        let mut viewer =
            executor.block_on(Viewer::connect(relay.token(&["--node", &name]).parse().unwrap(), viewing)).unwrap();
        let exact = exact.clone();
        executor.spawn(async move {
            loop {
                match viewer.next_event().await.unwrap() {
                    ViewerEvent::Watching(_) => viewer.request_exact(),
                    ViewerEvent::Exact => _ = exact.fetch_add(1, Relaxed),
                    _ => {}
                }
            }
        });
    }
    wait_until("every viewer", || exact.load(Relaxed) == 40);
    relay.process.kill();
    let relay = relay.again(&[]);
    wait_until("every viewer again", || exact.load(Relaxed) == 80);
    assert_eq!(
        relay.ask(&["status"])["nodes"].as_array().unwrap().iter().filter(|node| node["problem"].is_null()).count(),
        40
    );
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_node_and_its_viewers_go_on_after_their_address_changes() {
    let [near, far] = Host::pair();
    let server = XServer::start(SIZE);
    let scene = Scene::switch(SIZE, 1);
    let scene_window = SceneWindow::open(&server, &scene);
    let relay = Relay::on(&far, Host::ADDRESSES[1], TempDir::new().unwrap(), &[]);
    let share = Share::on(&near, &server.display, &["--relay", &relay.node_link("a")]);
    let browser = Browser::on(&near, "chromium");
    let over_tcp =
        Share::on(&near, &server.display, &["--relay", &format!("{}&transport=websocket", relay.node_link("b"))]);
    let links = [share.link.clone(), format!("{}&transport=websocket", over_tcp.link)];
    for (link, (old, new)) in links.iter().zip([(Host::ADDRESSES[0], "10.213.0.7"), ("10.213.0.7", "10.213.0.8")]) {
        let tab = browser.open(link);
        tab.await_phase("live");
        near.run(&format!("ip address del {old}/24 dev cable"));
        near.run(&format!("ip address add {new}/24 dev cable"));
        play(&scene_window, &scene);
        assert_exact(&server, || tab.exact());
    }
}

#[test]
fn a_frozen_node_or_display_is_shown_as_stalled_and_comes_back() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let scene = Scene::switch(SIZE, 1);
    let scene_window = SceneWindow::open(&server, &scene);
    let mut share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
    let mut client = TestViewer::connect(&share.link);
    for frozen in [&share.process, &server.process] {
        client.until_matches_server(&server);
        frozen.freeze(true);
        client.viewer.refresh();
        client.until_interrupted(code::NODE_STALLED);
        frozen.freeze(false);
        client.until(|_, event| matches!(event, ViewerEvent::Watching(_)));
        play(&scene_window, &scene);
    }
    assert_exact(&server, || client.exact());

    server.process.freeze(true);
    client.viewer.refresh();
    client.until_quiet();
    assert!(share.process.interrupt().success());
    server.process.freeze(false);
}

#[test]
fn a_groups_page_lists_its_nodes_and_why_one_cannot_be_watched() {
    let server = XServer::start(SIZE);
    let mut relay = Relay::start(&[]);
    let browser = Browser::start("chromium");
    let start = |(name, group)| {
        Share::start(
            &server.display,
            &["--allow", "control", "--relay", &relay.token(&["--role", "node", "--node", name, "--group", group])],
        )
    };
    let [live, mut ended, _foreign] = [("desk", "lab"), ("gone", "lab"), ("secret", "office")].map(start);
    ended.process.interrupt();
    relay.process.terminate();
    let mut relay = relay.again(&[]);
    let link = relay.token(&["--group", "lab"]);
    let tab = browser.open(&link);
    let cards = wait_for("the live node", || {
        Some(tab.evaluate("[...document.querySelectorAll('#nodes a')].map((a) => a.innerText).join('|')"))
            .filter(|cards| cards.as_str().unwrap().contains("Live"))
    });
    let cards: Vec<_> = cards.as_str().unwrap().split('|').collect();
    assert!(
        matches!(cards[..], ["desk\nLive\n0 viewers", gone] if gone.starts_with("gone\nSharing has ended.\nLast seen ")),
        "{cards:?}"
    );

    tab.await_true("document.querySelector('.thumbnail canvas:not([hidden])')?.width === 800");
    let node_link = tab.evaluate("document.querySelector('#nodes a').href");
    let node_link = node_link.as_str().unwrap();
    assert_exact(&server, || browser.open(node_link).exact());
    TestViewer::connect(&node_link.replace("/n/desk", "/n/gone")).until_interrupted(code::SHARE_ENDED);

    let refusals = ["secret", "unknown"]
        .map(|name| runtime().block_on(load::join(&node_link.replace("desk", name), Role::Viewer)).unwrap_err());
    assert!(refusals[0] == refusals[1] && refusals[0].code() == code::TOKEN_INVALID);
    let token = |link: &str| link.split(['=', '&']).nth(1).unwrap().to_owned();
    let list = |group, link: &str| {
        http(&Host::default(), &format!("http://{}/g/{group}/nodes", relay.address), &["--oauth2-bearer", &token(link)])
            .0
    };
    let member = relay.token(&["--role", "node", "--node", "desk", "--group", "lab"]);
    assert_eq!([list("lab", &link), list("office", &link), list("lab", &member)], [200, 403, 403]);

    tab.tell("front");
    let _holder = TestViewer::holding(&format!("{}&name=Ada", live.link_for("control")));
    tab.await_text("nodes", "Live. Ada (guest");
    assert_eq!(tab.tell("axe"), serde_json::json!([]));
    for page in ["/n/desk", "/g/lab"] {
        tab.press("Tab");
        tab.tell("followLink");
        assert_eq!(tab.evaluate("location.pathname"), page);
        tab.await_text("bar", if page == "/g/lab" { "1 of 2" } else { "Watching" });
    }
    relay.process.kill();
    tab.await_text("nodes", "Unknown");
    assert_eq!(tab.evaluate("nodes.querySelectorAll('.live, canvas').length"), 0);
}
