//! The update being written.

use super::{
    coarse::{coarsen, mosaic},
    glyphs::{Glyph, Glyphs},
    jobs::{Batch, Jobs, Workers},
    regions::Coding,
    stream::Stream,
};
use crate::{
    Error,
    format::{KEYFRAME, NEW_STREAM, Script, op, put_uint},
    geometry::Size,
};

/// What an update holds, in pixels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub keyframe: bool,
    pub moved: usize,
    pub restored: usize,
    pub exact: usize,
    pub jpeg: usize,
    pub mosaic: usize,
    pub video: usize,
}

pub(super) struct Draft {
    pub(super) summary: Summary,
    pub(super) script: Script,
    pub(super) attachments: Vec<u8>,
    flags: u8,
    keyframe_fields: [usize; 3],
    glyphs: Glyphs,
    jobs: Jobs,
    stream: Stream,
}

impl Draft {
    pub(super) fn new(size: Size, slots: usize) -> Result<Self, Error> {
        Ok(Self {
            summary: Summary::default(),
            script: Script::new(size),
            attachments: Vec::new(),
            flags: KEYFRAME | NEW_STREAM,
            keyframe_fields: [size.width as usize, size.height as usize, slots],
            glyphs: Glyphs::new(),
            jobs: Jobs::default(),
            stream: Stream::new(size)?,
        })
    }

    pub(super) fn begin(&mut self) {
        self.summary = Summary { keyframe: self.flags & KEYFRAME != 0, ..Summary::default() };
        self.script.clear();
        self.attachments.clear();
    }

    /// The next update depends on no earlier one but for the picture.
    pub(super) fn restart(&mut self) -> Result<(), Error> {
        self.glyphs.forget();
        self.flags |= NEW_STREAM;
        self.stream.restart()
    }

    /// Writes the patches, the lossy ones first, so that where two overlap the exact one lands on top.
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
                    let glyph =
                        Glyphs::suit(pixels, batch.patches.len()).then(|| self.glyphs.look_up(batch.simd, pixels));
                    if let Some(Glyph::Held(slot)) = glyph {
                        self.script.byte(op::RESTORE).slot(slot).uint(0).uint(0).rect(patch.rect);
                        self.summary.restored += patch.rect.area();
                        continue;
                    }
                    pixels.append_rgb(batch.simd, &mut self.script.byte(op::PIXELS).rect(patch.rect).bytes);
                    if batch.text_quality < 100 {
                        let rows = self.script.bytes.rchunks_exact_mut(3 * patch.rect.width as usize);
                        rows.take(patch.rect.height as usize).for_each(|row| coarsen(row, batch.text_quality));
                    }
                    if let Some(Glyph::New(slot)) = glyph {
                        self.script.byte(op::SAVE).slot(slot).rect(patch.rect);
                    }
                }
                Coding::Mosaic(_) => continue,
                Coding::Jpeg | Coding::Photo | Coding::Video => {}
            }
            let tally = if patch.coding == Coding::Jpeg { &mut self.summary.jpeg } else { &mut self.summary.exact };
            *tally += patch.rect.area();
        }
        Ok(())
    }

    /// Appends the update to `out`, unless it would do nothing.
    pub(super) fn finish(&mut self, out: &mut Vec<u8>) -> Result<Option<Summary>, Error> {
        if self.script.bytes.is_empty() && !self.summary.keyframe {
            return Ok(None);
        }
        out.push(std::mem::take(&mut self.flags));
        if self.summary.keyframe {
            self.keyframe_fields.into_iter().for_each(|field| put_uint(out, field));
        }
        self.stream.append(&self.script.bytes, out)?;
        out.extend_from_slice(&self.attachments);
        Ok(Some(self.summary))
    }
}
