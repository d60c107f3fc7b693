//! A relay's rules and records survive a lost database, a full disk, a wrong clock and too many connections.

use std::{
    fs,
    net::TcpStream,
    os::unix::fs::FileExt,
    process::{Command, Stdio},
};

use framewire_engine::code;
use framewire_protocol::Role;
use framewire_rig::{Host, Relay, Share, XServer, binary, wait_for, wait_until};
use tempfile::TempDir;

use crate::support::{SIZE, TestViewer, WallClock, refusal, run};

/// A stopped relay, and a link that it has revoked.
fn relay_with_a_revocation() -> (Relay, String) {
    let mut relay = Relay::start(&[]);
    let link = relay.token(&["--node", "desk"]);
    relay.ask(&["revoke", "--token", &link]);
    relay.process.terminate();
    (relay, link)
}

#[test]
fn sqlite_is_past_its_wal_reset_bug() {
    assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
}

#[test]
fn a_revocation_outlasts_the_loss_of_either_file_and_the_loss_of_both_is_refused() {
    let (mut relay, link) = relay_with_a_revocation();
    let folder = relay.state.path().to_owned();
    let faults: [&dyn Fn(); 4] = [
        &|| fs::write(folder.join("relay.db"), "").unwrap(),
        &|| fs::remove_file(folder.join("relay.db")).unwrap(),
        &|| fs::write(folder.join("relay.db"), [0x55; 8192]).unwrap(),
        &|| fs::remove_file(folder.join("rules.log")).unwrap(),
    ];
    for fault in faults {
        fault();
        relay.restart(&[]);
        assert_eq!(refusal(&link, Role::Viewer), code::TOKEN_REVOKED);
        relay.process.terminate();
    }

    for name in ["relay.db", "rules.log"] {
        fs::remove_file(folder.join(name)).unwrap();
    }
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["recover"]] {
        let error = String::from_utf8(relay.run(command).stderr).unwrap();
        assert!(error.contains("[file_error]") && error.contains("backup"), "{error}");
    }
    assert_eq!(relay.ask(&["recover", "--new-key"])["new_key"], true);
    relay.restart(&[]);
    assert_eq!(refusal(&link, Role::Viewer), code::TOKEN_INVALID);
}

/// Adds `count` copies of the first entry to a stopped relay's audit.
fn fill_audit(relay: &Relay, count: u32) {
    let database = rusqlite::Connection::open(relay.state.path().join("relay.db")).unwrap();
    let query = "SELECT group_concat(name) FROM pragma_table_info('audit') WHERE NOT pk";
    let columns: String = database.query_row(query, [], |row| row.get(0)).unwrap();
    let statement = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO audit ({columns}) SELECT {columns} FROM (SELECT * FROM audit LIMIT 1), numbers"
    );
    assert_eq!(database.execute(&statement, []).unwrap(), count as usize);
}

fn relay_with_an_audit(entries: u32) -> (Relay, String) {
    let (mut relay, link) = relay_with_a_revocation();
    relay.restart(&[]);
    refusal(&link, Role::Viewer);
    relay.process.terminate();
    fill_audit(&relay, entries);
    (relay, link)
}

#[test]
fn recover_keeps_what_a_damaged_database_still_holds() {
    let (mut relay, link) = relay_with_an_audit(5000);
    let file = fs::OpenOptions::new().write(true).open(relay.state.path().join("relay.db")).unwrap();
    file.write_all_at(&[0xAA; 8192], file.metadata().unwrap().len() / 2).unwrap();
    let recovered = relay.ask(&["recover"]);
    assert!(fs::exists(recovered["damaged_file"].as_str().unwrap()).unwrap(), "{recovered}");
    let kept = relay.ask(&["audit", "--last", "9999"])["entries"].as_array().unwrap().len();
    assert!(kept > 4000, "{kept}");
    relay.restart(&[]);
    assert_eq!(refusal(&link, Role::Viewer), code::TOKEN_REVOKED);
}

