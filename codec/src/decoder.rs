//! Updates to pixels. Nothing in an update is trusted.

use framewire_sys::Simd;
use zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use crate::{
    error::{Error, ensure},
    format::{self, KEYFRAME, MOST_MOVED_RECTS, MOST_SLOTS, NEW_STREAM, Reader, op},
    geometry::{Grid, Rect, Shift, Size},
    photo::{PhotoDecoder, at_least},
    picture::{Picture, View},
    slots::{SLOT, Slots},
    video::{VideoDecoder, VideoFrame},
};

/// Holds one monitor's picture, and applies its updates.
pub struct Decoder {
    stream: DCtx<'static>,
    script: Vec<u8>,
    canvas: Canvas,
    /// Whether every update since a keyframe has decoded.
    in_step: bool,
}

impl Decoder {
    /// Without `video`, an update that holds some is an error.
    pub fn new(video: Option<Box<dyn VideoDecoder + Send>>) -> Result<Self, Error> {
        let mut stream = DCtx::create();
        stream.set_parameter(DParameter::WindowLogMax(format::WINDOW_LOG)).map_err(Error::zstd)?;
        let canvas = Canvas {
            simd: Simd::best(),
            picture: Picture::default(),
            slots: Slots::new(0),
            photos: PhotoDecoder::new()?,
            video,
            changed: Vec::with_capacity(Canvas::MOST_CHANGED),
            work_left: 0,
        };
        Ok(Self { stream, script: Vec::new(), canvas, in_step: false })
    }

    /// Empty before the first keyframe.
    pub fn picture(&self) -> View<'_> {
        self.canvas.picture.view()
    }

    /// What the last update painted.
    pub fn changed(&self) -> &[Rect] {
        &self.canvas.changed
    }

    /// Does now what would slow the next update. Call it once the last one is painted.
    pub fn prepare(&mut self) {
        self.canvas.slots.warm(Grid::new(self.canvas.picture.size()).count());
    }

    /// After an error, only a keyframe decodes.
    pub fn decode(&mut self, update: &[u8]) -> Result<(), Error> {
        let mut update = Reader::new(update);
        let was_in_step = std::mem::take(&mut self.in_step);
        self.canvas.changed.clear();
        let flags = update.byte()?;
        ensure([0, NEW_STREAM, KEYFRAME | NEW_STREAM].contains(&flags), "unknown flags")?;
        if flags & KEYFRAME != 0 {
            self.canvas.restart(Size::new(update.uint()?, update.uint()?), update.uint()? as usize)?;
        } else {
            ensure(was_in_step, "it follows no keyframe")?;
        }
        if flags & NEW_STREAM != 0 {
            self.stream.reset(ResetDirective::SessionOnly).map_err(Error::zstd)?;
        }
        let (size, length) = (update.uint()? as usize, update.uint()? as usize);
        ensure(size <= format::longest_update(self.canvas.picture.size()), "its script is too long")?;
        self.inflate(update.take(length)?, size)?;
        self.canvas.run(Reader::new(&self.script[..size]), update)?;
        self.in_step = true;
        Ok(())
    }

    fn inflate(&mut self, piece: &[u8], size: usize) -> Result<(), Error> {
        // The spare byte shows a script that is longer than it claims.
        let (mut input, mut output) =
            (InBuffer::around(piece), OutBuffer::around(at_least(&mut self.script, size + 1)));
        while input.pos() < piece.len() && output.pos() <= size {
            self.stream.decompress_stream(&mut output, &mut input).map_err(Error::zstd)?;
        }
        ensure(output.pos() == size, "its script is not of the stated size")
    }
}

/// The size that an update will give the picture, if it is a keyframe.
pub fn keyframe_size(update: &[u8]) -> Option<Size> {
    let mut update = Reader::new(update);
    update.byte().ok().filter(|flags| flags & KEYFRAME != 0)?;
    Some(Size::new(update.uint().ok()?, update.uint().ok()?))
}

/// What a script acts on.
struct Canvas {
    simd: Simd,
    picture: Picture,
    slots: Slots,
    photos: PhotoDecoder,
    video: Option<Box<dyn VideoDecoder + Send>>,
    changed: Vec<Rect>,
    work_left: usize,
}

