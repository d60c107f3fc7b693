//! Sharing lanes, catching up and merging.

use framewire_protocol::{Message, Update, code};

use super::{
    ms, seconds,
    sim::{Link, Screen, Simulation},
};
use crate::lanes::{IDLE_LANE_TIMEOUT, MAX_SIDE_LANES, MERGE_DELAY};

#[test]
fn viewers_with_the_same_key_share_one_upload_and_one_credit() {
    let traffic = [1, 200].map(|viewers| {
        let mut sim = Simulation::new(Screen::Ticker, 1);
        for id in 1..=viewers {
            sim.join(id);
        }
        sim.node_inbox.clear();
        sim.play(ms(1000));
        assert!(sim.lanes.len() == 1 && (1..=viewers).all(|id| sim.is_current(id)));
        (sim.uploads, sim.node_inbox.len())
    });
    assert_eq!(traffic[0], traffic[1]);
    assert_eq!(traffic[0].0, 51);
}

#[test]
fn each_preset_and_set_of_codecs_has_a_lane_until_they_are_too_many() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    let keys = ["native", "sharp", "smooth", "steady"]
        .into_iter()
        .flat_map(|preset| (0..16).map(move |codecs| (preset, codecs)));
    for ((preset, codecs), id) in keys.zip(1..) {
        sim.join_with(id, Link::INSTANT, preset, codecs);
    }
    assert!(sim.lanes.len() == 11 && (1..=64).all(|id| sim.is_current(id)));
}

#[test]
fn a_lone_viewer_that_stops_acking_stops_the_node_and_then_gets_only_the_newest() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.join_with(1, Link::INSTANT, "native", 7);
    sim.freeze(1, true);
    sim.play(seconds(60));
    assert!(sim.uploads <= 4, "{}", sim.uploads);
    sim.freeze(1, false);
    assert!(sim.is_current(1) && sim.uploads <= 5 && sim.clients[&1].keyframes == 1);
}

#[test]
fn an_early_joiner_replays_and_a_late_one_catches_up_and_merges_without_a_keyframe_for_the_others() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.join(1);
    sim.play(ms(400));
    sim.join(2);
    assert!(sim.is_current(2) && sim.lanes.len() == 1);
    sim.play(ms(3000));
    sim.join(3);
    sim.join(4);
    assert!(sim.is_current(3) && sim.is_current(4) && sim.lanes.len() == 2);
    sim.play(MERGE_DELAY - ms(1));
    assert_eq!(sim.lanes.len(), 2);
    sim.play(ms(1001));
    assert_eq!(sim.lanes.len(), 1);
    sim.play(ms(2000));
    assert!((1..=4).all(|id| sim.is_current(id) && sim.clients[&id].keyframes == 1));
}

#[test]
fn a_frozen_viewer_holds_up_nobody_and_keeps_nothing_waiting() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    for id in 1..=2 {
        sim.join(id);
    }
    sim.freeze(2, true);
    assert_eq!(sim.worst_delay(1, seconds(4)), ms(0));
    assert!(sim.router.lanes.receivers[&2].watches[&0].backlog.is_empty() && sim.lanes.len() == 1);
    sim.freeze(2, false);
    assert!(sim.is_current(2) && sim.clients[&1].keyframes == 1);
}

#[test]
fn a_stream_of_joiners_keeps_to_a_few_lanes_and_leaves_the_main_one_alone_until_it_ends() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    for id in 1..40 {
        sim.join(id);
        sim.play(ms(1000));
        assert!(sim.lanes.len() <= 3 && (1..=id).all(|id| sim.is_current(id)));
    }
    let merges = |sim: &Simulation| {
        sim.node_inbox.iter().filter(|(_, received)| matches!(received, Message::Merge { into: 1, .. })).count()
    };
    assert_eq!(merges(&sim), 0);
    sim.play(MERGE_DELAY + ms(1000));
    assert!(sim.lanes.len() == 1 && merges(&sim) <= 2 && sim.clients.values().all(|client| client.keyframes == 1));
}

#[test]
fn viewers_on_every_kind_of_link_cost_a_fast_one_nothing_and_all_stay_live() {
    for (seed, screen) in [(1, Screen::Film), (2, Screen::Scroll), (3, Screen::Film), (4, Screen::Scroll)] {
        let mut sim = Simulation::new(screen, seed);
        let mut rng = fastrand::Rng::with_seed(seed);
        sim.join(1);
        for id in 2..20 {
            sim.join_with(id, Link::wan((200_000.0 * 100f64.powf(rng.f64())) as u64), "", 7);
            // A merge sends a frame out of turn, which puts off the next by a part of its period.
            assert!(sim.worst_delay(1, ms(rng.u64(1..3000))) < ms(20));
            assert!(sim.lanes.len() <= 8 + MAX_SIDE_LANES, "seed {seed}: {} lanes", sim.lanes.len());
        }
        assert!(sim.worst_delay(1, seconds(40)) < ms(20));
        assert_eq!((sim.clients[&1].keyframes, sim.presets(1).len()), (1, 1));
        for _ in 0..1200 {
            sim.play(ms(100));
            assert!((2..20).all(|id| sim.delay(id) < seconds(3)), "seed {seed}, at {:?}", sim.now);
        }
        for (&id, client) in &sim.clients {
            assert!(client.keyframes <= 9 && sim.presets(id).len() <= 5, "seed {seed}: {:?}", sim.presets(id));
        }
    }
}

