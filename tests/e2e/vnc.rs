//! What the conformance suite leaves out of the VNC source: passwords, old servers, resizing, and QEMU.

use std::{io::Write, net::TcpListener, process::Command};

use framewire_engine::{Input, Size};
use framewire_rig::{Process, SceneWindow, Share, XServer, binary, wait_until};
use framewire_scenes::Scene;

use crate::support::{SIZE, TestViewer, framewire, free_port, play, snapshot};

fn failure(arguments: &[&str]) -> String {
    let output = framewire(&[&["share", "--listen", "127.0.0.1:0"], arguments].concat(), |command| command);
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_password_comes_from_a_file_as_people_save_it_or_from_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let [stored, file] = ["stored", "password.txt"].map(|name| folder.path().join(name).display().to_string());
    let port = free_port();
    let address = format!("127.0.0.1:{port}");
    assert!(Command::new("x11vnc").args(["-storepasswd", "pass word", &stored]).output().unwrap().status.success());
    let _server = XServer::tigervnc(SIZE, port, &["-SecurityTypes", "TLSVnc,VncAuth", "-PasswordFile", &stored]);

    let utf16: Vec<_> = "\u{FEFF}pass word\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [&b"pass word"[..], b"\xEF\xBB\xBF pass word \r\n\r\n", &utf16] {
        std::fs::write(&file, saved).unwrap();
        assert_eq!(snapshot(&Share::start("", &["--vnc", &address, "--vnc-password-file", &file]).link).size(), SIZE);
    }
    let mut command = Command::new(binary("framewire"));
    command.env("FRAMEWIRE_VNC_PASSWORD", "pass word");
    assert_eq!(
        snapshot(&Share::with(command, tempfile::tempdir().unwrap(), "", &["--vnc", &address]).link).size(),
        SIZE
    );

    std::fs::write(&file, "wrong").unwrap();
    assert!(failure(&["--vnc", &address, "--vnc-password-file", &file]).contains("refused the password"));
    assert!(failure(&["--vnc", &address, "--vnc-password-file", &stored]).contains("no password in plain text"));
    assert!(failure(&["--vnc", &address]).contains("needs a password"));
}

#[test]
fn a_server_that_is_absent_not_vnc_or_only_encrypted_is_explained() {
    assert!(failure(&["--source", "vnc"]).contains("--vnc HOST:PORT"));
    assert!(failure(&["--vnc", &format!("127.0.0.1:{}", free_port())]).contains("cannot be reached"));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"SSH-2.0-OpenSSH_9.2\r\n"));
    assert!(failure(&["--vnc", &address]).contains("not a VNC server"));

    let port = free_port();
    let _server = XServer::tigervnc(SIZE, port, &["-SecurityTypes", "TLSNone"]);
    assert!(failure(&["--vnc", &port.to_string()]).contains("security types"));
}

#[test]
fn servers_of_the_older_versions_are_followed() {
    let server = XServer::start(SIZE);
    let scene = Scene::drag(SIZE, 3);
    let scene_window = SceneWindow::open(&server, &scene);
    for version in ["3.3", "3.7"] {
        let port = free_port();
        let _x11vnc = server.x11vnc(port, &["-rfbversion", version]);
        let share = Share::start("", &["--vnc", &format!("127.0.0.1:{port}")]);
        play(&scene_window, &scene);
        TestViewer::connect(&share.link).until_matches_server(&server);
    }
}

#[test]
fn a_resize_is_followed_whether_or_not_anyone_watches() {
    let port = free_port();
    let server = XServer::tigervnc(SIZE, port, &["-SecurityTypes", "None"]);
    let share = Share::start("", &["--vnc", &format!("127.0.0.1:{port}")]);
    let resize = |size: Size| {
        server.run("xrandr", &["-s", &size.to_string()]);
        server.paint(Scene::switch(size, 0).pictures[0].view(), 0, 0);
    };
    resize(Size::new(1024, 768));
    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);
    resize(Size::new(800, 600));
    client.until_matches_server(&server);
    assert_eq!(client.exact().size(), Size::new(800, 600));
}

#[test]
#[ignore = "`scripts/test --full` unpacks QEMU, and runs this"]
fn qemu_shows_its_console_and_takes_typed_and_pasted_text() {
    // Reads a key from the BIOS, and writes it to the serial port and to the screen, for ever.
    const ECHO: [u8; 14] = [0xB4, 0, 0xCD, 0x16, 0xBA, 0xF8, 3, 0xEE, 0xB4, 0x0E, 0xCD, 0x10, 0xEB, 0xF2];
    let tools = std::env::var("FRAMEWIRE_QEMU").expect("FRAMEWIRE_QEMU");
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap_or_default();
    std::fs::write(folder.path().join("disk"), [&ECHO[..], &[0; 496], &[0x55, 0xAA]].concat()).unwrap();
    let port = free_port();
    let flags = format!(
        "-L {tools}/usr/share/qemu -L {tools}/usr/share/seabios -accel tcg -nodefaults -vga std -display none \
         -drive file=disk,format=raw -serial file:serial -monitor stdio -vnc 127.0.0.1:{}",
        port - 5900
    );
    let mut command = Command::new(format!("{tools}/usr/bin/qemu-system-x86_64"));
    command.env("LD_LIBRARY_PATH", format!("{tools}/usr/lib/x86_64-linux-gnu:{tools}/lib/x86_64-linux-gnu"));
    command.env("QEMU_MODULE_DIR", format!("{tools}/usr/lib/x86_64-linux-gnu/qemu"));
    let mut qemu = Process::start(command.args(flags.split_whitespace()).current_dir(&folder));
    qemu.line();
    let share = Share::start("", &["--vnc", &format!("127.0.0.1:{port}"), "--allow", "control,paste"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    wait_until("the guest", || {
        holder.apply(&[Input::Text { text: ".".into() }]).is_empty() && !read("serial").is_empty()
    });

    let inputs = [Input::Text { text: "Hello, World! ".into() }, Input::Paste { text: "a@b_C {1+1}".into() }];
    assert_eq!(holder.apply(&inputs), "");
    wait_until("the text", || read("serial").ends_with(b"Hello, World! a@b_C {1+1}"));
    // The text cursor blinks, so only some pairs match.
    wait_until("the same picture as QEMU's own", || {
        qemu.write_line("screendump screen.ppm");
        let seen = holder.exact();
        seen.size() == Size::new(720, 400) && read("screen.ppm").ends_with(&seen.view().to_rgb())
    });
}
