//! How a connection or a request fails.

use std::io::ErrorKind;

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
    Unreachable {
        server: String,
        cause: String,
        /// Whether a connection was made and then lost.
        is_lost: bool,
    },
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

type Cause = dyn std::error::Error + 'static;

fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<std::io::Error>() {
        // The source of an I/O error skips the error that it wraps.
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &Cause),
        None => error.source(),
    })
}

/// Returns the innermost cause, which is the informative one, such as "Connection refused".
pub(crate) fn root_cause(error: &Cause) -> String {
    let innermost = causes(error).last().map(ToString::to_string).unwrap_or_default();
    innermost.lines().next().unwrap_or_default().to_owned()
}

pub(crate) fn is_lost_connection(error: &Cause) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    causes(error).any(|cause| {
        let kind = cause.downcast_ref().map(std::io::Error::kind);
        let is_cut = |error: &hyper::Error| error.is_incomplete_message() || error.is_canceled();
        matches!(kind, Some(BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
            || cause.downcast_ref().is_some_and(is_cut)
    })
}
