//! The trait through which a browser's tabs are listed and navigated.

use std::{path::PathBuf, sync::Weak};

use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BrowserState {
    /// In the order in which they were opened.
    pub tabs: Vec<Tab>,
    /// That of the active tab.
    pub dialog: Option<Dialog>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tab {
    /// Never 0, and never used again.
    pub id: u32,
    pub title: String,
    pub url: String,
    pub is_active: bool,
    pub is_loading: bool,
}

/// A script's `alert`, `confirm` or `prompt`, or its question before a page is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dialog {
    pub kind: String,
    pub message: String,
    /// What a prompt suggests.
    pub default_answer: String,
    /// Whether the picture shows it.
    pub is_visible: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BrowserAction {
    Navigate(String),
    /// With an empty address, a blank one.
    NewTab(String),
    SwitchTab,
    CloseTab,
    Back,
    Forward,
    Reload,
    /// With the answer to a prompt.
    AcceptDialog(String),
    DismissDialog,
}

/// Whoever has control.
#[derive(Clone, Debug)]
pub struct Operator {
    /// The folder from which they may upload files to a page.
    pub uploads: Option<PathBuf>,
}

pub trait Browser: Send + Sync {
    fn state(&self) -> BrowserState;

    /// Calls `listener` after each change of the state, from any thread, until it is dropped.
    fn watch(&self, listener: Weak<dyn Fn() + Send + Sync>);

    /// Acts on a tab, by default the active one, and waits a while for a page that this loads.
    fn act(&self, tab: Option<u32>, action: BrowserAction) -> Result<(), Error>;

    /// The host and port that [`BrowserAction::Navigate`] would open. The rest of an address can hold a credential.
    fn host_of(&self, address: &str) -> Option<String>;

    /// Carries out a shortcut for which the browser has no window or toolbar. Returns whether `chord` is one. It is in
    /// lower case, with its modifiers in the order of `control+alt+shift+meta+key`.
    fn press(&self, chord: &str) -> Result<bool, Error>;

    /// The `autocomplete` attribute of the active page's focused field. `None` if it cannot be read.
    fn autocomplete(&self) -> Option<String>;

    /// Without an operator, a page's request for a file is left to whatever else drives the browser.
    fn set_operator(&self, operator: Option<Operator>);
}
