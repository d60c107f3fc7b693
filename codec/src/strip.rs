//! The Strip operation: a small part of a photograph, exact and range coded.
//!
//! The model learns from update to update, so a strip carries no tables. It takes a third fewer bytes than Photo, and
//! about ten times as long.

use crate::{
    error::Error,
    geometry::Rect,
    picture::{Picture, View},
    range_coder::{BitCoder, Probability, RangeDecoder, RangeEncoder},
};

/// The limit on the pixels of all the strips in one update, which take about a millisecond.
pub(crate) const MAX_STRIP_AREA: usize = 1 << 14;

/// The classes of the residuals to the left and above, and of the same pixel's residual in the plane before.
const NEIGHBOUR_CLASSES: usize = 8;
const PLANE_CLASSES: usize = 3;
/// A residual's magnitude has at most this many bits after its leading one.
const MAX_EXPONENT: usize = 7;

/// One plane of one pixel.
#[derive(Clone, Copy, Default)]
struct Sample {
    value: i16,
    residual: i16,
}

#[derive(Clone, Copy)]
struct Context {
    is_nonzero: Probability,
    exponent: [Probability; MAX_EXPONENT],
    /// By exponent.
    mantissa: [Probability; MAX_EXPONENT],
    /// By the sign of the two neighbours' sum, and of the residual in the plane before.
    is_negative: [[Probability; 3]; 3],
}

impl Context {
    const NEW: Self = Self {
        is_nonzero: Probability::EVEN,
        exponent: [Probability::EVEN; MAX_EXPONENT],
        mantissa: [Probability::EVEN; MAX_EXPONENT],
        is_negative: [[Probability::EVEN; 3]; 3],
    };

    /// Codes a residual as a zero flag, a sign and an Exp-Golomb magnitude.
    #[inline(always)]
    fn code(&mut self, coder: &mut impl BitCoder, residual: i16, hints: [i16; 2]) -> i16 {
        if !coder.code(&mut self.is_nonzero, residual != 0) {
            return 0;
        }
        let [neighbours, plane] = hints.map(|hint| (hint.signum() + 1) as usize);
        let is_negative = coder.code(&mut self.is_negative[neighbours][plane], residual < 0);
        let mut exponent = 0;
        while exponent < MAX_EXPONENT && coder.code(&mut self.exponent[exponent], residual.abs() >> exponent > 1) {
            exponent += 1;
        }
        let mut magnitude = 1;
        for bit in (0..exponent).rev() {
            let is_set = coder.code(&mut self.mantissa[exponent - 1], residual.abs() >> bit & 1 != 0);
            magnitude = magnitude << 1 | i16::from(is_set);
        }
        if is_negative { -magnitude } else { magnitude }
    }
}

/// What the encoder and the decoder have both learnt since the zstd stream started.
pub(crate) struct StripModel {
    /// For G, R − G and B − G.
    contexts: Box<[[[Context; PLANE_CLASSES]; NEIGHBOUR_CLASSES]; 3]>,
    /// The current row up to the current pixel, and the row above from there on.
    row: Vec<[Sample; 3]>,
    above_left: [Sample; 3],
}

impl StripModel {
    pub(crate) fn new() -> Self {
        let contexts = Box::new([[[Context::NEW; PLANE_CLASSES]; NEIGHBOUR_CLASSES]; 3]);
        Self { contexts, row: Vec::with_capacity(MAX_STRIP_AREA), above_left: Default::default() }
    }

    pub(crate) fn clear(&mut self) {
        self.contexts.as_flattened_mut().as_flattened_mut().fill(Context::NEW);
    }

    pub(crate) fn encode(&mut self, view: View<'_>, out: &mut Vec<u8>) {
        let mut encoder = RangeEncoder::new(out);
        self.row.resize(view.size().width as usize, Default::default());
        for (y, row) in view.rows().enumerate() {
            for (x, &pixel) in row.iter().enumerate() {
                self.code_pixel(&mut encoder, x, y, pixel);
            }
        }
        encoder.finish();
    }

    pub(crate) fn decode(&mut self, data: &[u8], picture: &mut Picture, rect: Rect) -> Result<(), Error> {
        let mut decoder = RangeDecoder::new(data);
        self.row.resize(rect.width as usize, Default::default());
        for (y, row) in picture.rows_mut(rect).enumerate() {
            for (x, pixel) in row.iter_mut().enumerate() {
                *pixel = self.code_pixel(&mut decoder, x, y, 0);
            }
        }
        decoder.finish()
    }

    #[inline(always)]
    fn code_pixel(&mut self, coder: &mut impl BitCoder, x: usize, y: usize, pixel: u32) -> u32 {
        let [left, above, above_left] = match (x, y) {
            (0, 0) => Default::default(),
            (0, _) => [self.row[0]; 3],
            (_, 0) => [self.row[x - 1]; 3],
            _ => [self.row[x - 1], self.row[x], self.above_left],
        };
        self.above_left = above;
        let (mut coded, mut green, mut before) = (0, 0, 0i16);
        for (plane, shift) in [8, 16, 0].into_iter().enumerate() {
            let [left, above] = [left[plane], above[plane]];
            let gradient = left.value + above.value - above_left[plane].value;
            let predicted = green + gradient.clamp(left.value.min(above.value), left.value.max(above.value));
            let activity = left.residual.unsigned_abs() + above.residual.unsigned_abs();
            let neighbour_class = ((u16::BITS - activity.leading_zeros()) as usize).min(NEIGHBOUR_CLASSES - 1);
            let plane_class = usize::from(before.unsigned_abs()).min(PLANE_CLASSES - 1);
            let residual = ((pixel >> shift) as u8).wrapping_sub(predicted as u8) as i8;
            let context = &mut self.contexts[plane][neighbour_class][plane_class];
            let residual = context.code(coder, residual.into(), [left.residual + above.residual, before]);
            let channel = (predicted + residual) & 0xFF;
            self.row[x][plane] = Sample { value: channel - green, residual };
            coded |= (channel as u32) << shift;
            green = if plane == 0 { channel } else { green };
            before = residual;
        }
        coded
    }
}
