//! Finds columns in the dictionary. Hashes only find candidates: pixels are compared before a column is reused.

use crate::columns::{Dictionary, MAX_COLUMNS, Step};

/// At most half full, so that probing stays short.
const TABLE_LENGTH: usize = 2 * MAX_COLUMNS;
/// Columns are also indexed by their first pixels, since a scroll uncovers a line's top before the rest.
const PREFIX_LENGTHS: [usize; 4] = [8, 4, 2, 1];
const EMPTY: u16 = 0;

pub(super) fn hash(pixels: &[u32]) -> u32 {
    let mix = |hash: u64, &pixel: &u32| (hash.rotate_left(23) ^ u64::from(pixel)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (pixels.iter().fold(1, mix) >> 32) as u32
}

fn bucket(hash: u32) -> usize {
    hash as usize % TABLE_LENGTH
}

/// A column of a line, without the background above it.
#[derive(Clone, Copy)]
pub(super) struct Ink<'a> {
    /// Down to the line's bottom.
    pub(super) to_bottom: &'a [u32],
    /// The length without the background below.
    pub(super) length: usize,
}

impl<'a> Ink<'a> {
    pub(super) fn pixels(self) -> &'a [u32] {
        &self.to_bottom[..self.length]
    }

    /// Whether painting `column` over the background gives this one.
    pub(super) fn is_painted_by(self, column: &[u32]) -> bool {
        let length = column.len().min(self.to_bottom.len());
        length >= self.length && column.iter().zip(self.to_bottom).all(|(a, b)| a == b)
    }
}

pub(super) struct ColumnIndex {
    pub(super) dictionary: Dictionary,
    /// Each table holds a column's index plus one.
    by_pixels: Vec<u16>,
    by_prefix: Vec<u16>,
}

impl ColumnIndex {
    pub(super) fn new() -> Self {
        Self {
            dictionary: Dictionary::new(),
            by_pixels: vec![EMPTY; TABLE_LENGTH],
            by_prefix: vec![EMPTY; TABLE_LENGTH],
        }
    }

    pub(super) fn clear(&mut self) {
        self.dictionary.clear();
        self.by_pixels.fill(EMPTY);
        self.by_prefix.fill(EMPTY);
    }

    fn matching(&self, entry: u16, ink: Ink<'_>) -> Option<usize> {
        let index = usize::from(entry.checked_sub(1)?);
        ink.is_painted_by(self.dictionary.get(index)?.0).then_some(index)
    }

    /// A column that paints `ink`, whose pixels have the hash `hash`.
    pub(super) fn find(&self, ink: Ink<'_>, hash: u32) -> Option<usize> {
        let mut entries = probe(hash).map(|at| self.by_pixels[at]).take_while(|&entry| entry != EMPTY);
        entries.find_map(|entry| self.matching(entry, ink)).or_else(|| {
            let length = PREFIX_LENGTHS.into_iter().find(|&length| length <= ink.to_bottom.len())?;
            self.matching(self.by_prefix[bucket(self::hash(&ink.to_bottom[..length]))], ink)
        })
    }

    pub(super) fn add(&mut self, pixels: &[u32], hash: u32, step: Step) -> usize {
        self.dictionary.pixels.extend_from_slice(pixels);
        let index = self.dictionary.add(pixels.len() as u8, step);
        if let Some(free) = probe(hash).find(|&at| self.by_pixels[at] == EMPTY) {
            self.by_pixels[free] = index as u16 + 1;
        }
        for length in PREFIX_LENGTHS.into_iter().filter(|&length| length < pixels.len()) {
            self.by_prefix[bucket(self::hash(&pixels[..length]))] = index as u16 + 1;
        }
        index
    }
}

/// The buckets to try. The limit keeps a picture that is made to collide from taking long.
fn probe(hash: u32) -> impl Iterator<Item = usize> {
    (0..16).map(move |offset| bucket(hash.wrapping_add(offset)))
}
