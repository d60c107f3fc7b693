//! A relay, two desktops and their viewers, each on a host of its own.

use std::time::{Duration, Instant};

use framewire_codec::Size;
use framewire_rig::{CertificateAuthority, Host, Process, Relay, SceneWindow, XServer, binary};
use framewire_scenes::{Scene, art::Theme};
use tempfile::TempDir;

use super::viewers::{Tab, ViewerProcess};
use crate::step_counter::StepCounter;

pub(super) const DESKTOPS: usize = 2;
/// Viewer `n` may control desk `n % DESKTOPS`. The browser watches the first.
pub(super) const VIEWERS: usize = 2 * DESKTOPS;
pub(super) const RELAY: &str = Host::ADDRESSES[0];
const SIZE: Size = Size::new(1001, 601);

pub(super) struct Screen {
    /// `None` once the window's X11 connection has been closed.
    pub(super) window: Option<SceneWindow>,
    pub(super) server: XServer,
}

/// The parts are `None` while they are down.
pub(super) struct Desktop {
    pub(super) node: Option<Process>,
    pub(super) screen: Option<Screen>,
    pub(super) is_frozen: bool,
    pub(super) link: String,
    pub(super) display: String,
    pub(super) scene: Scene,
    state: TempDir,
}

pub(super) struct Cluster {
    pub(super) tab: Option<Tab>,
    pub(super) viewers: Vec<Option<ViewerProcess>>,
    pub(super) desktops: Vec<Desktop>,
    pub(super) relay: Relay,
    pub(super) authority: CertificateAuthority,
    pub(super) hub: Host,
    /// The hosts of the nodes, then of the viewers, then of the browser.
    pub(super) spokes: Vec<Host>,
    steps_painted: usize,
}

pub(super) fn node_name(desktop: usize) -> String {
    format!("desk-{desktop}")
}

pub(super) fn holder(viewer: usize) -> String {
    format!("viewer-{viewer}")
}

fn relay_arguments(authority: &CertificateAuthority) -> [String; 6] {
    let [chain, key] = ["chain.pem", "key.pem"].map(|name| authority.file(name));
    ["--certificate", &chain, "--certificate-key", &key, "--record", "true"].map(Into::into)
}

impl Cluster {
    pub(super) fn start() -> Self {
        let (hub, spokes) = Host::star(DESKTOPS + VIEWERS + 1);
        let authority = CertificateAuthority::default();
        authority.issue(RELAY);
        let arguments = relay_arguments(&authority);
        let state = TempDir::new().unwrap();
        let relay = Relay::on(&hub, &format!("{RELAY}:7420"), state, &arguments.each_ref().map(String::as_str));
        let scroll = Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); 60]);
        let desktops =
            [Scene::film(SIZE, Size::new(320, 240), 30), scroll].into_iter().enumerate().map(|(at, scene)| {
                let scene = StepCounter::over(scene, 10_000);
                let server = XServer::start(SIZE);
                Desktop {
                    node: None,
                    display: server.display.clone(),
                    screen: Some(Screen { window: Some(SceneWindow::open(&server, &scene)), server }),
                    is_frozen: false,
                    link: relay.node_link(&node_name(at)),
                    scene,
                    state: TempDir::new().unwrap(),
                }
            });
        let desktops = desktops.collect();
        let viewers = (0..VIEWERS).map(|_| None).collect();
        let mut cluster = Self { tab: None, viewers, desktops, relay, authority, hub, spokes, steps_painted: 0 };
        cluster.start_missing();
        cluster
    }

    pub(super) fn start_missing(&mut self) {
        if self.relay.process.has_ended() {
            self.relay.restart(&relay_arguments(&self.authority).each_ref().map(String::as_str));
        }
        for at in 0..DESKTOPS {
            let desktop = &mut self.desktops[at];
            let screen = desktop.screen.get_or_insert_with(|| Screen {
                window: None,
                server: XServer::split(Some(&desktop.display), &[SIZE.rect()]),
            });
            if screen.window.is_none() {
                screen.window = Some(SceneWindow::open(&screen.server, &desktop.scene));
            }
            if desktop.node.is_none() {
                self.desktops[at].node = Some(self.node(at, &self.desktops[at].link));
            }
        }
        for at in 0..VIEWERS {
            if self.viewers[at].is_none() {
                let node = node_name(at % DESKTOPS);
                let holder = holder(at);
                let link = self.relay.token(&["--node", &node, "--role", "controller", "--holder", &holder]);
                self.viewers[at] = Some(self.start_viewer(at, &link));
            }
        }
        if self.tab.is_none() {
            let link = self.relay.token(&["--node", &node_name(0), "--holder", "browser"]);
            self.tab = Some(Tab::open(&self.spokes[DESKTOPS + VIEWERS], &link));
        }
    }

    pub(super) fn node(&self, at: usize, link: &str) -> Process {
        let mut command = self.spokes[at].command(binary("framewire"));
        command.args(["share", "--json", "--relay", link, "--allow", "control"]);
        command.env("DISPLAY", &self.desktops[at].display).env_remove("WAYLAND_DISPLAY");
        command.env("FRAMEWIRE_STATE_DIR", self.desktops[at].state.path());
        Process::start(command.env("FRAMEWIRE_CA_FILE", self.authority.file("ca.pem")))
    }

    /// Starts a viewer on the host of viewer `at`.
    pub(super) fn start_viewer(&self, at: usize, link: &str) -> ViewerProcess {
        ViewerProcess::start(&self.spokes[DESKTOPS + at], link, &self.authority.file("ca.pem"))
    }

    pub(super) fn viewer(&mut self, at: usize) -> &mut ViewerProcess {
        self.viewers[at].as_mut().unwrap()
    }

    pub(super) fn server(&self, at: usize) -> &XServer {
        &self.desktops[at].screen.as_ref().unwrap().server
    }

    /// Keeps the desktops busy. No step looks like an earlier one.
    pub(super) fn work_for(&mut self, time: Duration) {
        let start = Instant::now();
        loop {
            for desktop in self.desktops.iter().filter(|desktop| !desktop.is_frozen) {
                let step = &desktop.scene.steps[self.steps_painted % desktop.scene.steps.len()];
                if let Some(Screen { window: Some(window), .. }) = &desktop.screen {
                    window.paint(step, false);
                }
            }
            self.steps_painted += 1;
            if start.elapsed() >= time {
                return;
            }
            std::thread::sleep(Duration::from_millis(80));
        }
    }
}