#[test]
fn a_long_audit_is_printed_in_little_memory() {
    let (relay, _) = relay_with_an_audit(100_000);
    for format in ["--json", "--verbose"] {
        let mut command = Command::new("prlimit");
        command.arg("--data=64000000").arg(binary("framewire-relay"));
        let printed = run(command.args(["audit", "--last", "1000000", format, "--state-dir"]).arg(relay.state.path()));
        assert_eq!(printed.matches(code::TOKEN_REVOKED).count(), 100_001);
    }
}

#[test]
fn revoke_and_pause_work_on_a_full_disk() {
    let mut command = Command::new("unshare");
    let state = TempDir::new().unwrap();
    let mount = r#"mount -t tmpfs -o size=4m small "$0" && exec "$@""#;
    command
        .args(["--user", "--map-root-user", "--mount", "sh", "-c", mount])
        .arg(state.path())
        .arg(binary("framewire-relay"));
    let relay = Relay::with(command, &Host::default(), "127.0.0.1:0", state, &[]);
    let inside = |program: &std::ffi::OsStr| {
        let mut command = Command::new("nsenter");
        command
            .args(["--target", &relay.process.id().to_string(), "--user", "--mount", "--preserve-credentials"])
            .arg(program);
        command
    };
    let admin = |arguments: &[&str]| {
        run(inside(binary("framewire-relay").as_ref()).args(arguments).arg("--state-dir").arg(relay.state.path()))
    };
    let link = admin(&["token", "--node", "desk"]);
    let node = admin(&["token", "--node", "desk", "--role", "node"]);
    let server = XServer::start(SIZE);
    let _share = Share::start(&server.display, &["--relay", node.trim()]);
    let mut client = TestViewer::ready(link.trim());

    let filler = fs::File::create(format!("/proc/{}/root{}/filler", relay.process.id(), relay.state.path().display()));
    assert!(
        !Command::new("cat").arg("/dev/zero").stdout(filler.unwrap()).stderr(Stdio::null()).status().unwrap().success()
    );
    admin(&["pause"]);
    client.until_interrupted(code::PAUSED);
    admin(&["revoke", "--token", link.trim()]);
    assert_eq!(client.end_code(), code::TOKEN_REVOKED);
}

#[test]
fn a_clock_that_jumps_years_ahead_deletes_nothing() {
    let mut relay = Relay::start(&["--record"]);
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
    let counts = |relay: &Relay| {
        [relay.ask(&["recordings"])["recordings"].take(), relay.ask(&["audit"])["entries"].take()]
            .map(|list| list.as_array().unwrap().len())
    };
    wait_until("a recording", || counts(&relay)[0] == 1);
    drop(share);
    relay.process.terminate();
    let before = counts(&relay);

    let clock = WallClock::new();
    clock.set("+10y");
    let mut relay = Relay::with(
        clock.command(binary("framewire-relay")),
        &Host::default(),
        "127.0.0.1:0",
        relay.state,
        &["--record"],
    );
    wait_until("the sweep", || relay.process.stderr().contains("nothing is deleted by age"));
    relay.process.terminate();
    assert_eq!(counts(&relay), before);
}

#[test]
fn a_connection_flood_leaves_descriptors_for_the_operator() {
    let mut command = Command::new("prlimit");
    command.arg("--nofile=256:256").arg(binary("framewire-relay"));
    let relay = Relay::with(command, &Host::default(), "127.0.0.1:0", TempDir::new().unwrap(), &[]);
    let link = relay.token(&["--node", "desk"]);
    let mut client = TestViewer::ready(&link);
    let crowd: Vec<_> = (0..400).map(|_| TcpStream::connect(&relay.address).unwrap()).collect();
    wait_for("the last to be turned away", || crowd[399].peek(&mut [0]).ok());
    relay.ask(&["status"]);
    relay.ask(&["revoke", "--token", &link]);
    assert_eq!(client.end_code(), code::TOKEN_REVOKED);
}
