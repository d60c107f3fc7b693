//! The commands as people meet them: what they print, what they refuse, and what they leave behind.

use std::{
    net::{TcpListener, UdpSocket},
    process::Output,
};

use framewire_engine::code;
use framewire_rig::{Host, Process, Relay, SceneWindow, Share, XServer, binary, is_running, wait_for, wait_until};
use framewire_scenes::Scene;
use serde_json::Value;

use crate::support::{SIZE, assert_exact, framewire, snapshot};

fn json_lines(output: &Output) -> Vec<Value> {
    String::from_utf8_lossy(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_refused(arguments: &[&str], display: &str, code: &str, cause: &str) {
    let output = framewire(&[arguments, &["--json"]].concat(), |command| command.env("DISPLAY", display));
    let error = json_lines(&output).pop().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), error["code"].as_str()), (Some(1), Some(code)), "{arguments:?}: {stderr}");
    assert!(error["message"].as_str().unwrap().contains(cause) && stderr.contains(cause), "{arguments:?}: {stderr}");
    assert!(error["hint"].as_str().is_some_and(|hint| !hint.is_empty() && stderr.contains(hint)));
}

#[test]
fn each_refusal_names_its_cause() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    // The port must be free for TCP, which is bound first.
    let udp = wait_for("a port", || UdpSocket::bind(TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?).ok());
    let [tcp, udp] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().to_string());
    let viewer = relay.token(&["--node", "a"]);
    let silent = relay.token(&["--node", "a", "--role", "node", "--url", &udp]);
    let share = Share::start(&server.display, &[]);
    let cases: [(&[&str], _, _); 15] = [
        (&["share", "--listen", &tcp], code::PORT_IN_USE, "TCP port"),
        (&["share", "--listen", &udp], code::PORT_IN_USE, "UDP port"),
        (&["share", "--listen", "127.0.0.1:99999"], code::INVALID_ARGUMENT, "99999"),
        (&["share", "--listen", "0", "--name", "my desk"], code::INVALID_ARGUMENT, "my desk"),
        (&["share", "--listen", "0", "--encoder", "x265"], code::ENCODER_UNAVAILABLE, "x265"),
        (&["share", "--listen", "0", "--encoder", "queue"], code::ENCODER_UNAVAILABLE, "not an encoder"),
        (&["share", "--listen", "0", "--state-dir", "/dev/null/keys"], code::FILE_ERROR, "/dev/null/keys"),
        (&["share", "--relay", &silent], code::RELAY_UNREACHABLE, &udp),
        (&["share", "--relay", &viewer], code::TOKEN_INVALID, "role node"),
        (&["share", "--relay", &relay.address], code::LINK_MALFORMED, "http"),
        (&["snapshot", viewer.split('#').next().unwrap(), "/dev/null"], code::LINK_MALFORMED, "token"),
        (&["snapshot", &viewer, "/dev/null"], code::NODE_OFFLINE, "a is not connected"),
        (&["snapshot", &share.link, "/dev/null", "--monitor", "DP-9"], code::MONITOR_UNKNOWN, "DP-9"),
        (&["snapshot", &share.link, "a.jpg"], code::INVALID_ARGUMENT, "a.jpg"),
        (&["snapshot", &share.link, "/no/such/folder.png"], code::FILE_ERROR, "/no/such/folder.png"),
    ];
    for (arguments, code, cause) in cases {
        assert_refused(arguments, &server.display, code, cause);
    }
    assert_refused(&["share", "--listen", "0", "--source", "x11"], "", code::SOURCE_UNAVAILABLE, "DISPLAY");
    assert_refused(&["share", "--listen", "0"], "unix/:29999", code::SOURCE_UNAVAILABLE, ":29999");
    assert_refused(&["watch", &share.link], "", code::SYSTEM_ERROR, "window");
    let mistyped = framewire(&["share", "--json", "--expires", "10"], |command| command);
    assert_eq!(json_lines(&mistyped)[0]["code"], code::INVALID_ARGUMENT);
}

#[test]
fn a_new_link_is_printed_before_the_old_one_expires() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &["--expires", "5s"]);
    let renewed = share.event("link");
    assert!(renewed["expires"].as_str() > share.ready["expires"].as_str());
    assert_eq!(snapshot(renewed["watch_url"].as_str().unwrap()).size(), SIZE);
}

#[test]
fn a_snapshot_is_exact_however_the_link_was_pasted() {
    let server = XServer::start(SIZE);
    let _scene_window = SceneWindow::open(&server, &Scene::drag(SIZE, 0));
    let share = Share::start(&server.display, &[]);
    let (start, end) = share.link.split_at(80);
    for link in [share.link.clone(), format!(" <{start}\r\n  {end}>\n"), share.link.replace("127.0.0.1", "localhost")] {
        assert_exact(&server, || snapshot(&link));
    }
}

