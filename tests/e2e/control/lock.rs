//! Who may act, and each way that control ends.

use std::time::Duration;

use framewire_engine::{
    Button, ControlEnd, ControlRequest, EncoderChoice, Input, Modifiers, Node, NodeOptions, Participant, Role, Source,
    code,
};
use framewire_protocol::Message;
use framewire_rig::{Relay, Share, XServer, wait_until};
use framewire_transport::Connection;

use super::{FormDesktop, SIZE, key, text};
use crate::support::{TestViewer, framewire, refusal, runtime};

const MOVE: Input = Input::Move { monitor: 0, x: 7, y: 9 };

fn hold_inputs(client: &mut TestViewer, server: &XServer) {
    let inputs = [
        Input::Modifiers { held: Modifiers::SHIFT },
        key("A", true),
        Input::Button { button: Button::Left, is_down: true },
    ];
    assert_eq!((client.apply(&inputs), server.held()), (String::new(), 3));
}

#[test]
fn only_the_holder_can_inject_and_only_what_is_allowed() {
    let desktop = FormDesktop::start();
    let closed = Share::start(&desktop.server.display, &[]);
    let open = Share::start(&desktop.server.display, &["--allow", "Control"]);
    assert!(closed.ready["control_url"].is_null());
    assert_eq!(refusal(&open.link, Role::Controller), code::TOKEN_INVALID);
    let [mut client, mut other, mut holder] =
        [&open.link, open.link_for("control"), open.link_for("control")].map(TestViewer::ready);
    let start = desktop.server.pointer();
    let attempt = [MOVE, text("no")];
    assert_eq!(client.take().unwrap_err().code(), code::NOT_ALLOWED);
    assert_eq!([client.apply(&attempt), other.apply(&attempt)], [code::NOT_ALLOWED, code::NOT_IN_CONTROL]);
    holder.take().unwrap();
    assert_eq!([client.apply(&attempt), other.apply(&attempt)], [code::NOT_ALLOWED, code::CONTROL_HELD]);
    for (last, expected) in [
        (Input::Paste { text: "no".into() }, code::NOT_ALLOWED),
        (Input::TerminalKeys { bytes: "no".into() }, code::NOT_ALLOWED),
        (Input::Move { monitor: 0, x: SIZE.width, y: 0 }, code::OUT_OF_BOUNDS),
        (Input::Move { monitor: 5, x: 0, y: 0 }, code::MONITOR_UNKNOWN),
        (key("Entr", true), code::INVALID_ARGUMENT),
        (text(&"x".repeat(4097)), code::INVALID_ARGUMENT),
    ] {
        assert_eq!(holder.apply(&[MOVE, text("no"), last]), expected);
    }
    assert_eq!((holder.apply(&[text("yes")]), desktop.server.pointer()), (String::new(), start));
    desktop.form.await_value("text", "yes");

    let relay = Relay::start(&[]);
    let _node = Share::start(&desktop.server.display, &["--relay", &relay.node_link("desk")]);
    let mut controller = TestViewer::ready(&relay.token(&["--node", "desk", "--role", "controller"]));
    assert!(controller.take().unwrap_err().hint().contains("--allow control"));
}

#[test]
fn the_node_checks_again_and_its_host_can_revoke() {
    let server = XServer::start(SIZE);
    let (theirs, mut relay) = Connection::pair();
    let mut options = NodeOptions::default();
    let theirs = std::sync::Mutex::new(Some(theirs));
    options.allow = "control".parse().unwrap();
    options.encoder = EncoderChoice::None;
    options.local_relay = Some(Box::new(move || theirs.lock().unwrap().take().unwrap()));
    let out = relay.sender().clone();
    let start = server.pointer();
    out.send(Message::Welcome { node: "desk".into(), expires: 0, presets: Vec::new(), id: 1 });
    let take = |id, role| {
        out.send(Message::ControlRequest {
            request: ControlRequest::Take,
            from: Some(Participant::new(id, "A".into(), role)),
        });
    };
    runtime().block_on(async {
        let link = "http://127.0.0.1:1/n/desk#token=t".parse().unwrap();
        let node = Node::start(Source::x11(&server.display).unwrap(), link, options).await.unwrap();
        let mut next = async |pick: fn(Message) -> Option<String>| loop {
            if let Some(found) =
                pick(tokio::time::timeout(framewire_rig::TEST_TIMEOUT, relay.receive()).await.unwrap().unwrap())
            {
                return found;
            }
        };
        let refused =
            |message| if let Message::Outcome { problem, .. } = message { Some(problem?.code().into()) } else { None };
        take(2, Role::Viewer);
        assert_eq!(next(refused).await, code::NOT_ALLOWED);
        take(3, Role::Controller);
        for (from, input, expected) in
            [(2, MOVE, code::CONTROL_HELD), (3, Input::Paste { text: "a".into() }, code::NOT_ALLOWED)]
        {
            out.send(Message::Input { id: 1, inputs: vec![input], from });
            assert_eq!(next(refused).await, expected);
        }
        node.revoke_control();
        let release_reason = |message| {
            if let Message::Control { state } = message { Some(state.last_release?.reason.to_string()) } else { None }
        };
        assert_eq!(next(release_reason).await, "revoked");
        node.stop().await;
    });
    assert_eq!(server.pointer(), start);
}

