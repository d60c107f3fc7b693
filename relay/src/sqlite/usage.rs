//! The tables of the usage and of the nodes seen.

use std::collections::HashMap;

use framewire_protocol::unix_now;
use framewire_transport::Traffic;
use rusqlite::{TransactionBehavior, params};

use super::database::{Database, failed};
use crate::{
    Problem,
    directory::{self, NodeRecord},
    reports::Reports,
    usage::{UsageKey, UsageStore},
};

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
            for (UsageKey { day, node, holder, token }, traffic) in usage {
                transaction.execute(
                    "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                     ON CONFLICT DO UPDATE SET sent = sent + ?4, received = received + ?5",
                    params![day, node, holder, traffic.sent, traffic.received, token],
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
