//! `computer_screenshot`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::common::{Area, ScreenshotResult, Unit, coordinates, screenshot_response};
use crate::{computer::Computer, error::Result, mcp::response::Response, tools::screenshot::ScreenshotOptions};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ScreenshotArguments {
    /// Its name, or `all`. By default the main one, or with a crop, that of the frame.
    monitor: Option<String>,
    /// A part of it: in the pixels of `frame`, or with `monitor`, in that monitor's own.
    crop: Option<Area>,
    /// The screenshot that the crop counts in; by default the latest.
    frame: Option<u64>,
    /// What the crop counts in; pixels by default.
    unit: Option<Unit>,
    /// It is shrunk to fit; with neither given, to 1280x768. To read small text, crop.
    max_width: Option<u32>,
    max_height: Option<u32>,
}

pub(in crate::mcp) async fn screenshot(
    computer: Computer,
    arguments: ScreenshotArguments,
) -> Result<Response<ScreenshotResult>> {
    let options = ScreenshotOptions {
        monitor: arguments.monitor,
        crop: arguments.crop.map(Into::into),
        coordinates: coordinates(arguments.frame, arguments.unit),
        max_width: arguments.max_width,
        max_height: arguments.max_height,
    };
    computer.screenshot(options).await.map(screenshot_response)
}
