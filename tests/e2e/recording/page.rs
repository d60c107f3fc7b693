//! The player, in real Chromium.

use std::{process::Command, time::Duration};

use framewire_engine::{Input, Recording};
use framewire_recording::Reader;
use framewire_rig::{SceneWindow, Share, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels, psnr};
use serde_json::json;

use super::{Checkpoint, RecordedShare};
use crate::support::{Browser, SIZE, Tab, TestViewer, play};

impl Tab<'_> {
    /// The player's position in milliseconds, once no seek is under way.
    fn position(&self) -> f64 {
        wait_until("a seek to end", || self.evaluate("view.isSeeking") == false);
        self.evaluate("view.position").as_f64().unwrap()
    }

    fn slide_to(&self, at: Duration) {
        self.evaluate(&format!("slider.value = {}; slider.dispatchEvent(new Event('input'))", at.as_secs_f64()));
        self.position();
    }
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn the_player_seeks_exactly_and_shows_the_terminal_and_the_holder() {
    let server = XServer::start(SIZE);
    let label = "<img src=x> & co";
    let mut recorded =
        RecordedShare::start(&server, &["--allow", "control,terminal", "--watch-scope", "terminal", "--label", label]);
    let mut checkpoints = Vec::new();
    let outline = || Reader::open(&recorded.file, "").unwrap().outline().unwrap();
    for name in ["typing", "film", "drag", "scroll"].into_iter().cycle() {
        let scene = Scene::named(name, SIZE).unwrap();
        let scene_window = SceneWindow::open(&server, &scene);
        play(&scene_window, &Scene { steps: scene.steps[..40].into(), ..scene });
        checkpoints.push(Checkpoint::in_file(&recorded.file, &server));
        if checkpoints.len() >= 4 && outline().seek_points.len() >= 2 && checkpoints.last().unwrap().at.as_secs() > 12 {
            break;
        }
    }
    let mut agent = TestViewer::holding(&format!("{}&name=bot", recorded.share.link_for("agent")));
    let keys = "stty -echo; echo sh$((1+1))own\n";
    assert_eq!(agent.apply(&[Input::TerminalKeys { bytes: keys.into() }]), "");
    let holds = |words: &str| {
        std::fs::read(&recorded.file).unwrap().windows(words.len()).any(|bytes| bytes == words.as_bytes())
    };
    wait_until("the terminal's output", || holds("sh2own"));
    let driven = Recording::open(&recorded.file, None).unwrap().duration();
    agent.apply(&[Input::TerminalKeys { bytes: "unseen=1; echo a$((2+2))fter\n".into() }]);
    wait_until("the terminal's output", || holds("a4fter"));
    assert!(!holds("unseen"));
    agent.close();

    let browser = Browser::start("chromium");
    let live = browser.open(&recorded.share.link);
    wait_until("the badge", || live.evaluate("!document.getElementById('recorded').hidden") == true);
    assert_eq!(live.evaluate("document.getElementById('replay').hidden"), true);
    let refused = browser.open(&recorded.share.link.replace("/n/", "/r/"));
    wait_until("a refusal", || refused.evaluate("view.moment.view.problem?.code") == "not_allowed");

    let tab = browser.open(recorded.share.link_for("replay"));
    tab.await_text("recordings", label);
    wait_until("the recording", || tab.evaluate("view.moment.view.phase") == "live");
    for index in [2, 0, 3, 1, 2, checkpoints.len() - 1, 0] {
        tab.slide_to(checkpoints[index].at);
        assert_eq!(differing_pixels(tab.canvas().view(), checkpoints[index].pixels.view()), 0, "{index}");
    }
    tab.slide_to(Duration::from_secs(1));
    tab.evaluate("slider.focus()");
    for (key, step) in [("ArrowRight", 1000.0), ("PageUp", 10_000.0), ("ArrowLeft", -1000.0), ("PageDown", -10_000.0)] {
        let before = tab.position();
        tab.press(key);
        assert_eq!(tab.position(), before + step);
    }
    tab.slide_to(driven);
    tab.await_text("terminal", "sh2own");
    tab.await_text("holder", "bot");
    for is_hidden in [true, false] {
        tab.press("c");
        assert_eq!(tab.evaluate("document.getElementById('terminal').hidden"), is_hidden);
    }
    assert_eq!(
        tab.evaluate("['activity', 'agent', 'person'].map((mark) => document.getElementById('key-' + mark).hidden)"),
        json!([false, false, true])
    );
    assert_eq!(tab.tell("axe"), json!([]));

    // After a click, the keys still belong to the player.
    for id in ["skip", "skip", "terminal"] {
        tab.click(id, 1);
        tab.press("Home");
        tab.press("Space");
        assert_eq!(tab.evaluate("view.settings.isPlaying && view.position < 5000"), true, "{id}");
        tab.press("Space");
    }
    tab.click_on("recordings.querySelector('a')");
    tab.await_true("view.settings.isPlaying");
    tab.press("Space");
    assert_eq!(tab.evaluate("view.settings.isPlaying"), false);
    tab.press("f");
    tab.await_true("document.fullscreenElement?.contains(bar) && bar.offsetHeight > 0");
    tab.press("f");
    tab.await_true("!document.fullscreenElement");

    tab.slide_to(Duration::from_millis(7250));
    tab.devtools(
        "Browser.grantPermissions",
        json!({ "permissions": ["clipboardSanitizedWrite", "clipboardReadWrite"] }),
    );
    tab.press("l");
    tab.await_text("copied", "Link copied");
    let id = recorded.file.file_stem().unwrap().to_str().unwrap();
    let copied = tab.evaluate("navigator.clipboard.readText()");
    assert_eq!(copied, format!("{}&recording={id}&at=7.25", recorded.share.link_for("replay")));
    tab.reload();
    tab.await_true("view.position === 7250");
    tab.evaluate("location.hash += '&at=0:09'");
    tab.await_true("view.position === 9000");

    tab.press("Home");
    tab.evaluate("speed.value = 16; speed.dispatchEvent(new Event('change'))");
    tab.press("s");
    tab.press("Space");
    wait_until("it to play to its end", || tab.position() >= driven.as_millis() as f64);
    tab.press("Space");
    recorded.share.process.interrupt();

    // The same file, now finished.
    let flags = [
        "--record",
        recorded.folder.path().to_str().unwrap(),
        "--watch-scope",
        "history,terminal",
        "--allow",
        "terminal",
    ];
    let share = Share::with(Command::new(binary("framewire")), recorded.share.state, &server.display, &flags);
    let tab = browser.open(share.link_for("replay"));
    tab.await_text("recordings", label);
    tab.evaluate("[...document.querySelectorAll('#recordings a')].pop().click()");
    tab.await_text("status", label);
    wait_until("the picked one to play", || tab.position() > 1500.0);
    tab.press("End");
    tab.await_true("!view.isSeeking && view.position === view.duration");
    assert_eq!(tab.evaluate("view.moment.hasTerminal && !terminal.hidden"), true);

    // With its second seek point damaged.
    let mut bytes = std::fs::read(&recorded.file).unwrap();
    let point = outline().seek_points[1];
    bytes[point.offset as usize + 22] ^= 1;
    std::fs::write(&recorded.file, bytes).unwrap();
    let [mut played, mut sought] = [(); 2].map(|()| Recording::open(&recorded.file, None).unwrap());
    let at = Duration::from_millis(point.at.into());
    while played.position() < at {
        played.seek(at.min(played.position() + Duration::from_millis(100))).unwrap();
    }
    sought.seek(at).unwrap();
    assert_eq!(sought.gap().unwrap().code(), "recording_damaged");
    assert_eq!(differing_pixels(sought.picture(), played.picture()), 0);
    let tab = browser.open(&format!("{}&recording={id}&at={}", share.link_for("replay"), at.as_secs_f64() + 0.01));
    wait_until("the gap", || tab.evaluate("view.moment.view.problem?.code") == "recording_damaged");
    assert!(psnr(tab.canvas().view(), sought.picture()) > 30.0);
}
