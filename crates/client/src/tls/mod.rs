//! TLS towards an API server: whom to trust, and the client's certificate.

mod nistp521;
mod verifier;

use std::sync::{Arc, Once};

use rustls::ClientConfig;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use x509_parser::prelude::{FromDer, X509Certificate};

use self::verifier::Verifier;

/// The process's TLS provider, which is installed on first use.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
pub fn crypto() -> Arc<CryptoProvider> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let mut provider = rustls::crypto::ring::default_provider();
        // The first key exchange group is offered in each handshake, and the default one is several times
        // slower.
        provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
        nistp521::add_to(&mut provider.signature_verification_algorithms);
        // A library may have installed a provider already.
        let _ = provider.install_default();
    });
    CryptoProvider::get_default().expect("one has just been installed").clone()
}

/// Which servers are believed.
#[derive(Clone)]
pub struct Trust(Arc<dyn ServerCertVerifier>);

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

impl Trust {
    /// Trusts the certificates in `authority`, which is PEM, or else the system's.
    pub fn new(authority: Option<&[u8]>) -> Result<Self, String> {
        let Some(pem) = authority else {
            let system = rustls_platform_verifier::Verifier::new(crypto());
            return Ok(Self(Arc::new(system.map_err(|error| format!("it names no CA, and: {error}"))?)));
        };
        let verifier = Verifier::trusting(certificates(pem), crypto().signature_verification_algorithms);
        Ok(Self(verifier.ok_or("the certificate authority has no certificate in PEM")?))
    }

    pub fn anyone() -> Self {
        Self(Verifier::insecure(crypto().signature_verification_algorithms))
    }

    /// Trusts no server. It is for plain HTTP, which must work on a machine that has no CAs.
    pub fn nobody() -> Self {
        Self(Verifier::refusing(crypto().signature_verification_algorithms))
    }

    pub fn config(&self, identity: Option<Arc<CertifiedKey>>) -> ClientConfig {
        let builder = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(self.0.clone());
        match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        }
    }
}

/// Reads a client's certificate and key. rustls's own check that they match cannot parse X.509 v1.
pub fn identity(certificate: &[u8], key: &[u8]) -> Result<Arc<CertifiedKey>, String> {
    let chain = certificates(certificate);
    let (_, leaf) = chain
        .first()
        .and_then(|der| X509Certificate::from_der(der).ok())
        .ok_or("the client certificate is not a certificate in PEM")?;
    let der = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is not a plain key in PEM")?;
    let key = crypto().key_provider.load_private_key(der.clone_key()).ok();
    let key = key.or_else(|| nistp521::signing_key(&der)).ok_or(
        "the client key is not RSA of 2048 to 4096 bits, ECDSA on P-256, P-384 or P-521, or Ed25519",
    )?;
    if key.public_key().is_some_and(|public| *public != *leaf.public_key().raw) {
        return Err("the client key is not that of the client certificate".into());
    }
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}
