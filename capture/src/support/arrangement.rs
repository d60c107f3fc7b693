//! Converts monitor layouts from logical points, as Wayland and macOS use, to pixels.

use framewire_codec::Size;

use crate::{Change, Monitor};

/// A monitor in the system's logical coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct LogicalMonitor {
    pub name: String,
    /// In points, as `[x, y]`. So is `extent`.
    pub origin: [f64; 2],
    pub extent: [f64; 2],
    pub pixels: Size,
    pub primary: bool,
}

impl LogicalMonitor {
    fn length(&self, axis: usize) -> f64 {
        [self.pixels.width, self.pixels.height][axis].into()
    }

    /// Converts a pixel of this monitor to desktop points.
    pub fn point_of(&self, pixel: [u32; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + f64::from(pixel[axis]) * self.extent[axis] / self.length(axis))
    }

    fn density(&self) -> f64 {
        self.length(0) / self.extent[0].max(1.0)
    }
}

/// Lays the monitors out in pixels, in the same order. Whatever their scales, adjacent monitors stay adjacent and no
/// new overlap appears.
pub fn to_pixel_layout(logical_monitors: &[LogicalMonitor]) -> Vec<Monitor> {
    let [xs, ys] = [0, 1].map(|axis| edges(logical_monitors, axis));
    let monitor = |(logical, (x, y)): (&LogicalMonitor, (f64, f64))| Monitor {
        name: logical.name.clone(),
        x: x.round() as i32,
        y: y.round() as i32,
        size: logical.pixels,
        scale: (100.0 * logical.density()).round() as u32,
        primary: logical.primary,
    };
    logical_monitors.iter().zip(xs.into_iter().zip(ys)).map(monitor).collect()
}

/// Each monitor's first pixel along `axis`. A monitor starts past all those that end before it in points.
fn edges(logical_monitors: &[LogicalMonitor], axis: usize) -> Vec<f64> {
    let density = logical_monitors.iter().map(LogicalMonitor::density).fold(f64::INFINITY, f64::min);
    let mut edges: Vec<_> = logical_monitors.iter().map(|logical| logical.origin[axis] * density).collect();
    let mut order: Vec<_> = (0..logical_monitors.len()).collect();
    order.sort_by(|&a, &b| logical_monitors[a].origin[axis].total_cmp(&logical_monitors[b].origin[axis]));
    for (rank, &current) in order.iter().enumerate() {
        for &earlier in &order[..rank] {
            let gap = logical_monitors[current].origin[axis]
                - logical_monitors[earlier].origin[axis]
                - logical_monitors[earlier].extent[axis];
            if gap >= 0.0 {
                edges[current] =
                    edges[current].max(edges[earlier] + logical_monitors[earlier].length(axis) + gap * density);
            }
        }
    }
    edges
}

/// Converts dots per inch to a scale in percent.
pub fn scale_from_dpi(dpi: f32) -> u32 {
    (dpi / 0.96).round() as u32
}

/// The cursor's position in pixels, from its position in points. `monitors` is the result of [`to_pixel_layout`].
pub fn pointer_at(point: [f64; 2], logical_monitors: &[LogicalMonitor], monitors: &[Monitor]) -> Change {
    let position_on = |(logical, monitor): (&LogicalMonitor, &Monitor)| {
        let along = |axis: usize| {
            let fraction = (point[axis] - logical.origin[axis]) / logical.extent[axis];
            (0.0..1.0).contains(&fraction).then(|| (fraction * logical.length(axis) + 1e-6) as i32)
        };
        Some(Change::PointerMoved { x: monitor.x + along(0)?, y: monitor.y + along(1)?, visible: true })
    };
    logical_monitors.iter().zip(monitors).find_map(position_on).unwrap_or(Change::PointerMoved {
        x: 0,
        y: 0,
        visible: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logical_monitors(origin: [f64; 2], extent: [f64; 2], density: f64) -> LogicalMonitor {
        let pixels = Size::new((extent[0] * density) as u32, (extent[1] * density) as u32);
        LogicalMonitor { name: String::new(), origin, extent, pixels, primary: false }
    }

    fn places(logical_monitors: &[LogicalMonitor]) -> Vec<(i32, i32, u32)> {
        to_pixel_layout(logical_monitors).iter().map(|monitor| (monitor.x, monitor.y, monitor.scale)).collect()
    }

    #[test]
    fn dots_an_inch_become_the_scales_that_settings_show() {
        assert_eq!([96.0, 120.0, 168.0, 192.0].map(scale_from_dpi), [100, 125, 175, 200]);
    }

    #[test]
    fn monitors_of_one_scale_keep_their_places_times_that() {
        let desktop = [
            logical_monitors([0.0, 0.0], [1440.0, 900.0], 2.0),
            logical_monitors([-1920.0, -180.0], [1920.0, 1080.0], 2.0),
        ];
        assert_eq!(places(&desktop), [(0, 0, 200), (-3840, -360, 200)]);
    }

    #[test]
    fn a_retina_monitor_pushes_its_neighbours_along_and_the_pointer_follows() {
        let desktop = [
            logical_monitors([1440.0, 100.0], [1920.0, 1080.0], 1.0),
            logical_monitors([0.0, 0.0], [1440.0, 900.0], 2.0),
            logical_monitors([0.0, 900.0], [1280.0, 720.0], 1.5),
        ];
        assert_eq!(places(&desktop), [(2880, 100, 100), (0, 0, 200), (0, 1800, 150)]);
        let at = |point| pointer_at(point, &desktop, &to_pixel_layout(&desktop));
        assert_eq!(at([1439.5, 10.0]), Change::PointerMoved { x: 2879, y: 20, visible: true });
        assert_eq!(at([1440.0, 110.0]), Change::PointerMoved { x: 2880, y: 110, visible: true });
        assert_eq!(at([100.0, 1000.0]), Change::PointerMoved { x: 150, y: 1950, visible: true });
        assert_eq!(
            (desktop[1].point_of([2879, 20]), desktop[2].point_of([150, 150])),
            ([1439.5, 10.0], [100.0, 1000.0])
        );
        assert_eq!(at([1500.0, 10.0]), Change::PointerMoved { x: 0, y: 0, visible: false });
    }
}
