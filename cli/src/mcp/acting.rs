//! How input reaches the desktop. A call's arguments become steps, all of them before any is sent.

use std::time::Duration;

use framewire_engine::{Input, Problem, ViewerEvent, code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::{
    chords::Modifiers,
    desk::{Desk, Doing},
    failure::{Applied, Failure, Outcome},
    frames::{Frame, Point, Unit},
    looking::{Look, Shot},
    schema::within,
    tools::{Answer, Context, Later},
    turns::given_up,
};

pub(super) const STEP_PAUSE: Duration = Duration::from_millis(12);
const TIME_TO_APPLY: Duration = Duration::from_secs(30);
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);
/// After this, the input is taken to change nothing on the screen.
const REACTION_TIMEOUT: Duration = Duration::from_millis(1500);
/// Longer than the 250 ms for which GTK shows a button pressed before it acts, and shorter than a caret's blink.
const DEFAULT_SETTLE_MS: u32 = 400;

/// What every input takes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Then {
    /// Also take a screenshot, once the screen has reacted and settled.
    screenshot: Option<bool>,
    /// How long nothing may change to have settled; 400 by default. With 0 nothing is waited for.
    settle_ms: Option<u32>,
}

/// What every point counts in.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Space {
    /// The screenshot that points count in; by default the latest.
    frame: Option<u64>,
    /// Its pixels by default, or fractions from 0 to 1.
    unit: Option<Unit>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Done {
    /// Always `yes`, unless it is an error.
    applied: Applied,
    /// With a screenshot: false if the screen was still moving after 3 s, or twice `settle_ms`.
    settled: Option<bool>,
    screenshot: Option<Shot>,
}

pub(super) enum Step {
    /// To one of the own pixels of the frame's monitor.
    MoveTo((u32, u32)),
    /// The same on the way of a drag, where it is left out between monitors.
    Pass((u32, u32)),
    Send(Input),
    Pause(Duration),
}

impl Desk {
    async fn apply(&self, inputs: Vec<Input>) -> Outcome<()> {
        let (mut inputs, mut sent) = (Some(inputs), None);
        let applying = self.watch(move |state, event| match event {
            None => {
                sent = inputs.take().map(|inputs| state.viewer.apply_input(inputs)).transpose()?;
                Ok(None)
            }
            Some(ViewerEvent::Applied { id, problem, is_partial, .. }) if Some(*id) == sent => {
                problem.as_ref().map_or(Ok(Some(())), |problem| Err(state.refusal(problem, *is_partial)))
            }
            Some(event) => state.check_connection(event).map(|()| None),
        });
        let silent = |_| {
            Failure::from(Problem::new(
                code::TIMED_OUT,
                "The desktop did not take the input in time.",
                "Take a screenshot.",
            ))
        };
        timeout(TIME_TO_APPLY, applying).await.map_err(|elapsed| silent(elapsed).but(Applied::Unknown))?
    }

    /// Each batch, and the pause after it.
    async fn batch(&self, frame: Option<Frame>, steps: Vec<Step>) -> Outcome<Vec<(Vec<Input>, Duration)>> {
        self.with(move |state| {
            state.check_picture()?;
            let mut held = if state.viewer.has_control() { state.modifiers } else { Modifiers::default() };
            let mut batches = vec![(Vec::new(), Duration::ZERO)];
            for step in steps {
                let move_to = |place| frame.as_ref().map(|frame| state.frames.move_to(frame, place)).transpose();
                let (input, pause) = match step {
                    Step::MoveTo(place) => (move_to(place)?, None),
                    Step::Pass(place) => (move_to(place).ok().flatten(), Some(STEP_PAUSE)),
                    Step::Send(input @ Input::Text { .. }) => (Some(input), Some(Duration::ZERO)),
                    Step::Send(input) => (Some(input), None),
                    Step::Pause(pause) => (None, Some(pause)),
                };
                let last = batches.len() - 1;
                batches[last].0.extend(input.into_iter().flat_map(|input| held.follow(input)));
                if pause.is_some() || batches[last].0.len() + 2 > Input::MOST_AT_ONCE {
                    batches[last].1 = pause.unwrap_or_default();
                    batches.push(Default::default());
                }
            }
            state.modifiers = held;
            Ok(batches)
        })
        .await
    }

