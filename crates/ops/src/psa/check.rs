//! `pleach psa check`. The server judges, in dry runs.
//!
//! It judges a template only in a namespace that warns at the level. Without one it judges the pods that
//! exist, and names one of each group that fails for the same reasons.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use pleach_client::messages::{FailingPods, is_pod_check_incomplete, pod_security_violation};
use pleach_client::{Client, Error, Path};
use pleach_core::kind;
use pleach_core::model::{items, text};
use pleach_core::names::{self, POD_SECURITY};
use pleach_core::tenancy::spec::Level;
use serde_json::{Value, json};

use crate::cluster::objects::{is_own_webhook, list, list_all, name};

const CONTROLLERS: [(&str, &str); 7] = [
    ("", "ReplicationController"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("apps", "ReplicaSet"),
    ("batch", "CronJob"),
    ("batch", "Job"),
];

pub struct Options {
    /// The top of the subtree, or `None` for every namespace.
    pub top: Option<String>,
    pub level: Level,
}

pub struct Report {
    /// The namespace, the workload and the reasons of each refusal.
    pub refused: BTreeSet<[String; 3]>,
    /// The workloads that the server could not judge, as `namespace/workload`.
    pub unjudged: BTreeSet<String>,
}

/// A pod or a pod template, with the workload that it belongs to.
struct Candidate {
    workload: String,
    pod: Value,
    is_pod: bool,
}

impl Candidate {
    /// Returns a key made of the fields that Pod Security checks. Candidates with equal keys get one verdict.
    fn shape(&self) -> String {
        let spec = &self.pod["spec"];
        let pick =
            |object: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|key| object[key].clone()));
        let containers = ["initContainers", "containers", "ephemeralContainers"]
            .iter()
            .flat_map(|list| items(&spec[list]));
        let container = |container: &Value| {
            let hosts = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"]
                .map(|key| container[key].to_string().contains("\"host\""));
            json!([
                container["securityContext"],
                items(&container["ports"]).iter().any(|port| !port["hostPort"].is_null()),
                hosts.contains(&true)
            ])
            .to_string()
        };
        let volumes = items(&spec["volumes"])
            .iter()
            .flat_map(|volume| volume.as_object().into_iter().flatten().map(|(key, _)| key));
        let notes = self.pod["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| key.contains(".security."));
        json!([
            pick(
                spec,
                &[
                    "securityContext",
                    "hostNetwork",
                    "hostPID",
                    "hostIPC",
                    "hostUsers",
                    "os",
                    "runtimeClassName"
                ]
            ),
            BTreeSet::from_iter(containers.map(container)),
            BTreeSet::from_iter(volumes.filter(|key| !["name", "projected"].contains(&key.as_str()))),
            BTreeMap::from_iter(notes),
        ])
        .to_string()
    }
}

async fn candidates(client: &Client, namespace: &str) -> Result<Vec<Candidate>> {
    let mut all = Vec::new();
    for (group, name) in CONTROLLERS.into_iter().chain([("", "Pod")]) {
        let kind = kind::kind(group, "v1", &format!("{}s", name.to_lowercase()), name);
        all.extend(list(client, &kind, &Path::of(&kind, Some(namespace))).await?);
    }
    let title = |kind: &Value, name: &Value| format!("{}/{}", text(kind), text(name));
    let owner = |object: &Value| {
        items(&object["metadata"]["ownerReferences"])
            .iter()
            .find(|owner| owner["controller"] == true)
            .map(|owner| title(&owner["kind"], &owner["name"]))
    };
    let owners: BTreeMap<_, _> = all
        .iter()
        .filter_map(|object| Some((title(&object["kind"], &object["metadata"]["name"]), owner(object)?)))
        .collect();
    let candidate = |object: &Value| {
        let own = title(&object["kind"], &object["metadata"]["name"]);
        let workload = std::iter::successors(Some(&own), |at| owners.get(*at)).take(4).last()?.clone();
        let is_pod = object["kind"] == "Pod";
        let pod = if is_pod {
            object
        } else {
            object.pointer("/spec/jobTemplate/spec/template").unwrap_or(&object["spec"]["template"])
        };
        (is_pod || workload == own).then(|| Candidate { workload, pod: pod.clone(), is_pod })
    };
    Ok(all.iter().filter_map(candidate).collect())
}

/// The reasons for refusing each shape. They are empty if the shape passes.
type Verdicts = BTreeMap<String, String>;

async fn judge_templates(
    client: &Client,
    judge: &str,
    all: &[Candidate],
    verdicts: &mut Verdicts,
) -> Result<()> {
    let path = Path::of(&kind::kind("", "v1", "podtemplates", "PodTemplate"), Some(judge)).dry_run();
    for candidate in all {
        if let std::collections::btree_map::Entry::Vacant(slot) = verdicts.entry(candidate.shape()) {
            let mut spec = candidate.pod["spec"].clone();
            // A template cannot have ephemeral containers, so they are checked as ordinary ones.
            let mut ephemeral = items(&spec["ephemeralContainers"].take()).to_vec();
            for fields in ephemeral.iter_mut().filter_map(Value::as_object_mut) {
                fields.remove("targetContainerName");
            }
            spec["containers"] = [items(&spec["containers"]), &ephemeral].concat().into();
            let template = json!({
                "metadata": {"generateName": "check-"},
                "template": {
                    "metadata": {"annotations": candidate.pod["metadata"]["annotations"]},
                    "spec": spec,
                },
            });
            let warnings = client
                .warnings(http::Method::POST, &path, &template)
                .await
                .with_context(|| format!("cannot have {} judged in {judge}", candidate.workload))?;
            let reasons = warnings.iter().find_map(|warning| pod_security_violation(warning));
            // Names of containers are left out, as workloads of one shape share this.
            let mut depth = 0;
            let outside = reasons.unwrap_or_default().chars().filter(|c| {
                depth += i32::from(*c == '(') - i32::from(*c == ')');
                depth == 0 && *c != ')'
            });
            slot.insert(String::from_iter(outside).replace(" ,", ",").trim().into());
        }
    }
    Ok(())
}

