//! Several viewers of one node.

use std::sync::atomic::{AtomicBool, Ordering};

use framewire_engine::{Size, ViewerEvent, code};
use framewire_rig::{Relay, SceneWindow, Share, XServer};
use framewire_scenes::{Scene, art::Theme, differing_pixels};

use crate::support::{SIZE, TestViewer, assert_exact, play, snapshot};

/// A viewer pinned to `native`. On `auto`, a viewer that waits while the test reads another could be downgraded.
fn pinned(share: &Share) -> TestViewer {
    TestViewer::connect(&format!("{}&preset=native", share.link))
}

#[test]
fn early_late_and_frozen_viewers_all_end_exact() {
    let server = XServer::start(SIZE);
    let scene = Scene::scroll(SIZE, Theme::DARK, &[(0, 19); 130]);
    let scene_window = SceneWindow::open(&server, &scene);
    let share = Share::start(&server.display, &[]);
    let [mut first, mut frozen] = [(); 2].map(|()| pinned(&share));
    first.until_matches_server(&server);
    frozen.until_matches_server(&server);

    // The frozen viewer reads nothing meanwhile, and must not delay the first viewer.
    let follow = |clients: &mut [&mut TestViewer], steps: std::ops::Range<usize>| {
        for step in &scene.steps[steps] {
            scene_window.paint(step, false);
            for client in clients.iter_mut() {
                client.until_matches_server(&server);
            }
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
    let server = XServer::start(SIZE);
    let scene = Scene::drag(SIZE, 120);
    let scene_window = SceneWindow::open(&server, &scene);
    let share = Share::start(&server.display, &["-vv"]);
    let mut clients = vec![pinned(&share)];
    let mut steps = scene.steps.iter().cycle().take(5000);
    let mut follow = |clients: &mut [TestViewer]| {
        scene_window.paint(steps.next().expect("a merge"), false);
        for client in clients.iter_mut() {
            client.until_matches_server(&server);
        }
    };
    for _ in 0..110 {
        follow(&mut clients);
    }
    clients.push(pinned(&share));
    while !share.process.stderr().contains("merged") {
        follow(&mut clients);
    }
    for _ in 0..60 {
        follow(&mut clients);
    }
}

#[test]
fn a_snapshot_of_a_screen_that_never_rests_is_one_exact_moment() {
    let film = Scene::film(SIZE, Size::new(501, 301), 10);
    let server = XServer::start(SIZE);
    let is_done = AtomicBool::new(false);
    let scene_window = SceneWindow::open(&server, &film);
    let share = Share::start(&server.display, &[]);
    let pictures = std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..200 {
                if is_done.load(Ordering::Relaxed) {
                    break;
                }
                play(&scene_window, &film);
            }
        });
        let mut with_video = TestViewer::connect(&share.link);
        for _ in 0..15 {
            with_video.until(|_, event| *event == ViewerEvent::Picture);
        }
        let pictures = [with_video.exact(), snapshot(&share.link)];
        is_done.store(true, Ordering::Relaxed);
        pictures
    });
    for picture in pictures {
        let mut screen = film.pictures[0].clone();
        let is_same_frame = |step: &Vec<_>| {
            film.paint(step, &mut screen);
            differing_pixels(screen.view(), picture.view()) == 0
        };
        assert!(film.steps.iter().any(is_same_frame));
    }
}

#[test]
fn a_node_and_its_viewer_return_after_the_relay_restarts() {
    let server = XServer::start(SIZE);
    let scene = Scene::switch(SIZE, 1);
    let mut relay = Relay::start(&[]);
    let scene_window = SceneWindow::open(&server, &scene);
    let mut share = Share::start(&server.display, &["--relay", &relay.token(&["--role", "node", "--node", "desk"])]);
    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);

    assert!(relay.process.interrupt().success());
    client.until_interrupted(code::RELAY_STOPPING);
    assert_eq!(share.event("interrupted")["code"], code::RELAY_STOPPING);
    play(&scene_window, &scene);
    let _relay = relay.again(&[]);
    assert_exact(&server, || client.exact());

    assert!(share.process.interrupt().success());
    assert_eq!(client.end_code(), code::TOKEN_REVOKED);
}
