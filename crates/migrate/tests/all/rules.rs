//! Tests of each conversion rule.

use serde_json::json;

use super::*;

const POD: &str = "template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{image: i}]}}";

/// Builds a flow-style object. `typed` is its version and kind, and `fields` is the rest.
fn object(typed: &str, fields: &str) -> String {
    let (version, kind) = typed.split_once(' ').unwrap();
    format!("{{apiVersion: {version}, kind: {kind}, {}}}", fields.replace("POD", POD))
}

#[track_caller]
fn becomes_on(settings: &Settings, typed: &str, old: &str, version: &str, new: &str) {
    let kind = typed.split_once(' ').unwrap().1;
    let expected = values(&object(&format!("{version} {kind}"), new));
    assert_eq!(values(&fixed(&object(typed, old), settings)), expected);
}

#[track_caller]
fn becomes(typed: &str, old: &str, version: &str, new: &str) {
    becomes_on(&settings("1.37"), typed, old, version, new);
}

#[track_caller]
fn assert_manual(typed: &str, fields: &str, fragment: &str) {
    let found = scanned(&object(typed, fields), &settings("1.37"));
    assert!(advice(&found).contains(fragment), "{}", advice(&found));
}

const OWN: &str = "metadata: {labels: {x: z}}";
const SELECTS: &str = "selector: {matchLabels: {a: b}}";

#[test]
fn a_selector_and_empty_labels_came_from_all_of_the_templates_labels() {
    let new = "metadata: {labels: {a: b, c: d}}, spec: {selector: {matchLabels: {a: b, c: d}}, POD}";
    becomes("extensions/v1beta1 ReplicaSet", "spec: {POD}", "apps/v1", new);
    becomes("extensions/v1beta1 ReplicaSet", "metadata: {labels: {}}, spec: {POD}", "apps/v1", new);
    let given = format!("{OWN}, spec: {{{SELECTS}, POD}}");
    becomes("extensions/v1beta1 ReplicaSet", &given, "apps/v1", &given);
}

#[test]
fn workloads_keep_their_old_defaults_and_lose_what_is_gone() {
    let most = "revisionHistoryLimit: 2147483647, progressDeadlineSeconds: 2147483647";
    for (typed, old, new) in [
        (
            "extensions/v1beta1 Deployment",
            "rollbackTo: {revision: 1}, strategy: {rollingUpdate: {maxSurge: 0}},",
            &*format!("strategy: {{rollingUpdate: {{maxSurge: 0, maxUnavailable: 1}}}}, {most},"),
        ),
        (
            "extensions/v1beta1 Deployment",
            "strategy: {type: Recreate},",
            &format!("strategy: {{type: Recreate}}, {most},"),
        ),
        ("apps/v1beta1 Deployment", "", "revisionHistoryLimit: 2,"),
        ("apps/v1beta1 Deployment", "revisionHistoryLimit: 0,", "revisionHistoryLimit: 0,"),
        ("apps/v1beta2 Deployment", "", ""),
        ("apps/v1beta2 DaemonSet", "", ""),
        ("extensions/v1beta1 DaemonSet", "templateGeneration: 2,", "updateStrategy: {type: OnDelete},"),
        (
            "apps/v1beta1 StatefulSet",
            "updateStrategy: {rollingUpdate: {partition: 1}},",
            "updateStrategy: {rollingUpdate: {partition: 1}, type: OnDelete},",
        ),
    ] {
        let [old, new] = [old, new].map(|fields| format!("{OWN}, spec: {{{fields} {SELECTS}, POD}}"));
        becomes(typed, &old, "apps/v1", &new);
    }
}

#[test]
fn a_workload_whose_labels_come_from_kustomize_keeps_its_defaults() {
    let pod = "template: {spec: {containers: [{image: i}]}}";
    becomes(
        "extensions/v1beta1 DaemonSet",
        &format!("spec: {{{pod}}}"),
        "apps/v1",
        &format!("spec: {{updateStrategy: {{type: OnDelete}}, {pod}}}"),
    );
}

#[test]
fn new_defaults_are_listed_and_only_what_is_required_is_written() {
    let settings = Settings { defaults: Defaults::New, ..settings("1.34") };
    let typed = "extensions/v1beta1 DaemonSet";
    let old = &format!("{OWN}, spec: {{POD}}");
    becomes_on(
        &settings,
        typed,
        old,
        "apps/v1",
        &format!("{OWN}, spec: {{selector: {{matchLabels: {{a: b, c: d}}}}, POD}}"),
    );
    assert_eq!(
        scanned(&object(typed, old), &settings).findings[0].notes,
        ["spec.updateStrategy.type was OnDelete by default, and is now RollingUpdate"]
    );
}