impl Canvas {
    /// More rectangles than this are reported as the one around them.
    const MOST_CHANGED: usize = 4096;

    fn restart(&mut self, size: Size, slots: usize) -> Result<(), Error> {
        format::check_size(size)?;
        ensure(slots <= MOST_SLOTS, "too many cache slots")?;
        (self.picture, self.slots) = (Picture::new(size), Slots::new(slots));
        // A damaged JPEG leaves its decompressor unusable.
        self.photos = PhotoDecoder::new()?;
        self.changed.push(size.rect());
        Ok(())
    }

    fn run(&mut self, mut script: Reader<'_>, mut attachments: Reader<'_>) -> Result<(), Error> {
        let grid = Grid::new(self.picture.size());
        let whole = grid.size.rect();
        let mut had_video = false;
        self.work_left = format::most_work(grid);
        while !script.is_empty() {
            if self.changed.len() > Self::MOST_CHANGED {
                let bounds = self.changed.drain(..).fold(Rect::EMPTY, Rect::union);
                self.changed.push(bounds);
            }
            match script.byte()? {
                op::FILL => {
                    let rect = self.target(&mut script, whole)?;
                    self.picture.fill(rect, u32::from_be_bytes([0, script.byte()?, script.byte()?, script.byte()?]));
                }
                op::PIXELS => {
                    let rect = self.target(&mut script, whole)?;
                    let rows = script.take(3 * rect.area())?.chunks_exact(3 * rect.width as usize);
                    self.picture.rows_mut(rect).zip(rows).for_each(|(row, rgb)| self.simd.unpack_rgb(rgb, row));
                }
                op::MOVE => self.shift(&mut script)?,
                op::SAVE => {
                    let (slot, rect) = (script.slot(self.slots.count())?, script.rect(whole)?);
                    ensure(SLOT.rect().contains(rect.size().rect()), "a save is larger than its slot")?;
                    self.spend(SLOT.area())?;
                    self.slots.save(slot, self.picture.view().crop(rect));
                }
                op::RESTORE => {
                    let (slot, x, y) = (script.slot(self.slots.count())?, script.uint()?, script.uint()?);
                    let rect = self.target(&mut script, whole)?;
                    let part = Rect { x, y, ..rect };
                    ensure(SLOT.rect().contains(part), "a restore reads outside its slot")?;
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
                op::VIDEO => {
                    ensure(!std::mem::replace(&mut had_video, true), "two video frames")?;
                    self.video(&mut script, &mut attachments)?;
                }
                _ => return Err(Error::Damaged("unknown operation")),
            }
        }
        ensure(attachments.is_empty(), "bytes are left over")
    }

    fn spend(&mut self, pixels: usize) -> Result<(), Error> {
        self.work_left = self.work_left.checked_sub(pixels).ok_or(Error::Damaged("it paints too much"))?;
        Ok(())
    }

    /// Reads a rectangle that is about to be painted.
    fn target(&mut self, script: &mut Reader<'_>, inside: Rect) -> Result<Rect, Error> {
        let rect = script.rect(inside)?;
        self.spend(rect.area())?;
        self.changed.push(rect);
        Ok(rect)
    }

    fn shift(&mut self, script: &mut Reader<'_>) -> Result<(), Error> {
        let shift = Shift { dx: script.sint()?, dy: script.sint()? };
        let (count, first, whole) = (script.uint()? as usize, self.changed.len(), self.picture.size().rect());
        ensure(count <= MOST_MOVED_RECTS, "a move has too many rectangles")?;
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
        let (count, first) = (script.uint()? as usize, self.changed.len());
        ensure(count <= Grid::new(self.picture.size()).count(), "a video frame has too many rectangles")?;
        for _ in 0..count {
            self.target(script, area)?;
        }
        let video = self.video.as_mut().ok_or(Error::Damaged("it holds video, which was not asked for"))?;
        video.decode(frame, area.size(), data)?;
        self.changed[first..].iter().for_each(|&rect| video.paint(rect.within(area), &mut self.picture, rect));
        Ok(())
    }
}
