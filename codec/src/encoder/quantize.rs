//! Lossy filters whose output zstd compresses well. The result is ordinary pixels, so the decoder needs nothing new.

/// Quantises the shades at the edges of glyphs in a row of packed RGB. Runs of one colour and gentle gradients are
/// unchanged, so backgrounds still match the fills beside them.
pub(super) fn quantize_edges(row: &mut [u8], quality: u8) {
    let step: u16 = match quality {
        85.. => 17,
        65.. => 51,
        _ => 85,
    };
    let (pixels, _) = row.as_chunks_mut::<3>();
    let Some(&(mut left)) = pixels.first() else { return };
    for index in 1..pixels.len().saturating_sub(1) {
        let pixel = pixels[index];
        let right = pixels[index + 1];
        let is_edge = u16::from(pixel[1].abs_diff(left[1]).max(pixel[1].abs_diff(right[1]))) > step / 2;
        if is_edge && pixel != left && pixel != right {
            // The same step for each channel changes the brightness and keeps the hue.
            let change = ((u16::from(pixel[1]) + step / 2) / step * step) as i16 - i16::from(pixel[1]);
            pixels[index] = pixel.map(|channel| ((i16::from(channel) + change).clamp(0, 255) as u8 / 16) * 17);
        }
        left = pixel;
    }
}

/// Gives each square of `side` pixels one colour. `rgb` holds packed rows of `width` pixels.
pub(super) fn mosaic(rgb: &mut [u8], width: usize, side: usize) {
    for band in rgb.as_chunks_mut::<3>().0.chunks_mut(width * side) {
        for left in (0..width).step_by(side) {
            let columns = left..width.min(left + side);
            let block = || band.chunks(width).flat_map(|row| &row[columns.clone()]);
            let sums = block()
                .fold([0; 3], |sums, pixel| [0, 1, 2].map(|channel| sums[channel] + usize::from(pixel[channel])));
            // A flat square keeps its exact colour, to match the fills beside it.
            if block().any(|pixel| *pixel != band[left]) {
                let colour = sums.map(|sum| ((sum / (columns.len() * band.len() / width) + 8) / 17 * 17) as u8);
                for row in band.chunks_mut(width) {
                    row[columns.clone()].fill(colour);
                }
            }
        }
    }
}
