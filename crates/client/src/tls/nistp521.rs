//! ECDSA on the curve P-521, which Go has and ring lacks.

use std::sync::{Arc, LazyLock};

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::pkcs8::DecodePrivateKey;
use ring::digest;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, alg_id,
};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{SignatureAlgorithm, SignatureScheme};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// Verifies signatures that were made with one hash function.
#[derive(Debug)]
struct Verification(&'static digest::Algorithm, AlgorithmIdentifier);

static WITH_SHA256: Verification = Verification(&digest::SHA256, alg_id::ECDSA_SHA256);
static WITH_SHA384: Verification = Verification(&digest::SHA384, alg_id::ECDSA_SHA384);
static WITH_SHA512: Verification = Verification(&digest::SHA512, alg_id::ECDSA_SHA512);

impl SignatureVerificationAlgorithm for Verification {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        // ECDSA reads a digest as a number, so leading zeros only bring it to the length that `p521` takes.
        let hash = digest::digest(self.0, message);
        let mut padded = [0; digest::SHA512_OUTPUT_LEN];
        padded[digest::SHA512_OUTPUT_LEN - hash.as_ref().len()..].copy_from_slice(hash.as_ref());
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify_prehash(&padded, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}

/// Adds P-521 to a provider's algorithms. It leaks the new lists, so call it once.
pub fn add_to(algorithms: &mut WebPkiSupportedAlgorithms) {
    static ADDED: LazyLock<[&dyn SignatureVerificationAlgorithm; 3]> =
        LazyLock::new(|| [&WITH_SHA512, &WITH_SHA384, &WITH_SHA256]);
    algorithms.all = [algorithms.all, &*ADDED].concat().leak();
    algorithms.mapping = [algorithms.mapping, &[(SCHEME, &ADDED[..1])]].concat().leak();
}

#[derive(Debug, Clone)]
struct Key(p521::ecdsa::SigningKey);

pub fn signing_key(der: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let secret = match der {
        PrivateKeyDer::Sec1(der) => p521::SecretKey::from_sec1_der(der.secret_sec1_der()).ok()?,
        other => p521::SecretKey::from_pkcs8_der(other.secret_der()).ok()?,
    };
    Some(Arc::new(Key(secret.into())))
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as Box<dyn Signer>)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(public_key_to_spki(&alg_id::ECDSA_P521, self.0.verifying_key().to_sec1_point(false)))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature =
            self.0.try_sign(message).map_err(|_| rustls::Error::General("cannot sign".into()))?;
        Ok(signature.to_der().as_bytes().into())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
