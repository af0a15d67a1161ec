//! `pleach_network_policy`: what it keeps of hashicorp/kubernetes, and that provider's 14 faults.

use pleach_core::kind::NETWORK_POLICIES;

use crate::support::tenancy::network_policy;
use crate::support::terraform::*;
use crate::support::*;

const PEER: &str = r#"pod_selector { match_labels = { a = "b" } }"#;

fn space() -> Space {
    Space::alone(PROGRAMS[0], &shared())
}

fn stored(space: &Space, name: &str) -> Value {
    shared().get(&NETWORK_POLICIES, &space.home, name)
}

fn edit(space: &Space, patch: Value) {
    shared().patch(&NETWORK_POLICIES, &space.home, "p", patch).unwrap();
}

/// Applies each spec as a separate policy, and asserts the stored value at its JSON pointer.
#[track_caller]
fn stores(space: &Space, cases: &[(&str, &str, Value)]) -> String {
    let printed = space
        .with(&String::from_iter(
            cases.iter().enumerate().map(|(at, case)| hcl_policy(&format!("p{at}"), "", case.0)),
        ))
        .apply(&[]);
    for (at, (spec, pointer, expected)) in cases.iter().enumerate() {
        assert_eq!(
            stored(space, &format!("p{at}"))["spec"].pointer(pointer).unwrap_or(&Value::Null),
            expected,
            "{spec}"
        );
    }
    printed
}

/// Asserts that each spec fails at plan, with an error on its attribute.
#[track_caller]
fn refuses(cases: &[(&str, &str)]) {
    let space = space();
    space.with(&String::from_iter(
        cases.iter().enumerate().map(|(at, case)| hcl_policy(&format!("p{at}"), "", case.0)),
    ));
    let ran = space.plan();
    for (at, (spec, path)) in cases.iter().enumerate() {
        let expected = format!("Error: Invalid spec[0].{path} with pleach_network_policy.p{at},");
        assert!(ran.code == Some(1) && ran.stderr.contains(&expected), "{spec}: {ran:?}");
    }
}

#[test]
fn an_empty_rule_allows_all_after_one_apply_and_a_listed_type_with_none_denies() {
    let both = r#"policy_types = ["Ingress", "Egress"]"#;
    let all = json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]});
    stores(
        &space(),
        &[
            (&format!("{both}; egress {{}}"), "/egress", json!([{}])),
            (&format!("{both}; ingress {{}}"), "/ingress", json!([{}])),
            (both, "", all),
        ],
    );
}

#[test]
fn an_empty_selector_is_sent_and_an_absent_one_is_not() {
    stores(
        &space(),
        &[
            ("pod_selector { match_labels = {} }", "/podSelector", json!({})),
            (
                "ingress { from { namespace_selector {} } }",
                "/ingress/0/from",
                json!([{"namespaceSelector": {}}]),
            ),
            (
                "ingress { from { pod_selector { match_labels = {} } } }",
                "/ingress/0/from",
                json!([{"podSelector": {}}]),
            ),
        ],
    );
}

#[test]
fn selectors_in_one_peer_are_anded_and_in_two_ored() {
    let pods = json!({"matchLabels": {"a": "b"}});
    stores(
        &space(),
        &[
            (
                &format!("ingress {{ from {{ namespace_selector {{}}; {PEER} }} }}"),
                "/ingress/0/from",
                json!([{"namespaceSelector": {}, "podSelector": pods}]),
            ),
            (
                &format!("ingress {{ from {{ namespace_selector {{}} }}; from {{ {PEER} }} }}"),
                "/ingress/0/from",
                json!([{"namespaceSelector": {}}, {"podSelector": pods}]),
            ),
        ],
    );
}

