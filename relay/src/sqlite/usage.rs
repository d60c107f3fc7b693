//! The tables of the usage and of the nodes seen.

use std::collections::{BTreeMap, HashMap};

use framewire_protocol::unix_now;
use framewire_transport::Traffic;
use rusqlite::{TransactionBehavior, params};

use super::database::{Database, failed};
use crate::{
    Problem,
    directory::{self, NodeRecord},
    usage::{UsageKey, UsageStore},
};

impl Database {
    /// Of one month, given as `YYYY-MM`.
    pub(crate) fn usage(&self, month: &str) -> Result<BTreeMap<UsageKey, Traffic>, Problem> {
        let query = "SELECT day, node, holder, sent, received FROM usage WHERE day BETWEEN ?1 || '-01' AND ?1 || '-31'";
        self.read(query, [month], |row| {
            let account = UsageKey { day: row.get(0)?, node: row.get(1)?, holder: row.get(2)? };
            Ok((account, Traffic { sent: row.get(3)?, received: row.get(4)? }))
        })
    }

    pub(crate) fn knows_holder(&self, holder: &str) -> Result<bool, Problem> {
        self.read("SELECT 1 FROM usage WHERE holder = ?1 LIMIT 1", [holder], |_| Ok(()))
            .map(|rows: Vec<_>| !rows.is_empty())
    }

    /// When the database was made, in seconds since 1970.
    pub(crate) fn counting_since(&self) -> Result<u64, Problem> {
        Ok(self.fact("counting_since")?.unwrap_or_else(unix_now))
    }

    pub(crate) fn nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem> {
        self.read("SELECT name, in_group, seen, code, message, hint FROM nodes", [], |row| {
            let absence = Problem::new(&row.get::<_, String>(3)?, row.get::<_, String>(4)?, row.get::<_, String>(5)?);
            Ok((row.get(0)?, NodeRecord { group: row.get(1)?, seen: row.get(2)?, absence }))
        })
    }
}

impl UsageStore for Database {
    fn sent_in_month(&self, month: &str) -> Result<u64, Problem> {
        Ok(self.usage(month)?.values().map(|traffic| traffic.sent).sum())
    }

    fn load_nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem> {
        let oldest = self.retention_clock(unix_now())?.saturating_sub(directory::NODE_RETENTION_SECONDS);
        self.write("DELETE FROM nodes WHERE seen < ?1", [oldest])?;
        self.nodes()
    }

    fn save(&mut self, usage: &HashMap<UsageKey, Traffic>, nodes: &[(String, NodeRecord)]) -> Result<(), Problem> {
        let mut save = || {
            let transaction = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (UsageKey { day, node, holder }, traffic) in usage {
                transaction.execute(
                    "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5)
                     ON CONFLICT DO UPDATE SET sent = sent + ?4, received = received + ?5",
                    params![day, node, holder, traffic.sent, traffic.received],
                )?;
            }
            for (name, NodeRecord { group, seen, absence }) in nodes {
                let values = params![name, group, seen, absence.code(), absence.message(), absence.hint()];
                transaction.execute("REPLACE INTO nodes VALUES (?1, ?2, ?3, ?4, ?5, ?6)", values)?;
            }
            transaction.commit()
        };
        save().map_err(|error| failed(&self.path, error))
    }
}
