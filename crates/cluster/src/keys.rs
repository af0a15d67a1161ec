//! The cluster's keys, as Secrets Manager holds them. No error here quotes one.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use pleach_stacks::names;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use serde_json::{Value, json};

const TEN_YEARS: Duration = Duration::from_secs(3650 * 86400);
/// For clocks that differ.
const SKEW: Duration = Duration::from_secs(300);
/// kubeadm binds it to cluster-admin. Unlike `system:masters`, it can be unbound.
const ADMINS: &str = "kubeadm:cluster-admins";

/// Both in PEM.
pub struct Pair {
    pub public: String,
    pub private: String,
}

fn parameters(name: &str, life: Duration) -> CertificateParams {
    let (mut parameters, now) = (CertificateParams::default(), SystemTime::now());
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    (parameters.not_before, parameters.not_after) = ((now - SKEW).into(), (now + life).into());
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters
}

/// The first value of the secret `name`.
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
        let both: Value = serde_json::from_str(secret).ok()?;
        Some(Self { public: both["public"].as_str()?.into(), private: both["private"].as_str()?.into() })
    }

    /// A client certificate from this authority.
    pub fn issue_admin(&self, user: &str, life: Duration) -> Result<Self> {
        let issuer =
            KeyPair::from_pem(&self.private).and_then(|key| Issuer::from_ca_cert_pem(&self.public, key)).ok();
        let issuer =
            issuer.context("the cluster's CA is not a certificate and a PKCS #8 key; restore its secret")?;
        let (key, mut client) = (KeyPair::generate()?, parameters(user, life));
        client.distinguished_name.push(DnType::OrganizationName, ADMINS);
        client.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(Self { public: client.signed_by(&key, &issuer)?.pem(), private: key.serialize_pem() })
    }
}
