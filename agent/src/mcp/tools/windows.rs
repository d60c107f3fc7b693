//! `computer_windows`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::Bounds;
use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    tools::windows::{Placement, Window, WindowAction},
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    #[serde(alias = "activate", alias = "raise")]
    Focus,
    Move,
    Resize,
    Close,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct WindowsArguments {
    /// `list` by default.
    action: Option<Action>,
    /// Its id, or a part of its title.
    window: Option<String>,
    /// To move or resize, any of these four, in the latest frame's pixels.
    x: Option<i32>,
    y: Option<i32>,
    width: Option<u32>,
    height: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct WindowResult {
    id: u64,
    title: String,
    program: String,
    /// With its frame, in the latest frame's pixels.
    bounds: Bounds,
    focused: bool,
    minimized: bool,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct WindowsResult {
    /// After the action, the topmost first.
    windows: Vec<WindowResult>,
}

pub(in crate::mcp) async fn windows(
    computer: Computer,
    arguments: WindowsArguments,
) -> Result<Response<WindowsResult>> {
    let WindowsArguments { action, window, x, y, width, height } = arguments;
    let placement = Some(Placement { x, y, width, height }).filter(|placement| *placement != Placement::default());
    let windows = match (action.unwrap_or(Action::List), window, placement) {
        (Action::List, None, None) => computer.windows().await?,
        (Action::Focus, Some(window), None) => computer.change_window(&window, WindowAction::Focus).await?,
        (Action::Close, Some(window), None) => computer.change_window(&window, WindowAction::Close).await?,
        (Action::Move | Action::Resize, Some(window), Some(placement)) => {
            computer.change_window(&window, WindowAction::Place(placement)).await?
        }
        _ => {
            let hint = "`list` takes nothing, `focus` and `close` a window, and `move` and `resize` a window and its new bounds.";
            return Err(Error::invalid("The arguments do not fit the action.", hint));
        }
    };
    let summary = match windows.iter().find(|window| window.is_focused) {
        Some(focused) => format!("{} open, and {:?} has the focus.", windows.len(), focused.title),
        None => format!("{} open, and none has the focus.", windows.len()),
    };
    let result = |Window { id, title, program, bounds, is_focused, is_minimized }| WindowResult {
        id,
        title,
        program,
        bounds: bounds.into(),
        focused: is_focused,
        minimized: is_minimized,
    };
    Ok(Response::new(summary, WindowsResult { windows: windows.into_iter().map(result).collect() }))
}
