//! Tests of the table of removals, and of the exit codes that follow from it.

use pleach_migrate::report::{Ignoring, Report};

use super::*;

#[test]
fn each_successor_is_served_before_its_forerunner_goes() {
    for row in Table::built_in().apis {
        assert!(row.deprecated.is_some() && row.deprecated <= row.removed, "{row:?}");
        assert!(row.successors.is_sorted_by(|a, b| a.1 > b.1), "{row:?}");
        assert!(row.successors.last().is_none_or(|successor| Some(successor.1) <= row.removed), "{row:?}");
    }
}

#[test]
fn the_newest_version_that_the_target_serves_is_picked_and_gives_the_exit_code() {
    for (version, kind, target, replacement, code) in [
        ("extensions/v1beta1", "Ingress", "1.13", None, 0),
        ("extensions/v1beta1", "Ingress", "1.18", Some("networking.k8s.io/v1beta1"), 2),
        ("extensions/v1beta1", "Ingress", "v1.21.14-eks-1", Some("networking.k8s.io/v1"), 2),
        ("extensions/v1beta1", "Ingress", "1.22", Some("networking.k8s.io/v1"), 3),
        ("autoscaling/v2beta1", "HorizontalPodAutoscaler", "1.22", Some("autoscaling/v2beta2"), 2),
        ("rbac.authorization.k8s.io/v1beta1", "Role", "1.25", Some("rbac.authorization.k8s.io/v1"), 3),
        ("storage.k8s.io/v1beta1", "CSIStorageCapacity", "1.23", None, 0),
        ("policy/v1beta1", "PodSecurityPolicy", "1.25", Some(""), 4),
        ("extensions/v1beta1", "PodSecurityPolicy", "1.25", Some(""), 4),
    ] {
        let Scan { findings, .. } =
            scanned(&format!("apiVersion: {version}\nkind: {kind}"), &settings(target));
        assert_eq!(
            findings.first().map(|finding| &*finding.status.api.replacement_api),
            replacement,
            "{kind} {target}"
        );
        assert_eq!(
            Report { findings, ..Report::default() }.exit_code(Ignoring::default()),
            code,
            "{kind} {target}"
        );
    }
}
