//! Runs a portal session: asks for consent, and works out why the session ended.

use std::{fmt, os::fd::OwnedFd, path::PathBuf, sync::Arc, thread, time::Duration};

use ashpd::{
    desktop::{
        ResponseError,
        screencast::{Screencast, Stream},
    },
    zbus::Connection,
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{
    consent::Consent,
    dma_buf::OpenImporter,
    input_route::InputRoute,
    matching::{StreamProperties, find_output, has_true_positions},
    output_watch,
    remote::{self, PortalStream, RemoteHandle},
    session::PortalSession,
    streams::{self, Command, StreamInfo, StreamOptions},
};
use crate::{
    Error,
    support::{
        session::SessionState,
        wayland::{Compositor, Display, Output},
    },
};

/// A reply that takes longer than this means that the portal is showing a dialog.
const DIALOG_THRESHOLD: Duration = Duration::from_millis(1500);
/// A user who has refused is not asked again for this long.
const REFUSAL_BACKOFF: Duration = Duration::from_secs(300);
/// The portal signals that a session has closed within this time of its streams failing.
const CLOSE_SIGNAL_TIMEOUT: Duration = Duration::from_secs(1);
/// GNOME ends every session as it starts to lock the screen, and reports the lock this much later.
const LOCK_DELAY: Duration = Duration::from_secs(1);
const CONSENT_HINT: &str = "Someone at that machine must allow it in the dialog; sharing then resumes by itself.";

fn failed(cause: impl fmt::Display) -> Error {
    let hint =
        "Run framewire inside the Wayland session, with xdg-desktop-portal and its backend for that desktop installed.";
    Error::new(
        format!("The desktop's ScreenCast portal cannot be used: {}.", cause.to_string().trim_end_matches('.')),
        hint,
    )
}

fn refused() -> Error {
    Error::new("Screen sharing was refused on the desktop.", "Start sharing again, and allow it in the dialog.")
}

fn portal_error(error: ashpd::Error) -> Error {
    if matches!(error, ashpd::Error::Response(ResponseError::Cancelled)) { refused() } else { failed(error) }
}

pub(super) struct Portal {
    consent: Consent,
    /// `None` if no input is wanted.
    route: Option<Arc<Mutex<InputRoute>>>,
    open_importer: Option<OpenImporter>,
    has_shared: bool,
}

impl Portal {
    pub(super) fn new(
        consent_file: Option<PathBuf>,
        route: Option<Arc<Mutex<InputRoute>>>,
        open_importer: Option<OpenImporter>,
    ) -> Self {
        Self { consent: Consent::read(consent_file), route, open_importer, has_shared: false }
    }

    fn set_route(&self, route: InputRoute) {
        if let Some(shared) = &self.route {
            *shared.lock() = route;
        }
    }

    /// Runs one session, and returns why it ended.
    pub(super) fn run(&mut self, session_state: &Arc<SessionState>) -> Error {
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return Error::no_thread(error),
        };
        let (commands, inbox) = streams::command_channel();
        let stop = Arc::new(Notify::new());
        let notifier = commands.clone();
        let stop_signal = stop.clone();
        let weak_state = Arc::downgrade(session_state);
        session_state.set_notifier(move || {
            _ = notifier.send(Command::Wake);
            if weak_state.upgrade().is_none_or(|session_state| session_state.is_stopped()) {
                stop_signal.notify_one();
            }
        });
        let mut pipewire_thread = None;
        let open_importer = self.open_importer.clone();
        let stream = |remote, offers, compositor| {
            let options = StreamOptions { compositor, open_importer };
            let (report, ended) = oneshot::channel();
            let session_state = session_state.clone();
            let run = move || _ = report.send(streams::run(remote, offers, &options, session_state, inbox));
            pipewire_thread =
                Some(thread::Builder::new().name("fw-pipewire".into()).spawn(run).map_err(Error::no_thread)?);
            Ok(ended)
        };
        // Leaving the bus closes the session.
        let Err(error) = runtime.block_on(async {
            tokio::select! {
                outcome = self.share(session_state, stream) => outcome,
                () = stop.notified() => Err(failed("sharing has ended")),
            }
        });
        self.set_route(InputRoute::Closed);
        _ = commands.send(Command::Stop);
        if let Some(pipewire_thread) = pipewire_thread {
            _ = pipewire_thread.join();
        }
        drop(runtime);
        if error == refused() && self.has_shared {
            session_state.publish_monitors(Err(error.clone()));
            session_state.sleep(REFUSAL_BACKOFF);
        }
        error
    }

    /// `stream` starts the PipeWire thread, and returns a receiver for the error that ends that thread.
    async fn share(
        &mut self,
        session_state: &SessionState,
        stream: impl FnOnce(OwnedFd, Vec<StreamInfo>, Compositor) -> Result<oneshot::Receiver<Error>, Error>,
    ) -> Result<std::convert::Infallible, Error> {
        let bus = Connection::session().await.map_err(failed)?;
        // An attempt on a locked desktop would fail, and use up the token.
        check_unlocked(&bus).await?;
        let portal = Screencast::with_connection(bus.clone()).await.map_err(failed)?;
        let mut owners = portal.receive_owner_changed().await.map_err(failed)?;
        let session = PortalSession::create(&bus, &portal, self.route.is_some()).await.map_err(failed)?;
        let mut closed = session.closed_signals().await.map_err(failed)?;
        let mut portal_ended = std::pin::pin!(async {
            while let Some(Some(_)) = owners.next().await {}
            failed("it has stopped")
        });
        let has_shared = self.has_shared;
        let waiting = async {
            sleep(DIALOG_THRESHOLD).await;
            if has_shared {
                session_state.publish_monitors(Err(Error::new(
                    "The desktop is asking for consent to share its screen.",
                    CONSENT_HINT,
                )));
            }
            (&mut portal_ended).await
        };
        let granted = tokio::select! {
            granted = session.ask(&portal, &mut self.consent) => granted.map_err(portal_error)?,
            error = waiting => return Err(error),
        };
        self.has_shared = true;
        let mut display = Display::connect().ok();
        let outputs = display.as_ref().map(Display::outputs);
        let compositor = display.as_ref().map_or_else(Compositor::from_environment, Compositor::of);
        let streams = match_streams(&granted.streams, outputs.as_deref().unwrap_or_default(), compositor);
        let (requests, inbox) = mpsc::channel(4);
        self.set_route(match session {
            PortalSession::Screen(_) => InputRoute::Uinput(outputs.clone().unwrap_or_default()),
            PortalSession::Remote(..) if granted.has_input => {
                InputRoute::Portal(RemoteHandle { requests, streams: streams.clone(), compositor })
            }
            PortalSession::Remote(..) => InputRoute::Denied,
        });
        let input = async {
            if let PortalSession::Remote(portal, session) = &session {
                remote::serve(portal, session, inbox).await;
            }
            std::future::pending::<()>().await;
        };
        let socket = session.open_pipewire(&portal).await.map_err(failed)?;
        let ended = stream(socket, streams.into_iter().map(|stream| stream.offer).collect(), compositor)?;
        tokio::select! {
            biased;
            error = ended => match error.unwrap_or_else(streams::stream_lost) {
                error if error == streams::closed() => {}
                error if error == streams::daemon_gone() => return Err(error),
                error => _ = timeout(CLOSE_SIGNAL_TIMEOUT, closed.next()).await.map_err(|_| error)?,
            },
            error = portal_ended => return Err(error),
            _ = closed.next() => {}
            () = input => {}
            Some(()) = async { output_watch::changed(display.as_mut()?).await; Some(()) } => {}
        }
        Err(self.diagnose_close(session_state, &bus, outputs).await)
    }

    /// Works out why a session closed. With no other cause, the user stopped it, and consent must be requested again.
    async fn diagnose_close(
        &mut self,
        session_state: &SessionState,
        bus: &Connection,
        outputs: Option<Vec<Output>>,
    ) -> Error {
        match Display::connect().ok().as_ref().map(Display::outputs) {
            current if current == outputs => {}
            Some(_) => return Error::new("The desktop's monitors have changed.", "Sharing resumes by itself."),
            None => {
                return Error::new(
                    "The Wayland compositor has stopped.",
                    "Start it again; sharing then resumes by itself.",
                );
            }
        }
        let withdrawn = Error::new("Screen sharing was stopped on the desktop.", CONSENT_HINT);
        session_state.publish_monitors(Err(withdrawn.clone()));
        sleep(LOCK_DELAY).await;
        if let Err(locked) = check_unlocked(bus).await {
            return locked;
        }
        self.consent.store(None);
        withdrawn
    }
}

