//! Notices when the compositor's monitors change, which the portal does not report.

use std::{io, os::fd::AsFd, time::Duration};

use tokio::net::UnixStream;

use crate::support::wayland::Display;

/// One change arrives as several events, within this time.
const SETTLE_DELAY: Duration = Duration::from_millis(100);

fn socket(display: &Display) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(display.connection.as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

/// Waits until the monitors change, or the compositor has gone.
pub(super) async fn changed(display: &mut Display) {
    let outputs = display.outputs();
    loop {
        // The compositor says nothing on this connection unless a monitor or another global changes.
        let Ok(socket) = socket(display) else { return std::future::pending().await };
        _ = socket.readable().await;
        tokio::time::sleep(SETTLE_DELAY).await;
        if display.sync().is_err() || display.outputs() != outputs {
            return;
        }
    }
}
