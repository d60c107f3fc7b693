//! Prints the result of each check.

use framewire_command::print;
use framewire_engine::Problem;
use serde_json::json;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Ok,
    /// Not installed or not tried, and not needed.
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

pub(super) struct Report {
    json: bool,
    first_failure: Option<Problem>,
}

impl Report {
    pub(super) fn new(json: bool) -> Self {
        Self { json, first_failure: None }
    }

    pub(super) fn ok(&self, check: &str, detail: &str) {
        self.line(Verdict::Ok, check, detail, None);
    }

    pub(super) fn problem(&mut self, verdict: Verdict, check: &str, problem: Problem) {
        self.line(verdict, check, problem.message(), Some(&problem));
        if verdict == Verdict::Failed {
            self.first_failure.get_or_insert(problem);
        }
    }

    fn line(&self, verdict: Verdict, check: &str, detail: &str, fix: Option<&Problem>) {
        let status = verdict.as_str();
        let detail = without_home(detail);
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

    pub(super) fn finish(self) -> Result<(), Problem> {
        self.first_failure.map_or(Ok(()), Err)
    }
}

/// A report is pasted into bug trackers, and the home folder has the user's name.
fn without_home(text: &str) -> String {
    match std::env::home_dir().filter(|home| home.parent().is_some()) {
        Some(home) => text.replace(&*home.to_string_lossy(), "~"),
        None => text.into(),
    }
}
