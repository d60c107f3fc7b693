//! Declared channels, in each delivery mode.

use std::time::Duration;

use framewire_protocol::{
    AuditEntry, Channel, ChannelData, Claims, Delivery, Direction, Message, Participant, Priority, Problem, Rights,
    Role, Scope, ViewerDetails, code,
};

use super::{
    ms, seconds,
    sim::{Screen, Simulation},
};
use crate::{Access, AuditEvent, Peer, RECORDER, ViewerLimits};

const SNAPSHOT: u32 = ChannelData::SNAPSHOT_START | ChannelData::SNAPSHOT | ChannelData::SNAPSHOT_END;

/// Viewers 1 and 2 are subscribed, and 3 is not.
fn world_with(channel: Channel) -> Simulation {
    let mut sim = Simulation::new(Screen::Still, 1);
    for id in 1..=3 {
        sim.join(id);
    }
    sim.send_from_node(Message::Channels { channels: vec![channel] });
    subscribe(&mut sim, 1);
    subscribe(&mut sim, 2);
    sim
}

fn sim(delivery: Delivery) -> Simulation {
    world_with(Channel::new("test", delivery, Scope::Picture))
}

fn subscribe(sim: &mut Simulation, id: u64) {
    sim.send_from_viewer(id, Message::Subscribe { channel: 0, is_on: true, history: 0 });
}

fn data(viewer: u64, flags: u32, text: &str) -> Message {
    Message::ChannelData { message: ChannelData { channel: 0, viewer, flags, data: text.to_owned().into() } }
}

fn publish(sim: &mut Simulation, viewer: u64, flags: u32, text: &str) {
    sim.send_from_node(data(viewer, flags, text));
    sim.play(ms(10));
}

/// Takes and acks what a viewer has been sent.
fn read(sim: &mut Simulation, id: u64) -> String {
    let mut text = String::new();
    for (_, message) in std::mem::take(&mut sim.client(id).received) {
        if let Message::ChannelData { message } = message {
            text += str::from_utf8(&message.data).unwrap();
            sim.send_from_viewer(id, Message::ChannelAck { channel: 0, bytes: message.weight() });
        }
    }
    text
}

fn read_all(sim: &mut Simulation) -> [String; 3] {
    [1, 2, 3].map(|id| read(sim, id))
}

#[test]
fn each_delivery_mode_reaches_its_subscribers() {
    let cases = [
        (Delivery::Unicast, ["", "ab", ""]),
        (Delivery::Broadcast, ["ab", "ab", ""]),
        (Delivery::Unreliable, ["ab", "ab", ""]),
        (Delivery::Latest, ["ab", "ab", "b"]),
    ];
    for (delivery, expected) in cases {
        let mut sim = sim(delivery);
        publish(&mut sim, 2, 0, "a");
        publish(&mut sim, 2, 0, "b");
        subscribe(&mut sim, 3);
        assert_eq!(read_all(&mut sim), expected, "{delivery:?}");
    }
}

#[test]
fn a_late_subscriber_gets_a_snapshot_that_the_others_skip() {
    let mut sim = sim(Delivery::SnapshotThenTail);
    publish(&mut sim, 0, SNAPSHOT, "[first]");
    publish(&mut sim, 0, 0, "a");
    subscribe(&mut sim, 3);
    publish(&mut sim, 0, 0, "b");
    sim.play(seconds(1));
    let requests =
        sim.node_inbox.iter().filter(|(_, message)| matches!(message, Message::Subscribe { is_on: true, .. }));
    assert_eq!(requests.count(), 2);
    publish(&mut sim, 0, SNAPSHOT, "[second]");
    publish(&mut sim, 0, 0, "c");
    assert_eq!(read_all(&mut sim), ["[first]abc", "[first]abc", "[second]c"]);
}

