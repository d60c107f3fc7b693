//! What other threads have of a browser's session: its latest state, and DevTools calls that block.

use std::{
    sync::{Weak, mpsc},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use super::event::{Call, Event};
use crate::{
    Error,
    automation::{BrowserState, Dialog, Operator, Tab},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// A tab, with what DevTools knows it by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct TabState {
    pub(super) tab: Tab,
    pub(super) target: String,
    /// Empty until the tab is attached.
    pub(super) session: String,
    pub(super) dialog: Option<Dialog>,
    /// How many loads it has begun.
    pub(super) loads: u64,
    /// Of its picture. `None` until the page has reported it.
    pub(super) size: Option<Size>,
}

/// It outlasts the sessions, which come and go with the browser's process.
pub(super) struct Client {
    /// Whether the browser has a window, which shows its dialogs and takes its own shortcuts.
    pub(super) has_window: bool,
    pub(super) operator: Mutex<Option<Operator>>,
    /// Held while a file is being chosen.
    pub(super) file_chooser: Mutex<()>,
    /// The current session's event queue.
    sender: Mutex<Option<mpsc::SyncSender<Event>>>,
    /// In the order in which they were opened.
    tabs: Mutex<Vec<TabState>>,
    changed: Condvar,
    listeners: Mutex<Vec<Weak<dyn Fn() + Send + Sync>>>,
}

pub(super) fn no_tab() -> Error {
    Error::new("The browser has no tab to take input.", "It works again once there is one.")
}

pub(super) fn has_closed() -> Error {
    Error::new("The browser has closed or crashed.", "Sharing resumes by itself once it is back.")
}

/// The result of a reply, or the error that it holds.
pub(super) fn result_of(mut reply: Value) -> Result<Value, Error> {
    match reply["error"]["message"].as_str() {
        Some(cause) => Err(Error::refused(format!("The browser refuses: {cause:.200}."), "Take a screenshot.")),
        None => Ok(reply.get_mut("result").map(Value::take).unwrap_or_default()),
    }
}

impl Client {
    pub(super) fn new(has_window: bool) -> Self {
        Self {
            has_window,
            operator: Mutex::default(),
            file_chooser: Mutex::default(),
            sender: Mutex::default(),
            tabs: Mutex::default(),
            changed: Condvar::new(),
            listeners: Mutex::default(),
        }
    }

    pub(super) fn connect(&self, sender: mpsc::SyncSender<Event>) {
        *self.sender.lock() = Some(sender);
    }

    pub(super) fn publish(&self, tabs: Vec<TabState>) {
        let mut known = self.tabs.lock();
        if *known != tabs {
            *known = tabs;
            drop(known);
            self.changed.notify_all();
            self.listeners.lock().retain(|listener| listener.upgrade().map(|listener| listener()).is_some());
        }
    }

    pub(super) fn add_listener(&self, listener: Weak<dyn Fn() + Send + Sync>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(listener);
    }

    pub(super) fn has_tabs(&self) -> bool {
        !self.tabs.lock().is_empty()
    }

    pub(super) fn state(&self) -> BrowserState {
        let tabs = self.tabs.lock();
        let dialog = tabs.iter().find(|state| state.tab.is_active).and_then(|state| state.dialog.clone());
        BrowserState { tabs: tabs.iter().map(|state| state.tab.clone()).collect(), dialog }
    }

    /// The tab with this id, or the active one.
    pub(super) fn tab(&self, id: Option<u32>) -> Result<TabState, Error> {
        let is_wanted = |state: &&TabState| id.map_or(state.tab.is_active, |id| id == state.tab.id);
        self.tabs.lock().iter().find(is_wanted).cloned().ok_or_else(|| match id {
            Some(id) => Error::invalid(format!("There is no tab {id}."), "List the tabs again."),
            None => no_tab(),
        })
    }

    /// Waits until `find` finds something among the tabs.
    pub(super) fn wait_for<T>(&self, timeout: Duration, find: impl Fn(&[TabState]) -> Option<T>) -> Option<T> {
        let deadline = Instant::now() + timeout;
        let mut tabs = self.tabs.lock();
        loop {
            let found = find(&tabs);
            if found.is_some() || self.changed.wait_until(&mut tabs, deadline).timed_out() {
                return found;
            }
        }
    }

    pub(super) fn post(&self, event: Event) -> Result<(), Error> {
        let sender = self.sender.lock().clone();
        sender.ok_or_else(no_tab)?.send(event).map_err(|_| no_tab())
    }

    /// Calls `method` on a tab's `session`, or on the browser if that is empty.
    pub(super) fn send(
        &self,
        session: &str,
        method: &'static str,
        params: Value,
    ) -> Result<mpsc::Receiver<Value>, Error> {
        let (reply, receiver) = mpsc::sync_channel(1);
        self.post(Event::Call(Call { session: session.into(), method, params, reply }))?;
        Ok(receiver)
    }

    /// Like [`Self::send`], and waits for the result.
    pub(super) fn call(&self, session: &str, method: &'static str, params: Value) -> Result<Value, Error> {
        let silent = |_| Error::refused("The page does not answer.", "Wait, or reload it.");
        result_of(self.send(session, method, params)?.recv_timeout(CALL_TIMEOUT).map_err(silent)?)
    }
}
