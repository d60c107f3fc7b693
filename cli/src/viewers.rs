//! `framewire viewers`: who is on the shares that run in a state folder, and admitting or removing one of them.

use std::path::PathBuf;

use framewire_command::{
    admin::{self, AdminClient},
    default_state_dir, print, printable,
    table::table,
};
use framewire_engine::Problem;
use serde_json::json;

use crate::share::admin::{LinkListing, Request, SOCKET_KIND, ViewerEntry};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Disconnect the viewer with this name, or #ID, and replace the link that it came with. The others stay connected
    #[arg(long, value_name = "NAME")]
    remove: Option<String>,
    /// Let in the guest with this name, or #ID, who waits because of --ask-to-join
    #[arg(long, value_name = "NAME", conflicts_with = "remove")]
    admit: Option<String>,
    /// Only the share of this name, where several run
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// The share's [default: framewire in the user's state folder]
    #[arg(long, env = "FRAMEWIRE_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<(), Problem> {
    let state_dir = arguments.state_dir.clone().map_or_else(|| default_state_dir("framewire"), Ok)?;
    let mut shares = Vec::new();
    for share in admin::running(&state_dir, SOCKET_KIND)? {
        let name: String = share.ask(&Request::Name)?;
        if arguments.node.as_ref().is_none_or(|node| *node == name) {
            shares.push(share);
        }
    }
    if shares.is_empty() {
        let called = arguments.node.as_ref().map(|node| format!(" called {node:?}")).unwrap_or_default();
        let message = format!("No share{called} is running with the state folder {}.", state_dir.display());
        return Err(Problem::invalid(message, "Run this as the user who shares, with the same --state-dir."));
    }
    let mut viewers = Vec::new();
    for share in &shares {
        let entries: Vec<ViewerEntry> = share.ask(&Request::List)?;
        viewers.extend(entries.into_iter().map(|viewer| (share, viewer)));
    }
    if let Some(name) = &arguments.remove {
        remove(find(&viewers, name.trim())?, json)
    } else if let Some(name) = &arguments.admit {
        admit(find(&viewers, name.trim())?, json)
    } else {
        list(&viewers, json);
        Ok(())
    }
}

fn list(viewers: &[(&AdminClient, ViewerEntry)], json: bool) {
    if json {
        print(json!({ "event": "viewers", "viewers": viewers.iter().map(|(_, viewer)| viewer).collect::<Vec<_>>() }));
    } else if viewers.is_empty() {
        print("Nobody is watching.");
    } else {
        let row = |(_, viewer): &(_, ViewerEntry)| {
            let ViewerEntry { node, id, name, role, address, since, waiting } = viewer.clone();
            let role = if waiting { format!("{role}, waiting") } else { role };
            [node, format!("#{id}"), name, role, address.unwrap_or_default(), since]
        };
        print(table(["NODE", "ID", "NAME", "ROLE", "ADDRESS", "SINCE"], viewers.iter().map(row)));
    }
}

type Found<'a> = (&'a AdminClient, ViewerEntry);

fn find<'a>(viewers: &'a [Found<'a>], name: &str) -> Result<&'a Found<'a>, Problem> {
    // Viewers choose their own names, so an id takes precedence over a name.
    let id = name.strip_prefix('#').and_then(|id| id.parse::<u64>().ok());
    let is_named = |viewer: &ViewerEntry| match id {
        Some(id) => viewer.id == id,
        // A name from a link is shown with its number, as in "Ada (guest 3)".
        None => [&*viewer.name, viewer.name.rsplit_once(" (").map_or("", |(given, _)| given)]
            .iter()
            .any(|shown| !shown.is_empty() && shown.to_lowercase() == name.to_lowercase()),
    };
    let matches: Vec<_> = viewers.iter().filter(|(_, viewer)| is_named(viewer)).collect();
    match matches[..] {
        [only] => Ok(only),
        [] => Err(Problem::invalid(format!("No viewer is called {name:?}."), "`framewire viewers` lists them.")),
        _ => {
            let hint = "Give its id from `framewire viewers`, as in '#3', and --node if several shares run.";
            Err(Problem::invalid(format!("{} viewers are called {name:?}.", matches.len()), hint))
        }
    }
}

fn admit((share, viewer): &Found<'_>, json: bool) -> Result<(), Problem> {
    let () = share.ask(&Request::Admit { id: viewer.id })?;
    if json {
        print(json!({ "event": "admitted", "node": viewer.node, "id": viewer.id, "name": viewer.name }));
    } else {
        print(format_args!("Admitted {}.", printable(&viewer.name)));
    }
    Ok(())
}

fn remove((share, viewer): &Found<'_>, json: bool) -> Result<(), Problem> {
    let links: LinkListing = share.ask(&Request::Remove { id: viewer.id })?;
    if json {
        let mut event = json!({ "event": "removed", "node": viewer.node, "id": viewer.id, "name": viewer.name });
        for (key, url) in links.urls {
            event[key] = url;
        }
        print(event);
    } else {
        let name = printable(&viewer.name);
        print(format_args!(
            "Removed {name}. The link that they came with no longer lets anyone in. Use these:\n\n{}",
            links.text
        ));
    }
    Ok(())
}
