//! Demonstrations and skills as callers see them. The doc comments are also those of the MCP schemas.

use serde::{Deserialize, Serialize};

use super::step::{Skill, Step, Value};

/// One step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "mcp", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepInfo {
    /// The step in words.
    pub text: String,
    /// `click`, `check`, `type`, `choose`, `press`, `scroll`, `drag`, `open`, `answer`, `browse` or `close_window`.
    pub action: String,
    /// Of its element.
    pub role: Option<String>,
    /// Of its element.
    pub name: Option<String>,
    /// The title of its window.
    pub window: Option<String>,
    /// The address of its page.
    pub page: Option<String>,
    /// Where it was taught, as x and y from the window's corner.
    pub position: Option<Vec<i32>>,
    /// What is typed, chosen or opened.
    pub value: Option<String>,
    /// The parameter that gives the value.
    pub parameter: Option<String>,
    /// The secret that gives the value.
    pub secret: Option<String>,
    /// Why the value, or a part of it, was not recorded.
    pub withheld: Option<String>,
}

/// A task that was shown once. It becomes a skill when a person approves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "mcp", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DemonstrationInfo {
    /// Empty if it had no step, and was not kept.
    pub id: String,
    /// What it is to do.
    pub title: String,
    /// Who showed it.
    pub by: String,
    /// When, in seconds since 1970.
    pub time: u64,
    /// `finished`, `control_ended`, `step_limit`, `time_limit` or `screenshot_limit`.
    pub ended: String,
    /// Left out of a list.
    pub steps: Vec<StepInfo>,
}

/// A task that can be run again without a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "mcp", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SkillInfo {
    /// What it is run by.
    pub name: String,
    /// At most 80 characters.
    pub title: String,
    /// At most 200 characters.
    pub description: String,
    /// A run needs a value for each.
    pub parameters: Vec<String>,
    /// The secrets that it types.
    pub secrets: Vec<String>,
    /// Left out of a list.
    pub steps: Vec<StepInfo>,
}

/// What a node has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "mcp", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Listing {
    /// By name.
    pub skills: Vec<SkillInfo>,
    /// Those that wait for a person's review, the latest first.
    pub demonstrations: Vec<DemonstrationInfo>,
}

impl From<&Step> for StepInfo {
    fn from(step: &Step) -> Self {
        let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let action = serde_json::json!(step.action);
        let mut info = Self {
            text: step.to_string(),
            action: action["action"].as_str().unwrap_or_default().into(),
            role: step.element.as_ref().map(|element| element.role.clone()),
            name: step.element.as_ref().map(|element| element.caption().into()),
            window: unless_empty(&step.place.title),
            page: unless_empty(&step.place.page),
            position: step.position.map(|position| vec![position.x, position.y]),
            value: None,
            parameter: None,
            secret: None,
            withheld: None,
        };
        match step.value().cloned() {
            Some(Value::Text { text, is_cut }) => {
                info.value = Some(text);
                info.withheld =
                    is_cut.then(|| "a long text is cut, and an address loses its query values and fragment".into());
            }
            Some(Value::Parameter { name, .. }) => info.parameter = Some(name),
            Some(Value::Secret { name }) => info.secret = Some(name),
            Some(Value::Withheld { reason }) => info.withheld = Some(reason.to_string()),
            None => {}
        }
        info
    }
}

impl From<&Skill> for SkillInfo {
    fn from(skill: &Skill) -> Self {
        Self {
            name: skill.name.clone(),
            title: skill.title.clone(),
            description: skill.description.clone(),
            parameters: skill.parameters(),
            secrets: skill.secrets(),
            steps: skill.steps.iter().map(Into::into).collect(),
        }
    }
}
