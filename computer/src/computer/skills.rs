//! A computer's skills. They are kept beside its home, so that they outlast a reset and its agent cannot change them.

use std::time::Duration;

use framewire_agent::teach::{Library, MAX_PACKAGE_LENGTH};
use framewire_engine::{Problem, system_error};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};

use crate::{host::Host, record::Record};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(10);

/// `None` unless teaching is allowed. With storage, every host has the same one.
pub(super) fn open(host: &Host, record: &Record) -> Result<Option<Library>, Problem> {
    let open = || match &host.storage {
        Some(storage) => Ok(Library::new(storage.for_skills(&record.definition))),
        None => Library::in_folder(&record.folder(&host.root).join("library")),
    };
    record.definition.settings.allow.teach.then(open).transpose()
}

/// Stores a demonstration from the guest, which the library scans again.
pub(super) async fn receive(library: Library, mut stream: UnixStream) {
    let mut package = Vec::new();
    let received =
        tokio::time::timeout(TRANSFER_TIMEOUT, (&mut stream).take(MAX_PACKAGE_LENGTH).read_to_end(&mut package)).await;
    let stored = match received.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(_) => library.accept(&package).await,
        Err(error) => Err(system_error("receive a demonstration", error)),
    };
    if let Err(problem) = stored {
        _ = stream.write_all(problem.message().as_bytes()).await;
    }
}
