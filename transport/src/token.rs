//! Tokens: JWTs signed with Ed25519 and nothing else.
//!
//! They are checked as RFC 7519 and RFC 8725 ask. With one algorithm that is a few lines, and the usual crate picks its
//! cryptography through a process-wide default, which an embedded library must not depend on.

use std::time::{Duration, SystemTime};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{LinkSeries, Permissions, PresetName, Problem, Rights, Scope, code};

const LONGEST_TOKEN: usize = 4096;
const LONGEST_ID: usize = 128;
const ID_BYTES: usize = 9;
/// How far a backend's clock may differ from the relay's, in seconds.
const CLOCK_LEEWAY: u64 = 60;
/// The year 5138. A backend's time beyond it was given in milliseconds, where it is 1973.
const MAX_BACKEND_TIME: u64 = 100_000_000_000;
/// The `aud` that every relay answers to, besides its own URL.
const AUDIENCE: &str = "framewire";
/// RFC 9864 deprecates the first name in favour of the second.
const ALGORITHMS: [&str; 2] = ["EdDSA", "Ed25519"];
/// What precedes an Ed25519 key in a SubjectPublicKeyInfo (RFC 8410).
const PUBLIC_KEY_PREFIX: &[u8] = &[0x30, 0x2A, 0x30, 5, 6, 3, 0x2B, 0x65, 0x70, 3, 0x21, 0];
const HEADER: &str = r#"{"alg":"EdDSA"}"#;

/// What a token's bearer may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Watches.
    Viewer = 0,
    /// A person who may also ask for control.
    Controller = 1,
    /// A program that may also ask for control.
    Agent = 2,
    /// Shares a desktop.
    Node = 3,
}

impl Role {
    pub(crate) const ALL: [Self; 4] = [Self::Viewer, Self::Controller, Self::Agent, Self::Node];

    /// As a token spells it.
    pub fn as_str(self) -> &'static str {
        ["viewer", "controller", "agent", "node"][self as usize]
    }

    /// Whether it may ask for control.
    pub fn may_control(self) -> bool {
        matches!(self, Self::Controller | Self::Agent)
    }
}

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
    /// In a node's link: the id of its [`LinkSeries`].
    #[serde(rename = "fw_series", default, skip_serializing_if = "String::is_empty")]
    pub series: String,
    /// Recordings that started before this stay closed, in milliseconds since 1970.
    #[serde(rename = "fw_since", default, skip_serializing_if = "Option::is_none")]
    pub recordings_since: Option<u64>,
    #[serde(rename = "sub", default, skip_serializing_if = "String::is_empty")]
    pub holder: String,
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
            recordings_since: None,
            holder: holder.into(),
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

    /// A link that this token's node makes while it allows `allowed`. It never outlives this token, is revoked with it, and
    /// opens no recording that this token does not.
    pub fn derived(&self, series: &LinkSeries, allowed: Permissions, lifetime: Duration) -> Self {
        let new = Self::new(&self.node, series.role, &self.holder, lifetime);
        let may_replay = Rights::of(self).has(Scope::Replay);
        let mut scopes = series.scopes.clone();
        scopes.retain(|name| may_replay || name != Scope::Replay.as_str());
        let has = |scope: Scope| scopes.iter().any(|name| name == scope.as_str());
        // A plain watch link has no right that depends on the node, and a shorter link makes a smaller QR code.
        let has_ceiling = series.role != Role::Viewer || !scopes.is_empty();
        Self {
            id: format!("{}.{}", self.id, new.id),
            expires: new.expires.min(self.expires).min(self.until.unwrap_or(u64::MAX)),
            series: series.id.clone(),
            allow: has_ceiling.then(|| allowed.names().join(",")),
            recordings_since: self.recordings_since.filter(|_| has(Scope::Replay) && !has(Scope::History)),
            scopes,
            ..new
        }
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
            self.node == node
        }
    }
}

/// The public key of a backend that signs tokens of its own.
#[derive(Clone, Debug)]
pub struct TrustedKey([u8; 32]);

impl TrustedKey {
    /// `None` unless `der` is an Ed25519 key.
    pub fn from_spki(der: &[u8]) -> Option<Self> {
        der.strip_prefix(PUBLIC_KEY_PREFIX)?.try_into().ok().map(Self)
    }
}

/// Signs and checks a relay's tokens.
#[derive(Debug)]
pub struct TokenKey {
    own: Ed25519KeyPair,
    pub trusted: Vec<TrustedKey>,
    /// The relay's URL, which a backend may give as `aud`.
    pub url: Option<String>,
}

fn not_valid() -> Problem {
    let hint = "Check that you have the whole link, or ask for a new one.";
    Problem::new(code::TOKEN_INVALID, "This link is not valid for this relay.", hint)
}

/// Only what a trusted key has signed gets this far, so its maker may be told what is wrong.
fn badly_made(cause: impl std::fmt::Display) -> Problem {
    let hint = "Mend the program that makes the tokens. Their claims are listed in the protocol's manual.";
    Problem::new(code::TOKEN_INVALID, format!("This link's token is signed, but cannot be used: {cause}."), hint)
}

impl TokenKey {
    /// `None` unless `der` is an Ed25519 key in PKCS #8.
    pub fn from_pkcs8(der: &[u8]) -> Option<Self> {
        Ed25519KeyPair::from_pkcs8(der).ok().map(|own| Self { own, trusted: Vec::new(), url: None })
    }

