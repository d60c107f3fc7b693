//! A [`Source`] for backends that hold one session with the system, on a thread that restarts the session when it ends.
//!
//! The session publishes the monitors and the cursor in the shared [`SessionState`], and reads there which monitors to
//! capture.

use std::{
    sync::{Arc, Weak},
    task::{Wake, Waker},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use parking_lot::{Condvar, Mutex};

use super::push::{FrameProducer, FrameSink, PushedCapture};
use crate::{Capture, Change, Error, Monitor, Observer, Source, input::Injector};

const MIN_RETRY_PERIOD: Duration = Duration::from_millis(250);
const MAX_RETRY_PERIOD: Duration = Duration::from_secs(4);

/// The cursor's latest shape and position.
#[derive(Default)]
struct Cursor {
    shape: Option<Arc<Change>>,
    position: Option<Arc<Change>>,
}

#[derive(Default)]
struct Inner {
    /// `None` until the first session has published a list or failed.
    monitors: Option<Result<Vec<Monitor>, Error>>,
    pointer: Cursor,
    /// Each running capture's sink, with its monitor's name.
    sinks: Vec<(String, Weak<FrameSink>)>,
    /// The size and scale that were last asked for.
    requested_size: Option<(Size, u32)>,
    is_stopped: bool,
}

/// The state that a session shares with the source's observers and captures.
#[derive(Default)]
pub struct SessionState {
    inner: Mutex<Inner>,
    changed: Condvar,
    notifier: Mutex<Option<Box<dyn Fn() + Send>>>,
}

impl SessionState {
    /// Sets the callback that tells the session to read this state again, and calls it once.
    pub fn set_notifier(&self, notifier: impl Fn() + Send + 'static) {
        notifier();
        *self.notifier.lock() = Some(Box::new(notifier));
    }

    fn notify(&self) {
        if let Some(notifier) = &*self.notifier.lock() {
            notifier();
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.inner.lock().is_stopped
    }

    pub fn requested_size(&self) -> Option<(Size, u32)> {
        self.inner.lock().requested_size
    }

    /// Ends early if the source is dropped.
    pub fn sleep(&self, duration: Duration) {
        self.changed.wait_while_for(&mut self.inner.lock(), |inner| !inner.is_stopped, duration);
    }

    /// The sinks that want this monitor's frames.
    pub fn sinks(&self, monitor: &str) -> Vec<Arc<FrameSink>> {
        self.inner
            .lock()
            .sinks
            .iter()
            .filter(|(name, _)| name == monitor)
            .filter_map(|(_, sink)| sink.upgrade())
            .collect()
    }

    /// An error ends all captures, and stands until the next list is published.
    pub fn publish_monitors(&self, monitors: Result<Vec<Monitor>, Error>) {
        let inner = &mut *self.inner.lock();
        if let Err(error) = &monitors {
            for (_, sink) in inner.sinks.drain(..) {
                if let Some(sink) = sink.upgrade() {
                    sink.fail(error.clone());
                }
            }
        }
        inner.monitors = Some(monitors);
        self.changed.notify_all();
    }

    pub fn publish_pointer(&self, change: Change) {
        let mut inner = self.inner.lock();
        let slot = match change {
            Change::PointerMoved { .. } => &mut inner.pointer.position,
            _ => &mut inner.pointer.shape,
        };
        if slot.as_deref() != Some(&change) {
            *slot = Some(Arc::new(change));
            self.changed.notify_all();
        }
    }

    /// Runs `session` again and again until the source is dropped, with exponential backoff after short runs.
    fn supervise(&self, mut session: impl FnMut() -> Error) {
        let mut period = MIN_RETRY_PERIOD;
        while !self.is_stopped() {
            let start = Instant::now();
            let error = session();
            *self.notifier.lock() = None;
            self.publish_monitors(Err(error));
            period =
                if start.elapsed() > MAX_RETRY_PERIOD { MIN_RETRY_PERIOD } else { (2 * period).min(MAX_RETRY_PERIOD) };
            self.sleep(period);
        }
    }
}

type OpenInjector = Box<dyn Fn(&Arc<SessionState>) -> Result<Box<dyn Injector>, Error> + Send + Sync>;

/// Dropping the source ends the session.
pub struct SessionSource {
    description: String,
    session_state: Arc<SessionState>,
    open_injector: OpenInjector,
    has_certain_frames: bool,
    max_size: Option<Size>,
    supervisor: Option<JoinHandle<()>>,
}

impl SessionSource {
    /// Waits until the first session has published its monitors, or has ended. `session` returns why it ended.
    pub fn start(
        description: String,
        mut session: impl FnMut(&Arc<SessionState>) -> Error + Send + 'static,
    ) -> Result<Self, Error> {
        let session_state = Arc::<SessionState>::default();
        let thread_state = session_state.clone();
        let supervisor = thread::Builder::new()
            .name("fw-source".into())
            .spawn(move || thread_state.supervise(|| session(&thread_state)));
        let open_injector = Box::new(|_: &_| Err(Error::no_input()));
        let source = Self {
            description,
            session_state,
            open_injector,
            has_certain_frames: false,
            max_size: None,
            supervisor: Some(supervisor.map_err(Error::no_thread)?),
        };
        let mut inner = source.session_state.inner.lock();
        source.session_state.changed.wait_while(&mut inner, |inner| inner.monitors.is_none());
        let first = inner.monitors.clone();
        drop(inner);
        first.transpose().map(|_| source)
    }

    /// For a session that answers every request for a frame. See [`FrameProducer::has_certain_frames`].
    pub fn with_certain_frames(mut self) -> Self {
        self.has_certain_frames = true;
        self
    }

    /// For a session that follows [`SessionState::requested_size`].
    pub fn with_resizing(mut self, max_size: Size) -> Self {
        self.max_size = Some(max_size);
        self
    }

    pub fn with_input(
        mut self,
        open: impl Fn(&Arc<SessionState>) -> Result<Box<dyn Injector>, Error> + Send + Sync + 'static,
    ) -> Self {
        self.open_injector = Box::new(open);
        self
    }
}

impl Drop for SessionSource {
    fn drop(&mut self) {
        self.session_state.inner.lock().is_stopped = true;
        self.session_state.changed.notify_all();
        self.session_state.notify();
        if let Some(supervisor) = self.supervisor.take() {
            _ = supervisor.join();
        }
    }
}

impl Source for SessionSource {
    fn description(&self) -> String {
        self.description.clone()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(SessionObserver::new(self.session_state.clone())))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        let sink = FrameSink::new(monitor.size)?;
        {
            let inner = &mut *self.session_state.inner.lock();
            inner.monitors.clone().transpose()?;
            inner.sinks.push((monitor.name.clone(), Arc::downgrade(&sink)));
        }
        self.session_state.notify();
        let registration = SinkRegistration {
            session_state: self.session_state.clone(),
            sink: Arc::downgrade(&sink),
            has_certain_frames: self.has_certain_frames,
        };
        PushedCapture::start(sink, registration)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.session_state.inner.lock().monitors.clone().transpose()?;
        (self.open_injector)(&self.session_state)
    }

    fn max_size(&self) -> Option<Size> {
        self.max_size
    }

    fn resize(&self, size: Size, scale: u32) -> Result<(), Error> {
        self.max_size.ok_or_else(Error::no_resizing)?;
        self.session_state.inner.lock().requested_size = Some((size, scale));
        self.session_state.notify();
        Ok(())
    }
}

/// Keeps a sink registered with the session until dropped.
struct SinkRegistration {
    session_state: Arc<SessionState>,
    sink: Weak<FrameSink>,
    has_certain_frames: bool,
}

impl FrameProducer for SinkRegistration {
    fn request_frame(&self) -> bool {
        self.session_state.notify();
        true
    }

    fn has_certain_frames(&self) -> bool {
        self.has_certain_frames
    }
}

impl Drop for SinkRegistration {
    fn drop(&mut self) {
        self.session_state.inner.lock().sinks.retain(|(_, sink)| !sink.ptr_eq(&self.sink));
        self.session_state.notify();
    }
}

struct ObserverWaker {
    session_state: Arc<SessionState>,
    is_woken: Mutex<bool>,
}

impl Wake for ObserverWaker {
    fn wake(self: Arc<Self>) {
        let _state = self.session_state.inner.lock();
        *self.is_woken.lock() = true;
        self.session_state.changed.notify_all();
    }
}

/// Reports each change in a [`SessionState`] once, by remembering what it last reported.
pub(crate) struct SessionObserver {
    waker: Arc<ObserverWaker>,
    monitors: Option<Vec<Monitor>>,
    /// `None` unless the cursor is being followed.
    pointer: Option<Cursor>,
}

impl SessionObserver {
    pub(crate) fn new(session_state: Arc<SessionState>) -> Self {
        Self {
            waker: Arc::new(ObserverWaker { session_state, is_woken: Mutex::new(false) }),
            monitors: None,
            pointer: None,
        }
    }
}

impl Observer for SessionObserver {
    fn waker(&self) -> Waker {
        self.waker.clone().into()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        self.pointer = on.then(Cursor::default);
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        let mut inner = self.waker.session_state.inner.lock();
        while !std::mem::take(&mut *self.waker.is_woken.lock()) {
            match &inner.monitors {
                Some(Err(error)) => return Err(error.clone()),
                Some(Ok(monitors)) if self.monitors.as_ref() != Some(monitors) => {
                    self.monitors = Some(monitors.clone());
                    return Ok(Some(Change::Monitors(monitors.clone())));
                }
                _ => {}
            }
            if let Some(reported) = &mut self.pointer {
                if reported.shape != inner.pointer.shape {
                    reported.shape.clone_from(&inner.pointer.shape);
                    return Ok(reported.shape.as_deref().cloned());
                }
                if reported.position != inner.pointer.position {
                    reported.position.clone_from(&inner.pointer.position);
                    return Ok(reported.position.as_deref().cloned());
                }
            }
            self.waker.session_state.changed.wait(&mut inner);
        }
        Ok(None)
    }
}
