//! Figures about the node and its viewers, for the viewers themselves and for the operator.

use std::time::Duration;

use framewire_transport::{Message, PresetName};

use super::{Hub, Peer, ViewerId};
use crate::Problem;

#[derive(Debug)]
pub(crate) struct NodeReport {
    pub(crate) problem: Option<Problem>,
    pub(crate) round_trip: Duration,
    /// Each lane's.
    pub(crate) presets: Vec<PresetName>,
}

#[derive(Debug, Default)]
pub(crate) struct ViewerReport {
    /// `None` if it watches nothing.
    pub(crate) preset: Option<PresetName>,
    pub(crate) is_pinned: bool,
    pub(crate) delay: Duration,
    pub(crate) round_trip: Duration,
    /// Its share of a cap, in bytes a second.
    pub(crate) allowance: Option<u64>,
    /// The bytes that it was sent ahead of its allowance.
    pub(crate) debt: u64,
}

impl Hub {
    pub(crate) fn report_node(&self) -> NodeReport {
        let presets = self.lanes.values().map(|lane| lane.wish.preset).collect();
        NodeReport { problem: self.problem(), round_trip: self.upstream(), presets }
    }

    pub(crate) fn report_viewer(&self, id: ViewerId, now: Duration) -> ViewerReport {
        let Some(viewer) = self.viewers.get(&id) else { return ViewerReport::default() };
        ViewerReport {
            preset: viewer.watches.values().filter_map(|watch| Some(watch.told?.preset)).max(),
            is_pinned: viewer.watches.values().any(|watch| watch.pinned.is_some()),
            delay: viewer.window.delay() + self.upstream() / 2,
            round_trip: viewer.window.round_trip(),
            allowance: viewer.allowance.rate,
            debt: viewer.allowance.balance(now).map_or(0, |balance| -balance as u64),
        }
    }

    pub(super) fn on_stats_request(&mut self, id: ViewerId, monitor: u32) {
        let report = self.report_viewer(id, Duration::ZERO);
        let [delay, round_trip] = [report.delay, report.round_trip].map(|time| time.as_micros() as u64);
        self.mail
            .push((Peer::Viewer(id), Message::Stats { monitor, delay, round_trip, viewers: self.watching() as u32 }));
    }
}
