//! The node: it dials a relay, and encodes the lanes that the relay opens.

mod berth;
mod control;
mod desktop;
mod lane;
mod links;
mod monitor;
mod pacer;
mod pipeline;
mod roster;
mod series;
mod session;
mod tasks;
mod terminal;
mod uplink;
mod workers;

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use framewire_transport::{Connection, Dialer, Role};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::JoinHandle,
};

use self::{
    control::Control,
    links::Renewals,
    roster::Roster,
    series::Series,
    session::{Removal, Session},
    workers::Pool,
};
pub use self::{control::ControlTimes, links::Links, roster::ViewerInfo};
use crate::{
    Activity, EncoderChoice, Link, Participant, Permissions, PresetName, Problem, Release, Scope, Source,
    backoff::Backoff, code, system_error, video::Encoders,
};

/// Events beyond this many, while nobody takes them, are dropped.
const MOST_EVENTS: usize = 256;
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes a connection to a relay in this process.
type LocalRelay = Box<dyn Fn() -> Connection + Send + Sync>;

/// How a node shares.
#[non_exhaustive]
pub struct NodeOptions {
    /// The video encoder for areas in motion.
    pub encoder: EncoderChoice,
    /// How long the [`Links`] and their connections last; a day by default.
    pub link_lifetime: Duration,
    /// A file by which the [`Links`] go on working after a restart. Without one, they end when the node stops.
    pub links_file: Option<PathBuf>,
    /// What the watch link shows besides the picture and who has control. Nothing by default.
    pub watch_scopes: Vec<Scope>,
    /// The highest preset that its viewers get.
    pub highest_preset: PresetName,
    /// What the holder of control may do. By default nobody can take it.
    pub allow: Permissions,
    /// The folder that files are under, and where commands start. Files need one.
    pub folder: Option<PathBuf>,
    /// Variables for commands and the terminal. Of this process's own they get only the locale, the search path, the home
    /// folder, the display and the session.
    pub environment: Vec<(OsString, OsString)>,
    /// How long the holder may have control.
    pub control_times: ControlTimes,
    /// What a relay that records this node writes on the recording, such as a run's id. At most 200 characters.
    pub label: Option<String>,
    /// A PEM file of authorities to trust for the relay, besides the link's pin and the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether [`Node::start`] keeps trying a relay that cannot be reached, as suits a device at boot. Off by default.
    pub waits_for_relay: bool,
    #[doc(hidden)]
    pub local_relay: Option<LocalRelay>,
    #[doc(hidden)]
    pub offers_replay: bool,
}

impl Default for NodeOptions {
    fn default() -> Self {
        Self {
            encoder: EncoderChoice::Best,
            link_lifetime: Duration::from_secs(24 * 3600),
            links_file: None,
            watch_scopes: Vec::new(),
            highest_preset: PresetName::Native,
            allow: Permissions::default(),
            folder: None,
            environment: Vec::new(),
            control_times: ControlTimes::default(),
            label: None,
            ca_file: None,
            waits_for_relay: false,
            local_relay: None,
            offers_replay: false,
        }
    }
}

/// What happens to a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NodeEvent {
    /// At the start, shortly before they expire, and after a viewer was removed.
    Links(Box<Links>),
    /// The node's own link, with a token that lasts longer. Keep it, to start with after the first has expired.
    Renewed(Link),
    /// Who is watching now.
    #[non_exhaustive]
    Viewers {
        /// How many.
        count: u32,
        /// The names of the first 16.
        names: Vec<String>,
    },
    /// Someone has control from now on. A host that also drives this desktop should pause.
    ControlTaken(Participant),
    /// Someone has asked the holder for it.
    ControlAsked(Participant),
    /// Control has ended, and its keys and buttons are let go.
    ControlEnded(Release),
    /// A command, or the reading or writing of a file, has come a stage further.
    Activity(Activity),
    /// Whether the relay records this node. It does not, unless this has said so since the last interruption.
    Recording(bool),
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
    revocation: Arc<Notify>,
    roster: Arc<Roster>,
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
    revocation: Arc<Notify>,
    roster: Arc<Roster>,
    removals: mpsc::Sender<Removal>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Problem>,
    ended: Option<Problem>,
}

