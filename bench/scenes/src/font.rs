//! Made-up fonts that differ in the ways that matter to a text codec.

use std::collections::HashMap;

use fastrand::Rng;
use framewire_codec::{Picture, Size};

use crate::art::{Theme, shifted_glyph};

#[derive(Clone, Copy, Debug)]
pub struct Font {
    pub theme: Theme,
    pub letters: u16,
    /// Letters differ in width, and start at any quarter of a pixel.
    pub is_proportional: bool,
    /// Red, green and blue are anti-aliased separately.
    pub is_subpixel: bool,
}

impl Font {
    pub const MONOSPACE: Self = Self { theme: Theme::DARK, letters: 70, is_proportional: false, is_subpixel: false };
    pub const BITMAP: Self = Self { theme: Theme::BITMAP, ..Self::MONOSPACE };
    pub const PROPORTIONAL: Self = Self { theme: Theme::LIGHT, is_proportional: true, ..Self::MONOSPACE };
    pub const SUBPIXEL: Self = Self { is_subpixel: true, ..Self::PROPORTIONAL };
    pub const IDEOGRAPHIC: Self =
        Self { theme: Theme { cell: Size::new(16, 20), ..Theme::LIGHT }, letters: 3000, ..Self::MONOSPACE };

    fn glyph(self, letter: u16, quarters: u32) -> Picture {
        let at = |offset: f32| shifted_glyph(self.theme, letter, 0, quarters as f32 / 4.0 + offset);
        let mut glyph = at(0.0);
        if self.is_subpixel {
            let [red, blue] = [at(1.0 / 3.0), at(-1.0 / 3.0)];
            let others = red.view().rows().flatten().zip(blue.view().rows().flatten());
            for (pixel, (red, blue)) in glyph.rows_mut(self.theme.cell.rect()).flatten().zip(others) {
                *pixel = red & 0xFF_0000 | *pixel & 0xFF00 | blue & 0xFF;
            }
        }
        glyph
    }

    /// Lines of made-up words, of any length up to the page's width.
    pub fn page(self, size: Size, seed: u64) -> Picture {
        let cell = self.theme.cell;
        let mut glyphs = HashMap::new();
        let mut rng = Rng::with_seed(seed);
        let mut page = Picture::new(size);
        page.fill(size.rect(), self.theme.paper);
        for line in 0..size.height / cell.height {
            let end = rng.u32(..size.width);
            // In quarters of a pixel.
            let mut x = 4 * cell.width;
            while x / 4 + 10 * cell.width < end {
                let mut word = Rng::with_seed(5000f32.powf(rng.f32()) as u64);
                for _ in 0..word.u8(2..10) {
                    let letter = f32::from(self.letters).powf(word.f32()) as u16;
                    let glyph = glyphs.entry((letter, x % 4)).or_insert_with(|| self.glyph(letter, x % 4));
                    page.paste(glyph.view(), x / 4, line * cell.height);
                    x += 4 * cell.width - if self.is_proportional { u32::from(letter) % 7 } else { 0 };
                }
                x += 4 * cell.width;
            }
        }
        page
    }
}