    pub fn sign(&self, claims: &Claims) -> Result<String, Problem> {
        let payload = serde_json::to_vec(claims).unwrap_or_default();
        let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(HEADER), URL_SAFE_NO_PAD.encode(payload));
        let token = format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.own.sign(signed.as_bytes())));
        if token.len() > LONGEST_TOKEN {
            let message = format!("The token would be {} bytes long, and the limit is {LONGEST_TOKEN}.", token.len());
            return Err(Problem::invalid(message, "Give a shorter holder."));
        }
        Ok(token)
    }

    /// A secret for another `purpose`, which lasts as long as this key.
    pub fn secret(&self, purpose: &str) -> [u8; 32] {
        // What a token signs has a dot and no space, so this signature is never shown to anyone.
        crate::Fingerprint::of(self.own.sign(format!("secret for {purpose}").as_bytes()).as_ref()).0
    }

    /// The claims of a token that `fits`, and lets its bearer be `role` at `now`, in seconds since 1970.
    pub fn admit(&self, token: &str, fits: impl Fn(&Claims) -> bool, role: Role, now: u64) -> Result<Claims, Problem> {
        // A token for another node is refused just as a forged one is, so it learns nothing of which nodes exist.
        let claims = Some(self.verify(token)?).filter(fits).ok_or_else(not_valid)?;
        if claims.not_before > now + CLOCK_LEEWAY {
            return Err(badly_made("its `nbf` is still to come"));
        }
        claims.check_expiry(now)?;
        if role != claims.role && role != Role::Viewer && (role, claims.role) != (Role::Agent, Role::Controller) {
            let role = role.as_str();
            let hint = format!("Make one with `framewire-relay token --role {role}`.");
            return Err(Problem::new(code::TOKEN_INVALID, format!("This link does not have the role {role}."), hint));
        }
        Ok(claims)
    }

    /// The claims of a token that this key or a trusted one signed, whether or not it is still good.
    pub fn verify(&self, token: &str) -> Result<Claims, Problem> {
        #[derive(Deserialize)]
        struct Header {
            alg: String,
            crit: Option<IgnoredAny>,
        }
        let (signed, signature) =
            token.rsplit_once('.').filter(|_| token.len() <= LONGEST_TOKEN).ok_or_else(not_valid)?;
        let signature = URL_SAFE_NO_PAD.decode(signature).map_err(|_| not_valid())?;
        let is_by = |key: &[u8]| UnparsedPublicKey::new(&ED25519, key).verify(signed.as_bytes(), &signature).is_ok();
        let is_own = is_by(self.own.public_key().as_ref());
        let parts = signed.split_once('.').filter(|_| is_own || self.trusted.iter().any(|key| is_by(&key.0)));
        let (header, payload) = parts.ok_or_else(not_valid)?;
        let header: Header = json(header).map_err(badly_made)?;
        if !ALGORITHMS.contains(&header.alg.as_str()) {
            return Err(badly_made("its `alg` is not EdDSA or Ed25519"));
        }
        if header.crit.is_some() {
            return Err(badly_made("its header has `crit`, and the relay knows no extension"));
        }
        let claims = Claims { is_ticket: !is_own, ..json(payload).map_err(badly_made)? };
        if claims.is_ticket {
            check_backend_claims(&claims).map_err(badly_made)?;
            self.check_audience(payload)?;
        }
        Ok(claims)
    }

    fn check_audience(&self, payload: &str) -> Result<(), Problem> {
        #[derive(Deserialize)]
        struct Payload {
            aud: Option<serde_json::Value>,
        }
        let Some(audience) = json::<Payload>(payload).map_err(badly_made)?.aud else { return Ok(()) };
        let names = audience.as_array().map_or(std::slice::from_ref(&audience), Vec::as_slice);
        let is_ours = |name: &str| name == AUDIENCE || Some(name.trim_end_matches('/')) == self.url.as_deref();
        if names.iter().filter_map(serde_json::Value::as_str).any(is_ours) {
            return Ok(());
        }
        Err(badly_made(format_args!("its `aud` is neither \"{AUDIENCE}\" nor this relay's url")))
    }
}

fn check_backend_claims(claims: &Claims) -> Result<(), String> {
    if claims.is_derived() || !(1..=LONGEST_ID).contains(&claims.id.len()) {
        return Err(format!("its `jti` must have 1 to {LONGEST_ID} bytes, and no dot"));
    }
    let times = [
        ("exp", Some(claims.expires)),
        ("nbf", Some(claims.not_before)),
        ("iat", claims.issued),
        ("until", claims.until),
    ];
    if let Some((name, _)) = times.into_iter().find(|&(_, time)| time > Some(MAX_BACKEND_TIME)) {
        return Err(format!("its `{name}` is in milliseconds, and must be in seconds"));
    }
    // A misspelt name would leave the token with the right that it was meant to lack.
    let is_unknown = |name: &&String| !name.parse::<Scope>().is_ok_and(|scope| scope.as_str() == *name);
    match claims.without.iter().find(is_unknown) {
        Some(name) => Err(format!("its `without` has {name:.40?}, which is no scope")),
        None => Ok(()),
    }
}

fn json<T: DeserializeOwned>(part: &str) -> Result<T, Box<dyn std::error::Error>> {
    let text = URL_SAFE_NO_PAD.decode(part)?;
    Ok(serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&text))?)
}
