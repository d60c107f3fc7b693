//! The tools for the pointer.

use std::time::Duration;

use framewire_engine::{Button, Input};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    acting::{Done, STEP_PAUSE, Space, Step, Then, act},
    chords::Chord,
    failure::{Outcome, invalid},
    frames::Point,
    schema::within,
    tools::{Answer, Context},
};

const NOTCH: i32 = 120;
const MOST_WAYPOINTS: usize = 100;
/// A program takes it for a drag only after some motion, and must have time to answer that.
const DRAG_STEPS: u32 = 8;
const DROP_PAUSE: Duration = Duration::from_millis(80);

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Which {
    #[default]
    Left,
    #[serde(alias = "wheel")]
    Middle,
    Right,
    Back,
    Forward,
}

fn press(which: Option<Which>, is_down: bool) -> Step {
    let button = [Button::Left, Button::Middle, Button::Right, Button::Back, Button::Forward]
        [which.unwrap_or_default() as usize];
    Step::Send(Input::Button { button, is_down })
}

fn holding(modifiers: Option<&[String]>, steps: impl IntoIterator<Item = Step>) -> Outcome<Vec<Step>> {
    let chord = Chord::parse_modifiers(modifiers.unwrap_or_default())?;
    let [down, up] = [true, false].map(|is_down| chord.inputs(is_down).into_iter().map(Step::Send));
    Ok(down.chain(steps).chain(up).collect())
}

fn optional_point(x: Option<f64>, y: Option<f64>) -> Outcome<Option<Point>> {
    match (x, y) {
        (Some(x), Some(y)) => Ok(Some(Point { x, y })),
        (None, None) => Ok(None),
        _ => Err(invalid("A point has both x and y.", "Give both, or neither for where the pointer is.")),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Click {
    x: f64,
    y: f64,
    /// `left` by default.
    button: Option<Which>,
    /// 2 for a double click, and at most 3.
    count: Option<u32>,
    /// To hold meanwhile: ctrl, shift, alt or meta.
    modifiers: Option<Vec<String>>,
    #[serde(flatten)]
    space: Space,
    #[serde(flatten)]
    then: Then,
}

pub(super) async fn click(
    context: Context,
    Click { x, y, button, count, modifiers, space, then }: Click,
) -> Outcome<Answer<Done>> {
    let clicks = (0..within("count", count, 1, 1..=3)?).flat_map(|_| [press(button, true), press(button, false)]);
    let plan = |places: Vec<_>| holding(modifiers.as_deref(), places.into_iter().map(Step::MoveTo).chain(clicks));
    act(context, (space, vec![Point { x, y }]), then, format!("Clicked at {x}, {y}."), plan).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Move {
    x: f64,
    y: f64,
    #[serde(flatten)]
    space: Space,
    #[serde(flatten)]
    then: Then,
}

pub(super) async fn move_pointer(context: Context, Move { x, y, space, then }: Move) -> Outcome<Answer<Done>> {
    let plan = |places: Vec<_>| Ok(places.into_iter().map(Step::MoveTo).collect());
    act(context, (space, vec![Point { x, y }]), then, format!("Moved to {x}, {y}."), plan).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Drag {
    from: Point,
    to: Point,
    /// Up to 100 points to pass on the way.
    waypoints: Option<Vec<Point>>,
    /// `left` by default.
    button: Option<Which>,
    /// To hold meanwhile: ctrl, shift, alt or meta.
    modifiers: Option<Vec<String>>,
    #[serde(flatten)]
    space: Space,
    #[serde(flatten)]
    then: Then,
}

pub(super) async fn drag(
    context: Context,
    Drag { from, to, waypoints, button, modifiers, space, then }: Drag,
) -> Outcome<Answer<Done>> {
    let waypoints = waypoints.unwrap_or_default();
    if waypoints.len() > MOST_WAYPOINTS {
        return Err(invalid(format!("A drag has at most {MOST_WAYPOINTS} waypoints."), "Leave some out."));
    }
    let plan = |places: Vec<(u32, u32)>| {
        let count = DRAG_STEPS.div_ceil(places.len() as u32 - 1);
        let mut steps = vec![Step::MoveTo(places[0]), press(button, true), Step::Pause(STEP_PAUSE)];
        for leg in places.windows(2) {
            let between = |a: u32, b: u32, step: u32| (a * (count - step) + b * step) / count;
            steps.extend(
                (1..count)
                    .map(|step| Step::Pass((between(leg[0].0, leg[1].0, step), between(leg[0].1, leg[1].1, step)))),
            );
            steps.extend([Step::MoveTo(leg[1]), Step::Pause(STEP_PAUSE)]);
        }
        holding(modifiers.as_deref(), steps.into_iter().chain([Step::Pause(DROP_PAUSE), press(button, false)]))
    };
    let summary = format!("Dragged from {}, {} to {}, {}.", from.x, from.y, to.x, to.y);
    act(context, (space, [&[from], &waypoints[..], &[to]].concat()), then, summary, plan).await
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Up,
    Down,
    Left,
    Right,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Scroll {
    direction: Direction,
    /// Notches of the wheel: 3 by default, and at most 100.
    amount: Option<u32>,
    x: Option<f64>,
    y: Option<f64>,
    /// To hold meanwhile: ctrl, shift, alt or meta.
    modifiers: Option<Vec<String>>,
    #[serde(flatten)]
    space: Space,
    #[serde(flatten)]
    then: Then,
}

pub(super) async fn scroll(
    context: Context,
    Scroll { direction, amount, x, y, modifiers, space, then }: Scroll,
) -> Outcome<Answer<Done>> {
    let amount = within("amount", amount, 3, 1..=100)?;
    let turn = amount as i32 * NOTCH;
    let (right, down) = [(0, -turn), (0, turn), (-turn, 0), (turn, 0)][direction as usize];
    let plan = |places: Vec<_>| {
        holding(
            modifiers.as_deref(),
            places.into_iter().map(Step::MoveTo).chain([Step::Send(Input::Scroll { right, down })]),
        )
    };
    let summary = format!("Scrolled {} by {amount}.", format!("{direction:?}").to_lowercase());
    act(context, (space, optional_point(x, y)?.into_iter().collect()), then, summary, plan).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Press {
    /// `left` by default.
    button: Option<Which>,
    /// With `y`, where to move first.
    x: Option<f64>,
    y: Option<f64>,
    #[serde(flatten)]
    space: Space,
    #[serde(flatten)]
    then: Then,
}

async fn press_button(
    context: Context,
    Press { button, x, y, space, then }: Press,
    is_down: bool,
) -> Outcome<Answer<Done>> {
    let plan = |places: Vec<_>| Ok(places.into_iter().map(Step::MoveTo).chain([press(button, is_down)]).collect());
    let summary = format!("The button is {}.", if is_down { "down" } else { "up" });
    act(context, (space, optional_point(x, y)?.into_iter().collect()), then, summary, plan).await
}

pub(super) async fn button_down(context: Context, arguments: Press) -> Outcome<Answer<Done>> {
    press_button(context, arguments, true).await
}

pub(super) async fn button_up(context: Context, arguments: Press) -> Outcome<Answer<Done>> {
    press_button(context, arguments, false).await
}
