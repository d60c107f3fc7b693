//! The usage and the nodes seen. A batch whose answer was lost is sent again, and its number keeps it from counting twice.

use std::collections::HashMap;

use framewire_protocol::unix_now;
use framewire_transport::Traffic;
use serde_json::{Value, json};

use super::{reports, session::Session};
use crate::{
    Problem,
    directory::{NODE_RETENTION_SECONDS, NodeRecord},
    usage::{UsageKey, UsageStore},
};

pub(super) struct Usage {
    session: Session,
    relay: String,
    next_batch: u64,
    /// The last batch, if it is unknown whether it was saved.
    in_doubt: Option<HashMap<UsageKey, Traffic>>,
    /// What has been saved of the bytes that the caller, after an error, will give again.
    saved_already: HashMap<UsageKey, Traffic>,
}

impl Usage {
    pub(super) fn new(session: Session, relay: &str) -> Self {
        Self { session, relay: relay.into(), next_batch: 1, in_doubt: None, saved_already: HashMap::new() }
    }

    fn save_batch_in_doubt(&mut self) -> Result<(), Problem> {
        let Some(batch) = &self.in_doubt else { return Ok(()) };
        let rows = batch.iter().map(|(UsageKey { day, node, holder, token }, Traffic { sent, received })| {
            json!({ "day": day, "node": node, "holder": holder, "token": token, "sent": sent, "received": received })
        });
        let statement = "WITH fresh AS (
                INSERT INTO usage_batches VALUES ($1, $2::bigint) ON CONFLICT (relay) DO UPDATE SET batch = excluded.batch
                WHERE usage_batches.batch < excluded.batch RETURNING 1
            )
            INSERT INTO usage SELECT day, node, min(holder), token, sum(sent), sum(received)
            FROM jsonb_populate_recordset(NULL::usage, $3::jsonb) WHERE EXISTS (SELECT FROM fresh)
            GROUP BY day, node, token, md5(holder) ORDER BY day, node, token, md5(holder)
            ON CONFLICT (day, node, token, md5(holder))
            DO UPDATE SET sent = usage.sent + excluded.sent, received = usage.received + excluded.received";
        self.session.run(statement, &[json!(self.relay), json!(self.next_batch), rows.collect()])?;
        self.next_batch += 1;
        for (key, traffic) in self.in_doubt.take().unwrap_or_default() {
            crate::usage::add(self.saved_already.entry(key).or_default(), traffic);
        }
        Ok(())
    }

    fn save_nodes(&self, nodes: &[(String, NodeRecord)]) -> Result<(), Problem> {
        let rows = nodes.iter().map(|(name, NodeRecord { group, seen, absence })| {
            let (code, message, hint) = (absence.code(), absence.message(), absence.hint());
            json!({ "name": name, "in_group": group, "seen": seen, "code": code, "message": message, "hint": hint })
        });
        let statement = "INSERT INTO nodes SELECT * FROM jsonb_populate_recordset(NULL::nodes, $1::jsonb) ORDER BY name
            ON CONFLICT (name) DO UPDATE SET (in_group, seen, code, message, hint)
                = (excluded.in_group, excluded.seen, excluded.code, excluded.message, excluded.hint)
            WHERE nodes.seen <= excluded.seen";
        self.session.run(statement, &[rows.collect::<Value>()])
    }
}

impl UsageStore for Usage {
    fn sent_in_month(&self, month: &str) -> Result<u64, Problem> {
        let query = "SELECT to_jsonb(coalesce(sum(sent), 0)) FROM usage WHERE day BETWEEN $1 || '-01' AND $1 || '-31'";
        self.session.query_one(query, &[json!(month)])
    }

    fn load_nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem> {
        let oldest = self.session.retention_time(unix_now())?.saturating_sub(NODE_RETENTION_SECONDS);
        let statement = "WITH old AS (DELETE FROM nodes WHERE seen < $1::bigint RETURNING name)
            DELETE FROM leases WHERE node IN (SELECT name FROM old)";
        self.session.run(statement, &[json!(oldest)])?;
        reports::nodes(&self.session)
    }

    fn save(&mut self, usage: &HashMap<UsageKey, Traffic>, nodes: &[(String, NodeRecord)]) -> Result<(), Problem> {
        self.save_nodes(nodes)?;
        self.save_batch_in_doubt()?;
        let rest = usage.iter().map(|(key, all)| {
            let saved = self.saved_already.get(key).copied().unwrap_or_default();
            (key.clone(), Traffic { sent: all.sent - saved.sent, received: all.received - saved.received })
        });
        self.in_doubt = Some(rest.collect());
        self.save_batch_in_doubt()?;
        self.saved_already.clear();
        Ok(())
    }
}
