//! `framewire replay`: the player's page for a folder of recordings.

use std::{path::PathBuf, time::Duration};

use framewire_command::{self as command, note, print, printable, system_error};
use framewire_engine::Problem;
use framewire_relay::{Relay, RelayOptions, parse_listen};
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder of .fwr files, or one of them. Nothing in it is changed
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Serve on this address and port; off loopback, over HTTPS
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:0")]
    listen: String,
    /// How long the printed links last. They also end with this command
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = command::parse_lifetime)]
    expires: Duration,
}

pub(crate) async fn run(arguments: Arguments, json: bool) -> Result<(), Problem> {
    let stop_signal = command::stop_signal()?;
    // With keys of its own, its links open nothing else, and no node can join.
    let state_dir = tempfile::Builder::new().prefix("framewire-replay-").tempdir();
    let state_dir = state_dir.map_err(|error| system_error("make a temporary folder", error))?;
    let mut options = RelayOptions::new(parse_listen(&arguments.listen)?, state_dir.path().into());
    options.replays = Some(arguments.folder.clone());
    let relay = Relay::start(&options).await?;
    let links = relay.replay_links(arguments.expires)?;
    let Some((_, latest)) = links.first() else {
        let hint = "Give the folder that `share --record` wrote to, or a .fwr file.";
        return Err(Problem::invalid(format!("{} holds no recording.", arguments.folder.display()), hint));
    };
    if json {
        let nodes: Vec<_> = links.iter().map(|(node, url)| json!({ "node": node, "replay_url": url })).collect();
        print(json!({ "event": "ready", "replay_url": latest, "nodes": nodes }));
    } else {
        for (node, url) in &links {
            print(format_args!("The recordings of {}:\n  {url}", printable(node)));
        }
        note("Nothing else is shared. Ctrl-C stops it.");
    }
    stop_signal.await;
    relay.stop().await;
    Ok(())
}
