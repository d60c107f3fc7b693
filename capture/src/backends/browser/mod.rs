//! A Chromium as the source.
//!
//! On Linux, a browser that framewire launches has a real window, on a desktop of its own. Any other is captured and
//! operated through DevTools, which shows only the page. Either way, DevTools gives the tabs.

mod accessibility;
mod address;
mod client;
mod devtools;
mod event;
mod file_chooser;
mod input;
#[cfg(target_os = "linux")]
mod kiosk;
mod launch;
mod navigation;
mod page_tree;
mod profile;
mod screencast;
mod screencast_frame;
mod session;
mod shortcuts;
mod source;
mod tabs;

use std::sync::{Arc, mpsc};

use framewire_codec::Size;

use self::{
    client::Client,
    devtools::DevTools,
    event::Event,
    input::TabInjector,
    launch::BrowserProcess,
    profile::Profile,
    session::{MAX_QUEUED_EVENTS, Session},
    tabs::{Mode, Tabs},
};
pub use self::{launch::Launch, source::BrowserSource};
use crate::{
    Error, Source,
    support::session::{SessionSource, SessionState},
};

/// The largest size that a viewer may ask for.
const MAX_SIZE: Size = Size::new(5120, 2880);

/// Starts a browser, and restarts it if it crashes.
pub fn launch(mut launch: Launch) -> Result<BrowserSource, Error> {
    crate::check_size(launch.size)?;
    launch::pass_proxies(&mut launch.environment);
    let program = match launch.program.take() {
        Some(program) => program,
        None => launch::find()?,
    };
    let profile = Profile::open(launch.profile.as_deref(), &launch.arguments, &launch.environment)?;
    let (desktop, shortcoming) = match start_desktop(&mut launch, &profile) {
        Ok(desktop) => (desktop, None),
        Err(error) => (None, Some(format!("The browser shows no menus, pickers or dialogs. {error} {}", error.hint))),
    };
    let mode = if desktop.is_some() { Mode::Windowed } else { Mode::Headless(launch.size, 100) };
    let client = Arc::new(Client::new(desktop.is_some()));
    let (session_client, session_desktop) = (client.clone(), desktop.clone());
    let session = start_source("a browser of its own".into(), &client, move |state, sender, events| {
        // Observing a desktop restarts its X server, if that has died.
        let started = session_desktop.as_ref().map_or(Ok(()), |desktop| desktop.observe().map(drop));
        let started = started
            .and_then(|()| BrowserProcess::start(&program, &profile, &launch, mode == Mode::Windowed, sender.clone()));
        match started {
            Ok((mut browser, devtools)) => {
                let mut session = Session::new(Tabs::new(devtools, session_client.clone(), mode), profile.is_kept());
                let error = session.run(state, sender, events);
                if session.has_started() { error } else { browser.start_error(&program) }
            }
            Err(error) => error,
        }
    })?;
    Ok(BrowserSource { session: session.with_resizing(MAX_SIZE), desktop, client, shortcoming })
}

/// Gives `launch` the desktop's environment. `None` if the browser is to have no window.
#[cfg(target_os = "linux")]
fn start_desktop(launch: &mut Launch, profile: &Profile) -> Result<Option<Arc<dyn Source>>, Error> {
    // A window has to be confined through the profile's settings, and a person's are left alone.
    if !profile.is_own()
        || launch.arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"--headless"))
    {
        return Ok(None);
    }
    let kiosk = kiosk::Kiosk::start(launch.size, launch.is_resizable, launch.environment.clone())?;
    launch.environment = kiosk.desktop.program_environment().clone();
    Ok(Some(kiosk))
}

#[cfg(not(target_os = "linux"))]
fn start_desktop(_: &mut Launch, _: &Profile) -> Result<Option<Arc<dyn Source>>, Error> {
    Ok(None)
}

/// `address` is a port, `HOST:PORT`, or an `http://` or `ws://` address of DevTools.
pub fn attach(address: &str) -> Result<BrowserSource, Error> {
    let address = address::Address::parse(address)?;
    let client = Arc::new(Client::new(false));
    let session_client = client.clone();
    let session =
        start_source(format!("the browser at {}", address.authority), &client, move |state, sender, events| {
            match DevTools::connect(&address, sender.clone()) {
                Ok(devtools) => Session::new(Tabs::new(devtools, session_client.clone(), Mode::Attached), false)
                    .run(state, sender, events),
                Err(error) => error,
            }
        })?;
    Ok(BrowserSource { session, desktop: None, client, shortcoming: None })
}

/// Runs `session` repeatedly. Each run gets a new event queue, which also carries the input and other threads' calls.
fn start_source(
    description: String,
    client: &Arc<Client>,
    mut session: impl FnMut(&Arc<SessionState>, mpsc::SyncSender<Event>, mpsc::Receiver<Event>) -> Error + Send + 'static,
) -> Result<SessionSource, Error> {
    let (session_client, input_client) = (client.clone(), client.clone());
    let source = SessionSource::start(description, move |session_state| {
        let (sender, events) = mpsc::sync_channel(MAX_QUEUED_EVENTS);
        session_client.connect(sender.clone());
        session(session_state, sender, events)
    })?;
    Ok(source
        .with_input(move |session_state| Ok(Box::new(TabInjector::new(input_client.clone(), session_state.clone())))))
}
