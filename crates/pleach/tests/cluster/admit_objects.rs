//! Admission of sources and copies, and the handling of malformed admission requests.

use crate::support::*;

#[test]
fn a_copy_can_be_neither_forged_changed_nor_deleted() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([secret(&a, "s", ""), secret(&b, "own", "")]);
    api.await_object(&SECRETS, &b, "s");
    let from = format!("object propagated from namespace \"{a}\"");

    for value in [&*a, &*b, ""] {
        let forged = secret(&b, "forged", "").labelled(INHERITED_FROM, value);
        denied(
            api.create(&forged),
            403,
            &["\"objects.hnc.x-k8s.io\" denied", "cannot create objects with the label"],
        );
    }
    for (name, value) in [("own", json!(a)), ("s", json!(b)), ("s", Value::Null)] {
        denied(
            api.patch(&SECRETS, &b, name, label(INHERITED_FROM, value)),
            403,
            &["cannot modify the label"],
        );
    }
    for change in
        [json!({"data": {"key": "eA=="}}), label("x", "y"), annotation("x", "y"), annotation(NONE, "true")]
    {
        denied(api.patch(&SECRETS, &b, "s", change), 403, &[&format!("cannot modify {from}")]);
    }
    denied(api.delete(&SECRETS, &b, "s"), 403, &[&format!("cannot delete {from}")]);

    let owner =
        json!([{"apiVersion": "v1", "kind": "Secret", "name": "own", "uid": api.uid(&SECRETS, &b, "own")}]);
    api.patch(&SECRETS, &b, "s", json!({"metadata": {"ownerReferences": owner}}).finalized()).unwrap();
    api.patch(&SECRETS, &a, "s", json!({"data": {"key": "eA=="}})).unwrap();
    eventually_eq(|| api.get(&SECRETS, &b, "s")["data"]["key"].clone(), "eA==");
    let kept = &api.get(&SECRETS, &b, "s")["metadata"];
    assert_eq!((&kept["ownerReferences"], &kept["finalizers"]), (&owner, &json!(["example.com/hold"])));
}

#[test]
fn bad_selectors_are_refused_in_parents_and_in_leaves() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    for place in [&a, &b] {
        let source = |key: &str, value: &str| secret(place, "s", "").annotated(key, value);
        for key in ["propagate.hnc.x-k8s.io/selct", "other.hnc.x-k8s.io/select"] {
            denied(
                api.create(&source(key, "a")),
                400,
                &["objects.hnc.x-k8s.io", "invalid HNC exceptions annotation", key],
            );
        }
        for (key, value) in
            [(SELECT, "a<1"), (TREE_SELECT, "a,"), (TREE_SELECT, "A"), (NONE, "yes"), (ALL, "2")]
        {
            denied(api.create(&source(key, value)), 400, &["invalid", key]);
        }
        denied(api.create(&source(TREE_SELECT, "a,b")), 400, &["only have one non-negated"]);
        denied(api.create(&source(SELECT, "a").annotated(ALL, "true")), 400, &["more than one selector"]);
    }
    api.unchecked().make([secret(&a, "old", "").annotated(SELECT, "a<1").annotated(NONE, "true")]);
    api.patch(&SECRETS, &a, "old", label("still", "editable")).unwrap();
}

#[test]
fn a_source_may_not_replace_a_descendants_own() {
    let api = shared();
    let [a, b, c] = names();
    api.chain(&[&a, &b, &c]);
    api.make([secret(&c, "s", "bWluZQ=="), config_map(&c, "m")]);
    denied(api.create(&secret(&a, "s", "")), 409, &["would overwrite", &c]);
    denied(api.create(&secret(&a, "s", "").annotated(TREE_SELECT, &*c)), 409, &["would overwrite", &c]);

    api.make([secret(&a, "s", "").annotated(TREE_SELECT, format!("!{c}")), config_map(&a, "m")]);
    denied(api.patch(&SECRETS, &a, "s", annotation(TREE_SELECT, Value::Null)), 409, &["would overwrite"]);
    denied(api.patch(&CONFIG_MAPS, &a, "m", annotation(ALL, "true")), 409, &["would overwrite"]);
    api.await_object(&SECRETS, &b, "s");
    assert_eq!(api.get(&SECRETS, &c, "s")["data"]["key"], "bWluZQ==");
}

#[test]
fn kinds_that_do_not_propagate_are_not_judged() {
    let api = shared();
    let [a] = names();
    api.make([namespace(&a)]);
    let account = object("v1", "ServiceAccount", &a, "x", json!({}))
        .labelled(INHERITED_FROM, "y")
        .annotated(SELECT, "<");
    api.create(&account).unwrap();
    api.create(&secret(OUTSIDE, &a, "").labelled(INHERITED_FROM, "y")).unwrap();
}

#[test]
fn malformed_and_oversized_reviews_are_refused() {
    let cluster = shared_cluster();
    let tls = ureq::tls::TlsConfig::builder()
        .disable_verification(true)
        .unversioned_rustls_crypto_provider(pleach_client::crypto());
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .tls_config(tls.build())
        .build()
        .into();
    let post = |path: &str, body: &[u8]| {
        let reply =
            agent.post(format!("https://127.0.0.1:{}{path}", cluster.pleach().webhook_port)).send(body)?;
        Ok::<_, ureq::Error>((reply.status().as_u16(), reply.into_body().read_to_string()?))
    };
    let review = |object: &str| {
        let head = concat!(
            r#""uid":"1","operation":"CREATE","resource":{"resource":"secrets"},"#,
            r#""namespace":"default","userInfo":{}"#
        );
        format!(r#"{{"request":{{{head},"object":{object}}}}}"#)
    };
    let deep = format!(r#"{{"metadata":{{}},"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for path in pleach_api::webhooks::PATHS.map(|(path, _)| path).into_iter().chain(["/mutate-namespace"]) {
        for body in [&b""[..], b"{}", b"[1]", b"{\"request\":null}", b"\xff\xfe"] {
            assert_eq!(post(path, body).unwrap().0, 400, "{path}");
        }
        for object in ["null", "7", r#"{"metadata":"x"}"#, &deep] {
            assert_has(
                &post(path, review(object).as_bytes()).unwrap().1,
                &[r#""allowed":false"#, r#""uid":"1""#],
            );
        }
        // The object has fields of the wrong types, but the request is complete, so any verdict is
        // acceptable.
        let odd =
            r#"{"metadata":{"name":7,"labels":[],"annotations":3,"finalizers":{}},"spec":"x","status":[]}"#;
        assert_eq!(post(path, review(odd).as_bytes()).unwrap().0, 200, "{path}");
    }
    // The server may hang up before the whole body is sent.
    let huge = post(
        "/validate-objects",
        review(&format!(r#"{{"metadata":{{}},"a":"{}"}}"#, "x".repeat(9 << 20))).as_bytes(),
    );
    assert!(matches!(huge, Ok((413, _)) | Err(ureq::Error::Io(_))), "{huge:?}");
    assert!(cluster.manager().is_ready());
}
