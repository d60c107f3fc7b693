//! `computer_status`.

use framewire_engine::Monitor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{computer::Computer, error::Result, mcp::response::Response, tools::status::ControlHolder};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct NoArguments {}

#[derive(Serialize, JsonSchema)]
pub(super) struct MonitorResult {
    name: String,
    x: i32,
    y: i32,
    width: u32,
    height: u32,
    /// Pixels a point.
    scale: f64,
    primary: bool,
}

impl From<Monitor> for MonitorResult {
    fn from(Monitor { name, x, y, width, height, scale, primary, .. }: Monitor) -> Self {
        Self { name, x, y, width, height, scale: f64::from(scale) / 100.0, primary }
    }
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Holder {
    You,
    Nobody,
    Person,
    AnotherAgent,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct StatusResult {
    node: String,
    /// Whether it can be seen.
    live: bool,
    /// If not, why.
    reason: Option<String>,
    monitors: Vec<MonitorResult>,
    /// Who has control. You take it with your first input, unless a person has it.
    control: Holder,
    holder: Option<String>,
    /// What this link may do, besides looking.
    allowed: Vec<&'static str>,
    latest_frame: Option<u64>,
    /// Where the pointer was last seen in that frame: x and y.
    pointer: Option<Vec<i32>>,
}

pub(in crate::mcp) async fn status(computer: Computer, _: NoArguments) -> Result<Response<StatusResult>> {
    let status = computer.status().await?;
    let reason = status.problem.map(|problem| problem.to_string());
    let who_has = match &status.holder {
        _ if status.control == ControlHolder::You => "You have".into(),
        Some(name) => format!("{name} has"),
        None => "Nobody has".into(),
    };
    let summary = reason.clone().unwrap_or_else(|| format!("{} is live. {who_has} control.", status.node));
    let result = StatusResult {
        node: status.node,
        live: reason.is_none(),
        reason,
        monitors: status.monitors.into_iter().map(Into::into).collect(),
        control: match status.control {
            ControlHolder::You => Holder::You,
            ControlHolder::Nobody => Holder::Nobody,
            ControlHolder::Person => Holder::Person,
            ControlHolder::AnotherAgent => Holder::AnotherAgent,
        },
        holder: status.holder,
        allowed: status.allowed.names(),
        latest_frame: status.latest_frame,
        pointer: status.pointer.map(|point| vec![point.x as i32, point.y as i32]),
    };
    Ok(Response::new(summary, result))
}
