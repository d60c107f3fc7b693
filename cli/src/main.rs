//! The `framewire` command.

#[cfg(unix)]
mod attach;
mod call;
#[cfg(all(target_os = "linux", feature = "computer"))]
mod computer;
mod destination;
mod doctor;
mod export;
mod link;
mod listen;
mod mcp;
mod monitors;
mod output;
mod replay;
mod secrets;
mod share;
mod skill;
mod snapshot;
mod source;
mod token_store;
mod values;
mod viewers;
mod watch;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use framewire_command::{self as command, Output, manual::Manual};
use framewire_engine::Problem;

/// Shares a desktop with browsers and programs, sending only what changed.
#[derive(Parser)]
#[command(name = "framewire", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Authorities to trust for the relay, in PEM, besides the link's pin and the system's
    #[arg(long, global = true, env = "FRAMEWIRE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Share this desktop, and print a link to it
    Share(Box<share::Arguments>),
    /// List who is on a running share, or admit or remove one of them
    Viewers(viewers::Arguments),
    /// Watch a link, or play a recording, in a window of its own. There, ? lists the keys
    Watch(watch::Arguments),
    /// Open one of a link's terminals in this one. Ctrl-] leaves it
    #[cfg(unix)]
    Attach(attach::Arguments),
    /// Save a link's picture as a PNG: exact, at its own size, without the pointer
    Snapshot(snapshot::Arguments),
    /// Give an agent computer tools for a link, as an MCP server on stdin and stdout or over HTTP
    Mcp(mcp::Arguments),
    /// Call one of an agent's tools on the link in FRAMEWIRE_LINK, and print its result as JSON
    Call(call::Arguments),
    #[command(hide = true)]
    CallServer(call::server::Arguments),
    /// Give each agent an isolated computer of its own, which sleeps while it is not used
    #[cfg(all(target_os = "linux", feature = "computer"))]
    Computer(Box<computer::Arguments>),
    /// List, show, run or export the skills that the node in FRAMEWIRE_LINK has been taught
    Skill(skill::Arguments),
    /// Serve a folder of recordings to a browser, and share nothing
    Replay(replay::Arguments),
    /// Save a recording as an MP4, or one moment of it as a PNG
    Export(export::Arguments),
    /// List the monitors of this desktop, or of a link's
    Monitors(monitors::Arguments),
    /// Check the display, the port and the video encoders
    Doctor(doctor::Arguments),
    #[command(hide = true)]
    TestWindow,
    #[command(flatten)]
    Manual(Manual),
}

fn run(command: Command, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    // Only a node starts and ends threads as it runs. `mcp` and `export` allocate for each picture, and are faster with the
    // allocator's default reuse of memory.
    if matches!(command, Command::Share(_)) {
        framewire_engine::tune_allocator();
        #[cfg(target_os = "linux")]
        if !framewire_engine::hide_environment() {
            command::note("warning: the programs that this share starts can read its environment in /proc.");
        }
    }
    if matches!(command, Command::Share(_) | Command::Watch(_) | Command::Mcp(_)) {
        command::detach_output();
    }
    // One thread carries every connection: a second would only add a wake-up to each frame.
    let runtime = command::runtime(tokio::runtime::Builder::new_current_thread())?;
    match command {
        Command::Share(arguments) => runtime.block_on(share::run(*arguments, ca_file, json)),
        Command::Viewers(arguments) => viewers::run(&arguments, json),
        Command::Watch(arguments) => watch::run(arguments, ca_file, runtime),
        #[cfg(unix)]
        Command::Attach(arguments) => runtime.block_on(attach::run(arguments, ca_file)),
        Command::Snapshot(arguments) => runtime.block_on(snapshot::run(arguments, ca_file, json)),
        Command::Mcp(arguments) => {
            let outcome = runtime.block_on(mcp::run(arguments, ca_file, json));
            // A read of stdin cannot be cancelled.
            runtime.shutdown_background();
            outcome
        }
        Command::Call(arguments) => call::run(arguments, ca_file),
        Command::CallServer(arguments) => runtime.block_on(call::server::run(arguments, ca_file)),
        #[cfg(all(target_os = "linux", feature = "computer"))]
        Command::Computer(arguments) => computer::run(*arguments, ca_file, json, &runtime),
        Command::Skill(arguments) => runtime.block_on(skill::run(arguments, ca_file, json)),
        Command::Replay(arguments) => runtime.block_on(replay::run(arguments, json)),
        Command::Export(arguments) => runtime.block_on(export::run(arguments, json)),
        Command::Monitors(arguments) => runtime.block_on(monitors::run(arguments, ca_file, json)),
        Command::Doctor(arguments) => runtime.block_on(doctor::run(arguments, json)),
        Command::TestWindow => doctor::test_window::run(),
        Command::Manual(manual) => manual.run::<Arguments>(),
    }
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", feature = "computer"))]
    if let [_, command, argument] = &std::env::args_os().collect::<Vec<_>>()[..]
        && command == framewire_computer::HELPER_COMMAND
    {
        return framewire_computer::run_helper(&argument.to_string_lossy());
    }
    let Arguments { command, ca_file, output } = command::parse_arguments();
    output.start_logging();
    // These print one JSON object themselves, also for a failure.
    let prints_failure = output.json && !matches!(command, Command::Call(_) | Command::Skill(_));
    command::exit(run(command, ca_file, output.json), prints_failure)
}
