//! Viewers in processes of their own, which say what they see when asked.

use std::{future::pending, path::Path};

use framewire_engine::{Button, ControlRequest, Input, Problem, View, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::{BrowserDriver, Host, Process};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::runtime;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Testimony {
    pub(super) checksum: u32,
    /// The code of what is wrong, if anything is.
    pub(super) problem: Option<String>,
    pub(super) preset: Option<String>,
    pub(super) has_control: bool,
    pub(super) is_control_free: bool,
    /// How often it has been let in, and has been given control.
    pub(super) joins: usize,
    pub(super) turns: usize,
}

pub(super) fn checksum(picture: View<'_>) -> u32 {
    picture.rows().flatten().fold(0, |sum: u32, pixel| sum.wrapping_mul(31).wrapping_add(pixel & 0xFF_FFFF))
}

/// The engine's viewer.
pub(super) struct Witness {
    pub(super) process: Process,
}

impl Witness {
    pub(super) fn start(host: &Host, link: &str, ca_file: &str) -> Self {
        let this = std::env::current_exe().unwrap();
        Self { process: Process::start(host.command(this).args(["witness", link, ca_file])) }
    }

    /// `order` is `take`, `press`, `release` or `look`.
    pub(super) fn tell(&mut self, order: &str) -> Testimony {
        self.process.write_line(order);
        serde_json::from_str(&self.process.line()).unwrap()
    }
}

fn obey(viewer: &mut Viewer, order: &str) {
    let is_down = order == "press";
    match order {
        "take" => viewer.request_control(ControlRequest::Take),
        "press" | "release" if viewer.has_control() => viewer.send_input(&[
            Input::Key { key: "a".into(), code: "KeyA".into(), is_down },
            Input::Button { button: Button::Left, is_down },
        ]),
        _ => {}
    }
}

/// The other end of a [`Witness`]. It ends with its input.
pub(crate) fn testify(link: &str, ca_file: &Path) -> bool {
    let (sender, mut orders) = tokio::sync::mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut options = ViewerOptions::default();
    (options.waits_for_relay, options.ca_file) = (true, Some(ca_file.into()));
    runtime().block_on(async {
        let mut viewer = Viewer::connect(link.parse().unwrap(), options).await.unwrap();
        let (mut seen, mut last_id, mut has_ended) = (Testimony::default(), None, false);
        let code = |problem: Problem| Some(problem.code().to_owned());
        loop {
            tokio::select! {
                event = async { if has_ended { pending().await } else { viewer.next_event().await } } => match event {
                    Ok(ViewerEvent::Interrupted(problem)) => seen.problem = code(problem),
                    Ok(ViewerEvent::Watching(_)) => seen.problem = None,
                    Ok(ViewerEvent::Preset { preset, .. }) => seen.preset = Some(preset.as_str().into()),
                    Ok(_) => {}
                    Err(problem) => (seen.problem, has_ended) = (code(problem), true),
                },
                order = orders.recv() => {
                    let Some(order) = order else { return true };
                    obey(&mut viewer, &order);
                    seen.checksum = checksum(viewer.picture());
                    println!("{}", json!(seen));
                }
            }
            seen.joins += usize::from(viewer.id().is_some() && viewer.id() != last_id);
            seen.turns += usize::from(viewer.has_control() && !seen.has_control);
            seen.is_control_free = viewer.control().holder.is_none();
            (last_id, seen.has_control) = (viewer.id(), viewer.has_control());
        }
    })
}

const LOOK: &str = "(async () => {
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

    pub(super) fn look(&self) -> Testimony {
        serde_json::from_value(self.browser.ask(json!(["evaluate", 0, LOOK]))).unwrap()
    }
}
