//! Forwarding the parts of an update as they arrive.

use std::time::Duration;

use framewire_protocol::{Message, Monitor, Participant, Preset, PresetName, Role, Update, codecs::UNFINISHED_UPDATES};

use super::ms;
use crate::{Access, Peer, Router, ViewerId, ViewerLimits, offline};

const EAGER: ViewerId = 1;
const RELEASED: ViewerId = 2;

struct Fixture {
    router: Router,
    now: Duration,
}

impl Fixture {
    /// Both viewers watch two monitors, on the lanes 1 and 2.
    fn new() -> Self {
        let router = Router::new("desk", PresetName::ALL.map(Preset::standard), offline("desk", "is not connected"));
        let mut this = Self { router, now: ms(0) };
        this.router.node_joined(this.now);
        let mut monitors = vec![Monitor::new("", (0, 0), (1920, 1080)); 2];
        monitors[1].id = 1;
        this.router.on_node_message(Message::Monitors { source: "test".into(), monitors }, this.now).unwrap();
        for (id, codecs) in [(EAGER, UNFINISHED_UPDATES), (RELEASED, 0)] {
            let who = Participant::new(id, format!("#{id}"), Role::Viewer);
            this.router.viewer_joined(who, Access::unlimited(), ViewerLimits::default(), this.now);
            for monitor in 0..2 {
                this.send_from_viewer(id, Message::Watch { monitor, preset: String::new(), codecs });
            }
        }
        this
    }

    fn send_from_viewer(&mut self, id: ViewerId, message: Message) {
        self.router.on_viewer_message(id, message, self.now).unwrap();
    }

    fn send_part(&mut self, monitor: u32, flags: u32, tag: u8, length: usize) {
        let update = Update { lane: monitor + 1, monitor, flags, age: 0, data: vec![tag; length].into() };
        self.router.on_node_message(Message::Update { update }, self.now).unwrap();
    }

    /// What each viewer has been sent since the last call: each part's tag, or `!` for a discard.
    fn sent(&mut self) -> [String; 2] {
        let mut tags = [String::new(), String::new()];
        for (peer, message) in self.router.drain_messages() {
            if let (Peer::Viewer(id), Message::Update { update }) = (peer, message) {
                tags[usize::from(id == RELEASED)].push(if update.is_discard() { '!' } else { update.data[0].into() });
            }
        }
        tags
    }
}

#[test]
fn each_part_is_forwarded_at_once_to_a_viewer_that_can_discard_it() {
    let mut fixture = Fixture::new();
    fixture.send_part(0, Update::KEY | Update::MORE, b'a', 1000);
    fixture.send_part(0, Update::KEY | Update::MORE, b'b', 1000);
    assert_eq!(fixture.sent(), ["ab", ""]);
    fixture.send_part(0, Update::KEY, b'c', 1000);
    assert_eq!(fixture.sent(), ["c", "abc"]);
}

#[test]
fn the_parts_of_two_updates_are_never_interleaved() {
    let mut fixture = Fixture::new();
    fixture.send_part(0, Update::KEY | Update::MORE, b'a', 1000);
    fixture.send_part(1, Update::KEY | Update::MORE, b'x', 1000);
    fixture.send_part(1, Update::KEY, b'y', 1000);
    fixture.send_part(0, Update::KEY, b'b', 1000);
    assert_eq!(fixture.sent(), ["abxy", "xyab"]);
}

#[test]
fn an_update_that_will_not_be_completed_is_discarded() {
    let endings: [fn(&mut Fixture); 3] = [
        |fixture| _ = fixture.router.node_left(&offline("desk", "has left"), fixture.now),
        |fixture| fixture.send_from_viewer(EAGER, Message::Unwatch { monitor: 0 }),
        |fixture| fixture.send_from_viewer(EAGER, Message::Refresh { monitor: 0 }),
    ];
    for end in endings {
        let mut fixture = Fixture::new();
        fixture.send_part(0, Update::KEY | Update::MORE, b'a', 1000);
        end(&mut fixture);
        assert_eq!(fixture.sent(), ["a!", ""]);
    }
}

#[test]
fn after_a_discard_only_an_ack_gets_a_viewer_unfinished_updates_again() {
    let mut fixture = Fixture::new();
    fixture.send_part(0, Update::KEY | Update::MORE, b'a', 1000);
    fixture.send_from_viewer(EAGER, Message::Unwatch { monitor: 0 });
    fixture.send_part(1, Update::KEY | Update::MORE, b'x', 1000);
    assert_eq!(fixture.sent()[0], "a!");
    fixture.send_part(1, Update::KEY, b'y', 1000);
    fixture.send_from_viewer(EAGER, Message::Ack { monitor: 1, count: 1, held: 0, deferred: 0 });
    fixture.send_part(1, Update::MORE, b'z', 1000);
    assert_eq!(fixture.sent()[0], "xyz");
}

#[test]
fn a_slow_uplink_does_not_make_the_viewers_link_look_slow() {
    let mut fixture = Fixture::new();
    fixture.send_part(0, Update::KEY, b'a', 1000);
    for _ in 0..10 {
        fixture.send_from_viewer(EAGER, Message::Ack { monitor: 0, count: 1, held: 0, deferred: 0 });
        for flags in [Update::MORE, Update::MORE, 0] {
            fixture.now += ms(300);
            fixture.send_part(0, flags, b'b', Update::MAX_PART_LENGTH);
        }
        fixture.now += ms(1);
    }
    let rate = fixture.router.lanes.link_rate(EAGER);
    assert!(rate > 900_000, "{rate}");
}
