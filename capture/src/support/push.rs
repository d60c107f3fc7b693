//! A [`Capture`] for systems that push frames from a thread of their own.
//!
//! The picture is double-buffered, and each grab swaps the buffers. A whole frame is therefore copied once, and neither
//! thread waits for the other's work on a frame.

use std::{
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use framewire_codec::{Picture, Rect, Size, View};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::damage;
use crate::{Capture, Error, frame::Frame};

const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(4);
/// A system delivers what was painted within two refresh periods of the monitor.
pub const DELIVERY_TIMEOUT: Duration = Duration::from_millis(35);
const REQUESTED_FRAME_TIMEOUT: Duration = Duration::from_secs(1);

struct State {
    back: Picture,
    /// Where `back` is older than the front buffer.
    stale: Vec<Rect>,
    /// Where `back` is newer than the front buffer.
    pending: Vec<Rect>,
    /// The next frame is copied whole, whatever damage is reported with it.
    needs_full_copy: bool,
    frames: u64,
    /// The value of `frames` when the producer last took a frame request.
    frames_at_request: u64,
    is_frame_requested: bool,
    failure: Option<Error>,
    is_woken: bool,
}

/// Receives one monitor's frames from the backend.
pub struct FrameSink {
    size: Size,
    state: Mutex<State>,
    changed: Condvar,
}

impl FrameSink {
    pub fn new(size: Size) -> Result<Arc<Self>, Error> {
        crate::check_size(size)?;
        let state = State {
            back: Picture::new(size),
            stale: Vec::new(),
            pending: Vec::new(),
            needs_full_copy: true,
            frames: 0,
            frames_at_request: 0,
            is_frame_requested: true,
            failure: None,
            is_woken: false,
        };
        Ok(Arc::new(Self { size, state: Mutex::new(state), changed: Condvar::new() }))
    }

    /// Takes a frame of the whole monitor. Without `damage`, the whole frame counts as changed.
    pub fn push(&self, frame: Frame<'_>, damage: Option<&[Rect]>) {
        self.push_with(frame.size(), damage, |rects, picture| {
            for &rect in rects {
                frame.copy(rect, picture);
            }
            Ok(())
        });
    }

    /// Like `push`, for pixels that need no conversion.
    pub fn push_view(&self, view: View<'_>, damage: Option<&[Rect]>) {
        self.push_with(view.size(), damage, |rects, picture| {
            for rect in rects {
                picture.paste(view.crop(*rect), rect.x, rect.y);
            }
            Ok(())
        });
    }

    /// Like `push`, for a frame that is expensive to read: `copy` is told which rectangles are needed.
    pub fn push_with(
        &self,
        size: Size,
        damage: Option<&[Rect]>,
        copy: impl FnOnce(&[Rect], &mut Picture) -> Result<(), Error>,
    ) {
        if size != self.size {
            return self.fail(Error::resized());
        }
        let state = &mut *self.state.lock();
        let whole = [size.rect()];
        let needs_full_copy = std::mem::take(&mut state.needs_full_copy);
        let rects = match damage {
            Some(rects) if !needs_full_copy => rects,
            _ => &whole,
        };
        for rect in rects {
            let rect = rect.intersection(size.rect());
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

    /// Has the next frame copied whole. Call this when a frame, and so its damage, was missed.
    pub fn require_full_copy(&self) {
        self.state.lock().needs_full_copy = true;
    }

    /// Whether the capture needs a frame even if nothing changed.
    pub fn is_frame_requested(&self) -> bool {
        self.state.lock().is_frame_requested
    }

    /// Like `is_frame_requested`, and makes the next frame pushed the answer.
    pub fn take_frame_request(&self) -> bool {
        let state = &mut *self.state.lock();
        if state.is_frame_requested {
            state.frames_at_request = state.frames;
        }
        std::mem::take(&mut state.is_frame_requested)
    }

    /// Ends the capture.
    pub fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.changed.notify_all();
    }

    fn wait_until(
        &self,
        timeout: Option<Duration>,
        condition: impl Fn(&State) -> bool,
    ) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = self.state.lock();
        let must_wait = |state: &mut State| state.failure.is_none() && !condition(state);
        match timeout {
            Some(timeout) => _ = self.changed.wait_while_for(&mut state, must_wait, timeout),
            None => self.changed.wait_while(&mut state, must_wait),
        }
        match &state.failure {
            Some(error) => Err(error.clone()),
            None => Ok(state),
        }
    }
}

impl Wake for FrameSink {
    fn wake(self: Arc<Self>) {
        self.state.lock().is_woken = true;
        self.changed.notify_all();
    }
}

/// The backend's handle on whatever fills a [`FrameSink`]. Dropping the handle stops the frames.
pub trait FrameProducer {
    /// Arranges for [`FrameSink::take_frame_request`] to be called soon. Returns `false` if frames cannot be requested.
    fn request_frame(&self) -> bool {
        false
    }

    /// Whether every request is answered. A missing frame then means that the picture is stale, and not that it is still.
    fn has_certain_frames(&self) -> bool {
        false
    }
}

/// The engine's side of a [`FrameSink`].
pub struct PushedCapture {
    sink: Arc<FrameSink>,
    front: Picture,
    is_fully_damaged: bool,
    producer: Box<dyn FrameProducer>,
}

impl PushedCapture {
    /// Waits for the first frame.
    pub fn start(sink: Arc<FrameSink>, producer: impl FrameProducer + 'static) -> Result<Box<dyn Capture>, Error> {
        if sink.wait_until(Some(FIRST_FRAME_TIMEOUT), |state| state.frames > 0)?.frames == 0 {
            return Err(Error::no_picture());
        }
        Ok(Box::new(Self {
            front: Picture::new(sink.size),
            sink,
            is_fully_damaged: false,
            producer: Box::new(producer),
        }))
    }
}

impl Capture for PushedCapture {
    fn waker(&self) -> Waker {
        self.sink.clone().into()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        let has_damage = |state: &State| self.is_fully_damaged || !state.pending.is_empty();
        let mut state = self.sink.wait_until(timeout, |state| state.is_woken || has_damage(state))?;
        state.is_woken = false;
        Ok(has_damage(&state))
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        let frames = {
            let state = &mut *self.sink.state.lock();
            state.is_frame_requested = true;
            state.frames
        };
        if self.producer.request_frame() {
            let is_answered = |state: &State| !state.is_frame_requested && state.frames > state.frames_at_request;
            let is_certain = self.producer.has_certain_frames();
            let timeout = if is_certain { FIRST_FRAME_TIMEOUT } else { REQUESTED_FRAME_TIMEOUT };
            let state = self.sink.wait_until(Some(timeout), is_answered)?;
            if is_certain && !is_answered(&state) { Err(Error::no_picture()) } else { Ok(()) }
        } else {
            self.sink.wait_until(Some(DELIVERY_TIMEOUT), |state| state.frames > frames + 1).map(drop)
        }
    }

    fn refresh(&mut self) {
        self.is_fully_damaged = true;
        let mut state = self.sink.state.lock();
        state.needs_full_copy = true;
        state.is_frame_requested = true;
        drop(state);
        self.producer.request_frame();
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        let state = &mut *self.sink.wait_until(Some(Duration::ZERO), |_| true)?;
        if std::mem::take(&mut self.is_fully_damaged) {
            damage.push(self.front.size().rect());
        }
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
    use crate::frame::PixelLayout;

    const SIZE: Size = Size::new(300, 200);

    impl FrameProducer for () {}

    fn push(sink: &FrameSink, screen: &Picture, damage: Option<&[Rect]>) {
        let bytes = framewire_sys::as_bytes(screen.view().raw().0);
        let size = screen.size();
        sink.push(Frame::new(bytes, 4 * size.width as usize, PixelLayout::Bgrx, size.rect()).unwrap(), damage);
    }

    #[test]
    fn however_frames_and_grabs_alternate_the_picture_is_the_last_frame_and_its_changes_are_damaged() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut screen = Picture::new(SIZE);
        let sink = FrameSink::new(SIZE).unwrap();
        screen.fill(SIZE.rect(), 7);
        push(&sink, &screen, Some(&[]));
        let mut capture = PushedCapture::start(sink.clone(), ()).unwrap();
        let mut seen = Picture::new(SIZE);
        let mut damage = Vec::new();
        for colour in 0..2000 {
            if rng.bool() {
                let rect = Rect::new(rng.u32(..320), rng.u32(..220), rng.u32(..40), rng.u32(..40));
                screen.fill(rect.intersection(SIZE.rect()), colour);
                push(&sink, &screen, (rng.u8(..20) > 0).then_some(&[rect]));
            } else {
                capture.grab(&mut damage).unwrap();
                for rect in damage.drain(..) {
                    seen.paste(capture.picture().crop(rect), rect.x, rect.y);
                }
                assert!(capture.picture().raw() == screen.view().raw() && seen.view().raw() == screen.view().raw());
                assert!(!capture.wait(Some(Duration::ZERO)).unwrap());
            }
        }
    }

    #[test]
    fn a_frame_of_another_size_ends_the_capture() {
        let sink = FrameSink::new(SIZE).unwrap();
        push(&sink, &Picture::new(SIZE), None);
        let mut capture = PushedCapture::start(sink.clone(), ()).unwrap();
        push(&sink, &Picture::new(Size::new(300, 201)), None);
        assert_eq!(capture.wait(None), Err(Error::resized()));
    }
}
