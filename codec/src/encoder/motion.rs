//! Distinguishes sustained motion from other change, and keeps the video area fitted to that motion.
//!
//! The detector sees only what moves and the cache did not explain, so a scroll or a drag never looks like video.

use std::time::Duration;

use super::regions::{Coding, Content, Region};
use crate::geometry::{Grid, Rect, Size, TILE};

/// Changes further apart than this are not motion.
const MAX_GAP: Duration = Duration::from_millis(250);
/// A change this soon after another is a frame of an animation, and counts twice.
const MAX_ANIMATION_GAP: Duration = Duration::from_millis(100);
/// A tile is hot after this many consecutive changes.
const HOT_THRESHOLD: u8 = 3;
/// Smaller changes, such as a glyph or a caret, add no heat.
const MIN_HEATING_AREA: usize = 512;
/// Hardware encoders refuse smaller frames, and smaller areas are cheap as still pictures.
const MIN_VIDEO_SIZE: Size = Size::new(160, 96);
/// How long an area outlives its motion, and how often it is refitted. Each new area costs a key frame.
const AREA_LIFETIME: Duration = Duration::from_secs(2);
const MAX_UNASSESSED_FRAMES: u8 = 3;
/// A key frame of the area costs about as much as still pictures of this share of it.
const KEY_FRAME_SHARE: usize = 16;

#[derive(Clone, Copy, Default)]
struct TileActivity {
    rect: Rect,
    changed_at: Duration,
    heat: u8,
    is_photo: bool,
    is_text: bool,
    /// The tile was last sent for a keyframe, which does not show that it has changed.
    is_from_keyframe: bool,
    /// The tile has been sent as video since the video last paused.
    was_video: bool,
}

struct VideoArea {
    rect: Rect,
    used_at: Duration,
    /// The bounds of the motion since `fitted_at`.
    motion_bounds: Rect,
    fitted_at: Duration,
    /// The pixels of motion that have been sent as still pictures since `fitted_at`, because they lay outside.
    spilled: usize,
}

pub(super) struct MotionDetector {
    tiles: Vec<TileActivity>,
    area: Option<VideoArea>,
    /// The heat at which a photographic tile, and a tile of text, count as hot.
    photo_threshold: u8,
    text_threshold: u8,
    /// The text that keeps changing is cheaper as video.
    text_is_video: bool,
    was_last_frame_video: bool,
    /// The frames since the content was last looked at, and how many tiles had changed then.
    unassessed: u8,
    assessed_tiles: usize,
}

impl MotionDetector {
    pub(super) fn new(grid: Grid) -> Self {
        let tiles = vec![TileActivity::default(); grid.count()];
        Self {
            tiles,
            area: None,
            photo_threshold: HOT_THRESHOLD,
            text_threshold: HOT_THRESHOLD,
            text_is_video: false,
            was_last_frame_video: false,
            unassessed: 0,
            assessed_tiles: 0,
        }
    }

    /// Counts a frame with this many changed tiles. Returns whether it continues a video that was recently assessed, so
    /// that its content need not be looked at.
    pub(super) fn continues_video(&mut self, changed_tiles: usize, now: Duration) -> bool {
        let is_alike = changed_tiles.abs_diff(self.assessed_tiles) <= self.assessed_tiles / 4;
        let was_video = std::mem::take(&mut self.was_last_frame_video);
        if was_video && self.is_playing(now) && is_alike && self.unassessed < MAX_UNASSESSED_FRAMES {
            self.unassessed += 1;
            return true;
        }
        self.unassessed = 0;
        self.assessed_tiles = changed_tiles;
        false
    }

    /// What a tile of the video last showed. A flat tile counts as text, which any pixels can be sent as.
    pub(super) fn video_content(&self, tile: usize) -> Option<Content> {
        let tile = &self.tiles[tile];
        tile.was_video.then_some(if tile.is_photo { Content::Photo } else { Content::Text })
    }

    /// Whether all of `rect`, in this tile, was just sent as video.
    pub(super) fn was_all_video(&self, tile: usize, rect: Rect, now: Duration) -> bool {
        let activity = &self.tiles[tile];
        activity.was_video && activity.rect.contains(rect) && self.is_hot(tile, now) && self.is_playing(now)
    }

    pub(super) fn set_text_is_video(&mut self, is_video: bool) {
        self.text_is_video = is_video;
    }

    /// Whether the video that is playing includes text.
    pub(super) fn is_text_video(&self, now: Duration) -> bool {
        self.text_is_video && self.is_playing(now)
    }

    pub(super) fn is_changing_text(&self, tile: usize, now: Duration) -> bool {
        self.tiles[tile].is_text && (self.is_hot(tile, now) || self.tiles[tile].was_video && self.is_playing(now))
    }

