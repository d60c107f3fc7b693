//! An [`Observer`] for systems that tell of monitors and the pointer only to a program's own windows and main loop.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Wake, Waker},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::{Change, Error, Monitor, Observer};

const MONITOR_PERIOD: Duration = Duration::from_secs(1);
const POINTER_PERIOD: Duration = Duration::from_millis(16);

/// What is asked again and again.
pub trait Questions: Send {
    fn monitors(&mut self) -> Result<Vec<Monitor>, Error>;

    /// A [`Change::PointerMoved`].
    fn pointer(&mut self) -> Option<Change>;

    /// A [`Change::PointerShape`], unless it is sure to be the one given last and this is not the first call.
    fn shape(&mut self, is_first: bool) -> Option<Change>;
}

/// A sleep that another thread can end.
#[derive(Default)]
pub struct Bell {
    is_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell {
    /// Returns whether it was woken.
    pub fn sleep(&self, time: Duration) -> bool {
        let mut is_rung = self.is_rung.lock();
        self.rung.wait_while_for(&mut is_rung, |is_rung| !*is_rung, time);
        std::mem::take(&mut is_rung)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *self.is_rung.lock() = true;
        self.rung.notify_all();
    }
}

pub struct Polled<Q> {
    questions: Q,
    bell: Arc<Bell>,
    monitors_due: Instant,
    /// `None` unless it follows the pointer.
    pointer_due: Option<Instant>,
    /// The last of each kind: monitors, shape and place.
    told: [Option<Change>; 3],
    changes: VecDeque<Change>,
}

impl<Q: Questions> Polled<Q> {
    pub fn new(questions: Q) -> Self {
        let (bell, told, changes) = Default::default();
        Self { questions, bell, monitors_due: Instant::now(), pointer_due: None, told, changes }
    }
}

impl<Q: Questions> Observer for Polled<Q> {
    fn waker(&self) -> Waker {
        self.bell.clone().into()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        self.pointer_due = on.then(Instant::now);
        self.told[1..].fill(None);
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        while self.changes.is_empty() {
            let due = self.pointer_due.map_or(self.monitors_due, |due| due.min(self.monitors_due));
            if self.bell.sleep(due.saturating_duration_since(Instant::now())) {
                return Ok(None);
            }
            let (now, mut answers) = (Instant::now(), [None, None, None]);
            if self.monitors_due <= now {
                (answers[0], self.monitors_due) =
                    (Some(Change::Monitors(self.questions.monitors()?)), now + MONITOR_PERIOD);
            }
            if let Some(due) = self.pointer_due.as_mut().filter(|due| **due <= now) {
                *due = now + POINTER_PERIOD;
                (answers[1], answers[2]) = (self.questions.shape(self.told[1].is_none()), self.questions.pointer());
            }
            for (told, answer) in self.told.iter_mut().zip(answers) {
                if answer.is_some() && *told != answer {
                    self.changes.extend(answer.clone());
                    *told = answer;
                }
            }
        }
        Ok(self.changes.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its pointer moves at every third look.
    struct Drifting(i32);

    impl Questions for Drifting {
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
        let mut observer = Polled::new(Drifting(0));
        assert_eq!(observer.next(), Ok(Some(Change::Monitors(Vec::new()))));
        observer.waker().wake();
        assert_eq!((observer.next(), observer.questions.0), (Ok(None), 0));
        observer.follow_pointer(true).unwrap();
        (0..3).for_each(|x| assert_eq!(observer.next(), Ok(Some(Change::PointerMoved { x, y: 0, visible: true }))));
    }
}
