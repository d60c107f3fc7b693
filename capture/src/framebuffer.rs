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
    board::{Board, Reader},
    damage,
    frame::Frame,
};

#[derive(Default)]
struct State {
    picture: Picture,
    followers: Vec<Weak<Follower>>,
}

impl State {
    fn damage(&mut self, rect: Rect) {
        self.followers.retain(|follower| follower.upgrade().map(|follower| follower.damage(rect)).is_some());
    }
}

#[derive(Default)]
pub struct Framebuffer {
    state: Arc<Mutex<State>>,
    board: Arc<Board>,
}

impl Framebuffer {
    pub fn size(&self) -> Size {
        self.state.lock().picture.size()
    }

    /// Another size makes it black.
    pub fn resize(&self, size: Size) -> Result<(), Error> {
        crate::check_size(size)?;
        let mut state = self.state.lock();
        if state.picture.size() != size {
            state.picture = Picture::new(size);
            state.damage(size.rect());
            let monitor = Monitor { name: "screen".into(), x: 0, y: 0, size, scale: 100, primary: true };
            self.board.post_monitors(Ok(vec![monitor]));
        }
        Ok(())
    }

    /// `frame` holds `area`. What lies outside the picture is left out.
    pub fn paint(&self, area: Rect, frame: Frame<'_>) {
        let mut state = self.state.lock();
        let area = area.intersection(state.picture.size().rect());
        frame.copy(area, &mut state.picture);
        state.damage(area);
    }

    pub fn post_pointer(&self, change: Change) {
        self.board.post_pointer(change);
    }

    pub fn observe(&self) -> Box<dyn Observer> {
        Box::new(Reader::new(self.board.clone()))
    }

    pub fn capture(&self, monitor: &Monitor) -> Box<dyn Capture> {
        let follower = Arc::<Follower>::default();
        follower.damage(monitor.size.rect());
        self.state.lock().followers.push(Arc::downgrade(&follower));
        Box::new(Copier { state: self.state.clone(), follower, picture: Picture::new(monitor.size) })
    }
}

#[derive(Default)]
struct News {
    damage: Vec<Rect>,
    is_woken: bool,
}

#[derive(Default)]
struct Follower {
    news: Mutex<News>,
    changed: Condvar,
}

impl Follower {
    fn damage(&self, rect: Rect) {
        damage::add(&mut self.news.lock().damage, rect);
        self.changed.notify_all();
    }
}

impl Wake for Follower {
    fn wake(self: Arc<Self>) {
        self.news.lock().is_woken = true;
        self.changed.notify_all();
    }
}

/// It encodes from a copy, so that the program never waits for that.
struct Copier {
    state: Arc<Mutex<State>>,
    follower: Arc<Follower>,
    picture: Picture,
}

impl Capture for Copier {
    fn waker(&self) -> Waker {
        self.follower.clone().into()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        let Follower { news, changed } = &*self.follower;
        let (mut news, is_quiet) = (news.lock(), |news: &mut News| !news.is_woken && news.damage.is_empty());
        match timeout {
            Some(timeout) => _ = changed.wait_while_for(&mut news, is_quiet, timeout),
            None => changed.wait_while(&mut news, is_quiet),
        }
        news.is_woken = false;
        Ok(!news.damage.is_empty())
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn refresh(&mut self) {
        self.follower.damage(self.picture.size().rect());
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        let (state, whole) = (self.state.lock(), self.picture.size().rect());
        let mut news = self.follower.news.lock();
        // At another size, this capture is about to be replaced.
        for rect in news.damage.drain(..).filter(|_| state.picture.size() == whole.size()) {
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
