//! The `framewire-relay` command. No part of the library's API.

// The doc comments in this module are the command's help.
#![allow(rustdoc::bare_urls)]

mod audit;
mod output;
mod recordings;
mod recover;
mod rules;
mod serve;
mod status;
mod token;
mod usage;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use framewire_command::{self as command, Output, default_state_dir, manual::Manual};
use serde_json::Value;

use crate::{Problem, serve_info::PACKAGE_STATE_DIR};

/// Carries framewire streams from nodes to viewers.
#[derive(Parser)]
#[command(name = "framewire-relay", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The folder of the relay's keys and database [default: framewire-relay in the user's state folder]
    #[arg(long, global = true, env = "FRAMEWIRE_RELAY_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Run the relay
    Serve(Box<serve::Arguments>),
    /// Print a link: for `framewire share --relay`, for a viewer, or for a group's page
    Token(token::Arguments),
    /// Show each node and viewer, with its preset, rate and delay
    Status,
    /// Show the bytes of a month, and where they are heading
    Usage(usage::Arguments),
    /// Set the highest preset or the bandwidth of the relay, a node or a token, at once
    Limit(rules::LimitArguments),
    /// Stop the picture of one node or of all
    Pause(rules::PauseArguments),
    /// Cut off a token or a holder, for good
    Revoke(rules::RevokeArguments),
    /// Show who watched, who held control, and who was refused
    Audit(audit::Arguments),
    /// List the recordings, or delete some
    Recordings(recordings::Arguments),
    /// Check the database of a stopped relay, and rebuild it if it is damaged or lost
    Recover(recover::Arguments),
    #[command(flatten)]
    Manual(Manual),
}

/// For the Debian package's user, the state folder is its home folder.
fn own_state_dir() -> Result<PathBuf, Problem> {
    match std::env::home_dir() {
        Some(home) if home == Path::new(PACKAGE_STATE_DIR) => Ok(home),
        _ => default_state_dir("framewire-relay"),
    }
}

fn run(Arguments { command, state_dir, output }: Arguments) -> Result<(), Problem> {
    let folder = &match state_dir {
        Some(folder) => folder,
        None => own_state_dir()?,
    };
    let answer = match command {
        Command::Serve(arguments) => return serve::run(*arguments, folder, output.json),
        Command::Manual(manual) => return manual.run::<Arguments>(),
        Command::Token(arguments) => token::run(arguments, folder, output.json),
        Command::Status => status::run(folder),
        Command::Usage(arguments) => usage::run(arguments, folder),
        Command::Limit(arguments) => rules::limit(arguments, folder),
        Command::Pause(arguments) => rules::pause(arguments, folder),
        Command::Revoke(arguments) => rules::revoke(arguments, folder),
        Command::Audit(arguments) => return audit::run(arguments, folder, output.json),
        Command::Recover(arguments) => recover::run(arguments, folder),
        Command::Recordings(arguments) => recordings::run(arguments, folder),
    }?;
    command::print(if output.json { answer.json.to_string() } else { answer.text });
    Ok(())
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments: Arguments = command::parse_arguments();
    let json = arguments.output.json;
    arguments.output.start_logging();
    command::exit(run(arguments), json)
}

/// What `serve --check` makes of a file with this text. For the fuzzer.
pub fn check_settings(text: &str) -> Result<Value, Problem> {
    crate::settings::Settings::from_text(text).map(|settings| settings.to_json())
}