    /// Starts video of photographs, and of text, this many frames sooner than usual.
    pub(super) fn set_early_start(&mut self, photo_frames: u8, text_frames: u8) {
        self.photo_threshold = HOT_THRESHOLD - photo_frames;
        self.text_threshold = HOT_THRESHOLD - text_frames;
    }

    /// Whether this tile shows text that has just been replaced, and not uncovered or typed.
    pub(super) fn is_new_text(&self, tile: usize) -> bool {
        self.tiles[tile].is_text && self.tiles[tile].heat == 1
    }

    /// Excludes the time that a change had to wait from every gap, since skipped frames are still motion.
    pub(super) fn skip(&mut self, time: Duration) {
        if !time.is_zero() {
            for tile in &mut self.tiles {
                tile.changed_at += time;
            }
            if let Some(area) = &mut self.area {
                area.used_at += time;
                area.fitted_at += time;
            }
        }
    }

    /// Whether the same pixels of this tile keep changing.
    pub(super) fn is_hot(&self, tile: usize, now: Duration) -> bool {
        let tile = &self.tiles[tile];
        let threshold = if tile.is_photo { self.photo_threshold } else { self.text_threshold };
        tile.heat >= threshold && now.saturating_sub(tile.changed_at) <= MAX_GAP
    }

    /// Whether a change of this tile now would be the next frame of an animation.
    pub(super) fn has_just_changed(&self, tile: usize, now: Duration) -> bool {
        now.saturating_sub(self.tiles[tile].changed_at) <= MAX_ANIMATION_GAP
    }

    /// Whether the change just observed in this tile came soon after another.
    pub(super) fn is_repeating(&self, tile: usize) -> bool {
        self.tiles[tile].heat > 1
    }

    /// Whether this tile shows video-like content. Flat and still parts count once they have been sent as video.
    pub(super) fn is_video(&self, tile: usize, now: Duration) -> bool {
        self.is_moving(tile, now) || self.tiles[tile].was_video && self.is_playing(now)
    }

    fn is_moving(&self, tile: usize, now: Duration) -> bool {
        self.is_hot(tile, now) && self.suits_video(&self.tiles[tile])
    }

    fn suits_video(&self, tile: &TileActivity) -> bool {
        tile.is_photo || tile.is_text && self.text_is_video
    }

    /// Whether video is playing anywhere.
    pub(super) fn is_playing(&self, now: Duration) -> bool {
        self.area.as_ref().is_some_and(|area| now.saturating_sub(area.used_at) <= MAX_GAP)
    }

    /// Notes this update's regions. Those that touch `moved` are what a scroll or drag uncovered.
    pub(super) fn observe(&mut self, regions: &[Region], moved: &[Rect], is_keyframe: bool, now: Duration) {
        for region in regions {
            let tile = &mut self.tiles[region.tile];
            let is_uncovered = moved.iter().any(|moved| !moved.intersection(region.rect).is_empty());
            let gap = now.saturating_sub(tile.changed_at);
            let is_repeat = gap <= MAX_GAP
                && 2 * tile.rect.intersection(region.rect).area() >= tile.rect.area().min(region.rect.area());
            // The edge of a video may reach only a few pixels into a tile.
            let is_large =
                region.rect.area() >= MIN_HEATING_AREA || region.rect.width.max(region.rect.height) > TILE / 2;
            let heat = if is_uncovered {
                0
            } else if is_repeat {
                tile.heat.saturating_add(u8::from(is_large) * if gap <= MAX_ANIMATION_GAP { 2 } else { 1 })
            } else {
                is_large.into()
            };
            *tile = TileActivity {
                rect: region.rect,
                changed_at: now,
                heat,
                is_photo: region.content == Content::Photo,
                is_text: region.content == Content::Text,
                is_from_keyframe: is_keyframe,
                ..*tile
            };
        }
    }

    /// Marks the regions to send as video, and returns the area that contains them.
    pub(super) fn choose(&mut self, regions: &mut [Region], damaged: Rect, now: Duration) -> Option<Rect> {
        if !self.is_playing(now) && self.area.is_some() {
            for tile in &mut self.tiles {
                tile.was_video = false;
            }
        }
        if self.area.as_ref().is_some_and(|area| now.saturating_sub(area.used_at) > AREA_LIFETIME) {
            self.area = None;
        }
        if let Some(video) = self.find_video(regions, now) {
            let current = self.area.as_ref().map_or(Rect::EMPTY, |area| area.rect);
            let outside = regions.iter().filter(|region| !current.contains(region.rect) && video.contains(region.rect));
            let spilled = outside.map(|region| region.rect.area()).sum();
            self.area.get_or_insert(VideoArea::new(video, damaged, now)).follow(video, spilled, damaged, now);
        }
        let area = self.area.as_ref()?.rect;

        // A video that text has replaced, as when a page scrolls over it, has ended.
        let inside = || regions.iter().filter(|region| area.contains(region.rect));
        let pixels = |content| -> usize {
            inside().filter(|region| region.content == content).map(|region| region.rect.area()).sum()
        };
        let is_mostly_text = pixels(Content::Photo) * 8 < pixels(Content::Text);
        if !inside().any(|region| self.is_video(region.tile, now)) || is_mostly_text && !self.text_is_video {
            return None;
        }
        for region in regions.iter_mut().filter(|region| area.contains(region.rect)) {
            let tile = &self.tiles[region.tile];
            if self.suits_video(tile) || self.is_hot(region.tile, now) || tile.was_video {
                region.coding = Coding::Video;
                self.tiles[region.tile].was_video = true;
            }
        }
        self.area.as_mut()?.used_at = now;
        self.was_last_frame_video = true;
        Some(area)
    }