#[test]
fn without_a_display_a_virtual_desktop_starts_and_never_outlives_share() {
    for stop in [Process::interrupt, Process::kill] {
        let mut share = Share::start("", &[]);
        assert!(share.process.stderr().contains("There is no display, so framewire started a virtual desktop"));
        let terminal = |picture: &framewire_engine::Picture| picture.view().row(300)[500] & 0xFF_FFFF == 0x1D_2129;
        wait_until("the terminal to show", || terminal(&snapshot(&share.link)));

        let environment = &share.ready["environment"];
        let opens = |authority: &str| {
            let mut xdpyinfo = std::process::Command::new("xdpyinfo");
            xdpyinfo
                .env("DISPLAY", environment["DISPLAY"].as_str().unwrap())
                .env("XAUTHORITY", authority)
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(opens(environment["XAUTHORITY"].as_str().unwrap()) && !opens("/dev/null"));

        wait_until("the server, the window manager, the terminal and its shell", || {
            share.process.descendants().len() >= 4
        });
        let programs = share.process.descendants();
        stop(&mut share.process);
        wait_until("its programs to end", || !programs.iter().copied().any(is_running));
    }
}

#[test]
fn on_a_lan_share_prints_a_qr_code_the_fingerprint_and_what_the_warning_means() {
    let [host, _peer] = Host::pair();
    let server = XServer::start(SIZE);
    let state = tempfile::tempdir().unwrap();
    let mut command = host.command(binary("framewire"));
    let mut share = Process::start(
        command.args(["share", "--lan", "--state-dir"]).arg(state.path()).env("DISPLAY", &server.display),
    );
    let lines: Vec<_> = std::iter::repeat_with(|| share.line()).take_while(|line| !line.contains("Ctrl-C")).collect();
    assert!(share.interrupt().success());

    // Each character is two of the code's squares.
    let rows: Vec<_> = lines.iter().filter(|line| line.contains(['█', '▀', '▄'])).collect();
    let halves = rows.iter().flat_map(|row| {
        ["█▀", "█▄"]
            .map(|dark| row.chars().map(|c| if dark.contains(c) { "1 1 1 " } else { "0 0 0 " }).collect::<String>())
    });
    let bitmap: Vec<_> = halves.flat_map(|row| [row.clone(), row.clone(), row]).collect();
    let width = bitmap[0].len() / 2;
    let file = state.path().join("code.pbm");
    let margin = "0 ".repeat(12 * width);
    std::fs::write(&file, format!("P1 {width} {}\n{margin}{}{margin}", bitmap.len() + 24, bitmap.join("\n"))).unwrap();
    let scanned = server.run("zbarimg", &["--quiet", "--raw", "--nodbus", file.to_str().unwrap()]);
    assert!(scanned.starts_with("https://") && lines.iter().any(|line| line.trim() == scanned.trim()), "{scanned}");

    let certificate = state.path().join("tls.pem");
    let fingerprint =
        server.run("openssl", &["x509", "-noout", "-sha256", "-fingerprint", "-in", certificate.to_str().unwrap()]);
    let text = lines.join("\n");
    assert!(text.contains(fingerprint.trim().rsplit('=').next().unwrap()) && text.contains("will warn"), "{text}");
}

#[test]
fn doctor_times_the_encoders_and_gives_each_failure_a_fix() {
    let server = XServer::with(&Host::default(), "Xvfb", &["-screen", "0", "801x601x24", "-extension", "DAMAGE"]);
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let doctor = |listen: &str| {
        framewire(&["doctor", "--json", "--listen", listen], |command| command.env("DISPLAY", &server.display))
    };
    let has = |output: &Output, check: &str, status: &str, detail: &str| {
        let is_it = |line: &Value| {
            line["check"] == check && line["status"] == status && line["detail"].as_str().unwrap().contains(detail)
        };
        assert!(
            json_lines(output).iter().any(|line| is_it(line) && (status == "ok" || line["hint"].is_string())),
            "{check} {status}"
        );
    };
    let healthy = doctor("127.0.0.1:0");
    assert!(healthy.status.success());
    has(&healthy, "display", "ok", "801x601");
    has(&healthy, "display", "warning", "DAMAGE");
    has(&healthy, "port", "ok", "free");
    has(&healthy, "x264enc", "ok", "ms a frame at 801x601");
    has(&healthy, "vtenc_h264_hw", "absent", "no element");

    let blocked = doctor(&taken.local_addr().unwrap().to_string());
    assert!(!blocked.status.success());
    has(&blocked, "port", "failed", "in use");
}

#[test]
fn both_binaries_tell_their_version_and_the_relay_links_no_desktop_library() {
    let run = |program: &std::path::Path, argument: &std::ffi::OsStr| {
        String::from_utf8(std::process::Command::new(program).arg(argument).output().unwrap().stdout).unwrap()
    };
    for name in ["framewire", "framewire-relay"] {
        assert_eq!(run(&binary(name), "--version".as_ref()).trim(), format!("{name} {}", env!("CARGO_PKG_VERSION")));
    }
    let libraries = run("ldd".as_ref(), binary("framewire-relay").as_os_str());
    assert!(
        libraries.contains("libc.so") && !["gst", "glib", "X11", "xcb"].iter().any(|name| libraries.contains(name)),
        "{libraries}"
    );
}
