use std::collections::BTreeSet;

use pleach_stacks::changes::to_text;
use pleach_stacks::plan::{Plan, plan};
use pleach_stacks::tree::{ROOT, Stack, Tree};
use serde_json::{Value, json};

use super::*;

const LEAVE: &str = "Etcd0EBS";

fn deployed(text: &str) -> Tree {
    let release = load(text).rendered.release;
    Tree::from_texts(|id| Ok(if id == ROOT { &release.root } else { &release.children[id] }.to_string()))
}

fn legacy() -> Tree {
    Tree::from_texts(|id| {
        Ok(if id == ROOT {
            include_str!("../cases/legacy-root.json")
        } else {
            include_str!("../cases/legacy-control-plane.json")
        }
        .into())
    })
}

/// Returns `tree` with `value` set at a path such as `Etcd/Resources/A`, or `/Metadata` for the root.
fn with(mut tree: Tree, path: &str, value: Value) -> Tree {
    let (stack, rest) = path.split_once('/').unwrap();
    *rest.split('/').fold(&mut tree.stacks.get_mut(stack).unwrap().template, |node, key| &mut node[key]) =
        value;
    tree
}

fn planned(text: &str, tree: &Tree, leave: &str) -> Plan {
    plan(&load(text), tree, &Vec::from_iter(leave.split_whitespace().map(String::from)), &BTreeSet::new())
}

/// Returns the reasons and hints of a refusal, or an empty string if the update is accepted.
fn refusal(text: &str, tree: &Tree, leave: &str) -> String {
    planned(text, tree, leave)
        .outcome
        .err()
        .map(|refusal| [refusal.reasons, refusal.hints].concat().join("\n"))
        .unwrap_or_default()
}

#[test]
fn the_migration_needs_its_volume_named_and_then_retains_it_first() {
    for leave in ["", "etcd0ebs", "VPC Etcd0EIP"] {
        assert_has(
            &refusal(MIGRATION, &legacy(), leave),
            &["Controlplane/Etcd0EBS", "--leave-behind Etcd0EBS"],
        );
    }
    let updates = planned(MIGRATION, &legacy(), LEAVE).outcome.ok().unwrap();
    let retained = ["DeletionPolicy", "UpdateReplacePolicy"].iter().fold(legacy(), |tree, policy| {
        with(tree, &format!("Controlplane/Resources/Etcd0EBS/{policy}"), json!("Retain"))
    });
    let first = updates.first.unwrap();
    assert_eq!(
        (&first.children["Controlplane"], first.root["Resources"].as_object().unwrap().len()),
        (retained.template("Controlplane"), 1)
    );
    assert_has(
        first.root["Resources"]["Controlplane"]["Properties"]["TemplateURL"].as_str().unwrap(),
        &["/clusters/legacy/stacks/Controlplane/"],
    );
    assert!(planned(MIGRATION, &retained, LEAVE).outcome.ok().unwrap().first.is_none());
    assert_has(&refusal(MIGRATION, &retained, ""), &["--leave-behind Etcd0EBS"]);

    let gone = legacy()
        .resources()
        .filter(|resource| {
            resource.stack != ROOT
                && updates.last.children["Controlplane"]["Resources"][resource.id].is_null()
        })
        .map(|resource| resource.id.to_owned())
        .collect::<Vec<_>>();
    assert_eq!(gone, ["Etcd0EBS", "Etcd0EIP"]);
}

#[test]
fn each_edit_of_the_migration_is_refused_whatever_is_left_behind() {
    let overrides =
        "cloudformation:\n  stackNameOverrides:\n    network: control-plane\n    controlPlane: masters";
    let leave = "Etcd0EBS VPC PublicA PrivateA Controlplane";
    for (text, fragments) in [
        (edited(MIGRATION, overrides, ""), &["Controlplane/VPC", overrides][..]),
        (
            edited(MIGRATION, "network: control-plane", "network: ControlPlane"),
            &["its stack is removed", overrides],
        ),
        (MIGRATION.replace("private-a", "privatea"), &["Controlplane/PrivateA", "`name: private-a`"]),
        (
            edited(MIGRATION, "10.0.0.0/16", "10.0.0.0/17"),
            &["CidrBlock changes from 10.0.0.0/16 to 10.0.0.0/17"],
        ),
        (MIGRATION.replace("us-west-2a", "us-west-2b"), &["PublicA", "PrivateA", "AvailabilityZone changes"]),
        (edited(MIGRATION, "10.0.1.0/24", "10.0.2.0/24"), &["PrivateA", "CidrBlock changes"]),
        (
            edited(
                MIGRATION,
                "vpcCIDR: 10.0.0.0/16",
                "vpc: {id: vpc-01234567}\ninternetGateway: {id: igw-01234567}",
            ),
            &["VPC (AWS::EC2::VPC) would be lost", "VpcId changes from <Controlplane/VPC>"],
        ),
    ] {
        assert_has(&refusal(&text, &legacy(), leave), fragments);
    }
    let collision =
        pleach_stacks::load("c.yaml", &edited(MIGRATION, "    controlPlane: masters\n", "")).err().unwrap();
    assert_has(&collision[0].to_string(), &["logical ID Controlplane, which collides"]);
}

