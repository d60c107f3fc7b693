//! The ladder of presets and the caps, on links that change.

use framewire_protocol::{Message, PresetName, code};

use super::{
    ms, seconds,
    sim::{Link, Screen, Simulation},
};
use crate::ViewerLimits;

const SLOW: &str = code::LINK_SLOW;

/// A lone viewer whose acks take so long, from the start.
fn with_acks_taking(milliseconds: u64, preset: &str) -> Simulation {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.join_with(1, Link { one_way: ms(milliseconds / 2), ..Link::INSTANT }, preset, 7);
    sim
}

#[test]
fn acks_that_take_over_1500_ms_for_5_s_cost_one_step_at_a_time() {
    let mut sim = with_acks_taking(1500, "auto");
    sim.play(seconds(120));
    assert_eq!(sim.presets(1), [(0, "native", "")]);

    let mut sim = with_acks_taking(1502, "auto");
    sim.play(seconds(120));
    let presets = sim.presets(1);
    assert_eq!(presets[..2], [(0, "native", ""), (1501 + 5000, "sharp", SLOW)]);
    assert_eq!(presets[2..].iter().map(|told| told.1).collect::<Vec<_>>(), ["smooth", "steady"]);
    assert!(presets.windows(2).all(|pair| pair[1].0 - pair[0].0 > 6500));
}

#[test]
fn a_viewer_that_was_wholly_silent_has_its_preset_back_a_second_later_each_time() {
    let mut sim = with_acks_taking(0, "");
    for _ in 0..3 {
        sim.play(seconds(2));
        sim.freeze(1, true);
        sim.play(seconds(25));
        assert_ne!(sim.presets(1).last().unwrap().1, "native");
        sim.freeze(1, false);
        sim.play(ms(1100));
        assert_eq!(sim.presets(1).last().unwrap().1, "native");
    }
}

#[test]
fn an_outage_of_any_length_costs_no_preset_for_long() {
    for frozen_for in (2000..13_000).step_by(200) {
        let mut sim = with_acks_taking(40, "");
        sim.join(2);
        sim.play(seconds(5));
        sim.freeze(1, true);
        sim.play(ms(frozen_for));
        sim.freeze(1, false);
        sim.play(seconds(4));
        assert_eq!(sim.presets(1).last().unwrap().1, "native", "{frozen_for}");
    }
}

#[test]
fn nor_does_a_long_outage_on_the_heels_of_a_short_one() {
    for (first, gap) in [2000, 4000, 6000].into_iter().flat_map(|first| [100, 500, 900].map(|gap| (first, gap))) {
        let mut sim = with_acks_taking(40, "");
        sim.join(2);
        sim.play(seconds(5));
        for (frozen_for, then) in [(first, gap), (20_000, 4000)] {
            sim.freeze(1, true);
            sim.play(ms(frozen_for));
            sim.freeze(1, false);
            sim.play(ms(then));
        }
        assert_eq!(sim.presets(1).last().unwrap().1, "native", "{first} {gap}");
    }
}

#[test]
fn nor_does_an_outage_that_begins_as_a_trickle() {
    for (silent_for, preset) in [(4999, "sharp"), (5000, "native"), (20_000, "native")] {
        let mut sim = with_acks_taking(0, "");
        sim.play(seconds(5));
        sim.freeze(1, true);
        sim.play(seconds(4));
        sim.send_from_viewer(1, Message::Ack { monitor: 0, count: 0, held: 0, deferred: 0 });
        sim.play(ms(silent_for));
        assert_eq!(sim.presets(1).last().unwrap().1, "sharp");
        sim.freeze(1, false);
        sim.play(seconds(4));
        assert_eq!(sim.presets(1).last().unwrap().1, preset, "{silent_for}");
    }
}

#[test]
fn a_drop_that_began_an_outage_is_no_failed_climb() {
    let mut sim = with_acks_taking(1600, "");
    sim.play(seconds(40));
    sim.client(1).link = Link::INSTANT;
    sim.play(seconds(40));
    assert_eq!(sim.presets(1).last().unwrap().1, "smooth");
    sim.freeze(1, true);
    sim.play(seconds(4));
    sim.send_from_viewer(1, Message::Ack { monitor: 0, count: 0, held: 0, deferred: 0 });
    sim.play(seconds(6));
    sim.freeze(1, false);
    sim.play(seconds(33));
    assert_eq!(sim.presets(1).last().unwrap().1, "sharp");
}

#[test]
fn a_long_update_that_keeps_arriving_is_no_outage() {
    let mut sim = with_acks_taking(0, "");
    sim.play(seconds(5));
    sim.freeze(1, true);
    for _ in 0..10 {
        sim.play(seconds(2));
        sim.send_from_viewer(1, Message::Ack { monitor: 0, count: 0, held: 0, deferred: 0 });
    }
    sim.freeze(1, false);
    sim.play(seconds(20));
    assert_eq!(sim.presets(1).last().unwrap().1, "sharp");
}

#[test]
fn trouble_that_ends_a_millisecond_short_of_5_s_costs_nothing() {
    for (frozen_for, presets) in [(6500, 1), (6501, 3)] {
        let mut sim = Simulation::new(Screen::Still, 1);
        sim.join(1);
        sim.play(ms(2000));
        sim.freeze(1, true);
        sim.send_from_viewer(1, Message::Refresh { monitor: 0 });
        sim.play(ms(frozen_for));
        sim.freeze(1, false);
        sim.play(seconds(20));
        assert_eq!(sim.presets(1).len(), presets, "{frozen_for}");
    }
}

