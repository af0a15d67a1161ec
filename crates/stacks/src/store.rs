//! Where templates and bundles are stored in S3. Each key contains the hash of its content, so an upload
//! never changes what is deployed.

use serde_json::Value;
use sha2::{Digest, Sha256};

#[derive(Debug, Clone)]
pub struct Store {
    pub region: String,
    pub bucket: String,
    /// The key prefix, which includes the cluster's name and has no slash at either end.
    pub prefix: String,
}

#[derive(Debug, Clone)]
pub struct Upload {
    pub key: String,
    pub bytes: Vec<u8>,
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Serializes a template canonically. The output is ASCII, because CloudFormation returns any other character
/// as `?`.
pub fn bytes_of(template: &Value) -> Vec<u8> {
    let mut sorted = template.clone();
    sorted.sort_all_objects();
    let mut bytes = Vec::new();
    for unit in format!("{sorted:#}\n").encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(format!("\\u{unit:04x}").bytes()),
        }
    }
    bytes
}

impl Store {
    pub fn template(&self, id: &str, template: &Value) -> Upload {
        let bytes = bytes_of(template);
        Upload { key: format!("{}/stacks/{id}/{}.json", self.prefix, hash(&bytes)), bytes }
    }

    /// Returns the only folder that a stack's machines may read.
    pub fn boot_folder(&self, id: &str) -> String {
        format!("{}/boot/{id}", self.prefix)
    }

    pub fn url(&self, key: &str) -> String {
        let suffix = if self.region.starts_with("cn-") { ".cn" } else { "" };
        format!("https://s3.{}.amazonaws.com{suffix}/{}/{key}", self.region, self.bucket)
    }
}
