//! The two codings of a photograph: JPEG, and a lossless one of predicted colour planes.

use framewire_sys::{RGB, Simd, as_bytes, as_bytes_mut};
use turbojpeg::{Compressor, Decompressor, Image, PixelFormat, Subsamp};
use zstd_safe::{CCtx, CParameter, DCtx};

use crate::{
    compress::{Flush, compress},
    error::{Error, ensure},
    geometry::Rect,
    picture::{Picture, View},
};

/// From this JPEG quality up, chroma keeps its full resolution.
const MIN_FULL_CHROMA_QUALITY: u8 = 85;

/// In a smaller photograph, a third Huffman table costs more than it saves.
const MIN_AREA_FOR_THREE_TABLES: usize = 4096;

pub(crate) struct PhotoEncoder {
    jpeg: Compressor,
    zstd: CCtx<'static>,
    scratch: Vec<u8>,
    black: Vec<u32>,
}

impl PhotoEncoder {
    pub(crate) fn new() -> Result<Self, Error> {
        let mut zstd = CCtx::create();
        // Short matches in residuals cost more than their literals: leave the work to Huffman coding.
        for parameter in [CParameter::CompressionLevel(1), CParameter::MinMatch(7), CParameter::HashLog(6)] {
            zstd.set_parameter(parameter).map_err(Error::zstd)?;
        }
        Ok(Self { jpeg: Compressor::new()?, zstd, scratch: Vec::new(), black: Vec::new() })
    }

    pub(crate) fn lossy(&mut self, view: View<'_>, quality: u8, out: &mut Vec<u8>) -> Result<(), Error> {
        self.jpeg.set_quality(quality.clamp(1, 100).into())?;
        self.jpeg.set_subsamp(if quality >= MIN_FULL_CHROMA_QUALITY { Subsamp::None } else { Subsamp::Sub2x2 })?;
        let (pixels, stride) = view.raw();
        let width = view.size().width as usize;
        let height = view.size().height as usize;
        let buffer = grow_to(&mut self.scratch, self.jpeg.buf_len(width, height)?);
        let image = Image { pixels: as_bytes(pixels), width, pitch: stride * 4, height, format: PixelFormat::BGRX };
        let length = self.jpeg.compress_to_slice(image, buffer)?;
        out.extend_from_slice(&buffer[..length]);
        Ok(())
    }

    pub(crate) fn exact(&mut self, simd: Simd, view: View<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        let width = view.size().width as usize;
        let area = view.size().area();
        let (green, rest) = grow_to(&mut self.scratch, 3 * area).split_at_mut(area);
        let (red, blue) = rest.split_at_mut(area);
        let mut above = &*grow_to(&mut self.black, width);
        for (row, offset) in view.rows().zip((0..).step_by(width)) {
            simd.photo_residuals(
                &[0, row[0]],
                &[0, above[0]],
                &mut green[offset..],
                &mut red[offset..],
                &mut blue[offset..],
            );
            simd.photo_residuals(row, above, &mut green[offset + 1..], &mut red[offset + 1..], &mut blue[offset + 1..]);
            above = row;
        }
        // Each block has a Huffman table of its own.
        self.zstd.set_pledged_src_size(Some(3 * area as u64)).map_err(Error::zstd)?;
        compress(&mut self.zstd, green, Flush::Block, out)?;
        if area < MIN_AREA_FOR_THREE_TABLES {
            return compress(&mut self.zstd, rest, Flush::Frame, out);
        }
        let (red, blue) = rest.split_at(area);
        compress(&mut self.zstd, red, Flush::Block, out)?;
        compress(&mut self.zstd, blue, Flush::Frame, out)
    }
}

pub(crate) struct PhotoDecoder {
    jpeg: Decompressor,
    zstd: DCtx<'static>,
    joined: Vec<u8>,
    planes: Vec<u8>,
    above: Vec<u32>,
}

impl PhotoDecoder {
    pub(crate) fn new() -> Result<Self, Error> {
        Ok(Self {
            jpeg: Decompressor::new()?,
            zstd: DCtx::create(),
            joined: Vec::new(),
            planes: Vec::new(),
            above: Vec::new(),
        })
    }

    pub(crate) fn lossy(&mut self, parts: [&[u8]; 2], picture: &mut Picture, rect: Rect) -> Result<(), Error> {
        self.joined.clear();
        for part in parts {
            self.joined.extend_from_slice(part);
        }
        let data = &self.joined;
        let header = self.jpeg.read_header(data)?;
        let width = rect.width as usize;
        let height = rect.height as usize;
        ensure((header.width, header.height) == (width, height), "a JPEG is not of its rectangle's size")?;
        ensure(!header.is_progressive && !header.is_lossless, "a JPEG is not baseline")?;
        let (pixels, stride) = picture.raw_mut(rect);
        let image = Image { pixels: as_bytes_mut(pixels), width, pitch: stride * 4, height, format: PixelFormat::BGRX };
        Ok(self.jpeg.decompress(data, image)?)
    }

    pub(crate) fn exact(&mut self, data: &[u8], picture: &mut Picture, rect: Rect) -> Result<(), Error> {
        let width = rect.width as usize;
        let area = rect.area();
        let planes = grow_to(&mut self.planes, 3 * area);
        let length = self.zstd.decompress(planes, data).map_err(Error::zstd)?;
        ensure(length == 3 * area, "a photograph is not of its rectangle's size")?;
        let plane = |index: usize| planes[index * area..][..area].chunks_exact(width);
        let above = grow_to(&mut self.above, width);
        above.fill(0);
        for (row, ((green, red), blue)) in picture.rows_mut(rect).zip(plane(0).zip(plane(1)).zip(plane(2))) {
            // The running sum of a row's residuals is each pixel's difference from the one above.
            let mut difference = 0;
            for (above, ((&g, &r), &b)) in above.iter_mut().zip(green.iter().zip(red).zip(blue)) {
                difference = add_channels(difference, u32::from_be_bytes([0, r.wrapping_add(g), g, b.wrapping_add(g)]));
                *above = add_channels(*above, difference);
            }
            row.copy_from_slice(above);
        }
        Ok(())
    }
}

/// Adds each channel modulo 256.
fn add_channels(a: u32, b: u32) -> u32 {
    (((a & 0x7F_7F7F) + (b & 0x7F_7F7F)) ^ ((a ^ b) & 0x80_8080)) & RGB
}

/// The first `length` items of a buffer that only grows.
pub(crate) fn grow_to<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        // Fresh zeroed pages cost nothing until they are written, and the worst-case length is rarely used.
        *buffer = vec![T::default(); length + length / 2];
    }
    &mut buffer[..length]
}
