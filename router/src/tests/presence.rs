//! A node that is silent, gone or paused.

use framewire_protocol::{Message, Participant, Preset, PresetName, Problem, Role, code};

use super::{
    ms, seconds,
    sim::{Screen, Simulation},
};
use crate::{Access, Router, ViewerLimits};

#[test]
fn an_admission_holds_for_one_link_and_one_share() {
    let now = seconds(0);
    let mut router =
        Router::new("desk", PresetName::ALL.map(Preset::standard), Problem::new(code::NODE_OFFLINE, "", ""));
    router.node_joined(now);
    let is_let_in = |router: &mut Router, id, link: &str| {
        let mut access = Access::unlimited();
        access.details.is_waiting = true;
        access.details.link = link.into();
        router.viewer_joined(Participant::new(id, "Ada".into(), Role::Viewer), access, ViewerLimits::default(), now);
        router.on_viewer_message(id, Message::Session { key: "key".into() }, now).unwrap();
        router.viewers.get(id).is_some()
    };
    assert!(!is_let_in(&mut router, 1, "watch"));
    router.on_node_message(Message::Admit { viewer: 1 }, now).unwrap();
    assert!(is_let_in(&mut router, 2, "watch"));
    assert!(!is_let_in(&mut router, 3, "control"));
    router.set_link(2, "replaced");
    assert!(is_let_in(&mut router, 4, "replaced"));
    router.node_left(&Problem::new(code::SHARE_ENDED, "", ""), now);
    router.node_joined(now);
    assert!(!is_let_in(&mut router, 5, "replaced"));
}

#[test]
fn a_silent_node_is_stalled_at_6_s_asked_for_a_refresh_at_20_and_ended_at_45() {
    let mut sim = Simulation::new(Screen::Still, 1);
    sim.join(1);
    sim.play(seconds(100));
    assert_eq!(sim.statuses(1), [(0, "")], "a still screen is no stall");

    sim.is_node_frozen = true;
    sim.play(seconds(50));
    assert_eq!(sim.statuses(1)[1..], [(106_000, code::NODE_STALLED), (145_000, code::NODE_OFFLINE)]);
    let refreshes: Vec<_> =
        sim.node_inbox.iter().filter(|(_, received)| matches!(received, Message::Refresh { .. })).collect();
    assert_eq!(refreshes, [&(seconds(120), Message::Refresh { monitor: 0 })]);
    assert_eq!(
        sim.node_ended.map(|(at, problem)| (at, problem.code().to_owned())),
        Some((seconds(145), code::NODE_STALLED.into()))
    );
}

#[test]
fn a_stall_is_replayed_to_a_joiner_and_ends_with_the_next_heartbeat() {
    let mut sim = Simulation::new(Screen::Still, 1);
    sim.is_node_frozen = true;
    sim.play(ms(21_000));
    sim.join(1);
    sim.send_from_node(Message::PointerMove { x: 1, y: 1, visible: true });
    sim.is_node_frozen = false;
    sim.play(ms(1000));
    sim.is_node_frozen = true;
    sim.play(seconds(7));
    assert_eq!(sim.statuses(1), [(21_000, code::NODE_STALLED), (21_001, ""), (28_000, code::NODE_STALLED)]);
}

#[test]
fn a_joiner_hears_the_latest_error_or_why_it_ended_and_a_watch_outlasts_the_node() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.send_from_node(Message::Problem { problem: Problem::new(code::SOURCE_LOST, "", ""), fatal: false });
    sim.join(1);
    sim.router.node_left(&Problem::new(code::SHARE_ENDED, "", ""), sim.now);
    sim.lanes.clear();
    sim.join(2);
    sim.play(ms(100));
    sim.connect_node();
    sim.settle();
    assert_eq!(sim.statuses(1), [(0, code::SOURCE_LOST), (0, code::SHARE_ENDED), (100, "")]);
    assert_eq!(sim.statuses(2), [(0, code::SHARE_ENDED), (100, "")]);
    assert!(sim.is_current(1) && sim.is_current(2));
}

#[test]
fn a_pause_stops_the_node_and_its_end_brings_the_picture_back() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.join(1);
    sim.router.set_paused(true, sim.now);
    sim.join(2);
    sim.play(seconds(60));
    assert!(sim.lanes.is_empty() && sim.uploads == 1);
    sim.router.set_paused(false, sim.now);
    sim.settle();
    assert_eq!(sim.statuses(2), [(0, code::PAUSED), (60_000, "")]);
    assert!(sim.is_current(1) && sim.is_current(2));
}
