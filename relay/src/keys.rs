//! The relay's persistent keys.

use std::{path::Path, time::Duration};

use framewire_command::secret;
use framewire_protocol::{Claims, Fingerprint, Scope, TokenKey, TrustedKey, system_error};
use framewire_transport::PemFile;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer};

use crate::{Link, Problem, Role, code, secrets::Secrets, self_signed};

pub(crate) const TOKEN_KEY_FILE: &str = "token-key.pem";
/// The certificate and its key share a file, so that they are made in one step.
pub(crate) const TLS_FILE: &str = "tls.pem";
pub(crate) const METRICS_FILE: &str = "metrics-secret";
/// Bounded because a forged token is checked against every trusted key.
const MAX_TRUSTED_KEYS: usize = 16;

/// A relay's key for tokens, and its long-lived certificate.
pub struct Keys {
    pub(crate) token: TokenKey,
    /// Signs operators' tokens. It is a key of its own, so that no backend and no node can make one.
    pub(crate) operator: TokenKey,
    pub(crate) certificate: CertificateDer<'static>,
    pub(crate) certificate_key: PrivateKeyDer<'static>,
}

impl Keys {
    /// Reads the keys from `folder`, and creates any that are missing.
    pub fn open(folder: &Path) -> Result<Self, Problem> {
        Self::load(&folder.to_owned())
    }

    pub(crate) fn load(secrets: &dyn Secrets) -> Result<Self, Problem> {
        let pem = PemFile::new(&secrets.read_or_create(TOKEN_KEY_FILE, &new_token_key)?);
        let token = pem.private_key().and_then(|key| TokenKey::from_pkcs8(key.secret_der()));
        let keys = token.and_then(|token| Some((token.derive("operators")?, token)));
        let (operator, token) = keys.ok_or_else(|| damaged(&secrets.locate(TOKEN_KEY_FILE), "an Ed25519 key"))?;

        let new_certificate = || self_signed::long_lived_pem().map_err(|error| system_error("make a key", error));
        let pem = PemFile::new(&secrets.read_or_create(TLS_FILE, &new_certificate)?);
        let pair = pem.objects().next().flatten().zip(pem.private_key());
        let (certificate, certificate_key) =
            pair.ok_or_else(|| damaged(&secrets.locate(TLS_FILE), "a certificate and its key"))?;
        Ok(Self { token, operator, certificate, certificate_key })
    }

    /// The certificate's SHA-256, as a browser shows it.
    pub fn fingerprint(&self) -> String {
        self.pin().to_hex()
    }

    pub(crate) fn pin(&self) -> Fingerprint {
        Fingerprint::of(&self.certificate)
    }

    /// A link that lets `holder` be `role` of `node`. `url` is where the relay is reached, such as
    /// [`Relay::url`](crate::Relay::url).
    pub fn link(&self, url: &str, node: &str, role: Role, holder: &str, lifetime: Duration) -> Result<Link, Problem> {
        let token = self.token.sign(&Claims::new(node, role, holder, lifetime))?;
        Link::new(url, node, &token, Some(self.pin()))
    }

    /// The address of the page that plays a node's recordings. Its token also lets `holder` watch the node.
    pub fn replay_url(&self, url: &str, node: &str, holder: &str, lifetime: Duration) -> Result<String, Problem> {
        let claims =
            Claims { scopes: vec![Scope::Replay.to_string()], ..Claims::new(node, Role::Viewer, holder, lifetime) };
        Ok(Link::new(url, node, &self.token.sign(&claims)?, Some(self.pin()))?.for_page('r'))
    }
}

fn new_token_key() -> Result<String, Problem> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).map_err(|error| system_error("make a key", error))?;
    Ok(key.serialize_pem())
}

pub(crate) fn has_token_key(folder: &Path) -> bool {
    folder.join(TOKEN_KEY_FILE).exists()
}

/// Invalidates every token that the old key signed.
pub(crate) fn replace_token_key(folder: &Path) -> Result<(), Problem> {
    folder.to_owned().replace(TOKEN_KEY_FILE, &new_token_key()?)
}

/// The public keys in a file of `trusted_keys`.
pub(crate) fn read_trusted(path: &Path) -> Result<Vec<TrustedKey>, Problem> {
    let failed = |cause: &dyn std::fmt::Display| {
        let hint =
            "trusted_keys is a file of Ed25519 public keys in PEM, as `openssl pkey -in KEY -pubout` prints them.";
        Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
    };
    let pem = PemFile::read(path).map_err(|error| failed(&error))?;
    if pem.has_private_key() {
        return Err(failed(&"it holds a private key, which only the backend should have"));
    }
    let keys = pem.objects::<SubjectPublicKeyInfoDer<'_>>().map(|key| TrustedKey::from_spki(&key?));
    match keys.collect::<Option<Vec<_>>>() {
        None => Err(failed(&"one of its keys is damaged, or is not an Ed25519 key")),
        Some(keys) if keys.is_empty() => Err(failed(&"it holds no PUBLIC KEY in PEM")),
        Some(keys) if keys.len() > MAX_TRUSTED_KEYS => {
            Err(failed(&format_args!("it holds over {MAX_TRUSTED_KEYS} keys")))
        }
        Some(keys) => Ok(keys),
    }
}

pub(crate) fn metrics_secret(secrets: &dyn Secrets) -> Result<String, Problem> {
    Ok(secrets.read_or_create(METRICS_FILE, &|| Ok(secret::generate()))?.trim().into())
}

fn damaged(place: &str, contents: &str) -> Problem {
    let hint = "Restore it from a backup. If you delete it, a new one is made and every old link stops working.";
    Problem::new(code::FILE_ERROR, format!("{place} does not hold {contents} in PEM."), hint)
}
