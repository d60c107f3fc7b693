//! The last frame of a stream that sends frames only when something changes, for captures that start later.

use std::{sync::Arc, time::Instant};

use framewire_codec::{Picture, Rect};

use crate::{
    frame::Frame,
    support::push::{DELIVERY_TIMEOUT, FrameSink},
};

#[derive(Default)]
pub(super) struct RetainedFrame {
    picture: Picture,
    /// When the sinks' requests for a frame are answered. What was painted before them has arrived by then.
    answer_at: Option<Instant>,
}

impl RetainedFrame {
    pub(super) fn update(&mut self, frame: Frame<'_>, damage: Option<&[Rect]>) {
        let whole = [frame.size().rect()];
        let mut rects = damage.unwrap_or(&whole);
        if self.picture.size() != frame.size() {
            if crate::check_size(frame.size()).is_err() {
                return;
            }
            self.picture = Picture::new(frame.size());
            rects = &whole;
        }
        for &rect in rects {
            frame.copy(rect, &mut self.picture);
        }
    }

    /// Answers the sinks' requests once they are due, and returns when to call this again.
    pub(super) fn answer(&mut self, sinks: &[Arc<FrameSink>], now: Instant) -> Option<Instant> {
        if self.picture.size().area() == 0 || !sinks.iter().any(|sink| sink.is_frame_requested()) {
            self.answer_at = None;
            return None;
        }
        if now < *self.answer_at.get_or_insert(now + DELIVERY_TIMEOUT) {
            return self.answer_at;
        }
        for sink in sinks.iter().filter(|sink| sink.take_frame_request()) {
            sink.push_view(self.picture.view(), Some(&[]));
        }
        self.answer_at = None;
        None
    }
}
