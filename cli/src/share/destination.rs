//! The flags of `share` about where it streams to.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use framewire_engine::{Link, NODE_LINK_VARIABLE, Problem, code};
use framewire_relay::{DEFAULT_PORT, any_address, command::read_text, parse_listen};

use crate::link::{from_variable, parse_from};

const LONGEST_FILE: u64 = 64 << 10;

#[derive(clap::Args)]
#[group(id = "where", multiple = false)]
pub(super) struct Arguments {
    /// Serve on this address and port, TCP and UDP; port 0 is any free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR:PORT")]
    listen: Option<String>,
    /// Let other machines watch: serve HTTPS on every address, and print a QR code
    #[arg(long)]
    lan: bool,
    /// Share through a relay, with the link from `framewire-relay token --role node`. Every user of this machine can see it
    /// here, but not in --relay-file or FRAMEWIRE_NODE_LINK
    #[arg(long, value_name = "URL")]
    relay: Option<String>,
    /// The same, with the link in a file
    #[arg(long, value_name = "FILE")]
    pub(super) relay_file: Option<PathBuf>,
}

pub(super) enum Destination {
    OwnRelay(SocketAddr),
    Relay(Link),
}

fn read_link(path: &Path) -> Result<Link, Problem> {
    if path.to_string_lossy().contains("#token=") {
        return Err(Problem::invalid(
            "--relay-file was given a link, not a file.",
            "Save the link in a file, or use --relay.",
        ));
    }
    let text = read_text(path, LONGEST_FILE).map_err(|error| {
        let hint = "Save the link from `framewire-relay token --role node` there.";
        Problem::new(code::FILE_ERROR, format!("{} cannot be read: {error}.", path.display()), hint)
    })?;
    // Comments may be around it, and so may the line that `token` prints above it.
    let is_remark = |line: &str| line.starts_with("Token ") || (line.starts_with('#') && !line.starts_with("#token="));
    let text: String = text.split(['\r', '\n']).map(str::trim).filter(|line| !is_remark(line)).collect();
    match text.matches("#token=").count() {
        0 | 1 => parse_from(&text, &path.display().to_string()),
        _ => Err(Problem::invalid(format!("{} holds several links.", path.display()), "Keep only the node's own.")),
    }
}

impl Arguments {
    /// Any of the flags overrides the variable.
    pub(super) fn resolve(&self) -> Result<Destination, Problem> {
        let on = |ip| Ok(Destination::OwnRelay(SocketAddr::new(ip, DEFAULT_PORT)));
        match (self, from_variable(NODE_LINK_VARIABLE)) {
            (Self { listen: Some(address), .. }, _) => parse_listen(address).map(Destination::OwnRelay),
            (Self { lan: true, .. }, _) => on(any_address()),
            (Self { relay: Some(link), .. }, _) => link.parse().map(Destination::Relay),
            (Self { relay_file: Some(path), .. }, _) => read_link(path).map(Destination::Relay),
            (_, Some(link)) => link.map(Destination::Relay),
            (_, None) => on(Ipv4Addr::LOCALHOST.into()),
        }
    }
}
