//! Pasted text, offered as the clipboard and as the primary selection. Neither is ever read.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use x11rb::{
    COPY_DEPTH_FROM_PARENT, COPY_FROM_PARENT, CURRENT_TIME, NONE,
    connection::Connection,
    protocol::{
        Event,
        xfixes::{self, ConnectionExt as _, SelectionEventMask},
        xproto::{
            AtomEnum, ConnectionExt as _, CreateWindowAux, EventMask, PropMode, SELECTION_NOTIFY_EVENT,
            SelectionNotifyEvent, SelectionRequestEvent, Window, WindowClass,
        },
    },
    wrapper::ConnectionExt as _,
};

use super::{X11, server::Server};
use crate::{Error, input::FETCH_TIMEOUT};

x11rb::atom_manager! {
    Atoms: AtomsCookie {
        CLIPBOARD, TARGETS, UTF8_STRING, TEXT, PLAIN: b"text/plain;charset=utf-8",
        // Clipboard managers keep what has this target out of their history.
        PASSWORD_HINT: b"x-kde-passwordManagerHint",
    }
}

#[derive(Default)]
struct Offer {
    text: String,
    /// Until when it stays, unless it is fetched first.
    awaited_until: Option<Instant>,
}

struct Owner {
    server: Server,
    atoms: Atoms,
    window: Window,
    offer: Mutex<Offer>,
    fetched: Condvar,
    /// How often another program has taken the clipboard.
    copies: AtomicU64,
}

/// A thread answers for it until it is dropped.
pub(super) struct Selection {
    owner: Arc<Owner>,
    thread: Option<JoinHandle<()>>,
}

impl Selection {
    pub(super) fn start(source: &X11) -> Result<Self, Error> {
        let server = Server::connect(source)?;
        let (atoms, window) = (Atoms::new(&server.x)?.reply()?, server.x.generate_id()?);
        let (class, options) =
            (WindowClass::INPUT_ONLY, CreateWindowAux::new().event_mask(EventMask::STRUCTURE_NOTIFY));
        server.x.create_window(
            COPY_DEPTH_FROM_PARENT,
            window,
            server.root(),
            0,
            0,
            1,
            1,
            0,
            class,
            COPY_FROM_PARENT,
            &options,
        )?;
        if server.has(xfixes::X11_EXTENSION_NAME) {
            server.x.xfixes_query_version(1, 0)?.reply()?;
            server
                .x
                .xfixes_select_selection_input(window, atoms.CLIPBOARD, SelectionEventMask::SET_SELECTION_OWNER)?
                .check()?;
        }
        let copies = AtomicU64::new(0);
        let owner = Arc::new(Owner { server, atoms, window, offer: Mutex::default(), fetched: Condvar::new(), copies });
        let theirs = owner.clone();
        let thread = thread::Builder::new().name("fw-paste".into()).spawn(move || _ = theirs.serve());
        Ok(Self { owner, thread: Some(thread.map_err(Error::no_thread)?) })
    }

    pub(super) fn offer(&self, text: &str) -> Result<(), Error> {
        let Owner { server, atoms, window, .. } = &*self.owner;
        let mut offer = self.await_fetch();
        *offer = Offer { text: text.replace("\r\n", "\n"), awaited_until: Some(Instant::now() + FETCH_TIMEOUT) };
        drop(offer);
        for selection in [atoms.CLIPBOARD, AtomEnum::PRIMARY.into()] {
            server.x.set_selection_owner(*window, selection, CURRENT_TIME)?;
        }
        Ok(server.x.sync()?)
    }

    /// Empties what was offered. What another program has copied since stays.
    pub(super) fn clear(&self) -> Result<(), Error> {
        let Owner { server, atoms, window, .. } = &*self.owner;
        if std::mem::take(&mut *self.await_fetch()).text.is_empty() {
            return Ok(());
        }
        // A clipboard manager would restore its copy of a selection without an owner, so the empty text is offered anew.
        for selection in [atoms.CLIPBOARD, AtomEnum::PRIMARY.into()] {
            if server.x.get_selection_owner(selection)?.reply()?.owner == *window {
                server.x.set_selection_owner(*window, selection, CURRENT_TIME)?;
            }
        }
        Ok(server.x.sync()?)
    }

    pub(super) fn copies(&self) -> u64 {
        self.owner.copies.load(Relaxed)
    }

    fn await_fetch(&self) -> MutexGuard<'_, Offer> {
        let mut offer = self.owner.offer.lock();
        if let Some(deadline) = offer.awaited_until {
            self.owner.fetched.wait_while_until(&mut offer, |offer| offer.awaited_until.is_some(), deadline);
        }
        offer
    }
}

impl Drop for Selection {
    fn drop(&mut self) {
        let x = &self.owner.server.x;
        _ = x.destroy_window(self.owner.window).map(|_| x.flush());
        self.thread.take().map(JoinHandle::join);
    }
}

impl Owner {
    fn serve(&self) -> Result<(), Error> {
        loop {
            match self.server.x.wait_for_event()? {
                Event::SelectionRequest(request) => self.answer(request)?,
                Event::XfixesSelectionNotify(change) if change.owner != self.window => {
                    _ = self.copies.fetch_add(1, Relaxed)
                }
                Event::DestroyNotify(_) => return Ok(()),
                _ => {}
            }
        }
    }

    fn answer(&self, request: SelectionRequestEvent) -> Result<(), Error> {
        let (x, atoms) = (&self.server.x, self.atoms);
        let SelectionRequestEvent { requestor, selection, target, time, .. } = request;
        let targets =
            [atoms.TARGETS, atoms.UTF8_STRING, atoms.PLAIN, atoms.TEXT, AtomEnum::STRING.into(), atoms.PASSWORD_HINT];
        let mut property = if request.property == NONE { target } else { request.property };
        if target == atoms.TARGETS {
            x.change_property32(PropMode::REPLACE, requestor, property, AtomEnum::ATOM, &targets)?;
        } else if target == atoms.PASSWORD_HINT {
            x.change_property8(PropMode::REPLACE, requestor, property, target, b"secret")?;
        } else if targets.contains(&target) {
            let Offer { text, awaited_until } = &mut *self.offer.lock();
            let latin1 = || text.chars().map(|character| u8::try_from(character).unwrap_or(b'?')).collect();
            let bytes: Vec<u8> = if target == u32::from(AtomEnum::STRING) { latin1() } else { text.clone().into() };
            let kind = if target == atoms.TEXT { atoms.UTF8_STRING } else { target };
            x.change_property8(PropMode::REPLACE, requestor, property, kind, &bytes)?;
            *awaited_until = None;
            self.fetched.notify_all();
        } else {
            property = NONE;
        }
        let response_type = SELECTION_NOTIFY_EVENT;
        let answer = SelectionNotifyEvent { response_type, sequence: 0, time, requestor, selection, target, property };
        x.send_event(false, requestor, EventMask::NO_EVENT, answer)?;
        Ok(x.flush()?)
    }
}
