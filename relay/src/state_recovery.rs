//! Brings a state folder into order. The rules are in both the rule log and the database, so either can restore the other.

use std::path::Path;

use crate::{
    Problem, code, keys, rule_log,
    rules::{Order, Rules},
    serving::{self, Serving},
    state_files,
    store::{Condition, Store},
};

/// An empty file, made with the first order. It shows that lost rules may have held revocations.
const ORDERS_MARKER: &str = "has-orders";

fn rules_lost(folder: &Path) -> Problem {
    let message = format!(
        "{} has a relay's keys, but relay.db and rules.log are missing or damaged, so revoked tokens would work again.",
        folder.display()
    );
    let hint = "Restore either file from a backup, or run `framewire-relay recover`.";
    Problem::new(code::FILE_ERROR, message, hint)
}

/// The database's rules with the log's orders on top. `None` if neither can be read whole.
pub(crate) fn known_rules(folder: &Path) -> Result<Option<Rules>, Problem> {
    let log = rule_log::salvage(folder)?;
    // With a whole log, the database adds only the orders of a release that kept no log.
    let stored = Store::stored_rules(folder).ok().flatten();
    if !log.is_whole && stored.is_none() {
        return Ok(None);
    }
    let mut rules = stored.unwrap_or_default();
    for order in log.orders {
        rules.apply(order);
    }
    Ok(Some(rules))
}

/// Makes both copies hold `rules`. The caller holds the folder's lock.
pub(crate) fn write_rules(folder: &Path, store: &mut Store, rules: &Rules) -> Result<(), Problem> {
    // The database goes first: the log's last orders are what corrects a stale copy there.
    if store.rules()? != *rules {
        store.set_rules(rules)?;
    }
    if rule_log::read(folder).ok().as_ref() != Some(rules) {
        rule_log::rewrite(folder, rules)?;
    }
    Ok(())
}

/// For a relay that starts, before it makes its keys. A database that is lost or cannot be opened is replaced.
pub(crate) fn prepare(folder: &Path, is_standalone: bool) -> Result<Store, Problem> {
    let _lock = state_files::lock_folder(folder)?;
    let condition = Store::condition(folder)?;
    let known = known_rules(folder)?;
    // An embedded relay of the first release left keys and no database, but it took no revocation either.
    let may_have_had_orders = is_standalone || Serving::exists(folder) || folder.join(ORDERS_MARKER).exists();
    if known.is_none() && keys::has_token_key(folder) && may_have_had_orders {
        return Err(rules_lost(folder));
    }
    let mut store = match condition {
        Condition::Usable => Store::create(folder)?,
        Condition::Missing if known.is_none() => Store::create(folder)?,
        Condition::Missing | Condition::Damaged => {
            let (store, report) = Store::rebuild(folder)?;
            tracing::warn!("{report}");
            store
        }
    };
    write_rules(folder, &mut store, &known.unwrap_or_default())?;
    Ok(store)
}

/// The rules in force, for a command.
pub(crate) fn rules(folder: &Path) -> Result<Rules, Problem> {
    known_rules(folder)?
        .ok_or_else(|| if Serving::exists(folder) { rules_lost(folder) } else { serving::never_ran(folder) })
}

/// Records an order. It works on a full disk and with a damaged database. Returns the rules before and after.
pub(crate) fn record(folder: &Path, order: Order) -> Result<(Rules, Rules), Problem> {
    let _lock = state_files::lock_folder(folder)?;
    let before = rules(folder)?;
    if rule_log::read(folder).is_err() {
        rule_log::rewrite(folder, &before)?;
    }
    rule_log::append(folder, &order)?;
    if let Err(problem) = state_files::open_lock_file(&folder.join(ORDERS_MARKER)) {
        tracing::debug!("the order holds without its marker: {problem}");
    }
    let mut after = before.clone();
    after.apply(order);
    if let Err(problem) = Store::open(folder).and_then(|mut store| store.set_rules(&after)) {
        tracing::warn!("The order holds, but its second copy waits for the relay's next start. {problem}");
    }
    Ok((before, after))
}
