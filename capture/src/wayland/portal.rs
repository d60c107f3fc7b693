//! Sharing through the portal: asking for consent, and telling why a session ended.

use std::{fmt::Display, os::fd::OwnedFd, path::PathBuf, sync::Arc, thread, time::Duration};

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
    Route,
    consent::Consent,
    outputs::{self, Output},
    remote::{self, Remote},
    session::PortalSession,
    streams::{self, Offer, Order},
};
use crate::{Error, board::Board};

/// An answer that takes longer than this is a person's.
const AT_ONCE: Duration = Duration::from_millis(1500);
/// Whoever has refused is not asked again sooner.
const AFTER_REFUSAL: Duration = Duration::from_secs(300);
/// The portal says that a session has closed this soon after its streams have failed.
const LAST_WORD: Duration = Duration::from_secs(1);
/// GNOME ends every session as it starts to lock the screen, and calls it locked this much later.
const LOCKING: Duration = Duration::from_secs(1);
const ASK_SOMEONE: &str = "Someone at that machine must allow it in the dialog; sharing then resumes by itself.";

fn failed(cause: impl Display) -> Error {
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
    route: Option<Arc<Mutex<Route>>>,
    has_shared: bool,
}

impl Portal {
    pub(super) fn new(consent_file: Option<PathBuf>, route: Option<Arc<Mutex<Route>>>) -> Self {
        Self { consent: Consent::read(consent_file), route, has_shared: false }
    }

    fn set_route(&self, route: Route) {
        self.route.iter().for_each(|shared| *shared.lock() = route.clone());
    }

