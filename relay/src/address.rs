//! Addresses as people type them, and as links show them.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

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

/// Reads where a relay is reached. A host alone is on HTTPS, at the relay's own port.
pub(crate) fn base_url(text: &str) -> Result<String, Problem> {
    let text = text.trim().trim_end_matches('/');
    let url = match text.contains("://") {
        true => text.into(),
        false if text.contains('/') || text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => {
            format!("https://{text}")
        }
        false => format!("https://{text}:{DEFAULT_PORT}"),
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

/// Whether a reverse proxy could be there: on this machine, in a container beside it, or on its private network.
pub(crate) fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_loopback() || address.is_private(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    }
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
