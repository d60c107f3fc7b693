//! A private certificate authority.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// Keeps `ca.pem`, and the last issued `chain.pem` and `key.pem`, in a temporary folder.
pub struct CertificateAuthority {
    folder: TempDir,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

impl Default for CertificateAuthority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { folder: TempDir::new().unwrap(), issuer };
        fs::write(authority.file("ca.pem"), authority.issuer.pem()).unwrap();
        authority
    }
}

impl CertificateAuthority {
    pub fn issue(&self, address: &str) {
        self.issue_until(address, SystemTime::now() + Duration::from_secs(86_400));
    }

    pub fn issue_until(&self, address: &str, expiry: SystemTime) {
        let mut params = CertificateParams::new([address.into()]).unwrap();
        let key = KeyPair::generate().unwrap();
        params.not_before = (expiry - Duration::from_secs(2 * 86_400)).into();
        params.not_after = expiry.into();
        fs::write(self.file("key.pem"), key.serialize_pem()).unwrap();
        fs::write(self.file("chain.pem"), params.signed_by(&key, &self.issuer).unwrap().pem()).unwrap();
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }
}
