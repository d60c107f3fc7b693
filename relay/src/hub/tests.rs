//! The hub against a model node and model viewers, on a clock that jumps.

use std::collections::{HashMap, VecDeque};

use framewire_transport::{Message, Monitor, Update};

use super::{placement::*, *};

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

#[derive(Default)]
struct NodeLane {
    sent: u64,
    credit: u64,
    /// The frame that it last sent.
    frame: Option<u32>,
    fence: Option<u32>,
}

#[derive(Default)]
struct Client {
    unacked: VecDeque<u32>,
    /// The frame that its picture shows. An update holds the frame that it follows and the one that it makes.
    frame: Option<u32>,
    keyframes: usize,
    frozen: bool,
    others: Vec<Message>,
}

struct World {
    hub: Hub,
    now: Duration,
    frame: u32,
    lanes: BTreeMap<u32, NodeLane>,
    clients: HashMap<ViewerId, Client>,
    uploads: usize,
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            hub: Hub::new("desk"),
            now: ms(0),
            frame: 0,
            lanes: BTreeMap::new(),
            clients: HashMap::new(),
            uploads: 0,
        };
        world.connect_node();
        world
    }

    fn connect_node(&mut self) {
        self.hub.node_joined();
        self.node_says(Message::Monitors {
            source: "test".into(),
            monitors: vec![Monitor { width: 9, height: 9, ..Monitor::default() }],
        });
    }

    fn node_says(&mut self, message: Message) {
        self.hub.on_node_message(message, self.now).unwrap();
    }

    fn viewer_says(&mut self, id: ViewerId, message: Message) {
        self.hub.on_viewer_message(id, message, self.now).unwrap();
        self.settle();
    }

    fn join(&mut self, id: ViewerId, codecs: u32) {
        self.clients.insert(id, Client::default());
        self.hub.viewer_joined(id, self.now);
        self.now += ms(1);
        self.viewer_says(id, Message::Watch { monitor: 0, preset: String::new(), codecs });
    }

    fn encode(&mut self, lane: u32) {
        let state = self.lanes.get_mut(&lane).unwrap();
        let before = state.frame.replace(self.frame);
        (state.sent, self.uploads) = (state.sent + 1, self.uploads + 1);
        let data = [before.unwrap_or(0).to_le_bytes(), self.frame.to_le_bytes()].concat().into();
        self.node_says(Message::Update {
            update: Update { lane, monitor: 0, flags: before.is_none().into(), age: 0, data },
        });
    }

    fn node_hears(&mut self, message: Message) {
        match message {
            Message::OpenLane { lane, .. } => _ = self.lanes.insert(lane, NodeLane::default()),
            Message::CloseLane { lane } => _ = self.lanes.remove(&lane),
            Message::Credit { lane, updates, .. } => {
                _ = self.lanes.entry(lane).and_modify(|lane| lane.credit = updates)
            }
            Message::LaneFence { lane, id } => _ = self.lanes.entry(lane).and_modify(|lane| lane.fence = Some(id)),
            Message::Merge { lane, into } => {
                self.encode(lane);
                self.encode(into);
                self.lanes.remove(&lane);
                self.node_says(Message::Merged { lane, into });
            }
            _ => {}
        }
    }

    fn viewer_hears(&mut self, id: ViewerId, message: Message) {
        let client = self.clients.get_mut(&id).unwrap();
        let Message::Update { update } = message else { return client.others.push(message) };
        let [before, after] = [0, 4].map(|at| u32::from_le_bytes(update.data[at..at + 4].try_into().unwrap()));
        assert!(
            update.is_key() || client.frame == Some(before),
            "viewer {id} got an update that does not follow its picture"
        );
        client.keyframes += usize::from(update.is_key());
        client.frame = Some(after);
        client.unacked.push_back(after);
    }

    /// Runs everything that takes no time.
    fn settle(&mut self) {
        loop {
            let mail: Vec<_> = self.hub.take_mail().collect();
            let mut is_busy = !mail.is_empty();
            for (peer, message) in mail {
                match peer {
                    Peer::Node => self.node_hears(message),
                    Peer::Viewer(id) => self.viewer_hears(id, message),
                }
            }
            for lane in self.lanes.keys().copied().collect::<Vec<_>>() {
                let state = self.lanes.get_mut(&lane).unwrap();
                if state.frame != Some(self.frame) && state.sent < state.credit {
                    self.encode(lane);
                    is_busy = true;
                } else if let Some(id) = state.fence.take_if(|_| state.frame == Some(self.frame)) {
                    [false, true]
                        .into_iter()
                        .for_each(|exact| self.node_says(Message::LaneFenceReached { lane, id, exact }));
                    is_busy = true;
                }
            }
            for (&id, client) in
                self.clients.iter_mut().filter(|(_, client)| !client.frozen && !client.unacked.is_empty())
            {
                let count = client.unacked.drain(..).count() as u32;
                self.hub
                    .on_viewer_message(id, Message::Ack { monitor: 0, count, held: 0, deferred: 0 }, self.now)
                    .unwrap();
                is_busy = true;
            }
            if !is_busy {
                return;
            }
        }
    }

    /// The screen changes every 20 ms.
    fn play(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / 20 {
            (self.now, self.frame) = (self.now + ms(20), self.frame + 1);
            self.hub.tick(self.now);
            self.settle();
        }
    }

    fn freeze(&mut self, id: ViewerId, frozen: bool) {
        self.clients.get_mut(&id).unwrap().frozen = frozen;
        self.settle();
    }

    fn is_current(&self, id: ViewerId) -> bool {
        self.clients[&id].frame == Some(self.frame)
    }
}

