//! Sharing lanes, catching up and merging.

use framewire_transport::{Message, Update};

use super::{
    ms, seconds,
    world::{Link, Screen, World},
};
use crate::{
    code,
    hub::{
        merging::{LINGER, SETTLING},
        placement::MOST_SIDE_LANES,
    },
};

#[test]
fn viewers_with_the_same_wish_share_one_upload_and_one_credit() {
    let traffic = [1, 200].map(|viewers| {
        let mut world = World::new(Screen::Ticker, 1);
        (1..=viewers).for_each(|id| world.join(id));
        world.node_heard.clear();
        world.play(ms(1000));
        assert!(world.lanes.len() == 1 && (1..=viewers).all(|id| world.is_current(id)));
        (world.uploads, world.node_heard.len())
    });
    assert_eq!(traffic[0], traffic[1]);
    assert_eq!(traffic[0].0, 51);
}

#[test]
fn each_preset_and_set_of_codecs_has_a_lane_until_they_are_too_many() {
    let mut world = World::new(Screen::Ticker, 1);
    let wishes = ["native", "sharp", "smooth", "steady"]
        .into_iter()
        .flat_map(|preset| (0..16).map(move |codecs| (preset, codecs)));
    wishes.zip(1..).for_each(|((preset, codecs), id)| world.join_with(id, Link::INSTANT, preset, codecs));
    assert!(world.lanes.len() == 11 && (1..=64).all(|id| world.is_current(id)));
}

#[test]
fn a_lone_viewer_that_stops_acking_stops_the_node_and_then_gets_only_the_newest() {
    let mut world = World::new(Screen::Ticker, 1);
    world.join_with(1, Link::INSTANT, "native", 7);
    world.freeze(1, true);
    world.play(seconds(60));
    assert!(world.uploads <= 4, "{}", world.uploads);
    world.freeze(1, false);
    assert!(world.is_current(1) && world.uploads <= 5 && world.clients[&1].keyframes == 1);
}

#[test]
fn an_early_joiner_replays_and_a_late_one_catches_up_and_merges_without_a_keyframe_for_the_others() {
    let mut world = World::new(Screen::Ticker, 1);
    world.join(1);
    world.play(ms(400));
    world.join(2);
    assert!(world.is_current(2) && world.lanes.len() == 1);
    world.play(ms(3000));
    world.join(3);
    world.join(4);
    assert!(world.is_current(3) && world.is_current(4) && world.lanes.len() == 2);
    world.play(SETTLING - ms(1));
    assert_eq!(world.lanes.len(), 2);
    world.play(ms(1001));
    assert_eq!(world.lanes.len(), 1);
    world.play(ms(2000));
    assert!((1..=4).all(|id| world.is_current(id) && world.clients[&id].keyframes == 1));
}

#[test]
fn a_frozen_viewer_holds_up_nobody_and_keeps_nothing_waiting() {
    let mut world = World::new(Screen::Ticker, 1);
    (1..=2).for_each(|id| world.join(id));
    world.freeze(2, true);
    assert_eq!(world.worst_delay(1, seconds(4)), ms(0));
    assert!(world.hub.viewers[&2].watches[&0].backlog.is_empty() && world.lanes.len() == 1);
    world.freeze(2, false);
    assert!(world.is_current(2) && world.clients[&1].keyframes == 1);
}

#[test]
fn a_stream_of_joiners_keeps_to_a_few_lanes_and_leaves_the_main_one_alone_until_it_ends() {
    let mut world = World::new(Screen::Ticker, 1);
    for id in 1..40 {
        world.join(id);
        world.play(ms(1000));
        assert!(world.lanes.len() <= 3 && (1..=id).all(|id| world.is_current(id)));
    }
    let merges = |world: &World| {
        world.node_heard.iter().filter(|(_, heard)| matches!(heard, Message::Merge { into: 1, .. })).count()
    };
    assert_eq!(merges(&world), 0);
    world.play(SETTLING + ms(1000));
    assert!(
        world.lanes.len() == 1 && merges(&world) <= 2 && world.clients.values().all(|client| client.keyframes == 1)
    );
}

#[test]
fn viewers_on_every_kind_of_link_cost_a_fast_one_nothing_and_all_stay_live() {
    for (seed, screen) in [(1, Screen::Film), (2, Screen::Scroll), (3, Screen::Film), (4, Screen::Scroll)] {
        let (mut world, mut dice) = (World::new(screen, seed), fastrand::Rng::with_seed(seed));
        world.join(1);
        for id in 2..20 {
            world.join_with(id, Link::wan((200_000.0 * 100f64.powf(dice.f64())) as u64), "", 7);
            // A merge sends a frame out of turn, which puts off the next by a part of its period.
            assert!(world.worst_delay(1, ms(dice.u64(1..3000))) < ms(20));
            assert!(world.lanes.len() <= 8 + MOST_SIDE_LANES, "seed {seed}: {} lanes", world.lanes.len());
        }
        assert!(world.worst_delay(1, seconds(40)) < ms(20));
        assert_eq!((world.clients[&1].keyframes, world.presets(1).len()), (1, 1));
        for _ in 0..1200 {
            world.play(ms(100));
            assert!((2..20).all(|id| world.delay(id) < seconds(3)), "seed {seed}, at {:?}", world.now);
        }
        for (&id, client) in &world.clients {
            assert!(client.keyframes <= 9 && world.presets(id).len() <= 5, "seed {seed}: {:?}", world.presets(id));
        }
    }
}

