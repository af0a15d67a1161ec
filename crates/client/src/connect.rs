//! From kubectl's connection flags, a kubeconfig or the in-cluster account to a [`Client`].

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::header::{HeaderValue, USER_AGENT};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::{
    KubeConfigOptions, Kubeconfig, KubeconfigError, NamedAuthInfo, NamedCluster, NamedContext,
};
use rustls::crypto::CryptoProvider;
use secrecy::ExposeSecret;

use crate::error::root_cause;
use crate::{Client, ConnectError, kubeconfig};

/// kubectl's connection flags, each of which overrides the kubeconfig.
#[derive(Clone, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub impersonate: Option<String>,
    pub impersonate_uid: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
    pub explicit: Option<Explicit>,
}

/// Explicit credentials, for a caller that must not use the environment. Certificates and keys are PEM, in
/// base64.
#[derive(Clone)]
pub struct Explicit {
    pub files: Vec<PathBuf>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub proxy_url: Option<String>,
    pub exec: Option<kube::config::ExecConfig>,
}

impl Explicit {
    fn apply(&self, cluster: &mut kube::config::Cluster, user: &mut kube::config::AuthInfo) {
        if let Some(data) = self.certificate_authority.clone() {
            cluster.certificate_authority = None;
            cluster.certificate_authority_data = Some(data);
        }
        if let Some(data) = self.client_certificate.clone() {
            user.client_certificate = None;
            user.client_certificate_data = Some(data);
        }
        if let Some(data) = self.client_key.clone() {
            user.client_key = None;
            user.client_key_data = Some(data.into());
        }
        if self.exec.is_some() {
            user.exec = self.exec.clone();
            user.auth_provider = None;
            user.token = None;
            user.token_file = None;
        }
        set(&mut cluster.proxy_url, &self.proxy_url);
    }
}

/// The process's TLS provider, which is installed on first use.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
pub fn crypto() -> Arc<CryptoProvider> {
    if CryptoProvider::get_default().is_none() {
        let mut provider = rustls::crypto::ring::default_provider();
        // The first key exchange group is offered in each handshake, and the default one is several times
        // slower.
        provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
        // Another thread may have installed a provider already.
        let _ = provider.install_default();
    }
    CryptoProvider::get_default().expect("one has just been installed").clone()
}

fn set<T: Clone>(field: &mut Option<T>, flag: &Option<T>) {
    if flag.is_some() {
        field.clone_from(flag);
    }
}

