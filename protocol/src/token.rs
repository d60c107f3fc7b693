//! Tokens: JWTs signed with Ed25519 and nothing else.
//!
//! They are checked as RFC 7519 and RFC 8725 ask. With one algorithm that is a few lines, and the usual crate picks its
//! cryptography through a process-wide default, which an embedded library must not depend on.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Claims, Problem, Role, Scope,
    claims::{CLOCK_LEEWAY, json},
    code, quoted,
};

const MAX_TOKEN_LENGTH: usize = 4096;
const MAX_ID_LENGTH: usize = 128;
/// The year 5138. A backend's time beyond it was given in milliseconds, where it is 1973.
const MAX_BACKEND_TIME: u64 = 100_000_000_000;
/// The `aud` that every relay answers to, besides its own URL.
const AUDIENCE: &str = "framewire";
/// RFC 9864 deprecates the first name in favour of the second.
const ALGORITHMS: [&str; 2] = ["EdDSA", "Ed25519"];
/// What precedes an Ed25519 key in a SubjectPublicKeyInfo (RFC 8410).
const PUBLIC_KEY_PREFIX: &[u8] = &[0x30, 0x2A, 0x30, 5, 6, 3, 0x2B, 0x65, 0x70, 3, 0x21, 0];
const HEADER: &str = r#"{"alg":"EdDSA"}"#;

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

fn invalid_token() -> Problem {
    let hint = "Check that you have the whole link, or ask for a new one.";
    Problem::new(code::TOKEN_INVALID, "This link is not valid for this relay.", hint)
}

/// Only what a trusted key has signed gets this far, so its maker may be told what is wrong.
fn malformed_token(cause: impl std::fmt::Display) -> Problem {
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
        if token.len() > MAX_TOKEN_LENGTH {
            let message =
                format!("The token would be {} bytes long, and the limit is {MAX_TOKEN_LENGTH}.", token.len());
            return Err(Problem::invalid(message, "Give a shorter holder."));
        }
        Ok(token)
    }

    /// A secret for another `purpose`, which lasts as long as this key.
    pub fn secret(&self, purpose: &str) -> [u8; 32] {
        // What a token signs has a dot and no space, so this signature is never shown to anyone.
        crate::Fingerprint::of(self.own.sign(format!("secret for {purpose}").as_bytes()).as_ref()).0
    }

    /// A key for another `purpose`. Neither key admits the other's tokens.
    pub fn derive(&self, purpose: &str) -> Option<Self> {
        let own = Ed25519KeyPair::from_seed_unchecked(&self.secret(purpose)).ok()?;
        Some(Self { own, trusted: Vec::new(), url: None })
    }

    /// The claims of a token that `fits`, and lets its bearer be `role` at `now`, in seconds since 1970.
    pub fn admit(&self, token: &str, fits: impl Fn(&Claims) -> bool, role: Role, now: u64) -> Result<Claims, Problem> {
        // A token for another node is refused just as a forged one is, so it learns nothing of which nodes exist.
        let claims = self.verify(token)?;
        if !fits(&claims) {
            return Err(invalid_token());
        }
        if claims.not_before > now + CLOCK_LEEWAY {
            return Err(malformed_token("its `nbf` is still to come"));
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
        if token.len() > MAX_TOKEN_LENGTH {
            return Err(invalid_token());
        }
        let (signed, signature) = token.rsplit_once('.').ok_or_else(invalid_token)?;
        let signature = URL_SAFE_NO_PAD.decode(signature).map_err(|_| invalid_token())?;
        let is_by = |key: &[u8]| UnparsedPublicKey::new(&ED25519, key).verify(signed.as_bytes(), &signature).is_ok();
        let is_own = is_by(self.own.public_key().as_ref());
        if !is_own && !self.trusted.iter().any(|key| is_by(&key.0)) {
            return Err(invalid_token());
        }
        let (header, payload) = signed.split_once('.').ok_or_else(invalid_token)?;
        let header: Header = json(header).map_err(malformed_token)?;
        if !ALGORITHMS.contains(&header.alg.as_str()) {
            return Err(malformed_token("its `alg` is not EdDSA or Ed25519"));
        }
        if header.crit.is_some() {
            return Err(malformed_token("its header has `crit`, and the relay knows no extension"));
        }
        let claims = Claims { is_ticket: !is_own, ..json(payload).map_err(malformed_token)? };
        if claims.is_ticket {
            check_backend_claims(&claims).map_err(malformed_token)?;
            self.check_audience(payload)?;
        }
        Ok(claims)
    }

    fn check_audience(&self, payload: &str) -> Result<(), Problem> {
        #[derive(Deserialize)]
        struct Payload {
            aud: Option<serde_json::Value>,
        }
        let Some(audience) = json::<Payload>(payload).map_err(malformed_token)?.aud else { return Ok(()) };
        let names = audience.as_array().map_or(std::slice::from_ref(&audience), Vec::as_slice);
        let is_ours = |name: &str| name == AUDIENCE || Some(name.trim_end_matches('/')) == self.url.as_deref();
        if names.iter().filter_map(serde_json::Value::as_str).any(is_ours) {
            return Ok(());
        }
        Err(malformed_token(format_args!("its `aud` is neither \"{AUDIENCE}\" nor this relay's url")))
    }
}

fn check_backend_claims(claims: &Claims) -> Result<(), String> {
    if claims.is_derived() || !(1..=MAX_ID_LENGTH).contains(&claims.id.len()) {
        return Err(format!("its `jti` must have 1 to {MAX_ID_LENGTH} bytes, and no dot"));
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
        Some(name) => Err(format!("its `without` has {}, which is no scope", quoted(name))),
        None => Ok(()),
    }
}
