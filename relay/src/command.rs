//! What the `framewire` and `framewire-relay` commands do alike. No part of the library's API.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

pub use framewire_transport::system_error;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tracing::Level;

pub use crate::state_files::replace as write_privately;
use crate::{Problem, settings::Volume};

/// In characters.
pub const LONGEST_LABEL: usize = 200;

#[derive(clap::Args)]
pub struct Output {
    /// Print JSON objects, one a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Log to stderr; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

impl Output {
    pub fn start_logging(&self) {
        use tracing_subscriber::{filter::Targets, prelude::*};
        let level =
            [Level::WARN, Level::INFO, Level::DEBUG].get(usize::from(self.verbose)).copied().unwrap_or(Level::TRACE);
        let ours = Targets::new().with_target("framewire", level).with_default(Level::ERROR);
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false))
            .with(ours)
            .init();
    }
}

/// Prints a line. A closed pipe is no reason to stop sharing, or to panic.
pub fn print(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}

/// Prints a line to stderr.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

/// Text from the network, made harmless to a terminal, and unable to turn the text around it.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'), " ")
}

pub fn problem_json(event: &str, problem: &Problem) -> Value {
    json!({ "event": event, "code": problem.code(), "message": problem.message(), "hint": problem.hint() })
}

pub fn problem_text(label: &str, problem: &Problem) -> String {
    format!(
        "{label}: {} [{}]\n  {}",
        printable(problem.message()),
        printable(problem.code()),
        printable(problem.hint())
    )
}

/// Like `Parser::parse`, but under `--json` a mistake is also an `error` event.
pub fn parse_arguments<T: clap::Parser>() -> T {
    T::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            print(problem_json("error", &Problem::invalid(cause, "See --help.")));
        }
        error.exit()
    })
}

pub fn exit(result: Result<(), Problem>, json: bool) -> ExitCode {
    let Err(problem) = result else { return ExitCode::SUCCESS };
    if json {
        print(problem_json("error", &problem));
    }
    note(problem_text("error", &problem));
    ExitCode::FAILURE
}

pub fn runtime(mut builder: Builder) -> Result<Runtime, Problem> {
    builder.enable_all().build().map_err(|error| system_error("start", error))
}

/// Waits for Ctrl-C or SIGTERM. They are caught from the moment of this call.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Problem> {
    let failed = |error| system_error("catch signals", error);
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt()).map_err(failed)?, signal(SignalKind::terminate()).map_err(failed)?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
    #[cfg(windows)]
    {
        let mut interrupt = tokio::signal::windows::ctrl_c().map_err(failed)?;
        Ok(async move { _ = interrupt.recv().await })
    }
}

/// `None` for no limit.
pub fn parse_volume(text: &str) -> Result<Option<u64>, String> {
    text.parse().map(|Volume(bytes)| bytes)
}

pub fn parse_lifetime(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text.trim()) {
        Ok(lifetime) if lifetime >= Duration::from_secs(1) => Ok(lifetime),
        Ok(_) => Err("it must be at least a second".into()),
        Err(_) => Err("give a number and its unit, such as 90m, 12h or 30d".into()),
    }
}
