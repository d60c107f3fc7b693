//! Links that lose packets, on which updates travel as datagrams with parity.

use framewire_engine::Size;
use framewire_rig::{LinkConditions, Relay, SceneWindow, Shaper, Share, XServer};
use framewire_scenes::Scene;

use crate::support::{Browser, SIZE, TestViewer, assert_exact, play};

/// Parity repairs most of these losses, and the rest are sent again.
const LOSSY: LinkConditions = LinkConditions { loss: 0.04, ..LinkConditions::at(50_000_000) };

#[test]
fn viewers_end_exact_when_packets_are_lost_on_both_sides_of_the_relay() {
    let film = Scene::film(SIZE, Size::new(501, 301), 50);
    let server = XServer::start(SIZE);
    let window = SceneWindow::open(&server, &film);
    for name in ["chromium", "firefox"] {
        let mut relay = Relay::start(&[]);
        let _browser_path = Shaper::for_browsers(&mut relay, LOSSY);
        let (_node_path, node_link) = Shaper::before(&relay.node_link("desk"), LOSSY);
        let _share = Share::start(&server.display, &["--relay", &node_link]);
        let link = format!("{}&preset=native", relay.token(&["--node", "desk"]));
        let (_viewer_path, viewer_link) = Shaper::before(&link, LOSSY);
        let mut viewer = TestViewer::connect(&viewer_link);
        let browser = Browser::start(name);
        let tab = browser.open(&link);
        // A handshake that loses packets can fall back to WebSocket for a while.
        tab.await_true("view.state.phase === 'live' && view.state.transport === 'WebTransport'");
        viewer.until_matches_server(&server);
        play(&window, &film);
        viewer.until_matches_server(&server);
        assert_exact(&server, || tab.exact());
    }
}
