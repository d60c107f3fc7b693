//! Peers that say anything at all.

use fastrand::Rng;
use framewire_protocol::{
    ControlEnd, ControlRequest, Message, Monitor, Participant, Preset, PresetName, Role, Update, code,
};

use super::{
    ms, seconds,
    sim::{Screen, Simulation},
};
use crate::{Router, ViewerLimits, offline};

#[test]
fn a_viewer_has_30_s_from_its_last_ack_to_take_an_update() {
    let mut sim = Simulation::new(Screen::Ticker, 1);
    sim.join(1);
    sim.play(seconds(40));
    sim.freeze(1, true);
    sim.play(seconds(29));
    assert!(sim.router.check_reading(1, sim.now).is_ok_and(|left| left < ms(1100)));
    sim.send_from_viewer(1, Message::Ack { monitor: 0, count: 0, held: 0, deferred: 0 });
    sim.play(ms(29_999));
    assert_eq!(sim.router.check_reading(1, sim.now), Ok(ms(1)));
    sim.play(ms(1));
    assert_eq!(sim.router.check_reading(1, sim.now).unwrap_err().code(), code::TOO_SLOW);
}

#[test]
fn an_update_that_has_not_left_cannot_be_acked() {
    let mut sim = Simulation::new(Screen::Still, 1);
    sim.join(1);
    sim.play(seconds(2));
    sim.freeze(1, true);
    sim.send_from_viewer(1, Message::Refresh { monitor: 0 });
    sim.play(seconds(1));
    assert!(sim.router.check_ack(1, 1, 0).is_ok() && sim.router.check_ack(1, 1, 1).is_err());
}

#[test]
fn a_viewer_of_64_monitors_may_watch_one_anew_but_no_other() {
    let mut sim = Simulation::new(Screen::Still, 1);
    sim.join(1);
    let mut watch = |monitor| {
        sim.router.on_viewer_message(1, Message::Watch { monitor, preset: String::new(), codecs: 0 }, sim.now)
    };
    assert_eq!((0..64).chain([7]).try_for_each(&mut watch), Ok(()));
    assert_eq!(watch(64).unwrap_err().code(), code::PROTOCOL_VIOLATION);
}

/// Mostly small, so that it names something.
fn number(rng: &mut Rng) -> u64 {
    [rng.u64(..2), rng.u64(..4), rng.u64(..12), u64::MAX, rng.u64(..) >> rng.u32(..64)][rng.usize(..5)]
}

fn from_viewer(rng: &mut Rng) -> Message {
    let monitor = rng.u32(..3);
    let [a, b, c] = [(); 3].map(|()| number(rng));
    match rng.u32(..11) {
        0 | 1 => {
            let preset = ["", "native", "sharp", "steady", "none"][rng.usize(..5)].into();
            Message::Watch { monitor, preset, codecs: a as u32 }
        }
        2 => Message::Unwatch { monitor },
        3 | 4 => Message::Ack { monitor, count: rng.u32(..2), held: b, deferred: c },
        5 => Message::Fence { monitor, id: a as u32 },
        6 => Message::Refresh { monitor },
        7 => Message::StatsRequest { monitor },
        8 => Message::ControlRequest { request: ControlRequest::Take, from: None },
        9 => Message::AttachTerminal { is_on: rng.bool(), history: a },
        _ => Message::TerminalAck { bytes: a },
    }
}

fn from_node(rng: &mut Rng, lanes: &[(u32, u32)]) -> Message {
    let recent = &lanes[lanes.len().saturating_sub(4)..];
    let [(lane, monitor), (into, _)] = [(); 2].map(|()| rng.choice(recent).copied().unwrap_or_default());
    match rng.u32(..16) {
        0 => {
            let ids = (0..rng.u32(..4)).map(|_| rng.u32(..3)).collect::<Vec<_>>();
            let monitor = |id| {
                let mut monitor = Monitor::new("", (number(rng) as i32, 0), (rng.u32(1..3000), rng.u32(1..3000)));
                monitor.id = id;
                monitor
            };
            Message::Monitors { source: String::new(), monitors: ids.into_iter().map(monitor).collect() }
        }
        1 => Message::Heartbeat { round_trip: number(rng) },
        2 => Message::LaneInfo { lane, monitor, preset: String::new(), encoder: String::new() },
        3 => Message::LaneFenceReached { lane, id: number(rng) as u32, exact: rng.bool() },
        4 | 5 => Message::Merged { lane, into },
        _ => {
            let flags = rng.u32(..4);
            let age = number(rng) as _;
            let data = vec![0; 1 << rng.u32(..16)].into();
            Message::Update { update: Update { lane, monitor, flags, age, data } }
        }
    }
}

#[test]
fn no_order_of_messages_makes_it_panic_or_leaves_a_lane_behind() {
    let mut updates_passed_on = 0;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut now = ms(0);
        let mut lanes = Vec::new();
        let mut router = Router::new("desk", PresetName::ALL.map(Preset::standard), offline("desk", "is away"));
        router.node_joined(now);
        for _ in 0..1000 {
            now += ms(rng.u64(..=20).pow(rng.u32(..3)));
            let id = rng.u64(1..5);
            let has_node_failed = match rng.u32(..40) {
                _ if router.viewers.get(id).is_none() => {
                    router.viewer_joined(
                        Participant::new(id, String::new(), Role::Controller),
                        crate::Access::unlimited(),
                        ViewerLimits::default(),
                        now,
                    );
                    false
                }
                0..18 => {
                    if router.on_viewer_message(id, from_viewer(&mut rng), now).is_err() {
                        router.viewer_left(id, ControlEnd::Disconnected, now);
                    }
                    false
                }
                18..36 => router.on_node_message(from_node(&mut rng, &lanes), now).is_err(),
                _ => router.tick(now).is_err(),
            };
            if has_node_failed {
                router.node_left(&offline("desk", "is away"), now);
                router.node_joined(now);
            }
            for (_, message) in router.drain_messages() {
                match message {
                    Message::OpenLane { lane, monitor, .. } => lanes.push((lane, monitor)),
                    Message::Update { .. } => updates_passed_on += 1,
                    _ => {}
                }
            }
        }
        for id in 1..5 {
            router.viewer_left(id, ControlEnd::Disconnected, now);
        }
        for second in 1..30 {
            _ = router.tick(now + seconds(second));
        }
        assert!(router.lanes.by_id.is_empty(), "seed {seed}");
    }
    assert!(updates_passed_on > 1000, "{updates_passed_on}");
}
