//! Fault injection: each round injects a fault while a key is held, and then checks that everything recovers.

mod cluster;
mod fault;
mod schedule;
mod storage;
mod viewers;

use std::time::{Duration, Instant};

use framewire_rig::{TEST_TIMEOUT, wait_until};

pub(crate) use self::viewers::run_viewer;
use self::{
    cluster::{Cluster, DESKTOPS, VIEWERS, holder},
    schedule::{Fault, schedule},
    storage::StorageCheck,
    viewers::{ViewerReport, checksum},
};
use crate::client::percentile_ms;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The same seed gives the same faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    rounds: u32,
    /// How long a fault may last, in seconds
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=600))]
    longest: u64,
    /// How long a fault lasts at least, in seconds [default: a hundredth of --longest]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=600))]
    shortest: Option<u64>,
    /// How soon after a fault's end all must be well, in seconds
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=TEST_TIMEOUT.as_secs()))]
    within: u64,
    /// Only the faults whose names hold one of these texts, such as `Kill(Node`
    #[arg(long, value_delimiter = '/')]
    only: Vec<String>,
}

/// Both viewers of each desktop request control, and the holder presses a key and a button.
fn hold_keys(cluster: &mut Cluster, first: usize) {
    for at in first..first + VIEWERS {
        cluster.viewer(at % VIEWERS).command("take");
    }
    for desktop in 0..DESKTOPS {
        wait_until(&format!("a key and a button to go down on desk {desktop}"), || {
            for at in (desktop..VIEWERS).step_by(DESKTOPS) {
                let viewer = cluster.viewer(at);
                // A killed viewer keeps control until it times out. Requesting all that while would hit the rate limit.
                if viewer.command("press").is_control_free {
                    viewer.command("take");
                }
            }
            cluster.server(desktop).held() == 2
        });
    }
}

fn check_picture(who: &str, report: &ViewerReport, expected: u32) -> Result<(), String> {
    if report.checksum == expected && report.problem.is_none() {
        Ok(())
    } else {
        Err(format!("{who} is not exact: {report:?}"))
    }
}

fn check_all(cluster: &mut Cluster, storage: &mut StorageCheck, expected_checksums: &[u32]) -> Result<(), String> {
    let reports: Vec<_> = (0..VIEWERS).map(|at| cluster.viewer(at).command("release")).collect();
    for (at, report) in reports.iter().enumerate() {
        check_picture(&holder(at), report, expected_checksums[at % DESKTOPS])?;
    }
    check_picture("the browser", &cluster.tab.as_ref().unwrap().observe(), expected_checksums[0])?;
    for desktop in 0..DESKTOPS {
        if cluster.server(desktop).held() > 0 {
            return Err(format!("a key is down on desk {desktop}"));
        }
        if reports.iter().skip(desktop).step_by(DESKTOPS).filter(|report| report.has_control).count() > 1 {
            return Err(format!("two have control of desk {desktop}"));
        }
    }
    storage.read_audit(&cluster.relay)?;
    for (at, report) in reports.iter().enumerate() {
        storage.check_audited(&holder(at), report)?;
    }
    Ok(())
}

/// Returns the recovery time from `since`, and diagnostics if recovery took longer than `within`.
fn await_health(
    cluster: &mut Cluster,
    storage: &mut StorageCheck,
    since: Instant,
    within: Duration,
) -> Result<(Duration, String), String> {
    cluster.work_for(Duration::ZERO);
    let expected_checksums: Vec<_> = (0..DESKTOPS).map(|at| checksum(cluster.server(at).pixels().view())).collect();
    let mut diagnostics = String::new();
    while let Err(failure) = check_all(cluster, storage, &expected_checksums) {
        if since.elapsed() > TEST_TIMEOUT {
            return Err(failure);
        }
        if since.elapsed() >= within && diagnostics.is_empty() {
            diagnostics = format!("{failure}\n{:#}", cluster.relay.ask(&["status"]));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    let took = since.elapsed();
    storage.read_recordings(&cluster.relay)?;
    Ok((took, diagnostics))
}

/// Returns how long each round took to recover.
fn play(arguments: &Arguments, cluster: &mut Cluster, storage: &mut StorageCheck) -> Result<Vec<Duration>, String> {
    let is_wanted = |fault: &Fault| {
        arguments.only.is_empty() || arguments.only.iter().any(|text| format!("{fault:?}").contains(text))
    };
    let longest = arguments.longest as f64;
    let within = Duration::from_secs(arguments.within);
    let shortest = arguments.shortest.map_or(longest / 100.0, |seconds| seconds as f64);
    let faults = schedule(arguments.seed, shortest, longest).take(1_000_000);
    await_health(cluster, storage, Instant::now(), TEST_TIMEOUT)?;
    let mut times = Vec::new();
    for ((fault, time), round) in faults.filter(|(fault, _)| is_wanted(fault)).zip(1..=arguments.rounds as usize) {
        hold_keys(cluster, round);
        cluster.work_for(Duration::from_millis(300));
        let start = Instant::now();
        cluster.inject(fault, time);
        let end = Instant::now();
        print!("{round:>5}  {:<40} {:>6.1}", format!("{fault:?}"), (end - start).as_secs_f64());
        cluster.end(fault);
        let (took, diagnostics) = await_health(cluster, storage, end, within)?;
        println!(" {:>8.1}  {diagnostics}", took.as_secs_f64());
        times.push(took);
        if matches!(fault, Fault::ImpairUntilHealthy(..)) {
            cluster.restore_links();
        }
    }
    storage.play_recordings()?;
    if times.is_empty() { Err("no fault has such a name".into()) } else { Ok(times) }
}

pub(crate) fn run(arguments: &Arguments) -> bool {
    let mut cluster = Cluster::start();
    let mut storage = StorageCheck::default();
    println!("round  {:<40} lasted  back in", "fault");
    let mut times = match play(arguments, &mut cluster, &mut storage) {
        Ok(times) => times,
        // A panic, so that each process shows what it has logged.
        Err(failure) => panic!("\nwith --seed {}: {failure}", arguments.seed),
    };
    times.sort();
    let [median, p95, longest] = [50, 95, 100].map(|percent| percentile_ms(&times, percent) / 1000.0);
    let late = times.iter().filter(|took| took.as_secs() >= arguments.within).count();
    println!(
        "All was well after {median:.1} s at the median, {p95:.1} s at p95 and {longest:.1} s at most; {late} late."
    );
    println!("{} audit entries and {} finished recordings were kept.", storage.audit.len(), storage.recordings.len());
    late == 0
}
