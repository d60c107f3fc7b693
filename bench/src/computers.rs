//! How fast a computer wakes, and what it costs awake and asleep.

use std::{fs, thread::sleep, time::Duration};

use framewire_rig::{Agent, Computers};
use serde_json::{Value, json};

use crate::{client::percentile_ms, gate::Gate};

const WAKE_TARGET_MS: f64 = 1000.0;
const MEMORY_TARGET_MB: u64 = 100;
const SLEEPERS: usize = 1000;
const AT_ONCE: usize = 20;
const IDLE_TIME: Duration = Duration::from_secs(30);
/// A thousandth of a core.
const MAX_IDLE_CPU: Duration = Duration::from_millis(30);

/// In bytes. A page that several processes share is divided among them.
fn proportional_memory(pid: u32) -> u64 {
    let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let line = totals.lines().find(|line| line.starts_with("Pss:")).unwrap();
    1024 * line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
}

fn time_of(answer: &Value) -> Duration {
    Duration::from_secs_f64(answer["ms"].as_f64().unwrap() / 1000.0)
}

fn one(gate: &mut Gate) {
    let computers = Computers::start(&[]);
    let mut agent = Agent::start(&computers.create("ada")[2]);
    // Until the supervisor has listed GStreamer's plugins.
    sleep(Duration::from_secs(5));
    let mut wake = || {
        computers.ask("sleep ada");
        time_of(&agent.call("screenshot", json!({})))
    };
    let first = wake();
    let mut times: Vec<_> = (0..30).map(|_| wake()).collect();
    times.sort();
    let [median, p95] = [50, 95].map(|percent| percentile_ms(&times, percent));
    println!("From a call to the first screenshot: {median:.0} ms, 95% {p95:.0} ms. With a new home: {first:.0?}.");
    gate.check(median < WAKE_TARGET_MS, format!("a wake's median under {WAKE_TARGET_MS} ms"));

    drop(agent);
    sleep(Duration::from_secs(10));
    let processes = computers.process.descendants();
    let memory = processes.iter().copied().map(proportional_memory).sum::<u64>() / 1_000_000;
    println!("Awake and idle: {memory} MB in {} processes.", processes.len());
    gate.check(memory < MEMORY_TARGET_MB, format!("an idle computer under {MEMORY_TARGET_MB} MB"));
}

fn many(gate: &mut Gate) {
    let computers = Computers::start(&[]);
    let links: Vec<_> = (0..SLEEPERS).map(|number| computers.create(&format!("c{number}"))[2].clone()).collect();
    sleep(Duration::from_secs(10));
    let before = computers.process.cpu_time();
    sleep(IDLE_TIME);
    let (cpu, memory) = (computers.process.cpu_time() - before, computers.process.peak_memory() / 1_000_000);
    println!("{SLEEPERS} asleep: {memory} MB with the relay, and {cpu:.1?} of CPU in {IDLE_TIME:?}.");
    gate.check(memory < MEMORY_TARGET_MB, format!("the sleeping computers under {MEMORY_TARGET_MB} MB"));
    gate.check(cpu < MAX_IDLE_CPU && computers.process.descendants().is_empty(), "no CPU and no process while asleep");

    let mut agents: Vec<_> = links[..AT_ONCE].iter().map(|link| Agent::start(link)).collect();
    for agent in &mut agents {
        agent.begin([("screenshot", json!({}))]);
    }
    let answers: Vec<_> = agents.iter().flat_map(Agent::answers).collect();
    let woken = answers.iter().filter(|answer| answer["image"].is_string()).count();
    println!("{woken} of {AT_ONCE} woke at once, the last after {:.1?}.", answers.iter().map(time_of).max().unwrap());
    gate.check(woken == AT_ONCE, format!("{AT_ONCE} wakes at once"));
}

pub(crate) fn run() -> bool {
    let mut gate = Gate::default();
    one(&mut gate);
    many(&mut gate);
    gate.passed()
}
