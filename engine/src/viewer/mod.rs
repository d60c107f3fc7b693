//! The viewer: it holds the decoded picture of one monitor or of all, and keeps it current.

mod acks;
mod choice;
mod driving;
mod event;
mod pane;
mod receiving;
mod recording;
mod spread;
mod tasks;

use std::{path::PathBuf, pin::Pin, time::Duration};

use framewire_transport::{Connection, Dialer, Message, Role, random_id};
use tokio::time::Instant;

use self::{acks::Acks, choice::choose, driving::Driving, pane::Pane, spread::Spread, tasks::Transfer};
pub use self::{
    event::ViewerEvent,
    recording::Recording,
    tasks::{Task, TaskOutput},
};
use crate::{
    Input, Link, Monitor, Picture, PointerShape, PresetName, Problem, Rect, View, backoff::Backoff, code, system_error,
    video,
};

type Joining = Pin<Box<dyn Future<Output = Result<Connection, Problem>> + Send>>;

/// How a viewer watches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewerOptions {
    /// The monitor's name, or `all` for one picture of them all. By default the link's `monitor=`, or else the main one.
    pub monitor: Option<String>,
    /// The preset to pin. By default the link's `preset=`, or else the best that the connection carries.
    pub preset: Option<PresetName>,
    /// Whether to take motion as video, where GStreamer can decode it. On by default.
    pub video: bool,
    /// Whether a control link is used as an agent's, so that a person can take over at once. Off by default.
    pub as_agent: bool,
    /// Whether [`Viewer::connect`] leaves a relay that cannot be reached to be tried again. Off by default.
    pub waits_for_relay: bool,
    /// A PEM file of authorities to trust for the relay, besides the link's pin and the system's.
    pub ca_file: Option<PathBuf>,
}

impl Default for ViewerOptions {
    fn default() -> Self {
        Self { monitor: None, preset: None, video: true, as_agent: false, waits_for_relay: false, ca_file: None }
    }
}

enum State {
    Connected(Connection),
    Joining(Joining),
}

/// Watches a node.
pub struct Viewer {
    link: Link,
    /// `link` has a later token than the connection's.
    has_new_token: bool,
    /// By this, the relay gives a person's control back after a lost connection.
    session_key: String,
    options: ViewerOptions,
    state: State,
    backoff: Backoff,
    codecs: u32,
    monitors: Vec<Monitor>,
    /// `None` unless the panes are being watched. They keep their pictures meanwhile.
    monitor: Option<Monitor>,
    panes: Vec<Pane>,
    /// With more than one pane.
    spread: Option<Spread>,
    /// The spread is to be painted whole, because it is new or was held still for a fence.
    is_spread_stale: bool,
    blank: Picture,
    /// Another monitor is to be chosen before anything more is received.
    must_choose: bool,
    /// The parts of a large update so far.
    parts: Vec<u8>,
    acks: Acks,
    last_fence: u32,
    awaits_exact: bool,
    pointer: Option<(i32, i32)>,
    shape: Option<PointerShape>,
    driving: Driving,
    transfer: Option<Transfer>,
    reads_terminal: bool,
    is_paused: bool,
}

async fn join(
    link: Link,
    ViewerOptions { ca_file, as_agent, .. }: ViewerOptions,
    session_key: String,
    after: Duration,
) -> Result<Connection, Problem> {
    tokio::time::sleep(after).await;
    let role = match link.role() {
        role if !role.may_control() => Role::Viewer,
        _ if as_agent => Role::Agent,
        role => role,
    };
    let connection = Dialer { ca_file }.dial(&link, role).await?.join(&link, role, None).await?;
    if role == Role::Controller {
        connection.sender().send(Message::Session { key: session_key });
    }
    Ok(connection)
}

impl Viewer {
    /// Joins the link's relay.
    pub async fn connect(link: Link, mut options: ViewerOptions) -> Result<Self, Problem> {
        options.monitor = options.monitor.or_else(|| link.option("monitor").map(Into::into));
        if options.preset.is_none() {
            options.preset = PresetName::pinned(link.option("preset").unwrap_or_default())?;
        }
        let wants_video = options.video;
        let video =
            tokio::task::spawn_blocking(move || wants_video.then(video::decoder).flatten().map(|(codecs, _)| codecs));
        let codecs = video.await.map_err(|error| system_error("look for video decoders", error))?;
        let session_key = random_id() + &random_id();
        let joining = Box::pin(join(link.clone(), options.clone(), session_key.clone(), Duration::ZERO));
        Ok(Self {
            state: if options.waits_for_relay { State::Joining(joining) } else { State::Connected(joining.await?) },
            link,
            has_new_token: false,
            session_key,
            options,
            backoff: Backoff::default(),
            codecs: codecs.unwrap_or(0),
            monitor: None,
            monitors: Vec::new(),
            panes: Vec::new(),
            spread: None,
            is_spread_stale: false,
            blank: Picture::default(),
            must_choose: false,
            parts: Vec::new(),
            acks: Acks::default(),
            last_fence: 0,
            awaits_exact: false,
            pointer: None,
            shape: None,
            driving: Driving::new(),
            transfer: None,
            reads_terminal: false,
            is_paused: false,
        })
    }

