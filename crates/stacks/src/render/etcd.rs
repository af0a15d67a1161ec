//! The etcd stack. A member is its volume and its network interface, and its machine can come and go.

use serde_json::json;

use super::machines::{Group, add_group, add_role, allow, allow_key, arn};
use super::{Exports, name_tag, security_group, subnet};
use crate::boot::{self, Boot};
use crate::config::Cluster;
use crate::names;
use crate::template::{Template, attribute, reference};

pub fn render<'a>(cluster: &'a Cluster, boots: &mut Vec<Boot>) -> Template<'a> {
    let (etcd, stack) = (&cluster.etcd, &cluster.stacks[1]);
    let mut template = Template::new(format!("The etcd members of {}", cluster.name), &stack.place);
    let address = |member: u32| attribute(&format!("Member{member}Interface"), "PrimaryPrivateIpAddress");
    let volumes = etcd.members().map(|(member, _)| arn("ec2", &format!("volume/${{Member{member}Volume}}")));
    let attach = allow(&["ec2:AttachVolume"], volumes.chain([arn("ec2", "instance/*")]).collect());
    let key = allow_key(
        cluster,
        "ec2",
        &["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext"],
    );
    add_role(
        &mut template,
        cluster,
        &stack.id,
        &[names::ETCD_CA],
        key.filter(|_| etcd.is_encrypted).into_iter().chain([attach]),
    );

    for (member, home) in etcd.members() {
        let [volume, interface, public, association] =
            ["Volume", "Interface", "EIP", "EIPAssociation"].map(|it| format!("Member{member}{it}"));
        let tags = name_tag(cluster, &format!("etcd-{member}"));
        let properties = json!({
            "AvailabilityZone": home.zone,
            "Size": etcd.data.size,
            "VolumeType": etcd.data.kind,
            "Iops": etcd.data.iops,
            "Encrypted": etcd.is_encrypted.then_some(true),
            "KmsKeyId": cluster.kms_key.as_ref().filter(|_| etcd.is_encrypted),
            "Tags": tags,
        });
        template.add_retained(&volume, "EC2::Volume", properties);
        let properties = json!({
            "SubnetId": subnet(cluster, home),
            "GroupSet": [security_group(cluster, "Etcd")],
            "Tags": tags,
        });
        template.add_retained(&interface, "EC2::NetworkInterface", properties);
        template.export(&Exports::Etcd.prefix(cluster), &format!("Member{member}Address"), address(member));

        // Each waits for the one before it, so that an update replaces one at a time.
        let mut needs = Vec::from_iter(member.checked_sub(1).map(|it| format!("Member{it}")));
        if !home.is_private {
            template.add(&public, "EC2::EIP", json!({"Domain": "vpc"}));
            template.add(
                &association,
                "EC2::EIPAssociation",
                json!({
                    "AllocationId": attribute(&public, "AllocationId"),
                    "NetworkInterfaceId": reference(&interface),
                }),
            );
            needs.push(association);
        }
        let boot = boot::member(
            cluster,
            member,
            reference(&volume),
            etcd.members().map(|it| address(it.0)).collect(),
        );
        let link = (
            "NetworkInterfaces",
            json!([{"DeviceIndex": 0, "NetworkInterfaceId": reference(&interface), "DeleteOnTermination": false}]),
        );
        let group = Group {
            machines: &etcd.machines,
            boot: &boot,
            link,
            sizes: [1, 1, 0],
            properties: json!({"AvailabilityZones": [home.zone]}),
        };
        let group = add_group(&mut template, cluster, group);
        if !needs.is_empty() {
            group["DependsOn"] = json!(needs);
        }
        boots.push(boot);
    }
    template
}
