use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use framewire_protocol::{HEARTBEAT_PERIOD, Message, Monitor, Participant, Preset, PresetName, Problem, Role, Update};

use super::ms;
use crate::{Peer, RECORDER, Router, ViewerId, ViewerLimits, offline};

/// What the screen does, 50 times a second.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Screen {
    Still,
    /// Updates of a few bytes, whatever the link.
    Ticker,
    /// Each row must be sent, so skipped frames make the next one larger, up to what the link carries in 400 ms.
    Scroll,
    /// The same up to a page, from a node that cannot send less.
    Pages,
    /// Its frames follow the rate in the credit.
    Film,
}

pub(super) struct NodeLane {
    preset: Preset,
    sent: (u64, u64),
    credit: (u64, u64),
    rate: u64,
    ceiling: u64,
    next_at: Duration,
    /// The frame that it last sent.
    frame: Option<u32>,
    fence: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    /// Bits a second.
    pub(super) rate: u64,
    pub(super) one_way: Duration,
    /// The share of packets that take another round trip.
    pub(super) loss: f64,
}

impl Link {
    pub(super) const INSTANT: Self = Self { rate: u64::MAX, one_way: ms(0), loss: 0.0 };

    pub(super) fn wan(rate: u64) -> Self {
        Self { rate, one_way: ms(30), loss: 0.01 }
    }
}

pub(super) struct Client {
    pub(super) link: Link,
    /// Each message, and its bits that have still to pass the narrowest point.
    queue: VecDeque<(Message, u64)>,
    arriving: VecDeque<(Duration, Message)>,
    acks: VecDeque<Duration>,
    pub(super) is_frozen: bool,
    /// An update holds the frame that it follows and the one that it makes.
    pub(super) frame: Option<u32>,
    pub(super) keyframes: usize,
    pub(super) bytes: u64,
    /// All but updates, with when the relay sent them.
    pub(super) received: Vec<(Duration, Message)>,
}

pub(super) struct Simulation {
    pub(super) router: Router,
    pub(super) now: Duration,
    pub(super) screen: Screen,
    pub(super) is_node_frozen: bool,
    /// Of the update that a fence forces.
    pub(super) fence_bytes: u64,
    /// When each frame appeared.
    frames: Vec<Duration>,
    pub(super) lanes: BTreeMap<u32, NodeLane>,
    pub(super) clients: BTreeMap<ViewerId, Client>,
    pub(super) uploads: usize,
    /// What the node was sent, but for acks, with the times.
    pub(super) node_inbox: Vec<(Duration, Message)>,
    pub(super) node_ended: Option<(Duration, Problem)>,
    rng: fastrand::Rng,
}

impl Simulation {
    pub(super) fn new(screen: Screen, seed: u64) -> Self {
        let mut sim = Self {
            router: Router::new("desk", PresetName::ALL.map(Preset::standard), offline("desk", "is not connected")),
            now: ms(0),
            screen,
            is_node_frozen: false,
            fence_bytes: 0,
            frames: vec![ms(0)],
            lanes: BTreeMap::new(),
            clients: BTreeMap::new(),
            uploads: 0,
            node_inbox: Vec::new(),
            node_ended: None,
            rng: fastrand::Rng::with_seed(seed),
        };
        sim.connect_node();
        sim
    }

    pub(super) fn connect_node(&mut self) {
        self.router.node_joined(self.now);
        let monitors = vec![Monitor::new("", (0, 0), (1920, 1080))];
        self.send_from_node(Message::Monitors { source: "test".into(), monitors });
    }

    pub(super) fn send_from_node(&mut self, message: Message) {
        self.router.on_node_message(message, self.now).unwrap();
    }

    pub(super) fn send_from_viewer(&mut self, id: ViewerId, message: Message) {
        self.router.on_viewer_message(id, message, self.now).unwrap();
        self.settle();
    }

    pub(super) fn join(&mut self, id: ViewerId) {
        self.join_with(id, Link::INSTANT, "", 7);
    }

    pub(super) fn record(&mut self) {
        self.add_client(RECORDER, Link::INSTANT);
        self.router.recorder_joined(self.now);
        self.make_seek_point();
    }

    pub(super) fn make_seek_point(&mut self) {
        self.send_from_viewer(RECORDER, Message::Watch { monitor: 0, preset: "native".into(), codecs: 7 });
    }

    fn add_client(&mut self, id: ViewerId, link: Link) {
        let (queue, arriving, acks, received) = Default::default();
        self.clients.insert(
            id,
            Client { link, queue, arriving, acks, is_frozen: false, frame: None, keyframes: 0, bytes: 0, received },
        );
    }

