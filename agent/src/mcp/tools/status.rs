//! `computer_status`.

use framewire_engine::{Monitor, builtin::ComputerStatus};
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
struct ComputerResult {
    name: String,
    /// `asleep`, `waking` or `awake`. Any other call wakes it.
    state: &'static str,
    /// In bytes.
    disk_used: u64,
    disk_quota: u64,
    /// `this-host-only`, or with an object store `saved` or `unsaved`.
    home: &'static str,
    /// In this calendar month.
    awake_seconds: u64,
    max_awake_seconds: Option<u64>,
}

impl From<ComputerStatus> for ComputerResult {
    fn from(
        ComputerStatus { name, state, disk_used, disk_quota, home, awake_seconds, max_awake_seconds }: ComputerStatus,
    ) -> Self {
        Self {
            name,
            state: state.as_str(),
            disk_used,
            disk_quota,
            home: home.as_str(),
            awake_seconds,
            max_awake_seconds,
        }
    }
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
    /// For a computer that sleeps and wakes.
    computer: Option<ComputerResult>,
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
        computer: status.computer.map(Into::into),
        pointer: status.pointer.map(|point| vec![point.x as i32, point.y as i32]),
    };
    Ok(Response::new(summary, result))
}
