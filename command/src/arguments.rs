//! Argument parsing, and the flags that every command takes.

use framewire_protocol::Problem;
use tracing::Level;

use crate::{
    console::STDERR,
    output::{print, problem_json},
};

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
