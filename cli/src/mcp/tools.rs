//! The table of tools, and from a call to its result.

use std::{
    pin::Pin,
    sync::{Arc, LazyLock},
};

use base64::prelude::*;
use framewire_engine::{Grant, Permissions, Problem, code};
use framewire_relay::command::printable;
use rmcp::model::{self, CallToolResult, ContentBlock, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    desk::{Desk, Doing},
    failure::{Failure, Outcome, invalid},
    keyboard, looking, pointer,
    schema::{self, Object},
    tasks, waiting,
};

pub(super) type Later<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A tool's result.
pub(super) struct Answer<T> {
    /// One line.
    pub(super) summary: String,
    pub(super) result: T,
    pub(super) png: Option<Vec<u8>>,
}

impl<T> Answer<T> {
    pub(super) fn new(summary: String, result: T) -> Self {
        Self { summary, result, png: None }
    }
}

/// What a call works with.
pub(super) struct Context {
    pub(super) desk: Arc<Desk>,
    /// Ends when the host has given the call up.
    pub(super) cancelled: Later<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Nothing,
    Control,
    Exec,
    Files,
}

impl Needs {
    fn is_met(self, allowed: Permissions) -> bool {
        [true, allowed.control, allowed.exec != Grant::Never, allowed.files != Grant::Never][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    Harmless,
    Destructive,
}

type Run = dyn Fn(Context, Object) -> Later<Outcome<Answer<Value>>> + Send + Sync;

struct Tool {
    needs: Needs,
    listing: model::Tool,
    run: Box<Run>,
}

fn tool<A, R, F>(
    name: &'static str,
    needs: Needs,
    effect: Effect,
    run: fn(Context, A) -> F,
    description: &'static str,
) -> Tool
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: Serialize + JsonSchema + 'static,
    F: Future<Output = Outcome<Answer<R>>> + Send + 'static,
{
    let input = Arc::new(schema::of::<A>());
    let annotations =
        ToolAnnotations::new().read_only(effect == Effect::Reads).destructive(effect == Effect::Destructive);
    let listing =
        model::Tool::new(name, description, input.clone()).with_raw_output_schema(schema::of_result::<R>().into());
    let run = move |context, arguments| -> Later<_> {
        let arguments = schema::read(arguments, &input);
        Box::pin(async move {
            let Answer { summary, result, png } = run(context, arguments?).await?;
            Ok(Answer { summary, result: json!(result), png })
        })
    };
    Tool { needs, listing: listing.annotate(annotations), run: Box::new(run) }
}

#[rustfmt::skip]
static TOOLS: LazyLock<[Tool; 16]> = LazyLock::new(|| {
    use {Effect::*, Needs::*};
    [
        tool("computer_screenshot", Nothing, Reads, looking::screenshot,
            "Takes a PNG of a monitor, without the pointer. It becomes the latest frame, whose pixels later points count in."),
        tool("computer_wait", Nothing, Reads, waiting::wait,
            "Waits until the screen changes, until it is still, or until a person gives control back. Use it in place of sleeping. \
             Changes count from the last screenshot or wait."),
        tool("computer_status", Nothing, Reads, looking::status,
            "Tells the monitors, who has control, what is allowed, and why there is no picture if there is none."),
        tool("computer_click", Control, Destructive, pointer::click, "Clicks at a point."),
        tool("computer_move", Control, Harmless, pointer::move_pointer, "Moves the pointer to a point."),
        tool("computer_drag", Control, Destructive, pointer::drag, "Presses a button at one point, and lets go of it at another."),
        tool("computer_scroll", Control, Harmless, pointer::scroll, "Turns the wheel, at a point or where the pointer is."),
        tool("computer_type", Control, Destructive, keyboard::type_text,
            "Types any Unicode text into what has the focus. A line's end is Enter."),
        tool("computer_key", Control, Destructive, keyboard::key, "Presses a key or a chord, and lets go of it."),
        tool("computer_button_down", Control, Destructive, pointer::button_down, "Presses a button, until computer_button_up."),
        tool("computer_button_up", Control, Destructive, pointer::button_up, "Lets go of a button."),
        tool("computer_key_down", Control, Destructive, keyboard::key_down, "Presses keys, until computer_key_up."),
        tool("computer_key_up", Control, Harmless, keyboard::key_up, "Lets go of keys."),
        tool("computer_exec", Exec, Destructive, tasks::exec,
            "Runs a line in that computer's shell, in the desktop's environment and with no input. End it in & to leave a program running."),
        tool("computer_read_file", Files, Reads, tasks::read_file, "Reads a file under the shared folder, or lists a folder."),
        tool("computer_write_file", Files, Destructive, tasks::write_file,
            "Makes or replaces a file under the shared folder, all at once, with any folders that it needs."),
    ]
});

/// Until the node has said what it allows, a control link has them all.
pub(super) fn list(desk: &Desk) -> Vec<model::Tool> {
    let allowed = *desk.allowed.borrow();
    let is_listed = |tool: &&Tool| {
        tool.needs == Needs::Nothing || desk.may_control && allowed.is_none_or(|allowed| tool.needs.is_met(allowed))
    };
    TOOLS.iter().filter(is_listed).map(|tool| tool.listing.clone()).collect()
}

fn find(desk: &Desk, name: &str) -> Outcome<&'static Tool> {
    let unknown =
        || invalid(format!("There is no tool {:?}.", name.chars().take(60).collect::<String>()), "List the tools.");
    let tool = TOOLS.iter().find(|tool| tool.listing.name == name).ok_or_else(unknown)?;
    let (message, hint) = match *desk.allowed.borrow() {
        _ if tool.needs == Needs::Nothing => return Ok(tool),
        _ if !desk.may_control => ("This link is only for watching.".into(), "Ask for the agent's link.".into()),
        Some(allowed) if !tool.needs.is_met(allowed) => {
            let what = ["", "control", "exec", "files"][tool.needs as usize];
            (
                format!("The node does not allow {what} with this link."),
                format!("It takes `framewire share --allow {what}` there, and a link with the scope {what}."),
            )
        }
        _ => return Ok(tool),
    };
    Err(Failure::from(Problem::new(code::NOT_ALLOWED, message, hint)))
}

pub(super) async fn call(desk: &Arc<Desk>, name: &str, arguments: Object, cancelled: Later<()>) -> CallToolResult {
    let _call = desk.begin(Doing::Call);
    let outcome = async { (find(desk, name)?.run)(Context { desk: desk.clone(), cancelled }, arguments).await }.await;
    let is_error = outcome.is_err();
    let Answer { summary, mut result, png } = outcome.unwrap_or_else(|failure| {
        let (problem, report) = (&failure.problem, json!(failure.report()));
        let facts =
            format!("applied: {}, retryable: {}", report["applied"].as_str().unwrap_or_default(), report["retryable"]);
        Answer::new(format!("{}: {problem} {} ({facts})", problem.code(), problem.hint()), report)
    });
    schema::without_nulls(&mut result);
    // Many hosts show a model nothing but the content.
    let facts = (!is_error).then(|| ContentBlock::text(result.to_string()));
    let image = png.map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    let mut whole = CallToolResult::success(
        [ContentBlock::text(printable(&summary))].into_iter().chain(facts).chain(image).collect(),
    );
    (whole.structured_content, whole.is_error) = (Some(result), Some(is_error));
    whole
}
