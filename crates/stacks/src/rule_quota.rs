//! Finds the security groups that get more rules than AWS allows by default.

use std::collections::BTreeMap;

use pleach_core::model::{items, text};

use crate::kinds::INGRESS;
use crate::render::Release;

/// The default quota of inbound rules for one security group. An account can have it raised.
const DEFAULT_QUOTA: usize = 60;

/// Returns a warning for each such group.
pub fn warnings(release: &Release) -> Vec<String> {
    let mut rules = BTreeMap::<String, usize>::new();
    let resources = release.children.values().filter_map(|template| template["Resources"].as_object());
    for (id, resource) in resources.flatten() {
        let properties = &resource["Properties"];
        if resource["Type"] != INGRESS {
            *rules.entry(id.clone()).or_default() += items(&properties["SecurityGroupIngress"]).len();
            continue;
        }
        // The network stack exports SecurityGroupROLE as CLUSTER-network-ROLESecurityGroup.
        let export = text(&properties["GroupId"]["Fn::ImportValue"]).rsplit('-').next().unwrap_or_default();
        let imported = format!("SecurityGroup{}", export.trim_end_matches("SecurityGroup"));
        *rules.entry(properties["GroupId"]["Ref"].as_str().map_or(imported, String::from)).or_default() += 1;
    }
    let warning = |(group, count)| {
        format!(
            "the security group {group} would have {count} inbound rules, and AWS allows {DEFAULT_QUOTA} by \
             default; list fewer ranges in sshAccessAllowedSourceCIDRs or apiAccessAllowedSourceCIDRs, or \
             have that quota raised first"
        )
    };
    rules.into_iter().filter(|(_, count)| *count > DEFAULT_QUOTA).map(warning).collect()
}
