//! A connection's lifecycle: its token is checked, it joins its node's session, and it is closed with a reason.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_protocol::{Claims, ControlRequest, Message, PresetName, Route, VERSION, check_name, unix_now};
use framewire_transport::Connection;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};

use crate::{
    Keys, Problem, Role,
    audit::{AuditLog, Event, Subject},
    code,
    limiter::ConnectionLimiter,
    node_links::DeclaredLinks,
    origin::OriginPolicy,
    recording::Recorders,
    registry::{Client, Registry},
    session::NodeSession,
    settings::Settings,
};

pub(crate) const MAX_CONNECTIONS: usize = 8192;
const HELLO_TIMEOUT: Duration = Duration::from_secs(5);

/// Timers pause during suspend and ignore clock changes, so waiting for an expiry checks the wall clock this often.
const CLOCK_CHECK_PERIOD: Duration = Duration::from_secs(5);
/// No suspend or change of the clock brings an expiry that is this far off.
const FAR_FUTURE: Duration = Duration::from_secs(20 * 365 * 24 * 3600);

/// A connection that has not sent its token yet.
#[derive(Clone, Debug)]
pub(crate) struct PendingClient {
    /// `None` for an in-process connection.
    pub(crate) address: Option<IpAddr>,
    /// The deadline for the token.
    pub(crate) deadline: Instant,
    /// If set, the connection is refused with this, whatever its token.
    pub(crate) refusal: Option<Problem>,
}