    async fn play(&self, batches: Vec<(Vec<Input>, Duration)>, mut cancelled: Later<()>) -> Outcome<()> {
        for (index, (inputs, pause)) in batches.into_iter().enumerate() {
            let applied = if inputs.is_empty() {
                Ok(())
            } else {
                // One batch is never left half done.
                tokio::select! {
                    biased;
                    () = &mut cancelled => Err(given_up()),
                    () = std::future::ready(()) => self.apply(inputs).await,
                }
            };
            if let Err(failure) =
                applied.map_err(|failure| if index > 0 { failure.but(Applied::Unknown) } else { failure })
            {
                if failure.applied == Applied::Unknown {
                    self.with(|state| {
                        state.modifiers = Modifiers::default();
                        Ok(state.viewer.has_control().then(|| state.viewer.send_input(&[Input::ReleaseAll {}])))
                    })
                    .await?;
                }
                return Err(failure);
            }
            if !pause.is_zero() {
                sleep(pause).await;
            }
        }
        Ok(())
    }

    /// Waits until the screen differs from `before`, and then until it is still. Returns whether it came to rest.
    async fn await_reaction(&self, before: Look, stillness: Duration) -> Outcome<bool> {
        let start = Instant::now();
        let watched = Frame::whole(self.look(Some(before.monitor.name)).await?.monitor);
        let reaction = timeout(REACTION_TIMEOUT, self.next_change(&watched, watched.crop, Some(before.picture))).await;
        let stillness_left = match reaction {
            Ok(changed) => changed.map(|()| stillness)?,
            Err(_) => stillness.saturating_sub(REACTION_TIMEOUT),
        };
        self.settle(&watched, watched.crop, stillness_left, start + TIME_TO_SETTLE.max(2 * stillness)).await
    }

    async fn shoot_settled(
        &self,
        frame: Option<Frame>,
        before: Option<Look>,
        stillness: Duration,
    ) -> Outcome<(bool, Shot, Vec<u8>)> {
        let is_settled = match before {
            Some(before) => self.await_reaction(before, stillness).await?,
            None => true,
        };
        self.shoot_again(frame).await.map(|(shot, png)| (is_settled, shot, png))
    }
}

/// `plan` is given the `points` in the own pixels of their monitor.
pub(super) async fn act(
    Context { desk, mut cancelled }: Context,
    (space, points): (Space, Vec<Point>),
    then: Then,
    summary: String,
    plan: impl FnOnce(Vec<(u32, u32)>) -> Outcome<Vec<Step>>,
) -> Outcome<Answer<Done>> {
    let stillness = Duration::from_millis(within("settle_ms", then.settle_ms, DEFAULT_SETTLE_MS, 0..=10_000)?.into());
    // The frame is the latest as the call came, but it must still be good when its turn does.
    let planning = async {
        let frame = if points.is_empty() { None } else { Some(desk.frame(space.frame).await?) };
        let locate = |frame: &Frame, &point| frame.locate(point, space.unit.unwrap_or_default());
        let places = frame.iter().flat_map(|frame| points.iter().map(move |point| locate(frame, point)));
        let steps = plan(places.collect::<Outcome<_>>()?)?;
        Ok((frame, steps))
    };
    // It stands in line meanwhile, so that no later call overtakes it.
    let ((frame, steps), _turn) = tokio::try_join!(planning, desk.await_turn(&mut cancelled))?;
    if let Some(id) = frame.as_ref().map(|frame| frame.id).filter(|&id| id > 0) {
        desk.frame(Some(id)).await?;
    }
    let wants_screenshot = then.screenshot == Some(true);
    let _looking = wants_screenshot.then(|| desk.begin(Doing::Look));
    let mut before = None;
    if wants_screenshot && !stillness.is_zero() {
        let monitor = desk.or_latest(frame.clone()).await?.map(|frame| frame.monitor.name);
        before = Some(desk.look(monitor).await?);
    }
    let batches = desk.batch(frame.clone(), steps).await?;
    desk.take_control(false).await?;
    desk.play(batches, cancelled).await?;
    let mut answer = Answer::new(summary, Done { applied: Applied::Yes, settled: None, screenshot: None });
    if wants_screenshot {
        let (settled, shot, png) =
            desk.shoot_settled(frame, before, stillness).await.map_err(|failure| failure.but(Applied::Yes))?;
        answer.summary = format!("{} {}", answer.summary, shot.summary());
        (answer.result.settled, answer.result.screenshot, answer.png) = (Some(settled), Some(shot), Some(png));
    }
    Ok(answer)
}
