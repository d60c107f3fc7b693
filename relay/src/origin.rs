//! Which web origins' pages may connect.

use std::str::FromStr;

use parking_lot::Mutex;
use serde::Serialize;
use url::Url;

use crate::{Problem, code};

/// A site whose pages may connect, in the form that a browser sends; or `*`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Origin(String);

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let url = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") }).ok();
        match url.filter(|url| url.scheme().starts_with("http") && !text.contains('*')) {
            Some(url) => Ok(Self(url.origin().ascii_serialization())),
            None if text == "*" => Ok(Self(text.into())),
            None => Err(format!("{text:?} is not an origin, such as \"https://app.example\", or \"*\" for all")),
        }
    }
}

/// The origins that are allowed in addition to the relay's own.
pub(crate) struct OriginPolicy {
    origins: Vec<Origin>,
    /// Those of the cluster's relays, whose pages move here when their own relay fails.
    cluster: Mutex<Vec<Origin>>,
}

impl OriginPolicy {
    /// `url` is the relay's public address, if one is configured.
    pub(crate) fn new(listed: &[Origin], url: Option<&str>) -> Self {
        let own = url.and_then(|url| url.parse().ok());
        Self { origins: listed.iter().cloned().chain(own).collect(), cluster: Mutex::default() }
    }

    pub(crate) fn set_cluster(&self, urls: &[String]) {
        *self.cluster.lock() = urls.iter().flat_map(|url| url.parse()).collect();
    }

    /// Whether a page from `origin` may connect to `authority`, the host and port that it asked for.
    pub(crate) fn check(&self, origin: &str, authority: &str) -> Result<(), Problem> {
        let is_own = origin.split_once("://").is_some_and(|(_, theirs)| theirs == authority.trim_end_matches(":443"));
        let matches = |allowed: &Origin| allowed.0 == "*" || allowed.0 == origin;
        if is_own || self.origins.iter().any(matches) || self.cluster.lock().iter().any(matches) {
            return Ok(());
        }
        let hint = "Its operator can add that to origins, or set url if it is the relay's own address.";
        Err(Problem::new(code::ORIGIN_REFUSED, format!("The relay does not allow pages from {origin:.200}."), hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_connect_from_the_relay_itself_and_from_the_listed_origins() {
        let policy = OriginPolicy::new(&["App.example/".parse().unwrap()], Some("https://relay.example/fw"));
        let allows = |origin| policy.check(origin, "127.0.0.1:7420").is_ok();
        assert!(["http://127.0.0.1:7420", "https://app.example", "https://relay.example"].into_iter().all(allows));
        assert!(
            !["http://127.0.0.1:8000", "http://app.example", "https://app.example.evil", "null"]
                .into_iter()
                .any(allows)
        );
    }
}
