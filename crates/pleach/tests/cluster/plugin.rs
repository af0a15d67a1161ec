//! Every command of `kubectl hns`.

use std::process::Command;

use crate::support::*;

#[test]
fn create_and_delete() {
    let api = shared();
    let [root, sub, leaf, other, user] = names();
    api.make([namespace(&root), role(&root, "r"), namespace(&other)]);
    let created = format!("Successfully created \"{sub}\" subnamespace anchor in \"{root}\" namespace\n");
    assert_eq!(
        api.hns(&format!("-n {root} create {sub} --wait")).ok(),
        format!("{created}Subnamespace \"{sub}\" is ready\n")
    );
    assert!(api.has(&ROLES, &sub, "r"));
    assert_eq!(
        api.hns(&format!("create {leaf} --namespace={sub}")).ok(),
        created.replace(&sub, &leaf).replace(&root, &sub)
    );
    api.hns(&format!("create {other} -n {root}")).fails_with(&[
        "Could not create",
        "Reason:",
        "existing namespace",
    ]);

    api.hns(&format!("delete {sub} -n {root}")).fails_with(&["Could not delete", "Reason:", "is not a leaf"]);
    api.hns(&format!("delete {sub} -n {other} -a")).fails_with(&["not found"]);
    api.grant(&root, "view", &user);
    api.grant(&sub, "admin", &user);
    api.user(&user).hns(&format!("delete {sub} -n {root} -a")).fails_with(&["Could not delete", "forbidden"]);
    assert_eq!(api.hierarchy(&sub)["spec"]["allowCascadingDeletion"], Value::Null);
    let deleted = api.hns(&format!("delete {sub} -n {root} --allowCascadingDeletion")).ok();
    assert!(deleted.ends_with(&created.replace("created", "deleted")), "{deleted}");
    eventually(|| !api.is_active(&sub));
}

#[test]
fn set() {
    let api = shared();
    let [a, b, c, user] = names();
    api.make([namespace(&a), namespace(&b), namespace(&c)]);
    let table: [(String, &[&str]); 8] = [
        (format!("--parent {a}"), &["Setting the parent", "Succesfully updated 1 property"]),
        (format!("-p {a}"), &["unchanged", "No changes made"]),
        (format!("-p={b} -a"), &["Changing the parent", "Allowing", "Succesfully updated 2 properties"]),
        ("--allowCascadingDeletion=true --root=false".into(), &["unchanged", "No changes made"]),
        ("-f".into(), &["Forbidding", "1 property"]),
        ("--root".into(), &["Unsetting the parent", "1 property"]),
        ("-r --forbidCascadingDeletion".into(), &["unchanged", "No changes made"]),
        (String::new(), &["No changes made"]),
    ];
    for (flags, expected) in table {
        assert_has(&api.hns(&format!("set {c} {flags}")).ok(), expected);
    }
    assert_eq!(api.hierarchy(&c)["spec"], json!({}));
    api.hns(&format!("set {c} -a")).ok();
    assert_has(&api.hns(&format!("set {c} -a=false")).ok(), &["Forbidding"]);
    for arguments in ["set a/b -r", "describe a/b", "tree ..", "create x -n a/b", "get cm -n A"] {
        api.hns(arguments).fails_with(&["not a valid namespace name"]);
    }
    api.hns(&format!("set {c} -p {a} -r")).fails_with(&["--parent and --root"]);
    api.hns(&format!("set {c} -a -f"))
        .fails_with(&["--allowCascadingDeletion and --forbidCascadingDeletion"]);
    api.hns(&format!("set {c} --parent=")).fails_with(&["--parent is empty"]);
    api.hns(&format!("set {c} -p {c}")).fails_with(&["Could not update", "Reason:", "its own parent"]);
    api.hns(&format!("set {user} -r")).fails_with(&["Error reading namespace"]);
    api.grant(&c, "admin", &user);
    api.user(&user)
        .hns(&format!("set {c} -p {a}"))
        .fails_with(&["Reason:", "not authorized to modify the subtree"]);
}

#[test]
fn set_is_not_disturbed_by_the_managers_writes() {
    let api = shared();
    let [parent] = names();
    api.make([namespace(&parent)]);
    for n in 0..12 {
        api.make([anchor(&parent, &format!("{parent}-{n}"))]);
        assert_has(&api.hns(&format!("set {parent} {}", ["-a", "-f"][n % 2])).ok(), &["Succesfully"]);
    }
}

