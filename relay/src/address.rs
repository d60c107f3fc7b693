//! Parsing of listen addresses, URLs and proxy ranges, and the addresses that links show.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use ipnet::IpNet;

use crate::Problem;

/// For both TCP and UDP.
pub const DEFAULT_PORT: u16 = 7420;

/// Reads `ADDRESS:PORT`, an address or host name alone, or a port alone, which is on loopback.
pub fn parse_listen(text: &str) -> Result<SocketAddr, Problem> {
    let text = text.trim();
    let resolve = |text: &str| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    let port_alone = text.strip_prefix(':').filter(|port| !port.contains(':')).unwrap_or(text);
    let address = match text.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => Some((ip, DEFAULT_PORT).into()),
        // The resolver would take a large number for an IPv4 address.
        Err(_) if port_alone.bytes().all(|byte| byte.is_ascii_digit()) => {
            port_alone.parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into())
        }
        Err(_) if text.contains(':') => resolve(text),
        Err(_) => resolve(&format!("{text}:{DEFAULT_PORT}")),
    };
    address.ok_or_else(|| {
        let hint = format!("Give an address of this machine and a port up to 65535, such as 0.0.0.0:{DEFAULT_PORT}.");
        Problem::invalid(format!("{text:?} is not an address to listen on."), hint)
    })
}

/// Parses a relay's base URL. A bare host name means HTTPS on the default port.
pub(crate) fn base_url(text: &str) -> Result<String, Problem> {
    let text = text.trim().trim_end_matches('/');
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let url = if text.contains("://") {
        text.into()
    } else if text.contains('/') || has_port {
        format!("https://{text}")
    } else {
        format!("https://{text}:{DEFAULT_PORT}")
    };
    let is_plain =
        |url: &url::Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
    let url = url::Url::parse(&url).ok().filter(is_plain).ok_or_else(|| {
        let hint = "Give one such as https://relay.example:7420.";
        Problem::invalid(format!("{text:?} is not a relay's address."), hint)
    })?;
    Ok(url.as_str().trim_end_matches('/').into())
}

/// This machine's addresses that other machines may reach, the likeliest first.
pub fn lan_addresses() -> Vec<IpAddr> {
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.retain(|interface| !interface.is_loopback() && !interface.is_link_local());
    let is_virtual = |name: &str| {
        ["docker", "br-", "virbr", "vmnet", "vbox", "lxc", "cni"].iter().any(|kind| name.starts_with(kind))
    };
    interfaces.sort_by_key(|interface| (interface.ip().is_ipv6(), is_virtual(&interface.name), interface.is_p2p()));
    interfaces.iter().map(if_addrs::Interface::ip).collect()
}

/// Browsers treat loopback as secure, so there the page needs no certificate and raises no warning.
fn needs_tls(address: SocketAddr) -> bool {
    !address.ip().is_loopback()
}

/// Every address of this machine, in IPv6 and IPv4 alike, or in IPv4 alone where IPv6 is switched off.
pub fn any_address() -> IpAddr {
    let has_ipv6 = std::net::UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
    if has_ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() }
}

/// The addresses of one or more reverse proxies.
#[derive(Clone, Debug)]
pub(crate) struct ProxyRange(IpNet);

impl ProxyRange {
    /// The default: loopback and the private ranges, which cover a proxy on this machine, in a container or on the LAN.
    pub(crate) fn private() -> Vec<Self> {
        let ranges = ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1", "fc00::/7"];
        ranges.into_iter().flat_map(str::parse).collect()
    }

    pub(crate) fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl FromStr for ProxyRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| format!("{text:?} is not an address, or a range such as 10.0.0.0/8"))
    }
}

impl fmt::Display for ProxyRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whether a packet sent to the host of `url` from elsewhere arrives at `listen`. It blocks while the name is resolved.
pub(crate) fn leads_to(url: &str, listen: SocketAddr) -> bool {
    let resolved = url::Url::parse(url).ok().and_then(|url| url.socket_addrs(|| None).ok()).unwrap_or_default();
    let own = if listen.ip().is_unspecified() { lan_addresses() } else { vec![listen.ip()] };
    let is_served = |ip: IpAddr| !ip.is_loopback() && own.contains(&ip) && (ip.is_ipv4() || listen.is_ipv6());
    resolved.iter().any(|address| is_served(address.ip()))
}

pub(crate) fn url(listen: SocketAddr) -> String {
    let mut shown = listen;
    if listen.ip().is_unspecified() {
        let reachable = lan_addresses().into_iter().find(|ip| ip.is_ipv4() || listen.is_ipv6());
        shown.set_ip(reachable.unwrap_or(Ipv4Addr::LOCALHOST.into()));
    }
    format!("{}://{shown}", if needs_tls(listen) { "https" } else { "http" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        let cases = [
            ("0.0.0.0:80", "0.0.0.0:80"),
            (" 10.1.2.3 ", "10.1.2.3:7420"),
            ("9000", "127.0.0.1:9000"),
            (":0", "127.0.0.1:0"),
            ("localhost:81", "127.0.0.1:81"),
            ("localhost", "127.0.0.1:7420"),
            ("[::1]:82", "[::1]:82"),
            ("::", "[::]:7420"),
        ];
        for (typed, meant) in cases {
            assert_eq!(parse_listen(typed).unwrap().to_string(), meant);
        }
        for wrong in ["", "70000", "127.0.0.1:70000", "127.0.0.1:"] {
            assert_eq!(parse_listen(wrong).unwrap_err().code(), crate::code::INVALID_ARGUMENT, "{wrong:?}");
        }
    }
}
