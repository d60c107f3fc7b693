//! Round after round of faults, each while someone holds a key down, and what must be true after each.

mod deck;
mod harm;
mod ledger;
mod witness;
mod world;

use std::time::{Duration, Instant};

use framewire_rig::{PATIENCE, wait_until};

pub(crate) use self::witness::testify;
use self::{
    deck::{Fault, deal},
    ledger::Ledger,
    witness::{Testimony, checksum},
    world::{DESKS, VIEWERS, World, holder},
};
use crate::client::percentile_ms;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The same one deals the same faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    rounds: u32,
    /// How long a fault may last, in seconds
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=600))]
    longest: u64,
    /// How long it lasts at least, in seconds [default: a hundredth of that]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=600))]
    shortest: Option<u64>,
    /// How soon after a fault's end all must be well, in seconds
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=PATIENCE.as_secs()))]
    within: u64,
    /// Only the faults whose names hold one of these texts, such as `Kill(Node`
    #[arg(long, value_delimiter = '/')]
    only: Vec<String>,
}

/// Both of a desk's viewers reach for control, and whoever has it presses a key and a button.
fn hold_keys(world: &mut World, first: usize) {
    (first..first + VIEWERS).for_each(|at| _ = world.viewer(at % VIEWERS).tell("take"));
    for desk in 0..DESKS {
        wait_until(&format!("a key and a button to go down on desk {desk}"), || {
            for at in (desk..VIEWERS).step_by(DESKS) {
                let viewer = world.viewer(at);
                // A killed viewer keeps control until it is missed. Asking all that while would spend a minute's requests.
                if viewer.tell("press").is_control_free {
                    viewer.tell("take");
                }
            }
            world.server(desk).held() == 2
        });
    }
}

fn check_picture(who: &str, seen: &Testimony, truth: u32) -> Result<(), String> {
    if seen.checksum == truth && seen.problem.is_none() { Ok(()) } else { Err(format!("{who} is not exact: {seen:?}")) }
}

fn check_all(world: &mut World, ledger: &mut Ledger, truths: &[u32]) -> Result<(), String> {
    let seen: Vec<_> = (0..VIEWERS).map(|at| world.viewer(at).tell("release")).collect();
    for (at, seen) in seen.iter().enumerate() {
        check_picture(&holder(at), seen, truths[at % DESKS])?;
    }
    check_picture("the browser", &world.tab.as_ref().unwrap().look(), truths[0])?;
    for desk in 0..DESKS {
        if world.server(desk).held() > 0 {
            return Err(format!("a key is down on desk {desk}"));
        }
        if seen.iter().skip(desk).step_by(DESKS).filter(|seen| seen.has_control).count() > 1 {
            return Err(format!("two have control of desk {desk}"));
        }
    }
    ledger.read_audit(&world.relay)?;
    seen.iter().enumerate().try_for_each(|(at, seen)| ledger.check_told(&holder(at), seen))
}

/// Returns how long after `since` all was well, and how things stood if that was not `within` its time.
fn await_health(
    world: &mut World,
    ledger: &mut Ledger,
    since: Instant,
    within: Duration,
) -> Result<(Duration, String), String> {
    world.work_for(Duration::ZERO);
    let truths: Vec<_> = (0..DESKS).map(|at| checksum(world.server(at).pixels().view())).collect();
    let mut when_due = String::new();
    while let Err(amiss) = check_all(world, ledger, &truths) {
        if since.elapsed() > PATIENCE {
            return Err(amiss);
        }
        if since.elapsed() >= within && when_due.is_empty() {
            when_due = format!("{amiss}\n{:#}", world.relay.ask(&["status"]));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    let took = since.elapsed();
    ledger.read_recordings(&world.relay).map(|()| (took, when_due))
}

/// Returns how long each round took to recover.
fn play(arguments: &Arguments, world: &mut World, ledger: &mut Ledger) -> Result<Vec<Duration>, String> {
    let is_wanted = |fault: &Fault| {
        arguments.only.is_empty() || arguments.only.iter().any(|text| format!("{fault:?}").contains(text))
    };
    let (longest, within) = (arguments.longest as f64, Duration::from_secs(arguments.within));
    let shortest = arguments.shortest.map_or(longest / 100.0, |seconds| seconds as f64);
    let faults = deal(arguments.seed, shortest, longest).take(1_000_000);
    await_health(world, ledger, Instant::now(), PATIENCE)?;
    let mut times = Vec::new();
    for ((fault, time), round) in faults.filter(|(fault, _)| is_wanted(fault)).zip(1..=arguments.rounds as usize) {
        hold_keys(world, round);
        world.work_for(Duration::from_millis(300));
        let start = Instant::now();
        world.inflict(fault, time);
        let end = Instant::now();
        print!("{round:>5}  {:<40} {:>6.1}", format!("{fault:?}"), (end - start).as_secs_f64());
        world.end(fault);
        let (took, when_due) = await_health(world, ledger, end, within)?;
        println!(" {:>8.1}  {when_due}", took.as_secs_f64());
        times.push(took);
        if matches!(fault, Fault::HinderForGood(..)) {
            world.mend_cables();
        }
    }
    ledger.play_recordings()?;
    if times.is_empty() { Err("no fault has such a name".into()) } else { Ok(times) }
}

pub(crate) fn run(arguments: &Arguments) -> bool {
    let (mut world, mut ledger) = (World::start(), Ledger::default());
    println!("round  {:<40} lasted  back in", "fault");
    let mut times = match play(arguments, &mut world, &mut ledger) {
        Ok(times) => times,
        // A panic, so that each process shows what it has logged.
        Err(amiss) => panic!("\nwith --seed {}: {amiss}", arguments.seed),
    };
    times.sort();
    let ([median, p95, longest], late) = (
        [50, 95, 100].map(|percent| percentile_ms(&times, percent) / 1000.0),
        times.iter().filter(|took| took.as_secs() >= arguments.within).count(),
    );
    println!(
        "All was well after {median:.1} s at the median, {p95:.1} s at p95 and {longest:.1} s at most; {late} late."
    );
    println!("{} audit entries and {} finished recordings were kept.", ledger.audit.len(), ledger.recordings.len());
    late == 0
}
