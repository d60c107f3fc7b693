//! From a tool's output or error to MCP content. The doc comments on fields are part of the schemas.

use base64::prelude::*;
use framewire_engine::render::printable;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{self, Error};

/// What an adapter returns.
pub(super) struct Response<T> {
    /// One line.
    pub(super) summary: String,
    pub(super) result: T,
    pub(super) png: Option<Vec<u8>>,
}

impl<T> Response<T> {
    pub(super) fn new(summary: String, result: T) -> Self {
        Self { summary, result, png: None }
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

pub(super) fn success(Response { summary, mut result, png }: Response<Value>) -> CallToolResult {
    remove_nulls(&mut result);
    // Many hosts show a model only the content, so the structured result is repeated there.
    let mut content = vec![ContentBlock::text(printable(&summary)), ContentBlock::text(result.to_string())];
    if let Some(png) = png {
        content.push(ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    }
    call_result(content, result, false)
}

pub(super) fn failure(error: &Error) -> CallToolResult {
    let problem = error.problem();
    let report = json!(ErrorReport {
        code: problem.code(),
        message: problem.message(),
        hint: problem.hint(),
        retryable: error.is_retryable(),
        applied: match error.applied() {
            error::Applied::No => Applied::No,
            error::Applied::Yes => Applied::Yes,
            error::Applied::Unknown => Applied::Unknown,
        },
    });
    let summary = format!(
        "{}: {problem} {} (applied: {}, retryable: {})",
        problem.code(),
        problem.hint(),
        report["applied"].as_str().unwrap_or_default(),
        error.is_retryable()
    );
    call_result(vec![ContentBlock::text(printable(&summary))], report, true)
}

fn call_result(content: Vec<ContentBlock>, structured: Value, is_error: bool) -> CallToolResult {
    let mut result = CallToolResult::success(content);
    result.structured_content = Some(structured);
    result.is_error = Some(is_error);
    result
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
