//! `pleach offboard`.

use std::os::unix::fs::PermissionsExt;

use pleach_client::Path;

use crate::support::*;

#[test]
fn it_shows_what_is_destroyed_exports_it_and_deletes_from_the_leaves_up() {
    let api = shared();
    let [root, top, leaf, full, sibling] = names();
    api.chain(&[&root]);
    for (parent, name) in [(&root, &top), (&top, &leaf), (&root, &sibling)] {
        api.subnamespace(parent, name);
    }
    api.chain(&[&leaf, &full]);
    api.unchecked().make([anchor(&leaf, &sibling), anchor(&leaf, UNMADE)]);
    let storage = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
    for (name, policy) in [("lost", "Delete"), ("kept", "Retain")] {
        let mut volume = storage.clone();
        let mut claim = storage.clone();
        let volume_name = format!("{leaf}-{name}");
        (volume["capacity"], volume["persistentVolumeReclaimPolicy"]) =
            (json!({"storage": "5Gi"}), json!(policy));
        volume["csi"] = json!({"driver": "none.example.com", "volumeHandle": volume_name});
        (claim["volumeName"], claim["resources"]) =
            (json!(volume_name), json!({"requests": {"storage": "5Gi"}}));
        api.make([
            object("v1", "PersistentVolume", "", &volume_name, json!({"spec": volume})),
            object("v1", "PersistentVolumeClaim", &leaf, name, json!({"spec": claim})),
        ]);
    }
    let service = json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
    api.make([
        object("v1", "Service", &top, "front", service).annotated(NONE, "true"),
        secret(&top, "own", "c2VjcmV0"),
    ]);
    let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}});
    api.patch_at(&Path::object(&SERVICES, Some(&top), "front").join("status"), address).unwrap();
    let orphans_copy = api.await_object(&SECRETS, &full, "own");

    let facts = [
        format!("Deletes 2 namespaces: {top}, {leaf}"),
        format!("{leaf}/lost (5Gi): its volume {leaf}-lost and THE DATA ARE DELETED"),
        format!("its volume {leaf}-kept is retained"),
        format!("Service {top}/front: 192.0.2.7"),
        format!("{full}, below {leaf}"),
        format!("Secret (1): {top}/own"),
    ];
    assert!(
        !api.ask(&format!("offboard {top} --dry-run"))
            .ends(0, &facts.each_ref().map(String::as_str))
            .contains("c2VjcmV0")
    );
    api.ask(&format!("offboard {top}")).ends(1, &["--yes"]);
    api.ask(&format!("offboard {top}x")).fails_in_one_line(&["did you mean"]);
    api.ask("offboard kube-system --yes").fails_in_one_line(&["does not manage"]);
    api.grant(&root, "view", &format!("{root}-viewer"));
    eventually(|| api.may(&format!("{root}-viewer"), "get", "", "namespaces", &leaf));
    api.user(&format!("{root}-viewer"))
        .ask(&format!("offboard {top} --yes"))
        .ends(1, &["partial", "MAY BE DELETED", "may not delete"]);
    let ask = |file: &str| {
        let mut dialogue = Dialogue::start(&api.kubeconfig, &format!("offboard {top}"));
        dialogue.await_prompt("press Enter): ");
        dialogue.answer(file);
        dialogue.await_prompt("delete it all: ");
        dialogue
    };
    let mut dialogue = ask("");
    dialogue.answer(&leaf);
    dialogue.end().ends(1, &["nothing was deleted"]);

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("export.yaml");
    let mut dialogue = ask(file.to_str().unwrap());
    api.make([config_map(&leaf, "late")]);
    dialogue.answer(&top);
    dialogue.await_prompt("delete it all: ");
    assert!(api.is_active(&leaf));
    dialogue.answer(&top);
    dialogue.end().ends(
        0,
        &["has changed since", &format!("{leaf}/late"), &format!("Deleted {leaf}.\nDeleted {top}.")],
    );
    assert!([&top, &leaf].iter().all(|name| !api.has(&NAMESPACES, "", name)) && api.is_active(&sibling));
    assert_eq!(api.get(&SECRETS, &full, "own"), orphans_copy);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    api.ask(&format!("offboard {sibling} --dry-run --export {}", file.display())).ends(1, &["exists"]);
    shared_cluster().kubectl(&format!("apply -f {}", file.display())).ok();
    api.await_ancestry(&[&full, &leaf, &top, &root]);
    eventually_eq(|| api.anchor_state(&root, &top), ["Ok", "Ok"]);
    assert!(
        api.has(&CONFIG_MAPS, &leaf, "late") && api.get(&SECRETS, &top, "own")["data"]["key"] == "c2VjcmV0"
    );
}
