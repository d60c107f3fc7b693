//! The node: it dials a relay, and encodes the lanes that the relay opens.

mod builtin;
mod capture_event;
mod channel;
mod control;
mod desktop_thread;
mod dial;
mod event;
mod input_tap;
mod journal;
mod lane;
mod lane_slot;
mod links;
mod monitor_command;
mod monitor_thread;
mod options;
mod pacer;
mod pipeline;
mod proxy;
mod reply;
mod roster;
mod secrets;
mod series;
mod session;
mod shared;
mod tasks;
mod terminal;
mod uplink;
mod workers;

use std::{sync::Arc, time::Duration};

use framewire_transport::Connection;
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::JoinHandle,
};

use self::{
    builtin::Builtins,
    channel::ChannelSet,
    control::Control,
    dial::{failover, join, reconnect},
    journal::Journal,
    links::LinkRenewer,
    roster::Roster,
    secrets::Secrets,
    series::SeriesSet,
    session::{HostRequest, Removal, Session},
    shared::Shared,
    workers::WorkerPool,
};
pub use self::{
    builtin::{Teacher, TeachingNode},
    channel::{ChannelEvent, NodeChannel},
    control::{Hold, SecretEntry},
    event::NodeEvent,
    input_tap::Observed,
    links::Links,
    options::{ControlTimes, NodeOptions},
    proxy::{Proxy, ProxyEvent},
    roster::ViewerInfo,
};
use crate::{EncoderChoice, Link, Problem, Source, code, system_error, video::Encoders};

/// While this many events wait for the embedder, further ones are dropped.
const MAX_QUEUED_EVENTS: usize = 256;
const MAX_QUEUED_REQUESTS: usize = 64;
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Shares a desktop until it is stopped or dropped.
#[derive(Debug)]
pub struct Node {
    encoder: Option<String>,
    events: mpsc::Receiver<NodeEvent>,
    revocation: Arc<Notify>,
    roster: Arc<Roster>,
    journal: Arc<Journal>,
    requests: mpsc::Sender<HostRequest>,
    channels: Vec<NodeChannel>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Problem>,
    ended: Option<Problem>,
}

impl Node {
    /// Chooses a video encoder and joins the relay. `link` holds a node's token, from `framewire-relay token`.
    pub async fn start(source: Source, link: Link, options: NodeOptions) -> Result<Self, Problem> {
        Self::start_with(source, link, options, None).await
    }

    #[doc(hidden)]
    pub async fn start_with(
        source: Source,
        link: Link,
        options: NodeOptions,
        teacher: Option<Teacher>,
    ) -> Result<Self, Problem> {
        if (options.allow.paste || options.allow.resize) && !options.allow.control {
            let what = if options.allow.paste { "Pasting" } else { "Resizing" };
            return Err(Problem::invalid(format!("{what} needs control of the desktop."), "Allow `control` too."));
        }
        if options.allow.teach && !options.allow.control {
            return Err(Problem::invalid("Teaching needs control of the desktop.", "Allow `control` too."));
        }
        if options.allow.clipboard && !options.allow.paste {
            return Err(Problem::invalid("Sharing the clipboard includes pasting.", "Allow `paste` too."));
        }
        if !options.secrets.is_empty() && !options.allow.control {
            return Err(Problem::invalid("Typing a secret needs control of the desktop.", "Allow `control` too."));
        }
        let secrets = Arc::new(Secrets::new(options.secrets.clone())?);
        let roster = Arc::<Roster>::default();
        let channel_set =
            ChannelSet::new(&builtin::all_declarations(&options, &source, teacher.as_ref())?, roster.clone())?;
        let mut channels = channel_set.handles();
        let builtin_channels = channels.split_off(options.channels.len());
        let series = SeriesSet::open(&options)?;
        let choice = if source.has_desktop() { options.encoder.clone() } else { EncoderChoice::None };
        let is_deferred = options.defers_encoders;
        let encoders =
            tokio::task::spawn_blocking(
                move || if is_deferred { Ok(Encoders::deferred()) } else { Encoders::new(&choice) },
            );
        let encoders = Arc::new(encoders.await.map_err(|error| system_error("try the video encoders", error))??);
        let (event_sender, events) = mpsc::channel(MAX_QUEUED_EVENTS);
        let (stop, stopped) = oneshot::channel();
        let encoder = if is_deferred { None } else { encoders.best() };
        let journal = Arc::<Journal>::default();
        let revocation = Arc::<Notify>::default();

        let (requests, host_requests) = mpsc::channel(MAX_QUEUED_REQUESTS);
        let shared = Arc::new(Shared {
            source,
            encoders,
            pool: WorkerPool::new()?,
            events: event_sender,
            revocation: revocation.clone(),
            roster: roster.clone(),
            secrets,
            journal: journal.clone(),
            tap: Arc::default(),
            is_recorded: Arc::default(),
        });
        let control = Control::start(shared.clone(), &options).await?;
        let builtins = Builtins::start(builtin_channels, &shared, control.handle(), &options, teacher).await?;
        let failover = failover(&options);
        let connection = match join(&link, &options, &failover).await {
            Err(problem) if options.waits_for_relay => {
                reconnect(problem, &link, &options, &failover, |problem| {
                    tracing::warn!("waiting for the relay: {problem}")
                })
                .await?
            }
            joined => joined?,
        };
        let links = LinkRenewer::new(link, series, &options);
        let task = tokio::spawn(async move {
            let mut session = Session::new(shared.clone(), links, control, channel_set, host_requests);
            let ending = run(&shared, &mut session, connection, &options, &failover, stopped).await;
            builtins.stop().await;
            session.close().await;
            ending
        });
        Ok(Self { encoder, events, revocation, roster, journal, requests, channels, stop, task, ended: None })
    }

