//! The window's pixels: tracks their damage, and presents it.

use std::{num::NonZeroU32, sync::Arc};

use framewire_engine::{
    PointerShape, Rect, Size,
    render::{Compositor, Layout, Scene},
};
use softbuffer::{Context, SoftBufferError, Surface};
use winit::window::Window;

/// With more rectangles than this, or little space between them, their bounding box is painted instead.
const MAX_RECTS: usize = 8;

pub(super) struct WindowSurface {
    surface: Surface<Arc<Window>, Arc<Window>>,
    compositor: Compositor,
    damage: Vec<Rect>,
    /// What the last `present` painted, which the back buffer of a double-buffered window lacks.
    previous_damage: Vec<Rect>,
    /// Scratch space for the damage in softbuffer's type.
    presented: Vec<softbuffer::Rect>,
}

impl WindowSurface {
    pub(super) fn new(window: Arc<Window>) -> Result<Self, SoftBufferError> {
        let surface = Surface::new(&Context::new(window.clone())?, window)?;
        Ok(Self {
            surface,
            compositor: Compositor::default(),
            damage: Vec::new(),
            previous_damage: Vec::new(),
            presented: Vec::new(),
        })
    }

    pub(super) fn invalidate(&mut self) {
        self.damage.push(self.compositor.layout.output.rect());
    }

    /// A sentence over the dimmed picture. Returns whether the notice has changed.
    pub(super) fn set_notice(&mut self, notice: Option<String>) -> bool {
        let is_new = self.compositor.notice != notice;
        if is_new {
            self.compositor.notice = notice;
            self.invalidate();
        }
        is_new
    }

    /// A line or two along the top edge.
    pub(super) fn set_banner(&mut self, banner: Option<String>) {
        if self.compositor.banner != banner {
            self.damage.push(self.compositor.banner_rect());
            self.compositor.banner = banner;
            self.damage.push(self.compositor.banner_rect());
        }
    }

    /// Text that is repeated over the picture.
    pub(super) fn set_watermark(&mut self, watermark: Option<String>) {
        if self.compositor.watermark != watermark {
            self.compositor.watermark = watermark;
            self.invalidate();
        }
    }

    /// For while the local cursor stands in for the pointer.
    pub(super) fn set_pointer_hidden(&mut self, is_hidden: bool) {
        self.compositor.hides_pointer = is_hidden;
    }

    pub(super) fn layout(&self) -> Layout {
        self.compositor.layout
    }

    /// The pointer's shape at the picture's scale.
    pub(super) fn scaled_pointer(&self, scene: &impl Scene) -> Option<PointerShape> {
        self.compositor.scaled_shape(scene)
    }

    pub(super) fn is_banner_at(&self, y: f64) -> bool {
        y < self.compositor.banner_rect().height.into()
    }

    /// A point of the window, as fractions of the picture's width and height.
    pub(super) fn to_fractions(&self, x: f64, y: f64) -> [f64; 2] {
        self.compositor.layout.to_fractions(x, y)
    }

    pub(super) fn on_picture_changed(&mut self, scene: &impl Scene) {
        self.damage.extend(scene.changed().iter().map(|&rect| self.compositor.layout.affected_by(rect)));
    }

    pub(super) fn on_pointer_changed(&mut self, scene: &impl Scene) {
        self.damage.extend(self.compositor.update_pointer(scene));
    }

    pub(super) fn present(&mut self, scene: &impl Scene, window: Size) -> Result<(), SoftBufferError> {
        let (Some(width), Some(height)) = (NonZeroU32::new(window.width), NonZeroU32::new(window.height)) else {
            self.damage.clear();
            return Ok(());
        };
        let layout = Layout::fit(scene.picture().size(), window);
        if self.compositor.layout != layout {
            self.compositor.layout = layout;
            self.surface.resize(width, height)?;
            self.compositor.update_pointer(scene);
            self.invalidate();
        }
        coalesce(&mut self.damage, window.rect());
        if self.damage.is_empty() {
            return Ok(());
        }
        let mut buffer = self.surface.buffer_mut()?;
        let missed = match buffer.age() {
            1 => &[][..],
            2 => &self.previous_damage,
            _ => &[window.rect()],
        };
        for &rect in self.damage.iter().chain(missed) {
            self.compositor.draw(scene.picture(), &mut buffer, rect.intersection(window.rect()));
        }
        self.presented.clear();
        self.presented.extend(self.damage.iter().filter_map(|rect| {
            Some(softbuffer::Rect {
                x: rect.x,
                y: rect.y,
                width: NonZeroU32::new(rect.width)?,
                height: NonZeroU32::new(rect.height)?,
            })
        }));
        std::mem::swap(&mut self.previous_damage, &mut self.damage);
        self.damage.clear();
        buffer.present_with_damage(&self.presented)?;
        // On X11 the request would stay unsent until the next event. Asking for the buffer sends it, and waits until the
        // server has painted, so that acks keep to the pace of the screen.
        self.surface.buffer_mut().map(drop)
    }
}

fn coalesce(rects: &mut Vec<Rect>, window: Rect) {
    for rect in rects.iter_mut() {
        *rect = rect.intersection(window);
    }
    rects.retain(|rect| !rect.is_empty());
    let Some(bounds) = rects.iter().copied().reduce(Rect::union) else { return };
    if rects.len() > MAX_RECTS || 2 * rects.iter().map(|rect| rect.area()).sum::<usize>() >= bounds.area() {
        rects.clear();
        rects.push(bounds);
    }
}
