//! The node: it dials a relay, and encodes the lanes that the relay opens.

mod berth;
mod desktop;
mod lane;
mod links;
mod monitor;
mod pacer;
mod pipeline;
mod session;
mod uplink;
mod workers;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_transport::{Connection, Dialer, Role};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use self::{links::Links, session::Session, workers::Pool};
use crate::{EncoderChoice, Link, PresetName, Problem, Source, backoff::Backoff, code, system_error, video::Encoders};

/// Events beyond this many, while nobody takes them, are dropped.
const MOST_EVENTS: usize = 256;

/// Makes a connection to a relay in this process.
type LocalRelay = Box<dyn Fn() -> Connection + Send + Sync>;

/// How a node shares.
#[non_exhaustive]
pub struct NodeOptions {
    /// The video encoder for areas in motion.
    pub encoder: EncoderChoice,
    /// How long each [`NodeEvent::WatchLink`] lets viewers in; a day by default. Those already in may stay.
    pub link_lifetime: Duration,
    /// The highest preset that its viewers get.
    pub highest_preset: PresetName,
    /// A PEM file of authorities to trust for the relay, besides the link's pin and the system's.
    pub ca_file: Option<PathBuf>,
    #[doc(hidden)]
    pub local_relay: Option<LocalRelay>,
}

impl Default for NodeOptions {
    fn default() -> Self {
        Self {
            encoder: EncoderChoice::Best,
            link_lifetime: Duration::from_secs(24 * 3600),
            highest_preset: PresetName::Native,
            ca_file: None,
            local_relay: None,
        }
    }
}

/// What happens to a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NodeEvent {
    /// A link for viewers: one at the start, and another shortly before each expires.
    WatchLink {
        /// Whoever has it can watch.
        link: Link,
        /// When it stops letting viewers in.
        expires: SystemTime,
    },
    /// The node's own link, with a token that lasts longer. Keep it, to start with after the first has expired.
    Renewed(Link),
    /// How many are watching now.
    Viewers(u32),
    /// The relay or the desktop was lost. The node keeps trying.
    Interrupted(Problem),
    /// The node shares again after an interruption.
    Resumed,
    /// A video encoder failed, and the stream went on without it.
    EncoderFailed(Problem),
}

/// What every part of a node needs.
struct Shared {
    source: Source,
    encoders: Arc<Encoders>,
    pool: Pool,
    events: mpsc::Sender<NodeEvent>,
}

impl Shared {
    fn report(&self, event: NodeEvent) {
        _ = self.events.try_send(event);
    }
}

/// Shares a desktop until it is stopped or dropped.
#[derive(Debug)]
pub struct Node {
    encoder: Option<String>,
    events: mpsc::Receiver<NodeEvent>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Problem>,
    ended: Option<Problem>,
}

impl Node {
    /// Chooses a video encoder and joins the relay. `link` holds a node's token, from `framewire-relay token`.
    pub async fn start(source: Source, link: Link, options: NodeOptions) -> Result<Self, Problem> {
        let choice = options.encoder.clone();
        let encoders = tokio::task::spawn_blocking(move || Encoders::new(&choice));
        let encoders = Arc::new(encoders.await.map_err(|error| system_error("try the video encoders", error))??);
        let connection = join(&link, &options).await?;
        let ((report, events), (stop, stopped)) = (mpsc::channel(MOST_EVENTS), oneshot::channel());
        let encoder = encoders.best();
        let shared = Arc::new(Shared { source, encoders, pool: Pool::new()?, events: report });
        let task = tokio::spawn(run(shared, connection, link, options, stopped));
        Ok(Self { encoder, events, stop, task, ended: None })
    }

    /// The video encoder that a viewer gets if it decodes every codec; `None` if motion goes as still pictures.
    pub fn encoder(&self) -> Option<&str> {
        self.encoder.as_deref()
    }

    /// Waits for the next event. An error is why the node has stopped for good, such as an expired token.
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

    /// Tells the viewers that sharing has ended, and waits for the node's threads.
    pub async fn stop(self) {
        drop(self.stop);
        if self.ended.is_none() {
            _ = self.task.await;
        }
    }
}

async fn join(link: &Link, options: &NodeOptions) -> Result<Connection, Problem> {
    let connection = match &options.local_relay {
        Some(connect) => connect(),
        None => Dialer { ca_file: options.ca_file.clone() }.dial(link, Role::Node).await?,
    };
    connection.join(link, Role::Node, Some(options.highest_preset)).await
}

async fn run(
    shared: Arc<Shared>,
    mut connection: Connection,
    link: Link,
    options: NodeOptions,
    mut stopped: oneshot::Receiver<()>,
) -> Problem {
    let ended = Problem::new(code::SHARE_ENDED, "Sharing has ended.", "The picture returns if it is started again.");
    let mut session =
        Session::new(shared.clone(), Links::new(link, options.link_lifetime, options.local_relay.is_none()));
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
        connection = tokio::select! {
            rejoined = rejoin(&shared, problem, &session.links.own, &options) => match rejoined {
                Ok(connection) => connection,
                Err(problem) => return problem,
            },
            _ = &mut stopped => return ended,
        };
    }
}

async fn rejoin(
    shared: &Shared,
    mut problem: Problem,
    link: &Link,
    options: &NodeOptions,
) -> Result<Connection, Problem> {
    let (mut backoff, mut reported) = (Backoff::default(), None);
    while !problem.is_permanent() {
        if reported.replace(problem.clone()).is_none_or(|last| last != problem) {
            shared.report(NodeEvent::Interrupted(problem));
        }
        tokio::time::sleep(backoff.next()).await;
        match join(link, options).await {
            Ok(connection) => {
                shared.report(NodeEvent::Resumed);
                return Ok(connection);
            }
            Err(next) => problem = next,
        }
    }
    Err(problem)
}
