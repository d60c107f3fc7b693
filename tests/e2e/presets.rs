//! Presets from the node to the page, and slow links.

use framewire_engine::{PresetName, Size, ViewerEvent, code};
use framewire_rig::{LinkConditions, Relay, SceneWindow, Shaper, Share, XServer, wait_for, wait_until};
use framewire_scenes::{
    Scene,
    art::{Theme, page},
    differing_pixels, psnr,
};

use crate::support::{Browser, Tab, TestViewer, assert_exact, framewire, play};

const WIDE: Size = Size::new(1501, 701);

#[test]
fn each_preset_has_its_width_and_the_pointer_follows_it() {
    let server = XServer::start(WIDE);
    let scene = Scene::switch(WIDE, 1);
    let _scene_window = SceneWindow::open(&server, &scene);
    let share = Share::start(&server.display, &[]);
    let mut client = TestViewer::connect(&format!("{}&preset=steady", share.link));
    server.move_pointer(1500, 350);
    for (preset, size) in
        [(PresetName::Steady, (800, 374)), (PresetName::Smooth, (960, 448)), (PresetName::Sharp, (1280, 598))]
    {
        client.viewer.set_preset(Some(preset));
        assert_eq!(client.until_preset(preset, size.0), "");
        assert_eq!(client.viewer.picture().size().height, size.1);
    }
    server.move_pointer(750, 0);
    client.until(|viewer, _| viewer.pointer() == Some((639, 0)));
    client.viewer.set_preset(None);
    assert_exact(&server, || client.exact());
}

#[test]
fn a_snapshot_is_refused_where_native_is_not_allowed() {
    let server = XServer::start(WIDE);
    let relay = Relay::start(&[]);
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--preset", "sharp"]);
    assert_eq!(TestViewer::connect(&share.link).until_preset(PresetName::Sharp, 1280), code::PRESET_LIMITED);
    let smooth = relay.token(&["--node", "desk", "--preset", "smooth"]);
    assert_eq!(
        TestViewer::connect(&format!("{smooth}&preset=native")).until_preset(PresetName::Smooth, 960),
        code::PRESET_LIMITED
    );
    let output = framewire(&["snapshot", &share.link, "/dev/null"], |command| command);
    assert!(String::from_utf8_lossy(&output.stderr).contains("[preset_limited]"));
}

#[test]
fn viewers_of_a_shrunken_scroll_agree_after_their_lanes_merge() {
    let server = XServer::start(WIDE);
    let scene = Scene::scroll(WIDE, Theme::LIGHT, &[(0, 19); 400]);
    let scene_window = SceneWindow::open(&server, &scene);
    let share = Share::start(&server.display, &["-vv"]);
    let mut clients = [(); 2].map(|()| TestViewer::connect(&format!("{}&preset=smooth", share.link)));
    let mut steps = scene.steps.iter().cycle();
    let mut step = |clients: &mut [TestViewer]| {
        scene_window.paint(steps.next().unwrap(), false);
        for client in clients.iter_mut() {
            client.until_quiet();
        }
    };
    for _ in 0..8 {
        step(&mut clients);
    }
    clients[1].viewer.refresh();
    wait_until("a merge", || {
        step(&mut clients);
        share.process.stderr().contains("merged")
    });
    for _ in 0..3 {
        step(&mut clients);
    }
    wait_until("the same picture", || {
        for client in clients.iter_mut() {
            client.until_quiet();
        }
        psnr(clients[0].viewer.picture(), clients[1].viewer.picture()) > 32.0
    });
}

#[test]
fn a_node_on_a_slow_uplink_sends_a_rough_picture_first_and_ends_exact() {
    let server = XServer::start(WIDE);
    let relay = Relay::start(&[]);
    // Its glyphs never repeat, and without a video encoder only a mosaic fits the link.
    let scene = Scene::zoom(WIDE, &page(WIDE, Theme::DARK, 1), 25);
    let (shaper, link) = Shaper::before(&relay.node_link("desk"), LinkConditions::at(300_000));
    let scene_window = SceneWindow::open(&server, &scene);
    let share = Share::start(&server.display, &["--relay", &link, "--encoder", "none", "-vvv"]);
    let mut client = TestViewer::connect(&relay.token(&["--node", "desk"]));
    client.until(|_, event| *event == ViewerEvent::Picture);
    wait_until("a mosaic", || {
        play(&scene_window, &scene);
        client.until_quiet();
        share.process.stderr().lines().any(|line| line.contains("keyframe: false") && !line.contains("mosaic: 0"))
    });
    assert!(differing_pixels(client.viewer.picture(), server.pixels().view()) > 0);
    shaper.set(LinkConditions::at(100_000_000));
    client.until_matches_server(&server);
}

fn await_width(tab: &Tab<'_>, width: u32) {
    wait_until("the preset's picture", || tab.await_phase("live")["picture"]["width"] == width);
}

#[test]
fn the_page_remembers_a_pinned_preset_and_says_when_and_why_quality_fell() {
    let server = XServer::start(WIDE);
    let relay = Relay::start(&[]);
    let browser = Browser::start("chromium");
    let _scene_window = SceneWindow::open(&server, &Scene::switch(WIDE, 1));
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
    let tab = browser.open(&share.link);
    await_width(&tab, WIDE.width);
    let choose = |name| {
        tab.evaluate(&format!("{{ const menu = document.getElementById('preset'); menu.value = '{name}'; menu.dispatchEvent(new Event('change')) }}"))
    };
    let toast = |words| {
        wait_for("the notice", || {
            tab.evaluate("document.getElementById('toast').innerText").as_str()?.contains(words).then_some(())
        })
    };
    choose("smooth");
    await_width(&tab, 960);
    tab.tell("reload");
    await_width(&tab, 960);
    assert_eq!(
        tab.evaluate("[document.getElementById('preset').value, document.getElementById('toast').hidden]"),
        serde_json::json!(["smooth", true])
    );

    choose("auto");
    relay.ask(&["limit", "--preset", "steady"]);
    toast("Quality is limited to steady");
    await_width(&tab, 800);
    assert_eq!(tab.evaluate("document.querySelectorAll('#preset :disabled').length"), 3);
    relay.ask(&["limit", "--reset"]);
    toast("Quality rose to native");
    tab.evaluate("for (let click = 0; click < 31; click++) document.getElementById('refresh').click()");
    toast("30 refreshes a minute");
    assert_exact(&server, || tab.exact());
}
