//! A binary range coder with adaptive probabilities.

use crate::error::{Error, ensure};

const PROBABILITY_BITS: u32 = 12;
/// A probability moves a 32nd of the way towards each bit.
const ADAPTATION_SHIFT: u32 = 5;
/// The bytes that fill the first range.
const FIRST_BYTES: usize = 3;
const FIRST_RANGE: u32 = 1 << (8 * FIRST_BYTES);
/// A range below this takes another byte. It then stays under 2^30, a small integer in JavaScript.
const MIN_RANGE: u32 = 1 << 22;

/// The probability that a bit is 0.
#[derive(Clone, Copy)]
pub(crate) struct Probability(u16);

impl Probability {
    pub(crate) const EVEN: Self = Self(1 << (PROBABILITY_BITS - 1));

    /// The part of `range` that stands for a 0.
    fn share_of(self, range: u32) -> u32 {
        (range >> PROBABILITY_BITS) * u32::from(self.0)
    }

    fn adapt(&mut self, bit: bool) {
        let to_zero = ((1 << PROBABILITY_BITS) - self.0) >> ADAPTATION_SHIFT;
        self.0 = if bit { self.0 - (self.0 >> ADAPTATION_SHIFT) } else { self.0 + to_zero };
    }
}

/// Either direction, so that a model is written once.
pub(crate) trait BitCoder {
    /// An encoder writes `bit` and returns it. A decoder ignores `bit`, and returns the one that it reads.
    fn code(&mut self, probability: &mut Probability, bit: bool) -> bool;
}

/// Its output, read as one big-endian number, is the low end of the range.
pub(crate) struct RangeEncoder<'a> {
    out: &'a mut Vec<u8>,
    /// What is yet to be added to the output.
    pending: u32,
    range: u32,
}

impl<'a> RangeEncoder<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>) -> Self {
        out.extend([0; FIRST_BYTES]);
        Self { out, pending: 0, range: FIRST_RANGE }
    }

    pub(crate) fn finish(mut self) {
        self.add_pending();
    }

    /// No carry passes the first byte, since the range only ever narrows.
    fn add_pending(&mut self) {
        for byte in self.out.iter_mut().rev() {
            if self.pending == 0 {
                break;
            }
            let sum = self.pending + u32::from(*byte);
            *byte = sum as u8;
            self.pending = sum >> 8;
        }
    }
}

impl BitCoder for RangeEncoder<'_> {
    #[inline]
    fn code(&mut self, probability: &mut Probability, bit: bool) -> bool {
        let share = probability.share_of(self.range);
        self.pending += if bit { share } else { 0 };
        self.range = if bit { self.range - share } else { share };
        probability.adapt(bit);
        // One byte is enough, since no probability is below 1 in 256.
        if self.range < MIN_RANGE {
            self.add_pending();
            self.out.push(0);
            self.range <<= 8;
        }
        bit
    }
}

pub(crate) struct RangeDecoder<'a> {
    bytes: &'a [u8],
    /// It may pass the end, which `finish` reports.
    position: usize,
    /// The input less the low end of the range.
    value: u32,
    range: u32,
}

impl<'a> RangeDecoder<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        let mut decoder = Self { bytes, position: 0, value: 0, range: FIRST_RANGE };
        for _ in 0..FIRST_BYTES {
            decoder.read_byte();
        }
        decoder
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        ensure(self.position == self.bytes.len(), "a strip is not of its stated length")
    }

    fn read_byte(&mut self) {
        self.value = self.value << 8 | u32::from(self.bytes.get(self.position).copied().unwrap_or(0));
        self.position += 1;
    }
}

impl BitCoder for RangeDecoder<'_> {
    #[inline]
    fn code(&mut self, probability: &mut Probability, _: bool) -> bool {
        let share = probability.share_of(self.range);
        let bit = self.value >= share;
        self.value -= if bit { share } else { 0 };
        self.range = if bit { self.range - share } else { share };
        probability.adapt(bit);
        if self.range < MIN_RANGE {
            self.read_byte();
            self.range <<= 8;
        }
        bit
    }
}
