//! The faults, in a seeded order.

use std::time::Duration;

use fastrand::Rng;

use super::world::{DESKS, VIEWERS};

/// Each is numbered among its kind.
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
    /// Without warning. It is started again at the fault's end.
    Kill(Part),
    /// It is asked to stop, and started again at once.
    Restart(Part),
    Freeze(Part),
    /// Its packets vanish. An X server closes its clients' connections instead.
    CutOff(Part),
    Hinder(Part, Hindrance),
    /// The same, but everyone must be exact before it is lifted.
    HinderForGood(Part, Hindrance),
    ExpireCertificate,
    ExpireViewerToken,
    ExpireNodeToken(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hindrance {
    Mtu(u32),
    NoUdp,
}

/// One of each.
fn deck(dice: &mut Rng) -> Vec<Fault> {
    let mut faults =
        vec![Fault::ExpireCertificate, Fault::ExpireViewerToken, Fault::ExpireNodeToken(dice.usize(..DESKS))];
    let mut parts = || {
        let (desk, viewer) = (dice.usize(..DESKS), dice.usize(..VIEWERS));
        [Part::Relay, Part::Node(desk), Part::Viewer(viewer), Part::Browser, Part::XServer(desk)]
    };
    for harm in [Fault::Kill, Fault::Restart, Fault::Freeze, Fault::CutOff] {
        faults.extend(parts().map(harm));
    }
    let on_network = |parts: [Part; 5]| parts.into_iter().filter(|part| !matches!(part, Part::XServer(_)));
    // QUIC needs 1,228.
    for hindrance in [Hindrance::Mtu(1000), Hindrance::NoUdp] {
        faults.extend(on_network(parts()).map(|part| Fault::Hinder(part, hindrance)));
    }
    for hindrance in [Hindrance::Mtu(1280), Hindrance::NoUdp] {
        faults.extend(on_network(parts()).map(|part| Fault::HinderForGood(part, hindrance)));
    }
    dice.shuffle(&mut faults);
    faults
}

/// Deck after deck, each fault with how long it lasts, between so many seconds. Most are short, and some outlast the timeouts.
pub(super) fn deal(seed: u64, shortest: f64, longest: f64) -> impl Iterator<Item = (Fault, Duration)> {
    let mut dice = Rng::with_seed(seed);
    let mut times = dice.fork();
    let faults = std::iter::repeat_with(move || deck(&mut dice)).flatten();
    faults.map(move |fault| (fault, Duration::from_secs_f64(longest * (shortest / longest).powf(times.f64()))))
}
