//! A token's claims.

use std::time::{Duration, SystemTime};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use crate::{PresetName, Problem, Role, Scope};

const ID_BYTES: usize = 9;
/// How far a backend's clock may differ from the relay's, in seconds.
pub(crate) const CLOCK_LEEWAY: u64 = 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    #[serde(rename = "jti")]
    pub id: String,
    /// Empty in a token for a whole group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub node: String,
    /// The group that a node's token puts it in, or whose nodes a token without `node` opens.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub role: Role,
    /// Added to the role's default scopes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Taken from them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// In a node's link: what the node allowed when it made the link, as `--allow` spells it.
    #[serde(rename = "fw_allow", default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<String>,
    /// In a node's link: the id of its [`crate::LinkSeries`].
    #[serde(rename = "fw_series", default, skip_serializing_if = "String::is_empty")]
    pub series: String,
    /// In a node's link: the bearer gets nothing until the node admits them.
    #[serde(rename = "fw_admit", default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_admission: bool,
    /// Recordings that started before this stay closed, in milliseconds since 1970.
    #[serde(rename = "fw_since", default, skip_serializing_if = "Option::is_none")]
    pub recordings_since: Option<u64>,
    #[serde(rename = "sub", default, skip_serializing_if = "String::is_empty")]
    pub holder: String,
    /// The session in which its bearer's commands start.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub session: String,
    /// Seconds since 1970.
    #[serde(rename = "exp", deserialize_with = "seconds")]
    pub expires: u64,
    /// When its connections end, in seconds since 1970.
    #[serde(default, deserialize_with = "some_seconds", skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    /// A backend signed it, so `expires` only limits when it is admitted.
    #[serde(skip)]
    pub is_ticket: bool,
    #[serde(rename = "nbf", default, skip_serializing, deserialize_with = "seconds")]
    pub not_before: u64,
    /// A node's token is renewed for as long as there is from this to `expires`. Without it, it is not.
    #[serde(rename = "iat", default, deserialize_with = "some_seconds", skip_serializing_if = "Option::is_none")]
    pub issued: Option<u64>,
    /// The highest allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preset: Option<PresetName>,
    /// The most bits a second, for all its connections together; in a node's token, for all the node's viewers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<u64>,
}

/// A JWT's times may have fractions.
fn seconds<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    f64::deserialize(value).map(|time| expiry(0, time as u64))
}

fn some_seconds<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u64>, D::Error> {
    seconds(value).map(Some)
}

pub fn unix_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// No later than a date that every reader can hold.
fn expiry(now: u64, lifetime: u64) -> u64 {
    now.saturating_add(lifetime).min(u64::from(u32::MAX) << 5)
}

/// Twelve characters that nobody can guess.
pub fn random_id() -> String {
    let mut id = [0; ID_BYTES];
    // AWS-LC aborts rather than return without randomness.
    _ = aws_lc_rs::rand::fill(&mut id);
    // An id is typed after a flag, where a leading dash would be taken for another flag.
    URL_SAFE_NO_PAD.encode(id).replace('-', "0")
}

impl Claims {
    /// With a new id.
    pub fn new(node: &str, role: Role, holder: &str, lifetime: Duration) -> Self {
        let now = unix_now();
        Self {
            id: random_id(),
            node: node.into(),
            group: String::new(),
            role,
            scopes: Vec::new(),
            without: Vec::new(),
            allow: None,
            series: String::new(),
            needs_admission: false,
            recordings_since: None,
            holder: holder.into(),
            session: String::new(),
            expires: expiry(now, lifetime.as_secs()),
            until: None,
            is_ticket: false,
            not_before: 0,
            issued: (role == Role::Node).then_some(now),
            preset: None,
            bandwidth: None,
        }
    }

    /// The same token, under the same id, for as long again.
    pub fn renewed(&self, now: u64) -> Self {
        let Some(issued) = self.issued else { return self.clone() };
        Self { issued: Some(now), expires: expiry(now, self.expires.saturating_sub(issued)), ..self.clone() }
    }

    /// When its connections are ended, in seconds since 1970. `None` for a ticket that does not say.
    pub fn ends_at(&self) -> Option<u64> {
        let expiry = (!self.is_ticket).then_some(self.expires);
        expiry.into_iter().chain(self.until).min()
    }

    /// Fails once it admits nobody, and starts no control. `now` is in seconds since 1970.
    pub fn check_expiry(&self, now: u64) -> Result<(), Problem> {
        let leeway = if self.is_ticket { CLOCK_LEEWAY } else { 0 };
        if self.expires + leeway <= now || self.until.is_some_and(|until| until <= now) {
            return Err(Problem::expired());
        }
        Ok(())
    }

    /// Whether it opens a recording that `started` so many milliseconds since 1970.
    pub fn opens_recording(&self, started: u64) -> bool {
        let lacks_history = self.without.iter().any(|name| name == Scope::History.as_str());
        let made_at = lacks_history.then(|| self.issued.map_or(u64::MAX, |issued| issued * 1000));
        self.recordings_since.or(made_at).is_none_or(|since| started >= since)
    }

    /// What identifies its link: a node's links of one series count as one.
    pub fn link_id(&self) -> &str {
        if self.is_derived() && !self.series.is_empty() { &self.series } else { &self.id }
    }

    pub fn unverified(token: &str) -> Option<Self> {
        json(token.split('.').nth(1)?).ok()
    }

    /// Whether a node made it. Its holder is then the node's, and says nothing of its bearer.
    pub fn is_derived(&self) -> bool {
        self.id.contains('.')
    }

    /// Whether a relay could have given a token this id.
    pub fn could_be_id(text: &str) -> bool {
        let is_part = |part: &str| URL_SAFE_NO_PAD.decode(part).is_ok_and(|bytes| bytes.len() == ID_BYTES);
        text.splitn(2, '.').all(is_part)
    }

    /// Its id, and that of the token that it was derived from.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        [self.id.as_str()].into_iter().chain(self.id.rsplit_once('.').map(|(parent, _)| parent))
    }

    /// Whether it opens `node`, which is in `group`.
    pub fn opens(&self, node: &str, group: &str) -> bool {
        if self.node.is_empty() {
            self.role != Role::Node && !group.is_empty() && self.group == group
        } else {
            self.node == node || self.role == Role::Node && crate::parent_of(node) == Some(&self.node)
        }
    }
}

pub(crate) fn json<T: DeserializeOwned>(part: &str) -> Result<T, Box<dyn std::error::Error>> {
    let text = URL_SAFE_NO_PAD.decode(part)?;
    Ok(serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&text))?)
}