async fn check_unlocked(bus: &Connection) -> Result<(), Error> {
    const NAME: Option<&str> = Some("org.gnome.ScreenSaver");
    let reply = timeout(LOCK_DELAY, bus.call_method(NAME, "/org/gnome/ScreenSaver", NAME, "GetActive", &())).await;
    match reply.ok().and_then(|reply| reply.ok()?.body().deserialize().ok()) {
        Some(true) => Err(Error::new(
            "The desktop is locked, and GNOME shares nothing then.",
            "Unlock it. Sharing that had begun resumes by itself.",
        )),
        _ => Ok(()),
    }
}

fn match_streams(streams: &[Stream], outputs: &[Output], compositor: Compositor) -> Vec<PortalStream> {
    let has_positions = has_true_positions(compositor, streams.iter().filter_map(Stream::position));
    let describe = |(stream, number): (&Stream, u32)| {
        let position = stream.position().filter(|_| has_positions);
        let output =
            find_output(StreamProperties { mapping_id: stream.mapping_id(), position, size: stream.size() }, outputs);
        // Input finds a monitor by its name, so an unmatched stream must not have an output's.
        let mapping_id = stream.mapping_id().filter(|_| outputs.is_empty());
        let name = output.map(|output| &*output.name).or(mapping_id).filter(|name| !name.is_empty());
        let offer = StreamInfo {
            node: stream.pipe_wire_node_id(),
            name: name.map_or_else(|| format!("monitor-{number}"), Into::into),
            origin: output.map(|output| output.origin).or(position),
            extent: output.map(|output| output.extent).or(stream.size()),
        };
        PortalStream { offer, size: stream.size() }
    };
    let mut matched: Vec<_> = streams.iter().zip(1..).map(describe).collect();
    matched.sort_by_key(|stream| stream.offer.origin);
    matched
}
