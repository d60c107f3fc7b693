//! The screenshots that were handed out, and the way back from a point in one to a monitor's own pixel.

use std::collections::VecDeque;

use framewire_engine::{Input, Monitor, Problem, Rect, Size, code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::failure::{Outcome, invalid};

const MOST_FRAMES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    #[default]
    #[serde(alias = "pixel", alias = "px")]
    Pixels,
    #[serde(alias = "fraction")]
    Fractions,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Area {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

/// A rectangle in a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(super) struct Bounds {
    x: u32,
    y: u32,
    width: u32,
    height: u32,
}

impl From<Rect> for Bounds {
    fn from(Rect { x, y, width, height }: Rect) -> Self {
        Self { x, y, width, height }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    /// 0 for a whole monitor that no screenshot was taken of.
    pub(super) id: u64,
    /// For `all`, the rectangle around them.
    pub(super) monitor: Monitor,
    /// In the monitor's own pixels.
    pub(super) crop: Rect,
    pub(super) size: Size,
}

/// Where an edge of a grid of `from` pixels lies in one of `to`, rounded down and up.
fn edge(at: u32, from: u32, to: u32) -> [u32; 2] {
    let scaled = u64::from(at) * u64::from(to);
    [scaled / u64::from(from.max(1)), scaled.div_ceil(from.max(1).into())].map(|at| at as u32)
}

/// The pixels of a picture of size `to` that cover `rect` of one of size `from`.
pub(super) fn rescaled(rect: Rect, from: Size, to: Size) -> Rect {
    let (left, top) = (edge(rect.x, from.width, to.width)[0], edge(rect.y, from.height, to.height)[0]);
    Rect::new(
        left,
        top,
        edge(rect.right(), from.width, to.width)[1] - left,
        edge(rect.bottom(), from.height, to.height)[1] - top,
    )
}

impl Frame {
    pub(super) fn whole(monitor: Monitor) -> Self {
        let size = Size::new(monitor.width, monitor.height);
        Self { id: 0, monitor, crop: size.rect(), size }
    }

    pub(super) fn monitor_size(&self) -> Size {
        Size::new(self.monitor.width, self.monitor.height)
    }

    fn outside(&self, what: String, unit: Unit) -> Problem {
        let name = if self.id == 0 { self.monitor.name.clone() } else { format!("frame {}", self.id) };
        let hint = match unit {
            Unit::Pixels => {
                "Count in its pixels from 0, or name another frame, or take a screenshot of the whole monitor."
            }
            Unit::Fractions => "Fractions run from 0 to 1.",
        };
        Problem::new(code::OUT_OF_BOUNDS, format!("{what} lies outside {name}, which is {}.", self.size), hint)
    }

    /// The monitor's own pixel in the middle of the frame's.
    pub(super) fn locate(&self, Point { x, y }: Point, unit: Unit) -> Outcome<(u32, u32)> {
        let along = |at: f64, shown: u32, start: u32, length: u32| {
            let own = match unit {
                Unit::Pixels if (0.0..shown.into()).contains(&at) => {
                    (2 * at as u64 + 1) * u64::from(length) / (2 * u64::from(shown))
                }
                Unit::Fractions if (0.0..=1.0).contains(&at) => (at * f64::from(length)) as u64,
                _ => return None,
            };
            Some(start + (own as u32).min(length.checked_sub(1)?))
        };
        let place = along(x, self.size.width, self.crop.x, self.crop.width).zip(along(
            y,
            self.size.height,
            self.crop.y,
            self.crop.height,
        ));
        Ok(place.ok_or_else(|| self.outside(format!("The point {x}, {y}"), unit))?)
    }

    /// The monitor's own pixels that cover it.
    pub(super) fn cover(&self, Area { x, y, width, height }: Area, unit: Unit) -> Outcome<Rect> {
        if width <= 0.0 || height <= 0.0 {
            return Err(invalid(
                "An area's width and height are above 0.",
                "Give its top left corner, and then its size.",
            ));
        }
        let along = |at: f64, extent: f64, shown: u32, length: u32| {
            let full = if unit == Unit::Pixels { shown.into() } else { 1.0 };
            // Fractions that add up to 1 may be a hair above it.
            let [from, to] = [(at, 1e-6), (at + extent, -1e-6)].map(|(at, hair)| at / full * f64::from(length) + hair);
            (from >= 0.0 && from < length.into() && to <= length.into())
                .then(|| (from as u32, (to.ceil() as u32).saturating_sub(from as u32).max(1)))
        };
        let spans =
            along(x, width, self.size.width, self.crop.width).zip(along(y, height, self.size.height, self.crop.height));
        let ((left, across), (top, down)) =
            spans.ok_or_else(|| self.outside(format!("Some of the area {width}x{height} at {x}, {y}"), unit))?;
        Ok(Rect::new(self.crop.x + left, self.crop.y + top, across, down))
    }

    /// Where the frame shows some of the monitor's own pixels.
    pub(super) fn shows(&self, rect: Rect) -> Option<Rect> {
        let inside = Some(rect.intersection(self.crop)).filter(|inside| !inside.is_empty())?;
        Some(rescaled(inside.shifted(-(self.crop.x as i32), -(self.crop.y as i32)), self.crop.size(), self.size))
    }
}

#[derive(Default)]
pub(super) struct Frames {
    /// The latest last.
    kept: VecDeque<Frame>,
    last_id: u64,
    /// Those up to this one are from before the monitors changed.
    stale_up_to: u64,
    layout: u64,
    /// The last that there were.
    monitors: Vec<Monitor>,
}

impl Frames {
    pub(super) fn follow(&mut self, monitors: &[Monitor]) {
        let looks = |Monitor { name, x, y, width, height, scale, .. }: &Monitor| {
            (name.clone(), *x, *y, *width, *height, *scale)
        };
        if !monitors.is_empty() {
            if !self.monitors.iter().map(looks).eq(monitors.iter().map(looks)) {
                (self.stale_up_to, self.layout) = (self.last_id, self.layout + 1);
            }
            self.monitors = monitors.into();
        }
    }

    pub(super) fn add(&mut self, monitor: Monitor, crop: Rect, size: Size) -> Frame {
        self.last_id += 1;
        self.kept.push_back(Frame { id: self.last_id, monitor, crop, size });
        self.kept.drain(..self.kept.len().saturating_sub(MOST_FRAMES));
        self.kept[self.kept.len() - 1].clone()
    }

    /// How often the monitors have changed.
    pub(super) fn layout(&self) -> u64 {
        self.layout
    }

    pub(super) fn latest_id(&self) -> Option<u64> {
        self.kept.back().map(|frame| frame.id)
    }

    /// By default the latest; `None` if there has been none.
    pub(super) fn get(&self, id: Option<u64>) -> Outcome<Option<Frame>> {
        let Some(id) = id.or(self.latest_id()) else { return Ok(None) };
        let (code, message) = match self.kept.iter().find(|frame| frame.id == id) {
            Some(frame) if id > self.stale_up_to => return Ok(Some(frame.clone())),
            Some(_) => (code::STALE_FRAME, format!("The monitors have changed since frame {id}.")),
            None => (code::UNKNOWN_FRAME, format!("Frame {id} is not among the last {MOST_FRAMES} screenshots.")),
        };
        Err(Problem::new(code, message, "Take a new screenshot.").into())
    }

    /// The move to one of the own pixels of a frame's monitor, which for `all` may lie between two.
    pub(super) fn move_to(&self, Frame { monitor: whole, .. }: &Frame, (x, y): (u32, u32)) -> Outcome<Input> {
        let on = |monitor: &Monitor| {
            let along = |at: u32, origin: i32, edge: i32, length: u32| {
                u32::try_from(i64::from(at) + i64::from(origin) - i64::from(edge)).ok().filter(|&at| at < length)
            };
            Some(Input::Move {
                monitor: monitor.id,
                x: along(x, whole.x, monitor.x, monitor.width)?,
                y: along(y, whole.y, monitor.y, monitor.height)?,
            })
        };
        let between = || {
            Problem::new(code::OUT_OF_BOUNDS, "The point lies between the monitors.", "Choose one on a monitor.").into()
        };
        self.monitors
            .iter()
            .filter(|monitor| monitor.name == whole.name)
            .chain(&self.monitors)
            .find_map(on)
            .ok_or_else(between)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitor(width: u32, height: u32) -> Monitor {
        Monitor::new("a", (0, 0), (width, height))
    }

    fn code_of<T>(outcome: Outcome<T>) -> String {
        outcome.err().map(|failure| failure.problem.code().into()).unwrap_or_default()
    }

    #[test]
    fn each_pixel_of_a_frame_maps_back_into_what_it_shows() {
        for (crop, size) in
            [(Rect::new(0, 0, 333, 7), Size::new(333, 7)), (Rect::new(101, 53, 1001, 701), Size::new(317, 222))]
        {
            let frame = Frame { id: 1, monitor: monitor(1920, 1080), crop, size };
            for (x, y) in (0..size.width).zip((0..size.height).cycle()) {
                let (own_x, own_y) = frame.locate(Point { x: f64::from(x) + 0.9, y: y.into() }, Unit::Pixels).unwrap();
                let (own, area) =
                    (Rect::new(own_x, own_y, 1, 1), Area { x: x.into(), y: y.into(), width: 1.0, height: 1.0 });
                assert_eq!(frame.shows(own), Some(Rect::new(x, y, 1, 1)));
                assert!(frame.cover(area, Unit::Pixels).unwrap().contains(own));
            }
            assert_eq!(frame.locate(Point { x: 1.0, y: 0.0 }, Unit::Fractions).unwrap(), (crop.right() - 1, crop.y));
            assert_eq!(
                frame.cover(Area { x: 0.7, y: 0.0, width: 0.1 + 0.2, height: 1.0 }, Unit::Fractions).unwrap().right(),
                crop.right()
            );
            for (x, unit) in [
                (-0.1, Unit::Pixels),
                (size.width.into(), Unit::Pixels),
                (1.01, Unit::Fractions),
                (1e300, Unit::Pixels),
            ] {
                assert_eq!(code_of(frame.locate(Point { x, y: 0.0 }, unit)), code::OUT_OF_BOUNDS);
                assert_eq!(
                    code_of(frame.cover(Area { x, y: 0.0, width: 1.0, height: 1.0 }, unit)),
                    code::OUT_OF_BOUNDS
                );
            }
        }
    }

    #[test]
    fn the_last_64_are_kept_until_the_monitors_change() {
        let mut frames = Frames::default();
        frames.follow(&[monitor(8, 8)]);
        (0..70).for_each(|_| _ = frames.add(monitor(8, 8), Rect::new(0, 0, 8, 8), Size::new(8, 8)));
        let mut returned = monitor(8, 8);
        returned.id = 5;
        [&[][..], &[returned]].into_iter().for_each(|monitors| frames.follow(monitors));
        assert_eq!([6, 7, 71].map(|id| code_of(frames.get(Some(id)))), [code::UNKNOWN_FRAME, "", code::UNKNOWN_FRAME]);
        [monitor(9, 9), monitor(8, 8)].into_iter().for_each(|monitor| frames.follow(&[monitor]));
        assert_eq!(code_of(frames.get(None)), code::STALE_FRAME);
    }
}
