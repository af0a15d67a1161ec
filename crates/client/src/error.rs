//! How a connection or a request fails.

use kube::client::AuthError;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig {file}: {problem}; correct it, or name another with --kubeconfig")]
    Kubeconfig { file: String, problem: String },
    #[error("found no kubeconfig and no in-cluster account; set KUBECONFIG, or pass --kubeconfig")]
    Nowhere,
    #[error("a group or UID can only be impersonated together with a user; add --as")]
    NobodyToImpersonate,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The server answered, and refused.
    #[error("{message}")]
    Api { code: u16, reason: String, message: String },
    #[error(
        "cannot reach the API server at {server}: {cause}; check that it is up and that the \
         kubeconfig is right"
    )]
    Unreachable { server: String, cause: String },
    #[error("the reply from {server} is not what an API server sends; check the address in the kubeconfig")]
    Garbled { server: String },
}

impl Error {
    pub(crate) fn from_status(code: u16, status: &Value) -> Self {
        let text = |key: &str| status[key].as_str().unwrap_or_default().to_owned();
        let message = match (code, text("message")) {
            (401, message) if !message.contains("admission webhook") => {
                "the API server does not accept these credentials; log in again, or check the kubeconfig"
                    .into()
            }
            (404, message) if message.is_empty() => "the server could not find the requested resource".into(),
            (_, message) if message.is_empty() => format!("the API server answered with HTTP status {code}"),
            (_, message) => message,
        };
        Self::Api { code, reason: text("reason"), message }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Returns whether a write conflicted with another. A webhook's refusal with the same code does not
    /// count.
    pub fn is_outdated(&self) -> bool {
        self.code() == Some(409) && !self.is_from_webhook()
    }

    /// Returns whether the server is overloaded. A webhook's 429 concerns one request only, so it does not
    /// count.
    pub fn is_throttling(&self) -> bool {
        self.code() == Some(429) && !self.is_from_webhook()
    }

    /// The same request may work later: the server could not be reached, or asked the client to wait.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Api { code: 429, .. })
    }

    pub fn is_already_exists(&self) -> bool {
        matches!(self, Self::Api { reason, .. } if reason == "AlreadyExists")
    }

    /// Returns whether the server or an admission policy rejects the request's content.
    pub fn is_rejection(&self) -> bool {
        matches!(self.code(), Some(400 | 403 | 422))
    }
}

/// Returns a safe message for those of kube's errors that would quote a credential.
fn discreetly(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    let auth = match error.downcast_ref() {
        Some(kube::Error::ProxyProtocolUnsupported { .. }) => {
            return Some("the proxy's URL must begin with http://, https:// or socks5://".into());
        }
        Some(kube::Error::Auth(auth)) => auth,
        _ => error.downcast_ref()?,
    };
    match auth {
        AuthError::AuthExecRun { out, .. } => Some(format!(
            "its credential program ended with {}: {}",
            out.status,
            String::from_utf8_lossy(&out.stderr).lines().last().unwrap_or_default()
        )),
        AuthError::AuthExecParse(_) => Some("its credential program did not print an ExecCredential".into()),
        _ => None,
    }
}

/// Returns the innermost cause, which is the informative one, such as "Connection refused".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = || std::iter::successors(Some(error), |error| error.source());
    if let Some(cause) = causes().find_map(discreetly) {
        return cause;
    }
    let innermost = causes().last();
    innermost.map(ToString::to_string).unwrap_or_default().lines().next().unwrap_or_default().to_owned()
}
