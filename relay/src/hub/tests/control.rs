use framewire_transport::{
    ControlEnd, ControlRequest, ControlState, Input, Message, Participant, Role, TerminalOutput,
};

use super::{
    ms, seconds,
    world::{Screen, World},
};
use crate::{code, hub::Note};

fn grant(world: &mut World, holder: Option<u64>) {
    let mut state = ControlState::default();
    state.allowed = "control,terminal".parse().unwrap();
    state.holder = holder.map(|id| Participant::new(id, "someone".into(), Role::Controller));
    world.node_says(Message::Control { state });
    world.settle();
}

fn world() -> World {
    let mut world = World::new(Screen::Still, 0);
    grant(&mut world, None);
    [1, 2, 100].into_iter().for_each(|id| world.join(id));
    world.viewer_says(1, Message::ControlRequest { request: ControlRequest::Take, from: None });
    grant(&mut world, Some(1));
    world
}

/// Each viewer claims to be the first.
fn send_input(world: &mut World, from: u64) {
    world.viewer_says(from, Message::Input { id: 1, inputs: vec![Input::Text { text: "x".repeat(4000) }], from: 1 });
}

fn inputs_at_node(world: &World) -> usize {
    world.node_heard.iter().filter(|(_, message)| matches!(message, Message::Input { .. })).count()
}

#[test]
fn only_the_holders_input_goes_further_and_not_without_end() {
    let mut world = world();
    [2, 100, 100].into_iter().for_each(|id| send_input(&mut world, id));
    assert_eq!(inputs_at_node(&world), 0);
    (0..1000).for_each(|_| send_input(&mut world, 1));
    assert_eq!(inputs_at_node(&world), 61);
    let release = || {
        vec![
            Input::Text { text: "x".repeat(4000) },
            Input::Key { key: "a".into(), code: String::new(), is_down: false },
        ]
    };
    (0..9).for_each(|_| world.viewer_says(1, Message::Input { id: 0, inputs: release(), from: 0 }));
    assert_eq!(inputs_at_node(&world), 62);
    let refused = [(2, code::CONTROL_HELD), (100, code::NOT_ALLOWED), (1, code::RATE_LIMITED)]
        .map(|(id, code)| (id, Note::Refused(code)));
    assert_eq!(world.hub.take_notes().collect::<Vec<_>>(), [&[(1, Note::TookControl)], &refused[..]].concat());
}

#[test]
fn a_pause_revokes_control_and_a_node_cannot_give_it_to_who_did_not_ask() {
    let mut world = world();
    world.hub.set_paused(true, world.now);
    send_input(&mut world, 1);
    assert!(
        world
            .node_heard
            .iter()
            .any(|(_, message)| *message == Message::Dismiss { viewer: 1, reason: ControlEnd::Revoked })
    );
    world.hub.set_paused(false, world.now);
    grant(&mut world, Some(2));
    send_input(&mut world, 2);
    assert_eq!(inputs_at_node(&world), 0);
    let notes: Vec<_> = world.hub.take_notes().filter(|(_, note)| !matches!(note, Note::Refused(_))).collect();
    assert_eq!(notes, [(1, Note::TookControl), (1, Note::LostControl(ControlEnd::Revoked))]);
}

#[test]
fn a_reader_that_stops_acking_is_skipped_and_redrawn_without_troubling_the_other() {
    let mut world = world();
    let say = |world: &mut World, text: &str, is_snapshot| {
        TerminalOutput::parts(text.to_owned().into(), (80, 24), is_snapshot)
            .for_each(|output| world.node_says(Message::Terminal { output }));
        world.play(ms(20));
    };
    let read = |world: &mut World, id| -> Vec<u8> {
        let heard = std::mem::take(&mut world.client(id).heard).into_iter();
        let parts: Vec<_> = heard
            .filter_map(|(_, message)| if let Message::Terminal { output } = message { Some(output) } else { None })
            .collect();
        world.viewer_says(id, Message::TerminalAck { bytes: parts.iter().map(TerminalOutput::weight).sum() });
        parts.into_iter().flat_map(|part| part.data).collect()
    };
    let snapshots_wanted = |world: &World| {
        world
            .node_heard
            .iter()
            .filter(|(_, message)| matches!(message, Message::AttachTerminal { is_on: true, .. }))
            .count()
    };
    [1, 2].into_iter().for_each(|id| world.viewer_says(id, Message::AttachTerminal { is_on: true, history: 0 }));
    say(&mut world, "first", true);
    let mut steady = read(&mut world, 1);
    for _ in 0..500 {
        say(&mut world, &"y".repeat(2000), false);
        steady.extend(read(&mut world, 1));
    }
    assert_eq!((steady.len(), snapshots_wanted(&world)), (5 + 1_000_000, 1));
    assert!(read(&mut world, 2).len() < 40_000);
    world.play(seconds(1));
    assert_eq!(snapshots_wanted(&world), 2);
    say(&mut world, "again", true);
    say(&mut world, "!", false);
    assert_eq!([read(&mut world, 1), read(&mut world, 2), read(&mut world, 100)], [&b"!"[..], b"again!", b""]);
}

#[test]
fn the_recorders_snapshots_have_no_scrollback_and_go_to_no_joiner() {
    let mut world = world();
    world.record();
    world.viewer_says(crate::hub::RECORDER, Message::AttachTerminal { is_on: true, history: 0 });
    world.play(seconds(1));
    let wanted = Message::AttachTerminal { is_on: true, history: 0 };
    assert!(world.node_heard.iter().any(|(_, message)| *message == wanted));

    world.viewer_says(1, Message::AttachTerminal { is_on: true, history: 0 });
    TerminalOutput::parts("short".into(), (80, 24), true)
        .for_each(|output| world.node_says(Message::Terminal { output }));
    world.play(seconds(1));
    assert!(!world.client(1).heard.iter().any(|(_, message)| matches!(message, Message::Terminal { .. })));
    let has_scrollback = |message: &Message| matches!(message, Message::AttachTerminal { history: 1.., .. });
    assert!(world.node_heard.iter().any(|(_, message)| has_scrollback(message)));
}

#[test]
fn no_order_of_terminal_output_piles_up_for_a_reader() {
    let parts = |is_snapshot| TerminalOutput::parts(vec![b'y'; 3 * 4096].into(), (80, 24), is_snapshot);
    let [first, middle, _] = parts(true).collect::<Vec<_>>().try_into().unwrap();
    let plain = parts(false).next().unwrap();
    for (cycle, is_refused) in [([&first, &middle], false), ([&middle, &plain], true)] {
        let mut world = world();
        world.viewer_says(1, Message::AttachTerminal { is_on: true, history: 0 });
        let mut flood = [&first].into_iter().chain(cycle.into_iter().cycle()).take(2000).cloned();
        let outcome = flood.try_for_each(|output| world.hub.on_node_message(Message::Terminal { output }, world.now));
        assert_eq!(outcome.is_err(), is_refused);
        assert!(world.hub.viewers[&1].reader.waiting_bytes() <= 1 << 20);
    }
}
