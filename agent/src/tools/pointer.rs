//! Clicking, moving, dragging and scrolling.

use std::time::Duration;

use framewire_engine::{Button, Input, Modifiers};

use super::input::{AfterInput, InputOutput};
use crate::{
    computer::Computer,
    error::{Error, Result},
    geometry::{Coordinates, Pixel, Point, Target},
    keys::Chord,
    limits::check_range,
    session::{Permission, STEP_PAUSE, Step},
};

/// Scroll units in one notch of the wheel.
const WHEEL_NOTCH: i32 = 120;
const MAX_WAYPOINTS: usize = 100;
/// A program recognises a drag only after some motion, and needs time to react to that.
const MIN_DRAG_STEPS: u32 = 8;
const DROP_PAUSE: Duration = Duration::from_millis(80);

/// The request of [`Computer::click`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Click {
    /// Where to click.
    pub at: Target,
    /// The left button by default.
    pub button: Button,
    /// 1 by default, 2 for a double click, and at most 3.
    pub count: u32,
    /// The keys to hold during the click.
    pub modifiers: Modifiers,
    /// What `at` refers to.
    pub coordinates: Coordinates,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl Click {
    /// One click of the left button.
    pub fn new(at: impl Into<Target>) -> Self {
        Self {
            at: at.into(),
            button: Button::Left,
            count: 1,
            modifiers: Modifiers::NONE,
            coordinates: Coordinates::default(),
            after: AfterInput::default(),
        }
    }
}

/// The request of [`Computer::move_pointer`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MovePointer {
    /// Where to move.
    pub to: Target,
    /// What `to` refers to.
    pub coordinates: Coordinates,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl MovePointer {
    /// A move to a control, or to a point of the latest screenshot.
    pub fn new(to: impl Into<Target>) -> Self {
        Self { to: to.into(), coordinates: Coordinates::default(), after: AfterInput::default() }
    }
}

/// The request of [`Computer::drag`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Drag {
    /// Where the button is pressed.
    pub from: Target,
    /// Where the button is released.
    pub to: Target,
    /// Up to 100 points to pass on the way.
    pub waypoints: Vec<Point>,
    /// The left button by default.
    pub button: Button,
    /// The keys to hold during the drag.
    pub modifiers: Modifiers,
    /// What the points refer to.
    pub coordinates: Coordinates,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl Drag {
    /// A straight drag with the left button.
    pub fn new(from: impl Into<Target>, to: impl Into<Target>) -> Self {
        Self {
            from: from.into(),
            to: to.into(),
            waypoints: Vec::new(),
            button: Button::Left,
            modifiers: Modifiers::NONE,
            coordinates: Coordinates::default(),
            after: AfterInput::default(),
        }
    }
}

/// The direction of a [`Scroll`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScrollDirection {
    /// Towards the top of the content.
    Up,
    /// Towards the bottom of the content.
    Down,
    /// Towards the left of the content.
    Left,
    /// Towards the right of the content.
    Right,
}

/// The request of [`Computer::scroll`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scroll {
    /// Which way to scroll.
    pub direction: ScrollDirection,
    /// Notches of the wheel: 3 by default, and at most 100.
    pub amount: u32,
    /// Where to move the pointer first.
    pub at: Option<Target>,
    /// The keys to hold while scrolling.
    pub modifiers: Modifiers,
    /// What `at` refers to.
    pub coordinates: Coordinates,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl Scroll {
    /// Three notches, where the pointer is.
    pub fn new(direction: ScrollDirection) -> Self {
        Self {
            direction,
            amount: 3,
            at: None,
            modifiers: Modifiers::NONE,
            coordinates: Coordinates::default(),
            after: AfterInput::default(),
        }
    }
}

/// The request of [`Computer::button_down`] and [`Computer::button_up`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HoldButton {
    /// The button to press or release.
    pub button: Button,
    /// Where to move the pointer first.
    pub at: Option<Target>,
    /// What `at` refers to.
    pub coordinates: Coordinates,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl HoldButton {
    /// Presses or releases `button` where the pointer is.
    pub fn new(button: Button) -> Self {
        Self { button, at: None, coordinates: Coordinates::default(), after: AfterInput::default() }
    }
}

