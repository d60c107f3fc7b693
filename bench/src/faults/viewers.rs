//! Viewers in processes of their own, which report their state on request.

use std::{future::pending, path::Path};

use framewire_engine::{Button, ControlRequest, Input, Problem, View, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::{BrowserDriver, Host, Process};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::runtime;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ViewerReport {
    pub(super) checksum: u32,
    /// The code of the current problem, if there is one.
    pub(super) problem: Option<String>,
    pub(super) preset: Option<String>,
    pub(super) has_control: bool,
    pub(super) is_control_free: bool,
    /// How often the viewer has been admitted.
    pub(super) joins: usize,
    /// How often the viewer has been given control.
    pub(super) control_grants: usize,
}

pub(super) fn checksum(picture: View<'_>) -> u32 {
    picture.rows().flatten().fold(0, |sum: u32, pixel| sum.wrapping_mul(31).wrapping_add(pixel & 0xFF_FFFF))
}

/// The engine's viewer, in a child process.
pub(super) struct ViewerProcess {
    pub(super) process: Process,
}

impl ViewerProcess {
    pub(super) fn start(host: &Host, link: &str, ca_file: &str) -> Self {
        let this = std::env::current_exe().unwrap();
        Self { process: Process::start(host.command(this).args(["fault-viewer", link, ca_file])) }
    }

    /// `command` is `take`, `press`, `release` or `look`. Returns the viewer's state afterwards.
    pub(super) fn command(&mut self, command: &str) -> ViewerReport {
        self.process.write_line(command);
        serde_json::from_str(&self.process.line()).unwrap()
    }
}

fn handle_command(viewer: &mut Viewer, command: &str) {
    let is_down = command == "press";
    match command {
        "take" => viewer.request_control(ControlRequest::Take),
        "press" | "release" if viewer.has_control() => viewer.send_input(&[
            Input::Key { key: "a".into(), code: "KeyA".into(), is_down },
            Input::Button { button: Button::Left, is_down },
        ]),
        _ => {}
    }
}

/// The child process of a [`ViewerProcess`]. Exits when stdin closes.
pub(crate) fn run_viewer(link: &str, ca_file: &Path) -> bool {
    let (sender, mut commands) = tokio::sync::mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    let mut options = ViewerOptions::default();
    options.waits_for_relay = true;
    options.ca_file = Some(ca_file.into());
    runtime().block_on(async {
        let mut viewer = Viewer::connect(link.parse().unwrap(), options).await.unwrap();
        let mut report = ViewerReport::default();
        let mut last_id = None;
        let mut has_ended = false;
        let code = |problem: Problem| Some(problem.code().to_owned());
        loop {
            tokio::select! {
                event = async { if has_ended { pending().await } else { viewer.next_event().await } } => match event {
                    Ok(ViewerEvent::Interrupted(problem)) => report.problem = code(problem),
                    Ok(ViewerEvent::Watching(_)) => report.problem = None,
                    Ok(ViewerEvent::Preset { preset, .. }) => report.preset = Some(preset.as_str().into()),
                    Ok(_) => {}
                    Err(problem) => {
                        report.problem = code(problem);
                        has_ended = true;
                    }
                },
                command = commands.recv() => {
                    let Some(command) = command else { return true };
                    handle_command(&mut viewer, &command);
                    report.checksum = checksum(viewer.picture());
                    println!("{}", json!(report));
                }
            }
            if viewer.id().is_some() && viewer.id() != last_id {
                report.joins += 1;
            }
            if viewer.has_control() && !report.has_control {
                report.control_grants += 1;
            }
            report.is_control_free = viewer.control().holder.is_none();
            last_id = viewer.id();
            report.has_control = viewer.has_control();
        }
    })
}

const REPORT_SCRIPT: &str = "(async () => {
    const view = document.getElementById('view');
    const { phase, problem, preset } = view.state;
    if (phase !== 'live') return { problem: problem?.code ?? phase };
    const { data } = await view.snapshot().catch(() => ({ data: [] }));
    let sum = 0;
    for (let at = 0; at < data.length; at += 4) sum = Math.imul(sum, 31) + (data[at] << 16 | data[at + 1] << 8 | data[at + 2]) >>> 0;
    return { checksum: sum, preset };
})()";

/// The page, in Chromium.
pub(super) struct Tab {
    pub(super) browser: BrowserDriver,
}

impl Tab {
    pub(super) fn open(host: &Host, link: &str) -> Self {
        let browser = BrowserDriver::start(host, &["chromium"]);
        browser.ask(json!(["open", link, { "width": 900, "height": 700 }]));
        Self { browser }
    }

    pub(super) fn reload(&self) {
        self.browser.ask(json!(["reload", 0]));
    }

    pub(super) fn observe(&self) -> ViewerReport {
        serde_json::from_value(self.browser.ask(json!(["evaluate", 0, REPORT_SCRIPT]))).unwrap()
    }
}
