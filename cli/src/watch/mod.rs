//! `framewire watch`: a native window.
//!
//! The main thread only forwards the window's events. One other thread receives, decodes and paints, so that no thread
//! hand-over lies between a packet and the screen.

mod app;
mod clipboard;
mod delay_window;
mod input;
mod keymap;
mod live;
mod local_clipboard;
mod player;
mod pointer_lock;
mod resize;
mod sound;
mod surface;
mod upload;
mod window;

use std::path::PathBuf;

use framewire_command::printable;
use framewire_engine::{Link, PresetName, Problem, Recording, Viewer, ViewerEvent, ViewerOptions};
use tokio::runtime::Runtime;

pub(crate) use self::window::window_error;
use self::{app::Content, live::LiveSource};
use crate::link;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes, or a recording [default: FRAMEWIRE_LINK, which other users cannot see]
    #[arg(value_name = "LINK|FILE.fwr")]
    link: Option<PathBuf>,
    /// The monitor's name, or all [default: the link's, or else the main one]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    /// Pin a preset: native, sharp, smooth or steady [default: the link's, or else auto]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
}

pub(crate) fn run(arguments: Arguments, ca_file: Option<PathBuf>, runtime: Runtime) -> Result<(), Problem> {
    let text = arguments.link.as_ref().map(|link| link.to_string_lossy().into_owned());
    let looks_like_file =
        text.as_ref().is_some_and(|text| text.to_lowercase().ends_with(".fwr") && !text.contains("token="));
    if let Some(path) = arguments.link.as_ref().filter(|path| path.exists() || looks_like_file) {
        if arguments.preset.is_some() {
            return Err(Problem::invalid("A recording has the preset that it was made at.", "Leave out --preset."));
        }
        let recording = Recording::open(path, arguments.monitor.as_deref())?;
        return app::run(app::event_loop()?, runtime, Content::Recording(recording.into()));
    }
    let link = link::required(text.as_deref())?;
    let event_loop = app::event_loop()?;
    let source = runtime.block_on(connect(link, arguments, ca_file))?;
    app::run(event_loop, runtime, Content::Live(source.into()))
}

/// Waits for the relay's first answer, which gives the window its size.
async fn connect(link: Link, arguments: Arguments, ca_file: Option<PathBuf>) -> Result<LiveSource, Problem> {
    // `Some(None)` is `--preset auto`, which overrides the link's preset.
    let preset = arguments.preset.as_deref().map(PresetName::pinned).transpose()?;
    let mut options = ViewerOptions::default();
    options.monitor = arguments.monitor;
    options.preset = preset.flatten();
    options.ca_file = ca_file;
    let mut viewer = Viewer::connect(link.clone(), options).await?;
    if let Some(preset) = preset {
        viewer.set_preset(preset);
    }
    let mut is_recorded = false;
    loop {
        match viewer.next_event().await? {
            first_event @ (ViewerEvent::Watching(_) | ViewerEvent::Interrupted(_)) => {
                let node_name = printable(link.node());
                let is_bare = link.option("ui") == Some("none");
                return Ok(LiveSource { viewer, first_event, is_recorded, node_name, is_bare });
            }
            ViewerEvent::Recording(is_on) => is_recorded = is_on,
            _ => {}
        }
    }
}
