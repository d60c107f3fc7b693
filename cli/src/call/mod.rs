//! `framewire call`: one agent tool, for shell scripts.

pub(crate) mod server;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use base64::prelude::*;
use framewire_agent::mcp::MAX_REQUEST_BYTES;
use framewire_command::{default_state_dir, print, problem_json};
use framewire_engine::{LINK_VARIABLE, Problem, code};
use serde_json::{Value, json};

use self::server::{Answer, Request, Server};
use crate::link;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Such as screenshot or computer_click. Without one, the tools and their arguments are listed
    tool: Option<String>,
    /// Its arguments as a JSON object, or - to read that from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// Save the result's picture there, in place of printing it in base64
    #[arg(long, short, value_name = "FILE.png", requires = "tool")]
    output: Option<PathBuf>,
    /// Give control back and disconnect now, which otherwise happens after a while without calls
    #[arg(long, conflicts_with = "tool")]
    close: bool,
    /// Where successive calls find their connection [default: framewire in the user's state folder]
    #[arg(long, env = "FRAMEWIRE_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

fn parse_json(text: Option<&str>) -> Result<Value, Problem> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Problem::invalid(
            format!("The arguments are not JSON: {cause}."),
            r#"Give one object in quotes, as in '{"x": 10, "y": 20}'."#,
        )
    };
    let text = match text {
        Some("-") => {
            std::io::read_to_string(std::io::stdin().take(MAX_REQUEST_BYTES as u64)).map_err(|error| invalid(&error))?
        }
        text => text.unwrap_or_default().into(),
    };
    match text.trim_start_matches('\u{FEFF}').trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text).map_err(|error| invalid(&error)),
    }
}

pub(crate) fn run(arguments: Arguments, ca_file: Option<PathBuf>) -> Result<(), Problem> {
    call(arguments, ca_file).inspect_err(|problem| print_error(problem, "no"))?
}

/// With the fields that a tool's error has.
fn print_error(problem: &Problem, applied: &str) {
    let mut error = problem_json("error", problem);
    error["retryable"] = framewire_agent::Error::from(problem.clone()).is_retryable().into();
    error["applied"] = applied.into();
    print(error);
}

/// The inner error is that of a call whose result has been printed.
fn call(arguments: Arguments, ca_file: Option<PathBuf>) -> Result<Result<(), Problem>, Problem> {
    let missing = || Problem::invalid("No link was given.", format!("Put the agent's link in {LINK_VARIABLE}."));
    let link = link::from_variable(LINK_VARIABLE).ok_or_else(missing)??;
    let state_dir = arguments.state_dir.map_or_else(|| default_state_dir("framewire"), Ok)?;
    let server = Server { link, state_dir, ca_file };
    if arguments.close {
        return server.close().map(Ok);
    }
    let Some(tool) = arguments.tool else {
        print(json!({ "tools": server.find_or_start()?.ask::<Value>(&Request::List)? }));
        return Ok(Ok(()));
    };
    let request = Request::Call { tool, arguments: parse_json(arguments.arguments.as_deref())? };
    let Answer { mut result, png, problem } = match server.find_or_start()?.ask_patiently(&request) {
        Ok(answer) => answer,
        Err(problem) => {
            print_error(&problem, "unknown");
            return Ok(Err(problem));
        }
    };
    let mut saved = Ok(());
    match (png, &arguments.output) {
        (Some(png), Some(path)) => saved = save(&png, path),
        (Some(png), None) => result["png"] = png.into(),
        (None, Some(_)) => {
            saved = Err(Problem::invalid(
                "The call gave no picture for --output.",
                r#"Add "screenshot": true to its arguments."#,
            ));
        }
        (None, None) => {}
    }
    print(result);
    Ok(problem.map_or(saved, |problem| Err(problem.into())))
}

fn save(png: &str, path: &Path) -> Result<(), Problem> {
    let failed = |cause: &dyn std::fmt::Display| {
        Problem::new(
            code::FILE_ERROR,
            format!("{} cannot be written: {cause}.", path.display()),
            "The call itself was made.",
        )
    };
    std::fs::write(path, BASE64_STANDARD.decode(png).map_err(|error| failed(&error))?).map_err(|error| failed(&error))
}
