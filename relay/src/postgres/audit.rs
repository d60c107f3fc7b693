//! The audit's table. Each relay numbers its entries, so one whose answer was lost is not added twice.

use framewire_protocol::unix_now;
use serde_json::{Value, json};

use super::session::Session;
use crate::{
    Problem,
    audit::{AuditRecord, AuditStore, DAYS_KEPT, MAX_REFUSALS, OPEN_ENDED},
};

const SUBJECT: &str = "node, connection, name, role, holder, token, address";

pub(super) struct Audit {
    session: Session,
    /// For the sweeps.
    patient_session: Session,
    relay: String,
    saved: u64,
}

impl Audit {
    pub(super) fn new(session: Session, patient_session: Session, relay: &str) -> Self {
        Self { session, patient_session, relay: relay.into(), saved: 0 }
    }
}

/// Ends each task, control and viewing that a relay began and did not end, once that relay has been away for long, or
/// has been started again at `peer_url`.
pub(super) fn close_open_entries(session: &Session, own_id: &str, peer_url: Option<&str>) -> Result<(), Problem> {
    let statement = format!(
        "WITH ended AS (
            UPDATE relays SET is_audit_closed = true, expires = least(expires, now())
            WHERE NOT is_audit_closed AND id <> $1 AND (peer_url = $2 OR expires < now() - interval '10 min')
            RETURNING id, expires
        ), kinds AS (
            SELECT rank, kind->>0 AS opening, kind->>1 AS closing, kind->>2 AS why
            FROM jsonb_array_elements($3::jsonb) WITH ORDINALITY AS kinds (kind, rank)
        ), latest AS (
            SELECT DISTINCT ON (relay, connection, rank) audit.*, kinds.*, expires
            FROM ended JOIN audit ON relay = ended.id JOIN kinds ON event IN (opening, closing)
            ORDER BY relay, connection, rank, audit.id DESC
        )
        INSERT INTO audit (at, event, reason, detail, relay, {SUBJECT})
        SELECT greatest(at, extract(epoch FROM expires) * 1000), closing, why, '', relay, {SUBJECT} FROM latest
        WHERE event = opening ORDER BY rank, id"
    );
    session.run(&statement, &[json!(own_id), json!(peer_url), json!(OPEN_ENDED)])
}

impl AuditStore for Audit {
    fn add_entries(&mut self, entries: &[AuditRecord]) -> Result<(), Problem> {
        if entries.is_empty() {
            return Ok(());
        }
        let rows = entries.iter().zip(self.saved..).map(|(entry, number)| {
            let mut row = json!(entry);
            row["number"] = number.into();
            row
        });
        let statement = format!(
            "INSERT INTO audit (relay, number, at, event, reason, detail, {SUBJECT})
             SELECT $1, number, at, event, reason, detail, {SUBJECT} FROM jsonb_populate_recordset(NULL::audit, $2::jsonb)
             ORDER BY number ON CONFLICT (relay, number) DO NOTHING"
        );
        self.session.run(&statement, &[json!(self.relay), rows.collect::<Value>()])?;
        self.saved += entries.len() as u64;
        Ok(())
    }

    fn sweep_entries(&self) -> Result<(), Problem> {
        let session = &self.patient_session;
        close_open_entries(session, &self.relay, None)?;
        let oldest = session.retention_time(unix_now())?.saturating_sub(DAYS_KEPT * 86_400);
        session.run("DELETE FROM audit WHERE at < $1::bigint", &[json!(1000 * oldest)])?;
        let surplus = "SELECT id FROM audit WHERE event = 'refused' ORDER BY id DESC OFFSET $1::bigint";
        session.run(&format!("DELETE FROM audit WHERE id IN ({surplus})"), &[json!(MAX_REFUSALS)])?;
        let statement = "WITH old AS (DELETE FROM relays WHERE expires < now() - interval '30 days' RETURNING id)
            DELETE FROM usage_batches WHERE relay IN (SELECT id FROM old)";
        session.run(statement, &[])
    }
}
