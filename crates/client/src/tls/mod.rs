//! TLS towards an API server: whom to trust, and the client's certificate.

mod nistp521;
mod verifier;

use std::path::PathBuf;
use std::sync::{Arc, Once};

use rustls::ClientConfig;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use x509_parser::prelude::{FromDer, X509Certificate};

use self::verifier::{Verifier, certificates};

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

impl Trust {
    fn of(trusted: Option<Vec<CertificateDer<'static>>>, file: Option<PathBuf>) -> Self {
        Self(Arc::new(Verifier::new(trusted, file, crypto().signature_verification_algorithms)))
    }

    /// Trusts the certificates in `authority`, which is PEM, or else the system's. If they came from `file`,
    /// later connections follow its changes, because a cluster's CA is rotated in place.
    pub fn new(authority: Option<&[u8]>, file: Option<&str>) -> Result<Self, String> {
        let Some(trusted) = authority.map(certificates) else {
            let system = rustls_platform_verifier::Verifier::new(crypto());
            return Ok(Self(Arc::new(system.map_err(|error| format!("it names no CA, and: {error}"))?)));
        };
        if trusted.is_empty() {
            return Err("the certificate authority has no certificate in PEM".into());
        }
        Ok(Self::of(Some(trusted), file.map(PathBuf::from).filter(|file| file.is_file())))
    }

    pub fn anyone() -> Self {
        Self::of(None, None)
    }

    /// Trusts no server. It is for plain HTTP, which must work on a machine that has no CAs.
    pub fn nobody() -> Self {
        Self::of(Some(Vec::new()), None)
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

#[cfg(test)]
mod tests {
    use rustls::pki_types::UnixTime;

    use super::*;

    #[test]
    fn a_rotated_authority_is_followed_and_an_empty_file_is_not() {
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["api".into()]).unwrap().cert);
        let file = tempfile::NamedTempFile::new().unwrap();
        let trust = Trust::new(Some(old.pem().as_bytes()), file.path().to_str()).unwrap();
        let name = "api".try_into().unwrap();
        let believed = || {
            [&old, &new]
                .map(|leaf| trust.0.verify_server_cert(leaf.der(), &[], &name, &[], UnixTime::now()).is_ok())
        };
        assert_eq!(believed(), [true, false]);
        for pem in [new.pem(), String::new()] {
            std::fs::write(&file, pem).unwrap();
            assert_eq!(believed(), [false, true]);
        }
    }
}
