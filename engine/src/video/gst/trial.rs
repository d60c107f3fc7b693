//! Sends a known pattern through an encoder, and checks what comes out.

use std::time::{Duration, Instant};

use framewire_codec::{Picture, Range, Rect, Size, VideoDecoder, VideoFrame, View};

use super::{
    decode::{GstDecoder, can_decode},
    encode::{GstEncoder, Settings},
    table::EncoderSpec,
};
use crate::{Problem, video::unavailable};

const STARTUP_SIZE: Size = Size::new(640, 360);
/// A wrong range shifts the first two by 16 or more, and a wrong matrix the others by about 20.
const SWATCHES: [u32; 5] = [0x00_0000, 0xFF_FFFF, 0xC0_2020, 0x20_C020, 0x20_20C0];
const SWATCH_SIDE: u32 = 48;
/// Quantisation alone reaches 10.
const MAX_COLOUR_ERROR: u32 = 12;
/// The pattern moves for this many frames, and then starts again.
const PATTERN_FRAMES: u32 = 32;
const MAX_DROPPED_FRAMES: u32 = 3;

pub(super) struct Trial {
    encoder: GstEncoder,
    /// `None` if nothing is to be decoded.
    decoder: Option<GstDecoder>,
    background: Picture,
    picture: Picture,
    frames: u32,
}

/// One frame that came out.
pub(super) struct Outcome {
    pub(super) frame: VideoFrame,
    pub(super) bytes: usize,
    pub(super) time: Duration,
}

fn swatch(index: usize, size: Size) -> Rect {
    // At the bottom right, where a frame of the wrong size shows too.
    let x = size.width.saturating_sub(SWATCH_SIDE * (index as u32 + 1));
    Rect::new(x, size.height.saturating_sub(SWATCH_SIDE), SWATCH_SIDE, SWATCH_SIDE).intersection(size.rect())
}

fn mean_colour(view: View<'_>) -> [u32; 3] {
    let sum = |shift: u32| view.rows().flatten().map(|pixel| pixel >> shift & 0xFF).sum::<u32>();
    [16, 8, 0].map(|shift| sum(shift) / view.size().area().max(1) as u32)
}

impl Trial {
    pub(super) fn start(spec: &EncoderSpec, size: Size, range: Range, decodes: bool) -> Result<Self, String> {
        let mut background = Picture::new(Size::new(size.width + 3 * PATTERN_FRAMES, size.height + PATTERN_FRAMES));
        for (y, row) in background.rows_mut(background.size().rect()).enumerate() {
            for (pixel, x) in row.iter_mut().zip(0..) {
                *pixel = ((x / 5 + y / 3) % 256 * 0x01_0100 + (x ^ y) / 2 % 256) as u32;
            }
        }
        let settings = Settings {
            size,
            is_half_size: false,
            range,
            has_full_chroma: false,
            has_wide_search: false,
            link: u32::MAX,
            needs_rate_control: false,
        };
        Ok(Self {
            encoder: GstEncoder::start(spec, settings, &[])?,
            decoder: (decodes && can_decode(spec.codec)).then(GstDecoder::default),
            background,
            picture: Picture::new(size),
            frames: 0,
        })
    }

    /// Encodes frames until one comes out, which must be before the next goes in: a frame held back adds delay.
    pub(super) fn next_frame(&mut self) -> Result<Outcome, String> {
        let size = self.picture.size();
        for _ in 0..=MAX_DROPPED_FRAMES {
            let step = self.frames % PATTERN_FRAMES;
            self.frames += 1;
            self.picture.paste(self.background.view().crop(Rect { x: 3 * step, y: step, ..size.rect() }), 0, 0);
            for (index, colour) in SWATCHES.into_iter().enumerate() {
                self.picture.fill(swatch(index, size), colour);
            }
            let start = Instant::now();
            let mut coded = Vec::new();
            self.encoder.update(self.picture.view(), size.rect())?;
            let frame = self.encoder.encode(&mut coded)?;
            if self.encoder.is_broken {
                return Err("it gave no key frame when one was due".into());
            }
            let Some(frame) = frame else { continue };
            let time = start.elapsed();
            if let Some(decoder) = &mut self.decoder {
                decoder.decode(frame, size, &coded).map_err(|error| error.to_string())?;
            }
            return Ok(Outcome { frame, bytes: coded.len(), time });
        }
        Err("it drops every frame".into())
    }

    /// Compares the swatches of the last frame with what went in. Without a decoder there is nothing to compare.
    pub(super) fn check_colours(&mut self) -> Result<(), String> {
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let size = self.picture.size();
        let mut decoded = Picture::new(size);
        decoder.paint(size.rect(), &mut decoded, size.rect());
        for index in 0..SWATCHES.len() {
            let Rect { x, y, width, height } = swatch(index, size);
            let middle = Rect::new(x + width / 4, y + height / 4, width / 2, height / 2);
            let [sent, seen] = [&self.picture, &decoded].map(|picture| mean_colour(picture.view().crop(middle)));
            if sent.iter().zip(seen).any(|(sent, seen)| sent.abs_diff(seen) > MAX_COLOUR_ERROR) {
                return Err(format!("it turns the colour {sent:?} into {seen:?}"));
            }
        }
        Ok(())
    }

    pub(super) fn encoder(&mut self) -> &mut GstEncoder {
        &mut self.encoder
    }
}

pub(super) fn check_installed(spec: &EncoderSpec) -> Result<(), Problem> {
    if spec.is_installed() {
        return Ok(());
    }
    Err(unavailable(format!("GStreamer has no element {:?}.", spec.element), spec.install_hint))
}

/// Returns the median time for a frame.
pub(super) fn time_frames(spec: &EncoderSpec, size: Size, frames: u32) -> Result<Duration, Problem> {
    check_installed(spec)?;
    let run = || {
        // The software encoders are the same everywhere, and a decoder would cost every node its memory.
        let mut trial = Trial::start(spec, size, Range::Full, spec.family != "software")?;
        let mut times = (0..frames).map(|_| Ok(trial.next_frame()?.time)).collect::<Result<Vec<_>, String>>()?;
        trial.check_colours()?;
        times.sort();
        Ok(times[times.len() / 2])
    };
    run().map_err(|cause: String| spec.failure(&cause))
}

/// The test that an encoder must pass before a node uses it.
pub(super) fn check_at_startup(spec: &EncoderSpec) -> Result<(), Problem> {
    time_frames(spec, STARTUP_SIZE, 3).map(drop)
}
