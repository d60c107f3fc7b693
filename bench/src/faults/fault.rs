//! How each fault begins and ends.

use std::time::{Duration, SystemTime};

use framewire_engine::code;
use framewire_rig::{Process, wait_until};

use super::{
    cluster::{Cluster, DESKTOPS, RELAY, VIEWERS, node_name},
    schedule::{Fault, Impairment, Part},
    viewers::ViewerProcess,
};

const SHORT_LIFETIME: Duration = Duration::from_secs(4);
/// Nodes and viewers take this long to give up a connection that has fallen silent.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(12);

#[track_caller]
fn await_problem(viewer: &mut ViewerProcess, code: &str) {
    wait_until(&format!("a viewer to say {code}"), || viewer.command("look").problem.as_deref() == Some(code));
}

impl Cluster {
    /// Starts the fault, and returns after `time`, or after as long as that kind of fault needs.
    pub(super) fn inject(&mut self, fault: Fault, time: Duration) {
        match fault {
            Fault::Kill(part) => self.stop(part, |process| _ = process.kill()),
            Fault::Restart(Part::Browser) => return self.tab.as_ref().unwrap().reload(),
            Fault::Restart(part) => return self.stop(part, |process| _ = process.terminate()),
            Fault::Freeze(part) => self.freeze(part, true),
            Fault::CutOff(Part::XServer(at)) => {
                self.desktops[at].screen.as_mut().unwrap().window = None;
                self.server(at).drop_clients();
            }
            Fault::CutOff(part) => self.block(part, "meta nfproto ipv4"),
            Fault::Impair(part, impairment) => self.impair(part, impairment),
            Fault::ImpairUntilHealthy(part, impairment) => {
                self.impair(part, impairment);
                return self.work_for(if impairment == Impairment::NoUdp { SILENCE_TIMEOUT } else { time });
            }
            Fault::ExpireCertificate => self.expire_certificate(),
            Fault::ExpireViewerToken => self.expire_viewer_token(),
            Fault::ExpireNodeToken(at) => self.expire_node_token(at),
        }
        self.work_for(time);
    }

    pub(super) fn end(&mut self, fault: Fault) {
        match fault {
            Fault::Freeze(part) => self.freeze(part, false),
            Fault::CutOff(_) | Fault::Impair(..) => self.restore_links(),
            Fault::ExpireCertificate => self.authority.issue(RELAY),
            _ => {}
        }
        self.start_missing();
    }

    pub(super) fn restore_links(&self) {
        for host in self.spokes.iter().chain([&self.hub]) {
            host.unblock();
        }
        self.set_mtu(Part::Relay, 1500);
    }

    fn process(&mut self, part: Part) -> &mut Process {
        match part {
            Part::Relay => &mut self.relay.process,
            Part::Node(at) => self.desktops[at].node.as_mut().unwrap(),
            Part::Viewer(at) => &mut self.viewer(at).process,
            Part::XServer(at) => &mut self.desktops[at].screen.as_mut().unwrap().server.process,
            Part::Browser => unreachable!("a browser is many processes"),
        }
    }

    fn stop(&mut self, part: Part, stop: fn(&mut Process)) {
        if part != Part::Browser {
            stop(self.process(part));
        }
        match part {
            Part::Relay => {}
            Part::Node(at) => self.desktops[at].node = None,
            Part::Viewer(at) => self.viewers[at] = None,
            Part::XServer(at) => self.desktops[at].screen = None,
            Part::Browser => self.tab.take().unwrap().browser.kill(),
        }
    }

    fn freeze(&mut self, part: Part, is_frozen: bool) {
        match part {
            Part::Browser => self.tab.as_ref().unwrap().browser.freeze(is_frozen),
            _ => self.process(part).freeze(is_frozen),
        }
        if let Part::XServer(at) = part {
            self.desktops[at].is_frozen = is_frozen;
        }
    }

    /// The indices of the spokes whose links reach `part`.
    fn cables(&self, part: Part) -> std::ops::Range<usize> {
        let at = match part {
            Part::Relay => return 0..self.spokes.len(),
            Part::Node(at) | Part::XServer(at) => at,
            Part::Viewer(at) => DESKTOPS + at,
            Part::Browser => DESKTOPS + VIEWERS,
        };
        at..at + 1
    }

    fn block(&self, part: Part, packets: &str) {
        for at in self.cables(part) {
            self.hub.block(&format!("iifname cable-{at} {packets}"));
            self.spokes[at].block(&format!("iifname cable {packets}"));
        }
    }

    fn set_mtu(&self, part: Part, bytes: u32) {
        for at in self.cables(part) {
            self.hub.run(&format!("ip link set cable-{at} mtu {bytes}"));
            self.spokes[at].run(&format!("ip link set cable mtu {bytes}"));
        }
    }

    fn impair(&self, part: Part, impairment: Impairment) {
        match impairment {
            Impairment::Mtu(bytes) => self.set_mtu(part, bytes),
            Impairment::NoUdp => self.block(part, "meta l4proto udp"),
        }
    }

    /// Restarts the relay, because credentials are checked when a peer connects.
    fn reconnect_all(&mut self) {
        self.relay.process.terminate();
        self.start_missing();
    }

    fn expire_certificate(&mut self) {
        self.authority.issue_until(RELAY, SystemTime::now() + SHORT_LIFETIME);
        self.work_for(SHORT_LIFETIME + Duration::from_secs(1));
        self.reconnect_all();
        for at in 0..VIEWERS {
            await_problem(self.viewer(at), code::CERTIFICATE_REJECTED);
        }
    }

    fn short_link(&self, desktop: usize, role: &str) -> String {
        let life = format!("{}s", SHORT_LIFETIME.as_secs());
        self.relay.token(&["--node", &node_name(desktop), "--role", role, "--holder", "guest", "--expires", &life])
    }

    fn expire_viewer_token(&mut self) {
        let mut guest = self.start_viewer(0, &self.short_link(0, "viewer"));
        self.work_for(SHORT_LIFETIME + Duration::from_secs(1));
        self.reconnect_all();
        await_problem(&mut guest, code::TOKEN_EXPIRED);
    }

    /// A node renews its token, so the token expires only while the node is down.
    fn expire_node_token(&mut self, at: usize) {
        self.stop(Part::Node(at), |process| _ = process.terminate());
        let link = self.short_link(at, "node");
        self.work_for(SHORT_LIFETIME + Duration::from_secs(1));
        let mut node = self.node(at, &link);
        assert!(!node.wait().success());
        let output = node.line();
        assert!(output.contains(code::TOKEN_EXPIRED), "the node said {output}");
        assert!(self.viewer(at).command("look").problem.is_some(), "a viewer does not say that its node is away");
    }
}
