//! The webhooks of tenancy policies. Each is selected by a label that the manager keeps on the namespaces
//! under such a policy, so no label on a tenant's own object escapes one.

use pleach_core::admit::Subject;
use pleach_core::{kind, names, psa};
use serde_json::{Value, json};

use super::{ALL, NOT_EMPTYING, RANCHER_PATH, WRITES, Webhooks, outside_system_namespace, rule, writing};

fn having(label: &str) -> Value {
    json!({"matchExpressions": [{"key": label, "operator": "Exists"}]})
}

/// A pod's security context cannot change, so no other update is looked at.
fn new_pods() -> [Value; 2] {
    [
        rule("", "v1", &["pods"], "Namespaced", &["CREATE"]),
        rule("", "v1", &["pods/ephemeralcontainers"], "Namespaced", &["UPDATE"]),
    ]
}

impl Webhooks {
    pub(super) fn guarding_tenancy(&self) -> Vec<Value> {
        let policies =
            kind::policy_kinds().map(|it| rule(&it.group, &it.version, &[&it.resource], "*", &WRITES));
        let fences =
            |operations| [rule("networking.k8s.io", "v1", &["networkpolicies"], "Namespaced", operations)];
        let namespaces =
            [rule("", "v1", &["namespaces", "namespaces/status", "namespaces/finalize"], "*", &["UPDATE"])];
        let required = json!({"matchLabels": {names::HARDENED: names::REQUIRED}, "matchExpressions": [outside_system_namespace()]});
        let unlabelled = json!({"matchExpressions": [{"key": names::BOUNDARY, "operator": "DoesNotExist"}]});
        let mut all = vec![
            self.judged_by("tenancypolicies.pleach.dev", Subject::Policy, &[], json!({"rules": policies})),
            self.judged_by(
                "boundaries.pleach.dev",
                Subject::NetworkPolicy,
                &[NOT_EMPTYING],
                json!({"rules": fences(&ALL), "objectSelector": having(names::BOUNDARY)}),
            ),
            self.judged_by(
                "networkpolicies.pleach.dev",
                Subject::NetworkPolicy,
                &[],
                json!({"rules": fences(&WRITES), "namespaceSelector": having(names::ISOLATED), "objectSelector": unlabelled}),
            ),
            self.judged_by(
                "pods.pleach.dev",
                Subject::Pod,
                &[],
                json!({"rules": new_pods(), "namespaceSelector": required}),
            ),
        ];
        // Elsewhere the webhook for namespaces selects these too. Each further one slows every write.
        let bound = json!({"rules": namespaces, "objectSelector": having(names::BOUND)});
        all.extend((!self.has_conditions()).then(|| {
            writing(self.judged_by("tenancy.namespaces.hnc.x-k8s.io", Subject::Namespace, &[], bound))
        }));
        all
    }

    pub(super) fn applying_tenancy(&self) -> [Value; 3] {
        // Again after a webhook that adds a sidecar.
        let hardened = [json!({"key": names::HARDENED, "operator": "Exists"}), outside_system_namespace()];
        let pods = json!({
            "rules": new_pods(),
            "namespaceSelector": {"matchExpressions": hardened},
            "reinvocationPolicy": "IfNeeded",
        });
        let anchors =
            [rule(names::GROUP, names::VERSION, &[&kind::ANCHORS.resource], "Namespaced", &["CREATE"])];
        let clusters = [("management.cattle.io", "v3"), ("provisioning.cattle.io", "v1")]
            .map(|(group, version)| rule(group, version, &["clusters"], "*", &WRITES));
        let rancher = self.webhook(
            "rancher.pleach.dev",
            RANCHER_PATH,
            &[],
            json!({"rules": clusters, "objectSelector": having(psa::TEMPLATE_LABEL)}),
        );
        [
            self.judged_by("defaults.pleach.dev", Subject::Defaults, &[], pods),
            self.judged_by(
                "expiry.pleach.dev",
                Subject::Defaults,
                &[],
                json!({"rules": anchors, "namespaceSelector": having(names::BOUND)}),
            ),
            writing(rancher),
        ]
    }
}
