//! Builds one update from its script and attachments.

use std::ops::Range;

use framewire_sys::Simd;
use zstd_safe::CParameter;

use super::{
    glyphs::{GlyphCache, GlyphLookup},
    jobs::{Batch, PhotoJobs, Workers},
    quantize::{mosaic, quantize_row},
    regions::Coding,
    stream::ScriptStream,
    text::TextEncoder,
};
use crate::{
    error::Error,
    format::{KEYFRAME, NEW_STREAM, Script, max_update_length, op, put_uint},
    geometry::{Rect, Size},
    strip::{MAX_STRIP_AREA, StripModel},
};

/// The operations that a viewer must ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionalOps {
    /// Without Columns, text is sent as rows of pixels.
    pub columns: bool,
    /// Without Strip, all exact photographs are sent as Photo.
    pub strip: bool,
}

impl OptionalOps {
    pub const NONE: Self = Self { columns: false, strip: false };
    pub const ALL: Self = Self { columns: true, strip: true };

    fn zstd_parameters(self) -> &'static [CParameter] {
        if self.columns {
            // Columns leave zstd a small fraction of the bytes. A deeper search saves as much as level 6, which is slow
            // on the smallest updates.
            &[CParameter::CompressionLevel(5), CParameter::SearchLog(4)]
        } else {
            // Level 3 is as fast as level 1; level 5 saves a tenth and takes three times as long.
            &[CParameter::CompressionLevel(3)]
        }
    }
}

/// How many pixels an update sends in each coding.
#[derive(Clone, Copy, Debug, Default)]
pub struct UpdateStats {
    pub keyframe: bool,
    pub moved: usize,
    pub restored: usize,
    pub exact: usize,
    pub jpeg: usize,
    pub mosaic: usize,
    pub video: usize,
}

pub(super) struct UpdateBuilder {
    pub(super) summary: UpdateStats,
    pub(super) script: Script,
    pub(super) attachments: Vec<u8>,
    /// `None` if text is sent as rows.
    pub(super) text: Option<TextEncoder>,
    /// How much longer than their pixels this update's Columns may yet be, within the format's limit on a script.
    text_slack: usize,
    size: Size,
    flags: u8,
    keyframe_fields: [usize; 3],
    glyphs: GlyphCache,
    jobs: PhotoJobs,
    strips: Option<StripModel>,
    stream: ScriptStream,
}

impl UpdateBuilder {
    pub(super) fn new(simd: Simd, size: Size, slots: usize, ops: OptionalOps) -> Result<Self, Error> {
        Ok(Self {
            summary: UpdateStats::default(),
            script: Script::new(size),
            attachments: Vec::new(),
            text: ops.columns.then(|| TextEncoder::new(simd, size)),
            text_slack: 0,
            size,
            flags: KEYFRAME | NEW_STREAM,
            keyframe_fields: [size.width as usize, size.height as usize, slots],
            glyphs: GlyphCache::new(),
            jobs: PhotoJobs::default(),
            strips: ops.strip.then(StripModel::new),
            stream: ScriptStream::new(size, ops.zstd_parameters())?,
        })
    }

    pub(super) fn ops(&self) -> OptionalOps {
        OptionalOps { columns: self.text.is_some(), strip: self.strips.is_some() }
    }

    pub(super) fn begin(&mut self) {
        self.summary = UpdateStats { keyframe: self.flags & KEYFRAME != 0, ..UpdateStats::default() };
        self.script.clear();
        self.attachments.clear();
        self.text_slack = (max_update_length(self.size) - 3 * self.size.area()) / 2;
    }

    /// Makes the next update independent of all earlier state except the picture.
    pub(super) fn restart(&mut self) -> Result<(), Error> {
        self.glyphs.invalidate();
        if let Some(text) = &mut self.text {
            text.restart();
        }
        if let Some(strips) = &mut self.strips {
            strips.clear();
        }
        self.flags |= NEW_STREAM;
        self.stream.restart()
    }

    /// Makes the next update a keyframe.
    pub(super) fn reset(&mut self) -> Result<(), Error> {
        self.flags |= KEYFRAME;
        self.restart()
    }

