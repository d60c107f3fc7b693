//! Text that is typed in the page never acts as its shortcuts, and is never cut in half.

use std::{fs, time::Duration};

use framewire_rig::{Share, wait_for};
use serde_json::json;

use super::{FormDesktop, page::Page, terminal::share};
use crate::support::{Browser, TestViewer};

/// Longer than a shortcut waits.
const SHORTCUT_WAIT: Duration = Duration::from_millis(1200);

fn written(share: &Share, name: &str) -> String {
    wait_for(name, || fs::read_to_string(share.state.path().join(name)).ok().filter(|text| text.ends_with('\n')))
}

#[test]
fn the_terminal_keeps_the_keys_through_a_pane_switch_a_divider_drag_and_a_reload() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = share(&desktop.server.display, &["--allow", "control"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    let tab = &page.tab;
    tab.click("switch", 1);
    tab.await_text("terminal", "# ");
    tab.click("terminal", 1);
    let disturbances: [(&str, &dyn Fn()); 4] = [
        ("drag", &|| tab.click("divider", 1)),
        ("bar", &|| tab.click("node", 1)),
        ("reload", &|| {
            tab.reload();
            tab.await_text("holder", "You have control");
            tab.await_text("terminal", "# ");
        }),
        ("switch", &|| tab.click("switch", 1)),
    ];
    for (name, disturb) in disturbances {
        disturb();
        tab.type_keys(&format!("cat <<<tc >{name}\n"));
        assert_eq!(written(&share, name), "tc\n");
    }
    tab.click("switch", 1);
    tab.type_keys("cat");
    desktop.form.await_value("text", "cat");
}

#[test]
fn text_after_escape_twice_neither_takes_control_nor_switches_panes() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = share(&desktop.server.display, &["--allow", "control"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    let mut client = TestViewer::ready(&share.link);
    page.escape_twice();
    page.tab.await_text("holder", "Nobody");
    page.tab.type_keys("cat the\t\n end\n");
    client.idle_for(SHORTCUT_WAIT);
    assert_eq!(page.tab.evaluate("[panes.dataset.layout, view.state.control.holder]"), json!(["desktop", null]));
    page.take();
    page.tab.type_keys("ok");
    desktop.form.await_value("text", "ok");
}