#[test]
fn ports_ranges_and_exceptions_are_stored_as_written_and_changed_exactly() {
    let space = space();
    let block = r#"to { ip_block { cidr = "10.0.0.0/8"; except = ["10.1.0.0/16"] } }"#;
    let to = json!([{"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}}]);
    let http = json!({"port": "http", "protocol": "TCP"});
    let first = format!(
        r#"egress {{ {block}; ports {{ port = "http" }}
            ports {{ port = 80; end_port = 90; protocol = "UDP" }} }}
            egress {{ to {{ {PEER} }} }}"#
    );
    stores(
        &space,
        &[(
            &first,
            "/egress/0",
            json!({"to": to, "ports": [http, {"port": 80, "endPort": 90, "protocol": "UDP"}]}),
        )],
    );
    let uid = stored(&space, "p0")["metadata"]["uid"].clone();
    let second = format!(r#"egress {{ {block}; ports {{ port = "http" }}; ports {{ port = 80 }} }}"#);
    stores(
        &space,
        &[(&second, "/egress", json!([{"to": to, "ports": [http, {"port": 80, "protocol": "TCP"}]}]))],
    );
    assert_eq!(stored(&space, "p0")["metadata"]["uid"], uid);
}

#[test]
fn an_edit_outside_is_undone_and_a_deletion_too() {
    let space = space();
    space.with(&hcl_policy("p", r#"labels = { a = "b" }"#, "")).apply(&[]);
    let before = stored(&space, "p");
    edit(&space, json!({"metadata": {"labels": {"a": null}}, "spec": {"ingress": [{}]}}));
    space.apply(&["0 added, 1 changed"]);
    assert_eq!(
        ["/spec", "/metadata/labels"].map(|pointer| stored(&space, "p").pointer(pointer).cloned()),
        ["/spec", "/metadata/labels"].map(|pointer| before.pointer(pointer).cloned())
    );
    shared().delete(&NETWORK_POLICIES, &space.home, "p").unwrap();
    space.apply(&["1 added"]);
}

#[test]
fn a_name_that_is_taken_is_not_adopted_and_an_import_plans_no_change() {
    for program in PROGRAMS {
        let api = shared();
        let space = Space::alone(program, &shared());
        let spec = json!({
            "podSelector": {},
            "policyTypes": ["Egress", "Ingress"],
            "egress": [{"ports": [{"port": 80}]}],
        });
        api.make([network_policy(&space.home, "p", spec).labelled("ours", "a").labelled("theirs", "b")]);
        let before = stored(&space, "p");
        let spec = "egress { ports { port = 80 } }";
        let hcl = hcl_policy("p", r#"labels = { ours = "a" }"#, spec);
        space.with(&hcl).try_apply().ends(1, &["already exists; import it"]);
        space.run("import pleach_network_policy.p p").ends(1, &["NAMESPACE/NAME"]);
        space.run("import pleach_network_policy.p HOME/absent").ends(1, &["no such object"]);
        space.run("import pleach_network_policy.p HOME/p").ok();
        space.plan().ends(0, &["No changes.", "theirs came with the import"]);

        space.forget();
        let import = r#"import { to = pleach_network_policy.p; id = "HOME/p" }"#;
        space
            .with(import)
            .run("plan -generate-config-out=generated.tf")
            .ends(0, &["1 to import, 0 to add, 0 to change"]);
        let generated = space.workspace.root.join("generated.tf");
        assert_has(&std::fs::read_to_string(&generated).unwrap(), &["end_port = 0"]);
        std::fs::remove_file(generated).unwrap();
        assert_eq!(stored(&space, "p"), before);

        space.with(&format!("{hcl}{import}")).apply(&["1 imported, 0 added, 0 changed"]);
        space.with(&hcl_policy("p", r#"labels = { ours = "c" }"#, spec)).apply(&["1 changed"]);
        space.with(&hcl_policy("p", "", spec)).apply(&["1 changed"]);
        assert_eq!(stored(&space, "p")["metadata"]["labels"], json!({"theirs": "b"}));
    }
}

#[test]
fn fault_1_a_null_label_is_refused() {
    refuses(&[
        ("pod_selector { match_labels = { team = null } }", r#"pod_selector[0].match_labels["team"]"#),
        (
            r#"pod_selector { match_expressions { key = "a"; operator = "NotIn"; values = [null] } }"#,
            "pod_selector[0].match_expressions[0].values",
        ),
    ]);
}

#[test]
fn fault_2_an_empty_expression_is_refused() {
    let spec =
        r#"pod_selector { match_expressions {}; match_expressions { key = "a"; operator = "Exists" } }"#;
    space().with(&hcl_policy("p", "", spec)).plan().ends(1, &["\"key\" is required"]);
    refuses(&[(
        "pod_selector { match_expressions { key = \"\"; operator = \"\" } }",
        "pod_selector[0].match_expressions[0].key",
    )]);
}

#[test]
fn fault_3_a_rule_that_turns_out_to_have_no_peers_is_warned_of_at_apply() {
    for program in PROGRAMS {
        let space = Space::alone(program, &shared());
        let rule = r#"ingress { dynamic "from" {
            for_each = compact([terraform_data.late.output])
            content { ip_block { cidr = from.value } }
        } }"#;
        space.with(&format!(
            r#"resource "terraform_data" "late" {{ input = "" }};{}"#,
            hcl_policy("p", "", rule)
        ));
        assert!(!space.run("plan -out=saved").ok().contains("no peers"));
        space
            .run("apply saved")
            .ends(0, &["Warning: A rule with no peers", "spec[0].ingress[0]: it has no `from`"]);
    }
}

#[test]
fn fault_4_an_empty_port_is_refused_and_an_empty_block_warned_of() {
    refuses(&[(r#"ingress { ports { port = "" } }"#, "ingress[0].ports[0].port")]);
    space()
        .with(&hcl_policy("p", "", "ingress { ports {} }"))
        .plan()
        .ends(2, &["A ports block with no port"]);
}

#[test]
fn fault_5_policy_types_follow_the_rules_at_every_plan() {
    let space = space();
    stores(&space, &[("", "/policyTypes", json!(["Ingress"]))]);
    stores(&space, &[("egress {}", "/policyTypes", json!(["Ingress", "Egress"]))]);
    assert_has(&stores(&space, &[("", "/policyTypes", json!(["Ingress"]))]), &["Egress is opened"]);
    space
        .with(&hcl_policy("p0", "", r#"policy_types = ["Ingress"]; egress {}"#))
        .plan()
        .ends(2, &["policy_types lacks Egress, so these rules do nothing"]);
}

#[test]
fn fault_6_host_bits_are_warned_of_and_no_number_wraps() {
    let hcl = hcl_policy("p", "", r#"ingress { from { ip_block { cidr = "10.1.2.3/8" } } }"#);
    space().with(&hcl).apply(&["10.1.2.3/8 means all of 10.0.0.0/8", "The API server warns"]);
    let each = ["4294967386", "1e30", "90.5", "-1", "79"]
        .map(|end_port| format!("ingress {{ ports {{ port = 80; end_port = {end_port} }} }}"));
    refuses(&each.each_ref().map(|rule| (rule.as_str(), "ingress[0].ports[0].end_port")));
}

#[test]
fn fault_7_no_namespace_is_the_default_one() {
    let space = space();
    space.with(
        r#"resource "pleach_network_policy" "p" {
            metadata { generate_name = "HOME-" }
            spec { pod_selector { match_labels = { a = "HOME" } } }
        }"#,
    );
    space.apply(&["namespace = \"default\"", &format!("[id=default/{}-", space.home)]);
    space.run("destroy -auto-approve").ends(0, &["1 destroyed"]);
}

#[test]
fn fault_8_an_unknown_value_that_turns_out_the_same_is_consistent() {
    for program in PROGRAMS {
        let space = Space::alone(program, &shared());
        let spec = "ingress { from { namespace_selector {} }; \
            from { ip_block { cidr = terraform_data.range.output } } }";
        space
            .with(&format!(
                r#"resource "terraform_data" "range" {{ input = "10.0.0.0/8" }};{}"#,
                hcl_policy("p", "", spec)
            ))
            .apply(&[]);
        space.run("apply -auto-approve -replace=terraform_data.range").ends(0, &["1 to change"]);
        space.plan().ends(0, &[]);
    }
}

#[test]
fn fault_9_others_keys_are_no_drift_and_stay() {
    let space = space();
    space.with(&hcl_policy("p", "", "")).apply(&[]);
    edit(&space, json!({"metadata": {"labels": {"theirs": "a"}, "annotations": {"example.com/note": "b"}}}));
    space.plan().ends(0, &[]);
    let keys = || ["labels", "annotations"].map(|field| stored(&space, "p")["metadata"][field].clone());
    space
        .with(&hcl_policy("p", r#"labels = { ours = "c", unset = null }; annotations = { ours = "d" }"#, ""))
        .apply(&[]);
    assert_eq!(keys(), [json!({"theirs": "a", "ours": "c"}), json!({"example.com/note": "b", "ours": "d"})]);
    space.with(&hcl_policy("p", "", "")).apply(&[]);
    assert_eq!(keys(), [json!({"theirs": "a"}), json!({"example.com/note": "b"})]);
}

#[test]
fn fault_10_a_rule_added_between_plan_and_apply_does_not_survive() {
    let space = space();
    space.with(&hcl_policy("p", "", r#"policy_types = ["Egress"]"#)).apply(&[]);
    space
        .with(&hcl_policy("p", "", &format!(r#"{PEER}; policy_types = ["Egress"]"#)))
        .run("plan -out=saved")
        .ok();
    edit(&space, json!({"spec": {"egress": [{}]}}));
    space.run("apply saved").ok();
    assert_eq!(
        stored(&space, "p")["spec"],
        json!({"podSelector": {"matchLabels": {"a": "b"}}, "policyTypes": ["Egress"]})
    );
}

#[test]
fn fault_11_what_a_server_would_refuse_is_refused_at_plan() {
    refuses(&[
        ("ingress { from {} }", "ingress[0].from[0]"),
        (r#"egress { to { ip_block { cidr = "10.0.0.0/8" }; pod_selector {} } }"#, "egress[0].to[0]"),
        (r#"ingress { ports { protocol = "tcp" } }"#, "ingress[0].ports[0].protocol"),
        (r#"policy_types = ["ingress"]"#, "policy_types[0]"),
        (r#"policy_types = [""]"#, "policy_types[0]"),
        ("policy_types = []", "policy_types"),
        ("ingress { ports { port = 0 } }", "ingress[0].ports[0].port"),
        (r#"ingress { ports { port = "80-90" } }"#, "ingress[0].ports[0].port"),
        (r#"ingress { ports { port = "http"; end_port = 90 } }"#, "ingress[0].ports[0].end_port"),
        ("ingress { ports { end_port = 90 } }", "ingress[0].ports[0].end_port"),
        (r#"ingress { from { ip_block { cidr = "10.0.0.1" } } }"#, "ingress[0].from[0].ip_block[0].cidr"),
        (
            r#"ingress { from { ip_block { cidr = "10.0.0.0/8"; except = ["11.0.0.0/16"] } } }"#,
            "ingress[0].from[0].ip_block[0].except[0]",
        ),
        (
            r#"pod_selector { match_expressions { key = "a"; operator = "In" } }"#,
            "pod_selector[0].match_expressions[0].values",
        ),
        (r#"pod_selector { match_labels = { a = "b c" } }"#, r#"pod_selector[0].match_labels["a"]"#),
    ]);
    space()
        .with(&hcl_policy("p", "", "ingress { from { ip_block {} } }"))
        .plan()
        .ends(1, &["\"cidr\" is required"]);
}

#[test]
fn fault_12_other_spellings_settle() {
    stores(
        &space(),
        &[(
            r#"ingress { ports { port = "080"; protocol = "" } }"#,
            "/ingress/0/ports",
            json!([{"port": 80, "protocol": "TCP"}]),
        )],
    );
}

#[test]
fn fault_13_several_ranges_become_several_peers() {
    let spec = r#"egress { to { ip_block { cidr = "10.0.0.0/8" }; ip_block { cidr = "fd00::/8" } } }"#;
    stores(
        &space(),
        &[(
            spec,
            "/egress/0/to",
            json!([{"ipBlock": {"cidr": "10.0.0.0/8"}}, {"ipBlock": {"cidr": "fd00::/8"}}]),
        )],
    );
}

#[test]
fn whole_blocks_may_be_unknown_and_are_checked_at_apply() {
    for program in PROGRAMS {
        let space = Space::alone(program, &shared());
        let each = |name: &str, content: &str| {
            format!(
                r#"dynamic "{name}" {{ for_each = terraform_data.late.output; content {{ {content} }} }};"#
            )
        };
        let hcl = |value: &str| {
            let whole =
                each("metadata", r#"name = "whole"; namespace = "HOME""#) + &each("spec", "pod_selector {}");
            let labels = "pod_selector { match_labels = { a = terraform_data.late.output[0] } };".to_owned()
                + &each("egress", "");
            let policy = hcl_policy("p", "labels = { a = terraform_data.late.id }", &labels);
            format!(
                r#"resource "terraform_data" "late" {{ input = tolist([{value}]) }}
            {policy} resource "pleach_network_policy" "whole" {{ {whole} }}"#
            )
        };
        space.with(&hcl("tostring(null)")).run("plan -out=saved").ok();
        space.run("apply saved").ends(1, &["the selector would match more"]);
        assert!(stored(&space, "p").is_null());
        space.with(&hcl("\"b\"")).apply(&[]);
        assert_eq!(stored(&space, "p")["spec"]["policyTypes"], json!(["Ingress", "Egress"]));
    }
}

#[test]
fn lints_are_warnings_that_an_annotation_silences() {
    let spec = r#"egress { to { ip_block { cidr = "0.0.0.0/0" } }; ports { port = 80 } }"#;
    let space = space();
    space
        .with(&hcl_policy("p", "", spec))
        .plan()
        .ends(2, &["169.254.169.254", "blocks all ingress too", "DNS is not let through"]);
    let silenced =
        r#"annotations = { "pleach.dev/lint-ignore" = "open-metadata, egress-blocks-ingress, dns-blocked" }"#;
    assert!(!space.with(&hcl_policy("p", silenced, spec)).plan().ends(2, &[]).contains("Warning"));
}