#[test]
fn a_subscriber_that_stops_acking_holds_up_nobody_and_little_memory() {
    for (delivery, is_unsubscribed) in
        [(Delivery::Unreliable, false), (Delivery::Latest, false), (Delivery::Broadcast, true)]
    {
        let mut sim = sim(delivery);
        let mut received = 0;
        for _ in 0..1200 {
            publish(&mut sim, 0, 0, &"y".repeat(1001));
            received += read(&mut sim, 1).len();
        }
        assert_eq!(received, 1_201_200, "{delivery:?}");
        assert_eq!(sim.statuses(2).last().unwrap().1 == code::TOO_SLOW, is_unsubscribed, "{delivery:?}");
        assert!(read(&mut sim, 2).len() < 40_000);
    }
}

#[test]
fn datagrams_flow_without_acks() {
    let mut sim = sim(Delivery::Unreliable);
    for _ in 0..1200 {
        publish(&mut sim, 0, 0, &"y".repeat(1000));
        sim.play(ms(10));
    }
    assert_eq!(read(&mut sim, 2).len(), 1_200_000);
}

#[test]
fn channels_keep_to_a_bandwidth_cap_together() {
    let mut sim = Simulation::new(Screen::Still, 1);
    sim.join(1);
    sim.router.set_limits(1, ViewerLimits { rate: Some(100_000), ..ViewerLimits::default() }, sim.now);
    let channels = (0..16).map(|index| Channel::new(format!("c{index}"), Delivery::Unreliable, Scope::Picture));
    sim.send_from_node(Message::Channels { channels: channels.collect() });
    for channel in 0..16 {
        sim.send_from_viewer(1, Message::Subscribe { channel, is_on: true, history: 0 });
    }
    let mut received = 0;
    for _ in 0..1000 {
        for channel in 0..16 {
            let message = ChannelData { channel, data: vec![0; 1000].into(), ..ChannelData::default() };
            sim.send_from_node(Message::ChannelData { message });
        }
        sim.play(ms(10));
        for (_, message) in std::mem::take(&mut sim.client(1).received) {
            if let Message::ChannelData { message } = message {
                received += message.data.len();
                sim.send_from_viewer(1, Message::ChannelAck { channel: message.channel, bytes: message.weight() });
            }
        }
    }
    assert!((800_000..1_150_000).contains(&received), "{received}");
}

#[test]
fn a_link_without_the_scope_neither_reads_nor_sends() {
    let mut channel = Channel::new("test", Delivery::Broadcast, Scope::Terminal);
    channel.direction = Direction::Both;
    channel.needs_control = false;
    let mut sim = world_with(channel);
    let rights = Rights::of(&Claims::new("desk", Role::Viewer, "", Duration::ZERO));
    let access = Access { rights, details: ViewerDetails::default() };
    sim.router.viewer_joined(
        Participant::new(9, String::new(), Role::Viewer),
        access,
        ViewerLimits::default(),
        sim.now,
    );
    for message in [Message::Subscribe { channel: 0, is_on: true, history: 0 }, data(0, 0, "in")] {
        sim.router.on_viewer_message(9, message, sim.now).unwrap();
    }
    sim.send_from_node(data(0, 0, "out"));
    let sent: Vec<_> = sim.router.drain_messages().collect();
    let names_for =
        |wanted| sent.iter().filter(|(peer, _)| *peer == wanted).map(|(_, message)| message.name()).collect::<Vec<_>>();
    assert_eq!(names_for(Peer::Viewer(9)), ["OwnName", "Channels", "Monitors", "Refused", "Outcome"]);
    assert_eq!(names_for(Peer::Node), ["ViewerJoined", "ChannelAck"]);
}

#[test]
fn a_viewers_message_names_its_true_sender_and_needs_the_direction_and_control() {
    let cases =
        [(Direction::Both, false, true), (Direction::ToViewers, false, false), (Direction::ToNode, true, false)];
    for (direction, needs_control, is_forwarded) in cases {
        let mut channel = Channel::new("test", Delivery::Broadcast, Scope::Picture);
        channel.direction = direction;
        channel.needs_control = needs_control;
        let mut sim = world_with(channel);
        sim.send_from_viewer(2, data(1, 0, "hi"));
        assert_eq!(sim.node_inbox.last().unwrap().1 == data(2, 0, "hi"), is_forwarded, "{direction:?}");
    }
}

