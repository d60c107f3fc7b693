//! Several viewers of one node.

use std::sync::atomic::{AtomicBool, Ordering};

use framewire_engine::{Size, ViewerEvent, code};
use framewire_rig::{Relay, Share, Stage, XServer};
use framewire_scenes::{Scene, art::Theme, differing_pixels};

use crate::support::{SIZE, Watcher, assert_exact, play, snapshot};

/// On `auto`, one that waits while the test attends to another could rightly be given a smaller picture.
fn pinned(share: &Share) -> Watcher {
    Watcher::connect(&format!("{}&preset=native", share.link))
}

#[test]
fn early_late_and_frozen_viewers_all_end_exact() {
    let (server, scene) = (XServer::start(SIZE), Scene::scroll(SIZE, Theme::DARK, &[(0, 19); 130]));
    let (stage, share) = (Stage::open(&server, &scene), Share::start(&server.display, &[]));
    let [mut first, mut frozen] = [(); 2].map(|()| pinned(&share));
    first.until_equal(&server);
    frozen.until_equal(&server);

    // The frozen one takes nothing meanwhile, and the first must not have to wait for it.
    let follow = |watchers: &mut [&mut Watcher], steps: std::ops::Range<usize>| {
        for step in &scene.steps[steps] {
            stage.paint(step, false);
            watchers.iter_mut().for_each(|watcher| watcher.until_equal(&server));
        }
    };
    follow(&mut [&mut first], 0..5);
    let mut by_replay = pinned(&share);
    follow(&mut [&mut first, &mut by_replay], 5..120);
    let mut by_catching_up = pinned(&share);
    follow(&mut [&mut first, &mut by_replay, &mut by_catching_up, &mut frozen], 120..130);
}

#[test]
fn viewers_stay_exact_when_their_lanes_merge() {
    let (server, scene) = (XServer::start(SIZE), Scene::drag(SIZE, 120));
    let (stage, share) = (Stage::open(&server, &scene), Share::start(&server.display, &["-vv"]));
    let mut watchers = vec![pinned(&share)];
    let mut steps = scene.steps.iter().cycle().take(5000);
    let mut follow = |watchers: &mut [Watcher]| {
        stage.paint(steps.next().expect("a merge"), false);
        watchers.iter_mut().for_each(|watcher| watcher.until_equal(&server));
    };
    (0..110).for_each(|_| follow(&mut watchers));
    watchers.push(pinned(&share));
    while !share.process.stderr().contains("merged") {
        follow(&mut watchers);
    }
    (0..60).for_each(|_| follow(&mut watchers));
}

#[test]
fn a_snapshot_of_a_screen_that_never_rests_is_one_exact_moment() {
    let film = Scene::film(SIZE, Size::new(501, 301), 10);
    let (server, is_done) = (XServer::start(SIZE), AtomicBool::new(false));
    let (stage, share) = (Stage::open(&server, &film), Share::start(&server.display, &[]));
    let moments = std::thread::scope(|scope| {
        scope.spawn(|| (0..200).take_while(|_| !is_done.load(Ordering::Relaxed)).for_each(|_| play(&stage, &film)));
        let mut with_video = Watcher::connect(&share.link);
        (0..15).for_each(|_| _ = with_video.until(|_, event| *event == ViewerEvent::Picture));
        let moments = [with_video.exact(), snapshot(&share.link)];
        is_done.store(true, Ordering::Relaxed);
        moments
    });
    for moment in moments {
        let mut screen = film.pictures[0].clone();
        let is_moment = |step: &Vec<_>| {
            film.paint(step, &mut screen);
            differing_pixels(screen.view(), moment.view()) == 0
        };
        assert!(film.steps.iter().any(is_moment));
    }
}

#[test]
fn a_node_and_its_viewer_return_after_the_relay_restarts() {
    let (server, scene, mut relay) = (XServer::start(SIZE), Scene::switch(SIZE, 1), Relay::start(&[]));
    let stage = Stage::open(&server, &scene);
    let mut share = Share::start(&server.display, &["--relay", &relay.token(&["--role", "node", "--node", "desk"])]);
    let mut watcher = Watcher::connect(&share.link);
    watcher.until_equal(&server);

    assert!(relay.process.interrupt().success());
    watcher.until_interrupted(code::RELAY_STOPPING);
    assert_eq!(share.event("interrupted")["code"], code::RELAY_STOPPING);
    play(&stage, &scene);
    let _relay = relay.again(&[]);
    assert_exact(&server, || watcher.exact());

    assert!(share.process.interrupt().success());
    assert_eq!(watcher.ending(), code::TOKEN_REVOKED);
}