    pub(super) fn join_with(&mut self, id: ViewerId, link: Link, preset: &str, codecs: u32) {
        self.add_client(id, link);
        // As if the monitors had been sent a round trip ago.
        let who = Participant::new(id, format!("#{id}"), if id < 100 { Role::Controller } else { Role::Viewer });
        self.router.viewer_joined(
            who,
            crate::Access::unlimited(),
            ViewerLimits::default(),
            self.now.saturating_sub(2 * link.one_way),
        );
        self.send_from_viewer(id, Message::Watch { monitor: 0, preset: preset.into(), codecs });
    }

    pub(super) fn client(&mut self, id: ViewerId) -> &mut Client {
        self.clients.get_mut(&id).unwrap()
    }

    fn frame(&self) -> u32 {
        self.frames.len() as u32 - 1
    }

    fn encode(&mut self, lane: u32) {
        let frame = self.frame();
        let state = self.lanes.get_mut(&lane).unwrap();
        let before = state.frame.replace(frame);
        let ceiling = [state.preset.rate, state.ceiling].into_iter().filter(|&rate| rate > 0).min().unwrap_or(u64::MAX);
        let page = if state.preset.widest == 0 { 120_000 } else { 30 * u64::from(state.preset.widest) };
        let budget = (state.rate.min(ceiling) * 2 / 5).clamp(3000, page);
        let rows = |before: u32| (page / 100 * u64::from(frame - before)).max(600);
        let bytes = match (self.screen, before) {
            _ if before == Some(frame) && self.fence_bytes > 0 => self.fence_bytes,
            (Screen::Still | Screen::Ticker, _) => 600,
            (Screen::Pages, None) => page,
            (_, None) => budget,
            (Screen::Scroll, Some(before)) => rows(before).min(budget),
            (Screen::Pages, Some(before)) => rows(before).min(page),
            (Screen::Film, _) => (state.rate.min(ceiling) * 7 / 10 / u64::from(state.preset.fps)).clamp(3000, page / 3),
        };
        let pace =
            (Duration::from_secs(1) / state.preset.fps).max(Duration::from_secs_f64(bytes as f64 / ceiling as f64));
        state.sent = (state.sent.0 + 1, state.sent.1 + bytes);
        state.next_at = self.now + pace;
        self.uploads += 1;
        let mut data = [before.unwrap_or(0).to_le_bytes(), frame.to_le_bytes()].concat();
        data.resize(bytes as usize, 0);
        let update = Update { lane, monitor: 0, flags: before.is_none().into(), age: 0, data: data.into() };
        self.send_from_node(Message::Update { update });
    }

    fn node_receive(&mut self, message: Message) {
        match message.clone() {
            Message::Ack { .. } => return,
            Message::OpenLane { lane, preset, .. } => {
                let state = NodeLane {
                    preset,
                    sent: (0, 0),
                    credit: (0, 0),
                    rate: 0,
                    ceiling: 0,
                    next_at: ms(0),
                    frame: None,
                    fence: None,
                };
                self.lanes.insert(lane, state);
            }
            Message::CloseLane { lane } => _ = self.lanes.remove(&lane),
            Message::Credit { lane, updates, bytes, rate, ceiling, .. } => {
                if let Some(lane) = self.lanes.get_mut(&lane) {
                    lane.credit = (updates, bytes);
                    lane.rate = rate;
                    lane.ceiling = ceiling;
                }
            }
            Message::LaneFence { lane, id } => {
                if let Some(lane) = self.lanes.get_mut(&lane) {
                    lane.fence = Some(id);
                }
            }
            Message::Merge { lane, into } if self.lanes.contains_key(&lane) && self.lanes.contains_key(&into) => {
                self.encode(lane);
                self.encode(into);
                self.lanes.remove(&lane);
                self.send_from_node(Message::Merged { lane, into });
            }
            _ => {}
        }
        self.node_inbox.push((self.now, message));
    }

    fn run_node(&mut self) {
        if self.is_node_frozen {
            return;
        }
        for lane in self.lanes.keys().copied().collect::<Vec<_>>() {
            let frame = self.frame();
            let state = self.lanes.get_mut(&lane).unwrap();
            let has_credit = state.sent.0 < state.credit.0 && state.sent.1 < state.credit.1;
            if state.frame != Some(frame) && has_credit && state.next_at <= self.now {
                self.encode(lane);
            } else if let Some(id) = state.fence.take_if(|_| state.frame == Some(frame)) {
                let exact = state.preset.is_exact(1920);
                if self.fence_bytes > 0 {
                    self.encode(lane);
                }
                for exact in [false, exact] {
                    self.send_from_node(Message::LaneFenceReached { lane, id, exact });
                }
            }
        }
    }

