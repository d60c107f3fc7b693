//! Measures framewire end to end beside TigerVNC, and counts the codec's instructions. `scripts/bench` runs it.

#![cfg(target_os = "linux")]

mod agents;
mod chart;
mod client;
mod computers;
mod congestion;
mod embedder;
mod end_to_end;
mod failover;
mod falling_link;
mod fan_out;
mod faults;
mod features;
mod fleet;
mod gate;
mod growth;
mod instructions;
mod keys;
mod latency_probe;
mod monitors;
mod page;
mod presets;
mod recording_cost;
mod recording_hour;
mod resize;
mod slow_uplink;
mod soak;
mod sound;
mod step_counter;
mod transfer;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use framewire_codec::Size;
use framewire_scenes::Scene;

use self::end_to_end::{Contender, Row};

#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "framewire,tigervnc,tigervnc-lossless")]
    contenders: Vec<Contender>,
    #[arg(long, value_delimiter = ',', default_values = Scene::NAMES, value_parser = Scene::NAMES)]
    scenes: Vec<String>,
    /// The size of the shared screen
    #[arg(long, default_value = "1920x1080", value_parser = parse_size)]
    size: Size,
    /// Steps a second, in place of each scene's own
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// Repaint the whole screen at each step, as some compositors do
    #[arg(long)]
    whole_screen_damage: bool,
    /// Also draw the figures, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Count the codec's instructions under callgrind, and fail if they have grown
    Instructions,
    /// Many viewers of one scrolling desktop, some of them troublesome, and a cap on them
    FanOut(fan_out::Arguments),
    /// 100 nodes and 1,000 viewers of typing, on one relay or on a cluster
    Fleet(fleet::Arguments),
    /// Three relays: the node's cost, how soon a revocation acts, and the gap at a drain and at a kill
    Failover,
    /// The bandwidth that each preset takes on each scene; fails unless each step down sends fewer bytes
    Presets,
    /// A link that falls from 50 Mbit/s to 300 kbit/s and returns; fails if the viewer does not recover in time
    FallingLink,
    /// Large updates through a relay with a slow link on both sides; fails if the two links' delays add up
    SlowUplink,
    /// Still and busy 4K monitors, plugging one in, and Wayland beside X11
    Monitors,
    /// From a key to its picture, alone and beside a film or a flooded terminal; fails if that takes too long
    Keys,
    /// A click and a flash, on loopback and on a lossy link; fails if the sound is late, drifts or drops out
    Sound {
        /// Only Chromium on loopback, for so long
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..=120))]
        minutes: Option<u16>,
    },
    /// A large file up and down through the page; fails if memory grows, or typing slows by more than 10%
    Transfer {
        #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u64).range(100..))]
        megabytes: u64,
    },
    /// From a new size of the page to a picture of that size; fails above 300 ms
    Resize,
    /// An agent's screenshots, what it is sent while it thinks, and a killed X server; fails if a target is missed
    Agents,
    /// A computer's wake, its memory while idle, 1,000 asleep and 20 waking at once; fails if a target is missed
    Computers,
    /// What recording adds to a watched node's CPU; fails above 10%
    RecordingCost {
        /// Only this scene [default: all]
        #[arg(long, value_parser = ["typing", "scroll", "drag", "film"])]
        scene: Option<String>,
    },
    /// Records an hour each of typing, browsing and a still screen, and seeks in them; fails if a target is missed
    RecordingHour {
        /// For a shorter trial
        #[arg(long, default_value_t = 60)]
        minutes: u64,
    },
    /// The memory of the smallest program that embeds the engine; fails from 25 MB
    Embedder {
        /// The `framebuffer` example, built without features
        #[arg(default_value = "target/release/examples/framebuffer")]
        program: PathBuf,
    },
    /// quinn's congestion controllers on links that lose packets
    Congestion,
    /// Kills, freezes, restarts and cuts off each part in turn; fails if anything is lost, or is not back in time
    Faults(faults::Arguments),
    /// A node, a relay and a browser tab while viewers come and go; fails if anything that they hold grows
    Soak {
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(6..=600))]
        minutes: u32,
    },
    /// Faults amid sound, a transfer and a demonstration, with a computer on a cluster; fails if anything is lost
    FeatureFaults {
        /// The same seed gives the same faults
        #[arg(long, default_value_t = 1)]
        seed: u64,
        #[arg(long, default_value_t = 45)]
        rounds: usize,
        /// Only the faults whose names hold this text, such as `Relay`
        #[arg(long, default_value = "")]
        only: String,
    },
    /// Sound, transfers, demonstrations and wakes on a cluster; fails if anything that a process holds grows
    FeatureSoak {
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(6..=600))]
        minutes: u32,
    },
    #[command(hide = true)]
    FaultViewer { link: String, ca_file: PathBuf },
    #[command(hide = true)]
    Replay { scene: String },
    #[command(hide = true)]
    Seek { file: PathBuf },
}

