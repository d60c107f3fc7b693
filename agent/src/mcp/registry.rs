//! The table of MCP tools, and the dispatch of a call.

use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use rmcp::model::{self, CallToolResult, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    response::{self, ErrorReport, Response},
    schema::{self, Object},
    tools::{exec, files, keyboard, pointer, screenshot, status, wait},
};
use crate::{
    computer::Computer,
    error::{Error, Result},
    session::{Activity, Permission},
};

#[rustfmt::skip]
static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    use {Effect::*, Permission::*};
    vec![
        tool("computer_screenshot", Watch, ReadOnly, screenshot::screenshot,
            "Takes a PNG of a monitor, without the pointer. It becomes the latest frame, whose pixels later points count in."),
        tool("computer_wait", Watch, ReadOnly, wait::wait,
            "Waits until the screen changes, until it is still, or until a person gives control back. Use it in place of sleeping. \
             Changes count from the last screenshot or wait."),
        tool("computer_status", Watch, ReadOnly, status::status,
            "Tells the monitors, who has control, what is allowed, and why there is no picture if there is none."),
        tool("computer_click", Control, Destructive, pointer::click, "Clicks at a point."),
        tool("computer_move", Control, NonDestructive, pointer::move_pointer, "Moves the pointer to a point."),
        tool("computer_drag", Control, Destructive, pointer::drag, "Presses a button at one point, and lets go of it at another."),
        tool("computer_scroll", Control, NonDestructive, pointer::scroll, "Turns the wheel, at a point or where the pointer is."),
        tool("computer_type", Control, Destructive, keyboard::type_text,
            "Types any Unicode text into what has the focus. A line's end is Enter."),
        tool("computer_key", Control, Destructive, keyboard::key, "Presses a key or a chord, and lets go of it."),
        tool("computer_button_down", Control, Destructive, pointer::button_down, "Presses a button, until computer_button_up."),
        tool("computer_button_up", Control, Destructive, pointer::button_up, "Lets go of a button."),
        tool("computer_key_down", Control, Destructive, keyboard::key_down, "Presses keys, until computer_key_up."),
        tool("computer_key_up", Control, NonDestructive, keyboard::key_up, "Lets go of keys."),
        tool("computer_exec", Exec, Destructive, exec::exec,
            "Runs a line in that computer's shell, in the desktop's environment and with no input. End it in & to leave a program running."),
        tool("computer_read_file", Files, ReadOnly, files::read_file, "Reads a file under the shared folder, or lists a folder."),
        tool("computer_write_file", Files, Destructive, files::write_file,
            "Makes or replaces a file under the shared folder, all at once, with any folders that it needs."),
    ]
});

/// The annotation that tells a host whether to ask before a call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    ReadOnly,
    NonDestructive,
    Destructive,
}

type Handler = dyn Fn(Computer, Object) -> BoxFuture<'static, Result<Response<Value>>> + Send + Sync;

struct Tool {
    permission: Permission,
    definition: model::Tool,
    handler: Box<Handler>,
}

/// A row of the table. The schemas are derived from the adapter's argument and result types.
fn tool<A, R, F>(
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
    let handler = move |computer, arguments| -> BoxFuture<'static, _> {
        let arguments = schema::parse_arguments(arguments, &input_schema);
        Box::pin(async move {
            let Response { summary, result, png } = adapter(computer, arguments?).await?;
            Ok(Response { summary, result: json!(result), png })
        })
    };
    Tool { permission, definition, handler: Box::new(handler) }
}

/// The tools that the link and the node allow.
pub(super) fn list(computer: &Computer) -> Vec<model::Tool> {
    let allowed = TOOLS.iter().filter(|tool| computer.session.authorize(tool.permission).is_ok());
    allowed.map(|tool| tool.definition.clone()).collect()
}

pub(super) async fn call(computer: &Computer, name: &str, arguments: Object) -> CallToolResult {
    // Even a malformed call shows that the agent is active.
    let _call = computer.session.begin(Activity::Call);
    match dispatch(computer, name, arguments).await {
        Ok(response) => response::success(response),
        Err(error) => response::failure(&error),
    }
}

async fn dispatch(computer: &Computer, name: &str, arguments: Object) -> Result<Response<Value>> {
    let Some(tool) = TOOLS.iter().find(|tool| tool.definition.name == name) else {
        let name: String = name.chars().take(60).collect();
        return Err(Error::invalid(format!("There is no tool {name:?}."), "List the tools."));
    };
    // A forbidden tool is reported as such, whatever its arguments are.
    computer.session.authorize(tool.permission)?;
    (tool.handler)(computer.clone(), arguments).await
}
