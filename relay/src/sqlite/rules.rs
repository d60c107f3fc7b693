//! The database's copy of the operator's rules.

use std::path::Path;

use framewire_command::units::Rate;
use rusqlite::{Row, TransactionBehavior, params};

use super::database::{Database, failed};
use crate::{
    Problem,
    rule_log::DATABASE_FILE,
    rules::{Revoked, Rules, Target},
    settings::Limit,
};

impl Database {
    /// `None` if there is no database.
    pub(crate) fn stored_rules(folder: &Path) -> Result<Option<Rules>, Problem> {
        if !folder.join(DATABASE_FILE).exists() {
            return Ok(None);
        }
        Self::open(folder)?.rules().map(Some)
    }

    pub(crate) fn rules(&self) -> Result<Rules, Problem> {
        let scope = |row: &Row<'_>| Ok(Target::from_parts(&row.get::<_, String>(0)?, row.get(1)?));
        let limit = |row: &Row<'_>| {
            let preset = row.get::<_, Option<String>>(2)?.and_then(|name| name.parse().ok());
            let bandwidth = row.get::<_, Option<u64>>(3)?.map(|rate| Rate(Some(rate).filter(|&rate| rate > 0)));
            Ok((scope(row)?, Limit { preset, bandwidth }))
        };
        let revoked = |row: &Row<'_>| Ok(Revoked::from_parts(&row.get::<_, String>(0)?, row.get(1)?));
        Ok(Rules {
            limits: self.read("SELECT scope, name, preset, bandwidth FROM limits", [], limit)?,
            paused: self.read("SELECT scope, name FROM pauses", [], scope)?,
            revoked: self.read("SELECT kind, name FROM revocations", [], revoked)?,
        })
    }

    pub(crate) fn set_rules(&mut self, rules: &Rules) -> Result<(), Problem> {
        let revoked_before = self.rules()?.revoked;
        let mut set = || {
            let transaction = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute_batch("DELETE FROM limits; DELETE FROM pauses;")?;
            for (target, limit) in &rules.limits {
                let (kind, name) = target.parts();
                let preset = limit.preset.map(|preset| preset.as_str());
                let bandwidth = limit.bandwidth.map(|rate| rate.0.unwrap_or(0));
                transaction
                    .execute("INSERT INTO limits VALUES (?1, ?2, ?3, ?4)", params![kind, name, preset, bandwidth])?;
            }
            for target in &rules.paused {
                transaction.execute("INSERT INTO pauses VALUES (?1, ?2)", target.parts())?;
            }
            for revoked in revoked_before.difference(&rules.revoked) {
                transaction.execute("DELETE FROM revocations WHERE kind = ?1 AND name = ?2", revoked.parts())?;
            }
            for revoked in rules.revoked.difference(&revoked_before) {
                transaction.execute("INSERT INTO revocations VALUES (?1, ?2, unixepoch())", revoked.parts())?;
            }
            transaction.commit()
        };
        set().map_err(|error| failed(&self.path, error))
    }
}
