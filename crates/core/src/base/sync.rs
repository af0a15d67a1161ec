//! The sync state of a watch.

/// Whether the watch of one kind has delivered a complete list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum SyncState {
    #[default]
    Loading,
    Synced,
    Failed(String),
}
