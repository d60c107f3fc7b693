//! The geometry of recent screenshots, and the mapping from a point in one of them to a monitor's pixel.

use std::collections::VecDeque;

use framewire_engine::{Input, Monitor, Rect, Size, builtin, code};

use crate::{
    error::{Error, Result},
    geometry::{Area, Bounds, Pixel, Point, Unit},
};

const MAX_FRAMES: usize = 64;
/// Rounding error that an area's edges may have: fractions that add up to 1 can be slightly above it.
const EPSILON: f64 = 1e-6;

/// What one screenshot shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    /// 0 for a whole monitor of which no screenshot was taken.
    pub(crate) id: u64,
    /// For `all`, the bounding box of the monitors.
    pub(crate) monitor: Monitor,
    /// In the monitor's pixels.
    pub(crate) crop: Rect,
    /// The size of the image.
    pub(crate) size: Size,
}

/// The pixels of a picture of size `to` that cover `rect` of a picture of size `from`.
pub(crate) fn rescale(rect: Rect, from: Size, to: Size) -> Rect {
    let floor = |at: u32, from: u32, to: u32| (u64::from(at) * u64::from(to) / u64::from(from.max(1))) as u32;
    let ceil = |at: u32, from: u32, to: u32| (u64::from(at) * u64::from(to)).div_ceil(from.max(1).into()) as u32;
    let left = floor(rect.x, from.width, to.width);
    let top = floor(rect.y, from.height, to.height);
    let right = ceil(rect.right(), from.width, to.width);
    let bottom = ceil(rect.bottom(), from.height, to.height);
    Rect::new(left, top, right - left, bottom - top)
}

impl Frame {
    pub(crate) fn whole(monitor: Monitor) -> Self {
        let size = Size::new(monitor.width, monitor.height);
        Self { id: 0, monitor, crop: size.rect(), size }
    }

    pub(crate) fn monitor_size(&self) -> Size {
        Size::new(self.monitor.width, self.monitor.height)
    }

    /// The monitor's pixel at the centre of the frame's pixel.
    pub(crate) fn point_to_monitor(&self, Point { x, y }: Point, unit: Unit) -> Result<Pixel> {
        let map_axis = |at: f64, image_length: u32, crop_start: u32, crop_length: u32| {
            let offset = match unit {
                Unit::Pixels if (0.0..image_length.into()).contains(&at) => {
                    (2 * at as u64 + 1) * u64::from(crop_length) / (2 * u64::from(image_length))
                }
                Unit::Fractions if (0.0..=1.0).contains(&at) => (at * f64::from(crop_length)) as u64,
                _ => return None,
            };
            Some(crop_start + (offset as u32).min(crop_length.checked_sub(1)?))
        };
        let column = map_axis(x, self.size.width, self.crop.x, self.crop.width);
        let row = map_axis(y, self.size.height, self.crop.y, self.crop.height);
        match (column, row) {
            (Some(x), Some(y)) => Ok(Pixel { x, y }),
            _ => Err(self.out_of_bounds(format!("The point {x}, {y}"), unit)),
        }
    }

    /// The monitor's pixels that cover the area.
    pub(crate) fn area_to_monitor(&self, Area { x, y, width, height }: Area, unit: Unit) -> Result<Rect> {
        if width <= 0.0 || height <= 0.0 {
            let hint = "Give its top left corner, and then its size.";
            return Err(Error::invalid("An area's width and height are above 0.", hint));
        }
        let map_axis = |at: f64, extent: f64, image_length: u32, crop_length: u32| {
            let full = if unit == Unit::Pixels { image_length.into() } else { 1.0 };
            let crop_length = f64::from(crop_length);
            let start = at / full * crop_length + EPSILON;
            let end = (at + extent) / full * crop_length - EPSILON;
            let is_inside = start >= 0.0 && start < crop_length && end <= crop_length;
            is_inside.then(|| start as u32..(end.ceil() as u32).max(start as u32 + 1))
        };
        let columns = map_axis(x, width, self.size.width, self.crop.width);
        let rows = map_axis(y, height, self.size.height, self.crop.height);
        let (Some(columns), Some(rows)) = (columns, rows) else {
            return Err(self.out_of_bounds(format!("Some of the area {width}x{height} at {x}, {y}"), unit));
        };
        Ok(Rect::new(self.crop.x + columns.start, self.crop.y + rows.start, columns.len() as u32, rows.len() as u32))
    }

    /// Where the frame shows a rectangle of the monitor; `None` if the rectangle is outside the crop.
    pub(crate) fn rect_to_image(&self, rect: Rect) -> Option<Rect> {
        let visible = rect.intersection(self.crop);
        if visible.is_empty() {
            return None;
        }
        Some(rescale(visible.shifted(-(self.crop.x as i32), -(self.crop.y as i32)), self.crop.size(), self.size))
    }