#[test]
fn a_viewer_whose_link_recovers_leaves_its_slow_company() {
    let mut sim = Simulation::new(Screen::Film, 1);
    sim.join(1);
    for id in 2..=3 {
        sim.join_with(id, Link::wan(500_000), "native", 7);
    }
    sim.play(seconds(40));
    let lanes = |sim: &Simulation| [1, 2, 3].map(|id| sim.router.lanes.receivers[&id].watches[&0].lane);
    assert!(lanes(&sim)[1] == lanes(&sim)[2] && sim.lanes.len() == 2);
    sim.client(3).link = Link::INSTANT;
    sim.play(seconds(80));
    assert!(lanes(&sim)[0] == lanes(&sim)[2] && sim.lanes.len() == 2 && sim.clients[&1].keyframes == 1);
}

#[test]
fn an_unwatched_lane_sends_nothing_serves_a_reload_and_closes_after_15_s() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.join(1);
    sim.send_from_viewer(1, Message::Unwatch { monitor: 0 });
    sim.play(IDLE_LANE_TIMEOUT - ms(20));
    assert_eq!((sim.lanes.len(), sim.uploads), (1, 1));
    sim.join(2);
    assert!(sim.is_current(2) && sim.uploads == 2);
    sim.play(ms(333));
    sim.router.viewer_left(2, framewire_protocol::ControlEnd::Disconnected, sim.now);
    sim.play(seconds(15) - ms(1));
    assert_eq!(sim.lanes.len(), 1);
    sim.play(ms(1));
    assert!(sim.lanes.is_empty());
}

#[test]
fn a_fence_is_answered_to_its_asker_after_the_current_picture_even_across_a_change_of_lane() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    for id in 1..=2 {
        sim.join(id);
    }
    sim.freeze(2, true);
    sim.play(ms(200));
    sim.send_from_viewer(2, Message::Fence { monitor: 0, id: 9 });
    sim.play(ms(2000));
    assert!(!sim.has_exact_fence(2, 9));
    sim.freeze(2, false);
    assert!(sim.has_exact_fence(2, 9) && sim.is_current(2) && !sim.has_exact_fence(1, 9));
}

#[test]
fn a_viewer_gets_30_refreshes_a_minute_and_the_others_none() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    for id in 1..=2 {
        sim.join(id);
    }
    let refresh_after = |sim: &mut Simulation, time| {
        sim.play(time);
        sim.send_from_viewer(2, Message::Refresh { monitor: 0 });
    };
    for _ in 0..30 {
        refresh_after(&mut sim, ms(1000));
    }
    refresh_after(&mut sim, ms(30_999));
    assert_eq!((sim.clients[&2].keyframes, &sim.statuses(2)[1..]), (31, &[(60_999, code::RATE_LIMITED)][..]));
    refresh_after(&mut sim, ms(1));
    assert_eq!([1, 2].map(|id| sim.clients[&id].keyframes), [1, 32]);
    assert_eq!(sim.node_inbox.iter().filter(|(_, received)| matches!(received, Message::Refresh { .. })).count(), 31);
}

#[test]
fn a_viewer_that_asks_without_end_costs_the_node_little_and_is_still_answered() {
    let count =
        |sim: &Simulation, name: &str| sim.node_inbox.iter().filter(|(_, received)| received.name() == name).count();
    // Only a fence that forces a large update has to wait for the sake of the others.
    let [_, mut sim] = [(100_000, 6..=6), (0, 1000..=2001)].map(|(fence_bytes, passed_on)| {
        let mut sim = Simulation::new(Screen::Ticker, 1);
        sim.fence_bytes = fence_bytes;
        for id in 1..=2 {
            sim.join(id);
        }
        for id in 1..=10_000 {
            sim.send_from_viewer(2, Message::Fence { monitor: 0, id });
            sim.play(ms(1));
        }
        sim.play(seconds(2));
        assert!(passed_on.contains(&count(&sim, "LaneFence")) && sim.has_exact_fence(2, 10_000));
        sim
    });
    for codecs in 0..10_000 {
        sim.send_from_viewer(2, Message::Watch { monitor: 0, preset: String::new(), codecs });
        sim.play(ms(1));
    }
    sim.play(seconds(5));
    assert!(count(&sim, "OpenLane") <= 21 && sim.is_current(2) && sim.clients[&1].keyframes == 1);
}

#[test]
fn each_part_of_a_long_update_is_answered() {
    let mut sim = Simulation::new(Screen::Still, 1);
    let update =
        Update { lane: 1, monitor: 0, flags: Update::KEY, age: 0, data: vec![0; 3 * Update::MAX_PART_LENGTH].into() };
    for part in update.into_parts() {
        sim.send_from_node(part);
    }
    let counts = sim
        .router
        .drain_messages()
        .filter_map(|(_, sent)| if let Message::Ack { count, .. } = sent { Some(count) } else { None });
    assert_eq!(counts.collect::<Vec<_>>(), [0, 0, 1]);
}

#[test]
fn an_update_that_never_ends_is_refused() {
    for data in [vec![0; 500_000].into(), Default::default()] {
        let mut sim = Simulation::new(Screen::Still, 1);
        sim.join(1);
        let update = Update { lane: 1, monitor: 0, flags: Update::MORE, age: 0, data };
        let mut send = || sim.router.on_node_message(Message::Update { update: update.clone() }, ms(9)).err();
        assert_eq!((0..3000).find_map(|_| send()).unwrap().code(), code::PROTOCOL_VIOLATION);
    }
}
