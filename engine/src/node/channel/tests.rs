use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use framewire_protocol::{ChannelData, Message, ViewerDetails, capability};
use framewire_transport::Connection;

use super::{
    ChannelEvent, ChannelSet, NodeChannel,
    state::{MAX_INCOMING_MESSAGES, MAX_UNACKED_BYTES},
};
use crate::{Channel, Delivery, Direction, Participant, Problem, Role, Scope, code};

struct Fixture {
    set: ChannelSet,
    channel: NodeChannel,
    node: Connection,
    relay: Connection,
}

impl Fixture {
    /// The channel is declared, and the relay has not sent its capabilities yet.
    async fn negotiating(delivery: Delivery) -> Self {
        let mut declaration = Channel::new("test", delivery, Scope::Picture);
        declaration.direction = Direction::Both;
        let mut set = ChannelSet::new(&[declaration], Arc::default()).unwrap();
        let (node, mut relay) = Connection::pair();
        set.connected(node.sender());
        assert!(matches!(relay.receive().await, Ok(Message::Channels { channels }) if channels.len() == 1));
        Self { channel: set.handles().remove(0), set, node, relay }
    }

    async fn connected(delivery: Delivery) -> Self {
        let mut fixture = Self::negotiating(delivery).await;
        fixture.set.on_capabilities(&[capability::CHANNELS.into()]);
        fixture
    }

    /// The channel messages that have reached the relay.
    async fn received(&mut self) -> Vec<ChannelData> {
        self.node.sender().send(Message::Leave {});
        let mut messages = Vec::new();
        loop {
            match self.relay.receive().await.unwrap() {
                Message::ChannelData { message } => messages.push(message),
                Message::Leave {} => return messages,
                _ => {}
            }
        }
    }
}

fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn ada() -> Participant {
    Participant::new(7, "Ada".to_owned(), Role::Viewer)
}

#[tokio::test]
async fn a_snapshot_leaves_in_parts_as_acks_come_and_later_messages_wait_behind_it() {
    let mut fixture = Fixture::connected(Delivery::SnapshotThenTail).await;
    fixture.set.on_subscribe(0, true, 5);
    assert_eq!(fixture.channel.next_event().await, Ok(ChannelEvent::SnapshotRequested { history: 5 }));
    fixture.channel.send_snapshot(vec![0; MAX_UNACKED_BYTES as usize + 1]).await.unwrap();
    assert!(poll_once(fixture.channel.send("too early")).is_pending());

    let mut messages = fixture.received().await;
    assert_eq!(messages.len(), 2);
    fixture.set.on_ack(0, messages.iter().map(ChannelData::weight).sum());
    fixture.channel.send("tail").await.unwrap();
    messages.extend(fixture.received().await);
    let flags: Vec<_> = messages.iter().map(|message| message.flags ^ ChannelData::LOW_PRIORITY).collect();
    let part = ChannelData::SNAPSHOT;
    assert_eq!(flags, [part | ChannelData::SNAPSHOT_START, part, part | ChannelData::SNAPSHOT_END, 0]);
}

#[tokio::test]
async fn an_unreliable_channel_drops_what_does_not_fit_the_window() {
    let mut fixture = Fixture::connected(Delivery::Unreliable).await;
    for _ in 0..5 {
        fixture.channel.send(vec![0; Channel::MAX_MESSAGE_LENGTH]).await.unwrap();
    }
    assert_eq!(fixture.received().await.len(), 2);
}

#[tokio::test]
async fn the_latest_message_is_sent_again_after_reconnecting() {
    let mut fixture = Fixture::connected(Delivery::Latest).await;
    fixture.channel.send("state").await.unwrap();
    let first = fixture.received().await;
    fixture.set.disconnected();
    fixture.set.connected(fixture.node.sender());
    fixture.set.on_capabilities(&[capability::CHANNELS.into()]);
    assert_eq!(first.len(), 1);
    assert_eq!(fixture.received().await, first);
}

#[tokio::test]
async fn an_old_relay_and_a_stopped_node_are_reported() {
    let mut fixture = Fixture::negotiating(Delivery::Broadcast).await;
    assert!(poll_once(fixture.channel.send("hello")).is_pending());
    fixture.set.on_heartbeat();
    assert!(matches!(fixture.channel.next_event().await, Ok(ChannelEvent::Unsupported(_))));
    assert_eq!(fixture.channel.send("hello").await.unwrap_err().code(), code::VERSION_UNSUPPORTED);
    drop(fixture.set);
    assert_eq!(fixture.channel.next_event().await.unwrap_err().code(), code::SHARE_ENDED);
}

#[tokio::test]
async fn a_viewers_message_is_refused_without_control_or_room() {
    let fixture = Fixture::connected(Delivery::Unicast).await;
    fixture.set.roster.add(ada(), ViewerDetails::default());
    let message = || ChannelData { viewer: ada().id, data: "hi".into(), ..ChannelData::default() };
    assert!(fixture.set.on_data(message(), |_| Err(Problem::invalid("No control.", ""))).is_err());
    for _ in 0..MAX_INCOMING_MESSAGES {
        fixture.set.on_data(message(), |_| Ok(())).unwrap();
    }
    assert_eq!(fixture.set.on_data(message(), |_| Ok(())).unwrap_err().code(), code::INPUT_BUSY);
    assert_eq!(fixture.channel.next_event().await, Ok(ChannelEvent::Message { from: ada(), data: "hi".into() }));

    fixture.channel.send_to(&ada(), "hello").await.unwrap();
    fixture.set.roster.remove(ada().id);
    assert!(fixture.channel.send_to(&ada(), "hello").await.is_err());
}