#[test]
fn of_many_at_once_one_wins_and_requests_are_limited() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &["--allow", "control"]);
    let mut contenders =
        ["A", "B", "C", "D"].map(|name| TestViewer::ready(&format!("{}&name={name}", share.link_for("control"))));
    for contender in &mut contenders {
        contender.viewer.request_control(ControlRequest::Take);
    }
    let answers = contenders.each_mut().map(TestViewer::await_answer);
    let winner = share.event("control_taken")["name"].as_str().unwrap().to_owned();
    let refusals: Vec<_> = answers.iter().filter_map(|answer| Some(answer.as_ref().err()?.message())).collect();
    assert_eq!(refusals, [&format!("{winner} has control."); 3]);
    let loser = &mut contenders[answers.iter().position(Result::is_err).unwrap()];
    let codes: Vec<_> = (0..20).map(|_| loser.take().unwrap_err().code().to_owned()).collect();
    assert_eq!(codes[18..], [code::CONTROL_HELD, code::RATE_LIMITED]);
}

#[test]
fn control_ends_for_each_reason_and_releases_all_input() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let link = |holder: &str| relay.token(&["--node", "desk", "--role", "controller", "--holder", holder]);
    let start = |times: &[&str]| {
        Share::start(&server.display, &[&["--relay", &relay.node_link("desk"), "--allow", "control"], times].concat())
    };
    let ends = |share: &Share, reason: &str| {
        assert_eq!(share.event("control_ended")["reason"], reason);
        wait_until("the keys to be let go", || server.held() == 0);
    };
    let holding = |holder: &str| {
        let mut client = TestViewer::holding(&link(holder));
        hold_inputs(&mut client, &server);
        client
    };
    let mut share = start(&["--control-answer", "2s"]);
    let mut first = holding("first");
    let mut second = TestViewer::ready(&link("second"));
    second.viewer.request_control(ControlRequest::Ask);
    assert_eq!(second.await_answer().unwrap_err().message(), "first did not answer.");
    first.until(|viewer, _| viewer.control().askers.len() == 1);
    first.until(|viewer, _| viewer.control().askers.is_empty());
    hold_inputs(&mut first, &server);
    second.viewer.request_control(ControlRequest::Ask);
    first.until(|viewer, _| viewer.control().askers.len() == 1);
    first.viewer.request_control(ControlRequest::HandOver(second.viewer.id().unwrap()));
    ends(&share, "handed-over");
    first.viewer.request_control(ControlRequest::GiveBack);
    assert_eq!(first.apply(&[MOVE]), code::CONTROL_HELD);
    second.await_answer().unwrap();
    hold_inputs(&mut second, &server);
    second.viewer.request_control(ControlRequest::GiveBack);
    ends(&share, "given-back");

    holding("third").close();
    ends(&share, "disconnected");
    let _fourth = holding("fourth");
    relay.ask(&["revoke", "--holder", "fourth"]);
    ends(&share, "revoked");
    let mut fifth = holding("fifth");
    share.process.interrupt();
    ends(&share, "session-ended");
    assert_eq!(fifth.await_release(), "session-ended");

    for (limit, reason) in [("--control-idle", ControlEnd::Idle), ("--control-ceiling", ControlEnd::Ceiling)] {
        let mut share = start(&[limit, "4s"]);
        let mut holder = holding("sixth");
        holder
            .until(|viewer, _| viewer.control().countdown.as_ref().is_some_and(|countdown| countdown.reason == reason));
        assert_eq!(holder.await_release(), reason.to_string());
        ends(&share, &reason.to_string());
        share.process.interrupt();
    }
    let entries = relay.ask(&["audit", "--event", "control-ended"]);
    let reasons: Vec<_> = entries["entries"].as_array().unwrap().iter().map(|entry| &entry["reason"]).collect();
    assert_eq!(reasons, ["handed-over", "given-back", "disconnected", "revoked", "session-ended", "idle", "ceiling"]);
}

