//! The faults, in a seeded order.

use std::time::Duration;

use fastrand::Rng;

use super::cluster::{DESKTOPS, VIEWERS};

/// The target of a fault. The number is an index among the parts of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Relay,
    Node(usize),
    Viewer(usize),
    Browser,
    XServer(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The part is killed without warning, and started again when the fault ends.
    Kill(Part),
    /// The part is asked to stop, and started again at once.
    Restart(Part),
    Freeze(Part),
    /// The part's packets are dropped. An X server closes its clients' connections instead.
    CutOff(Part),
    Impair(Part, Impairment),
    /// The impairment stays until every viewer is exact again.
    ImpairUntilHealthy(Part, Impairment),
    ExpireCertificate,
    ExpireViewerToken,
    ExpireNodeToken(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Impairment {
    Mtu(u32),
    NoUdp,
}

/// Every kind of fault on every kind of part, once.
fn shuffled_faults(rng: &mut Rng) -> Vec<Fault> {
    let mut faults =
        vec![Fault::ExpireCertificate, Fault::ExpireViewerToken, Fault::ExpireNodeToken(rng.usize(..DESKTOPS))];
    let mut parts = || {
        let desktop = rng.usize(..DESKTOPS);
        let viewer = rng.usize(..VIEWERS);
        [Part::Relay, Part::Node(desktop), Part::Viewer(viewer), Part::Browser, Part::XServer(desktop)]
    };
    for fault in [Fault::Kill, Fault::Restart, Fault::Freeze, Fault::CutOff] {
        faults.extend(parts().map(fault));
    }
    let on_network = |parts: [Part; 5]| parts.into_iter().filter(|part| !matches!(part, Part::XServer(_)));
    // QUIC needs an MTU of 1,228.
    for impairment in [Impairment::Mtu(1000), Impairment::NoUdp] {
        faults.extend(on_network(parts()).map(|part| Fault::Impair(part, impairment)));
    }
    for impairment in [Impairment::Mtu(1280), Impairment::NoUdp] {
        faults.extend(on_network(parts()).map(|part| Fault::ImpairUntilHealthy(part, impairment)));
    }
    rng.shuffle(&mut faults);
    faults
}

/// An endless series of faults, each lasting between `shortest` and `longest` seconds. The durations are log-uniform,
/// so most are short and some outlast the timeouts.
pub(super) fn schedule(seed: u64, shortest: f64, longest: f64) -> impl Iterator<Item = (Fault, Duration)> {
    let mut rng = Rng::with_seed(seed);
    let mut times = rng.fork();
    let faults = std::iter::repeat_with(move || shuffled_faults(&mut rng)).flatten();
    faults.map(move |fault| (fault, Duration::from_secs_f64(longest * (shortest / longest).powf(times.f64()))))
}
