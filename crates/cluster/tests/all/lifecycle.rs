//! What moto can show of a cluster's life.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::proxy::{Call, failure, result};
use crate::support::*;

#[test]
fn a_cluster_is_created_updated_guarded_and_destroyed() {
    let desk = Desk::on_moto("life", "multi-az");
    let zone = "<CreateHostedZoneRequest><Name>example.com</Name><CallerReference>life</CallerReference></CreateHostedZoneRequest>";
    desk.edit(
        "Z0000000EXAMPLE",
        &elements(&desk.proxy.call("route53", "POST /2013-04-01/hostedzone", zone), "Id")[0],
    );
    desk.look("status", 1, &["there is no stack life"]);
    desk.look("diff", 2, &["+ add     VPC", "0 changed"]);
    desk.look("apply", 1, &["Create life in us-west-2?", "pass --yes"]);
    desk.run(
        "apply --yes",
        0,
        &["CREATE_COMPLETE", "Batchjobs", "https://api.shared-prod.example.com is an alias of"],
    );
    assert_eq!(desk.proxy.take_writes(), ["PUT", "CreateSecret", "CreateStack"]);
    let authority = || {
        desk.proxy.secrets("GetSecretValue", json!({"SecretId": "pleach/life/ca"}))["SecretString"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (vpcs, first_authority) = (desk.vpcs("life"), authority());
    assert_eq!(vpcs, [desk.physical(&desk.physical("life", "Network"), "VPC")]);
    desk.look("apply", 0, &["No changes."]);

    desk.edit("c6i.2xlarge", "c6i.4xlarge").look("diff", 2, &["Stack Batchjobs", "0 added, 1 changed"]);
    desk.run("apply --force", 0, &["UPDATE_COMPLETE"]);
    assert_eq!(desk.proxy.take_writes(), ["PUT", "UpdateStack"]);
    desk.look("diff", 0, &["No changes."]);
    assert_has(
        &desk.proxy.ask(
            "cloudformation",
            "GetTemplate",
            &[("StackName", &desk.physical("life", "Batchjobs"))],
        ),
        &["c6i.4xlarge"],
    );

    desk.edit("keyName: operator", "cloudformation: {stackNameOverrides: {network: netwrok}}");
    desk.look(
        "apply --force --leave-behind VPC",
        3,
        &[&format!("Network/VPC ({}) would be lost", vpcs[0]), "only a volume"],
    );

    // moto has no ListImports.
    let importing = |name: &'static str| {
        move |call: &Call| match &*call.action {
            "ListImports" if !name.is_empty() && call.field("ExportName") == "life-network-PrivateA" => {
                result(call, &format!("<Imports><member>{name}</member></Imports>"))
            }
            "ListImports" => failure("ValidationError", "Export 'a' is not imported by any stack."),
            _ => call.pass(),
        }
    };
    desk.proxy.rule(importing("database"));
    desk.look("destroy --yes", 3, &["the stack database imports life-network-PrivateA"]);
    desk.proxy.rule(Call::pass);
    desk.look("destroy", 1, &["pass --yes", "cannot tell what imports"]);
    desk.proxy.rule(importing(""));
    desk.run(
        "destroy --yes",
        0,
        &[
            &format!("Network/VPC ({})", vpcs[0]),
            "Etcd/Member2Volume (vol-",
            "the secret pleach/life/ca",
            "Destroyed life.",
        ],
    );
    desk.look("destroy", 0, &["nothing to destroy"]);
    assert_eq!((desk.vpcs("life"), authority()), (vpcs, first_authority));
}

#[test]
fn each_edit_of_the_migration_and_a_destroy_are_refused_with_nothing_written() {
    let desk = Desk::on_legacy("refused");
    let text = desk.read("cluster.yaml");
    desk.look("apply --yes", 3, &["Controlplane/Etcd0EBS (vol-"]);
    for (old, new, code) in [
        ("    network: control-plane\n    controlPlane: masters\n", "", 3),
        ("network: control-plane", "network: ControlPlane", 3),
        ("    controlPlane: masters\n", "", 1),
        ("private-a", "privatea", 3),
        ("10.0.0.0/16", "10.0.0.0/17", 3),
        ("us-west-2a", "us-west-2b", 3),
        ("10.0.1.0/24", "10.0.2.0/24", 3),
    ] {
        desk.save(&text).edit(old, new).look(
            "apply --force --leave-behind Etcd0EBS",
            code,
            &[if code == 3 { "Refused" } else { "collides" }],
        );
    }
    desk.save(&text).look("destroy --yes", 3, &["Controlplane/VPC (vpc-", "has no Retain"]);

    // Left to itself, moto makes the child anew in the first update.
    desk.run("apply --yes --leave-behind Etcd0EBS", 1, &["no further one was made", ") is now vpc-"]);
    assert_eq!(desk.proxy.take_writes(), ["PUT", "UpdateStack"]);
}

#[test]
fn a_stack_that_only_shares_the_name_is_left_alone_and_a_profile_outranks_the_environment() {
    let desk = Desk::on_moto("namesake", "minimal");
    let queue = json!({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}).to_string();
    desk.proxy.ask("cloudformation", "CreateStack", &[("StackName", "namesake"), ("TemplateBody", &queue)]);
    for verb in ["apply --yes", "destroy --yes"] {
        desk.look(verb, 3, &["neither pleach nor kube-aws"]);
    }
    desk.run("status --profile staging", 1, &["no AWS credentials"]);
    std::fs::create_dir(desk.at(".aws")).unwrap();
    std::fs::write(
        desk.at(".aws/credentials"),
        "[staging]\naws_access_key_id = other\naws_secret_access_key = dummy\n",
    )
    .unwrap();
    desk.run("status --profile staging", 0, &["CREATE_COMPLETE"]);
    assert!(desk.proxy.take().iter().all(|it| it.head.contains("Credential=other/")));
}

/// moto makes a child anew when its URL changes. So an update of the root is held back here, and its network template
/// goes straight to the child, as AWS would send it.
#[test]
fn the_migration_makes_two_updates_in_order_and_keeps_the_vpc() {
    let desk = Desk::on_legacy("legacy");
    let (child, vpcs) = (desk.physical("legacy", "Controlplane"), desk.vpcs("legacy"));
    let (sent, served) =
        (std::sync::Arc::new(Mutex::new(Vec::<(Value, String)>::new())), crate::proxy::Proxy::start());
    let (own, child_id) = (sent.clone(), child.clone());
    desk.proxy.rule(move |call| {
        let fetch =
            |url: &str| served.call("s3", &format!("GET {}", url.split_once("amazonaws.com").unwrap().1), "");
        match (&*call.action, own.lock().unwrap()) {
            ("UpdateStack", mut sent) => {
                let root: Value = serde_json::from_str(&fetch(&call.field("TemplateURL"))).unwrap();
                let network =
                    fetch(root["Resources"]["Controlplane"]["Properties"]["TemplateURL"].as_str().unwrap());
                sent.push((root, network));
                // The first try is cut off between its two updates.
                if sent.len() == 2 {
                    failure("ExpiredToken", "the token has expired")
                } else {
                    failure("ValidationError", "No updates are to be performed.")
                }
            }
            ("GetTemplate", sent) if call.field("StackName") == child_id && !sent.is_empty() => {
                result(call, &format!("<TemplateBody>{}</TemplateBody>", sent[0].1))
            }
            ("ListImports", _) if call.field("ExportName").ends_with("-Etcd0EIP") => {
                result(call, "<Imports><member>old-pool</member></Imports>")
            }
            ("ListImports", _) => failure("ValidationError", "Export 'a' is not imported by any stack."),
            _ => call.pass(),
        }
    });
    desk.run("apply --yes --leave-behind Etcd0EBS", 1, &["Update 1 of 2", "Update 2 of 2", "ExpiredToken"]);
    assert_eq!(desk.proxy.take_writes(), ["PUT", "UpdateStack", "PUT", "CreateSecret", "UpdateStack"]);
    assert!(!desk.run("apply --yes --leave-behind Etcd0EBS --skip-wait", 0, &[]).contains("1 of 2"));

    let sent = sent.lock().unwrap();
    let [first, second] = [0, 1].map(|at| serde_json::from_str::<Value>(&sent[at].1).unwrap());
    assert_eq!((sent.len(), &sent[1]), (3, &sent[2]));
    assert_eq!(
        sent.iter().map(|it| it.0["Resources"].as_object().unwrap().len()).collect::<Vec<_>>(),
        [1, 4, 4]
    );
    assert_eq!(
        [&first["Resources"]["Etcd0EBS"]["DeletionPolicy"], &second["Resources"]["Etcd0EBS"]],
        [&json!("Retain"), &Value::Null]
    );
    assert_eq!(
        [&second["Outputs"]["Etcd0EIP"]["Value"], &second["Outputs"]["VPC"]],
        [&json!(desk.physical(&child, "Etcd0EIP")), &Value::Null]
    );
    desk.proxy.ask("cloudformation", "UpdateStack", &[("StackName", &child), ("TemplateBody", &sent[1].1)]);
    assert_eq!((vpcs.len(), desk.vpcs("legacy")), (1, vpcs));
}