    /// Writes the patches, lossy first, so that an exact patch is painted over any lossy patch that it overlaps.
    pub(super) fn write(&mut self, batch: &Batch<'_>, workers: &dyn Workers) -> Result<(), Error> {
        for patch in batch.patches {
            if let Coding::Mosaic(side) = patch.coding {
                let start = self.script.byte(op::PIXELS).rect(patch.rect).bytes.len();
                batch.picture.crop(patch.rect).append_rgb(batch.simd, &mut self.script.bytes);
                mosaic(&mut self.script.bytes[start..], patch.rect.width as usize, side.into());
                self.summary.mosaic += patch.rect.area();
            }
        }
        self.write_photos(batch, workers)?;
        for patch in batch.patches {
            match patch.coding {
                Coding::Fill(colour) => _ = self.script.byte(op::FILL).rect(patch.rect).colour(colour),
                Coding::Pixels if GlyphCache::is_cacheable(batch.picture.crop(patch.rect), batch.patches.len()) => {
                    match self.glyphs.look_up(batch.simd, batch.picture.crop(patch.rect)) {
                        GlyphLookup::Cached(slot) => {
                            self.script.byte(op::RESTORE).slot(slot).uint(0).uint(0).rect(patch.rect);
                            self.summary.restored += patch.rect.area();
                            continue;
                        }
                        GlyphLookup::New(slot) => {
                            self.write_text(batch, patch.rect, patch.rect.rows());
                            self.flush_text();
                            self.script.byte(op::SAVE).slot(slot).rect(patch.rect);
                        }
                    }
                }
                Coding::Pixels => self.write_text(batch, patch.rect, 0..self.size.height),
                Coding::Mosaic(_) => continue,
                Coding::Jpeg | Coding::Photo | Coding::Video => {}
            }
            let counter = if patch.coding == Coding::Jpeg { &mut self.summary.jpeg } else { &mut self.summary.exact };
            *counter += patch.rect.area();
        }
        self.flush_text();
        Ok(())
    }

    fn write_photos(&mut self, batch: &Batch<'_>, workers: &dyn Workers) -> Result<(), Error> {
        let exact = batch.patches.iter().filter(|patch| patch.coding == Coding::Photo).map(|patch| patch.rect);
        // Beside a video frame or a JPEG, the bytes that strips save would not be worth their time.
        let is_lossy = self.summary.video > 0 || batch.patches.iter().any(|patch| patch.coding == Coding::Jpeg);
        let suits_strips = !is_lossy && exact.clone().map(Rect::area).sum::<usize>() <= MAX_STRIP_AREA;
        let Some(strips) = self.strips.as_mut().filter(|_| suits_strips) else {
            return self.jobs.run(batch, workers, &mut self.script, &mut self.attachments);
        };
        for rect in exact {
            let start = self.attachments.len();
            strips.encode(batch.picture.crop(rect), &mut self.attachments);
            self.script.byte(op::STRIP).rect(rect).uint(self.attachments.len() - start);
        }
        Ok(())
    }

    /// Lines that `rect` cuts may be completed within the rows of `limits`.
    fn write_text(&mut self, batch: &Batch<'_>, rect: Rect, limits: Range<u32>) {
        let Some(text) = &mut self.text else { return write_rows(batch, rect, &mut self.script) };
        for band in rect.bands() {
            if TextEncoder::max_bytes(band) > self.text_slack + 3 * band.area() {
                write_rows(batch, band, &mut self.script);
                continue;
            }
            let before = self.script.bytes.len() + text.pending_bytes();
            text.write(batch.picture, band, limits.clone(), batch.text_quality, &mut self.script);
            let bytes = self.script.bytes.len() + text.pending_bytes() - before;
            self.text_slack = (self.text_slack + 3 * band.area()).saturating_sub(bytes);
        }
    }

    fn flush_text(&mut self) {
        if let Some(text) = &mut self.text {
            text.flush(&mut self.script);
        }
    }

    /// Appends the update to `out`, unless it would do nothing.
    pub(super) fn finish(&mut self, out: &mut Vec<u8>) -> Result<Option<UpdateStats>, Error> {
        if self.script.bytes.is_empty() && !self.summary.keyframe {
            return Ok(None);
        }
        out.push(std::mem::take(&mut self.flags));
        if self.summary.keyframe {
            for field in self.keyframe_fields {
                put_uint(out, field);
            }
        }
        self.stream.append(&self.script.bytes, out)?;
        out.extend_from_slice(&self.attachments);
        Ok(Some(self.summary))
    }
}

fn write_rows(batch: &Batch<'_>, rect: Rect, script: &mut Script) {
    batch.picture.crop(rect).append_rgb(batch.simd, &mut script.byte(op::PIXELS).rect(rect).bytes);
    if batch.text_quality < 100 {
        for row in script.bytes.rchunks_exact_mut(3 * rect.width as usize).take(rect.height as usize) {
            quantize_row(row, batch.text_quality);
        }
    }
}
