use serde_json::{Value, json};

use super::*;

fn children(text: &str) -> std::collections::BTreeMap<String, Value> {
    load(text).rendered.release.children
}

fn properties<'a>(template: &'a Value, id: &str) -> &'a Value {
    &template["Resources"][id]["Properties"]
}

#[test]
fn the_cases_have_the_children_and_places_that_they_describe() {
    for (case, ids) in [
        (MINIMAL, "Controlplane Etcd Network Nodepool1"),
        (MULTI_AZ, "Batchjobs Controlplane Etcd Generalpurpose Network"),
        (MIGRATION, "Controlplane Etcd Masters Nodepool1"),
    ] {
        let release = load(case).rendered.release;
        assert_eq!(Vec::from_iter(release.children.into_keys()).join(" "), ids);
        assert!(!release.root.to_string().contains("GetAtt"));
    }
    let minimal = children(MINIMAL);
    let wide = children(MULTI_AZ);
    assert_eq!(properties(&minimal["Network"], "Subnet0")["CidrBlock"], "10.0.0.0/24");
    assert!(
        !minimal["Network"].to_string().contains("NatGateway")
            && !minimal["Network"].to_string().contains("CidrIp")
    );
    for (member, zone) in ["A", "B", "C"].into_iter().enumerate() {
        assert_eq!(
            properties(&wide["Network"], &format!("NatGatewayPrivate{zone}"))["SubnetId"],
            json!({"Ref": format!("Public{zone}")})
        );
        assert_eq!(
            properties(&wide["Etcd"], &format!("Member{member}Volume"))["AvailabilityZone"],
            format!("us-west-2{}", zone.to_lowercase())
        );
    }
    assert_eq!(
        [
            &wide["Etcd"]["Resources"]["Member2"]["DependsOn"],
            &minimal["Etcd"]["Resources"]["Member0"]["DependsOn"]
        ],
        [&json!(["Member1"]), &json!(["Member0EIPAssociation"])]
    );
}

#[test]
fn what_is_guarded_is_retained_and_each_role_reads_only_its_own_secrets() {
    let all = children(MULTI_AZ);
    let mut guarded = 0;
    for resource in all.values().flat_map(|template| template["Resources"].as_object().unwrap().values()) {
        if ["VPC", "Subnet", "Volume", "NetworkInterface"]
            .iter()
            .any(|kind| resource["Type"] == format!("AWS::EC2::{kind}"))
        {
            assert_eq!([&resource["DeletionPolicy"], &resource["UpdateReplacePolicy"]], ["Retain"; 2]);
            guarded += 1;
        } else if resource["Type"] == "AWS::EC2::LaunchTemplate" {
            assert_eq!(
                resource["Properties"]["LaunchTemplateData"]["MetadataOptions"],
                json!({"HttpTokens": "required", "HttpPutResponseHopLimit": 1})
            );
        }
    }
    assert_eq!(guarded, 13);
    for (stack, secrets) in [
        ("Etcd", "etcd-ca"),
        ("Batchjobs", "join"),
        ("Controlplane", "ca etcd-ca front-proxy-ca service-account join"),
    ] {
        let role = properties(&all[stack], "Role").to_string();
        assert_eq!(
            Vec::from_iter(
                role.split("secret:pleach/shared-prod/").skip(1).map(|rest| rest.split("-?").next().unwrap())
            )
            .join(" "),
            secrets
        );
    }
}

#[test]
fn an_edit_changes_only_its_own_child() {
    let before = children(MULTI_AZ);
    for (old, new, changed) in [
        ("c6i.2xlarge", "c6i.large", "Batchjobs"),
        ("value: batch", "value: night", "Batchjobs"),
        ("203.0.113.0/24", "198.51.100.0/24", "Controlplane"),
        ("keyName: operator", "keyName: operator\npleach: {image: example.com/pleach:1}", "Controlplane"),
        ("size: 50", "size: 60", "Etcd"),
        ("v1.34.3", "v1.34.4", "Batchjobs Controlplane Etcd Generalpurpose"),
    ] {
        let after = children(&edited(MULTI_AZ, old, new));
        assert_eq!(
            Vec::from_iter(before.keys().filter(|id| before[*id] != after[*id]).cloned()).join(" "),
            changed
        );
    }
}

