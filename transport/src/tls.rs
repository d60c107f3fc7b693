//! Verifying a relay: by the link's pin, or else by the system's authorities, and by any that the user adds.

use std::{path::Path, sync::Arc};

use framewire_protocol::{Fingerprint, Link, Problem, code};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use crate::PemFile;

/// Offered beside the real protocol by a client with a pin, so that a relay which has since been given an authority's
/// certificate still shows it the pinned one.
pub const PINNED_ALPN: &[u8] = b"framewire-pinned";

/// Passed to every configuration, so that no process-wide default is needed or set.
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Verifies the relay's certificate.
#[derive(Clone, Debug)]
pub(crate) struct RelayVerifier {
    pin: Option<Fingerprint>,
    authorities: Option<Arc<WebPkiServerVerifier>>,
    crypto: Arc<CryptoProvider>,
}

fn read_authorities(path: &Path) -> Result<RootCertStore, Problem> {
    let failed = |cause: &dyn std::fmt::Display| {
        let message = format!("The authorities in {} cannot be used: {cause}.", path.display());
        Problem::new(code::FILE_ERROR, message, "Give a PEM file, with lines such as -----BEGIN CERTIFICATE-----.")
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(PemFile::read(path).map_err(|error| failed(&error))?.objects().flatten());
    if roots.is_empty() { Err(failed(&"it holds no certificate")) } else { Ok(roots) }
}

impl RelayVerifier {
    pub(crate) fn new(link: &Link, ca_file: Option<&Path>) -> Result<Self, Problem> {
        let mut roots = ca_file.map_or_else(|| Ok(RootCertStore::empty()), read_authorities)?;
        if link.pin().is_none() {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let authorities = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), crypto()).build().ok();
        Ok(Self { pin: link.pin(), authorities, crypto: crypto() })
    }

    pub(crate) fn client_config(&self, protocol: &[u8]) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
        let mut config =
            builder.dangerous().with_custom_certificate_verifier(Arc::new(self.clone())).with_no_client_auth();
        config.alpn_protocols = [protocol].into_iter().chain(self.pin.map(|_| PINNED_ALPN)).map(Vec::from).collect();
        Ok(config)
    }

    pub(crate) fn rejected(&self, link: &Link, reason: &str) -> Problem {
        let (cause, hint) = match self.pin {
            Some(_) => (
                "is not the one that the link's pin names".into(),
                "Get a new link. If a proxy of yours answers in the relay's place, give its authority with --ca-file.",
            ),
            None => (
                format!("is not trusted ({reason})"),
                "Use the whole link, with its pin= part if it has one. Give a private authority with --ca-file.",
            ),
        };
        Problem::new(code::CERTIFICATE_REJECTED, format!("The certificate of {} {cause}.", link.authority()), hint)
    }
}

impl ServerCertVerifier for RelayVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.authorities {
            _ if self.pin == Some(Fingerprint::of(certificate)) => Ok(ServerCertVerified::assertion()),
            Some(authorities) => authorities.verify_server_cert(certificate, intermediates, name, ocsp, now),
            None => Err(rustls::CertificateError::UnknownIssuer.into()),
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
