//! The systems' images of the pointer, as straight RGBA.

pub fn straight([red, green, blue, alpha]: [u8; 4]) -> [u8; 4] {
    let channel = |value: u8| (u32::from(value) * 255 / u32::from(alpha.max(1))).min(255) as u8;
    [channel(red), channel(green), channel(blue), alpha]
}

/// From the pointer drawn on black and on white, which serves for each of Windows's kinds of cursor.
///
/// What inverts the screen, as the text cursor does, becomes black with a white edge, to show on any background.
pub fn from_backgrounds(on_black: &[u32], on_white: &[u32], width: usize) -> Vec<u8> {
    let green = |pixel: u32| (pixel >> 8) as u8;
    let inverts =
        |at: usize| on_black.get(at).zip(on_white.get(at)).is_some_and(|(&dark, &light)| green(dark) > green(light));
    let pixel = |(at, (&dark, &light)): (usize, (&u32, &u32))| {
        let ([_, red, _, blue], alpha) = (dark.to_be_bytes(), 255 - green(light).saturating_sub(green(dark)));
        let column = at % width.max(1);
        let sides = [
            at.checked_sub(width),
            Some(at + width),
            (column > 0).then(|| at - 1),
            (column + 1 < width).then_some(at + 1),
        ];
        match alpha {
            _ if inverts(at) => [0, 0, 0, 255],
            0 if sides.into_iter().flatten().any(inverts) => [255; 4],
            _ => straight([red, green(dark), blue, alpha]),
        }
    };
    on_black.iter().zip(on_white).enumerate().flat_map(pixel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opaque_faint_clear_and_inverting_pixels_are_told_apart() {
        // Red, half-clear blue, clear, clear beside an inverting one, and that.
        let on_black = [0xFF_0000, 0x00_0080, 0, 0, 0xFF_FFFF];
        let on_white = [0xFF_0000, 0x7F_7FFF, 0xFF_FFFF, 0xFF_FFFF, 0];
        let expected = [[255, 0, 0, 255], [0, 0, 255, 128], [0; 4], [255; 4], [0, 0, 0, 255]];
        assert_eq!(from_backgrounds(&on_black, &on_white, 5), expected.concat());
    }
}
