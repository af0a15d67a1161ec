//! The cluster's keys, in the form that Secrets Manager stores. No error in this module quotes a key.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use pleach_stacks::names;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use serde_json::{Value, json};

const TEN_YEARS: Duration = Duration::from_secs(3650 * 86400);
/// Certificates are backdated by this much, to allow for clock skew.
const SKEW: Duration = Duration::from_secs(300);
/// The group that kubeadm binds to cluster-admin. Unlike `system:masters`, its binding can be removed.
const ADMIN_GROUP: &str = "kubeadm:cluster-admins";

/// A certificate or public key, and its private key, both in PEM.
pub struct Pair {
    pub public: String,
    pub private: String,
}

fn parameters(name: &str, lifetime: Duration) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    let now = SystemTime::now();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.not_before = (now - SKEW).into();
    parameters.not_after = (now + lifetime).into();
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters
}

/// Generates the initial value of the secret `name`.
pub fn new_secret(name: &str) -> Result<String> {
    let key = KeyPair::generate()?;
    let public = match name {
        names::JOIN => return Ok("{}".into()),
        names::SERVICE_ACCOUNT => key.public_key_pem(),
        _ => {
            let mut authority =
                parameters(if name == names::CLUSTER_CA { "kubernetes" } else { name }, TEN_YEARS);
            authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            authority.key_usages.push(KeyUsagePurpose::KeyCertSign);
            authority.self_signed(&key)?.pem()
        }
    };
    Ok(json!({"public": public, "private": key.serialize_pem()}).to_string())
}

impl Pair {
    pub fn of_secret(secret: &str) -> Option<Self> {
        let fields: Value = serde_json::from_str(secret).ok()?;
        Some(Self { public: fields["public"].as_str()?.into(), private: fields["private"].as_str()?.into() })
    }

    /// Issues an admin's client certificate, signed by this certificate authority.
    pub fn issue_admin(&self, user: &str, lifetime: Duration) -> Result<Self> {
        let issuer =
            KeyPair::from_pem(&self.private).and_then(|key| Issuer::from_ca_cert_pem(&self.public, key)).ok();
        let issuer =
            issuer.context("the cluster's CA is not a certificate and a PKCS #8 key; restore its secret")?;
        let key = KeyPair::generate()?;
        let mut client = parameters(user, lifetime);
        client.distinguished_name.push(DnType::OrganizationName, ADMIN_GROUP);
        client.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(Self { public: client.signed_by(&key, &issuer)?.pem(), private: key.serialize_pem() })
    }
}
