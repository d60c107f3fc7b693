//! What a link gives, and for how long.

mod guests;
mod lifetime;
mod removal;
mod scopes;

use framewire_protocol::Role;
use framewire_rig::load::join;

use crate::support::runtime;

const NO_DESKTOP: [&str; 2] = ["--source", "none"];

fn flags<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&NO_DESKTOP, more].concat()
}

fn is_admitted(link: &str) -> bool {
    runtime().block_on(join(link, Role::Viewer)).is_ok()
}
