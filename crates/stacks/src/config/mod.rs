//! Reads `cluster.yaml`, whose keys are those of kube-aws.

mod endpoints;
mod machines;
mod network;
mod reader;

use std::collections::BTreeMap;

use pleach_core::names::{self, is_dns_label};
use pleach_core::tenancy::spec::{Level, MODES};
use pleach_manifest::{Field, Origin, Problem};

pub use self::endpoints::Endpoint;
pub use self::machines::{Disk, Etcd, Machines, Pool};
pub use self::network::{Network, Reused, Subnet, one_per_zone};
pub use self::reader::Reader;
use self::reader::{is_aws_id, is_made_of, problem_at};
use crate::names::stack_id;
use crate::store::Store;

pub const MAX_BYTES: usize = 1 << 20;
/// The accepted Kubernetes minor versions. The lower bound is the first whose kubeadm reads the v1beta4
/// configuration format.
const MINORS: std::ops::RangeInclusive<u32> = 31..=37;
/// The minor versions that the kubeadm used in the tests accepts.
const CHECKED_MINORS: [u32; 2] = [33, 34];
/// The keys of `stackNameOverrides`, and their defaults.
pub const OVERRIDES: [[&str; 2]; 3] =
    [["network", "network"], ["etcd", "etcd"], ["controlPlane", "control-plane"]];

/// A name, the logical ID derived from it, and the location at which to report a problem with it.
#[derive(Debug, Clone)]
pub struct Named {
    pub name: String,
    pub id: String,
    pub location: Problem,
}

pub struct Cluster {
    pub name: String,
    pub store: Store,
    pub ami: String,
    /// The Kubernetes version, such as `v1.34.3`.
    pub version: String,
    pub minor: u32,
    pub key_name: Option<String>,
    pub kms_key: Option<String>,
    pub role: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// The network, etcd and control plane stacks, in the order of [`OVERRIDES`].
    pub stacks: [Named; 3],
    pub network: Network,
    pub endpoints: Vec<Endpoint>,
    pub controller: Machines,
    pub etcd: Etcd,
    pub pools: Vec<Pool>,
    /// The pleach image to install in the cluster.
    pub image: Option<String>,
    pub levels: [Option<Level>; 3],
    pub exempt: Vec<String>,
    /// Where to report an oversized network, control plane and root template, in that order.
    pub size_locations: [Problem; 3],
}

const KEYS: [&str; 25] = [
    "clusterName",
    "region",
    "s3URI",
    "amiId",
    "kubernetesVersion",
    "keyName",
    "kmsKeyArn",
    "stackTags",
    "cloudformation",
    "vpc",
    "internetGateway",
    "vpcCIDR",
    "podCIDR",
    "serviceCIDR",
    "dnsServiceIP",
    "availabilityZone",
    "instanceCIDR",
    "subnets",
    "sshAccessAllowedSourceCIDRs",
    "apiEndpoints",
    "controller",
    "etcd",
    "worker",
    "kubernetes",
    "pleach",
];

pub fn is_region(text: &str) -> bool {
    is_dns_label(text) && text.split('-').count() >= 3 && text.ends_with(|c: char| c.is_ascii_digit())
}

fn bucket_and_folder(uri: &str) -> Option<(&str, &str)> {
    let path = uri.strip_prefix("s3://")?.trim_end_matches('/');
    let (bucket, folder) = path.split_once('/').unwrap_or((path, ""));
    let is_segment = |segment: &str| is_made_of(segment, "-_.") && !segment.starts_with('.');
    let is_bucket = (3..=63).contains(&bucket.len()) && bucket.split('.').all(is_dns_label);
    (is_bucket && folder.len() <= 512 && (folder.is_empty() || folder.split('/').all(is_segment)))
        .then_some((bucket, folder))
}

fn minor_of(version: &str) -> Option<u32> {
    let number = |text: &str| text.parse::<u32>().ok().filter(|number| number.to_string() == text);
    let (minor, patch) = version.strip_prefix("v1.")?.split_once('.')?;
    number(patch).and(number(minor)).filter(|minor| MINORS.contains(minor))
}

fn is_arn(text: &str, service: &str, region: &str, kind: &str) -> bool {
    let parts = Vec::from_iter(text.splitn(6, ':'));
    is_made_of(text, ":/-_+=,.@")
        && matches!(
            parts[..],
            ["arn", _, arn_service, arn_region, account, resource]
                if arn_service == service
                    && arn_region == region
                    && account.len() == 12
                    && resource.starts_with(kind)
        )
}

