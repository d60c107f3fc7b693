//! A [`Capture`] for systems that hand over frames on a thread of their own.
//!
//! There are two pictures, which change places at each grab. So a whole frame is copied once, and neither side waits for
//! the other's work on it.

use std::{
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use framewire_codec::{Picture, Rect, Size, View};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Capture, Error, damage, frame::Frame};

const FIRST_FRAME: Duration = Duration::from_secs(4);
/// What was painted is handed over within two frames of the monitor.
const ON_ITS_WAY: Duration = Duration::from_millis(35);
/// For a frame that was asked for.
const FRESH_FRAME: Duration = Duration::from_secs(1);

struct State {
    back: Picture,
    /// Where `back` lacks what the other picture has.
    stale: Vec<Rect>,
    /// Where it is newer.
    pending: Vec<Rect>,
    /// The next frame is copied whole.
    distrusts_damage: bool,
    frames: u64,
    /// As `frames` was when a fresh one was last under way.
    fresh_after: u64,
    wants_fresh: bool,
    failure: Option<Error>,
    is_woken: bool,
}

/// The system's end.
pub struct Feed {
    size: Size,
    state: Mutex<State>,
    changed: Condvar,
}

impl Feed {
    pub fn new(size: Size) -> Result<Arc<Self>, Error> {
        crate::check_size(size)?;
        let state = State {
            back: Picture::new(size),
            stale: Vec::new(),
            pending: Vec::new(),
            distrusts_damage: true,
            frames: 0,
            fresh_after: 0,
            wants_fresh: true,
            failure: None,
            is_woken: false,
        };
        Ok(Arc::new(Self { size, state: Mutex::new(state), changed: Condvar::new() }))
    }

    /// Takes a frame of the whole monitor. Without `damage`, all of it may be new.
    pub fn push(&self, frame: Frame<'_>, damage: Option<&[Rect]>) {
        self.push_with(frame.size(), damage, |rects, picture| {
            rects.iter().for_each(|&rect| frame.copy(rect, picture));
            Ok(())
        });
    }

    /// The same for a frame that is dear to read: `copy` is told which parts are needed.
    pub fn push_with(
        &self,
        size: Size,
        damage: Option<&[Rect]>,
        copy: impl FnOnce(&[Rect], &mut Picture) -> Result<(), Error>,
    ) {
        if size != self.size {
            return self.fail(Error::resized());
        }
        let (state, whole) = (&mut *self.state.lock(), [size.rect()]);
        let distrusts_damage = std::mem::take(&mut state.distrusts_damage);
        for rect in
            damage.filter(|_| !distrusts_damage).unwrap_or(&whole).iter().map(|rect| rect.intersection(whole[0]))
        {
            damage::add(&mut state.pending, rect);
            damage::add(&mut state.stale, rect);
        }
        if let Err(error) = copy(&state.stale, &mut state.back) {
            state.failure = Some(error);
        }
        state.stale.clear();
        state.frames += 1;
        self.changed.notify_all();
    }

    /// A frame was missed, and its damage with it.
    pub fn distrust_damage(&self) {
        self.state.lock().distrusts_damage = true;
    }

    /// Whether a frame has been asked for that the system would not send by itself. The next one pushed answers it.
    pub fn take_wish_for_frame(&self) -> bool {
        let state = &mut *self.state.lock();
        if state.wants_fresh {
            state.fresh_after = state.frames;
        }
        std::mem::take(&mut state.wants_fresh)
    }

    /// Ends the capture.
    pub fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.changed.notify_all();
    }

    fn wait_until(
        &self,
        timeout: Option<Duration>,
        holds: impl Fn(&State) -> bool,
    ) -> Result<MutexGuard<'_, State>, Error> {
        let (mut state, must_wait) = (self.state.lock(), |state: &mut State| state.failure.is_none() && !holds(state));
        match timeout {
            Some(timeout) => _ = self.changed.wait_while_for(&mut state, must_wait, timeout),
            None => self.changed.wait_while(&mut state, must_wait),
        }
        state.failure.clone().map_or(Ok(state), Err)
    }
}

impl Wake for Feed {
    fn wake(self: Arc<Self>) {
        self.state.lock().is_woken = true;
        self.changed.notify_all();
    }
}

/// What fills a feed. Dropping it stops the frames.
pub trait Supplier {
    /// Has [`Feed::take_wish_for_frame`] called soon, and returns `true`, if frames can be asked for.
    fn ask_for_frame(&self) -> bool {
        false
    }
}

