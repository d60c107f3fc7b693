//! Keeps a client on a relay that works, and on the best transport to it.
//!
//! When its relay drains or falls silent, or UDP works again, a replacement is dialled while the old connection stays
//! open. Only once that has succeeded does the old one end, with `code::MOVED`, and the next `join` uses the new one.

use std::{sync::Arc, time::Duration};

use framewire_protocol::{Link, Message, PresetName, Problem, Role, code};
use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::{Connection, Dialer, Sender, Transport, connection::OtherRelays};

/// How long one relay has to answer before the next is dialled too.
const DIAL_STAGGER: Duration = Duration::from_millis(200);
/// Keep-alives come every 4 s, so a relay is taken to be gone after so many seconds without a packet.
const MAX_SILENT_SECONDS: u32 = 5;
const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// A relay closes a connection that shows no token within 5 s.
const MAX_STANDBY_AGE: Duration = Duration::from_secs(3);
/// A relay refuses a viewer with `code::MOVED` while the node changes its relay. The delay doubles with each attempt.
const FIRST_REJOIN_DELAY: Duration = Duration::from_millis(20);
const MAX_REJOINS: u32 = 6;
const FIRST_PROBE_DELAY: Duration = Duration::from_secs(4);
const MAX_PROBE_DELAY: Duration = Duration::from_secs(60);

/// A connection that has not joined yet, and the link that it was dialled by.
type Dialled = (Link, Connection);

#[derive(Debug, Default)]
struct State {
    /// The URLs of the other relays, as a relay last listed them.
    others: Vec<String>,
    /// The URL of the relay that was last joined, which its own list leaves out.
    joined: Option<String>,
    standby: Option<(Dialled, Instant)>,
    /// Joins that have failed in a row. Each starts with the next relay, so that one which refuses is passed over.
    failures: usize,
    /// Never reset, so that a path which lets only handshakes through is not tried often.
    probes: u32,
}

/// One client's way to its relay, across all of its connections.
#[derive(Clone, Debug)]
pub struct Failover {
    dialer: Dialer,
    state: Arc<Mutex<State>>,
}

