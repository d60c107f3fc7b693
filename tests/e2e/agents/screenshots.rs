//! An agent's screenshots and waits, and how their coordinates map to the desktop.

use std::process::Command;

use framewire_engine::{Picture, Rect, Size};
use framewire_rig::{Agent, SceneWindow, Share, XServer, wait_for, wait_until};
use framewire_scenes::{Scene, differing_pixels};
use serde_json::json;

use super::{at, failure, image, start};
use crate::support::{SIZE, TestViewer};

fn paint(server: &XServer, rect: Rect, colour: u32) {
    let mut patch = Picture::new(rect.size());
    patch.fill(rect.size().rect(), colour);
    server.paint(patch.view(), rect.x, rect.y);
}

#[test]
fn screenshots_are_exact_and_points_map_back_until_the_monitors_change() {
    let server = XServer::dummy(None);
    let areas = [Rect::new(0, 0, 800, 600), Rect::new(800, 200, 640, 480)];
    for (output, area) in (0..).zip(areas) {
        server.plug(output, area);
    }
    let _scene_window = SceneWindow::open(&server, &Scene::pan(Size::new(1440, 680), 1));
    let (_share, mut agent) = start(&server, "control");
    let crop = json!({ "x": 101, "y": 53, "width": 300, "height": 210 });
    let part = agent.call("screenshot", json!({ "monitor": "DUMMY1", "crop": crop }));
    assert_eq!(differing_pixels(image(&part).view(), server.pixels().view().crop(Rect::new(901, 253, 300, 210))), 0);
    let third = agent.call("screenshot", json!({ "monitor": "dummy1", "crop": crop, "max_height": 70 }));
    assert_eq!((image(&third).size(), &third["exact"]), (Size::new(100, 70), &json!(true)));
    let shrunk = agent.call("screenshot", json!({ "monitor": "all" }));
    let size = image(&shrunk).size();
    assert!(size.width <= 1280 && shrunk["image"].as_str().unwrap().len() <= 1_000_000, "{size}");
    agent.call("move", at((size.width - 1, size.height - 1)));
    assert_eq!(server.pointer(), (1439, 679));
    agent.call("screenshot", json!({ "monitor": "all", "max_width": 1440 }));
    for (point, expected) in [
        (json!({ "x": 10, "y": 20, "frame": part["frame"] }), (911, 273)),
        (json!({ "x": 99, "y": 0, "frame": third["frame"] }), (1199, 254)),
        (json!({ "x": 0.5, "y": 1, "frame": third["frame"], "unit": "fractions" }), (1051, 462)),
        (at((1439, 679)), (1439, 679)),
        (at((5, 6)), (5, 6)),
    ] {
        agent.call("move", point);
        assert_eq!(agent.call("status", json!({}))["pointer"], json!([expected.0, expected.1]));
        assert_eq!(server.pointer(), expected);
    }
    for point in [at((900, 100)), at((1440, 300)), json!({ "x": 100, "y": 0, "frame": third["frame"] })] {
        assert_eq!(failure(&agent.attempt("click", point)), "out_of_bounds no");
    }
    server.run("xrandr", &["--output", "DUMMY1", "--off"]);
    wait_until("one monitor", || agent.call("status", json!({}))["monitors"].as_array().unwrap().len() == 1);
    assert_eq!((failure(&agent.attempt("click", at((1, 1)))), server.pointer()), ("stale_frame no".into(), (5, 6)));
    assert_eq!(failure(&agent.attempt("screenshot", json!({ "monitor": "DUMMY1" }))), "monitor_unknown no");
    assert_eq!(agent.call("screenshot", json!({}))["width"], 800);
    agent.call("click", at((1, 1)));
}

#[test]
fn a_host_that_drops_images_beside_structured_results_gets_none() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &[]);
    let mut agent = Agent::under("codex-mcp-client", &share.link);
    assert!(agent.tools().iter().all(|tool| tool["outputSchema"].is_null()));
    let shot = agent.call("screenshot", json!({}));
    assert_eq!((&shot["frame"], image(&shot).size()), (&json!(null), SIZE));
}

