//! Frames in a system's pixel format, and their conversion into a [`Picture`].

use framewire_codec::{Picture, Rect, Size};

use crate::Transform;

/// The order of a pixel's bytes.
#[derive(Clone, Copy, Debug)]
pub enum PixelLayout<'a> {
    Bgrx,
    Rgbx,
    Rgb,
    Bgr,
    /// Thirty-two bits, little-endian. The numbers are the shifts of the high eight bits of red, green and blue.
    Packed([u8; 3]),
    /// Sixteen bits, little-endian, with red in the high bits.
    Rgb565,
    /// Four half floats of linear light, as Windows delivers for an HDR monitor, with the tone map to apply.
    Half(&'a ToneMap),
}

impl PixelLayout<'_> {
    pub(crate) fn bytes_per_pixel(self) -> usize {
        match self {
            Self::Rgb565 => 2,
            Self::Rgb | Self::Bgr => 3,
            Self::Bgrx | Self::Rgbx | Self::Packed(_) => 4,
            Self::Half(_) => 8,
        }
    }
}

/// Borrowed pixel rows that cover one area of a monitor.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    bytes: &'a [u8],
    stride: usize,
    layout: PixelLayout<'a>,
    area: Rect,
    transform: Transform,
}

impl<'a> Frame<'a> {
    /// `None` if `bytes` is too short to hold `area`.
    pub fn new(bytes: &'a [u8], stride: usize, layout: PixelLayout<'a>, area: Rect) -> Option<Self> {
        let row_bytes = area.width as usize * layout.bytes_per_pixel();
        let needed = stride.checked_mul((area.height as usize).checked_sub(1)?)?.checked_add(row_bytes)?;
        let frame = Self { bytes, stride, layout, area, transform: Transform::default() };
        (row_bytes > 0 && stride >= row_bytes && bytes.len() >= needed).then_some(frame)
    }

    /// For a frame of a whole monitor: has it copied upright.
    pub fn with_transform(self, transform: Transform) -> Self {
        Self { transform, ..self }
    }

    /// The upright size.
    pub fn size(&self) -> Size {
        self.transform.size(self.area.size())
    }

    /// Copies the part of `rect` that lies in both the frame and `picture`.
    pub(crate) fn copy(&self, rect: Rect, picture: &mut Picture) {
        let Size { width, height } = self.size();
        let rect = rect.intersection(Rect { width, height, ..self.area }).intersection(picture.size().rect());
        if rect.is_empty() {
            return;
        }
        if self.transform != Transform::default() {
            return self.copy_transformed(rect, picture);
        }
        for (row, y) in picture.rows_mut(rect).zip(rect.y - self.area.y..) {
            self.read_row(rect.x - self.area.x, y, row);
        }
    }

    /// Goes block by block, so that reading across rows stays in the CPU cache.
    fn copy_transformed(&self, rect: Rect, picture: &mut Picture) {
        const SIDE: usize = 64;
        let Transform { flips_x, flips_y, swaps_axes } = self.transform;
        let mut block = [[0; SIDE]; SIDE];
        for top in (rect.y..rect.bottom()).step_by(SIDE) {
            for left in (rect.x..rect.right()).step_by(SIDE) {
                let part = Rect::new(left, top, SIDE as u32, SIDE as u32).intersection(rect);
                let source = self.transform.to_buffer(part, self.area.size());
                for (row, index) in block.iter_mut().zip(0..source.height) {
                    let row = &mut row[..source.width as usize];
                    self.read_row(source.x, if flips_y { source.bottom() - 1 - index } else { source.y + index }, row);
                    if flips_x {
                        row.reverse();
                    }
                }
                for (y, row) in picture.rows_mut(part).enumerate() {
                    for (x, pixel) in row.iter_mut().enumerate() {
                        *pixel = if swaps_axes { block[x][y] } else { block[y][x] };
                    }
                }
            }
        }
    }

    /// `x` and `y` count from the frame's first pixel.
    fn read_row(&self, x: u32, y: u32, row: &mut [u32]) {
        let pixel_bytes = self.layout.bytes_per_pixel();
        let bytes = &self.bytes[y as usize * self.stride + x as usize * pixel_bytes..][..row.len() * pixel_bytes];
        match self.layout {
            PixelLayout::Bgrx => framewire_sys::as_bytes_mut(row).copy_from_slice(bytes),
            PixelLayout::Rgbx => convert(row, bytes, |&[red, green, blue, _]| [red, green, blue]),
            PixelLayout::Rgb => convert(row, bytes, |&rgb| rgb),
            PixelLayout::Bgr => convert(row, bytes, |&[blue, green, red]| [red, green, blue]),
            PixelLayout::Packed(shifts) => {
                convert(row, bytes, |&pixel| shifts.map(|shift| (u32::from_le_bytes(pixel) >> shift) as u8));
            }
            PixelLayout::Rgb565 => convert(row, bytes, |&pixel| {
                let [red, green, blue] = [8, 3, 13].map(|by| u16::from_le_bytes(pixel).rotate_right(by) as u8);
                [red & 0xF8 | red >> 5, green & 0xFC | green >> 6, blue & 0xF8 | blue >> 5]
            }),
            PixelLayout::Half(map) => convert(row, bytes, |pixel: &[u8; 8]| {
                [0, 2, 4].map(|at| map.0[usize::from(u16::from_le_bytes([pixel[at], pixel[at + 1]]))])
            }),
        }
    }
}

