//! A link: where a relay is, which node, and the right to it.

use std::{fmt, str::FromStr};

use url::{Url, form_urlencoded};

use crate::{Claims, Fingerprint, Problem, Role, code};

const MAX_NAME_LENGTH: usize = 64;

/// The variable that may hold a viewer's link. Unlike a command line, it is hidden from the machine's other users.
pub const LINK_VARIABLE: &str = "FRAMEWIRE_LINK";
/// The variable that may hold a node's own link. The programs that a node starts do not inherit it.
pub const NODE_LINK_VARIABLE: &str = "FRAMEWIRE_NODE_LINK";

/// A node's token also serves the nodes that are called as it is, with this and any name after it.
const CHILD_SEPARATOR: char = '~';

/// The node whose token also serves `name`.
pub fn parent_of(name: &str) -> Option<&str> {
    name.split_once(CHILD_SEPARATOR).map(|(parent, _)| parent)
}

/// Whether a node or a group may be called `name`. Names stand in links as they are.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte));
    if is_plain && name.len() <= MAX_NAME_LENGTH && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(());
    }
    let hint =
        format!("Use up to {MAX_NAME_LENGTH} letters, digits, '-', '_' and '.', starting with a letter or digit.");
    Err(Problem::invalid(format!("{name:?} cannot be the name of a node or a group."), hint))
}

/// The address of a node at a relay, with a token. Whoever has it has what the token allows, so `Debug` hides the token.
#[derive(Clone, PartialEq, Eq)]
pub struct Link {
    /// Without the fragment.
    url: Url,
    node: String,
    token: String,
    pin: Option<Fingerprint>,
    options: Vec<(String, String)>,
}

impl Link {
    /// `base` is the relay's address, such as `https://relay.example:7420`.
    #[doc(hidden)]
    pub fn new(base: &str, node: &str, token: &str, pin: Option<Fingerprint>) -> Result<Self, Problem> {
        check_name(node)?;
        Ok(Self { pin, ..format!("{}/n/{node}#token={token}", base.trim_end_matches('/')).parse()? })
    }

    /// The address of another kind of page under this name: `g` for a group, or `r` for a node's recordings. It is for a
    /// browser, so it is no `Link`.
    #[doc(hidden)]
    pub fn for_page(mut self, kind: char) -> String {
        self.url.set_path(&format!("{}/{kind}/{}", self.base_path(), self.node));
        self.to_string()
    }

    #[doc(hidden)]
    pub fn with_option(mut self, key: &str, value: &str) -> Self {
        self.options.push((key.into(), value.into()));
        self
    }

    /// The same node at the same relay, under another token.
    pub fn with_token(&self, token: String) -> Self {
        Self { token, ..self.clone() }
    }

    /// The relay's address.
    #[doc(hidden)]
    pub fn relay_url(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.base_path())
    }

    /// The same node and token at another relay of the cluster, which the same pin verifies.
    #[doc(hidden)]
    pub fn at_relay(&self, base: &str) -> Result<Self, Problem> {
        Ok(Self { options: self.options.clone(), ..Self::new(base, &self.node, &self.token, self.pin)? })
    }

    /// For a further node under this node's token.
    #[doc(hidden)]
    pub fn for_child(&self, name: &str) -> Result<Self, Problem> {
        let node = format!("{}{CHILD_SEPARATOR}{name}", self.node);
        check_name(&node)?;
        let mut url = self.url.clone();
        url.set_path(&format!("{}/n/{node}", self.base_path()));
        Ok(Self { url, node, ..self.clone() })
    }

    /// The session in which an agent's commands start: the key `session`, or else that claim of the token.
    #[doc(hidden)]
    pub fn session(&self) -> Option<String> {
        let claimed = || Claims::unverified(&self.token).map(|claims| claims.session);
        self.option("session").map(Into::into).or_else(claimed).filter(|session| !session.is_empty())
    }

    /// Without the further keys of its fragment, which were meant for its own bearer.
    #[doc(hidden)]
    pub fn without_options(self) -> Self {
        Self { options: Vec::new(), ..self }
    }

    /// The node's name.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// The value of a further key of the fragment, such as `monitor`.
    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// What its token says that its bearer is. Only the relay can tell whether that is true.
    pub fn role(&self) -> Role {
        Claims::unverified(&self.token).map_or(Role::Viewer, |claims| claims.role)
    }

    #[doc(hidden)]
    pub fn token(&self) -> &str {
        &self.token
    }

    #[doc(hidden)]
    pub fn pin(&self) -> Option<Fingerprint> {
        self.pin
    }

    #[doc(hidden)]
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    #[doc(hidden)]
    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }

    /// What a reverse proxy puts before the relay's own paths.
    fn base_path(&self) -> &str {
        self.url.path().rsplit_once("/n/").map_or("", |(base, _)| base)
    }

    #[doc(hidden)]
    pub fn websocket_url(&self) -> String {
        let host = self.authority();
        format!("wss://{}{}/connect", host.strip_suffix(":443").unwrap_or(&host), self.base_path())
    }

    #[doc(hidden)]
    pub fn authority(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap_or_default(), self.port())
    }
}