#[test]
fn the_declaration_sets_the_stream_and_what_is_recorded() {
    for is_recorded in [false, true] {
        let mut channel = Channel::new("test", Delivery::Broadcast, Scope::Picture);
        channel.priority = Priority::High;
        channel.is_recorded = is_recorded;
        let mut sim = world_with(channel);
        sim.record();
        publish(&mut sim, 0, ChannelData::LOW_PRIORITY, "a");
        assert_eq!(sim.clients[&1].received.last().unwrap().1, data(0, 0, "a"));
        assert_eq!(read(&mut sim, RECORDER) == "a", is_recorded);
    }
}

#[test]
fn audit_entries_are_named_after_their_channel_and_limited() {
    let mut sim = sim(Delivery::Broadcast);
    let audit = || Message::ChannelAudit { channel: 0, viewer: 1, action: "said".into(), detail: "hi".into() };
    for _ in 0..6400 {
        sim.send_from_node(audit());
    }
    sim.play(seconds(2));
    sim.send_from_node(audit());
    let entry = |reason: &str, detail: &str| {
        (1, AuditEvent::Channel(AuditEntry { event: "channel", reason: reason.into(), detail: detail.into() }))
    };
    let events: Vec<_> = sim.router.drain_audit_events().collect();
    assert_eq!(events[5999..], [entry("test:said", "hi"), entry("test:dropped", "400"), entry("test:said", "hi")]);
}

#[test]
fn channels_end_with_the_nodes_connection_and_are_checked() {
    let mut sim = sim(Delivery::Latest);
    publish(&mut sim, 0, 0, "a");
    let twice = Message::Channels { channels: Vec::new() };
    assert_eq!(sim.router.on_node_message(twice, sim.now).unwrap_err().code(), code::PROTOCOL_VIOLATION);
    sim.router.node_left(&Problem::lost("test"), sim.now);
    sim.settle();
    assert!(sim.clients[&3].received.iter().any(|(_, message)| *message == Message::Channels { channels: Vec::new() }));
    sim.connect_node();
    assert_eq!(sim.router.on_node_message(data(0, 0, "b"), sim.now).unwrap_err().code(), code::PROTOCOL_VIOLATION);
}

fn acked_to_node(sim: &Simulation) -> u64 {
    let acks = sim.node_inbox.iter().map(|(_, message)| match message {
        Message::ChannelAck { bytes, .. } => *bytes,
        _ => 0,
    });
    acks.sum()
}

/// Sends 4 MB as fast as the node's ack window allows, and returns what each of `readers` got.
fn send_burst(sim: &mut Simulation, readers: &[u64]) -> Vec<usize> {
    let mut received = vec![0; readers.len()];
    let mut sent = 0;
    for _ in 0..600 {
        while sent < 200 && sent * 20_016 - acked_to_node(sim) < 64 << 10 {
            sim.send_from_node(data(1, 0, &"y".repeat(20_000)));
            sim.settle();
            sent += 1;
        }
        sim.play(ms(50));
        for (total, &id) in received.iter_mut().zip(readers) {
            *total += read(sim, id).len();
        }
    }
    received
}

#[test]
fn a_burst_is_held_to_the_fastest_subscriber_and_recorded_whole() {
    let mut channel = Channel::new("test", Delivery::Broadcast, Scope::Picture);
    channel.is_recorded = true;
    for readers in [&[1, RECORDER][..], &[RECORDER]] {
        let mut sim = world_with(channel.clone());
        sim.record();
        assert_eq!(send_burst(&mut sim, readers), vec![4_000_000; readers.len()]);
        assert_eq!(sim.statuses(2).last().unwrap().1, code::TOO_SLOW);
    }
}

#[test]
fn a_unicast_burst_is_held_to_its_recipient() {
    assert_eq!(send_burst(&mut sim(Delivery::Unicast), &[1, 2]), [4_000_000, 0]);
}

