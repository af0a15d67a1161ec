//! Errors of the API server that only their message tells apart. No other part of the manager matches its
//! text.

use pleach_client::Error;
use pleach_core::index::ObjectKey;

/// Returns whether the write lost a race, which a watch is about to show.
pub fn is_stale(error: &Error) -> bool {
    let terminating =
        error.code() == Some(403) && error.to_string().contains("because it is being terminated");
    error.is_outdated() || error.is_not_found() || terminating
}

/// Returns whether the server's own validation failed. A policy's refusal has the same code, and must not be
/// bypassed by recreating the object.
pub fn is_invalid(key: &ObjectKey, error: &Error) -> bool {
    let message = error.to_string();
    error.code() == Some(422) && message.starts_with(&key.kind.kind) && message.contains(" is invalid: ")
}

/// Returns whether a quota is full but not exceeded, so that deleting an object makes room for its
/// replacement.
pub fn is_exactly_at_quota(error: &Error) -> bool {
    let message = error.to_string();
    let amounts = message.split_once("exceeded quota: ").and_then(|(_, rest)| rest.split_once(", used: "));
    amounts.and_then(|(_, rest)| rest.split_once(", limited: ")).is_some_and(|(used, limit)| used == limit)
}
