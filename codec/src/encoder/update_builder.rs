//! Builds one update from its script and attachments.

use super::{
    glyphs::{GlyphCache, GlyphLookup},
    jobs::{Batch, PhotoJobs, Workers},
    quantize::{mosaic, quantize_edges},
    regions::Coding,
    stream::ScriptStream,
};
use crate::{
    error::Error,
    format::{KEYFRAME, NEW_STREAM, Script, op, put_uint},
    geometry::Size,
};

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
    flags: u8,
    keyframe_fields: [usize; 3],
    glyphs: GlyphCache,
    jobs: PhotoJobs,
    stream: ScriptStream,
}

impl UpdateBuilder {
    pub(super) fn new(size: Size, slots: usize) -> Result<Self, Error> {
        Ok(Self {
            summary: UpdateStats::default(),
            script: Script::new(size),
            attachments: Vec::new(),
            flags: KEYFRAME | NEW_STREAM,
            keyframe_fields: [size.width as usize, size.height as usize, slots],
            glyphs: GlyphCache::new(),
            jobs: PhotoJobs::default(),
            stream: ScriptStream::new(size)?,
        })
    }

    pub(super) fn begin(&mut self) {
        self.summary = UpdateStats { keyframe: self.flags & KEYFRAME != 0, ..UpdateStats::default() };
        self.script.clear();
        self.attachments.clear();
    }

    /// Makes the next update independent of all earlier state except the picture.
    pub(super) fn restart(&mut self) -> Result<(), Error> {
        self.glyphs.invalidate();
        self.flags |= NEW_STREAM;
        self.stream.restart()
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
        self.jobs.run(batch, workers, &mut self.script, &mut self.attachments)?;
        for patch in batch.patches {
            match patch.coding {
                Coding::Fill(colour) => {
                    self.script.byte(op::FILL).rect(patch.rect).bytes.extend(&colour.to_be_bytes()[1..])
                }
                Coding::Pixels => {
                    let pixels = batch.picture.crop(patch.rect);
                    let glyph = if GlyphCache::is_cacheable(pixels, batch.patches.len()) {
                        Some(self.glyphs.look_up(batch.simd, pixels))
                    } else {
                        None
                    };
                    if let Some(GlyphLookup::Cached(slot)) = glyph {
                        self.script.byte(op::RESTORE).slot(slot).uint(0).uint(0).rect(patch.rect);
                        self.summary.restored += patch.rect.area();
                        continue;
                    }
                    pixels.append_rgb(batch.simd, &mut self.script.byte(op::PIXELS).rect(patch.rect).bytes);
                    if batch.text_quality < 100 {
                        let rows = self.script.bytes.rchunks_exact_mut(3 * patch.rect.width as usize);
                        for row in rows.take(patch.rect.height as usize) {
                            quantize_edges(row, batch.text_quality);
                        }
                    }
                    if let Some(GlyphLookup::New(slot)) = glyph {
                        self.script.byte(op::SAVE).slot(slot).rect(patch.rect);
                    }
                }
                Coding::Mosaic(_) => continue,
                Coding::Jpeg | Coding::Photo | Coding::Video => {}
            }
            let counter = if patch.coding == Coding::Jpeg { &mut self.summary.jpeg } else { &mut self.summary.exact };
            *counter += patch.rect.area();
        }
        Ok(())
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
