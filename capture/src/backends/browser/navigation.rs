//! What a browser's toolbar does: navigation, history, tabs and dialogs.

use std::{
    sync::mpsc::RecvTimeoutError,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    address::{BLANK, parse_address},
    client::{Client, TabState, no_tab, result_of},
};
use crate::{Error, ErrorKind, automation::BrowserAction};

/// How long a change of tabs or the start of a load may take to show.
pub(super) const CHANGE_TIMEOUT: Duration = Duration::from_secs(3);
/// A page that takes longer is reported as still loading.
pub(super) const LOAD_TIMEOUT: Duration = Duration::from_secs(15);
/// A page that does not answer for this long is taken to hang in a script.
const HANG_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_millis(20);

impl Client {
    /// Waits up to `patience` for a page that the action loads.
    pub(super) fn act(&self, id: Option<u32>, action: BrowserAction, patience: Duration) -> Result<(), Error> {
        let tab = || self.tab(id);
        match action {
            BrowserAction::Navigate(address) => self.navigate(&tab()?, &parse_address(&address)?, patience),
            BrowserAction::NewTab(address) if address.trim().is_empty() => self.open_blank_tab().map(drop),
            BrowserAction::NewTab(address) => {
                let url = parse_address(&address)?;
                self.navigate(&self.open_blank_tab()?, &url, patience)
            }
            BrowserAction::SwitchTab => self.activate(&tab()?),
            BrowserAction::CloseTab => self.close(&tab()?),
            BrowserAction::Back => self.step(&tab()?, -1, patience),
            BrowserAction::Forward => self.step(&tab()?, 1, patience),
            BrowserAction::Reload => self.load(&tab()?, "Page.reload", json!({}), patience).map(drop),
            BrowserAction::AcceptDialog(text) => self.answer(&tab()?, Some(&text)),
            BrowserAction::DismissDialog => self.answer(&tab()?, None),
        }
    }

    pub(super) fn open_blank_tab(&self) -> Result<TabState, Error> {
        let created = self.call("", "Target.createTarget", json!({ "url": BLANK }))?;
        let is_ready = |state: &&TabState| state.target == created["targetId"] && state.tab.is_active;
        self.wait_for(CHANGE_TIMEOUT, |tabs| tabs.iter().find(is_ready).cloned()).ok_or_else(no_tab)
    }

    pub(super) fn activate(&self, tab: &TabState) -> Result<(), Error> {
        self.call("", "Target.activateTarget", json!({ "targetId": tab.target }))?;
        // A tab that shows a dialog does not say that it has come forward.
        if self.wait_on(tab, CHANGE_TIMEOUT, |now| now.tab.is_active || now.dialog.is_some()) {
            return Ok(());
        }
        Err(Error::refused("The tab does not come forward.", "Its page may hang. Reload or close it."))
    }

    /// A browser ends with its last tab, so a blank one takes its place.
    pub(super) fn close(&self, tab: &TabState) -> Result<(), Error> {
        if self.state().tabs.len() == 1 {
            self.open_blank_tab()?;
        }
        // Only the second call lets a page ask whether it may be left.
        if tab.dialog.is_some() || !self.responds(tab) {
            self.call("", "Target.closeTarget", json!({ "targetId": tab.target }))?;
        } else {
            self.send(&tab.session, "Page.close", json!({}))?;
        }
        self.wait_on(tab, CHANGE_TIMEOUT, |now| now.dialog.is_some() && tab.dialog.is_none());
        self.wait_for(CHANGE_TIMEOUT, |tabs| tabs.iter().any(|state| state.tab.is_active).then_some(()));
        Ok(())
    }

    /// Returns once the page has answered all earlier calls, or `false` if it hangs.
    fn responds(&self, tab: &TabState) -> bool {
        let reply = self.send(&tab.session, "Runtime.evaluate", json!({ "expression": "0" }));
        reply.is_ok_and(|reply| reply.recv_timeout(HANG_TIMEOUT).is_ok())
    }

