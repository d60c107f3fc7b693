//! The `framewire-relay` command. No part of the library's API.

// The doc comments in this module are the command's help.
#![allow(rustdoc::bare_urls)]

mod api;
mod audit;
mod command;
mod copy;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod openapi;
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
    sync::Arc,
};

use clap::{Parser, Subcommand};
use framewire_command::{Output, default_state_dir, manual::Manual, note, print, table::format_time};

use self::{command::StateCommand, output::Context};
use crate::{Problem, admin_store::AdminStore, folder_store::FolderStore, serve_info::PACKAGE_STATE_DIR};

/// Carries framewire streams from nodes to viewers.
#[derive(Parser)]
#[command(name = "framewire-relay", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The folder of the relay's keys and database [default: framewire-relay in the user's state folder]
    #[arg(long, global = true, env = "FRAMEWIRE_RELAY_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Keep the state in Postgres, which several relays can share: postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(long, global = true, env = "FRAMEWIRE_RELAY_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Run the relay
    Serve(Box<serve::Arguments>),
    #[command(flatten)]
    State(StateCommand),
    /// Copy the keys, rules, usage, audit and recordings' index into a new folder, also while the relay runs
    Backup(copy::BackupArguments),
    /// Copy a backup into a new state folder, or into an empty database
    Restore(copy::RestoreArguments),
    /// Move a stopped relay's state from its folder into an empty --database
    Migrate,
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

fn open_store(folder: &Path, database: Option<&str>) -> Result<Arc<dyn AdminStore>, Problem> {
    match database.filter(|url| !url.trim().is_empty()) {
        None => Ok(Arc::new(FolderStore::open(folder.into())?)),
        #[cfg(feature = "postgres")]
        Some(url) => Ok(Arc::new(crate::postgres::Postgres::new(url)?)),
        #[cfg(not(feature = "postgres"))]
        Some(_) => Err(crate::settings::missing_feature("--database", "postgres")),
    }
}

fn run(Arguments { command, state_dir, database, output: Output { json, .. } }: Arguments) -> Result<(), Problem> {
    if let Command::Manual(manual) = command {
        return manual.run::<Arguments>();
    }
    let folder = &match state_dir {
        Some(folder) => folder,
        None => own_state_dir()?,
    };
    let store = open_store(folder, database.as_deref())?;
    let context = &Context::new(folder, &*store);
    let is_token = matches!(command, Command::State(StateCommand::Token(_)));
    let answer = match command {
        Command::Serve(arguments) => return serve::run(*arguments, folder, store.clone(), json),
        Command::Manual(_) => Ok(None),
        Command::State(StateCommand::Audit(arguments)) => audit::print_all(arguments, context, json).map(|()| None),
        Command::State(command) => command.run(context).map(Some),
        Command::Backup(arguments) => copy::backup(arguments, context).map(Some),
        Command::Restore(arguments) => copy::restore(arguments, context).map(Some),
        Command::Migrate => copy::migrate(context).map(Some),
        Command::Recover(arguments) => recover::run(arguments, context).map(Some),
    };
    for warning in context.warnings.take() {
        note(format_args!("warning: {warning}"));
    }
    let Some(answer) = answer? else { return Ok(()) };
    if is_token && !json {
        let expires = format_time(answer.json["expires"].as_u64().unwrap_or(0));
        note(format_args!("Token {}, good until {expires}:", answer.json["id"].as_str().unwrap_or_default()));
    }
    print(if json { answer.json.to_string() } else { answer.text });
    Ok(())
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments: Arguments = framewire_command::parse_arguments();
    let json = arguments.output.json;
    arguments.output.start_logging();
    framewire_command::exit(run(arguments), json)
}