#[test]
fn a_wait_tells_of_changes_since_the_screenshot_and_only_in_its_area() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &["--allow", "control"]);
    let mut agent = Agent::start(&share.link);
    let tools = agent.tools();
    assert_eq!(
        tools.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["computer_screenshot", "computer_wait", "computer_status"]
    );
    assert!(
        tools
            .iter()
            .all(|tool| tool["annotations"]["readOnlyHint"] == true && tool["outputSchema"]["type"] == "object")
    );
    assert_eq!(failure(&agent.attempt("click", at((1, 1)))), "not_allowed no");

    agent.call("screenshot", json!({}));
    paint(&server, Rect::new(700, 600, 30, 20), 0xFF_0000);
    assert_eq!(agent.call("wait", json!({}))["changed"], json!([{ "x": 700, "y": 600, "width": 30, "height": 20 }]));
    let nothing = agent.call("wait", json!({ "timeout_ms": 300 }));
    assert_eq!([&nothing["met"], &nothing["changed"]], [&json!(false), &json!([])]);
    paint(&server, Rect::new(700, 600, 3, 2), 0);
    assert_eq!(agent.call("wait", json!({}))["changed"], json!([{ "x": 700, "y": 600, "width": 3, "height": 2 }]));

    let area = json!({ "x": 0, "y": 0, "width": 200, "height": 200 });
    agent.call("screenshot", json!({}));
    agent.begin([("wait", json!({ "area": area, "timeout_ms": 60_000, "screenshot": true }))]);
    for rect in [Rect::new(200, 0, 90, 90), Rect::new(190, 195, 50, 50)] {
        paint(&server, rect, 0xFF);
    }
    let changed = agent.answers().remove(0);
    assert_eq!(changed["changed"], json!([{ "x": 190, "y": 195, "width": 10, "height": 5 }]));
    assert_eq!(differing_pixels(image(&changed).view(), server.pixels().view()), 0);

    let _clock = server.launch("xterm", &["-geometry", "40x10+500+300", "-e", "seq", "1000000000"]);
    server.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm"]);
    let still = |more| json!({ "until": "still", "still_ms": 1500, "timeout_ms": 3000, "area": more });
    assert_eq!(
        [still(json!(null)), still(area)].map(|arguments| agent.call("wait", arguments)["met"].clone()),
        [false, true]
    );
}

#[test]
fn an_idle_agent_stops_receiving_frames_and_catches_up() {
    let server = XServer::start(SIZE);
    let (share, mut agent) = start(&server, "control");
    agent.call("screenshot", json!({}));
    assert_eq!(share.event("viewers")["count"], 1);
    let clock = server.launch("xterm", &["-e", "seq", "1000000000"]);
    assert_eq!(share.event("viewers")["count"], 0);
    drop(clock);
    paint(&server, Rect::new(600, 500, 99, 99), 0x12_3456);
    wait_until("the same pixels", || {
        differing_pixels(image(&agent.call("screenshot", json!({}))).view(), server.pixels().view()) == 0
    });
}

#[test]
fn where_native_is_not_allowed_a_smaller_picture_still_maps_back() {
    let server = XServer::start(Size::new(1600, 800));
    let share = Share::start(&server.display, &["--allow", "control", "--preset", "steady"]);
    let mut agent = Agent::start(share.link_for("agent"));
    let shot = agent.call("screenshot", json!({}));
    assert_eq!((image(&shot).size(), &shot["exact"]), (Size::new(800, 400), &json!(false)));
    agent.call("move", at((700, 300)));
    assert_eq!(server.pointer(), (1401, 601));
}

#[test]
fn calls_say_that_the_x_server_has_gone_and_work_again_when_it_is_back() {
    let mut server = XServer::start(SIZE);
    let (share, mut agent) = start(&server, "control");
    let display = server.display.clone();
    let mut client = TestViewer::connect(&share.link);
    agent.call("click", json!({ "x": 1, "y": 1, "screenshot": true }));
    agent.begin([("wait", json!({ "timeout_ms": 600_000 }))]);
    server.process.terminate();
    assert_eq!(failure(&agent.answers()[0]), "device_unavailable no retryable");
    client.until_interrupted(framewire_engine::code::SOURCE_LOST);
    for (name, arguments) in [("click", at((1, 1))), ("type", json!({ "text": "a" })), ("screenshot", json!({}))] {
        assert_eq!(failure(&agent.attempt(name, arguments)), "device_unavailable no retryable");
    }
    assert_eq!(agent.call("status", json!({}))["live"], false);
    let server =
        XServer::on_display(&display, Command::new("Xvfb").args(["-screen", "0", &format!("{SIZE}x24")])).unwrap();
    wait_for("a click", || Some(agent.attempt("click", at((30, 40)))).filter(|answer| answer["applied"] == "yes"));
    assert_eq!((server.pointer(), image(&agent.call("screenshot", json!({}))).size()), ((30, 40), SIZE));
}

#[test]
fn a_screenshot_after_an_input_waits_for_a_slow_reaction() {
    let server = XServer::start(Size::new(400, 300));
    let script = "import gi, time; gi.require_version('Gtk', '3.0'); from gi.repository import Gtk
dialog = Gtk.MessageDialog(text='Sure?', buttons=Gtk.ButtonsType.OK)
dialog.connect('key-press-event', lambda *_: time.sleep(0.6))
dialog.connect('notify::is-active', lambda *_: print(flush=True))
dialog.run()";
    let _manager = server.manage_windows();
    let empty = server.pixels();
    let dialog = server.launch(framewire_rig::Form::PYTHON, &["-c", script]);
    dialog.line();
    let (_share, mut agent) = start(&server, "control");
    agent.call("wait", json!({ "until": "still", "still_ms": 1000 }));
    let after = agent.call("key", json!({ "keys": "Enter", "screenshot": true }));
    assert_eq!(differing_pixels(image(&after).view(), empty.view()), 0);
}
