//! What the `framewire` and `framewire-relay` commands do alike. No part of the library's API.

use std::{fmt::Display, process::ExitCode, time::Duration};

pub use framewire_transport::{read_text, system_error};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tracing::Level;

pub use crate::state_files::replace as write_privately;
use crate::{
    Problem, code,
    console::{STDERR, STDOUT},
    settings::Volume,
};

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
            .with(tracing_subscriber::fmt::layer().with_writer(|| &STDERR).log_internal_errors(false))
            .with(ours)
            .init();
    }
}

/// For a command that serves: from now on, printing and logging never block.
pub fn detach_output() {
    STDOUT.detach();
    STDERR.detach();
}

/// Prints a line. A closed pipe is ignored, and [`exit`] reports any other failure.
pub fn print(line: impl Display) {
    print_part(format_args!("{line}\n"));
}

/// Prints a part of a line.
pub fn print_part(text: impl Display) {
    STDOUT.send(text.to_string().into());
}

/// Prints a line to stderr.
pub fn note(line: impl Display) {
    STDERR.send(format!("{line}\n").into());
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
    if json && let Err(problem) = &result {
        print(problem_json("error", problem));
    }
    let printed = STDOUT.finish().map_err(|error| {
        let message = format!("The output cannot be written: {error}.");
        Problem::new(code::FILE_ERROR, message, "Check where it is redirected to, and that the disk has room.")
    });
    let result = result.and(printed);
    if let Err(problem) = &result {
        note(problem_text("error", problem));
    }
    // There is nowhere left to report a failure of stderr.
    _ = STDERR.finish();
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn runtime(mut builder: Builder) -> Result<Runtime, Problem> {
    builder.enable_all().build().map_err(|error| system_error("start", error))
}

/// Waits for Ctrl-C, SIGTERM or the closing of the terminal. They are caught from the moment of this call.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Problem> {
    let failed = |error| system_error("catch signals", error);
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt()).map_err(failed)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
        // Under nohup it stays ignored.
        let is_caught = !framewire_sys::is_hangup_ignored();
        let mut hangup = is_caught.then(|| signal(SignalKind::hangup())).transpose().map_err(failed)?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                Some(()) = async { hangup.as_mut()?.recv().await } => {}
            }
        })
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows;
        let mut interrupt = windows::ctrl_c().map_err(failed)?;
        let mut close = windows::ctrl_close().map_err(failed)?;
        let mut shutdown = windows::ctrl_shutdown().map_err(failed)?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = close.recv() => {}
                _ = shutdown.recv() => {}
            }
        })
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
