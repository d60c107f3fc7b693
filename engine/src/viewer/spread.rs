//! Several monitors as one picture, in their arrangement. What lies between them is black.

use super::pane::Pane;
use crate::{Monitor, Picture, Rect, Size};

pub(super) struct Spread {
    whole: Monitor,
    pub(super) picture: Picture,
    /// What was painted for the last event.
    pub(super) changed: Vec<Rect>,
}

impl Spread {
    pub(super) fn new(whole: &Monitor) -> Self {
        Self { whole: whole.clone(), picture: Picture::new(Size::new(whole.width, whole.height)), changed: Vec::new() }
    }

    /// Paints `rect` of a pane's picture. One that a preset has shrunk is stretched to its monitor's place.
    pub(super) fn paint(&mut self, Pane { monitor, decoder, .. }: &Pane, rect: Rect) {
        let (from, size) = (decoder.picture(), decoder.picture().size());
        let (left, top) = (monitor.x.abs_diff(self.whole.x), monitor.y.abs_diff(self.whole.y));
        if rect.is_empty() {
            return;
        }
        let edge = |at: u32, to: u32, from: u32| (u64::from(at) * u64::from(to)).div_ceil(from.into()) as u32;
        let source = |at: u32, to: u32, from: u32| (u64::from(at) * u64::from(from) / u64::from(to)) as u32;
        let [x, right] = [rect.x, rect.right()].map(|at| edge(at, monitor.width, size.width));
        let [y, bottom] = [rect.y, rect.bottom()].map(|at| edge(at, monitor.height, size.height));
        let target = Rect::new(left + x, top + y, right - x, bottom - y);
        if size == Size::new(monitor.width, monitor.height) {
            self.picture.paste(from.crop(rect), target.x, target.y);
        } else if !target.is_empty() {
            for (row, y) in self.picture.rows_mut(target).zip(y..) {
                let pixels = from.row(source(y, monitor.height, size.height));
                row.iter_mut()
                    .zip(x..)
                    .for_each(|(pixel, x)| *pixel = pixels[source(x, monitor.width, size.width) as usize]);
            }
        }
        self.changed.push(target);
    }

    pub(super) fn paint_whole(&mut self, pane: &Pane) {
        self.paint(pane, pane.decoder.picture().size().rect());
    }
}