#[test]
fn what_exists_is_used_and_not_made() {
    let text = edited(MIGRATION, "vpcCIDR: 10.0.0.0/16", "vpc: {idFromStackOutput: theirs-VPC}");
    let text = edited(
        &edited(&text, "instanceCIDR: 10.0.0.0/24", "id: subnet-01234567"),
        "private: true",
        "private: true, natGateway: {id: nat-01234567}",
    );
    let all = children(&text);
    let made = all["Controlplane"]["Resources"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|id| !id.starts_with("Allow") && !id.starts_with("Security"));
    assert_eq!(
        Vec::from_iter(made),
        ["PrivateA", "PrivateARouteTable", "PrivateARouteTableAssociation", "PrivateARouteToNatGateway"]
    );
    assert_eq!(
        properties(&all["Controlplane"], "PrivateA")["VpcId"],
        json!({"Fn::ImportValue": "theirs-VPC"})
    );
    assert_eq!(properties(&all["Etcd"], "Member0Interface")["SubnetId"], "subnet-01234567");
}

#[test]
fn users_text_is_a_plain_value_and_never_in_a_boot_file() {
    let odd = "${AWS::Region} $(id) \"'\\ # at boot";
    let loaded = load(&edited(
        &edited(MULTI_AZ, "operator", &json!(odd).to_string()),
        "platform",
        &json!(odd).to_string(),
    ));
    let release = &loaded.rendered.release;
    assert_has(&loaded.warnings[0].message, &["stackTags.team: IAM takes only"]);
    assert_eq!(pleach_stacks::store::bytes_of(&json!("é😀")), b"\"\\u00e9\\ud83d\\ude00\"\n");
    assert_eq!(properties(&release.root, "Etcd")["Tags"][0]["Value"], odd);
    assert_eq!(
        properties(&release.children["Etcd"], "Member0LaunchTemplate")["LaunchTemplateData"]["KeyName"],
        odd
    );
    assert!(loaded.rendered.boots.iter().all(|boot| !boot.cloud_config().contains("$(id)")
        && boot.files.values().all(|file| !file.contains("$(id)"))));
}

#[test]
fn every_rolling_update_keeps_fewer_machines_than_its_group_may_have() {
    let text = edited(MINIMAL, "- name: nodepool1", "- {name: none, count: 0}\n    - name: one");
    let release = load(&text).rendered.release;
    let resources = release.children.values().flat_map(|template| template["Resources"].as_object().unwrap());
    let mut sizes = Vec::new();
    for (_, group) in resources.filter(|(_, group)| group["Type"] == "AWS::AutoScaling::AutoScalingGroup") {
        let most: u64 = group["Properties"]["MaxSize"].as_str().unwrap().parse().unwrap();
        let kept = group["UpdatePolicy"]["AutoScalingRollingUpdate"]["MinInstancesInService"].as_u64();
        assert!(kept.map_or(most == 0, |kept| kept < most), "{group}");
        sizes.push(most);
    }
    assert!(sizes.contains(&0) && sizes.contains(&1));
}

#[test]
fn a_security_group_past_the_default_quota_is_warned_of() {
    let warnings = |ranges: usize| {
        let listed = Vec::from_iter((0..ranges).map(|number| format!("192.0.2.{number}/32"))).join(", ");
        let found = load(&format!("{MINIMAL}\nsshAccessAllowedSourceCIDRs: [{listed}]")).warnings;
        String::from_iter(found.iter().map(|warning| &*warning.message).filter(|text| text.contains("rules")))
    };
    // The controllers have 8 rules for other nodes, and one for each of the two load balancers.
    assert_eq!(warnings(50), "");
    assert_has(&warnings(51), &["SecurityGroupController would have 61 inbound rules"]);
    assert!(!warnings(51).contains("SecurityGroupWorker"));
}
