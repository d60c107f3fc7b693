//! Converts between the codec's pixels and GStreamer's frames.

use framewire_codec::{Picture, Range, Rect, View};
use framewire_sys::Simd;
use gstreamer::BufferRef;
use gstreamer_video::{VideoFormat, VideoFrameExt, VideoFrameRef};

/// Holds the scratch rows of a conversion.
#[derive(Default)]
pub(super) struct Converter {
    cb: Vec<u8>,
    cr: Vec<u8>,
}

impl Converter {
    /// Converts `part` of `picture` into an I420, NV12 or Y444 frame. The frame has the picture's size rounded up to even,
    /// and repeats the last column and row.
    pub(super) fn write(
        &mut self,
        picture: View<'_>,
        part: Rect,
        range: Range,
        frame: &mut VideoFrameRef<&mut BufferRef>,
    ) {
        let simd = Simd::best();
        let format = frame.format();
        let left = part.x as usize / 2 * 2;
        let right = part.right().next_multiple_of(2).min(picture.size().width) as usize;
        let width = right - left;
        let half = width.div_ceil(2);
        let stride = |plane: usize| frame.plane_stride().get(plane).map_or(0, |&stride| stride as usize);
        let strides = [stride(0), stride(1), stride(2)];
        let [luma, first, second, _] = frame.planes_data_mut();
        self.cb.resize(half, 0);
        self.cr.resize(half, 0);
        for pair in part.y as usize / 2..part.bottom().div_ceil(2) as usize {
            let rows =
                [0, 1].map(|row| &picture.row((2 * pair as u32 + row).min(picture.size().height - 1))[left..right]);
            for (row, y) in rows.into_iter().zip(2 * pair..) {
                let luma = &mut luma[y * strides[0] + left..][..2 * half];
                simd.luma(row, luma, range);
                luma[2 * half - 1] = luma[width - 1];
                if format == VideoFormat::Y444 {
                    let cb = &mut first[y * strides[1] + left..][..2 * half];
                    let cr = &mut second[y * strides[2] + left..][..2 * half];
                    simd.full_chroma(row, cb, cr, range);
                    (cb[2 * half - 1], cr[2 * half - 1]) = (cb[width - 1], cr[width - 1]);
                }
            }
            if format == VideoFormat::I420 {
                let cb = &mut first[pair * strides[1] + left / 2..][..half];
                half_chroma(simd, rows, cb, &mut second[pair * strides[2] + left / 2..][..half], range);
            } else if format == VideoFormat::Nv12 {
                half_chroma(simd, rows, &mut self.cb, &mut self.cr, range);
                let samples = self.cb.iter().zip(&self.cr);
                for (both, (&cb, &cr)) in first[pair * strides[1] + left..].as_chunks_mut().0.iter_mut().zip(samples) {
                    *both = [cb, cr];
                }
            }
        }
    }

    /// Paints `part` of an I420 or Y444 frame, which contains it, at `target`.
    pub(super) fn read(
        &mut self,
        frame: &VideoFrameRef<&BufferRef>,
        range: Range,
        part: Rect,
        picture: &mut Picture,
        target: Rect,
    ) {
        let simd = Simd::best();
        let planes = frame.planes_data();
        let columns = frame.width().div_ceil(2) as usize;
        let last_row = frame.height().div_ceil(2) as usize - 1;
        let row = |plane: usize, y: usize| &planes[plane][y * frame.plane_stride()[plane] as usize..];
        if frame.format() == VideoFormat::Y444 {
            for (pixels, y) in picture.rows_mut(target).zip(part.y as usize..) {
                let [luma, cb, cr] = [0, 1, 2].map(|plane| &row(plane, y)[part.x as usize..]);
                simd.from_ycbcr(luma, cb, cr, pixels, range);
            }
            return;
        }
        // One more sample each side, for the blend.
        let span = (part.x as usize / 2).saturating_sub(1)..(part.right() as usize / 2 + 1).min(columns);
        self.cb.resize(2 * span.len(), 0);
        self.cr.resize(2 * span.len(), 0);
        for (pixels, y) in picture.rows_mut(target).zip(part.y as usize..) {
            let far = if y % 2 == 0 { (y / 2).saturating_sub(1) } else { (y / 2 + 1).min(last_row) };
            simd.widen_chroma(&row(1, y / 2)[span.clone()], &row(1, far)[span.clone()], &mut self.cb);
            simd.widen_chroma(&row(2, y / 2)[span.clone()], &row(2, far)[span.clone()], &mut self.cr);
            let skip = part.x as usize - 2 * span.start;
            simd.from_ycbcr(&row(0, y)[part.x as usize..], &self.cb[skip..], &self.cr[skip..], pixels, range);
        }
    }
}

/// The chroma of two rows, repeating the last column if their length is odd.
fn half_chroma(simd: Simd, rows: [&[u32]; 2], cb: &mut [u8], cr: &mut [u8], range: Range) {
    let width = rows[0].len();
    simd.chroma(rows[0], rows[1], cb, cr, range);
    if width % 2 == 1 {
        let [upper, lower] = rows.map(|row| [row[width - 1]; 2]);
        simd.chroma(&upper, &lower, &mut cb[width / 2..], &mut cr[width / 2..], range);
    }
}
