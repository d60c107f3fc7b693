//! `framewire doctor`: tries what `share` needs, and gives each failure with its fix.

use framewire_command::{print, system_error};
use framewire_engine::{EncoderTrial, Problem, Size, code, try_encoders};
use framewire_relay::{Relay, RelayOptions, parse_listen};
use serde_json::json;

use crate::source::{self, SourceKind};

/// For the encoders, when there is no monitor to take the size from.
const DEFAULT_SIZE: Size = Size::new(1920, 1080);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The address and port to check
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:7420")]
    listen: String,
    #[command(flatten)]
    desktop: source::Arguments,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Ok,
    /// Not installed, and not needed.
    Absent,
    /// Sharing works, but less well.
    Warning,
    /// Sharing does not work.
    Failed,
}

impl Verdict {
    fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Absent => "absent",
            Self::Warning => "warning",
            Self::Failed => "failed",
        }
    }
}

struct Report {
    json: bool,
    first_failure: Option<Problem>,
}

impl Report {
    fn line(&self, verdict: Verdict, check: &str, detail: &str, fix: Option<&Problem>) {
        let status = verdict.as_str();
        if self.json {
            let code = fix.map(Problem::code);
            let hint = fix.map(Problem::hint);
            print(
                json!({ "event": "check", "check": check, "status": status, "detail": detail, "code": code, "hint": hint }),
            );
        } else if let (Verdict::Absent, Some(problem)) = (verdict, fix) {
            print(format_args!("{status:8} {check:15} {}", problem.hint()));
        } else {
            print(format_args!("{status:8} {check:15} {detail}"));
            if let Some(problem) = fix {
                print(format_args!("{:24} {}", "", problem.hint()));
            }
        }
    }

    fn problem(&mut self, verdict: Verdict, check: &str, problem: Problem) {
        self.line(verdict, check, problem.message(), Some(&problem));
        if verdict == Verdict::Failed {
            self.first_failure.get_or_insert(problem);
        }
    }
}

pub(crate) async fn run(arguments: Arguments, json: bool) -> Result<(), Problem> {
    let mut report = Report { json, first_failure: None };
    let size = match check_display(&arguments.desktop, &report).await {
        Ok(size) => size,
        Err(problem) => {
            report.problem(Verdict::Failed, "display", problem);
            DEFAULT_SIZE
        }
    };
    match check_port(&arguments.listen).await {
        Ok(detail) => report.line(Verdict::Ok, "port", &detail, None),
        Err(problem) => report.problem(Verdict::Failed, "port", problem),
    }
    match try_encoders(size) {
        Ok(trials) => list_encoders(trials, size, &mut report),
        Err(problem) => report.problem(Verdict::Warning, "video", problem),
    }
    report.first_failure.map_or(Ok(()), Err)
}

/// Returns the size of the largest monitor.
async fn check_display(desktop: &source::Arguments, report: &Report) -> Result<Size, Problem> {
    let source = desktop.open(false, Vec::new()).await?;
    let sizes: Vec<_> = source.monitors()?.iter().map(|monitor| Size::new(monitor.width, monitor.height)).collect();
    let listed = sizes.iter().map(Size::to_string).collect::<Vec<_>>().join(", ");
    let what =
        if desktop.kind() == SourceKind::Virtual { "A virtual desktop starts".into() } else { source.description() };
    report.line(Verdict::Ok, "display", &format!("{what}: {listed}"), None);
    for sentence in source.shortcomings() {
        let problem = Problem::new(code::SOURCE_UNAVAILABLE, sentence, "Sharing works, but costs more.");
        report.line(Verdict::Warning, "display", sentence, Some(&problem));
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
                report.line(Verdict::Ok, &name, &detail, None);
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
