//! `computer_click`, `computer_move`, `computer_drag`, `computer_scroll`, `computer_button_down` and `computer_button_up`.

use framewire_engine::{Button, quoted};
use schemars::JsonSchema;
use serde::Deserialize;

use super::common::{AfterInputArguments, InputResult, Unit, coordinates, input_response};
use crate::{
    computer::Computer,
    error::{Error, Result},
    geometry::{self, Coordinates, Target},
    keys::parse_modifiers,
    mcp::response::Response,
    tools::pointer::{Click, Drag, HoldButton, MovePointer, Scroll, ScrollDirection},
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Point {
    x: f64,
    y: f64,
}

impl From<Point> for geometry::Point {
    fn from(Point { x, y }: Point) -> Self {
        Self { x, y }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NestedTarget {
    x: Option<f64>,
    y: Option<f64>,
    /// In place of x and y.
    element: Option<String>,
}

/// A point, or an element.
#[derive(Deserialize, JsonSchema)]
struct TargetArguments {
    x: Option<f64>,
    y: Option<f64>,
    /// In place of x and y: an id from computer_elements, a whole name, or `role:name`.
    element: Option<String>,
}

impl From<NestedTarget> for TargetArguments {
    fn from(NestedTarget { x, y, element }: NestedTarget) -> Self {
        Self { x, y, element }
    }
}

impl TargetArguments {
    fn optional(self) -> Result<Option<Target>> {
        match (self.x, self.y, self.element.filter(|element| !element.trim().is_empty())) {
            (Some(x), Some(y), None) => Ok(Some(geometry::Point { x, y }.into())),
            (None, None, element) => Ok(element.map(Target::Element)),
            _ => Err(no_target()),
        }
    }

    /// Also returns it in words.
    fn required(self) -> Result<(Target, String)> {
        let target = self.optional()?.ok_or_else(no_target)?;
        let words = match &target {
            Target::Point(geometry::Point { x, y }) => format!("{x}, {y}"),
            Target::Element(element) => quoted(element),
        };
        Ok((target, words))
    }
}

fn no_target() -> Error {
    Error::invalid("A point has both x and y, and an element has neither.", "Give x and y, or `element`.")
}

/// What every point counts in.
#[derive(Deserialize, JsonSchema)]
struct CoordinatesArguments {
    /// The screenshot that points count in; by default the latest.
    frame: Option<u64>,
    /// Its pixels by default, or fractions from 0 to 1.
    unit: Option<Unit>,
}

impl From<CoordinatesArguments> for Coordinates {
    fn from(arguments: CoordinatesArguments) -> Self {
        coordinates(arguments.frame, arguments.unit)
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ButtonName {
    Left,
    #[serde(alias = "wheel")]
    Middle,
    Right,
    Back,
    Forward,
}

fn button(name: Option<ButtonName>) -> Button {
    match name {
        None | Some(ButtonName::Left) => Button::Left,
        Some(ButtonName::Middle) => Button::Middle,
        Some(ButtonName::Right) => Button::Right,
        Some(ButtonName::Back) => Button::Back,
        Some(ButtonName::Forward) => Button::Forward,
    }
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ClickArguments {
    #[serde(flatten)]
    target: TargetArguments,
    /// `left` by default.
    button: Option<ButtonName>,
    /// 2 for a double click, and at most 3.
    count: Option<u32>,
    /// To hold meanwhile: ctrl, shift, alt or meta.
    modifiers: Option<Vec<String>>,
    #[serde(flatten)]
    coordinates: CoordinatesArguments,
    #[serde(flatten)]
    after: AfterInputArguments,
}

pub(in crate::mcp) async fn click(computer: Computer, arguments: ClickArguments) -> Result<Response<InputResult>> {
    let (target, place) = arguments.target.required()?;
    let mut request = Click::new(target);
    request.button = button(arguments.button);
    request.count = arguments.count.unwrap_or(request.count);
    request.modifiers = parse_modifiers(&arguments.modifiers.unwrap_or_default())?;
    request.coordinates = arguments.coordinates.into();
    request.after = arguments.after.into();
    let summary = format!("Clicked at {place}.");
    Ok(input_response(summary, computer.click(request).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct MoveArguments {
    #[serde(flatten)]
    target: TargetArguments,
    #[serde(flatten)]
    coordinates: CoordinatesArguments,
    #[serde(flatten)]
    after: AfterInputArguments,
}

pub(in crate::mcp) async fn move_pointer(
    computer: Computer,
    arguments: MoveArguments,
) -> Result<Response<InputResult>> {
    let MoveArguments { target, coordinates, after } = arguments;
    let (to, place) = target.required()?;
    let request = MovePointer { to, coordinates: coordinates.into(), after: after.into() };
    Ok(input_response(format!("Moved to {place}."), computer.move_pointer(request).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct DragArguments {
    from: NestedTarget,
    to: NestedTarget,
    /// Up to 100 points to pass on the way.
    waypoints: Option<Vec<Point>>,
    /// `left` by default.
    button: Option<ButtonName>,
    /// To hold meanwhile: ctrl, shift, alt or meta.
    modifiers: Option<Vec<String>>,
    #[serde(flatten)]
    coordinates: CoordinatesArguments,
    #[serde(flatten)]
    after: AfterInputArguments,
}

pub(in crate::mcp) async fn drag(computer: Computer, arguments: DragArguments) -> Result<Response<InputResult>> {
    let (from, start) = TargetArguments::from(arguments.from).required()?;
    let (to, end) = TargetArguments::from(arguments.to).required()?;
    let request = Drag {
        from,
        to,
        waypoints: arguments.waypoints.unwrap_or_default().into_iter().map(Into::into).collect(),
        button: button(arguments.button),
        modifiers: parse_modifiers(&arguments.modifiers.unwrap_or_default())?,
        coordinates: arguments.coordinates.into(),
        after: arguments.after.into(),
    };
    let summary = format!("Dragged from {start} to {end}.");
    Ok(input_response(summary, computer.drag(request).await?))
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Up,
    Down,
    Left,
    Right,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ScrollArguments {
    direction: Direction,
    /// Notches of the wheel: 3 by default, and at most 100.
    amount: Option<u32>,
    #[serde(flatten)]
    target: TargetArguments,
    /// To hold meanwhile: ctrl, shift, alt or meta.
    modifiers: Option<Vec<String>>,
    #[serde(flatten)]
    coordinates: CoordinatesArguments,
    #[serde(flatten)]
    after: AfterInputArguments,
}

pub(in crate::mcp) async fn scroll(computer: Computer, arguments: ScrollArguments) -> Result<Response<InputResult>> {
    let (direction, name) = match arguments.direction {
        Direction::Up => (ScrollDirection::Up, "up"),
        Direction::Down => (ScrollDirection::Down, "down"),
        Direction::Left => (ScrollDirection::Left, "left"),
        Direction::Right => (ScrollDirection::Right, "right"),
    };
    let mut request = Scroll::new(direction);
    request.amount = arguments.amount.unwrap_or(request.amount);
    request.at = arguments.target.optional()?;
    request.modifiers = parse_modifiers(&arguments.modifiers.unwrap_or_default())?;
    request.coordinates = arguments.coordinates.into();
    request.after = arguments.after.into();
    let summary = format!("Scrolled {name} by {}.", request.amount);
    Ok(input_response(summary, computer.scroll(request).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ButtonArguments {
    /// `left` by default.
    button: Option<ButtonName>,
    #[serde(flatten)]
    target: TargetArguments,
    #[serde(flatten)]
    coordinates: CoordinatesArguments,
    #[serde(flatten)]
    after: AfterInputArguments,
}

impl ButtonArguments {
    fn into_request(self) -> Result<HoldButton> {
        Ok(HoldButton {
            button: button(self.button),
            at: self.target.optional()?,
            coordinates: self.coordinates.into(),
            after: self.after.into(),
        })
    }
}

pub(in crate::mcp) async fn button_down(
    computer: Computer,
    arguments: ButtonArguments,
) -> Result<Response<InputResult>> {
    let output = computer.button_down(arguments.into_request()?).await?;
    Ok(input_response("The button is down.".into(), output))
}

pub(in crate::mcp) async fn button_up(computer: Computer, arguments: ButtonArguments) -> Result<Response<InputResult>> {
    let output = computer.button_up(arguments.into_request()?).await?;
    Ok(input_response("The button is up.".into(), output))
}