#[test]
fn ingress_backends_paths_and_secret_names() {
    becomes(
        "extensions/v1beta1 Ingress",
        "metadata: {annotations: {kubernetes.io/ingress.class: x}}, spec: {backend: {serviceName: s, \
         servicePort: web}, \
         rules: [{http: {paths: [{backend: {serviceName: s, servicePort: 80}}, {pathType: Exact, \
         backend: {resource: {name: r}}}]}}]}",
        "networking.k8s.io/v1",
        "metadata: {annotations: {kubernetes.io/ingress.class: x}}, spec: {defaultBackend: {service: {name: \
         s, port: {name: web}}}, \
         rules: [{http: {paths: [{pathType: ImplementationSpecific, backend: {service: {name: s, \
         port: {number: 80}}}}, \
         {pathType: Exact, backend: {resource: {name: r}}}]}}]}",
    );
    assert_manual(
        "extensions/v1beta1 Ingress",
        "spec: {tls: [{secretName: other/tls}]}",
        "spec.tls.0.secretName",
    );
    assert_manual("extensions/v1beta1 Ingress", "spec: {backend: {servicePort: '80'}}", "without quotes");
}

#[test]
fn webhooks_keep_failing_open_and_need_side_effects_and_distinct_names() {
    let typed = "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration";
    let hook = "name: a, clientConfig: {}";
    becomes(
        typed,
        &format!("webhooks: [{{{hook}, sideEffects: None}}]"),
        "admissionregistration.k8s.io/v1",
        &format!(
            "webhooks: [{{{hook}, sideEffects: None, failurePolicy: Ignore, matchPolicy: Exact, \
             timeoutSeconds: 30, admissionReviewVersions: [v1beta1]}}]"
        ),
    );
    for effects in ["", "sideEffects: Unknown", "sideEffects: Some"] {
        assert_manual(typed, &format!("webhooks: [{{{hook}, {effects}}}]"), "sideEffects");
    }
    assert_manual(
        typed,
        &format!("webhooks: [{{{hook}, sideEffects: None}}, {{{hook}, sideEffects: None}}]"),
        "rename it",
    );
}

const CRD: &str = "apiextensions.k8s.io/v1beta1 CustomResourceDefinition";
const KEEPS: &str = "x-kubernetes-preserve-unknown-fields: true";

#[test]
fn a_crds_shared_fields_go_into_every_version_and_its_webhook_moves() {
    let each = "schema: {openAPIV3Schema: {type: object}}, subresources: {status: {}}, \
        additionalPrinterColumns: [{jsonPath: .a}]";
    becomes(
        CRD,
        "spec: {group: g.io, preserveUnknownFields: false, version: a, versions: [{name: a}, {name: b}], \
         subresources: {status: {}}, \
         validation: {openAPIV3Schema: {type: object}}, additionalPrinterColumns: [{JSONPath: .a}], \
         conversion: {strategy: Webhook, webhookClientConfig: {url: u}}}",
        "apiextensions.k8s.io/v1",
        &format!(
            "spec: {{group: g.io, preserveUnknownFields: false, scope: Namespaced, versions: [{{name: a, \
             {each}}}, {{name: b, {each}}}], \
             conversion: {{strategy: Webhook, webhook: {{clientConfig: {{url: u}}, \
             conversionReviewVersions: [v1beta1]}}}}}}"
        ),
    );
}

#[test]
fn a_crd_keeps_unknown_fields_at_every_depth_but_not_in_metadata() {
    let new = |schema: &str| {
        format!(
            "spec: {{group: g.io, scope: Cluster, versions: [{{name: a, served: true, storage: true, \
             schema: {{openAPIV3Schema: {schema}}}}}]}}"
        )
    };
    let schema = |flag: &str| {
        format!(
            "{{type: object, properties: {{metadata: {{type: object}}, l: {{type: array, \
             items: {{type: object, {flag}}}}}}}, {flag}}}"
        )
    };
    let old = |rest: &str| format!("spec: {{group: g.io, scope: Cluster, version: a, {rest}}}");
    for said in ["", "preserveUnknownFields: true"] {
        let rest = format!("validation: {{openAPIV3Schema: {}}}, {said}", schema(""));
        becomes(CRD, &old(&rest), "apiextensions.k8s.io/v1", &new(&schema(KEEPS)));
    }
    becomes(CRD, &old(""), "apiextensions.k8s.io/v1", &new(&format!("{{type: object, {KEEPS}}}")));
    assert_manual(
        CRD,
        &old("validation: {openAPIV3Schema: {type: object, properties: {a: {}}}}"),
        "properties.a has no type",
    );
    for (choice, structural_error) in
        [("{type: string}", "inside a choice"), ("{minLength: 1}", "only inside a choice")]
    {
        assert_manual(
            CRD,
            &old(&format!(
                "validation: {{openAPIV3Schema: {{type: object, oneOf: [{{properties: {{a: {choice}}}}}]}}}}"
            )),
            structural_error,
        );
    }
    assert_manual(CRD, "spec: {group: x.k8s.io, version: a}", "api-approved.kubernetes.io");
}

