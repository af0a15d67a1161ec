//! How much a watch has shown.

/// How much is known of one kind.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum SyncState {
    #[default]
    Loading,
    Synced,
    Failed(String),
}
