//! A connection's lifecycle: its token is checked, it joins its node's session, and it is closed with a reason.

mod join;
mod messages;

use std::{net::IpAddr, sync::Arc, time::Duration};

use framewire_protocol::{Message, Route};
use framewire_transport::Connection;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};

use self::{
    join::{Admitted, Placement},
    messages::{await_expiry, serve_viewer},
};
use crate::{
    Keys, Problem, Role,
    audit::AuditLog,
    cluster::{Cluster, IncomingPeer},
    code,
    limiter::ConnectionLimiter,
    origin::OriginPolicy,
    recording::Recorders,
    registry::Registry,
    settings::Settings,
};

pub(crate) const MAX_CONNECTIONS: usize = 8192;
const HELLO_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection that has not sent its token yet.
#[derive(Clone, Debug)]
pub(crate) struct PendingClient {
    /// `None` for an in-process connection.
    pub(crate) address: Option<IpAddr>,
    /// The deadline for the token.
    pub(crate) deadline: Instant,
    /// If set, the connection is refused with this, whatever its token.
    pub(crate) refusal: Option<Problem>,
    /// The URL of the other relay that has the viewer's connection.
    pub(crate) via: Option<String>,
}

impl PendingClient {
    pub(crate) fn new(address: Option<IpAddr>) -> Self {
        Self {
            address: address.map(|address| address.to_canonical()),
            deadline: Instant::now() + HELLO_TIMEOUT,
            refusal: None,
            via: None,
        }
    }
}

pub(crate) fn token_timeout() -> Problem {
    Problem::new(code::TOKEN_MISSING, "No token was shown within 5 seconds.", "Check the network, and connect again.")
}

pub(crate) struct Admission {
    pub(crate) keys: Keys,
    pub(crate) settings: Arc<Settings>,
    pub(crate) audit: Arc<AuditLog>,
    pub(crate) recorders: Option<Arc<Recorders>>,
    pub(crate) limiter: ConnectionLimiter,
    pub(crate) origins: OriginPolicy,
    pub(crate) registry: Mutex<Registry>,
    /// `None` unless the relay shares a database with others.
    pub(crate) cluster: Option<Arc<Cluster>>,
    /// Notified when a client joins or leaves, or traffic is counted, so that an idle relay needs no timer.
    pub(crate) changed: Notify,
    /// Every connection holds a receiver, which is how they are counted and waited for.
    stopping: watch::Sender<bool>,
}

/// Removes a client from the registry when its task ends, even by cancellation.
struct ClientGuard<'a> {
    admission: &'a Admission,
    id: u64,
    reason: Problem,
}

impl Drop for ClientGuard<'_> {
    fn drop(&mut self) {
        self.admission.registry.lock().leave(self.id, &self.reason);
        self.admission.changed.notify_waiters();
    }
}

fn stopping() -> Problem {
    Problem::new(code::RELAY_STOPPING, "The relay has stopped.", "The picture returns when it is started again.")
}

impl Admission {
    pub(crate) fn new(keys: Keys, registry: Registry, cluster: Option<Arc<Cluster>>) -> Self {
        let settings = registry.settings.clone();
        Self {
            keys,
            audit: registry.audit.clone(),
            recorders: registry.recorders.clone(),
            limiter: ConnectionLimiter::new(settings.connections_per_minute),
            origins: OriginPolicy::new(&settings.origins, settings.url.as_deref()),
            settings,
            registry: Mutex::new(registry),
            cluster,
            changed: Notify::new(),
            stopping: watch::Sender::new(false),
        }
    }

