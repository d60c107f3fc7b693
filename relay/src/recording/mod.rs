//! Recording at the relay: the task that records each node, and the store that keeps the files.

mod folder_index;
mod index;
mod recorder;
mod store;
#[cfg(all(test, feature = "sqlite"))]
mod tests;

#[cfg(feature = "sqlite")]
pub(crate) use self::index::IndexEntry;
#[cfg(feature = "cli")]
pub(crate) use self::store::RecordingInfo;
pub(crate) use self::{folder_index::FolderIndex, index::RecordingIndex, recorder::Recorders, store::RecordingStore};
