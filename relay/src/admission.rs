//! A connection's life at the relay: its token is checked, it gets a place in its node's room, and is told why it ends.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_transport::{
    Claims, Connection, ControlRequest, Message, Party, PresetName, VERSION, check_name, unix_now,
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};

use crate::{
    Keys, Problem, Role,
    audit::{Audit, Event, Subject},
    code,
    gate::Gate,
    node_links::DeclaredLinks,
    recording::Recorders,
    registry::{Guest, Registry},
    room::Room,
    settings::Settings,
};

pub(crate) const MOST_CONNECTIONS: usize = 8192;
const TIME_TO_SHOW_TOKEN: Duration = Duration::from_secs(5);

/// Timers stand still in a suspend and ignore a clock that is set, so a wait for a date looks at the clock this often.
const CLOCK_CHECK_PERIOD: Duration = Duration::from_secs(5);

/// A connection that has not shown its token yet.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    /// `None` within this process.
    pub(crate) address: Option<IpAddr>,
    /// By when it must have.
    pub(crate) deadline: Instant,
    /// Why it is refused whatever its token.
    pub(crate) refusal: Option<Problem>,
}

impl Caller {
    pub(crate) fn new(address: Option<IpAddr>) -> Self {
        Self {
            address: address.map(|address| address.to_canonical()),
            deadline: Instant::now() + TIME_TO_SHOW_TOKEN,
            refusal: None,
        }
    }
}

pub(crate) fn silent() -> Problem {
    Problem::new(code::TOKEN_MISSING, "No token was shown within 5 seconds.", "Check the network, and connect again.")
}

pub(crate) struct Admission {
    pub(crate) keys: Keys,
    pub(crate) settings: Arc<Settings>,
    pub(crate) audit: Arc<Audit>,
    pub(crate) recorders: Option<Arc<Recorders>>,
    pub(crate) gate: Gate,
    pub(crate) registry: Mutex<Registry>,
    /// A connection has come or gone, or something was counted, so that an idle relay needs no timer.
    pub(crate) changed: Notify,
    /// Every connection holds a receiver, which is how they are counted and waited for.
    stopping: watch::Sender<bool>,
}

/// What a connection says first.
struct Hello {
    role: Role,
    node: String,
    token: String,
    preset: String,
    name: String,
}

/// Its number, its room, its token and its role.
type Admitted = (u64, Arc<Room>, Claims, Role);

/// A place in a room, which is given up however its task ends.
struct Seat<'a> {
    admission: &'a Admission,
    id: u64,
    reason: Problem,
}

