//! Checks that resources stay flat over many transfers, demonstrations and wakes, with sound throughout.

use std::time::Instant;

use framewire_rig::Usage;

use super::site::Site;
use crate::growth::{NODE, RELAY, SUPERVISOR, TAB, medians, report};

const ROUNDS_PER_WAKE: usize = 3;

fn sample(site: &Site) -> Vec<f64> {
    let [first, second] = [0, 1].map(|index| &site.cluster.relays[index].process);
    let processes = [&site.share.process, first, second, &site.computers.process];
    let tab = site.browser.tabs().into_iter().map(Usage::of).max_by_key(|usage| usage.threads);
    processes.iter().map(|process| Usage::of(process.id())).chain(tab).flat_map(crate::growth::figures).collect()
}

pub(crate) fn run(minutes: u32) -> bool {
    let mut site = Site::start();
    let mut samples = vec![Vec::new(); minutes as usize];
    let start = Instant::now();
    let mut rounds = 0;
    while let Some(minute) = samples.get_mut(start.elapsed().as_secs() as usize / 60) {
        site.begin_round(0.0);
        site.end_round(true);
        minute.push(sample(&site));
        rounds += 1;
        if rounds % ROUNDS_PER_WAKE == 0 {
            site.computers.ask("sleep ada");
        }
    }
    println!("{rounds} transfers and demonstrations, and {} wakes.", rounds / ROUNDS_PER_WAKE);
    report(
        [NODE, RELAY, RELAY, SUPERVISOR, TAB].as_flattened(),
        &samples.iter().map(|minute| medians(minute)).collect::<Vec<_>>(),
    )
}
