//! Timeouts that the transports share.

use std::time::Duration;

/// How long a viewer waits for a silent relay. In QUIC the shorter of the two ends' timeouts holds for both.
pub(crate) const VIEWER_IDLE_TIMEOUT: Duration = Duration::from_secs(12);
/// Heartbeats detect a lost node first, and they allow it nearly this long.
pub const NODE_IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// How long a closing connection may take to deliver its reason.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
