//! The computers in Prometheus's text format.

use std::fmt::Write;

use framewire_engine::builtin::ComputerState;

use crate::computer::ComputerInfo;

/// A family's name, type and help, and a computer's value.
type Family = (&'static str, &'static str, &'static str, fn(&ComputerInfo) -> f64);

const FAMILIES: [Family; 5] = [
    ("awake", "gauge", "Whether it is awake.", |info| f64::from(info.state == ComputerState::Awake)),
    ("wakes_total", "counter", "How often it has woken.", |info| info.wakes as f64),
    ("awake_seconds_total", "counter", "How long it has been awake.", |info| info.awake_total.as_secs_f64()),
    ("disk_used_bytes", "gauge", "What its home holds.", |info| info.disk_used as f64),
    ("disk_quota_bytes", "gauge", "What its home can hold.", |info| info.settings.quota as f64),
];

fn escape(label: &str) -> String {
    label.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

pub(super) fn render(mut computers: Vec<ComputerInfo>) -> String {
    computers.retain(|info| info.kept_until.is_none());
    let mut text = String::new();
    let heading = |name: &str, kind: &str, help: &str| {
        format!("# HELP framewire_computer_{name} {help}\n# TYPE framewire_computer_{name} {kind}\n")
    };
    for (name, kind, help, value) in FAMILIES {
        text += &heading(name, kind, help);
        for info in &computers {
            _ = writeln!(text, "framewire_computer_{name}{{computer=\"{}\"}} {}", info.name, value(info));
        }
    }
    let name = "month_awake_seconds";
    text += &heading(name, "gauge", "How long it has been awake in this calendar month, by whoever woke it.");
    for info in &computers {
        for (waker, time) in &info.awake_by {
            let labels = format!("computer=\"{}\",waker=\"{}\"", info.name, escape(waker));
            _ = writeln!(text, "framewire_computer_{name}{{{labels}}} {}", time.as_secs_f64());
        }
    }
    text
}
