//! Tokens that a backend signs, with OpenSSL's keys and a stock JWT library.

use std::{fs, process::Command, time::Duration};

use framewire_engine::{Viewer, ViewerEvent, ViewerOptions};
use framewire_protocol::{Role, unix_now};
use framewire_relay::RelayOptions;
use framewire_rig::{Form, Relay, Share, TEST_TIMEOUT, load::join};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{TestViewer, refusal, run, runtime};

pub(super) struct Backend {
    /// The paths of the private and the public key.
    keys: [String; 2],
    _folder: TempDir,
}

impl Backend {
    pub(super) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let keys = ["private.pem", "public.pem"].map(|name| folder.path().join(name).display().to_string());
        run(Command::new("openssl").args(["genpkey", "-algorithm", "ed25519", "-out", &keys[0]]));
        run(Command::new("openssl").args(["pkey", "-in", &keys[0], "-pubout", "-out", &keys[1]]));
        Self { keys, _folder: folder }
    }

    pub(super) fn private_key(&self) -> &str {
        &self.keys[0]
    }

    pub(super) fn public_key(&self) -> &str {
        &self.keys[1]
    }

    /// Signs a token for the node `a`, with `changes` to the claims of a plain viewer's token.
    fn token(&self, changes: Value) -> String {
        self.token_with_header(json!({ "alg": "EdDSA" }), changes)
    }

    fn token_with_header(&self, header: Value, changes: Value) -> String {
        let mut claims = json!({ "jti": "run-7", "node": "a", "role": "viewer", "exp": unix_now() as f64 + 600.5 });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let script = "import json, jwt, sys
jwt.register_algorithm('Ed25519', jwt.algorithms.OKPAlgorithm())
header = json.loads(sys.argv[3])
print(jwt.api_jws.encode(sys.argv[1].encode(), open(sys.argv[2]).read(), header['alg'], header))";
        let arguments = ["-c", script, &claims.to_string(), self.private_key(), &header.to_string()];
        let token = run(Command::new(Form::PYTHON).args(arguments));
        token.trim().into()
    }

    fn link(&self, relay: &Relay, changes: Value) -> String {
        format!("{}&token={}", relay.token(&["--node", "a"]), self.token(changes))
    }
}

#[test]
fn each_trusted_key_admits_and_a_badly_made_token_is_told_why_not() {
    let [old, new, stranger] = [(); 3].map(|()| Backend::new());
    let both =
        [&old, &new].map(|backend| format!("\u{FEFF}{}", fs::read_to_string(backend.public_key()).unwrap().trim()));
    fs::write(old.public_key(), both.concat().replace('\n', "\r\n")).unwrap();
    let relay = Relay::start(&["--trusted-keys", old.public_key()]);
    assert_eq!(refusal(&stranger.link(&relay, json!({})), Role::Viewer), "token_invalid");
    assert_eq!(refusal(&old.link(&relay, json!({ "exp": 5 })), Role::Viewer), "token_expired");
    let mistakes = [
        (json!({ "sub": 7 }), "sub: invalid type"),
        (json!({ "role": "admin" }), "role: unknown variant"),
        (json!({ "jti": "a.b" }), "no dot"),
        (json!({ "nbf": unix_now() + 500 }), "nbf"),
        (json!({ "exp": unix_now() * 1000 }), "milliseconds"),
        (json!({ "aud": "billing" }), "`aud`"),
        (json!({ "without": ["termnal"] }), "no scope"),
    ];
    for (changes, words) in mistakes {
        let problem = runtime().block_on(join(&new.link(&relay, changes), Role::Viewer)).unwrap_err();
        assert!(problem.message().contains(words), "{problem}");
    }

    let node_link = new.link(&relay, json!({ "role": "node" }));
    let node = Share::start("", &["--relay", &node_link, "--source", "none", "--allow", "terminal"]);
    runtime().block_on(join(&node.link, Role::Viewer)).unwrap();
    relay.ask(&["revoke", "--token", "run-7"]);
    assert_eq!(refusal(&node.link, Role::Viewer), "token_revoked");
    let unused = old.link(&relay, json!({ "jti": "run-8" }));
    relay.ask(&["revoke", "--token", &unused]);
    assert_eq!(refusal(&unused, Role::Viewer), "token_revoked");

    let checked = relay.run(&["serve", "--check", "--trusted-keys", new.private_key()]);
    assert!(String::from_utf8_lossy(&checked.stderr).contains("it holds a private key"));
}

#[test]
fn a_backends_token_is_a_ticket_with_leeway_that_may_say_when_its_viewing_ends() {
    let backend = Backend::new();
    let indented = fs::read_to_string(backend.public_key()).unwrap().replace('\n', "\r\n    ");
    let utf_16: Vec<u8> = format!("\u{FEFF}    {indented}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(backend.public_key(), utf_16).unwrap();
    let relay = Relay::start(&["--trusted-keys", backend.public_key()]);
    let own = relay.token(&["--node", "a"]);
    let with_header = |header| format!("{own}&token={}", backend.token_with_header(header, json!({})));
    let admitted = [
        backend.link(&relay, json!({ "exp": unix_now() - 20 })),
        backend.link(&relay, json!({ "aud": ["billing", "framewire"] })),
        with_header(json!({ "alg": "Ed25519" })),
    ];
    for link in admitted {
        runtime().block_on(join(&link, Role::Viewer)).unwrap();
    }
    assert_eq!(refusal(&with_header(json!({ "alg": "EdDSA", "crit": ["x"], "x": 1 })), Role::Viewer), "token_invalid");

    let mut ticket = TestViewer::ready(&backend.link(&relay, json!({ "exp": unix_now() - 54, "role": "controller" })));
    let mut bounded = TestViewer::ready(&backend.link(&relay, json!({ "until": unix_now() + 7 })));
    assert_eq!(bounded.end_code(), "token_expired");
    assert_eq!(ticket.take().unwrap_err().code(), "token_expired");
    ticket.viewer.request_control(framewire_engine::ControlRequest::Approve(1));
    ticket.until(|_, event| matches!(event, ViewerEvent::Refused(problem) if problem.code() == "token_expired"));
}

#[test]
fn an_embedded_relay_admits_a_backends_token_that_a_viewer_is_given_later() {
    let backend = Backend::new();
    let state = TempDir::new().unwrap();
    let mut options = RelayOptions::new("127.0.0.1:0".parse().unwrap(), state.path().into());
    options.trusted_keys = Some(backend.public_key().into());
    options.origins = vec!["ftp://app".into()];
    runtime().block_on(async {
        let problem = framewire_relay::Relay::start(&options).await.err().unwrap();
        assert!(problem.message().contains("not an origin"), "{problem}");
        options.origins = vec!["app.example".into()];
        let relay = framewire_relay::Relay::start(&options).await.unwrap();
        let link = relay.keys().link(&relay.url(), "a", Role::Viewer, "", Duration::from_secs(60)).unwrap();
        let mut waiting = ViewerOptions::default();
        waiting.waits_for_relay = true;
        let mut viewer = Viewer::connect(link.with_token(backend.token(json!({ "exp": 5 }))), waiting).await.unwrap();
        assert_eq!(viewer.next_event().await.unwrap_err().code(), "token_expired");
        viewer.set_token(backend.token(json!({})));
        let event = tokio::time::timeout(TEST_TIMEOUT, viewer.next_event()).await.unwrap().unwrap();
        assert!(matches!(&event, ViewerEvent::Interrupted(problem) if problem.code() == "node_offline"), "{event:?}");
    });
}
