//! The operator's commands on a state folder.

use std::fs;

use framewire_command::{admin, state_files};
use serde_json::Value;

use crate::{
    Keys, Problem,
    admin::{ADMIN_KIND, Request},
    admin_store::{AdminStore, Row, SECRETS_TABLE, TableSink},
    code,
    folder_store::FolderStore,
    keys,
    recording::RecordingIndex,
    reports::Reports,
    rule_log::{self, DATABASE_FILE},
    rules::{Recorded, RuleChange, Rules},
    secrets::Secrets,
    serve_info::{self, ServeInfo},
    sqlite::{Database, recovery},
};

fn is_secret(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    [keys::TOKEN_KEY_FILE, keys::TLS_FILE, keys::METRICS_FILE, serve_info::FILE].contains(&name)
        || name.starts_with("acme-") && is_plain
}

impl FolderStore {
    fn copy_from(&self, source: &dyn AdminStore) -> Result<u64, Problem> {
        let database = Database::create(&self.0)?;
        let mut secrets = Vec::new();
        let mut count = 0;
        source.export(&mut |table, rows| {
            count += rows.len() as u64;
            if table == SECRETS_TABLE {
                secrets.extend(rows);
                return Ok(());
            }
            database.import(table, &rows)
        })?;
        database.finish_import()?;
        rule_log::rewrite(&self.0, &database.rules()?)?;
        let mut secrets: Vec<_> =
            secrets.iter().filter_map(|row| row.get("name")?.as_str().zip(row.get("value")?.as_str())).collect();
        // With the signing key last, no link works with a part of the state.
        secrets.sort_by_key(|&(name, _)| name == keys::TOKEN_KEY_FILE);
        for (name, value) in secrets.into_iter().filter(|(name, _)| is_secret(name)) {
            self.0.replace(name, value)?;
        }
        Ok(count)
    }
}

impl AdminStore for FolderStore {
    fn serve_info(&self) -> Result<Option<ServeInfo>, Problem> {
        ServeInfo::read(&self.0)
    }

    fn never_ran(&self) -> Problem {
        serve_info::never_ran(&self.0)
    }

    fn not_running(&self) -> Problem {
        if !self.0.exists() {
            return self.never_ran();
        }
        let message = format!("The relay of {} is not running.", self.0.display());
        Problem::new(code::RELAY_UNREACHABLE, message, "Start it with `framewire-relay serve`.")
    }

    fn open_keys(&self) -> Result<Keys, Problem> {
        if !keys::has_token_key(&self.0) {
            // A relay refuses to start from keys alone, since a folder with lost revocations looks the same.
            recovery::prepare(&self.0, true)?;
        }
        Keys::open(&self.0)
    }

    fn known_rules(&self) -> Result<Rules, Problem> {
        recovery::rules(&self.0)
    }

    fn record(&self, change: RuleChange) -> Result<Recorded, Problem> {
        recovery::record(&self.0, change)
    }

    fn reports(&self) -> Result<Box<dyn Reports>, Problem> {
        Ok(Box::new(Database::open(&self.0)?))
    }

    fn existing_index(&self) -> Result<Box<dyn RecordingIndex>, Problem> {
        Ok(Box::new(Database::open(&self.0)?))
    }

    fn ask_relays(&self, request: Request) -> Result<Vec<Result<Value, Problem>>, Problem> {
        Ok(admin::running(&self.0, ADMIN_KIND)?.iter().map(|relay| relay.ask(&request)).collect())
    }

    fn export(&self, sink: TableSink<'_>) -> Result<(), Problem> {
        let folder = &self.0;
        if !keys::has_token_key(folder) {
            return Err(self.never_ran());
        }
        let mut database = Database::open(folder)?;
        let lock = state_files::lock_folder(folder)?;
        // The log may have changes that the database lacks.
        recovery::write_rules(folder, &mut database, &recovery::rules(folder)?)?;
        drop(lock);
        database.export(sink)?;
        let mut rows = Vec::new();
        for file in fs::read_dir(folder).map_err(|error| state_files::unusable(folder, error))?.flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if is_secret(&name)
                && let Some(value) = folder.read(&name)?
            {
                rows.push(Row::from_iter([("name".into(), name.into()), ("value".into(), value.into())]));
            }
        }
        sink(SECRETS_TABLE, rows)
    }

    fn import(&self, source: &dyn AdminStore) -> Result<u64, Problem> {
        let has_state = || keys::has_token_key(&self.0) || self.0.join(DATABASE_FILE).exists();
        let occupied = || {
            let message = format!("{} already holds a relay's state. Nothing was changed.", self.0.display());
            Problem::invalid(message, "Give a new folder, or move that one away.")
        };
        if has_state() {
            return Err(occupied());
        }
        let _lock = serve_info::lock(&self.0)?;
        self.copy_from(source).inspect_err(|_| {
            for suffix in ["", "-wal", "-shm"] {
                // What is left only makes the next attempt refuse.
                _ = fs::remove_file(self.0.join(format!("{DATABASE_FILE}{suffix}")));
            }
        })
    }
}
