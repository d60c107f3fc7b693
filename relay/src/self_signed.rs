//! Generates self-signed certificates.

use std::time::{Duration, SystemTime};

use rcgen::{CertificateParams, DnType, KeyPair};

pub(crate) const DAY: Duration = Duration::from_secs(24 * 3600);
/// Extra validity, which tolerates a client's wrong clock.
pub(crate) const CLOCK_MARGIN: Duration = DAY.saturating_mul(4);

pub(crate) fn generate(from: SystemTime, until: SystemTime) -> Result<(rcgen::Certificate, KeyPair), rcgen::Error> {
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let mut params = CertificateParams::new(["localhost".into()])?;
    params.distinguished_name.push(DnType::CommonName, "framewire relay");
    params.not_before = from.into();
    params.not_after = until.into();
    Ok((params.self_signed(&key)?, key))
}

/// A certificate for 20 years, followed by its key.
pub(crate) fn long_lived_pem() -> Result<String, rcgen::Error> {
    let (certificate, key) = generate(SystemTime::now() - CLOCK_MARGIN, SystemTime::now() + DAY * 365 * 20)?;
    Ok(certificate.pem() + &key.serialize_pem())
}
