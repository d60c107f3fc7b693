//! The `framewire` command.

mod doctor;
mod share;
mod snapshot;
mod source;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use framewire_engine::Problem;
use framewire_relay::command::{self, Verbosity};

/// Shares a desktop with browsers and programs, sending only what changed.
#[derive(Parser)]
#[command(name = "framewire", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON objects, one a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum Command {
    /// Share this desktop, and print a link to it
    Share(share::Arguments),
    /// Watch a link in a window of its own. F11 or F switches to full screen
    Watch(watch::Arguments),
    /// Save a link's picture as a PNG: exact, at its own size, without the pointer
    Snapshot(snapshot::Arguments),
    /// Check the display, the port and the video encoders
    Doctor(doctor::Arguments),
}

fn run(command: Command, json: bool) -> Result<(), Problem> {
    // One thread carries every connection: a second would only add a wake-up to each frame.
    let runtime = command::runtime(tokio::runtime::Builder::new_current_thread())?;
    match command {
        Command::Share(arguments) => runtime.block_on(share::run(arguments, json)),
        Command::Watch(arguments) => watch::run(arguments, runtime),
        Command::Snapshot(arguments) => runtime.block_on(snapshot::run(arguments, json)),
        Command::Doctor(arguments) => runtime.block_on(doctor::run(arguments, json)),
    }
}

fn main() -> ExitCode {
    let Arguments { command, json, verbosity } = command::parse_arguments();
    verbosity.start_logging();
    command::exit(run(command, json), json)
}
