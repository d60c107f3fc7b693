//! The relay's metrics in Prometheus's text format. Labels are node names, presets and codes, which need no escaping.

use std::{
    fmt::{Display, Write},
    sync::atomic::Ordering::Relaxed,
};

use framewire_protocol::PresetName;

use crate::{cluster::Cluster, registry::Registry};

#[derive(Default)]
struct Page(String);

impl Page {
    fn family<T: Display>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, T)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(self.0, "# HELP framewire_{name} {help}\n# TYPE framewire_{name} {kind}");
        for (labels, value) in samples {
            _ = writeln!(self.0, "framewire_{name}{labels} {value}");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<u64>) {
        self.family(name, help, value.map(|value| (String::new(), value)));
    }
}

pub(crate) fn render(registry: &Registry, cluster: Option<&Cluster>) -> String {
    let status = registry.status(|_| true);
    let mut page = Page::default();
    let label = |node: &str| format!("{{node=\"{node}\"}}");
    let nodes = || status.nodes.iter().map(|node| (label(&node.name), node));
    let totals = || registry.meter.totals.iter().map(|(node, traffic)| (label(node), traffic));

    page.single("nodes", "Connected nodes.", Some(registry.nodes.len() as u64));
    page.family(
        "node_up",
        "Whether the node can be watched.",
        nodes().map(|(at, node)| (at, u8::from(node.problem.is_none()))),
    );
    page.family("lanes", "Streams that the node encodes.", nodes().map(|(at, node)| (at, node.lanes.len())));
    let viewers = status.nodes.iter().flat_map(|node| {
        PresetName::ALL.map(|preset| {
            let count = node.viewers.iter().filter(|viewer| viewer.preset == Some(preset)).count();
            (format!("{{node=\"{}\",preset=\"{preset}\"}}", node.name), count)
        })
    });
    page.family("viewers", "Viewers that are watching.", viewers);
    let delays =
        nodes().map(|(at, node)| (at, node.viewers.iter().map(|viewer| viewer.delay_ms).fold(0.0, f64::max) / 1000.0));
    page.family("longest_delay_seconds", "From capture to paint, for the node's slowest viewer.", delays);
    page.family(
        "sent_bytes_total",
        "Bytes sent, with packet headers.",
        totals().map(|(at, traffic)| (at, traffic.sent)),
    );
    page.family("received_bytes_total", "Bytes received.", totals().map(|(at, traffic)| (at, traffic.received)));
    let refusals = registry.refusals.iter().map(|(code, count)| (format!("{{code=\"{code}\"}}"), count));
    page.family("refusals_total", "Connections that were not admitted.", refusals);
    page.single("month_sent_bytes", "Bytes sent in this month.", Some(status.sent_this_month));
    page.single("month_budget_bytes", "The monthly budget.", status.monthly_budget);
    page.single("bandwidth_cap_bytes", "The cap on all viewers, a second.", status.bandwidth.map(|bits| bits / 8));
    let of_cluster = |value: fn(&Cluster) -> u64| cluster.map(value);
    page.single("peers", "Other relays that are heard from.", of_cluster(|cluster| cluster.peers().len() as u64));
    let has_database = of_cluster(|cluster| cluster.has_database.load(Relaxed).into());
    page.single("database_up", "Whether the relay reaches Postgres.", has_database);
    let tunnelled = of_cluster(|cluster| cluster.tunnelled_bytes.load(Relaxed));
    page.single("peer_sent_bytes_total", "Bytes of messages sent to other relays for their viewers.", tunnelled);
    let spooled = registry.recorders.as_ref().and_then(|recorders| recorders.store.spooled_bytes());
    page.single("spooled_bytes", "Bytes of recordings that are not in the object store yet.", spooled);
    page.0
}
