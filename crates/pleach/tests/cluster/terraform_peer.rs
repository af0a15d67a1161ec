//! The provider beside hashicorp/kubernetes.

use fastrand::Rng;
use pleach_core::kind::NETWORK_POLICIES;

use crate::support::terraform::*;
use crate::support::*;

fn pick<'a>(rng: &mut Rng, all: &[&'a str]) -> &'a str {
    all[rng.usize(..all.len())]
}

fn some(rng: &mut Rng, each: impl Fn(&mut Rng) -> String) -> String {
    (0..rng.usize(..3)).map(|_| each(rng)).collect()
}

fn selector(rng: &mut Rng, name: &str) -> String {
    let labels = pick(
        rng,
        &[
            "",
            "match_labels = {}",
            r#"match_labels = { a = "b" }"#,
            r#"match_labels = { "x.io/y" = "", n = 1 }"#,
        ],
    );
    let terms = [
        r#""Exists""#,
        r#""DoesNotExist"; values = []"#,
        r#""In"; values = ["z", "a", "m"]"#,
        r#""NotIn"; values = ["a"]"#,
    ];
    let expressions =
        some(rng, |rng| format!(r#"match_expressions {{ key = "k"; operator = {} }};"#, pick(rng, &terms)));
    format!("{name} {{ {labels}; {expressions} }};")
}

fn rule(rng: &mut Rng, name: &str, peers: &str) -> String {
    let peer = |rng: &mut Rng| match rng.u8(..4) {
        0 => selector(rng, "pod_selector"),
        1 => selector(rng, "namespace_selector"),
        2 => selector(rng, "pod_selector") + &selector(rng, "namespace_selector"),
        _ => format!(
            "ip_block {{ cidr = {} }}",
            pick(
                rng,
                &[
                    r#""fd00::/8""#,
                    r#""0.0.0.0/0"; except = []"#,
                    r#""10.0.0.0/8"; except = ["10.9.0.0/16", "10.1.0.0/16"]"#
                ]
            )
        ),
    };
    let port = |rng: &mut Rng| {
        let port = pick(
            rng,
            &[
                "",
                "port = 80",
                r#"port = "http""#,
                r#"port = "1"; end_port = 65535"#,
                "port = 53; end_port = 0",
            ],
        );
        format!(
            "ports {{ {port}; {} }};",
            pick(rng, &["", r#"protocol = "TCP""#, r#"protocol = "UDP""#, r#"protocol = "SCTP""#])
        )
    };
    format!("{name} {{ {}{} }};", some(rng, |rng| format!("{peers} {{ {} }};", peer(rng))), some(rng, port))
}

/// Returns the specs of the policies whose names start with `prefix`, ordered by name, with each set sorted.
fn specs(api: &Api, space: &Space, prefix: &str) -> Vec<Value> {
    fn sorted(key: &str, value: &mut Value) {
        match value {
            Value::Array(items) if key == "values" => items.sort_by_key(Value::to_string),
            Value::Array(items) => {
                for item in items {
                    sorted("", item);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    sorted(key, field);
                }
            }
            _ => {}
        }
    }
    let all = api
        .list(&NETWORK_POLICIES, &space.home)
        .into_iter()
        .filter(|policy| text(&policy["metadata"]["name"]).starts_with(prefix));
    let mut all = Vec::from_iter(all.map(|mut policy| policy["spec"].take()));
    for spec in &mut all {
        sorted("", spec);
    }
    all
}

#[test]
fn both_store_the_same_specs_and_fault_14_theirs_move_to_ours_untouched() {
    const COUNT: usize = 30;
    for (seed, program) in PROGRAMS.into_iter().enumerate() {
        let api = shared();
        let rng = &mut Rng::with_seed(seed as u64);
        let space = Space::new(program, &api);
        let [mut ours, mut theirs, mut moved] = <[String; 3]>::default();
        for number in 0..COUNT {
            let types = pick(
                rng,
                &[r#""Ingress""#, r#""Egress""#, r#""Ingress", "Egress""#, r#""Egress", "Ingress""#],
            );
            let rules =
                some(rng, |rng| rule(rng, "ingress", "from")) + &some(rng, |rng| rule(rng, "egress", "to"));
            let spec = format!("{} policy_types = [{types}]; {rules}", selector(rng, "pod_selector"));
            let metadata =
                pick(rng, &["", "labels = {}", r#"labels = { a = "b" }; annotations = { c = "d" }"#]);
            let name = format!("theirs{number}");
            let same = hcl_policy(&name, metadata, &spec);
            let old = ["kubernetes_network_policy", "kubernetes_network_policy_v1"][number % 2];
            ours += &hcl_policy(&format!("ours{number}"), metadata, &spec);
            theirs += &same.replace("pleach_network_policy", old);
            moved += &format!("{same} moved {{ from = {old}.{name}; to = pleach_network_policy.{name} }};");
        }
        space.with(&format!("{ours}{theirs}")).try_apply().ok();
        let [ours_stored, theirs_stored] = ["ours", "theirs"].map(|prefix| specs(&api, &space, prefix));
        assert_eq!((ours_stored.len(), &ours_stored), (COUNT, &theirs_stored));

        // The other provider's refresh takes a controller's label into its state.
        api.patch(
            &NETWORK_POLICIES,
            &space.home,
            "theirs0",
            json!({"metadata": {"labels": {"example.com/by": "other"}}}),
        )
        .unwrap();
        space.run("apply -refresh-only -auto-approve").ok();
        let before = api.list(&NETWORK_POLICIES, &space.home);
        space.with(&format!("{ours}{moved}")).apply(&["has moved to", "0 added, 0 changed, 0 destroyed"]);
        assert_eq!(api.list(&NETWORK_POLICIES, &space.home), before);
        space.run("destroy -auto-approve").ok();
        assert!(api.list(&NETWORK_POLICIES, &space.home).is_empty());
    }
}
