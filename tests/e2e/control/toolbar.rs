//! The live page's bar: its layout, its settings, and what it says about the stream.

use framewire_engine::Size;
use framewire_rig::{Relay, XServer};
use serde_json::json;

use super::{SIZE, page::Page, terminal::share};
use crate::support::Browser;

/// Whatever in the bar is outside the window, or overlaps something else.
const MISPLACED: &str = "{
    const items = [...document.querySelectorAll('#summary > *, #controls > *')].filter((each) => each.offsetWidth);
    const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    items.filter((item) => {
        const box = item.getBoundingClientRect();
        return box.right > innerWidth || items.some((other) => other !== item && overlap(box, other.getBoundingClientRect()));
    }).map((item) => item.id)
}";

#[test]
fn the_bar_fits_any_width_keeps_settings_for_each_node_and_says_what_is_true() {
    let server = XServer::start(SIZE);
    let mut relay = Relay::start(&["--record"]);
    let [mut desk, other] = ["desk", "other"]
        .map(|name| share(&server.display, &["--allow", "control", "--keep-links", "--relay", &relay.node_link(name)]));
    let browser = Browser::start("chromium");
    let page = Page::take_over(&browser, desk.link_for("control"));
    let tab = &page.tab;
    tab.evaluate(
        "for (let count = 0; count < 6; count++)
             more.before(Object.assign(document.createElement('button'), { className: 'worded', textContent: 'Added' }))",
    );
    let hidden_count =
        "[...controls.children].filter((each) => each !== more && !each.hidden && !each.offsetWidth).length";
    for (width, height) in
        [(1920, 800), (1280, 800), (960, 800), (844, 390), (768, 800), (641, 800), (640, 800), (320, 600)]
    {
        tab.resize(Size::new(width, height), 1.0);
        assert_eq!(tab.evaluate(MISPLACED), json!([]), "{width}");
        let checks =
            format!("[bar.offsetHeight < 120, holder.offsetWidth > 60, more.offsetWidth > 0 === {hidden_count} > 0]");
        assert_eq!(tab.evaluate(&checks), json!([true, true, true]), "{width}");
    }
    tab.click("more", 1);
    assert_eq!([tab.evaluate(hidden_count), tab.evaluate(MISPLACED)], [json!(0), json!([])]);
    page.tab.assert_passes_axe();

    tab.click("actual", 1);
    tab.evaluate("preset.value = 'sharp'; preset.dispatchEvent(new Event('change'))");
    relay.ask(&["limit", "--preset", "steady"]);
    tab.await_true("preset.selectedOptions[0].text === 'Steady, not sharp'");
    let settings = "[view.scaling, actual.ariaPressed, preset.value]";
    let elsewhere = browser.open(&other.link);
    elsewhere.await_phase("live");
    assert_eq!(elsewhere.evaluate(settings), json!(["fit", "false", "auto"]));
    let tab = browser.open(&desk.link);
    tab.await_text("toast-message", "Quality is limited");
    assert_eq!(tab.evaluate(settings), json!(["actual", "true", "sharp"]));

    tab.evaluate("preset.value = 'auto'; preset.dispatchEvent(new Event('change'))");
    tab.await_true("preset.selectedOptions[0].text === 'Auto (steady)'");
    desk.process.interrupt();
    tab.await_text("status", "Sharing has ended.");
    assert_eq!(tab.evaluate("[preset.selectedOptions[0].text, toast.hidden]"), json!(["Auto", true]));
    relay.process.terminate();
    tab.await_text("status", "Sharing has ended, and the relay is down.");
}
