//! Applies updates to a picture. Nothing in an update is trusted.

use framewire_sys::Simd;
use zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use crate::{
    columns::Dictionary,
    error::{Error, ensure},
    format::{self, KEYFRAME, MAX_MOVED_RECTS, MAX_SLOTS, NEW_STREAM, Reader, op},
    geometry::{Grid, Rect, Shift, Size},
    photo::{PhotoDecoder, grow_to},
    picture::{Picture, View},
    slots::{SLOT_SIZE, Slots},
    strip::{MAX_STRIP_AREA, StripModel},
    upscale::Upscaler,
    video::{VideoDecoder, VideoFrame},
};

/// Holds one monitor's picture, and applies its updates.
pub struct Decoder {
    stream: DCtx<'static>,
    script: Vec<u8>,
    canvas: Canvas,
    /// Whether every update since a keyframe has decoded.
    in_sync: bool,
}

impl Decoder {
    /// Without `video`, an update that contains a video frame is an error.
    pub fn new(video: Option<Box<dyn VideoDecoder + Send>>) -> Result<Self, Error> {
        let mut stream = DCtx::create();
        stream.set_parameter(DParameter::WindowLogMax(format::WINDOW_LOG)).map_err(Error::zstd)?;
        let canvas = Canvas {
            simd: Simd::best(),
            picture: Picture::default(),
            slots: Slots::new(0),
            dictionary: Dictionary::new(),
            strips: StripModel::new(),
            photos: PhotoDecoder::new()?,
            video,
            half_frame: Picture::default(),
            upscaler: Upscaler::default(),
            changed: Vec::with_capacity(Canvas::MAX_CHANGED),
            work_left: 0,
        };
        Ok(Self { stream, script: Vec::new(), canvas, in_sync: false })
    }

    /// Empty before the first keyframe.
    pub fn picture(&self) -> View<'_> {
        self.canvas.picture.view()
    }

    /// What the last update painted.
    pub fn changed(&self) -> &[Rect] {
        &self.canvas.changed
    }

    /// Pre-faults cache memory, which would otherwise slow the next update. Call this once the last update is painted.
    pub fn prepare(&mut self) {
        self.canvas.slots.prefault(Grid::new(self.canvas.picture.size()).count());
    }

    /// After an error, only a keyframe decodes.
    pub fn decode(&mut self, update: &[u8]) -> Result<(), Error> {
        let mut update = Reader::new(update);
        let was_in_sync = std::mem::take(&mut self.in_sync);
        self.canvas.changed.clear();
        let flags = update.byte()?;
        ensure([0, NEW_STREAM, KEYFRAME | NEW_STREAM].contains(&flags), "unknown flags")?;
        if flags & KEYFRAME != 0 {
            self.canvas.restart(Size::new(update.uint()?, update.uint()?), update.uint()? as usize)?;
        } else {
            ensure(was_in_sync, "it follows no keyframe")?;
        }
        if flags & NEW_STREAM != 0 {
            self.stream.reset(ResetDirective::SessionOnly).map_err(Error::zstd)?;
            self.canvas.dictionary.clear();
            self.canvas.strips.clear();
        }
        let size = update.uint()? as usize;
        let length = update.uint()? as usize;
        ensure(size <= format::max_update_length(self.canvas.picture.size()), "its script is too long")?;
        self.decompress_script(update.take(length)?, size)?;
        self.canvas.run(Reader::new(&self.script[..size]), update)?;
        self.in_sync = true;
        Ok(())
    }

    fn decompress_script(&mut self, compressed: &[u8], size: usize) -> Result<(), Error> {
        // The extra byte detects a script that is longer than it claims.
        let mut input = InBuffer::around(compressed);
        let mut output = OutBuffer::around(grow_to(&mut self.script, size + 1));
        while input.pos() < compressed.len() && output.pos() <= size {
            self.stream.decompress_stream(&mut output, &mut input).map_err(Error::zstd)?;
        }
        ensure(output.pos() == size, "its script is not of the stated size")
    }
}

