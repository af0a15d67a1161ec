//! Finds the Pod Security level that is closest to a PodSecurityPolicy.

use pleach_core::model::{items, text};
use serde_json::Value;

/// The capabilities that the `baseline` level lets a container add.
const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const RESTRICTED_VOLUMES: [&str; 8] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// Returns the closest level, and the first permission that rules out the next stricter level.
fn level(policy: &Value) -> (&'static str, Option<&'static str>) {
    let spec = &policy["spec"];
    let annotations = &policy["metadata"]["annotations"];
    let words = |key: &str| items(&spec[key]).iter().map(text);
    let capabilities = || words("allowedCapabilities").chain(words("defaultAddCapabilities"));
    let user = &spec["runAsUser"];
    let forbids_root = user["rule"] == "MustRunAsNonRoot"
        || (user["rule"] == "MustRunAs"
            && items(&user["ranges"]).iter().all(|range| range["min"].as_u64() > Some(0)));
    let profiles = text(&annotations["seccomp.security.alpha.kubernetes.io/allowedProfileNames"]);
    let requires_seccomp = !profiles.is_empty()
        && profiles.split(',').all(|profile| !["*", "unconfined", ""].contains(&profile.trim()));
    let beyond_baseline = [
        (spec["privileged"] == true, "privileged pods"),
        (["hostNetwork", "hostPID", "hostIPC"].iter().any(|key| spec[key] == true), "the host's namespaces"),
        (items(&spec["hostPorts"]).iter().any(|range| range["max"] != 0), "the host's ports"),
        (words("volumes").any(|volume| volume == "*" || volume == "hostPath"), "the host's paths"),
        (words("allowedUnsafeSysctls").next().is_some(), "unsafe sysctls"),
        (
            capabilities().any(|capability| !BASELINE_CAPABILITIES.contains(&capability)),
            "unusual capabilities",
        ),
    ];
    let beyond_restricted = [
        (!forbids_root, "root"),
        (spec["allowPrivilegeEscalation"] != false, "privilege escalation"),
        (
            words("requiredDropCapabilities").all(|capability| capability != "ALL")
                || capabilities().any(|capability| capability != "NET_BIND_SERVICE"),
            "capabilities",
        ),
        (!requires_seccomp, "pods with no seccomp profile"),
        (words("volumes").any(|volume| !RESTRICTED_VOLUMES.contains(&volume)), "more kinds of volume"),
    ];
    let first =
        |checks: &[(bool, &'static str)]| checks.iter().find(|(fails, _)| *fails).map(|(_, why)| *why);
    match (first(&beyond_baseline), first(&beyond_restricted)) {
        (Some(why), _) => ("privileged", Some(why)),
        (_, Some(why)) => ("baseline", Some(why)),
        _ => ("restricted", None),
    }
}

pub fn advice(policy: &Value) -> String {
    let (level, why) = level(policy);
    let why = why.map(|reason| format!(", as it allows {reason}")).unwrap_or_default();
    format!(
        "nothing converts it. The nearest Pod Security level is {level}{why}. Where it was granted, apply \
         {{apiVersion: pleach.dev/v1alpha1, kind: TenancyPolicy, metadata: {{name: pod-security}}, \
         spec: {{podSecurity: {{enforce: {level}}}}}}}, \
         then delete it. A level only validates, so what it filled into pods is lost; \
         the policy's spec.workloads fills in some"
    )
}