    /// Notes that what `choose` marked was not sent as video after all.
    pub(super) fn cancel_frame(&mut self) {
        self.was_last_frame_video = false;
        for tile in &mut self.tiles {
            tile.was_video = false;
        }
    }

    /// The bounds of the video-like motion.
    fn find_video(&self, regions: &[Region], now: Duration) -> Option<Rect> {
        let moving = regions.iter().filter(|region| self.is_moving(region.tile, now));
        let (core, pixels) = moving.fold((Rect::EMPTY, 0), |(bounds, pixels), region| {
            (bounds.union(region.rect), pixels + region.rect.area())
        });
        // Two spinners in opposite corners are not a video that fills the screen.
        if core.width < MIN_VIDEO_SIZE.width || core.height < MIN_VIDEO_SIZE.height || pixels * 8 < core.area() {
            return None;
        }
        // The quieter parts of a video take longer to heat, and adding each later would cost a key frame.
        let changed = self.tiles.iter().filter(|tile| tile.heat > 0 && !tile.is_from_keyframe);
        let active = changed.filter(|tile| self.suits_video(tile) && now.saturating_sub(tile.changed_at) <= MAX_GAP);
        let mut video = core;
        loop {
            let near = active.clone().filter(|tile| !video.grown(TILE).intersection(tile.rect).is_empty());
            let wider = near.fold(video, |bounds, tile| bounds.union(tile.rect));
            if wider == video {
                break;
            }
            video = wider;
        }
        // The video's edge may be flat, or reach too little into a tile to look like a photograph.
        let edge =
            regions.iter().filter(|region| self.is_hot(region.tile, now) && video.grown(TILE).contains(region.rect));
        let edge = edge.filter(|region| self.area.is_none() && !video.grown(1).intersection(region.rect).is_empty());
        Some(edge.fold(video, |bounds, region| bounds.union(region.rect)))
    }
}

/// Motion tends to spread over all that its program repaints, so an area takes all of that if it then grows by at most
/// `factor`.
fn snap_to_damage(rect: Rect, damaged: Rect, factor: usize) -> Rect {
    let both = rect.union(damaged);
    if both.area() <= rect.area() * factor { both } else { rect }
}

impl VideoArea {
    fn new(moving: Rect, damaged: Rect, now: Duration) -> Self {
        Self {
            rect: snap_to_damage(moving, damaged, 2),
            used_at: now,
            motion_bounds: moving,
            fitted_at: now,
            spilled: 0,
        }
    }

    /// `spilled` pixels of `moving` lie outside the area.
    fn follow(&mut self, moving: Rect, spilled: usize, damaged: Rect, now: Duration) {
        self.motion_bounds = self.motion_bounds.union(moving);
        if self.rect.intersection(moving).is_empty() {
            *self = Self::new(moving, damaged, now);
        } else if !self.rect.contains(moving) {
            self.spilled += spilled;
            if self.spilled * KEY_FRAME_SHARE >= self.rect.area() {
                // Growing by a margin saves growing again. Only what changes is painted, so the margin blurs nothing.
                let old = self.rect;
                let wide = self.motion_bounds.grown(TILE / 2).intersection(damaged).union(self.motion_bounds);
                let grown = Rect::between(
                    if self.motion_bounds.x < old.x { wide.x } else { old.x },
                    if self.motion_bounds.y < old.y { wide.y } else { old.y },
                    if self.motion_bounds.right() > old.right() { wide.right() } else { old.right() },
                    if self.motion_bounds.bottom() > old.bottom() { wide.bottom() } else { old.bottom() },
                );
                self.rect = snap_to_damage(grown, damaged, 3);
                self.spilled = 0;
            }
        } else if now.saturating_sub(self.fitted_at) >= AREA_LIFETIME {
            if self.motion_bounds.area() * 2 < self.rect.area() {
                self.rect = self.motion_bounds;
            }
            self.motion_bounds = moving;
            self.fitted_at = now;
            self.spilled = 0;
        }
    }
}