    pub(crate) async fn serve(self: Arc<Self>, mut connection: Connection, pending: PendingClient) {
        let mut is_stopping = self.stopping.subscribe();
        let first = tokio::select! {
            first = timeout_at(pending.deadline, connection.receive()) => first.unwrap_or_else(|_| Err(token_timeout())),
            // It is refused whatever it sends.
            Some(problem) = async { pending.refusal.clone() } => Err(problem),
            _ = is_stopping.wait_for(|&is_stopping| is_stopping) => Err(stopping()),
        };
        if let Ok(Message::PeerHello { secret, from, to, node }) = &first
            && let Some(cluster) = &self.cluster
            && cluster.dialer.check_secret(secret)
            && *to == cluster.own.id
        {
            pending.address.inspect(|&address| self.limiter.refund(address, Instant::now().into_std()));
            connection.expect(Route::Peer);
            _ = cluster.incoming.send(IncomingPeer { connection, from: from.clone(), node: node.clone() }).await;
            return;
        }
        let problem = tokio::select! {
            // A node's last messages reach its viewers before the relay's own close message.
            biased;
            problem = self.run_client(&mut connection, first, pending) => problem,
            _ = is_stopping.wait_for(|&is_stopping| is_stopping) => stopping(),
        };
        tracing::debug!(transport = ?connection.transport(), code = problem.code(), "closed: {:?}", problem.message());
        connection.sender().close(problem);
        connection.sender().finished().await;
    }

    pub(crate) async fn await_network_client(&self) {
        self.await_registry(Registry::has_network_client).await;
    }

    /// Waits until there is unsaved state, or a client that a new rule could affect.
    pub(crate) async fn await_work(&self) {
        self.await_registry(|registry| {
            registry.has_network_client() || !registry.meter.unsaved.is_empty() || registry.directory.has_unsaved()
        })
        .await;
    }

    async fn await_registry(&self, condition: fn(&Registry) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&self.registry.lock()) {
                return;
            }
            changed.await;
        }
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.is_draining())
    }

    pub(crate) fn begin_stopping(&self) {
        self.stopping.send_replace(true);
        if let Some(recorders) = &self.recorders {
            recorders.begin_stopping();
        }
    }

    pub(crate) async fn stop(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }

    /// Serves the connection until it ends.
    async fn run_client(
        &self,
        connection: &mut Connection,
        first: Result<Message, Problem>,
        pending: PendingClient,
    ) -> Problem {
        let Admitted { id, session, claims, role } = match self.admit(connection, first.clone(), &pending).await {
            Ok(Placement::Here(admitted)) => *admitted,
            Ok(Placement::Elsewhere(home)) => {
                let (Some(cluster), Ok(hello)) = (&self.cluster, first) else { return Problem::moved() };
                return Box::pin(cluster.tunnel(&home, connection, hello, pending.address)).await;
            }
            Err(problem) => {
                // A client's own fatal Problem could have any code, so only the relay's are counted.
                if problem.close_code() != 4000 {
                    *self.registry.lock().refusals.entry(problem.code().into()).or_default() += 1;
                }
                return problem;
            }
        };
        self.changed.notify_waiters();
        let mut guard = ClientGuard { admission: self, id, reason: stopping() };
        let sender = connection.sender().clone();
        let announcing = async {
            match self.cluster.as_ref().filter(|_| pending.via.is_none()) {
                Some(cluster) => cluster.announce(&sender, id).await,
                None => std::future::pending().await,
            }
        };
        guard.reason = if role == Role::Node {
            connection.expect(Route::Node);
            let ends_at = watch::Sender::new(claims.ends_at());
            tokio::select! {
                biased;
                Err(problem) = self.serve_node(connection, &session, claims, &ends_at) => problem,
                problem = await_expiry(|| *ends_at.borrow()) => problem,
                problem = session.run_timers() => problem,
                never = announcing => match never {},
            }
        } else {
            connection.expect(Route::Viewer);
            if role == Role::Controller {
                connection.expect_uploads();
            }
            tokio::select! {
                biased;
                problem = await_expiry(|| claims.ends_at()) => problem,
                Err(problem) = serve_viewer(connection, &session, id, &claims) => problem,
                Err(problem) = session.check_reading(id) => problem,
                problem = self.await_viewing_limit() => problem,
                never = announcing => match never {},
            }
        };
        guard.reason.clone()
    }
}
