//! `framewire doctor`: tries what `share` needs, and gives each failure with its fix.

mod desktop_test;
mod report;
pub(crate) mod test_window;

use std::io::{IsTerminal, stdin};

use framewire_command::{note, system_error};
use framewire_engine::{EncoderCheck, EncoderTrial, Problem, Size, Source, check_encoders, code, try_encoders};
use framewire_relay::{Relay, RelayOptions, parse_listen};

use self::report::{Report, Verdict};
use crate::source::{self, SourceKind};

/// For the encoders, when there is no monitor to take the size from.
const DEFAULT_SIZE: Size = Size::new(1920, 1080);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The address and port to check
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:7420")]
    listen: String,
    /// Also test each encoder in depth, and capture and input in a window, for a bug report
    #[arg(long)]
    self_test: bool,
    /// With --self-test: open the window without asking. It covers a monitor, and gets a click and a key
    #[arg(long, requires = "self_test")]
    yes: bool,
    #[command(flatten)]
    desktop: source::Arguments,
}

pub(crate) async fn run(arguments: Arguments, json: bool) -> Result<(), Problem> {
    let mut report = Report::new(json);
    let window_consent = arguments.self_test.then(|| ask_for_window(&arguments));
    if arguments.self_test {
        let system = format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH);
        report.ok("version", &format!("framewire {}, {system}", env!("CARGO_PKG_VERSION")));
    }
    let opened = arguments
        .desktop
        .open(source::Needs { input: matches!(window_consent, Some(Ok(()))), ..Default::default() })
        .await;
    let checked =
        opened.and_then(|source| Ok((check_display(&source, arguments.desktop.kind(), &mut report)?, source)));
    let size = match checked {
        Ok((size, source)) => {
            match window_consent {
                Some(Ok(())) => desktop_test::run(source, &mut report).await,
                Some(Err(problem)) => report.problem(Verdict::Absent, "window", problem),
                None => {}
            }
            size
        }
        Err(problem) => {
            report.problem(Verdict::Failed, "display", problem);
            DEFAULT_SIZE
        }
    };
    match check_port(&arguments.listen).await {
        Ok(detail) => report.ok("port", &detail),
        Err(problem) => report.problem(Verdict::Failed, "port", problem),
    }
    match try_encoders(size) {
        Ok(trials) => list_encoders(trials, size, &mut report),
        Err(problem) => report.problem(Verdict::Warning, "video", problem),
    }
    if arguments.self_test {
        // If GStreamer does not start, that has just been reported.
        for EncoderCheck { encoder, name, outcome, .. } in check_encoders().unwrap_or_default() {
            match outcome {
                Ok(detail) => report.ok(&encoder, &format!("{name}: {detail}")),
                Err(problem) => {
                    let message = format!("{name}: {}", problem.message());
                    report.problem(Verdict::Warning, &encoder, Problem::new(problem.code(), message, problem.hint()));
                }
            }
        }
    }
    report.finish()
}

/// The error says why no window is to be opened.
fn ask_for_window(arguments: &Arguments) -> Result<(), Problem> {
    let skipped = |hint| Err(Problem::invalid("Capture and input were not tested.", hint));
    match arguments.desktop.kind() {
        SourceKind::Browser | SourceKind::Vnc | SourceKind::None => skipped("This source cannot show a test window."),
        // Nobody is using a desktop that has just been started.
        SourceKind::Virtual => Ok(()),
        _ if arguments.yes => Ok(()),
        _ => {
            let mut answer = String::new();
            if stdin().is_terminal() {
                note("Cover a monitor with a test window for some seconds, and send it a click and a key? [y/N]");
                _ = stdin().read_line(&mut answer);
            }
            let is_yes = matches!(&*answer.trim().to_lowercase(), "y" | "yes");
            if is_yes { Ok(()) } else { skipped("Add --yes to test capture and input in a window.") }
        }
    }
}

/// Returns the size of the largest monitor.
fn check_display(source: &Source, kind: SourceKind, report: &mut Report) -> Result<Size, Problem> {
    let sizes: Vec<_> = source.monitors()?.iter().map(|monitor| Size::new(monitor.width, monitor.height)).collect();
    let listed = sizes.iter().map(Size::to_string).collect::<Vec<_>>().join(", ");
    let what = if kind == SourceKind::Virtual { "A virtual desktop starts".into() } else { source.description() };
    report.ok("display", &format!("{what}: {listed}"));
    for sentence in source.shortcomings() {
        let problem = Problem::new(code::SOURCE_UNAVAILABLE, sentence, "Sharing works, but costs more.");
        report.problem(Verdict::Warning, "display", problem);
    }
    Ok(sizes.into_iter().max_by_key(|size| size.area()).unwrap_or(DEFAULT_SIZE))
}

/// Starts a relay on the address, with temporary keys.
async fn check_port(listen: &str) -> Result<String, Problem> {
    let folder = tempfile::tempdir().map_err(|error| system_error("make a temporary folder", error))?;
    let relay = Relay::start(&RelayOptions::new(parse_listen(listen)?, folder.path().into())).await?;
    let detail = format!("{} is free, TCP and UDP", relay.address());
    relay.stop().await;
    Ok(detail)
}

fn list_encoders(trials: Vec<EncoderTrial>, size: Size, report: &mut Report) {
    let best = trials.iter().find(|trial| trial.outcome.is_ok()).map(|trial| trial.name.clone());
    for EncoderTrial { name, family, installed, outcome, .. } in trials {
        match outcome {
            Ok(time) => {
                let chosen = if best.as_ref() == Some(&name) { "; share uses this one" } else { "" };
                let detail = format!("{:.1} ms a frame at {size} ({family}){chosen}", time.as_secs_f64() * 1000.0);
                report.ok(&name, &detail);
            }
            Err(problem) => report.problem(if installed { Verdict::Warning } else { Verdict::Absent }, &name, problem),
        }
    }
    if best.is_none() {
        let message = "No video encoder works, so motion goes as still pictures.";
        let hint = "Install gstreamer1.0-plugins-ugly for x264enc.";
        report.problem(Verdict::Warning, "video", Problem::new(code::ENCODER_UNAVAILABLE, message, hint));
    }
}
