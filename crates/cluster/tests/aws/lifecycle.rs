//! Tests a cluster's lifecycle, as far as moto can simulate it.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::proxy::{Call, failure, result};
use crate::support::*;

#[test]
fn a_cluster_is_created_updated_guarded_and_destroyed() {
    let workdir = Workdir::on_moto("life", "multi-az");
    let zone = "<CreateHostedZoneRequest><Name>example.com</Name><CallerReference>life</CallerReference>\
         </CreateHostedZoneRequest>";
    workdir.edit(
        "Z0000000EXAMPLE",
        &elements(&workdir.proxy.call("route53", "POST /2013-04-01/hostedzone", zone), "Id")[0],
    );
    workdir.run_read_only("status", 1, &["there is no stack life"]);
    workdir.run_read_only("diff", 2, &["+ add     VPC", "0 changed"]);
    workdir.run_read_only("apply", 1, &["Create life in us-west-2?", "pass --yes"]);
    workdir.run(
        "apply --yes",
        0,
        &["CREATE_COMPLETE", "Batchjobs", "https://api.shared-prod.example.com is an alias of"],
    );
    assert_eq!(workdir.proxy.take_writes(), ["PUT", "CreateSecret", "CreateStack"]);
    let authority = || {
        workdir.proxy.secrets("GetSecretValue", json!({"SecretId": "pleach/life/ca"}))["SecretString"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let vpcs = workdir.vpcs("life");
    let first_authority = authority();
    assert_eq!(vpcs, [workdir.physical(&workdir.physical("life", "Network"), "VPC")]);
    workdir.run_read_only("apply", 0, &["No changes."]);

    workdir.edit("c6i.2xlarge", "c6i.4xlarge").run_read_only(
        "diff",
        2,
        &["Stack Batchjobs", "0 added, 1 changed"],
    );
    workdir.run("apply --force", 0, &["UPDATE_COMPLETE"]);
    assert_eq!(workdir.proxy.take_writes(), ["PUT", "UpdateStack"]);
    workdir.run_read_only("diff", 0, &["No changes."]);
    assert_has(
        &workdir.proxy.ask(
            "cloudformation",
            "GetTemplate",
            &[("StackName", &workdir.physical("life", "Batchjobs"))],
        ),
        &["c6i.4xlarge"],
    );

    workdir.edit("keyName: operator", "cloudformation: {stackNameOverrides: {network: netwrok}}");
    workdir.run_read_only(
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
    workdir.proxy.rule(importing("database"));
    workdir.run_read_only("destroy --yes", 3, &["the stack database imports life-network-PrivateA"]);
    workdir.proxy.rule(Call::pass);
    workdir.run_read_only("destroy", 1, &["pass --yes", "cannot tell what imports"]);
    workdir.proxy.rule(importing(""));
    workdir.run(
        "destroy --yes",
        0,
        &[
            &format!("Network/VPC ({})", vpcs[0]),
            "Etcd/Member2Volume (vol-",
            "the secret pleach/life/ca",
            "Destroyed life.",
        ],
    );
    workdir.run_read_only("destroy", 0, &["nothing to destroy"]);
    assert_eq!((workdir.vpcs("life"), authority()), (vpcs, first_authority));
}

#[test]
fn each_edit_of_the_migration_and_a_destroy_are_refused_with_nothing_written() {
    let workdir = Workdir::on_legacy("refused");
    let text = workdir.read("cluster.yaml");
    workdir.run_read_only("apply --yes", 3, &["Controlplane/Etcd0EBS (vol-"]);
    for (old, new, code) in [
        ("    network: control-plane\n    controlPlane: masters\n", "", 3),
        ("network: control-plane", "network: ControlPlane", 3),
        ("    controlPlane: masters\n", "", 1),
        ("private-a", "privatea", 3),
        ("10.0.0.0/16", "10.0.0.0/17", 3),
        ("us-west-2a", "us-west-2b", 3),
        ("10.0.1.0/24", "10.0.2.0/24", 3),
    ] {
        workdir.save(&text).edit(old, new).run_read_only(
            "apply --force --leave-behind Etcd0EBS",
            code,
            &[if code == 3 { "Refused" } else { "collides" }],
        );
    }
    workdir.save(&text).run_read_only("destroy --yes", 3, &["Controlplane/VPC (vpc-", "has no Retain"]);

    // Without the proxy's help, moto recreates the child stack in the first update.
    workdir.run("apply --yes --leave-behind Etcd0EBS", 1, &["no further one was made", ") is now vpc-"]);
    assert_eq!(workdir.proxy.take_writes(), ["PUT", "UpdateStack"]);
}

#[test]
fn a_stack_that_only_shares_the_name_is_left_alone_and_a_profile_outranks_the_environment() {
    let workdir = Workdir::on_moto("namesake", "minimal");
    let queue = json!({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}).to_string();
    workdir.proxy.ask(
        "cloudformation",
        "CreateStack",
        &[("StackName", "namesake"), ("TemplateBody", &queue)],
    );
    for verb in ["apply --yes", "destroy --yes"] {
        workdir.run_read_only(verb, 3, &["neither pleach nor kube-aws"]);
    }
    workdir.run("status --profile staging", 1, &["no AWS credentials"]);
    std::fs::create_dir(workdir.path(".aws")).unwrap();
    std::fs::write(
        workdir.path(".aws/credentials"),
        "[staging]\naws_access_key_id = other\naws_secret_access_key = dummy\n",
    )
    .unwrap();
    workdir.run("status --profile staging", 0, &["CREATE_COMPLETE"]);
    assert!(workdir.proxy.take().iter().all(|call| call.head.contains("Credential=other/")));
}

/// moto recreates a child stack when its URL changes. So this test intercepts updates of the root, and sends
/// the network template straight to the child, as AWS would.
#[test]
fn the_migration_makes_two_updates_in_order_and_keeps_the_vpc() {
    let workdir = Workdir::on_legacy("legacy");
    let child = workdir.physical("legacy", "Controlplane");
    let vpcs = workdir.vpcs("legacy");
    let sent = std::sync::Arc::new(Mutex::new(Vec::<(Value, String)>::new()));
    let served = crate::proxy::Proxy::start();
    let recorded = sent.clone();
    let child_id = child.clone();
    workdir.proxy.rule(move |call| {
        let fetch =
            |url: &str| served.call("s3", &format!("GET {}", url.split_once("amazonaws.com").unwrap().1), "");
        match (&*call.action, recorded.lock().unwrap()) {
            ("UpdateStack", mut sent) => {
                let root: Value = serde_json::from_str(&fetch(&call.field("TemplateURL"))).unwrap();
                let network =
                    fetch(root["Resources"]["Controlplane"]["Properties"]["TemplateURL"].as_str().unwrap());
                sent.push((root, network));
                // Interrupt the first attempt between its two updates.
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
    workdir.run(
        "apply --yes --leave-behind Etcd0EBS",
        1,
        &["Update 1 of 2", "Update 2 of 2", "ExpiredToken"],
    );
    assert_eq!(workdir.proxy.take_writes(), ["PUT", "UpdateStack", "PUT", "CreateSecret", "UpdateStack"]);
    assert!(!workdir.run("apply --yes --leave-behind Etcd0EBS --skip-wait", 0, &[]).contains("1 of 2"));

    let sent = sent.lock().unwrap();
    let [first, second] = [0, 1].map(|index| serde_json::from_str::<Value>(&sent[index].1).unwrap());
    assert_eq!((sent.len(), &sent[1]), (3, &sent[2]));
    assert_eq!(
        sent.iter().map(|(root, _)| root["Resources"].as_object().unwrap().len()).collect::<Vec<_>>(),
        [1, 4, 4]
    );
    assert_eq!(
        [&first["Resources"]["Etcd0EBS"]["DeletionPolicy"], &second["Resources"]["Etcd0EBS"]],
        [&json!("Retain"), &Value::Null]
    );
    assert_eq!(
        [&second["Outputs"]["Etcd0EIP"]["Value"], &second["Outputs"]["VPC"]],
        [&json!(workdir.physical(&child, "Etcd0EIP")), &Value::Null]
    );
    workdir.proxy.ask(
        "cloudformation",
        "UpdateStack",
        &[("StackName", &child), ("TemplateBody", &sent[1].1)],
    );
    assert_eq!((vpcs.len(), workdir.vpcs("legacy")), (1, vpcs));
}