#[test]
fn tree() {
    let api = shared();
    let [a, b, c, s, orphan, below, x, y, absent, user] = names();
    api.chain(&[&a, &b, &c]);
    api.subnamespace(&a, &s);
    let drawn = format!("{a}\n├── {b}\n│   └── {c}\n└── [s] {s}\n\n[s] indicates subnamespaces\n");
    eventually_eq(|| api.hns(&format!("tree {a}")).ok(), drawn);
    assert_eq!(api.hns(&format!("tree {s} {b}")).ok(), format!("{s}\n{b}\n└── {c}\n"));
    let leaf = |name, subnamespace| {
        json!({
            "name": name,
            "subnamespace": subnamespace,
            "conditions": [],
            "children": [],
        })
    };
    let data = json!({"roots": [leaf(&b, false).with("children", json!([leaf(&c, false)])), leaf(&s, true)]});
    assert_eq!(api.hns(&format!("tree {b} {s} -o json")).json(), data);
    assert_eq!(
        serde_saphyr::from_str::<Value>(&api.hns(&format!("tree {b} {s} -oyaml")).ok()).unwrap(),
        data
    );
    api.hns("tree").fails_with(&["--all-namespaces"]);
    api.hns(&format!("tree {absent}")).fails_with(&["Error reading namespace"]);

    api.chain(&[&orphan, &below]);
    api.chain(&[&x, &y]);
    api.unchecked().set_parent(&orphan, &absent).unwrap();
    api.unchecked().set_parent(&x, &y).unwrap();
    let cycle = format!(
        "{x} (1)\n└── {y} (1)\n\nConditions:\n1) ActivitiesHalted (InCycle): Namespace is a member of the \
         cycle: {x} <- {y} <- {x}\n"
    );
    eventually_eq(|| api.hns(&format!("tree {x}")).ok(), cycle);
    eventually(|| {
        api.hns(&format!("tree {y} {orphan}"))
            .ok()
            .starts_with(&format!("{y} (1)\n└── {x} (1)\n{orphan} (2)\n└── {below} (3)\n\n"))
    });
    let all = api.hns("tree -A").ok();
    let tops: Vec<_> = all
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.split(' ').next())
        .filter(|top| top.starts_with(char::is_alphanumeric))
        .collect();
    assert!(
        tops.is_sorted() && [&*a, &orphan, &x, &y, "kube-system"].iter().all(|top| tops.contains(top)),
        "{all}"
    );
    assert!(!tops.contains(&&*below) && all.contains(&below));

    api.make([binding(&b, "only-here", "view", &user).annotated(NONE, "true")]);
    eventually(|| {
        api.user(&user)
            .hns(&format!("tree {b}"))
            .stdout
            .contains(&format!("└── {c} (1)\n\nConditions:\n1) Unreadable"))
    });
}

#[test]
fn describe() {
    let api = shared();
    let [a, b, c, s, w] = names();
    api.chain(&[&w]);
    let empty = "  No parent\n  No children\n  Allows Cascading Deletion: false\n  No conditions\n";
    let no_events = "\nNo recent HNC events for objects in this namespace\n";
    assert_eq!(
        api.hns(&format!("describe {w}")).ok(),
        format!("Hierarchy configuration for namespace {w}\n{empty}{no_events}")
    );

    api.chain(&[&a, &b, &c]);
    api.subnamespace(&b, &s);
    api.unchecked().make([anchor(&b, &w)]);
    api.unchecked()
        .set_spec(&b, json!({"allowCascadingDeletion": true, "labels": pairs(&[("k", "v")])}))
        .unwrap();
    let expected = format!(
        "Hierarchy configuration for namespace {b}\n  Parent: {a}\n  \
         Children:\n  - {c}\n  - {s} (subnamespace)\n  - {w} (Conflict subnamespace)\n  \
         Allows Cascading Deletion: true\n  Conditions:\n  \
         - BadConfiguration (IllegalManagedLabel): \"k\" is not a managed label: \
         it must match a --managed-namespace-label flag\n{no_events}"
    );
    eventually_eq(|| api.hns(&format!("describe {b}")).ok(), expected);

    api.make([secret(&b, "held", "").finalized()]);
    let mut older = api
        .await_event(&b, "held", "CannotPropagateObject")
        .with("lastTimestamp", json!("2020-01-01T00:00:00Z"));
    older["metadata"] = json!({"generateName": "e", "namespace": b});
    let older = older.with("apiVersion", json!("v1")).with("kind", json!("Event"));
    api.make([
        older.clone(),
        older.with("reason", json!("Other")).with("message", json!("two\nlines \u{1b}[2J")),
    ]);
    let described = api.hns(&format!("describe {b}")).ok();
    let events: Vec<_> = described
        .lines()
        .skip_while(|line| *line != format!("Events from the objects in namespace {b}"))
        .skip(1)
        .collect();
    assert_eq!(events.len(), 3, "{described}");
    assert_has(events[0], &["Last Seen", "Reason", "Object", "Message"]);
    assert_has(events[1], &["CannotPropagateObject", &format!("Secret:{b}/held"), "finalizers"]);
    assert_has(events[2], &["Other", "two lines  [2J"]);
    let data = api.hns(&format!("describe {b} -o json")).json();
    assert_eq!(
        (&data["parent"], &data["children"][2]),
        (&json!(a), &json!({"name": w, "exists": false, "anchor": "Conflict"}))
    );
}

