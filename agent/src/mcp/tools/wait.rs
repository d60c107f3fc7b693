//! `computer_wait`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    common::{Area, Bounds, ScreenshotResult, Unit, coordinates, millis_or, with_screenshot},
    elements::ElementResult,
};
use crate::{
    computer::Computer,
    error::Result,
    mcp::response::Response,
    tools::wait::{Wait, WaitCondition, WaitOutput},
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Until {
    #[serde(alias = "changed", alias = "changes")]
    Change,
    #[serde(alias = "stable", alias = "idle", alias = "settled")]
    Still,
    Control,
    #[serde(alias = "visible", alias = "appears")]
    Element,
    #[serde(alias = "hidden", alias = "disappears")]
    Gone,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct WaitArguments {
    /// `change` by default, or with an element, `element`. `control` is until nobody else has it.
    until: Option<Until>,
    /// What is to be visible, or gone: an id, a part of a name, or `role:name`.
    element: Option<String>,
    /// The part of the frame to mind; by default all of it.
    area: Option<Area>,
    /// The screenshot that the area and the changes count in; by default the latest.
    frame: Option<u64>,
    /// What the area counts in; pixels by default.
    unit: Option<Unit>,
    /// How long nothing may change to be still; 300 by default.
    still_ms: Option<u32>,
    /// 10,000 by default, and at most 600,000. To run out of it is no error.
    timeout_ms: Option<u32>,
    /// Also take a screenshot at the end.
    screenshot: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct WaitResult {
    /// False if the time ran out.
    met: bool,
    /// Around all that differs now, in the frame's pixels.
    changed: Vec<Bounds>,
    element: Option<ElementResult>,
    waited_ms: u64,
    screenshot: Option<ScreenshotResult>,
}

pub(in crate::mcp) async fn wait(computer: Computer, arguments: WaitArguments) -> Result<Response<WaitResult>> {
    let until = match arguments.until {
        None if arguments.element.is_some() => WaitCondition::Element,
        None | Some(Until::Change) => WaitCondition::Change,
        Some(Until::Element) => WaitCondition::Element,
        Some(Until::Gone) => WaitCondition::Gone,
        Some(Until::Still) => WaitCondition::Still,
        Some(Until::Control) => WaitCondition::Control,
    };
    let mut request = Wait::new(until);
    request.element = arguments.element;
    request.area = arguments.area.map(Into::into);
    request.coordinates = coordinates(arguments.frame, arguments.unit);
    request.still_time = millis_or(arguments.still_ms, request.still_time);
    request.timeout = millis_or(arguments.timeout_ms, request.timeout);
    request.screenshot = arguments.screenshot.unwrap_or_default();

    let WaitOutput { is_met, changed, element, elapsed, screenshot } = computer.wait(request).await?;
    let outcome = match (until, is_met) {
        (WaitCondition::Change, true) => "The screen changed",
        (WaitCondition::Change, false) => "Nothing had changed",
        (WaitCondition::Still, true) => "The screen was still",
        (WaitCondition::Still, false) => "The screen was not yet still",
        (WaitCondition::Element, true) | (WaitCondition::Gone, false) => "The element was there",
        (WaitCondition::Element, false) | (WaitCondition::Gone, true) => "The element was not there",
        (WaitCondition::Control, true) => "Nobody else had control",
        (WaitCondition::Control, false) => "Control was not yet back",
    };
    let waited_ms = elapsed.as_millis() as u64;
    let changed = changed.into_iter().map(Bounds::from).collect();
    let summary = format!("{outcome} after {waited_ms} ms.");
    Ok(with_screenshot(summary, screenshot, |screenshot| WaitResult {
        met: is_met,
        changed,
        element: element.map(Into::into),
        waited_ms,
        screenshot,
    }))
}
