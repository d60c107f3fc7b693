//! The thread that follows the desktop's monitors and pointer, and finds the desktop again when it has been lost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::Waker,
    thread::{self, JoinHandle},
    time::Duration,
};

use framewire_capture::{Change, Error, Monitor, Source};
use framewire_transport::{Message, Sender};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::session::Report;
use crate::{PointerShape, Problem, Size, code, source::listed, system_error};

pub(super) const RETRY_PERIOD: Duration = Duration::from_millis(500);

pub(super) fn lost(error: Error) -> Problem {
    Problem::new(code::SOURCE_LOST, error.message, error.hint)
}

#[derive(Default)]
struct Wishes {
    waker: Mutex<Option<Waker>>,
    follow_pointer: AtomicBool,
    stop: AtomicBool,
}

pub(super) struct DesktopThread {
    wishes: Arc<Wishes>,
    thread: JoinHandle<()>,
}

impl DesktopThread {
    pub(super) fn spawn(source: Arc<dyn Source>, out: Sender, reports: mpsc::Sender<Report>) -> Result<Self, Problem> {
        let wishes = Arc::<Wishes>::default();
        let theirs = wishes.clone();
        let thread = thread::Builder::new().name("fw-desktop".into()).spawn(move || {
            while let Err(error) = observe(&*source, &theirs, &out, &reports) {
                _ = reports.blocking_send(Report::Lost(None, lost(error)));
                thread::park_timeout(RETRY_PERIOD);
            }
        });
        Ok(Self { wishes, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    /// The pointer costs nothing while nobody watches.
    pub(super) fn follow_pointer(&self, on: bool) {
        if self.wishes.follow_pointer.swap(on, SeqCst) != on {
            self.wake();
        }
    }

    /// Asks it to end.
    pub(super) fn stop(self) -> JoinHandle<()> {
        self.wishes.stop.store(true, SeqCst);
        self.wake();
        self.thread.thread().unpark();
        self.thread
    }

    fn wake(&self) {
        self.wishes.waker.lock().iter().for_each(Waker::wake_by_ref);
    }
}

fn observe(source: &dyn Source, wishes: &Wishes, out: &Sender, reports: &mpsc::Sender<Report>) -> Result<(), Error> {
    if wishes.stop.load(SeqCst) {
        return Ok(());
    }
    let (mut observer, mut following) = (source.observe()?, false);
    *wishes.waker.lock() = Some(observer.waker());
    while !wishes.stop.load(SeqCst) {
        if wishes.follow_pointer.load(SeqCst) != following {
            following = !following;
            observer.follow_pointer(following)?;
        }
        match observer.next()? {
            Some(Change::Monitors(monitors)) => _ = reports.blocking_send(those_that_fit(monitors)),
            Some(Change::PointerMoved { x, y, visible }) => out.send(Message::PointerMove { x, y, visible }),
            Some(Change::PointerShape { size, hot_x, hot_y, rgba }) => {
                out.send(Message::PointerShape { shape: cropped(size, hot_x, hot_y, &rgba) });
            }
            None => {}
        }
    }
    Ok(())
}

/// The relay would send the node away for one that is too large.
fn those_that_fit(mut monitors: Vec<Monitor>) -> Report {
    let mut cause = None;
    monitors.retain(|monitor| listed(0, monitor).check_size().map_err(|error| cause = Some(error)).is_ok());
    let hint = "Lower its resolution, or split it into monitors.";
    match cause.map(|cause| Problem::new(code::SOURCE_LOST, format!("It cannot be shared: {cause}."), hint)) {
        Some(problem) if monitors.is_empty() => Report::Lost(None, problem),
        problem => {
            problem.into_iter().for_each(|problem| tracing::warn!("a monitor is left out. {problem}"));
            Report::Monitors(monitors)
        }
    }
}

fn cropped(size: Size, hot_x: u32, hot_y: u32, rgba: &[u8]) -> PointerShape {
    let (width, height) = (size.width.min(PointerShape::LONGEST_SIDE), size.height.min(PointerShape::LONGEST_SIDE));
    let rows = rgba.chunks_exact((4 * size.width as usize).max(1)).take(height as usize);
    PointerShape {
        width,
        height,
        hot_x,
        hot_y,
        pixels: rows.flat_map(|row| &row[..4 * width as usize]).copied().collect(),
    }
}