#[test]
fn hrq() {
    let api = shared();
    let [a] = names();
    api.make([namespace(&a)]);
    api.hns(&format!("hrq -n {a}")).fails_with(&["No resources found"]);
    let hard = json!({"pods": "5", "cpu": "2", "limits.cpu": "4"});
    api.make([quota(&a, "counted", hard).labelled("k", "v"), quota(&a, "second", json!({"pods": 1}))]);
    api.await_used(&a, "counted", "pods", "0");
    api.make([quota(OUTSIDE, "uncounted", json!({"pods": 1}))]);
    let cells = |arguments: &str| {
        let cells = |line: &str| {
            line.split("   ")
                .map(str::trim)
                .filter(|cell| !cell.is_empty())
                .map(String::from)
                .collect::<Vec<_>>()
        };
        api.hns(arguments).ok().lines().map(cells).collect::<Vec<_>>()
    };
    let rows = cells(&format!("hrq -n {a}"));
    assert_eq!(rows[0], ["NAME", "AGE", "REQUEST", "LIMIT"]);
    assert_eq!(rows[1][2..], ["cpu: 0/2, pods: 0/5", "limits.cpu: 0/4"]);
    assert_eq!(cells(&format!("hrq uncounted -n {OUTSIDE}"))[1][2..], ["pods: ?/1"]);
    let rows = cells("hrq counted -A --show-labels");
    assert_eq!(rows[0], ["NAMESPACE", "NAME", "AGE", "REQUEST", "LIMIT", "LABELS"]);
    assert_eq!((rows.len(), &rows[1][0], &*rows[1][5]), (2, &a, "k=v"));
    assert_eq!(api.hns(&format!("hrq -n {a} -o json")).json()["items"][1]["spec"]["hard"]["pods"], 1);
}

#[test]
fn get() {
    let api = shared();
    let [a, b, c, apart, user] = names();
    api.chain(&[&a, &b, &c]);
    api.chain(&[&apart]);
    api.make([&a, &b, &c, &apart].map(|place| config_map(place, "m").labelled("mine", &*a)));
    api.grant(&b, "view", &user);
    api.barrier();
    let first_cells = |text: String| {
        text.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    for name in ["configmaps", "configmap", "cm", "ConfigMap", "configmaps.v1."] {
        assert_eq!(first_cells(api.hns(&format!("get {name} -n {b} -l mine")).ok()), ["NAMESPACE", &b, &c]);
    }
    // A tenant may not list namespaces.
    assert_eq!(
        first_cells(api.user(&user).hns(&format!("get cm -n {b} -l mine")).ok()),
        ["NAMESPACE", &b, &c]
    );
    api.user(&user).hns(&format!("get secrets -n {b}")).fails_with(&["forbidden"]);
    assert_eq!(
        first_cells(api.hns(&format!("get cm -A -l mine={a}")).ok()),
        ["NAMESPACE", &a, &b, &c, &apart]
    );
    assert_eq!(first_cells(api.hns(&format!("get cm -n {OUTSIDE}")).ok()), ["NAMESPACE", OUTSIDE]);
    assert!(api.hns(&format!("get rolebindings.rbac -n {a}")).ok().starts_with("NAMESPACE   NAME"));
    assert_eq!(api.hns(&format!("get deploy.apps -n {a}")).ok(), "No resources found\n");
    let list = api.hns(&format!("get cm -n {b} -l mine -o json")).json();
    assert_eq!(
        (&list["items"][1]["kind"], &list["items"][1]["data"]["made-in"]),
        (&json!("ConfigMap"), &json!(c))
    );
    api.hns("get unicorns").fails_with(&["no resource type \"unicorns\""]);
    api.hns("get nodes").fails_with(&["not in namespaces"]);
    api.hns(&format!("get cm -n {user}")).fails_with(&["Error reading namespace"]);
}

#[test]
fn get_watch_follows_the_subtree() {
    let api = shared();
    let [a, joins, apart] = names();
    api.make([
        namespace(&a),
        namespace(&apart),
        namespace(&joins),
        config_map(&a, "first"),
        config_map(&joins, "brought"),
    ]);
    let watch = Streaming::of(
        Command::new(HNS).args(["get", "cm", "-w", "-n", &a]).env("KUBECONFIG", &api.kubeconfig),
    );
    watch.await_printed("first");
    api.make([config_map(&apart, "elsewhere"), config_map(&a, "second")]);
    watch.await_printed("second");
    api.set_parent(&joins, &a).unwrap();
    watch.await_printed("brought");
    api.make([config_map(&joins, "third")]);
    watch.await_printed("third");
    assert!(!watch.printed().contains("elsewhere") && watch.printed().matches("NAMESPACE").count() == 1);
}

#[test]
fn config() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let spec = || api.config()["spec"]["resources"].clone();
    for arguments in [
        "secrets --mode propagate",
        "jobs --group batch --mode=REMOVE",
        "cronjobs --mode ignore",
        "configmaps --mode AllowPropagate",
    ] {
        assert_eq!(api.hns(&format!("config set-resource {arguments}")).ok(), "");
    }
    let described = "Synchronized resources:\n* AllowPropagate: configmaps (/v1)\n\
        * Propagating: secrets (/v1)\n* Ignoring: cronjobs (batch/v1)\n* Removing: jobs (batch/v1)\n\
        * Propagating: rolebindings (rbac.authorization.k8s.io/v1)\n\
        * Propagating: roles (rbac.authorization.k8s.io/v1)\n\nConditions:\n";
    eventually_eq(|| api.hns("config describe").ok(), described);
    assert_eq!(api.hns("config describe -o json").json()["resources"][1]["numSourceObjects"], 0);

    for mode in ["Propagate", "AllowPropagate"] {
        api.hns(&format!("config set-resource cronjobs --mode {mode}")).fails_with(&["--force"]);
    }
    api.hns("config set-resource cronjobs --mode Propagate -f").ok();
    assert_eq!(spec()[2], json!({"resource": "cronjobs", "mode": "Propagate"}));
    let refused = api.hns("config set-resource unicorns --mode Propagate");
    assert!(!refused.stdout.contains("Reason:"));
    refused.fails_with(&["Could not", "no matches"]);
    api.hns("config set-resource secrets --mode sideways")
        .fails_with(&["Propagate, AllowPropagate, Remove or Ignore"]);

    assert_has(&api.hns("config delete-type --resource jobs").ok(), &["Nothing to delete"]);
    assert_has(&api.hns("config delete-type --resource jobs --group batch").ok(), &["is deleted"]);
    assert_eq!(items(&spec()).len(), 3);
    api.unchecked().set_resources(json!([{"resource": "unicorns"}])).unwrap();
    eventually(|| {
        api.hns("config describe").ok().contains("Conditions:\nBadConfiguration (ResourceNotFound): ")
    });
}

