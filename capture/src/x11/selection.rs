//! Pasted text, offered as the clipboard and as the primary selection. Neither is ever read.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use x11rb::{
    COPY_DEPTH_FROM_PARENT, COPY_FROM_PARENT, CURRENT_TIME, NONE,
    connection::Connection,
    protocol::{
        Event,
        xproto::{
            AtomEnum, ConnectionExt as _, CreateWindowAux, EventMask, PropMode, SELECTION_NOTIFY_EVENT,
            SelectionNotifyEvent, SelectionRequestEvent, Window, WindowClass,
        },
    },
    wrapper::ConnectionExt as _,
};

use super::{X11, server::Server};
use crate::Error;

/// How long a text that nobody has fetched holds up the next.
const TIME_TO_FETCH: Duration = Duration::from_millis(500);

x11rb::atom_manager! {
    Atoms: AtomsCookie { CLIPBOARD, TARGETS, UTF8_STRING, TEXT, PLAIN: b"text/plain;charset=utf-8", }
}

struct Owner {
    server: Server,
    atoms: Atoms,
    window: Window,
    /// With whether it has yet to be fetched.
    text: Mutex<(String, bool)>,
    fetched: Condvar,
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
        let owner = Arc::new(Owner { server, atoms, window, text: Mutex::default(), fetched: Condvar::new() });
        let theirs = owner.clone();
        let thread = thread::Builder::new().name("fw-paste".into()).spawn(move || _ = theirs.serve());
        Ok(Self { owner, thread: Some(thread.map_err(Error::no_thread)?) })
    }

    pub(super) fn offer(&self, text: &str) -> Result<(), Error> {
        let Owner { server, atoms, window, fetched, .. } = &*self.owner;
        let mut offered = self.owner.text.lock();
        fetched.wait_while_for(&mut offered, |(_, is_awaited)| *is_awaited, TIME_TO_FETCH);
        *offered = (text.replace("\r\n", "\n"), true);
        drop(offered);
        for selection in [atoms.CLIPBOARD, AtomEnum::PRIMARY.into()] {
            server.x.set_selection_owner(*window, selection, CURRENT_TIME)?;
        }
        Ok(server.x.sync()?)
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
                Event::DestroyNotify(_) => return Ok(()),
                _ => {}
            }
        }
    }

    fn answer(&self, request: SelectionRequestEvent) -> Result<(), Error> {
        let (x, atoms) = (&self.server.x, self.atoms);
        let SelectionRequestEvent { requestor, selection, target, time, .. } = request;
        let targets = [atoms.TARGETS, atoms.UTF8_STRING, atoms.PLAIN, atoms.TEXT, AtomEnum::STRING.into()];
        let mut property = if request.property == NONE { target } else { request.property };
        if target == atoms.TARGETS {
            x.change_property32(PropMode::REPLACE, requestor, property, AtomEnum::ATOM, &targets)?;
        } else if targets.contains(&target) {
            let (text, is_awaited) = &mut *self.text.lock();
            let latin1 = || text.chars().map(|character| u8::try_from(character).unwrap_or(b'?')).collect();
            let bytes: Vec<u8> = if target == u32::from(AtomEnum::STRING) { latin1() } else { text.clone().into() };
            let kind = if target == atoms.TEXT { atoms.UTF8_STRING } else { target };
            x.change_property8(PropMode::REPLACE, requestor, property, kind, &bytes)?;
            *is_awaited = false;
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
