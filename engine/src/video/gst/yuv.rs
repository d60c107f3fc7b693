//! Converts between the codec's pixels and GStreamer's 4:2:0 frames.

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
    /// Fills an I420 or NV12 frame, of `picture`'s size rounded up to even, repeating the last column and row.
    pub(super) fn write(&mut self, picture: View<'_>, range: Range, frame: &mut VideoFrameRef<&mut BufferRef>) {
        let simd = Simd::best();
        let is_nv12 = frame.format() == VideoFormat::Nv12;
        let width = picture.size().width as usize;
        let last_row = picture.size().height - 1;
        let half = width.div_ceil(2);
        let stride = |plane: usize| frame.plane_stride().get(plane).map_or(0, |&stride| stride as usize);
        let strides = [stride(0), stride(1), stride(2)];
        let [luma, first, second, _] = frame.planes_data_mut();
        self.cb.resize(half, 0);
        self.cr.resize(half, 0);
        for pair in 0..=last_row as usize / 2 {
            let rows = [0, 1].map(|row| picture.row((2 * pair as u32 + row).min(last_row)));
            for (index, row) in rows.into_iter().enumerate() {
                let luma = &mut luma[(2 * pair + index) * strides[0]..][..2 * half];
                simd.luma(row, luma, range);
                luma[2 * half - 1] = luma[width - 1];
            }
            simd.chroma(rows[0], rows[1], &mut self.cb, &mut self.cr, range);
            if width % 2 == 1 {
                let [upper, lower] = rows.map(|row| [row[width - 1]; 2]);
                simd.chroma(&upper, &lower, &mut self.cb[half - 1..], &mut self.cr[half - 1..], range);
            }
            let first = &mut first[pair * strides[1]..];
            if is_nv12 {
                let samples = self.cb.iter().zip(&self.cr);
                for (both, (&cb, &cr)) in first.as_chunks_mut().0.iter_mut().zip(samples) {
                    *both = [cb, cr];
                }
            } else {
                first[..half].copy_from_slice(&self.cb);
                second[pair * strides[2]..][..half].copy_from_slice(&self.cr);
            }
        }
    }

    /// Paints `part` of an I420 frame, which contains it, at `target`.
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
