use framewire_transport::Message;

use super::{
    ms, seconds,
    world::{Link, Screen, World},
};
use crate::hub::RECORDER;

fn recorded(screen: Screen) -> World {
    let mut world = World::new(screen, 1);
    world.record();
    world.play(seconds(1));
    world
}

#[test]
fn it_runs_unwatched_and_viewers_are_told_of_it_but_do_not_count_it() {
    let mut world = recorded(Screen::Ticker);
    assert!(world.worst_delay(RECORDER, seconds(30)) < ms(50));
    world.join(1);
    assert!(world.clients[&1].heard.iter().any(|(_, message)| *message == Message::Recording { is_on: true }));
    let mut told = world.node_heard.iter().rev().map(|(_, message)| message);
    assert!(matches!(
        told.find(|told| matches!(told, Message::Audience { .. })),
        Some(Message::Audience { viewers: 1, .. })
    ));
}

#[test]
fn it_shares_a_good_viewers_lane_and_its_seek_points_reset_nobody() {
    let mut world = recorded(Screen::Scroll);
    world.join(1);
    world.play(seconds(4));
    for round in 1..5 {
        assert_eq!((world.lanes.len(), world.clients[&RECORDER].keyframes), (1, round));
        world.make_seek_point();
        assert!(world.worst_delay(1, seconds(1)) < ms(50));
    }
    assert_eq!(world.clients[&1].keyframes, 1);
}

#[test]
fn a_frozen_recorder_slows_no_lane_and_a_frozen_viewer_stops_no_recording() {
    for (frozen, other, longest) in [(RECORDER, 1, ms(50)), (1, RECORDER, ms(1500))] {
        let mut world = recorded(Screen::Scroll);
        world.join(1);
        world.play(seconds(4));
        world.freeze(frozen, true);
        let delay = world.worst_delay(other, seconds(20));
        assert!(delay < longest, "{frozen}: {delay:?}");
        world.freeze(frozen, false);
        // A viewer has dropped a preset meanwhile, and climbs again.
        world.play(seconds(40));
        assert!(world.worst_delay(frozen, seconds(1)) < ms(50), "{frozen}");
    }
}

#[test]
fn a_seek_point_does_not_end_its_wariness_of_a_viewer_that_stalled() {
    let mut world = recorded(Screen::Scroll);
    world.join(1);
    world.play(seconds(4));
    let is_merged =
        |world: &World| world.hub.lanes.values().any(|lane| lane.audience() > 0 && lane.members.contains(&RECORDER));
    assert!(is_merged(&world));
    world.freeze(1, true);
    world.play(ms(1400));
    world.freeze(1, false);
    world.play(seconds(1));
    world.make_seek_point();
    world.play(seconds(5));
    assert!(!is_merged(&world));
    world.play(seconds(60));
    assert!(is_merged(&world));
}

#[test]
fn a_viewer_on_a_bad_link_neither_lowers_the_recording_nor_suffers_from_it() {
    let delays = |mut world: World| {
        world.join_with(1, Link::wan(1_000_000), "native", 7);
        world.play(seconds(5));
        (world.worst_delay(1, seconds(20)), world)
    };
    let ((alone, _), (beside, mut world)) = (delays(World::new(Screen::Scroll, 1)), delays(recorded(Screen::Scroll)));
    assert!(beside < alone * 3 / 2, "{beside:?} against {alone:?}");
    assert!(world.worst_delay(RECORDER, seconds(20)) < ms(50));
}
