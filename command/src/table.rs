//! Human-readable tables, and the formatting of their cells.

use std::time::{Duration, SystemTime};

use framewire_protocol::printable;

/// The widths of a table's columns, each that of its widest cell. An empty cell shows as a dash.
pub struct Columns<const N: usize>([usize; N]);

impl<const N: usize> Columns<N> {
    pub fn new(heading: [&str; N]) -> Self {
        Self(heading.map(str::len))
    }

    pub fn fit(&mut self, row: &[String; N]) {
        for (width, cell) in self.0.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    pub fn line(&self, row: &[impl AsRef<str>; N]) -> String {
        let mut line = String::new();
        for (column, (cell, width)) in row.iter().zip(self.0).enumerate() {
            let cell = if cell.as_ref().is_empty() { "-".into() } else { printable(cell.as_ref()) };
            line += &if column == N - 1 { cell } else { format!("{cell:width$}  ") };
        }
        line
    }
}

pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let mut columns = Columns::new(heading);
    for row in &rows {
        columns.fit(row);
    }
    let lines = rows.iter().map(|row| columns.line(row));
    std::iter::once(columns.line(&heading)).chain(lines).collect::<Vec<_>>().join("\n")
}

/// Formats seconds since 1970 as a date and time in UTC.
pub fn format_time(unix_time: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(unix_time.min(1 << 37));
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', " UTC")
}

pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
