//! `pleach net` on files, and its page in Chromium.

use std::path::{Path, PathBuf};

use crate::support::browser::Browser;
use crate::support::*;

fn shop() -> PathBuf {
    "examples/shop".into()
}

fn net(arguments: &str, files: &[&Path]) -> Ran {
    let files = files.iter().flat_map(|file| ["-f", file.to_str().unwrap()]);
    let mut command = std::process::Command::new(PLEACH);
    Ran::of(
        command
            .arg("net")
            .args(arguments.split_whitespace())
            .args(files)
            .env_clear()
            .current_dir(xtask::root()),
    )
}

#[track_caller]
fn says(ran: Ran, code: i32, fragments: &[&str]) -> String {
    assert_eq!(ran.code, Some(code), "{ran:?}");
    assert_has(if code == 2 { &ran.stderr } else { &ran.stdout }, fragments);
    ran.stdout
}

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
        &[
            "(any pod in namespaces with kubernetes.io/metadata.name=store) => payments/checkout[Deployment] : TCP 8443\n",
        ],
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
    let checks = Vec::from_iter(items(&json["findings"]).iter().map(|it| text(&it["check"])));
    assert_eq!(checks, ["widens-inherited", "split-peer", "unmatched-selector", "dns-blocked"]);
    let (run, first) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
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
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: p}\nspec:\n  ingress:\n  - form: []\n",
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
    table.iter().for_each(|(arguments, fragment)| drop(says(net(arguments, &[shop]), 2, &[fragment])));
    says(net("list", &[&shop.join("3-policies.yaml")]), 2, &["no pods or workloads"]);
    let foreign =
        saved(".yaml", "{apiVersion: projectcalico.org/v3, kind: NetworkPolicy, metadata: {name: p}}");
    assert_has(
        &net("list", &[shop, foreign.path()]).stderr,
        &["NetworkPolicy p: a plugin's own policies are not modelled"],
    );
}

#[test]
fn names_stay_text_in_every_format() {
    let name = "</script><img src=x onerror=alert(1)>\"|\\\n&amp;[a](b)";
    let file =
        saved(".json", object("v1", "Pod", "=1+1", name, json!({})).labelled("<b>", "<!--").to_string());
    let list = |format: &str| net(&format!("list -o {format}"), &[file.path()]).ok();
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
        format!("=1+1/{name}[Pod]")
    );
    for format in ["svg", "html"] {
        let page = saved(&format!(".{format}"), list(format));
        let mut browser = Browser::open(page.path());
        if format == "html" {
            browser.click("td button");
        }
        let shown =
            browser.evaluate("(document.querySelector('main') ?? document.documentElement).textContent");
        assert_has(text(&shown), &["</script><img src=x onerror=alert(1)>\"|"]);
        assert_eq!((browser.count("img, parsererror"), &browser.complaints[..]), (0, &[][..]));
    }
}

#[test]
fn the_page_folds_filters_and_shows_the_rules_of_a_cell() {
    let page = saved(".html", net("list -o html", &[&shop()]).ok());
    let mut browser = Browser::open(page.path());
    browser.click("td [title^='store/cart[Deployment] → payments/checkout']");
    assert_has(
        &browser.text("#detail"),
        &["TCP 8443: allowed by NetworkPolicy payments/from-cart", "(inherited from shop)"],
    );
    browser.screenshot("net.png");
    browser.click("th[scope=row] [title=store]");
    assert_eq!(browser.count("[title^='store/cart']"), 0);
    browser.click("td [title='store → payments/checkout[Deployment]']");
    assert_has(&browser.text("#detail"), &["3 of 3 pairs are open"]);
    browser.click("#detail li button");
    assert_has(&browser.text("#detail"), &["Egress from store/cache[StatefulSet]"]);
    browser.type_into("#to", "app=ledger");
    assert_has(&browser.text("#count"), &["9 of 9 sources, 1 of 9 destinations"]);
    browser.click("#fold");
    assert_eq!((browser.count("th[scope=row]"), &browser.complaints[..]), (3, &[][..]));
}

#[test]
fn the_page_of_2000_workloads_holds_only_what_is_in_view_and_agrees_with_the_list() {
    let file = saved(".yaml", xtask::bench::net::manifests(200));
    says(net("list -o svg", &[file.path()]), 2, &["--subtree", "-o html"]);
    let page = saved(".html", net("list -o html", &[file.path()]).ok());
    let mut browser = Browser::open(page.path());
    assert_eq!(browser.count("th[scope=row]"), 11);
    browser.screenshot("net-2000.png");
    browser.click("#unfold");
    browser.evaluate("document.querySelector('#scroller').scrollTo(1e6, 1e6)");
    eventually(|| browser.count("th[scope=row] [title='::/0[External]']") == 1);
    assert!(browser.count("#matrix *") < 3000);

    browser.type_into("#from", "team-16/app");
    browser.type_into("#to", "team-9/app");
    let titles = browser.evaluate(
        "[...document.querySelectorAll('td button:not(.none)')].map(it => it.title.replace('→', '=>'))",
    );
    let listed = net("list -n team-16", &[file.path()]).ok();
    let expected = Vec::from_iter(
        listed.lines().filter(|line| line.starts_with("team-16/") && line.contains("=> team-9/")),
    );
    assert_eq!((expected.len(), titles, &browser.complaints[..]), (30, json!(expected), &[][..]));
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
