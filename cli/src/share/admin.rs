//! What `framewire viewers` asks of a running share.

use std::path::Path;

use framewire_engine::{Links, Node, Problem, ViewerInfo, code};
use framewire_relay::admin::AdminListener;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

pub(crate) const KIND: &str = "share";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with the node's name.
    Name,
    /// Answered with a [`Listed`] for each viewer.
    List,
    /// Answered with [`NewLinks`].
    Remove { id: u64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub(crate) node: String,
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) role: String,
    pub(crate) address: Option<String>,
    pub(crate) since: String,
}

/// A node's links as `share` prints them.
#[derive(Serialize, Deserialize)]
pub(crate) struct NewLinks {
    pub(crate) urls: Map<String, Value>,
    pub(crate) text: String,
}

impl NewLinks {
    pub(super) fn new(links: &Links) -> Self {
        let replay_url = links.replay.as_ref().map(|link| link.clone().for_page('r'));
        let all = [
            ("watch_url", "To watch:", Some(links.watch.to_string())),
            ("control_url", "To watch and take control:", links.control.as_ref().map(ToString::to_string)),
            ("agent_url", "The same for an agent:", links.agent.as_ref().map(ToString::to_string)),
            ("replay_url", "To watch, and play this run's recordings:", replay_url),
        ];
        let has_headings = links.control.is_some() || links.replay.is_some();
        let mut listed = Self { urls: Map::new(), text: String::new() };
        for (key, heading, url) in all {
            let Some(url) = url else { continue };
            if has_headings {
                listed.text += &format!("{heading}\n");
            }
            listed.text += &format!("  {url}\n");
            listed.urls.insert(key.into(), url.into());
        }
        listed
    }
}

/// A request, and where its answer goes.
pub(super) struct Call(Request, oneshot::Sender<Result<Value, Problem>>);

/// Listens until the receiver is dropped.
pub(super) fn listen(state_dir: &Path) -> Result<mpsc::Receiver<Call>, Problem> {
    let listener = AdminListener::bind(state_dir, KIND)?;
    let (calls, inbox) = mpsc::channel(1);
    let watched = calls.clone();
    let forward = move |request| {
        let calls = calls.clone();
        async move {
            let stopping = || Problem::new(code::SHARE_ENDED, "The share is stopping.", "Nothing was changed.");
            let (reply, answer) = oneshot::channel();
            calls.send(Call(request, reply)).await.map_err(|_| stopping())?;
            answer.await.map_err(|_| stopping())?
        }
    };
    tokio::spawn(async move {
        tokio::select! {
            () = listener.serve(forward) => {}
            () = watched.closed() => {}
        }
    });
    Ok(inbox)
}

pub(super) async fn answer(Call(request, reply): Call, node: &Node, node_name: &str) {
    let listed = |viewer: ViewerInfo| Listed {
        node: node_name.into(),
        id: viewer.who.id,
        name: viewer.who.name,
        role: viewer.who.role.as_str().into(),
        address: viewer.address.map(|address| address.to_string()),
        since: humantime::format_rfc3339_seconds(viewer.since).to_string(),
    };
    let answer = match request {
        Request::Name => Ok(node_name.into()),
        Request::List => Ok(json!(node.viewers().into_iter().map(listed).collect::<Vec<_>>())),
        Request::Remove { id } => node.remove_viewer(id).await.map(|links| json!(NewLinks::new(&links))),
    };
    // The command may have been interrupted.
    _ = reply.send(answer);
}
