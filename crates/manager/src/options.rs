//! What the manager is started with.

use std::net::TcpListener;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use pleach_client::Connection;
use pleach_core::settings::Settings;

/// Where the admission server's certificate comes from.
#[derive(Debug, Clone)]
pub enum Certificates {
    /// The manager issues it with this validity, and keeps it in a Secret.
    Issued(Duration),
    /// `tls.crt` and `tls.key` in a folder that something else keeps current.
    Mounted(PathBuf),
}

pub struct Options {
    pub connection: Connection,
    pub settings: Settings,
    /// False for a replica that only serves admission.
    pub writes: bool,
    /// The Lease that a replica must hold to write. Without one, it is the only writer.
    pub lease: Option<String>,
    /// How long admission is still served after the signal to stop, so that the Service can drop the pod
    /// first.
    pub shutdown_delay: Duration,
    pub concurrency: NonZeroUsize,
    pub throttle: Option<NonZeroU32>,
    pub certificates: Certificates,
    /// Whether object metrics are kept for each kind.
    pub metrics_by_kind: bool,
    pub admission: Option<TcpListener>,
    pub metrics: Option<TcpListener>,
    pub probes: Option<TcpListener>,
}