    /// Accepts the tab's dialog with this text, or if that is empty with its suggestion, or dismisses it.
    pub(super) fn answer(&self, tab: &TabState, text: Option<&str>) -> Result<(), Error> {
        // The click that opens it may have come just before.
        self.wait_on(tab, CHANGE_TIMEOUT, |now| now.dialog.is_some());
        let tab = &self.tab(Some(tab.tab.id))?;
        let Some(dialog) = &tab.dialog else {
            return Err(Error::invalid("The page shows no dialog of a script's.", "Take a screenshot."));
        };
        let reply = text.filter(|text| !text.is_empty()).unwrap_or(&dialog.default_answer);
        let answer = json!({ "accept": text.is_some(), "promptText": reply });
        self.call(&tab.session, "Page.handleJavaScriptDialog", answer)?;
        self.wait_on(tab, CHANGE_TIMEOUT, |now| now.dialog != tab.dialog);
        Ok(())
    }

    /// Waits until the tab meets `condition`, or is gone. Returns `false` if the time ran out.
    pub(super) fn wait_on(&self, tab: &TabState, timeout: Duration, condition: impl Fn(&TabState) -> bool) -> bool {
        let is_met = |tabs: &[TabState]| tabs.iter().find(|now| now.tab.id == tab.tab.id).is_none_or(&condition);
        self.wait_for(timeout, |tabs| is_met(tabs).then_some(())).is_some()
    }

    pub(super) fn navigate(&self, tab: &TabState, url: &str, patience: Duration) -> Result<(), Error> {
        let result = self.load(tab, "Page.navigate", json!({ "url": url }), patience)?;
        let hint = match result["errorText"].as_str() {
            None => return Ok(()),
            Some(_) if result["isDownload"] == true => return Ok(()),
            Some("net::ERR_INVALID_AUTH_CREDENTIALS") if self.has_window => return Ok(()),
            Some("net::ERR_INVALID_AUTH_CREDENTIALS") => {
                "It asks for a password. Give that as https://NAME:PASSWORD@HOST."
            }
            Some(_) => "Check the address, and that the node can reach it.",
        };
        let message = format!("The page did not load: {:.80}.", result["errorText"].as_str().unwrap_or_default());
        Err(Error { kind: ErrorKind::NotLoaded, ..Error::new(message, hint) })
    }

    fn step(&self, tab: &TabState, steps: i64, patience: Duration) -> Result<(), Error> {
        let history = self.call(&tab.session, "Page.getNavigationHistory", json!({}))?;
        let index = history["currentIndex"].as_i64().and_then(|index| usize::try_from(index + steps).ok());
        let Some(entry) = index.and_then(|index| history["entries"].get(index)) else {
            let message = format!("The tab has no {} page.", if steps < 0 { "earlier" } else { "later" });
            return Err(Error::invalid(message, "Give an address, or switch to another tab."));
        };
        self.load(tab, "Page.navigateToHistoryEntry", json!({ "entryId": entry["id"] }), patience).map(drop)
    }

    /// Makes a call that loads a page, and waits until that is done or the page asks a question.
    fn load(&self, tab: &TabState, method: &'static str, params: Value, patience: Duration) -> Result<Value, Error> {
        let deadline = Instant::now() + patience;
        let is_asking = |now: &TabState| now.dialog.is_some() && now.dialog != tab.dialog;
        if tab.dialog.is_none() && !tab.tab.is_loading && !self.responds(tab) {
            self.send(&tab.session, "Runtime.terminateExecution", json!({}))?;
        }
        let reply = self.send(&tab.session, method, params)?;
        let result = loop {
            match reply.recv_timeout(POLL_PERIOD) {
                Ok(reply) => break result_of(reply)?,
                Err(RecvTimeoutError::Disconnected) => return Err(no_tab()),
                Err(_) if Instant::now() >= deadline || is_asking(&self.tab(Some(tab.tab.id))?) => {
                    return Ok(Value::Null);
                }
                Err(_) => {}
            }
        };
        let left = || deadline.saturating_duration_since(Instant::now());
        self.wait_on(tab, left().min(CHANGE_TIMEOUT), |now| now.loads > tab.loads || is_asking(now));
        self.wait_on(tab, left(), |now| !now.tab.is_loading || is_asking(now));
        // The probe that reads the new title is then answered too.
        if self.tab(Some(tab.tab.id)).is_ok_and(|now| !now.tab.is_loading && now.dialog.is_none()) {
            self.responds(tab);
        }
        Ok(result)
    }
}
