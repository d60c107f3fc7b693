use framewire_protocol::{
    ControlEnd, ControlRequest, ControlState, Input, Message, Participant, Role, TerminalOutput, code,
};

use super::{
    ms, seconds,
    sim::{Screen, Simulation},
};
use crate::AuditEvent;

fn grant(sim: &mut Simulation, holder: Option<u64>) {
    let mut state = ControlState::default();
    state.allowed = "control,terminal".parse().unwrap();
    state.holder = holder.map(|id| Participant::new(id, "someone".into(), Role::Controller));
    sim.send_from_node(Message::Control { state });
    sim.settle();
}

fn sim() -> Simulation {
    let mut sim = Simulation::new(Screen::Still, 0);
    grant(&mut sim, None);
    for id in [1, 2, 100] {
        sim.join(id);
    }
    sim.send_from_viewer(1, Message::ControlRequest { request: ControlRequest::Take, from: None });
    grant(&mut sim, Some(1));
    sim
}

/// Each viewer claims to be the first.
fn send_input(sim: &mut Simulation, from: u64) {
    sim.send_from_viewer(from, Message::Input { id: 1, inputs: vec![Input::Text { text: "x".repeat(4000) }], from: 1 });
}

fn inputs_at_node(sim: &Simulation) -> usize {
    sim.node_inbox.iter().filter(|(_, message)| matches!(message, Message::Input { .. })).count()
}

#[test]
fn only_the_holders_input_goes_further_and_not_without_end() {
    let mut sim = sim();
    for id in [2, 100, 100] {
        send_input(&mut sim, id);
    }
    assert_eq!(inputs_at_node(&sim), 0);
    for _ in 0..1000 {
        send_input(&mut sim, 1);
    }
    assert_eq!(inputs_at_node(&sim), 61);
    let release = || {
        vec![
            Input::Text { text: "x".repeat(4000) },
            Input::Key { key: "a".into(), code: String::new(), is_down: false },
        ]
    };
    for _ in 0..9 {
        sim.send_from_viewer(1, Message::Input { id: 0, inputs: release(), from: 0 });
    }
    assert_eq!(inputs_at_node(&sim), 62);
    let refused = [(2, code::CONTROL_HELD), (100, code::NOT_ALLOWED), (1, code::RATE_LIMITED)]
        .map(|(id, code)| (id, AuditEvent::Refused(code)));
    assert_eq!(
        sim.router.drain_audit_events().collect::<Vec<_>>(),
        [&[(1, AuditEvent::TookControl)], &refused[..]].concat()
    );
}

#[test]
fn a_pause_revokes_control_and_a_node_cannot_give_it_to_who_did_not_ask() {
    let mut sim = sim();
    sim.router.set_paused(true, sim.now);
    send_input(&mut sim, 1);
    assert!(
        sim.node_inbox
            .iter()
            .any(|(_, message)| *message == Message::Dismiss { viewer: 1, reason: ControlEnd::Revoked })
    );
    sim.router.set_paused(false, sim.now);
    grant(&mut sim, Some(2));
    send_input(&mut sim, 2);
    assert_eq!(inputs_at_node(&sim), 0);
    let notes: Vec<_> =
        sim.router.drain_audit_events().filter(|(_, note)| !matches!(note, AuditEvent::Refused(_))).collect();
    assert_eq!(notes, [(1, AuditEvent::TookControl), (1, AuditEvent::LostControl(ControlEnd::Revoked))]);
}

#[test]
fn a_reader_that_stops_acking_is_skipped_and_redrawn_without_troubling_the_other() {
    let mut sim = sim();
    let say = |sim: &mut Simulation, text: &str, is_snapshot| {
        for output in TerminalOutput::parts(text.to_owned().into(), (80, 24), is_snapshot) {
            sim.send_from_node(Message::Terminal { output });
        }
        sim.play(ms(20));
    };
    let read = |sim: &mut Simulation, id| -> Vec<u8> {
        let received = std::mem::take(&mut sim.client(id).received).into_iter();
        let parts: Vec<_> = received
            .filter_map(|(_, message)| if let Message::Terminal { output } = message { Some(output) } else { None })
            .collect();
        sim.send_from_viewer(id, Message::TerminalAck { bytes: parts.iter().map(TerminalOutput::weight).sum() });
        parts.into_iter().flat_map(|part| part.data).collect()
    };
    let snapshots_wanted = |sim: &Simulation| {
        sim.node_inbox
            .iter()
            .filter(|(_, message)| matches!(message, Message::AttachTerminal { is_on: true, .. }))
            .count()
    };
    for id in [1, 2] {
        sim.send_from_viewer(id, Message::AttachTerminal { is_on: true, history: 0 });
    }
    say(&mut sim, "first", true);
    let mut steady = read(&mut sim, 1);
    for _ in 0..500 {
        say(&mut sim, &"y".repeat(2000), false);
        steady.extend(read(&mut sim, 1));
    }
    assert_eq!((steady.len(), snapshots_wanted(&sim)), (5 + 1_000_000, 1));
    assert!(read(&mut sim, 2).len() < 40_000);
    sim.play(seconds(1));
    assert_eq!(snapshots_wanted(&sim), 2);
    say(&mut sim, "again", true);
    say(&mut sim, "!", false);
    assert_eq!([read(&mut sim, 1), read(&mut sim, 2), read(&mut sim, 100)], [&b"!"[..], b"again!", b""]);
}

#[test]
fn the_recorders_snapshots_have_no_scrollback_and_go_to_no_joiner() {
    let mut sim = sim();
    sim.record();
    sim.send_from_viewer(crate::RECORDER, Message::AttachTerminal { is_on: true, history: 0 });
    sim.play(seconds(1));
    let wanted = Message::AttachTerminal { is_on: true, history: 0 };
    assert!(sim.node_inbox.iter().any(|(_, message)| *message == wanted));

    sim.send_from_viewer(1, Message::AttachTerminal { is_on: true, history: 0 });
    for output in TerminalOutput::parts("short".into(), (80, 24), true) {
        sim.send_from_node(Message::Terminal { output });
    }
    sim.play(seconds(1));
    assert!(!sim.client(1).received.iter().any(|(_, message)| matches!(message, Message::Terminal { .. })));
    let has_scrollback = |message: &Message| matches!(message, Message::AttachTerminal { history: 1.., .. });
    assert!(sim.node_inbox.iter().any(|(_, message)| has_scrollback(message)));
}

#[test]
fn no_order_of_terminal_output_piles_up_for_a_reader() {
    let parts = |is_snapshot| TerminalOutput::parts(vec![b'y'; 3 * 4096].into(), (80, 24), is_snapshot);
    let [first, middle, _] = parts(true).collect::<Vec<_>>().try_into().unwrap();
    let plain = parts(false).next().unwrap();
    for (cycle, is_refused) in [([&first, &middle], false), ([&middle, &plain], true)] {
        let mut sim = sim();
        sim.send_from_viewer(1, Message::AttachTerminal { is_on: true, history: 0 });
        let mut flood = [&first].into_iter().chain(cycle.into_iter().cycle()).take(2000).cloned();
        let outcome = flood.try_for_each(|output| sim.router.on_node_message(Message::Terminal { output }, sim.now));
        assert_eq!(outcome.is_err(), is_refused);
        assert!(sim.router.channels.waiting_bytes(framewire_protocol::ChannelId::Terminal, 1) <= 1 << 20);
    }
}
