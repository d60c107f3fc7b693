//! The way in for the fuzz targets, whose parsers are private.

use std::{net::Ipv4Addr, sync::LazyLock};

use axum::http::{HeaderMap, HeaderValue};
use serde_json::Value;

use super::{api, openapi::OPERATIONS, usage::parse_month};
use crate::{
    Problem, cluster::PeerMessage, http::client_address, postgres, rule_log, rules::Rules, settings::Settings,
};

static BEHIND_PROXY: LazyLock<Settings> =
    LazyLock::new(|| Settings::from_text("url = 'relay.example'\nbehind_proxy = true").expect("these are valid"));

/// What `serve --check` makes of a file with this text.
pub fn check_settings(text: &str) -> Result<Value, Problem> {
    Settings::from_text(text).map(|settings| settings.to_json())
}

/// Reads the bytes as a rule log, as a message between relays, as a database's address, as a month, as X-Forwarded-For,
/// and after the first as the query of an operation.
pub fn parse_all(bytes: &[u8]) {
    let rules: Rules = rule_log::parse(bytes).changes.into_iter().collect();
    rules.changes().for_each(drop);
    _ = serde_json::from_slice::<PeerMessage>(bytes);
    _ = postgres::config::parse_url(&String::from_utf8_lossy(bytes));
    _ = parse_month(&String::from_utf8_lossy(bytes));
    if let Ok(value) = HeaderValue::from_bytes(bytes) {
        let mut headers = HeaderMap::new();
        headers.append("x-forwarded-for", value);
        client_address(Ipv4Addr::LOCALHOST.into(), &headers, &BEHIND_PROXY);
    }
    if let [operation, query @ ..] = bytes {
        let options = url::form_urlencoded::parse(query).into_owned().collect();
        _ = api::parse(&OPERATIONS[usize::from(*operation) % OPERATIONS.len()], &options);
    }
}
