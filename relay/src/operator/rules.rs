//! `limit`, `pause` and `revoke`. Each saves its change, and then tells the running relays to reload the rules.

use std::cell::LazyCell;

use framewire_command::{
    table::{counted, or_empty, table},
    units::Rate,
};
use framewire_protocol::{Claims, PresetName};
use serde_json::json;

use super::output::{CommandOutput, Context};
use crate::{
    Problem,
    admin::Request,
    reports::Reports,
    rules::{Revoked, RuleChange, Rules, Target},
    settings::{Limit, Name},
    status::Status,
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

/// The token in a link, or else the text itself, without the breaks that a terminal or a mail program has put in.
pub(super) fn bare_token(given: &str) -> String {
    let given: String = given.split_whitespace().collect();
    let in_link = given.rsplit_once("token=").and_then(|(_, rest)| rest.split(['&', '\'', '"', '>']).next());
    in_link.unwrap_or(&given).into()
}

type OpenReports<'a> = Box<dyn FnOnce() -> Option<Box<dyn Reports>> + 'a>;

/// The state that a command checks its arguments against.
struct RelayState<'a> {
    context: &'a Context<'a>,
    rules: Rules,
    /// `None` on a full disk or if the database is damaged. Neither may prevent a rule change. It is opened only if it is
    /// needed, since that waits for every relay.
    database: LazyCell<Option<Box<dyn Reports>>, OpenReports<'a>>,
}

impl<'a> RelayState<'a> {
    fn load(context: &'a Context<'a>) -> Result<Self, Problem> {
        let open: OpenReports<'a> = Box::new(|| {
            // Saving puts the newest connections into the database.
            _ = context.store.ask_relays(Request::Save);
            context.store.reports().ok()
        });
        Ok(Self { context, rules: context.store.known_rules()?, database: LazyCell::new(open) })
    }

    fn has_token(&self, id: &str) -> bool {
        self.rules.revoked.contains(&Revoked::Token(id.into()))
            || self.rules.limits.contains_key(&Target::Token(id.into()))
            || self.database.as_ref().is_some_and(|database| database.knows_token(id).unwrap_or(false))
            || self.is_connected(id)
    }

    fn is_connected(&self, id: &str) -> bool {
        let answers = self.context.store.ask_relays(Request::Status).into_iter().flatten().flatten();
        let relays: Vec<Status> = answers.flat_map(serde_json::from_value).collect();
        let mut nodes = relays.iter().flat_map(|status| &status.nodes);
        nodes.any(|node| node.viewers.iter().chain(&node.connection).any(|connection| connection.token == id))
    }

    /// Finds the token id in an id, a token or a link.
    fn token_id(&self, given: &str) -> Result<String, Problem> {
        let token = &bare_token(given);
        if Claims::could_be_id(given.trim()) {
            return Ok(given.trim().into());
        }
        let keys = self.context.store.open_keys()?;
        if let Ok(claims) = keys.token.verify(token).or_else(|_| keys.operator.verify(token)) {
            return Ok(claims.id);
        }
        if self.has_token(given.trim()) {
            return Ok(given.trim().into());
        }
        if Claims::could_be_id(token) {
            return Ok(token.into());
        }
        // Only the running relay has the backends' keys. Their tokens are told from another relay's by their ids.
        let backends =
            Claims::unverified(token).filter(|claims| !Claims::could_be_id(&claims.id) || self.has_token(&claims.id));
        backends.map(|claims| claims.id).ok_or_else(|| {
            Problem::invalid(
                "That is no token of this relay's.",
                "Give the whole link in quotes, or the id that `status` shows.",
            )
        })
    }

    /// A name that the relay has never seen is likely mistyped, but may be a node that is yet to come.
    fn check_node(&self, target: &Target) {
        if let Target::Node(name) = target
            && let Some(Ok(nodes)) = self.database.as_ref().map(|database| database.nodes())
            && !nodes.contains_key(name)
        {
            self.context.warn(format!("no node called {name} has connected to this relay."));
        }
    }
}

fn target_of(node: Option<Name>) -> Target {
    node.map_or(Target::Relay, |Name(name)| Target::Node(name))
}

/// Makes the relays reload the rules. Returns how many connections that closed, or `None` if no relay is running.
fn reload_relays(context: &Context<'_>) -> Result<Option<usize>, Problem> {
    let meaning = "It gets the change from the database, or from another relay.";
    let cut = context.ask_relays::<usize>(Request::ReloadRules, meaning).map_err(|problem| {
        let message = format!("The order is saved, but not confirmed. {}", problem.message());
        Problem::new(problem.code(), message, problem.hint())
    })?;
    Ok(cut.into_iter().reduce(|sum, cut| sum + cut))
}

