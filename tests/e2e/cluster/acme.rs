//! Certificates from Pebble, an ACME authority for tests.

use std::{fs, process::Command};

use framewire_rig::{CertificateAuthority, Host, Postgres, Process, Relay, unpacked, wait_for, wait_until};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{free_port, http};

#[test]
fn relays_obtain_one_certificate_share_it_and_renew_it() {
    let (folder, postgres, authority) = (TempDir::new().unwrap(), Postgres::start(), CertificateAuthority::default());
    authority.issue("127.0.0.1");
    let [directory, management, challenges] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    let config = json!({ "pebble": {
        "listenAddress": directory, "managementListenAddress": management,
        "certificate": authority.file("chain.pem"), "privateKey": authority.file("key.pem"),
        "httpPort": challenges.rsplit(':').next().unwrap().parse::<u16>().unwrap(), "tlsPort": free_port(),
        "certificateValidityPeriod": 15,
    } });
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    let mut pebble = Command::new(unpacked("pebble"));
    pebble.args(["-config", "config.json"]).current_dir(&folder);
    let _pebble = Process::start(pebble.env("PEBBLE_VA_NOSLEEP", "1").env("PEBBLE_WFE_NONCEREJECT", "0"));
    let root = wait_for("Pebble", || {
        Some(http(&Host::default(), &format!("https://{management}/roots/0"), &["-k"]).1)
            .filter(|pem| pem.contains("BEGIN"))
    });
    let root_file = folder.path().join("root.pem").display().to_string();
    fs::write(&root_file, root).unwrap();

    let (directory, ca_file) = (format!("https://{directory}/dir"), authority.file("ca.pem"));
    let start = |listen: &str| {
        let acme = ["--acme", "ops@example.com", "--acme-directory", &directory, "--acme-ca-file", &ca_file];
        Relay::in_store(
            Some(postgres.url()),
            &[&acme[..], &["--url", "https://127.0.0.1", "--acme-listen", listen]].concat(),
        )
    };
    // Only one of them is where the authority looks.
    let relays = [start(&challenges), start("127.0.0.1:0")];
    let served = |relay: &Relay| {
        let mut curl = Command::new("curl");
        curl.args(["-sf", "--noproxy", "*", "--cacert", &root_file, "-w", "%{certs}"]);
        let output = curl.arg(format!("https://{}/readyz", relay.address)).output().unwrap();
        output.status.success().then_some(output.stdout)
    };
    let shared = || served(&relays[0]).filter(|first| served(&relays[1]).as_ref() == Some(first));
    let first = wait_for("one certificate at both", shared);
    assert!(!relays[0].token(&["--node", "desk"]).contains("pin="));
    wait_until("its renewal at both", || shared().is_some_and(|second| second != first));
    let redirect = ["-o", "/dev/null", "-D", "-"];
    assert!(
        http(&Host::default(), &format!("http://{challenges}//other.example"), &redirect)
            .1
            .contains("https://127.0.0.1/other")
    );
}