impl Connection {
    pub fn to(kubeconfig: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: Some(kubeconfig.into()), ..Self::default() }
    }

    pub async fn open(&self) -> Result<Client, ConnectError> {
        // kube takes the process's provider.
        crypto();
        let loaded = match &self.explicit {
            Some(explicit) => kubeconfig::merged(&explicit.files)?,
            None => kubeconfig::load(self.kubeconfig.as_deref())?,
        };
        let file = loaded.as_ref().map_or("given by flags or by the pod", |(_, file)| file).to_owned();
        let failed = |problem| ConnectError::Kubeconfig { file: file.clone(), problem };
        let mut config = match loaded {
            None if self.server.is_none() => kube::Config::incluster().map_err(|_| ConnectError::Nowhere)?,
            loaded => {
                self.configure(loaded.map(|(found, _)| found).unwrap_or_default()).await.map_err(failed)?
            }
        };
        let auth = &mut config.auth_info;
        if let Some(token) = &self.token {
            auth.exec = None;
            auth.auth_provider = None;
            auth.token_file = None;
            auth.token = Some(token.clone().into());
        }
        if let Some(token) = auth.token.take() {
            // kube panics on a token that is not a valid header value.
            let token = token.expose_secret().trim();
            HeaderValue::from_str(token)
                .map_err(|_| failed("the token has a line break or a control character in it".into()))?;
            auth.token = Some(token.into());
        }
        set(&mut auth.username, &self.username);
        set(&mut auth.password, &self.password.clone().map(Into::into));
        set(&mut auth.impersonate, &self.impersonate);
        set(&mut auth.impersonate_uid, &self.impersonate_uid);
        if !self.impersonate_groups.is_empty() {
            auth.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        if auth.impersonate.is_none() && (auth.impersonate_groups.is_some() || auth.impersonate_uid.is_some())
        {
            return Err(ConnectError::NobodyToImpersonate);
        }
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(concat!("pleach/", env!("CARGO_PKG_VERSION")))));
        config.default_retry = false;
        config.read_timeout = None;

        let url = &config.cluster_url;
        let Some(host) = url.host().filter(|_| url.scheme().is_some()) else {
            return Err(failed("the server's address is not a URL such as https://example.com:6443".into()));
        };
        let server = url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        let inner = build(config).map_err(|error| failed(root_cause(&error)))?;
        Ok(Client::new(inner, server, self.request_timeout))
    }

    /// Returns a kubeconfig with only the chosen context, and with the flags applied.
    async fn configure(&self, file: Kubeconfig) -> Result<kube::Config, String> {
        let context =
            match self.context.as_ref().or(file.current_context.as_ref()).filter(|name| !name.is_empty()) {
                Some(name) => match file.contexts.iter().find(|context| context.name == *name) {
                    Some(found) => found.context.clone().unwrap_or_default(),
                    None => return Err(format!("it has no context {name:?}")),
                },
                None if self.server.is_some() || self.cluster.is_some() => Default::default(),
                None => return Err("it has no current-context".into()),
            };
        let name = self.cluster.as_ref().unwrap_or(&context.cluster);
        let mut cluster = match file.clusters.iter().find(|cluster| cluster.name == *name) {
            Some(found) => found.cluster.clone().unwrap_or_default(),
            None if self.server.is_some() && self.cluster.is_none() => Default::default(),
            None => return Err(format!("it has no cluster {name:?}")),
        };
        let name = self.user.as_ref().or(context.user.as_ref());
        let mut user = match (file.auth_infos.iter().find(|user| Some(&user.name) == name), &self.user) {
            (Some(found), _) => found.auth_info.clone().unwrap_or_default(),
            (None, Some(name)) => return Err(format!("it has no user {name:?}")),
            (None, None) => Default::default(),
        };

        set(&mut cluster.server, &self.server);
        set(&mut cluster.tls_server_name, &self.tls_server_name);
        set(&mut cluster.insecure_skip_tls_verify, &self.insecure_skip_tls_verify.then_some(true));
        if self.certificate_authority.is_some() {
            cluster.certificate_authority = self.certificate_authority.clone();
            cluster.certificate_authority_data = None;
        }
        if self.client_certificate.is_some() {
            user.client_certificate = self.client_certificate.clone();
            user.client_certificate_data = None;
        }
        if self.client_key.is_some() {
            user.client_key = self.client_key.clone();
            user.client_key_data = None;
        }
        if let Some(explicit) = &self.explicit {
            explicit.apply(&mut cluster, &mut user);
        }
        if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
            server.insert_str(0, "https://");
        }

        let own_proxy = cluster.proxy_url.is_some();
        let only = || "chosen".to_owned();
        let context = kube::config::Context { cluster: only(), user: Some(only()), ..context };
        let file = Kubeconfig {
            clusters: vec![NamedCluster { name: only(), cluster: Some(cluster), ..Default::default() }],
            auth_infos: vec![NamedAuthInfo { name: only(), auth_info: Some(user), ..Default::default() }],
            contexts: vec![NamedContext { name: only(), context: Some(context), ..Default::default() }],
            current_context: Some(only()),
            ..Default::default()
        };
        let loaded = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = loaded.map_err(|error: KubeconfigError| error.to_string())?;
        // Like kubectl, do not take loopback through the environment's proxy.
        if !own_proxy && config.cluster_url.host().is_some_and(is_loopback) {
            config.proxy_url = None;
        }
        Ok(config)
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn build(config: kube::Config) -> Result<kube::Client, kube::Error> {
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    // kube's own stack leaves Nagle's algorithm on, which adds 40 ms to each large write.
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(Duration::from_secs(30))
        // A burst of admission reads would otherwise leave hundreds of idle connections, each with its
        // buffers.
        .pool_max_idle_per_host(64)
        .http1_max_buf_size(64 << 10)
        .build::<_, kube::client::Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}