impl Node {
    /// Chooses a video encoder and joins the relay. `link` holds a node's token, from `framewire-relay token`.
    pub async fn start(source: Source, link: Link, options: NodeOptions) -> Result<Self, Problem> {
        if options.allow.paste && !options.allow.control {
            return Err(Problem::invalid("Pasting needs control of the desktop.", "Allow `control` too."));
        }
        let series = Series::open(&options)?;
        let choice = if source.has_desktop() { options.encoder.clone() } else { EncoderChoice::None };
        let encoders = tokio::task::spawn_blocking(move || Encoders::new(&choice));
        let encoders = Arc::new(encoders.await.map_err(|error| system_error("try the video encoders", error))??);
        let ((report, events), (stop, stopped)) = (mpsc::channel(MOST_EVENTS), oneshot::channel());
        let (encoder, revocation) = (encoders.best(), Arc::<Notify>::default());
        let roster = Arc::<Roster>::default();
        let (removals, requested_removals) = mpsc::channel(1);
        let shared = Arc::new(Shared {
            source,
            encoders,
            pool: Pool::new()?,
            events: report,
            revocation: revocation.clone(),
            roster: roster.clone(),
        });
        let control = Control::start(shared.clone(), &options).await?;
        let connection = match join(&link, &options).await {
            Err(problem) if options.waits_for_relay => {
                keep_trying(problem, &link, &options, |problem| tracing::warn!("waiting for the relay: {problem}"))
                    .await?
            }
            joined => joined?,
        };
        let links = Renewals::new(link, series, &options);
        let task = tokio::spawn(async move {
            let mut session = Session::new(shared.clone(), links, control, requested_removals);
            let ending = run(&shared, &mut session, connection, &options, stopped).await;
            session.close().await;
            ending
        });
        Ok(Self { encoder, events, revocation, roster, removals, stop, task, ended: None })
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

    /// Takes control away from whoever has it, and declines all who ask. Their links stay good.
    pub fn revoke_control(&self) {
        self.revocation.notify_one();
    }

    /// Who is connected, the earliest first.
    pub fn viewers(&self) -> Vec<ViewerInfo> {
        self.roster.list()
    }

    /// Disconnects a viewer, by its id, and replaces the link that it came with, so that it cannot come back. That link's
    /// other viewers stay. Returns the new links, which [`NodeEvent::Links`] brings too.
    pub async fn remove_viewer(&self, id: u64) -> Result<Links, Problem> {
        let link = self.roster.link_of(id).ok_or_else(session::no_such_viewer)?;
        let (reply, answer) = oneshot::channel();
        let removal = async {
            self.removals.send(Removal { viewer: id, link, reply }).await.ok()?;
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

async fn join(link: &Link, options: &NodeOptions) -> Result<Connection, Problem> {
    let connection = match &options.local_relay {
        Some(connect) => connect(),
        None => Dialer { ca_file: options.ca_file.clone() }.dial(link, Role::Node).await?,
    };
    let labelled = options.label.as_ref().map(|label| link.clone().with_option("label", label));
    connection.join(labelled.as_ref().unwrap_or(link), Role::Node, Some(options.highest_preset)).await
}

async fn run(
    shared: &Shared,
    session: &mut Session,
    mut connection: Connection,
    options: &NodeOptions,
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
        connection = tokio::select! {
            rejoined = keep_trying(problem, &session.links.own, options, interrupted) => match rejoined {
                Ok(connection) => connection,
                Err(problem) => return problem,
            },
            _ = &mut stopped => return ended,
        };
        shared.report(NodeEvent::Resumed);
    }
}

/// Until it has joined, or never can. `report` hears of each new reason.
async fn keep_trying(
    mut problem: Problem,
    link: &Link,
    options: &NodeOptions,
    report: impl Fn(Problem),
) -> Result<Connection, Problem> {
    let (mut backoff, mut reported) = (Backoff::default(), None);
    while !problem.is_permanent() {
        if reported.replace(problem.clone()).is_none_or(|last| last != problem) {
            report(problem);
        }
        tokio::time::sleep(backoff.next()).await;
        match join(link, options).await {
            Ok(connection) => return Ok(connection),
            Err(next) => problem = next,
        }
    }
    Err(problem)
}
