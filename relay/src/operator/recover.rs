//! `framewire-relay recover`.

use std::path::Path;

use serde_json::json;

use super::Answer;
use crate::{
    Problem, code, keys,
    maintenance::is_any_relay_running,
    rule_log,
    rules::Rules,
    serving, state_files, state_recovery,
    store::{Condition, Store},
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

pub(super) fn run(arguments: Arguments, folder: &Path) -> Result<Answer, Problem> {
    if !keys::has_token_key(folder) {
        return Err(serving::never_ran(folder));
    }
    let _lock = state_files::lock_folder(folder)?;
    if is_any_relay_running(folder)? {
        return Err(Problem::invalid("A relay is running with its state in this folder.", "Stop it first."));
    }
    let known = state_recovery::known_rules(folder)?;
    let are_rules_lost = known.is_none();
    if are_rules_lost && !arguments.new_key && !arguments.forget_revocations {
        let message = "The revocations can be read from neither relay.db nor rules.log. Nothing was changed.";
        let hint = "Restore one from a backup. Or add --new-key, which ends every link, or --forget-revocations.";
        return Err(Problem::new(code::FILE_ERROR, message, hint));
    }
    // The key goes first, so that a crash midway leaves no old token working.
    let has_new_key = are_rules_lost && arguments.new_key;
    if has_new_key {
        keys::replace_token_key(folder)?;
    }
    let (mut store, report) = match Store::full_condition(folder)? {
        Condition::Usable => (Store::open(folder)?, None),
        _ => Store::rebuild(folder).map(|(store, report)| (store, Some(report)))?,
    };
    let rules = known.map_or_else(|| salvaged_rules(folder, &store), Ok)?;
    state_recovery::write_rules(folder, &mut store, &rules)?;

    let of_database = report.as_ref().map_or("relay.db is sound.".into(), ToString::to_string);
    let of_rules = match (are_rules_lost, has_new_key) {
        (false, _) => "Every revocation, limit and pause holds.",
        (true, true) => "The relay has a new key, so make new links. Revoke any holder and backend's token again.",
        (true, false) => "Some revocations may be lost. Revoke those tokens again.",
    };
    let json = json!({
        "rebuilt": report.is_some(),
        "rows": report.as_ref().map(|report| report.rows),
        "incomplete": report.as_ref().map_or(&[][..], |report| &report.incomplete),
        "damaged_file": report.as_ref().and_then(|report| Some(report.kept_as.as_ref()?.display().to_string())),
        "revocations_lost": are_rules_lost,
        "new_key": has_new_key,
    });
    Ok(Answer { json, text: format!("{of_database} {of_rules}") })
}

fn salvaged_rules(folder: &Path, store: &Store) -> Result<Rules, Problem> {
    let mut rules = store.rules()?;
    for order in rule_log::salvage(folder)?.orders {
        rules.apply(order);
    }
    Ok(rules)
}