fn convert<const BYTES: usize>(row: &mut [u32], bytes: &[u8], rgb: impl Fn(&[u8; BYTES]) -> [u8; 3]) {
    for (pixel, [red, green, blue]) in row.iter_mut().zip(bytes.as_chunks().0.iter().map(rgb)) {
        *pixel = u32::from_be_bytes([0, red, green, blue]);
    }
}

/// Maps scRGB to sRGB. SDR windows come out as their programs drew them, and brighter values are clipped.
#[derive(Debug)]
pub struct ToneMap(Box<[u8]>);

impl ToneMap {
    /// `white` is the level at which the desktop shows white, in units of 80 nits.
    pub fn new(white: f32) -> Self {
        let encode =
            |light: f32| if light <= 0.003_130_8 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 };
        Self((0..=u16::MAX).map(|bits| (255.0 * encode(from_half(bits) / white)).round() as u8).collect())
    }
}

fn from_half(bits: u16) -> f32 {
    let exponent = i32::from(bits >> 10 & 31);
    let fraction = f32::from(bits & 1023);
    let magnitude =
        if exponent == 0 { fraction * 2f32.powi(-24) } else { (1024.0 + fraction) * 2f32.powi(exponent - 25) };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second_pixel(bytes: &[u8], layout: PixelLayout<'_>) -> u32 {
        let mut picture = Picture::new(Size::new(9, 9));
        let frame = Frame::new(bytes, bytes.len(), layout, Rect::new(4, 7, 2, 1)).unwrap();
        frame.copy(Rect::new(5, 0, 99, 99), &mut picture);
        assert_eq!(picture.view().row(7)[4], 0);
        picture.view().row(7)[5] & framewire_sys::RGB
    }

    #[test]
    fn each_layout_lands_in_its_place_with_its_colours() {
        assert_eq!(second_pixel(&[9, 9, 9, 9, 3, 2, 1, 9], PixelLayout::Bgrx), 0x01_0203);
        assert_eq!(second_pixel(&[9, 9, 9, 9, 1, 2, 3, 9], PixelLayout::Rgbx), 0x01_0203);
        assert_eq!(second_pixel(&[9, 9, 9, 1, 2, 3], PixelLayout::Rgb), 0x01_0203);
        assert_eq!(second_pixel(&[9, 9, 9, 3, 2, 1], PixelLayout::Bgr), 0x01_0203);
        let ten_bits = [0, 0x3FF << 20 | 0x202 << 10 | 0x004u32].map(u32::to_le_bytes).concat();
        assert_eq!(second_pixel(&ten_bits, PixelLayout::Packed([22, 12, 2])), 0xFF_8001);
        assert_eq!(second_pixel(&[9, 9, 0x10, 0xF8], PixelLayout::Rgb565), 0xFF_0084);
        assert_eq!(second_pixel(&[9, 9, 0xE1, 0x07], PixelLayout::Rgb565), 0x00_FF08);
        // Red is 8.0, green 1.25 and blue -1.0, on a desktop whose white is 2.5.
        let halves = [0, 0, 0, 0, 0x4800u16, 0x3D00, 0xBC00, 0].map(u16::to_le_bytes).concat();
        assert_eq!(second_pixel(&halves, PixelLayout::Half(&ToneMap::new(2.5))), 0xFF_BC00);
    }

    #[test]
    fn every_transform_is_undone_for_pixels_and_for_damage() {
        let upright = Size::new(150, 70);
        for number in 0..8 {
            // Wayland's definition: flip around the vertical axis, then rotate counter-clockwise.
            let mut rows: Vec<Vec<u32>> = (0..70).map(|y| (0..150).map(|x| y << 8 | x).collect()).collect();
            if number >= 4 {
                rows.iter_mut().for_each(|row| row.reverse());
            }
            for _ in 0..number % 4 {
                rows = (0..rows[0].len()).rev().map(|x| rows.iter().map(|row| row[x]).collect()).collect();
            }
            let size = Size::new(rows[0].len() as u32, rows.len() as u32);
            let pixels = rows.concat();
            let transform = Transform::from_wayland(number);
            let frame = Frame::new(framewire_sys::as_bytes(&pixels), 4 * rows[0].len(), PixelLayout::Bgrx, size.rect());
            let mut picture = Picture::new(upright);
            frame.unwrap().with_transform(transform).copy(Rect::new(3, 2, 999, 999), &mut picture);
            for (x, y) in (3..150).flat_map(|x| (2..70).map(move |y| (x, y))) {
                assert_eq!(picture.view().row(y)[x as usize], y << 8 | x, "transform {number}");
            }
            let pixel = rows[5][9];
            assert_eq!(transform.to_upright(Rect::new(9, 5, 1, 1), size), Rect::new(pixel & 0xFF, pixel >> 8, 1, 1));
        }
    }

    #[test]
    fn every_shade_of_an_ordinary_window_survives_an_hdr_desktop() {
        for white in [1.0, 2.5, 6.0] {
            let map = ToneMap::new(white);
            for shade in 0..=255u8 {
                let level = f32::from(shade) / 255.0;
                let light = white * if level <= 0.040_45 { level / 12.92 } else { ((level + 0.055) / 1.055).powf(2.4) };
                let half = (0..0x7C00).find(|&bits| from_half(bits) >= light).unwrap();
                assert_eq!(map.0[usize::from(half)], shade);
            }
        }
    }

    #[test]
    fn a_short_buffer_is_refused_but_the_last_row_needs_no_padding() {
        let fits = |length, stride| {
            Frame::new(&[0; 99][..length], stride, PixelLayout::Bgrx, Size::new(2, 3).rect()).is_some()
        };
        assert_eq!([fits(32, 12), fits(31, 12), fits(99, 7), fits(99, usize::MAX)], [true, false, false, false]);
    }
}
