//! Everyone who is connected.

mod links;
mod terms;

use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use framewire_transport::{
    Claims, ControlEnd, Message, Participant, PresetName, Rights, Sender, Traffic, Transport, ViewerDetails, unix_now,
};

use crate::{
    Problem, Role,
    audit::{Audit, Subject},
    code,
    command::{LONGEST_LABEL, printable},
    directory::Directory,
    fairness::Fairness,
    hub::{Access, Hub, Peer},
    ledger::{Ledger, Standing},
    recording::{Recorders, Take},
    room::Room,
    rules::Rules,
    settings::Settings,
};

/// In characters.
const LONGEST_NAME: usize = 64;

/// One admitted connection.
pub(crate) struct Guest {
    pub(crate) claims: Claims,
    /// What it connected as, which may be less than its token allows.
    pub(crate) role: Role,
    /// What it calls itself, or a node its recordings.
    pub(crate) nickname: String,
    /// The highest preset that it asked for.
    pub(crate) highest: PresetName,
    pub(crate) room: Arc<Room>,
    pub(crate) sender: Sender,
    pub(crate) transport: Transport,
    pub(crate) address: Option<IpAddr>,
    /// Seconds since 1970.
    pub(crate) since: u64,
    /// What the ledger has of it.
    pub(crate) counted: Traffic,
    /// Bytes a second, to a viewer or from a node.
    pub(crate) rate: f64,
}

impl Guest {
    pub(crate) fn is_node(&self) -> bool {
        self.role == Role::Node
    }

    /// Returns what is new.
    fn count(&mut self, ledger: &mut Ledger) -> Traffic {
        let before = std::mem::replace(&mut self.counted, self.sender.traffic());
        let new = Traffic { sent: self.counted.sent - before.sent, received: self.counted.received - before.received };
        ledger.count(&self.room.name, &self.claims.holder, new);
        new
    }

    fn access(&self) -> Access {
        let is_nodes_link = self.claims.is_derived();
        let details = ViewerDetails {
            link: self.claims.link_id().into(),
            holder: if is_nodes_link { String::new() } else { self.claims.holder.clone() },
            address: self.address.filter(|_| is_nodes_link).map(|address| address.to_string()).unwrap_or_default(),
            since: self.since,
        };
        Access { rights: Rights::of(&self.claims), details }
    }

    /// A name that its token does not vouch for is marked, so that nobody passes for someone else.
    fn participant(&self, id: u64) -> Participant {
        let plain = |text: &str| printable(text).trim().chars().take(LONGEST_NAME).collect::<String>();
        let (holder, nickname) = (plain(&self.claims.holder), plain(&self.nickname));
        let kind = if self.role == Role::Agent { "Agent" } else { "Guest" };
        let name = if !holder.is_empty() && !self.claims.is_derived() {
            holder
        } else if nickname.is_empty() {
            format!("{kind} {id}")
        } else {
            format!("{nickname} ({} {id})", kind.to_lowercase())
        };
        Participant::new(id, name, self.role)
    }
}

pub(crate) struct Registry {
    pub(crate) settings: Arc<Settings>,
    pub(crate) audit: Arc<Audit>,
    pub(crate) recorders: Option<Arc<Recorders>>,
    pub(crate) rules: Rules,
    pub(crate) ledger: Ledger,
    pub(crate) directory: Directory,
    pub(crate) guests: BTreeMap<u64, Guest>,
    /// The guest that each connected node is.
    pub(crate) nodes: HashMap<String, u64>,
    /// How many connections were refused, by code.
    pub(crate) refusals: BTreeMap<String, u64>,
    pub(crate) standing: Standing,
    /// A room lasts as long as someone is in it.
    rooms: HashMap<String, Weak<Room>>,
    fairness: Fairness,
    last_id: u64,
    surveyed_at: Instant,
}

fn full(message: String, setting: &str) -> Problem {
    Problem::new(code::RELAY_FULL, message, format!("Try again later. The relay's operator can raise {setting}."))
}

impl Registry {
    pub(crate) fn new(
        settings: Arc<Settings>,
        rules: Rules,
        ledger: Ledger,
        directory: Directory,
        audit: Audit,
    ) -> Self {
        let mut registry = Self {
            settings,
            audit: audit.into(),
            recorders: None,
            rules,
            ledger,
            directory,
            guests: BTreeMap::new(),
            nodes: HashMap::new(),
            refusals: BTreeMap::new(),
            standing: Standing::default(),
            rooms: HashMap::new(),
            fairness: Fairness::default(),
            last_id: 0,
            surveyed_at: Instant::now(),
        };
        registry.survey();
        registry
    }

