//! `framewire computer`. All but `serve` ask the supervisor that runs in the state folder.

mod output;
mod serve;

use std::{
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use framewire_command::{self as command, admin, default_state_dir, units::Time};
use framewire_computer::{Settings, api::Request};
use framewire_engine::{Problem, Size, code};
use serde_json::Value;
use tokio::runtime::Runtime;

const START_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_PERIOD: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Where the computers and the keys are kept [default: framewire in the user's state folder]
    #[arg(long, global = true, env = "FRAMEWIRE_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the supervisor, which the other commands need
    Serve(serve::Arguments),
    /// Make a computer, and print its links
    Create(CreateArguments),
    /// List the computers, without waking any
    List,
    /// Show a computer and its last commands, without waking it
    Show { name: String },
    /// Print new links to a computer. The earlier ones stay valid
    Links {
        name: String,
        /// How long they last [default: 30d]
        #[arg(long, value_name = "TIME", value_parser = command::parse_lifetime)]
        expires: Option<Duration>,
        /// The agent's commands start in /home/agent/sessions/ID
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// Wake a computer, as an agent's call does
    Wake { name: String },
    /// End a computer's programs, and save its home
    Sleep { name: String },
    /// Wipe a computer's home
    Reset {
        name: String,
        /// The name again, since this cannot be undone
        #[arg(long, value_name = "NAME")]
        confirm: Option<String>,
        /// Wipe only its browsers' profiles
        #[arg(long)]
        browser: bool,
    },
    /// Change how long a computer may be awake
    Limit {
        name: String,
        /// In a calendar month, or none
        #[arg(long, value_name = "TIME")]
        max_awake: Time,
    },
    /// End a computer's links. Its home is kept for 30 days
    Delete { name: String },
    /// Bring a deleted computer back
    Undelete { name: String },
}

#[derive(clap::Args)]
struct CreateArguments {
    /// Up to 32 letters, digits, '-', '_' and '.'
    name: String,
    /// What its links allow, as for `share` [default: control,clipboard,terminal,exec,files]
    #[arg(long, value_name = "LIST")]
    allow: Vec<String>,
    /// The size of its home [default: 5GB]
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    quota: Option<u64>,
    /// Its memory, where cgroups allow a limit [default: 4GB]
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    memory: Option<u64>,
    /// Its monitor [default: 1280x768]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_size)]
    size: Option<Size>,
    /// Give it no network
    #[arg(long)]
    no_network: bool,
    /// How long it may be awake in a calendar month
    #[arg(long, value_name = "TIME", value_parser = command::parse_lifetime)]
    max_awake: Option<Duration>,
    /// How long the printed links last [default: 30d]
    #[arg(long, value_name = "TIME", value_parser = command::parse_lifetime)]
    expires: Option<Duration>,
}

fn parse_bytes(text: &str) -> Result<u64, String> {
    command::parse_volume(text)?.ok_or_else(|| "give a size such as 5GB".into())
}

fn parse_size(text: &str) -> Result<Size, &'static str> {
    match crate::values::parse_monitors(text)?[..] {
        [size] => Ok(size),
        _ => Err("give one size, such as 1280x768"),
    }
}

impl CreateArguments {
    fn into_request(self) -> Result<Request, Problem> {
        let mut settings = Settings::default();
        if !self.allow.is_empty() {
            settings.allow = self.allow.join(",").parse()?;
        }
        settings.quota = self.quota.unwrap_or(settings.quota);
        settings.memory = self.memory.unwrap_or(settings.memory);
        settings.size = self.size.unwrap_or(settings.size);
        settings.has_network = !self.no_network;
        settings.max_awake = self.max_awake;
        settings.check()?;
        Ok(Request::Create { name: self.name, settings, expires_seconds: seconds(self.expires) })
    }
}

fn seconds(time: Option<Duration>) -> Option<u64> {
    time.map(|time| time.as_secs_f64().ceil() as u64)
}

pub(crate) fn run(
    arguments: Arguments,
    ca_file: Option<PathBuf>,
    json: bool,
    runtime: &Runtime,
) -> Result<(), Problem> {
    let state_dir = arguments.state_dir.map_or_else(|| default_state_dir("framewire"), Ok)?;
    let request = match arguments.command {
        Command::Serve(arguments) => {
            command::detach_output();
            return runtime.block_on(serve::run(arguments, state_dir, ca_file, json));
        }
        Command::Create(arguments) => arguments.into_request()?,
        Command::List => Request::List {},
        Command::Show { name } => Request::Show { name },
        Command::Links { name, expires, session } => {
            Request::Links { name, expires_seconds: seconds(expires), session }
        }
        Command::Wake { name } => Request::Wake { name },
        Command::Sleep { name } => Request::Sleep { name },
        Command::Reset { name, confirm, browser } => {
            Request::Reset { name, confirm: confirm.unwrap_or_default(), browser_only: browser }
        }
        Command::Limit { name, max_awake } => Request::Limit { name, max_awake_seconds: seconds(max_awake.0) },
        Command::Delete { name } => Request::Delete { name },
        Command::Undelete { name } => Request::Undelete { name },
    };
    // A script starts the supervisor in the background, and creates a computer in its next line.
    let deadline = Instant::now() + START_TIMEOUT;
    let supervisor = loop {
        if let Some(supervisor) = admin::running(&state_dir, serve::ADMIN_KIND)?.pop() {
            break supervisor;
        }
        if !matches!(request, Request::Create { .. }) || Instant::now() >= deadline {
            let message = format!("No supervisor runs in {}.", state_dir.display());
            let hint = "Start `framewire computer serve`, as this user and with this --state-dir.";
            return Err(Problem::new(code::RELAY_UNREACHABLE, message, hint));
        }
        thread::sleep(POLL_PERIOD);
    };
    let answer: Value = supervisor.ask_patiently(&request)?;
    command::print(if json { answer.to_string() } else { output::text(&answer) });
    Ok(())
}
