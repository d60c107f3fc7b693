//! Taking a screenshot.

use crate::{
    computer::Computer,
    error::{Error, Result},
    frames::Frame,
    geometry::{Area, Coordinates},
    image::SizeLimit,
    limits::check_range,
    session::{Permission, Screenshot},
};

/// The request of [`Computer::screenshot`]. The default is the main monitor, shrunk to fit 1280x768 and 750 kB.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ScreenshotOptions {
    /// A monitor's name, or `all`. By default the link's or the main one, or with a crop, the monitor of the frame.
    pub monitor: Option<String>,
    /// The part to show: in a frame's pixels, or with `monitor`, in that monitor's pixels.
    pub crop: Option<Area>,
    /// What `crop` refers to. A frame cannot be combined with `monitor`.
    pub coordinates: Coordinates,
    /// The image is shrunk to fit. A limit above the default size also lifts the limit on bytes.
    pub max_width: Option<u32>,
    /// As `max_width`.
    pub max_height: Option<u32>,
}

impl Computer {
    /// Takes a PNG of a monitor, no older than this call. It becomes the latest frame, to which later points refer.
    pub async fn screenshot(&self, options: ScreenshotOptions) -> Result<Screenshot, Error> {
        let _call = self.session.begin_call(Permission::Watch, &self.cancellation).await?;
        let ScreenshotOptions { mut monitor, crop, coordinates, max_width, max_height } = options;
        check_range("max_width", max_width.unwrap_or(1), 1..=u32::MAX)?;
        check_range("max_height", max_height.unwrap_or(1), 1..=u32::MAX)?;
        if monitor.is_some() && coordinates.frame.is_some() {
            return Err(Error::invalid("A frame has its own monitor.", "Give `monitor` or `frame`, not both."));
        }

        let mut frame = None;
        if monitor.is_none() && (coordinates.frame.is_some() || crop.is_some()) {
            let resolved = self.session.resolve_frame(coordinates.frame).await?;
            monitor = Some(resolved.monitor.name.clone());
            frame = Some(resolved);
        }
        let capture = self.session.capture(monitor).await?;
        let frame = frame.unwrap_or_else(|| Frame::whole(capture.monitor.clone()));
        let crop = crop.map(|crop| frame.area_to_monitor(crop, coordinates.unit)).transpose()?;
        self.session.encode_screenshot(capture, crop, SizeLimit { max_width, max_height }).await
    }
}
