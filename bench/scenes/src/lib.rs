//! Repeatable desktop work, at any size, for tests and benchmarks.

pub mod art;
mod effects;
mod font;
mod half_size_frame;
mod replay;

use art::{Theme, glyph, over, page, photograph};
pub use font::Font;
use framewire_codec::{Picture, Rect, Size};
pub use half_size_frame::HalfSizeFrame;
pub use replay::{Replay, differing_pixels, psnr};

/// A copy from one of a scene's pictures to the screen.
#[derive(Clone, Copy, Debug)]
pub struct Blit {
    pub picture: usize,
    pub from: Rect,
    pub to: Rect,
}

impl Blit {
    /// What a step paints.
    pub fn bounds(step: &[Self]) -> Rect {
        step.iter().fold(Rect::default(), |bounds, blit| bounds.union(blit.to))
    }

    fn new(picture: usize, x: u32, y: u32, to: Rect) -> Self {
        Self { picture, from: Rect { x, y, ..to }, to }
    }
}

pub struct Scene {
    /// The first is the opening screen.
    pub pictures: Vec<Picture>,
    pub steps: Vec<Vec<Blit>>,
    /// Steps a second.
    pub rate: u32,
}

impl Scene {
    pub const NAMES: [&str; 12] =
        ["typing", "scroll", "page", "back", "pan", "drag", "switch", "film", "zoom", "fade", "log", "glass"];

    /// One of [`Self::NAMES`].
    pub fn named(name: &str, size: Size) -> Option<Self> {
        Some(match name {
            "typing" => Self::typing(size, Theme::DARK, 80),
            "scroll" => Self::scroll(size, Theme::LIGHT, &[(0, 23); 120]),
            "page" => {
                Self::sliding(&Picture::new(size), size.rect(), &[(0, 31); 120], |size| page(size, Theme::BITMAP, 15))
            }
            "back" => Self::scroll(size, Theme::DARK, &[[(0, 37); 60], [(0, -37); 60]].concat()),
            "pan" => Self::pan(size, 90),
            "drag" => Self::drag(size, 120),
            "switch" => Self::switch(size, 12),
            "film" => Self::film(size, Size::new(size.width / 2 + 1, size.height / 2 + 1), 60),
            "zoom" => Self::zoom(size, &page(size, Theme::LIGHT, 15), 30),
            "fade" => Self::fade(size, 30),
            "log" => Self::log(size, Font::MONOSPACE, 60),
            "glass" => Self::glass(size, 30),
            _ => return None,
        })
    }

    pub fn size(&self) -> Size {
        self.pictures[0].size()
    }

    /// Paints one step, and returns its bounds.
    pub fn paint(&self, step: &[Blit], screen: &mut Picture) -> Rect {
        for blit in step {
            screen.paste(self.pictures[blit.picture].view().crop(blit.from), blit.to.x, blit.to.y);
        }
        Blit::bounds(step)
    }

    /// A terminal in which a letter appears each step, behind a block cursor.
    pub fn typing(size: Size, theme: Theme, letters: u32) -> Self {
        let window = inset(size, 6);
        let cell = theme.cell;
        let mut opening = photograph(size, 1, 0.0);
        opening.fill(window, theme.paper);
        let mut cursor = Picture::new(cell);
        cursor.fill(cell.rect(), theme.inks[0]);
        let columns = (window.width / cell.width - 1).min(60);
        let place = |at: u32| {
            cell.rect()
                .shifted((window.x + at % columns * cell.width) as i32, (window.y + at / columns * cell.height) as i32)
        };
        let mut rng = fastrand::Rng::with_seed(2);
        let steps = (0..letters)
            .map(|at| vec![Blit::new(2 + rng.usize(..26), 0, 0, place(at)), Blit::new(1, 0, 0, place(at + 1))]);
        let pictures = [opening, cursor].into_iter().chain((0..26).map(|letter| glyph(theme, letter, 0)));
        Self { pictures: pictures.collect(), steps: steps.collect(), rate: 12 }
    }

    /// A pane of text that moves by each of `shifts` in turn, beside a sidebar that does not.
    pub fn scroll(size: Size, theme: Theme, shifts: &[(i32, i32)]) -> Self {
        let window = inset(size, 18);
        let pane = Rect { x: window.x + window.width / 7, width: window.width - window.width / 7, ..window };
        let background = over(&photograph(size, 2, 0.0), &page(window.size(), theme, 3), window);
        Self::sliding(&background, pane, shifts, |size| page(size, theme, 4))
    }

