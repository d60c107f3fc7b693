//! `computer_display`.

use framewire_engine::Size;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::MonitorResult;
use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    tools::display::SetDisplay,
};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct DisplayArguments {
    /// With `height`, the new size in pixels: from 320x240 to 5120x2880.
    width: Option<u32>,
    height: Option<u32>,
    /// An XKB keyboard layout, such as `de` or `us(dvorak)`. computer_type works under any.
    layout: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct DisplayResult {
    monitors: Vec<MonitorResult>,
}

pub(in crate::mcp) async fn display(
    computer: Computer,
    arguments: DisplayArguments,
) -> Result<Response<DisplayResult>> {
    let DisplayArguments { width, height, layout } = arguments;
    if width.is_some() != height.is_some() {
        return Err(Error::invalid("A size has both a width and a height.", "Give both."));
    }
    let size = width.zip(height).map(|(width, height)| Size::new(width, height));
    let done = [
        size.map(|size| format!("The size is {size}, so take a new screenshot.")),
        layout.as_ref().map(|layout| format!("The layout is {layout}.")),
    ];
    let monitors = computer.set_display(SetDisplay { size, layout }).await?.into_iter().map(Into::into).collect();
    let summary = done.into_iter().flatten().reduce(|first, second| format!("{first} {second}"));
    Ok(Response::new(summary.unwrap_or("Nothing was changed.".into()), DisplayResult { monitors }))
}
