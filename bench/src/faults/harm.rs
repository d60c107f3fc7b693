//! How each fault begins and ends.

use std::time::{Duration, SystemTime};

use framewire_engine::code;
use framewire_rig::{Process, wait_until};

use super::{
    deck::{Fault, Hindrance, Part},
    witness::Witness,
    world::{DESKS, RELAY, VIEWERS, World, node_name},
};

const SHORT_LIFE: Duration = Duration::from_secs(4);
/// Nodes and viewers take this long to give up a connection that has fallen silent.
const TIME_TO_NOTICE: Duration = Duration::from_secs(12);

#[track_caller]
fn await_problem(witness: &mut Witness, code: &str) {
    wait_until(&format!("a viewer to say {code}"), || witness.tell("look").problem.as_deref() == Some(code));
}

impl World {
    /// Returns once it has lasted for `time`, or for as long as it needs.
    pub(super) fn inflict(&mut self, fault: Fault, time: Duration) {
        match fault {
            Fault::Kill(part) => self.stop(part, |process| _ = process.kill()),
            Fault::Restart(Part::Browser) => return self.tab.as_ref().unwrap().reload(),
            Fault::Restart(part) => return self.stop(part, |process| _ = process.terminate()),
            Fault::Freeze(part) => self.freeze(part, true),
            Fault::CutOff(Part::XServer(at)) => {
                self.desks[at].screen.as_mut().unwrap().stage = None;
                self.server(at).drop_clients();
            }
            Fault::CutOff(part) => self.block(part, "meta nfproto ipv4"),
            Fault::Hinder(part, hindrance) => self.hinder(part, hindrance),
            Fault::HinderForGood(part, hindrance) => {
                self.hinder(part, hindrance);
                return self.work_for(if hindrance == Hindrance::NoUdp { TIME_TO_NOTICE } else { time });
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
            Fault::CutOff(_) | Fault::Hinder(..) => self.mend_cables(),
            Fault::ExpireCertificate => self.authority.issue(RELAY),
            _ => {}
        }
        self.start_what_is_down();
    }

    pub(super) fn mend_cables(&self) {
        self.spokes.iter().chain([&self.hub]).for_each(|host| host.unblock());
        self.set_mtu(Part::Relay, 1500);
    }

    fn process(&mut self, part: Part) -> &mut Process {
        match part {
            Part::Relay => &mut self.relay.process,
            Part::Node(at) => self.desks[at].node.as_mut().unwrap(),
            Part::Viewer(at) => &mut self.viewer(at).process,
            Part::XServer(at) => &mut self.desks[at].screen.as_mut().unwrap().server.process,
            Part::Browser => unreachable!("a browser is many processes"),
        }
    }

    fn stop(&mut self, part: Part, stop: fn(&mut Process)) {
        if part != Part::Browser {
            stop(self.process(part));
        }
        match part {
            Part::Relay => {}
            Part::Node(at) => self.desks[at].node = None,
            Part::Viewer(at) => self.viewers[at] = None,
            Part::XServer(at) => self.desks[at].screen = None,
            Part::Browser => self.tab.take().unwrap().browser.kill(),
        }
    }

    fn freeze(&mut self, part: Part, is_frozen: bool) {
        match part {
            Part::Browser => self.tab.as_ref().unwrap().browser.freeze(is_frozen),
            _ => self.process(part).freeze(is_frozen),
        }
        if let Part::XServer(at) = part {
            self.desks[at].is_frozen = is_frozen;
        }
    }

    /// The numbers of the spokes whose cables it has.
    fn cables(&self, part: Part) -> std::ops::Range<usize> {
        let at = match part {
            Part::Relay => return 0..self.spokes.len(),
            Part::Node(at) | Part::XServer(at) => at,
            Part::Viewer(at) => DESKS + at,
            Part::Browser => DESKS + VIEWERS,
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

    fn hinder(&self, part: Part, hindrance: Hindrance) {
        match hindrance {
            Hindrance::Mtu(bytes) => self.set_mtu(part, bytes),
            Hindrance::NoUdp => self.block(part, "meta l4proto udp"),
        }
    }

    /// Those who are connected stay so, which is why the relay restarts.
    fn reconnect_all(&mut self) {
        self.relay.process.terminate();
        self.start_what_is_down();
    }

    fn expire_certificate(&mut self) {
        self.authority.issue_until(RELAY, SystemTime::now() + SHORT_LIFE);
        self.work_for(SHORT_LIFE + Duration::from_secs(1));
        self.reconnect_all();
        (0..VIEWERS).for_each(|at| await_problem(self.viewer(at), code::CERTIFICATE_REJECTED));
    }

    fn short_link(&self, desk: usize, role: &str) -> String {
        let life = format!("{}s", SHORT_LIFE.as_secs());
        self.relay.token(&["--node", &node_name(desk), "--role", role, "--holder", "guest", "--expires", &life])
    }

    fn expire_viewer_token(&mut self) {
        let mut guest = self.witness(0, &self.short_link(0, "viewer"));
        self.work_for(SHORT_LIFE + Duration::from_secs(1));
        self.reconnect_all();
        await_problem(&mut guest, code::TOKEN_EXPIRED);
    }

    /// A node renews its token, so it must stay away for that to expire.
    fn expire_node_token(&mut self, at: usize) {
        self.stop(Part::Node(at), |process| _ = process.terminate());
        let link = self.short_link(at, "node");
        self.work_for(SHORT_LIFE + Duration::from_secs(1));
        let mut node = self.node(at, &link);
        assert!(!node.wait().success());
        let said = node.line();
        assert!(said.contains(code::TOKEN_EXPIRED), "the node said {said}");
        assert!(self.viewer(at).tell("look").problem.is_some(), "a viewer does not say that its node is away");
    }
}
