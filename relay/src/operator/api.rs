//! The HTTP API. A request's options become a command's arguments, so it does just what that command does.

use std::{path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::to_bytes,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use clap::FromArgMatches;
use framewire_command::ProblemJson;
use framewire_protocol::{Claims, quoted, system_error, unix_now};
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use super::{
    command::StateCommand,
    openapi::{self, OPERATIONS, Operation, is_flag},
    output::Context,
    rules::bare_token,
};
use crate::{
    Problem, Role,
    admin_store::AdminStore,
    admission::Admission,
    audit::{Event, Subject},
    code,
    http::{ErrorResponse, TcpPeer, bearer_token, client_address, json_response},
};

const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// Each takes a thread, and a connection to the database. Further requests wait.
const MAX_RUNNING: usize = 8;
const MAX_AUDITED_CHARACTERS: usize = 1000;

/// A name may be repeated.
type Options = Vec<(String, String)>;

struct Api {
    admission: Arc<Admission>,
    folder: PathBuf,
    store: Arc<dyn AdminStore>,
    running: Semaphore,
}

pub(super) fn routes(admission: Arc<Admission>, folder: PathBuf, store: Arc<dyn AdminStore>) -> Router {
    Router::new()
        .route("/api/openapi.json", get(async || json_response(StatusCode::OK, &openapi::description())))
        .route("/api/{command}", any(serve))
        .with_state(Arc::new(Api { admission, folder, store, running: Semaphore::new(MAX_RUNNING) }))
}

fn invalid(message: impl Into<String>) -> Problem {
    Problem::invalid(message, "/api/openapi.json describes the operations and their options.")
}

fn authenticate(admission: &Admission, headers: &HeaderMap) -> Result<Claims, Problem> {
    let claims = admission.keys.operator.verify(bearer_token(headers)).map_err(|_| {
        let hint = "Send the token of `framewire-relay token --role operator` as a bearer token.";
        Problem::new(code::TOKEN_INVALID, "This is no operator's token of this relay.", hint)
    })?;
    claims.check_expiry(unix_now())?;
    admission.registry.lock().rules.check(&claims)?;
    Ok(claims)
}

async fn read_options(request: Request) -> Result<Options, Problem> {
    let query = request.uri().query().unwrap_or_default();
    // Options in the query of a POST count too. If they were ignored, a pause of one node would pause all.
    let mut options: Options = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(request.into_body(), MAX_BODY_BYTES)).await;
    let body = body.ok().and_then(Result::ok).ok_or_else(|| invalid("The body is cut off, or longer than 64 KiB."))?;
    if body.is_empty() {
        return Ok(options);
    }
    let fields: Map<String, Value> = serde_json::from_str(&framewire_transport::decode_text(&body))
        .map_err(|error| invalid(format!("The body is no JSON object: {error}.")))?;
    for (name, field) in fields {
        // An empty list is refused, since leaving an option out can widen what is done.
        let list = field.as_array().filter(|list| !list.is_empty());
        for value in list.map_or(std::slice::from_ref(&field), Vec::as_slice) {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Bool(_) | Value::Number(_) => value.to_string(),
                _ => return Err(invalid(format!("{} is no text, number or boolean.", quoted(&name)))),
            };
            options.push((name.clone(), text));
        }
    }
    Ok(options)
}

pub(super) fn parse(operation: &Operation, options: &Options) -> Result<StateCommand, Problem> {
    let commands = openapi::commands();
    let known = operation.options(&commands);
    let mut arguments = vec![operation.command.to_owned()];
    for (name, value) in options {
        let option = known.iter().find(|option| option.get_id() == name.as_str());
        let option = option.ok_or_else(|| invalid(format!("This operation has no option {}.", quoted(name))))?;
        match value.as_str() {
            _ if !is_flag(option) => arguments.push(format!("--{name}={value}")),
            "true" => arguments.push(format!("--{name}")),
            "false" => {}
            _ => return Err(invalid(format!("{name} is true or false."))),
        }
    }
    let parsed = commands.try_get_matches_from(arguments).and_then(|matches| StateCommand::from_arg_matches(&matches));
    match parsed {
        // It would outlast the revocation of the token that made it.
        Ok(StateCommand::Token(arguments)) if arguments.is_for_operator() => {
            let hint = "Run `framewire-relay token --role operator`.";
            Err(Problem::new(code::NOT_ALLOWED, "The API makes no operator's token.", hint))
        }
        Ok(StateCommand::Recordings(_))
            if operation.method == "POST" && options.iter().all(|(name, _)| name != "delete") =>
        {
            Err(invalid("delete names no recording."))
        }
        Ok(command) => Ok(command),
        Err(error) => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            Err(invalid(format!("The options are wrong: {}", cause.split_whitespace().collect::<Vec<_>>().join(" "))))
        }
    }
}

/// For the audit. A token is named by its id.
fn describe(options: &Options, answer: &Value) -> String {
    let option = |(name, value): &(String, String)| match Claims::unverified(&bare_token(value)) {
        Some(claims) => format!("{name}={}", claims.id),
        None => format!("{name}={value}"),
    };
    let made = answer["id"].as_str().map(|id| format!("id={id}"));
    made.into_iter()
        .chain(options.iter().map(option))
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(MAX_AUDITED_CHARACTERS)
        .collect()
}

async fn serve(
    State(api): State<Arc<Api>>,
    Extension(peer): Extension<TcpPeer>,
    Path(name): Path<String>,
    request: Request,
) -> Response {
    let refusal = |status, problem: Problem| json_response(status, &json!(ProblemJson::from(problem)));
    let claims = match authenticate(&api.admission, request.headers()) {
        Ok(claims) => claims,
        Err(problem) => {
            return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal(StatusCode::UNAUTHORIZED, problem))
                .into_response();
        }
    };
    let is_meant = |operation: &&Operation| operation.command == name && operation.method == request.method();
    let Some(operation) = OPERATIONS.iter().find(is_meant) else {
        return refusal(StatusCode::NOT_FOUND, invalid(format!("There is no {} /api/{name:.40}.", request.method())));
    };
    let address = client_address(peer.address, request.headers(), &api.admission.settings);
    let subject = Subject { role: "operator".into(), ..Subject::new("", &claims, Role::Viewer, Some(address)) };
    match run(api, operation, request, subject).await {
        Ok(answer) => json_response(StatusCode::OK, &answer),
        Err(problem) => ErrorResponse::from(problem).into_response(),
    }
}

async fn run(
    api: Arc<Api>,
    operation: &'static Operation,
    request: Request,
    subject: Subject,
) -> Result<Value, Problem> {
    let options = read_options(request).await?;
    let command = parse(operation, &options)?;
    let _running = api.running.acquire().await;
    let api = api.clone();
    // The audit is in the same task, which goes on if the client leaves.
    let work = move || {
        let context = Context::new(&api.folder, &*api.store);
        let mut answer = command.run(&context)?.json;
        if operation.method != "GET" {
            api.admission.audit.add_with(Event::Operator, &subject, operation.command, describe(&options, &answer));
        }
        answer["warnings"] = context.warnings.take().into();
        Ok(answer)
    };
    tokio::task::spawn_blocking(work).await.map_err(|error| system_error("answer a request", error))?
}
