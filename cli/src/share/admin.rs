//! The requests that `framewire viewers` sends to a running share.

use std::path::Path;

use framewire_command::admin::AdminListener;
use framewire_engine::{Links, Node, Problem, ViewerInfo, code};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

/// Tells the admin sockets of shares from those of relays.
pub(crate) const SOCKET_KIND: &str = "share";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with the node's name.
    Name,
    /// Answered with a [`ViewerEntry`] for each viewer.
    List,
    /// Answered with [`LinkListing`].
    Remove { id: u64 },
    /// Answered with nothing.
    Admit { id: u64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ViewerEntry {
    pub(crate) node: String,
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) role: String,
    pub(crate) address: Option<String>,
    pub(crate) since: String,
    /// For `--admit`.
    pub(crate) waiting: bool,
}

/// A node's links as `share` prints them.
#[derive(Serialize, Deserialize)]
pub(crate) struct LinkListing {
    pub(crate) urls: Map<String, Value>,
    pub(crate) text: String,
}

impl LinkListing {
    pub(super) fn new(links: &Links) -> Self {
        let replay_url = links.replay.as_ref().map(|link| link.clone().for_page('r'));
        let all = [
            ("watch_url", "To watch:", Some(links.watch.to_string())),
            ("control_url", "To watch and take control:", links.control.as_ref().map(ToString::to_string)),
            ("agent_url", "The same for an agent:", links.agent.as_ref().map(ToString::to_string)),
            ("replay_url", "To watch, and play this run's recordings:", replay_url),
        ];
        let has_headings = links.control.is_some() || links.replay.is_some();
        let mut listing = Self { urls: Map::new(), text: String::new() };
        for (key, heading, url) in all {
            let Some(url) = url else { continue };
            if has_headings {
                listing.text += &format!("{heading}\n");
            }
            listing.text += &format!("  {url}\n");
            listing.urls.insert(key.into(), url.into());
        }
        listing
    }
}

pub(super) struct PendingRequest {
    request: Request,
    reply: oneshot::Sender<Result<Value, Problem>>,
}

/// Listens until the receiver is dropped.
pub(super) fn listen(state_dir: &Path) -> Result<mpsc::Receiver<PendingRequest>, Problem> {
    let listener = AdminListener::bind(state_dir, SOCKET_KIND)?;
    let (sender, receiver) = mpsc::channel(1);
    let shutdown = sender.clone();
    let forward = move |request| {
        let sender = sender.clone();
        async move {
            let stopping = || Problem::new(code::SHARE_ENDED, "The share is stopping.", "Nothing was changed.");
            let (reply, answer) = oneshot::channel();
            sender.send(PendingRequest { request, reply }).await.map_err(|_| stopping())?;
            answer.await.map_err(|_| stopping())?
        }
    };
    tokio::spawn(async move {
        tokio::select! {
            () = listener.serve(forward) => {}
            () = shutdown.closed() => {}
        }
    });
    Ok(receiver)
}

pub(super) async fn handle(PendingRequest { request, reply }: PendingRequest, node: &Node, node_name: &str) {
    let entry = |viewer: ViewerInfo| ViewerEntry {
        node: node_name.into(),
        id: viewer.who.id,
        name: viewer.who.name,
        role: viewer.who.role.as_str().into(),
        address: viewer.address.map(|address| address.to_string()),
        since: humantime::format_rfc3339_seconds(viewer.since).to_string(),
        waiting: viewer.is_waiting,
    };
    let answer = match request {
        Request::Name => Ok(node_name.into()),
        Request::List => Ok(json!(node.viewers().into_iter().map(entry).collect::<Vec<_>>())),
        Request::Admit { id } => node.admit(id).await.map(|()| Value::Null),
        Request::Remove { id } => node.remove_viewer(id).await.map(|links| json!(LinkListing::new(&links))),
    };
    // The command may have been interrupted.
    _ = reply.send(answer);
}
