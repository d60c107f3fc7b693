//! Makes an H.264 stream state its true colours. Most hardware encoders omit or misstate the range and the matrix, and
//! browsers then guess.

use framewire_codec::Range;

const START_CODE: [u8; 3] = [0, 0, 1];
const NAL_IDR: u8 = 5;
const NAL_SPS: u8 = 7;
/// The profiles whose SPS has a chroma format, bit depths and scaling lists.
const HIGH_PROFILES: [u32; 4] = [100, 110, 122, 244];
const UNSPECIFIED_FORMAT: u32 = 5;
const EXTENDED_ASPECT_RATIO: u32 = 255;
/// BT.709 primaries, the sRGB transfer function, and the BT.601 matrix.
const COLOURS: [u32; 3] = [1, 13, 6];

/// Whether a decoder can start at this access unit. GStreamer also flags other intra frames as key frames.
pub(super) fn is_idr(unit: &[u8]) -> bool {
    let mut kinds = unit.windows(4).filter(|window| window[..3] == START_CODE).map(|window| window[3] & 0x1F);
    kinds.find(|kind| (1..=NAL_IDR).contains(kind)) == Some(NAL_IDR)
}

/// Appends an access unit in Annex B to `out`, with the colours rewritten in its SPS. `None` if that is malformed.
pub(super) fn append_with_colours(unit: &[u8], range: Range, out: &mut Vec<u8>) -> Option<()> {
    let is_sps = |window: &[u8]| window[..3] == START_CODE && window[3] & 0x1F == NAL_SPS;
    let start = unit.windows(4).position(is_sps)? + 4;
    let is_end = |window: &[u8]| window[..2] == [0, 0] && window[2] <= 1;
    let end = unit[start..].windows(3).position(is_end).map_or(unit.len(), |length| start + length);
    let rewritten = rewrite(&unescape(&unit[start..end]), range)?;
    out.extend_from_slice(&unit[..start]);
    escape(&rewritten, out);
    out.extend_from_slice(&unit[end..]);
    Some(())
}

/// Removes the emulation prevention bytes.
fn unescape(escaped: &[u8]) -> Vec<u8> {
    let is_prevention = |index: usize| escaped[..=index].ends_with(&[0, 0, 3]);
    (0..escaped.len()).filter(|&index| !is_prevention(index)).map(|index| escaped[index]).collect()
}

fn escape(payload: &[u8], out: &mut Vec<u8>) {
    for &byte in payload {
        if byte <= 3 && out.ends_with(&[0, 0]) {
            out.push(3);
        }
        out.push(byte);
    }
}

/// Reads fields, and copies each to the output.
struct Copier {
    input: std::vec::IntoIter<bool>,
    output: Vec<bool>,
}

impl Copier {
    fn skip(&mut self, bits: u32) -> Option<u32> {
        (0..bits).try_fold(0, |value, _| Some(value << 1 | u32::from(self.input.next()?)))
    }

    fn write(&mut self, bits: u32, value: u32) {
        self.output.extend((0..bits).rev().map(|bit| value >> bit & 1 != 0));
    }

    fn write_exp_golomb(&mut self, value: u32) {
        self.write(2 * (value + 1).ilog2() + 1, value + 1);
    }

    fn bits(&mut self, bits: u32) -> Option<u32> {
        let value = self.skip(bits)?;
        self.write(bits, value);
        Some(value)
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.bits(1)? == 1)
    }

    fn exp_golomb(&mut self) -> Option<u32> {
        for zeros in 0..32 {
            if self.flag()? {
                return Some((1 << zeros) - 1 + self.bits(zeros)?);
            }
        }
        None
    }

    fn exp_golombs(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.exp_golomb().map(drop))
    }

    fn scaling_list(&mut self, length: u32) -> Option<()> {
        let mut scale = 8u8;
        for _ in 0..length {
            let code = self.exp_golomb()?;
            let step = code.div_ceil(2) as u8;
            scale = if code % 2 == 1 { scale.wrapping_add(step) } else { scale.wrapping_sub(step) };
            if scale == 0 {
                break;
            }
        }
        Some(())
    }

    /// Copies an SPS as far as its VUI, and returns the number of reference frames. H.264 section 7.3.2.1.1.
    fn sequence_parameters(&mut self) -> Option<u32> {
        let profile = self.bits(8)?;
        // The constraints, the level and the id.
        self.bits(16)?;
        self.exp_golomb()?;
        if HIGH_PROFILES.contains(&profile) {
            let is_444 = self.exp_golomb()? == 3;
            // Separate planes, the bit depths and the lossless mode.
            self.bits(is_444.into())?;
            self.exp_golombs(2)?;
            self.flag()?;
            if self.flag()? {
                for list in 0..if is_444 { 12 } else { 8 } {
                    if self.flag()? {
                        self.scaling_list(if list < 6 { 16 } else { 64 })?;
                    }
                }
            }
        }
        // The length of a frame number, and how pictures are ordered.
        self.exp_golomb()?;
        match self.exp_golomb()? {
            0 => self.exp_golombs(1)?,
            1 => {
                self.flag()?;
                self.exp_golombs(2)?;
                let cycle = self.exp_golomb()?;
                self.exp_golombs(cycle)?;
            }
            _ => {}
        }
        let references = self.exp_golomb().filter(|&references| references <= 16)?;
        // Gaps in frame numbers, the size, interlacing, direct inference and cropping.
        self.flag()?;
        self.exp_golombs(2)?;
        let is_progressive = self.flag()?;
        self.bits(if is_progressive { 1 } else { 2 })?;
        if self.flag()? {
            self.exp_golombs(4)?;
        }
        Some(references)
    }

    /// Copies a VUI as far as its colours, and drops those. H.264 section E.1.1.
    fn up_to_colours(&mut self) -> Option<()> {
        if self.flag()? && self.bits(8)? == EXTENDED_ASPECT_RATIO {
            self.bits(32)?;
        }
        // Overscan.
        if self.flag()? {
            self.flag()?;
        }
        if self.skip(1)? == 1 && self.skip(5)? & 1 == 1 {
            self.skip(24)?;
        }
        Some(())
    }

    fn write_colours(&mut self, range: Range) {
        self.write(1, 1);
        self.write(3, UNSPECIFIED_FORMAT);
        self.write(1, (range == Range::Full).into());
        self.write(1, 1);
        for code in COLOURS {
            self.write(8, code);
        }
    }

    /// Ends a new VUI. It says that frames are not reordered, without which a decoder may hold some back.
    fn write_restrictions(&mut self, references: u32) {
        // No chroma position, timing, buffer models or picture structure. Restrictions follow, and vectors may leave
        // the picture.
        self.write(7, 0b11);
        // No limit on bytes, on bits or on a vector's length, and no reordering.
        for value in [0, 0, 15, 15, 0, references] {
            self.write_exp_golomb(value);
        }
    }
}