#[test]
fn autoscaler_metrics_behavior_and_references() {
    let typed = "autoscaling/v2beta1 HorizontalPodAutoscaler";
    for (old, new) in [
        (
            "resource: {name: cpu, targetAverageUtilization: 5}",
            "resource: {name: cpu, target: {type: Utilization, averageUtilization: 5}}",
        ),
        (
            "pods: {metricName: m, selector: {}, targetAverageValue: 1k}",
            "pods: {metric: {name: m, selector: {}}, target: {type: AverageValue, averageValue: 1k}}",
        ),
        (
            "external: {metricName: m, metricSelector: {}, targetValue: 1k}",
            "external: {metric: {name: m, selector: {}}, target: {type: Value, value: 1k}}",
        ),
        (
            "object: {target: {name: o}, metricName: m, targetValue: 1k, averageValue: 2k}",
            "object: {describedObject: {name: o}, metric: {name: m}, target: {type: AverageValue, \
             value: 1k, averageValue: 2k}}",
        ),
        (
            "object: {target: {name: o}, metricName: m, targetValue: '0', averageValue: 2k}",
            "object: {describedObject: {name: o}, metric: {name: m}, target: {type: AverageValue, \
             averageValue: 2k}}",
        ),
    ] {
        let [old, new] = [old, new].map(|metric| format!("spec: {{metrics: [{{{metric}}}]}}"));
        becomes(typed, &old, "autoscaling/v2", &new);
    }
    let annotated =
        |text| format!("metadata: {{annotations: {{autoscaling.alpha.kubernetes.io/behavior: '{text}'}}}}");
    becomes(
        typed,
        &annotated(
            r#"{"ScaleUp":{"SelectPolicy":"Max","Policies":[{"PeriodSeconds":15}]},"ScaleDown":null}"#,
        ),
        "autoscaling/v2",
        "metadata: {}, spec: {behavior: {scaleUp: {selectPolicy: Max, policies: [{periodSeconds: 15}]}}}",
    );
    assert_manual(typed, &annotated("{"), "not a JSON object");
    let [old, new] = ["extensions/v1beta1", "apps/v1"]
        .map(|version| format!("spec: {{scaleTargetRef: {{apiVersion: {version}, kind: Deployment}}}}"));
    becomes(typed, &old, "autoscaling/v2", &new);
    becomes("autoscaling/v1 HorizontalPodAutoscaler", &old, "autoscaling/v1", &new);
}

#[test]
fn an_empty_budget_selector_still_matches_no_pod() {
    let none = "matchExpressions: [{key: pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match, \
        operator: Exists}]";
    for (old, new) in [
        ("selector: {}", &*format!("selector: {{{none}}}")),
        (
            "selector: {matchLabels: {}, matchExpressions: []}",
            &format!("selector: {{matchLabels: {{}}, {none}}}"),
        ),
        ("minAvailable: 1", "minAvailable: 1"),
    ] {
        becomes(
            "policy/v1beta1 PodDisruptionBudget",
            &format!("spec: {{{old}}}"),
            "policy/v1",
            &format!("spec: {{{new}}}"),
        );
    }
}

#[test]
fn an_endpoints_topology_is_moved_or_its_loss_is_named() {
    let typed = "discovery.k8s.io/v1beta1 EndpointSlice";
    let old = "endpoints: [{topology: {topology.kubernetes.io/zone: z, kubernetes.io/hostname: h, \
        rack: r}}, {nodeName: h, topology: {kubernetes.io/hostname: h}}]";
    becomes(typed, old, "discovery.k8s.io/v1", "endpoints: [{zone: z, nodeName: h}, {nodeName: h}]");
    assert_eq!(
        scanned(&object(typed, old), &settings("1.34")).findings[0].notes,
        ["the topology key rack is lost, as v1 has no place for it"]
    );
}

