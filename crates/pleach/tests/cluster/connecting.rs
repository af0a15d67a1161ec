//! pleach, its plugin and its provider connect wherever kubectl does, and nowhere else.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use pleach_core::model::merge;
use pleach_sandbox::terraform::PROGRAMS;

use crate::support::terraform::{Space, hcl_policy};
use crate::support::*;

const SERVING: [&str; 7] = [
    "own-ca",
    "p521-server",
    "signed-by-p521",
    "clients-only",
    "expired",
    "signed-by-expired",
    "signed-by-leaf",
];
const EXEC_API: &str = "client.authentication.k8s.io/v1";

fn pki(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster/pki").join(file)
}

fn json_in(path: &Path) -> Value {
    serde_saphyr::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Serves each connection on loopback with `answer`, which gets the request's head. Returns the address.
fn serve(answer: impl Fn(&str, BufReader<TcpStream>) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || {
                let mut reader = BufReader::new(stream);
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap_or(0) > 0 {}
                answer(&head, reader);
            });
        }
    });
    address
}

/// Starts a proxy that tunnels every connection to the API server, whatever host it names, and counts them.
fn tunnel(server: String, count: Arc<AtomicUsize>) -> String {
    serve(move |_, mut client| {
        count.fetch_add(1, Ordering::Relaxed);
        let mut upstream = TcpStream::connect(&server).unwrap();
        let mut back = (upstream.try_clone().unwrap(), client.get_ref().try_clone().unwrap());
        back.1.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        thread::spawn(move || std::io::copy(&mut back.0, &mut back.1));
        let _ = std::io::copy(&mut client, &mut upstream);
    })
}

/// Starts an OIDC issuer that exchanges the refresh token `first`, and no other, for `id_token` and `second`.
fn issuer(id_token: String) -> String {
    let address = serve(move |head, mut reader| {
        let header = |name: &str| {
            head.to_lowercase().lines().find_map(|line| Some(line.strip_prefix(name)?.to_owned()))
        };
        let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let (code, reply) = match String::from_utf8(body).unwrap() {
            none if none.is_empty() => {
                (200, json!({"token_endpoint": format!("http://{}/token", header("host: ").unwrap())}))
            }
            form if form.contains("refresh_token=first") => {
                (200, json!({"access_token": "unused", "id_token": id_token, "refresh_token": "second"}))
            }
            _ => (400, json!({"error": "invalid_grant"})),
        };
        let head = format!("HTTP/1.1 {code} X\r\nContent-Type: application/json\r\nConnection: close");
        write!(reader.get_mut(), "{head}\r\n\r\n{reply}").unwrap();
    });
    format!("http://{address}")
}

