//! An embedder's own channels, through a relay that knows nothing of them.

use std::{fs, path::Path, process::Command};

use framewire_engine::{
    Channel, ChannelEvent, ChannelMessage, Delivery, Direction, Framebuffer, Node, NodeChannel, NodeOptions, Recording,
    Scope, Size, Source, ViewerEvent, code,
};
use framewire_rig::{Form, Process, Relay, TEST_TIMEOUT, binary, wait_for};
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};
use tokio::runtime::Runtime;

use super::framebuffer::start;
use crate::support::{Browser, TestViewer, free_port, run, runtime};

/// Starts the node `desk` with one channel. Returns its control link too.
fn node_with(runtime: &Runtime, relay: &Relay, channel: Channel) -> (Node, NodeChannel, String) {
    let screen = Framebuffer::new(Size::new(64, 64)).unwrap();
    screen.on_input(|_| {});
    let name = channel.name.clone();
    let mut options = NodeOptions::default();
    options.allow.control = true;
    options.channels.push(channel);
    let (node, link) = start(runtime, Source::framebuffer(&screen), &relay.node_link("desk"), options).unwrap();
    let channel = node.channel(&name).unwrap();
    (node, channel, link)
}

fn subscriber(link: &str, channel: &str) -> TestViewer {
    let mut client = TestViewer::connect(link);
    client.viewer.subscribe(channel);
    client.until(|viewer, _| !viewer.channels().is_empty());
    // The relay answers in order, so it has the subscription once the picture is exact.
    client.exact();
    client
}

