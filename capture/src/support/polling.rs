//! An [`Observer`] that polls, for systems that send monitor and cursor events only to a program's own main loop.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Wake, Waker},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::{Change, Error, Monitor, Observer};

const MONITOR_POLL_PERIOD: Duration = Duration::from_secs(1);
const POINTER_POLL_PERIOD: Duration = Duration::from_millis(16);

/// The queries that a [`PollingObserver`] repeats.
pub trait DesktopQuery: Send {
    fn monitors(&mut self) -> Result<Vec<Monitor>, Error>;

    /// A [`Change::PointerMoved`].
    fn pointer(&mut self) -> Option<Change>;

    /// A [`Change::PointerShape`]. Unless `is_first`, may return `None` for a shape that has not changed.
    fn shape(&mut self, is_first: bool) -> Option<Change>;
}

/// A sleep that another thread can interrupt.
#[derive(Default)]
pub struct Sleeper {
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Sleeper {
    /// Returns whether the sleep was interrupted.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut is_woken = self.is_woken.lock();
        self.woken.wait_while_for(&mut is_woken, |is_woken| !*is_woken, duration);
        std::mem::take(&mut is_woken)
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock() = true;
        self.woken.notify_all();
    }
}

pub struct PollingObserver<Q> {
    query: Q,
    sleeper: Arc<Sleeper>,
    monitors_due: Instant,
    /// `None` unless the cursor is being followed.
    pointer_due: Option<Instant>,
    last_monitors: Option<Change>,
    last_shape: Option<Change>,
    last_position: Option<Change>,
    changes: VecDeque<Change>,
}

impl<Q: DesktopQuery> PollingObserver<Q> {
    pub fn new(query: Q) -> Self {
        Self {
            query,
            sleeper: Arc::default(),
            monitors_due: Instant::now(),
            pointer_due: None,
            last_monitors: None,
            last_shape: None,
            last_position: None,
            changes: VecDeque::new(),
        }
    }
}

fn queue_if_changed(changes: &mut VecDeque<Change>, last: &mut Option<Change>, current: Change) {
    if last.as_ref() != Some(&current) {
        *last = Some(current.clone());
        changes.push_back(current);
    }
}

impl<Q: DesktopQuery> Observer for PollingObserver<Q> {
    fn waker(&self) -> Waker {
        self.sleeper.clone().into()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        self.pointer_due = on.then(Instant::now);
        self.last_shape = None;
        self.last_position = None;
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        while self.changes.is_empty() {
            let due = self.pointer_due.map_or(self.monitors_due, |due| due.min(self.monitors_due));
            if self.sleeper.sleep(due.saturating_duration_since(Instant::now())) {
                return Ok(None);
            }
            let now = Instant::now();
            if self.monitors_due <= now {
                let monitors = Change::Monitors(self.query.monitors()?);
                self.monitors_due = now + MONITOR_POLL_PERIOD;
                queue_if_changed(&mut self.changes, &mut self.last_monitors, monitors);
            }
            if self.pointer_due.is_some_and(|due| due <= now) {
                self.pointer_due = Some(now + POINTER_POLL_PERIOD);
                if let Some(shape) = self.query.shape(self.last_shape.is_none()) {
                    queue_if_changed(&mut self.changes, &mut self.last_shape, shape);
                }
                if let Some(position) = self.query.pointer() {
                    queue_if_changed(&mut self.changes, &mut self.last_position, position);
                }
            }
        }
        Ok(self.changes.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A desktop whose cursor moves at every third query.
    struct MovingCursor(i32);

    impl DesktopQuery for MovingCursor {
        fn monitors(&mut self) -> Result<Vec<Monitor>, Error> {
            Ok(Vec::new())
        }

        fn pointer(&mut self) -> Option<Change> {
            self.0 += 1;
            Some(Change::PointerMoved { x: self.0 / 3, y: 0, visible: true })
        }

        fn shape(&mut self, _: bool) -> Option<Change> {
            None
        }
    }

    #[test]
    fn only_changes_are_reported_and_the_pointer_only_while_it_is_followed() {
        let mut observer = PollingObserver::new(MovingCursor(0));
        assert_eq!(observer.next(), Ok(Some(Change::Monitors(Vec::new()))));
        observer.waker().wake();
        assert_eq!((observer.next(), observer.query.0), (Ok(None), 0));
        observer.follow_pointer(true).unwrap();
        for x in 0..3 {
            assert_eq!(observer.next(), Ok(Some(Change::PointerMoved { x, y: 0, visible: true })));
        }
    }
}
