//! Several relays on one Postgres, and what an operator of a fleet needs besides.

mod acme;
mod api;
mod failover;
mod faults;
mod serving;
mod storage;
mod stores;

use framewire_rig::{Host, Relay};
use serde_json::Value;

use crate::support::{http, token_of};

/// Fetches a path with the link's token.
fn get(url: &str, link: &str) -> (u16, String) {
    http(&Host::default(), url, &["-H", &format!("Authorization: Bearer {}", token_of(link))])
}

/// One field of each of the audit's entries that these options select.
fn audited(relay: &Relay, field: &str, options: &[&str]) -> Vec<String> {
    let audit = relay.ask(&[&["audit"], options].concat());
    items(&audit["entries"]).iter().map(|entry| entry[field].as_str().unwrap().into()).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list}"))
}

/// Of a relay that was started with `--public-metrics`.
fn metric(relay: &Relay, name: &str) -> u64 {
    let (_, page) = http(&Host::default(), &format!("http://{}/metrics", relay.address), &[]);
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("framewire_{name} ")));
    value.unwrap_or_else(|| panic!("{page}")).parse().unwrap()
}