#[test]
fn concurrency_shares_keep_what_zero_meant() {
    let keeps = "annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ''}";
    for (target, from, metadata, old, to, new) in [
        ("1.34", "v1beta2", "", "assuredConcurrencyShares: 0", "v1", "nominalConcurrencyShares: 30"),
        ("1.34", "v1beta3", "", "nominalConcurrencyShares: 0", "v1", "nominalConcurrencyShares: 30"),
        ("1.34", "v1beta3", keeps, "nominalConcurrencyShares: 0", "v1", "nominalConcurrencyShares: 0"),
        ("1.27", "v1beta1", "", "assuredConcurrencyShares: 7", "v1beta3", "nominalConcurrencyShares: 7"),
        ("1.24", "v1beta1", "", "assuredConcurrencyShares: 7", "v1beta2", "assuredConcurrencyShares: 7"),
    ] {
        becomes_on(
            &settings(target),
            &format!("flowcontrol.apiserver.k8s.io/{from} PriorityLevelConfiguration"),
            &format!("metadata: {{{metadata}}}, spec: {{limited: {{{old}}}}}"),
            &format!("flowcontrol.apiserver.k8s.io/{to}"),
            &format!("metadata: {{}}, spec: {{limited: {{{new}}}}}"),
        );
    }
}

#[test]
fn a_signing_request_keeps_its_usages_and_needs_a_signer() {
    let typed = "certificates.k8s.io/v1beta1 CertificateSigningRequest";
    becomes(
        typed,
        "spec: {signerName: a/b}",
        "certificates.k8s.io/v1",
        "spec: {signerName: a/b, usages: [digital signature, key encipherment]}",
    );
    assert_manual(typed, "spec: {}", "name the signer");
    assert_manual(typed, "spec: {signerName: kubernetes.io/legacy-unknown}", "name the signer");
}

#[test]
fn three_alphas_are_converted_and_the_others_and_events_only_reported() {
    becomes(
        "rbac.authorization.k8s.io/v1alpha1 RoleBinding",
        "subjects: [{apiVersion: v1, kind: User, name: '*'}, {kind: User, name: u}]",
        "rbac.authorization.k8s.io/v1",
        "subjects: [{kind: Group, name: 'system:authenticated'}, {kind: User, name: u}]",
    );
    let star = "subjects: [{kind: User, name: '*'}]";
    becomes("rbac.authorization.k8s.io/v1beta1 RoleBinding", star, "rbac.authorization.k8s.io/v1", star);
    becomes(
        "node.k8s.io/v1alpha1 RuntimeClass",
        "spec: {runtimeHandler: h, overhead: {a: b}}",
        "node.k8s.io/v1",
        "handler: h, overhead: {a: b}",
    );
    becomes("scheduling.k8s.io/v1alpha1 PriorityClass", "value: 1", "scheduling.k8s.io/v1", "value: 1");
    assert_manual("batch/v2alpha1 CronJob", "", "alpha");
    assert_manual("settings.k8s.io/v1alpha1 PodPreset", "", "nothing replaces it");
    assert_manual("events.k8s.io/v1beta1 Event", "", "more fields");
}

#[test]
fn access_reviews_and_devices() {
    becomes(
        "authorization.k8s.io/v1beta1 SubjectAccessReview",
        "spec: {group: [g]}",
        "authorization.k8s.io/v1",
        "spec: {groups: [g]}",
    );
    let [old, new] = [
        "deviceClassName: c, count: 2",
        "exactly: {deviceClassName: c, \
        count: 2}",
    ]
    .map(|fields| {
        format!(
            "spec: {{devices: {{requests: [{{name: a, {fields}}}, {{name: b, \
             firstAvailable: [{{name: c}}]}}]}}}}"
        )
    });
    becomes("resource.k8s.io/v1beta1 ResourceClaim", &old, "resource.k8s.io/v1", &new);
    becomes(
        "resource.k8s.io/v1beta1 ResourceClaimTemplate",
        &format!("spec: {{{old}}}"),
        "resource.k8s.io/v1",
        &format!("spec: {{{new}}}"),
    );
    let [old, new] = ["basic: {capacity: {a: b}}", "capacity: {a: b}"]
        .map(|fields| format!("spec: {{devices: [{{name: d, {fields}}}]}}"));
    becomes("resource.k8s.io/v1beta1 ResourceSlice", &old, "resource.k8s.io/v1", &new);
}

