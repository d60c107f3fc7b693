//! Lossy filters whose output zstd compresses well. The result is ordinary pixels, so the decoder needs nothing new.

/// The distance between the shades that the edges of glyphs keep.
fn shade_step(quality: u8) -> u16 {
    match quality {
        85.. => 17,
        65.. => 51,
        _ => 85,
    }
}

/// Quantises a pixel at the edge of a glyph. Runs of one colour and gentle gradients are unchanged, so backgrounds still
/// match the fills beside them.
fn quantize_edge(before: [u8; 3], pixel: [u8; 3], after: [u8; 3], step: u16) -> [u8; 3] {
    let is_edge = u16::from(pixel[1].abs_diff(before[1]).max(pixel[1].abs_diff(after[1]))) > step / 2;
    if !is_edge || pixel == before || pixel == after {
        return pixel;
    }
    // The same step for each channel changes the brightness and keeps the hue.
    let change = ((u16::from(pixel[1]) + step / 2) / step * step) as i16 - i16::from(pixel[1]);
    pixel.map(|channel| ((i16::from(channel) + change).clamp(0, 255) as u8 / 16) * 17)
}

/// Quantises the edges of glyphs in a row of packed RGB.
pub(super) fn quantize_row(row: &mut [u8], quality: u8) {
    let (pixels, _) = row.as_chunks_mut::<3>();
    let Some(&(mut left)) = pixels.first() else { return };
    for index in 1..pixels.len().saturating_sub(1) {
        let pixel = pixels[index];
        pixels[index] = quantize_edge(left, pixel, pixels[index + 1], shade_step(quality));
        left = pixel;
    }
}

/// Quantises the edges of glyphs in a column that has `background` above and below it.
pub(super) fn quantize_column(column: &mut [u32], background: u32, quality: u8) {
    let rgb = |pixel: u32| [(pixel >> 16) as u8, (pixel >> 8) as u8, pixel as u8];
    let mut above = background;
    for index in 0..column.len() {
        let pixel = column[index];
        if pixel != background {
            let below = column.get(index + 1).copied().unwrap_or(background);
            let [r, g, b] = quantize_edge(rgb(above), rgb(pixel), rgb(below), shade_step(quality));
            column[index] = u32::from_be_bytes([0, r, g, b]);
        }
        above = pixel;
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
