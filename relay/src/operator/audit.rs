//! `framewire-relay audit`.

use std::time::{Duration, SystemTime};

use framewire_command::{
    print, print_part,
    table::{Columns, format_time},
};
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};
use serde_json::{Value, json};

use super::output::{CommandOutput, Context};
use crate::{
    Problem,
    audit::{AuditRecord, Event, Subject},
    reports::{Filter, Selection},
};

/// Of an answer that is held in memory. The command streams its own.
const MAX_COLLECTED: u32 = 10_000;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Only this node's
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Only those with this holder or name
    #[arg(long, value_name = "TEXT")]
    holder: Option<String>,
    /// Only those with this token's id, or with a link that its node made
    #[arg(long, value_name = "ID")]
    token: Option<String>,
    /// Only these
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    event: Vec<Event>,
    /// From so long ago, such as 2h, or from a date or time in UTC, such as 2026-03-01 or "2026-03-01 14:00"
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<u64>,
    /// Up to then
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    until: Option<u64>,
    /// So many of the latest
    #[arg(long, value_name = "COUNT", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    last: u32,
}

/// In milliseconds since 1970.
fn parse_time(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().trim_end_matches(" UTC").trim_end_matches(" ago");
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let ago = |span: Duration| SystemTime::now().checked_sub(span).and_then(|time| Timestamp::try_from(time).ok());
    let time = (text.parse::<Timestamp>().ok())
        .or_else(|| in_utc(text.parse().ok()?))
        .or_else(|| in_utc(text.replace('/', "-").parse::<Date>().ok()?.into()))
        .or_else(|| ago(humantime::parse_duration(text).ok()?));
    time.map(|time| time.as_millisecond().max(0) as u64)
        .ok_or("give a span such as 2h or 7d, or a date such as 2026-03-01")
}

impl From<Arguments> for Filter {
    fn from(Arguments { node, holder, token, event, since, until, last }: Arguments) -> Self {
        let [node, holder, token] = [node, holder, token].map(|text| text.map(|text| text.trim().to_owned()));
        Self { node, holder, token, events: event.into_iter().map(Event::as_str).collect(), since, until, last }
    }
}

pub(super) fn print_all(arguments: Arguments, context: &Context<'_>, json: bool) -> Result<(), Problem> {
    context.save_relays();
    let (database, filter) = (context.store.reports()?, arguments.into());
    let selection = database.select(&filter)?;
    if json { print_json(&*selection) } else { print_table(&*selection) }
}

/// For the HTTP API.
pub(super) fn collect(arguments: Arguments, context: &Context<'_>) -> Result<CommandOutput, Problem> {
    if arguments.last > MAX_COLLECTED {
        return Err(Problem::invalid(format!("last is at most {MAX_COLLECTED}."), "Get earlier entries with until."));
    }
    context.save_relays();
    let (database, filter) = (context.store.reports()?, arguments.into());
    let selection = database.select(&filter)?;
    let mut entries = Vec::new();
    selection.for_each(&mut |entry| entries.push(to_json(entry)))?;
    Ok(CommandOutput {
        json: json!({ "entries": entries, "has_earlier": selection.has_earlier() }),
        text: String::new(),
    })
}

fn to_json(AuditRecord { at, event, subject, reason, detail }: AuditRecord) -> Value {
    let Subject { node, connection, name, role, holder, token, address } = subject;
    let time = Timestamp::from_millisecond(at as i64).unwrap_or_default();
    json!({
        "time": format!("{time:.3}"), "event": event, "reason": reason, "detail": detail, "node": node, "connection": connection,
        "name": name, "role": role, "holder": holder, "token": token, "address": address,
    })
}

fn print_json(selection: &dyn Selection) -> Result<(), Problem> {
    print_part("{\"entries\":[");
    let mut separator = "";
    selection.for_each(&mut |entry| {
        print_part(format_args!("{separator}{}", to_json(entry)));
        separator = ",";
    })?;
    print(format_args!("],\"has_earlier\":{}}}", selection.has_earlier()));
    Ok(())
}

fn print_table(selection: &dyn Selection) -> Result<(), Problem> {
    const HEADING: [&str; 9] = ["TIME", "NODE", "EVENT", "REASON", "WHO", "ROLE", "ADDRESS", "TOKEN", "DETAIL"];
    let row = |AuditRecord { at, event, subject, reason, detail }| {
        let Subject { node, name, role, holder, token, address, .. } = subject;
        let who = if name.is_empty() { holder } else { name };
        [format_time(at / 1000), node, event, reason, who, role, address, token, detail]
    };
    let mut columns = Columns::new(HEADING);
    let mut is_empty = true;
    selection.for_each(&mut |entry| {
        columns.fit(&row(entry));
        is_empty = false;
    })?;
    print(if is_empty { "No entry matches.".into() } else { columns.line(&HEADING) });
    selection.for_each(&mut |entry| print(columns.line(&row(entry))))?;
    if selection.has_earlier() {
        print("\nThere are earlier ones. Raise --last, or give --until.");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_read_as_people_and_this_command_write_it() {
        for text in [
            "2026-03-01",
            "2026/03/01",
            " 2026-03-01 00:00 ",
            "2026-03-01 00:00:00 UTC",
            "2026-03-01T01:00:00.000+01:00",
        ] {
            assert_eq!(parse_time(text), Ok(1_772_323_200_000), "{text}");
        }
        assert!(parse_time("2h ago").unwrap() < parse_time("1 hour").unwrap());
        assert!(["", "soon", "2026-13-01", "5"].iter().all(|text| parse_time(text).is_err()));
    }
}
