//! `computer_browser`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{AfterInputArguments, ScreenshotResult, with_screenshot};
use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    tools::browser::{Browse, BrowserAction, BrowserOutput, Dialog, Tab},
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[serde(alias = "list", alias = "list_tabs")]
    Tabs,
    #[serde(alias = "open", alias = "goto", alias = "go")]
    Navigate,
    Back,
    Forward,
    #[serde(alias = "refresh")]
    Reload,
    #[serde(alias = "new")]
    NewTab,
    #[serde(alias = "switch", alias = "select", alias = "activate")]
    SwitchTab,
    #[serde(alias = "close")]
    CloseTab,
    #[serde(alias = "accept")]
    AcceptDialog,
    #[serde(alias = "dismiss")]
    DismissDialog,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct BrowserArguments {
    /// By default `navigate` if there is a url, and else `tabs`, which only lists them.
    action: Option<Action>,
    /// For `navigate` and `new_tab`.
    url: Option<String>,
    /// A tab's id; by default the active one's.
    tab: Option<u32>,
    /// For `accept_dialog`: the answer to a prompt.
    text: Option<String>,
    #[serde(flatten)]
    after: AfterInputArguments,
}

#[derive(Serialize, JsonSchema)]
struct TabResult {
    id: u32,
    title: String,
    url: String,
    active: bool,
    loading: bool,
}

#[derive(Serialize, JsonSchema)]
struct DialogResult {
    /// `alert`, `confirm`, `prompt` or `beforeunload`.
    kind: String,
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct BrowserResult {
    tabs: Vec<TabResult>,
    /// It blocks the active tab until it is accepted or dismissed.
    dialog: Option<DialogResult>,
    screenshot: Option<ScreenshotResult>,
}

pub(in crate::mcp) async fn browser(
    computer: Computer,
    arguments: BrowserArguments,
) -> Result<Response<BrowserResult>> {
    let BrowserArguments { action, url, tab, text, after } = arguments;
    let action = match (action, url) {
        (None | Some(Action::Navigate), Some(url)) => BrowserAction::Navigate(url),
        (Some(Action::NewTab), url) => BrowserAction::NewTab(url),
        (None | Some(Action::Tabs), None) => BrowserAction::List,
        (Some(Action::Back), None) => BrowserAction::Back,
        (Some(Action::Forward), None) => BrowserAction::Forward,
        (Some(Action::Reload), None) => BrowserAction::Reload,
        (Some(Action::SwitchTab), None) if tab.is_some() => BrowserAction::SwitchTab,
        (Some(Action::CloseTab), None) => BrowserAction::CloseTab,
        (Some(Action::AcceptDialog), None) => BrowserAction::AcceptDialog(text.unwrap_or_default()),
        (Some(Action::DismissDialog), None) => BrowserAction::DismissDialog,
        _ => {
            let hint = "`navigate` needs a url and `switch_tab` a tab. Only `navigate` and `new_tab` take a url.";
            return Err(Error::invalid("The arguments do not fit the action.", hint));
        }
    };
    let BrowserOutput { tabs, dialog, screenshot } =
        computer.browser(Browse { action, tab, after: after.into() }).await?;
    let summary = match (tabs.iter().find(|tab| tab.is_active), &dialog) {
        (_, Some(Dialog { kind, .. })) => format!("The page waits for an answer to its {kind} dialog."),
        (Some(Tab { id, title, is_loading: true, .. }), _) => format!("Tab {id} is still loading {title:?}."),
        (Some(Tab { id, title, .. }), _) => format!("Tab {id} shows {title:?}."),
        (None, _) => "The browser has no tab.".into(),
    };
    let tab = |Tab { id, title, url, is_active, is_loading }| TabResult {
        id,
        title,
        url,
        active: is_active,
        loading: is_loading,
    };
    let tabs = tabs.into_iter().map(tab).collect();
    let dialog = dialog.map(|Dialog { kind, message }| DialogResult { kind, message });
    Ok(with_screenshot(summary, screenshot, |screenshot| BrowserResult { tabs, dialog, screenshot }))
}
