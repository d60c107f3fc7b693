//! The HTTP proxy that the environment names, read by curl's rules.

use std::net::IpAddr;

use base64::{Engine, engine::general_purpose::STANDARD};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::Url;

/// In order of precedence.
const PROXY_VARIABLES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const BYPASS_VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];
const DEFAULT_PORT: u16 = 1080;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Proxy {
    /// `HOST:PORT`. It never holds any part of the credentials, so errors may show it.
    pub(crate) authority: String,
    /// The value of `Proxy-Authorization`.
    pub(crate) authorization: Option<String>,
}

impl Proxy {
    /// The proxy for `host`, if there is one. `variable` looks a name up in the environment.
    pub(crate) fn for_host(host: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let first_set = |names: &[&'static str]| {
            names.iter().find_map(|&name| Some((name, variable(name).filter(|value| !value.trim().is_empty())?)))
        };
        let Some((name, address)) = first_set(&PROXY_VARIABLES) else { return Ok(None) };
        if first_set(&BYPASS_VARIABLES).is_some_and(|(_, list)| is_bypassed(host, &list)) {
            return Ok(None);
        }
        Self::parse(address.trim()).map(Some).map_err(|cause| format!("the proxy in {name} {cause}"))
    }

    fn parse(address: &str) -> Result<Self, &'static str> {
        let rest = match address.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => rest,
            Some(_) => return Err("cannot be used: only an http:// proxy can"),
            None => address,
        };
        // A password may hold an unescaped '@', '/' or '#', so it is split off before the URL is parsed.
        let (credentials, location) = match rest.rsplit_once('@') {
            Some((credentials, location)) => (Some(credentials), location),
            None => (None, rest),
        };
        // Under the scheme http, the parser would drop a port of 80.
        let url = Url::parse(&format!("proxy://{location}")).ok();
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?))) else {
            return Err("is not an address such as http://proxy.example:3128");
        };
        let authorization = credentials.map(|credentials| {
            let separator = if credentials.contains(':') { "" } else { ":" };
            let pair: Vec<u8> = percent_decode_str(credentials).chain(separator.bytes()).collect();
            format!("Basic {}", STANDARD.encode(pair))
        });
        Ok(Self { authority: format!("{host}:{}", url.port().unwrap_or(DEFAULT_PORT)), authorization })
    }
}

/// `list` is `*`, or domains, addresses and CIDR ranges, apart by commas or spaces.
fn is_bypassed(host: &str, list: &str) -> bool {
    if list.trim() == "*" {
        return true;
    }
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    if let Ok(address) = host.parse::<IpAddr>() {
        return entries.any(|entry| {
            entry.parse() == Ok(address) || entry.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
        });
    }
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    entries.any(|entry| {
        let domain = entry.trim_matches('.').to_ascii_lowercase();
        host == domain || host.ends_with(&format!(".{domain}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(host: &str, variables: &[(&str, &str)]) -> Result<Option<Proxy>, String> {
        Proxy::for_host(host, |name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn lower_case_wins_and_an_empty_variable_is_unset() {
        let authority = |variables| proxy("relay.example", variables).unwrap().map(|proxy| proxy.authority);
        assert_eq!(authority(&[("HTTPS_PROXY", "a:1"), ("https_proxy", "http://b:80/")]).unwrap(), "b:80");
        assert_eq!(
            authority(&[("https_proxy", ""), ("HTTPS_PROXY", " "), ("ALL_PROXY", "[::2]")]).unwrap(),
            "[::2]:1080"
        );
        assert_eq!(authority(&[("https_proxy", ""), ("http_proxy", "a:1")]), None);
        assert_eq!(authority(&[("https_proxy", "a:1"), ("no_proxy", ""), ("NO_PROXY", "example")]), None);
    }

    #[test]
    fn no_proxy_matches_domains_addresses_and_ranges() {
        let cases = [
            ("10.1.2.3", "*", true),
            ("relay.example", "other, *", false),
            ("relay.example", "other .EXAMPLE.", true),
            ("relay.example.", ".relay.example", true),
            ("relay.example", "lay.example", false),
            ("10.1.2.3", "10.1.0.0/16", true),
            ("10.1.2.3", "2.3,10.1.2.30", false),
            ("fd00::5", "fd00::/8", true),
        ];
        for (host, list, expected) in cases {
            assert_eq!(is_bypassed(host, list), expected, "{host} in {list}");
        }
    }

    #[test]
    fn no_part_of_a_password_is_taken_for_the_address_or_shown() {
        for password in ["p@ss-tail", "p/ss-tail", "p#ss-tail", "p?ss:tail", "1/tail"] {
            let found = proxy("relay", &[("https_proxy", &format!("http://ada:{password}@gateway:3128"))]);
            let authorization = Some(format!("Basic {}", STANDARD.encode(format!("ada:{password}"))));
            assert_eq!(found, Ok(Some(Proxy { authority: "gateway:3128".into(), authorization })));
        }
        for wrong in ["http://ada:tail", "socks5://ada:tail@gateway", "ada:p://tail@gateway", "http://ada:tail@"] {
            assert!(!proxy("relay", &[("https_proxy", wrong)]).unwrap_err().contains("tail"));
        }
    }
}
