//! The pointer and the keys. A call's arguments become steps, all of them before any is sent.

use std::time::Duration;

use framewire_engine::{Button, Input, Problem, ViewerEvent, code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::{
    chords::{Chord, Modifiers},
    desk::{Desk, Doing},
    failure::{Applied, Failure, Outcome, invalid},
    frames::{Frame, Point, Unit},
    looking::Shot,
    schema::within,
    tools::{Answer, Context, Later},
    turns::given_up,
};

const NOTCH: i32 = 120;
const LONGEST_TEXT: usize = 20_000;
/// In characters. A step of a long text is answered well within its time.
const TEXT_PIECE: usize = 200;
const MOST_WAYPOINTS: usize = 100;
/// A program takes it for a drag only after some motion, and must have time to answer that.
const DRAG_STEPS: u32 = 8;
const STEP_PAUSE: Duration = Duration::from_millis(12);
const DROP_PAUSE: Duration = Duration::from_millis(80);
const TIME_TO_APPLY: Duration = Duration::from_secs(30);
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);

/// What every input takes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Then {
    /// Also take a screenshot, once the screen has settled.
    screenshot: Option<bool>,
    /// How long nothing may change to have settled; 250 by default.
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

#[derive(Serialize, JsonSchema)]
pub(super) struct Done {
    /// Always `yes`, unless it is an error.
    applied: Applied,
    /// With a screenshot: false if the screen was still moving after 3 s, or twice `settle_ms`.
    settled: Option<bool>,
    screenshot: Option<Shot>,
}

enum Step {
    /// To one of the own pixels of the frame's monitor.
    MoveTo((u32, u32)),
    /// The same on the way of a drag, where it is left out between monitors.
    Pass((u32, u32)),
    Send(Input),
    Pause(Duration),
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

    async fn shoot_settled(&self, frame: Option<Frame>, stillness: Duration) -> Outcome<(bool, Shot, Vec<u8>)> {
        let deadline = Instant::now() + TIME_TO_SETTLE.max(2 * stillness);
        let (_looking, frame) = (self.begin(Doing::Look), self.or_latest(frame).await?);
        let watched = Frame::whole(self.look(frame.as_ref().map(|frame| frame.monitor.name.clone())).await?.monitor);
        let is_settled = self.settle(&watched, watched.crop, stillness, deadline).await?;
        self.shoot_again(frame).await.map(|(shot, png)| (is_settled, shot, png))
    }
}

/// `plan` is given the `points` in the own pixels of their monitor.
async fn act(
    Context { desk, mut cancelled }: Context,
    (space, points): (Space, Vec<Point>),
    then: Then,
    summary: String,
    plan: impl FnOnce(Vec<(u32, u32)>) -> Outcome<Vec<Step>>,
) -> Outcome<Answer<Done>> {
    let stillness = Duration::from_millis(within("settle_ms", then.settle_ms, 250, 0..=10_000)?.into());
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
    let batches = desk.batch(frame.clone(), steps).await?;
    desk.take_control(false).await?;
    desk.play(batches, cancelled).await?;
    let mut answer = Answer::new(summary, Done { applied: Applied::Yes, settled: None, screenshot: None });
    if then.screenshot == Some(true) {
        let (settled, shot, png) =
            desk.shoot_settled(frame, stillness).await.map_err(|failure| failure.but(Applied::Yes))?;
        answer.summary = format!("{} {}", answer.summary, shot.summary());
        (answer.result.settled, answer.result.screenshot, answer.png) = (Some(settled), Some(shot), Some(png));
    }
    Ok(answer)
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
pub(super) struct Type {
    /// At most 20,000 characters.
    text: String,
    #[serde(flatten)]
    then: Then,
}

pub(super) async fn type_text(context: Context, Type { text, then }: Type) -> Outcome<Answer<Done>> {
    let characters: Vec<_> = text.replace("\r\n", "\n").chars().collect();
    if !(1..=LONGEST_TEXT).contains(&characters.len()) {
        return Err(invalid(
            format!("A text has 1 to {LONGEST_TEXT} characters."),
            "Type it in parts, or write it to a file.",
        ));
    } else if let Some(other) =
        characters.iter().find(|character| character.is_control() && !"\n\r\t".contains(**character))
    {
        return Err(invalid(format!("{other:?} cannot be typed."), "Press keys with computer_key."));
    }
    let steps =
        characters.chunks(TEXT_PIECE).map(|piece| Step::Send(Input::Text { text: piece.iter().collect() })).collect();
    act(context, Default::default(), then, format!("Typed {} characters.", characters.len()), |_| Ok(steps)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// Such as `Enter`, `ArrowDown`, `F5` or `ctrl+shift+t`. Spaces part several.
    keys: String,
    #[serde(flatten)]
    then: Then,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Key {
    #[serde(flatten)]
    keys: Keys,
    /// How many times: 1 by default, and at most 100.
    repeat: Option<u32>,
}

async fn press_keys(
    context: Context,
    Keys { keys, then }: Keys,
    motions: &[bool],
    times: u32,
    verb: &str,
) -> Outcome<Answer<Done>> {
    let chords = Chord::parse_all(&keys)?;
    let once: Vec<_> =
        chords.iter().flat_map(|chord| motions.iter().flat_map(|&is_down| chord.inputs(is_down))).collect();
    if once.len() * times as usize > 2000 {
        return Err(invalid("That is over 1,000 keys.", "Press them in several calls."));
    }
    let steps = (0..times).flat_map(|_| once.clone()).map(Step::Send).collect();
    act(context, Default::default(), then, format!("{verb} {keys}."), |_| Ok(steps)).await
}

pub(super) async fn key(context: Context, Key { keys, repeat }: Key) -> Outcome<Answer<Done>> {
    press_keys(context, keys, &[true, false], within("repeat", repeat, 1, 1..=100)?, "Pressed").await
}

pub(super) async fn key_down(context: Context, keys: Keys) -> Outcome<Answer<Done>> {
    press_keys(context, keys, &[true], 1, "Holding").await
}

pub(super) async fn key_up(context: Context, keys: Keys) -> Outcome<Answer<Done>> {
    press_keys(context, keys, &[false], 1, "Let go of").await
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