/// The size that an update will give the picture, if it is a keyframe.
pub fn keyframe_size(update: &[u8]) -> Option<Size> {
    let mut update = Reader::new(update);
    if update.byte().ok()? & KEYFRAME == 0 {
        return None;
    }
    Some(Size::new(update.uint().ok()?, update.uint().ok()?))
}

/// The state that a script operates on.
struct Canvas {
    simd: Simd,
    picture: Picture,
    slots: Slots,
    dictionary: Dictionary,
    strips: StripModel,
    photos: PhotoDecoder,
    video: Option<Box<dyn VideoDecoder + Send>>,
    half_frame: Picture,
    upscaler: Upscaler,
    changed: Vec<Rect>,
    work_left: usize,
}

impl Canvas {
    /// More rectangles than this are reported as their bounding box.
    const MAX_CHANGED: usize = 4096;

    fn restart(&mut self, size: Size, slots: usize) -> Result<(), Error> {
        format::check_size(size)?;
        ensure(slots <= MAX_SLOTS, "too many cache slots")?;
        self.picture = Picture::new(size);
        self.slots = Slots::new(slots);
        // A damaged JPEG leaves its decompressor unusable.
        self.photos = PhotoDecoder::new()?;
        self.changed.push(size.rect());
        Ok(())
    }

    fn run(&mut self, mut script: Reader<'_>, mut attachments: Reader<'_>) -> Result<(), Error> {
        let grid = Grid::new(self.picture.size());
        let whole = grid.size.rect();
        let mut had_video = false;
        let mut strip_area = 0;
        self.work_left = format::max_work(grid);
        while !script.is_empty() {
            self.bound_changed();
            match script.byte()? {
                op::FILL => {
                    let rect = self.target(&mut script, whole)?;
                    self.picture.fill(rect, script.colour()?);
                }
                op::PIXELS => {
                    let rect = self.target(&mut script, whole)?;
                    let rows = script.take(3 * rect.area())?.chunks_exact(3 * rect.width as usize);
                    for (row, rgb) in self.picture.rows_mut(rect).zip(rows) {
                        self.simd.unpack_rgb(rgb, row);
                    }
                }
                op::COLUMNS => self.columns(&mut script)?,
                op::MOVE => self.shift(&mut script)?,
                op::SAVE => {
                    let slot = script.slot(self.slots.count())?;
                    let rect = script.rect(whole)?;
                    ensure(SLOT_SIZE.rect().contains(rect.size().rect()), "a save is larger than its slot")?;
                    self.charge_work(SLOT_SIZE.area())?;
                    self.slots.save(slot, self.picture.view().crop(rect));
                }
                op::RESTORE => {
                    let slot = script.slot(self.slots.count())?;
                    let x = script.uint()?;
                    let y = script.uint()?;
                    let rect = self.target(&mut script, whole)?;
                    let part = Rect { x, y, ..rect };
                    ensure(SLOT_SIZE.rect().contains(part), "a restore reads outside its slot")?;
                    self.picture.paste(self.slots.view(slot).crop(part), rect.x, rect.y);
                }
                op::JPEG => {
                    let rect = self.target(&mut script, whole)?;
                    let length = script.uint()? as usize;
                    let parts = [script.take(length)?, attachments.take(script.uint()? as usize)?];
                    self.photos.lossy(parts, &mut self.picture, rect)?;
                }
                op::PHOTO => {
                    let rect = self.target(&mut script, whole)?;
                    self.photos.exact(attachments.take(script.uint()? as usize)?, &mut self.picture, rect)?;
                }
                op::STRIP => {
                    let rect = self.target(&mut script, whole)?;
                    strip_area += rect.area();
                    ensure(strip_area <= MAX_STRIP_AREA, "its strips are too large")?;
                    self.strips.decode(attachments.take(script.uint()? as usize)?, &mut self.picture, rect)?;
                }
                op::VIDEO => {
                    ensure(!had_video, "two video frames")?;
                    had_video = true;
                    self.video(&mut script, &mut attachments)?;
                }
                _ => return Err(Error::Damaged("unknown operation")),
            }
        }
        ensure(attachments.is_empty(), "bytes are left over")
    }

