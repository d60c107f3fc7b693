//! Estimates what a picture would lose if its chroma, or all of it, were coded at half size.

use framewire_codec::View;

/// One pair of rows in this many is sampled.
const SAMPLE_STEP: usize = 19;

fn rgb(pixel: u32) -> [i32; 3] {
    let [_, r, g, b] = pixel.to_be_bytes().map(i32::from);
    [r, g, b]
}

/// The mean square error, over R, G and B, that halving the picture's chroma would cause.
pub(super) fn subsampling_error(picture: View<'_>) -> f32 {
    // Each channel less the luma, times 8.
    let chroma = |pixel: u32| {
        let [r, g, b] = rgb(pixel);
        [r, g, b].map(|channel| 8 * channel - (2 * r + 5 * g + b))
    };
    let mut squares = 0;
    let mut count = 0;
    for y in (1..picture.size().height).step_by(2 * SAMPLE_STEP) {
        for (upper, lower) in picture.row(y - 1).as_chunks::<2>().0.iter().zip(picture.row(y).as_chunks::<2>().0) {
            let square = [upper[0], upper[1], lower[0], lower[1]].map(chroma);
            for channel in 0..3 {
                let mean = square.iter().map(|pixel| pixel[channel]).sum::<i32>() / 4;
                squares += u64::from((square[0][channel] - mean).unsigned_abs().pow(2));
                count += 64;
            }
        }
    }
    squares as f32 / count.max(1u64) as f32
}

/// The mean square error, over R, G and B, of interpolating the picture from its pixels at even coordinates. Flat parts
/// are left out, or a page with little text would pass for a soft picture.
pub(super) fn halving_error(picture: View<'_>) -> f32 {
    let mut squares = 0;
    let mut count = 0;
    for y in (2..picture.size().height).step_by(2 * SAMPLE_STEP) {
        let [upper, middle, lower] = [y - 2, y - 1, y].map(|y| picture.row(y));
        for x in (2..upper.len()).step_by(6) {
            let corners = [upper[x - 2], upper[x], lower[x - 2], lower[x]].map(rgb);
            let [top, left, centre] = [upper[x - 1], middle[x - 2], middle[x - 1]].map(rgb);
            if corners == [centre; 4] && [top, left] == [centre; 2] {
                continue;
            }
            for channel in 0..3 {
                let [a, b, c, d] = corners.map(|corner| corner[channel]);
                // Each error times 4.
                let errors = [
                    4 * top[channel] - 2 * (a + b),
                    4 * left[channel] - 2 * (a + c),
                    4 * centre[channel] - (a + b + c + d),
                ];
                squares += errors.iter().map(|error| error.pow(2) as u64).sum::<u64>();
                count += 4 * 16;
            }
        }
    }
    squares as f32 / count.max(1u64) as f32
}

#[cfg(test)]
mod tests {
    use framewire_codec::{Picture, Rect, Size};

    use super::*;

    #[test]
    fn a_gradient_can_be_halved_but_a_blank_page_with_one_stroke_cannot() {
        let size = Size::new(1000, 600);
        let mut picture = Picture::new(size);
        for (row, y) in picture.rows_mut(size.rect()).zip(0..) {
            for (pixel, x) in row.iter_mut().zip(0..) {
                *pixel = (x / 4) << 16 | (y / 3) << 8;
            }
        }
        assert!(halving_error(picture.view()) < 1.0 && subsampling_error(picture.view()) < 1.0);
        picture.fill(size.rect(), 0xFF_FFFF);
        picture.fill(Rect::new(499, 100, 1, 50), 0);
        assert!(halving_error(picture.view()) > 1000.0);
    }
}
