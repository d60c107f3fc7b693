//! Pages of text and photographs, drawn from a seed so that no font or image file is needed.

use fastrand::Rng;
use framewire_codec::{Picture, Rect, Size};

/// The colours and size of text.
#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub paper: u32,
    pub inks: [u32; 3],
    pub cell: Size,
    /// Antialiasing. If off, glyphs have two colours, like a bitmap font's.
    pub smooth: bool,
}

impl Theme {
    pub const LIGHT: Self =
        Self { paper: 0xFF_FFFF, inks: [0x1B_1B1B, 0x1A_5FB4, 0xA5_1D2D], cell: Size::new(9, 20), smooth: true };
    pub const DARK: Self =
        Self { paper: 0x1D_2021, inks: [0xEB_DBB2, 0xFB_4934, 0x8E_C07C], cell: Size::new(12, 25), smooth: true };
    pub const BITMAP: Self = Self { paper: 0, inks: [0xE5_E5E5; 3], cell: Size::new(6, 13), smooth: false };
}

pub(crate) fn blend(from: u32, to: u32, share: f32) -> u32 {
    [0, 8, 16].into_iter().fold(0, |pixel, shift| {
        let from = (from >> shift & 255) as f32;
        let to = (to >> shift & 255) as f32;
        pixel | ((from + (to - from) * share).round() as u32) << shift
    })
}

/// A made-up letter: a few strokes.
pub fn glyph(theme: Theme, letter: u8, ink: usize) -> Picture {
    shifted_glyph(theme, letter.into(), ink, 0.0)
}

/// A letter that lies `offset` pixels further right in its cell.
pub(crate) fn shifted_glyph(theme: Theme, letter: u16, ink: usize, offset: f32) -> Picture {
    let mut rng = Rng::with_seed(letter.into());
    let mut picture = Picture::new(theme.cell);
    let width = theme.cell.width as f32;
    let height = theme.cell.height as f32;
    let corners: [_; 4] = std::array::from_fn(|_| (width * (0.15 + 0.6 * rng.f32()), height * (0.2 + 0.6 * rng.f32())));
    for (y, row) in picture.rows_mut(theme.cell.rect()).enumerate() {
        for (x, pixel) in row.iter_mut().enumerate() {
            let distances = corners.windows(2).map(|stroke| {
                let (ax, ay) = stroke[0];
                let (bx, by) = stroke[1];
                let px = x as f32 - offset - ax;
                let py = y as f32 - ay;
                let dx = bx - ax;
                let dy = by - ay;
                let along = ((px * dx + py * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
                (px - along * dx).hypot(py - along * dy)
            });
            let cover = (1.1 - distances.fold(f32::MAX, f32::min)).clamp(0.0, 1.0);
            *pixel = blend(theme.paper, theme.inks[ink], if theme.smooth { cover } else { cover.round() });
        }
    }
    picture
}

/// Paragraphs of made-up words, the common ones recurring as they do in prose.
pub fn page(size: Size, theme: Theme, seed: u64) -> Picture {
    let glyphs: Vec<Vec<_>> = (0..3).map(|ink| (0..40).map(|letter| glyph(theme, letter, ink)).collect()).collect();
    let mut rng = Rng::with_seed(seed);
    let mut page = Picture::new(size);
    let cell = theme.cell;
    page.fill(size.rect(), theme.paper);
    for line in 0..size.height / cell.height {
        let end = match rng.u8(..8) {
            0 | 1 => 0,
            2 => rng.u32(..size.width),
            _ => size.width - size.width / 8,
        };
        let mut x = cell.width;
        while x + 10 * cell.width < end {
            let mut word = Rng::with_seed(2000f32.powf(rng.f32()) as u64);
            let ink = usize::from(rng.u8(..24)).saturating_sub(21);
            for _ in 0..word.u8(2..10) {
                page.paste(glyphs[ink][word.usize(..40)].view(), x, line * cell.height);
                x += cell.width;
            }
            x += cell.width;
        }
    }
    page
}

/// Smooth noise between 0 and 1.
fn cloud(x: f32, y: f32, seed: u32) -> f32 {
    let corner = |dx: f32, dy: f32| {
        let hash = ((x + dx) as u32).wrapping_mul(0x9E37_79B1) ^ ((y + dy) as u32).wrapping_mul(0x85EB_CA6B) ^ seed;
        ((hash ^ hash >> 15).wrapping_mul(0xC2B2_AE35) >> 16) as f32 / 65536.0
    };
    let mix = |a: f32, b: f32, t: f32| a + (b - a) * t * t * (3.0 - 2.0 * t);
    mix(
        mix(corner(0.0, 0.0), corner(1.0, 0.0), x.fract()),
        mix(corner(0.0, 1.0), corner(1.0, 1.0), x.fract()),
        y.fract(),
    )
}

/// Coloured clouds with fine detail. They drift and swell with `time`, in seconds, so that no frame is a shift of another.
pub fn photograph(size: Size, seed: u32, time: f32) -> Picture {
    let mut picture = Picture::new(size);
    for (y, row) in picture.rows_mut(size.rect()).enumerate() {
        for (x, pixel) in row.iter_mut().enumerate() {
            let zoom = 1.0 + time * 0.03;
            let x = x as f32 * zoom + time * 41.3;
            let y = y as f32 * zoom + time * 13.7;
            let layer = |scale: f32, salt: u32| cloud(x / scale, y / scale, seed.wrapping_mul(7919).wrapping_add(salt));
            let light = 50.0 * layer(19.0, 3) + 24.0 * layer(4.3, 4);
            let channel = |salt| (170.0 * layer(157.0, salt) + light) as u32;
            *pixel = channel(0) << 16 | channel(1) << 8 | channel(2);
        }
    }
    picture
}

/// `window` on top of a copy of `background`, with its top left at that of `place`.
pub fn over(background: &Picture, window: &Picture, place: Rect) -> Picture {
    let mut screen = background.clone();
    screen.paste(window.view().crop(place.size().rect()), place.x, place.y);
    screen
}
