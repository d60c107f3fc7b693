//! Screenshots, and the node's state.

use std::{sync::Arc, time::Duration};

use framewire_engine::{Monitor, Picture, Problem, Rect, Role, Size, ViewerEvent, code};
use framewire_relay::command::system_error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{
    desk::{Desk, Doing, State},
    failure::{Failure, Outcome, invalid},
    frames::{Area, Bounds, Frame, Unit, rescaled},
    pixels::{self, Limit},
    schema::within,
    tools::{Answer, Context},
};

const TIME_TO_BE_CURRENT: Duration = Duration::from_secs(20);
/// After that, a picture with lossy parts will do.
const TIME_TO_BE_EXACT: Duration = Duration::from_secs(5);

/// One moment of a monitor.
#[derive(Clone)]
pub(super) struct Look {
    pub(super) monitor: Monitor,
    /// Smaller than the monitor where `native` is not allowed.
    pub(super) picture: Arc<Picture>,
    is_exact: bool,
    /// See `Frames::layout`.
    layout: u64,
}

impl State {
    fn look(&self, monitor: &Monitor, is_exact: bool) -> Look {
        let picture = pixels::copy(self.viewer.picture()).into();
        Look { monitor: monitor.clone(), picture, is_exact, layout: self.frames.layout() }
    }
}

fn changed_meanwhile() -> Failure {
    Problem::new(code::STALE_FRAME, "The monitors have just changed.", "Take a new screenshot.").into()
}

/// What to make of a look.
#[derive(Clone, Copy)]
struct Framing {
    /// In the monitor's own pixels.
    crop: Option<Rect>,
    limit: Limit,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Shot {
    /// The screenshot's id.
    frame: u64,
    /// Of the image.
    width: u32,
    height: u32,
    monitor: String,
    /// What it shows, in the monitor's own pixels.
    crop: Bounds,
    /// Whether it was made from the screen's pixels bit for bit.
    exact: bool,
}

impl Shot {
    pub(super) fn summary(&self) -> String {
        let Self { frame, width, height, monitor, exact, .. } = self;
        format!("Frame {frame}, {width}x{height}, of {monitor}{}.", if *exact { "" } else { ", not exact" })
    }
}

impl Desk {
    /// The caller holds the eyes. Without a name it is the link's monitor, or the main one.
    pub(super) async fn choose(&self, name: Option<String>) -> Outcome<Monitor> {
        let name = name.or(self.usual_monitor.clone());
        self.watch(move |state, event| match event {
            None => state.check_picture().map(|()| state.viewer.set_monitor(name.as_deref())).and_then(|()| {
                let none = || {
                    Problem::new(
                        code::DEVICE_UNAVAILABLE,
                        "The node has no monitor.",
                        "Its commands and files may still work.",
                    )
                };
                if state.viewer.monitors().is_empty() { Err(none().into()) } else { Ok(None) }
            }),
            Some(ViewerEvent::Watching(monitor)) => Ok(Some(monitor.clone())),
            Some(ViewerEvent::Interrupted(problem)) => Err(problem.clone().into()),
            Some(_) => Ok(None),
        })
        .await
    }

    /// The frame that a call's points count in.
    pub(super) async fn frame(&self, id: Option<u64>) -> Outcome<Frame> {
        if let Some(frame) = self.with(move |state| state.check_picture().and_then(|()| state.frames.get(id))).await? {
            return Ok(frame);
        }
        let _eyes = self.eyes.lock().await;
        self.choose(None).await.map(Frame::whole)
    }

    /// From after this call.
    pub(super) async fn look(&self, name: Option<String>) -> Outcome<Look> {
        let (_looking, _eyes) = (self.begin(Doing::Look), self.eyes.lock().await);
        let mut monitor = self.choose(name).await?;
        let (is_current, has_been_current) = tokio::sync::oneshot::channel();
        let (mut is_current, mut may_be_exact) = (Some(is_current), true);
        let exact = self.watch(move |state, event| {
            match event {
                None => {
                    state.set_paused(false);
                    state.viewer.request_exact();
                }
                Some(ViewerEvent::Exact) => return Ok(Some(state.look(&monitor, true))),
                Some(ViewerEvent::Current) if !may_be_exact => return Ok(Some(state.look(&monitor, false))),
                Some(ViewerEvent::Current) => _ = is_current.take().map(|is_current| is_current.send(monitor.clone())),
                Some(ViewerEvent::Refused(problem)) => {
                    may_be_exact &= ![code::PRESET_LIMITED, code::BUDGET_SPENT].contains(&problem.code())
                }
                Some(ViewerEvent::Watching(changed)) => {
                    monitor = changed.clone();
                    state.viewer.request_exact();
                }
                Some(ViewerEvent::Interrupted(problem)) => return Err(problem.clone().into()),
                Some(_) => {}
            }
            Ok(None)
        });
        let lossy = async {
            let Ok(Ok(monitor)) = timeout(TIME_TO_BE_CURRENT, has_been_current).await else {
                return Err(Problem::new(
                    code::TIMED_OUT,
                    "The node's picture did not come.",
                    "Its link may be very slow. Try again.",
                )
                .into());
            };
            tokio::time::sleep(TIME_TO_BE_EXACT).await;
            self.with(move |state| Ok(state.look(&monitor, false))).await
        };
        tokio::select! {
            biased;
            look = exact => look,
            look = lossy => look,
        }
    }

    /// Of the whole of a frame's monitor, by default the latest's, within the agent's limit.
    pub(super) async fn shoot_again(&self, frame: Option<Frame>) -> Outcome<(Shot, Vec<u8>)> {
        let frame = self.or_latest(frame).await?;
        let limit = self.with(|state| Ok(state.limit)).await?;
        let look = self.look(frame.map(|frame| frame.monitor.name)).await?;
        self.shoot(look, Framing { crop: None, limit }).await
    }

