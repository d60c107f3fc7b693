//! A browser as the source: the active tab of a Chromium, captured through the DevTools screencast.

mod devtools;
mod event;
mod input;
mod launch;
mod profile;
mod screencast_frame;
mod tabs;

use std::{
    sync::{Arc, mpsc},
    time::Instant,
};

use framewire_codec::Size;

pub use self::launch::Launch;
use self::{
    devtools::DevTools,
    event::Event,
    input::{SharedSender, TabInjector},
    launch::BrowserProcess,
    tabs::Tabs,
};
use crate::{
    Error,
    support::session::{SessionSource, SessionState},
};

/// The capacity of the event queue, which fills while a frame is decoded. The browser sends at most three frames
/// unacked.
const MAX_QUEUED_EVENTS: usize = 64;

/// The largest size that a viewer may ask for.
const MAX_SIZE: Size = Size::new(5120, 2880);

/// Starts a headless browser, and restarts it if it crashes.
pub fn launch(mut launch: Launch) -> Result<SessionSource, Error> {
    crate::check_size(launch.size)?;
    launch::pass_proxies(&mut launch.environment);
    let program = match launch.program.take() {
        Some(program) => program,
        None => launch::find()?,
    };
    let temporary = if launch.profile.is_none() {
        let folder = tempfile::Builder::new().prefix("framewire-browser-").tempdir();
        Some(folder.map_err(|error| launch::failed(&program, error))?)
    } else {
        None
    };
    let source = start_source("a browser of its own".into(), move |session_state, sender, events| {
        let profile =
            temporary.as_ref().map(|folder| folder.path()).or(launch.profile.as_deref()).unwrap_or(".".as_ref());
        match BrowserProcess::start(&program, profile, &launch, sender.clone()) {
            Ok((mut browser, devtools)) => {
                let mut tabs = Tabs::new(devtools, session_state.clone(), Some(launch.size));
                let error = run_session(&mut tabs, session_state, sender, events);
                if tabs.has_published_monitors() { error } else { browser.start_error(&program) }
            }
            Err(error) => error,
        }
    })?;
    Ok(source.with_resizing(MAX_SIZE))
}

/// `address` is a port, `HOST:PORT`, or an `http://` or `ws://` address of DevTools.
pub fn attach(address: &str) -> Result<SessionSource, Error> {
    let address = devtools::Address::parse(address)?;
    start_source(format!("the browser at {}", address.authority), move |session_state, sender, events| {
        match DevTools::connect(&address, sender.clone()) {
            Ok(devtools) => {
                run_session(&mut Tabs::new(devtools, session_state.clone(), None), session_state, sender, events)
            }
            Err(error) => error,
        }
    })
}

/// Runs `session` repeatedly. Each run gets a new event queue, which also carries the input.
fn start_source(
    description: String,
    mut session: impl FnMut(&Arc<SessionState>, mpsc::SyncSender<Event>, mpsc::Receiver<Event>) -> Error + Send + 'static,
) -> Result<SessionSource, Error> {
    let shared_sender = SharedSender::default();
    let session_sender = shared_sender.clone();
    let source = SessionSource::start(description, move |session_state| {
        let (sender, events) = mpsc::sync_channel(MAX_QUEUED_EVENTS);
        *session_sender.lock() = Some(sender.clone());
        session(session_state, sender, events)
    })?;
    Ok(source
        .with_input(move |session_state| Ok(Box::new(TabInjector::new(shared_sender.clone(), session_state.clone())))))
}

fn run_session(
    tabs: &mut Tabs,
    session_state: &Arc<SessionState>,
    sender: mpsc::SyncSender<Event>,
    events: mpsc::Receiver<Event>,
) -> Error {
    // A full queue wakes the session anyway.
    session_state.set_notifier(move || _ = sender.try_send(Event::Wake));
    while !session_state.is_stopped() {
        let first = match tabs.due() {
            Some(due) => events.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
            None => events.recv().ok(),
        };
        for event in first.into_iter().chain(events.try_iter().take(MAX_QUEUED_EVENTS)) {
            match event {
                Event::Message(message) => tabs.handle_message(message),
                Event::Input(request) => tabs.send_input(request),
                Event::Wake => {}
                Event::Closed => {
                    return Error::new(
                        "The browser has closed or crashed.",
                        "Sharing resumes by itself once it is back.",
                    );
                }
            }
        }
        if let Err(error) = tabs.update() {
            return error;
        }
    }
    tabs.close();
    Error::new("Sharing has ended.", "")
}
