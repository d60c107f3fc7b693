//! Anchors are runs of pixels chosen by content alone, so the same runs are chosen wherever the content lies.
//! An anchor found at two positions suggests a shift. Hashes are only hints: pixels are compared before any is reused.

use framewire_sys::{HASH_WINDOW, Simd};

use crate::{
    geometry::{Rect, TILE},
    picture::View,
};

/// A window whose hash is below this limit is an anchor: one window in 64.
const ANCHOR_HASH_LIMIT: u32 = u32::MAX / 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Anchor {
    pub(super) hash: u32,
    pub(super) x: u32,
    pub(super) y: u32,
}

pub(super) struct AnchorScanner {
    simd: Simd,
    hashes: Vec<u32>,
    scratch: Vec<u32>,
}

impl AnchorScanner {
    pub(super) fn new(simd: Simd, width: u32) -> Self {
        Self { simd, hashes: vec![0; width as usize], scratch: vec![0; width as usize] }
    }

    /// Visits the anchors that start in `area`, in one row of every `step`. Scans with different seeds sample different
    /// rows, so some rows coincide at any vertical shift.
    pub(super) fn scan(
        &mut self,
        picture: View<'_>,
        area: Rect,
        (step, seed): (u32, u32),
        mut visit: impl FnMut(Anchor),
    ) {
        let end = (area.right() as usize + HASH_WINDOW).min(picture.size().width as usize);
        for y in area.sampled_rows(step, seed) {
            let row = &picture.row(y)[area.x as usize..end];
            if self.simd.is_flat(row, row[0]) {
                continue;
            }
            let count = self.simd.window_hashes(row, &mut self.hashes, &mut self.scratch);
            for start in (0..count.saturating_sub(1)).step_by(64) {
                let mut rare = self.simd.rare_hashes(&self.hashes[start..count], ANCHOR_HASH_LIMIT);
                while rare != 0 {
                    let offset = start + rare.trailing_zeros() as usize;
                    visit(Anchor { hash: self.hashes[offset], x: area.x + offset as u32, y });
                    rare &= rare - 1;
                }
            }
        }
    }
}

/// A hash's index in a table of `length` entries, which must be a power of two.
pub(super) fn bucket(hash: u32, length: usize) -> usize {
    (hash ^ hash >> 13) as usize & (length - 1)
}

/// Appends `rect` to a list in tile order, or merges it with the last entry if that is in the tile to its left.
pub(super) fn push_joined(areas: &mut Vec<Rect>, rect: Rect) {
    match areas.last_mut() {
        Some(last) if last.y / TILE == rect.y / TILE && last.right().div_ceil(TILE) == rect.x / TILE => {
            *last = last.union(rect);
        }
        _ => areas.push(rect),
    }
}

/// Counts votes for candidates. Votes beyond `MAX_VOTES` are ignored.
pub(super) struct VoteCounter<T> {
    votes: Vec<T>,
    ranking: Vec<(u32, T)>,
}

impl<T: Copy + Ord> VoteCounter<T> {
    const MAX_VOTES: usize = 4096;

    pub(super) fn new() -> Self {
        Self { votes: Vec::with_capacity(Self::MAX_VOTES), ranking: Vec::with_capacity(Self::MAX_VOTES) }
    }

    pub(super) fn vote(&mut self, candidate: T) {
        if self.votes.len() < Self::MAX_VOTES {
            self.votes.push(candidate);
        }
    }

    /// Returns the counts, highest first, and clears the votes. Votes that are `alike` must sort together, and count as
    /// votes for their median.
    pub(super) fn ranking(&mut self, alike: impl FnMut(&T, &T) -> bool) -> &[(u32, T)] {
        self.votes.sort_unstable();
        self.ranking.clear();
        self.ranking.extend(self.votes.chunk_by(alike).map(|group| (group.len() as u32, group[group.len() / 2])));
        self.ranking.sort_unstable_by(|a, b| b.cmp(a));
        self.votes.clear();
        &self.ranking
    }
}