    /// `None` if no frame is good.
    pub(super) async fn or_latest(&self, frame: Option<Frame>) -> Outcome<Option<Frame>> {
        self.with(|state| Ok(frame.or(state.frames.get(None).ok().flatten()))).await
    }

    /// Makes it the latest frame.
    async fn shoot(&self, look: Look, framing: Framing) -> Outcome<(Shot, Vec<u8>)> {
        let Look { monitor, picture, is_exact, layout } = look;
        let whole = Size::new(monitor.width, monitor.height);
        let crop = framing.crop.unwrap_or(whole.rect());
        let part = rescaled(crop, whole, picture.size());
        if !whole.rect().contains(crop) || part.is_empty() {
            return Err(changed_meanwhile());
        }
        let theirs = picture.clone();
        let encoding =
            tokio::task::spawn_blocking(move || pixels::png_within(theirs.view().crop(part), framing.limit)).await;
        let (size, png) =
            encoding.unwrap_or_else(|error| Err(error.into())).map_err(|error| system_error("make a PNG", error))?;
        self.with(move |state| {
            if state.frames.layout() != layout {
                return Err(changed_meanwhile());
            }
            // A crop may need no limit, and does not lift it.
            if framing.crop.is_none() || framing.limit != Limit::default() {
                state.limit = framing.limit;
            }
            state.seen = Some((monitor.name.clone(), picture));
            let Frame { id, monitor, .. } = state.frames.add(monitor, crop, size);
            Ok((
                Shot {
                    frame: id,
                    width: size.width,
                    height: size.height,
                    monitor: monitor.name,
                    crop: crop.into(),
                    exact: is_exact,
                },
                png,
            ))
        })
        .await
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Screenshot {
    /// Its name, or `all`. By default the main one, or with a crop, that of the frame.
    monitor: Option<String>,
    /// A part of it: in the pixels of `frame`, or with `monitor`, in that monitor's own.
    crop: Option<Area>,
    /// The screenshot that the crop counts in; by default the latest.
    frame: Option<u64>,
    /// What the crop counts in; pixels by default.
    unit: Option<Unit>,
    /// It is shrunk to fit; with neither given, to 1280x768. To read small text, crop.
    max_width: Option<u32>,
    max_height: Option<u32>,
}

pub(super) async fn screenshot(Context { desk, .. }: Context, arguments: Screenshot) -> Outcome<Answer<Shot>> {
    let Screenshot { mut monitor, crop, frame, unit, max_width, max_height } = arguments;
    within("max_width", max_width, 1, 1..=u32::MAX)?;
    within("max_height", max_height, 1, 1..=u32::MAX)?;
    let limit = Limit { max_width, max_height };
    if monitor.is_some() && frame.is_some() {
        return Err(invalid("A frame has its own monitor.", "Give `monitor` or `frame`, not both."));
    }
    let frame =
        if frame.is_some() || monitor.is_none() && crop.is_some() { Some(desk.frame(frame).await?) } else { None };
    monitor = monitor.or(frame.as_ref().map(|frame| frame.monitor.name.clone()));
    let look = desk.look(monitor).await?;
    let frame = frame.unwrap_or_else(|| Frame::whole(look.monitor.clone()));
    let crop = crop.map(|crop| frame.cover(crop, unit.unwrap_or_default())).transpose()?;
    let (shot, png) = desk.shoot(look, Framing { crop, limit }).await?;
    Ok(Answer { summary: shot.summary(), result: shot, png: Some(png) })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct NoArguments {}

#[derive(Serialize, JsonSchema)]
struct Listed {
    name: String,
    x: i32,
    y: i32,
    width: u32,
    height: u32,
    /// Pixels a point.
    scale: f64,
    primary: bool,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Holder {
    You,
    Nobody,
    Person,
    AnotherAgent,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Status {
    node: String,
    /// Whether it can be seen.
    live: bool,
    /// If not, why.
    reason: Option<String>,
    monitors: Vec<Listed>,
    /// Who has control. You take it with your first input, unless a person has it.
    control: Holder,
    holder: Option<String>,
    /// What this link may do, besides looking.
    allowed: Vec<&'static str>,
    latest_frame: Option<u64>,
}

pub(super) async fn status(Context { desk, .. }: Context, _: NoArguments) -> Outcome<Answer<Status>> {
    let (node, may_control) = (desk.node.clone(), desk.may_control);
    desk.with(move |state| {
        let (lock, reason) =
            (state.viewer.control(), state.check_picture().err().map(|failure| failure.problem.to_string()));
        let (control, words) = match &lock.holder {
            _ if state.viewer.has_control() => (Holder::You, "You have control.".into()),
            None => (Holder::Nobody, "Nobody has control.".into()),
            Some(holder) => (
                if holder.role == Role::Agent { Holder::AnotherAgent } else { Holder::Person },
                format!("{} has control.", holder.name),
            ),
        };
        let listed = |&Monitor { ref name, x, y, width, height, scale, primary, .. }: &Monitor| Listed {
            name: name.clone(),
            x,
            y,
            width,
            height,
            scale: f64::from(scale) / 100.0,
            primary,
        };
        let summary = reason.clone().unwrap_or_else(|| format!("{node} is live. {words}"));
        let status = Status {
            node,
            live: reason.is_none(),
            reason,
            monitors: state.viewer.monitors().iter().map(listed).collect(),
            control,
            holder: lock.holder.as_ref().map(|holder| holder.name.clone()),
            allowed: if may_control { lock.allowed.names() } else { Vec::new() },
            latest_frame: state.frames.latest_id(),
        };
        Ok(Answer::new(summary, status))
    })
    .await
}