impl PendingClient {
    pub(crate) fn new(address: Option<IpAddr>) -> Self {
        Self {
            address: address.map(|address| address.to_canonical()),
            deadline: Instant::now() + HELLO_TIMEOUT,
            refusal: None,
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
    /// Notified when a client joins or leaves, or traffic is counted, so that an idle relay needs no timer.
    pub(crate) changed: Notify,
    /// Every connection holds a receiver, which is how they are counted and waited for.
    stopping: watch::Sender<bool>,
}

/// The fields of a connection's first message.
struct Hello {
    role: Role,
    node: String,
    token: String,
    preset: String,
    name: String,
}

/// A connection that has joined a session.
struct Admitted {
    id: u64,
    session: Arc<NodeSession>,
    claims: Claims,
    role: Role,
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
    pub(crate) fn new(keys: Keys, registry: Registry) -> Self {
        let settings = registry.settings.clone();
        Self {
            keys,
            audit: registry.audit.clone(),
            recorders: registry.recorders.clone(),
            limiter: ConnectionLimiter::new(settings.connections_per_minute),
            origins: OriginPolicy::new(&settings.origins, settings.url.as_deref()),
            settings,
            registry: Mutex::new(registry),
            changed: Notify::new(),
            stopping: watch::Sender::new(false),
        }
    }

    pub(crate) async fn serve(self: Arc<Self>, mut connection: Connection, pending: PendingClient) {
        let mut is_stopping = self.stopping.subscribe();
        let problem = tokio::select! {
            // A node's last messages reach its viewers before the relay's own close message.
            biased;
            problem = self.run_client(&mut connection, pending) => problem,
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
    async fn run_client(&self, connection: &mut Connection, pending: PendingClient) -> Problem {
        let Admitted { id, session, claims, role } = match self.admit(connection, pending).await {
            Ok(admitted) => admitted,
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
        guard.reason = if role == Role::Node {
            connection.expect(Route::Node);
            let ends_at = watch::Sender::new(claims.ends_at());
            tokio::select! {
                biased;
                Err(problem) = self.serve_node(connection, &session, claims, &ends_at) => problem,
                problem = await_expiry(|| *ends_at.borrow()) => problem,
                problem = session.run_timers() => problem,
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
            }
        };
        guard.reason.clone()
    }

    async fn admit(&self, connection: &mut Connection, pending: PendingClient) -> Result<Admitted, Problem> {
        if let Some(problem) = pending.refusal {
            return Err(problem);
        }
        if self.stopping.receiver_count() > MAX_CONNECTIONS {
            return Err(Problem::new(code::RELAY_FULL, "The relay has too many connections.", "Try again later."));
        }
        let hello = match timeout_at(pending.deadline, connection.receive()).await.map_err(|_| token_timeout())?? {
            Message::Hello { version: VERSION, role, node, token, preset, name } => {
                Hello { role, node, token, preset, name }
            }
            Message::Hello { version, .. } => {
                let message = format!("This relay speaks framewire/{VERSION}, not framewire/{version}.");
                return Err(Problem::new(code::VERSION_UNSUPPORTED, message, "Update the older of the two."));
            }
            other => {
                let message = format!("{} came before any token.", other.name());
                return Err(Problem::new(code::TOKEN_INVALID, message, "Send Hello first."));
            }
        };
        let result = self.join(connection, &hello, pending.address).await;
        // Refusals of forged tokens are not logged: anyone could fill the disk with them.
        if let Err(problem) = &result
            && let Ok(claims) = self.keys.token.verify(&hello.token)
        {
            let subject = Subject::new(&hello.node, &claims, hello.role, pending.address);
            self.audit.add(Event::Refused, &subject, problem.code());
        }
        result
    }

    /// Checks the token, and adds the connection to its node's session.
    async fn join(
        &self,
        connection: &mut Connection,
        hello: &Hello,
        address: Option<IpAddr>,
    ) -> Result<Admitted, Problem> {
        let &Hello { role, ref node, ref token, ref preset, ref name } = hello;
        let opens = |claims: &Claims| {
            check_name(node).is_ok() && claims.opens(node, self.registry.lock().directory.group_of(node))
        };
        let claims = self.keys.token.admit(token, opens, role, unix_now())?;
        self.registry.lock().check(&claims, node)?;
        let session = self.registry.lock().session(node);
        if role == Role::Node {
            session.claim_name().await?;
        }
        let id = self.registry.lock().add_client(Client {
            claims: claims.clone(),
            role,
            nickname: name.clone(),
            highest: PresetName::pinned(preset)?.unwrap_or_default(),
            session: session.clone(),
            sender: connection.sender().clone(),
            transport: connection.transport(),
            address,
            since: unix_now(),
            counted: Default::default(),
            rate: 0.0,
        })?;
        tracing::info!(node, ?role, token = ?claims.id, holder = ?claims.holder, transport = ?connection.transport(), "admitted");
        Ok(Admitted { id, session, claims, role })
    }

    async fn serve_node(
        &self,
        connection: &mut Connection,
        session: &NodeSession,
        mut claims: Claims,
        ends_at: &watch::Sender<Option<u64>>,
    ) -> Result<Infallible, Problem> {
        // The node's links are declared before any of its messages reaches a viewer.
        let (links, mut first) = match connection.receive().await? {
            Message::DeclareLinks { series, are_kept } => (DeclaredLinks::new(series, are_kept)?, None),
            other => (DeclaredLinks::implicit(), Some(other)),
        };
        self.registry.lock().declare_links(&session.name, links);
        loop {
            let message = match first.take() {
                Some(message) => message,
                None => connection.receive().await?,
            };
            match message {
                Message::LinkRequest { role: Role::Node, .. } => {
                    claims = claims.renewed(unix_now());
                    ends_at.send_replace(claims.ends_at());
                    connection.sender().send(self.grant(&claims)?);
                }
                Message::LinkRequest { role, seconds } => {
                    let allowed = session.with(|router, _| router.allowed());
                    let series: Vec<_> = self
                        .registry
                        .lock()
                        .directory
                        .declared_links_mut(&session.name)
                        .of_role(role)
                        .cloned()
                        .collect();
                    for series in series {
                        let link = claims.derived(&series, allowed, Duration::from_secs(seconds));
                        // The token may be the parent's.
                        connection.sender().send(self.grant(&Claims { node: session.name.clone(), ..link })?);
                    }
                }
                Message::RemoveViewer { viewer, series, replacement } => {
                    self.registry.lock().remove_viewer(
                        &session.name,
                        viewer,
                        &series,
                        &replacement,
                        &self.keys.token,
                    )?;
                }
                message => session.with(|router, now| router.on_node_message(message, now))?,
            }
        }
    }

    fn grant(&self, claims: &Claims) -> Result<Message, Problem> {
        let &Claims { role, expires, .. } = claims;
        let token = self.keys.token.sign(claims)?;
        Ok(Message::LinkGrant { role, token, expires, seconds: expires.saturating_sub(unix_now()) })
    }

    /// Resolves when a viewer has been connected for the maximum viewing time.
    async fn await_viewing_limit(&self) -> Problem {
        let Some(limit) = self.settings.viewing_time else { return std::future::pending().await };
        tokio::time::sleep(limit).await;
        let message = format!(
            "This viewing has lasted {}, which is all that the relay allows.",
            humantime::format_duration(limit)
        );
        Problem::new(code::VIEWING_ENDED, message, "Open the link again to go on watching.")
    }
}

/// Resolves when the wall clock reaches `ends_at`, in seconds since 1970. A renewal may postpone that meanwhile.
async fn await_expiry(ends_at: impl Fn() -> Option<u64>) -> Problem {
    loop {
        let Some(date) = ends_at() else { return std::future::pending().await };
        let left = Duration::from_secs(date).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        if left.is_zero() {
            return Problem::expired();
        }
        tokio::time::sleep(if left > FAR_FUTURE { FAR_FUTURE } else { left.min(CLOCK_CHECK_PERIOD) }).await;
    }
}

/// A viewer with a backend's token keeps watching after it expires, but can no longer take control or approve a task.
async fn serve_viewer(
    connection: &mut Connection,
    session: &NodeSession,
    id: u64,
    claims: &Claims,
) -> Result<Infallible, Problem> {
    loop {
        match connection.receive().await? {
            Message::ControlRequest {
                request: ControlRequest::Take | ControlRequest::Ask | ControlRequest::Approve(_),
                ..
            } if claims.check_expiry(unix_now()).is_err() => {
                session.with(|router, now| router.send_outcome(id, 0, Some(Problem::expired()), false, now));
            }
            message => session.with(|router, now| {
                if let Message::Ack { count, .. } = message {
                    router.check_ack(id, count, connection.sender().updates_waiting())?;
                }
                router.on_viewer_message(id, message, now)
            })?,
        }
    }
}