    /// A web page of its own for each seed, with a photograph of 640x360 on every other screenful, scrolled for `steps`.
    pub fn article(size: Size, seed: u32, steps: usize) -> Self {
        let window = inset(size, 18);
        Self::sliding(&photograph(size, 2, 0.0), window, &vec![(0, 40); steps], |size| {
            (200..size.height - 360).step_by(2 * window.height as usize).fold(
                page(size, Theme::LIGHT, seed.into()),
                |sheet, y| {
                    let place = Rect::new(100, y, 640, 360);
                    over(&sheet, &photograph(place.size(), 1000 * seed + y, 0.0), place)
                },
            )
        })
    }

    /// A large photograph pulled diagonally, at a changing speed.
    pub fn pan(size: Size, steps: i32) -> Self {
        let shifts: Vec<_> = (0..steps).map(|step| (2 + step % 7, 1 + step % 4)).collect();
        Self::sliding(&page(size, Theme::LIGHT, 5), inset(size, 5), &shifts, |size| photograph(size, 6, 0.0))
    }

    fn sliding(background: &Picture, pane: Rect, shifts: &[(i32, i32)], draw: impl Fn(Size) -> Picture) -> Self {
        let offsets = shifts.iter().scan((0u32, 0u32), |at, &(dx, dy)| {
            *at = (at.0.saturating_add_signed(dx), at.1.saturating_add_signed(dy));
            Some(*at)
        });
        let steps: Vec<_> = offsets.map(|(x, y)| vec![Blit::new(1, x, y, pane)]).collect();
        let sheet = draw(steps.iter().fold(pane.size().rect(), |bounds, step| bounds.union(step[0].from)).size());
        Self { pictures: vec![over(background, &sheet, pane), sheet], steps, rate: 30 }
    }

    /// A window of text dragged in a loop over a photograph.
    pub fn drag(size: Size, steps: u32) -> Self {
        let background = photograph(size, 7, 0.0);
        let window = Size::new(size.width * 2 / 5, size.height / 2);
        let place = |step: u32| {
            let (sin, cos) = (step as f32 / 19.0).sin_cos();
            let x = size.width as f32 * (0.3 - 0.2 * cos);
            let y = size.height as f32 * (0.25 + 0.2 * sin);
            Rect { x: x as u32, y: y as u32, ..window.rect() }
        };
        let step =
            |step| vec![Blit { picture: 1, from: place(step), to: place(step) }, Blit::new(2, 0, 0, place(step + 1))];
        let window = page(window, Theme::LIGHT, 8);
        Self {
            pictures: vec![over(&background, &window, place(0)), background, window],
            steps: (0..steps).map(step).collect(),
            rate: 30,
        }
    }

    /// Three large windows brought to the front in turn.
    pub fn switch(size: Size, times: usize) -> Self {
        let place = inset(size, 20);
        let windows = [(Theme::LIGHT, 9), (Theme::DARK, 10), (Theme::LIGHT, 11)]
            .map(|(theme, seed)| page(place.size(), theme, seed));
        let opening = over(&photograph(size, 12, 0.0), &windows[0], place);
        let steps = (1..=times).map(|time| vec![Blit::new(1 + time % 3, 0, 0, place)]).collect();
        Self { pictures: [opening].into_iter().chain(windows).collect(), steps, rate: 2 }
    }

    /// A film in the middle of a page of text.
    pub fn film(size: Size, film: Size, frames: usize) -> Self {
        let place = Rect { x: (size.width - film.width) / 2, y: (size.height - film.height) / 2, ..film.rect() };
        let frame = |index: usize| photograph(film, 13, index as f32 / 25.0);
        let opening = over(&page(size, Theme::LIGHT, 14), &frame(0), place);
        let steps = (1..=frames).map(|index| vec![Blit::new(index, 0, 0, place)]).collect();
        Self { pictures: [opening].into_iter().chain((1..=frames).map(frame)).collect(), steps, rate: 25 }
    }
}

/// The screen less a margin of one `part`th, off the grid of tiles.
fn inset(size: Size, part: u32) -> Rect {
    let x = size.width / part + 1;
    let y = size.height / part + 1;
    Rect::new(x, y, size.width - 2 * x, size.height - 2 * y)
}
