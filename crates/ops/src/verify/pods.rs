//! The probe pods, and what they report.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, bail};
use pleach_api::workload::{VERIFY, restricted};
use pleach_client::Path;
use pleach_core::model::{items, text};
use pleach_core::{kind, names, selector};
use serde_json::{Value, json};

use super::probe::Round;
use super::tree::Tree;
use super::wait::until;

pub const PORT: u16 = 8080;
/// A connection counts as open or closed once this many rounds in a row agree.
pub const ROUNDS: u64 = 3;
/// The reasons for which a container waits that time will not cure.
const HOPELESS: [&str; 5] = [
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// Returns a pod that runs `pleach probe`. It is placed, and pulls its image, as the pods of `manager` do.
pub fn manifest(image: &str, manager: &Value, arguments: &[String]) -> Value {
    let [of_pod, of_container] = restricted();
    let manager = &manager["spec"]["template"]["spec"];
    let labels = json!({pleach_api::NAME_LABEL: VERIFY, "sidecar.istio.io/inject": "false"});
    let apart = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": labels},
        "namespaceSelector": {},
    });
    let container = json!({
        "name": "probe",
        "image": image,
        "args": Vec::from_iter(["probe"].into_iter().chain(arguments.iter().map(String::as_str))),
        "resources": {
            "requests": {"cpu": "10m", "memory": "16Mi"},
            "limits": {"cpu": "500m", "memory": "64Mi"},
        },
        "securityContext": of_container,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    let spec = json!({
        "restartPolicy": "Never",
        // The pods of a run that was killed stop by themselves.
        "activeDeadlineSeconds": 3600,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "securityContext": of_pod,
        "imagePullSecrets": manager["imagePullSecrets"],
        "nodeSelector": manager["nodeSelector"],
        "tolerations": manager["tolerations"],
        "affinity": {"podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}],
        }},
        "containers": [container],
    });
    json!({"metadata": {"labels": labels}, "spec": spec})
}

/// Gives each namespace the Secrets with which the manager's image is pulled.
pub async fn copy_pull_secrets(tree: &Tree<'_>, manager: &Value) -> Result<()> {
    for reference in items(&manager["spec"]["template"]["spec"]["imagePullSecrets"]) {
        let name = text(&reference["name"]);
        let path = Path::object(&kind::SECRETS, Some(names::SYSTEM_NAMESPACE), name);
        let Some(secret) = tree.client.find(&path).await? else { continue };
        let metadata = json!({"annotations": {selector::NONE: "true"}});
        let copy = json!({"metadata": metadata, "type": secret["type"], "data": secret["data"]});
        for namespace in [&tree.root, &tree.team, &tree.sub] {
            // Another tool may give every namespace the same Secret.
            if tree.client.find(&Path::object(&kind::SECRETS, Some(namespace), name)).await?.is_none() {
                tree.create(&kind::SECRETS, namespace, name, copy.clone()).await?;
            }
        }
    }
    Ok(())
}

/// Returns why a pod is not running, and whether it may yet start.
fn trouble(pod: &Value) -> (String, bool) {
    let status = &pod["status"];
    let probe = items(&status["containerStatuses"]).iter().find(|container| container["name"] == "probe");
    let state = probe.map_or(&Value::Null, |container| &container["state"]);
    let unmet = items(&status["conditions"]).iter().filter(|condition| condition["status"] == "False");
    let cause = [&state["terminated"], &state["waiting"], status]
        .into_iter()
        .chain(unmet)
        .find(|cause| cause["reason"].is_string())
        .unwrap_or(&Value::Null);
    let has_ended = ["Failed", "Succeeded"].contains(&text(&status["phase"]));
    let words = [text(&status["phase"]), text(&cause["reason"]), text(&cause["message"])];
    let words = Vec::from_iter(words.iter().flat_map(|part| part.split_whitespace()));
    (words.join(" "), !has_ended && !HOPELESS.contains(&text(&cause["reason"])))
}

pub struct Pod {
    pub namespace: String,
    pub name: &'static str,
    /// Where it listens, once for each address family.
    pub addresses: Vec<SocketAddr>,
}

impl Pod {
    /// Creates the pod, and waits until it runs.
    pub async fn start(
        tree: &Tree<'_>,
        namespace: &str,
        name: &'static str,
        manifest: Value,
    ) -> Result<Self> {
        tree.await_object((&kind::SERVICE_ACCOUNTS, namespace, "default"), "to be made", |_| true).await?;
        tree.create(&kind::PODS, namespace, name, manifest).await?;
        let mut why = String::new();
        let attempt = async || {
            let pod = tree.client.get(&Path::object(&kind::PODS, Some(namespace), name)).await?;
            let listed = items(&pod["status"]["podIPs"]).iter().filter_map(|ip| text(&ip["ip"]).parse().ok());
            let addresses = Vec::from_iter(listed.map(|address: IpAddr| SocketAddr::new(address, PORT)));
            if pod["status"]["phase"] == "Running" && !addresses.is_empty() {
                return Ok(Some(addresses));
            }
            let has_hope;
            (why, has_hope) = trouble(&pod);
            if has_hope { Ok(None) } else { bail!("the pod {namespace}/{name} cannot start") }
        };
        let outcome = until(tree.timeout, &format!("the pod {namespace}/{name} to start"), attempt).await;
        let addresses = outcome.map_err(|error| anyhow::anyhow!("{error:#} ({why})"))?;
        Ok(Self { namespace: namespace.into(), name, addresses })
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Returns the pod's path, or an error if it no longer runs.
    pub async fn running(&self, tree: &Tree<'_>) -> Result<Path> {
        let pod = Path::object(&kind::PODS, Some(&self.namespace), self.name);
        let status = tree.client.get(&pod).await?;
        if status["status"]["phase"] != "Running" {
            bail!("the pod {} has stopped ({})", self.title(), trouble(&status).0);
        }
        Ok(pod)
    }

    /// Returns the last few rounds in the pod's log, oldest first.
    pub async fn rounds(&self, tree: &Tree<'_>) -> Result<Vec<Round>> {
        let pod = self.running(tree).await?;
        let log =
            tree.client.text(&pod.join("log").with("container", "probe").with("tailLines", ROUNDS)).await;
        let log = log.with_context(|| format!("cannot read the log of {}", self.title()))?;
        Ok(log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }
}
