//! A row of large black and white squares that count a scene's steps. The count is legible at any preset and any quality.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use framewire_engine::{Picture, Rect, Size, Viewer};
use framewire_scenes::{Blit, Scene};

const BITS: u32 = 14;
const SIDE: u32 = 60;
/// Each square has a tile of its own, so that a mosaic does not mix it with its neighbour.
const PITCH: u32 = 64;

/// When each step was painted, and when it or a later one was first seen.
pub(crate) struct StepCounter {
    width: u32,
    painted_at: Mutex<Vec<Instant>>,
    seen_at: Mutex<Vec<Instant>>,
}

impl StepCounter {
    /// Repeats a scene forwards and backwards for `count` steps, with the squares over it.
    pub(crate) fn over(mut scene: Scene, count: usize) -> Scene {
        let mut shades = Picture::new(Size::new(2 * PITCH, SIDE));
        let picture = scene.pictures.len();
        shades.fill(Rect::new(PITCH, 0, PITCH, SIDE), 0xFF_FFFF);
        scene.pictures[0].fill(Rect::new(0, 0, BITS * PITCH, SIDE), 0);
        scene.pictures.push(shades);
        let square = |at: u32| Rect::new(at * PITCH, 0, PITCH, SIDE);
        let steps =
            scene.steps.iter().chain(scene.steps.iter().rev()).cycle().zip(1..).take(count).map(|(step, number)| {
                let bits = (0..BITS).map(|bit| Blit { picture, from: square(number >> bit & 1), to: square(bit) });
                step.iter().copied().chain(bits).collect()
            });
        Scene { steps: steps.collect(), ..scene }
    }

    pub(crate) fn new(scene: &Scene) -> Self {
        Self { width: scene.size().width, painted_at: Mutex::default(), seen_at: Mutex::default() }
    }

    /// Returns the step's number, from 0.
    pub(crate) fn record_paint(&self) -> u32 {
        let painted_at = &mut *self.painted_at.lock().unwrap();
        painted_at.push(Instant::now());
        painted_at.len() as u32 - 1
    }

    pub(crate) fn observe(&self, viewer: &Viewer) {
        let scaled = |at: u32| at * viewer.picture().size().width / self.width;
        let pixel = |bit: u32| viewer.picture().row(scaled(SIDE / 3))[scaled(bit * PITCH + PITCH / 2) as usize];
        let read: usize = (0..BITS).map(|bit| ((pixel(bit) >> 15 & 1) as usize) << bit).sum();
        // The count wraps around to 0.
        let laps = self.painted_at.lock().unwrap().len().saturating_sub(read) >> BITS;
        let count = read + (laps << BITS);
        let seen_at = &mut *self.seen_at.lock().unwrap();
        seen_at.resize(seen_at.len().max(count), Instant::now());
    }

    /// The number of steps that were shown, and not skipped.
    pub(crate) fn shown(&self) -> usize {
        self.seen_at.lock().unwrap().chunk_by(Instant::eq).count()
    }

    /// The delay of each step, in order.
    pub(crate) fn delays(&self) -> Vec<Duration> {
        let painted_at = self.painted_at.lock().unwrap();
        let seen_at = self.seen_at.lock().unwrap();
        assert_eq!(painted_at.len(), seen_at.len(), "the last step was not seen");
        painted_at.iter().zip(seen_at.iter()).map(|(&painted, &seen)| seen - painted).collect()
    }
}
