//! A monitor whose pixels the embedding program paints.

use std::{
    sync::{Arc, Weak},
    task::{Wake, Waker},
    time::Duration,
};

use framewire_codec::{Picture, Rect, Size, View};
use parking_lot::{Condvar, Mutex};

use crate::{
    Capture, Change, Error, Monitor, Observer,
    frame::Frame,
    support::{
        damage,
        session::{SessionObserver, SessionState},
    },
};

#[derive(Default)]
struct State {
    picture: Picture,
    subscribers: Vec<Weak<Subscriber>>,
}

impl State {
    fn damage(&mut self, rect: Rect) {
        self.subscribers.retain(|subscriber| subscriber.strong_count() > 0);
        for subscriber in self.subscribers.iter().filter_map(Weak::upgrade) {
            subscriber.damage(rect);
        }
    }
}

#[derive(Default)]
pub struct Framebuffer {
    state: Arc<Mutex<State>>,
    session: Arc<SessionState>,
}

impl Framebuffer {
    pub fn size(&self) -> Size {
        self.state.lock().picture.size()
    }

    /// A change of size clears the picture to black.
    pub fn resize(&self, size: Size) -> Result<(), Error> {
        crate::check_size(size)?;
        let mut state = self.state.lock();
        if state.picture.size() != size {
            state.picture = Picture::new(size);
            state.damage(size.rect());
            let monitor = Monitor { name: "screen".into(), x: 0, y: 0, size, scale: 100, primary: true };
            self.session.publish_monitors(Ok(vec![monitor]));
        }
        Ok(())
    }

    /// Copies `area` from `frame`, clipped to the picture.
    pub fn paint(&self, area: Rect, frame: Frame<'_>) {
        let mut state = self.state.lock();
        let area = area.intersection(state.picture.size().rect());
        frame.copy(area, &mut state.picture);
        state.damage(area);
    }

    pub fn publish_pointer(&self, change: Change) {
        self.session.publish_pointer(change);
    }

    pub fn observe(&self) -> Box<dyn Observer> {
        Box::new(SessionObserver::new(self.session.clone()))
    }

    pub fn capture(&self, monitor: &Monitor) -> Box<dyn Capture> {
        let subscriber = Arc::<Subscriber>::default();
        subscriber.damage(monitor.size.rect());
        self.state.lock().subscribers.push(Arc::downgrade(&subscriber));
        Box::new(FramebufferCapture { state: self.state.clone(), subscriber, picture: Picture::new(monitor.size) })
    }
}

#[derive(Default)]
struct Pending {
    damage: Vec<Rect>,
    is_woken: bool,
}

/// The damage that one capture has not grabbed yet.
#[derive(Default)]
struct Subscriber {
    pending: Mutex<Pending>,
    changed: Condvar,
}

impl Subscriber {
    fn damage(&self, rect: Rect) {
        damage::add(&mut self.pending.lock().damage, rect);
        self.changed.notify_all();
    }
}

impl Wake for Subscriber {
    fn wake(self: Arc<Self>) {
        self.pending.lock().is_woken = true;
        self.changed.notify_all();
    }
}

/// The encoder reads a copy of the picture, so that painting never waits for encoding.
struct FramebufferCapture {
    state: Arc<Mutex<State>>,
    subscriber: Arc<Subscriber>,
    picture: Picture,
}

impl Capture for FramebufferCapture {
    fn waker(&self) -> Waker {
        self.subscriber.clone().into()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        let Subscriber { pending, changed } = &*self.subscriber;
        let mut pending = pending.lock();
        let is_idle = |pending: &mut Pending| !pending.is_woken && pending.damage.is_empty();
        match timeout {
            Some(timeout) => _ = changed.wait_while_for(&mut pending, is_idle, timeout),
            None => changed.wait_while(&mut pending, is_idle),
        }
        pending.is_woken = false;
        Ok(!pending.damage.is_empty())
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn refresh(&mut self) {
        self.subscriber.damage(self.picture.size().rect());
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        let state = self.state.lock();
        let whole = self.picture.size().rect();
        let mut pending = self.subscriber.pending.lock();
        if state.picture.size() != whole.size() {
            // The framebuffer was resized, so this capture is about to be replaced.
            pending.damage.clear();
        }
        for rect in pending.damage.drain(..) {
            let rect = rect.intersection(whole);
            self.picture.paste(state.picture.view().crop(rect), rect.x, rect.y);
            damage.push(rect);
        }
        Ok(())
    }

    fn picture(&self) -> View<'_> {
        self.picture.view()
    }
}
