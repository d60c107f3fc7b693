//! The address, the tabs and the history of a browser source.

use framewire_engine::builtin::{self, DesktopAnswer, DesktopCall, MAX_URL_LENGTH};

use super::input::AfterInput;
use crate::{
    computer::Computer,
    error::{Applied, Error, Result},
    session::{Permission, Screenshot},
};

/// What [`Computer::browser`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BrowserAction {
    /// Only lists the tabs, which needs no control.
    List,
    /// Opens a web address, such as `example.org`, in the tab.
    Navigate(String),
    /// Opens a tab, at an address or blank.
    NewTab(Option<String>),
    /// Makes the tab the active one.
    SwitchTab,
    /// Closes the tab. A blank one takes the place of the last.
    CloseTab,
    /// Goes back in the tab's history.
    Back,
    /// Goes forward in the tab's history.
    Forward,
    /// Loads the tab's page again.
    Reload,
    /// Accepts a script's dialog, with this answer if it is a prompt.
    AcceptDialog(String),
    /// Dismisses a script's dialog.
    DismissDialog,
}

/// The request of [`Computer::browser`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Browse {
    /// What to do.
    pub action: BrowserAction,
    /// A [`Tab::id`]; by default the active tab's.
    pub tab: Option<u32>,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl Browse {
    /// Acts on the active tab.
    pub fn new(action: BrowserAction) -> Self {
        Self { action, tab: None, after: AfterInput::default() }
    }
}

/// One of a browser's tabs or pop-up windows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tab {
    /// It is never given to another tab.
    pub id: u32,
    /// Cut to 120 bytes.
    pub title: String,
    /// Cut to 250 bytes, or for the active tab to 4,096.
    pub url: String,
    /// Whether it is the one that is shown.
    pub is_active: bool,
    /// Whether its page is still loading.
    pub is_loading: bool,
}

/// A script's dialog, which blocks its page until it is answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialog {
    /// `alert`, `confirm`, `prompt` or `beforeunload`.
    pub kind: String,
    /// What the page says.
    pub message: String,
}

/// The output of [`Computer::browser`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrowserOutput {
    /// Up to 64, in the order in which they were opened.
    pub tabs: Vec<Tab>,
    /// That of the active tab.
    pub dialog: Option<Dialog>,
    /// The screenshot that [`AfterInput`] asked for.
    pub screenshot: Option<Screenshot>,
}

impl BrowserAction {
    fn into_wire(self) -> Option<(builtin::BrowserAction, String)> {
        use builtin::BrowserAction as Wire;
        Some(match self {
            Self::List => return None,
            Self::Navigate(address) => (Wire::Navigate, address),
            Self::NewTab(address) => (Wire::NewTab, address.unwrap_or_default()),
            Self::SwitchTab => (Wire::SwitchTab, String::new()),
            Self::CloseTab => (Wire::CloseTab, String::new()),
            Self::Back => (Wire::Back, String::new()),
            Self::Forward => (Wire::Forward, String::new()),
            Self::Reload => (Wire::Reload, String::new()),
            Self::AcceptDialog(answer) => (Wire::AcceptDialog, answer),
            Self::DismissDialog => (Wire::DismissDialog, String::new()),
        })
    }
}

impl Computer {
    /// Does what a browser's toolbar does, waits up to 15 s for a page that this loads, and lists the tabs.
    pub async fn browser(&self, request: Browse) -> Result<BrowserOutput, Error> {
        let session = &self.session;
        let _call = session.begin_call(Permission::Control, &self.cancellation).await?;
        request.after.check()?;
        let mut applied = Applied::No;
        if let Some((action, text)) = request.action.into_wire() {
            if text.len() > MAX_URL_LENGTH || request.tab == Some(0) {
                return Err(Error::invalid(
                    "An address has at most 4,096 bytes, and tabs count from 1.",
                    "List the tabs.",
                ));
            }
            session
                .operate(DesktopCall::Browse { action, tab: request.tab.unwrap_or(0), text }, &self.cancellation)
                .await?;
            applied = Applied::Yes;
        }
        self.browser_output(request.after).await.map_err(|error| error.with_applied(applied))
    }

    async fn browser_output(&self, after: AfterInput) -> Result<BrowserOutput> {
        let screenshot = self.screenshot_when_still(after).await?.screenshot;
        let state = match self.session.call_desktop(DesktopCall::Tabs {}).await?.pop() {
            Some(DesktopAnswer::Browser { state }) => state,
            _ => builtin::BrowserState::default(),
        };
        let tab =
            |builtin::Tab { id, title, url, is_active, is_loading }| Tab { id, title, url, is_active, is_loading };
        let dialog = state.dialog.map(|builtin::Dialog { kind, message, .. }| Dialog { kind, message });
        Ok(BrowserOutput { tabs: state.tabs.into_iter().map(tab).collect(), dialog, screenshot })
    }
}