fn rewrite(payload: &[u8], range: Range) -> Option<Vec<u8>> {
    let mut bits: Vec<_> = payload.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 != 0)).collect();
    let stop_bit = bits.iter().rposition(|&bit| bit)?;
    bits.truncate(stop_bit);
    let mut copier = Copier { input: bits.into_iter(), output: Vec::new() };
    let references = copier.sequence_parameters()?;
    let has_vui = copier.skip(1)? == 1;
    copier.write(1, 1);
    if has_vui {
        copier.up_to_colours()?;
        copier.write_colours(range);
    } else {
        // No aspect ratio and no overscan.
        copier.write(2, 0);
        copier.write_colours(range);
        copier.write_restrictions(references);
    }
    let Copier { input, mut output } = copier;
    output.extend(input.chain([true]));
    let byte = |bits: &[bool]| bits.iter().zip((0..8).rev()).map(|(&bit, shift)| u8::from(bit) << shift).sum();
    Some(output.chunks(8).map(byte).collect())
}

#[cfg(test)]
mod tests {
    use gstreamer::{self as gst, prelude::*};
    use gstreamer_app::AppSink;
    use gstreamer_video::{VideoColorMatrix, VideoColorRange, VideoColorimetry};

    use super::*;
    use crate::video::gst::{
        pipeline::{self, Pipeline},
        table::coded_caps,
    };

    fn key_frame(encoder: &str) -> Vec<u8> {
        gst::init().unwrap();
        let source = "videotestsrc num-buffers=1 ! video/x-raw,width=322,height=242,colorimetry=bt709";
        let description = format!("{source},{encoder} ! appsink name=out caps=video/x-h264,stream-format=byte-stream");
        let pipeline = gst::parse::launch(&description).unwrap().downcast::<gst::Pipeline>().unwrap();
        pipeline.set_state(gst::State::Playing).unwrap();
        let sample = pipeline.by_name("out").unwrap().downcast::<AppSink>().unwrap().pull_sample().unwrap();
        pipeline.set_state(gst::State::Null).unwrap();
        sample.buffer().unwrap().map_readable().unwrap().to_vec()
    }

    #[test]
    fn another_parser_reads_the_new_colours_and_the_old_size() {
        for encoder in [
            "format=I420 ! openh264enc",
            "format=I420,pixel-aspect-ratio=17/13 ! x264enc tune=zerolatency",
            "format=Y444 ! x264enc option-string=cqm=jvt:overscan=show",
        ] {
            let original = key_frame(encoder);
            for (range, expected) in
                [(Range::Full, VideoColorRange::Range0_255), (Range::Limited, VideoColorRange::Range16_235)]
            {
                let mut unit = Vec::new();
                append_with_colours(&original, range, &mut unit).unwrap();
                let caps = coded_caps(framewire_codec::VideoCodec::H264);
                let mut parser =
                    Pipeline::start(Some(&caps), &[pipeline::element("h264parse", "").unwrap()], &caps).unwrap();
                let parsed = parser.process(gst::Buffer::from_slice(unit)).unwrap().unwrap();
                let fields = parsed.caps().unwrap().structure(0).unwrap();
                let colours: VideoColorimetry = fields.get::<&str>("colorimetry").unwrap().parse().unwrap();
                assert_eq!((colours.range(), colours.matrix()), (expected, VideoColorMatrix::Bt601), "{encoder}");
                assert_eq!((fields.get("width"), fields.get("height")), (Ok(322), Ok(242)), "{encoder}");
            }
        }
    }

    #[test]
    fn a_damaged_sps_never_panics() {
        let original = key_frame("format=I420 ! x264enc tune=zerolatency");
        let mut rng = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..2000 {
            let mut unit = original[..rng.usize(..60)].to_vec();
            for byte in unit.iter_mut().skip(11).filter(|_| rng.u8(..8) == 0) {
                *byte ^= 0x55;
            }
            refused += usize::from(append_with_colours(&unit, Range::Full, &mut Vec::new()).is_none());
        }
        assert!((1..2000).contains(&refused));
    }
}
