//! Several terminals: as tabs of the page, and through `framewire attach`.

use std::process::Command;

use framewire_rig::{Process, Share, binary, wait_for, wait_until};
use serde_json::json;

use super::{page::Page, terminal::share};
use crate::support::{Browser, framewire};

#[track_caller]
fn written(share: &Share, name: &str) -> String {
    wait_for(name, || std::fs::read_to_string(share.state.path().join(name)).ok().filter(|text| text.ends_with('\n')))
}

/// `script` gives the command a terminal.
fn attach(link: &str, name: &str) -> Process {
    let line = format!("stty cols 91 rows 33; {} attach --name {name}; echo ended $?", binary("framewire").display());
    Process::start(Command::new("script").args(["-qec", &line, "/dev/null"]).env("FRAMEWIRE_LINK", link))
}

#[track_caller]
fn await_output(process: &Process, words: &str) {
    while !process.line().contains(words) {}
}

#[test]
fn each_tab_is_a_shell_of_its_own_that_others_can_watch_and_attach_to() {
    let share = share("", &["--source", "none", "--watch-scope", "terminal"]);
    let browser = Browser::start("chromium");
    let page = Page::open(&browser, share.link_for("control"));
    let tab = &page.tab;
    let names = "[...tabs.children].map((tab) => tab.textContent + (tab.ariaSelected === 'true' ? '*' : '')).join(' ')";
    tab.await_text("terminal", "# ");
    page.take();
    tab.type_keys("WHO=first; echo in-$WHO\n");
    tab.await_text("terminal", "in-first");
    tab.click_on("document.getElementById('new-terminal')");
    tab.assert_passes_axe();
    tab.type_keys("<b>build\nstty -icanon; head -c 40000 | wc -c >count; stty icanon\n");
    tab.await_true(&format!("{names} === 'main <b>build*' && !terminal.textContent.includes('first')"));
    tab.await_text("terminal", "# stty -icanon");
    tab.evaluate(
        "const clipboardData = new DataTransfer(); clipboardData.setData('text/plain', 'x'.repeat(40000));
         document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData }))",
    );
    assert_eq!(written(&share, "count"), "40000\n");
    tab.type_keys("\necho in-${WHO:-second}; WHO=second; seq 9000; stty size >size\n");
    let rows = tab.evaluate("terminal.querySelector('.xterm-rows').children.length");
    assert!(written(&share, "size").starts_with(&format!("{rows} ")));
    tab.assert_passes_axe();
    tab.reload();
    tab.await_text("terminal", "8999");
    tab.await_text("holder", "You have control");
    tab.evaluate("tabs.lastChild.focus()");
    tab.press("ArrowRight");
    tab.await_text("terminal", "in-first");
    assert_eq!(tab.evaluate(names), json!("main* <b>build"));
    tab.evaluate("view.requestControl('give-back')");
    share.event("control_ended");

    let watcher = Page::open(&browser, &share.link);
    watcher.tab.click_on("tabs.children[1]");
    let mut attached = attach(share.link_for("control"), "'<b>build'");
    await_output(&attached, "9000");
    attached.write_line("echo again-$WHO $(stty size)");
    await_output(&attached, "again-second 33 91");
    watcher.tab.await_text("terminal", "again-second");
    attached.write_line("\x1d");
    await_output(&attached, "ended 0");

    let mut attached = attach(share.link_for("control"), "third");
    await_output(&attached, "");
    attached.write_line("sleep 999 & echo $! >pid");
    let sleeper = written(&share, "pid").trim().parse().unwrap();
    attached.write_line("\x1d");
    await_output(&attached, "ended 0");
    tab.tell("front");
    tab.await_text("holder", "Nobody");
    tab.click_on("take");
    tab.click_on("tabs.children[2]");
    tab.click_on("document.getElementById('close-terminal')");
    tab.await_true(&format!("{names} === 'main* <b>build'"));
    wait_until("its programs to end", || !framewire_rig::is_running(sleeper));
}

#[test]
fn attach_says_what_it_lacks() {
    let share = share("", &["--source", "none"]);
    await_output(&attach(&share.link, "main"), "ended 1");
    let output = framewire(&["attach", share.link_for("control")], |command| command);
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs a terminal"));
}
