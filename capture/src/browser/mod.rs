//! A browser alone: the active tab of a Chromium, by its DevTools screencast.

mod input;
mod launch;
mod picture;
mod profile;
mod tabs;
mod wire;

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Instant,
};

use framewire_codec::Size;

use self::{
    input::{Door, TabInjector},
    launch::Launched,
    tabs::Tabs,
    wire::{Heard, Wire},
};
use crate::{
    Environment, Error,
    board::{Board, Kept},
};

/// Messages that wait while a frame is decoded. The browser sends at most three frames unacked.
const MOST_WAITING: usize = 64;

pub struct Launch {
    /// By default the first Chromium, Chrome or Edge that is found.
    pub program: Option<PathBuf>,
    /// By default a temporary one.
    pub profile: Option<PathBuf>,
    /// Of the page.
    pub size: Size,
    /// Addresses to open, and flags.
    pub arguments: Vec<OsString>,
    pub environment: Environment,
}

/// Starts a browser without a window, and again if it crashes.
pub fn launch(mut launch: Launch) -> Result<Kept, Error> {
    crate::check_size(launch.size)?;
    launch::pass_proxies(&mut launch.environment);
    let program = launch.program.take().map_or_else(launch::find, Ok)?;
    let temporary = launch.profile.is_none().then(|| tempfile::Builder::new().prefix("framewire-browser-").tempdir());
    let temporary = temporary.transpose().map_err(|error| launch::failed(&program, error))?;
    keep("a browser of its own".into(), move |board, tell, heard| {
        let profile =
            temporary.as_ref().map(|folder| folder.path()).or(launch.profile.as_deref()).unwrap_or(".".as_ref());
        match Launched::start(&program, profile, &launch, tell.clone()) {
            Ok((mut browser, wire)) => {
                let mut tabs = Tabs::new(wire, board.clone(), Some(launch.size));
                let error = follow(&mut tabs, board, tell, heard);
                if tabs.has_listed() { error } else { browser.complaint(&program) }
            }
            Err(error) => error,
        }
    })
}

/// `address` is a port, `HOST:PORT`, or an `http://` or `ws://` address of DevTools.
pub fn attach(address: &str) -> Result<Kept, Error> {
    let address = wire::Address::parse(address)?;
    keep(format!("the browser at {}", address.authority), move |board, tell, heard| {
        match Wire::connect(&address, tell.clone()) {
            Ok(wire) => follow(&mut Tabs::new(wire, board.clone(), None), board, tell, heard),
            Err(error) => error,
        }
    })
}

/// Each session has a queue of its own, which input goes into too.
fn keep(
    description: String,
    mut session: impl FnMut(&Arc<Board>, mpsc::SyncSender<Heard>, mpsc::Receiver<Heard>) -> Error + Send + 'static,
) -> Result<Kept, Error> {
    let door = Door::default();
    let theirs = door.clone();
    let kept = Kept::start(description, move |board| {
        let (tell, heard) = mpsc::sync_channel(MOST_WAITING);
        *theirs.lock() = Some(tell.clone());
        session(board, tell, heard)
    })?;
    Ok(kept.with_input(move |board| Ok(Box::new(TabInjector::new(door.clone(), board.clone())))))
}

fn follow(tabs: &mut Tabs, board: &Arc<Board>, tell: mpsc::SyncSender<Heard>, heard: mpsc::Receiver<Heard>) -> Error {
    // With the queue full it is about to look in any case.
    board.set_bell(move || _ = tell.try_send(Heard::Bell));
    while !board.is_stopped() {
        let first = match tabs.due() {
            Some(due) => heard.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
            None => heard.recv().ok(),
        };
        for each in first.into_iter().chain(heard.try_iter().take(MOST_WAITING)) {
            match each {
                Heard::Message(message) => tabs.hear(message),
                Heard::Errand(errand) => tabs.run(errand),
                Heard::Bell => {}
                Heard::End => {
                    return Error::new(
                        "The browser has closed or crashed.",
                        "Sharing resumes by itself once it is back.",
                    );
                }
            }
        }
        if let Err(error) = tabs.act() {
            return error;
        }
    }
    tabs.leave();
    Error::new("Sharing has ended.", "")
}
