//! The viewer: it holds the decoded picture of one monitor or of all, and keeps it current.

mod acks;
mod channels;
mod codec_bans;
mod composite;
mod control;
mod event;
mod monitor_stream;
mod receive;
mod recording;
mod selection;
mod tasks;

use std::{collections::BTreeSet, path::PathBuf, pin::Pin, time::Duration};

use framewire_protocol::{Message, Rights, Role, capability, codecs, random_id};
use framewire_transport::{Connection, Dialer, Failover};
use tokio::time::Instant;

use self::{
    acks::Acks,
    codec_bans::CodecBans,
    composite::Composite,
    control::ControlClient,
    monitor_stream::MonitorStream,
    selection::{Selection, select_monitors},
    tasks::Transfer,
};
use crate::{
    Input, Link, Monitor, Picture, PointerShape, PresetName, Problem, Rect, View, backoff::Backoff,
    channel::ChannelReader, code, system_error, video,
};

pub use self::{
    event::ViewerEvent,
    recording::Recording,
    tasks::{Task, TaskOutput},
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
    /// The secret by which the relay gives back a person's control, or admission, after a lost connection.
    session_key: String,
    options: ViewerOptions,
    state: State,
    failover: Failover,
    backoff: Backoff,
    codecs: CodecBans,
    monitors: Vec<Monitor>,
    /// The watched monitor, or the bounds of all. `None` while nothing is watched; the streams keep their pictures
    /// meanwhile.
    pub(crate) monitor: Option<Monitor>,
    streams: Vec<MonitorStream>,
    /// `Some` with more than one stream.
    composite: Option<Composite>,
    /// The composite must be repainted, because it is new or was frozen for a fence.
    is_composite_stale: bool,
    blank: Picture,
    /// The monitors must be selected again before anything more is received.
    must_select: bool,
    /// The parts of a large update so far.
    parts: Vec<u8>,
    acks: Acks,
    last_fence: u32,
    awaits_exact: bool,
    pointer: Option<(i32, i32)>,
    shape: Option<PointerShape>,
    control: ControlClient,
    transfer: Option<Transfer>,
    channel_reader: ChannelReader,
    /// Channels by name, whether or not the node has declared them yet.
    subscriptions: BTreeSet<String>,
    /// The link's, as of the last declaration of channels.
    rights: Option<Rights>,
    own_name: String,
    /// The node's.
    capabilities: Vec<String>,
    reads_terminal: bool,
    is_paused: bool,
}

