//! `--secret NAME=FILE`. No message repeats what follows the name, which may be the value itself by mistake.

use std::path::PathBuf;

use framewire_command::read_text;
use framewire_engine::{Problem, code};

const MAX_FILE_BYTES: u64 = 16 << 10;
const HINT: &str = "Save the value on one line of a text file, and give `--secret NAME=FILE`.";

/// The name and the file.
pub(crate) fn split(argument: &str) -> Result<(&str, PathBuf), Problem> {
    let (name, file) = argument.split_once('=').ok_or_else(|| Problem::invalid("--secret takes NAME=FILE.", HINT))?;
    // Not every shell expands a tilde after an equals sign.
    let in_home = file.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Ok((name.trim(), in_home.unwrap_or(file.into())))
}

/// Spaces are part of a value, and the line breaks around it are not.
pub(crate) fn read(arguments: &[String]) -> Result<Vec<(String, String)>, Problem> {
    let read = |argument: &String| {
        let (name, file) = split(argument)?;
        let unusable = |cause: &dyn std::fmt::Display| {
            Problem::new(code::FILE_ERROR, format!("The file of the secret {name} cannot be used: {cause}."), HINT)
        };
        let text = read_text(&file, MAX_FILE_BYTES).map_err(|error| unusable(&error))?;
        match text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).collect::<Vec<_>>()[..] {
            [value] if value.contains(char::REPLACEMENT_CHARACTER) => Err(unusable(&"it is not in UTF-8 or UTF-16")),
            [value] => Ok((name.into(), value.into())),
            [] => Err(unusable(&"it is empty")),
            _ => Err(unusable(&"it has several lines")),
        }
    };
    arguments.iter().map(read).collect()
}
