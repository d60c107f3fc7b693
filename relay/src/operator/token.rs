//! `framewire-relay token`.

use std::time::Duration;

use clap::ValueEnum;
use framewire_command::{self as command, units::Rate};
use framewire_protocol::{Claims, Link, PresetName, Rights, Scope};
use serde_json::json;

use super::output::{CommandOutput, Context};
use crate::{
    Problem, Role, code,
    settings::{BaseUrl, Name},
};

/// Stands in the place of a node's name, in an operator's token and link.
const OPERATOR_PAGE: &str = "relay";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The node's name
    #[arg(long, value_name = "NAME", required_if_eq("role", "node"))]
    node: Option<Name>,
    /// For a node, the group that it joins. For a viewer, the group whose nodes it may watch
    #[arg(long, value_name = "NAME")]
    group: Option<Name>,
    /// What the link lets its bearer do
    #[arg(long, value_enum, default_value_t = RoleArgument::Viewer)]
    role: RoleArgument,
    /// Further rights, joined by commas. For a viewer: terminal, exec or files to see those, and replay
    #[arg(long, value_name = "LIST")]
    scope: Vec<String>,
    /// Rights to take away: any scope, such as control, terminal, exec, files or computer
    #[arg(long, value_name = "LIST")]
    without: Vec<String>,
    /// Let it open the recordings too. For one node, the link leads to their player
    #[arg(long)]
    replay: bool,
    /// Who it is for, as other viewers, `status`, `usage`, `audit` and `revoke` will know them
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    holder: String,
    /// For an agent: its commands start in the folder sessions/ID of the node's shared folder or home
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// When it expires and its connections end, such as 90m, 12h or 30d. A node renews its own [default: 1d, for a node 365d]
    #[arg(long, value_name = "TIME", value_parser = command::parse_lifetime)]
    expires: Option<Duration>,
    /// The highest preset, for its bearer or for a node's viewers
    #[arg(long)]
    preset: Option<PresetName>,
    /// The bandwidth for all who use it, or for all of a node's viewers, such as 5mbit
    #[arg(long, value_name = "RATE")]
    bandwidth: Option<Rate>,
    /// Where the bearer reaches the relay, such as https://relay.example:7420 [default: as `serve` last had it]
    #[arg(long, env = "FRAMEWIRE_RELAY_URL")]
    url: Option<BaseUrl>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RoleArgument {
    /// See the node's picture, and who has control
    Viewer,
    /// Watch it, and take control as far as it allows
    Controller,
    /// The same for a program, from which a person can take control at once
    Agent,
    /// Share a desktop as the node
    Node,
    /// Use the operator's page and the HTTP API, which can make every other kind of link
    Operator,
}

impl Arguments {
    pub(super) fn is_for_operator(&self) -> bool {
        self.role == RoleArgument::Operator
    }

    fn check_subject(&self) -> Result<(), Problem> {
        let has_subject = self.node.is_some() || self.group.is_some();
        let has_rights = !self.scope.is_empty() || !self.without.is_empty() || self.replay || self.session.is_some();
        if !self.is_for_operator() && !has_subject {
            return Err(Problem::invalid("The link needs a node or a group.", "Give --node NAME or --group NAME."));
        }
        if self.is_for_operator() && (has_subject || has_rights || self.preset.is_some() || self.bandwidth.is_some()) {
            let message = "An operator's link is for everything, and cannot be narrowed.";
            return Err(Problem::invalid(message, "Give it only --holder, --expires and --url."));
        }
        Ok(())
    }
}

pub(super) fn run(arguments: Arguments, &Context { store, .. }: &Context<'_>) -> Result<CommandOutput, Problem> {
    arguments.check_subject()?;
    let is_for_operator = arguments.is_for_operator();
    let (role, days) = match arguments.role {
        RoleArgument::Viewer | RoleArgument::Operator => (Role::Viewer, 1),
        RoleArgument::Controller => (Role::Controller, 1),
        RoleArgument::Agent => (Role::Agent, 1),
        RoleArgument::Node => (Role::Node, 365),
    };
    let [node, group] = [arguments.node, arguments.group].map(|name| name.map(|name| name.0).unwrap_or_default());
    if role != Role::Node && !node.is_empty() && !group.is_empty() {
        let hint = "Give one of them, or add --role node to put the node in the group.";
        return Err(Problem::invalid("A viewer's link is for a node or for a group, not both.", hint));
    }
    let mut scopes = Scope::parse_list(&arguments.scope.join(","))?;
    if arguments.replay && !scopes.contains(&Scope::Replay) {
        scopes.push(Scope::Replay);
    }
    let without = Scope::parse_list(&arguments.without.join(","))?;
    check_scopes(role, &scopes, &without)?;
    arguments.session.as_deref().map_or(Ok(()), framewire_protocol::check_session)?;
    let lifetime = arguments.expires.unwrap_or(Duration::from_secs(days * 24 * 3600));
    let names = |scopes: &[Scope]| scopes.iter().map(Scope::to_string).collect();
    let claims = Claims {
        group,
        session: arguments.session.unwrap_or_default(),
        scopes: names(&scopes),
        without: names(&without),
        recordings_since: without.contains(&Scope::History).then(|| jiff::Timestamp::now().as_millisecond() as u64),
        preset: arguments.preset,
        bandwidth: arguments.bandwidth.and_then(|rate| rate.0).map(|bytes| 8 * bytes),
        ..Claims::new(&node, role, arguments.holder.trim(), lifetime)
    };
    let last_run = store.serve_info()?;
    if last_run.is_some() && store.known_rules()?.check(&claims).is_err() {
        let message = format!("The holder {:?} is revoked, so the link would not work.", claims.holder);
        return Err(Problem::new(code::TOKEN_REVOKED, message, "Take that back with `revoke --undo --holder`."));
    }
    let is_pinned = last_run.as_ref().is_none_or(|info| info.is_pinned);
    let url = arguments.url.map(|url| url.0).or(last_run.map(|info| info.url));
    let url = url.ok_or_else(|| store.never_ran())?;
    let keys = store.open_keys()?;
    let token = if is_for_operator { &keys.operator } else { &keys.token }.sign(&claims)?;
    let pin = is_pinned.then(|| keys.pin());
    let link = if is_for_operator {
        Link::new(&url, OPERATOR_PAGE, &token, None)?.for_page('o')
    } else if node.is_empty() {
        Link::new(&url, &claims.group, &token, pin)?.for_page('g')
    } else if arguments.replay && Rights::of(&claims).has(Scope::Replay) {
        Link::new(&url, &node, &token, pin)?.for_page('r')
    } else {
        Link::new(&url, &node, &token, pin)?.to_string()
    };
    let json = json!({ "link": link, "token": token, "id": claims.id, "expires": claims.expires });
    Ok(CommandOutput { json, text: link })
}

fn check_scopes(role: Role, scopes: &[Scope], without: &[Scope]) -> Result<(), Problem> {
    if role == Role::Node && !without.is_empty() {
        let hint = "A node decides what it allows, with `framewire share --allow`.";
        return Err(Problem::invalid("--without is not for a node's own link.", hint));
    }
    if scopes.contains(&Scope::History) && !scopes.contains(&Scope::Replay) {
        return Err(Problem::invalid("The scope history opens nothing without replay.", "Add --replay."));
    }
    for scope in scopes {
        scope.check_role(role)?;
        if without.contains(scope) {
            return Err(Problem::invalid(format!("The scope {scope} is both given and taken away."), "Choose one."));
        }
    }
    Ok(())
}
