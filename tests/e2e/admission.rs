//! What a relay refuses, and how it says so.

use std::os::unix::fs::PermissionsExt;

use framewire_protocol::{Role, code};
use framewire_rig::{Relay, load::join};

use crate::support::runtime;

#[test]
fn a_token_opens_only_its_own_node_role_and_relay() {
    let relay = Relay::start(&[]);
    let other = Relay::start(&[]);
    let viewer = relay.token(&["--node", "a"]);
    let node = relay.token(&["--node", "a", "--role", "node"]);
    let foreign = other.token(&["--node", "a", "--url", &relay.address]);
    let pin = |link: &str| link.rsplit("&pin=").next().unwrap().to_owned();
    let refusals = [
        (viewer.replace("/n/a", "/n/b"), Role::Viewer, code::TOKEN_INVALID),
        (viewer.clone(), Role::Node, code::TOKEN_INVALID),
        (viewer.clone(), Role::Controller, code::TOKEN_INVALID),
        (foreign.replace(&pin(&foreign), &pin(&viewer)), Role::Viewer, code::TOKEN_INVALID),
        (foreign, Role::Viewer, code::CERTIFICATE_REJECTED),
        (viewer.replace("&pin=", "&other="), Role::Viewer, code::CERTIFICATE_REJECTED),
    ];
    runtime().block_on(async {
        for (link, role, code) in refusals {
            assert_eq!(join(&link, role).await.unwrap_err().code(), code, "{link} as {role:?}");
        }
        join(&node, Role::Viewer).await.unwrap();
        join(&node, Role::Node).await.unwrap();
    });
}

#[test]
fn only_their_owner_reads_the_keys() {
    let relay = Relay::start(&[]);
    for name in ["token-key.pem", "tls.pem", "relay.db", "relay.db-wal", "rules.log", "serving.json", "metrics-secret"]
    {
        assert_eq!(relay.state.path().join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
