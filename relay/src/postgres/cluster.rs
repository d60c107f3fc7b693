//! The members and their leases. Only the database's clock decides when one has expired.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::json;

use super::{audit, session::Session};
use crate::{
    Problem,
    cluster::{ClusterStore, Heartbeat, Member},
    registry::Lease,
};

/// A member expires before its clients, after 5 s of silence, come to another relay.
const RENEW: &str = "INSERT INTO relays VALUES ($1, $2, $3, now() + interval '4 s')
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, is_audit_closed = false";
pub(super) const MEMBERS: &str =
    "SELECT coalesce(jsonb_agg(relays ORDER BY url, id), '[]') FROM relays WHERE expires > now()";

/// A relay that is alive renews its membership within this time.
const RENEWAL_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Membership {
    pub(super) session: Session,
    pub(super) id: String,
    pub(super) members: Arc<Mutex<Vec<Member>>>,
}

impl ClusterStore for Membership {
    fn id(&self) -> &str {
        &self.id
    }

    fn join(&self, own: &Member) -> Result<(), Problem> {
        let query = "SELECT to_jsonb(expires) FROM relays WHERE peer_url = $1 AND expires > now() ORDER BY id";
        let expiries = || self.session.query::<String>(query, &[json!(own.peer_url)]);
        let before = expiries()?;
        if !before.is_empty() {
            std::thread::sleep(RENEWAL_WAIT);
            if expiries()?.iter().any(|expiry| !before.contains(expiry)) {
                let message = format!("Another relay of this cluster is running with the peer_url {}.", own.peer_url);
                let hint = "Set peer_url on each relay to an address by which the others reach it alone.";
                return Err(Problem::invalid(message, hint));
            }
        }
        if let Err(problem) = audit::close_open_entries(&self.session, &self.id, Some(&own.peer_url)) {
            tracing::warn!("The last run's audit entries are closed later. {problem}");
        }
        self.heartbeat(own).map(drop)
    }

    fn heartbeat(&self, own: &Member) -> Result<Heartbeat, Problem> {
        let query = format!(
            "WITH renewed AS ({RENEW}) SELECT jsonb_build_array(
                ({MEMBERS}),
                (SELECT coalesce(jsonb_agg(DISTINCT url), '[]') FROM relays WHERE expires > now() - interval '1 day'),
                (SELECT value FROM facts WHERE name = 'rules_version')
            )"
        );
        let (members, urls, rules_version): (Vec<Member>, _, _) =
            self.session.query_one(&query, &[json!(own.id), json!(own.url), json!(own.peer_url)])?;
        self.members.lock().clone_from(&members);
        Ok(Heartbeat { members, urls, rules_version })
    }

    fn leave(&self) -> Result<(), Problem> {
        self.session.run("UPDATE relays SET expires = now() WHERE id = $1", &[json!(self.id)])
    }

    fn acquire(&self, node: &str, proposed: u64, ended: u64) -> Result<Option<u64>, Problem> {
        let statement = "INSERT INTO leases VALUES ($1, $2, $3::bigint, true) ON CONFLICT (node)
            DO UPDATE SET relay = $2, epoch = greatest(leases.epoch + 1, excluded.epoch), is_held = true
            WHERE NOT leases.is_held OR leases.relay = $2 OR leases.epoch <= $4::bigint
                OR NOT EXISTS (SELECT FROM relays WHERE id = leases.relay AND expires > now())
            RETURNING to_jsonb(epoch)";
        Ok(self.session.query(statement, &[json!(node), json!(self.id), json!(proposed), json!(ended)])?.pop())
    }

    fn nodes_of(&self, member: &str) -> Result<Vec<String>, Problem> {
        self.session.query("SELECT to_jsonb(node) FROM leases WHERE relay = $1 AND is_held", &[json!(member)])
    }

    fn save_leases(&self, leases: &[Lease]) -> Result<Vec<(String, u64)>, Problem> {
        if leases.is_empty() {
            return Ok(Vec::new());
        }
        let statement = "WITH own AS (
                SELECT node, $1 AS relay, epoch, is_held FROM jsonb_populate_recordset(NULL::leases, $2::jsonb)
            ), saved AS (
                INSERT INTO leases (SELECT * FROM own EXCEPT SELECT * FROM leases) ORDER BY node
                ON CONFLICT (node) DO UPDATE SET relay = $1, epoch = excluded.epoch, is_held = excluded.is_held
                WHERE leases.relay = $1 OR leases.epoch < excluded.epoch
            )
            SELECT jsonb_build_array(node, leases.epoch) FROM leases JOIN own USING (node)
            WHERE leases.relay <> $1 AND leases.epoch > own.epoch";
        self.session.query(statement, &[json!(self.id), json!(leases)])
    }
}
