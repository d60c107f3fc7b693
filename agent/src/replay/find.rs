//! Waits for a step's window and element. It looks again whenever the screen changes, and scrolls to what is out of view.

use std::time::Duration;

use framewire_engine::{
    Input,
    builtin::{self, DesktopCall, Element},
    code,
};
use tokio::time::{Instant, sleep, timeout};

use super::values::Values;
use crate::{
    computer::Computer,
    error::{Error, Result},
    frames::Frame,
    geometry::{Coordinates, Pixel},
    selector::Listed,
    session::{Step as InputStep, View},
    skills::{Action, Place, Skill, Target, centre, contains},
    tools::{input::AfterInput, pointer::moves},
};

/// Programs report their controls a moment after they have painted them, so a still screen is looked at this often.
const STILL_PERIOD: Duration = Duration::from_millis(250);
const MIN_PERIOD: Duration = Duration::from_millis(30);
const SETTLE_TIME: Duration = Duration::from_millis(300);
const MAX_SETTLE_TIME: Duration = Duration::from_secs(3);
/// How long an element gets to appear before it is sought by scrolling.
const SCROLL_DELAY: Duration = Duration::from_millis(400);
const MAX_SCROLLS: u32 = 60;
/// After so many scrolls that bring nothing new, the end is reached.
const MAX_STALLS: u32 = 2;
/// The wheel changes these.
const WHEEL_ROLES: [&str; 4] = ["combobox", "slider", "spinbutton", "tab"];

pub(super) type Point = (i32, i32);

pub(super) struct Finder<'a> {
    pub(super) computer: &'a Computer,
    pub(super) values: &'a Values,
    pub(super) timeout: Duration,
    frame: Frame,
}

/// What was on the screen.
pub(super) struct Look {
    pub(super) window: builtin::Place,
    pub(super) elements: Vec<Element>,
    listed: Vec<Listed>,
}

impl Look {
    pub(super) fn by_key(&self, key: u64) -> Option<&Element> {
        self.elements.iter().find(|element| element.key == key)
    }

    pub(super) fn listed(&self, element: &Element) -> Option<Listed> {
        self.listed.iter().find(|listed| listed.element.key == element.key).cloned()
    }

    pub(super) fn place(&self) -> Place {
        self.window.clone().into()
    }
}

/// Scrolls down to the end, and then up.
pub(super) struct Search {
    start_at: Instant,
    /// A point that is known to scroll.
    anchor: Option<Point>,
    is_upwards: bool,
    scrolls: u32,
    stalls: u32,
    layout: Vec<(u64, builtin::Bounds)>,
}

impl Search {
    pub(super) fn new(anchor: Option<Point>) -> Self {
        Self {
            start_at: Instant::now() + SCROLL_DELAY,
            anchor,
            is_upwards: false,
            scrolls: 0,
            stalls: 0,
            layout: Vec::new(),
        }
    }
}

pub(super) fn failed(reason: impl Into<String>) -> Error {
    Error::new(code::STEP_FAILED, reason, "Do this step with the other tools, and then run the skill from the next.")
}

impl<'a> Finder<'a> {
    /// The caller keeps the stream running.
    pub(super) async fn new(computer: &'a Computer, values: &'a Values, timeout: Duration) -> Result<Self> {
        let session = &computer.session;
        let frame = Frame::whole(session.capture(session.monitor_of(None).await?).await?.monitor);
        Ok(Self { computer, values, timeout, frame })
    }

