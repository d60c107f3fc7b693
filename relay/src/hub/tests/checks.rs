//! Peers that say anything at all.

use fastrand::Rng;
use framewire_transport::{
    ControlEnd, ControlRequest, Message, Monitor, Participant, Preset, PresetName, Role, Update,
};

use super::{
    ms, seconds,
    world::{Screen, World},
};
use crate::{
    code,
    hub::{Hub, Terms, offline},
};

#[test]
fn a_viewer_has_30_s_from_its_last_ack_to_take_an_update() {
    let mut world = World::new(Screen::Ticker, 1);
    world.join(1);
    world.play(seconds(40));
    world.freeze(1, true);
    world.play(seconds(29));
    assert!(world.hub.check_reading(1, world.now).is_ok_and(|left| left < ms(1100)));
    world.viewer_says(1, Message::Ack { monitor: 0, count: 0, held: 0, deferred: 0 });
    world.play(ms(29_999));
    assert_eq!(world.hub.check_reading(1, world.now), Ok(ms(1)));
    world.play(ms(1));
    assert_eq!(world.hub.check_reading(1, world.now).unwrap_err().code(), code::TOO_SLOW);
}

#[test]
fn an_update_that_has_not_left_cannot_be_acked() {
    let mut world = World::new(Screen::Still, 1);
    world.join(1);
    world.play(seconds(2));
    world.freeze(1, true);
    world.viewer_says(1, Message::Refresh { monitor: 0 });
    world.play(seconds(1));
    assert!(world.hub.check_ack(1, 1, 0).is_ok() && world.hub.check_ack(1, 1, 1).is_err());
}

#[test]
fn a_viewer_of_64_monitors_may_watch_one_anew_but_no_other() {
    let mut world = World::new(Screen::Still, 1);
    world.join(1);
    let mut watch = |monitor| {
        world.hub.on_viewer_message(1, Message::Watch { monitor, preset: String::new(), codecs: 0 }, world.now)
    };
    assert_eq!((0..64).chain([7]).try_for_each(&mut watch), Ok(()));
    assert_eq!(watch(64).unwrap_err().code(), code::PROTOCOL_VIOLATION);
}

/// Mostly small, so that it names something.
fn number(dice: &mut Rng) -> u64 {
    [dice.u64(..2), dice.u64(..4), dice.u64(..12), u64::MAX, dice.u64(..) >> dice.u32(..64)][dice.usize(..5)]
}

fn from_viewer(dice: &mut Rng) -> Message {
    let (monitor, [a, b, c]) = (dice.u32(..3), [(); 3].map(|()| number(dice)));
    match dice.u32(..11) {
        0 | 1 => {
            let preset = ["", "native", "sharp", "steady", "none"][dice.usize(..5)].into();
            Message::Watch { monitor, preset, codecs: a as u32 }
        }
        2 => Message::Unwatch { monitor },
        3 | 4 => Message::Ack { monitor, count: dice.u32(..2), held: b, deferred: c },
        5 => Message::Fence { monitor, id: a as u32 },
        6 => Message::Refresh { monitor },
        7 => Message::StatsRequest { monitor },
        8 => Message::ControlRequest { request: ControlRequest::Take, from: None },
        9 => Message::AttachTerminal { is_on: dice.bool(), history: a },
        _ => Message::TerminalAck { bytes: a },
    }
}

fn from_node(dice: &mut Rng, lanes: &[(u32, u32)]) -> Message {
    let recent = &lanes[lanes.len().saturating_sub(4)..];
    let [(lane, monitor), (into, _)] = [(); 2].map(|()| dice.choice(recent).copied().unwrap_or_default());
    match dice.u32(..16) {
        0 => {
            let ids = (0..dice.u32(..4)).map(|_| dice.u32(..3)).collect::<Vec<_>>();
            let monitor = |id| {
                let mut monitor = Monitor::new("", (number(dice) as i32, 0), (dice.u32(1..3000), dice.u32(1..3000)));
                monitor.id = id;
                monitor
            };
            Message::Monitors { source: String::new(), monitors: ids.into_iter().map(monitor).collect() }
        }
        1 => Message::Heartbeat { round_trip: number(dice) },
        2 => Message::LaneInfo { lane, monitor, preset: String::new(), encoder: String::new() },
        3 => Message::LaneFenceReached { lane, id: number(dice) as u32, exact: dice.bool() },
        4 | 5 => Message::Merged { lane, into },
        _ => {
            let (flags, age, data) = (dice.u32(..4), number(dice) as _, vec![0; 1 << dice.u32(..16)].into());
            Message::Update { update: Update { lane, monitor, flags, age, data } }
        }
    }
}

#[test]
fn no_order_of_messages_makes_it_panic_or_leaves_a_lane_behind() {
    let mut updates_passed_on = 0;
    for seed in 0..200 {
        let (mut dice, mut now, mut lanes) = (Rng::with_seed(seed), ms(0), Vec::new());
        let mut hub = Hub::new("desk", PresetName::ALL.map(Preset::standard), offline("desk", "is away"));
        hub.node_joined(now);
        for _ in 0..1000 {
            now += ms(dice.u64(..=20).pow(dice.u32(..3)));
            let id = dice.u64(1..5);
            let has_node_failed = match dice.u32(..40) {
                _ if !hub.viewers.contains_key(&id) => {
                    hub.viewer_joined(
                        Participant::new(id, String::new(), Role::Controller),
                        crate::hub::Access::unlimited(),
                        Terms::default(),
                        now,
                    );
                    false
                }
                0..18 => {
                    if hub.on_viewer_message(id, from_viewer(&mut dice), now).is_err() {
                        hub.viewer_left(id, ControlEnd::Disconnected, now);
                    }
                    false
                }
                18..36 => hub.on_node_message(from_node(&mut dice, &lanes), now).is_err(),
                _ => hub.tick(now).is_err(),
            };
            if has_node_failed {
                hub.node_left(&offline("desk", "is away"), now);
                hub.node_joined(now);
            }
            for (_, message) in hub.take_mail() {
                match message {
                    Message::OpenLane { lane, monitor, .. } => lanes.push((lane, monitor)),
                    Message::Update { .. } => updates_passed_on += 1,
                    _ => {}
                }
            }
        }
        (1..5).for_each(|id| hub.viewer_left(id, ControlEnd::Disconnected, now));
        (1..30).for_each(|second| _ = hub.tick(now + seconds(second)));
        assert!(hub.lanes.is_empty(), "seed {seed}");
    }
    assert!(updates_passed_on > 1000, "{updates_passed_on}");
}
