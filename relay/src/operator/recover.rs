//! `framewire-relay recover`.

use std::path::Path;

use framewire_command::state_files;
use serde_json::json;

use super::output::{CommandOutput, Context};
use crate::{
    Problem,
    admin::is_any_relay_running,
    code, keys, rule_log,
    rules::Rules,
    serve_info,
    sqlite::{Database, DatabaseHealth, recovery},
};

#[derive(clap::Args)]
#[group(id = "if-lost", multiple = false)]
pub(super) struct Arguments {
    /// If the revocations are lost, sign with a new key. Every link that this relay has made then stops working
    #[arg(long)]
    new_key: bool,
    /// If the revocations are lost, go on without them. Revoked tokens then work again
    #[arg(long)]
    forget_revocations: bool,
}

pub(super) fn run(
    arguments: Arguments,
    &Context { folder, store, .. }: &Context<'_>,
) -> Result<CommandOutput, Problem> {
    if store.open_cluster().is_some() {
        return Err(Problem::invalid(
            "recover is for a state folder, not for Postgres.",
            "Use `restore` with a backup.",
        ));
    }
    if !keys::has_token_key(folder) {
        return Err(serve_info::never_ran(folder));
    }
    let _lock = state_files::lock_folder(folder)?;
    if is_any_relay_running(folder)? {
        return Err(Problem::invalid("A relay is running with its state in this folder.", "Stop it first."));
    }
    let known = recovery::known_rules(folder)?;
    let are_rules_lost = known.is_none();
    if are_rules_lost && !arguments.new_key && !arguments.forget_revocations {
        let message = "The revocations can be read from neither relay.db nor rules.log. Nothing was changed.";
        let hint = "Restore one from a backup. Or add --new-key, which ends every link, or --forget-revocations.";
        return Err(Problem::new(code::FILE_ERROR, message, hint));
    }
    // The key is replaced first, so that a crash midway leaves no old token working.
    let has_new_key = are_rules_lost && arguments.new_key;
    if has_new_key {
        keys::replace_token_key(folder)?;
    }
    let (mut database, report) = match Database::check_integrity(folder)? {
        DatabaseHealth::Usable => (Database::open(folder)?, None),
        _ => Database::rebuild(folder).map(|(database, report)| (database, Some(report)))?,
    };
    let rules = match known {
        Some(rules) => rules,
        None => salvaged_rules(folder, &database)?,
    };
    recovery::write_rules(folder, &mut database, &rules)?;

    let of_database = report.as_ref().map_or("relay.db is sound.".into(), ToString::to_string);
    let of_rules = if !are_rules_lost {
        "Every revocation, limit and pause holds."
    } else if has_new_key {
        "The relay has a new key, so make new links. Revoke any holder and backend's token again."
    } else {
        "Some revocations may be lost. Revoke those tokens again."
    };
    let json = json!({
        "rebuilt": report.is_some(),
        "rows": report.as_ref().map(|report| report.rows),
        "incomplete": report.as_ref().map_or(&[][..], |report| &report.incomplete),
        "damaged_file": report.as_ref().and_then(|report| Some(report.kept_as.as_ref()?.display().to_string())),
        "revocations_lost": are_rules_lost,
        "new_key": has_new_key,
    });
    Ok(CommandOutput { json, text: format!("{of_database} {of_rules}") })
}

fn salvaged_rules(folder: &Path, database: &Database) -> Result<Rules, Problem> {
    let mut rules = database.rules()?;
    for change in rule_log::salvage(folder)?.changes {
        rules.apply(change);
    }
    Ok(rules)
}
