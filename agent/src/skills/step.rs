//! The stored form of a step and of a skill.

use std::fmt;

use framewire_engine::builtin::Bounds;
use serde::{Deserialize, Serialize};

use super::{place::Place, target::Target};

/// Of the stored files.
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Skill {
    pub(crate) format: u32,
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) description: String,
    pub(crate) approved_by: String,
    pub(crate) steps: Vec<Step>,
    /// Where the last step leads.
    pub(crate) ending: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    #[serde(flatten)]
    pub(crate) action: Action,
    pub(crate) element: Option<Target>,
    pub(crate) place: Place,
    pub(crate) position: Option<Position>,
    /// The message of the page's dialog that it answers.
    pub(crate) dialog: Option<String>,
    pub(crate) outcome: Outcome,
    pub(crate) screenshot: Option<Highlight>,
}

/// What was seen before the next step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// Whether the step's element was gone.
    pub(crate) closes: bool,
    /// Whether any control or text was new.
    pub(crate) changes: bool,
    /// The first heading that was new.
    pub(crate) heading: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Action {
    /// `modifiers` is such as `Control+Shift`.
    Click {
        button: Button,
        count: u32,
        modifiers: String,
    },
    Check {
        is_checked: bool,
    },
    /// Unless it `replaces` the field's text, it is added to that.
    Type {
        value: Value,
        replaces: bool,
    },
    Choose {
        value: Value,
    },
    Press {
        keys: String,
    },
    /// 120 is a notch of the wheel.
    Scroll {
        right: i32,
        down: i32,
    },
    Drag {
        to: Option<Target>,
        end: Position,
    },
    Open {
        value: Value,
        in_new_tab: bool,
    },
    /// To a page's prompt.
    Answer {
        value: Value,
    },
    Browse {
        command: BrowserCommand,
    },
    CloseWindow,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Button {
    Left,
    Middle,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BrowserCommand {
    Back,
    Forward,
    Reload,
    /// To the tab of the next step.
    SwitchTab,
    CloseTab,
    AcceptDialog,
    DismissDialog,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Value {
    /// One that `is_cut` has lost its end, or an address's query values or fragment.
    Text {
        text: String,
        is_cut: bool,
    },
    /// `example` is what was taught, if that is known.
    Parameter {
        name: String,
        example: String,
    },
    Secret {
        name: String,
    },
    Withheld {
        reason: Reason,
    },
}

/// Why a value is withheld.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    UnknownField,
    UnknownAutocomplete,
    Pasted,
    NotInField,
    Mixed,
}

/// A point from the corner of a window of this size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) x: i32,
    pub(crate) y: i32,
    pub(crate) width: u32,
    pub(crate) height: u32,
}

/// One of a demonstration's screenshots.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Highlight {
    pub(crate) number: usize,
    /// The step's left, top, width and height, in fractions of the screenshot.
    pub(crate) area: [f32; 4],
}

impl Position {
    /// The point of the desktop that is as far across and down another window.
    pub(crate) fn scaled_to(self, window: Bounds) -> (i32, i32) {
        let axis = |at: i32, taught: u32, origin: i32, now: u32| {
            origin.saturating_add((i64::from(at) * i64::from(now) / i64::from(taught.max(1))) as i32)
        };
        (axis(self.x, self.width, window.x, window.width), axis(self.y, self.height, window.y, window.height))
    }
}

impl Step {
    pub(crate) fn value(&self) -> Option<&Value> {
        match &self.action {
            Action::Type { value, .. }
            | Action::Choose { value }
            | Action::Open { value, .. }
            | Action::Answer { value } => Some(value),
            _ => None,
        }
    }

    pub(crate) fn value_mut(&mut self) -> Option<&mut Value> {
        match &mut self.action {
            Action::Type { value, .. }
            | Action::Choose { value }
            | Action::Open { value, .. }
            | Action::Answer { value } => Some(value),
            _ => None,
        }
    }
}

impl Skill {
    fn names(&self, name_of: fn(&Value) -> Option<&String>) -> Vec<String> {
        let mut names = Vec::new();
        for name in self.steps.iter().filter_map(Step::value).filter_map(name_of) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    /// In the order of their first use.
    pub(crate) fn parameters(&self) -> Vec<String> {
        self.names(|value| if let Value::Parameter { name, .. } = value { Some(name) } else { None })
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        self.names(|value| if let Value::Secret { name } = value { Some(name) } else { None })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnknownField => "no known field had the focus",
            Self::UnknownAutocomplete => "the browser does not tell whether this field is for a secret",
            Self::Mixed => "it changed text that was there before",
            Self::Pasted => "it was pasted",
            Self::NotInField => "the field does not show what was typed",
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { text, .. } => write!(f, "{text:?}"),
            Self::Parameter { name, .. } => write!(f, "the parameter {name}"),
            Self::Secret { name } => write!(f, "the secret {name}"),
            Self::Withheld { .. } => f.write_str("withheld text"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |element: &Option<Target>, position: Option<Position>| match (element, position) {
            (Some(element), _) => element.to_string(),
            (None, Some(Position { x, y, .. })) => format!("the point {x}, {y}"),
            (None, None) => self.place.to_string(),
        };
        let target = describe(&self.element, self.position);
        match &self.action {
            Action::Click { button, count, modifiers } => {
                let verb = match (button, count) {
                    (Button::Right, _) => "Right-click",
                    (Button::Middle, _) => "Middle-click",
                    (Button::Left, 0 | 1) => "Click",
                    (Button::Left, 2) => "Double-click",
                    (Button::Left, _) => "Triple-click",
                };
                write!(f, "{verb} {target}{}{modifiers}", if modifiers.is_empty() { "" } else { " with " })
            }
            Action::Check { is_checked } => write!(f, "{} {target}", if *is_checked { "Check" } else { "Uncheck" }),
            Action::Type { value, .. } => write!(f, "Type {value} into {target}"),
            Action::Choose { value } => write!(f, "Choose {value} in {target}"),
            Action::Press { keys } => write!(f, "Press {keys} in {target}"),
            Action::Scroll { right, down } => {
                let directions = [(*down > 0, "down"), (*down < 0, "up"), (*right > 0, "right")];
                write!(
                    f,
                    "Scroll {}",
                    directions.into_iter().find(|(applies, _)| *applies).map_or("left", |(_, name)| name)
                )
            }
            Action::Drag { to, end } => write!(f, "Drag {target} to {}", describe(to, Some(*end))),
            Action::Open { value, in_new_tab } => {
                write!(f, "Go to {value}{}", if *in_new_tab { " in a new tab" } else { "" })
            }
            Action::Answer { value } => write!(f, "Answer the page's prompt with {value}"),
            Action::Browse { command } => f.write_str(match command {
                BrowserCommand::Back => "Go back",
                BrowserCommand::Forward => "Go forward",
                BrowserCommand::Reload => "Reload the page",
                BrowserCommand::SwitchTab => "Switch tabs",
                BrowserCommand::CloseTab => "Close the tab",
                BrowserCommand::AcceptDialog => "Accept the dialog",
                BrowserCommand::DismissDialog => "Dismiss the dialog",
            }),
            Action::CloseWindow => write!(f, "Close {}", self.place),
        }
    }
}
