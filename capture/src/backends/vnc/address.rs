//! A VNC server's address, in the forms that VNC viewers take.

use std::{
    fmt, io,
    net::{Ipv6Addr, TcpStream, ToSocketAddrs},
    time::Duration,
};

use crate::Error;

const FIRST_PORT: u16 = 5900;
/// After a single colon, a number below this is a display's, and counts from `FIRST_PORT`.
const DISPLAYS: u16 = 100;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Address {
    host: String,
    port: u16,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let bare = text.strip_prefix("vnc://").unwrap_or(text).trim_end_matches('/');
        // The text is not repeated in the error, since it may hold a password.
        split(bare).filter(|_| !bare.is_empty() && !bare.contains(['@', '/', ' '])).ok_or_else(|| {
            let hint = "Give HOST:PORT, as in localhost:5900, and any password separately.";
            Error::new("The VNC server's address is not valid.", hint)
        })
    }

    pub(super) fn connect(&self) -> io::Result<TcpStream> {
        let mut result = Err(io::ErrorKind::NotFound.into());
        for address in (&*self.host, self.port).to_socket_addrs()? {
            result = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

fn split(text: &str) -> Option<Address> {
    let (host, rest) = match text.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None if text.parse::<Ipv6Addr>().is_ok() => (text, ""),
        None if text.bytes().all(|byte| byte.is_ascii_digit()) => ("", text),
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    let port = match rest.strip_prefix("::") {
        Some(port) => port.parse().ok()?,
        None if rest.is_empty() => FIRST_PORT,
        None => match rest.strip_prefix(':').unwrap_or(rest).parse().ok()? {
            display @ ..DISPLAYS => FIRST_PORT + display,
            port => port,
        },
    };
    Some(Address { host: if host.is_empty() { "localhost" } else { host }.into(), port })
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, port {}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_vnc_viewers_take_them() {
        for (text, host, port) in [
            (" board:5901 ", "board", 5901),
            ("board", "board", 5900),
            ("board:2", "board", 5902),
            ("board::22", "board", 22),
            ("vnc://mac.local/", "mac.local", 5900),
            (":1", "localhost", 5901),
            ("5905", "localhost", 5905),
            ("[::1]:5901", "::1", 5901),
            ("fe80::1", "fe80::1", 5900),
        ] {
            assert_eq!(Address::parse(text), Ok(Address { host: host.into(), port }), "{text}");
        }
        for text in ["", "board:", "board:70000", "board:x", "[::1", "vnc://me:secret@board"] {
            assert!(!Address::parse(text).unwrap_err().message.contains("secret"));
        }
    }
}