    /// The video encoder that a viewer gets if it decodes every codec; `None` if motion goes as still pictures.
    pub fn encoder(&self) -> Option<&str> {
        self.encoder.as_deref()
    }

    /// Waits for the next event. An error is why the node has stopped for good, such as an expired token.
    /// Keep calling it: while 256 events wait, later ones are dropped.
    pub async fn next_event(&mut self) -> Result<NodeEvent, Problem> {
        if let Some(event) = self.events.recv().await {
            return Ok(event);
        }
        let ended = match self.ended.take() {
            Some(ended) => ended,
            None => (&mut self.task).await.unwrap_or_else(|error| system_error("keep sharing", error)),
        };
        Err(self.ended.insert(ended).clone())
    }

    /// A handle for one of [`NodeOptions::channels`], by its name.
    pub fn channel(&self, name: &str) -> Result<NodeChannel, Problem> {
        let Some(channel) = self.channels.iter().find(|channel| channel.declaration().name == name) else {
            let message = format!("The node has no channel {name:?}.");
            return Err(Problem::invalid(message, "Declare it in `NodeOptions::channels`."));
        };
        Ok(channel.clone())
    }

    /// The last 8 KiB that a recent command has written to stdout and stderr, by its [`Activity::number`](crate::Activity::number).
    #[doc(hidden)]
    pub fn command_output(&self, number: u64) -> Vec<u8> {
        self.journal.outputs.tail(number)
    }

    /// Takes control away from whoever has it, and declines all who ask. Their links stay valid.
    pub fn revoke_control(&self) {
        self.revocation.notify_one();
    }

    /// Who is connected, the earliest first.
    pub fn viewers(&self) -> Vec<ViewerInfo> {
        self.roster.list()
    }

    /// Lets in a viewer that waits, by its id. It stays admitted when it reconnects, until it is removed.
    pub async fn admit(&self, id: u64) -> Result<(), Problem> {
        let viewer = self.roster.participant(id).ok_or_else(roster::no_such_viewer)?;
        self.requests.send(HostRequest::Admit(viewer)).await.map_err(|_| roster::no_such_viewer())
    }

    /// Disconnects a viewer, by its id, and replaces the link that it came with, so that it cannot come back. That link's
    /// other viewers stay. Returns the new links, which [`NodeEvent::Links`] brings too.
    pub async fn remove_viewer(&self, id: u64) -> Result<Links, Problem> {
        let link = self.roster.link_of(id).ok_or_else(roster::no_such_viewer)?;
        let (reply, answer) = oneshot::channel();
        let removal = async {
            self.requests.send(HostRequest::Remove(Removal { viewer: id, link, reply })).await.ok()?;
            answer.await.ok()
        };
        let answer = tokio::time::timeout(REMOVAL_TIMEOUT, removal).await.ok().flatten();
        answer.unwrap_or_else(|| Err(Problem::lost("the relay has not confirmed the removal")))
    }

    /// Tells the viewers that sharing has ended, and waits for the node's threads. Returns the events that were not yet
    /// taken, such as the end of someone's control.
    pub async fn stop(mut self) -> Vec<NodeEvent> {
        drop(self.stop);
        if self.ended.is_none() {
            _ = self.task.await;
        }
        std::iter::from_fn(|| self.events.try_recv().ok()).collect()
    }
}

async fn run(
    shared: &Shared,
    session: &mut Session,
    mut connection: Connection,
    options: &NodeOptions,
    failover: &framewire_transport::Failover,
    mut stopped: oneshot::Receiver<()>,
) -> Problem {
    let ended = Problem::new(code::SHARE_ENDED, "Sharing has ended.", "The picture returns if it is started again.");
    loop {
        let lost = tokio::select! {
            problem = session.serve(&mut connection) => Some(problem),
            _ = &mut stopped => None,
        };
        connection.sender().close(lost.clone().unwrap_or_else(|| ended.clone()));
        session.disconnect().await;
        let Some(problem) = lost else {
            connection.sender().finished().await;
            return ended;
        };
        let interrupted = |problem| shared.report(NodeEvent::Interrupted(problem));
        let link = session.links.own.clone();
        connection = tokio::select! {
            never = session.serve_offline() => match never {},
            rejoined = reconnect(problem, &link, options, failover, interrupted) => match rejoined {
                Ok(connection) => connection,
                Err(problem) => return problem,
            },
            _ = &mut stopped => return ended,
        };
        shared.report(NodeEvent::Resumed);
    }
}