impl Failover {
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, state: Arc::default() }
    }

    /// Joins the link's relay or another of its cluster, as [`Connection::join`] does.
    pub async fn join(&self, link: &Link, role: Role, highest: Option<PresetName>) -> Result<Connection, Problem> {
        for attempt in 0..MAX_REJOINS {
            match self.join_once(link, role, highest).await {
                Err(problem) if problem.code() == code::MOVED => {
                    self.state.lock().failures = 0;
                    sleep(FIRST_REJOIN_DELAY * (1 << attempt)).await;
                }
                outcome => return outcome,
            }
        }
        Err(Problem::lost("the relays do not agree where the node is"))
    }

    async fn join_once(&self, link: &Link, role: Role, highest: Option<PresetName>) -> Result<Connection, Problem> {
        let standby = self.state.lock().standby.take().filter(|(_, at)| at.elapsed() < MAX_STANDBY_AGE);
        let (reached, connection) = match standby {
            Some((dialled, _)) => dialled,
            None => {
                let mut candidates = self.candidates(link);
                let first = self.state.lock().failures % candidates.len();
                candidates.rotate_left(first);
                self.dial_any(&candidates, role).await?
            }
        };
        self.state.lock().failures += 1;
        let mut connection = connection.join(link, role, highest).await?;
        self.state.lock().failures = 0;
        self.state.lock().joined = Some(reached.relay_url());
        let others = connection.watch_other_relays();
        tokio::spawn(self.clone().watch(reached, role, connection.sender().clone(), connection.transport(), others));
        Ok(connection)
    }

    /// The link's own relay is the first.
    fn candidates(&self, link: &Link) -> Vec<Link> {
        let state = self.state.lock();
        let mut candidates = vec![link.clone()];
        for other in state.joined.iter().chain(&state.others).flat_map(|url| link.at_relay(url)) {
            if candidates.iter().all(|known| known.relay_url() != other.relay_url()) {
                candidates.push(other);
            }
        }
        candidates
    }

    /// The first to answer wins. The error is the first candidate's.
    async fn dial_any(&self, candidates: &[Link], role: Role) -> Result<Dialled, Problem> {
        let attempt = |(index, link): (usize, &Link)| {
            let (link, dialer) = (link.clone(), self.dialer.clone());
            async move {
                if index > 0 {
                    sleep(DIAL_STAGGER * index as u32).await;
                }
                (index, dialer.dial(&link, role).await.map(|connection| (link, connection)))
            }
        };
        let mut attempts = FuturesUnordered::new();
        for candidate in candidates.iter().enumerate() {
            attempts.push(attempt(candidate));
        }
        let mut failure = Problem::lost("no other relay is known");
        while let Some((index, outcome)) = attempts.next().await {
            match outcome {
                Ok(dialled) => return Ok(dialled),
                Err(problem) if index == 0 => failure = problem,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    async fn watch(
        self,
        link: Link,
        role: Role,
        sender: Sender,
        transport: Transport,
        others: watch::Receiver<OtherRelays>,
    ) {
        let has_fallen_back = transport == Transport::WebSocket && link.option("transport") != Some("websocket");
        let replacement = tokio::select! {
            biased;
            () = self.remember(others.clone()) => return,
            _ = sender.closed() => return,
            Some(dialled) = self.await_other_relay(&link, role, &sender, others) => dialled,
            dialled = self.await_quic(&link, role), if has_fallen_back => dialled,
        };
        self.state.lock().standby = Some((replacement, Instant::now()));
        if role == Role::Node {
            sender.close(Problem::moved());
        } else {
            sender.send(Message::Move {});
            sender.finish_with(Problem::moved());
        }
    }

    /// Runs until the connection is dropped.
    async fn remember(&self, mut others: watch::Receiver<OtherRelays>) {
        while others.changed().await.is_ok() {
            self.state.lock().others = others.borrow().relays.iter().map(|relay| relay.url.clone()).collect();
        }
    }

    async fn await_other_relay(
        &self,
        link: &Link,
        role: Role,
        sender: &Sender,
        mut others: watch::Receiver<OtherRelays>,
    ) -> Option<Dialled> {
        // The client of a single relay waits here, without a timer.
        others.wait_for(|others| !others.relays.is_empty()).await.ok()?;
        loop {
            let silent_since = tokio::select! {
                received = await_silence(sender) => Some(received),
                draining = others.wait_for(|others| others.is_draining) => draining.map(|_| None).ok()?,
            };
            while silent_since.is_none_or(|received| received == sender.traffic().received) {
                let relays: Vec<_> =
                    others.borrow().relays.iter().flat_map(|other| link.at_relay(&other.url)).collect();
                match Box::pin(self.dial_any(&relays, role)).await {
                    // If the old relay is heard again, it was the client's own network that was away.
                    Ok(dialled) if silent_since.is_none_or(|received| received == sender.traffic().received) => {
                        return Some(dialled);
                    }
                    Ok(_) => {}
                    Err(_) => sleep(RETRY_PERIOD).await,
                }
            }
        }
    }

    async fn await_quic(&self, link: &Link, role: Role) -> Dialled {
        loop {
            let probes = self.state.lock().probes;
            sleep(FIRST_PROBE_DELAY.saturating_mul(1 << probes.min(8)).min(MAX_PROBE_DELAY)).await;
            self.state.lock().probes = probes.saturating_add(1);
            if let Some(connection) = Box::pin(self.dialer.dial_quic(link, role)).await {
                return (link.clone(), connection);
            }
        }
    }
}

/// Returns the count of bytes received. Samples are counted and not timed, so a suspended process sees no silence.
async fn await_silence(sender: &Sender) -> u64 {
    let mut received = sender.traffic().received;
    let mut silent_seconds = 0;
    while silent_seconds < MAX_SILENT_SECONDS {
        sleep(Duration::from_secs(1)).await;
        let before = std::mem::replace(&mut received, sender.traffic().received);
        silent_seconds = if before == received { silent_seconds + 1 } else { 0 };
    }
    received
}