    /// Along each axis, the desktop's position of the image's edge, and its pixels for each of the image's.
    pub(crate) fn desktop_axes(&self) -> [(f64, f64); 2] {
        let axis = |origin: i32, start: u32, crop: u32, image: u32| {
            (f64::from(origin) + f64::from(start), f64::from(crop) / f64::from(image.max(1)))
        };
        [
            axis(self.monitor.x, self.crop.x, self.crop.width, self.size.width),
            axis(self.monitor.y, self.crop.y, self.crop.height, self.size.height),
        ]
    }

    pub(crate) fn desktop_to_image(&self, builtin::Bounds { x, y, width, height }: builtin::Bounds) -> Bounds {
        let [(left, across), (top, down)] = self.desktop_axes();
        Bounds {
            x: ((f64::from(x) - left) / across).round() as i32,
            y: ((f64::from(y) - top) / down).round() as i32,
            width: ((f64::from(width) / across).round() as u32).max(1),
            height: ((f64::from(height) / down).round() as u32).max(1),
        }
    }

    /// From the corner of the frame's monitor. It may lie on a monitor to the right or below.
    pub(crate) fn desktop_to_monitor(&self, (x, y): (i32, i32)) -> Result<Pixel> {
        let axis = |at: i32, origin: i32| u32::try_from(i64::from(at) - i64::from(origin));
        match (axis(x, self.monitor.x), axis(y, self.monitor.y)) {
            (Ok(x), Ok(y)) => Ok(Pixel { x, y }),
            _ => Err(self.out_of_bounds("The element".into(), Unit::Pixels)),
        }
    }

    fn out_of_bounds(&self, what: String, unit: Unit) -> Error {
        let name = if self.id == 0 { self.monitor.name.clone() } else { format!("frame {}", self.id) };
        let hint = match unit {
            Unit::Pixels => {
                "Count in its pixels from 0, or name another frame, or take a screenshot of the whole monitor."
            }
            Unit::Fractions => "Fractions run from 0 to 1.",
        };
        Error::new(code::OUT_OF_BOUNDS, format!("{what} lies outside {name}, which is {}.", self.size), hint)
    }
}

#[derive(Default)]
pub(crate) struct FrameHistory {
    /// Oldest first.
    frames: VecDeque<Frame>,
    last_id: u64,
    /// Frames up to this id predate the current monitor layout.
    stale_up_to: u64,
    layout_generation: u64,
    /// The last layout that had any monitor.
    monitors: Vec<Monitor>,
}

impl FrameHistory {
    /// Makes all frames stale if the layout has changed. A monitor's id may change without that.
    pub(crate) fn update_monitors(&mut self, monitors: &[Monitor]) {
        if monitors.is_empty() {
            return;
        }
        let geometry = |Monitor { name, x, y, width, height, scale, .. }: &Monitor| {
            (name.clone(), *x, *y, *width, *height, *scale)
        };
        if !self.monitors.iter().map(geometry).eq(monitors.iter().map(geometry)) {
            self.stale_up_to = self.last_id;
            self.layout_generation += 1;
        }
        self.monitors = monitors.into();
    }

    /// Returns the new frame's id.
    pub(crate) fn push(&mut self, monitor: Monitor, crop: Rect, size: Size) -> u64 {
        if self.frames.len() == MAX_FRAMES {
            self.frames.pop_front();
        }
        self.last_id += 1;
        self.frames.push_back(Frame { id: self.last_id, monitor, crop, size });
        self.last_id
    }

    /// How often the monitor layout has changed.
    pub(crate) fn layout_generation(&self) -> u64 {
        self.layout_generation
    }

    /// The frame of the whole desktop, from the corner of its monitors' bounding box.
    pub(crate) fn desktop(&self) -> Frame {
        let corner = |edge: fn(&Monitor) -> i32| self.monitors.iter().map(edge).min().unwrap_or(0);
        Frame::whole(Monitor::new("the desktop", (corner(|monitor| monitor.x), corner(|monitor| monitor.y)), (0, 0)))
    }

    pub(crate) fn latest_id(&self) -> Option<u64> {
        self.frames.back().map(|frame| frame.id)
    }

