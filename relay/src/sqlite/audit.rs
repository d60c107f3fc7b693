//! The audit's table.

use framewire_protocol::unix_now;
use rusqlite::{OptionalExtension, Row, TransactionBehavior, params};

use super::database::{Database, failed};
use crate::{
    Problem,
    audit::{AuditRecord, AuditStore, Subject},
};

const SUBJECT: &str = "node, connection, name, role, holder, token, address";
const DAYS_KEPT: u64 = 400;
/// Refusals have their own cap, so that the holder of an old link cannot push out the record of its use.
const MAX_REFUSALS: u64 = 200_000;

/// A field that is not set matches every entry.
#[derive(Debug, Default)]
pub(crate) struct Filter {
    pub(crate) node: Option<String>,
    /// A holder, or a name.
    pub(crate) holder: Option<String>,
    /// Also matches the tokens that were derived from this one.
    pub(crate) token: Option<String>,
    pub(crate) events: Vec<&'static str>,
    /// Milliseconds since 1970.
    pub(crate) since: Option<u64>,
    pub(crate) until: Option<u64>,
    /// The maximum number of entries; the newest are kept.
    pub(crate) last: u32,
}

const MATCHES: &str = "(?1 IS NULL OR node = ?1) AND (?2 IS NULL OR ?2 IN (holder, name))
    AND (?3 IS NULL OR instr(token || '.', ?3 || '.') = 1) AND (?4 = '' OR instr(?4, '/' || event || '/'))
    AND at >= coalesce(?5, 0) AND at < coalesce(?6, 1 << 62)";

/// A snapshot of the entries that a filter selects. They are streamed, so memory use is constant.
pub(crate) struct Selection<'a> {
    store: &'a Database,
    _snapshot: rusqlite::Transaction<'a>,
    filter: &'a Filter,
    /// The `at` and `id` of the latest entry that matches and is beyond `last`.
    after: Option<(i64, i64)>,
}

impl Filter {
    fn event_list(&self) -> String {
        self.events.iter().map(|event| format!("/{event}/")).collect()
    }
}

fn read_entry(row: &Row<'_>) -> rusqlite::Result<AuditRecord> {
    let subject = Subject {
        node: row.get(3)?,
        connection: row.get(4)?,
        name: row.get(5)?,
        role: row.get(6)?,
        holder: row.get(7)?,
        token: row.get(8)?,
        address: row.get(9)?,
    };
    Ok(AuditRecord { at: row.get(0)?, event: row.get(1)?, reason: row.get(2)?, subject, detail: row.get(10)? })
}

impl Selection<'_> {
    pub(crate) fn has_earlier(&self) -> bool {
        self.after.is_some()
    }

    /// The earliest first.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(AuditRecord)) -> Result<(), Problem> {
        let Filter { node, holder, token, since, until, .. } = self.filter;
        let (at, id) = self.after.unwrap_or((-1, -1));
        let mut read = || {
            let mut query = self.store.db.prepare(&format!(
                "SELECT at, event, reason, {SUBJECT}, detail FROM audit
                 WHERE {MATCHES} AND (at, id) > (?7, ?8) ORDER BY at, id"
            ))?;
            let values = params![node, holder, token, self.filter.event_list(), since, until, at, id];
            for entry in query.query_map(values, read_entry)? {
                visit(entry?);
            }
            Ok(())
        };
        read().map_err(|error| failed(&self.store.path, error))
    }
}

impl Database {
    /// Whether the audit log mentions this token.
    pub(crate) fn knows_token(&self, id: &str) -> Result<bool, Problem> {
        self.read("SELECT 1 FROM audit WHERE token = ?1 LIMIT 1", [id], |_| Ok(())).map(|rows: Vec<_>| !rows.is_empty())
    }

    pub(crate) fn select<'a>(&'a self, filter: &'a Filter) -> Result<Selection<'a>, Problem> {
        let select = || {
            let snapshot = self.db.unchecked_transaction()?;
            let Filter { node, holder, token, since, until, last, .. } = filter;
            let query = format!("SELECT at, id FROM audit WHERE {MATCHES} ORDER BY at DESC, id DESC LIMIT 1 OFFSET ?7");
            let values = params![node, holder, token, filter.event_list(), since, until, last];
            let after = snapshot.query_row(&query, values, |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
            Ok(Selection { store: self, _snapshot: snapshot, filter, after })
        };
        select().map_err(|error| failed(&self.path, error))
    }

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
        let kinds = [
            ["task", "task-ended", "stopped"],
            ["control-taken", "control-ended", "session-ended"],
            ["joined", "left", "relay_restarted"],
        ];
        let mark =
            "UPDATE facts SET value = (SELECT coalesce(max(id), 0) FROM audit) WHERE name = 'audit_closed_up_to';";
        let batch = format!("BEGIN IMMEDIATE; {} {mark} COMMIT;", kinds.map(close).concat());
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
