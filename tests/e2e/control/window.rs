//! Control from `framewire watch`, on a second X server.

use framewire_engine::Size;
use framewire_rig::{Form, Share, XServer, wait_until};
use serde_json::json;

use super::FormDesktop;
use crate::support::NativeWindow;

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn the_window_takes_over_gives_back_and_leaves_no_key_down_when_it_is_killed() {
    let desktop = FormDesktop::start();
    let viewer_display = XServer::start(Size::new(1000, 700));
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    viewer_display.run("setxkbmap", &["de"]);
    let link = format!("{}&ui=none", share.link_for("control"));
    let mut window = NativeWindow::on(viewer_display, &link, &[]);
    let xdotool = |line| window.xdotool(line);
    window.take_control();
    xdotool("key shift+z odiaeresis at slash f dead_acute e");
    desktop.form.await_value("text", "Zö@/fé");
    let [(x, y), (end, _)] = Form::SLIDER;
    let (left, top) = Form::PAD;
    window.xdotool(&format!("mousemove {x} {y} mousedown 1 mousemove {end} {y} mouseup 1"));
    desktop.form.await_value("slider", 100);
    window.xdotool(&format!("mousemove {} {} click 3", left + 31, top + 47));
    desktop.form.await_value("pad", json!(["down 3 31,47", "up 3 31,47"]));
    xdotool("mousemove 500 200 click 5");
    desktop.form.until(|state| state["scrolled"] != 0);
    xdotool("key --delay 0 Escape Escape");
    assert_eq!(share.event("control_ended")["reason"], "given-back");
    wait_until("the title", || !window.title().contains("control"));

    window.take_control();
    xdotool("keydown ctrl mousedown 1");
    wait_until("a key and a button", || desktop.server.held() == 2);
    window.process.kill();
    wait_until("them to be let go", || desktop.server.held() == 0);
    assert_eq!(share.event("control_ended")["reason"], "disconnected");
}
