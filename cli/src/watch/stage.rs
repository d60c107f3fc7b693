//! The window's pixels: which of them are out of date, and putting those on the glass.

use std::{num::NonZeroU32, sync::Arc};

use framewire_engine::{Rect, Size};
use softbuffer::{Context, SoftBufferError, Surface};
use winit::window::Window;

use super::{
    compose::{Composer, Layout},
    screen::Screen,
};

/// With more rectangles than this, or little between them, the one around them is painted instead.
const MOST_RECTS: usize = 8;

pub(super) struct Stage {
    surface: Surface<Arc<Window>, Arc<Window>>,
    composer: Composer,
    stale: Vec<Rect>,
    /// What the last `present` painted, which a window with two buffers lacks in the other.
    painted: Vec<Rect>,
    damage: Vec<softbuffer::Rect>,
}

impl Stage {
    pub(super) fn new(window: Arc<Window>) -> Result<Self, SoftBufferError> {
        let surface = Surface::new(&Context::new(window.clone())?, window)?;
        Ok(Self { surface, composer: Composer::default(), stale: Vec::new(), painted: Vec::new(), damage: Vec::new() })
    }

    pub(super) fn repaint(&mut self) {
        self.stale.push(self.composer.layout.window.rect());
    }

    /// A sentence over the dimmed picture. Returns whether it is a new one.
    pub(super) fn set_notice(&mut self, notice: Option<String>) -> bool {
        let is_new = self.composer.notice != notice;
        if is_new {
            self.composer.notice = notice;
            self.repaint();
        }
        is_new
    }

    /// A line or two along the top edge.
    pub(super) fn set_banner(&mut self, banner: Option<String>) {
        if self.composer.banner != banner {
            self.stale.push(self.composer.banner_rect());
            self.composer.banner = banner;
            self.stale.push(self.composer.banner_rect());
        }
    }

    pub(super) fn is_banner_at(&self, y: f64) -> bool {
        y < self.composer.banner_rect().height.into()
    }

    /// A point of the window, as shares of the picture's width and height.
    pub(super) fn shares_at(&self, x: f64, y: f64) -> [f64; 2] {
        self.composer.layout.shares_at(x, y)
    }

    pub(super) fn picture_changed(&mut self, screen: &impl Screen) {
        self.stale.extend(screen.changed().iter().map(|&rect| self.composer.layout.affected_by(rect)));
    }

    pub(super) fn pointer_changed(&mut self, screen: &impl Screen) {
        self.stale.extend(self.composer.follow_pointer(screen));
    }

    pub(super) fn present(&mut self, screen: &impl Screen, window: Size) -> Result<(), SoftBufferError> {
        let (Some(width), Some(height)) = (NonZeroU32::new(window.width), NonZeroU32::new(window.height)) else {
            self.stale.clear();
            return Ok(());
        };
        let layout = Layout::fit(screen.picture().size(), window);
        if std::mem::replace(&mut self.composer.layout, layout) != layout {
            self.surface.resize(width, height)?;
            self.composer.follow_pointer(screen);
            self.repaint();
        }
        simplify(&mut self.stale, window.rect());
        if self.stale.is_empty() {
            return Ok(());
        }
        let mut buffer = self.surface.buffer_mut()?;
        let behind = match buffer.age() {
            1 => &[][..],
            2 => &self.painted,
            _ => &[window.rect()],
        };
        for &rect in self.stale.iter().chain(behind) {
            self.composer.draw(screen.picture(), &mut buffer, rect.intersection(window.rect()));
        }
        self.damage.clear();
        self.damage.extend(self.stale.iter().filter_map(|rect| {
            Some(softbuffer::Rect {
                x: rect.x,
                y: rect.y,
                width: NonZeroU32::new(rect.width)?,
                height: NonZeroU32::new(rect.height)?,
            })
        }));
        std::mem::swap(&mut self.painted, &mut self.stale);
        self.stale.clear();
        buffer.present_with_damage(&self.damage)?;
        // On X11 the request would lie unsent until the next event. Asking for the buffer sends it, and waits until the
        // server has painted, so that the ack is true.
        self.surface.buffer_mut().map(drop)
    }
}

fn simplify(rects: &mut Vec<Rect>, window: Rect) {
    rects.iter_mut().for_each(|rect| *rect = rect.intersection(window));
    rects.retain(|rect| !rect.is_empty());
    let Some(bounds) = rects.iter().copied().reduce(Rect::union) else { return };
    if rects.len() > MOST_RECTS || 2 * rects.iter().map(|rect| rect.area()).sum::<usize>() >= bounds.area() {
        rects.clear();
        rects.push(bounds);
    }
}
