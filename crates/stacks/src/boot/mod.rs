//! How a machine boots: a short cloud-config fetches a bundle, checks its hash and runs it. Neither the
//! cloud-config nor the bundle contains a secret.

mod files;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::config::{Cluster, Pool};
use crate::names;
use crate::store::{Upload, hash};
use crate::template::reference;

const START: &str = include_str!("../../boot/start.sh");
const COMMON: &str = include_str!("../../boot/common.sh");

pub struct Boot {
    /// The role's name, such as `etcd-0`, `controller` or `pool-batch`.
    pub name: String,
    /// The logical ID of the role's Auto Scaling group.
    pub group: String,
    /// The files in the bundle, by name.
    pub files: BTreeMap<&'static str, String>,
    pub bundle: Upload,
    /// The pieces of the cloud-config: literal text, and expressions that CloudFormation evaluates.
    parts: Vec<Value>,
}

fn archive(files: &BTreeMap<&str, String>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(if name.ends_with(".sh") { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive
            .append_data(&mut header, name, text.as_bytes())
            .expect("the names are short, and it is in memory");
    }
    archive.into_inner().expect("it is in memory")
}

fn joined(addresses: Vec<Value>) -> Value {
    json!({"Fn::Join": [" ", addresses]})
}

impl Boot {
    /// Settings are single-quoted without escaping. That is safe because they contain only validated names,
    /// with no character that is special to the shell or to YAML.
    fn new(
        cluster: &Cluster,
        [name, stack, group]: [&str; 3],
        mut files: BTreeMap<&'static str, String>,
        role_settings: Vec<(&str, Value)>,
    ) -> Self {
        files.insert("common.sh", COMMON.into());
        let bytes = archive(&files);
        let store = &cluster.store;
        let digest = hash(&bytes);
        let key = format!("{}/{digest}.tar", store.boot_folder(stack));
        let settings = [
            ("AWS_DEFAULT_REGION", json!(store.region)),
            ("STACK", reference("AWS::StackName")),
            ("GROUP", json!(group)),
            ("BUNDLE", json!(format!("s3://{}/{key}", store.bucket))),
            ("BUNDLE_SHA256", json!(digest)),
            ("SECRETS", json!(names::secret(&cluster.name, ""))),
            ("VERSION", json!(cluster.version.trim_start_matches('v'))),
        ];
        let mut parts = Vec::new();
        let mut text =
            "#cloud-config\nwrite_files:\n  - path: /etc/pleach/stack.env\n    content: |\n".to_owned();
        for (variable, value) in settings.into_iter().chain(role_settings) {
            text += &format!("      {variable}='");
            match value {
                Value::String(literal) => text += &literal,
                expression => parts.extend([json!(std::mem::take(&mut text)), expression]),
            }
            text += "'\n";
        }
        text += "  - path: /etc/pleach/start.sh\n    permissions: '0755'\n    content: |\n";
        text.extend(START.lines().map(|line| format!("      {line}").trim_end().to_owned() + "\n"));
        parts.push(json!(text + "runcmd:\n  - [/etc/pleach/start.sh]\n"));
        Self { name: name.into(), group: group.into(), files, bundle: Upload { key, bytes }, parts }
    }

    pub fn cloud_config(&self) -> String {
        self.parts.iter().map(|part| part.as_str().unwrap_or("(CloudFormation fills this in)")).collect()
    }

    pub(crate) fn user_data(&self) -> Value {
        json!({"Fn::Base64": {"Fn::Join": ["", self.parts]}})
    }
}

pub fn member(cluster: &Cluster, member: u32, volume: Value, addresses: Vec<Value>) -> Boot {
    let files = BTreeMap::from([
        ("run.sh", include_str!("../../boot/etcd.sh").into()),
        ("kubeadm.yaml", files::member(cluster, member)),
        ("kubelet.yaml", include_str!("../../boot/standalone-kubelet.yaml").into()),
    ]);
    let role_settings =
        vec![("MEMBER", json!(member.to_string())), ("VOLUME", volume), ("MEMBERS", joined(addresses))];
    Boot::new(
        cluster,
        [&format!("etcd-{member}"), &cluster.stacks[1].id, &format!("Member{member}")],
        files,
        role_settings,
    )
}

pub fn controller(cluster: &Cluster, endpoint: Value, members: Vec<Value>) -> Boot {
    let mut files = BTreeMap::from([
        ("run.sh", include_str!("../../boot/controller.sh").into()),
        ("kubeadm.yaml", files::controller(cluster)),
        ("kubeadm-etcd-client.yaml", files::etcd_client(cluster)),
        ("admission.json", files::admission(cluster)),
        ("calico.json", files::calico(cluster)),
    ]);
    files.extend(files::installer(cluster).map(|job| ("pleach.yaml", job)));
    Boot::new(
        cluster,
        ["controller", &cluster.stacks[2].id, "Machines"],
        files,
        vec![("ENDPOINT", endpoint), ("MEMBERS", joined(members))],
    )
}

pub fn worker(cluster: &Cluster, pool: &Pool, endpoint: Value) -> Boot {
    let files = BTreeMap::from([
        ("run.sh", include_str!("../../boot/worker.sh").into()),
        ("kubeadm.yaml", files::worker(pool)),
    ]);
    Boot::new(
        cluster,
        [&format!("pool-{}", pool.named.name), &pool.named.id, "Machines"],
        files,
        vec![("ENDPOINT", endpoint)],
    )
}
