//! Desktops that are laid out in points, as Wayland's and macOS's are, in pixels.

use framewire_codec::Size;

use crate::{Change, Monitor};

/// A monitor as its system places it.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub name: String,
    /// In points, across and down.
    pub origin: [f64; 2],
    pub extent: [f64; 2],
    pub pixels: Size,
    pub primary: bool,
}

impl Placed {
    fn length(&self, axis: usize) -> f64 {
        [self.pixels.width, self.pixels.height][axis].into()
    }

    /// Where one of its pixels is, in points.
    pub fn point_of(&self, pixel: [u32; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + f64::from(pixel[axis]) * self.extent[axis] / self.length(axis))
    }

    fn density(&self) -> f64 {
        self.length(0) / self.extent[0].max(1.0)
    }
}

/// Monitors that touch still do, and those that do not overlap still do not, whatever their scales. The order is kept.
pub fn in_pixels(placed: &[Placed]) -> Vec<Monitor> {
    let [xs, ys] = [0, 1].map(|axis| edges(placed, axis));
    let monitor = |(each, (x, y)): (&Placed, (f64, f64))| Monitor {
        name: each.name.clone(),
        x: x.round() as i32,
        y: y.round() as i32,
        size: each.pixels,
        scale: (100.0 * each.density()).round() as u32,
        primary: each.primary,
    };
    placed.iter().zip(xs.into_iter().zip(ys)).map(monitor).collect()
}

/// Each starts past all those that end before it.
fn edges(placed: &[Placed], axis: usize) -> Vec<f64> {
    let density = placed.iter().map(Placed::density).fold(f64::INFINITY, f64::min);
    let mut edges: Vec<_> = placed.iter().map(|each| each.origin[axis] * density).collect();
    let mut order: Vec<_> = (0..placed.len()).collect();
    order.sort_by(|&a, &b| placed[a].origin[axis].total_cmp(&placed[b].origin[axis]));
    for (rank, &this) in order.iter().enumerate() {
        for &earlier in &order[..rank] {
            let gap = placed[this].origin[axis] - placed[earlier].origin[axis] - placed[earlier].extent[axis];
            if gap >= 0.0 {
                edges[this] = edges[this].max(edges[earlier] + placed[earlier].length(axis) + gap * density);
            }
        }
    }
    edges
}

/// In percent, for systems that give dots an inch.
pub fn scale_at(dpi: f32) -> u32 {
    (dpi / 0.96).round() as u32
}

/// For a pointer at a place in points. `monitors` is what [`in_pixels`] gave.
pub fn pointer_at(point: [f64; 2], placed: &[Placed], monitors: &[Monitor]) -> Change {
    let on = |(each, monitor): (&Placed, &Monitor)| {
        let along = |axis: usize| {
            let share = (point[axis] - each.origin[axis]) / each.extent[axis];
            (0.0..1.0).contains(&share).then(|| (share * each.length(axis) + 1e-6) as i32)
        };
        Some(Change::PointerMoved { x: monitor.x + along(0)?, y: monitor.y + along(1)?, visible: true })
    };
    placed.iter().zip(monitors).find_map(on).unwrap_or(Change::PointerMoved { x: 0, y: 0, visible: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(origin: [f64; 2], extent: [f64; 2], density: f64) -> Placed {
        let pixels = Size::new((extent[0] * density) as u32, (extent[1] * density) as u32);
        Placed { name: String::new(), origin, extent, pixels, primary: false }
    }

    fn places(placed: &[Placed]) -> Vec<(i32, i32, u32)> {
        in_pixels(placed).iter().map(|monitor| (monitor.x, monitor.y, monitor.scale)).collect()
    }

    #[test]
    fn dots_an_inch_become_the_scales_that_settings_show() {
        assert_eq!([96.0, 120.0, 168.0, 192.0].map(scale_at), [100, 125, 175, 200]);
    }

    #[test]
    fn monitors_of_one_scale_keep_their_places_times_that() {
        let desk = [placed([0.0, 0.0], [1440.0, 900.0], 2.0), placed([-1920.0, -180.0], [1920.0, 1080.0], 2.0)];
        assert_eq!(places(&desk), [(0, 0, 200), (-3840, -360, 200)]);
    }

    #[test]
    fn a_retina_monitor_pushes_its_neighbours_along_and_the_pointer_follows() {
        let desk = [
            placed([1440.0, 100.0], [1920.0, 1080.0], 1.0),
            placed([0.0, 0.0], [1440.0, 900.0], 2.0),
            placed([0.0, 900.0], [1280.0, 720.0], 1.5),
        ];
        assert_eq!(places(&desk), [(2880, 100, 100), (0, 0, 200), (0, 1800, 150)]);
        let at = |point| pointer_at(point, &desk, &in_pixels(&desk));
        assert_eq!(at([1439.5, 10.0]), Change::PointerMoved { x: 2879, y: 20, visible: true });
        assert_eq!(at([1440.0, 110.0]), Change::PointerMoved { x: 2880, y: 110, visible: true });
        assert_eq!(at([100.0, 1000.0]), Change::PointerMoved { x: 150, y: 1950, visible: true });
        assert_eq!((desk[1].point_of([2879, 20]), desk[2].point_of([150, 150])), ([1439.5, 10.0], [100.0, 1000.0]));
        assert_eq!(at([1500.0, 10.0]), Change::PointerMoved { x: 0, y: 0, visible: false });
    }
}
