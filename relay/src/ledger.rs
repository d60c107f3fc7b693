//! Bytes by day, node and holder, and how the month's total stands against the budget. Days and months are UTC's.

use std::collections::HashMap;

use framewire_transport::{PresetName, Traffic};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

/// The share of the budget, in percent, at which the operator is warned; and those from which each preset is the highest.
const WARNING: u64 = 80;
const STEPS: [(u64, PresetName); 3] = [(100, PresetName::Steady), (95, PresetName::Smooth), (90, PresetName::Sharp)];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Account {
    /// `YYYY-MM-DD`.
    pub(crate) day: String,
    pub(crate) node: String,
    pub(crate) holder: String,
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
pub(crate) struct Standing {
    pub(crate) is_warned: bool,
    pub(crate) highest: PresetName,
}

impl Standing {
    pub(crate) fn of(sent: u64, budget: Option<u64>) -> Self {
        let percent = budget.map_or(0, |budget| (u128::from(sent) * 100 / u128::from(budget.max(1))) as u64);
        let step = STEPS.into_iter().find(|&(from, _)| percent >= from);
        Self { is_warned: percent >= WARNING, highest: step.map(|(_, highest)| highest).unwrap_or_default() }
    }

    pub(crate) fn warning(self) -> Option<String> {
        self.is_warned.then(|| match STEPS.into_iter().find(|&(_, highest)| highest == self.highest) {
            Some((from, highest)) => {
                format!("{from}% of the monthly budget is spent, so no viewer gets more than {highest}.")
            }
            None => {
                format!("{WARNING}% of the monthly budget is spent. From {}%, the presets are lowered.", STEPS[2].0)
            }
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// What the database does not have yet.
    pub(crate) unsaved: HashMap<Account, Traffic>,
    /// By node, since the relay started.
    pub(crate) totals: HashMap<String, Traffic>,
    today: Date,
    sent_this_month: u64,
}

impl Ledger {
    pub(crate) fn new(today: Date, sent_this_month: u64) -> Self {
        Self { today, sent_this_month, ..Self::default() }
    }

    pub(crate) fn turn_to(&mut self, today: Date) {
        if std::mem::replace(&mut self.today, today).first_of_month() != today.first_of_month() {
            self.sent_this_month = 0;
        }
    }

    pub(crate) fn sent_this_month(&self) -> u64 {
        self.sent_this_month
    }

    pub(crate) fn count(&mut self, node: &str, holder: &str, traffic: Traffic) {
        if traffic != Traffic::default() {
            let account = Account { day: self.today.to_string(), node: node.into(), holder: holder.into() };
            add(self.unsaved.entry(account).or_default(), traffic);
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
        let standings = [799, 800, 899, 900, 950, 999, 1000].map(|sent| Standing::of(sent, Some(1000)));
        assert_eq!(standings.map(|standing| standing.is_warned), [false, true, true, true, true, true, true]);
        let highest = standings.map(|standing| standing.highest.as_str());
        assert_eq!(highest, ["native", "native", "native", "sharp", "smooth", "smooth", "steady"]);

        let mut ledger = Ledger::new(Date::constant(2026, 12, 30), 5);
        for (day, total) in [(Date::constant(2026, 12, 31), 15), (Date::constant(2027, 1, 1), 10)] {
            ledger.turn_to(day);
            ledger.count("desk", "", Traffic { sent: 10, received: 99 });
            assert_eq!(ledger.sent_this_month(), total);
        }
        assert_eq!(ledger.unsaved.len(), 2);
    }
}