pub(super) fn limit(arguments: LimitArguments, context: &Context<'_>) -> Result<CommandOutput, Problem> {
    let state = RelayState::load(context)?;
    let limit = Limit { preset: arguments.preset, bandwidth: arguments.bandwidth };
    let target = match arguments.token {
        Some(token) => Target::Token(state.token_id(&token)?),
        None => target_of(arguments.node),
    };
    let limits = if arguments.reset {
        context.store.record(RuleChange::ResetLimit(target.clone()))?.after.limits
    } else if limit != Limit::default() {
        context.store.record(RuleChange::limit(target.clone(), limit))?.after.limits
    } else {
        state.rules.limits.clone()
    };
    let is_running = reload_relays(context)?.is_some();
    state.check_node(&target);
    let rows =
        limits.iter().map(|(target, limit)| [target.to_string(), or_empty(limit.preset), or_empty(limit.bandwidth)]);
    let text = if limits.is_empty() {
        "No limit is set with this command, so the settings and the tokens decide.".into()
    } else {
        let text = table(["FOR", "PRESET", "BANDWIDTH"], rows);
        if is_running { text } else { format!("{text}\n\n{}", NOT_RUNNING.trim()) }
    };
    let rows = limits.iter().map(|(target, limit)| {
        let (target, name) = target.parts();
        let bits = limit.bandwidth.map(|rate| 8 * rate.0.unwrap_or(0));
        json!({ "scope": target, "name": name, "preset": limit.preset, "bandwidth": bits })
    });
    Ok(CommandOutput { json: json!({ "running": is_running, "limits": rows.collect::<Vec<_>>() }), text })
}

pub(super) fn pause(arguments: PauseArguments, context: &Context<'_>) -> Result<CommandOutput, Problem> {
    let state = RelayState::load(context)?;
    let target = target_of(arguments.node);
    let change = if arguments.resume { RuleChange::Resume } else { RuleChange::Pause };
    let paused = context.store.record(change(target.clone()))?.after.paused;
    let is_running = reload_relays(context)?.is_some();
    state.check_node(&target);
    let all = paused.contains(&Target::Relay);
    let nodes: Vec<_> =
        paused.iter().filter(|target| **target != Target::Relay).map(|target| target.parts().1).collect();
    let text = if all {
        "Every node is paused, until `pause --resume`.".into()
    } else if nodes.is_empty() {
        "No node is paused.".into()
    } else {
        format!("Paused until `pause --resume`: {}.", nodes.join(", "))
    };
    let json = json!({ "running": is_running, "all": all, "nodes": nodes });
    Ok(CommandOutput { json, text: text + if is_running { "" } else { NOT_RUNNING } })
}

pub(super) fn revoke(arguments: RevokeArguments, context: &Context<'_>) -> Result<CommandOutput, Problem> {
    let state = RelayState::load(context)?;
    let revoked = match (arguments.token, arguments.holder.as_deref().map(str::trim)) {
        (Some(token), _) => Revoked::Token(state.token_id(&token)?),
        (None, Some(holder)) if !holder.is_empty() => Revoked::Holder(holder.into()),
        _ => {
            return Err(Problem::invalid(
                "The holder is empty.",
                "Give one that `status` or `usage` shows, or a --token.",
            ));
        }
    };
    let change =
        if arguments.undo { RuleChange::Unrevoke(revoked.clone()) } else { RuleChange::Revoke(revoked.clone()) };
    let recorded = context.store.record(change)?;
    let has_changed = recorded.before != recorded.after;
    let (kind, name) = revoked.parts();
    let cut = reload_relays(context)?;
    if let Revoked::Holder(holder) = &revoked
        && !arguments.undo
        && let Some(Ok(false)) = state.database.as_ref().map(|database| database.knows_holder(holder))
    {
        context.warn(format!("no holder {holder:?} has used this relay. Case and spelling matter."));
    }
    let text = match (arguments.undo, cut) {
        (true, _) => format!("The {kind} {name:?} {} revoked.", if has_changed { "is no longer" } else { "was not" }),
        (false, Some(cut)) => format!("The {kind} {name:?} is revoked, which cut {}.", counted(cut, "connection")),
        (false, None) => format!("The {kind} {name:?} is revoked.{NOT_RUNNING}"),
    };
    Ok(CommandOutput {
        json: json!({ "running": cut.is_some(), kind: name, "revoked": !arguments.undo, "cut": cut.unwrap_or(0) }),
        text,
    })
}