/// Writes a credential plugin that logs its input to `runs`. It gives each status in turn, and then the last.
fn plugin(path: &Path, statuses: &[Value]) {
    let mut script = String::from("#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" >> \"$0.runs\"\nn=0\n");
    script += "while read -r _; do n=$((n + 1)); done < \"$0.runs\"\n";
    for (run, status) in (1..).zip(statuses) {
        let credential = json!({"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status});
        let is_turn = if run == statuses.len() { "true".into() } else { format!("[ $n = {run} ]") };
        script += &format!("{is_turn} && printf %s '{credential}' && exit\n");
    }
    fs::write(path, script).unwrap();
    fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

fn exec(command: &str) -> Value {
    let exec = json!({"apiVersion": EXEC_API, "command": command, "interactiveMode": "IfAvailable"});
    json!({"token": null, "exec": exec})
}

/// Returns `base` with the fields of its cluster and of its user changed.
fn kubeconfig(base: &Value, cluster: &Value, user: &Value) -> Value {
    let mut changed = base.clone();
    merge(&mut changed["clusters"][0]["cluster"], cluster);
    merge(&mut changed["users"][0]["user"], user);
    changed
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Direct,
    Proxied,
    Refused,
}

#[test]
fn every_program_connects_exactly_when_kubectl_does() {
    use Way::{Direct, Proxied, Refused};
    let mut cluster = Cluster::installed();
    cluster.sandbox.add_api_server_flag(&format!("--client-ca-file={}", pki("own-ca.crt").display()));
    for name in SERVING {
        let pair = ["crt", "key"].map(|ending| pki(&format!("{name}.{ending}")).display().to_string());
        cluster.sandbox.add_api_server_flag(&format!("--tls-sni-cert-key={}:{name}.test", pair.join(",")));
    }
    // This name is served with a certificate for another.
    let pair = format!("{},{}", pki("own-ca.crt").display(), pki("own-ca.key").display());
    cluster.sandbox.add_api_server_flag(&format!("--tls-sni-cert-key={pair}:stranger.test"));
    cluster.sandbox.restart_api_server(&Default::default()).unwrap();
    cluster.start(&[]);
    let api = cluster.admin();
    let space = Space::alone(PROGRAMS[0], &api);
    space.with(&hcl_policy("p", "", "")).try_apply().ok();

    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let base = json_in(&api.kubeconfig);
    let token = text(&base["users"][0]["user"]["token"]);
    let server = text(&base["clusters"][0]["cluster"]["server"]).trim_start_matches("https://");
    let tunnels = Arc::<AtomicUsize>::default();
    let proxy = tunnel(server.into(), tunnels.clone());
    fs::write(file("token"), format!("{token}\n")).unwrap();
    fs::write(file("first"), "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nclusters: null\n")
        .unwrap();
    plugin(&file("login"), &[json!({"token": token})]);
    let [certificate, key] =
        ["v1-client.crt", "v1-client.key"].map(|name| fs::read_to_string(pki(name)).unwrap());
    plugin(&file("certify"), &[json!({"clientCertificateData": certificate, "clientKeyData": key})]);

    let same = || json!({});
    let served = |name: &str, authority: &str| {
        json!({
            "tls-server-name": format!("{name}.test"),
            "certificate-authority-data": null,
            "certificate-authority": pki(&format!("{authority}.crt")),
        })
    };
    let client = |certificate: &str, key: &str| {
        let files = [format!("{certificate}.crt"), format!("{key}.key")].map(|name| pki(&name));
        json!({"token": null, "client-certificate": files[0], "client-key": files[1]})
    };
    // No proxy from the environment applies to loopback, but 0.0.0.0 does not count as that, and reaches it.
    let at = |host: &str| {
        let port = server.rsplit(':').next().unwrap();
        json!({"server": format!("https://{host}:{port}"), "tls-server-name": "127.0.0.1"})
    };
    let own_proxy = at("api.example.test").with("proxy-url", json!(format!("http://{proxy}")));
    let empty = json!({"proxy-url": "", "tls-server-name": "", "certificate-authority": ""});
    let unset = json!({"as": "", "tokenFile": "", "username": "", "password": "", "client-certificate": ""});
    let account = text(&json_in(&cluster.pleach().kubeconfig)["users"][0]["user"]["token"]).to_owned();
    let issuer = issuer(account);
    let oidc = |refresh_token: &str| {
        let config = json!({"client-id": "c", "idp-issuer-url": issuer, "refresh-token": refresh_token});
        json!({"token": null, "auth-provider": {"name": "oidc", "config": config}})
    };
    // Each row has the changes to the cluster and to the user, NO_PROXY, and the outcome.
    let table = [
        (served("own-ca", "own-ca"), same(), "", Direct),
        (served("p521-server", "p521-server"), same(), "", Direct),
        (served("signed-by-p521", "p521-server"), same(), "", Direct),
        (served("own-ca", "p521-server"), same(), "", Refused),
        (served("stranger", "own-ca"), same(), "", Refused),
        (served("expired", "expired"), same(), "", Refused),
        (served("signed-by-expired", "expired"), same(), "", Refused),
        (served("signed-by-leaf", "signed-by-p521"), same(), "", Refused),
        (json!({"insecure-skip-tls-verify": true}), same(), "", Refused),
        (served("clients-only", "clients-only"), same(), "", Refused),
        (same(), client("v1-client", "v1-client"), "", Direct),
        (same(), client("p521-client", "p521-client"), "", Direct),
        (same(), client("v1-client", "own-ca"), "", Refused),
        (empty, unset, "", Direct),
        (same(), json!({"token": null, "tokenFile": "token"}), "", Direct),
        (same(), json!({"token": "stale", "tokenFile": "token"}), "", Direct),
        (same(), json!({"as": "nobody"}), "", Refused),
        (at("0.0.0.0"), same(), "other.test,", Proxied),
        (at("0.0.0.0"), same(), "169.254/16,0.0.0.0/8", Direct),
        (at("0.0.0.0"), same(), "0.0.0.0:1", Proxied),
        (at("example.test"), same(), ".example.test", Proxied),
        (own_proxy, same(), "example.test", Proxied),
        (same(), exec("./login"), "", Direct),
        (same(), exec("./certify"), "", Direct),
        (same(), exec("./absent"), "", Refused),
        (same(), exec("./absent").with("token", json!(token)), "", Direct),
        (same(), oidc("first"), "", Direct),
        (same(), oidc("used"), "", Refused),
    ];
    let kubectl = cluster.sandbox.programs().kubectl.clone().unwrap();
    let paths = format!("{}:{}", file("first").display(), file("config").display());
    for (of_cluster, of_user, no_proxy, expected) in table {
        let program = |path: &Path, arguments: &str| {
            let mut command = Command::new(path);
            command.args(arguments.split(' ')).env_clear().env("HOME", folder.path());
            command
        };
        for mut command in [
            program(&kubectl, "get --raw /api/v1/namespaces/default"),
            program(PLEACH.as_ref(), "backup --sources=none"),
            program(HNS.as_ref(), "config describe"),
            space.workspace.command("plan"),
        ] {
            let written = kubeconfig(&base, &of_cluster, &of_user);
            fs::write(file("config"), format!("# mine\n{}", serde_saphyr::to_string(&written).unwrap()))
                .unwrap();
            tunnels.store(0, Ordering::Relaxed);
            command.envs([("KUBECONFIG", &*paths), ("KUBE_CONFIG_PATHS", &paths)]);
            let ran = Ran::of(command.envs([("HTTPS_PROXY", &*proxy), ("NO_PROXY", no_proxy)]));
            let way = match (ran.code, tunnels.load(Ordering::Relaxed)) {
                (Some(0), 0) => Direct,
                (Some(0), _) => Proxied,
                _ => Refused,
            };
            assert_eq!(way, expected, "{:?} with {of_cluster} {of_user}: {ran:?}", command.get_program());
            if of_user["auth-provider"].is_object() && way == Direct {
                let stored = &json_in(&file("config"))["users"][0]["user"]["auth-provider"]["config"];
                assert!(stored["refresh-token"] == "second" && stored["id-token"].is_string());
                let keeps_comment = fs::read_to_string(file("config")).unwrap().starts_with("# mine");
                assert!(keeps_comment || command.get_program() == kubectl);
            }
        }
    }
}

#[test]
fn a_credential_plugin_runs_once_and_again_after_a_401() {
    let base = json_in(&shared().kubeconfig);
    let good = json!({"token": base["users"][0]["user"]["token"]});
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config");
    let describe = |user: &Value| {
        fs::write(&config, kubeconfig(&base, &json!({}), user).to_string()).unwrap();
        run(HNS, &config, ["config", "describe"])
    };
    for (name, statuses) in [("once", vec![good.clone()]), ("twice", vec![json!({"token": "revoked"}), good])]
    {
        plugin(&folder.path().join(name), &statuses);
        let mut user = exec(&format!("./{name}"));
        user["exec"]["provideClusterInfo"] = json!(true);
        describe(&user).ok();
        let runs = fs::read_to_string(folder.path().join(format!("{name}.runs"))).unwrap();
        assert_eq!(runs.lines().count(), statuses.len());
        let told = &serde_json::from_str::<Value>(runs.lines().next().unwrap()).unwrap()["spec"];
        assert_eq!(told["interactive"], false);
        assert_eq!(told["cluster"]["server"], base["clusters"][0]["cluster"]["server"]);
    }
    let mut missing = exec("example-login");
    missing["exec"]["installHint"] = json!("Get it from\nyour platform team.");
    describe(&missing).fails_with(&["example-login was not found", "Get it from your platform team."]);
    let mut asking = exec("./once");
    asking["exec"]["interactiveMode"] = json!("Always");
    describe(&asking).fails_with(&["needs a terminal"]);
}

#[test]
fn a_read_is_retried_and_an_expired_list_starts_again() {
    let api = shared();
    let [name] = names();
    api.chain(&[&name]);
    api.make((0..40).map(|number| config_map(&name, &format!("item-{number}"))));
    let proxy = Proxy::start(shared_cluster(), &api.kubeconfig);
    let mut mishaps = vec![Fate::Busy, Fate::LoseReply, Fate::Busy, Fate::Cut];
    proxy.rule(move |asked| match &asked.line {
        line if !line.contains("/configmaps?") => Fate::Pass,
        line if line.contains("continue=e") => Fate::Answer(410, json!({"kind": "Status"}).to_string()),
        _ => mishaps.pop().unwrap_or(Fate::Pass),
    });
    let listed = run(HNS, &proxy.kubeconfig, ["get", "configmaps", "-n", &name, "-o", "json"]).ok();
    assert_eq!(listed.matches("\"name\": \"item-").count(), 40);
}

#[test]
fn no_credentials_are_sent_unencrypted() {
    let heads = Arc::<std::sync::Mutex<String>>::default();
    let seen = heads.clone();
    let address = serve(move |head, mut reader| {
        seen.lock().unwrap().push_str(&head.to_lowercase());
        write!(reader.get_mut(), "HTTP/1.1 403 X\r\nContent-Length: 0\r\n\r\n").unwrap();
    });
    run(HNS, &shared().kubeconfig, ["config", "describe", "--as=bob", &format!("--server=http://{address}")]);
    let heads = heads.lock().unwrap();
    assert!(heads.contains("impersonate-user: bob") && !heads.contains("authorization:"));
}
