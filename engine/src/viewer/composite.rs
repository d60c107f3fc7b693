//! Several monitors as one picture, in their arrangement. What lies between them is black.

use super::monitor_stream::MonitorStream;
use crate::{Monitor, Picture, Rect, Size};

pub(super) struct Composite {
    bounds: Monitor,
    pub(super) picture: Picture,
    /// What was painted for the last event.
    pub(super) changed: Vec<Rect>,
}

impl Composite {
    pub(super) fn new(bounds: &Monitor) -> Self {
        Self {
            bounds: bounds.clone(),
            picture: Picture::new(Size::new(bounds.width, bounds.height)),
            changed: Vec::new(),
        }
    }

    /// Paints `rect` of a stream's picture. A picture that a preset has downscaled is stretched to its monitor's size.
    pub(super) fn paint(&mut self, MonitorStream { monitor, decoder, .. }: &MonitorStream, rect: Rect) {
        let from = decoder.picture();
        let size = from.size();
        let left = monitor.x.abs_diff(self.bounds.x);
        let top = monitor.y.abs_diff(self.bounds.y);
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
                for (pixel, x) in row.iter_mut().zip(x..) {
                    *pixel = pixels[source(x, monitor.width, size.width) as usize];
                }
            }
        }
        self.changed.push(target);
    }

    pub(super) fn paint_all(&mut self, stream: &MonitorStream) {
        self.paint(stream, stream.decoder.picture().size().rect());
    }
}
