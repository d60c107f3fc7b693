//! Recording at the relay: the task that records each node, and the store that keeps the files and the objects.

#[cfg_attr(not(feature = "s3"), path = "no_bucket.rs")]
mod bucket;
mod folder_index;
mod index;
mod recorder;
mod store;
mod sweep;
#[cfg(all(test, feature = "sqlite"))]
mod tests;
mod upload;

#[cfg(feature = "sqlite")]
pub(crate) use self::index::IndexEntry;
#[cfg(feature = "cli")]
pub(crate) use self::store::RecordingInfo;
pub(crate) use self::{
    folder_index::FolderIndex,
    index::RecordingIndex,
    recorder::Recorders,
    store::{RecordingReader, RecordingStore},
};