async fn judge_pods(client: &Client, namespace: &Value, level: Level, all: &[Candidate]) -> Result<Verdicts> {
    let [enforce, version] = ["enforce", "enforce-version"].map(|key| format!("{POD_SECURITY}{key}"));
    let mut verdicts = Verdicts::new();
    // The server checks pods only if a label changes, and treats an unknown version as the latest. A policy's
    // floor refuses any version but `latest`, and any level below its own.
    let labels = &namespace["metadata"]["labels"];
    let path = Path::object(&kind::NAMESPACES, None, name(namespace)).dry_run();
    let tightens = Level::parse(text(&labels[&enforce])) < Some(level);
    let patch = json!({
        "metadata": {
            "labels": {enforce: level.as_str(), version: if tightens { "latest" } else { "v1.999" }},
        },
    });
    let is_refused_by_policy = |error: &Error| {
        !labels[names::BOUND].is_null()
            && error.code() == Some(403)
            && error.denial().is_some_and(|denial| is_own_webhook(denial.webhook))
    };
    let warnings = match client.warnings(http::Method::PATCH, &path, &patch).await {
        Err(error) if !tightens && is_refused_by_policy(&error) => return Ok(verdicts),
        warnings => {
            warnings.with_context(|| format!("cannot try the level on namespace {}", name(namespace)))?
        }
    };
    let pods = Vec::from_iter(all.iter().filter(|candidate| candidate.is_pod));
    let mut failing = 0;
    for group in warnings.iter().filter_map(|warning| FailingPods::parse(warning)) {
        if let Some(pod) = pods.iter().find(|pod| name(&pod.pod) == group.first) {
            failing += group.count;
            verdicts.insert(pod.shape(), group.reasons.into());
        }
    }
    let is_cut_short = warnings.iter().any(|warning| is_pod_check_incomplete(warning));
    if !is_cut_short && failing == pods.iter().filter(|pod| verdicts.contains_key(&pod.shape())).count() {
        for pod in pods.iter() {
            verdicts.entry(pod.shape()).or_default();
        }
    }
    Ok(verdicts)
}

pub async fn run(client: &Client, options: Options) -> Result<Report> {
    let Options { top, level } = options;
    ensure!(
        client.minor_version().await? >= 23,
        "this server does not enforce Pod Security; upgrade to 1.23 or later"
    );
    let namespaces = list_all(client, &kind::NAMESPACES).await?;
    let label = |object: &Value, key: &str| text(&object["metadata"]["labels"][key]).to_owned();
    let warns = |object: &&Value| {
        label(object, &format!("{POD_SECURITY}warn")) == level.as_str()
            && ["", "latest"].contains(&&*label(object, &format!("{POD_SECURITY}warn-version")))
            && object["status"]["phase"] == "Active"
    };
    let is_within = |object: &&Value| {
        top.as_ref()
            .is_none_or(|top| name(object) == top || !label(object, &names::tree_label(top)).is_empty())
    };
    ensure!(
        namespaces.iter().any(|object| is_within(&object)),
        "there is no namespace {:?}; check the name",
        top.as_deref().unwrap_or_default()
    );

    // Probe each namespace before using it as the judge, because one that the server exempts passes
    // everything.
    let mut judge = None;
    let mut verdicts = Verdicts::new();
    let spec = json!({"hostPID": true, "containers": [{"name": "probe", "image": "probe"}]});
    let probe = [Candidate { workload: "a probe".into(), pod: json!({"spec": spec}), is_pod: false }];
    for candidate in namespaces.iter().filter(warns).take(5) {
        let mut tried = Verdicts::new();
        if judge_templates(client, name(candidate), &probe, &mut tried).await.is_ok()
            && tried.values().all(|reasons| !reasons.is_empty())
        {
            judge = Some(name(candidate));
            break;
        }
    }
    let mut refused = BTreeSet::new();
    let mut unjudged = BTreeSet::new();
    for namespace in namespaces.iter().filter(is_within).filter(|_| level > Level::Privileged) {
        let all = candidates(client, name(namespace)).await?;
        match judge {
            _ if all.is_empty() => {}
            Some(judge) => judge_templates(client, judge, &all, &mut verdicts).await?,
            None => verdicts = judge_pods(client, namespace, level, &all).await?,
        }
        let with_pods: BTreeSet<_> =
            all.iter().filter(|candidate| candidate.is_pod).map(|candidate| &candidate.workload).collect();
        // Under a policy, pods get defaults that their templates lack.
        let is_hardened = !label(namespace, names::HARDENED).is_empty();
        for candidate in all.iter().filter(|candidate| {
            candidate.is_pod || !with_pods.contains(&candidate.workload) || (judge.is_some() && !is_hardened)
        }) {
            match verdicts.get(&candidate.shape()) {
                Some(reasons) => refused.extend(
                    (!reasons.is_empty())
                        .then(|| [name(namespace).into(), candidate.workload.clone(), reasons.clone()]),
                ),
                None => drop(unjudged.insert(format!("{}/{}", name(namespace), candidate.workload))),
            }
        }
    }
    Ok(Report { refused, unjudged })
}
