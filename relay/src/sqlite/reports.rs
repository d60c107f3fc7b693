//! The queries of the operator's commands.

use std::collections::{BTreeMap, HashMap};

use framewire_protocol::unix_now;
use framewire_transport::Traffic;
use rusqlite::{OptionalExtension, Row, params};

use super::{
    audit::SUBJECT,
    database::{Database, failed},
};
use crate::{
    Problem,
    audit::{AuditRecord, Subject},
    directory::NodeRecord,
    reports::{Filter, Reports, Selection},
    usage::UsageKey,
};

const MATCHES: &str = "(?1 IS NULL OR node = ?1) AND (?2 IS NULL OR ?2 IN (holder, name))
    AND (?3 IS NULL OR instr(token || '.', ?3 || '.') = 1) AND (?4 = '' OR instr(?4, '/' || event || '/'))
    AND at >= coalesce(?5, 0) AND at < coalesce(?6, 1 << 62)";

struct Entries<'a> {
    store: &'a Database,
    _snapshot: rusqlite::Transaction<'a>,
    filter: &'a Filter,
    /// The `at` and `id` of the latest entry that matches and is beyond `last`.
    after: Option<(i64, i64)>,
}

fn event_list(filter: &Filter) -> String {
    filter.events.iter().map(|event| format!("/{event}/")).collect()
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

impl Selection for Entries<'_> {
    fn has_earlier(&self) -> bool {
        self.after.is_some()
    }

    fn for_each(&self, visit: &mut dyn FnMut(AuditRecord)) -> Result<(), Problem> {
        let Filter { node, holder, token, since, until, .. } = self.filter;
        let (at, id) = self.after.unwrap_or((-1, -1));
        let mut read = || {
            let mut query = self.store.db.prepare(&format!(
                "SELECT at, event, reason, {SUBJECT}, detail FROM audit
                 WHERE {MATCHES} AND (at, id) > (?7, ?8) ORDER BY at, id"
            ))?;
            let values = params![node, holder, token, event_list(self.filter), since, until, at, id];
            for entry in query.query_map(values, read_entry)? {
                visit(entry?);
            }
            Ok(())
        };
        read().map_err(|error| failed(&self.store.path, error))
    }
}

impl Database {
    fn has_row(&self, query: &str, value: &str) -> Result<bool, Problem> {
        self.read(query, [value], |_| Ok(())).map(|rows: Vec<_>| !rows.is_empty())
    }
}

impl Reports for Database {
    fn usage(&self, month: &str) -> Result<BTreeMap<UsageKey, Traffic>, Problem> {
        let query =
            "SELECT day, node, holder, token, sent, received FROM usage WHERE day BETWEEN ?1 || '-01' AND ?1 || '-31'";
        self.read(query, [month], |row| {
            let key = UsageKey { day: row.get(0)?, node: row.get(1)?, holder: row.get(2)?, token: row.get(3)? };
            Ok((key, Traffic { sent: row.get(4)?, received: row.get(5)? }))
        })
    }

    fn counting_since(&self) -> Result<u64, Problem> {
        Ok(self.fact("counting_since")?.unwrap_or_else(unix_now))
    }

    fn nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem> {
        self.read("SELECT name, in_group, seen, code, message, hint FROM nodes", [], |row| {
            let absence = Problem::new(&row.get::<_, String>(3)?, row.get::<_, String>(4)?, row.get::<_, String>(5)?);
            Ok((row.get(0)?, NodeRecord { group: row.get(1)?, seen: row.get(2)?, absence }))
        })
    }

    fn knows_holder(&self, holder: &str) -> Result<bool, Problem> {
        self.has_row("SELECT 1 FROM usage WHERE holder = ?1 LIMIT 1", holder)
    }

    fn knows_token(&self, id: &str) -> Result<bool, Problem> {
        self.has_row("SELECT 1 FROM audit WHERE token = ?1 LIMIT 1", id)
    }

    fn select<'a>(&'a self, filter: &'a Filter) -> Result<Box<dyn Selection + 'a>, Problem> {
        let select = || {
            let snapshot = self.db.unchecked_transaction()?;
            let Filter { node, holder, token, since, until, last, .. } = filter;
            let query = format!("SELECT at, id FROM audit WHERE {MATCHES} ORDER BY at DESC, id DESC LIMIT 1 OFFSET ?7");
            let values = params![node, holder, token, event_list(filter), since, until, last];
            let after = snapshot.query_row(&query, values, |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
            Ok(Entries { store: self, _snapshot: snapshot, filter, after })
        };
        Ok(Box::new(select().map_err(|error| failed(&self.path, error))?))
    }
}