#[test]
fn it_connects_like_kubectl() {
    let api = shared();
    let [a, b, user] = names();
    api.make([namespace(&a)]);
    let mut file: Value = serde_json::from_slice(&std::fs::read(&api.kubeconfig).unwrap()).unwrap();
    let context =
        json!({"name": "team", "context": {"cluster": "sandbox", "user": "sandbox", "namespace": a}});
    file["contexts"].as_array_mut().unwrap().push(context);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    let nowhere = folder.path().join("absent");
    let yaml = format!("\u{feff}{}", serde_saphyr::to_string(&file).unwrap().replace('\n', "\r\n"));
    std::fs::write(&path, yaml.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();

    let given = format!("--kubeconfig={}", path.display());
    assert_has(
        &run(HNS, &nowhere, ["--context", "team", "create", &b, &given]).ok(),
        &[&format!("in \"{a}\" namespace")],
    );
    run(HNS, &path, ["tree", &a, "--context=none"]).fails_with(&["no context \"none\""]);
    run(HNS, &path, ["tree", &a, "--as-group=x"]).fails_with(&["add --as"]);
    run(HNS, &path, ["tree", &a, "--as", &user]).fails_with(&["forbidden"]);
    run(HNS, &path, ["tree", &a, "--as", &user, "--as-group=system:masters", "--request-timeout=30"]).ok();
    let [server, token] =
        [&file["clusters"][0]["cluster"]["server"], &file["users"][0]["user"]["token"]].map(text);
    let by_flags = ["tree", &a, "-s", server, "--token", token, "--insecure-skip-tls-verify"];
    Ran::of(Command::new(HNS).args(by_flags).env_clear().env("HOME", folder.path())).ok();

    let kubectl = shared_cluster().sandbox.programs().kubectl.clone().unwrap();
    let plugins = std::path::Path::new(HNS).parent().unwrap();
    let through_kubectl = Ran::of(
        Command::new(kubectl)
            .args(["hns", "tree", &a])
            .env("PATH", plugins)
            .env("KUBECONFIG", &api.kubeconfig),
    );
    assert!(through_kubectl.ok().starts_with(&a));
    assert_eq!(run(HNS, &path, ["__complete", "describe", &a]).ok().lines().next(), Some(&*a));
}