impl Computer {
    /// Clicks at a point, or on a control.
    pub async fn click(&self, request: Click) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let Click { at, button, count, modifiers, coordinates, after } = request;
        check_range("count", count, 1..=3)?;
        let plan = |pixels| with_modifiers(modifiers, click_steps(pixels, button, count));
        self.send_input(&[at], coordinates, after, plan).await
    }

    /// Moves the pointer to a point.
    pub async fn move_pointer(&self, request: MovePointer) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        self.send_input(&[request.to], request.coordinates, request.after, moves).await
    }

    /// Presses a button at one point, and releases it at another.
    pub async fn drag(&self, request: Drag) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let Drag { from, to, waypoints, button, modifiers, coordinates, after } = request;
        if waypoints.len() > MAX_WAYPOINTS {
            return Err(Error::invalid(format!("A drag has at most {MAX_WAYPOINTS} waypoints."), "Leave some out."));
        }
        let points: Vec<_> = [from].into_iter().chain(waypoints.into_iter().map(Target::Point)).chain([to]).collect();
        self.send_input(&points, coordinates, after, |path| with_modifiers(modifiers, drag_steps(&path, button))).await
    }

    /// Turns the wheel.
    pub async fn scroll(&self, request: Scroll) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let Scroll { direction, amount, at, modifiers, coordinates, after } = request;
        check_range("amount", amount, 1..=100)?;
        let distance = amount as i32 * WHEEL_NOTCH;
        let scroll = match direction {
            ScrollDirection::Up => Input::Scroll { right: 0, down: -distance },
            ScrollDirection::Down => Input::Scroll { right: 0, down: distance },
            ScrollDirection::Left => Input::Scroll { right: -distance, down: 0 },
            ScrollDirection::Right => Input::Scroll { right: distance, down: 0 },
        };
        let plan = |pixels| {
            let mut steps = moves(pixels);
            steps.push(Step::Send(scroll));
            with_modifiers(modifiers, steps)
        };
        self.send_input(at.as_slice(), coordinates, after, plan).await
    }

    /// Presses a button, and holds it until [`Self::button_up`].
    pub async fn button_down(&self, request: HoldButton) -> Result<InputOutput, Error> {
        self.set_button(request, true).await
    }

    /// Releases a button.
    pub async fn button_up(&self, request: HoldButton) -> Result<InputOutput, Error> {
        self.set_button(request, false).await
    }

    async fn set_button(&self, request: HoldButton, is_down: bool) -> Result<InputOutput> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let plan = |pixels| {
            let mut steps = moves(pixels);
            steps.push(button_step(request.button, is_down));
            steps
        };
        self.send_input(request.at.as_slice(), request.coordinates, request.after, plan).await
    }
}

pub(crate) fn moves(pixels: Vec<Pixel>) -> Vec<Step> {
    pixels.into_iter().map(Step::MoveTo).collect()
}

pub(crate) fn click_steps(pixels: Vec<Pixel>, button: Button, count: u32) -> Vec<Step> {
    let mut steps = moves(pixels);
    for _ in 0..count {
        steps.extend([button_step(button, true), button_step(button, false)]);
    }
    steps
}

fn button_step(button: Button, is_down: bool) -> Step {
    Step::Send(Input::Button { button, is_down })
}

pub(crate) fn with_modifiers(modifiers: Modifiers, steps: Vec<Step>) -> Vec<Step> {
    let chord = Chord::of_modifiers(modifiers);
    let press = chord.press().into_iter().map(Step::Send);
    let release = chord.release().into_iter().map(Step::Send);
    press.chain(steps).chain(release).collect()
}

/// `path` has at least two pixels.
pub(crate) fn drag_steps(path: &[Pixel], button: Button) -> Vec<Step> {
    let per_segment = MIN_DRAG_STEPS.div_ceil(path.len() as u32 - 1);
    let mut steps = vec![Step::MoveTo(path[0]), button_step(button, true), Step::Pause(STEP_PAUSE)];
    for (&from, &to) in path.iter().zip(&path[1..]) {
        for step in 1..per_segment {
            let interpolate = |from: u32, to: u32| (from * (per_segment - step) + to * step) / per_segment;
            steps.push(Step::MoveThrough(Pixel { x: interpolate(from.x, to.x), y: interpolate(from.y, to.y) }));
        }
        steps.extend([Step::MoveTo(to), Step::Pause(STEP_PAUSE)]);
    }
    // A web page takes the first move over a drop target as the entry, and accepts the drop at a later one.
    if let [.., before, end] = *path {
        let towards = |from: u32, to: u32| if to < from { from - 1 } else { from + u32::from(to > from) };
        let beside = Pixel { x: towards(end.x, before.x), y: towards(end.y, before.y) };
        steps.extend([Step::Pause(DROP_PAUSE), Step::MoveThrough(beside), Step::Pause(DROP_PAUSE), Step::MoveTo(end)]);
    }
    steps.extend([Step::Pause(DROP_PAUSE), button_step(button, false)]);
    steps
}