impl Drop for Seat<'_> {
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
        let (settings, stopping) = (registry.settings.clone(), watch::Sender::new(false));
        Self {
            keys,
            audit: registry.audit.clone(),
            recorders: registry.recorders.clone(),
            gate: Gate::new(&settings),
            settings,
            registry: Mutex::new(registry),
            changed: Notify::new(),
            stopping,
        }
    }

    pub(crate) async fn serve(self: Arc<Self>, mut connection: Connection, caller: Caller) {
        let mut is_stopping = self.stopping.subscribe();
        let problem = tokio::select! {
            // What a node said last reaches its viewers before the relay's own farewell.
            biased;
            problem = self.host(&mut connection, caller) => problem,
            _ = is_stopping.wait_for(|&is_stopping| is_stopping) => stopping(),
        };
        tracing::debug!(transport = ?connection.transport(), code = problem.code(), "closed: {:?}", problem.message());
        connection.sender().close(problem);
        connection.sender().finished().await;
    }

    pub(crate) async fn await_network_client(&self) {
        self.await_registry(Registry::has_network_client).await;
    }

    /// Waits until there is something to save, or someone whom a new rule could concern.
    pub(crate) async fn await_work(&self) {
        self.await_registry(|registry| {
            registry.has_network_client() || !registry.ledger.unsaved.is_empty() || registry.directory.has_unsaved()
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
        self.recorders.iter().for_each(|recorders| recorders.begin_stopping());
    }

    pub(crate) async fn stop(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }

    /// Serves the connection until it ends.
    async fn host(&self, connection: &mut Connection, caller: Caller) -> Problem {
        let (id, room, claims, role) = match self.admit(connection, caller).await {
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
        let mut seat = Seat { admission: self, id, reason: stopping() };
        seat.reason = if role == Role::Node {
            connection.expect(Party::Node);
            let ends_at = watch::Sender::new(claims.ends_at());
            tokio::select! {
                biased;
                Err(problem) = self.listen_to_node(connection, &room, claims, &ends_at) => problem,
                problem = await_expiry(|| *ends_at.borrow()) => problem,
                problem = room.keep_time() => problem,
            }
        } else {
            connection.expect(Party::Viewer);
            tokio::select! {
                biased;
                problem = await_expiry(|| claims.ends_at()) => problem,
                Err(problem) = listen_to_viewer(connection, &room, id, &claims) => problem,
                Err(problem) = room.check_reading(id) => problem,
                problem = self.time_viewing() => problem,
            }
        };
        seat.reason.clone()
    }

    async fn admit(&self, connection: &mut Connection, caller: Caller) -> Result<Admitted, Problem> {
        caller.refusal.map_or(Ok(()), Err)?;
        if self.stopping.receiver_count() > MOST_CONNECTIONS {
            return Err(Problem::new(code::RELAY_FULL, "The relay has too many connections.", "Try again later."));
        }
        let hello = match timeout_at(caller.deadline, connection.receive()).await.map_err(|_| silent())?? {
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
        self.seat(connection, &hello, caller.address).await.inspect_err(|problem| {
            // Anyone can send a forged token, so those would only fill the disk.
            if let Ok(claims) = self.keys.token.verify(&hello.token) {
                self.audit.add(
                    Event::Refused,
                    &Subject::new(&hello.node, &claims, hello.role, caller.address),
                    problem.code(),
                );
            }
        })
    }

    async fn seat(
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
        let room = self.registry.lock().room(node);
        if role == Role::Node {
            room.claim_name().await?;
        }
        let id = self.registry.lock().enter(Guest {
            claims: claims.clone(),
            role,
            nickname: name.clone(),
            highest: PresetName::pinned(preset)?.unwrap_or_default(),
            room: room.clone(),
            sender: connection.sender().clone(),
            transport: connection.transport(),
            address,
            since: unix_now(),
            counted: Default::default(),
            rate: 0.0,
        })?;
        tracing::info!(node, ?role, token = ?claims.id, holder = ?claims.holder, transport = ?connection.transport(), "admitted");
        Ok((id, room, claims, role))
    }

    async fn listen_to_node(
        &self,
        connection: &mut Connection,
        room: &Room,
        mut claims: Claims,
        ends_at: &watch::Sender<Option<u64>>,
    ) -> Result<Infallible, Problem> {
        // The links are settled before anything of the node's reaches a viewer.
        let (links, mut first) = match connection.receive().await? {
            Message::DeclareLinks { series, are_kept } => (DeclaredLinks::new(series, are_kept)?, None),
            other => (DeclaredLinks::implicit(), Some(other)),
        };
        self.registry.lock().declare_links(&room.name, links);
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
                    let allowed = room.with(|hub, _| hub.allowed());
                    let series: Vec<_> =
                        self.registry.lock().directory.declared_links_mut(&room.name).of_role(role).cloned().collect();
                    for series in series {
                        let link = claims.derived(&series, allowed, Duration::from_secs(seconds));
                        connection.sender().send(self.grant(&link)?);
                    }
                }
                Message::RemoveViewer { viewer, series, replacement } => {
                    self.registry.lock().remove_viewer(&room.name, viewer, &series, &replacement, &self.keys.token)?;
                }
                message => room.with(|hub, now| hub.on_node_message(message, now))?,
            }
        }
    }

    fn grant(&self, claims: &Claims) -> Result<Message, Problem> {
        let &Claims { role, expires, .. } = claims;
        let token = self.keys.token.sign(claims)?;
        Ok(Message::LinkGrant { role, token, expires, seconds: expires.saturating_sub(unix_now()) })
    }

    /// Ends when a viewing has lasted as long as it may.
    async fn time_viewing(&self) -> Problem {
        let Some(longest) = self.settings.viewing_time else { return std::future::pending().await };
        tokio::time::sleep(longest).await;
        let message = format!(
            "This viewing has lasted {}, which is all that the relay allows.",
            humantime::format_duration(longest)
        );
        Problem::new(code::VIEWING_ENDED, message, "Open the link again to go on watching.")
    }
}

/// Ends once the wall clock reaches `ends_at`, in seconds since 1970, which a renewal may put off meanwhile.
async fn await_expiry(ends_at: impl Fn() -> Option<u64>) -> Problem {
    loop {
        let Some(date) = ends_at() else { return std::future::pending().await };
        let left = Duration::from_secs(date).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        if left.is_zero() {
            return Problem::expired();
        }
        tokio::time::sleep(left.min(CLOCK_CHECK_PERIOD)).await;
    }
}

/// A viewer with a backend's ticket goes on watching after that expires, but neither takes control anew nor approves a task.
async fn listen_to_viewer(
    connection: &mut Connection,
    room: &Room,
    id: u64,
    claims: &Claims,
) -> Result<Infallible, Problem> {
    loop {
        match connection.receive().await? {
            Message::ControlRequest {
                request: ControlRequest::Take | ControlRequest::Ask | ControlRequest::Approve(_),
                ..
            } if claims.check_expiry(unix_now()).is_err() => {
                room.with(|hub, now| hub.answer(id, 0, Some(Problem::expired()), false, now));
            }
            message => room.with(|hub, now| {
                if let Message::Ack { count, .. } = message {
                    hub.check_ack(id, count, connection.sender().updates_waiting())?;
                }
                hub.on_viewer_message(id, message, now)
            })?,
        }
    }
}
