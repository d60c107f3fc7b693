//! Every kind of X server, and what can happen to one.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::net::{UnixListener, UnixStream},
    thread,
};

use framewire_engine::{Size, Source, ViewerEvent, code};
use framewire_rig::{Host, SceneWindow, Share, XServer, wait_for, wait_until};
use framewire_scenes::Scene;

use crate::support::{Desktop, SIZE, TestViewer, assert_exact, play, snapshot};

fn xvfb(depth: u32, arguments: &[&str]) -> XServer {
    XServer::with(&Host::default(), "Xvfb", &[&["-screen", "0", &format!("{SIZE}x{depth}")], arguments].concat())
}

fn follows_a_scroll(server: &XServer, display: &str) {
    let scene = Scene::scroll(SIZE, framewire_scenes::art::Theme::LIGHT, &[(0, 31); 5]);
    let scene_window = SceneWindow::open(server, &scene);
    let share = Share::start(display, &[]);
    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(server);
    play(&scene_window, &scene);
    client.until_matches_server(server);
    server.move_pointer(123, 45);
    server.run("xdotool", &["mousemove_relative", "2", "3"]);
    client.until(|viewer, _| viewer.pointer() == Some((125, 48)));
}

#[test]
fn a_server_without_an_extension_is_still_followed() {
    for missing in [&["DAMAGE"][..], &["MIT-SHM"]] {
        let server = xvfb(24, &missing.iter().flat_map(|name| ["-extension", name]).collect::<Vec<_>>());
        let extensions = server.run("xdpyinfo", &[]);
        assert!(missing.iter().all(|name| !extensions.contains(name)), "{missing:?} could not be switched off");
        follows_a_scroll(&server, &server.display);
    }
}

#[test]
fn a_fence_finds_pixels_that_were_drawn_without_damage() {
    let folder = tempfile::tempdir().unwrap();
    let server = xvfb(24, &["-fbdir", folder.path().to_str().unwrap()]);
    let share = Share::start(&server.display, &[]);
    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);
    let mut framebuffer = File::options().write(true).open(folder.path().join("Xvfb_screen0")).unwrap();
    framebuffer.seek(SeekFrom::End(-4)).unwrap();
    framebuffer.write_all(&0x12_3456u32.to_le_bytes()).unwrap();
    assert_eq!(client.exact().view().row(SIZE.height - 1).last().unwrap() & 0xFF_FFFF, 0x12_3456);
}

/// Xvfb cannot run without XFIXES or XInput, so a proxy misspells each extension that is asked for.
#[test]
fn a_server_with_no_extension_at_all_is_still_followed() {
    let server = xvfb(24, &[]);
    let number = &server.display[1..];
    let display = format!("unix/:1{number}");
    let real = format!("/tmp/.X11-unix/X{number}");
    let socket = tempfile::TempPath::try_from_path(format!("/tmp/.X11-unix/X1{number}")).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = UnixStream::connect(&real).unwrap();
            let mut replies = server.try_clone().unwrap();
            let mut back = client.try_clone().unwrap();
            thread::spawn(move || std::io::copy(&mut replies, &mut back));
            thread::spawn(move || {
                let mut requests = [0; 4096];
                while let Ok(length @ 1..) = client.read(&mut requests) {
                    for at in 0..length {
                        if ["XFIXES", "DAMAGE", "MIT-SHM", "XInput"]
                            .iter()
                            .any(|name| requests[at..length].starts_with(name.as_bytes()))
                        {
                            requests[at] = b'_';
                        }
                    }
                    _ = server.write_all(&requests[..length]);
                }
            });
        }
    });
    assert_eq!(Source::x11(&display).unwrap().shortcomings().len(), 3);
    follows_a_scroll(&server, &display);
}

#[test]
fn a_server_reached_over_tcp_is_followed() {
    let [host, _] = Host::pair();
    let scene = Scene::switch(SIZE, 0);
    let server = XServer::with(&host, "Xvfb", &["-screen", "0", &format!("{SIZE}x24"), "-listen", "tcp"]);
    let _scene_window = SceneWindow::open(&server, &scene);
    let share = Share::on(&host, &format!("127.0.0.1{}", server.display), &[]);
    let file = share.state.path().join("seen.png");
    let status = host.command(framewire_rig::binary("framewire")).args(["snapshot", &share.link]).arg(&file).status();
    assert!(status.unwrap().success());
    assert_exact(&server, || crate::support::from_png(&std::fs::read(&file).unwrap()));
}

#[test]
fn depths_16_and_30_keep_their_colours() {
    for depth in [16, 30] {
        let server = xvfb(depth, &[]);
        let share = Share::start(&server.display, &[]);
        let _logo = server.launch("xlogo", &["-fg", "#e07020", "-bg", "#2060c0", "-geometry", "333x301+51+27"]);
        let reference = wait_for("the logo", || {
            Some(server.pixels()).filter(|reference| {
                reference.view().row(177)[217] >> 16 > 0xD0 || reference.view().row(60)[100] >> 16 > 0xD0
            })
        });
        let reference = reference.view().to_rgb();
        let seen = snapshot(&share.link).view().to_rgb();
        assert!(
            reference.len() == seen.len() && reference.iter().zip(seen).all(|(a, b)| a.abs_diff(b) <= 1),
            "depth {depth}"
        );
    }
}

#[test]
fn the_pointer_is_sent_separately_from_the_picture() {
    let desktop = Desktop::start();
    let share = Share::start(&desktop.server.display, &[]);
    let mut client = TestViewer::connect(&share.link);
    client.until(|viewer, _| viewer.pointer() == Some((100, 100)) && viewer.pointer_shape().is_some());
    let over_text = client.viewer.pointer_shape().cloned();
    desktop.server.move_pointer(900, 650);
    client.until(|viewer, _| viewer.pointer() == Some((900, 650)) && viewer.pointer_shape() != over_text.as_ref());
    assert_exact(&desktop.server, || client.exact());
}

#[test]
fn a_resized_screen_shows_without_a_reconnect() {
    let server = XServer::start(SIZE);
    let _scene_window = SceneWindow::open(&server, &Scene::switch(SIZE, 0));
    let share = Share::start(&server.display, &[]);
    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);
    server.run("xrandr", &["--output", "screen", "--off", "--fb", "640x481"]);
    client.until(|viewer, event| {
        assert!(!matches!(event, ViewerEvent::Interrupted(_)), "{event:?}");
        viewer.picture().size() == Size::new(640, 481)
    });
    client.until_matches_server(&server);
}

#[test]
fn a_lost_server_is_explained_and_found_again() {
    let server = XServer::start(SIZE);
    let display = server.display.clone();
    let share = Share::start(&server.display, &[]);
    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);
    drop(server);
    client.until_interrupted(code::SOURCE_LOST);
    assert_eq!(share.event("interrupted")["code"], code::SOURCE_LOST);

    let server =
        XServer::on_display(&display, std::process::Command::new("Xvfb").args(["-screen", "0", "800x600x24"])).unwrap();
    let _scene_window = SceneWindow::open(&server, &Scene::switch(Size::new(800, 600), 0));
    client.until_matches_server(&server);
    share.event("resumed");
}

#[test]
fn nothing_is_captured_until_someone_watches_or_long_after() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &[]);
    let is_capturing = || share.process.thread_names().contains(&"fw-monitor".into());
    assert!(!is_capturing());
    snapshot(&share.link);
    assert!(is_capturing());
    wait_until("capture to stop", || !is_capturing());
}
