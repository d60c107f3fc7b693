//! `framewire-relay status`.

use framewire_command::{
    table::{counted, format_time, or_empty, table},
    units::{Rate, Volume},
};
use serde_json::json;

use super::output::{CommandOutput, Context};
use crate::{
    Problem,
    admin::Request,
    status::{ClientStatus, NodeStatus, RelayStatus, Status},
};

fn rate(bits: u64) -> String {
    Rate(Some(bits / 8)).to_string()
}

fn state(node: &NodeStatus) -> String {
    match (&node.problem, node.last_seen) {
        (None, _) => "live".into(),
        (Some(problem), Some(seen)) if node.connection.is_none() => {
            format!("{}, last seen {}", problem.code, format_time(seen))
        }
        (Some(problem), _) => problem.code.clone(),
    }
}

fn node_row(node: &NodeStatus) -> [String; 10] {
    let of = |cell: fn(&ClientStatus) -> String| or_empty(node.connection.as_ref().map(cell));
    [
        node.name.clone(),
        node.group.clone(),
        node.viewers.len().to_string(),
        node.lanes.iter().map(|preset| preset.as_str()).collect::<Vec<_>>().join(","),
        of(|client| rate(client.rate)),
        of(|client| format!("{} ms", client.delay_ms)),
        node.bandwidth
            .map_or(node.highest_preset.to_string(), |bits| format!("{}, {}", node.highest_preset, rate(bits))),
        of(|client| client.transport.clone()),
        of(|client| client.token.clone()),
        state(node),
    ]
}

fn viewer_row(node: &NodeStatus, viewer: &ClientStatus) -> [String; 9] {
    [
        node.name.clone(),
        viewer.holder.clone(),
        or_empty(viewer.preset.map(|preset| format!("{preset}{}", if viewer.pinned { " (pinned)" } else { "" }))),
        rate(viewer.rate),
        format!("{} ms", viewer.delay_ms),
        or_empty(viewer.allowance.map(rate)),
        viewer.transport.clone(),
        or_empty(viewer.address.as_ref()),
        viewer.token.clone(),
    ]
}

fn relay_row(relay: &RelayStatus) -> [String; 6] {
    let state = match relay {
        RelayStatus { is_draining: true, .. } => "draining",
        RelayStatus { has_database: false, .. } => "no database",
        _ => "ready",
    };
    let [nodes, viewers, peers] = [relay.nodes, relay.viewers, relay.peers].map(|count| count.to_string());
    [relay.url.clone(), relay.peer_url.clone(), nodes, viewers, peers, state.into()]
}

pub(super) fn run(context: &Context<'_>) -> Result<CommandOutput, Problem> {
    let relays = context.ask_relays::<Status>(Request::Status, "Its nodes and viewers are not listed.")?;
    let status = relays.into_iter().reduce(Status::merge).ok_or_else(|| context.store.not_running())?;
    let viewers: Vec<_> =
        status.nodes.iter().flat_map(|node| node.viewers.iter().map(|viewer| viewer_row(node, viewer))).collect();
    let summary = format!(
        "{}{} and {}, taking {}{}, at up to {}. {} sent this month{}.",
        if status.paused { "Paused. " } else { "" },
        counted(status.nodes.iter().filter(|node| node.connection.is_some()).count(), "node"),
        counted(viewers.len(), "viewer"),
        rate(status.rate),
        or_empty(status.bandwidth.map(|bits| format!(" of {}", rate(bits)))),
        status.highest_preset,
        Volume(Some(status.sent_this_month)),
        or_empty(status.monthly_budget.map(|bytes| format!(", of {}", Volume(Some(bytes))))),
    );
    let heading = ["NODE", "GROUP", "VIEWERS", "LANES", "UPLOAD", "DELAY", "LIMIT", "OVER", "TOKEN", "STATE"];
    let nodes = (!status.nodes.is_empty()).then(|| table(heading, status.nodes.iter().map(node_row)));
    let heading = ["VIEWER OF", "HOLDER", "PRESET", "RATE", "DELAY", "SHARE", "OVER", "FROM", "TOKEN"];
    let viewers = (!viewers.is_empty()).then(|| table(heading, viewers));
    let heading = ["RELAY", "PEER URL", "NODES", "VIEWERS", "PEERS", "STATE"];
    let relays = (!status.relays.is_empty()).then(|| table(heading, status.relays.iter().map(relay_row)));
    let parts: Vec<_> = [Some(summary), status.warning.clone(), relays, nodes, viewers].into_iter().flatten().collect();
    Ok(CommandOutput { json: json!(status), text: parts.join("\n\n") })
}
