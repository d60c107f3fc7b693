//! Tokens: JWTs signed with Ed25519 and nothing else.
//!
//! With one algorithm a JWT is a few lines. The usual crate for it picks its cryptography through a process-wide
//! default, which an embedded library must not depend on.

use std::time::{Duration, SystemTime};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Problem, code};

const LONGEST_TOKEN: usize = 4096;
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    #[serde(rename = "jti")]
    pub id: String,
    pub node: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(rename = "sub", default, skip_serializing_if = "String::is_empty")]
    pub holder: String,
    /// Seconds since 1970.
    #[serde(rename = "exp")]
    pub expires: u64,
}

pub fn unix_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Claims {
    /// With a new id.
    pub fn new(node: &str, role: Role, holder: &str, lifetime: Duration) -> Self {
        let mut id = [0; 9];
        // AWS-LC aborts rather than return without randomness.
        _ = aws_lc_rs::rand::fill(&mut id);
        let expires = unix_now().saturating_add(lifetime.as_secs()).min(u64::from(u32::MAX) << 8);
        Self {
            id: URL_SAFE_NO_PAD.encode(id),
            node: node.into(),
            role,
            scopes: Vec::new(),
            holder: holder.into(),
            expires,
        }
    }
}

/// Signs and checks a relay's tokens.
#[derive(Debug)]
pub struct TokenKey(Ed25519KeyPair);

impl TokenKey {
    /// `None` unless `der` is an Ed25519 key in PKCS #8.
    pub fn from_pkcs8(der: &[u8]) -> Option<Self> {
        Ed25519KeyPair::from_pkcs8(der).ok().map(Self)
    }

    pub fn sign(&self, claims: &Claims) -> Result<String, Problem> {
        let payload = serde_json::to_vec(claims).unwrap_or_default();
        let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(HEADER), URL_SAFE_NO_PAD.encode(payload));
        let token = format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.0.sign(signed.as_bytes())));
        if token.len() > LONGEST_TOKEN {
            let message = format!("The token would be {} bytes long, and the limit is {LONGEST_TOKEN}.", token.len());
            return Err(Problem::new(code::INVALID_ARGUMENT, message, "Give a shorter holder."));
        }
        Ok(token)
    }

    /// The claims of a token that lets its bearer be `role` of `node` at `now`, in seconds since 1970.
    pub fn admit(&self, token: &str, node: &str, role: Role, now: u64) -> Result<Claims, Problem> {
        // A token for another node is refused just as a forged one is, so it learns nothing of which nodes exist.
        let claims = self.verify(token).filter(|claims| claims.node == node).ok_or_else(|| {
            let hint = "Check that you have the whole link, or ask for a new one.";
            Problem::new(code::TOKEN_INVALID, "This link is not valid for this relay.", hint)
        })?;
        if claims.expires <= now {
            return Err(Problem::new(code::TOKEN_EXPIRED, "This link has expired.", "Ask for a new link."));
        }
        if role != claims.role && role != Role::Viewer {
            let role = format!("{role:?}").to_lowercase();
            let hint = format!("Make one with `framewire-relay token --role {role}`.");
            return Err(Problem::new(code::TOKEN_INVALID, format!("This link is not for a {role}."), hint));
        }
        Ok(claims)
    }

    fn verify(&self, token: &str) -> Option<Claims> {
        #[derive(Deserialize)]
        struct Header {
            alg: String,
        }
        let (signed, signature) = token.rsplit_once('.').filter(|_| token.len() <= LONGEST_TOKEN)?;
        let key = UnparsedPublicKey::new(&ED25519, self.0.public_key());
        key.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let (header, payload) = signed.split_once('.')?;
        json::<Header>(header).filter(|header| header.alg == "EdDSA").and_then(|_| json(payload))
    }
}

fn json<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}
