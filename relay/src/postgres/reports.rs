//! The queries of the operator's commands.

use std::collections::{BTreeMap, HashMap};

use framewire_protocol::unix_now;
use framewire_transport::Traffic;
use serde_json::{Value, json};

use super::session::Session;
use crate::{
    Problem,
    audit::AuditRecord,
    directory::NodeRecord,
    reports::{Filter, Reports, Selection},
    usage::UsageKey,
};

const MATCHES: &str = "($1 IS NULL OR node = $1) AND ($2 IS NULL OR $2 IN (holder, name))
    AND ($3 IS NULL OR starts_with(token || '.', $3 || '.')) AND ($4 = '[]' OR $4::jsonb ? event)
    AND at >= coalesce($5::bigint, 0) AND ($6 IS NULL OR at < $6::bigint)";
const PAGE_ROWS: usize = 2000;

/// Its session is in a transaction, so all is read as of one moment.
pub(super) struct Snapshot(pub(super) Session);

struct Entries<'a> {
    session: &'a Session,
    /// For `MATCHES`.
    values: Vec<Value>,
    /// The `at` and `id` of the latest entry that matches and is beyond `last`.
    after: Option<(i64, i64)>,
}

impl Selection for Entries<'_> {
    fn has_earlier(&self) -> bool {
        self.after.is_some()
    }

    fn for_each(&self, visit: &mut dyn FnMut(AuditRecord)) -> Result<(), Problem> {
        let query = format!(
            "SELECT jsonb_build_array(at, id, audit) FROM audit
             WHERE {MATCHES} AND (at, id) > ($7::bigint, $8::bigint) ORDER BY at, id LIMIT {PAGE_ROWS}"
        );
        let mut after = self.after.unwrap_or((-1, -1));
        loop {
            let values = [&self.values[..], &[json!(after.0), json!(after.1)]].concat();
            let page: Vec<(i64, i64, AuditRecord)> = self.session.query(&query, &values)?;
            let is_last = page.len() < PAGE_ROWS;
            for (at, id, entry) in page {
                after = (at, id);
                visit(entry);
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

pub(super) fn nodes(session: &Session) -> Result<HashMap<String, NodeRecord>, Problem> {
    let rows = session.query("SELECT jsonb_build_array(name, in_group, seen, nodes) FROM nodes", &[])?;
    let record = |(name, group, seen, absence): (_, _, _, framewire_command::ProblemJson)| {
        (name, NodeRecord { group, seen, absence: absence.into() })
    };
    Ok(rows.into_iter().map(record).collect())
}

impl Reports for Snapshot {
    fn usage(&self, month: &str) -> Result<BTreeMap<UsageKey, Traffic>, Problem> {
        let query = "SELECT jsonb_build_array(day, node, holder, token, sent, received) FROM usage
            WHERE day BETWEEN $1 || '-01' AND $1 || '-31'";
        let row = |(day, node, holder, token, sent, received)| {
            (UsageKey { day, node, holder, token }, Traffic { sent, received })
        };
        Ok(self.0.query(query, &[json!(month)])?.into_iter().map(row).collect())
    }

    fn counting_since(&self) -> Result<u64, Problem> {
        Ok(self.0.fact("counting_since")?.unwrap_or_else(unix_now))
    }

    fn nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem> {
        nodes(&self.0)
    }

    fn knows_holder(&self, holder: &str) -> Result<bool, Problem> {
        self.0.query_one("SELECT to_jsonb(EXISTS (SELECT FROM usage WHERE holder = $1))", &[json!(holder)])
    }

    fn knows_token(&self, id: &str) -> Result<bool, Problem> {
        self.0.query_one("SELECT to_jsonb(EXISTS (SELECT FROM audit WHERE token = $1))", &[json!(id)])
    }

    fn select<'a>(&'a self, filter: &'a Filter) -> Result<Box<dyn Selection + 'a>, Problem> {
        let Filter { node, holder, token, events, since, until, last } = filter;
        let values = vec![json!(node), json!(holder), json!(token), json!(events), json!(since), json!(until)];
        let query = format!(
            "SELECT jsonb_build_array(at, id) FROM audit WHERE {MATCHES} ORDER BY at DESC, id DESC LIMIT 1 OFFSET {last}"
        );
        let after = self.0.query(&query, &values)?.pop();
        Ok(Box::new(Entries { session: &self.0, values, after }))
    }
}
