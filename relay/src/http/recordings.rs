//! The routes that the player reads recordings through. Each request shows a token with the scope for that.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use framewire_transport::{Claims, Rights, Scope, Traffic, recording::Reader, system_error, unix_now};
use serde_json::json;

use super::{
    Context, Peer,
    answers::{bearer, json_response},
    client_address,
};
use crate::{Problem, Role, admission::Admission, audit::Subject, code, recording::Library, status::Words};

pub(super) struct Refusal(Problem);

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code() {
            code::RECORDING_UNKNOWN => StatusCode::NOT_FOUND,
            code::NOT_ALLOWED | code::PAUSED => StatusCode::FORBIDDEN,
            _ if self.0.close_code() == 4001 => StatusCode::FORBIDDEN,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        json_response(status, &json!(Words::from(self.0)))
    }
}

fn admit(admission: &Admission, node: &str, headers: &HeaderMap) -> Result<Claims, Problem> {
    let opens = |claims: &Claims| claims.opens(node, admission.registry.lock().directory.group_of(node));
    let claims = admission.keys.token.admit(bearer(headers), opens, Role::Viewer, unix_now())?;
    let registry = admission.registry.lock();
    registry.check(&claims, node)?;
    let rights = Rights::of(&claims);
    if !rights.has(Scope::Replay) {
        let hint = "Ask for the link that `share --record` prints, or one from `framewire-relay token --replay`.";
        Err(Problem::new(code::NOT_ALLOWED, "This link does not open recordings.", hint))
    } else if !rights.has(Scope::Picture) {
        Err(Scope::Picture.missing())
    } else if claims.is_derived() && registry.directory.declared_links(node).is_none() {
        // Whether the link still holds is unknown until its node says.
        Err(registry.directory.absence_of(node))
    } else if registry.rules.is_paused(node) {
        Err(Problem::new(code::PAUSED, "The relay's operator has paused this node.", "Try again once they resume it."))
    } else {
        Ok(claims)
    }
}

fn open(library: &Library, claims: &Claims, node: &str, id: &str) -> Result<Reader, Problem> {
    Reader::open(&library.path_of(Some(node), id, |started| claims.opens_recording(started))?, id)
}

/// Reads the disk on another thread.
async fn read<T: Send + 'static>(
    admission: &Admission,
    work: impl FnOnce(&Library) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let library = admission.recorders.as_ref().map(|recorders| recorders.library.clone()).ok_or_else(|| {
        Problem::new(code::RECORDING_UNKNOWN, "This desktop is shared without recording.", "Add `--record DIR` there.")
    })?;
    tokio::task::spawn_blocking(move || work(&library))
        .await
        .map_err(|error| system_error("read a recording", error))?
}

pub(super) async fn list(
    State(context): State<Arc<Context>>,
    Path(node): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let claims = admit(&context.admission, &node, &headers)?;
    let mut recordings = read(&context.admission, move |library| library.list(Some(&node))).await?;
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
) -> Result<Response, Refusal> {
    let claims = admit(&context.admission, &node, &headers)?;
    let outline = read(&context.admission, move |library| open(library, &claims, &node, &id)?.outline()).await?;
    Ok(json_response(StatusCode::OK, &json!(outline)))
}

pub(super) async fn piece(
    State(context): State<Arc<Context>>,
    Extension(peer): Extension<Peer>,
    Path((node, id, offset)): Path<(String, String, u64)>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let (admission, name) = (&context.admission, id.clone());
    let claims = admit(admission, &node, &headers)?;
    let address = client_address(peer.address, &headers, &admission.settings);
    let subject = Subject::new(&node, &claims, Role::Viewer, Some(address));
    let piece = read(admission, move |library| {
        let mut piece = open(library, &claims, &node, &id)?.piece(offset)?;
        if !Rights::of(&claims).reads_terminal() {
            piece.remove_terminal();
        }
        Ok(piece)
    })
    .await?;
    let traffic = Traffic { sent: piece.entries.len() as u64, received: 0 };
    admission.registry.lock().ledger.count(&subject.node, &subject.holder, traffic);
    admission.changed.notify_waiters();
    admission.audit.add_replay(subject, name);
    let headers = [(header::CONTENT_TYPE, "application/octet-stream"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, [("framewire-next", piece.next)], piece.entries).into_response())
}
