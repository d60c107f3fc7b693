//! How the session commands and wakes a monitor's thread.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    task::Waker,
    time::{Duration, Instant},
};

use framewire_capture::Monitor;
use framewire_protocol::Preset;
use parking_lot::Mutex;

use super::pacer::Credit;

pub(super) enum Command {
    Open {
        lane: u32,
        preset: Preset,
        codecs: u32,
    },
    Close {
        lane: u32,
    },
    Credit {
        lane: u32,
        credit: Credit,
    },
    Fence {
        lane: u32,
        id: u32,
    },
    Merge {
        lane: u32,
        into: u32,
    },
    /// The uplink has room again.
    UplinkReady,
    Refresh,
    /// The monitor has changed, or is back.
    Recapture(Monitor),
}

/// Wakes the thread while it waits for damage, and tracks whether it hangs.
#[derive(Default)]
pub(super) struct MonitorWaker {
    capture_waker: Mutex<Option<Waker>>,
    /// Unless a lane waits for room, credit changes nothing and stays queued until the thread wakes for another reason.
    awaits_room: AtomicBool,
    busy_since: Mutex<Option<Instant>>,
}

impl MonitorWaker {
    pub(super) fn register(&self, waker: Waker) {
        *self.capture_waker.lock() = Some(waker);
    }

    pub(super) fn wake(&self) {
        if let Some(waker) = &*self.capture_waker.lock() {
            waker.wake_by_ref();
        }
    }

    pub(super) fn set_awaits_room(&self, awaits_room: bool) {
        self.awaits_room.store(awaits_room, SeqCst);
    }

    pub(super) fn awaits_room(&self) -> bool {
        self.awaits_room.load(SeqCst)
    }

    /// Runs work that should be brief, so that `busy_for` can reveal a hang.
    pub(super) fn with_watchdog<T>(&self, work: impl FnOnce() -> T) -> T {
        *self.busy_since.lock() = Some(Instant::now());
        let result = work();
        *self.busy_since.lock() = None;
        result
    }

    pub(super) fn busy_for(&self) -> Duration {
        self.busy_since.lock().map_or(Duration::ZERO, |since| since.elapsed())
    }
}
