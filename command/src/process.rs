//! A command's async runtime, and the signals that stop it.

use std::time::Duration;

use framewire_protocol::{Problem, system_error};
use tokio::runtime::{Builder, Runtime};

/// Tokio's blocking threads take work in turns. With its default of 10 s, a few calls keep all the threads of a past burst.
const BLOCKING_THREAD_KEEP_ALIVE: Duration = Duration::from_millis(250);

pub fn runtime(mut builder: Builder) -> Result<Runtime, Problem> {
    builder
        .enable_all()
        .thread_keep_alive(BLOCKING_THREAD_KEEP_ALIVE)
        .build()
        .map_err(|error| system_error("start", error))
}

/// Waits for Ctrl-C, SIGTERM or the closing of the terminal. They are caught from the moment of this call.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Problem> {
    let failed = |error| system_error("catch signals", error);
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt()).map_err(failed)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
        // Under nohup, SIGHUP stays ignored.
        let mut hangup =
            if framewire_sys::is_hangup_ignored() { None } else { Some(signal(SignalKind::hangup()).map_err(failed)?) };
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                Some(()) = async { hangup.as_mut()?.recv().await } => {}
            }
        })
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows;
        let mut interrupt = windows::ctrl_c().map_err(failed)?;
        let mut close = windows::ctrl_close().map_err(failed)?;
        let mut shutdown = windows::ctrl_shutdown().map_err(failed)?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = close.recv() => {}
                _ = shutdown.recv() => {}
            }
        })
    }
}
