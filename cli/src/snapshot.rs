//! `framewire snapshot`: one exact picture, as a PNG.

use std::{path::PathBuf, time::Duration};

use framewire_command as command;
use framewire_engine::{PresetName, Problem, Viewer, ViewerEvent, ViewerOptions, code, save_png};

use crate::{link, output};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct Arguments {
    /// The link, in quotes [default: FRAMEWIRE_LINK, which other users cannot see]
    link: Option<String>,
    /// Where to save the picture
    #[arg(value_name = "FILE.png")]
    file: PathBuf,
    /// The monitor's name, or all [default: the link's, or else the main one]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    /// How long to wait for an exact picture
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = command::parse_lifetime)]
    timeout: Duration,
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    if arguments.file.to_string_lossy().contains("#token=") {
        return Err(Problem::invalid("No file was given.", "Name the PNG to save after the link."));
    }
    if arguments.file.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("png")) {
        let message = format!("A snapshot is a PNG, which {} would hide.", arguments.file.display());
        return Err(Problem::invalid(message, "Give a name that ends in .png."));
    }
    let mut options = ViewerOptions::default();
    options.monitor = arguments.monitor;
    options.preset = Some(PresetName::Native);
    options.video = false;
    options.ca_file = ca_file;
    let mut viewer = Viewer::connect(link::required(arguments.link.as_deref())?, options).await?;
    let outcome = tokio::time::timeout(arguments.timeout, await_exact(&mut viewer)).await.unwrap_or_else(|_| {
        let message = format!("No exact picture came in {}.", humantime::format_duration(arguments.timeout));
        Err(Problem::new(code::TIMED_OUT, message, "On a slow link, allow more with --timeout."))
    });
    let size = viewer.picture().size();
    let outcome = outcome.and_then(|()| save_png(viewer.picture(), &arguments.file));
    viewer.close().await;
    outcome?;
    output::print_saved(&arguments.file, size, json);
    Ok(())
}

async fn await_exact(viewer: &mut Viewer) -> Result<(), Problem> {
    viewer.request_exact();
    loop {
        match viewer.next_event().await? {
            ViewerEvent::Exact => return Ok(()),
            ViewerEvent::Refused(problem) => {
                return Err(Problem::new(
                    problem.code(),
                    format!("No exact picture can be had. {problem}"),
                    problem.hint(),
                ));
            }
            ViewerEvent::Interrupted(problem) if problem.code() != code::CONNECTION_LOST => return Err(problem),
            _ => {}
        }
    }
}