#[test]
fn what_a_cluster_cannot_change_is_refused_and_the_rest_is_listed() {
    let tree = deployed(MULTI_AZ);
    assert!(planned(MULTI_AZ, &tree, "").changes.is_empty());
    for (old, new, fragment) in [
        ("count: 3", "count: 5", "etcd.count would change from 3 to 5"),
        ("count: 3", "count: 1", "etcd.count would change from 3 to 1"),
        ("10.64.0.0/14", "10.68.0.0/14", "podCIDR would change"),
        ("10.96.0.0/20", "10.96.0.0/19", "serviceCIDR would change"),
        ("v1.34.3", "v1.33.3", "minor version"),
        ("size: 50", "size: 49", "Size changes from 50 to 49"),
        ("encrypted: true", "encrypted: false", "Encrypted changes from true to none"),
        ("key/00000000", "key/10000000", "KmsKeyId changes"),
        (
            "true}\n  subnets: [{name: private-a}, {name: private-b}",
            "true}\n  subnets: [{name: private-b}, {name: private-a}",
            "AvailabilityZone changes",
        ),
        (
            "true}\n  subnets: [{name: private-a}",
            "true}\n  subnets: [{name: public-a}",
            "SubnetId changes from <Network/PrivateA> to <Network/PublicA>",
        ),
        (
            "keyName: operator",
            "cloudformation: {stackNameOverrides: {etcd: other}}",
            "remove cloudformation.stackNameOverrides",
        ),
    ] {
        assert_has(
            &refusal(
                &edited(MULTI_AZ, old, new),
                &tree,
                "Member0Volume Member1Volume Member2Volume Member0Interface",
            ),
            &[fragment],
        );
    }
    let first =
        "  - {name: first, availabilityZone: us-west-2a, instanceCIDR: 10.40.9.0/24}\n  - {name: public-a, ";
    for (old, new, fragment) in [
        (
            "size: 50, type: gp2",
            "size: 60, type: gp3, iops: 4000",
            "~ change  Member0Volume (AWS::EC2::Volume): Iops, Size, VolumeType",
        ),
        ("c6i.2xlarge", "c6i.large", "its machines are replaced"),
        ("name: batch-jobs", "name: night", "- remove  Batchjobs"),
        ("team: platform", "team: other", "Etcd (AWS::CloudFormation::Stack): Tags"),
        ("  - {name: public-a, ", first, "! replace NatGatewayPrivateA (AWS::EC2::NatGateway): SubnetId"),
        ("  - {name: public-a, ", first, "the NAT gateway Network/NatGatewayPrivateA is replaced"),
        (
            "keyName: operator",
            "cloudformation: {stackNameOverrides: {controlPlane: other}}",
            "cannot move from Controlplane",
        ),
    ] {
        let plan = planned(&edited(MULTI_AZ, old, new), &tree, "");
        assert!(plan.outcome.is_ok(), "{new}");
        assert_has(&(to_text(&plan.changes) + &plan.warnings.concat()), &[fragment]);
    }
}

#[test]
fn spellings_of_one_value_are_equal_and_what_cannot_be_resolved_is_refused() {
    let range = "Controlplane/Resources/VPC/Properties/CidrBlock";
    let base = with(
        legacy(),
        "Controlplane/Parameters",
        json!({
            "Range": {"Type": "String", "Default": "10.0.0.0/16"},
            "Hidden": {"Type": "String", "Default": "10.0.0.0/16", "NoEcho": true},
        }),
    );
    let base = with(
        base,
        "Controlplane/Outputs/Loop",
        json!({"Value": {"Fn::ImportValue": "loop"}, "Export": {"Name": "loop"}}),
    );
    for (value, fragment) in [
        (json!({"Ref": "Range"}), ""),
        (json!({"Fn::Join": [".", [10, 0, 0, "0/16"]]}), ""),
        (json!({"Fn::Sub": ["${A}.0.0/16", {"A": "10.0"}]}), ""),
        (json!({"Fn::Sub": "${!Range}"}), "changes from ${Range}"),
        (json!({"Fn::ImportValue": "another"}), "changes from <the export another>"),
        (json!({"Fn::ImportValue": "loop"}), "do not end"),
        (json!({"Ref": "Hidden"}), "cannot be resolved"),
        (json!({"Ref": "Absent"}), "cannot be resolved"),
        (json!({"Fn::If": ["A", "10.0.0.0/16", "10.0.0.0/16"]}), "cannot be resolved"),
        (json!("{{resolve:ssm:range}}"), "cannot be resolved"),
    ] {
        let found = refusal(MIGRATION, &with(base.clone(), range, value), LEAVE);
        assert!(found.contains(fragment) && found.is_empty() == fragment.is_empty(), "{fragment}: {found}");
    }
    let passed = with(
        with(base, range, json!({"Ref": "Range"})),
        "/Resources/Controlplane/Properties/Parameters/Range",
        json!("10.9.0.0/16"),
    );
    assert_has(&refusal(MIGRATION, &passed, LEAVE), &["changes from 10.9.0.0/16"]);
    assert_eq!(
        refusal(
            MULTI_AZ,
            &with(deployed(MULTI_AZ), "Etcd/Resources/Member0Volume/Properties/Size", json!("50")),
            ""
        ),
        ""
    );
}