#[test]
fn a_pod_security_policy_gets_the_nearest_level() {
    let strict = json!({
        "runAsUser": {"rule": "MustRunAsNonRoot"},
        "allowPrivilegeEscalation": false,
        "requiredDropCapabilities": ["ALL"],
        "volumes": ["secret"],
    });
    for (change, level) in [
        (json!({}), "restricted"),
        (json!({"allowPrivilegeEscalation": null}), "baseline"),
        (json!({"runAsUser": {"rule": "RunAsAny"}}), "baseline"),
        (json!({"requiredDropCapabilities": null}), "baseline"),
        (json!({"volumes": ["nfs"]}), "baseline"),
        (json!({"privileged": true}), "privileged"),
        (json!({"hostPID": true}), "privileged"),
        (json!({"hostPorts": [{"min": 1, "max": 2}]}), "privileged"),
        (json!({"volumes": ["*"]}), "privileged"),
        (json!({"allowedUnsafeSysctls": ["a"]}), "privileged"),
        (json!({"allowedCapabilities": ["NET_ADMIN"]}), "privileged"),
    ] {
        let mut spec = strict.clone();
        pleach_core::model::merge(&mut spec, &change);
        let fields = format!(
            "metadata: {{annotations: {{seccomp.security.alpha.kubernetes.io/allowedProfileNames: \
             runtime/default}}}}, spec: {spec}"
        );
        assert_manual(
            "policy/v1beta1 PodSecurityPolicy",
            &fields,
            &format!("spec: {{podSecurity: {{enforce: {level}}}}}"),
        );
    }
    assert_manual("extensions/v1beta1 PodSecurityPolicy", &format!("spec: {strict}"), "no seccomp profile");
    becomes_on(
        &settings("1.21"),
        "extensions/v1beta1 PodSecurityPolicy",
        "spec: {}",
        "policy/v1beta1",
        "spec: {}",
    );
}

#[test]
fn hncs_first_version_and_its_keys() {
    becomes(
        "hnc.x-k8s.io/v1alpha1 HierarchyConfiguration",
        "spec: {allowCascadingDelete: true}",
        "hnc.x-k8s.io/v1alpha2",
        "spec: {allowCascadingDeletion: true}",
    );
    becomes(
        "hnc.x-k8s.io/v1alpha1 HNCConfiguration",
        "spec: {types: [{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}, {apiVersion: v1, \
         kind: Secret, mode: propagate}, \
         {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, mode: remove}]}",
        "hnc.x-k8s.io/v1alpha2",
        "spec: {resources: [{resource: secrets, mode: Propagate}, {group: networking.k8s.io, \
         resource: networkpolicies, mode: Remove}]}",
    );
    let [old, new] = ["subnamespaceOf", "subnamespace-of"]
        .map(|key| format!("metadata: {{annotations: {{hnc.x-k8s.io/{key}: a}}}}"));
    becomes("v1 Namespace", &old, "v1", &new);
}

#[test]
fn a_pod_security_configuration_gets_the_version_that_the_target_reads() {
    let with = |version| {
        format!(
            "plugins: [{{configuration: {{apiVersion: pod-security.admission.config.k8s.io/{version}, \
             kind: PodSecurityConfiguration}}}}]"
        )
    };
    for (target, old, new) in [("1.24", "v1", "v1beta1"), ("1.34", "v1alpha1", "v1")] {
        let version = "apiserver.config.k8s.io/v1";
        becomes_on(
            &settings(target),
            &format!("{version} AdmissionConfiguration"),
            &with(old),
            version,
            &with(new),
        );
    }
}

#[test]
fn a_list_follows_its_kind() {
    becomes(
        "batch/v1beta1 CronJobList",
        "items: [{metadata: {name: a}}]",
        "batch/v1",
        "items: [{metadata: {name: a}}]",
    );
    assert_manual("policy/v1beta1 PodSecurityPolicyList", "items: []", "nothing replaces it");
    let [old, new] =
        ["v1beta1", "v1"].map(|version| format!("items: [{{apiVersion: batch/{version}, kind: CronJob}}]"));
    becomes("v1 List", &old, "v1", &new);
}

#[test]
fn an_alias_whose_sides_would_differ_is_left_to_a_person() {
    let text =
        "apiVersion: extensions/v1beta1\nkind: Ingress\nshared: &b {serviceName: s}\nspec:\n  backend: *b\n";
    assert!(advice(&scanned(text, &settings("1.34"))).contains("write out the aliases"));
}
