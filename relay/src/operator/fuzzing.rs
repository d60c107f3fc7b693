//! The way in for the fuzz targets, whose parsers are private.

use serde_json::Value;

use super::{api, openapi::OPERATIONS};
use crate::{Problem, cluster::PeerMessage, postgres, rule_log, rules::Rules, settings::Settings};

/// What `serve --check` makes of a file with this text.
pub fn check_settings(text: &str) -> Result<Value, Problem> {
    Settings::from_text(text).map(|settings| settings.to_json())
}

/// Reads the bytes as a rule log, as a message between relays, as a database's address, and after the first as the query
/// of an operation.
pub fn parse_all(bytes: &[u8]) {
    let rules: Rules = rule_log::parse(bytes).changes.into_iter().collect();
    rules.changes().for_each(drop);
    _ = serde_json::from_slice::<PeerMessage>(bytes);
    _ = postgres::config::parse_url(&String::from_utf8_lossy(bytes));
    if let [operation, query @ ..] = bytes {
        let options = url::form_urlencoded::parse(query).into_owned().collect();
        _ = api::parse(&OPERATIONS[usize::from(*operation) % OPERATIONS.len()], &options);
    }
}