    fn bound_changed(&mut self) {
        if self.changed.len() > Self::MAX_CHANGED {
            let bounds = self.changed.drain(..).fold(Rect::EMPTY, Rect::union);
            self.changed.push(bounds);
        }
    }

    fn columns(&mut self, script: &mut Reader<'_>) -> Result<(), Error> {
        let mut lines = self.dictionary.begin(script)?;
        let mut background = 0;
        while !lines.is_empty() {
            let rect = self.target(&mut lines, self.picture.size().rect())?;
            self.dictionary.paint_line(&mut lines, &mut background, &mut self.picture, rect)?;
            // The lines of a block are reported together, since each rectangle costs the caller a copy.
            if let [.., block, line] = &mut self.changed[..]
                && (block.x, block.width, block.bottom()) == (line.x, line.width, line.y)
            {
                block.height += line.height;
                self.changed.pop();
            }
            self.bound_changed();
        }
        self.dictionary.end()
    }

    fn charge_work(&mut self, pixels: usize) -> Result<(), Error> {
        self.work_left = self.work_left.checked_sub(pixels).ok_or(Error::Damaged("it paints too much"))?;
        Ok(())
    }

    /// Reads a rectangle that is about to be painted.
    fn target(&mut self, script: &mut Reader<'_>, inside: Rect) -> Result<Rect, Error> {
        let rect = script.rect(inside)?;
        self.charge_work(rect.area())?;
        self.changed.push(rect);
        Ok(rect)
    }

    fn shift(&mut self, script: &mut Reader<'_>) -> Result<(), Error> {
        let shift = Shift { dx: script.sint()?, dy: script.sint()? };
        let count = script.uint()? as usize;
        let first = self.changed.len();
        let whole = self.picture.size().rect();
        ensure(count <= MAX_MOVED_RECTS, "a move has too many rectangles")?;
        for _ in 0..count {
            self.target(script, whole.intersection(shift.target(whole)))?;
        }
        let targets = &self.changed[first..];
        ensure(targets.is_sorted_by_key(|rect| rect.x), "a move's rectangles are out of order")?;
        self.picture.shift(shift, targets);
        Ok(())
    }

    fn video(&mut self, script: &mut Reader<'_>, attachments: &mut Reader<'_>) -> Result<(), Error> {
        let frame =
            VideoFrame::from_fields(script.uint()?, script.uint()?).ok_or(Error::Damaged("unknown kind of video"))?;
        let area = script.rect(self.picture.size().rect())?;
        let data = attachments.take(script.uint()? as usize)?;
        let count = script.uint()? as usize;
        let first = self.changed.len();
        ensure(count <= Grid::new(self.picture.size()).count(), "a video frame has too many rectangles")?;
        for _ in 0..count {
            self.target(script, area)?;
        }
        let video = self.video.as_mut().ok_or(Error::Damaged("it holds video, which was not asked for"))?;
        if !frame.is_half_size {
            video.decode(frame, area.size(), data)?;
            for &rect in &self.changed[first..] {
                video.paint(rect.within(area), &mut self.picture, rect);
            }
            return Ok(());
        }
        let size = area.size().halved();
        video.decode(frame, size, data)?;
        if self.half_frame.size() != size {
            self.half_frame = Picture::new(size);
        }
        video.paint(size.rect(), &mut self.half_frame, size.rect());
        for &rect in &self.changed[first..] {
            self.upscaler.paint(self.half_frame.view(), rect.within(area), &mut self.picture, rect);
        }
        Ok(())
    }
}
