//! From a tool's output or error to MCP content. The doc comments on fields are part of the schemas.

use base64::prelude::*;
use framewire_engine::render::printable;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{self, Error, Result};

/// What an adapter returns.
pub(super) struct Response<T> {
    /// One line.
    pub(super) summary: String,
    pub(super) result: T,
    pub(super) png: Option<Vec<u8>>,
    /// For a call that failed after a part of its work, of which `result` tells.
    pub(super) error: Option<Error>,
}

impl<T> Response<T> {
    pub(super) fn new(summary: String, result: T) -> Self {
        Self { summary, result, png: None, error: None }
    }
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Applied {
    No,
    Yes,
    Unknown,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ErrorReport<'a> {
    /// Only in an error: its stable name.
    code: &'a str,
    /// Only in an error: the cause.
    message: &'a str,
    /// Only in an error: what to do.
    hint: &'a str,
    /// Only in an error: whether the same call may work later.
    retryable: bool,
    /// Only in an error: whether the call took effect.
    applied: Applied,
}

/// What [`call`](super::call) returns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolResult {
    /// One line for a model or a person.
    pub summary: String,
    /// An object. That of an error has `code`, `message`, `hint`, `retryable` and `applied`.
    pub result: Value,
    /// The screenshot, if there is one.
    pub png: Option<Vec<u8>>,
    /// Whether the call failed.
    pub is_error: bool,
    /// Whether `result` says more than `summary`.
    has_details: bool,
}

impl ToolResult {
    pub(super) fn new(outcome: Result<Response<Value>>) -> Self {
        let has_details = outcome.is_ok();
        let Response { mut summary, mut result, png, error } =
            outcome.unwrap_or_else(|error| Response { error: Some(error), ..Response::new(String::new(), json!({})) });
        remove_nulls(&mut result);
        if let (Some(error), Some(fields)) = (&error, result.as_object_mut()) {
            let report = error_report(error);
            let problem = error.problem();
            summary = format!(
                "{}: {problem} {} (applied: {}, retryable: {}) {summary}",
                problem.code(),
                problem.hint(),
                report["applied"].as_str().unwrap_or_default(),
                error.is_retryable()
            );
            fields.extend(report.as_object().cloned().unwrap_or_default());
        }
        Self { summary: printable(summary.trim_end()), result, png, is_error: error.is_some(), has_details }
    }

    pub(super) fn into_mcp(self, is_structured: bool) -> CallToolResult {
        let mut content = vec![ContentBlock::text(self.summary)];
        // Many hosts show a model only the content, so the structured result is repeated there.
        content.extend(self.has_details.then(|| ContentBlock::text(self.result.to_string())));
        content.extend(self.png.map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png")));
        let mut result = CallToolResult::success(content);
        result.structured_content = is_structured.then_some(self.result);
        result.is_error = Some(self.is_error);
        result
    }
}

fn error_report(error: &Error) -> Value {
    let problem = error.problem();
    json!(ErrorReport {
        code: problem.code(),
        message: problem.message(),
        hint: problem.hint(),
        retryable: error.is_retryable(),
        applied: match error.applied() {
            error::Applied::No => Applied::No,
            error::Applied::Yes => Applied::Yes,
            error::Applied::Unknown => Applied::Unknown,
        },
    })
}

/// The schemas allow no null: an absent field is left out.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                remove_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                remove_nulls(item);
            }
        }
        _ => {}
    }
}
