//! Finds a program's window by its title or id.

use std::{
    thread,
    time::{Duration, Instant},
};

use x11rb::protocol::xproto::{AtomEnum, ConnectionExt as _, MapState, Window};

use super::server::Server;
use crate::{Error, error::quoted};

const POLL_PERIOD: Duration = Duration::from_millis(50);
const MAX_LISTED_WINDOWS: usize = 20;

struct Candidate {
    id: Window,
    title: String,
}

/// `name` is an id, a whole title, or a part of one title, in any case. It waits up to `timeout` for a match.
pub(super) fn find(server: &Server, name: &str, timeout: Duration) -> Result<Window, Error> {
    let deadline = Instant::now() + timeout;
    loop {
        let all = list(server)?;
        let found = matches(&all, name);
        if let [only] = found[..] {
            return Ok(only.id);
        }
        if !found.is_empty() {
            let message = format!("{} windows have {name:?} in their title.", found.len());
            return Err(Error::new(message, format!("Give the id of one: {}.", describe(found))));
        }
        if Instant::now() >= deadline {
            let hint = if all.is_empty() { "Open it first.".into() } else { format!("There are: {}.", describe(&all)) };
            return Err(Error::new(format!("No window has the title or id {name:?}."), hint));
        }
        thread::sleep(POLL_PERIOD);
    }
}

fn describe<'a>(windows: impl IntoIterator<Item = &'a Candidate>) -> String {
    let listed = windows.into_iter().take(MAX_LISTED_WINDOWS);
    listed.map(|Candidate { id, title }| format!("{id:#x} {}", quoted(title))).collect::<Vec<_>>().join(", ")
}

fn matches<'a>(all: &'a [Candidate], name: &str) -> Vec<&'a Candidate> {
    let name = name.trim().to_lowercase();
    let id = match name.strip_prefix("0x") {
        Some(digits) => Window::from_str_radix(digits, 16).ok(),
        None => name.parse().ok(),
    };
    let rules: [&dyn Fn(&Candidate) -> bool; 3] = [
        &|window| Some(window.id) == id,
        &|window| window.title.to_lowercase() == name,
        // A terminal's title often repeats the command that runs in it.
        &|window| window.title.to_lowercase().contains(&name) && !window.title.contains("--window"),
    ];
    let by_rule = rules.into_iter().map(|rule| all.iter().filter(|window| rule(window)).collect::<Vec<_>>());
    by_rule.filter(|_| !name.is_empty()).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The windows that the window manager lists, or without one, those that are shown.
fn list(server: &Server) -> Result<Vec<Candidate>, Error> {
    let connection = &server.connection;
    let client_list = server.atom("_NET_CLIENT_LIST")?;
    let managed = connection.get_property(false, server.root(), client_list, AtomEnum::WINDOW, 0, 4096)?.reply()?;
    let mut ids = Vec::new();
    match managed.value32() {
        Some(managed) => ids.extend(managed),
        None => {
            for id in connection.query_tree(server.root())?.reply()?.children {
                if connection
                    .get_window_attributes(id)?
                    .reply()
                    .is_ok_and(|shown| shown.map_state == MapState::VIEWABLE)
                {
                    ids.push(id);
                }
            }
        }
    }
    Ok(ids.into_iter().map(|id| Candidate { id, title: server.title(id) }).collect())
}
