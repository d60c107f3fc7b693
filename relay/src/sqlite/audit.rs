//! The audit's table.

use framewire_protocol::unix_now;
use rusqlite::{TransactionBehavior, params};

use super::database::{Database, failed};
use crate::{
    Problem,
    audit::{AuditRecord, AuditStore, DAYS_KEPT, MAX_REFUSALS, OPEN_ENDED, Subject},
};

pub(super) const SUBJECT: &str = "node, connection, name, role, holder, token, address";

impl Database {
    /// Ends each task, control and viewing that the last run began and did not end.
    pub(crate) fn close_open_entries(&self) -> Result<(), Problem> {
        let close = |[start, end, reason]: [&str; 3]| {
            format!(
                "INSERT INTO audit (at, event, reason, {SUBJECT})
                 SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER), '{end}', '{reason}', {SUBJECT} FROM audit
                 WHERE event = '{start}' AND id IN (
                     SELECT max(id) FROM audit WHERE event IN ('{start}', '{end}')
                       AND id > (SELECT value FROM facts WHERE name = 'audit_closed_up_to') GROUP BY connection
                 );"
            )
        };
        let mark =
            "UPDATE facts SET value = (SELECT coalesce(max(id), 0) FROM audit) WHERE name = 'audit_closed_up_to';";
        let batch = format!("BEGIN IMMEDIATE; {} {mark} COMMIT;", OPEN_ENDED.map(close).concat());
        self.db.execute_batch(&batch).map_err(|error| failed(&self.path, error))
    }
}

impl AuditStore for Database {
    fn add_entries(&mut self, entries: &[AuditRecord]) -> Result<(), Problem> {
        let statement = format!(
            "INSERT INTO audit (at, event, reason, {SUBJECT}, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        let mut add = || {
            let transaction = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for AuditRecord { at, event, reason, subject, detail } in entries {
                let Subject { node, connection, name, role, holder, token, address } = subject;
                transaction.execute(
                    &statement,
                    params![at, event, reason, node, connection, name, role, holder, token, address, detail],
                )?;
            }
            transaction.commit()
        };
        if entries.is_empty() { Ok(()) } else { add().map_err(|error| failed(&self.path, error)) }
    }

    fn sweep_entries(&self) -> Result<(), Problem> {
        let oldest = self.retention_clock(unix_now())?.saturating_sub(DAYS_KEPT * 86_400);
        self.write("DELETE FROM audit WHERE at < ?1", [1000 * oldest])?;
        let surplus = "SELECT id FROM audit WHERE event = 'refused' ORDER BY id DESC LIMIT -1 OFFSET ?1";
        self.write(&format!("DELETE FROM audit WHERE id IN ({surplus})"), [MAX_REFUSALS]).map(drop)
    }
}
