//! Each fault strikes in the middle of a sound, a transfer and a demonstration.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::site::Site;

/// Long enough for a connection to time out.
const MAX_FAULT_DURATION: Duration = Duration::from_secs(15);

/// A number is a relay's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    KillRelay(usize),
    DrainRelay(usize),
    FreezeRelay(usize),
    CutPeers,
    KillPostgres,
    KillNode,
    FreezeNode,
    FreezeBrowser,
    KillSupervisor,
    FreezeSupervisor,
    KillComputer,
    SleepComputer,
}

impl Fault {
    const ALL: [Self; 15] = [
        Self::KillRelay(0),
        Self::KillRelay(1),
        Self::DrainRelay(0),
        Self::DrainRelay(1),
        Self::FreezeRelay(0),
        Self::FreezeRelay(1),
        Self::CutPeers,
        Self::KillPostgres,
        Self::KillNode,
        Self::FreezeNode,
        Self::FreezeBrowser,
        Self::KillSupervisor,
        Self::FreezeSupervisor,
        Self::KillComputer,
        Self::SleepComputer,
    ];

    fn set(self, site: &mut Site, is_on: bool) {
        match self {
            Self::FreezeRelay(index) => site.cluster.relays[index].process.freeze(is_on),
            Self::FreezeNode => site.share.process.freeze(is_on),
            Self::FreezeBrowser => site.browser.freeze(is_on),
            Self::FreezeSupervisor => site.computers.process.freeze(is_on),
            Self::CutPeers => site.cluster.peer_gates.iter().for_each(|gate| gate.set_open(!is_on)),
            Self::KillPostgres if is_on => site.cluster.postgres.kill(),
            Self::KillPostgres => site.cluster.postgres.restart(),
            _ if !is_on => {}
            Self::KillRelay(index) => _ = site.cluster.relays[index].process.kill(),
            Self::DrainRelay(index) => _ = site.cluster.relays[index].process.terminate(),
            Self::KillNode => _ = site.share.process.kill(),
            Self::KillSupervisor => _ = site.computers.process.kill(),
            Self::KillComputer => site.computers.process.kill_descendants("Guest"),
            Self::SleepComputer => _ = site.computers.ask("sleep ada"),
        }
    }
}

/// Panics if anything is lost, or is not back within a minute.
pub(crate) fn run(seed: u64, rounds: usize, only: &str) -> bool {
    let chosen: Vec<_> = Fault::ALL.into_iter().filter(|fault| format!("{fault:?}").contains(only)).collect();
    assert!(!chosen.is_empty(), "no fault has such a name");
    let mut site = Site::start();
    let mut rng = Rng::with_seed(seed);
    let mut faults = Vec::new();
    println!("round  fault             lasted  done in");
    for round in 1..=rounds {
        if faults.is_empty() {
            faults.clone_from(&chosen);
            rng.shuffle(&mut faults);
        }
        let fault = faults.pop().unwrap();
        let length = MAX_FAULT_DURATION.mul_f64(rng.f64().powi(3));
        site.begin_round(0.9 * rng.f64());
        print!("{round:>5}  {:<17}{:>7.1}", format!("{fault:?}"), length.as_secs_f64());
        fault.set(&mut site, true);
        sleep(length);
        fault.set(&mut site, false);
        let ended_at = Instant::now();
        site.start_missing();
        // An unfinished demonstration is in the computer's memory, and only the supervisor stores it.
        site.end_round(!matches!(fault, Fault::KillComputer | Fault::KillSupervisor));
        println!("{:>9.1}", ended_at.elapsed().as_secs_f64());
    }
    true
}