    /// The monitor's pixels, without the pointer, and fewer of them at a lower preset. Empty until the first [`ViewerEvent::Picture`].
    pub fn picture(&self) -> View<'_> {
        match (&self.spread, self.panes.first()) {
            (Some(spread), _) => spread.picture.view(),
            (None, pane) => pane.map_or(self.blank.view(), |pane| pane.decoder.picture()),
        }
    }

    /// What the last [`ViewerEvent::Picture`] painted.
    pub fn changed(&self) -> &[Rect] {
        match (&self.spread, self.panes.first()) {
            (Some(spread), _) => &spread.changed,
            (None, pane) => pane.map_or(&[], |pane| pane.decoder.changed()),
        }
    }

    /// All that the node has, as of the last [`ViewerEvent::Watching`] or [`ViewerEvent::Interrupted`].
    pub fn monitors(&self) -> &[Monitor] {
        &self.monitors
    }

    /// Switches to another monitor, as [`ViewerOptions::monitor`] names it.
    pub fn set_monitor(&mut self, name: Option<&str>) {
        (self.options.monitor, self.must_choose) = (name.map(Into::into), !self.monitors.is_empty());
    }

    /// Gives it a later token for the same node, which it joins with once its connection is lost or its token expires.
    pub fn set_token(&mut self, token: String) {
        self.link = self.link.with_token(token);
        self.has_new_token = true;
        if matches!(self.state, State::Joining(_)) {
            self.rejoin(Duration::ZERO);
        }
    }

    fn rejoin(&mut self, after: Duration) {
        self.has_new_token = false;
        self.state =
            State::Joining(Box::pin(join(self.link.clone(), self.options.clone(), self.session_key.clone(), after)));
    }

    /// Where the pointer is, in the picture's pixels; `None` if it is hidden or on another monitor.
    pub fn pointer(&self) -> Option<(u32, u32)> {
        pane::place_pointer(self.pointer?, self.monitor.as_ref()?, self.picture().size())
    }

    /// What the pointer looks like, if the node can tell.
    pub fn pointer_shape(&self) -> Option<&PointerShape> {
        self.shape.as_ref()
    }

    /// Pins a preset, or with `None` takes the best that the connection carries.
    pub fn set_preset(&mut self, preset: Option<PresetName>) {
        if std::mem::replace(&mut self.options.preset, preset) != preset {
            self.watch();
        }
    }

    /// While it is paused no picture is sent, and a wish for an exact one is dropped. All else goes on.
    pub fn set_paused(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) == is_paused {
            return;
        }
        if is_paused {
            self.awaits_exact = false;
            self.watched().for_each(|monitor| self.send(Message::Unwatch { monitor }));
        }
        self.watch();
    }

    /// Asks for the whole picture anew. The relay allows that 30 times a minute.
    pub fn refresh(&mut self) {
        self.watched().for_each(|monitor| self.send(Message::Refresh { monitor }));
    }

    /// Asks for a [`ViewerEvent::Exact`]. It comes even if the screen never rests, but only at `native`: pin that, or it
    /// waits until the connection carries it. Where `native` is not allowed, [`ViewerEvent::Refused`] says so.
    pub fn request_exact(&mut self) {
        self.awaits_exact = true;
        self.last_fence = self.last_fence.wrapping_add(1);
        self.release_panes();
        self.panes.iter_mut().for_each(|pane| pane.is_current = false);
        self.watched().for_each(|monitor| self.send(Message::Fence { monitor, id: self.last_fence }));
    }

    /// Waits for the next event, decoding on the calling task. The node sends only as fast as this is called.
    /// After 30 s without a call, a viewer that does not have control may lose its connection, and then joins again.
    /// Nothing is lost if it is cancelled. An error is why watching has ended for good, such as an expired link.
    pub async fn next_event(&mut self) -> Result<ViewerEvent, Problem> {
        loop {
            // The caller asks for more once it has painted.
            let now = Instant::now();
            let ack_at = self.acks.painted(now);
            if ack_at.is_some_and(|due| due <= now) {
                self.acks.take(now).into_iter().for_each(|ack| self.send(ack));
                continue;
            }
            if self.driving.hold_at().is_some_and(|due| due <= now) {
                self.send_input(&[Input::Hold {}]);
            }
            if std::mem::take(&mut self.must_choose) {
                return self.choose();
            }
            if let Some(spread) = self.spread.as_mut().filter(|_| std::mem::take(&mut self.is_spread_stale)) {
                spread.changed.clear();
                self.panes.iter().filter(|pane| !pane.is_exact).for_each(|pane| spread.paint_whole(pane));
                if !spread.changed.is_empty() {
                    spread.changed = vec![spread.picture.size().rect()];
                    return Ok(ViewerEvent::Picture);
                }
            }
            self.panes.iter_mut().for_each(|pane| pane.decoder.prepare());
            let received = match &mut self.state {
                State::Connected(connection) => match ack_at.into_iter().chain(self.driving.hold_at()).min() {
                    None => connection.receive().await,
                    Some(due) => match tokio::time::timeout_at(due, connection.receive()).await {
                        Ok(received) => received,
                        Err(_) => continue,
                    },
                },
                State::Joining(joining) => match joining.await {
                    Ok(connection) => {
                        self.state = State::Connected(connection);
                        if self.reads_terminal {
                            self.read_terminal(true);
                        }
                        continue;
                    }
                    Err(problem) => Err(problem),
                },
            };
            match received.and_then(|message| self.on_message(message)) {
                Ok(Some(event)) => return Ok(event),
                Ok(None) => {}
                Err(problem) => {
                    let is_final =
                        problem.is_permanent() && !(self.has_new_token && problem.code() == code::TOKEN_EXPIRED);
                    let wait = self.backoff.next();
                    self.rejoin(wait);
                    (self.monitor, self.monitors, self.acks, self.parts, self.transfer) = Default::default();
                    self.driving.disconnected();
                    return if is_final { Err(problem) } else { Ok(ViewerEvent::Interrupted(problem)) };
                }
            }
        }
    }

    /// Waits until the node has applied the input that was sent, leaves the relay, and waits until that has been told.
    pub async fn close(mut self) {
        if self.driving.is_unconfirmed {
            self.await_input().await;
        }
        let State::Connected(connection) = &self.state else { return };
        let sender = connection.sender().clone();
        drop(self);
        sender.finished().await;
    }

    fn send(&self, message: Message) {
        if let State::Connected(connection) = &self.state {
            connection.sender().send(message);
        }
    }

    fn watched(&self) -> impl Iterator<Item = u32> {
        self.panes.iter().filter(|_| self.monitor.is_some()).map(|pane| pane.monitor.id)
    }

    fn choose(&mut self) -> Result<ViewerEvent, Problem> {
        let (before, chosen): (Vec<_>, _) =
            (self.watched().collect(), choose(&self.monitors, self.options.monitor.as_deref()));
        let is_kept = |id: u32| chosen.iter().flat_map(|(monitors, _)| monitors).any(|monitor| monitor.id == id);
        before.iter().filter(|&&id| !is_kept(id)).for_each(|&monitor| self.send(Message::Unwatch { monitor }));
        self.monitor = chosen.as_ref().ok().map(|(_, whole)| whole.clone());
        let (monitors, whole) = match chosen {
            Ok(chosen) => chosen,
            Err(problem) => return Ok(ViewerEvent::Interrupted(problem)),
        };
        let is_rearranged = !self.panes.iter().map(|pane| &pane.monitor).eq(&monitors);
        let mut old = std::mem::take(&mut self.panes);
        for monitor in monitors {
            let (id, kept) = (
                monitor.id,
                old.iter().position(|pane| pane.monitor.name == monitor.name).map(|at| old.swap_remove(at)),
            );
            let is_watched = kept.as_ref().is_some_and(|pane| pane.monitor.id == id) && before.contains(&id);
            self.panes.push(match kept {
                Some(pane) => Pane { monitor, awaits_keyframe: pane.awaits_keyframe || !is_watched, ..pane },
                None => Pane::new(monitor, self.codecs != 0)?,
            });
            if !is_watched {
                self.send_watch(id);
            }
        }
        if is_rearranged {
            (self.spread, self.is_spread_stale) = ((self.panes.len() > 1).then(|| Spread::new(&whole)), true);
        }
        if self.awaits_exact && (is_rearranged || !self.watched().eq(before)) {
            self.request_exact();
        }
        Ok(ViewerEvent::Watching(whole))
    }

    fn send_watch(&self, monitor: u32) {
        let preset = self.options.preset.map_or("", PresetName::as_str).into();
        if !self.is_paused {
            self.send(Message::Watch { monitor, preset, codecs: self.codecs });
        }
    }

    /// Starts each pane's stream anew.
    fn watch(&mut self) {
        self.watched().for_each(|monitor| self.send_watch(monitor));
        self.panes.iter_mut().for_each(|pane| pane.awaits_keyframe = true);
        if self.awaits_exact {
            self.request_exact();
        }
    }

    fn release_panes(&mut self) {
        self.panes.iter_mut().for_each(|pane| self.is_spread_stale |= std::mem::take(&mut pane.is_exact));
    }
}

impl Drop for Viewer {
    /// What was sent still leaves, and no control is held for this viewer's return.
    fn drop(&mut self) {
        if let State::Connected(connection) = &self.state {
            if self.link.role() == Role::Controller {
                connection.sender().send(Message::Leave {});
            }
            connection.sender().finish();
        }
    }
}
