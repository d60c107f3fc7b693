//! Verifying a relay: by the link's pin, or else by the system's authorities. Never neither.

use std::{fmt, str::FromStr, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use crate::{Link, Problem, code, quic::ALPN};

/// Passed to every configuration, so that no process-wide default is needed or set.
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// The SHA-256 of a certificate. It prints and parses as a link's `pin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// Of a certificate in DER.
    pub fn of(certificate: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, certificate).as_ref());
        Self(hash)
    }

    /// As a browser's certificate viewer shows it.
    pub fn to_hex(self) -> String {
        self.0.map(|byte| format!("{byte:02X}")).join(":")
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(self.0))
    }
}

impl FromStr for Fingerprint {
    type Err = ();

    fn from_str(pin: &str) -> Result<Self, ()> {
        URL_SAFE_NO_PAD.decode(pin).map_err(drop)?.try_into().map(Self).map_err(drop)
    }
}

pub(crate) fn client_config(pin: Option<Fingerprint>) -> Result<ClientConfig, Problem> {
    let builder =
        ClientConfig::builder_with_provider(crypto()).with_protocol_versions(&[&rustls::version::TLS13]).map_err(
            |error| Problem::new(code::SYSTEM_ERROR, format!("TLS cannot start: {error}."), "Build framewire again."),
        )?;
    let mut config = match pin {
        Some(pin) => builder.dangerous().with_custom_certificate_verifier(Arc::new(Pinned { pin, crypto: crypto() })),
        None => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            builder.with_root_certificates(roots)
        }
    }
    .with_no_client_auth();
    config.alpn_protocols = vec![ALPN.into()];
    Ok(config)
}

pub(crate) fn rejected(link: &Link, reason: &str) -> Problem {
    let (cause, hint) = match link.pin() {
        Some(_) => (
            "is not the one that the link's pin names".into(),
            "Get a new link. If the relay's keys have not changed, something else is answering at its address.",
        ),
        None => (format!("is not trusted ({reason})"), "Use the whole link, with its pin= part."),
    };
    Problem::new(code::CERTIFICATE_REJECTED, format!("The certificate of {} {cause}.", link.authority()), hint)
}

#[derive(Debug)]
struct Pinned {
    pin: Fingerprint,
    crypto: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if Fingerprint::of(certificate) == self.pin {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(rustls::CertificateError::ApplicationVerificationFailure.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.crypto.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.crypto.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
