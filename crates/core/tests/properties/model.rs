//! A naive model of the end state, computed from the stored objects. It shares no code with the rules.

use serde_json::Value;

use crate::world::{NAMESPACES, Server, hierarchy_key, namespace_key, secret_key};

pub const MODES: [&str; 3] = ["Propagate", "AllowPropagate", "Remove"];
pub const SELECTORS: [(&str, &str); 7] = [
    ("none", ""),
    ("none", "false"),
    ("none", "true"),
    ("all", "true"),
    ("treeSelect", "n3"),
    ("treeSelect", "!n2"),
    ("treeSelect", "n1,"),
];

/// Returns the namespace and its ancestors, or `None` if the namespace is halted.
fn lineage(server: &Server, namespace: usize) -> Option<Vec<usize>> {
    let mut lineage = vec![namespace];
    loop {
        let hierarchy = server.get(&hierarchy_key(*lineage.last().unwrap()));
        let Some(parent) = hierarchy.and_then(|hierarchy| hierarchy["spec"]["parent"].as_str()) else {
            return Some(lineage);
        };
        let parent = parent[1..].parse().unwrap();
        if parent == NAMESPACES || lineage.contains(&parent) {
            return None;
        }
        lineage.push(parent);
    }
}

pub fn copied_from(secret: &Value) -> Option<&str> {
    secret["metadata"]["labels"]["hnc.x-k8s.io/inherited-from"].as_str()
}

/// Returns the source that a namespace should have a copy of.
pub fn source_for(server: &Server, namespace: usize, name: usize) -> Option<&Value> {
    let lineage = lineage(server, namespace)?;
    let mode = &server[&pleach_core::index::Key::Config]["spec"]["resources"][0]["mode"];
    let eligible = |source: &&Value| {
        let selector = source["metadata"]["annotations"].as_object().and_then(|map| map.iter().next());
        let selector = selector.map(|(key, value)| (key.split('/').nth(1).unwrap(), value.as_str().unwrap()));
        let passes = match selector {
            Some(("none", value)) => value != "true" && mode == "Propagate",
            Some(("treeSelect", "n3")) => lineage.contains(&3),
            Some(("treeSelect", "!n2")) => !lineage.contains(&2),
            Some(("all", _)) => true,
            _ => false,
        };
        passes && mode != "Remove" && copied_from(source).is_none()
    };
    lineage[1..].iter().rev().filter_map(|above| server.get(&secret_key(*above, name))).find(eligible)
}

pub fn check(server: &Server) {
    for namespace in 0..NAMESPACES {
        let Some(lineage) = lineage(server, namespace) else {
            assert_eq!(
                server[&hierarchy_key(namespace)]["status"]["conditions"][0]["type"],
                "ActivitiesHalted"
            );
            continue;
        };
        let labels = server[&namespace_key(namespace)]["metadata"]["labels"].as_object().unwrap();
        assert_eq!(labels.keys().filter(|key| key.contains(".tree.")).count(), lineage.len());
        for (depth, above) in lineage.iter().enumerate() {
            assert_eq!(labels[&format!("n{above}.tree.hnc.x-k8s.io/depth")], depth.to_string());
        }
        for name in 0..2 {
            let copy = server
                .get(&secret_key(namespace, name))
                .and_then(|found| Some((copied_from(found)?, &found["data"])));
            let source = source_for(server, namespace, name);
            assert_eq!(
                copy,
                source.map(|source| (source["metadata"]["namespace"].as_str().unwrap(), &source["data"]))
            );
        }
    }
}
