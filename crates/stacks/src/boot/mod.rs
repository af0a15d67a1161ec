//! How a machine boots: a short cloud-config fetches a bundle, checks its hash and runs it. Neither holds a secret.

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
    /// Such as `etcd-0`, `controller` or `pool-batch`.
    pub name: String,
    /// The logical ID of its scaling group.
    pub group: String,
    /// Those in the bundle.
    pub files: BTreeMap<&'static str, String>,
    pub bundle: Upload,
    /// Of the cloud-config: text, and what CloudFormation fills in.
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
    /// The text in `settings` is of checked names, in which a shell and YAML find nothing between single quotes.
    fn new(
        cluster: &Cluster,
        [name, stack, group]: [&str; 3],
        mut files: BTreeMap<&'static str, String>,
        own: Vec<(&str, Value)>,
    ) -> Self {
        files.insert("common.sh", COMMON.into());
        let bytes = archive(&files);
        let (store, digest) = (&cluster.store, hash(&bytes));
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
        let (mut parts, mut text) = (
            Vec::new(),
            "#cloud-config\nwrite_files:\n  - path: /etc/pleach/stack.env\n    content: |\n".to_owned(),
        );
        for (variable, value) in settings.into_iter().chain(own) {
            text += &format!("      {variable}='");
            match value {
                Value::String(known) => text += &known,
                later => parts.extend([json!(std::mem::take(&mut text)), later]),
            }
            text += "'\n";
        }
        text += "  - path: /etc/pleach/start.sh\n    permissions: '0755'\n    content: |\n";
        text.extend(START.lines().map(|line| format!("      {line}").trim_end().to_owned() + "\n"));
        parts.push(json!(text + "runcmd:\n  - [/etc/pleach/start.sh]\n"));
        Self { name: name.into(), group: group.into(), files, bundle: Upload { key, bytes }, parts }
    }

    pub fn cloud_config(&self) -> String {
        self.parts.iter().map(|it| it.as_str().unwrap_or("(CloudFormation fills this in)")).collect()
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
    let own = vec![("MEMBER", json!(member.to_string())), ("VOLUME", volume), ("MEMBERS", joined(addresses))];
    Boot::new(
        cluster,
        [&format!("etcd-{member}"), &cluster.stacks[1].id, &format!("Member{member}")],
        files,
        own,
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
    files.extend(files::installer(cluster).map(|it| ("pleach.yaml", it)));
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
