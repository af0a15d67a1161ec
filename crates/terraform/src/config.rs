//! The `provider` block, with the arguments and variables of hashicorp/kubernetes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use pleach_client::{ConnectError, Connection, Explicit};
use pleach_core::model::{items, text};
use regex::RegexSet;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::diagnostics::{Diagnostics, Located};
use crate::schema::Presence::{Optional, Required};
use crate::schema::{Block, Count, Type, attribute, block};

macro_rules! texts {
    ($($name:literal $variable:literal $doc:literal,)*) => {
        /// Each string argument's name, environment variable and description.
        const TEXTS: &[[&str; 3]] = &[$([$name, $variable, concat!($doc, " Or `", $variable, "`.")],)*];
    };
}

texts! {
    "config_path" "KUBE_CONFIG_PATH" "A kubeconfig. None is read unasked.",
    "config_context" "KUBE_CTX" "The context in it.",
    "config_context_auth_info" "KUBE_CTX_AUTH_INFO" "The user in it.",
    "config_context_cluster" "KUBE_CTX_CLUSTER" "The cluster in it.",
    "host" "KUBE_HOST" "The API server's URL.",
    "token" "KUBE_TOKEN" "A bearer token.",
    "username" "KUBE_USER" "For basic authentication.",
    "password" "KUBE_PASSWORD" "For basic authentication.",
    "client_certificate" "KUBE_CLIENT_CERT_DATA" "As PEM.",
    "client_key" "KUBE_CLIENT_KEY_DATA" "As PEM.",
    "cluster_ca_certificate" "KUBE_CLUSTER_CA_CERT_DATA" "As PEM.",
    "tls_server_name" "KUBE_TLS_SERVER_NAME" "The name that the server's certificate must have.",
    "proxy_url" "KUBE_PROXY_URL" "An http, https or socks5 proxy.",
}

const SENSITIVE: [&str; 4] = ["token", "password", "client_key", "proxy_url"];
const IGNORED: [&str; 2] = ["ignore_labels", "ignore_annotations"];

pub fn schema() -> Block {
    let texts = TEXTS.iter().map(|[name, _, doc]| attribute(name, Type::Text, Optional, doc));
    block(
        "pleach",
        Count::One,
        "Namespace trees, and network policies that mean what they say. Arguments outrank the kubeconfig.",
    )
    .with(
        texts
            .map(|argument| if SENSITIVE.contains(&argument.name) { argument.sensitive() } else { argument }),
    )
    .with([
        attribute("config_paths", Type::List, Optional, "Kubeconfigs to merge. Or `KUBE_CONFIG_PATHS`."),
        attribute(
            "insecure",
            Type::Bool,
            Optional,
            "Does not check the server's certificate. Or `KUBE_INSECURE`.",
        ),
        attribute(
            "wait_timeout",
            Type::Text,
            Optional,
            "How long a change may take to be in force. The default is `5m`.",
        ),
    ])
    .with(IGNORED.map(|name| {
        attribute(
            name,
            Type::List,
            Optional,
            "Patterns of the keys that an import leaves out. Others' keys are never drift.",
        )
    }))
    .with_blocks([
        block("exec", Count::Optional, "A program that gives credentials.").with([
            attribute("api_version", Type::Text, Required, "Such as `client.authentication.k8s.io/v1`."),
            attribute("command", Type::Text, Required, "The program."),
            attribute("args", Type::List, Optional, "Its arguments."),
            attribute("env", Type::Map, Optional, "Its variables.").sensitive(),
        ]),
        block("experiments", Count::Optional, "Has no effect.").with([attribute(
            "manifest_resource",
            Type::Bool,
            Optional,
            "Has no effect.",
        )]),
    ])
}

