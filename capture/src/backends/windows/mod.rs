//! Windows: the Graphics Capture API, and GDI where that cannot start.

#[cfg(feature = "accessibility")]
mod accessibility;
mod gdi;
mod graphics;
mod input;

use framewire_codec::Size;
use framewire_sys::windows::{Display, KeepAwake, cursor, displays, is_secure_desktop};

use crate::{
    Capture, Change, Error, Monitor, Observer, Source,
    input::Injector,
    support::{
        arrangement::scale_from_dpi,
        awake::AwakeCapture,
        cursor::from_backgrounds,
        polling::{DesktopQuery, PollingObserver},
    },
};

/// The desktop of the session that this process runs in.
pub struct Windows;

impl Windows {
    /// A sentence for each thing that this system lacks.
    pub fn shortcomings(&self) -> Vec<String> {
        graphics::shortcoming().into_iter().map(Into::into).collect()
    }
}

impl Source for Windows {
    fn description(&self) -> String {
        "a Windows desktop".into()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(PollingObserver::new(Desktop { shape: 0 })))
    }

    fn capture(&self, wanted: &Monitor) -> Result<Box<dyn Capture>, Error> {
        check_unlocked()?;
        let assertion = KeepAwake::start();
        let display = displays().into_iter().find(|display| monitor(display) == *wanted).ok_or_else(Error::resized)?;
        let capture = graphics::start(&display, wanted.size).or_else(|error| {
            tracing::info!("capturing {} with GDI: {error}", wanted.name);
            gdi::start(wanted)
        })?;
        Ok(Box::new(AwakeCapture { capture, assertion }))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(input::WindowsInjector::default()))
    }

    #[cfg(feature = "accessibility")]
    fn accessibility(&self) -> Result<Box<dyn crate::automation::Accessibility>, Error> {
        check_unlocked()?;
        Ok(Box::new(accessibility::UiAutomation::connect()?))
    }
}

fn check_unlocked() -> Result<(), Error> {
    let message = "Windows is locked, or shows an administrator's prompt, which no program may capture.";
    if is_secure_desktop() { Err(Error::new(message, "Sharing resumes by itself afterwards.")) } else { Ok(()) }
}

fn monitor(&Display { ref device, edges: [left, top, right, bottom], dpi, primary, .. }: &Display) -> Monitor {
    let name = device.trim_start_matches(r"\\.\").into();
    let size = Size::new(right.abs_diff(left), bottom.abs_diff(top));
    Monitor { name, x: left, y: top, size, scale: scale_from_dpi(dpi as f32), primary }
}

struct Desktop {
    /// The handle of the cursor's last image.
    shape: usize,
}

impl DesktopQuery for Desktop {
    fn monitors(&mut self) -> Result<Vec<Monitor>, Error> {
        check_unlocked()?;
        Ok(displays().iter().map(monitor).collect())
    }

    fn pointer(&mut self) -> Option<Change> {
        cursor().map(|cursor| Change::PointerMoved { x: cursor.x, y: cursor.y, visible: cursor.visible })
    }

    fn shape(&mut self, is_first: bool) -> Option<Change> {
        let cursor = cursor()?;
        if cursor.handle == self.shape && !is_first {
            return None;
        }
        self.shape = cursor.handle;
        let image = cursor.image()?;
        let size = Size::new(image.width.into(), image.height.into());
        let rgba = from_backgrounds(&image.on_black, &image.on_white, image.width.into());
        Some(Change::PointerShape { size, hot_x: image.hot_x, hot_y: image.hot_y, rgba })
    }
}
