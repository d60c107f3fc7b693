//! Reaching a relay: over QUIC, or where that gets no answer, over a WebSocket.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use framewire_protocol::{Link, Problem, Role, code};
use futures_util::future::{Either, select};
use tokio::time::timeout;

use crate::{Connection, dial_error::DialError, quic, tcp, tls::RelayVerifier};

/// Blocked UDP gives no error, only silence. This is enough for a handshake that loses a packet.
const FALLBACK_DELAY: Duration = Duration::from_millis(1500);

/// How a node or a native viewer connects.
#[derive(Clone, Debug, Default)]
pub struct Dialer {
    /// Authorities to trust besides the link's pin and the system's, in PEM.
    pub ca_file: Option<PathBuf>,
}

impl Dialer {
    fn verifier(&self, link: &Link) -> Result<RelayVerifier, Problem> {
        RelayVerifier::new(link, self.ca_file.as_deref().filter(|path| *path != Path::new("")))
    }

    /// `None` unless the relay can be reached over QUIC.
    pub(crate) async fn dial_quic(&self, link: &Link, role: Role) -> Option<Connection> {
        quic::dial(link, &self.verifier(link).ok()?, role).await.ok()
    }

    /// Connects to the link's relay, and verifies its certificate. `role` only sets the idle timeout.
    pub async fn dial(&self, link: &Link, role: Role) -> Result<Connection, Problem> {
        let verifier = self.verifier(link)?;
        let unreachable = |causes: String| {
            let message = format!("The relay at {} cannot be reached {causes}.", link.authority());
            let hint = format!("Check the address, that the relay runs, and that port {} is open.", link.port());
            Problem::new(code::RELAY_UNREACHABLE, message, hint)
        };
        let mut udp = pin!(quic::dial(link, &verifier, role));
        let mut tcp = pin!(tcp::dial(link, &verifier));
        if link.option("transport") == Some("websocket") {
            return tcp.await.map_err(|failure| match failure {
                DialError::Certificate(reason) => verifier.rejected(link, &reason),
                DialError::Other(cause) => unreachable(format!("over TCP ({cause})")),
            });
        }
        let first = match timeout(FALLBACK_DELAY, udp.as_mut()).await {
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
            (Err(DialError::Certificate(reason)), _) | (_, Err(DialError::Certificate(reason))) => {
                Err(verifier.rejected(link, &reason))
            }
            (Err(DialError::Other(udp)), Err(DialError::Other(tcp))) => {
                Err(unreachable(format!("over UDP ({udp}) or TCP ({tcp})")))
            }
        }
    }
}
