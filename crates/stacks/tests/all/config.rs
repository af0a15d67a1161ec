use pleach_stacks::names::{stack_id, stack_name, subnet_id, subnet_name};

use super::*;

fn problems(text: &str) -> Vec<String> {
    pleach_stacks::load("c.yaml", text).err().unwrap_or_default().iter().map(ToString::to_string).collect()
}

#[test]
fn logical_ids_follow_the_two_rules_of_kube_aws() {
    assert_eq!(
        ["control-plane", "ControlPlane", "batch-jobs", "1a"].map(stack_id),
        ["Controlplane", "ControlPlane", "Batchjobs", "1a"]
    );
    assert_eq!(
        ["private-a", "privatea", "a-1b", "ManagedPublic1"].map(subnet_id),
        ["PrivateA", "Privatea", "A1b", "ManagedPublic1"]
    );
    assert_eq!(
        [stack_name("Network"), stack_name("network"), subnet_name("PrivateA")],
        [Some("network".into()), None, Some("private-a".into())]
    );
}

#[test]
fn each_fault_is_given_once_at_its_line() {
    for (old, new, fragment) in [
        ("10.40.1.0/24", "10.40.0.128/25", "overlaps the subnet public-a"),
        ("10.40.2.0/24", "10.41.2.0/24", "is outside vpcCIDR"),
        ("10.40.2.0/24", "10.40.2.7/24", "write 10.40.2.0/24"),
        ("10.40.2.0/24", "10.40.2.0/30", "from /16 to /28"),
        ("10.64.0.0/14", "10.40.0.0/14", "overlaps vpcCIDR"),
        ("10.96.0.10", "10.96.0.53", "write 10.96.0.10"),
        ("count: 3", "count: 4", "give an odd number"),
        ("count: 3", "count: '3'", "without quotes"),
        ("[{name: private-a}]", "[{name: private-d}]", "there is no subnet private-d"),
        ("[{name: private-a}]", "[{name: private-a}, {name: private-a}]", "listed twice"),
        ("name: batch-jobs", "name: generalpurpose", "collides with the stack general-purpose"),
        ("name: batch-jobs", "name: et-cd", "collides with the stack etcd"),
        ("name: batch-jobs", "name: root", "collides with the root"),
        ("name: batch-jobs", "name: batch_jobs", "letters, digits"),
        ("maxSize: 9", "maxSize: 2", "less than minSize"),
        ("example.com/workload: batch", "node-role.kubernetes.io/batch: ''", "a kubelet may not set"),
        ("example.com/workload: batch", "a: $(reboot)", "at most 63 letters"),
        ("example.com/workload: batch", "a: yes", "quote it"),
        ("effect: NoSchedule", "effect: Never", "write NoSchedule"),
        ("team: platform", "team: '{{resolve:secretsmanager:x}}'", "would act on"),
        ("s3://pleach-test/clusters", "\"s3://pleach-test/a'b\"", "write s3://"),
        ("v1.34.3", "v1.16.15", "full version"),
        ("v1.34.3", "v1.99.0", "full version"),
        ("kms:us-west-2", "kms:eu-west-1", "in the cluster's region"),
        ("keyName: operator", "keyname: operator", "write keyName"),
        (
            "keyName: operator",
            "experimental: {oidc: {enabled: true}}",
            "experimental.oidc: it is not supported",
        ),
        ("keyName: operator", "pleach: {Image: a}", "write image"),
        ("keyName: operator", "region: us-west-2", "given twice"),
        ("keyName: operator", "availabilityZone: us-west-2a", "beside subnets"),
        ("type: gp2", "type: io2", "io2 needs it"),
        ("{name: public-b}, {name: public-c}", "{name: public-b}", "none is in us-west-2c"),
    ] {
        let text = edited(MULTI_AZ, old, new);
        let line = MULTI_AZ.rsplit_once(old).unwrap().0.split('\n').count();
        let found = problems(&text);
        assert_eq!(found.len(), 1, "{new}: {found:#?}");
        assert_has(&found[0], &[&format!("c.yaml:{line}: "), fragment]);
    }
}

#[test]
fn all_faults_come_at_once_with_the_templates_own() {
    let many = (0..130).map(|index| {
        format!(
            "  - {{name: s{index}, availabilityZone: us-west-2a, instanceCIDR: 10.40.{}.0/24}}\n",
            100 + index
        )
    });
    let text = edited(
        MULTI_AZ,
        "\napiEndpoints:",
        &(String::from_iter(many)
            + "  - {name: v-p-c, availabilityZone: eu-west-1a, instanceCIDR: 10.40.0.0/24}\napiEndpoints:"),
    );
    let found =
        problems(&edited(&edited(&text, "count: 3", "count: 2"), "name: batch-jobs", "name: network"))
            .join("\n");
    assert_has(
        &found,
        &[
            "c.yaml:20: subnets: the template Network would have",
            "takes 500",
            "logical ID VPC, which is taken",
            "a zone of the region",
            "overlaps the subnet",
            "odd number",
            "collides",
        ],
    );
}

#[test]
fn obsolete_keys_warn_and_change_nothing() {
    let more = "hyperkubeImage: {repo: a}\nkubernetes: {networking: {selfHosting: {type: canal}}}\netcd: \
         {memberIdentityProvider: eni}\n";
    let loaded = load(&format!("{MIGRATION}{more}"));
    let plain = load(MIGRATION);
    let keys =
        Vec::from_iter(loaded.warnings.iter().map(|warning| warning.message.split(':').next().unwrap()));
    assert_eq!(
        keys,
        [
            "releaseChannel",
            "containerRuntime",
            "hyperkubeImage",
            "kubernetes.networking.selfHosting",
            "etcd.memberIdentityProvider"
        ]
    );
    assert_eq!(loaded.rendered.release.root, plain.rendered.release.root);
}

#[test]
fn no_value_in_any_place_panics_or_fails_without_a_line() {
    let whole = pleach_manifest::parse("", MULTI_AZ, |document| document.value).remove(0).unwrap();
    let mut pointers = vec![String::new()];
    let mut next = 0;
    while let Some(pointer) = pointers.get(next).cloned() {
        let part = whole.pointer(&pointer).unwrap();
        pointers.extend(
            part.as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| format!("{pointer}/{}", key.replace('/', "~1"))),
        );
        pointers.extend(
            (0..part.as_array().map_or(0, Vec::len).min(2)).map(|index| format!("{pointer}/{index}")),
        );
        next += 1;
    }
    let odd_values =
        serde_json::json!([null, 0, -1, 1e30, true, "", "-", "é\n${A}", [], [null], [[]], {}, {"name": {}}]);
    let mut random = fastrand::Rng::with_seed(1);
    for pointer in pointers[1..].iter().flat_map(|pointer| [pointer; 4]) {
        let mut changed = whole.clone();
        *changed.pointer_mut(pointer).unwrap() = odd_values[random.usize(..13)].clone();
        let found = pleach_stacks::load("c.yaml", &format!("{changed:#}")).err().unwrap_or_default();
        assert!(found.iter().all(|problem| problem.origin.line > 0), "{pointer}: {found:?}");
    }
}
