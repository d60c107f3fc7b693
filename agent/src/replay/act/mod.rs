//! Does one step, and checks its outcome.

mod browser;
mod fields;

use framewire_engine::{
    Button as RawButton, Modifiers,
    builtin::{DesktopCall, Element},
    code,
};
use tokio::time::Instant;

use crate::replay::find::{Finder, Look, Point, failed};
use crate::{
    error::{Applied, Error, Result},
    geometry::Target as Aim,
    keys::parse_modifiers,
    selector::Listed,
    skills::{Action, Outcome, Position, Skill, Step, Target, centre, contains, has_state, new_since, reads_alike},
    tools::{
        browser::BrowserAction,
        keyboard::PressKeys,
        pointer::{Click, click_steps, drag_steps, with_modifiers},
    },
};

struct Actor<'a> {
    finder: &'a Finder<'a>,
    skill: &'a Skill,
    index: usize,
    step: &'a Step,
}

pub(super) async fn perform(finder: &Finder<'_>, skill: &Skill, index: usize) -> Result<()> {
    let actor = Actor { finder, skill, index, step: &skill.steps[index] };
    if let Some(message) = &actor.step.dialog {
        actor.await_dialog(message).await?;
    }
    let Outcome { changes, heading, .. } = &actor.step.outcome;
    // Pages change by themselves too, so any change is waited for only before the same control is used again.
    let is_repeated = skill.steps.get(index + 1).is_some_and(|next| next.element == actor.step.element);
    let mut before = None;
    if let Some(target) = actor.step.element.as_ref().filter(|_| heading.is_some() || *changes && is_repeated) {
        before = Some(finder.element(skill, index, target).await?.1);
    }
    let key = actor.act().await?;
    actor.check_outcome(key, before).await.map_err(after_input)
}

fn after_input(error: Error) -> Error {
    if error.applied() == Applied::No { error.with_applied(Applied::Yes) } else { error }
}