#[test]
fn being_3_frames_further_behind_than_the_round_trip_explains_for_5_s_costs_a_step() {
    for (frames, presets) in [(2, &[(0, "native", "")][..]), (3, &[(0, "native", ""), (5060, "sharp", SLOW)])] {
        let mut sim = Simulation::new(Screen::Ticker, 1);
        for id in 1..=2 {
            sim.join(id);
        }
        // It keeps the pace of the lane, but always so many frames late.
        sim.freeze(2, true);
        for frame in 1..=400 {
            sim.play(ms(20));
            if frame > frames && sim.presets(2).len() == 1 {
                sim.send_from_viewer(2, Message::Ack { monitor: 0, count: 1, held: 1_000_000, deferred: 0 });
            }
            sim.router.tick(sim.now).unwrap();
        }
        assert_eq!((sim.presets(2), sim.presets(1).len()), (presets.into(), 1), "{frames} frames");
    }
}

#[test]
fn after_a_drop_it_climbs_one_step_for_each_30_healthy_seconds() {
    let mut sim = with_acks_taking(1600, "");
    sim.play(seconds(40));
    sim.client(1).link = Link::INSTANT;
    let mut healthy_at = None;
    while sim.presets(1).len() < 7 {
        sim.play(ms(1));
        let viewer = &sim.router.lanes.receivers[&1];
        healthy_at = healthy_at.or(viewer.ladder.next_move_at(PresetName::Native).map(|_| sim.now.as_millis() as u64));
    }
    let at = healthy_at.unwrap();
    assert!((40_000..43_000).contains(&at));
    assert_eq!(
        sim.presets(1)[4..],
        [(at + 30_000, "smooth", SLOW), (at + 60_000, "sharp", SLOW), (at + 90_000, "native", "")]
    );
}

#[test]
fn a_link_between_two_presets_does_not_flap() {
    for seed in 1..=2 {
        let mut sim = Simulation::new(Screen::Pages, seed);
        sim.join_with(1, Link::wan(300_000), "", 7);
        sim.play(seconds(900));
        let climbs: Vec<_> = sim.presets(1).into_iter().filter(|told| told.1 == "native").map(|told| told.0).collect();
        let waits: Vec<_> = climbs.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert!((2..=4).contains(&waits.len()) && waits.windows(2).all(|pair| pair[1] * 2 > pair[0] * 3), "{waits:?}");
    }
}

#[test]
fn a_link_that_falls_to_300_kbit_is_live_again_within_10_s_and_ends_native_and_exact() {
    for (seed, screen) in (1..=6).flat_map(|seed| [(seed, Screen::Film), (seed, Screen::Scroll)]) {
        let mut sim = Simulation::new(screen, seed);
        sim.play(ms(100));
        sim.join_with(1, Link::wan(50_000_000), "", 7);
        sim.play(ms(5000 + 7 * seed));
        assert!(sim.worst_delay(1, seconds(5)) < ms(200), "seed {seed}");

        sim.client(1).link.rate = 300_000;
        sim.play(seconds(10));
        let delays: Vec<_> = (0..15).map(|_| sim.worst_delay(1, seconds(1)).as_millis()).collect();
        assert!(delays.iter().all(|&delay| delay < 1000), "seed {seed}: {delays:?} {:?}", sim.presets(1));

        sim.client(1).link.rate = 50_000_000;
        sim.play(seconds(95));
        sim.send_from_viewer(1, Message::Fence { monitor: 0, id: 1 });
        assert!(sim.worst_delay(1, seconds(1)) < ms(200));
        assert!(sim.presets(1).last().unwrap().1 == "native" && sim.has_exact_fence(1, 1), "seed {seed}");
    }
}

#[test]
fn a_pinned_preset_stays_but_for_a_limit_and_the_viewer_is_told_why() {
    let mut sim = with_acks_taking(2000, "Sharp");
    sim.play(seconds(30));
    for (highest, is_budget) in [(PresetName::Steady, false), (PresetName::Smooth, true), (PresetName::Native, false)] {
        sim.router.set_limits(1, ViewerLimits { highest, is_budget, rate: None }, sim.now);
        sim.send_from_viewer(1, Message::Fence { monitor: 0, id: 1 });
    }
    let told: Vec<_> = sim.presets(1).into_iter().map(|told| (told.1, told.2)).collect();
    assert_eq!(told, [("sharp", ""), ("steady", code::PRESET_LIMITED), ("smooth", code::BUDGET_SPENT), ("sharp", "")]);
    assert_eq!(sim.statuses(1)[1..], [(30_000, code::PRESET_LIMITED), (30_000, code::BUDGET_SPENT)]);
}

#[test]
fn a_cap_is_held_by_skipping_frames_so_the_picture_stays_current() {
    let mut sim = Simulation::new(Screen::Film, 1);
    for id in 1..=2 {
        sim.join(id);
    }
    sim.play(seconds(2));
    sim.router.set_limits(2, ViewerLimits { rate: Some(100_000), ..ViewerLimits::default() }, sim.now);
    sim.play(seconds(5));
    let before = sim.clients[&2].bytes;
    assert!(sim.worst_delay(2, seconds(10)) < ms(100));
    assert!((900_000..1_000_000).contains(&(sim.clients[&2].bytes - before)));
    assert!(sim.is_current(1) && sim.clients[&1].keyframes == 1 && sim.presets(2).len() == 1);
}