fn tags(reader: &mut Reader, field: &Field) -> BTreeMap<String, String> {
    let is_tag =
        |text: &str, max_length| text.chars().count() <= max_length && !text.contains(char::is_control);
    let keys = reader.keys(field);
    reader.require(keys.len() <= 49, field, "give at most 49 tags");
    let read_tag = |key: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_.:/=+-@".contains(c);
        if !key.chars().chain(field.value[key].as_str().unwrap_or_default().chars()).all(is_plain) {
            reader.warnings.push(problem_at(
                &field.get(key),
                "IAM takes only letters, digits, spaces and _.:/=+-@ in a role's tag, so expect the \
                 update to fail; use those",
            ));
        }
        let is_key = !key.is_empty()
            && is_tag(key, 128)
            && !key.to_lowercase().starts_with("aws:")
            && !key.contains("{{resolve:");
        reader.require(
            is_key,
            &field.get(key),
            "a tag's key has 1 to 128 characters, and neither \"aws:\" first nor \"{{resolve:\"; rename it",
        );
        (
            key.into(),
            reader.required(
                &field.get(key),
                |value| !value.is_empty() && is_tag(value, 256),
                "give 1 to 256 characters on one line",
            ),
        )
    };
    keys.into_iter().take(49).map(read_tag).collect()
}

fn stacks(reader: &mut Reader, field: &Field) -> [Named; 3] {
    reader.allow_only(field, &OVERRIDES.map(|[key, _]| key));
    OVERRIDES.map(|[key, default]| {
        let name = reader.name(&field.get(key)).unwrap_or(default.into());
        Named { id: stack_id(&name), name, location: problem_at(&field.get(key), "") }
    })
}

/// Reports logical IDs that collide. Case is ignored, because each stack is rendered to a file named after
/// its ID.
fn require_distinct<'a>(reader: &mut Reader, stacks: impl Iterator<Item = &'a Named>) {
    let mut taken = BTreeMap::from([("root".to_owned(), "the root stack's file".to_owned())]);
    for Named { name, id, location } in stacks {
        if let Some(other) = taken.insert(id.to_lowercase(), format!("the stack {name}")) {
            let remedy =
                "rename a pool, or give each stack a name of its own in cloudformation.stackNameOverrides";
            let message = format!(
                "{}{name} gives the logical ID {id}, which collides with {other}; {remedy}",
                location.message
            );
            reader.problems.push(Problem { origin: location.origin.clone(), message });
        }
    }
}

fn pod_security(reader: &mut Reader, field: &Field) -> ([Option<Level>; 3], Vec<String>) {
    reader.allow_only(field, &["enforce", "audit", "warn", "exemptNamespaces"]);
    let levels = MODES.map(|mode| {
        let default = if mode == "enforce" { Level::Baseline } else { Level::Restricted };
        let given = reader.text(
            &field.get(mode),
            |level| Level::parse(level).is_some(),
            "write privileged, baseline or restricted",
        );
        given.map_or(Some(default), |level| Level::parse(&level))
    });
    let listed = field.get("exemptNamespaces");
    (
        levels,
        reader
            .items(&listed)
            .iter()
            .map(|item| reader.required(item, is_dns_label, "write a namespace's name"))
            .collect(),
    )
}

