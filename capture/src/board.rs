//! A [`Source`] for backends that hold one session with the system, on a thread that starts it again when it ends.
//!
//! The session posts what it learns on the board, and reads there what is wanted of it.

use std::{
    sync::{Arc, Weak},
    task::{Wake, Waker},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::{
    Capture, Change, Error, Monitor, Observer, Source,
    feed::{Fed, Feed, Supplier},
    input::Injector,
};

const RETRY_PERIOD: Duration = Duration::from_millis(250);
const LONGEST_RETRY_PERIOD: Duration = Duration::from_secs(4);

#[derive(Default)]
struct State {
    /// `None` until the first session has said.
    monitors: Option<Result<Vec<Monitor>, Error>>,
    /// The pointer's shape and its place.
    pointer: [Option<Arc<Change>>; 2],
    /// By monitor.
    feeds: Vec<(String, Weak<Feed>)>,
    is_stopped: bool,
}

#[derive(Default)]
pub struct Board {
    state: Mutex<State>,
    changed: Condvar,
    bell: Mutex<Option<Box<dyn Fn() + Send>>>,
}

impl Board {
    /// `bell` is rung whenever the session should look here again.
    pub fn set_bell(&self, bell: impl Fn() + Send + 'static) {
        bell();
        *self.bell.lock() = Some(Box::new(bell));
    }

    fn ring(&self) {
        self.bell.lock().iter().for_each(|bell| bell());
    }

    pub fn is_stopped(&self) -> bool {
        self.state.lock().is_stopped
    }

    /// Ends early if the source is dropped.
    pub fn sleep(&self, time: Duration) {
        self.changed.wait_while_for(&mut self.state.lock(), |state| !state.is_stopped, time);
    }

    /// Those that want a monitor's frames.
    pub fn feeds(&self, monitor: &str) -> Vec<Arc<Feed>> {
        self.state
            .lock()
            .feeds
            .iter()
            .filter(|(name, _)| name == monitor)
            .filter_map(|(_, feed)| feed.upgrade())
            .collect()
    }

    /// An error stands until the next list.
    pub fn post_monitors(&self, monitors: Result<Vec<Monitor>, Error>) {
        let state = &mut *self.state.lock();
        if let Err(error) = &monitors {
            state.feeds.drain(..).filter_map(|(_, feed)| feed.upgrade()).for_each(|feed| feed.fail(error.clone()));
        }
        state.monitors = Some(monitors);
        self.changed.notify_all();
    }

    pub fn post_pointer(&self, change: Change) {
        let mut state = self.state.lock();
        let slot = &mut state.pointer[usize::from(matches!(change, Change::PointerMoved { .. }))];
        if slot.as_deref() != Some(&change) {
            *slot = Some(Arc::new(change));
            self.changed.notify_all();
        }
    }

    fn keep(&self, mut session: impl FnMut() -> Error) {
        let mut period = RETRY_PERIOD;
        while !self.is_stopped() {
            let start = Instant::now();
            let error = session();
            *self.bell.lock() = None;
            self.post_monitors(Err(error));
            period = if start.elapsed() > LONGEST_RETRY_PERIOD {
                RETRY_PERIOD
            } else {
                (2 * period).min(LONGEST_RETRY_PERIOD)
            };
            self.sleep(period);
        }
    }
}

type OpenInjector = Box<dyn Fn(&Arc<Board>) -> Result<Box<dyn Injector>, Error> + Send + Sync>;

/// Dropping it ends the session.
pub struct Kept {
    description: String,
    board: Arc<Board>,
    open_injector: OpenInjector,
    keeper: Option<JoinHandle<()>>,
}

impl Kept {
    /// Waits until the first session has listed its monitors, or has ended. A session returns why it ended.
    pub fn start(
        description: String,
        mut session: impl FnMut(&Arc<Board>) -> Error + Send + 'static,
    ) -> Result<Self, Error> {
        let board = Arc::<Board>::default();
        let theirs = board.clone();
        let keeper = thread::Builder::new().name("fw-source".into()).spawn(move || theirs.keep(|| session(&theirs)));
        let open_injector = Box::new(|_: &_| Err(Error::no_input()));
        let kept = Self { description, board, open_injector, keeper: Some(keeper.map_err(Error::no_thread)?) };
        let mut state = kept.board.state.lock();
        kept.board.changed.wait_while(&mut state, |state| state.monitors.is_none());
        let first = state.monitors.clone();
        drop(state);
        first.transpose().map(|_| kept)
    }

    pub fn with_input(
        mut self,
        open: impl Fn(&Arc<Board>) -> Result<Box<dyn Injector>, Error> + Send + Sync + 'static,
    ) -> Self {
        self.open_injector = Box::new(open);
        self
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.board.state.lock().is_stopped = true;
        self.board.changed.notify_all();
        self.board.ring();
        self.keeper.take().map(JoinHandle::join);
    }
}

impl Source for Kept {
    fn description(&self) -> String {
        self.description.clone()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(Reader::new(self.board.clone())))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        let feed = Feed::new(monitor.size)?;
        {
            let state = &mut *self.board.state.lock();
            state.monitors.clone().transpose()?;
            state.feeds.push((monitor.name.clone(), Arc::downgrade(&feed)));
        }
        self.board.ring();
        let order = Order { board: self.board.clone(), feed: Arc::downgrade(&feed) };
        Fed::start(feed, order)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.board.state.lock().monitors.clone().transpose()?;
        (self.open_injector)(&self.board)
    }
}

/// A feed's place on the board.
struct Order {
    board: Arc<Board>,
    feed: Weak<Feed>,
}

impl Supplier for Order {
    fn ask_for_frame(&self) -> bool {
        self.board.ring();
        true
    }
}

impl Drop for Order {
    fn drop(&mut self) {
        self.board.state.lock().feeds.retain(|(_, feed)| !feed.ptr_eq(&self.feed));
        self.board.ring();
    }
}

struct Alarm {
    board: Arc<Board>,
    is_rung: Mutex<bool>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let _state = self.board.state.lock();
        *self.is_rung.lock() = true;
        self.board.changed.notify_all();
    }
}

/// Holds what it has reported.
pub(crate) struct Reader {
    alarm: Arc<Alarm>,
    monitors: Option<Vec<Monitor>>,
    /// `None` unless it follows the pointer.
    pointer: Option<[Option<Arc<Change>>; 2]>,
}

impl Reader {
    pub(crate) fn new(board: Arc<Board>) -> Self {
        Self { alarm: Arc::new(Alarm { board, is_rung: Mutex::new(false) }), monitors: None, pointer: None }
    }
}

impl Observer for Reader {
    fn waker(&self) -> Waker {
        self.alarm.clone().into()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        self.pointer = on.then(Default::default);
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        let mut state = self.alarm.board.state.lock();
        while !std::mem::take(&mut *self.alarm.is_rung.lock()) {
            match &state.monitors {
                Some(Err(error)) => return Err(error.clone()),
                Some(Ok(monitors)) if self.monitors.as_ref() != Some(monitors) => {
                    return Ok(Some(Change::Monitors(self.monitors.insert(monitors.clone()).clone())));
                }
                _ => {}
            }
            if let Some((told, posted)) =
                self.pointer.iter_mut().flatten().zip(&state.pointer).find(|(told, posted)| told != posted)
            {
                told.clone_from(posted);
                return Ok(posted.as_deref().cloned());
            }
            self.alarm.board.changed.wait(&mut state);
        }
        Ok(None)
    }
}
