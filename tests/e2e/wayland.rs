//! The portal's consent, on Mutter.

use framewire_engine::{Rect, Size, ViewerEvent};
use framewire_rig::{Mutter, Process, Share, binary, wait_until};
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
    // The portal itself rejects the second.
    for damaged in [&b"\xEF\xBB\xBFnot a token\0\r\n"[..], b"not.a.token"] {
        let state = tempfile::tempdir().unwrap();
        std::fs::write(state.path().join("wayland-consent"), damaged).unwrap();
        let share = std::thread::scope(|scope| {
            scope.spawn(|| mutter.answer_dialog(1));
            Share::with(mutter.home.command(binary("framewire")), state, "", &[])
        });
        assert_eq!(snapshot(&share.link).size(), SIZES[1]);
    }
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