    /// Returns why it ended.
    pub(super) fn run(&mut self, board: &Arc<Board>) -> Error {
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return Error::no_thread(error),
        };
        let ((orders, inbox), stop) = (streams::orders(), Arc::new(Notify::new()));
        let (bell, stopping, watched) = (orders.clone(), stop.clone(), Arc::downgrade(board));
        board.set_bell(move || {
            _ = bell.send(Order::Look);
            if watched.upgrade().is_none_or(|board| board.is_stopped()) {
                stopping.notify_one();
            }
        });
        let mut streamer = None;
        let stream = |remote, offers| {
            let ((report, ended), board) = (oneshot::channel(), board.clone());
            let run = move || _ = report.send(streams::run(remote, offers, board, inbox));
            streamer = Some(thread::Builder::new().name("fw-pipewire".into()).spawn(run).map_err(Error::no_thread)?);
            Ok(ended)
        };
        // Leaving the bus closes the session.
        let Err(error) = runtime.block_on(async {
            tokio::select! {
                outcome = self.share(board, stream) => outcome,
                () = stop.notified() => Err(failed("sharing has ended")),
            }
        });
        self.set_route(Route::Closed);
        _ = orders.send(Order::Stop);
        streamer.map(thread::JoinHandle::join);
        drop(runtime);
        if error == refused() && self.has_shared {
            board.post_monitors(Err(error.clone()));
            board.sleep(AFTER_REFUSAL);
        }
        error
    }

    /// `stream` starts the frames, and gives a way to learn why they ended.
    async fn share(
        &mut self,
        board: &Board,
        stream: impl FnOnce(OwnedFd, Vec<Offer>) -> Result<oneshot::Receiver<Error>, Error>,
    ) -> Result<std::convert::Infallible, Error> {
        let bus = Connection::session().await.map_err(failed)?;
        // An attempt would fail, and use up the token.
        check_unlocked(&bus).await?;
        let portal = Screencast::with_connection(bus.clone()).await.map_err(failed)?;
        let mut owners = portal.receive_owner_changed().await.map_err(failed)?;
        let session = PortalSession::create(&bus, &portal, self.route.is_some()).await.map_err(failed)?;
        let mut closed = session.closings().await.map_err(failed)?;
        let mut portal_ended = std::pin::pin!(async {
            while let Some(Some(_)) = owners.next().await {}
            failed("it has stopped")
        });
        let has_shared = self.has_shared;
        let waiting = async {
            sleep(AT_ONCE).await;
            if has_shared {
                board.post_monitors(Err(Error::new(
                    "The desktop is asking for consent to share its screen.",
                    ASK_SOMEONE,
                )));
            }
            (&mut portal_ended).await
        };
        let granted = tokio::select! {
            granted = session.ask(&portal, &mut self.consent) => granted.map_err(portal_error)?,
            error = waiting => return Err(error),
        };
        self.has_shared = true;
        let mut listing = outputs::list();
        let outputs = listing.as_ref().map(|listing| listing.outputs.clone());
        let (streams, (errands, inbox)) =
            (offers(&granted.streams, outputs.as_deref().unwrap_or_default()), mpsc::channel(4));
        self.set_route(match session {
            PortalSession::Screen(_) => Route::Uinput(outputs.clone().unwrap_or_default()),
            PortalSession::Remote(..) if granted.has_input => {
                Route::Portal(Remote { errands, streams: streams.clone() })
            }
            PortalSession::Remote(..) => Route::Withheld,
        });
        let input = async {
            if let PortalSession::Remote(portal, session) = &session {
                remote::serve(portal, session, inbox).await;
            }
            std::future::pending::<()>().await;
        };
        let socket = session.open_pipewire(&portal).await.map_err(failed)?;
        let ended = stream(socket, streams.into_iter().map(|(offer, _)| offer).collect())?;
        tokio::select! {
            biased;
            error = ended => match error.unwrap_or_else(streams::lost) {
                error if error == streams::closed() => {}
                error if error == streams::daemon_gone() => return Err(error),
                error => _ = timeout(LAST_WORD, closed.next()).await.map_err(|_| error)?,
            },
            error = portal_ended => return Err(error),
            _ = closed.next() => {}
            () = input => {}
            Some(()) = async { listing.as_mut()?.changed().await; Some(()) } => {}
        }
        Err(self.judge_closing(board, &bus, outputs).await)
    }

    /// A session that closes for no other reason was stopped by the user, whose consent must then be asked for anew.
    async fn judge_closing(&mut self, board: &Board, bus: &Connection, outputs: Option<Vec<Output>>) -> Error {
        match outputs::list().map(|listing| listing.outputs) {
            now if now == outputs => {}
            Some(_) => return Error::new("The desktop's monitors have changed.", "Sharing resumes by itself."),
            None => {
                return Error::new(
                    "The Wayland compositor has stopped.",
                    "Start it again; sharing then resumes by itself.",
                );
            }
        }
        let withdrawn = Error::new("Screen sharing was stopped on the desktop.", ASK_SOMEONE);
        board.post_monitors(Err(withdrawn.clone()));
        sleep(LOCKING).await;
        check_unlocked(bus).await.err().unwrap_or_else(|| {
            self.consent.keep(None);
            withdrawn
        })
    }
}

async fn check_unlocked(bus: &Connection) -> Result<(), Error> {
    const NAME: Option<&str> = Some("org.gnome.ScreenSaver");
    let reply = timeout(LOCKING, bus.call_method(NAME, "/org/gnome/ScreenSaver", NAME, "GetActive", &())).await;
    match reply.ok().and_then(|reply| reply.ok()?.body().deserialize().ok()) {
        Some(true) => Err(Error::new(
            "The desktop is locked, and GNOME shares nothing then.",
            "Unlock it. Sharing that had begun resumes by itself.",
        )),
        _ => Ok(()),
    }
}

/// Streams come in any order, so they are matched to the compositor's monitors by their places. Each has the portal's size.
fn offers(streams: &[Stream], outputs: &[Output]) -> Vec<(Offer, Option<(i32, i32)>)> {
    let offer = |(stream, number): (&Stream, u32)| {
        let output = outputs.iter().find(|output| outputs.len() == 1 || Some(output.origin) == stream.position());
        let name = output.map(|output| &*output.name).or(stream.mapping_id()).filter(|name| !name.is_empty());
        let offer = Offer {
            node: stream.pipe_wire_node_id(),
            name: name.map_or_else(|| format!("monitor-{number}"), Into::into),
            origin: stream.position(),
            extent: output.map(|output| output.extent).or(stream.size()),
        };
        (offer, stream.size())
    };
    let mut offers: Vec<_> = streams.iter().zip(1..).map(offer).collect();
    offers.sort_by_key(|(offer, _)| offer.origin);
    offers
}
