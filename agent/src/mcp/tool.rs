//! One tool: its definition, and the way from JSON arguments to its adapter.

use std::sync::Arc;

use framewire_engine::quoted;
use futures_util::future::BoxFuture;
use rmcp::model::{self, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    response::{ErrorReport, Response},
    schema::{self, Object},
};
use crate::{
    computer::Computer,
    error::{Error, Result},
    session::Permission,
};

const PREFIX: &str = "computer_";

/// The annotation that tells a host whether to ask before a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    ReadOnly,
    NonDestructive,
    Destructive,
}

/// A call whose arguments have been read. It starts when it is first polled.
pub(super) type PreparedCall = BoxFuture<'static, Result<Response<Value>>>;

pub(super) struct Tool {
    pub(super) permission: Permission,
    pub(super) definition: model::Tool,
    prepare: Box<dyn Fn(Computer, Object) -> Result<PreparedCall> + Send + Sync>,
}

/// The schemas are derived from the adapter's argument and result types.
pub(super) fn tool<A, R, F>(
    name: &'static str,
    permission: Permission,
    effect: Effect,
    adapter: fn(Computer, A) -> F,
    description: &'static str,
) -> Tool
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: Serialize + JsonSchema + 'static,
    F: Future<Output = Result<Response<R>>> + Send + 'static,
{
    let input_schema = Arc::new(schema::of::<A>());
    let annotations =
        ToolAnnotations::new().read_only(effect == Effect::ReadOnly).destructive(effect == Effect::Destructive);
    let definition = model::Tool::new(name, description, input_schema.clone())
        .with_raw_output_schema(schema::of_either::<R, ErrorReport<'_>>().into())
        .annotate(annotations);
    let prepare = move |computer, arguments| -> Result<PreparedCall> {
        let arguments = schema::parse_arguments(arguments, &input_schema)?;
        Ok(Box::pin(async move {
            let Response { summary, result, png, error } = adapter(computer, arguments).await?;
            Ok(Response { summary, result: json!(result), png, error })
        }))
    };
    Tool { permission, definition, prepare: Box::new(prepare) }
}

/// Finds the tool of this `name`, which may lack its prefix, and reads its arguments.
pub(super) fn prepare(tools: &[Tool], computer: &Computer, name: &str, arguments: Object) -> Result<PreparedCall> {
    let short = |name: &str| name.trim().trim_start_matches(PREFIX).replace('-', "_");
    let Some(tool) = tools.iter().find(|tool| short(&tool.definition.name) == short(name)) else {
        let names: Vec<_> = tools.iter().map(|tool| &*tool.definition.name).collect();
        return Err(Error::invalid(
            format!("There is no tool {}.", quoted(name)),
            format!("There are: {}.", names.join(", ")),
        ));
    };
    // A forbidden tool is reported as such, whatever its arguments are.
    computer.session.authorize(tool.permission)?;
    (tool.prepare)(computer.clone(), arguments)
}
