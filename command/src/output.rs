//! Printing: lines, problems as text or JSON, and the exit code.

use std::{fmt::Display, process::ExitCode};

use framewire_protocol::{Problem, code, printable};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::console::{STDERR, STDOUT};

/// Of a recording's label, in characters.
pub const MAX_LABEL_LENGTH: usize = 200;

/// A [`Problem`] as it is serialised in HTTP and admin responses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProblemJson {
    pub code: String,
    pub message: String,
    pub hint: String,
}

impl From<Problem> for ProblemJson {
    fn from(problem: Problem) -> Self {
        Self { code: problem.code().into(), message: problem.message().into(), hint: problem.hint().into() }
    }
}

impl From<ProblemJson> for Problem {
    fn from(json: ProblemJson) -> Self {
        Self::new(&json.code, json.message, json.hint)
    }
}

/// For a long-running command: from now on, printing and logging never block.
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
