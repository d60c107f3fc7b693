//! Checks a client's first message, and adds it to its node's session, here or at another relay.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use framewire_protocol::{Claims, Message, PresetName, VERSION, check_name, unix_now};
use framewire_transport::Connection;

use super::{Admission, MAX_CONNECTIONS, PendingClient};
use crate::{
    Problem, Role,
    audit::{Event, Subject},
    cluster::Member,
    code,
    registry::Client,
    session::NodeSession,
};

/// The fields of a client's first message.
#[derive(Clone)]
struct Hello {
    role: Role,
    node: String,
    token: String,
    preset: String,
    name: String,
}

/// A connection that has joined a session.
pub(super) struct Admitted {
    pub(super) id: u64,
    pub(super) session: Arc<NodeSession>,
    pub(super) claims: Claims,
    pub(super) role: Role,
}

pub(super) enum Placement {
    Here(Box<Admitted>),
    /// A viewer whose node is connected to this other relay.
    Elsewhere(Member),
}

impl Admission {
    pub(super) async fn admit(
        &self,
        connection: &mut Connection,
        first: Result<Message, Problem>,
        pending: &PendingClient,
    ) -> Result<Placement, Problem> {
        if let Some(problem) = &pending.refusal {
            return Err(problem.clone());
        }
        if pending.via.is_none() {
            let tunnelled = self.cluster.as_ref().map_or(0, |cluster| cluster.tunnelled_viewers.load(Relaxed));
            if self.stopping.receiver_count() > MAX_CONNECTIONS + tunnelled {
                return Err(Problem::new(code::RELAY_FULL, "The relay has too many connections.", "Try again later."));
            }
        }
        let hello = match first? {
            Message::Hello { version: VERSION, role, node, token, preset, name } => {
                Hello { role, node, token, preset, name }
            }
            Message::Hello { version, .. } => {
                let message = format!("This relay speaks framewire/{VERSION}, not framewire/{version}.");
                return Err(Problem::new(code::VERSION_UNSUPPORTED, message, "Update the older of the two."));
            }
            Message::PeerHello { .. } => {
                let hint = "Check that each relay has a peer_url of its own, and that all have the same database.";
                return Err(Problem::new(
                    code::TOKEN_INVALID,
                    "This is another relay than the one that was meant.",
                    hint,
                ));
            }
            other => {
                let message = format!("{} came before any token.", other.name());
                return Err(Problem::new(code::TOKEN_INVALID, message, "Send Hello first."));
            }
        };
        let result = self.join(connection, &hello, pending).await;
        // Refusals of forged tokens are not logged: anyone could fill the disk with them.
        if let Err(problem) = &result
            && problem.code() != code::MOVED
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
        pending: &PendingClient,
    ) -> Result<Placement, Problem> {
        let &Hello { role, ref node, ref token, ref preset, ref name } = hello;
        let opens = |claims: &Claims| {
            check_name(node).is_ok() && claims.opens(node, self.registry.lock().directory.group_of(node))
        };
        let claims = self.keys.token.admit(token, opens, role, unix_now())?;
        self.registry.lock().rules.check(&claims)?;
        let home = self.registry.lock().homes.relay_of(node).map(str::to_owned);
        if let Some((cluster, home)) = self.cluster.as_ref().zip(home)
            && role != Role::Node
        {
            let home = cluster.peer(&home).filter(|_| pending.via.is_none());
            return home.map(Placement::Elsewhere).ok_or_else(Problem::moved);
        }
        self.registry.lock().check(&claims, node)?;
        let session = self.registry.lock().session(node);
        let mut epoch = None;
        if role == Role::Node {
            session.claim_name().await?;
            if let Some(cluster) = &self.cluster {
                epoch = Some(cluster.claim(&self.registry, node).await.ok_or_else(|| session.name_in_use())?);
            }
        }
        let mut registry = self.registry.lock();
        if epoch.is_some_and(|epoch| !registry.homes.take(node, epoch)) {
            return Err(session.name_in_use());
        }
        let id = registry.add_client(Client {
            claims: claims.clone(),
            role,
            nickname: name.clone(),
            highest: PresetName::pinned(preset)?.unwrap_or_default(),
            session: session.clone(),
            sender: connection.sender().clone(),
            transport: connection.transport(),
            address: pending.address,
            via: pending.via.clone(),
            since: unix_now(),
            counted: Default::default(),
            rate: 0.0,
        })?;
        drop(registry);
        if let Some(cluster) = self.cluster.as_ref().filter(|_| role == Role::Node) {
            cluster.tunnels.close_where(|name, _| name == node);
        }
        tracing::info!(node, ?role, token = ?claims.id, holder = ?claims.holder, transport = ?connection.transport(), "admitted");
        Ok(Placement::Here(Box::new(Admitted { id, session, claims, role })))
    }
}
