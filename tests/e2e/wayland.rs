//! Consent, and what PipeWire says beside the pixels.

use std::process::Command;

use framewire_capture::{Change, Source, wayland};
use framewire_engine::{Picture, Rect, Size, ViewerEvent};
use framewire_rig::{Mutter, Process, SessionDir, Share, binary, wait_until};
use framewire_scenes::differing_pixels;
use serde_json::Value;

use crate::support::{TestViewer, snapshot};

const SIZES: [Size; 2] = [Size::new(1280, 720), Size::new(800, 600)];

fn await_reason(client: &mut TestViewer, words: &str) {
    client.until(|_, event| matches!(event, ViewerEvent::Interrupted(problem) if problem.message().contains(words)));
}

#[test]
fn consent_is_asked_once_and_again_only_after_it_was_withdrawn() {
    let mutter = Mutter::start(&SIZES);
    let mut share = mutter.share(2);
    // Each token works once.
    for _ in 0..2 {
        share.process.interrupt();
        share = Share::with(mutter.home.command(binary("framewire")), share.state, ":0", &[]);
    }
    assert_eq!(snapshot(&share.link).size(), SIZES[0]);

    let mut client = TestViewer::connect(&share.link);
    client.until(|_, event| *event == ViewerEvent::Picture);
    mutter.end_newest_stream();
    await_reason(&mut client, "stopped on the desktop");
    await_reason(&mut client, "asking for consent");
    mutter.answer_dialog(1);
    client.until(|viewer, _| viewer.monitors().len() == 1);
    assert_eq!(snapshot(&share.link).size(), SIZES[1]);
}

#[test]
fn a_damaged_consent_file_only_means_asking_again() {
    let mutter = Mutter::start(&SIZES);
    let state = tempfile::tempdir().unwrap();
    std::fs::write(state.path().join("wayland-consent"), b"\xEF\xBB\xBFnot a token\r\n").unwrap();
    let share = std::thread::scope(|scope| {
        scope.spawn(|| mutter.answer_dialog(1));
        Share::with(mutter.home.command(binary("framewire")), state, "", &[])
    });
    assert_eq!(snapshot(&share.link).size(), SIZES[1]);
}

#[test]
fn rearranged_monitors_are_followed_without_asking() {
    let mutter = Mutter::start(&SIZES);
    let share = mutter.share(2);
    let mut client = TestViewer::connect(&format!("{}&monitor=all", share.link));
    client.until(|_, event| *event == ViewerEvent::Picture);
    mutter.arrange(&[(0, 0), (100, 720)]);
    client.until(|viewer, event| *event == ViewerEvent::Picture && viewer.picture().size() == Size::new(1280, 1320));
    assert_eq!(client.listed()[1], ("Meta-1".into(), Rect::new(100, 720, 800, 600)));
}

#[test]
fn a_refusal_or_a_missing_portal_is_explained_and_ctrl_c_ends_the_wait() {
    let mut mutter = Mutter::start(&SIZES);
    let start = |mutter: &Mutter| {
        Process::start(mutter.home.command(binary("framewire")).args(["share", "--json", "--listen", "127.0.0.1:0"]))
    };
    let error_text =
        |share: Process| serde_json::from_str::<Value>(&share.line()).unwrap()["message"].as_str().unwrap().to_owned();
    let share = start(&mutter);
    mutter.answer_dialog(0);
    assert!(error_text(share).contains("refused"));

    let mut share = start(&mutter);
    wait_until("the reminder", || share.stderr().contains("Waiting for consent"));
    assert!(share.interrupt().success());

    mutter.portals.clear();
    assert!(error_text(start(&mutter)).contains("portal"));
}

#[test]
fn pipewires_damage_is_handed_on_unless_a_frame_was_missed() {
    const SIZE: Size = Size::new(333, 201);
    let (home, _bus) = SessionDir::start();
    let _pipewire = home.pipewire();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/rig/c/producer.c");
    let script = r#"cc -Wall -Wextra -Werror -o "$0" "$1" $(pkg-config --cflags --libs libpipewire-0.3 | sed 's/-I/-isystem /g')"#;
    assert!(Command::new("sh").args(["-c", script]).arg(home.path("producer")).arg(source).status().unwrap().success());
    let mut producer = Process::start(&mut home.command(home.path("producer")));
    let offer =
        wayland::StreamInfo { node: producer.line().parse().unwrap(), name: "test".into(), origin: None, extent: None };
    let source = wayland::start_on_nodes(home.path("pipewire-0"), vec![offer]).unwrap();
    let Ok(Some(Change::Monitors(monitors))) = source.observe().unwrap().next() else { panic!("no monitor") };
    let mut capture = source.capture(&monitors[0]).unwrap();
    let mut reference = Picture::new(SIZE);
    capture.grab(&mut Vec::new()).unwrap();

    let mut colour = 0x10_2030;
    let mut send = |rect @ Rect { x, y, width, height }: Rect, step: u32| {
        let mut damage = Vec::new();
        colour += 1;
        reference.fill(rect, colour);
        producer.write_line(&format!("{x} {y} {width} {height} {colour} {step}"));
        wait_until("the frame", || {
            capture.grab(&mut damage).unwrap();
            differing_pixels(capture.picture(), reference.view()) == 0
        });
        damage
    };
    // A frame that restarts the stream is damaged all over, and may come at any time.
    let rect = Rect::new(300, 190, 33, 11);
    wait_until("the damage alone", || send(rect, 1) == [rect]);
    assert_eq!(send(rect, 2).last(), Some(&SIZE.rect()));
}
