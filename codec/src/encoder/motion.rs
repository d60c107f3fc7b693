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
    /// It has gone as video since the film last paused.
    was_video: bool,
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
    /// The heat from which a photograph is hot.
    hot_photo: u8,
}

impl Motion {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, tiles: vec![Tile::default(); grid.count()], area: None, hot_photo: HOT }
    }

    /// Starts video so many frames sooner than usual.
    pub(super) fn set_haste(&mut self, frames: u8) {
        self.hot_photo = HOT - frames;
    }

    /// Leaves out of every gap a time for which a change had to wait. Frames that are skipped are still motion.
    pub(super) fn skip(&mut self, time: Duration) {
        if !time.is_zero() {
            self.tiles.iter_mut().for_each(|tile| tile.at += time);
            self.area
                .iter_mut()
                .for_each(|area| (area.used_at, area.fitted_at) = (area.used_at + time, area.fitted_at + time));
        }
    }

    /// Whether the same pixels of this tile keep changing.
    pub(super) fn is_hot(&self, tile: usize, now: Duration) -> bool {
        self.tiles[tile].heat >= if self.tiles[tile].photo { self.hot_photo } else { HOT }
            && now.saturating_sub(self.tiles[tile].at) <= LONGEST_GAP
    }

    /// Whether the change just observed in this tile came soon after another.
    pub(super) fn is_repeating(&self, tile: usize) -> bool {
        self.tiles[tile].heat > 1
    }

    /// Whether this tile is showing something like a film. Its flat and still parts count once they have gone as video.
    pub(super) fn is_film(&self, tile: usize, now: Duration) -> bool {
        self.is_moving_photo(tile, now) || self.tiles[tile].was_video && self.is_playing(now)
    }

    fn is_moving_photo(&self, tile: usize, now: Duration) -> bool {
        self.is_hot(tile, now) && self.tiles[tile].photo
    }

    /// Whether video is playing anywhere.
    pub(super) fn is_playing(&self, now: Duration) -> bool {
        self.area.as_ref().is_some_and(|area| now.saturating_sub(area.used_at) <= LONGEST_GAP)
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
            *tile = Tile { rect: region.rect, at: now, heat, photo: region.content == Content::Photo, ..*tile };
        }
    }

    /// Marks the regions that go as video, and returns the area that holds them.
    pub(super) fn choose(&mut self, regions: &mut [Region], now: Duration) -> Option<Rect> {
        if !self.is_playing(now) && self.area.is_some() {
            self.tiles.iter_mut().for_each(|tile| tile.was_video = false);
        }
        self.area.take_if(|area| now.saturating_sub(area.used_at) > AREA_LIFE);
        if let Some(film) = self.find_film(regions, now) {
            let area = self.area.get_or_insert(Area { rect: film, used_at: now, seen: film, fitted_at: now });
            area.follow(film, self.grid.size.rect(), now);
        }
        let area = self.area.as_ref()?.rect;

        // A film that has given way to text, such as a page scrolled over it, has ended.
        let inside = || regions.iter().filter(|region| area.contains(region.rect));
        let pixels = |content| -> usize {
            inside().filter(|region| region.content == content).map(|region| region.rect.area()).sum()
        };
        if !inside().any(|region| self.is_film(region.tile, now)) || pixels(Content::Photo) * 8 < pixels(Content::Text)
        {
            return None;
        }
        for region in regions.iter_mut().filter(|region| area.contains(region.rect)) {
            if region.content == Content::Photo || self.is_hot(region.tile, now) || self.tiles[region.tile].was_video {
                (region.coding, self.tiles[region.tile].was_video) = (Coding::Video, true);
            }
        }
        self.area.as_mut()?.used_at = now;
        Some(area)
    }

    /// The bounds of what is moving like a film.
    fn find_film(&self, regions: &[Region], now: Duration) -> Option<Rect> {
        let moving = regions.iter().filter(|region| self.is_moving_photo(region.tile, now));
        let (core, pixels) = moving.fold((Rect::EMPTY, 0), |(bounds, pixels), region| {
            (bounds.union(region.rect), pixels + region.rect.area())
        });
        // Two spinners at opposite corners are not a film that fills the screen.
        if core.width < SMALLEST_VIDEO.width || core.height < SMALLEST_VIDEO.height || pixels * 8 < core.area() {
            return None;
        }
        // The quieter parts of a film take longer to heat, and waiting for each would cost a key frame.
        let stirring =
            self.tiles.iter().filter(|tile| tile.photo && tile.heat > 0 && now.saturating_sub(tile.at) <= LONGEST_GAP);
        let mut film = core;
        loop {
            let near = stirring.clone().filter(|tile| !film.grown(TILE).intersection(tile.rect).is_empty());
            let wider = near.fold(film, |bounds, tile| bounds.union(tile.rect));
            if std::mem::replace(&mut film, wider) == wider {
                break;
            }
        }
        // Its edge may be flat, or reach too little into a tile to look like a photograph.
        let edge =
            regions.iter().filter(|region| self.is_hot(region.tile, now) && film.grown(TILE).contains(region.rect));
        let edge = edge.filter(|region| self.area.is_none() && !film.grown(1).intersection(region.rect).is_empty());
        Some(edge.fold(film, |bounds, region| bounds.union(region.rect)))
    }
}

impl Area {
    fn follow(&mut self, moving: Rect, screen: Rect, now: Duration) {
        self.seen = self.seen.union(moving);
        if self.rect.intersection(moving).is_empty() {
            *self = Self { rect: moving, used_at: now, seen: moving, fitted_at: now };
        } else if !self.rect.contains(moving) {
            // Growing by a margin saves growing again. Only what changes is painted, so the margin blurs nothing.
            let (old, wide) = (self.rect, moving.grown(TILE / 2));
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