    /// Passes up to `time`'s worth of bits through each link, and has the viewers take what has arrived.
    fn run_viewers(&mut self, time: Duration) {
        for (&id, client) in &mut self.clients {
            let mut bits = (client.link.rate / 1000).saturating_mul(time.as_millis() as u64);
            while let Some((_, left)) = client.queue.front_mut() {
                let passed = if client.link.rate == u64::MAX { *left } else { bits.min(*left) };
                *left -= passed;
                bits = bits.saturating_sub(passed);
                let is_lost = passed > 0 && self.rng.f64() < client.link.loss * passed as f64 / 11_000.0;
                let at = self.now + client.link.one_way * if is_lost { 3 } else { 1 };
                // A lost packet holds up all that follows it.
                if is_lost {
                    client.arriving.push_back((at, Message::Heartbeat { round_trip: 0 }));
                }
                let Some((message, _)) = client.queue.pop_front_if(|(_, left)| *left == 0) else { break };
                client.arriving.push_back((at, message));
            }
            while let Some((_, message)) = client.arriving.pop_front_if(|(at, _)| *at <= self.now && !client.is_frozen)
            {
                let Message::Update { update } = message else { continue };
                let [before, after] = [0, 4].map(|at| u32::from_le_bytes(update.data[at..at + 4].try_into().unwrap()));
                assert!(update.is_key() || client.frame == Some(before), "viewer {id} got an update out of order");
                client.frame = Some(after);
                client.keyframes += usize::from(update.is_key());
                client.acks.push_back(self.now + client.link.one_way);
            }
            while client.acks.pop_front_if(|at| *at <= self.now).is_some() {
                self.router
                    .on_viewer_message(id, Message::Ack { monitor: 0, count: 1, held: 0, deferred: 0 }, self.now)
                    .unwrap();
            }
        }
    }

    /// Runs everything that takes no time.
    pub(super) fn settle(&mut self) {
        loop {
            self.run_node();
            self.run_viewers(ms(0));
            let messages: Vec<_> = self.router.drain_messages().collect();
            if messages.is_empty() {
                return;
            }
            for (peer, message) in messages {
                match (peer, &message, self.now) {
                    (Peer::Node, ..) => self.node_receive(message),
                    (Peer::Viewer(id), Message::Update { update }, _) => {
                        let bytes = update.data.len() as u64;
                        let client = self.client(id);
                        client.bytes += bytes;
                        client.queue.push_back((message, 8 * bytes));
                    }
                    (Peer::Viewer(id), _, now) => self.client(id).received.push((now, message)),
                }
            }
        }
    }

    pub(super) fn play(&mut self, time: Duration) {
        for _ in 0..time.as_millis() {
            self.now += ms(1);
            if self.screen != Screen::Still && self.now.as_millis().is_multiple_of(20) {
                self.frames.push(self.now);
            }
            if self.now.as_millis().is_multiple_of(HEARTBEAT_PERIOD.as_millis()) && !self.is_node_frozen {
                self.send_from_node(Message::Heartbeat { round_trip: 0 });
            }
            if let Err(problem) = self.router.tick(self.now) {
                self.router.node_left(&problem, self.now);
                self.node_ended = Some((self.now, problem));
            }
            self.run_viewers(ms(1));
            self.settle();
        }
    }

    pub(super) fn freeze(&mut self, id: ViewerId, is_frozen: bool) {
        self.client(id).is_frozen = is_frozen;
        self.settle();
    }

    pub(super) fn is_current(&self, id: ViewerId) -> bool {
        self.clients[&id].frame == Some(self.frame())
    }

    /// How long ago the first change that it has not seen was made.
    pub(super) fn delay(&self, id: ViewerId) -> Duration {
        let next = self.clients[&id].frame.map_or(0, |frame| frame as usize + 1);
        self.frames.get(next).map_or(ms(0), |&at| self.now - at)
    }

    /// Plays, and returns the longest delay that it had.
    pub(super) fn worst_delay(&mut self, id: ViewerId, time: Duration) -> Duration {
        let step = |_| {
            self.play(ms(1));
            self.delay(id)
        };
        (0..time.as_millis()).map(step).max().unwrap()
    }

    /// Each preset that it was told of: when in milliseconds, and with which reason's code.
    pub(super) fn presets(&self, id: ViewerId) -> Vec<(u64, &str, &str)> {
        let told = self.clients[&id].received.iter().filter_map(|(at, message)| match message {
            Message::PresetInUse { preset, reason, .. } => {
                Some((at.as_millis() as u64, preset.as_str(), reason.code()))
            }
            _ => None,
        });
        told.collect()
    }

    /// Each problem or refusal that it was told of, and each list of monitors as an empty code.
    pub(super) fn statuses(&self, id: ViewerId) -> Vec<(u64, &str)> {
        let told = self.clients[&id].received.iter().filter_map(|(at, message)| match message {
            Message::Problem { problem, .. } | Message::Refused { problem } => {
                Some((at.as_millis() as u64, problem.code()))
            }
            Message::Monitors { .. } => Some((at.as_millis() as u64, "")),
            _ => None,
        });
        told.collect()
    }

    pub(super) fn has_exact_fence(&self, viewer: ViewerId, id: u32) -> bool {
        self.clients[&viewer]
            .received
            .iter()
            .any(|(_, message)| *message == Message::FenceReached { monitor: 0, id, exact: true })
    }
}