#[test]
fn a_viewer_whose_link_recovers_leaves_its_slow_company() {
    let mut world = World::new(Screen::Film, 1);
    world.join(1);
    (2..=3).for_each(|id| world.join_with(id, Link::wan(500_000), "native", 7));
    world.play(seconds(40));
    let lanes = |world: &World| [1, 2, 3].map(|id| world.hub.viewers[&id].watches[&0].lane);
    assert!(lanes(&world)[1] == lanes(&world)[2] && world.lanes.len() == 2);
    world.client(3).link = Link::INSTANT;
    world.play(seconds(80));
    assert!(lanes(&world)[0] == lanes(&world)[2] && world.lanes.len() == 2 && world.clients[&1].keyframes == 1);
}

#[test]
fn an_unwatched_lane_sends_nothing_serves_a_reload_and_closes_after_15_s() {
    let mut world = World::new(Screen::Ticker, 1);
    world.join(1);
    world.viewer_says(1, Message::Unwatch { monitor: 0 });
    world.play(LINGER - ms(20));
    assert_eq!((world.lanes.len(), world.uploads), (1, 1));
    world.join(2);
    assert!(world.is_current(2) && world.uploads == 2);
    world.play(ms(333));
    world.hub.viewer_left(2, framewire_transport::ControlEnd::Disconnected, world.now);
    world.play(seconds(15) - ms(1));
    assert_eq!(world.lanes.len(), 1);
    world.play(ms(1));
    assert!(world.lanes.is_empty());
}

#[test]
fn a_fence_is_answered_to_its_asker_after_the_current_picture_even_across_a_change_of_lane() {
    let mut world = World::new(Screen::Ticker, 1);
    (1..=2).for_each(|id| world.join(id));
    world.freeze(2, true);
    world.play(ms(200));
    world.viewer_says(2, Message::Fence { monitor: 0, id: 9 });
    world.play(ms(2000));
    assert!(!world.has_exact_fence(2, 9));
    world.freeze(2, false);
    assert!(world.has_exact_fence(2, 9) && world.is_current(2) && !world.has_exact_fence(1, 9));
}

#[test]
fn a_viewer_gets_30_refreshes_a_minute_and_the_others_none() {
    let mut world = World::new(Screen::Ticker, 1);
    (1..=2).for_each(|id| world.join(id));
    let refresh_after = |world: &mut World, time| {
        world.play(time);
        world.viewer_says(2, Message::Refresh { monitor: 0 });
    };
    (0..30).for_each(|_| refresh_after(&mut world, ms(1000)));
    refresh_after(&mut world, ms(30_999));
    assert_eq!((world.clients[&2].keyframes, &world.statuses(2)[1..]), (31, &[(60_999, code::RATE_LIMITED)][..]));
    refresh_after(&mut world, ms(1));
    assert_eq!([1, 2].map(|id| world.clients[&id].keyframes), [1, 32]);
    assert_eq!(world.node_heard.iter().filter(|(_, heard)| matches!(heard, Message::Refresh { .. })).count(), 31);
}

#[test]
fn a_viewer_that_asks_without_end_costs_the_node_little_and_is_still_answered() {
    let count = |world: &World, name: &str| world.node_heard.iter().filter(|(_, heard)| heard.name() == name).count();
    // Only a fence that forces a large update has to wait for the sake of the others.
    let [_, mut world] = [(100_000, 6..=6), (0, 1000..=2001)].map(|(fence_bytes, passed_on)| {
        let mut world = World::new(Screen::Ticker, 1);
        world.fence_bytes = fence_bytes;
        (1..=2).for_each(|id| world.join(id));
        for id in 1..=10_000 {
            world.viewer_says(2, Message::Fence { monitor: 0, id });
            world.play(ms(1));
        }
        world.play(seconds(2));
        assert!(passed_on.contains(&count(&world, "LaneFence")) && world.has_exact_fence(2, 10_000));
        world
    });
    for codecs in 0..10_000 {
        world.viewer_says(2, Message::Watch { monitor: 0, preset: String::new(), codecs });
        world.play(ms(1));
    }
    world.play(seconds(5));
    assert!(count(&world, "OpenLane") <= 21 && world.is_current(2) && world.clients[&1].keyframes == 1);
}

#[test]
fn each_part_of_a_long_update_is_answered() {
    let mut world = World::new(Screen::Still, 1);
    let update =
        Update { lane: 1, monitor: 0, flags: Update::KEY, age: 0, data: vec![0; 3 * Update::LONGEST_PART].into() };
    update.into_parts().for_each(|part| world.node_says(part));
    let counts = world
        .hub
        .take_mail()
        .filter_map(|(_, sent)| if let Message::Ack { count, .. } = sent { Some(count) } else { None });
    assert_eq!(counts.collect::<Vec<_>>(), [0, 0, 1]);
}

#[test]
fn an_update_that_never_ends_is_refused() {
    for data in [vec![0; 500_000].into(), Default::default()] {
        let mut world = World::new(Screen::Still, 1);
        world.join(1);
        let update = Update { lane: 1, monitor: 0, flags: Update::MORE, age: 0, data };
        let mut send = || world.hub.on_node_message(Message::Update { update: update.clone() }, ms(9)).err();
        assert_eq!((0..3000).find_map(|_| send()).unwrap().code(), code::PROTOCOL_VIOLATION);
    }
}
