//! Reaching a relay: over QUIC, or where that gets no answer, over a WebSocket.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use futures_util::future::{Either, select};
use tokio::time::timeout;

use crate::{Connection, Link, Problem, Role, code, quic, tcp, tls::Trust};

/// Blocked UDP gives no error, only silence. This is enough for a handshake that loses a packet.
const HEAD_START: Duration = Duration::from_millis(1500);

/// How a node or a native viewer connects.
#[derive(Clone, Debug, Default)]
pub struct Dialer {
    /// Authorities to trust besides the link's pin and the system's, in PEM.
    pub ca_file: Option<PathBuf>,
}

impl Dialer {
    /// Connects to the link's relay, and verifies its certificate. `role` only sets how long a silence may last.
    pub async fn dial(&self, link: &Link, role: Role) -> Result<Connection, Problem> {
        let trust = Trust::new(link, self.ca_file.as_deref().filter(|path| *path != Path::new("")))?;
        let unreachable = |causes: String| {
            let message = format!("The relay at {} cannot be reached {causes}.", link.authority());
            let hint = format!("Check the address, that the relay runs, and that port {} is open.", link.port());
            Problem::new(code::RELAY_UNREACHABLE, message, hint)
        };
        let (mut udp, mut tcp) = (pin!(quic::dial(link, &trust, role)), pin!(tcp::dial(link, &trust)));
        if link.option("transport") == Some("websocket") {
            return tcp.await.map_err(|failure| match failure {
                Failure::Certificate(reason) => trust.rejected(link, &reason),
                Failure::Other(cause) => unreachable(format!("over TCP ({cause})")),
            });
        }
        let first = match timeout(HEAD_START, udp.as_mut()).await {
            Ok(outcome) => Either::Left(outcome),
            Err(_) => match select(udp.as_mut(), tcp.as_mut()).await {
                Either::Left((outcome, _)) => Either::Left(outcome),
                Either::Right((outcome, _)) => Either::Right(outcome),
            },
        };
        let outcomes = match first {
            Either::Left(Ok(connection)) | Either::Right(Ok(connection)) => return Ok(connection),
            Either::Left(failed) => (failed, tcp.await),
            Either::Right(failed) => (udp.await, failed),
        };
        match outcomes {
            (Ok(connection), _) | (_, Ok(connection)) => Ok(connection),
            (Err(Failure::Certificate(reason)), _) | (_, Err(Failure::Certificate(reason))) => {
                Err(trust.rejected(link, &reason))
            }
            (Err(Failure::Other(udp)), Err(Failure::Other(tcp))) => {
                Err(unreachable(format!("over UDP ({udp}) or TCP ({tcp})")))
            }
        }
    }
}

/// Why one way to the relay did not work.
pub(crate) enum Failure {
    Certificate(String),
    Other(String),
}

impl Failure {
    pub(crate) fn other(cause: impl std::fmt::Display) -> Self {
        Self::Other(cause.to_string())
    }
}
