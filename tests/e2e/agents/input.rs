//! An agent's keyboard and pointer tools.

use framewire_engine::code;
use framewire_rig::{Form, XServer};
use serde_json::{Value, json};

use super::{at, failure, start};
use crate::support::{FormDesktop, SIZE};

#[test]
fn an_agent_fills_in_a_form() {
    let desktop = FormDesktop::start();
    let (_share, mut agent) = start(&desktop.server, "control");
    let form = &desktop.form;
    let small = agent.call("screenshot", json!({ "max_width": 400 }));
    assert_eq!([&small["width"], &small["height"]], [400, 250]);
    let halved = |(x, y): (u32, u32)| at((x / 2, y / 2));
    agent.call("click", halved(Form::SLIDER[0]));
    agent.begin([("click", halved(Form::TEXT)), ("type", json!({ "text": "wrong" }))]);
    agent.answers();
    form.await_value("text", "wrong");
    agent.call("key", json!({ "keys": "ctrl+a" }));
    agent.call("type", json!({ "text": "Zoë Müller\r\n東京 12345" }));
    agent.call("key", json!({ "keys": "BackSpace", "repeat": "2" }));
    agent.call("key", json!({ "keys": "shift+1 shift+/" }));
    for (name, keys) in [("key_down", "shift"), ("key", "a"), ("key_up", "shift"), ("key", "b")] {
        agent.call(name, json!({ "keys": keys }));
    }
    agent.call("click", json!({ "x": 0.55, "y": 0.06, "unit": "fractions" }));
    agent.call(
        "drag",
        json!({ "from": halved(Form::SLIDER[0]), "waypoints": [at((50, 150))], "to": halved(Form::SLIDER[1]) }),
    );
    let scrolled =
        agent.call("scroll", json!({ "x": 250, "y": 100, "direction": "down", "amount": 100, "screenshot": true }));
    assert_eq!((&scrolled["settled"], &scrolled["screenshot"]["width"]), (&json!(true), &json!(400)));
    form.await_value("scrolled", 2700);
    agent.call("screenshot", json!({ "crop": { "x": 210, "y": 30, "width": 100, "height": 150 } }));
    agent.call("click", at((100, 7 * 30 + 15)));
    let state = form.await_value("selected", 97);
    assert_eq!(
        [&state["text"], &state["checked"], &state["slider"]],
        [&json!("Zoë Müller\n東京 123!?Ab"), &json!(true), &json!(100)]
    );

    let on_pad = |x: u32| json!({ "x": Form::PAD.0 + x, "y": Form::PAD.1 + 10, "button": "right", "frame": null });
    agent.call("screenshot", json!({}));
    agent.call("key_down", json!({ "keys": "Shift" }));
    agent.call("button_down", on_pad(10));
    assert_eq!(desktop.server.held(), 2);
    agent.call("button_up", on_pad(90));
    agent.call("key_up", json!({ "keys": "shift" }));
    agent.call("click", json!({ "x": 200, "y": Form::PAD.1, "count": 2, "modifiers": "ctrl" }));
    let pad = form.until(|state| state["pad"].as_array().unwrap().len() == 7)["pad"].to_string();
    assert!(pad.starts_with(r#"["down 3 10,10","up 3 90,10""#) && pad.contains("double 1 200,0"), "{pad}");
    assert_eq!(desktop.server.held(), 0);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn calls_at_once_apply_whole_and_text_arrives_exactly() {
    let desktop = FormDesktop::start();
    let (_share, mut agent) = start(&desktop.server, "control");
    let form = &desktop.form;
    let words: Vec<_> = ('a'..='t').map(|letter| format!("{} ", letter.to_string().repeat(230))).collect();
    agent.begin(words.iter().map(|word| ("type", json!({ "text": word }))));
    for answer in agent.answers() {
        assert_eq!(answer["applied"], "yes", "{answer}");
    }
    let typed = form.until(|state| state["text"].as_str().unwrap().len() == words.concat().len());
    let mut typed: Vec<_> = typed["text"].as_str().unwrap().split_inclusive(' ').collect();
    typed.sort();
    assert_eq!(typed, words);

    agent.begin((0..16).map(|index| ("click", at((Form::PAD.0 + 20 * index, Form::PAD.1 + 5 * index)))));
    for answer in agent.answers() {
        assert_eq!(answer["applied"], "yes", "{answer}");
    }
    let pad = form.until(|state| state["pad"].as_array().unwrap().len() == 32);
    let clicks: Vec<_> = pad["pad"].as_array().unwrap().chunks(2).collect();
    for place in (0..16).map(|index| format!("1 {},{}", 20 * index, 5 * index)) {
        assert!(
            clicks.iter().any(|click| **click == [format!("down {place}"), format!("up {place}")]),
            "{place}: {pad}"
        );
    }

    // Last, because Openbox takes seconds to catch up with so many remapped keys, and holds clicks back meanwhile.
    agent.call("click", at(Form::TEXT));
    let many: String = ('丐'..).step_by(97).take(100).collect();
    agent.call("key", json!({ "keys": "ctrl+a" }));
    agent.call("type", json!({ "text": many }));
    form.await_value("text", many);
}

#[test]
fn a_thousand_malformed_calls_each_get_a_known_code_and_change_nothing() {
    let desktop = FormDesktop::start();
    let mut rng = fastrand::Rng::with_seed(7);
    let (_share, mut agent) = start(&desktop.server, "control,exec");
    let area = json!({ "x": 0, "y": 0, "width": 9, "height": 9 });
    let valid = [
        (
            "click",
            json!({ "x": 1, "y": 1, "button": "left", "count": 1, "modifiers": [], "unit": "pixels", "settle_ms": 1 }),
        ),
        ("move", json!({ "x": 1, "y": 1, "frame": null, "screenshot": false })),
        ("drag", json!({ "from": at((1, 1)), "to": at((2, 2)), "waypoints": [] })),
        ("scroll", json!({ "direction": "up", "amount": 1, "x": 1, "y": 1 })),
        ("key", json!({ "keys": "a", "repeat": 1 })),
        ("type", json!({ "text": "a" })),
        ("button_down", json!({ "button": "left" })),
        ("screenshot", json!({ "crop": area, "max_width": 5, "monitor": null })),
        ("wait", json!({ "until": "still", "area": area, "timeout_ms": 1 })),
        ("exec", json!({ "command": "true", "timeout_ms": 9 })),
        ("read_file", json!({ "path": "." })),
        ("dance", json!({ "x": 1 })),
    ];
    let for_text = [json!([[1]]), json!({ "a": 1 }), json!(true), json!("\0"), json!("é\u{7}".repeat(20_000))];
    let for_others = [
        json!(-1),
        json!(1e300),
        json!(u64::MAX),
        json!("NaN"),
        json!([[1]]),
        json!({ "x": "<b>" }),
        json!("é".repeat(999)),
    ];
    let malformed = || {
        let (name, mut arguments): (&str, Value) = valid[rng.usize(..valid.len())].clone();
        let field = rng
            .choice(arguments.as_object().unwrap().keys().cloned().chain(["extra".into()]).collect::<Vec<_>>())
            .unwrap();
        let values = if ["text", "command", "keys"].contains(&&*field) { &for_text[..] } else { &for_others };
        arguments[field] = rng.choice(values).unwrap().clone();
        (name, arguments)
    };
    let calls: Vec<_> = std::iter::repeat_with(malformed).take(1000).collect();
    let before = desktop.server.pointer();
    agent.begin(calls.clone());
    let known =
        [code::INVALID_ARGUMENT, code::OUT_OF_BOUNDS, code::UNKNOWN_FRAME, code::MONITOR_UNKNOWN, code::NOT_ALLOWED];
    for (answer, call) in agent.answers().iter().zip(&calls) {
        assert!(known.map(|code| format!("{code} no")).contains(&failure(answer)), "{call:?}: {answer}");
    }
    assert_eq!((&agent.call("status", json!({}))["control"], desktop.server.pointer()), (&json!("nobody"), before));
    agent.call("type", json!({ "text": "fine" }));
    desktop.form.await_value("text", "fine");
}

#[test]
fn an_error_repeats_only_the_start_of_a_long_name() {
    let server = XServer::start(SIZE);
    let _manager = server.manage_windows();
    let (_share, mut agent) = start(&server, "control,teach");
    let long = "é".repeat(10_000);
    for (tool, arguments) in [
        (&*long, json!({})),
        ("click", json!({ &long: 1 })),
        ("key", json!({ "keys": long })),
        ("screenshot", json!({ "monitor": long })),
        ("skills", json!({ "name": long })),
        ("skills", json!({ "demonstration": long })),
        ("windows", json!({ "action": "close", "window": long })),
    ] {
        let answer = agent.attempt(tool, arguments).to_string();
        assert!(answer.contains("éé") && answer.len() < 3000, "{tool:.20}: {answer:.300}");
    }
}