impl Actor<'_> {
    /// Returns the key of the step's element.
    async fn act(&self) -> Result<Option<u64>> {
        let (finder, element) = (self.finder, self.step.element.as_ref());
        match (&self.step.action, element) {
            (Action::Click { button, count, modifiers }, _) => {
                let button = [RawButton::Left, RawButton::Middle, RawButton::Right][*button as usize];
                return self
                    .click_step(button, (*count).clamp(1, 3), parse_modifiers(std::slice::from_ref(modifiers))?)
                    .await;
            }
            (Action::Check { is_checked }, Some(target)) => return self.check(target, *is_checked).await.map(Some),
            (Action::Type { value, replaces }, _) => self.type_value(value, *replaces).await?,
            (Action::Choose { value }, Some(target)) => self.choose(target, finder.values.text_of(value)?).await?,
            (Action::Press { keys }, _) => {
                let field = self.focus().await?;
                finder.computer.key(PressKeys::new(keys)).await?;
                return Ok(field.map(|field| field.key));
            }
            // An element is scrolled to as far as this window needs.
            (Action::Scroll { .. }, _)
                if self.skill.steps.get(self.index + 1).is_some_and(|next| next.element.is_some()) => {}
            (Action::Scroll { right, down }, _) => {
                let window = self.reach().await?.window.bounds;
                finder
                    .scroll(
                        self.step.position.map_or(centre(window), |position| position.scaled_to(window)),
                        *right,
                        *down,
                    )
                    .await?;
            }
            (Action::Drag { to, end }, _) => self.drag(to.as_ref(), *end).await?,
            (Action::Open { value, in_new_tab }, _) => {
                let address = finder.values.text_of(value)?.to_owned();
                self.browse(
                    if *in_new_tab { BrowserAction::NewTab(Some(address)) } else { BrowserAction::Navigate(address) },
                    None,
                )
                .await?;
            }
            (Action::Answer { value }, _) => {
                self.browse(BrowserAction::AcceptDialog(finder.values.text_of(value)?.into()), None).await?
            }
            (Action::Browse { command }, _) => self.command(*command).await?,
            (Action::CloseWindow, _) => {
                let window = finder.window(&self.step.place, self.index).await;
                let window =
                    window.ok_or_else(|| failed(format!("Not exactly one window matches {}.", self.step.place)))?;
                finder
                    .computer
                    .session
                    .operate(DesktopCall::CloseWindow { window: window.id }, &finder.computer.cancellation)
                    .await?;
            }
            (Action::Check { .. } | Action::Choose { .. }, None) => return Err(failed("The step has no element.")),
        }
        Ok(None)
    }

    async fn check_outcome(&self, key: Option<u64>, before: Option<Look>) -> Result<()> {
        if let (Some(key), Some(target), true) = (key, &self.step.element, self.step.outcome.closes) {
            let stays = || format!("The step had no effect: {target} is still there.");
            self.finder.until(|look| look.by_key(key).map_or(Ok(()), |_| Err(stays()))).await?;
        }
        if let Some(before) = before {
            let examples = self.finder.values.examples_before(self.index + 1);
            let has_arrived = |look: &Look| {
                let mut new = new_since(&before.elements, &look.elements);
                // In a smaller window, every heading may be out of view.
                match self
                    .step
                    .outcome
                    .heading
                    .as_ref()
                    .filter(|_| look.elements.iter().any(|element| element.role == "heading"))
                {
                    // It may have led to the same page again.
                    Some(wanted)
                        if look.elements.iter().any(|element| element.role == "heading" && element.name == *wanted) =>
                    {
                        Ok(())
                    }
                    Some(wanted)
                        if new.any(|element| {
                            element.role == "heading" && reads_alike(wanted, &element.name, &examples)
                        }) =>
                    {
                        Ok(())
                    }
                    Some(wanted) => Err(format!("The step did not lead to the heading {wanted:?}.")),
                    None => new.next().map(drop).ok_or_else(|| "The step changed nothing.".into()),
                }
            };
            self.finder.until(has_arrived).await?;
        }
        if let Some(ending) = self.skill.ending.as_ref().filter(|_| self.index + 1 == self.skill.steps.len()) {
            let elsewhere = |look: &Look| format!("The step led to {}, and not to {ending}.", look.place());
            self.finder
                .until(|look| self.finder.check_place(ending, look, self.index + 1).map_err(|_| elsewhere(look)))
                .await?;
        }
        Ok(())
    }

    async fn reach(&self) -> Result<Look> {
        self.finder.settle().await?;
        self.finder.reach(&self.step.place, self.index, Instant::now() + self.finder.timeout).await
    }

    /// A position means nothing in a window of another size.
    fn point(&self, position: Option<Position>, look: &Look) -> Result<Point> {
        let window = look.window.bounds;
        match position {
            Some(position)
                if (position.width, position.height) == (window.width, window.height) && window.width > 0 =>
            {
                Ok(position.scaled_to(window))
            }
            Some(Position { width, height, .. }) => Err(failed(format!(
                "The step has only a position in a window of {width}x{height}, and this one is {}x{}.",
                window.width, window.height
            ))),
            None => Err(failed("The step has neither an element nor a position.")),
        }
    }

    /// Finds the step's element, and clicks it if `wants_click`. It starts again if the element moves or is covered.
    async fn find_and_click(
        &self,
        target: &Target,
        wants_click: impl Fn(&Element) -> bool,
        template: Click,
    ) -> Result<Element> {
        let deadline = Instant::now() + self.finder.timeout;
        loop {
            let (Listed { id, element }, look) = self.finder.element(self.skill, self.index, target).await?;
            if !wants_click(&element) {
                return Ok(element);
            }
            let is_part = |part: &&Element| {
                element.role == "date" && part.role == "spinbutton" && contains(element.bounds, centre(part.bounds))
            };
            let id = look.elements.iter().find(is_part).and_then(|part| look.listed(part)).map_or(id, |part| part.id);
            match self.finder.computer.click(Click { at: Aim::Element(id), ..template.clone() }).await {
                Err(error) if error.problem().code() != code::ELEMENT_UNKNOWN => return Err(error),
                Err(error) if Instant::now() >= deadline => return Err(failed(error.to_string())),
                Err(_) => {}
                Ok(_) => return Ok(element),
            }
        }
    }

    async fn click_if(&self, target: &Target, wants_click: impl Fn(&Element) -> bool) -> Result<Element> {
        self.find_and_click(target, wants_click, Click::new("")).await
    }

    async fn click_step(&self, button: RawButton, count: u32, modifiers: Modifiers) -> Result<Option<u64>> {
        if let Some(target) = &self.step.element {
            return Ok(Some(
                self.find_and_click(target, |_| true, Click { button, count, modifiers, ..Click::new("") }).await?.key,
            ));
        }
        let look = self.reach().await?;
        let point = self.point(self.step.position, &look)?;
        let is_control = |element: &&Element| !["alert", "dialog", "terminal"].contains(&&*element.role);
        if let Some(other) = look.elements.iter().filter(is_control).find(|element| contains(element.bounds, point)) {
            return Err(failed(format!(
                "Where it was taught to click, there is now {}.",
                Target::new(other, &look.elements)
            )));
        }
        self.finder
            .send(&[point], |pixels| with_modifiers(modifiers, click_steps(pixels, button, count)))
            .await
            .map(|()| None)
    }

    /// Waits until a control passes `is_right`. One that is gone has had its effect, as the next step will show.
    async fn verify(
        &self,
        key: u64,
        is_right: impl Fn(&Element) -> bool,
        reason: impl Fn(&Element) -> String,
    ) -> Result<()> {
        let check = |look: &Look| {
            look.by_key(key).filter(|element| !is_right(element)).map_or(Ok(()), |element| Err(reason(element)))
        };
        self.finder.until(check).await.map_err(after_input)
    }

    async fn check(&self, target: &Target, is_checked: bool) -> Result<u64> {
        let is_right = |element: &Element| has_state(element, "checked") == is_checked;
        let key = self.click_if(target, |element| !is_right(element)).await?.key;
        self.verify(key, is_right, |_| format!("The click did not change {target}.")).await.map(|()| key)
    }

    async fn drag(&self, to: Option<&Target>, end: Position) -> Result<()> {
        let points = match self.step.element.as_ref().zip(to) {
            Some((from, to)) => {
                let (from, look) = self.finder.element(self.skill, self.index, from).await?;
                let [to] = self.finder.values.adapt(to, self.index).find(&look.elements)[..] else {
                    return Err(failed(format!("Not exactly one visible control matches {to}.")));
                };
                [from.element.bounds, to.bounds].map(centre)
            }
            None => {
                let look = self.reach().await?;
                let points = [self.point(self.step.position, &look)?, self.point(Some(end), &look)?];
                let is_missed = |target: &&Target| {
                    !target.find(&look.elements).iter().any(|element| contains(element.bounds, points[0]))
                };
                if let Some(target) = self.step.element.as_ref().filter(is_missed) {
                    return Err(failed(format!("It needs {target} where it was taught.")));
                }
                points
            }
        };
        self.finder.send(&points, |path| drag_steps(&path, RawButton::Left)).await
    }
}
