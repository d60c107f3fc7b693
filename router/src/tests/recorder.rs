use framewire_protocol::Message;

use super::{
    ms, seconds,
    sim::{Link, Screen, Simulation},
};
use crate::RECORDER;

fn recorded(screen: Screen) -> Simulation {
    let mut sim = Simulation::new(screen, 1);
    sim.record();
    sim.play(seconds(1));
    sim
}

#[test]
fn it_runs_unwatched_and_viewers_are_told_of_it_but_do_not_count_it() {
    let mut sim = recorded(Screen::Ticker);
    assert!(sim.worst_delay(RECORDER, seconds(30)) < ms(50));
    sim.join(1);
    assert!(sim.clients[&1].received.iter().any(|(_, message)| *message == Message::Recording { is_on: true }));
    let mut told = sim.node_inbox.iter().rev().map(|(_, message)| message);
    assert!(matches!(
        told.find(|told| matches!(told, Message::Audience { .. })),
        Some(Message::Audience { viewers: 1, .. })
    ));
}

#[test]
fn it_shares_a_good_viewers_lane_and_its_seek_points_reset_nobody() {
    let mut sim = recorded(Screen::Scroll);
    sim.join(1);
    sim.play(seconds(4));
    for round in 1..5 {
        assert_eq!((sim.lanes.len(), sim.clients[&RECORDER].keyframes), (1, round));
        sim.make_seek_point();
        assert!(sim.worst_delay(1, seconds(1)) < ms(50));
    }
    assert_eq!(sim.clients[&1].keyframes, 1);
}

#[test]
fn a_frozen_recorder_slows_no_lane_and_a_frozen_viewer_stops_no_recording() {
    for (frozen, other, longest) in [(RECORDER, 1, ms(50)), (1, RECORDER, ms(1500))] {
        let mut sim = recorded(Screen::Scroll);
        sim.join(1);
        sim.play(seconds(4));
        sim.freeze(frozen, true);
        let delay = sim.worst_delay(other, seconds(20));
        assert!(delay < longest, "{frozen}: {delay:?}");
        sim.freeze(frozen, false);
        // A viewer has dropped a preset meanwhile, and climbs again.
        sim.play(seconds(40));
        assert!(sim.worst_delay(frozen, seconds(1)) < ms(50), "{frozen}");
    }
}

#[test]
fn a_seek_point_does_not_end_its_wariness_of_a_viewer_that_stalled() {
    let mut sim = recorded(Screen::Scroll);
    sim.join(1);
    sim.play(seconds(4));
    let is_merged = |sim: &Simulation| {
        sim.router.lanes.by_id.values().any(|lane| lane.audience() > 0 && lane.members.contains(&RECORDER))
    };
    assert!(is_merged(&sim));
    sim.freeze(1, true);
    sim.play(ms(1400));
    sim.freeze(1, false);
    sim.play(seconds(1));
    sim.make_seek_point();
    sim.play(seconds(5));
    assert!(!is_merged(&sim));
    sim.play(seconds(60));
    assert!(is_merged(&sim));
}

#[test]
fn a_viewer_on_a_bad_link_neither_lowers_the_recording_nor_suffers_from_it() {
    let delays = |mut sim: Simulation| {
        sim.join_with(1, Link::wan(1_000_000), "native", 7);
        sim.play(seconds(5));
        (sim.worst_delay(1, seconds(20)), sim)
    };
    let ((alone, _), (beside, mut sim)) =
        (delays(Simulation::new(Screen::Scroll, 1)), delays(recorded(Screen::Scroll)));
    assert!(beside < alone * 3 / 2, "{beside:?} against {alone:?}");
    assert!(sim.worst_delay(RECORDER, seconds(20)) < ms(50));
}
