//! Tests denials, slow operations and failures. moto produces none of them, so the proxy simulates them as
//! AWS documents them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use serde_json::json;

use crate::proxy::{Call, Reply, failure, result};
use crate::support::*;

fn in_state(call: &Call, status: &str) -> Reply {
    (200, call.pass().1.replace("CREATE_COMPLETE", status))
}

/// Returns a page of events. Each is given as second, logical ID, status and reason, newest first.
fn events(call: &Call, child: &str, all: &[(u8, &str, &str, &str)], next: &str) -> Reply {
    let members = all.iter().map(|(second, id, status, reason)| {
        let (kind, physical) = if *id == "Etcd" { ("CloudFormation::Stack", child) } else { ("Other", "") };
        format!(
            "<member><EventId>{second}</EventId><Timestamp>2099-01-01T00:00:0{second}Z</Timestamp>\
             <LogicalResourceId>{id}</LogicalResourceId>\
             <ResourceType>AWS::{kind}</ResourceType><PhysicalResourceId>{physical}</PhysicalResourceId>\
             <ResourceStatus>{status}</ResourceStatus>\
             <ResourceStatusReason>{reason}</ResourceStatusReason></member>"
        )
    });
    result(call, &format!("<StackEvents>{}</StackEvents>{next}", String::from_iter(members)))
}

fn created(name: &str) -> Workdir {
    let workdir = Workdir::on_moto(name, "minimal");
    workdir.run("apply --yes", 0, &["needs a DNS record of yours"]);
    workdir.edit("- name: nodepool1", "- {name: nodepool1, count: 2}");
    workdir
}

#[test]
fn the_first_real_failure_is_named_from_a_childs_second_page() {
    let workdir = created("failing");
    for (action, verb, end, status, shown) in [
        (
            "UpdateStack",
            "apply",
            "UPDATE_ROLLBACK_COMPLETE",
            "UPDATE_FAILED",
            "The first failure: Etcd/Member0: no capacity",
        ),
        (
            "DeleteStack",
            "destroy",
            "DELETE_FAILED",
            "DELETE_FAILED",
            "is blocked: Etcd/Member0: no capacity. Etcd/Late: it followed. Remove",
        ),
    ] {
        let child = workdir.physical("failing", "Etcd");
        let has_begun = AtomicBool::new(false);
        let polls = AtomicU32::new(0);
        workdir.proxy.rule(move |call| match (&*call.action, call.field("StackName") == child) {
            (called, _) if called == action => (has_begun.store(true, SeqCst), result(call, "")).1,
            ("ListImports", _) => result(call, ""),
            _ if !has_begun.load(SeqCst) => call.pass(),
            ("DescribeStacks", _) => {
                in_state(call, if polls.fetch_add(1, SeqCst) < 2 { "UPDATE_IN_PROGRESS" } else { end })
            }
            (_, false) => events(
                call,
                &child,
                &[(5, "Etcd", status, "Embedded stack a was not successfully updated")],
                "",
            ),
            _ if call.field("NextToken").is_empty() => {
                events(call, "", &[(4, "Late", status, "it followed")], "<NextToken>2</NextToken>")
            }
            _ => events(
                call,
                "",
                &[(3, "Member0", status, "no capacity"), (2, "Role", status, "Resource update cancelled")],
                "",
            ),
        });
        let printed = workdir.run(&format!("{verb} --yes"), 1, &[shown]);
        assert_eq!(printed.matches("2099-01-01").count(), 4, "{printed}");
    }
}

#[test]
fn an_update_under_way_is_awaited_and_doubt_stops_every_write() {
    let workdir = created("doubt");
    workdir.proxy.rule(|call| {
        if call.action == "DescribeStacks" { in_state(call, "UPDATE_IN_PROGRESS") } else { call.pass() }
    });
    workdir.run_read_only("diff", 1, &["is UPDATE_IN_PROGRESS"]);
    workdir.proxy.rule(|call| {
        if call.action == "DescribeStacks" { in_state(call, "ROLLBACK_COMPLETE") } else { call.pass() }
    });
    workdir.run_read_only("apply --yes", 1, &["run `pleach cluster destroy`"]);
    for (action, code) in [("DescribeStacks", 1), ("GetTemplate", 3), ("ListStackResources", 3)] {
        workdir.proxy.rule(move |call| {
            if [action, "ListImports"].contains(&&*call.action) {
                failure("AccessDenied", "no")
            } else {
                call.pass()
            }
        });
        workdir.run_read_only("apply --yes", code, &["AccessDenied"]);
        workdir.run_read_only("destroy --yes", code, &["AccessDenied"]);
    }

    let has_uploaded = AtomicBool::new(false);
    workdir.proxy.rule(move |call| match has_uploaded.fetch_or(call.action == "PUT", SeqCst) {
        true => (200, call.pass().1.replace("10.0.0.0/16", "10.9.0.0/16")),
        false => call.pass(),
    });
    workdir.run("apply --yes", 1, &["have changed since the diff"]);
    assert_eq!(workdir.proxy.take_writes(), ["PUT"]);

    let polls = AtomicU32::new(0);
    workdir.proxy.rule(move |call| {
        match (call.action == "DescribeStacks").then(|| polls.fetch_add(1, SeqCst)) {
            Some(0) => failure("Throttling", "Rate exceeded"),
            Some(1..3) => in_state(call, "UPDATE_IN_PROGRESS"),
            _ => call.pass(),
        }
    });
    workdir.run("apply --yes", 0, &["Waiting for that to end", "UPDATE_COMPLETE"]);

    workdir.edit("count: 2", "count: 3").edit("key/0", "key/1").run_read_only(
        "apply --yes",
        1,
        &["machines could not use"],
    );
    workdir.proxy.secrets(
        "DeleteSecret",
        json!({"SecretId": "pleach/doubt/etcd-ca", "ForceDeleteWithoutRecovery": true}),
    );
    workdir.edit("key/1", "key/0").run_read_only("apply --yes", 1, &["pleach/doubt/etcd-ca is gone"]);
}
