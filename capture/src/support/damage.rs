//! A short list of rectangles that may have changed.

use framewire_codec::Rect;

/// Fetching one more rectangle costs about as much as copying this many pixels.
const RECT_COST: usize = 4096;
const MAX_RECTS: usize = 32;

/// Adds `rect`, merging it with an existing rectangle if their union is cheaper to fetch than both.
pub fn add(rects: &mut Vec<Rect>, mut rect: Rect) {
    while !rect.is_empty() {
        let waste = |other: &Rect| other.union(rect).area().saturating_sub(other.area() + rect.area());
        match rects.iter().map(waste).zip(0..).min() {
            Some((waste, index)) if waste <= RECT_COST || rects.len() >= MAX_RECTS => {
                rect = rect.union(rects.swap_remove(index));
            }
            _ => return rects.push(rect),
        }
    }
}

/// Rounds a system's rectangle outwards to whole pixels. The input may be fractional, or start outside the picture.
pub fn covering(x: f64, y: f64, width: f64, height: f64) -> Rect {
    let edge = |at: f64| at.clamp(0.0, f64::from(1 << 30)) as u32;
    let left = edge(x.floor());
    let top = edge(y.floor());
    let right = edge((x + width).ceil());
    let bottom = edge((y + height).ceil());
    Rect::new(left, top, right.saturating_sub(left), bottom.saturating_sub(top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_damage_is_joined_and_far_damage_is_not_until_the_list_is_full() {
        let mut rects = Vec::new();
        for rect in [Rect::new(0, 0, 9, 19), Rect::new(1800, 1000, 50, 20), Rect::new(9, 0, 9, 19)] {
            add(&mut rects, rect);
        }
        assert_eq!(rects, [Rect::new(1800, 1000, 50, 20), Rect::new(0, 0, 18, 19)]);

        let dots: Vec<_> = (0..400).map(|i| Rect::new(i % 20 * 190, i / 20 * 110, 2, 2)).collect();
        for &dot in &dots {
            add(&mut rects, dot);
        }
        assert!(rects.len() <= MAX_RECTS && dots.iter().all(|&dot| rects.iter().any(|rect| rect.contains(dot))));
    }

    #[test]
    fn a_systems_rectangle_is_rounded_outwards_and_cut_at_the_origin() {
        assert_eq!(covering(10.5, -3.0, 2.0, 5.25), Rect::new(10, 0, 3, 3));
        assert!(covering(5.0, 5.0, -2.0, f64::NAN).is_empty());
    }
}
