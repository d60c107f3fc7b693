//! Traffic by day, node and holder, and the month's total against the budget. Days and months are in UTC.

use std::collections::HashMap;

use framewire_protocol::PresetName;
use framewire_transport::Traffic;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::{Problem, directory::NodeRecord};

/// The percentage of the budget at which the operator is warned.
const WARNING_PERCENT: u64 = 80;
/// From each percentage of the budget on, the highest preset.
const PRESET_STEPS: [(u64, PresetName); 3] =
    [(100, PresetName::Steady), (95, PresetName::Smooth), (90, PresetName::Sharp)];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct UsageKey {
    /// `YYYY-MM-DD`.
    pub(crate) day: String,
    pub(crate) node: String,
    pub(crate) holder: String,
    /// The token's id.
    pub(crate) token: String,
}

/// Where the usage and the nodes seen are persisted. Every method may block.
pub(crate) trait UsageStore: Send {
    /// The bytes sent in a month, given as `YYYY-MM`.
    fn sent_in_month(&self, month: &str) -> Result<u64, Problem>;

    /// Deletes the nodes that have been absent for too long, and returns the others.
    fn load_nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem>;

    /// Adds to the usage and replaces these nodes' records, in one transaction.
    fn save(&mut self, usage: &HashMap<UsageKey, Traffic>, nodes: &[(String, NodeRecord)]) -> Result<(), Problem>;
}

pub(crate) fn date_of(unix_time: u64) -> Date {
    TimeZone::UTC.to_datetime(Timestamp::from_second(unix_time as i64).unwrap_or_default()).date()
}

/// `YYYY-MM`.
pub(crate) fn month_of(date: Date) -> String {
    format!("{:04}-{:02}", date.year(), date.month())
}

pub(crate) fn add(total: &mut Traffic, more: Traffic) {
    *total = Traffic { sent: total.sent + more.sent, received: total.received + more.received };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BudgetStatus {
    pub(crate) is_warned: bool,
    pub(crate) highest: PresetName,
}

impl BudgetStatus {
    pub(crate) fn of(sent: u64, budget: Option<u64>) -> Self {
        let percent = budget.map_or(0, |budget| (u128::from(sent) * 100 / u128::from(budget.max(1))) as u64);
        let step = PRESET_STEPS.into_iter().find(|&(from, _)| percent >= from);
        Self { is_warned: percent >= WARNING_PERCENT, highest: step.map(|(_, highest)| highest).unwrap_or_default() }
    }

    pub(crate) fn warning(self) -> Option<String> {
        self.is_warned.then(|| match PRESET_STEPS.into_iter().find(|&(_, highest)| highest == self.highest) {
            Some((from, highest)) => {
                format!("{from}% of the monthly budget is spent, so no viewer gets more than {highest}.")
            }
            None => {
                format!(
                    "{WARNING_PERCENT}% of the monthly budget is spent. From {}%, the presets are lowered.",
                    PRESET_STEPS[2].0
                )
            }
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct UsageMeter {
    /// Traffic that has not been saved yet.
    pub(crate) unsaved: HashMap<UsageKey, Traffic>,
    /// By node, since the relay started.
    pub(crate) totals: HashMap<String, Traffic>,
    today: Date,
    sent_this_month: u64,
}

impl UsageMeter {
    pub(crate) fn new(today: Date, sent_this_month: u64) -> Self {
        Self { today, sent_this_month, ..Self::default() }
    }

    pub(crate) fn set_date(&mut self, today: Date) {
        if self.today.first_of_month() != today.first_of_month() {
            self.sent_this_month = 0;
        }
        self.today = today;
    }

    pub(crate) fn sent_this_month(&self) -> u64 {
        self.sent_this_month
    }

    /// Takes the month's total from the store, which in a cluster has the other relays' bytes too.
    pub(crate) fn set_saved_total(&mut self, month: &str, sent: u64) {
        if month == month_of(self.today) {
            let unsaved = self.unsaved.iter().filter(|(key, _)| key.day.starts_with(month));
            self.sent_this_month = sent + unsaved.map(|(_, traffic)| traffic.sent).sum::<u64>();
        }
    }

    pub(crate) fn count(&mut self, node: &str, holder: &str, token: &str, traffic: Traffic) {
        if traffic != Traffic::default() {
            let key =
                UsageKey { day: self.today.to_string(), node: node.into(), holder: holder.into(), token: token.into() };
            add(self.unsaved.entry(key).or_default(), traffic);
            add(self.totals.entry(node.into()).or_default(), traffic);
            self.sent_this_month += traffic.sent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_first_warns_then_lowers_the_presets_and_starts_again_each_month() {
        let statuses = [799, 800, 899, 900, 950, 999, 1000].map(|sent| BudgetStatus::of(sent, Some(1000)));
        assert_eq!(statuses.map(|budget_status| budget_status.is_warned), [false, true, true, true, true, true, true]);
        let highest = statuses.map(|budget_status| budget_status.highest.as_str());
        assert_eq!(highest, ["native", "native", "native", "sharp", "smooth", "smooth", "steady"]);

        let mut meter = UsageMeter::new(Date::constant(2026, 12, 30), 5);
        for (day, total) in [(Date::constant(2026, 12, 31), 15), (Date::constant(2027, 1, 1), 10)] {
            meter.set_date(day);
            meter.count("desk", "", "", Traffic { sent: 10, received: 99 });
            assert_eq!(meter.sent_this_month(), total);
        }
        assert_eq!(meter.unsaved.len(), 2);
    }
}
