//! The usual keys of a browser. One with a window takes most of them itself, but has no address bar.

use std::{sync::Arc, thread, time::Duration};

use serde_json::{Value, json};

use super::{
    address::{BLANK, parse_address},
    client::{Client, TabState, result_of},
    navigation::CHANGE_TIMEOUT,
};
use crate::{Error, ErrorKind, automation::BrowserAction};

/// The time from the report of a dialog until its window takes keys.
const FOCUS_DELAY: Duration = Duration::from_millis(150);

/// Returns whether `chord` was carried out.
pub(super) fn press(client: &Arc<Client>, chord: &str) -> Result<bool, Error> {
    let chord = if cfg!(target_os = "macos") { chord.replace("meta+", "control+") } else { chord.into() };
    let action = match chord.as_str() {
        "control+l" | "alt+d" => return ask_for_address(client, client.tab(None)?).map(|()| true),
        "control+t" | "control+n" => return ask_for_address(client, client.open_blank_tab()?).map(|()| true),
        "control+w" | "control+f4" => BrowserAction::CloseTab,
        _ if client.has_window => return Ok(false),
        "alt+arrowleft" if !cfg!(target_os = "macos") => BrowserAction::Back,
        "alt+arrowright" if !cfg!(target_os = "macos") => BrowserAction::Forward,
        "browserback" | "control+[" => BrowserAction::Back,
        "browserforward" | "control+]" => BrowserAction::Forward,
        "f5" | "control+r" => BrowserAction::Reload,
        other => return switch_tab(client, other),
    };
    match client.act(None, action, Duration::ZERO) {
        // At either end of the history, the key does nothing.
        Err(error) if error.kind != ErrorKind::Invalid => Err(error),
        _ => Ok(true),
    }
}

fn switch_tab(client: &Client, chord: &str) -> Result<bool, Error> {
    let tabs = client.state().tabs;
    let Some(active) = tabs.iter().position(|tab| tab.is_active) else { return Ok(false) };
    let index = match (chord, chord.strip_prefix("control+").and_then(|digit| digit.parse::<usize>().ok())) {
        ("control+tab" | "control+pagedown", _) => (active + 1) % tabs.len(),
        ("control+shift+tab" | "control+pageup", _) => (active + tabs.len() - 1) % tabs.len(),
        (_, Some(9)) => tabs.len() - 1,
        (_, Some(number @ 1..=8)) => number.min(tabs.len()) - 1,
        _ => return Ok(false),
    };
    client.activate(&client.tab(Some(tabs[index].id))?).map(|()| true)
}

/// Shows a prompt in place of the address bar, and returns once it takes keys.
fn ask_for_address(client: &Arc<Client>, tab: TabState) -> Result<(), Error> {
    if tab.dialog.is_some() {
        return Ok(());
    }
    // In a world of its own, the page can neither replace `prompt` nor read the answer.
    let world = client.call(&tab.session, "Page.createIsolatedWorld", json!({ "frameId": tab.target }))?;
    let asker = client.clone();
    let asked = tab.clone();
    let ask = move || {
        let mut question = "Address".to_owned();
        // Watchers see the prompt, and an address can hold a credential.
        let mut answer = String::new();
        loop {
            let Some(given) = prompt(&asker, &asked, &world["executionContextId"], &question, &answer) else { return };
            match parse_address(&given) {
                // The browser shows its own page for an address that does not load.
                Ok(url) => return asker.navigate(&asked, &url, Duration::ZERO).unwrap_or_default(),
                Err(error) => (question, answer) = (format!("{} {}", error.message, error.hint), given),
            }
        }
    };
    thread::Builder::new().name("fw-address".into()).spawn(ask).map_err(Error::no_thread)?;
    client.wait_on(&tab, CHANGE_TIMEOUT, |now| now.dialog.is_some());
    if client.has_window {
        thread::sleep(FOCUS_DELAY);
    }
    Ok(())
}

/// `None` if the prompt was dismissed or left empty.
fn prompt(client: &Client, tab: &TabState, world: &Value, question: &str, answer: &str) -> Option<String> {
    let expression = format!("prompt({}, {})", json!(question), json!(answer));
    let reply = client.send(&tab.session, "Runtime.evaluate", json!({ "expression": expression, "contextId": world }));
    let result = result_of(reply.ok()?.recv().ok()?).ok()?;
    result["result"]["value"].as_str().filter(|given| !["", BLANK].contains(&given.trim())).map(Into::into)
}
