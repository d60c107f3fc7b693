//! A pasted entry, offered as the clipboard and as the primary selection.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use x11rb::{
    CURRENT_TIME, NONE,
    connection::Connection,
    protocol::{
        Event,
        xfixes::{self, ConnectionExt as _, SelectionEventMask},
        xproto::{
            Atom, AtomEnum, ConnectionExt as _, EventMask, PropMode, SELECTION_NOTIFY_EVENT, SelectionNotifyEvent,
            SelectionRequestEvent, Window,
        },
    },
    wrapper::ConnectionExt as _,
};

use super::server::{Endpoint, Server};
use crate::{
    Error,
    input::{ClipboardEntry, FETCH_TIMEOUT, mime},
};

x11rb::atom_manager! {
    Atoms: AtomsCookie { CLIPBOARD, TARGETS, UTF8_STRING, TEXT, }
}

#[derive(Default)]
struct Offer {
    entry: ClipboardEntry,
    /// The entry is not replaced before this time, unless a program fetches it first.
    fetch_deadline: Option<Instant>,
}

struct Owner {
    server: Server,
    atoms: Atoms,
    types: HashMap<&'static str, Atom>,
    window: Window,
    offer: Mutex<Offer>,
    fetched: Condvar,
    /// How many times another program has taken the clipboard.
    copies: AtomicU64,
}

/// Owns the selections. A thread answers requests for them until this value is dropped.
pub(super) struct Selection {
    owner: Arc<Owner>,
    thread: Option<JoinHandle<()>>,
}

impl Selection {
    pub(super) fn start(endpoint: &Endpoint) -> Result<Self, Error> {
        let server = Server::connect(endpoint)?;
        let atoms = Atoms::new(&server.connection)?.reply()?;
        let types = mime::all_types().map(|name| Ok((name, server.atom(name)?))).collect::<Result<_, Error>>()?;
        let window = server.create_hidden_window(EventMask::STRUCTURE_NOTIFY)?;
        if server.has_extension(xfixes::X11_EXTENSION_NAME) {
            server.connection.xfixes_query_version(1, 0)?.reply()?;
            server
                .connection
                .xfixes_select_selection_input(window, atoms.CLIPBOARD, SelectionEventMask::SET_SELECTION_OWNER)?
                .check()?;
        }
        let copies = AtomicU64::new(0);
        let owner =
            Arc::new(Owner { server, atoms, types, window, offer: Mutex::default(), fetched: Condvar::new(), copies });
        let thread_owner = owner.clone();
        let thread = thread::Builder::new().name("fw-paste".into()).spawn(move || _ = thread_owner.serve());
        Ok(Self { owner, thread: Some(thread.map_err(Error::no_thread)?) })
    }

    pub(super) fn offer(&self, entry: &ClipboardEntry) -> Result<(), Error> {
        let Owner { server, atoms, window, .. } = &*self.owner;
        let mut offer = self.await_fetch();
        *offer =
            Offer { entry: mime::with_unix_line_breaks(entry), fetch_deadline: Some(Instant::now() + FETCH_TIMEOUT) };
        drop(offer);
        for selection in [atoms.CLIPBOARD, AtomEnum::PRIMARY.into()] {
            server.connection.set_selection_owner(*window, selection, CURRENT_TIME)?;
        }
        Ok(server.connection.sync()?)
    }

    /// Empties the offered entry. Anything that another program has copied since is kept.
    pub(super) fn clear(&self) -> Result<(), Error> {
        let Owner { server, atoms, window, .. } = &*self.owner;
        if std::mem::take(&mut *self.await_fetch()).entry.is_empty() {
            return Ok(());
        }
        // A clipboard manager would restore its copy of a selection without an owner, so the empty text is offered
        // anew.
        for selection in [atoms.CLIPBOARD, AtomEnum::PRIMARY.into()] {
            if server.connection.get_selection_owner(selection)?.reply()?.owner == *window {
                server.connection.set_selection_owner(*window, selection, CURRENT_TIME)?;
            }
        }
        Ok(server.connection.sync()?)
    }

    pub(super) fn copies(&self) -> u64 {
        self.owner.copies.load(Relaxed)
    }

    pub(super) fn await_paste(&self) {
        drop(self.await_fetch());
    }

    fn await_fetch(&self) -> MutexGuard<'_, Offer> {
        let mut offer = self.owner.offer.lock();
        if let Some(deadline) = offer.fetch_deadline {
            self.owner.fetched.wait_while_until(&mut offer, |offer| offer.fetch_deadline.is_some(), deadline);
        }
        offer
    }
}

impl Drop for Selection {
    fn drop(&mut self) {
        let connection = &self.owner.server.connection;
        if connection.destroy_window(self.owner.window).is_ok() {
            _ = connection.flush();
        }
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

impl Owner {
    fn serve(&self) -> Result<(), Error> {
        loop {
            match self.server.connection.wait_for_event()? {
                Event::SelectionRequest(request) => self.answer(request)?,
                Event::XfixesSelectionNotify(change) if change.owner != self.window => {
                    self.copies.fetch_add(1, Relaxed);
                }
                Event::DestroyNotify(_) => return Ok(()),
                _ => {}
            }
        }
    }

    fn answer(&self, request: SelectionRequestEvent) -> Result<(), Error> {
        let connection = &self.server.connection;
        let atoms = self.atoms;
        let SelectionRequestEvent { requestor, selection, target, time, .. } = request;
        let Offer { entry, fetch_deadline } = &mut *self.offer.lock();
        let mut offers: Vec<_> =
            mime::offers(entry).into_iter().map(|(name, bytes)| (self.types[name], bytes)).collect();
        let latin1: Vec<u8> = entry.text.chars().map(|character| u8::try_from(character).unwrap_or(b'?')).collect();
        if offers.iter().any(|&(kind, _)| kind == atoms.TEXT) {
            offers.push((AtomEnum::STRING.into(), &latin1));
        }
        let mut property = if request.property == NONE { target } else { request.property };
        if target == atoms.TARGETS {
            let targets: Vec<_> = offers.iter().map(|&(kind, _)| kind).chain([atoms.TARGETS]).collect();
            connection.change_property32(PropMode::REPLACE, requestor, property, AtomEnum::ATOM, &targets)?;
        } else if let Some((_, bytes)) = offers.iter().find(|&&(kind, _)| kind == target) {
            let kind = if target == atoms.TEXT { atoms.UTF8_STRING } else { target };
            connection.change_property8(PropMode::REPLACE, requestor, property, kind, bytes)?;
            if target != self.types[mime::PASSWORD_HINT] {
                *fetch_deadline = None;
                self.fetched.notify_all();
            }
        } else {
            property = NONE;
        }
        let response_type = SELECTION_NOTIFY_EVENT;
        let answer = SelectionNotifyEvent { response_type, sequence: 0, time, requestor, selection, target, property };
        connection.send_event(false, requestor, EventMask::NO_EVENT, answer)?;
        Ok(connection.flush()?)
    }
}
