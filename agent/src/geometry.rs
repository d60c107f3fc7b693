//! Points and areas as an agent gives them.

/// A point in a screenshot, as [`Coordinates`] say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// From the left edge.
    pub x: f64,
    /// From the top edge.
    pub y: f64,
}

impl Point {
    /// Takes whole numbers too.
    pub fn new(x: impl Into<f64>, y: impl Into<f64>) -> Self {
        Self { x: x.into(), y: y.into() }
    }
}

/// Where the pointer is to go.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// A point of a screenshot.
    Point(Point),
    /// The centre of a control: its [`id`](crate::Element::id), its whole name, or `ROLE:NAME`. It is waited for for 2 s.
    Element(String),
}

impl From<Point> for Target {
    fn from(point: Point) -> Self {
        Self::Point(point)
    }
}

impl From<&str> for Target {
    fn from(element: &str) -> Self {
        Self::Element(element.into())
    }
}

/// Where a control or a window is, in the pixels of the latest screenshot. It may reach outside that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The left edge.
    pub x: i32,
    /// The top edge.
    pub y: i32,
    /// From the left edge to the right.
    pub width: u32,
    /// From the top edge to the bottom.
    pub height: u32,
}

/// A rectangle in a screenshot, as [`Coordinates`] say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    /// The left edge.
    pub x: f64,
    /// The top edge.
    pub y: f64,
    /// Above 0.
    pub width: f64,
    /// Above 0.
    pub height: f64,
}

/// The unit of a [`Point`] or an [`Area`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// The screenshot's pixels.
    #[default]
    Pixels,
    /// Fractions of the screenshot's width and height, from 0 to 1.
    Fractions,
}

/// The coordinate system of a request's points and areas. The default is the pixels of the latest screenshot, or of the
/// whole monitor before the first screenshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coordinates {
    /// The [`frame`](crate::Screenshot::frame) of one of the last 64 screenshots.
    pub frame: Option<u64>,
    /// Pixels by default.
    pub unit: Unit,
}

/// A pixel of a monitor at its native size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pixel {
    pub(crate) x: u32,
    pub(crate) y: u32,
}
