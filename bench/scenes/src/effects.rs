//! Scenes that are neither a plain move nor a plain film: what desktops animate.

use framewire_codec::{Picture, Rect, Size};

use crate::{
    Blit, Font, Scene,
    art::{Theme, blend, over, page, photograph},
    inset,
};

fn drawn(size: Size, pixel: impl Fn(u32, u32) -> u32) -> Picture {
    let mut picture = Picture::new(size);
    for (row, y) in picture.rows_mut(size.rect()).zip(0..) {
        for (to, x) in row.iter_mut().zip(0..) {
            *to = pixel(x, y);
        }
    }
    picture
}

fn at(picture: &Picture, x: u32, y: u32) -> u32 {
    picture.view().row(y)[x as usize]
}

impl Scene {
    /// A window at `place` on `desk` that shows frame 0 at first, and then each of `steps` further frames.
    fn animated(desk: &Picture, place: Rect, steps: u32, frame: impl Fn(u32) -> Picture) -> Self {
        let pictures = [over(desk, &frame(0), place)].into_iter().chain((1..=steps).map(frame)).collect();
        let steps = (1..=steps as usize).map(|index| vec![Blit::new(index, 0, 0, place)]).collect();
        Self { pictures, steps, rate: 30 }
    }

    /// A page that is magnified a little more at each step.
    pub fn zoom(size: Size, sheet: &Picture, steps: u32) -> Self {
        let place = inset(size, 8);
        Self::animated(&photograph(size, 16, 0.0), place, steps, |step| {
            let scale = 0.988f32.powi(step as i32);
            drawn(place.size(), |x, y| {
                let (x, y) = (x as f32 * scale, y as f32 * scale);
                let along = |y: u32| blend(at(sheet, x as u32, y), at(sheet, x as u32 + 1, y), x.fract());
                blend(along(y as u32), along(y as u32 + 1), y.fract())
            })
        })
    }

    /// One page that fades into another, above a progress bar by which a lossy viewer can be timed.
    pub fn fade(size: Size, steps: u32) -> Self {
        let place = inset(size, 8);
        let [from, to] = [17, 18].map(|seed| page(place.size(), Theme::LIGHT, seed));
        Self::animated(&photograph(size, 19, 0.0), place, steps, |step| {
            let mut frame =
                drawn(place.size(), |x, y| blend(at(&from, x, y), at(&to, x, y), step as f32 / steps as f32));
            frame.fill(Rect::new(0, place.height - 16, place.width, 16), 0xFF_FFFF);
            frame.fill(Rect::new(0, place.height - 16, place.width * step / steps, 16), 0);
            frame
        })
    }

    /// A terminal that prints a new screenful at each step.
    pub fn log(size: Size, font: Font, steps: u32) -> Self {
        let place = inset(size, 6);
        Self::animated(&photograph(size, 20, 0.0), place, steps, |step| font.page(place.size(), step.into()))
    }

    /// A see-through terminal, whose text scrolls over a wallpaper that does not.
    pub fn glass(size: Size, steps: u32) -> Self {
        let place = inset(size, 6);
        let desk = photograph(size, 21, 0.0);
        let theme = Theme { paper: 0, inks: [0xFF; 3], ..Theme::LIGHT };
        let coverage = page(Size::new(place.width, place.height + steps * theme.cell.height), theme, 22);
        Self::animated(&desk, place, steps, |step| {
            drawn(place.size(), |x, y| {
                let behind = blend(at(&desk, place.x + x, place.y + y), 0x10_1018, 0.8);
                blend(behind, 0xE0_E0E0, at(&coverage, x, y + step * theme.cell.height) as f32 / 255.0)
            })
        })
    }
}
