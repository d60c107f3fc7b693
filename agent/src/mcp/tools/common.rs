//! The JSON types that several tools share.

use std::time::Duration;

use framewire_engine::Rect;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    geometry::{self, Coordinates},
    mcp::response::{Applied, Response},
    session::Screenshot,
    tools::input::{AfterInput, InputOutput},
};

pub(super) fn millis_or(millis: Option<u32>, default: Duration) -> Duration {
    millis.map_or(default, |millis| Duration::from_millis(millis.into()))
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    #[serde(alias = "pixel", alias = "px")]
    Pixels,
    #[serde(alias = "fraction")]
    Fractions,
}

pub(super) fn coordinates(frame: Option<u64>, unit: Option<Unit>) -> Coordinates {
    let unit = match unit {
        None | Some(Unit::Pixels) => geometry::Unit::Pixels,
        Some(Unit::Fractions) => geometry::Unit::Fractions,
    };
    Coordinates { frame, unit }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Area {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl From<Area> for geometry::Area {
    fn from(Area { x, y, width, height }: Area) -> Self {
        Self { x, y, width, height }
    }
}

/// A rectangle in a result.
#[derive(Serialize, JsonSchema)]
pub(super) struct Bounds {
    x: i64,
    y: i64,
    width: u32,
    height: u32,
}

impl From<Rect> for Bounds {
    fn from(Rect { x, y, width, height }: Rect) -> Self {
        Self { x: x.into(), y: y.into(), width, height }
    }
}

impl From<geometry::Bounds> for Bounds {
    fn from(geometry::Bounds { x, y, width, height }: geometry::Bounds) -> Self {
        Self { x: x.into(), y: y.into(), width, height }
    }
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct ScreenshotResult {
    /// The screenshot's id.
    frame: u64,
    /// Of the image.
    width: u32,
    height: u32,
    monitor: String,
    /// What it shows, in the monitor's own pixels.
    crop: Bounds,
    /// Whether it was made from the screen's pixels bit for bit.
    exact: bool,
}

pub(super) fn screenshot_response(screenshot: Screenshot) -> Response<ScreenshotResult> {
    let Screenshot { frame, png, size, monitor, crop, is_exact } = screenshot;
    let caveat = if is_exact { "" } else { ", not exact" };
    let summary = format!("Frame {frame}, {}x{}, of {monitor}{caveat}.", size.width, size.height);
    let result =
        ScreenshotResult { frame, width: size.width, height: size.height, monitor, crop: crop.into(), exact: is_exact };
    Response { summary, result, png: Some(png), error: None }
}

/// The response of a tool that may end with a screenshot, which `result` embeds.
pub(in crate::mcp) fn with_screenshot<T>(
    summary: String,
    screenshot: Option<Screenshot>,
    result: impl FnOnce(Option<ScreenshotResult>) -> T,
) -> Response<T> {
    let Some(screenshot) = screenshot.map(screenshot_response) else {
        return Response::new(summary, result(None));
    };
    Response {
        summary: format!("{summary} {}", screenshot.summary),
        result: result(Some(screenshot.result)),
        png: screenshot.png,
        error: None,
    }
}

/// What every input takes.
#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct AfterInputArguments {
    /// Also take a screenshot, once the screen has reacted and settled.
    screenshot: Option<bool>,
    /// How long nothing may change to have settled; 400 by default. With 0 nothing is waited for.
    settle_ms: Option<u32>,
}

impl From<AfterInputArguments> for AfterInput {
    fn from(arguments: AfterInputArguments) -> Self {
        Self {
            screenshot: arguments.screenshot.unwrap_or_default(),
            settle_time: millis_or(arguments.settle_ms, Self::default().settle_time),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct InputResult {
    /// Always `yes`, unless it is an error.
    applied: Applied,
    /// With a screenshot: false if the screen was still moving after 3 s, or twice `settle_ms`.
    settled: Option<bool>,
    screenshot: Option<ScreenshotResult>,
}

pub(super) fn input_response(summary: String, output: InputOutput) -> Response<InputResult> {
    let InputOutput { screenshot, settled } = output;
    with_screenshot(summary, screenshot, |screenshot| InputResult { applied: Applied::Yes, settled, screenshot })
}