    /// The inner error is why the controls cannot be read at the moment.
    pub(super) async fn look(&self) -> Result<Result<Look, String>> {
        let session = &self.computer.session;
        session.with_state(|state| state.check_control_free()).await?;
        match session.list_elements().await {
            Ok(View { listed, place, .. }) => Ok(Ok(Look {
                window: place,
                elements: listed.iter().map(|each| each.element.clone()).collect(),
                listed,
            })),
            Err(error) if [code::DEVICE_UNAVAILABLE, code::NOT_ALLOWED].contains(&error.problem().code()) => {
                Ok(Err(error.to_string()))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn await_damage(&self) -> Result<()> {
        let change = self.computer.session.wait_for_change(&self.frame, self.frame.crop, None);
        timeout(STILL_PERIOD, change).await.unwrap_or(Ok(()))?;
        sleep(MIN_PERIOD).await;
        Ok(())
    }

    /// For a step that has no element to wait for.
    pub(super) async fn settle(&self) -> Result<()> {
        let deadline = Instant::now() + MAX_SETTLE_TIME;
        self.computer.session.wait_until_still(&self.frame, self.frame.crop, SETTLE_TIME, deadline).await.map(drop)
    }

    /// Waits until `check` passes, and otherwise fails with its last reason.
    pub(super) async fn until<T>(&self, check: impl Fn(&Look) -> Result<T, String>) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        loop {
            match self.look().await?.and_then(|look| check(&look)) {
                Ok(found) => return Ok(found),
                Err(reason) if Instant::now() >= deadline => return Err(failed(reason)),
                Err(_) => self.await_damage().await?,
            }
        }
    }

    /// `index` is that of the step which is to be done there.
    pub(super) fn check_place(&self, wanted: &Place, look: &Look, index: usize) -> Result<(), String> {
        let seen = look.place();
        let is_there = wanted.matches(&seen, &self.values.examples_before(index));
        if is_there { Ok(()) } else { Err(format!("It needs {wanted}, and {seen} is shown.")) }
    }

    /// The only window that matches.
    pub(super) async fn window(&self, wanted: &Place, index: usize) -> Option<builtin::Window> {
        let answers = self.computer.session.call_desktop(DesktopCall::Windows {}).await.ok()?;
        let windows = answers.into_iter().flat_map(|answer| {
            if let builtin::DesktopAnswer::Windows { windows } = answer { windows } else { Vec::new() }
        });
        let (wanted, examples) = (Place { page: String::new(), ..wanted.clone() }, self.values.examples_before(index));
        let is_meant = |window: &builtin::Window| {
            wanted.matches(
                &Place { program: window.program.clone(), title: window.title.clone(), page: String::new() },
                &examples,
            )
        };
        <[_; 1]>::try_from(windows.filter(is_meant).collect::<Vec<_>>()).ok().map(|[window]| window)
    }

    /// Waits for a step's window or page, and gives that window the focus.
    pub(super) async fn reach(&self, wanted: &Place, index: usize, deadline: Instant) -> Result<Look> {
        loop {
            let reason = match self.look().await?.and_then(|look| self.check_place(wanted, &look, index).map(|()| look))
            {
                Ok(look) => return Ok(look),
                Err(reason) => reason,
            };
            if Instant::now() >= deadline {
                return Err(failed(reason));
            }
            if let Some(window) = self.window(wanted, index).await.filter(|window| !window.is_focused) {
                self.computer
                    .session
                    .operate(DesktopCall::FocusWindow { window: window.id }, &self.computer.cancellation)
                    .await?;
            }
            self.await_damage().await?;
        }
    }

    /// Sends what `plan` makes of points of the desktop.
    pub(super) async fn send(&self, points: &[Point], plan: impl FnOnce(Vec<Pixel>) -> Vec<InputStep>) -> Result<()> {
        let desktop = self.computer.session.with_state(|state| Ok(state.frames.desktop())).await?;
        let pixels = points.iter().map(|&point| desktop.desktop_to_monitor(point)).collect::<Result<_>>()?;
        self.computer.send_input(&[], Coordinates::default(), AfterInput::default(), |_| plan(pixels)).await.map(drop)
    }

    pub(super) async fn scroll(&self, at: Point, right: i32, down: i32) -> Result<()> {
        self.send(&[at], |pixels| {
            moves(pixels).into_iter().chain([InputStep::Send(Input::Scroll { right, down })]).collect()
        })
        .await
    }

    /// Scrolls on, or else waits. Returns whether the last scroll brought something new.
    pub(super) async fn search(&self, search: &mut Search, look: &Look) -> Result<bool> {
        let layout: Vec<_> = look.elements.iter().map(|element| (element.key, element.bounds)).collect();
        let is_new = std::mem::replace(&mut search.layout, layout) != search.layout;
        search.stalls = if is_new { 0 } else { search.stalls + 1 };
        if search.stalls >= MAX_STALLS && !search.is_upwards && search.scrolls > 0 {
            (search.is_upwards, search.stalls) = (true, 0);
        }
        let builtin::Bounds { x, y, width, height } = look.window.bounds;
        let (_, middle) = centre(look.window.bounds);
        let grid = [4, 6, 2, 7, 1].into_iter().flat_map(|eighths| {
            [middle, y.saturating_add_unsigned(height / 4 * 3)]
                .map(|y| (x.saturating_add_unsigned(width / 8 * eighths), y))
        });
        let is_safe = |&point: &Point| {
            !look
                .elements
                .iter()
                .any(|element| WHEEL_ROLES.contains(&&*element.role) && contains(element.bounds, point))
        };
        let is_over = search.scrolls >= MAX_SCROLLS || search.is_upwards && search.stalls >= MAX_STALLS;
        match search.anchor.into_iter().chain(grid).find(is_safe) {
            Some(point) if !is_over && Instant::now() >= search.start_at => {
                // Less than a window's height, so that nothing is passed over.
                let distance = 120 * (height / 200).clamp(1, 4) as i32;
                self.scroll(point, 0, if search.is_upwards { -distance } else { distance }).await?;
                search.scrolls += 1;
                Ok(is_new)
            }
            _ => self.await_damage().await.map(|()| false),
        }
    }

    /// Waits until exactly one enabled control matches, in the step's window or page.
    pub(super) async fn element(&self, skill: &Skill, index: usize, target: &Target) -> Result<(Listed, Look)> {
        let (target, step) = (self.values.adapt(target, index), &skill.steps[index]);
        let mut deadline = Instant::now() + self.timeout;
        let mut search = None;
        loop {
            let look = self.reach(&step.place, index, deadline).await?;
            let found = target.find(&look.elements);
            let reason = match found[..].first().and_then(|element| look.listed(element)) {
                _ if found.len() > 1 => format!("{} controls match {target}.", found.len()),
                Some(listed) if listed.is_disabled() => format!("It needs {target}, which is disabled."),
                Some(listed) => return Ok((listed, look)),
                None => format!("Nothing matches {target}."),
            };
            if Instant::now() >= deadline {
                return Err(failed(reason));
            }
            if !found.is_empty() || target.role.starts_with("menuitem") {
                self.await_damage().await?;
                continue;
            }
            let taught_scroll =
                skill.steps[..index].last().filter(|before| matches!(before.action, Action::Scroll { .. }));
            let anchor =
                taught_scroll.and_then(|scroll| scroll.position).map(|position| position.scaled_to(look.window.bounds));
            if self.search(search.get_or_insert_with(|| Search::new(anchor)), &look).await? {
                deadline = deadline.max(Instant::now() + self.timeout / 2);
            }
        }
    }
}
