//! The JSON of the calls on the channels of demonstrations and skills.

use framewire_engine::Problem;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub(crate) enum TeachCall {
    Start {
        title: String,
    },
    /// The answer is a `DemonstrationInfo`.
    Finish,
    Discard,
    /// The answer has the names of the node's secrets.
    Secrets,
    /// Into the control with this `key`. Without a `value`, the node's secret, if this step of this skill asks for it there.
    TypeSecret {
        name: String,
        value: Option<String>,
        key: Option<u64>,
        skill: String,
        step: usize,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub(crate) enum LibraryCall {
    List,
    Skill { name: String },
    Demonstration { id: String },
    Screenshot { id: String, number: usize },
    Propose { id: String, wording: Wording },
    // The rest are for people.
    Draft { id: String, edits: Edits },
    Approve { id: String, edits: Edits },
    Discard { id: String },
    Remove { name: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wording {
    pub(crate) title: String,
    pub(crate) description: String,
}

/// What a person has changed in review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edits {
    /// What is empty is drafted.
    pub(crate) wording: Wording,
    /// Each with its step's index.
    pub(crate) changes: Vec<(usize, Change)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub(crate) enum Change {
    Remove,
    Text(String),
    Parameter(String),
    Secret(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer<T> {
    Result(T),
    Problem { code: String, message: String, hint: String },
}

impl<T> From<Result<T, Problem>> for Answer<T> {
    fn from(outcome: Result<T, Problem>) -> Self {
        outcome.map_or_else(
            |problem| Self::Problem {
                code: problem.code().into(),
                message: problem.message().into(),
                hint: problem.hint().into(),
            },
            Self::Result,
        )
    }
}

impl<T> From<Answer<T>> for Result<T, Problem> {
    fn from(answer: Answer<T>) -> Self {
        match answer {
            Answer::Result(result) => Ok(result),
            Answer::Problem { code, message, hint } => Err(Problem::new(&code, message, hint)),
        }
    }
}
