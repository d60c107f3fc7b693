//! The table of MCP tools, and the dispatch of a call.

use std::sync::LazyLock;

use futures_util::future::BoxFuture;
use rmcp::model;
use serde_json::{Value, json};

use super::{
    batch,
    response::{Response, ToolResult},
    tool::{self, Effect, Tool, tool},
    tools::{
        browser, display, elements, exec, files, help, keyboard, pointer, power, screenshot, skills, status, wait,
        windows,
    },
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
            "Waits until the screen changes, until it is still, until an element comes or goes, or until a person gives control \
             back. Use it in place of sleeping. Changes count from the last screenshot or wait."),
        tool("computer_status", Watch, ReadOnly, status::status,
            "Tells the monitors, who has control, what is allowed, and why there is no picture if there is none."),
        tool("computer_elements", Control, ReadOnly, elements::elements,
            "Lists the visible controls of the active window, with role, name, value, state and bounds. Tools that take a point \
             also take one of these as `element`."),
        tool("computer_click", Control, Destructive, pointer::click, "Clicks at a point, or on an element."),
        tool("computer_move", Control, NonDestructive, pointer::move_pointer, "Moves the pointer to a point or an element."),
        tool("computer_drag", Control, Destructive, pointer::drag, "Presses a button at one point, and lets go of it at another."),
        tool("computer_scroll", Control, NonDestructive, pointer::scroll, "Turns the wheel, at a point or where the pointer is."),
        tool("computer_type", Control, Destructive, keyboard::type_text,
            "Types any Unicode text into what has the focus. A line's end is Enter. Or types a named secret into a password field."),
        tool("computer_key", Control, Destructive, keyboard::key, "Presses a key or a chord, and lets go of it."),
        tool("computer_button_down", Control, Destructive, pointer::button_down, "Presses a button, until computer_button_up."),
        tool("computer_button_up", Control, Destructive, pointer::button_up, "Lets go of a button."),
        tool("computer_key_down", Control, Destructive, keyboard::key_down, "Presses keys, until computer_key_up."),
        tool("computer_key_up", Control, NonDestructive, keyboard::key_up, "Lets go of keys."),
        tool("computer_browser", Control, Destructive, browser::browser,
            "Where the computer is a browser: opens an address, goes back or forward, reloads, lists, opens, switches and closes \
             tabs, and answers a page's dialog. It waits for the page to load."),
        tool("computer_windows", Control, Destructive, windows::windows, "Lists the windows, or focuses, moves, resizes or closes one."),
        tool("computer_display", Control, NonDestructive, display::display,
            "Sets the size of a virtual desktop or a browser, or a virtual desktop's keyboard layout."),
        tool("computer_ask_human", Act, NonDestructive, help::ask_human,
            "Shows a request, such as to sign in, to the people watching. Returns when one has taken over and given back, or declined."),
        tool("computer_exec", Exec, Destructive, exec::exec,
            "Runs a line in that computer's shell, in the desktop's environment and with no input. End it in & to leave a program \
             running. A command that outlasts wait_ms returns a handle, with which to wait for more or to stop it."),
        tool("computer_read_file", Files, ReadOnly, files::read_file, "Reads a file under the shared folder, or lists a folder."),
        tool("computer_write_file", Files, Destructive, files::write_file,
            "Makes or replaces a file under the shared folder, all at once, with any folders that it needs."),
        tool("computer_power", Manage, Destructive, power::power,
            "Puts this computer to sleep, which ends its programs and keeps its home, wakes it, wipes its home or its browser's \
             profile, or lists its last commands. Any call wakes it, and it sleeps by itself when it is not used."),
        tool("computer_skills", Teach, ReadOnly, skills::skills,
            "Lists the skills, which are tasks that were shown once and can be run again, and the demonstrations that wait for review."),
        tool("computer_skill_run", Teach, Destructive, skills::run,
            "Runs a skill. If a step does not match, it stops, and returns that step, the reason and a screenshot."),
        tool("computer_teach_start", Teach, NonDestructive, skills::teach_start,
            "Records the input that follows as a demonstration of a task. Secrets are left out."),
        tool("computer_teach_finish", Teach, NonDestructive, skills::teach_finish,
            "Ends the demonstration, and returns its steps. A person can then approve it as a skill."),
        tool("computer_skill_propose", Teach, NonDestructive, skills::propose,
            "Proposes a title and a description for a demonstration, to the person who reviews it."),
        // The last, since it may call all the others.
        tool("computer_batch", Act, Destructive, run_batch,
            "Calls several tools in order, and stops at the first that fails or whose wait runs out. Returns the last image."),
    ]
});

fn run_batch(
    computer: Computer,
    arguments: batch::BatchArguments,
) -> BoxFuture<'static, Result<Response<batch::BatchResult>>> {
    Box::pin(batch::run(&TOOLS[..TOOLS.len() - 1], computer, arguments))
}

/// The tools that the link and the node allow.
pub(super) fn list(computer: &Computer) -> Vec<model::Tool> {
    let allowed = TOOLS.iter().filter(|tool| computer.session.authorize(tool.permission).is_ok());
    allowed.map(|tool| tool.definition.clone()).collect()
}

/// The tools that the link and the node allow, as MCP lists them: each with its `name`, `description` and `inputSchema`.
pub fn definitions(computer: &Computer) -> Value {
    json!(list(computer))
}

/// Calls a tool by its name, with or without `computer_`. `arguments` is an object, or null for none.
pub async fn call(computer: &Computer, name: &str, arguments: Value) -> ToolResult {
    // Even a malformed call shows that the agent is active.
    let _call = computer.session.begin(Activity::Call);
    let calling = async {
        let arguments = match arguments {
            Value::Object(arguments) => arguments,
            Value::Null => Default::default(),
            _ => {
                return Err(Error::invalid("The arguments are not a JSON object.", r#"Give them as {"name": value}."#));
            }
        };
        tool::prepare(&TOOLS, computer, name, arguments)?.await
    };
    ToolResult::new(calling.await)
}
