//! Reads what programs copy to the clipboard.

use std::{
    thread,
    time::{Duration, Instant},
};

use x11rb::{
    NONE,
    connection::Connection,
    protocol::{
        Event,
        xfixes::{self, ConnectionExt as _, SelectionEventMask},
        xproto::{Atom, AtomEnum, ConnectionExt as _, EventMask, GetPropertyReply, Property, Window},
    },
};

use super::server::{Endpoint, Server};
use crate::{
    Error,
    input::{
        CopyListener,
        mime::{self, Fetched, READ_TIMEOUT, RESTORE_TIME},
    },
    support::sleeper::Stop,
};

const MAX_TARGETS_LENGTH: usize = 4096;

x11rb::atom_manager! {
    Atoms: AtomsCookie { CLIPBOARD, CLIPBOARD_MANAGER, TARGETS, INCR, }
}

struct Reader {
    server: Server,
    atoms: Atoms,
    types: Vec<(&'static str, Atom)>,
    /// Only the program of this window is listened to.
    shared_window: Option<Window>,
    /// The latest change of owner that has not been handled.
    change: Option<xfixes::SelectionNotifyEvent>,
    emptied_at: Option<Instant>,
}

/// Reports each copy until the returned value is dropped.
pub(super) fn follow(
    endpoint: &Endpoint,
    shared_window: Option<Window>,
    listener: CopyListener,
) -> Result<Stop, Error> {
    let server = Server::connect(endpoint)?;
    let atoms = Atoms::new(&server.connection)?.reply()?;
    let types = mime::all_types().map(|name| Ok((name, server.atom(name)?))).collect::<Result<_, Error>>()?;
    let changes = SelectionEventMask::SET_SELECTION_OWNER
        | SelectionEventMask::SELECTION_WINDOW_DESTROY
        | SelectionEventMask::SELECTION_CLIENT_CLOSE;
    server.connection.xfixes_query_version(1, 0)?.reply()?;
    server.connection.xfixes_select_selection_input(server.root(), atoms.CLIPBOARD, changes)?.check()?;
    let stop = Stop(server.waker());
    let mut reader = Reader { server, atoms, types, shared_window, change: None, emptied_at: None };
    let listen = move || reader.run(&listener);
    thread::Builder::new().name("fw-clipboard".into()).spawn(listen).map_err(Error::no_thread)?;
    Ok(stop)
}

impl Reader {
    fn run(&mut self, listener: &CopyListener) -> Result<(), Error> {
        loop {
            let Some(change) = self.change.take() else {
                self.next_event(None)?;
                continue;
            };
            if !self.is_copy(&change)? {
                continue;
            }
            let Fetched::Bytes(targets) = self.fetch(self.atoms.TARGETS, MAX_TARGETS_LENGTH, &change)? else {
                continue;
            };
            let is_offered = |atom: Atom| targets.as_chunks().0.contains(&atom.to_ne_bytes());
            let offered: Vec<_> =
                self.types.iter().filter(|(_, atom)| is_offered(*atom)).map(|(name, _)| *name).collect();
            let entry = mime::read_entry(&offered, listener, |name, limit| {
                let target = self.server.atom(name)?;
                self.fetch(target, limit, &change)
            });
            // The answers may be from a newer owner, whose entry may be a secret.
            if let Some(entry) = entry.filter(|_| self.change.is_none()) {
                (listener.report)(entry);
            }
        }
    }

    fn is_copy(&self, change: &xfixes::SelectionNotifyEvent) -> Result<bool, Error> {
        let manager = self.server.connection.get_selection_owner(self.atoms.CLIPBOARD_MANAGER)?.reply()?.owner;
        let is_restored = self.emptied_at.is_some_and(|at| at.elapsed() < RESTORE_TIME)
            || manager != NONE && self.server.is_same_client(manager, change.owner);
        let is_shared = self.shared_window.is_none_or(|window| self.server.is_same_client(window, change.owner));
        Ok(change.owner != NONE && is_shared && !is_restored)
    }

    /// Returns `None` at the deadline. It fails once the reader is stopped.
    fn next_event(&mut self, deadline: Option<Instant>) -> Result<Option<Event>, Error> {
        self.server.connection.flush()?;
        loop {
            if let Some(event) = self.server.connection.poll_for_event()? {
                if let Event::XfixesSelectionNotify(change) = event {
                    self.change = Some(change);
                    if change.subtype != xfixes::SelectionEvent::SET_SELECTION_OWNER || change.owner == NONE {
                        self.emptied_at = Some(Instant::now());
                    }
                }
                return Ok(Some(event));
            }
            let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if timeout == Some(Duration::ZERO) {
                return Ok(None);
            }
            if self.server.sleep(timeout)? {
                return Err(Stop::error());
            }
        }
    }

    /// Returns whether such an event came in time.
    fn await_event(&mut self, is_awaited: impl Fn(&Event) -> bool) -> Result<bool, Error> {
        let deadline = Instant::now() + READ_TIMEOUT;
        while let Some(event) = self.next_event(Some(deadline))? {
            if is_awaited(&event) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each request has its own window, so that a late answer cannot pass for the next one.
    fn fetch(&mut self, target: Atom, limit: usize, change: &xfixes::SelectionNotifyEvent) -> Result<Fetched, Error> {
        let window = self.server.create_hidden_window(EventMask::PROPERTY_CHANGE)?;
        self.server.connection.convert_selection(window, self.atoms.CLIPBOARD, target, target, change.timestamp)?;
        let fetched = self.receive(window, target, limit);
        self.server.connection.destroy_window(window)?;
        fetched
    }

    fn receive(&mut self, window: Window, property: Atom, limit: usize) -> Result<Fetched, Error> {
        if !self.await_event(|event| matches!(event, Event::SelectionNotify(answer) if answer.requestor == window))? {
            return Ok(Fetched::Nothing);
        }
        let first = self.take_property(window, property, limit)?;
        if first.type_ != self.atoms.INCR {
            return Ok(if first.value.len() > limit { Fetched::TooLong } else { Fetched::Bytes(first.value) });
        }
        // A long value comes in parts, each after the one before is deleted.
        let is_part = |event: &Event| matches!(event, Event::PropertyNotify(change) if change.window == window && change.state == Property::NEW_VALUE);
        let mut bytes = Vec::new();
        while self.await_event(is_part)? {
            let part = self.take_property(window, property, limit)?;
            if part.value.is_empty() {
                return Ok(Fetched::Bytes(bytes));
            }
            bytes.extend(part.value);
            if bytes.len() > limit {
                return Ok(Fetched::TooLong);
            }
        }
        Ok(Fetched::Nothing)
    }

    /// Reads a little more than `limit` bytes at most.
    fn take_property(&self, window: Window, property: Atom, limit: usize) -> Result<GetPropertyReply, Error> {
        let words = (limit / 4 + 1) as u32;
        Ok(self.server.connection.get_property(true, window, property, AtomEnum::ANY, 0, words)?.reply()?)
    }
}