impl FromStr for Link {
    type Err = Problem;

    /// Errors never repeat the text, which may hold a token.
    fn from_str(text: &str) -> Result<Self, Problem> {
        let malformed = |cause: &str| {
            let hint = "Paste the whole link in quotes, as in 'https://HOST:PORT/n/NODE#token=…&pin=…'.";
            Problem::new(code::LINK_MALFORMED, format!("This is not a framewire link: {cause}."), hint)
        };
        // Mail and chat wrap a link in brackets or quotes, and a terminal breaks it across lines.
        let text: String = text.split_whitespace().collect();
        let text = text.trim_matches(['<', '>', '"', '\'', '`', '“', '”']);
        if !["http://", "https://"].iter().any(|scheme| text.to_ascii_lowercase().starts_with(scheme)) {
            return Err(malformed("it does not start with http:// or https://"));
        }
        let mut url = Url::parse(text).map_err(|error| malformed(&error.to_string()))?;
        let node = url.path().trim_end_matches('/').rsplit_once("/n/").map(|(_, node)| node.to_owned());
        if node.is_none() && url.path().contains("/g/") {
            let hint = "Open it in a browser, which lists the nodes, or put /n/NODE in place of /g/GROUP.";
            return Err(Problem::new(code::LINK_MALFORMED, "This link is for a group, and names no node.", hint));
        }
        if node.is_none() && url.path().contains("/r/") {
            let hint = "Open it in a browser, or put /n/ in place of /r/ for the live picture.";
            return Err(Problem::new(code::LINK_MALFORMED, "This link is for a node's recordings.", hint));
        }
        let node = node.filter(|node| check_name(node).is_ok()).ok_or_else(|| malformed("it names no node"))?;
        // A mail program may have escaped each '&' as "&amp;", more than once if the mail was forwarded.
        let pairs = form_urlencoded::parse(url.fragment().unwrap_or("").as_bytes());
        let mut options: Vec<(String, String)> =
            pairs.map(|(key, value)| (key.trim_start_matches("amp;").into(), value.into())).collect();
        let mut take = |key: &str| options.extract_if(.., |(name, _)| name == key).last().map(|(_, value)| value);
        let token = take("token").filter(|token| !token.is_empty()).ok_or_else(|| malformed("it has no #token="))?;
        let pin =
            take("pin").map(|pin| pin.parse()).transpose().map_err(|()| malformed("its pin is cut off or damaged"))?;
        url.set_fragment(None);
        Ok(Self { url, node, token, pin, options })
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fragment = form_urlencoded::Serializer::new(String::new());
        fragment.append_pair("token", &self.token).extend_pairs(self.pin.map(|pin| ("pin", pin.to_string())));
        write!(f, "{}#{}", self.url, fragment.extend_pairs(&self.options).finish())
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").field("url", &self.url.as_str()).finish_non_exhaustive()
    }
}
