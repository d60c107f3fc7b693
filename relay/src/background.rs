//! Runs an asynchronous client, such as Postgres's or S3's, behind the stores' blocking traits.

use std::{io, sync::LazyLock, thread};

use framewire_protocol::system_error;
use tokio::runtime::{Builder, Runtime};

use crate::Problem;

/// Its own thread drives the clients' connections, so that they never take a turn from a picture.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("fw-stores").enable_all().build());

/// Waits on a new thread, since the caller's may belong to another runtime.
pub(crate) fn block_on<T: Send>(work: impl Future<Output = Result<T, Problem>> + Send) -> Result<T, Problem> {
    let failed = |error: &io::Error| system_error("start a thread", error);
    let runtime = RUNTIME.as_ref().map_err(failed)?;
    thread::scope(|scope| {
        let waiting = thread::Builder::new().spawn_scoped(scope, || runtime.block_on(work));
        waiting.map_err(|error| failed(&error))?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
