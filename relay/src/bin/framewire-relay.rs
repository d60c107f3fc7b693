//! The relay on its own, and the command that makes its links.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::{Parser, Subcommand, ValueEnum};
use framewire_relay::{
    DEFAULT_PORT, Keys, Problem, Relay, RelayOptions, Role, code,
    command::{self, Verbosity},
    default_state_dir, parse_listen,
};
use serde_json::json;

/// Where `serve` leaves its address for `token`.
const URL_FILE: &str = "url";

/// Carries framewire streams from nodes to viewers.
#[derive(Parser)]
#[command(name = "framewire-relay", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The folder of the relay's keys [default: framewire-relay in the user's state folder]
    #[arg(long, global = true, env = "FRAMEWIRE_RELAY_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Print JSON objects, one a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum Command {
    /// Run the relay
    Serve {
        /// The address and port, TCP and UDP. Use 0.0.0.0 to let other machines in
        #[arg(long, env = "FRAMEWIRE_RELAY_LISTEN", value_name = "ADDR:PORT", default_value = "127.0.0.1:7420")]
        listen: String,
    },
    /// Print a link: for `framewire share --relay`, or for a viewer
    Token {
        /// The node's name
        #[arg(long, value_name = "NAME")]
        node: String,
        /// What the link lets its bearer do
        #[arg(long, value_enum, default_value_t = Bearer::Viewer)]
        role: Bearer,
        /// Who it is for, as the relay's log will show
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        holder: String,
        /// How long it lets its bearer in, such as 90m, 12h or 30d [default: 1d, for a node 365d]
        #[arg(long, value_name = "TIME", value_parser = command::parse_lifetime)]
        expires: Option<Duration>,
        /// Where the bearer reaches the relay, such as https://relay.example:7420 [default: where it last listened]
        #[arg(long, env = "FRAMEWIRE_RELAY_URL")]
        url: Option<String>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Bearer {
    /// Watch the node
    Viewer,
    /// Share a desktop as the node
    Node,
}

async fn serve(listen: &str, state_dir: PathBuf, json: bool) -> Result<(), Problem> {
    let stop_signal = command::stop_signal()?;
    let relay = Relay::start(&RelayOptions::new(parse_listen(listen)?, state_dir.clone())).await?;
    let (url, fingerprint) = (relay.url(), relay.keys().fingerprint());
    if let Err(error) = std::fs::write(state_dir.join(URL_FILE), &url) {
        tracing::warn!("`token` will need --url, since the address cannot be saved: {error}");
    }
    if json {
        command::print(json!({ "event": "ready", "url": url, "fingerprint": fingerprint }));
    } else {
        command::print(format_args!(
            "The relay is listening at {url} (TCP and UDP), with its keys in {}.",
            state_dir.display()
        ));
        if relay.address().ip().is_loopback() {
            command::print(format_args!(
                "Only this machine can reach it. To let others in, add --listen 0.0.0.0:{DEFAULT_PORT}."
            ));
        } else {
            command::print(format_args!(
                "Browsers warn about its self-made certificate, whose SHA-256 fingerprint is\n  {fingerprint}"
            ));
        }
        command::print(
            "Make a link for `framewire share --relay` with\n  framewire-relay token --role node --node NAME",
        );
    }
    stop_signal.await;
    relay.stop().await;
    Ok(())
}

fn relay_url(given: Option<String>, state_dir: &Path) -> Result<String, Problem> {
    let url = given.or_else(|| std::fs::read_to_string(state_dir.join(URL_FILE)).ok()).ok_or_else(|| {
        let message = format!("No relay has run with its keys in {}.", state_dir.display());
        Problem::new(
            code::INVALID_ARGUMENT,
            message,
            "Start `framewire-relay serve` first, or give its --state-dir or --url.",
        )
    })?;
    let url = url.trim().trim_end_matches('/');
    Ok(match url.contains("://") {
        true => url.into(),
        false if url.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => format!("https://{url}"),
        false => format!("https://{url}:{DEFAULT_PORT}"),
    })
}

fn run(arguments: Arguments) -> Result<(), Problem> {
    let state_dir = arguments.state_dir.map_or_else(|| default_state_dir("framewire-relay"), Ok)?;
    match arguments.command {
        Command::Serve { listen } => command::runtime(tokio::runtime::Builder::new_multi_thread())?.block_on(serve(
            &listen,
            state_dir,
            arguments.json,
        )),
        Command::Token { node, role, holder, expires, url } => {
            let (role, days) = match role {
                Bearer::Viewer => (Role::Viewer, 1),
                Bearer::Node => (Role::Node, 365),
            };
            let (url, lifetime) =
                (relay_url(url, &state_dir)?, expires.unwrap_or(Duration::from_secs(days * 24 * 3600)));
            let link = Keys::open(&state_dir)?.link(&url, &node, role, &holder, lifetime)?.to_string();
            command::print(if arguments.json { json!({ "link": link }).to_string() } else { link });
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    let arguments: Arguments = command::parse_arguments();
    let json = arguments.json;
    arguments.verbosity.start_logging();
    command::exit(run(arguments), json)
}
