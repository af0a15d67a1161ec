//! `pleach net` on files.

use crate::common::net::{MARKUP, list_pod_named_with_markup, net, says, shop};
use crate::common::*;

#[test]
fn can_reach_gives_its_rules_its_remedy_and_its_exit_code() {
    let shop = &*shop();
    let allowed = [
        "allowed by NetworkPolicy payments/from-cart, ingress[0] at",
        "3-policies.yaml:38",
        "no NetworkPolicy isolates its egress",
    ];
    says(net("can-reach store/cart payments/checkout --port main", &[shop]), 0, &allowed);
    says(
        net("can-reach monitoring/node-exporter store/cart --port 80", &[shop]),
        3,
        &["depends on the network plugin", "own node"],
    );
    let question = "can-reach payments/ledger store/cache --port 6379";
    let blocked =
        says(net(question, &[shop]), 1, &["payments/stay-in", "store/closed (inherited from shop)"]);
    let remedy = saved(".yaml", blocked.split_once("This would allow it:\n").unwrap().1);
    says(net(question, &[shop, remedy.path()]), 0, &["allow-ledger-to-cache-6379"]);
    let opened = net(&format!("diff --merge --base {}", shop.display()), &[remedy.path()]);
    assert_eq!(
        says(opened, 1, &[]),
        "payments/ledger[StatefulSet] => store/cache[StatefulSet] : opened TCP 6379\n"
    );
    let closed =
        net(&format!("diff -o csv --base {} --base {}", shop.display(), remedy.path().display()), &[shop]);
    says(closed, 1, &["store/cache[StatefulSet],closed,TCP 6379,\n"]);
    assert_eq!(
        net(&format!("diff -o json --base {}", shop.display()), &[shop]).json(),
        json!({"changes": []})
    );

    let answer = net("can-reach 203.0.113.9 store/web --port 8080 --protocol tcp -o json", &[shop]).json();
    let rule = &answer["ingress"]["reasons"][0]["policies"][0];
    assert_eq!(
        json!([answer["outcome"], rule["name"], rule["rule"], rule["line"]]),
        json!(["allowed", "public", 0, 28])
    );
}

#[test]
fn a_list_is_filtered_and_shows_what_is_open_to_new_pods() {
    let list = |arguments: &str| net(&format!("list {arguments}"), &[&shop()]).ok();
    let expected = "\
monitoring/node-exporter[DaemonSet] => payments/ledger[StatefulSet] : depends on the plugin: All Connections
monitoring/prometheus[Deployment] => payments/ledger[StatefulSet] : TCP 9102
payments/checkout[Deployment] => payments/ledger[StatefulSet] : All Connections
payments/ledger[StatefulSet] => monitoring/node-exporter[DaemonSet] : depends on the plugin: All Connections
";
    assert_eq!(list("--workload payments/ledger"), expected);
    assert_eq!(list("--subtree shop"), list("-n store -n payments"));
    assert_ne!(list("--subtree shop"), list(""));
    assert_has(
        &list("--explain -n store"),
        &["0.0.0.0/0[External] => store/web[Deployment] : TCP 8080\n    egress, TCP 8080: no policy"],
    );
    assert_has(
        &list("--exposure -n payments"),
        &["(any pod in namespaces with kubernetes.io/metadata.name=store) => \
           payments/checkout[Deployment] : TCP 8443\n"],
    );
    let rows = serde_json::from_str::<Value>(&list("-o json")).unwrap()["connections"].take();
    assert_eq!([items(&rows).len(), list("-o csv").lines().count() - 1], [list("").lines().count(); 2]);
    let compat =
        "0.0.0.0-255.255.255.255[External] => monitoring/node-exporter[DaemonSet] : All Connections\n";
    assert!(list("--compat netpol-analyzer").starts_with(compat));
}

