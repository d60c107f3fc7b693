//! The handle on which every tool is a method.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use framewire_engine::{Link, PresetName, Viewer, ViewerOptions};

use crate::{
    error::{Error, Result},
    session::{Cancellation, Session},
};

/// How long `connect` waits for the node's state. A node that answers by then has its tools in MCP's first list.
const GREETING_TIMEOUT: Duration = Duration::from_secs(3);

/// How a [`Computer`] connects.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ComputerOptions {
    /// Authorities to trust for the relay, in PEM, besides the link's pin and the system's.
    pub ca_file: Option<PathBuf>,
    /// Keep trying a relay that cannot be reached at first. Calls fail until it answers.
    pub waits_for_relay: bool,
    /// Names and values that skills type. They come before the node's own secrets, and no tool returns them.
    pub secrets: Vec<(String, String)>,
}

impl fmt::Debug for ComputerOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = formatter.debug_struct("ComputerOptions");
        options.field("ca_file", &self.ca_file).field("waits_for_relay", &self.waits_for_relay).finish_non_exhaustive()
    }
}

/// A node's desktop, shell and files, as an agent uses them. Clones share one connection, which reconnects by itself.
///
/// Calls may run concurrently. Input, commands and file operations run one at a time, in the order in which their futures
/// were first polled. The first of them takes control. A person can take it away at any time, and calls then fail with the
/// code `paused`. Control is given back after two minutes without a call.
///
/// Dropping a call's future releases any keys and buttons that are down, or stops the command, without waiting for the
/// node. [`Self::with_cancellation`] waits, and reports what was applied.
#[derive(Clone)]
pub struct Computer {
    pub(crate) session: Arc<Session>,
    pub(crate) cancellation: Cancellation,
}

impl Computer {
    /// Connects with an agent's link, or with a watch link for the tools that only read. The node need not be online yet.
    pub async fn connect(link: Link, options: ComputerOptions) -> Result<Self, Error> {
        let mut viewer_options = ViewerOptions::default();
        viewer_options.preset = Some(PresetName::Native);
        // Without video the agent gets a lane of its own, which spares people the exact frames that it requests.
        viewer_options.video = false;
        viewer_options.as_agent = true;
        viewer_options.ca_file = options.ca_file;
        viewer_options.waits_for_relay = options.waits_for_relay;
        let viewer = Viewer::connect(link.clone(), viewer_options).await?;

        let session = Session::spawn(viewer, &link, options.secrets);
        if let Ok(Err(error)) = tokio::time::timeout(GREETING_TIMEOUT, session.wait_for_greeting()).await {
            session.close().await;
            return Err(error);
        }
        Ok(Self { session: Arc::new(session), cancellation: Cancellation::never() })
    }

    /// A handle on the same connection whose calls are cancelled once `signal` completes.
    ///
    /// A queued call or a wait fails at once, input stops after the batch in flight, and a running command is stopped.
    /// Screenshots and the status are not affected.
    pub fn with_cancellation(&self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { session: self.session.clone(), cancellation: Cancellation::on(signal) }
    }

    /// Closes the connection for every clone, and waits until that is done. Dropping the last clone closes it too.
    pub async fn close(self) {
        self.session.close().await;
    }
}

impl fmt::Debug for Computer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Computer").field("node", &self.session.node).finish_non_exhaustive()
    }
}
