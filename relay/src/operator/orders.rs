//! `limit`, `pause` and `revoke`. Each is written to the database, and then a running relay is told to read it.

use std::path::Path;

use framewire_transport::{Claims, PresetName};
use serde_json::json;

use super::{
    Answer,
    table::{counted, or_empty, table},
};
use crate::{
    Keys, Problem,
    rules::{Revoked, Scope},
    serving::{self, Request},
    settings::{Limit, Name, Rate},
    store::Store,
};

const NOT_RUNNING: &str = " The relay is not running; this holds when it does.";

#[derive(clap::Args)]
pub(super) struct LimitArguments {
    /// For this node's viewers together, instead of the whole relay's
    #[arg(long, value_name = "NAME", conflicts_with = "token")]
    node: Option<Name>,
    /// For those who use this token: its id, or its link
    #[arg(long, value_name = "ID")]
    token: Option<String>,
    /// The highest preset
    #[arg(long)]
    preset: Option<PresetName>,
    /// Such as 5mbit, 600kB/s, or none
    #[arg(long, value_name = "RATE")]
    bandwidth: Option<Rate>,
    /// Go back to what the settings and the token say
    #[arg(long, conflicts_with_all = ["preset", "bandwidth"])]
    reset: bool,
}

#[derive(clap::Args)]
pub(super) struct PauseArguments {
    /// Only this node
    #[arg(long, value_name = "NAME")]
    node: Option<Name>,
    /// Let the picture run again
    #[arg(long)]
    resume: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whom").required(true))]
pub(super) struct RevokeArguments {
    /// The token's id, as `token` and `status` show it, or its link. A node's takes the links that it printed along
    #[arg(long, value_name = "ID", group = "whom")]
    token: Option<String>,
    /// Every token with this holder, later ones too
    #[arg(long, value_name = "TEXT", group = "whom")]
    holder: Option<String>,
    /// Take a revocation back
    #[arg(long)]
    undo: bool,
}

/// From an id, a token or a link.
fn token_id(given: &str, folder: &Path, store: &Store) -> Result<String, Problem> {
    if store.knows_token(given.trim())? {
        return Ok(given.trim().into());
    }
    let given: String = given.split_whitespace().collect();
    let token = given
        .rsplit_once("token=")
        .map_or(given.as_str(), |(_, rest)| rest.split(['&', '\'', '"', '>']).next().unwrap_or(rest));
    if Claims::could_be_id(token) {
        return Ok(token.into());
    }
    // Only the running relay has the backends' keys. Their tokens are told from another relay's by their ids.
    let backends = Claims::unverified(token).filter(|claims| {
        !Claims::could_be_id(&claims.id) || store.knows_token(&claims.id).is_ok_and(|is_known| is_known)
    });
    let claims = Keys::open(folder)?.token.verify(token).ok().or(backends);
    claims.map(|claims| claims.id).ok_or_else(|| {
        Problem::invalid(
            "That is no token of this relay's.",
            "Give the whole link in quotes, or the id that `status` shows.",
        )
    })
}

/// How many connections were cut; `None` if the relay is not running.
fn tell_relay(folder: &Path) -> Result<Option<usize>, Problem> {
    serving::ask(folder, Request::Synchronise).map_err(|problem| {
        Problem::new(
            problem.code(),
            format!("The order is saved, but not confirmed. {}", problem.message()),
            problem.hint(),
        )
    })
}

/// A name that the relay has never seen is likely mistyped, but may be a node that is yet to come.
fn scope_of(node: Option<Name>, store: &Store) -> Result<Scope, Problem> {
    let Some(Name(name)) = node else { return Ok(Scope::Relay) };
    if !store.nodes(0)?.contains_key(&name) {
        crate::command::note(format_args!("warning: no node called {name} has connected to this relay."));
    }
    Ok(Scope::Node(name))
}

pub(super) fn limit(arguments: LimitArguments, folder: &Path) -> Result<Answer, Problem> {
    let (store, limit) = (Store::open(folder)?, Limit { preset: arguments.preset, bandwidth: arguments.bandwidth });
    // So that the database knows of a node that has only just come.
    _ = tell_relay(folder);
    let scope = match arguments.token {
        Some(token) => Scope::Token(token_id(&token, folder, &store)?),
        None => scope_of(arguments.node, &store)?,
    };
    if arguments.reset {
        store.reset_limit(&scope)?;
    } else if limit != Limit::default() {
        store.set_limit(&scope, limit)?;
    }
    let (is_running, limits) = (tell_relay(folder)?.is_some(), store.rules()?.limits);
    let rows =
        limits.iter().map(|(scope, limit)| [scope.to_string(), or_empty(limit.preset), or_empty(limit.bandwidth)]);
    let text = match (limits.is_empty(), is_running) {
        (true, _) => "No limit is set with this command, so the settings and the tokens decide.".into(),
        (false, true) => table(["FOR", "PRESET", "BANDWIDTH"], rows),
        (false, false) => format!("{}\n\n{}", table(["FOR", "PRESET", "BANDWIDTH"], rows), NOT_RUNNING.trim()),
    };
    let rows = limits.iter().map(|(scope, limit)| {
        let ((scope, name), bits) = (scope.parts(), limit.bandwidth.map(|rate| 8 * rate.0.unwrap_or(0)));
        json!({ "scope": scope, "name": name, "preset": limit.preset, "bandwidth": bits })
    });
    Ok(Answer { json: json!({ "running": is_running, "limits": rows.collect::<Vec<_>>() }), text })
}

pub(super) fn pause(arguments: PauseArguments, folder: &Path) -> Result<Answer, Problem> {
    let store = Store::open(folder)?;
    _ = tell_relay(folder);
    store.set_paused(&scope_of(arguments.node, &store)?, !arguments.resume)?;
    let (is_running, paused) = (tell_relay(folder)?.is_some(), store.rules()?.paused);
    let all = paused.contains(&Scope::Relay);
    let nodes: Vec<_> = paused.iter().filter(|scope| **scope != Scope::Relay).map(|scope| scope.parts().1).collect();
    let text = match (all, nodes.is_empty()) {
        (true, _) => "Every node is paused, until `pause --resume`.".into(),
        (false, true) => "No node is paused.".into(),
        (false, false) => format!("Paused until `pause --resume`: {}.", nodes.join(", ")),
    };
    let json = json!({ "running": is_running, "all": all, "nodes": nodes });
    Ok(Answer { json, text: text + if is_running { "" } else { NOT_RUNNING } })
}

pub(super) fn revoke(arguments: RevokeArguments, folder: &Path) -> Result<Answer, Problem> {
    let store = Store::open(folder)?;
    _ = tell_relay(folder);
    let revoked = match (arguments.token, arguments.holder.as_deref().map(str::trim)) {
        (Some(token), _) => Revoked::Token(token_id(&token, folder, &store)?),
        (None, Some(holder)) if !holder.is_empty() => Revoked::Holder(holder.into()),
        _ => {
            return Err(Problem::invalid(
                "The holder is empty.",
                "Give one that `status` or `usage` shows, or a --token.",
            ));
        }
    };
    if let Revoked::Holder(holder) = &revoked
        && !arguments.undo
        && !store.knows_holder(holder)?
    {
        crate::command::note(format_args!(
            "warning: no holder {holder:?} has used this relay. Case and spelling matter."
        ));
    }
    let has_changed = store.set_revoked(&revoked, !arguments.undo)?;
    let ((kind, name), cut) = (revoked.parts(), tell_relay(folder)?);
    let text = match (arguments.undo, cut) {
        (true, _) => format!("The {kind} {name:?} {} revoked.", if has_changed { "is no longer" } else { "was not" }),
        (false, Some(cut)) => format!("The {kind} {name:?} is revoked, which cut {}.", counted(cut, "connection")),
        (false, None) => format!("The {kind} {name:?} is revoked.{NOT_RUNNING}"),
    };
    Ok(Answer {
        json: json!({ "running": cut.is_some(), kind: name, "revoked": !arguments.undo, "cut": cut.unwrap_or(0) }),
        text,
    })
}
