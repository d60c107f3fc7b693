//! A relay, two desktops and their viewers, each on a host of its own.

use std::time::{Duration, Instant};

use framewire_codec::Size;
use framewire_rig::{Authority, Host, Process, Relay, Stage, XServer, binary};
use framewire_scenes::{Scene, art::Theme};
use tempfile::TempDir;

use super::witness::{Tab, Witness};
use crate::counter::Counter;

pub(super) const DESKS: usize = 2;
/// Viewer `n` may control desk `n % DESKS`. The browser watches the first.
pub(super) const VIEWERS: usize = 2 * DESKS;
pub(super) const RELAY: &str = Host::ADDRESSES[0];
const SIZE: Size = Size::new(1001, 601);

pub(super) struct Screen {
    /// `None` once its connection has been closed.
    pub(super) stage: Option<Stage>,
    pub(super) server: XServer,
}

/// The parts are `None` while they are down.
pub(super) struct Desk {
    pub(super) node: Option<Process>,
    pub(super) screen: Option<Screen>,
    pub(super) is_frozen: bool,
    pub(super) link: String,
    pub(super) display: String,
    pub(super) scene: Scene,
    state: TempDir,
}

pub(super) struct World {
    pub(super) tab: Option<Tab>,
    pub(super) viewers: Vec<Option<Witness>>,
    pub(super) desks: Vec<Desk>,
    pub(super) relay: Relay,
    pub(super) authority: Authority,
    pub(super) hub: Host,
    /// The nodes', the viewers' and the browser's.
    pub(super) spokes: Vec<Host>,
    steps_painted: usize,
}

pub(super) fn node_name(desk: usize) -> String {
    format!("desk-{desk}")
}

pub(super) fn holder(viewer: usize) -> String {
    format!("viewer-{viewer}")
}

fn relay_arguments(authority: &Authority) -> [String; 6] {
    let [chain, key] = ["chain.pem", "key.pem"].map(|name| authority.file(name));
    ["--certificate", &chain, "--certificate-key", &key, "--record", "true"].map(Into::into)
}

impl World {
    pub(super) fn start() -> Self {
        let ((hub, spokes), authority) = (Host::star(DESKS + VIEWERS + 1), Authority::default());
        authority.issue(RELAY);
        let (arguments, state) = (relay_arguments(&authority), TempDir::new().unwrap());
        let relay = Relay::on(&hub, &format!("{RELAY}:7420"), state, &arguments.each_ref().map(String::as_str));
        let scroll = Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); 60]);
        let desks = [Scene::film(SIZE, Size::new(320, 240), 30), scroll].into_iter().enumerate().map(|(at, scene)| {
            let (scene, server) = (Counter::over(scene, 10_000), XServer::start(SIZE));
            Desk {
                node: None,
                display: server.display.clone(),
                screen: Some(Screen { stage: Some(Stage::open(&server, &scene)), server }),
                is_frozen: false,
                link: relay.node_link(&node_name(at)),
                scene,
                state: TempDir::new().unwrap(),
            }
        });
        let (desks, viewers) = (desks.collect(), (0..VIEWERS).map(|_| None).collect());
        let mut world = Self { tab: None, viewers, desks, relay, authority, hub, spokes, steps_painted: 0 };
        world.start_what_is_down();
        world
    }

    pub(super) fn start_what_is_down(&mut self) {
        if self.relay.process.has_ended() {
            self.relay.restart(&relay_arguments(&self.authority).each_ref().map(String::as_str));
        }
        for at in 0..DESKS {
            let desk = &mut self.desks[at];
            let screen = desk.screen.get_or_insert_with(|| Screen {
                stage: None,
                server: XServer::split(Some(&desk.display), &[SIZE.rect()]),
            });
            screen.stage.get_or_insert_with(|| Stage::open(&screen.server, &desk.scene));
            if desk.node.is_none() {
                self.desks[at].node = Some(self.node(at, &self.desks[at].link));
            }
        }
        for at in 0..VIEWERS {
            if self.viewers[at].is_none() {
                let (node, holder) = (node_name(at % DESKS), holder(at));
                let link = self.relay.token(&["--node", &node, "--role", "controller", "--holder", &holder]);
                self.viewers[at] = Some(self.witness(at, &link));
            }
        }
        if self.tab.is_none() {
            let link = self.relay.token(&["--node", &node_name(0), "--holder", "browser"]);
            self.tab = Some(Tab::open(&self.spokes[DESKS + VIEWERS], &link));
        }
    }

    pub(super) fn node(&self, at: usize, link: &str) -> Process {
        let mut command = self.spokes[at].command(binary("framewire"));
        command.args(["share", "--json", "--relay", link, "--allow", "control"]);
        command.env("DISPLAY", &self.desks[at].display).env_remove("WAYLAND_DISPLAY");
        command.env("FRAMEWIRE_STATE_DIR", self.desks[at].state.path());
        Process::start(command.env("FRAMEWIRE_CA_FILE", self.authority.file("ca.pem")))
    }

    /// On the host of viewer `at`.
    pub(super) fn witness(&self, at: usize, link: &str) -> Witness {
        Witness::start(&self.spokes[DESKS + at], link, &self.authority.file("ca.pem"))
    }

    pub(super) fn viewer(&mut self, at: usize) -> &mut Witness {
        self.viewers[at].as_mut().unwrap()
    }

    pub(super) fn server(&self, at: usize) -> &XServer {
        &self.desks[at].screen.as_ref().unwrap().server
    }

    /// Keeps the desktops busy. No step looks like an earlier one.
    pub(super) fn work_for(&mut self, time: Duration) {
        let start = Instant::now();
        loop {
            for desk in self.desks.iter().filter(|desk| !desk.is_frozen) {
                let step = &desk.scene.steps[self.steps_painted % desk.scene.steps.len()];
                desk.screen.iter().flat_map(|screen| &screen.stage).for_each(|stage| stage.paint(step, false));
            }
            self.steps_painted += 1;
            if start.elapsed() >= time {
                return;
            }
            std::thread::sleep(Duration::from_millis(80));
        }
    }
}
