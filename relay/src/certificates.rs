//! Chooses the TLS certificate for each client.
//!
//! The page and native clients get the CA-signed certificate if there is one, and otherwise the long-lived self-signed
//! one, which a client with a pin always gets. Browsers accept a WebTransport certificate by its hash only if it is
//! valid for at most 14 days, so those are made in memory and rotated. The next one's hash is handed out with the
//! current one's, which covers a browser that connects across a rotation.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use framewire_protocol::Fingerprint;
use framewire_transport::{PINNED_ALPN, PemFile, crypto, quic::WEBTRANSPORT_ALPN};
use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use crate::{
    Problem, code,
    keys::Keys,
    self_signed::{self, CLOCK_MARGIN, DAY},
};

/// How long a WebTransport certificate is used. With the margin on both sides, it is valid for 13 days.
const ROTATION_PERIOD: Duration = DAY.saturating_mul(5);

fn failed(cause: impl std::fmt::Display) -> Problem {
    let hint = "Check tls.pem in the state folder, and this machine's clock.";
    Problem::new(code::FILE_ERROR, format!("The relay's certificate cannot be used: {cause}."), hint)
}

fn certified(certificate: CertificateDer<'static>, key: PrivateKeyDer<'static>) -> Result<Arc<CertifiedKey>, Problem> {
    CertifiedKey::from_der(vec![certificate], key, &crypto()).map(Arc::new).map_err(failed)
}

/// Reads a CA-signed certificate chain and its key.
pub(crate) fn read_signed([chain, key]: &[PathBuf; 2]) -> Result<Arc<CertifiedKey>, Problem> {
    let failed = |path: &PathBuf, cause: &dyn std::fmt::Display| {
        let hint =
            "certificate is the chain and certificate_key its key, both in PEM and readable by the relay's user.";
        Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
    };
    let read = |path: &PathBuf| PemFile::read(path).map_err(|error| failed(path, &error));
    let certificates = read(chain)?.certificates().ok_or_else(|| failed(chain, &"it holds no whole certificate"))?;
    let secret = read(key)?.private_key().ok_or_else(|| failed(key, &"it holds no unencrypted private key"))?;
    CertifiedKey::from_der(certificates, secret, &crypto()).map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => failed(key, &format_args!("it is not the key of {}", chain.display())),
        other => failed(chain, &other),
    })
}

fn short_lived(used_from: SystemTime) -> Result<Arc<CertifiedKey>, Problem> {
    let (certificate, key) =
        self_signed::generate(used_from - CLOCK_MARGIN, used_from + ROTATION_PERIOD + CLOCK_MARGIN).map_err(failed)?;
    certified(certificate.der().clone(), PrivateKeyDer::Pkcs8(key.serialize_der().into()))
}

#[derive(Debug)]
struct Rotation {
    since: SystemTime,
    current: Arc<CertifiedKey>,
    next: Arc<CertifiedKey>,
}

impl Rotation {
    fn new(now: SystemTime) -> Result<Self, Problem> {
        Ok(Self { since: now, current: short_lived(now)?, next: short_lived(now + ROTATION_PERIOD)? })
    }

    fn advance(&mut self, now: SystemTime) -> Result<(), Problem> {
        let due = self.since + ROTATION_PERIOD;
        if now + DAY < self.since || now >= due + ROTATION_PERIOD {
            // The clock has jumped, or the machine has slept.
            *self = Self::new(now)?;
        } else if now >= due {
            *self = Self { since: due, current: self.next.clone(), next: short_lived(due + ROTATION_PERIOD)? };
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(crate) struct Certificates {
    long_lived: Arc<CertifiedKey>,
    /// The CA-signed certificate.
    signed: Mutex<Option<Arc<CertifiedKey>>>,
    /// Its chain and key, unless it comes by ACME.
    files: Option<[PathBuf; 2]>,
    rotation: Mutex<Rotation>,
}

impl Certificates {
    pub(crate) fn new(keys: &Keys, files: Option<[PathBuf; 2]>) -> Result<Self, Problem> {
        let long_lived = certified(keys.certificate.clone(), keys.certificate_key.clone_key())?;
        let signed = Mutex::new(files.as_ref().map(read_signed).transpose()?);
        Ok(Self { long_lived, signed, files, rotation: Mutex::new(Rotation::new(SystemTime::now())?) })
    }

    /// Whether there is a CA-signed certificate to `reload`.
    pub(crate) fn has_files(&self) -> bool {
        self.files.is_some()
    }

    pub(crate) fn has_signed(&self) -> bool {
        self.signed.lock().is_some()
    }

    pub(crate) fn set_signed(&self, fresh: Arc<CertifiedKey>) {
        let previous = self.signed.lock().replace(fresh.clone());
        if previous.is_some_and(|previous| previous.cert != fresh.cert) {
            tracing::info!("the certificate was renewed");
        }
    }

    /// Loads a renewed certificate. While its files are half written, the old certificate stays in use.
    pub(crate) fn reload(&self) -> Result<(), Problem> {
        if let Some(files) = &self.files {
            self.set_signed(read_signed(files)?);
        }
        Ok(())
    }

    /// The current WebTransport certificate and the next.
    fn short_lived(&self, now: SystemTime) -> [Arc<CertifiedKey>; 2] {
        let mut rotation = self.rotation.lock();
        if let Err(problem) = rotation.advance(now) {
            tracing::warn!("{problem}");
        }
        [rotation.current.clone(), rotation.next.clone()]
    }

    pub(crate) fn webtransport_hashes(&self, now: SystemTime) -> [String; 2] {
        self.short_lived(now).map(|key| Fingerprint::of(&key.cert[0]).to_string())
    }

    pub(crate) fn server_config(self: &Arc<Self>, protocols: &[&[u8]]) -> Result<ServerConfig, Problem> {
        let builder =
            ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().map_err(failed)?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(self.clone());
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        Ok(config)
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let offers =
            |wanted: &[u8]| hello.alpn().is_some_and(|mut protocols| protocols.any(|protocol| protocol == wanted));
        match self.signed.lock().clone() {
            _ if offers(WEBTRANSPORT_ALPN) => self.short_lived(SystemTime::now()).into_iter().next(),
            Some(signed) if !offers(PINNED_ALPN) => Some(signed),
            _ => Some(self.long_lived.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_certificate_is_announced_before_it_is_used() {
        let folder = tempfile::tempdir().unwrap();
        let certificates = Certificates::new(&Keys::open(folder.path()).unwrap(), None).unwrap();
        let start = SystemTime::now();
        let hashes: Vec<_> = (0..16).map(|day| certificates.webtransport_hashes(start + DAY * day)).collect();
        assert!(hashes.windows(2).all(|days| days[0].contains(&days[1][0])));
        assert_eq!(hashes.windows(2).filter(|days| days[0] != days[1]).count(), 3);
        assert!(!hashes[15].contains(&certificates.webtransport_hashes(start + DAY * 100)[0]));
    }
}