#[test]
fn the_recorder_keeps_the_tail_while_it_waits_for_a_seek_points_snapshot() {
    let mut channel = Channel::new("test", Delivery::SnapshotThenTail, Scope::Picture);
    channel.is_recorded = true;
    let mut sim = world_with(channel);
    sim.record();
    publish(&mut sim, 0, SNAPSHOT, "[first]");
    subscribe(&mut sim, RECORDER);
    publish(&mut sim, 0, 0, "a");
    sim.play(seconds(1));
    publish(&mut sim, 0, SNAPSHOT, "[second]");
    publish(&mut sim, 0, 0, "b");
    assert_eq!([RECORDER, 1].map(|id| read(&mut sim, id)), ["[first]a[second]b", "[first]ab"]);
}

#[test]
fn no_message_to_a_viewer_can_be_superseded_in_the_outbox() {
    let mut sim = sim(Delivery::Latest);
    publish(&mut sim, 0, ChannelData::SUPERSEDES, "a");
    let (_, message) = sim.clients[&1].received.last().unwrap();
    assert_eq!(*message, data(0, ChannelData::LOW_PRIORITY, "a"));
}

#[test]
fn the_relay_names_its_capabilities_only_once_it_has_the_declaration() {
    let is_told = |sim: &Simulation| sim.node_inbox.iter().any(|(_, message)| message.name() == "Capabilities");
    let mut without_channels = Simulation::new(Screen::Still, 1);
    without_channels.settle();
    assert!(!is_told(&without_channels) && is_told(&sim(Delivery::Latest)));
}

#[test]
fn an_unanswered_snapshot_request_is_repeated() {
    let mut sim = sim(Delivery::SnapshotThenTail);
    let requests = |sim: &Simulation| sim.node_inbox.iter().filter(|(_, each)| each.name() == "Subscribe").count();
    sim.play(seconds(9));
    assert_eq!(requests(&sim), 1);
    sim.play(seconds(2));
    assert_eq!(requests(&sim), 2);
    publish(&mut sim, 0, SNAPSHOT, "[late]");
    sim.play(seconds(30));
    assert_eq!((requests(&sim), read(&mut sim, 1)), (2, "[late]".into()));
}

#[test]
fn onlookers_cannot_fill_the_link_to_the_node() {
    let mut channel = Channel::new("test", Delivery::Broadcast, Scope::Picture);
    channel.direction = Direction::ToNode;
    channel.needs_control = false;
    let mut sim = world_with(channel);
    let send_ten = |sim: &mut Simulation| {
        for _ in 0..10 {
            sim.send_from_viewer(1, data(0, 0, &"y".repeat(20_000)));
            sim.play(seconds(1));
        }
        sim.node_inbox.iter().filter(|(_, message)| message.name() == "ChannelData").count()
    };
    assert_eq!(send_ten(&mut sim), 4);
    sim.send_from_node(Message::ChannelAck { channel: 0, bytes: 4 * 20_016 });
    assert_eq!(send_ten(&mut sim), 8);
}

#[test]
fn a_new_declaration_waits_until_a_viewer_has_the_data_of_the_last() {
    let mut sim = sim(Delivery::Broadcast);
    publish(&mut sim, 0, 0, "old");
    sim.send_from_viewer(1, Message::Subscribe { channel: 0, is_on: false, history: 0 });
    sim.router.node_left(&Problem::lost("test"), sim.now);
    sim.connect_node();
    let declaration = Message::Channels { channels: vec![Channel::new("other", Delivery::Broadcast, Scope::Picture)] };
    sim.send_from_node(declaration.clone());
    sim.settle();
    let has_it = |sim: &Simulation, id| sim.clients[&id].received.iter().any(|(_, message)| *message == declaration);
    assert_eq!([1, 2, 3].map(|id| has_it(&sim, id)), [false, false, true]);
    assert_eq!(read(&mut sim, 1), "old");
    assert!(has_it(&sim, 1));
}

#[test]
fn a_unicast_channel_cannot_be_recorded() {
    let mut channel = Channel::new("test", Delivery::Unicast, Scope::Picture);
    channel.is_recorded = true;
    assert!(Channel::check_list(&[channel]).unwrap_err().message().contains("unicast"));
}
