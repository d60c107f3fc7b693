//! A relay behind nginx on port 443, and a node that gets out only through a proxy.

use std::process::Command;

use framewire_rig::{CertificateAuthority, Host, Process, Relay, Share, binary, unpacked, wait_until};
use tempfile::TempDir;

use crate::support::{Browser, Desktop, assert_exact, from_png, http};

const SERVER: &str = Host::ADDRESSES[1];

/// With the `location` block of the manual, under a path of its own.
fn nginx(host: &Host, authority: &CertificateAuthority) -> Process {
    let manual = include_str!("../../docs/relay.md");
    let location = manual.split("location / {").nth(1).unwrap().split('}').next().unwrap();
    let temporary: String =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
    let config = format!(
        "daemon off; master_process off; user root; pid nginx.pid; events {{}} http {{ access_log off; {temporary}
         server {{ listen 443 ssl; ssl_certificate chain.pem; ssl_certificate_key key.pem; location /fw/ {{ {location} }} }} }}"
    );
    std::fs::write(authority.file("nginx.conf"), config).unwrap();
    let nginx = Process::start(host.command(unpacked("nginx")).args([
        "-e",
        "stderr",
        "-p",
        &authority.file(""),
        "-c",
        "nginx.conf",
    ]));
    wait_until("nginx", || {
        http(host, &format!("https://{SERVER}/fw/healthz"), &["--cacert", &authority.file("ca.pem")]).0 == 200
    });
    nginx
}

#[test]
fn node_and_viewers_meet_through_nginx_a_proxy_and_a_private_authority() {
    let [client_host, server] = Host::pair();
    let authority = CertificateAuthority::default();
    let desktop = Desktop::start();
    authority.issue(SERVER);
    let relay = Relay::on(
        &server,
        "127.0.0.1:7420",
        TempDir::new().unwrap(),
        &["--behind-proxy", "--url", &format!("https://{SERVER}/fw")],
    );
    let _nginx = nginx(&server, &authority);
    let status = || {
        let mut command = server.command(binary("framewire-relay"));
        let output = command.args(["status", "--json", "--state-dir"]).arg(relay.state.path()).output().unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["nodes"][0].take()
    };
    std::fs::write(
        authority.file("proxy.conf"),
        format!("Port 3128\nListen {SERVER}\nBasicAuth ada secret\nTimeout 60\n"),
    )
    .unwrap();
    let _proxy = Process::start(server.command("tinyproxy").args(["-d", "-c", &authority.file("proxy.conf")]));
    wait_until("the proxy", || http(&client_host, &format!("http://{SERVER}:3128"), &[]).0 > 0);
    server.block_udp();

    let client = |password: &str| -> Command {
        let mut command = client_host.command(binary("framewire"));
        for name in ["https_proxy", "no_proxy", "NO_PROXY", "ALL_PROXY", "all_proxy"] {
            command.env_remove(name);
        }
        command
            .env("HTTPS_PROXY", format!("http://ada:{password}@{SERVER}:3128"))
            .env("FRAMEWIRE_CA_FILE", authority.file("ca.pem"));
        command
    };
    let share = Share::with(
        client("secret"),
        TempDir::new().unwrap(),
        &desktop.server.display,
        &["--relay", &relay.node_link("desk")],
    );
    assert!(
        share.link.starts_with(&format!("https://{SERVER}/fw/n/desk#")) && !share.link.contains("pin="),
        "{}",
        share.link
    );
    assert_eq!([&status()["connection"]["transport"], &status()["connection"]["address"]], ["WebSocket", SERVER]);

    let picture = authority.file("picture.png");
    let failure = |command: &mut Command| {
        String::from_utf8(command.args(["snapshot", &share.link, &picture]).output().unwrap().stderr).unwrap()
    };
    let refused = failure(&mut client("hunter2"));
    assert!(
        refused.contains("proxy") && refused.contains("authentication") && !refused.contains("hunter2"),
        "{refused}"
    );
    assert!(failure(client("secret").env_remove("FRAMEWIRE_CA_FILE")).contains("[certificate_rejected]"));
    assert_exact(&desktop.server, || {
        assert!(failure(&mut client("secret")).starts_with("Saved"));
        from_png(&std::fs::read(&picture).unwrap())
    });

    let browser = Browser::on(&client_host, "chromium");
    let tab = browser.open(&share.link);
    desktop.type_command("echo through nginx");
    assert_exact(&desktop.server, || tab.exact());
    assert_eq!(status()["viewers"][0]["address"], Host::ADDRESSES[0]);
    assert_eq!(http(&client_host, &format!("https://{SERVER}/fw/metrics"), &["--insecure"]).0, 401);
}
