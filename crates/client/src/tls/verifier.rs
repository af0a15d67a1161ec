//! Checks a server's certificate, and accepts the same ones as Go.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

#[derive(Debug)]
pub struct Verifier {
    /// The trusted certificates. It is `None` only under `insecure-skip-tls-verify`.
    trusted: Option<Mutex<Vec<CertificateDer<'static>>>>,
    /// The file that they came from, if it is read again for each connection.
    file: Option<PathBuf>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        trusted: Option<Vec<CertificateDer<'static>>>,
        file: Option<PathBuf>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self { trusted: trusted.map(Mutex::new), file, algorithms }
    }

    /// Returns the certificates that are trusted now. The last ones stay while their file has none.
    fn trusted(&self) -> Option<Vec<CertificateDer<'static>>> {
        let mut trusted = self.trusted.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let read = self.file.as_ref().and_then(|file| std::fs::read(file).ok()).map(|pem| certificates(&pem));
        if let Some(read) = read.filter(|read| !read.is_empty()) {
            *trusted = read;
        }
        Some(trusted.clone())
    }
}

pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn check_dates(certificate: &X509Certificate, now: UnixTime) -> Result<(), CertificateError> {
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < certificate.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > certificate.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// Returns whether a trusted certificate may vouch for others. webpki would look only at its name and key.
fn may_issue(der: &CertificateDer, now: UnixTime) -> bool {
    X509Certificate::from_der(der).is_ok_and(|(_, certificate)| {
        (certificate.is_ca() || certificate.version() != X509Version::V3)
            && certificate
                .key_usage()
                .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
            && check_dates(&certificate, now).is_ok()
    })
}

/// Checks the dates and the purpose of a certificate that is itself one of the trusted ones. It needs no
/// chain, and it may be a CA, which webpki does not allow of a server's certificate.
fn check_trusted_leaf(der: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let (_, certificate) = X509Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let usage = certificate.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if usage.is_some_and(|usage| !usage.value.server_auth && !usage.value.any) {
        return Err(CertificateError::InvalidPurpose);
    }
    check_dates(&certificate, now)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(certificates) = self.trusted() {
            let parsed = ParsedCertificate::try_from(leaf)?;
            if certificates.iter().any(|trusted| trusted == leaf) {
                check_trusted_leaf(leaf, now)?;
            } else {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates.into_iter().filter(|der| may_issue(der, now)));
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
