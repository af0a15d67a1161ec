//! Sends a request to one API server, as one user.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request};
use http_body_util::Full;
use hyper_util::client::legacy::ResponseFuture;
use rustls::sign::CertifiedKey;

use crate::connector::{Pool, Route};
use crate::credentials::{Credentials, Issued};

/// A pool, with the client certificate that its connections were made with.
type Connections = (Option<Arc<CertifiedKey>>, Pool);

#[derive(Clone)]
pub struct Transport {
    /// The server's URL, which may have a path, without a trailing slash.
    pub base: Arc<str>,
    pub credentials: Arc<Credentials>,
    pub impersonation: Arc<HeaderMap>,
    route: Arc<Route>,
    connections: Arc<Mutex<Option<Connections>>>,
}

impl Transport {
    pub fn new(base: &str, route: Route, credentials: Credentials, impersonation: HeaderMap) -> Self {
        Self {
            base: base.trim_end_matches('/').into(),
            credentials: credentials.into(),
            impersonation: impersonation.into(),
            route: route.into(),
            connections: Arc::default(),
        }
    }

    pub fn with_own_connections(&self) -> Self {
        Self { connections: Arc::default(), ..self.clone() }
    }

    pub fn send(&self, mut request: Request<Full<Bytes>>, issued: &Issued) -> ResponseFuture {
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("pleach/", env!("CARGO_PKG_VERSION"))));
        headers.extend(issued.authorization.clone().map(|value| (AUTHORIZATION, value)));
        for (name, value) in &*self.impersonation {
            headers.append(name, value.clone());
        }
        let mut connections = self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        // A connection keeps the certificate that it was made with, so a new one needs new connections.
        let wanted = issued.identity.as_ref().map(|identity| &identity.cert);
        connections.take_if(|(identity, _)| identity.as_ref().map(|identity| &identity.cert) != wanted);
        let (_, pool) = connections
            .get_or_insert_with(|| (issued.identity.clone(), self.route.pool(issued.identity.clone())));
        pool.request(request)
    }
}
