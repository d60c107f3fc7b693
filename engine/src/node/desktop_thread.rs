//! The thread that tracks the desktop's monitors and pointer, and reopens the desktop when it has been lost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::Waker,
    thread::{self, JoinHandle},
};

use framewire_capture::{Change, Error, Monitor, Source};
use framewire_protocol::Message;
use framewire_transport::Sender;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::capture_event::{CaptureEvent, RETRY_PERIOD, source_lost};
use crate::{PointerShape, Problem, Size, code, source::to_protocol_monitor, system_error};

#[derive(Default)]
struct Flags {
    waker: Mutex<Option<Waker>>,
    follow_pointer: AtomicBool,
    stop: AtomicBool,
}

pub(super) struct DesktopThread {
    flags: Arc<Flags>,
    thread: JoinHandle<()>,
}

impl DesktopThread {
    pub(super) fn spawn(
        source: Arc<dyn Source>,
        sender: Sender,
        events: mpsc::Sender<CaptureEvent>,
    ) -> Result<Self, Problem> {
        let flags = Arc::<Flags>::default();
        let thread_flags = flags.clone();
        let thread = thread::Builder::new().name("fw-desktop".into()).spawn(move || {
            while let Err(error) = observe(&*source, &thread_flags, &sender, &events) {
                _ = events.blocking_send(CaptureEvent::Lost(None, source_lost(error)));
                thread::park_timeout(RETRY_PERIOD);
            }
        });
        Ok(Self { flags, thread: thread.map_err(|error| system_error("start a thread", error))? })
    }

    /// The pointer is tracked only while someone watches.
    pub(super) fn follow_pointer(&self, on: bool) {
        if self.flags.follow_pointer.swap(on, SeqCst) != on {
            self.wake();
        }
    }

    /// Asks the thread to end, without waiting.
    pub(super) fn stop(self) -> JoinHandle<()> {
        self.flags.stop.store(true, SeqCst);
        self.wake();
        self.thread.thread().unpark();
        self.thread
    }

    fn wake(&self) {
        if let Some(waker) = &*self.flags.waker.lock() {
            waker.wake_by_ref();
        }
    }
}

fn observe(
    source: &dyn Source,
    flags: &Flags,
    sender: &Sender,
    events: &mpsc::Sender<CaptureEvent>,
) -> Result<(), Error> {
    if flags.stop.load(SeqCst) {
        return Ok(());
    }
    let mut observer = source.observe()?;
    let mut following = false;
    *flags.waker.lock() = Some(observer.waker());
    while !flags.stop.load(SeqCst) {
        if flags.follow_pointer.load(SeqCst) != following {
            following = !following;
            observer.follow_pointer(following)?;
        }
        match observer.next()? {
            Some(Change::Monitors(monitors)) => _ = events.blocking_send(filter_oversized(monitors)),
            Some(Change::PointerMoved { x, y, visible }) => sender.send(Message::PointerMove { x, y, visible }),
            Some(Change::PointerShape { size, hot_x, hot_y, rgba }) => {
                sender.send(Message::PointerShape { shape: cropped(size, hot_x, hot_y, &rgba) });
            }
            None => {}
        }
    }
    Ok(())
}

/// Leaves out monitors that are too large, for which the relay would disconnect the node.
fn filter_oversized(monitors: Vec<Monitor>) -> CaptureEvent {
    let mut kept = Vec::new();
    let mut last_error = None;
    for monitor in monitors {
        match to_protocol_monitor(0, &monitor).check_size() {
            Ok(()) => kept.push(monitor),
            Err(error) => last_error = Some(error),
        }
    }
    if let Some(cause) = last_error {
        let hint = "Lower its resolution, or split it into monitors.";
        let problem = Problem::new(code::SOURCE_LOST, format!("It cannot be shared: {cause}."), hint);
        if kept.is_empty() {
            return CaptureEvent::Lost(None, problem);
        }
        tracing::warn!("a monitor is left out. {problem}");
    }
    CaptureEvent::Monitors(kept)
}

fn cropped(size: Size, hot_x: u32, hot_y: u32, rgba: &[u8]) -> PointerShape {
    let width = size.width.min(PointerShape::LONGEST_SIDE);
    let height = size.height.min(PointerShape::LONGEST_SIDE);
    let rows = rgba.chunks_exact((4 * size.width as usize).max(1)).take(height as usize);
    PointerShape {
        width,
        height,
        hot_x,
        hot_y,
        pixels: rows.flat_map(|row| &row[..4 * width as usize]).copied().collect(),
    }
}
