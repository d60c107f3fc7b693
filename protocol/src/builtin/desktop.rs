//! The channels on which a viewer reads and operates a desktop's controls, windows and browser.

use crate::{
    Channel, Delivery, Direction, Problem, Scope,
    field::{Field, fields, numbered, tagged},
};

/// Carries the calls that change nothing, and so need no control.
pub const INSPECT: &str = "framewire.inspect";
/// Carries all other calls.
pub const OPERATE: &str = "framewire.operate";
/// From the node, a [`BrowserState`].
pub const BROWSER: &str = "framewire.browser";

/// With the limits on their texts, this many elements or windows fit into a message.
pub const ITEMS_PER_MESSAGE: usize = 28;
/// In bytes.
pub const MAX_NAME_LENGTH: usize = 300;
pub const MAX_VALUE_LENGTH: usize = 600;
pub const MAX_ROW_LENGTH: usize = 100;
pub const MAX_URL_LENGTH: usize = 4096;

pub fn inspect_channel() -> Channel {
    Channel { name: INSPECT.into(), needs_control: false, ..operate_channel() }
}

pub fn operate_channel() -> Channel {
    Channel { direction: Direction::Both, ..Channel::new(OPERATE, Delivery::Unicast, Scope::Control) }
}

/// An address can hold a credential, so a watch link does not get it.
pub fn browser_channel() -> Channel {
    Channel::new(BROWSER, Delivery::Latest, Scope::Control)
}

/// With an `id` of 0, only a failure is answered, and as a refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesktopRequest {
    pub id: u32,
    pub call: DesktopCall,
}

tagged! {
    pub enum DesktopCall {
        1 Elements {}
        2 Windows {}
        3 Tabs {}
        4 FocusWindow { window: u64 }
        /// What is left out stays as it is.
        5 PlaceWindow { window: u64, x: Option<i32>, y: Option<i32>, width: Option<u32>, height: Option<u32> }
        6 CloseWindow { window: u64 }
        7 SetLayout { layout: String }
        8 TypeSecret { name: String }
        /// A `tab` of 0 is the active one. `text` is an address, or the answer to a prompt.
        9 Browse { action: BrowserAction, tab: u32, text: String }
        /// Where to click an element.
        10 Aim { key: u64 }
    }
}

impl DesktopCall {
    /// The name of the channel that carries it.
    pub fn channel(&self) -> &'static str {
        if matches!(self, Self::Elements {} | Self::Windows {} | Self::Tabs {} | Self::Aim { .. }) {
            INSPECT
        } else {
            OPERATE
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrowserAction {
    Navigate,
    NewTab,
    SwitchTab,
    CloseTab,
    Back,
    Forward,
    Reload,
    AcceptDialog,
    DismissDialog,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesktopReply {
    pub id: u32,
    pub answer: DesktopAnswer,
}

tagged! {
    /// A request gets any number of the others, and then `Done` or `Failed`.
    pub enum DesktopAnswer {
        1 Done {}
        2 Failed { problem: Problem }
        3 Elements { elements: Vec<Element> }
        4 Windows { windows: Vec<Window> }
        5 Browser { state: BrowserState }
        /// The list is not complete.
        6 Truncated {}
        7 Point { bounds: Bounds, x: i32, y: i32 }
        /// With the text of what lies over the element.
        8 Covered { text: String }
        /// Where the elements are.
        9 Place { place: Place }
    }
}

/// In the desktop's pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Element {
    /// The same for as long as the program keeps the control.
    pub key: u64,
    pub role: String,
    pub name: String,
    pub value: String,
    /// Words such as `checked`, joined by spaces.
    pub states: String,
    pub bounds: Bounds,
    /// The first text of the table row or the line that it is in.
    pub row: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub id: u64,
    pub title: String,
    pub program: String,
    /// With its frame.
    pub bounds: Bounds,
    pub is_focused: bool,
    pub is_minimized: bool,
}

/// The active window, as far as the source tells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub title: String,
    pub program: String,
    /// The address of the web page that it shows.
    pub page: String,
    pub bounds: Bounds,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BrowserState {
    /// In the order in which they were opened.
    pub tabs: Vec<Tab>,
    pub dialog: Option<Dialog>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tab {
    pub id: u32,
    pub title: String,
    pub url: String,
    pub is_active: bool,
    pub is_loading: bool,
}

/// A script's dialog on the active tab.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dialog {
    /// `alert`, `confirm`, `prompt` or `beforeunload`.
    pub kind: String,
    pub message: String,
    /// Whether the picture shows it.
    pub is_visible: bool,
}

numbered!(BrowserAction { Navigate, NewTab, SwitchTab, CloseTab, Back, Forward, Reload, AcceptDialog, DismissDialog });
fields!(inline DesktopRequest { id, call });
fields!(inline DesktopReply { id, answer });
fields!(inline Bounds { x, y, width, height });
fields!(record Element { key, role, name, value, states, bounds, row });
fields!(record Window { id, title, program, bounds, is_focused, is_minimized });
fields!(record Place { title, program, page, bounds });
fields!(record BrowserState { tabs, dialog });
fields!(record Tab { id, title, url, is_active, is_loading });
fields!(record Dialog { kind, message, is_visible });
