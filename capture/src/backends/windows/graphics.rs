//! The Graphics Capture API, through windows-capture. Only dirty regions are fetched from the GPU.

use std::{
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_codec::{Picture, Rect, Size};
use framewire_sys::windows::{self, Readback, hdr_white, keep_com_loaded};
use windows_capture::{
    capture::{CaptureControl, Context, GraphicsCaptureApiHandler},
    frame::{DirtyRegion, Frame as Texture},
    graphics_capture_api::{GraphicsCaptureApi, InternalCaptureControl},
    monitor::Monitor,
    settings::{
        ColorFormat, CursorCaptureSettings, DirtyRegionSettings, DrawBorderSettings, MinimumUpdateIntervalSettings,
        SecondaryWindowSettings, Settings,
    },
};

use crate::{
    Capture, Error,
    frame::{Frame, PixelLayout, ToneMap},
    support::{
        damage::covering,
        push::{FrameProducer, FrameSink, PushedCapture},
    },
};

/// By default Windows 11 24H2 delivers only about 48 frames a second.
const MIN_UPDATE_INTERVAL: Duration = Duration::from_millis(4);
/// How often the HDR settings are checked for a change.
const HDR_CHECK_PERIOD: Duration = Duration::from_secs(2);

fn failed(cause: impl Display) -> Error {
    Error::new(format!("Windows stopped capturing the monitor: {cause}."), "Sharing resumes by itself.")
}

fn has_dirty_regions() -> bool {
    GraphicsCaptureApi::is_dirty_region_supported().unwrap_or(false)
}

pub(super) fn shortcoming() -> Option<&'static str> {
    keep_com_loaded();
    if !GraphicsCaptureApi::is_cursor_settings_supported().unwrap_or(false) {
        return Some("This Windows cannot use the Graphics Capture API, so the screen is read 20 times a second.");
    }
    (!has_dirty_regions())
        .then_some("Before Windows 11 24H2 the system does not say what changed, so whole frames are compared.")
}

/// Fails before Windows 10 2004, which cannot leave out the cursor.
pub(super) fn start(display: &windows::Display, size: Size) -> Result<Box<dyn Capture>, Error> {
    keep_com_loaded();
    let sink = FrameSink::new(size)?;
    let white_level = hdr_white(&display.device);
    let has_dirty_regions = has_dirty_regions();
    let tone_map = white_level.map(|white_level| ToneMap::new(white_level as f32 / 1000.0));
    let handler = Handler {
        sink: sink.clone(),
        device: display.device.clone(),
        white_level,
        tone_map,
        readback: Readback::default(),
        checked_at: Instant::now(),
        has_dirty_regions,
    };
    // Asking for what the system lacks fails the start. The border stays: it tells the user that the screen is shared.
    let settings = Settings::new(
        Monitor::from_raw_hmonitor(display.handle as _),
        CursorCaptureSettings::WithoutCursor,
        DrawBorderSettings::Default,
        SecondaryWindowSettings::Default,
        if GraphicsCaptureApi::is_minimum_update_interval_supported().unwrap_or(false) {
            MinimumUpdateIntervalSettings::Custom(MIN_UPDATE_INTERVAL)
        } else {
            MinimumUpdateIntervalSettings::Default
        },
        if has_dirty_regions { DirtyRegionSettings::ReportOnly } else { DirtyRegionSettings::Default },
        if white_level.is_some() { ColorFormat::Rgba16F } else { ColorFormat::Bgra8 },
        handler,
    );
    PushedCapture::start(sink, CaptureSession(Some(Handler::start_free_threaded(settings).map_err(failed)?)))
}

struct CaptureSession(Option<CaptureControl<Handler, Error>>);

impl FrameProducer for CaptureSession {}

impl Drop for CaptureSession {
    fn drop(&mut self) {
        if let Some(control) = self.0.take() {
            _ = control.stop();
        }
    }
}

struct Handler {
    sink: Arc<FrameSink>,
    device: String,
    white_level: Option<u32>,
    tone_map: Option<ToneMap>,
    readback: Readback,
    checked_at: Instant,
    has_dirty_regions: bool,
}

impl Handler {
    fn fetch(&mut self, texture: &Texture<'_>, rects: &[Rect], picture: &mut Picture) -> Result<(), Error> {
        let layout = self.tone_map.as_ref().map_or(PixelLayout::Bgrx, PixelLayout::Half);
        let areas = rects.iter().map(|rect| [rect.x, rect.y, rect.right(), rect.bottom()]);
        let copy = |bytes: &[u8], stride| {
            let frame =
                Frame::new(bytes, stride, layout, picture.size().rect()).ok_or_else(|| failed("a frame is short"))?;
            for &rect in rects {
                frame.copy(rect, picture);
            }
            Ok(())
        };
        self.readback.read(texture.as_raw_texture(), areas, copy).map_err(failed)?
    }
}

impl GraphicsCaptureApiHandler for Handler {
    type Flags = Self;
    type Error = Error;

    fn new(context: Context<Self>) -> Result<Self, Error> {
        Ok(context.flags)
    }

    fn on_frame_arrived(&mut self, texture: &mut Texture<'_>, _: InternalCaptureControl) -> Result<(), Error> {
        let rect = |DirtyRegion { x, y, width, height }| covering(x.into(), y.into(), width.into(), height.into());
        let regions = if self.has_dirty_regions { texture.dirty_regions().ok() } else { None };
        let damage: Option<Vec<_>> =
            regions.filter(|regions| !regions.is_empty()).map(|regions| regions.into_iter().map(rect).collect());
        let size = Size::new(texture.width(), texture.height());
        // A change of HDR's settings repaints everything.
        let is_whole = damage.as_ref().map_or(self.white_level.is_some(), |rects| rects.contains(&size.rect()));
        if is_whole || self.checked_at.elapsed() >= HDR_CHECK_PERIOD {
            self.checked_at = Instant::now();
            if hdr_white(&self.device) != self.white_level {
                self.sink.fail(failed("its HDR settings have changed"));
            }
        }
        self.sink.clone().push_with(size, damage.as_deref(), |rects, picture| self.fetch(texture, rects, picture));
        Ok(())
    }

    fn on_closed(&mut self) -> Result<(), Error> {
        self.sink.fail(failed("it has gone"));
        Ok(())
    }
}
