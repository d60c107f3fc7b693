//! AT-SPI's numbers for roles and states, and their names in ARIA.

use super::bus::States;

pub(super) mod role {
    pub(in super::super) const DIALOG: u32 = 16;
    pub(in super::super) const FRAME: u32 = 23;
    pub(in super::super) const PASSWORD: u32 = 40;
    pub(in super::super) const DOCUMENT_WEB: u32 = 95;
}

pub(super) mod state {
    pub(in super::super) const ACTIVE: u32 = 1;
    pub(in super::super) const BUSY: u32 = 3;
    pub(in super::super) const EDITABLE: u32 = 7;
    pub(in super::super) const FOCUSABLE: u32 = 11;
    pub(in super::super) const FOCUSED: u32 = 12;
    pub(in super::super) const MODAL: u32 = 16;
    pub(in super::super) const SELECTABLE: u32 = 22;
    pub(in super::super) const SENSITIVE: u32 = 24;
    pub(in super::super) const SHOWING: u32 = 25;
    pub(in super::super) const MANAGES_DESCENDANTS: u32 = 31;
}

const REPORTED_STATES: [(u32, &str); 9] = [
    (state::FOCUSED, "focused"),
    (4, "checked"),
    (32, "mixed"),
    (10, "expanded"),
    (20, "pressed"),
    (23, "selected"),
    (33, "required"),
    (36, "invalid"),
    (43, "readonly"),
];

/// Empty for a role that only groups others.
pub(super) fn role_name(role: u32, states: States) -> &'static str {
    match role {
        2 if states.has(state::MODAL) => "dialog",
        2 | 101 => "alert",
        7 => "checkbox",
        8 => "menuitemcheckbox",
        10 | 57 => "columnheader",
        11 => "combobox",
        12 => "date",
        role::DIALOG | 19 => "dialog",
        26 | 27 => "image",
        32 if states.has(state::SELECTABLE) => "option",
        32 => "listitem",
        // GTK gives an item that opens a menu the role of that menu.
        33 if states.has(state::SELECTABLE) => "menuitem",
        35 => "menuitem",
        37 => "tab",
        role::PASSWORD => "password",
        42 => "progressbar",
        43 | 62 | 129 => "button",
        44 => "radio",
        45 => "menuitemradio",
        47 | 58 => "rowheader",
        51 => "slider",
        52 => "spinbutton",
        54 => "status",
        56 => "cell",
        60 => "terminal",
        61 if states.has(state::EDITABLE) => "textbox",
        79 => "textbox",
        29 | 61 | 116 => "text",
        83 => "heading",
        88 => "link",
        91 => "treeitem",
        130 => "switch",
        // A page's `contenteditable`.
        73 | 85 if states.has(state::EDITABLE) && states.has(state::FOCUSABLE) => "textbox",
        _ => "",
    }
}

/// Whether a control of this role hides what lies outside it: a window, a document or a scrolling area.
pub(super) fn clips(role: u32) -> bool {
    matches!(role, role::FRAME | 49 | 68 | role::DOCUMENT_WEB)
}

pub(super) fn state_names(states: States, role_name: &str) -> Vec<&'static str> {
    let mut names: Vec<_> =
        REPORTED_STATES.iter().filter(|(state, _)| states.has(*state)).map(|(_, name)| *name).collect();
    if !states.has(state::SENSITIVE) && !names.contains(&"readonly") {
        names.push("disabled");
    }
    if role_name == "combobox" && states.has(state::EDITABLE) {
        names.push("editable");
    }
    if matches!(role_name, "text" | "heading" | "image") {
        names.clear();
    }
    names
}