pub fn check(at: &Located, diagnostics: &mut Diagnostics) {
    schema().check(at, diagnostics);
    for pattern in IGNORED.iter().flat_map(|name| at.get(name).items()) {
        diagnostics.require_text(
            &pattern,
            |pattern| RegexSet::new([pattern]).is_ok(),
            "Write a regular expression.",
        );
    }
    diagnostics.require_text(
        &at.get("wait_timeout"),
        |duration| humantime::parse_duration(duration).is_ok(),
        "Write a duration such as 90s or 10m.",
    );
    let has_both = at.get("config_path").text().is_some_and(|path| !path.is_empty())
        && !at.get("config_paths").items().is_empty();
    diagnostics.require(
        !has_both,
        &at.get("config_paths"),
        "Give config_path or config_paths, and not both.",
    );
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn files(config: &Value) -> Vec<PathBuf> {
    let given = Vec::from_iter(
        items(&config["config_paths"])
            .iter()
            .chain([&config["config_path"]])
            .map(text)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from),
    );
    let paths = match (given.is_empty(), variable("KUBE_CONFIG_PATH"), variable("KUBE_CONFIG_PATHS")) {
        (true, Some(one), _) => vec![one.into()],
        (true, None, Some(all)) => {
            std::env::split_paths(&all).filter(|path| !path.as_os_str().is_empty()).collect()
        }
        _ => given,
    };
    let expand_tilde = |path: &PathBuf| Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
    paths.into_iter().map(|path| expand_tilde(&path).unwrap_or(path)).collect()
}

fn connection(config: &Value) -> Result<Connection> {
    let get = |name: &str| {
        let given = config[name].as_str().filter(|value| !value.is_empty()).map(String::from);
        given.or_else(|| variable(TEXTS.iter().find(|[argument, ..]| *argument == name)?[1]))
    };
    let pem = |name: &str| match get(name) {
        Some(text) if !text.contains("-----BEGIN") => {
            bail!("{name} is not PEM text; use file() for a path, or base64decode()")
        }
        given => Ok(given.map(|text| BASE64_STANDARD.encode(text))),
    };
    let insecure = match (
        config["insecure"].as_bool(),
        variable("KUBE_INSECURE").map(|value| value.to_lowercase()).as_deref(),
    ) {
        (Some(given), _) => given,
        (_, None | Some("false" | "f" | "0")) => false,
        (_, Some("true" | "t" | "1")) => true,
        _ => bail!("KUBE_INSECURE is neither true nor false; correct it"),
    };
    let exec = config["exec"].get(0).map(|exec| {
        let variables = exec["env"].as_object().into_iter().flatten().filter(|(_, value)| value.is_string());
        let env = Vec::from_iter(variables.map(|(name, value)| json!({"name": name, "value": value})));
        json!({
            "apiVersion": exec["api_version"],
            "command": exec["command"],
            "args": exec["args"],
            "env": env,
            "interactiveMode": "Never",
        })
    });
    let explicit = Explicit {
        files: files(config),
        certificate_authority: pem("cluster_ca_certificate")?,
        client_certificate: pem("client_certificate")?,
        client_key: pem("client_key")?,
        proxy_url: get("proxy_url"),
        exec,
    };
    ensure!(
        !explicit.files.is_empty() || get("host").is_some(),
        "No connection is configured. Set config_path or host in the provider block, or KUBE_CONFIG_PATH. \
         KUBECONFIG, ~/.kube/config and a pod's own account are not used unasked."
    );
    Ok(Connection {
        context: get("config_context"),
        cluster: get("config_context_cluster"),
        user: get("config_context_auth_info"),
        server: get("host"),
        token: get("token"),
        username: get("username"),
        password: get("password"),
        tls_server_name: get("tls_server_name"),
        insecure_skip_tls_verify: insecure,
        explicit: Some(explicit),
        ..Connection::default()
    })
}

pub async fn connect(config: &Value) -> Result<Cluster> {
    let client = match connection(config)?.open().await {
        Err(ConnectError::Kubeconfig { file, problem }) => {
            bail!("cannot use the kubeconfig {file}: {problem}; correct it, or the provider block")
        }
        opened => opened?,
    };
    let [labels, annotations] = IGNORED.map(|name| RegexSet::new(items(&config[name]).iter().map(text)));
    let timeout =
        config["wait_timeout"].as_str().map_or(Ok(Duration::from_secs(300)), humantime::parse_duration)?;
    Ok(Cluster { client, ignored: [labels?, annotations?], timeout, is_stopped: false.into() })
}