    pub(crate) fn room(&mut self, node: &str) -> Arc<Room> {
        self.rooms.get(node).and_then(Weak::upgrade).unwrap_or_else(|| {
            let hub = Hub::new(node, self.settings.presets.clone(), self.directory.absence_of(node));
            let room = Arc::new(Room::new(node, hub, self.audit.clone()));
            room.with(|hub, now| hub.set_paused(self.rules.is_paused(node), now));
            self.rooms.retain(|_, room| room.strong_count() > 0);
            self.rooms.insert(node.into(), Arc::downgrade(&room));
            room
        })
    }

    /// Welcomes a guest into its room, and returns its number.
    pub(crate) fn enter(&mut self, guest: Guest) -> Result<u64, Problem> {
        self.check(&guest.claims, &guest.room.name)?;
        let (room, &Settings { max_nodes, max_viewers, .. }) = (guest.room.clone(), &*self.settings);
        let viewers = self.guests.values().filter(|other| !other.is_node() && Arc::ptr_eq(&other.room, &room));
        if guest.is_node() && self.nodes.contains_key(&room.name) {
            return Err(room.name_in_use());
        } else if guest.is_node() && self.nodes.len() >= max_nodes {
            return Err(full(format!("The relay has as many nodes as it allows, {max_nodes}."), "max_nodes"));
        } else if !guest.is_node() && viewers.count() >= max_viewers {
            return Err(full(
                format!("{} has as many viewers as are allowed, {max_viewers}.", room.name),
                "max_viewers",
            ));
        }
        self.last_id += 1;
        let (id, presets) = (self.last_id, self.settings.presets.iter().rev().cloned().collect());
        let welcome = Message::Welcome { node: room.name.clone(), expires: guest.claims.expires, presets, id };
        guest.sender.send(welcome);
        room.connect(if guest.is_node() { Peer::Node } else { Peer::Viewer(id) }, &guest.sender);
        if guest.is_node() {
            room.with(Hub::node_joined);
            if let Some((recorders, preset)) = self.recorders.as_ref().zip(self.settings.recorded_preset(&room.name)) {
                let label = printable(&guest.nickname).trim().chars().take(LONGEST_LABEL).collect();
                recorders.record(&room, Take { label, preset: preset.min(guest.highest) });
            }
            self.directory.arrived(&room.name, &guest.claims.group);
            self.nodes.insert(room.name.clone(), id);
            self.guests.insert(id, guest);
            self.enforce_where(|other| Arc::ptr_eq(&other.room, &room));
        } else {
            let (who, subject) =
                (guest.participant(id), Subject::new(&room.name, &guest.claims, guest.role, guest.address));
            room.sign_in(Subject { connection: id, name: who.name.clone(), ..subject });
            room.with(|hub, now| hub.viewer_joined(who, guest.access(), self.terms(&guest), now));
            self.guests.insert(id, guest);
        }
        Ok(id)
    }

    /// Whether anyone is connected from outside this process.
    pub(crate) fn has_network_client(&self) -> bool {
        self.guests.values().any(|guest| guest.transport != Transport::Memory)
    }

    pub(crate) fn leave(&mut self, id: u64, reason: &Problem) {
        let Some(mut guest) = self.guests.remove(&id) else { return };
        guest.count(&mut self.ledger);
        guest.room.disconnect(if guest.is_node() { Peer::Node } else { Peer::Viewer(id) });
        if guest.is_node() {
            let (seen, absence) = guest.room.with(|hub, now| (last_seen(hub, now), hub.node_left(reason, now)));
            self.directory.saw(&guest.room.name, seen, Some(absence));
            self.nodes.remove(&guest.room.name);
            if reason.code() == code::SHARE_ENDED {
                self.end_run(&guest.room.name);
            }
        } else {
            let end = match reason.code() {
                code::TOKEN_REVOKED | code::TOKEN_INVALID | code::TOKEN_EXPIRED => ControlEnd::Revoked,
                code::RELAY_STOPPING => ControlEnd::SessionEnded,
                _ => ControlEnd::Disconnected,
            };
            guest.room.with(|hub, now| hub.viewer_left(id, end, now));
            guest.room.sign_out(id, reason);
        }
    }
}

/// In seconds since 1970.
fn last_seen(hub: &mut Hub, now: Duration) -> u64 {
    unix_now().saturating_sub(hub.node_heard_at().map_or(0, |heard_at| (now - heard_at).as_secs()))
}
