//! Tells lasting motion from other change, and keeps the video area fitted to it.
//!
//! It sees only what moves and the cache have left over, so a scroll or a drag never looks like a film.

use std::time::Duration;

use super::regions::{Coding, Content, Region};
use crate::geometry::{Grid, Rect, Size, TILE};

/// Changes further apart than this are not motion.
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// Changes in a row that make a tile hot.
const HOT: u8 = 3;
/// A glyph or a caret heats nothing.
const LEAST_HEATING_AREA: usize = 512;
/// Hardware encoders refuse less, and still pictures of it are cheap.
const SMALLEST_VIDEO: Size = Size::new(160, 96);
/// How long an area outlives its motion, and how often it is refitted. Each new area costs a key frame.
const AREA_LIFE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
struct Tile {
    rect: Rect,
    at: Duration,
    heat: u8,
    photo: bool,
}

struct Area {
    rect: Rect,
    used_at: Duration,
    /// The bounds of the motion since `fitted_at`.
    seen: Rect,
    fitted_at: Duration,
}

pub(super) struct Motion {
    grid: Grid,
    tiles: Vec<Tile>,
    area: Option<Area>,
}

impl Motion {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, tiles: vec![Tile::default(); grid.count()], area: None }
    }

    /// Whether the same pixels of this tile keep changing.
    pub(super) fn is_hot(&self, tile: usize, now: Duration) -> bool {
        self.tiles[tile].heat >= HOT && now.saturating_sub(self.tiles[tile].at) <= LONGEST_GAP
    }

    /// Whether this tile is showing something like a film.
    pub(super) fn is_film(&self, tile: usize, now: Duration) -> bool {
        self.is_hot(tile, now) && self.tiles[tile].photo
    }

    /// Notes this update's regions. Those that touch `moved` are what a scroll or drag uncovered.
    pub(super) fn observe(&mut self, regions: &[Region], moved: &[Rect], now: Duration) {
        for region in regions {
            let tile = &mut self.tiles[region.tile];
            let uncovered = moved.iter().any(|moved| !moved.intersection(region.rect).is_empty());
            let again = now.saturating_sub(tile.at) <= LONGEST_GAP
                && 2 * tile.rect.intersection(region.rect).area() >= tile.rect.area().min(region.rect.area());
            // The edge of a film may reach only a few pixels into a tile.
            let large =
                region.rect.area() >= LEAST_HEATING_AREA || region.rect.width.max(region.rect.height) > TILE / 2;
            let heat = match (uncovered, again) {
                (true, _) => 0,
                (false, true) => tile.heat.saturating_add(large.into()),
                (false, false) => large.into(),
            };
            *tile = Tile { rect: region.rect, at: now, heat, photo: region.content == Content::Photo };
        }
    }

    /// Marks the regions that go as video, and returns the area that holds them.
    pub(super) fn choose(&mut self, regions: &mut [Region], now: Duration) -> Option<Rect> {
        let films = || regions.iter().filter(|region| self.is_film(region.tile, now));
        let (moving, film_pixels) = films().fold((Rect::EMPTY, 0), |(bounds, pixels), region| {
            (bounds.union(region.rect), pixels + region.rect.area())
        });
        self.area.take_if(|area| now.saturating_sub(area.used_at) > AREA_LIFE);
        // Two spinners at opposite corners are not a film that fills the screen.
        let is_film = moving.width >= SMALLEST_VIDEO.width
            && moving.height >= SMALLEST_VIDEO.height
            && film_pixels * 8 >= moving.area();
        let area = match &mut self.area {
            Some(area) => {
                if is_film {
                    area.follow(moving, self.grid.size.rect(), now);
                }
                area.rect
            }
            None if is_film => {
                // Flat parts of the film are hot too, and may lie at its edge.
                let near = grown(moving, TILE);
                let hot = regions.iter().filter(|region| self.is_hot(region.tile, now) && near.contains(region.rect));
                let rect = hot
                    .filter(|region| continues(moving, region.rect))
                    .fold(moving, |rect, region| rect.union(region.rect));
                self.area.insert(Area { rect, used_at: now, seen: rect, fitted_at: now }).rect
            }
            None => return None,
        };

        // A film that has given way to text, such as a page scrolled over it, has ended.
        let inside = || regions.iter().filter(|region| area.contains(region.rect));
        let pixels = |photo: bool| -> usize {
            let kind = if photo { Content::Photo } else { Content::Text };
            inside().filter(|region| region.content == kind).map(|region| region.rect.area()).sum()
        };
        if !inside().any(|region| self.is_film(region.tile, now)) || pixels(true) * 8 < pixels(false) {
            return None;
        }
        for region in regions.iter_mut().filter(|region| area.contains(region.rect)) {
            if region.content == Content::Photo || self.is_hot(region.tile, now) {
                region.coding = Coding::Video;
            }
        }
        self.area.as_mut()?.used_at = now;
        Some(area)
    }
}

impl Area {
    fn follow(&mut self, moving: Rect, screen: Rect, now: Duration) {
        self.seen = self.seen.union(moving);
        if self.rect.intersection(moving).is_empty() {
            *self = Self { rect: moving, used_at: now, seen: moving, fitted_at: now };
        } else if !self.rect.contains(moving) {
            // Growing by a margin saves growing again. Only what changes is painted, so the margin blurs nothing.
            let (old, wide) = (self.rect, grown(moving, TILE / 2));
            self.rect = Rect::between(
                if moving.x < old.x { wide.x } else { old.x },
                if moving.y < old.y { wide.y } else { old.y },
                if moving.right() > old.right() { wide.right() } else { old.right() },
                if moving.bottom() > old.bottom() { wide.bottom() } else { old.bottom() },
            )
            .intersection(screen);
        } else if now.saturating_sub(self.fitted_at) >= AREA_LIFE {
            if self.seen.area() * 2 < self.rect.area() {
                self.rect = self.seen;
            }
            (self.seen, self.fitted_at) = (moving, now);
        }
    }
}

fn grown(rect: Rect, by: u32) -> Rect {
    Rect::between(rect.x.saturating_sub(by), rect.y.saturating_sub(by), rect.right() + by, rect.bottom() + by)
}

/// Whether `rect` overlaps or abuts `film`.
fn continues(film: Rect, rect: Rect) -> bool {
    !grown(film, 1).intersection(rect).is_empty()
}