async fn join(
    link: Link,
    failover: Failover,
    as_agent: bool,
    session_key: String,
    after: Duration,
) -> Result<Connection, Problem> {
    tokio::time::sleep(after).await;
    let role = match link.role() {
        role if !role.may_control() => Role::Viewer,
        _ if as_agent => Role::Agent,
        role => role,
    };
    let connection = failover.join(&link, role, None).await?;
    connection.sender().send(Message::Session { key: session_key });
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
            tokio::task::spawn_blocking(
                move || if wants_video { video::decoder().map(|(codecs, _)| codecs) } else { None },
            );
        let codecs = video.await.map_err(|error| system_error("look for video decoders", error))?;
        let session_key = random_id() + &random_id();
        let failover = Failover::new(Dialer { ca_file: options.ca_file.clone() });
        let joining =
            Box::pin(join(link.clone(), failover.clone(), options.as_agent, session_key.clone(), Duration::ZERO));
        Ok(Self {
            state: if options.waits_for_relay { State::Joining(joining) } else { State::Connected(joining.await?) },
            link,
            has_new_token: false,
            session_key,
            options,
            failover,
            backoff: Backoff::default(),
            codecs: CodecBans::new(codecs.unwrap_or(0) | codecs::COLUMNS | codecs::STRIP | codecs::UNFINISHED_UPDATES),
            monitor: None,
            monitors: Vec::new(),
            streams: Vec::new(),
            composite: None,
            is_composite_stale: false,
            blank: Picture::default(),
            must_select: false,
            parts: Vec::new(),
            acks: Acks::default(),
            last_fence: 0,
            awaits_exact: false,
            pointer: None,
            shape: None,
            control: ControlClient::new(),
            transfer: None,
            channel_reader: ChannelReader::default(),
            subscriptions: BTreeSet::new(),
            rights: None,
            own_name: String::new(),
            capabilities: Vec::new(),
            reads_terminal: false,
            is_paused: false,
        })
    }

    /// The monitor's pixels, without the pointer, and fewer of them at a lower preset. Empty until the first [`ViewerEvent::Picture`].
    pub fn picture(&self) -> View<'_> {
        match (&self.composite, self.streams.first()) {
            (Some(composite), _) => composite.picture.view(),
            (None, stream) => stream.map_or(self.blank.view(), |stream| stream.decoder.picture()),
        }
    }

    /// What the last [`ViewerEvent::Picture`] painted.
    pub fn changed(&self) -> &[Rect] {
        match (&self.composite, self.streams.first()) {
            (Some(composite), _) => &composite.changed,
            (None, stream) => stream.map_or(&[], |stream| stream.decoder.changed()),
        }
    }

    /// All that the node has, as of the last [`ViewerEvent::Watching`] or [`ViewerEvent::Interrupted`].
    pub fn monitors(&self) -> &[Monitor] {
        &self.monitors
    }

    /// Switches to another monitor, as [`ViewerOptions::monitor`] names it.
    pub fn set_monitor(&mut self, name: Option<&str>) {
        self.options.monitor = name.map(Into::into);
        self.must_select = !self.monitors.is_empty();
    }

    /// Sets a later token for the same node, which the viewer joins with once its connection is lost or its token
    /// expires.
    pub fn set_token(&mut self, token: String) {
        self.link = self.link.with_token(token);
        self.has_new_token = true;
        if matches!(self.state, State::Joining(_)) {
            self.rejoin(Duration::ZERO);
        }
    }

    fn rejoin(&mut self, after: Duration) {
        self.has_new_token = false;
        let Self { link, failover, options, session_key, .. } = self;
        let joining = join(link.clone(), failover.clone(), options.as_agent, session_key.clone(), after);
        self.state = State::Joining(Box::pin(joining));
    }

    /// Where the pointer is, in the picture's pixels; `None` if it is hidden or on another monitor.
    pub fn pointer(&self) -> Option<(u32, u32)> {
        monitor_stream::pointer_in_picture(self.pointer?, self.monitor.as_ref()?, self.picture().size())
    }

    /// What the pointer looks like, if the node can tell.
    pub fn pointer_shape(&self) -> Option<&PointerShape> {
        self.shape.as_ref()
    }

    /// This viewer's name, if the node asks for it to be drawn over the picture with the time.
    pub fn watermark(&self) -> Option<&str> {
        self.has_capability(capability::WATERMARK).then_some(&self.own_name)
    }

    /// Whether the node takes [`Input::MoveBy`].
    pub fn has_relative_motion(&self) -> bool {
        self.has_capability(capability::RELATIVE_MOTION)
    }

    #[doc(hidden)]
    pub fn has_capability(&self, name: &str) -> bool {
        self.capabilities.iter().any(|known| known == name)
    }

    /// Pins a preset, or with `None` takes the best that the connection carries.
    pub fn set_preset(&mut self, preset: Option<PresetName>) {
        if self.options.preset != preset {
            self.options.preset = preset;
            self.watch();
        }
    }

    /// While paused, no picture is sent, and a request for an exact one is dropped. Everything else continues.
    pub fn set_paused(&mut self, is_paused: bool) {
        if self.is_paused == is_paused {
            return;
        }
        self.is_paused = is_paused;
        if is_paused {
            self.awaits_exact = false;
            for monitor in self.watched() {
                self.send(Message::Unwatch { monitor });
            }
        }
        self.watch();
    }

    /// Asks for the whole picture anew. The relay allows that 30 times a minute.
    pub fn refresh(&mut self) {
        for monitor in self.watched() {
            self.send(Message::Refresh { monitor });
        }
    }

    /// Asks for a [`ViewerEvent::Exact`]. It comes even if the screen never rests, but only at `native`: pin that, or it
    /// waits until the connection carries it. Where `native` is not allowed, [`ViewerEvent::Refused`] says so.
    pub fn request_exact(&mut self) {
        self.awaits_exact = true;
        self.last_fence = self.last_fence.wrapping_add(1);
        self.unfreeze_streams();
        for stream in &mut self.streams {
            stream.is_current = false;
        }
        for monitor in self.watched() {
            self.send(Message::Fence { monitor, id: self.last_fence });
        }
    }

    /// Waits for the next event, decoding on the calling task. The node sends only as fast as this is called.
    /// After 30 s without a call, a viewer that does not have control may lose its connection, and then joins again.
    /// Nothing is lost if it is cancelled. An error is why watching has ended for good, such as an expired link.
    pub async fn next_event(&mut self) -> Result<ViewerEvent, Problem> {
        loop {
            // Being called again means that the caller has painted the last picture.
            let now = Instant::now();
            let ack_at = self.acks.painted(now);
            if ack_at.is_some_and(|due| due <= now) {
                if let Some(ack) = self.acks.take(now) {
                    self.send(ack);
                }
                continue;
            }
            if self.control.hold_at().is_some_and(|due| due <= now) {
                self.send_input(&[Input::Hold {}]);
            }
            if std::mem::take(&mut self.must_select) {
                return self.select();
            }
            if std::mem::take(&mut self.is_composite_stale) && self.repaint_composite() {
                return Ok(ViewerEvent::Picture);
            }
            for stream in &mut self.streams {
                stream.decoder.prepare();
            }
            let received = match &mut self.state {
                State::Connected(connection) => match ack_at.into_iter().chain(self.control.hold_at()).min() {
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
                Err(problem) => return self.on_disconnected(problem),
            }
        }
    }

    /// Returns whether anything was painted.
    fn repaint_composite(&mut self) -> bool {
        let Some(composite) = &mut self.composite else { return false };
        composite.changed.clear();
        for stream in self.streams.iter().filter(|stream| !stream.is_exact) {
            composite.paint_all(stream);
        }
        if composite.changed.is_empty() {
            return false;
        }
        composite.changed = vec![composite.picture.size().rect()];
        true
    }

    fn on_disconnected(&mut self, problem: Problem) -> Result<ViewerEvent, Problem> {
        let is_final = problem.is_permanent() && !(self.has_new_token && problem.code() == code::TOKEN_EXPIRED);
        let delay = if problem.code() == code::MOVED { Duration::ZERO } else { self.backoff.next() };
        self.rejoin(delay);
        self.monitor = None;
        self.monitors.clear();
        self.acks = Acks::default();
        self.parts = Vec::new();
        self.transfer = None;
        self.control.disconnected();
        self.channel_reader = ChannelReader::default();
        if is_final { Err(problem) } else { Ok(ViewerEvent::Interrupted(problem)) }
    }

    /// Waits until the node has applied the input that was sent, leaves the relay, and waits until the connection is
    /// flushed.
    pub async fn close(mut self) {
        if self.control.is_unconfirmed {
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

    fn check_connected(&self) -> Result<(), Problem> {
        match self.state {
            State::Connected(_) => Ok(()),
            State::Joining(_) => Err(Problem::lost("the viewer is trying to get it back")),
        }
    }

    fn watched(&self) -> impl Iterator<Item = u32> {
        self.streams.iter().filter(|_| self.monitor.is_some()).map(|stream| stream.monitor.id)
    }

    /// Selects the monitors that the options name, and watches exactly those.
    fn select(&mut self) -> Result<ViewerEvent, Problem> {
        let before: Vec<_> = self.watched().collect();
        let selection = select_monitors(&self.monitors, self.options.monitor.as_deref());
        let selected = selection.as_ref().map_or(&[][..], |selection| &selection.monitors);
        for &monitor in &before {
            if !selected.iter().any(|kept| kept.id == monitor) {
                self.send(Message::Unwatch { monitor });
            }
        }
        self.monitor = selection.as_ref().ok().map(|selection| selection.bounds.clone());
        let Selection { monitors, bounds } = match selection {
            Ok(selection) => selection,
            Err(problem) => return Ok(ViewerEvent::Interrupted(problem)),
        };
        let is_rearranged = !self.streams.iter().map(|stream| &stream.monitor).eq(&monitors);
        let mut old = std::mem::take(&mut self.streams);
        for monitor in monitors {
            let id = monitor.id;
            let index = old.iter().position(|stream| stream.monitor.name == monitor.name);
            let kept = index.map(|index| old.swap_remove(index));
            let is_watched = kept.as_ref().is_some_and(|stream| stream.monitor.id == id) && before.contains(&id);
            self.streams.push(match kept {
                Some(stream) => {
                    MonitorStream { monitor, awaits_keyframe: stream.awaits_keyframe || !is_watched, ..stream }
                }
                None => MonitorStream::new(monitor, self.codecs.allowed() & codecs::ANY_VIDEO != 0)?,
            });
            if !is_watched {
                self.send_watch(id);
            }
        }
        if is_rearranged {
            self.composite = (self.streams.len() > 1).then(|| Composite::new(&bounds));
            self.is_composite_stale = true;
        }
        if self.awaits_exact && (is_rearranged || !self.watched().eq(before)) {
            self.request_exact();
        }
        Ok(ViewerEvent::Watching(bounds))
    }

    fn send_watch(&self, monitor: u32) {
        let preset = self.options.preset.map_or("", PresetName::as_str).into();
        if !self.is_paused {
            self.send(Message::Watch { monitor, preset, codecs: self.codecs.allowed() });
        }
    }

    /// Restarts each stream from a keyframe.
    fn watch(&mut self) {
        for monitor in self.watched() {
            self.send_watch(monitor);
        }
        for stream in &mut self.streams {
            stream.awaits_keyframe = true;
        }
        if self.awaits_exact {
            self.request_exact();
        }
    }

    fn unfreeze_streams(&mut self) {
        for stream in &mut self.streams {
            self.is_composite_stale |= stream.is_exact;
            stream.is_exact = false;
        }
    }
}

impl Drop for Viewer {
    /// Queued messages are still sent, and the relay holds no control for this viewer's return.
    fn drop(&mut self) {
        if let State::Connected(connection) = &self.state {
            if self.link.role() == Role::Controller {
                connection.sender().send(Message::Leave {});
            }
            connection.sender().finish();
        }
    }
}
