//! `framewire export`: a recording as an MP4, or one moment of it as a PNG.

use std::{
    io::{IsTerminal, Write, stderr},
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use framewire_command::{self as command, note, print, problem_json, problem_text, system_error};
use framewire_engine::{ExportEvent, Problem, Recording, Size, code, render::format_time};
use serde_json::json;

use crate::{output, values::parse_moment};

const BAR_WIDTH: usize = 30;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recording
    #[arg(value_name = "FILE.fwr")]
    file: PathBuf,
    /// An .mp4 for all of it, or a .png for one moment, without the pointer
    out: PathBuf,
    /// The moment for a .png, such as 90, 12.5, 1:30 or 2m [default: the last]
    #[arg(long, value_name = "SECONDS", value_parser = parse_moment)]
    at: Option<Duration>,
    /// The monitor's name, or all [default: the main one]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
}

pub(crate) async fn run(Arguments { file, out, at, monitor }: Arguments, json: bool) -> Result<(), Problem> {
    let has_extension = |expected: &str| out.extension().is_some_and(|found| found.eq_ignore_ascii_case(expected));
    let is_mp4 = has_extension("mp4");
    if !is_mp4 && !has_extension("png") {
        let message = format!("{} is neither an MP4 nor a PNG.", out.display());
        return Err(Problem::invalid(message, "Give a name that ends in .mp4 or .png."));
    }
    if is_mp4 && at.is_some() {
        let message = "--at picks one moment, and an MP4 holds them all.";
        return Err(Problem::invalid(message, "Leave it out, or give a .png."));
    }
    let recording = Recording::open(&file, monitor.as_deref())?;
    let size =
        if is_mp4 { export_mp4(recording, out.clone(), json).await? } else { export_png(recording, &out, at, json)? };
    output::print_saved(&out, size, json);
    Ok(())
}

fn export_png(mut recording: Recording, out: &Path, at: Option<Duration>, json: bool) -> Result<Size, Problem> {
    recording.export_png(out, at, |warning| print_warning(&warning, json)).map_err(|problem| match problem.code() {
        code::INVALID_ARGUMENT => {
            Problem::invalid(problem.message(), "Give an earlier moment, or leave out --at for the last.")
        }
        _ => problem,
    })
}

/// The export blocks, so it runs on another thread while this one listens for Ctrl-C.
async fn export_mp4(mut recording: Recording, out: PathBuf, json: bool) -> Result<Size, Problem> {
    let stop_signal = command::stop_signal()?;
    let stop = Arc::new(AtomicBool::new(false));
    let is_stopped = stop.clone();
    let mut export = tokio::task::spawn_blocking(move || {
        let mut progress = Progress { json, percent: None };
        recording.export_mp4(&out, |event| {
            if is_stopped.load(Ordering::Relaxed) {
                return ControlFlow::Break(());
            }
            match event {
                ExportEvent::Progress { position, duration, .. } => progress.show(position, duration),
                ExportEvent::Gap(warning) => print_warning(&warning, json),
                _ => {}
            }
            ControlFlow::Continue(())
        })
    });
    let result = tokio::select! {
        result = &mut export => result,
        () = stop_signal => {
            stop.store(true, Ordering::Relaxed);
            export.await
        }
    };
    result.map_err(|error| system_error("export the recording", error))?
}

fn print_warning(warning: &Problem, json: bool) {
    if json { print(problem_json("warning", warning)) } else { note(problem_text("warning", warning)) }
}

/// A bar on a terminal, a line for each tenth in a log, or an event for each percent.
struct Progress {
    json: bool,
    percent: Option<usize>,
}

impl Progress {
    fn show(&mut self, position: Duration, duration: Duration) {
        let percent = (100.0 * position.div_duration_f64(duration)) as usize;
        let previous = self.percent.replace(percent);
        if previous == self.percent {
            return;
        }
        let filled = "#".repeat(percent * BAR_WIDTH / 100);
        let bar =
            format!("[{filled:-<BAR_WIDTH$}] {percent:3}%  {} of {}", format_time(position), format_time(duration));
        if self.json {
            print(json!({ "event": "progress", "percent": percent }));
        } else if stderr().is_terminal() {
            _ = write!(stderr(), "\r{bar}{}", if percent == 100 { "\n" } else { "" });
        } else if previous.is_none_or(|previous| previous / 10 != percent / 10) {
            note(bar);
        }
    }
}
