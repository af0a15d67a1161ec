//! Requests, lists, watches and discovery against an API server.
//!
//! Objects are plain JSON, so no field is ever dropped for being unknown. Every request has a
//! deadline, and no error holds a request's body.

mod connect;
mod discovery;
mod error;
mod kubeconfig;
pub mod messages;
mod request;
mod throttle;
mod watch;

pub use self::connect::{Connection, Explicit, crypto};
pub use self::error::{ConnectError, Error};
pub use self::request::{Client, Path};
pub use self::watch::{Item, Seen, WatchHealth};