#[test]
fn a_held_key_stays_down_and_a_new_node_releases_a_killed_nodes_keys() {
    let server = XServer::start(SIZE);
    let mut share = Share::start(&server.display, &["--allow", "control"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    hold_inputs(&mut holder, &server);
    holder.idle_for(Duration::from_secs(4));
    assert_eq!((server.held(), holder.apply(&[text("東")])), (3, String::new()));
    holder
        .viewer
        .send_input(&[Input::Move { monitor: 9, x: 0, y: 0 }, Input::Button { button: Button::Left, is_down: false }]);
    assert_eq!((holder.apply(&[MOVE]), server.held()), (String::new(), 1));
    let has_remapped_keys = || server.run("xprop", &["-root"]).contains("FRAMEWIRE");
    share.process.kill();
    assert!(has_remapped_keys());
    let mut next = Share::start(&server.display, &["--allow", "control"]);
    assert_eq!(server.held(), 0);
    next.process.interrupt();
    assert!(!has_remapped_keys() && !server.run("xmodmap", &["-pke"]).contains("U6771"));
}

#[test]
fn any_input_is_applied_or_refused_and_leaves_nothing_down() {
    let server = XServer::start(SIZE);
    let mut rng = fastrand::Rng::with_seed(6);
    let share = Share::start(&server.display, &["--allow", "control,paste"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    let words = [
        "",
        "a",
        "A",
        "ß",
        "@",
        "😀",
        "\0",
        "Shift",
        "Meta",
        "AltGraph",
        "F24",
        "Enter",
        "KeyA",
        "ShiftRight",
        "Fn",
        "Lang5",
        "x y",
    ];
    for _ in 0..300 {
        let mut input = || {
            let [first, second] = [(); 2].map(|()| words[rng.usize(..words.len())].to_owned());
            let is_down = rng.bool();
            match rng.u8(..8) {
                0 => Input::Move { monitor: 0, x: rng.u32(..900), y: rng.u32(..) >> rng.u32(20..32) },
                1 => {
                    Input::Button { button: [Button::Left, Button::Forward, Button::Unknown][rng.usize(..3)], is_down }
                }
                2 => Input::Scroll { right: rng.i32(..) >> rng.u32(..32), down: rng.i32(-300..300) },
                3 => Input::Text { text: first },
                4 => Input::Modifiers {
                    held: [Modifiers::NONE, Modifiers::CONTROL | Modifiers::ALT][usize::from(is_down)],
                },
                _ => Input::Key { key: first, code: second, is_down },
            }
        };
        let outcome = holder.apply(&[input(), input(), input()]);
        assert!(
            ["", code::INVALID_ARGUMENT, code::KEY_UNAVAILABLE, code::OUT_OF_BOUNDS].contains(&&*outcome),
            "{outcome}"
        );
    }
    assert_eq!((holder.apply(&[Input::ReleaseAll {}]), server.held()), (String::new(), 0));
}

#[test]
fn invalid_allow_flags_are_explained() {
    let server = XServer::with(&Default::default(), "Xvfb", &["-extension", "XTEST"]);
    for (arguments, words) in [
        (&["--allow", "control,keys"][..], "\"keys\" cannot be allowed"),
        (&["--allow", "paste"], "needs control"),
        (&["--source", "none"], "--allow terminal"),
        (&["--control-idle", "5m"], "--allow"),
        (&["--allow", "control", "--control-idle", "5"], "its unit"),
        (&["--allow", "control,", "paste"], "XTEST"),
    ] {
        let output = framewire(&[&["share", "--listen", "127.0.0.1:0"], arguments].concat(), |command| {
            command.env("DISPLAY", &server.display)
        });
        let error_text = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error_text.contains(words), "{arguments:?}: {error_text}");
    }
}
