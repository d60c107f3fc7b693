//! Waiting for the screen, or for a person.

use std::{sync::Arc, time::Duration};

use framewire_engine::{Picture, Problem, Rect, ViewerEvent, code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    desk::{Desk, Doing},
    failure::Outcome,
    frames::{Area, Bounds, Frame, Unit, rescaled},
    looking::Shot,
    pixels,
    schema::within,
    tools::{Answer, Context},
    turns::given_up,
};

/// Shorter than a caret's blink.
const USUAL_STILLNESS_MS: u32 = 300;

impl Desk {
    /// Waits until the picture is painted within `area` of the frame's monitor; with `before`, until it differs from that.
    pub(super) async fn next_change(&self, frame: &Frame, area: Rect, before: Option<Arc<Picture>>) -> Outcome<()> {
        let (whole, monitor) = (frame.monitor_size(), frame.monitor.clone());
        self.watch(move |state, event| {
            let (picture, painted) = (state.viewer.picture(), state.viewer.changed());
            let area = rescaled(area, whole, picture.size());
            let differs = |rect: Rect| match &before {
                _ if rect.is_empty() => false,
                Some(before) => !pixels::changes(before.view(), picture, rect).is_empty(),
                None => true,
            };
            let has_changed = match event {
                None => state.check_picture().map(|()| before.is_some() && differs(area))?,
                Some(ViewerEvent::Picture) => painted.iter().any(|rect| differs(rect.intersection(area))),
                Some(ViewerEvent::Watching(watched)) if watched.name != monitor.name => {
                    let (message, hint) = ("Another call has turned to another monitor.", "Look at one at a time.");
                    return Err(Problem::new(code::INPUT_BUSY, message, hint).into());
                }
                Some(ViewerEvent::Watching(watched)) => *watched != monitor,
                Some(ViewerEvent::Interrupted(problem)) => return Err(problem.clone().into()),
                Some(_) => false,
            };
            Ok(has_changed.then_some(()))
        })
        .await
    }

    /// Returns whether `area` was still for so long before the deadline. The monitor must be being sent.
    pub(super) async fn settle(
        &self,
        frame: &Frame,
        area: Rect,
        stillness: Duration,
        deadline: Instant,
    ) -> Outcome<bool> {
        loop {
            let still_at = Instant::now() + stillness;
            match timeout_at(still_at.min(deadline), self.next_change(frame, area, None)).await {
                Ok(changed) => changed?,
                Err(_) => return Ok(still_at <= deadline),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Until {
    #[serde(alias = "changed", alias = "changes")]
    Change,
    #[serde(alias = "stable", alias = "idle", alias = "settled")]
    Still,
    Control,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wait {
    /// `change` by default. `control` is until nobody else has it.
    until: Option<Until>,
    /// The part of the frame to mind; by default all of it.
    area: Option<Area>,
    /// The screenshot that the area and the changes count in; by default the latest.
    frame: Option<u64>,
    /// What the area counts in; pixels by default.
    unit: Option<Unit>,
    /// How long nothing may change to be still; 300 by default.
    still_ms: Option<u32>,
    /// 10,000 by default, and at most 600,000. To run out of it is no error.
    timeout_ms: Option<u32>,
    /// Also take a screenshot at the end.
    screenshot: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Waited {
    /// False if the time ran out.
    met: bool,
    /// Around all that differs now, in the frame's pixels.
    changed: Vec<Bounds>,
    waited_ms: u64,
    screenshot: Option<Shot>,
}

/// Returns whether it came about, and the changes.
async fn watch_screen(
    desk: &Desk,
    frame: &Frame,
    area: Rect,
    stillness: Option<Duration>,
    deadline: Instant,
) -> Outcome<(bool, Vec<Rect>)> {
    let (_looking, name) = (desk.begin(Doing::Look), frame.monitor.name.clone());
    let now = desk.look(Some(name.clone())).await?;
    let seen = desk.with(|state| Ok(state.seen.clone())).await?;
    let before = seen.filter(|(monitor, _)| *monitor == name).map_or(now.picture, |(_, picture)| picture);
    let is_met = match stillness {
        Some(stillness) => desk.settle(frame, area, stillness, deadline).await?,
        None => {
            timeout_at(deadline, desk.next_change(frame, area, Some(before.clone()))).await.ok().transpose()?.is_some()
        }
    };
    let whole = frame.monitor_size();
    desk.with(move |state| {
        let after = state.viewer.picture();
        let area = rescaled(area, whole, after.size());
        let changes = pixels::changes(before.view(), after, area);
        let changes: Vec<_> = changes.into_iter().map(|rect| rescaled(rect, after.size(), whole)).collect();
        let mut known = pixels::copy(if before.size() == after.size() { before.view() } else { after });
        known.paste(after.crop(area), area.x, area.y);
        state.seen = Some((name, known.into()));
        Ok((is_met, changes))
    })
    .await
}

pub(super) async fn wait(Context { desk, cancelled }: Context, arguments: Wait) -> Outcome<Answer<Waited>> {
    let milliseconds = |count: u32| Duration::from_millis(count.into());
    let stillness = milliseconds(within("still_ms", arguments.still_ms, USUAL_STILLNESS_MS, 1..=600_000)?);
    let limit = milliseconds(within("timeout_ms", arguments.timeout_ms, 10_000, 0..=600_000)?);
    let (until, start) = (arguments.until.unwrap_or(Until::Change), Instant::now());
    let waiting = async {
        if until == Until::Control {
            let is_free = desk.watch(|state, _| {
                Ok((state.held_by_another().is_none() && state.check_picture().is_ok()).then_some(()))
            });
            return Ok((
                timeout(limit.max(milliseconds(50)), is_free).await.ok().transpose()?.is_some(),
                Vec::new(),
                None,
            ));
        }
        let frame = desk.frame(arguments.frame).await?;
        let area =
            arguments.area.map_or(Ok(frame.crop), |area| frame.cover(area, arguments.unit.unwrap_or_default()))?;
        let (is_met, changes) =
            watch_screen(&desk, &frame, area, (until == Until::Still).then_some(stillness), start + limit).await?;
        Outcome::Ok((
            is_met,
            changes.into_iter().filter_map(|rect| frame.shows(rect)).map(Bounds::from).collect(),
            Some(frame),
        ))
    };
    let (met, changed, frame) = tokio::select! {
        outcome = waiting => outcome?,
        () = cancelled => return Err(given_up()),
    };
    let waited_ms = start.elapsed().as_millis() as u64;
    let words = match (until, met) {
        (Until::Change, true) => "The screen changed",
        (Until::Change, false) => "Nothing had changed",
        (Until::Still, true) => "The screen was still",
        (Until::Still, false) => "The screen was not yet still",
        (Until::Control, true) => "Nobody else had control",
        (Until::Control, false) => "Control was not yet back",
    };
    let mut answer =
        Answer::new(format!("{words} after {waited_ms} ms."), Waited { met, changed, waited_ms, screenshot: None });
    if arguments.screenshot == Some(true) {
        let (shot, png) = desk.shoot_again(frame).await?;
        (answer.summary, answer.result.screenshot, answer.png) =
            (format!("{} {}", answer.summary, shot.summary()), Some(shot), Some(png));
    }
    Ok(answer)
}
