//! A computer's network. Routes decide what it can reach, and it has no capability to change them.

use std::{
    collections::BTreeSet,
    io::{self, PipeWriter, Read, Write},
    net::Ipv4Addr,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
};

use framewire_sys::namespaces;
use ipnet::Ipv4Net;
use serde::Deserialize;

/// Where clouds hand out a machine's credentials.
const METADATA_NETWORKS: [&str; 3] = ["169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32"];
/// Services there often trust whoever can reach them. The last is the shared address space, which VPNs use.
const PRIVATE_NETWORKS: [&str; 4] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];
/// slirp4netns's own network, with the gateway and the name server.
const SLIRP_NETWORK: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 2, 0), 24);
const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);

fn host_addresses() -> io::Result<Vec<Ipv4Addr>> {
    #[derive(Deserialize)]
    struct Interface {
        #[serde(default)]
        addr_info: Vec<Address>,
    }
    #[derive(Deserialize)]
    struct Address {
        local: Ipv4Addr,
    }
    let output = Command::new("ip").args(["-json", "-4", "address"]).output()?;
    let interfaces: Vec<Interface> = serde_json::from_slice(&output.stdout)?;
    Ok(interfaces.into_iter().flat_map(|interface| interface.addr_info).map(|address| address.local).collect())
}

/// The commands for `ip`. Of two routes the more specific applies, and of two equal ones the later.
fn routes(host_addresses: &[Ipv4Addr], reachable: &[Ipv4Net]) -> String {
    let parse = |network: &str| network.parse::<Ipv4Net>().expect("a constant");
    let host = host_addresses.iter().filter(|address| !address.is_loopback()).map(|&address| address.into());
    let is_reachable = |network: &Ipv4Net| reachable.iter().any(|reachable| reachable.contains(network));
    let private = PRIVATE_NETWORKS.map(parse).into_iter().chain(host).filter(|network| !is_reachable(network));
    let metadata = METADATA_NETWORKS.map(parse);
    let is_routable = |network: &Ipv4Net| !SLIRP_NETWORK.contains(network);

    let prohibited: BTreeSet<_> = private.chain(metadata).filter(is_routable).collect();
    let allowed = reachable.iter().map(Ipv4Net::trunc).filter(is_routable);
    let allowed = allowed.filter(|network| !metadata.iter().any(|metadata| metadata.contains(network)));
    let allowed = allowed.map(|network| format!("route replace {network} via {GATEWAY}\n"));
    allowed.chain(prohibited.iter().map(|network| format!("route replace prohibit {network}\n"))).collect()
}

/// Moves this thread into a network that reaches out through slirp4netns, which ends when the returned pipe is closed.
pub(super) fn connect(reachable: &[Ipv4Net]) -> io::Result<(Child, PipeWriter)> {
    let routes = routes(&host_addresses()?, reachable);
    let ((exit_reader, exit), (mut ready, ready_writer)) = (io::pipe()?, io::pipe()?);
    let mut command = Command::new("slirp4netns");
    command.args(["--configure", "--mtu=65520", "--disable-host-loopback", "--enable-sandbox", "--enable-seccomp"]);
    command.args([
        "--exit-fd=0",
        "--ready-fd=1",
        "--netns-type=path",
        &format!("/proc/{}/ns/net", std::process::id()),
        "tap0",
    ]);
    command.stdin(exit_reader).stdout(ready_writer);
    // This thread stays in the host's network.
    let (go, wait) = mpsc::channel();
    let outside =
        thread::Builder::new().spawn(move || wait.recv().map_err(io::Error::other).and_then(|()| command.spawn()))?;
    namespaces::unshare_network()?;
    _ = go.send(());
    let slirp = outside.join().map_err(|_| io::ErrorKind::Other)??;
    ready.read_exact(&mut [0]).map_err(|_| io::Error::other("slirp4netns has ended"))?;

    let mut ip = Command::new("ip").args(["-batch", "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    ip.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(routes.as_bytes())?;
    if !ip.wait()?.success() {
        return Err(io::Error::other("ip has not added a route"));
    }
    Ok((slirp, exit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opening_every_network_leaves_only_the_metadata_addresses_closed() {
        let reachable = ["0.0.0.0/0", "169.254.169.254/32", "10.0.2.3/32"].map(|network| network.parse().unwrap());
        let expected = "route replace 0.0.0.0/0 via 10.0.2.2\n\
            route replace prohibit 100.100.100.200/32\n\
            route replace prohibit 168.63.129.16/32\n\
            route replace prohibit 169.254.0.0/16\n";
        assert_eq!(routes(&[Ipv4Addr::LOCALHOST, Ipv4Addr::new(198, 51, 100, 1)], &reachable), expected);
    }
}
