//! An interruptible wait for the compositor's events.

use std::{io::ErrorKind, time::Duration};

use wayland_client::{Connection, backend::WaylandError};

use crate::{
    Error,
    support::{sleeper::Sleeper, wayland::compositor_lost},
};

/// Sends the queued requests, and waits for events, which the caller must then dispatch. Returns whether it was woken.
pub(super) fn read_events(
    connection: &Connection,
    sleeper: &Sleeper,
    timeout: Option<Duration>,
) -> Result<bool, Error> {
    connection.flush().map_err(compositor_lost)?;
    // There is no guard while events that were read earlier wait to be dispatched.
    let Some(guard) = connection.prepare_read() else { return Ok(false) };
    let is_woken = sleeper.sleep(guard.connection_fd(), timeout).map_err(compositor_lost)?;
    match guard.read() {
        Err(WaylandError::Io(error)) if error.kind() == ErrorKind::WouldBlock => {}
        result => _ = result.map_err(compositor_lost)?,
    }
    Ok(is_woken)
}
