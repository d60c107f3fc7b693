//! The one viewer that all calls share. A task follows it, and lets each call look on at every event.

use std::{sync::Arc, time::Duration};

use framewire_engine::{ControlEnd, ControlRequest, Link, Permissions, Picture, Problem, Viewer, ViewerEvent, code};
use tokio::{
    sync::{Mutex, mpsc, oneshot, watch},
    task::JoinHandle,
    time::{Instant, sleep_until},
};

use super::{
    chords::Modifiers,
    failure::{Failure, Outcome},
    frames::Frames,
    pixels::Limit,
};

/// So long after the last call, a screen that moves is no longer sent. To catch up costs a whole picture, so one that all
/// but rests is sent for longer.
const THINKING: Duration = Duration::from_secs(3);
const MOST_UNSEEN_UPDATES: u32 = 20;
/// After this it also lets go of control, which another agent could not take.
const LONG_THINKING: Duration = Duration::from_secs(120);

pub(super) struct State {
    pub(super) viewer: Viewer,
    pub(super) frames: Frames,
    /// Why there is no picture.
    pub(super) problem: Option<Problem>,
    /// The relay has answered, or been found not to.
    is_greeted: bool,
    /// A monitor as the agent knows it: from the last screenshot, and the changes that waits have told of since.
    pub(super) seen: Option<(String, Arc<Picture>)>,
    /// The limit that it gives for its screenshots.
    pub(super) limit: Limit,
    pub(super) modifiers: Modifiers,
    /// How many are under way, for each `Doing`.
    under_way: [usize; 2],
    last_call_at: Instant,
    unseen_updates: u32,
    is_paused: bool,
}

impl State {
    pub(super) fn check_picture(&self) -> Outcome<()> {
        let lost = || Problem::new(code::CONNECTION_LOST, "The relay has not answered yet.", "Try again in a moment.");
        self.problem.clone().or((!self.is_greeted).then(lost)).map_or(Ok(()), |problem| Err(problem.into()))
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.viewer.set_paused(is_paused);
    }

    pub(super) fn give_back(&mut self) {
        self.modifiers = Modifiers::default();
        self.viewer.has_control().then(|| self.viewer.request_control(ControlRequest::GiveBack));
    }

    fn follow(&mut self, event: &ViewerEvent) {
        let [is_in_call, is_looking] = self.under_way.map(|count| count > 0);
        match event {
            ViewerEvent::Watching(_) => self.problem = None,
            // Each call chooses its own.
            ViewerEvent::Interrupted(problem) if problem.code() == code::MONITOR_UNKNOWN => self.problem = None,
            ViewerEvent::Interrupted(problem) => self.problem = Some(problem.clone()),
            ViewerEvent::Picture if !is_looking && self.last_call_at.elapsed() > THINKING => {
                self.unseen_updates += 1;
                self.set_paused(self.is_paused || self.unseen_updates > MOST_UNSEEN_UPDATES);
            }
            ViewerEvent::Control if self.viewer.has_control() => {
                let lock = self.viewer.control();
                match lock.countdown.as_ref().map(|countdown| countdown.reason) {
                    Some(ControlEnd::Idle) if is_in_call => self.viewer.request_control(ControlRequest::Keep),
                    Some(ControlEnd::Ceiling) if lock.can_extend => self.viewer.request_control(ControlRequest::Extend),
                    _ => {}
                }
            }
            _ => {}
        }
        if matches!(event, ViewerEvent::Watching(_) | ViewerEvent::Interrupted(_)) {
            self.is_greeted = true;
            self.frames.follow(self.viewer.monitors());
        }
    }
}

/// It is called at once without an event, and then with each until it returns `true`. An error is the viewer's end.
type Onlooker = Box<dyn FnMut(&mut State, Result<Option<&ViewerEvent>, &Problem>) -> bool + Send>;

#[derive(Clone, Copy)]
pub(super) enum Doing {
    Call,
    /// A part of a call that needs frames.
    Look,
}

enum Order {
    Look(Onlooker),
    Began(Doing),
    Ended(Doing),
    Close,
}

pub(super) struct Desk {
    pub(super) node: String,
    /// The link's.
    pub(super) usual_monitor: Option<String>,
    pub(super) may_control: bool,
    /// As the node last said; `None` until it has.
    pub(super) allowed: watch::Receiver<Option<Permissions>>,
    /// Held by the call that acts, and by the one that chooses a monitor and waits for its picture.
    pub(super) hands: Mutex<()>,
    pub(super) eyes: Mutex<()>,
    orders: mpsc::UnboundedSender<Order>,
}

