//! Capture through GDI, which works everywhere but reports no damage, so the whole monitor is polled.

use std::{
    io,
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use framewire_codec::{Rect, View};
use framewire_sys::windows::Bitmap;

use crate::{Capture, Error, Monitor, support::polling::Sleeper};

const POLL_PERIOD: Duration = Duration::from_millis(50);

struct GdiCapture {
    monitor: Monitor,
    bitmap: Bitmap,
    sleeper: Arc<Sleeper>,
    due: Instant,
}

fn failed(cause: io::Error) -> Error {
    let hint = "Run framewire in the session of a user who is signed in. It resumes by itself once that is on screen.";
    super::check_unlocked().err().unwrap_or_else(|| Error::new(format!("The screen cannot be read: {cause}."), hint))
}

pub(super) fn start(monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
    crate::check_size(monitor.size)?;
    let bitmap = Bitmap::new(monitor.size.width as u16, monitor.size.height as u16).map_err(failed)?;
    Ok(Box::new(GdiCapture { monitor: monitor.clone(), bitmap, sleeper: Arc::default(), due: Instant::now() }))
}

impl Capture for GdiCapture {
    fn waker(&self) -> Waker {
        self.sleeper.clone().into()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        self.sleeper.sleep(self.due.saturating_duration_since(Instant::now()).min(timeout.unwrap_or(POLL_PERIOD)));
        Ok(self.due <= Instant::now())
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        self.refresh();
        Ok(())
    }

    fn refresh(&mut self) {
        self.due = Instant::now();
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        if self.due <= Instant::now() {
            self.due = Instant::now() + POLL_PERIOD;
            self.bitmap.copy_screen(self.monitor.x, self.monitor.y).map_err(failed)?;
            damage.push(self.monitor.size.rect());
        }
        Ok(())
    }

    fn picture(&self) -> View<'_> {
        View::new(self.bitmap.pixels(), self.monitor.size, self.monitor.size.width as usize)
    }
}