#[test]
fn lint_reports_as_text_json_and_sarif() {
    let lint = |format: &str| says(net(&format!("lint -o {format}"), &[&shop()]), 1, &[]);
    assert_has(
        &lint("txt"),
        &[
            "3-policies.yaml:38: NetworkPolicy payments/from-cart: spec.ingress[0].from[0]: this allows",
            "[split-peer]\n",
        ],
    );
    let [json, sarif] = ["json", "sarif"].map(|format| serde_json::from_str::<Value>(&lint(format)).unwrap());
    let checks = Vec::from_iter(items(&json["findings"]).iter().map(|finding| text(&finding["check"])));
    assert_eq!(checks, ["widens-inherited", "split-peer", "unmatched-selector", "dns-blocked"]);
    let run = &sarif["runs"][0];
    let first = &sarif["runs"][0]["results"][0];
    assert_eq!(
        run["tool"]["driver"]["rules"][first["ruleIndex"].as_u64().unwrap() as usize]["id"],
        first["ruleId"]
    );
    assert_eq!(
        json!([first["suppressions"], first["locations"][0]["physicalLocation"]["region"]]),
        json!([[{"kind": "inSource"}], {"startLine": 28}])
    );
    says(net("lint -n store", &[&shop()]), 0, &[]);
}

#[test]
fn bad_input_is_an_error_and_never_an_answer() {
    let shop = &*shop();
    let typo = saved(
        ".yaml",
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: p}\n\
         spec:\n  ingress:\n  - form: []\n",
    );
    let template = saved(".yaml", "kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n");
    for verb in ["list", "lint", "can-reach store/web store/cart --port 1"] {
        let fragments = [
            ".yaml:6: NetworkPolicy p: spec.ingress[0].form",
            "did you mean from?",
            ".yaml:3: this looks like an unrendered template",
        ];
        assert_eq!(says(net(verb, &[shop, typo.path(), template.path()]), 2, &fragments), "");
    }
    let table = [
        ("can-reach store/wbe store/cart --port 1", "did you mean store/web?"),
        ("can-reach store/web store/cart --port 0", "or main for TCP 8080"),
        ("can-reach store/web store/cart --port 1 --protocol icmp", "only for TCP, UDP and SCTP"),
        ("can-reach 1.1.1.1 8.8.8.8 --port 1", "two outside addresses"),
        ("can-reach 10.1.0.5 store/web --port 1 --pod-cidr 10.1.0.0/16", "name the workload"),
        ("diff --merge --base examples/shop -f -", "no object came through it"),
        ("list -n paymnets", "did you mean payments?"),
        ("list --exposure -o svg", "cannot be drawn"),
        ("list -f absent.yaml", "absent.yaml: No such file"),
    ];
    for (arguments, fragment) in &table {
        says(net(arguments, &[shop]), 2, &[fragment]);
    }
    says(net("list", &[&shop.join("3-policies.yaml")]), 2, &["no pods or workloads"]);
    let foreign =
        saved(".yaml", "{apiVersion: projectcalico.org/v3, kind: NetworkPolicy, metadata: {name: p}}");
    assert_has(
        &net("list", &[shop, foreign.path()]).stderr,
        &["NetworkPolicy p: a plugin's own policies are not modelled"],
    );
}

#[test]
fn names_stay_text_in_every_text_format() {
    let list = list_pod_named_with_markup;
    assert_has(
        &list("csv"),
        &["\n\"'=1+1/</script><img src=x onerror=alert(1)>\"\"|\\ &amp;[a](b)[Pod]\",0.0.0.0/0[External],"],
    );
    assert_has(
        &list("md"),
        &[r#"| =1+1/\</script\>\<img src=x onerror=alert(1)\>"\|\\ \&amp;\[a\](b)\[Pod\] |"#],
    );
    assert_has(
        &list("dot"),
        &[r#"  "=1+1/</script><img src=x onerror=alert(1)>\"|\\ &amp;amp;[a](b)[Pod]" -> "#],
    );
    assert_eq!(
        serde_json::from_str::<Value>(&list("json")).unwrap()["connections"][0]["to"],
        format!("=1+1/{MARKUP}[Pod]")
    );
}

#[test]
fn pipes_change_no_answer() {
    let shell = |line: &str| {
        Ran::of(std::process::Command::new("bash").args(["-c", line, PLEACH]).current_dir(xtask::root()))
    };
    let base = "<(for file in examples/shop/*; do echo ---; cat $file; done)";
    assert_eq!(
        shell(&format!("$0 net diff --merge --base {base} -f examples/shop/2-workloads.yaml")).ok(),
        ""
    );
    for (question, code) in
        [("lint", 1), ("can-reach store/cart payments/ledger --port 1", 1), ("list -f absent", 2)]
    {
        let unread = format!("exec 3> >(:); wait $!; $0 net {question} -f examples/shop >&3 2>&3");
        assert_eq!(shell(&unread).code, Some(code), "{question}");
    }
}