/// While it lives, that is under way.
pub(super) struct Busy<'a>(&'a Desk, Doing);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        _ = self.0.orders.send(Order::Ended(self.1));
    }
}

impl Desk {
    pub(super) fn open(viewer: Viewer, link: &Link) -> (Arc<Self>, JoinHandle<()>) {
        let ((orders, inbox), (allow, allowed)) = (mpsc::unbounded_channel(), watch::channel(None));
        let (frames, problem, is_greeted, seen, modifiers, under_way, unseen_updates, is_paused) = Default::default();
        let mut state = State {
            viewer,
            frames,
            problem,
            is_greeted,
            seen,
            limit: Limit::default(),
            modifiers,
            under_way,
            last_call_at: Instant::now(),
            unseen_updates,
            is_paused,
        };
        state.set_paused(true);
        let (node, usual_monitor, may_control) =
            (link.node().into(), link.option("monitor").map(Into::into), link.role().may_control());
        let desk =
            Self { node, usual_monitor, may_control, allowed, hands: Mutex::default(), eyes: Mutex::default(), orders };
        (desk.into(), tokio::spawn(pump(state, inbox, allow)))
    }

    pub(super) fn close(&self) {
        _ = self.orders.send(Order::Close);
    }

    pub(super) fn begin(&self, doing: Doing) -> Busy<'_> {
        _ = self.orders.send(Order::Began(doing));
        Busy(self, doing)
    }

    /// Calls `look` at once without an event, and then with each, until it has an answer. No event passes meanwhile.
    pub(super) async fn watch<T: Send + 'static>(
        &self,
        mut look: impl FnMut(&mut State, Option<&ViewerEvent>) -> Outcome<Option<T>> + Send + 'static,
    ) -> Outcome<T> {
        let (answer, answered) = oneshot::channel();
        let mut answer = Some(answer);
        _ = self.orders.send(Order::Look(Box::new(move |state, event| {
            if answer.as_ref().is_none_or(oneshot::Sender::is_closed) {
                return true;
            }
            let outcome = event.map_err(|ending| ending.clone().into()).and_then(|event| look(state, event));
            outcome.transpose().map(|outcome| answer.take().map(|answer| answer.send(outcome))).is_some()
        })));
        let stopping =
            || Failure::from(Problem::new(code::CONNECTION_LOST, "This server is stopping.", "Start it again."));
        answered.await.unwrap_or_else(|_| Err(stopping()))
    }

    pub(super) async fn with<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut State) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let mut act = Some(act);
        self.watch(move |state, _| act.take().map(|act| act(state)).transpose()).await
    }

    /// Fails if the link is no good.
    pub(super) async fn greeting(&self) -> Outcome<()> {
        self.watch(|state, _| Ok(state.is_greeted.then_some(()))).await
    }
}

async fn pump(
    mut state: State,
    mut orders: mpsc::UnboundedReceiver<Order>,
    allowed: watch::Sender<Option<Permissions>>,
) {
    let (mut onlookers, mut is_resting, mut ending) = (Vec::<Onlooker>::new(), true, None::<Problem>);
    loop {
        let rest_at = (state.under_way == [0; 2] && !is_resting).then(|| state.last_call_at + LONG_THINKING);
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                Some(Order::Look(mut onlooker)) => {
                    if !onlooker(&mut state, ending.as_ref().map_or(Ok(None), Err)) {
                        onlookers.push(onlooker);
                    }
                }
                Some(Order::Began(doing)) => state.under_way[doing as usize] += 1,
                Some(Order::Ended(doing)) => {
                    state.under_way[doing as usize] -= 1;
                    (state.last_call_at, state.unseen_updates, is_resting) = (Instant::now(), 0, false);
                }
                Some(Order::Close) | None => break,
            },
            Some(()) = async { sleep_until(rest_at?).await; Some(()) } => {
                is_resting = true;
                state.set_paused(true);
                state.give_back();
            }
            event = state.viewer.next_event(), if ending.is_none() => {
                event.iter().for_each(|event| state.follow(event));
                // A node that has gone allows nothing either, but keeps its tools.
                let is_there = matches!(event, Ok(ViewerEvent::Watching(_)));
                let now = Some(state.viewer.control().allowed).filter(|now| now.any() || is_there);
                allowed.send_if_modified(|known| now.is_some() && std::mem::replace(known, now) != now);
                onlookers.retain_mut(|onlooker| !onlooker(&mut state, event.as_ref().map(Some)));
                ending = event.err();
            }
        }
    }
    state.viewer.close().await;
}
