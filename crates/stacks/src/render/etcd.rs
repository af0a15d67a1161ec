//! The etcd stack. A member's identity is its volume and network interface, so its machine is replaceable.

use serde_json::json;

use super::machines::{Group, add_group, add_role, allow, allow_key, arn};
use super::{Exports, name_tag, security_group, subnet};
use crate::boot::{self, Boot};
use crate::config::Cluster;
use crate::names;
use crate::template::{Template, attribute, reference};

pub fn render<'a>(cluster: &'a Cluster, boots: &mut Vec<Boot>) -> Template<'a> {
    let etcd = &cluster.etcd;
    let stack = &cluster.stacks[1];
    let mut template = Template::new(format!("The etcd members of {}", cluster.name), &stack.location);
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

    for (member, member_subnet) in etcd.members() {
        let [volume, interface, public, association] =
            ["Volume", "Interface", "EIP", "EIPAssociation"].map(|suffix| format!("Member{member}{suffix}"));
        let tags = name_tag(cluster, &format!("etcd-{member}"));
        let properties = json!({
            "AvailabilityZone": member_subnet.zone,
            "Size": etcd.data.size,
            "VolumeType": etcd.data.kind,
            "Iops": etcd.data.iops,
            "Encrypted": etcd.is_encrypted.then_some(true),
            "KmsKeyId": cluster.kms_key.as_ref().filter(|_| etcd.is_encrypted),
            "Tags": tags,
        });
        template.add_retained(&volume, "EC2::Volume", properties);
        let properties = json!({
            "SubnetId": subnet(cluster, member_subnet),
            "GroupSet": [security_group(cluster, "Etcd")],
            "Tags": tags,
        });
        template.add_retained(&interface, "EC2::NetworkInterface", properties);
        template.export(&Exports::Etcd.prefix(cluster), &format!("Member{member}Address"), address(member));

        // Each member depends on the previous one, so that an update replaces one member at a time.
        let mut depends_on =
            Vec::from_iter(member.checked_sub(1).map(|previous| format!("Member{previous}")));
        if !member_subnet.is_private {
            template.add(&public, "EC2::EIP", json!({"Domain": "vpc"}));
            template.add(
                &association,
                "EC2::EIPAssociation",
                json!({
                    "AllocationId": attribute(&public, "AllocationId"),
                    "NetworkInterfaceId": reference(&interface),
                }),
            );
            depends_on.push(association);
        }
        let boot = boot::member(
            cluster,
            member,
            reference(&volume),
            etcd.members().map(|(member, _)| address(member)).collect(),
        );
        let attachment = json!({
            "DeviceIndex": 0,
            "NetworkInterfaceId": reference(&interface),
            "DeleteOnTermination": false,
        });
        let link = ("NetworkInterfaces", json!([attachment]));
        let group = Group {
            machines: &etcd.machines,
            boot: &boot,
            link,
            sizes: [1, 1, 0],
            properties: json!({"AvailabilityZones": [member_subnet.zone]}),
        };
        let group = add_group(&mut template, cluster, group);
        if !depends_on.is_empty() {
            group["DependsOn"] = json!(depends_on);
        }
        boots.push(boot);
    }
    template
}
