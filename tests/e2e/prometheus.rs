//! The manual's example, in a real Prometheus.

use std::{fs, process::Command};

use framewire_rig::{Host, Process, Relay, unpacked, wait_until};
use tempfile::TempDir;

use crate::support::{http, run};

#[test]
fn prometheus_scrapes_a_relay_as_the_manual_says() {
    let [monitor, server] = Host::pair();
    let relay = Relay::on(&server, "0.0.0.0:7420", TempDir::new().unwrap(), &[]);
    let folder = TempDir::new().unwrap();
    let section = include_str!("../../docs/relay.md").split("## Metrics").nth(1).unwrap();
    let block = |language: &str| {
        let text = section.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
        text.replace("/var/lib/framewire-relay", relay.state.path().to_str().unwrap())
            .replace("/etc/prometheus", folder.path().to_str().unwrap())
            .replace("relay.example", Host::ADDRESSES[1])
    };
    run(Command::new("sh").args(["-ec", &block("sh").replace("sudo ", "").replace("-o prometheus ", "")]));
    let config = format!("global: {{ scrape_interval: 1s }}\nscrape_configs:\n{}", block("yaml"));
    fs::write(folder.path().join("prometheus.yml"), config).unwrap();
    let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:9090"];
    let _prometheus = Process::start(monitor.command(unpacked("prometheus")).args(flags).current_dir(&folder));
    wait_until("a sample", || {
        http(&monitor, "http://127.0.0.1:9090/api/v1/query?query=framewire_nodes", &[])
            .1
            .contains(r#""job":"framewire""#)
    });
}
