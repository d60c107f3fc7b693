//! The routes through which the player reads recordings. Each request needs a token with the replay scope.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use framewire_command::ProblemJson;
use framewire_protocol::{Claims, Rights, Scope, system_error, unix_now};
use framewire_transport::Traffic;
use serde_json::json;

use super::context::{Context, TcpPeer, bearer_token, client_address, json_response};
use crate::{
    Problem, Role,
    admission::Admission,
    audit::Subject,
    code,
    recording::{RecordingReader, RecordingStore},
};

pub(crate) struct ErrorResponse(Problem);

impl From<Problem> for ErrorResponse {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        let status = match self.0.code() {
            code::RECORDING_UNKNOWN => StatusCode::NOT_FOUND,
            code::INVALID_ARGUMENT => StatusCode::BAD_REQUEST,
            code::STORE_UNAVAILABLE | code::RELAY_UNREACHABLE => StatusCode::SERVICE_UNAVAILABLE,
            code::NOT_ALLOWED | code::PAUSED => StatusCode::FORBIDDEN,
            _ if self.0.close_code() == 4001 => StatusCode::FORBIDDEN,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        json_response(status, &json!(ProblemJson::from(self.0)))
    }
}

fn admit(admission: &Admission, node: &str, headers: &HeaderMap) -> Result<Claims, Problem> {
    let opens = |claims: &Claims| claims.opens(node, admission.registry.lock().directory.group_of(node));
    let claims = admission.keys.token.admit(bearer_token(headers), opens, Role::Viewer, unix_now())?;
    let registry = admission.registry.lock();
    registry.check(&claims, node)?;
    let rights = Rights::of(&claims);
    // A guest's link would show the last seconds to someone whom the host has not admitted.
    if !rights.has(Scope::Replay) || claims.needs_admission {
        let hint = "Ask for the link that `share --record` prints, or one from `framewire-relay token --replay`.";
        Err(Problem::new(code::NOT_ALLOWED, "This link does not open recordings.", hint))
    } else if !rights.has(Scope::Picture) {
        Err(Scope::Picture.missing())
    } else if claims.is_derived() && registry.directory.declared_links(node).is_none() {
        // Whether the link is still valid is unknown until its node declares its links.
        Err(registry.directory.absence_of(node))
    } else if registry.rules.is_paused(node) {
        Err(Problem::new(code::PAUSED, "The relay's operator has paused this node.", "Try again once they resume it."))
    } else {
        Ok(claims)
    }
}

fn open(store: &RecordingStore, claims: &Claims, node: &str, id: &str) -> Result<RecordingReader, Problem> {
    store.read(&store.find(Some(node), id, |started| claims.opens_recording(started))?)
}

/// Runs `work` on a thread that may block.
async fn read<T: Send + 'static>(
    admission: &Admission,
    work: impl FnOnce(&RecordingStore) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let store = admission.recorders.as_ref().map(|recorders| recorders.store.clone()).ok_or_else(|| {
        Problem::new(code::RECORDING_UNKNOWN, "This desktop is shared without recording.", "Add `--record DIR` there.")
    })?;
    tokio::task::spawn_blocking(move || work(&store)).await.map_err(|error| system_error("read a recording", error))?
}

pub(super) async fn list(
    State(context): State<Arc<Context>>,
    Path(node): Path<String>,
    headers: HeaderMap,
) -> Result<Response, ErrorResponse> {
    let claims = admit(&context.admission, &node, &headers)?;
    let mut recordings = read(&context.admission, move |store| store.list(Some(&node))).await?;
    recordings.retain(|recording| claims.opens_recording(recording.started));
    let listed = recordings.iter().map(|recording| {
        let mut json = json!(recording);
        json["growing"] = recording.is_growing(unix_now()).into();
        json
    });
    Ok(json_response(StatusCode::OK, &json!({ "recordings": listed.collect::<Vec<_>>() })))
}

pub(super) async fn outline(
    State(context): State<Arc<Context>>,
    Path((node, id)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response, ErrorResponse> {
    let claims = admit(&context.admission, &node, &headers)?;
    let rights = Rights::of(&claims);
    let mut outline = read(&context.admission, move |store| open(store, &claims, &node, &id)?.outline()).await?;
    outline.marks.retain(|mark| rights.covers_recorded(mark.scope));
    Ok(json_response(StatusCode::OK, &json!(outline)))
}

pub(super) async fn piece(
    State(context): State<Arc<Context>>,
    Extension(peer): Extension<TcpPeer>,
    Path((node, id, offset)): Path<(String, String, u64)>,
    headers: HeaderMap,
) -> Result<Response, ErrorResponse> {
    let admission = &context.admission;
    let recording_id = id.clone();
    let claims = admit(admission, &node, &headers)?;
    let address = client_address(peer.address, &headers, &admission.settings);
    let subject = Subject::new(&node, &claims, Role::Viewer, Some(address));
    let rights = Rights::of(&claims);
    let piece = read(admission, move |store| open(store, &claims, &node, &id)?.filtered_piece(offset, rights)).await?;
    let traffic = Traffic { sent: piece.entries.len() as u64, received: 0 };
    admission.registry.lock().meter.count(&subject.node, &subject.holder, &subject.token, traffic);
    admission.changed.notify_waiters();
    admission.audit.add_replay(subject, recording_id);
    let headers = [(header::CONTENT_TYPE, "application/octet-stream"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, [("framewire-next", piece.next)], piece.entries).into_response())
}
