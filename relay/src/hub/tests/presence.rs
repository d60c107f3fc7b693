//! A node that is silent, gone or paused.

use framewire_transport::Message;

use super::{
    ms, seconds,
    world::{Screen, World},
};
use crate::{Problem, code};

#[test]
fn a_silent_node_is_stalled_at_6_s_asked_for_a_refresh_at_20_and_ended_at_45() {
    let mut world = World::new(Screen::Still, 1);
    world.join(1);
    world.play(seconds(100));
    assert_eq!(world.statuses(1), [(0, "")], "a still screen is no stall");

    world.is_node_frozen = true;
    world.play(seconds(50));
    assert_eq!(world.statuses(1)[1..], [(106_000, code::NODE_STALLED), (145_000, code::NODE_OFFLINE)]);
    let refreshes: Vec<_> =
        world.node_heard.iter().filter(|(_, heard)| matches!(heard, Message::Refresh { .. })).collect();
    assert_eq!(refreshes, [&(seconds(120), Message::Refresh { monitor: 0 })]);
    assert_eq!(
        world.node_ended.map(|(at, problem)| (at, problem.code().to_owned())),
        Some((seconds(145), code::NODE_STALLED.into()))
    );
}

#[test]
fn a_stall_is_replayed_to_a_joiner_and_ends_with_the_next_heartbeat() {
    let mut world = World::new(Screen::Still, 1);
    world.is_node_frozen = true;
    world.play(ms(21_000));
    world.join(1);
    world.node_says(Message::PointerMove { x: 1, y: 1, visible: true });
    world.is_node_frozen = false;
    world.play(ms(1000));
    world.is_node_frozen = true;
    world.play(seconds(7));
    assert_eq!(world.statuses(1), [(21_000, code::NODE_STALLED), (21_001, ""), (28_000, code::NODE_STALLED)]);
}

#[test]
fn a_joiner_hears_the_latest_error_or_why_it_ended_and_a_watch_outlasts_the_node() {
    let mut world = World::new(Screen::Ticker, 1);
    world.node_says(Message::Problem { problem: Problem::new(code::SOURCE_LOST, "", ""), fatal: false });
    world.join(1);
    world.hub.node_left(&Problem::new(code::SHARE_ENDED, "", ""), world.now);
    world.lanes.clear();
    world.join(2);
    world.play(ms(100));
    world.connect_node();
    world.settle();
    assert_eq!(world.statuses(1), [(0, code::SOURCE_LOST), (0, code::SHARE_ENDED), (100, "")]);
    assert_eq!(world.statuses(2), [(0, code::SHARE_ENDED), (100, "")]);
    assert!(world.is_current(1) && world.is_current(2));
}

#[test]
fn a_pause_stops_the_node_and_its_end_brings_the_picture_back() {
    let mut world = World::new(Screen::Ticker, 1);
    world.join(1);
    world.hub.set_paused(true, world.now);
    world.join(2);
    world.play(seconds(60));
    assert!(world.lanes.is_empty() && world.uploads == 1);
    world.hub.set_paused(false, world.now);
    world.settle();
    assert_eq!(world.statuses(2), [(0, code::PAUSED), (60_000, "")]);
    assert!(world.is_current(1) && world.is_current(2));
}