/// The engine's end.
pub struct Fed {
    feed: Arc<Feed>,
    front: Picture,
    is_refreshed: bool,
    supplier: Box<dyn Supplier>,
}

impl Fed {
    /// Waits for the first frame.
    pub fn start(feed: Arc<Feed>, supplier: impl Supplier + 'static) -> Result<Box<dyn Capture>, Error> {
        if feed.wait_until(Some(FIRST_FRAME), |state| state.frames > 0)?.frames == 0 {
            return Err(Error::new(
                "The monitor sends no picture.",
                "If it is asleep, wake it; sharing then resumes by itself.",
            ));
        }
        Ok(Box::new(Self { front: Picture::new(feed.size), feed, is_refreshed: false, supplier: Box::new(supplier) }))
    }
}

impl Capture for Fed {
    fn waker(&self) -> Waker {
        self.feed.clone().into()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        let has_damage = |state: &State| self.is_refreshed || !state.pending.is_empty();
        let mut state = self.feed.wait_until(timeout, |state| state.is_woken || has_damage(state))?;
        state.is_woken = false;
        Ok(has_damage(&state))
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        let frames = {
            let state = &mut *self.feed.state.lock();
            state.wants_fresh = true;
            state.frames
        };
        match self.supplier.ask_for_frame() {
            true => {
                self.feed.wait_until(Some(FRESH_FRAME), |state| !state.wants_fresh && state.frames > state.fresh_after)
            }
            false => self.feed.wait_until(Some(ON_ITS_WAY), |state| state.frames > frames + 1),
        }
        .map(drop)
    }

    fn refresh(&mut self) {
        self.is_refreshed = true;
        let mut state = self.feed.state.lock();
        (state.distrusts_damage, state.wants_fresh) = (true, true);
        drop(state);
        self.supplier.ask_for_frame();
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        let state = &mut *self.feed.wait_until(Some(Duration::ZERO), |_| true)?;
        damage.extend(std::mem::take(&mut self.is_refreshed).then(|| self.front.size().rect()));
        if !state.pending.is_empty() {
            std::mem::swap(&mut self.front, &mut state.back);
            damage.extend(&state.pending);
            std::mem::swap(&mut state.stale, &mut state.pending);
        }
        Ok(())
    }

    fn picture(&self) -> View<'_> {
        self.front.view()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Layout;

    const SIZE: Size = Size::new(300, 200);

    impl Supplier for () {}

    fn push(feed: &Feed, screen: &Picture, damage: Option<&[Rect]>) {
        let (bytes, size) = (framewire_sys::as_bytes(screen.view().raw().0), screen.size());
        feed.push(Frame::new(bytes, 4 * size.width as usize, Layout::Bgrx, size.rect()).unwrap(), damage);
    }

    #[test]
    fn however_frames_and_grabs_alternate_the_picture_is_the_last_frame_and_its_changes_are_damaged() {
        let (mut dice, mut screen, feed) = (fastrand::Rng::with_seed(1), Picture::new(SIZE), Feed::new(SIZE).unwrap());
        screen.fill(SIZE.rect(), 7);
        push(&feed, &screen, Some(&[]));
        let (mut capture, mut seen, mut damage) =
            (Fed::start(feed.clone(), ()).unwrap(), Picture::new(SIZE), Vec::new());
        for colour in 0..2000 {
            if dice.bool() {
                let rect = Rect::new(dice.u32(..320), dice.u32(..220), dice.u32(..40), dice.u32(..40));
                screen.fill(rect.intersection(SIZE.rect()), colour);
                push(&feed, &screen, (dice.u8(..20) > 0).then_some(&[rect]));
            } else {
                capture.grab(&mut damage).unwrap();
                damage.drain(..).for_each(|rect| seen.paste(capture.picture().crop(rect), rect.x, rect.y));
                assert!(capture.picture().raw() == screen.view().raw() && seen.view().raw() == screen.view().raw());
                assert!(!capture.wait(Some(Duration::ZERO)).unwrap());
            }
        }
    }

    #[test]
    fn a_frame_of_another_size_ends_the_capture() {
        let feed = Feed::new(SIZE).unwrap();
        push(&feed, &Picture::new(SIZE), None);
        let mut capture = Fed::start(feed.clone(), ()).unwrap();
        push(&feed, &Picture::new(Size::new(300, 201)), None);
        assert_eq!(capture.wait(None), Err(Error::resized()));
    }
}