    /// The frame with this id, by default the latest; `None` before the first screenshot.
    pub(crate) fn get(&self, id: Option<u64>) -> Result<Option<Frame>> {
        let Some(id) = id.or(self.latest_id()) else { return Ok(None) };
        let hint = "Take a new screenshot.";
        let Some(frame) = self.frames.iter().find(|frame| frame.id == id) else {
            let message = format!("Frame {id} is not among the last {MAX_FRAMES} screenshots.");
            return Err(Error::new(code::UNKNOWN_FRAME, message, hint));
        };
        if id <= self.stale_up_to {
            return Err(Error::new(code::STALE_FRAME, format!("The monitors have changed since frame {id}."), hint));
        }
        Ok(Some(frame.clone()))
    }

    /// The input that moves the pointer to a pixel of the frame's monitor. For `all`, the pixel may lie between monitors.
    pub(crate) fn move_to(&self, frame: &Frame, pixel: Pixel) -> Result<Input> {
        let move_on = |monitor: &Monitor| {
            let map_axis = |at: u32, origin: i32, edge: i32, length: u32| {
                u32::try_from(i64::from(at) + i64::from(origin) - i64::from(edge)).ok().filter(|&at| at < length)
            };
            Some(Input::Move {
                monitor: monitor.id,
                x: map_axis(pixel.x, frame.monitor.x, monitor.x, monitor.width)?,
                y: map_axis(pixel.y, frame.monitor.y, monitor.y, monitor.height)?,
            })
        };
        // Monitors may overlap, so the frame's own is tried first.
        let own = self.monitors.iter().filter(|monitor| monitor.name == frame.monitor.name);
        own.chain(&self.monitors).find_map(move_on).ok_or_else(|| {
            Error::new(code::OUT_OF_BOUNDS, "The point lies between the monitors.", "Choose one on a monitor.")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitor(width: u32, height: u32) -> Monitor {
        Monitor::new("a", (0, 0), (width, height))
    }

    fn code_of<T>(result: Result<T>) -> String {
        result.err().map(|error| error.problem().code().into()).unwrap_or_default()
    }

    #[test]
    fn each_pixel_of_a_frame_maps_back_into_what_it_shows() {
        for (crop, size) in
            [(Rect::new(0, 0, 333, 7), Size::new(333, 7)), (Rect::new(101, 53, 1001, 701), Size::new(317, 222))]
        {
            let frame = Frame { id: 1, monitor: monitor(1920, 1080), crop, size };
            for (x, y) in (0..size.width).zip((0..size.height).cycle()) {
                let pixel = frame.point_to_monitor(Point::new(f64::from(x) + 0.9, y), Unit::Pixels).unwrap();
                let rect = Rect::new(pixel.x, pixel.y, 1, 1);
                let area = Area { x: x.into(), y: y.into(), width: 1.0, height: 1.0 };
                assert_eq!(frame.rect_to_image(rect), Some(Rect::new(x, y, 1, 1)));
                assert!(frame.area_to_monitor(area, Unit::Pixels).unwrap().contains(rect));
            }
            let top_right = frame.point_to_monitor(Point::new(1, 0), Unit::Fractions).unwrap();
            assert_eq!(top_right, Pixel { x: crop.right() - 1, y: crop.y });
            let right_part = Area { x: 0.7, y: 0.0, width: 0.1 + 0.2, height: 1.0 };
            assert_eq!(frame.area_to_monitor(right_part, Unit::Fractions).unwrap().right(), crop.right());
            for (x, unit) in [
                (-0.1, Unit::Pixels),
                (size.width.into(), Unit::Pixels),
                (1.01, Unit::Fractions),
                (1e300, Unit::Pixels),
            ] {
                assert_eq!(code_of(frame.point_to_monitor(Point { x, y: 0.0 }, unit)), code::OUT_OF_BOUNDS);
                let area = Area { x, y: 0.0, width: 1.0, height: 1.0 };
                assert_eq!(code_of(frame.area_to_monitor(area, unit)), code::OUT_OF_BOUNDS);
            }
        }
    }

    #[test]
    fn the_last_64_are_kept_until_the_monitors_change() {
        let mut frames = FrameHistory::default();
        frames.update_monitors(&[monitor(8, 8)]);
        for _ in 0..70 {
            frames.push(monitor(8, 8), Rect::new(0, 0, 8, 8), Size::new(8, 8));
        }
        let mut replugged = monitor(8, 8);
        replugged.id = 5;
        frames.update_monitors(&[]);
        frames.update_monitors(&[replugged]);
        assert_eq!([6, 7, 71].map(|id| code_of(frames.get(Some(id)))), [code::UNKNOWN_FRAME, "", code::UNKNOWN_FRAME]);
        frames.update_monitors(&[monitor(9, 9)]);
        frames.update_monitors(&[monitor(8, 8)]);
        assert_eq!(code_of(frames.get(None)), code::STALE_FRAME);
    }
}
