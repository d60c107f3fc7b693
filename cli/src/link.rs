//! Reads a link from an argument or from the environment, which unlike a command line is hidden from other users.

use framewire_engine::{LINK_VARIABLE, Link, Problem};

/// `None` if the variable is not set, or is blank.
pub(crate) fn from_variable(name: &str) -> Option<Result<Link, Problem>> {
    let text = std::env::var(name).ok().filter(|text| !text.trim().is_empty())?;
    Some(parse_from(&text, name))
}

/// Parses a link, and names its `source` in an error.
pub(crate) fn parse_from(text: &str, source: &str) -> Result<Link, Problem> {
    text.parse().map_err(|problem: Problem| {
        Problem::new(problem.code(), format!("In {source}: {}", problem.message()), "It should hold just the link.")
    })
}

/// The argument overrides the variable.
pub(crate) fn required(argument: Option<&str>) -> Result<Link, Problem> {
    let missing = || Problem::invalid("No link was given.", format!("Give it in quotes, or in {LINK_VARIABLE}."));
    argument.map(str::parse).or_else(|| from_variable(LINK_VARIABLE)).ok_or_else(missing)?
}
