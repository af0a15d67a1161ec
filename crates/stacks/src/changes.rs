//! What an update adds, changes, replaces and removes. No value is shown: a deployed template may hold a secret.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::guard::{INTERFACE, SUBNET, VPC};
use crate::resolve::Resolver;
use crate::template::{RETAIN, STACK, entries};
use crate::tree::{ROOT, Tree, title};

pub(crate) const VOLUME: &str = "AWS::EC2::Volume";
pub(crate) const INGRESS: &str = "AWS::EC2::SecurityGroupIngress";
pub(crate) const NAT: &str = "AWS::EC2::NatGateway";
pub(crate) const GROUP: &str = "AWS::EC2::SecurityGroup";

/// The properties whose change replaces a resource, always or at times, for the types that are rendered.
pub(crate) fn replacing(kind: &str) -> &'static [&'static str] {
    match kind {
        VPC => {
            &["CidrBlock", "Ipv4IpamPoolId", "Ipv4NetmaskLength", "VpcEncryptionControl", "InstanceTenancy"]
        }
        SUBNET => &[
            "VpcId",
            "AvailabilityZone",
            "AvailabilityZoneId",
            "CidrBlock",
            "OutpostArn",
            "Ipv6Native",
            "Ipv4IpamPoolId",
            "Ipv6IpamPoolId",
            "Ipv4NetmaskLength",
            "Ipv6NetmaskLength",
            "Ipv6CidrBlock",
        ],
        INTERFACE => &[
            "SubnetId",
            "PrivateIpAddress",
            "InterfaceType",
            "PrivateIpAddresses",
            "EnablePrimaryIpv6",
            "ConnectionTrackingSpecification",
        ],
        VOLUME => &["AvailabilityZone", "Encrypted", "KmsKeyId", "SnapshotId"],
        NAT => &["SubnetId", "AllocationId"],
        GROUP => &["GroupDescription", "GroupName", "VpcId"],
        INGRESS => &["GroupId", "SourceSecurityGroupId", "CidrIp", "IpProtocol", "FromPort", "ToPort"],
        "AWS::EC2::RouteTable" => &["VpcId"],
        "AWS::EC2::Route" => &["RouteTableId", "DestinationCidrBlock"],
        "AWS::EC2::SubnetRouteTableAssociation" => &["SubnetId", "RouteTableId"],
        "AWS::EC2::EIPAssociation" => &["AllocationId", "NetworkInterfaceId"],
        "AWS::ElasticLoadBalancing::LoadBalancer" | "AWS::ElasticLoadBalancingV2::LoadBalancer" => {
            &["Scheme"]
        }
        "AWS::ElasticLoadBalancingV2::TargetGroup" => &["VpcId", "Protocol", "Port"],
        "AWS::Route53::RecordSet" => &["HostedZoneId", "Name"],
        _ => &[],
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Add,
    Change,
    Replace,
    Remove,
    /// It is removed from the stack, and retained.
    Leave,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub stack: String,
    pub id: String,
    /// Empty for a part of the template that is no resource.
    pub kind: String,
    pub action: Action,
    pub detail: String,
}

fn keys(both: [&Value; 2]) -> BTreeSet<&str> {
    both.into_iter().flat_map(entries).map(|it| it.0.as_str()).collect()
}

fn differing(both: [&Value; 2]) -> Vec<&str> {
    keys(both).into_iter().filter(|key| both[0][key] != both[1][key]).collect()
}

fn of_resource(
    trees: [&Tree; 2],
    resolvers: [&Resolver; 2],
    stack: &str,
    id: &str,
) -> Option<(Action, String)> {
    let [had, wanted] = trees.map(|it| it.definition(stack, id));
    let kind = wanted["Type"].as_str().unwrap_or_default();
    match (had, wanted) {
        (Value::Null, _) => return Some((Action::Add, String::new())),
        (_, Value::Null) => {
            return Some((
                if had["DeletionPolicy"] == RETAIN { Action::Leave } else { Action::Remove },
                String::new(),
            ));
        }
        _ if had["Type"] != kind => return Some((Action::Replace, "Type".into())),
        _ => {}
    }
    let mut changed = differing([&had["Properties"], &wanted["Properties"]]);
    let is_other = |name: &&str| !matches!(resolvers.map(|it| it.property(stack, id, name)), [Ok(one), Ok(other)] if one == other);
    let causes =
        Vec::from_iter(replacing(kind).iter().copied().filter(|it| changed.contains(it)).filter(is_other));
    if !causes.is_empty() {
        return Some((Action::Replace, causes.join(", ")));
    }
    // A child's own changes say more than its address does.
    changed.retain(|it| {
        !(kind == STACK && *it == "TemplateURL" && trees[0].template(id) != trees[1].template(id))
    });
    let rolls = changed.contains(&"LaunchTemplateData") || changed.contains(&"VPCZoneIdentifier");
    changed.extend(differing([had, wanted]).into_iter().filter(|it| *it != "Properties"));
    (!changed.is_empty()).then(|| {
        (
            Action::Change,
            changed.join(", ") + if rolls { "; its machines are replaced, one at a time" } else { "" },
        )
    })
}

pub(crate) fn between(trees: [&Tree; 2], resolvers: [&Resolver; 2]) -> Vec<Change> {
    let mut changes = Vec::new();
    for stack in BTreeSet::from_iter(trees.iter().flat_map(|it| it.stacks.keys())) {
        let templates = trees.map(|it| it.template(stack));
        let mut note = |id: &str, kind: &str, (action, detail)| {
            changes.push(Change { stack: stack.clone(), id: id.into(), kind: kind.into(), action, detail })
        };
        for id in keys(templates.map(|it| &it["Resources"])) {
            let kind = trees
                .iter()
                .rev()
                .find_map(|it| it.definition(stack, id)["Type"].as_str())
                .unwrap_or_default();
            of_resource(trees, resolvers, stack, id).into_iter().for_each(|it| note(id, kind, it));
        }
        for section in differing(templates)
            .into_iter()
            .filter(|it| *it != "Resources" && templates.iter().all(|it| it.is_object()))
        {
            let parts = differing(templates.map(|it| &it[section]));
            note(section, "", (Action::Change, pleach_core::names::abridge(&parts, 6)));
        }
    }
    changes
}

pub fn to_text(changes: &[Change]) -> String {
    let mut text = String::new();
    for group in changes.chunk_by(|one, other| one.stack == other.stack) {
        text += &format!(
            "{}{}\n",
            if group[0].stack == ROOT { "The " } else { "Stack " },
            title(&group[0].stack)
        );
        for Change { id, kind, action, detail, .. } in group {
            let verb = ["+ add", "~ change", "! replace", "- remove", "- leave"][*action as usize];
            let kind = if kind.is_empty() { String::new() } else { format!(" ({kind})") };
            text += &format!("  {verb:9} {id}{kind}{}{detail}\n", if detail.is_empty() { "" } else { ": " });
        }
    }
    let count = |action| changes.iter().filter(|it| it.action == action).count();
    let [added, changed, replaced, removed, left] =
        [Action::Add, Action::Change, Action::Replace, Action::Remove, Action::Leave].map(count);
    text + &format!(
        "{added} added, {changed} changed, {replaced} replaced, {removed} removed, {left} left behind.\n"
    )
}
