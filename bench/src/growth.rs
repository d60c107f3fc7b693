//! Whether figures that are sampled through a soak stay flat.

use framewire_rig::Usage;

/// A heading, and the growth that the figure is allowed on top of 10%.
pub(crate) type Column = (&'static str, f64);

/// The columns of each kind of process, in the order of [`figures`].
pub(crate) const NODE: [Column; 3] = [("node MB", 5.0), ("files", 4.0), ("threads", 2.0)];
pub(crate) const RELAY: [Column; 3] = [("relay MB", 2.0), ("files", 2.0), ("threads", 1.0)];
pub(crate) const SUPERVISOR: [Column; 3] = [("host MB", 5.0), ("files", 4.0), ("threads", 2.0)];
pub(crate) const TAB: [Column; 3] = [("tab MB", 10.0), ("files", 4.0), ("threads", 2.0)];

/// Megabytes, file descriptors and threads.
pub(crate) fn figures(usage: Usage) -> [f64; 3] {
    [usage.memory as f64 / 1e6, usage.descriptors as f64, usage.threads as f64]
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Of each column.
pub(crate) fn medians(rows: &[Vec<f64>]) -> Vec<f64> {
    (0..rows[0].len()).map(|column| median(rows.iter().map(|row| row[column]))).collect()
}

/// Prints each minute's figures, and returns whether the last sixth of the run stayed near the first.
pub(crate) fn report(columns: &[Column], minutes: &[Vec<f64>]) -> bool {
    let print = |name: &str, row: &[f64]| {
        println!("{name:>7}{}", row.iter().map(|value| format!("{value:>10.1}")).collect::<String>());
    };
    println!(" minute{}", columns.iter().map(|(name, _)| format!("{name:>10}")).collect::<String>());
    for (row, minute) in minutes.iter().zip(1..) {
        print(&minute.to_string(), row);
    }
    let sixth = minutes.len() / 6;
    let early = medians(&minutes[..sixth]);
    let late = medians(&minutes[minutes.len() - sixth..]);
    print("early", &early);
    print("late", &late);
    columns.iter().zip(early).zip(late).all(|(((_, slack), early), late)| late <= 1.1 * early + slack)
}