#[test]
fn what_cannot_be_read_is_refused() {
    for child in [
        Err("denied"),
        Ok("Resources: {}"),
        Ok("{}"),
        Ok(r#"{"Transform": "A", "Resources": {}}"#),
        Ok(r#"{"Resources": {"Fn::ForEach::A": []}}"#),
        Ok(r#"{"Resources": {"A": {"Type": "AWS::CloudFormation::Stack"}}}"#),
    ] {
        let tree = Tree::from_texts(|id| {
            if id == ROOT {
                Ok(include_str!("../cases/legacy-root.json").into())
            } else {
                child.map(String::from).map_err(String::from)
            }
        });
        assert_has(&refusal(MIGRATION, &tree, LEAVE), &["cannot be read"]);
    }
    for (path, value, fragment) in [
        ("/Metadata", Value::Null, "lost its record"),
        ("/Metadata/pleach/format", json!(2), "a later release"),
        ("/Resources/Unlisted", json!({"Type": "AWS::CloudFormation::Stack"}), "not among its resources"),
        ("/Resources/Own", json!({"Type": "AWS::EC2::VPC"}), "root/Own"),
        (
            "Network/Resources/InternetGateway/Type",
            json!("AWS::EC2::Subnet"),
            "would become an AWS::EC2::InternetGateway",
        ),
        ("Etcd/Resources/Member0Volume/Properties/Unheard", json!(1), "Unheard changes"),
    ] {
        assert_has(&refusal(MINIMAL, &with(deployed(MINIMAL), path, value), ""), &[fragment]);
    }
}

#[test]
fn old_exports_stay_as_literals_until_unused_and_a_rule_that_exists_keeps_its_id() {
    let group = |role: &str| json!({"Ref": format!("SecurityGroup{role}")});
    let rule = json!({
        "GroupId": group("Etcd"),
        "SourceSecurityGroupId": group("Controller"),
        "IpProtocol": "tcp",
        "FromPort": "2379",
        "ToPort": "2379",
    });
    let mut tree = with(
        legacy(),
        "Controlplane/Resources/OldRule",
        json!({"Type": "AWS::EC2::SecurityGroupIngress", "Properties": rule}),
    );
    let child = tree.stacks.get_mut("Controlplane").unwrap();
    child.name = Some("old".into());
    child.outputs = child.template["Outputs"]
        .as_object()
        .unwrap()
        .keys()
        .map(|key| (key.clone(), format!("value of {key}")))
        .collect();
    let plan = plan(&load(MIGRATION), &tree, &[LEAVE.into()], &BTreeSet::from(["old-VPC".into()]));
    let network = &plan.outcome.ok().unwrap().last.children["Controlplane"];
    assert_eq!(
        network["Outputs"]["Etcd0EIP"],
        json!({"Value": "value of Etcd0EIP", "Export": {"Name": "old-Etcd0EIP"}})
    );
    assert_eq!((plan.kept.len(), &network["Outputs"]["VPC"]), (6, &Value::Null));
    assert!(
        network["Resources"]["OldRule"].is_object()
            && network["Resources"]["AllowControllerToEtcdClient"].is_null()
    );

    tree.stacks.get_mut("Controlplane").unwrap().outputs.remove("Etcd0EIP");
    assert_has(&refusal(MIGRATION, &tree, LEAVE), &["Controlplane/Etcd0EIP may be in use"]);
}

/// A model of the cluster file, which predicts the guard's verdict without rendering a template.
#[derive(Clone)]
struct Layout {
    names: [&'static str; 2],
    /// Each subnet's name, zone and third address byte.
    subnets: Vec<(&'static str, char, u8)>,
    etcd_subnet: usize,
    size: u32,
    workers: u32,
}

impl Layout {
    fn text(&self) -> String {
        let subnets = self.subnets.iter().map(|(name, zone, byte)| {
            json!({
                "name": name,
                "availabilityZone": format!("us-west-2{zone}"),
                "instanceCIDR": format!("10.0.{byte}.0/24"),
            })
        });
        let etcd = json!({
            "subnets": [{"name": self.subnets[self.etcd_subnet].0}],
            "dataVolume": {"size": self.size},
        });
        let rest = format!(
            "subnets: {}\netcd: {etcd}\ncloudformation: {{stackNameOverrides: {{network: {}, etcd: {}}}}}",
            Value::from_iter(subnets),
            self.names[0],
            self.names[1]
        );
        edited(MINIMAL, "availabilityZone: us-west-2a", &rest) + &format!("      count: {}\n", self.workers)
    }

    fn is_kept_by(&self, new: &Self) -> bool {
        let normalize = |subnet: &(&str, char, u8)| {
            (subnet.0.replace("a-b", "AB").replace("A-B", "AB"), subnet.1, subnet.2)
        };
        self.names.map(|name| name.replace('-', "")) == new.names.map(|name| name.replace('-', ""))
            && self
                .subnets
                .iter()
                .all(|old| new.subnets.iter().any(|subnet| normalize(subnet) == normalize(old)))
            && normalize(&self.subnets[self.etcd_subnet]) == normalize(&new.subnets[new.etcd_subnet])
            && new.size >= self.size
    }
}

#[test]
fn a_random_update_passes_exactly_when_it_keeps_the_network_and_the_data() {
    let old = Layout {
        names: ["net", "data"],
        subnets: vec![("a-b", 'a', 0), ("c", 'a', 1)],
        etcd_subnet: 0,
        size: 30,
        workers: 1,
    };
    let tree = deployed(&old.text());
    let mut passed = 0;
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut new = old.clone();
        for step in 0..random.u8(1..4) {
            let index = random.usize(..new.subnets.len());
            match random.u8(..10) {
                0 => new.names[0] = random.choice(["n-et", "nEt", "other"]).unwrap(),
                1 => new.names[1] = random.choice(["da-ta", "daTa"]).unwrap(),
                2 => {
                    for (name, ..) in &mut new.subnets {
                        if *name == "a-b" {
                            *name = random.choice(["A-B", "ab"]).unwrap();
                        }
                    }
                }
                3 => new.subnets[index].1 = 'b',
                4 => new.subnets[index].2 = 10 + step,
                5 => new.subnets.push((["x", "y", "z"][usize::from(step)], 'c', 20 + step)),
                6 => new.subnets.swap(0, index),
                7 => new.etcd_subnet = index,
                8 => new.size = random.u32(20..50),
                _ => new.workers = random.u32(..5),
            }
        }
        let found = refusal(&new.text(), &tree, "");
        assert_eq!(found.is_empty(), old.is_kept_by(&new), "seed {seed}: {found}\n{}", new.text());
        passed += usize::from(found.is_empty());
    }
    assert!((20..130).contains(&passed), "{passed}");
}

#[test]
fn the_stacks_of_format_1_can_be_updated() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let tree = Tree::from_texts(|id| {
        Ok(std::fs::read_to_string(folder.join(format!("{}.json", pleach_stacks::tree::title(id)))).unwrap())
    });
    assert_eq!((tree.stacks.len(), refusal(MIGRATION, &tree, "")), (5, String::new()));
}

#[test]
fn an_old_root_keeps_its_exports_and_each_child_is_sent_as_it_is_deployed() {
    let mut tree = with(legacy(), "/Outputs/Role", json!({"Value": "a", "Export": {"Name": "legacy-Role"}}));
    tree = with(
        tree,
        "/Resources/Pool",
        json!({"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": "stale"}}),
    );
    tree.insert("Pool", Ok(Stack { template: json!({"Resources": {}}), ..Stack::default() }));
    let updates = planned(MIGRATION, &tree, LEAVE).outcome.ok().unwrap();
    assert_eq!(updates.last.root["Outputs"], tree.template(ROOT)["Outputs"]);
    assert!(!updates.first.unwrap().root.to_string().contains("stale"));

    tree = with(tree, "/Resources/Controlplane/Properties/Parameters/Zone", json!("us-west-2a"));
    tree = with(tree, "Controlplane/Parameters/Zone/Type", json!("String"));
    tree = with(tree, "Controlplane/Resources/PrivateA/Properties/AvailabilityZone", json!({"Ref": "Zone"}));
    assert_eq!(refusal(MIGRATION, &tree, LEAVE), "");
    tree.stacks.get_mut("Controlplane").unwrap().parameters.insert("Zone".into(), "us-west-2b".into());
    assert_has(&refusal(MIGRATION, &tree, LEAVE), &["not what the root passes"]);
}