#[test]
fn viewers_with_the_same_wish_share_one_upload() {
    let mut world = World::new();
    (1..=50).for_each(|id| world.join(id, 7));
    world.play(ms(1000));
    assert_eq!((world.lanes.len(), world.uploads), (1, 51));
    world.join(51, 0);
    assert_eq!(world.lanes.len(), 2);
    assert!((1..=51).all(|id| world.is_current(id)));
}

#[test]
fn a_lone_viewer_that_stops_acking_stops_the_node_and_then_gets_only_the_newest() {
    let mut world = World::new();
    world.join(1, 7);
    world.freeze(1, true);
    world.play(ms(60_000));
    assert!(world.uploads <= 7, "{}", world.uploads);
    world.freeze(1, false);
    assert!(world.is_current(1) && world.uploads <= 8 && world.clients[&1].keyframes == 1);
}

#[test]
fn an_early_joiner_replays_and_a_late_one_catches_up_and_merges_without_a_keyframe_for_the_others() {
    let mut world = World::new();
    world.join(1, 7);
    world.play(ms(400));
    world.join(2, 7);
    assert!(world.is_current(2) && world.lanes.len() == 1);
    world.play(ms(3000));
    world.join(3, 7);
    world.join(4, 7);
    assert!(world.is_current(3) && world.is_current(4) && world.lanes.len() == 2);
    world.play(SETTLING - ms(20));
    assert_eq!(world.lanes.len(), 2);
    world.play(ms(1100));
    assert_eq!(world.lanes.len(), 1);
    world.play(ms(2000));
    assert!((1..=4).all(|id| world.is_current(id) && world.clients[&id].keyframes == 1));
    assert_eq!(world.hub.next_tick(), None);
}

#[test]
fn a_frozen_viewer_holds_up_nobody_and_keeps_nothing_waiting() {
    let mut world = World::new();
    (1..=2).for_each(|id| world.join(id, 7));
    world.freeze(2, true);
    for _ in 0..200 {
        world.play(ms(20));
        assert!(world.is_current(1));
    }
    assert!(world.hub.viewers[&2].watches[&0].backlog.is_empty() && world.lanes.len() == 1);
    world.freeze(2, false);
    assert!(world.is_current(2) && world.clients[&1].keyframes == 1);
}

#[test]
fn a_stream_of_joiners_keeps_to_a_few_lanes() {
    let mut world = World::new();
    for id in 1..30 {
        world.join(id, 7);
        world.play(ms(2500));
        assert!(world.lanes.len() <= MOST_LANES && (1..=id).all(|id| world.is_current(id)));
    }
    assert_eq!(world.clients[&1].keyframes, 1);
}

#[test]
fn an_unwatched_lane_sends_nothing_serves_a_reload_and_is_then_closed() {
    let mut world = World::new();
    world.join(1, 7);
    world.viewer_says(1, Message::Unwatch { monitor: 0 });
    world.play(LINGER - ms(20));
    assert_eq!((world.lanes.len(), world.uploads), (1, 1));
    world.join(2, 7);
    assert!(world.is_current(2) && world.uploads == 2);
    world.hub.viewer_left(2, world.now);
    world.play(LINGER + ms(1100));
    assert!(world.lanes.is_empty() && world.hub.next_tick().is_none());
}

#[test]
fn a_fence_is_answered_to_its_asker_after_the_current_picture_even_across_a_change_of_lane() {
    let mut world = World::new();
    (1..=2).for_each(|id| world.join(id, 7));
    world.freeze(2, true);
    world.play(ms(200));
    world.viewer_says(2, Message::Fence { monitor: 0, id: 9 });
    world.play(ms(2000));
    let fences = |world: &World, id| {
        world.clients[&id]
            .others
            .iter()
            .filter(|other| matches!(other, Message::FenceReached { .. }))
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(fences(&world, 2), []);
    world.freeze(2, false);
    assert_eq!(fences(&world, 2).last(), Some(&Message::FenceReached { monitor: 0, id: 9, exact: true }));
    assert!(world.is_current(2) && fences(&world, 1).is_empty());
}

#[test]
fn a_watch_outlasts_the_node() {
    let mut world = World::new();
    world.join(1, 7);
    world.hub.node_left(None);
    world.lanes.clear();
    world.play(ms(100));
    assert!(
        matches!(world.clients[&1].others.last(), Some(Message::Problem { problem, fatal: false }) if problem.code() == code::NODE_OFFLINE)
    );
    world.connect_node();
    world.settle();
    assert!(world.is_current(1) && world.clients[&1].keyframes == 2);
}

#[test]
fn an_update_that_never_ends_is_refused() {
    let mut world = World::new();
    world.join(1, 7);
    for data in [vec![0; 500_000].into(), Default::default()] {
        let update = Update { lane: 1, monitor: 0, flags: Update::MORE, age: 0, data };
        let refusal =
            (0..300).find_map(|_| world.hub.on_node_message(Message::Update { update: update.clone() }, ms(9)).err());
        assert_eq!(refusal.unwrap().code(), code::PROTOCOL_VIOLATION);
    }
}

#[test]
fn the_estimate_follows_the_link_and_not_the_viewers_decoding() {
    for (rate, held) in [(625_000, ms(1)), (625_000, ms(25)), (40_000, ms(5)), (5_000_000, ms(25))] {
        let (mut window, mut now) = (window::Window::new(), ms(0));
        window.observe_round_trip(ms(60), now);
        for _ in 0..50 {
            window.observe_round_trip(ms(60), now);
            window.sent(0, 100_000, ms(0), now);
            now += ms(60) + Duration::from_secs(100_000) / rate + held;
            window.acked(0, 1, held, ms(0), now).unwrap();
        }
        assert!(window.rate().abs_diff(rate.into()) * 10 < rate.into(), "{} for {rate}", window.rate());
    }
}
