//! Reads addresses: a page's, and a running browser's.

use std::io::{self, BufRead};

use serde_json::Value;
use url::{Position, Url};

use crate::{Error, error::quoted};

pub(super) const BLANK: &str = "about:blank";

/// Reads an address as people type it. Local files and the browser's own pages are refused.
pub(super) fn parse_address(text: &str) -> Result<String, Error> {
    let text = text.trim();
    let lower = text.to_lowercase();
    let has_scheme = ["data:", "about:", "file:"].iter().any(|scheme| lower.starts_with(scheme))
        || lower.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    let url = if has_scheme { Url::parse(text).ok() } else { add_scheme(text) };
    let allowed = url.filter(|url| ["http", "https", "data"].contains(&url.scheme()) || url.as_str() == BLANK);
    let hint = "Give one such as example.org or http://localhost:8000. Local files cannot be opened.";
    allowed.map(String::from).ok_or_else(|| Error::invalid(format!("{} is not a web address.", quoted(text)), hint))
}

/// A local host, or a port other than 443, means HTTP.
fn add_scheme(text: &str) -> Option<Url> {
    if text.starts_with(['/', '\\']) {
        return None;
    }
    let (http, https) = (Url::parse(&format!("http://{text}")).ok()?, Url::parse(&format!("https://{text}")).ok()?);
    let is_local = http.domain().is_none_or(|name| !name.contains('.') || name.ends_with(".localhost"));
    // A URL leaves out its own scheme's default port.
    Some(if https.port().or(http.port()).map_or(is_local, |port| port != 443) { http } else { https })
}

pub(super) fn host_of(text: &str) -> Option<String> {
    let url = Url::parse(&parse_address(text).ok()?).ok().filter(Url::has_host)?;
    Some(url[Position::BeforeHost..Position::AfterPort].into())
}

/// Where a running browser offers DevTools.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) authority: String,
    /// The path of the browser's WebSocket, if the user gave one.
    pub(super) path: Option<String>,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = authority.rsplit_once(':').unwrap_or(("", authority));
        let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic()) && port.parse::<u16>().is_ok();
        if !is_plain || !["http", "ws"].contains(&&*scheme.to_lowercase()) {
            let hint = "Give the browser's --remote-debugging-port, such as 9222 or http://127.0.0.1:9222. Reach another machine's through a tunnel.";
            return Err(Error::new(format!("{} is not a DevTools address.", quoted(text)), hint));
        }
        let authority = format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host });
        Ok(Self { authority, path: path.starts_with("/devtools/browser").then(|| path.into()) })
    }

    /// The path of the browser's WebSocket, from its HTTP response to `/json/version`.
    pub(super) fn read_path(mut response: impl BufRead) -> io::Result<String> {
        let mut line = String::new();
        while response.read_line(&mut line)? > 2 {
            line.clear();
        }
        let version = serde_json::Deserializer::from_reader(response).into_iter::<Value>().next().and_then(Result::ok);
        let address = version.and_then(|version| Self::parse(version["webSocketDebuggerUrl"].as_str()?).ok());
        address.and_then(|address| address.path).ok_or_else(|| io::Error::other("what answers there is no browser"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_type_it_and_never_opens_a_file() {
        for (text, url) in [
            (" example.org/a b\n", "https://example.org/a%20b"),
            ("localhost:8000", "http://localhost:8000/"),
            ("192.0.2.1", "http://192.0.2.1/"),
            ("192.0.2.1:443", "https://192.0.2.1/"),
            ("example.org:80", "http://example.org/"),
            ("example.org:443", "https://example.org/"),
            ("example.org/?next=http://a", "https://example.org/?next=http://a"),
            ("HTTP://Example.org", "http://example.org/"),
            ("about:blank", "about:blank"),
            ("data:text/plain,a", "data:text/plain,a"),
        ] {
            assert_eq!(parse_address(text).as_deref(), Ok(url));
        }
        let refused = [
            "",
            "two words",
            "/etc/passwd",
            "file:///etc",
            "FILE:/etc",
            "chrome://settings",
            "about:flags",
            "javascript:f()",
        ];
        for text in refused.into_iter().chain(["view-source:https://example.org"]) {
            assert!(parse_address(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_host_has_no_credential_and_no_path() {
        let addresses = [
            "https://ada:pw@example.org/reset/1?token=2#3",
            " example.org?token=2",
            "http://example.org#2",
            "example.org:80",
            "pw@example.org",
        ];
        for address in addresses {
            assert_eq!(host_of(address).unwrap(), "example.org");
        }
        assert_eq!(host_of("localhost:8000/private").unwrap(), "localhost:8000");
        assert_eq!(host_of("bücher.example/private").unwrap(), "xn--bcher-kva.example");
        for address in ["data:,private", "data:,a:b@private", "/private/1", "\\private", "app://private"] {
            assert_eq!(host_of(address), None, "{address}");
        }
    }

    #[test]
    fn a_devtools_address_is_read_as_browsers_and_people_write_it() {
        for text in [
            "9222",
            " :9222 ",
            "127.0.0.1:9222",
            "HTTP://127.0.0.1:9222/",
            "http://127.0.0.1:9222/json/version",
            "ws://127.0.0.1:9222/devtools/page/1",
        ] {
            assert_eq!(Address::parse(text), Ok(Address { authority: "127.0.0.1:9222".into(), path: None }), "{text}");
        }
        let whole = Address { authority: "[::1]:1".into(), path: Some("/devtools/browser/a-b".into()) };
        assert_eq!(Address::parse("ws://[::1]:1/devtools/browser/a-b"), Ok(whole));
        assert!(["", "localhost", "99999", "wss://host:443", "a b:1"].iter().all(|text| Address::parse(text).is_err()));
    }
}
