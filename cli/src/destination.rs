//! The flags that choose a relay: one in this process, or another.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use framewire_command::read_text;
use framewire_engine::{Link, NODE_LINK_VARIABLE, Problem, code};
use framewire_relay::{any_address, parse_listen};

use crate::link::{from_variable, parse_from};

const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
#[group(id = "where", multiple = false)]
pub(crate) struct Arguments {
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
    pub(crate) relay_file: Option<PathBuf>,
}

pub(crate) enum Destination {
    EmbeddedRelay(SocketAddr),
    RemoteRelay(Link),
}

fn read_link(path: &Path) -> Result<Link, Problem> {
    if path.to_string_lossy().contains("#token=") {
        return Err(Problem::invalid(
            "--relay-file was given a link, not a file.",
            "Save the link in a file, or use --relay.",
        ));
    }
    let text = read_text(path, MAX_FILE_BYTES).map_err(|error| {
        let hint = "Save the link from `framewire-relay token --role node` there.";
        Problem::new(code::FILE_ERROR, format!("{} cannot be read: {error}.", path.display()), hint)
    })?;
    // The file may also hold comments, and the line that `token` prints above the link.
    let is_comment = |line: &str| line.starts_with("Token ") || (line.starts_with('#') && !line.starts_with("#token="));
    let text: String = text.split(['\r', '\n']).map(str::trim).filter(|line| !is_comment(line)).collect();
    match text.matches("#token=").count() {
        0 | 1 => parse_from(&text, &path.display().to_string()),
        _ => Err(Problem::invalid(format!("{} holds several links.", path.display()), "Keep only the node's own.")),
    }
}

impl Arguments {
    /// Any of the flags overrides the variable.
    pub(crate) fn resolve(&self, default_port: u16) -> Result<Destination, Problem> {
        let on_default_port = |ip| Ok(Destination::EmbeddedRelay(SocketAddr::new(ip, default_port)));
        if let Some(address) = &self.listen {
            parse_listen(address).map(Destination::EmbeddedRelay)
        } else if self.lan {
            on_default_port(any_address())
        } else if let Some(link) = &self.relay {
            link.parse().map(Destination::RemoteRelay)
        } else if let Some(path) = &self.relay_file {
            read_link(path).map(Destination::RemoteRelay)
        } else if let Some(link) = from_variable(NODE_LINK_VARIABLE) {
            link.map(Destination::RemoteRelay)
        } else {
            on_default_port(Ipv4Addr::LOCALHOST.into())
        }
    }
}
