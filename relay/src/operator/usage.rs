//! `framewire-relay usage`.

use std::collections::BTreeMap;

use clap::ValueEnum;
use framewire_command::{
    table::{or_empty, table},
    units::Volume,
};
use framewire_protocol::unix_now;
use framewire_transport::Traffic;
use jiff::{civil::Date, tz::TimeZone};
use serde_json::json;

use super::output::{CommandOutput, Context};
use crate::{
    Problem,
    usage::{self, BudgetStatus, UsageKey},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The month, by UTC [default: this one]
    #[arg(long, value_name = "YYYY-MM", value_parser = parse_month)]
    month: Option<Date>,
    /// What to tell apart
    #[arg(long, value_enum, value_delimiter = ',', default_value = "day,node,holder")]
    by: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Key {
    Day,
    Node,
    Holder,
    Token,
}

pub(super) fn parse_month(text: &str) -> Result<Date, &'static str> {
    let parts = text.trim().split_once(['-', '/']).and_then(|(year, month)| year.parse().ok().zip(month.parse().ok()));
    let date = parts.filter(|&(year, _)| year >= 1970).and_then(|(year, month)| Date::new(year, month, 1).ok());
    date.ok_or("give a year and a month, such as 2026-03")
}

/// Extrapolates the month's total from the rate since counting began; `None` unless `now` is in that month.
fn projection(sent: u64, month: Date, counting_since: u64, now: u64) -> Option<u64> {
    let start = TimeZone::UTC.to_timestamp(month.first_of_month().into()).ok()?.as_second() as u64;
    let end = start + month.days_in_month() as u64 * 24 * 3600;
    // The first minutes of a month say little about the rest.
    let elapsed = now.saturating_sub(start.max(counting_since)).max(3600);
    (start..end).contains(&now).then(|| sent + (sent as f64 * (end - now) as f64 / elapsed as f64) as u64)
}

pub(super) fn run(arguments: Arguments, context: &Context<'_>) -> Result<CommandOutput, Problem> {
    context.save_relays();
    let database = context.store.reports()?;
    let now = unix_now();
    let month = arguments.month.unwrap_or_else(|| usage::date_of(now));
    let name = usage::month_of(month);
    let mut rows = BTreeMap::<_, Traffic>::new();
    let mut total = Traffic::default();
    for (UsageKey { day, node, holder, token }, traffic) in database.usage(&name)? {
        let keys = [(Key::Day, day), (Key::Node, node), (Key::Holder, holder), (Key::Token, token)];
        usage::add(
            rows.entry(keys.map(|(key, value)| arguments.by.contains(&key).then_some(value))).or_default(),
            traffic,
        );
        usage::add(&mut total, traffic);
    }
    let projected = projection(total.sent, month, database.counting_since()?, now);
    let budget = context.store.serve_info()?.and_then(|info| info.monthly_budget).filter(|_| projected.is_some());
    let warning = BudgetStatus::of(total.sent, budget).warning().or_else(|| {
        (projected > budget && budget.is_some()).then(|| "At this rate the budget will not last the month.".into())
    });

    let bytes = |count: u64| Volume(Some(count)).to_string();
    let lines = rows.iter().map(|(keys, traffic)| {
        let [day, node, holder, token] = keys.clone().map(|key| key.unwrap_or("all".into()));
        [day, node, holder, token, bytes(traffic.sent), bytes(traffic.received)]
    });
    let summary = format!(
        "{name}: {} sent and {} received.{}{}",
        bytes(total.sent),
        bytes(total.received),
        or_empty(
            projected.map(|sent| format!(" At this rate, {} will have been sent by the month's end.", bytes(sent)))
        ),
        or_empty(budget.map(|budget| format!(" The budget is {}.", bytes(budget)))),
    );
    let lines = (!rows.is_empty()).then(|| table(["DAY", "NODE", "HOLDER", "TOKEN", "SENT", "RECEIVED"], lines));
    let text = [lines, Some(summary), warning.clone()].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let rows = rows.iter().map(|([day, node, holder, token], Traffic { sent, received })| {
        json!({ "day": day, "node": node, "holder": holder, "token": token, "sent": sent, "received": received })
    });
    let json = json!({
        "month": name,
        "sent": total.sent,
        "received": total.received,
        "projected": projected,
        "monthly_budget": budget,
        "warning": warning,
        "rows": rows.collect::<Vec<_>>(),
    });
    Ok(CommandOutput { json, text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_month_is_projected_from_the_days_that_were_counted() {
        const DAY: u64 = 24 * 3600;
        let april = parse_month("2026-4").unwrap();
        let first = 1_775_001_600;
        assert_eq!(projection(100, april, 0, first + 10 * DAY), Some(300));
        assert_eq!(projection(100, april, first + 18 * DAY, first + 20 * DAY), Some(600));
        assert_eq!(projection(100, april, 0, first + 30 * DAY), None);
    }
}
