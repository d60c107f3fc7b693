//! Names a control so that it is found again in another run.

use std::fmt;

use framewire_engine::builtin::{Bounds, Element};
use serde::{Deserialize, Serialize};

use crate::selector::normalize;

/// How far above its control a label may end, in pixels.
const MAX_LABEL_GAP: i64 = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub(crate) role: String,
    pub(crate) name: String,
    /// The text before it. Only where its name does not single it out.
    pub(crate) label: String,
    /// The first text of its table row or its line.
    pub(crate) row: String,
}

pub(crate) fn has_state(element: &Element, state: &str) -> bool {
    element.states.split(' ').any(|each| each == state)
}

pub(crate) fn is_text_field(element: &Element) -> bool {
    ["password", "spinbutton", "textbox"].contains(&&*element.role) || has_state(element, "editable")
}

/// What stays of a text when a field formats it: its letters and digits, in lower case.
pub(crate) fn essence(text: &str) -> String {
    text.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Left, top, right and bottom.
fn edges(Bounds { x, y, width, height }: Bounds) -> [i64; 4] {
    [x.into(), y.into(), i64::from(x) + i64::from(width), i64::from(y) + i64::from(height)]
}

pub(crate) fn centre(Bounds { x, y, width, height }: Bounds) -> (i32, i32) {
    (x.saturating_add_unsigned(width / 2), y.saturating_add_unsigned(height / 2))
}

pub(crate) fn contains(bounds: Bounds, (x, y): (i32, i32)) -> bool {
    let [left, top, right, bottom] = edges(bounds);
    (left..right).contains(&i64::from(x)) && (top..bottom).contains(&i64::from(y))
}

/// The nearest text to the left of a control, or else just above it.
pub(crate) fn label_of<'a>(element: &Element, all: &'a [Element]) -> &'a str {
    let [left, top, right, bottom] = edges(element.bounds);
    let distance = |text: &Element| {
        let ([text_left, _, text_right, text_bottom], (_, middle)) = (edges(text.bounds), centre(text.bounds));
        if (top..bottom).contains(&i64::from(middle)) && text_right <= left + 2 {
            return Some((0, left - text_right));
        }
        let is_above = (-2..=MAX_LABEL_GAP).contains(&(top - text_bottom)) && text_left < right && left < text_right;
        is_above.then_some((1, top - text_bottom))
    };
    let texts = all.iter().filter(|text| ["cell", "heading", "rowheader", "text"].contains(&&*text.role));
    texts.filter_map(|text| Some((distance(text)?, &*text.name))).min().map_or("", |(_, name)| name)
}

/// The controls and texts of `now` whose role and name `before` lacks.
pub(crate) fn new_since<'a>(before: &'a [Element], now: &'a [Element]) -> impl Iterator<Item = &'a Element> {
    now.iter().filter(|element| !before.iter().any(|old| old.role == element.role && old.name == element.name))
}

/// A name without what the control holds now, which some programs make a part of it.
fn lasting_name(element: &Element) -> &str {
    if element.role == "combobox" && element.name == element.value { "" } else { &element.name }
}

impl Target {
    pub(crate) fn new(element: &Element, all: &[Element]) -> Self {
        let mut target = Self {
            role: element.role.clone(),
            name: lasting_name(element).into(),
            label: String::new(),
            row: element.row.clone(),
        };
        if target.name.is_empty() || target.find(all).len() > 1 {
            target.label = label_of(element, all).into();
        }
        target
    }

    pub(crate) fn find<'a>(&self, all: &'a [Element]) -> Vec<&'a Element> {
        let (name, label) = (normalize(&self.name), normalize(&self.label));
        let is_meant = |element: &&Element| {
            element.role == self.role
                && normalize(lasting_name(element)) == name
                && (self.row.is_empty() || normalize(&element.row) == normalize(&self.row))
                && (label.is_empty() || normalize(label_of(element, all)) == label)
        };
        all.iter().filter(is_meant).collect()
    }

    /// What a person would call it.
    pub(crate) fn caption(&self) -> &str {
        if self.name.is_empty() { &self.label } else { &self.name }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = match &*self.role {
            "combobox" => "list",
            "date" | "password" | "spinbutton" | "textbox" => "field",
            other => other,
        };
        write!(f, "the {role}")?;
        if !self.caption().is_empty() {
            write!(f, " {:?}", self.caption())?;
        }
        if !self.name.is_empty() && !self.label.is_empty() {
            write!(f, " after {:?}", self.label)?;
        }
        if !self.row.is_empty() && normalize(&self.row) != normalize(self.caption()) {
            write!(f, " in the row {:?}", self.row)?;
        }
        Ok(())
    }
}