fn parse_size(text: &str) -> Result<Size, &'static str> {
    let size =
        text.split_once('x').and_then(|(width, height)| Some(Size::new(width.parse().ok()?, height.parse().ok()?)));
    size.filter(|size| size.width >= 640 && size.height >= 480).ok_or("give WIDTHxHEIGHT, at least 640x480")
}

fn measure(arguments: &Arguments) -> bool {
    println!("{}", Row::HEADING);
    let mut rows = Vec::new();
    for name in &arguments.scenes {
        let Some(mut scene) = Scene::named(name, arguments.size) else { continue };
        scene.rate = arguments.rate.unwrap_or(scene.rate);
        for &contender in &arguments.contenders {
            let row = end_to_end::run(contender, name, &scene, arguments.whole_screen_damage);
            println!("{row}");
            rows.push(row);
        }
    }
    if let Some(file) = &arguments.chart {
        std::fs::write(file, chart::svg(&rows)).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    }
    // Only framewire's wrong pixels fail the run. TigerVNC's are just reported.
    let is_ours = |row: &&Row| matches!(row.contender, Contender::Framewire | Contender::FramewireClient);
    rows.iter().filter(is_ours).all(|row| row.wrong_pixels == 0)
}

pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let passed = match &arguments.command {
        Some(Command::Instructions) => instructions::check(),
        Some(Command::Replay { scene }) => instructions::replay(scene),
        Some(Command::FanOut(arguments)) => fan_out::run(arguments),
        Some(Command::Fleet(arguments)) => fleet::run(arguments),
        Some(Command::Failover) => failover::run(),
        Some(Command::Presets) => presets::run(),
        Some(Command::FallingLink) => falling_link::run(),
        Some(Command::SlowUplink) => slow_uplink::run(),
        Some(Command::Monitors) => monitors::run(),
        Some(Command::Keys) => keys::run(),
        Some(Command::Sound { minutes }) => sound::run(minutes.map(Into::into)),
        Some(Command::Transfer { megabytes }) => transfer::run(*megabytes),
        Some(Command::Resize) => resize::run(),
        Some(Command::Agents) => agents::run(),
        Some(Command::Computers) => computers::run(),
        Some(Command::RecordingCost { scene }) => recording_cost::run(scene.as_deref()),
        Some(Command::RecordingHour { minutes }) => recording_hour::run(*minutes),
        Some(Command::Seek { file }) => recording_hour::run_seeks(file),
        Some(Command::Embedder { program }) => embedder::run(program),
        Some(Command::Congestion) => congestion::run(),
        Some(Command::Faults(arguments)) => faults::run(arguments),
        Some(Command::FaultViewer { link, ca_file }) => faults::run_viewer(link, ca_file),
        Some(Command::Soak { minutes }) => soak::run(*minutes),
        Some(Command::FeatureFaults { seed, rounds, only }) => features::faults::run(*seed, *rounds, only),
        Some(Command::FeatureSoak { minutes }) => features::soak::run(*minutes),
        None => measure(&arguments),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