#[track_caller]
fn next_message(client: &mut TestViewer) -> ChannelMessage {
    match client.until(|_, event| matches!(event, ViewerEvent::ChannelMessage(_) | ViewerEvent::Refused(_))) {
        ViewerEvent::ChannelMessage(message) => message,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn next_refusal(client: &mut TestViewer) -> String {
    match client.until(|_, event| matches!(event, ViewerEvent::ChannelMessage(_) | ViewerEvent::Refused(_))) {
        ViewerEvent::Refused(problem) => problem.code().into(),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn next_event(runtime: &Runtime, channel: &NodeChannel) -> ChannelEvent {
    runtime.block_on(async { tokio::time::timeout(TEST_TIMEOUT, channel.next_event()).await }).unwrap().unwrap()
}

#[test]
fn the_chat_example_reaches_a_browser_the_audit_log_and_the_recording() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = TempDir::new().unwrap();
    run(Command::new("node").arg(root.join("viewer/pack.mjs")).arg(folder.path()));
    let site = folder.path().join("framewire-view");
    fs::copy(root.join("examples/channel/index.html"), site.join("index.html")).unwrap();
    let port = free_port().to_string();
    let origin = format!("http://127.0.0.1:{port}");
    let server = ["-u", "-m", "http.server", "--bind", "127.0.0.1", &port];
    let server = Process::start(Command::new(Form::PYTHON).args(server).current_dir(&site));
    server.line();

    let config = NamedTempFile::new().unwrap();
    fs::write(&config, "[nodes.chat]\nrecord = true").unwrap();
    let relay = Relay::start(&["--config", config.path().to_str().unwrap(), "--origins", &origin]);
    let node =
        Process::start(Command::new(binary("examples/channel")).env("FRAMEWIRE_NODE_LINK", relay.node_link("chat")));
    let mut program = subscriber(&node.line(), "chat");
    let link = relay.token(&["--node", "chat", "--holder", "operator"]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&format!("{origin}/#{}", link.replace('#', "%23")));
    tab.await_phase("live");
    tab.click("text", 1);
    tab.type_keys("<b>hi</b>");
    tab.press("Enter");

    let said = "operator: <b>hi</b>";
    tab.await_text("messages", said);
    assert_eq!(next_message(&mut program).data, said);
    let entry = wait_for("the audit entry", || {
        relay.ask(&["audit", "--event", "channel"])["entries"].as_array().unwrap().first().cloned()
    });
    assert_eq!([&entry["holder"], &entry["reason"]], [&json!("operator"), &json!("chat:said")]);
    let recorded = wait_for("the message in the recording", || {
        let listed = relay.ask(&["recordings", "--node", "chat"]);
        let mut recording = Recording::open(Path::new(listed["recordings"][0]["file"].as_str()?), None).ok()?;
        recording.seek(recording.duration()).unwrap();
        recording.channel_messages().next().cloned()
    });
    assert_eq!(recorded.data, said);

    program.viewer.send_message("chat", "東京").unwrap();
    tab.await_text("messages", "東京");
}

#[test]
fn a_broadcast_larger_than_the_windows_arrives_whole_and_in_order() {
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let (_node, channel, link) = node_with(&runtime, &relay, Channel::new("log", Delivery::Broadcast, Scope::Picture));
    let mut client = subscriber(&link, "log");
    runtime.spawn(async move {
        for index in 0..100u8 {
            channel.send(vec![index; 3000]).await.unwrap();
        }
    });
    for index in 0..100u8 {
        assert_eq!(next_message(&mut client).data, vec![index; 3000]);
    }
}

#[test]
fn a_late_subscriber_gets_the_latest_value_also_after_the_relay_restarts() {
    let mut relay = Relay::start(&[]);
    let runtime = runtime();
    let (_node, channel, link) = node_with(&runtime, &relay, Channel::new("state", Delivery::Latest, Scope::Picture));
    runtime.block_on(channel.send("first")).unwrap();
    let mut client = TestViewer::connect(&link);
    client.viewer.subscribe("state");
    assert_eq!(next_message(&mut client).data, "first");

    relay.process.kill();
    runtime.block_on(channel.send("second")).unwrap();
    let _relay = relay.again(&[]);
    assert_eq!(next_message(&mut client).data, "second");
}

#[test]
fn a_snapshot_comes_whole_before_the_tail() {
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let declaration = Channel::new("board", Delivery::SnapshotThenTail, Scope::Picture);
    let (_node, channel, link) = node_with(&runtime, &relay, declaration);
    let mut client = subscriber(&link, "board");
    assert!(matches!(next_event(&runtime, &channel), ChannelEvent::SnapshotRequested { .. }));
    let sender = channel.clone();
    runtime.spawn(async move {
        sender.send_snapshot(vec![7; 100_000]).await.unwrap();
        sender.send("tail").await.unwrap();
    });
    let snapshot = next_message(&mut client);
    assert!(snapshot.is_snapshot && snapshot.data == vec![7; 100_000]);
    let tail = next_message(&mut client);
    assert!(!tail.is_snapshot && tail.data == "tail");
    client.close();
    assert!(matches!(next_event(&runtime, &channel), ChannelEvent::NoSubscribers));
}

#[test]
fn a_channel_needs_its_scope_and_control_and_a_reply_goes_to_one_viewer() {
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let mut declaration = Channel::new("ask", Delivery::Unicast, Scope::Control);
    declaration.direction = Direction::Both;
    let (_node, channel, link) = node_with(&runtime, &relay, declaration);
    let mut onlooker = TestViewer::ready(&relay.token(&["--node", "desk"]));
    onlooker.viewer.subscribe("ask");
    assert_eq!(next_refusal(&mut onlooker), code::NOT_ALLOWED);

    let mut other = subscriber(&link, "ask");
    let mut holder = subscriber(&link, "ask");
    holder.take().unwrap();
    other.viewer.send_message("ask", "without control").unwrap();
    assert_eq!(next_refusal(&mut other), code::CONTROL_HELD);
    holder.viewer.send_message("ask", "question").unwrap();
    let ChannelEvent::Message { from, data, .. } = next_event(&runtime, &channel) else { panic!("no message") };
    assert_eq!(data, "question");
    runtime.block_on(channel.send_to(&from, "answer")).unwrap();
    assert_eq!(next_message(&mut holder).data, "answer");
    other.viewer.send_message("ask", "again").unwrap();
    assert_eq!(next_refusal(&mut other), code::CONTROL_HELD);
}
