//! Converts the systems' cursor images to RGBA with straight alpha.

pub fn unpremultiply([red, green, blue, alpha]: [u8; 4]) -> [u8; 4] {
    let channel = |value: u8| (u32::from(value) * 255 / u32::from(alpha.max(1))).min(255) as u8;
    [channel(red), channel(green), channel(blue), alpha]
}

/// Recovers RGBA from a cursor drawn on black and on white, which works for every kind of Windows cursor.
///
/// Pixels that invert the screen, as in the text cursor, become black with a white outline, to show on any background.
pub fn from_backgrounds(on_black: &[u32], on_white: &[u32], width: usize) -> Vec<u8> {
    let green = |pixel: u32| (pixel >> 8) as u8;
    let inverts = |index: usize| {
        on_black.get(index).zip(on_white.get(index)).is_some_and(|(&dark, &light)| green(dark) > green(light))
    };
    let pixel = |(index, (&dark, &light)): (usize, (&u32, &u32))| {
        let [_, red, _, blue] = dark.to_be_bytes();
        let alpha = 255 - green(light).saturating_sub(green(dark));
        let column = index % width.max(1);
        let neighbours = [
            index.checked_sub(width),
            Some(index + width),
            (column > 0).then(|| index - 1),
            (column + 1 < width).then_some(index + 1),
        ];
        if inverts(index) {
            [0, 0, 0, 255]
        } else if alpha == 0 && neighbours.into_iter().flatten().any(inverts) {
            [255; 4]
        } else {
            unpremultiply([red, green(dark), blue, alpha])
        }
    };
    on_black.iter().zip(on_white).enumerate().flat_map(pixel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opaque_faint_clear_and_inverting_pixels_are_told_apart() {
        // Red, half-transparent blue, transparent, transparent beside an inverting pixel, and the inverting pixel.
        let on_black = [0xFF_0000, 0x00_0080, 0, 0, 0xFF_FFFF];
        let on_white = [0xFF_0000, 0x7F_7FFF, 0xFF_FFFF, 0xFF_FFFF, 0];
        let expected = [[255, 0, 0, 255], [0, 0, 255, 128], [0; 4], [255; 4], [0, 0, 0, 255]];
        assert_eq!(from_backgrounds(&on_black, &on_white, 5), expected.concat());
    }
}