fn cluster(reader: &mut Reader, root: &Field) -> Cluster {
    reader.allow_only(root, &KEYS);
    let [cloudformation, pleach, kubernetes, worker] =
        ["cloudformation", "pleach", "kubernetes", "worker"].map(|key| root.get(key));
    reader.allow_only(&cloudformation, &["roleARN", "stackNameOverrides"]);
    reader.allow_only(&pleach, &["image", "podSecurity"]);
    reader.allow_only(&kubernetes, &["networking"]);
    reader.allow_only(&kubernetes.get("networking"), &[]);
    reader.allow_only(&worker, &["nodePools"]);

    let is_name = |name: &str| {
        name.len() <= 63 && is_made_of(name, "-") && name.starts_with(|c: char| c.is_ascii_alphabetic())
    };
    let name = reader.required(
        &root.get("clusterName"),
        is_name,
        "use a letter, then at most 62 letters, digits and '-'",
    );
    let region = reader.required(&root.get("region"), is_region, "write one such as us-west-2");
    let remedy = "write s3://BUCKET/FOLDER, with only letters, digits, '-', '_', '.' and '/' in the folder";
    let uri = reader.required(&root.get("s3URI"), |uri| bucket_and_folder(uri).is_some(), remedy);
    let (bucket, folder) = bucket_and_folder(&uri).unwrap_or_default();
    let remedy = format!(
        "write a full version from v1.{}.0 to v1.{}.N, such as v1.34.3",
        MINORS.start(),
        MINORS.end()
    );
    let version =
        reader.required(&root.get("kubernetesVersion"), |version| minor_of(version).is_some(), &remedy);
    if minor_of(&version).is_some_and(|minor| !CHECKED_MINORS.contains(&minor)) {
        reader.warnings.push(problem_at(
            &root.get("kubernetesVersion"),
            "the boot files have been checked only for 1.33 and 1.34",
        ));
    }
    let is_key = |arn: &str| is_arn(arn, "kms", &region, "key/") || is_arn(arn, "kms", &region, "alias/");
    let is_image = |image: &str| image.len() < 512 && names::is_image(image);
    let network = Network::read(reader, root, &region);
    let controller = Machines::controllers(reader, &root.get("controller"), &network);
    let stacks = stacks(reader, &cloudformation.get("stackNameOverrides"));
    let listed = worker.get("nodePools");
    let pools =
        Vec::from_iter(reader.items(&listed).iter().filter_map(|item| Pool::read(reader, item, &network)));
    require_distinct(reader, stacks.iter().chain(pools.iter().map(|pool| &pool.named)));
    let (levels, exempt) = pod_security(reader, &pleach.get("podSecurity"));
    Cluster {
        ami: reader.required(
            &root.get("amiId"),
            |id| is_aws_id(id, "ami"),
            "give the ID of an Amazon Linux 2023 image, as `init` does",
        ),
        key_name: reader.text(
            &root.get("keyName"),
            |name| (1..=255).contains(&name.len()) && name.bytes().all(|c| (32..127).contains(&c)),
            "give the name of an EC2 key pair",
        ),
        kms_key: reader.text(
            &root.get("kmsKeyArn"),
            |arn| region.is_empty() || is_key(arn),
            "give the ARN of a KMS key in the cluster's region",
        ),
        role: reader.text(
            &cloudformation.get("roleARN"),
            |arn| is_arn(arn, "iam", "", "role/"),
            "give the ARN of an IAM role",
        ),
        image: reader.text(&pleach.get("image"), is_image, "write it like registry.example.com/pleach:0.1.0"),
        tags: tags(reader, &root.get("stackTags")),
        endpoints: Endpoint::read_all(reader, &root.get("apiEndpoints"), &network, &controller),
        etcd: Etcd::read(reader, &root.get("etcd"), &network),
        store: Store {
            bucket: bucket.into(),
            prefix: format!("{folder}/{name}").trim_start_matches('/').into(),
            region,
        },
        size_locations: [
            problem_at(&root.get("subnets"), ""),
            problem_at(&root.get("apiEndpoints"), ""),
            problem_at(&listed, ""),
        ],
        minor: minor_of(&version).unwrap_or_default(),
        name,
        version,
        stacks,
        network,
        controller,
        pools,
        levels,
        exempt,
    }
}

/// Formats text as a YAML scalar, quoted unless YAML would read it back unchanged.
pub fn scalar(text: &str) -> String {
    let reads_back = is_made_of(text, "-_./:")
        && pleach_manifest::parse("", &format!("a: {text}"), |document| document.value["a"] == text)
            == [Ok(true)];
    if reads_back { text.into() } else { serde_json::json!(text).to_string() }
}

/// Reads a cluster file. This fails only if the file cannot be read as one map; all other problems are
/// collected in the returned reader.
pub fn read(file: &str, text: &str) -> Result<(Cluster, Reader), Vec<Problem>> {
    let file_error = |message: &str| {
        vec![Problem { origin: Origin { file: Some(file.into()), line: 0 }, message: message.into() }]
    };
    if text.len() > MAX_BYTES {
        return Err(file_error(
            "it is larger than 1 MiB, the most that is read; name the cluster's own file",
        ));
    }
    let documents: Result<Vec<_>, _> =
        pleach_manifest::parse(file, text, |document| document).into_iter().collect();
    let document = match &documents.map_err(|problem| vec![problem])?[..] {
        [] => return Err(file_error("it is empty; write one with `pleach cluster init`")),
        [one] if one.value.is_object() => one.clone(),
        [one] => {
            return Err(vec![problem_at(&one.root(), "it must be a map, with keys such as clusterName")]);
        }
        [_, second, ..] => {
            return Err(vec![problem_at(
                &second.root(),
                "a second cluster begins here; keep one in each file",
            )]);
        }
    };
    let repeated = |origin| Problem { origin, message: "this key is given twice; keep one".into() };
    let mut reader = Reader {
        problems: document.repeated_keys().into_iter().map(repeated).collect(),
        warnings: Vec::new(),
    };
    Ok((cluster(&mut reader, &document.root()), reader))
}
