//! Figures about a node and its viewers, for the viewers themselves and for the operator.

use std::time::Duration;

use framewire_protocol::{PresetName, Problem};

#[derive(Debug)]
pub struct NodeReport {
    pub problem: Option<Problem>,
    pub round_trip: Duration,
    /// Each lane's.
    pub presets: Vec<PresetName>,
}

#[derive(Debug, Default)]
pub struct ViewerReport {
    /// `None` if the viewer watches nothing.
    pub preset: Option<PresetName>,
    pub is_pinned: bool,
    pub delay: Duration,
    pub round_trip: Duration,
    /// The viewer's share of a bandwidth cap, in bytes per second.
    pub allowance: Option<u64>,
    /// The bytes that it was sent ahead of that.
    pub debt: u64,
}
