//! Keys that the layout leaves empty, borrowed for the characters that it lacks.
//!
//! A program looks a key up only when it gets round to the event. So the one used longest ago is borrowed again, and only
//! once its last press has been handled.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use x11rb::{
    CURRENT_TIME,
    connection::Connection,
    protocol::{
        Event,
        xproto::{
            AtomEnum, ChangeWindowAttributesAux, ClientMessageEvent, ConnectionExt as _, EventMask, PropMode, Window,
        },
    },
    wrapper::ConnectionExt as _,
};
use xkeysym::Keysym;

use super::{keyboard::Keyboard, server::Server};
use crate::{
    Error,
    input::{Symbol, layout::keysym_of},
};

/// What a program that cannot be asked is given to handle a key, and how long one that can is waited for.
const TIME_TO_HANDLE: Duration = Duration::from_millis(300);
const TIME_TO_ANSWER: Duration = Duration::from_secs(3);
const DEEPEST_WINDOW: usize = 32;

x11rb::atom_manager! {
    Atoms: AtomsCookie { WM_PROTOCOLS, _NET_WM_PING, _FRAMEWIRE_BORROWED_KEYS, }
}

#[derive(Clone, Copy)]
struct Loan {
    keysym: u32,
    /// `None` once that press is known to have been handled.
    used_at: Option<Instant>,
    /// Its place in the order of use.
    turn: u64,
}

pub(super) struct SpareKeys {
    atoms: Atoms,
    loans: BTreeMap<u8, Loan>,
    turns: u64,
}

/// A letter gets both its cases, so that Caps Lock treats it as any other.
fn levels(symbol: Symbol) -> [u32; 2] {
    let only = |mut cased: Box<dyn Iterator<Item = char>>| cased.next().filter(|_| cased.next().is_none());
    if let Symbol::Character(character) = symbol
        && let Some(lower) = only(Box::new(character.to_lowercase()))
        && let Some(upper) = only(Box::new(character.to_uppercase()))
        && [lower, upper].contains(&character)
    {
        return [lower, upper].map(|each| Keysym::from_char(each).raw());
    }
    [keysym_of(symbol).unwrap_or(0); 2]
}

impl SpareKeys {
    /// Takes over the loans of a node that was killed, which stand in a property of the root window.
    pub(super) fn new(server: &Server) -> Result<Self, Error> {
        let atoms = Atoms::new(&server.x)?.reply()?;
        let listed =
            server.x.get_property(false, server.root(), atoms._FRAMEWIRE_BORROWED_KEYS, AtomEnum::CARDINAL, 0, 512)?;
        let listed: Vec<_> = listed.reply()?.value32().into_iter().flatten().collect();
        let loans =
            listed.as_chunks().0.iter().map(|&[key, keysym]| (key as u8, Loan { keysym, used_at: None, turn: 0 }));
        Ok(Self { atoms, loans: loans.collect(), turns: 0 })
    }

    pub(super) fn is_borrowed(&self, key: u8) -> bool {
        self.loans.contains_key(&key)
    }

    pub(super) fn note_use(&mut self, key: u8) {
        if let Some(loan) = self.loans.get_mut(&key) {
            self.turns += 1;
            (loan.used_at, loan.turn) = (Some(Instant::now()), self.turns);
        }
    }

    /// Returns the key that now gives `symbol`.
    pub(super) fn bind(&mut self, server: &Server, keyboard: &Keyboard, symbol: Symbol) -> Result<u8, Error> {
        // A new layout ends the loans.
        self.loans.retain(|&key, loan| {
            keyboard.keys().any(|(each, keysyms)| each == key && keysyms.first() == Some(&loan.keysym))
        });
        // Toolkits take the key 8 for none.
        let empty = keyboard.keys().find(|(key, keysyms)| *key > 8 && keysyms.iter().all(|&keysym| keysym == 0));
        let oldest = self.loans.iter().min_by_key(|(_, loan)| loan.turn).map(|(&key, _)| key);
        let key = empty
            .map(|(key, _)| key)
            .or(oldest)
            .ok_or_else(|| Error::no_key("this character, and none to spare", "Paste the text."))?;
        self.await_handling(server, key)?;
        let keysyms = levels(symbol);
        self.loans.insert(key, Loan { keysym: keysyms[0], used_at: None, turn: self.turns });
        let listed: Vec<_> = self.loans.iter().flat_map(|(&key, loan)| [key.into(), loan.keysym]).collect();
        server.x.change_property32(
            PropMode::REPLACE,
            server.root(),
            self.atoms._FRAMEWIRE_BORROWED_KEYS,
            AtomEnum::CARDINAL,
            &listed,
        )?;
        server.x.change_keyboard_mapping(1, key, 2, &keysyms)?;
        Ok(key)
    }

    pub(super) fn give_back(&mut self, server: &Server) -> Result<(), Error> {
        for (key, loan) in self.loans.clone() {
            self.await_handling(server, key)?;
            if server.x.get_keyboard_mapping(key, 1)?.reply()?.keysyms.first() == Some(&loan.keysym) {
                server.x.change_keyboard_mapping(1, key, 2, &[0; 2])?;
            }
        }
        server.x.delete_property(server.root(), self.atoms._FRAMEWIRE_BORROWED_KEYS)?;
        Ok(server.x.sync()?)
    }

    fn await_handling(&mut self, server: &Server, key: u8) -> Result<(), Error> {
        let Some(used_at) = self.loans.get(&key).and_then(|loan| loan.used_at) else { return Ok(()) };
        match self.window_that_answers(server)? {
            Some(window) => {
                self.ping(server, window)?;
                self.loans.values_mut().for_each(|loan| loan.used_at = None);
            }
            None => std::thread::sleep(TIME_TO_HANDLE.saturating_sub(used_at.elapsed())),
        }
        Ok(())
    }

    /// The one with the keyboard, or one around it.
    fn window_that_answers(&self, server: &Server) -> Result<Option<Window>, Error> {
        let (x, mut window) = (&server.x, server.x.get_input_focus()?.reply()?.focus);
        // Without a window manager, the keyboard follows the pointer.
        if window <= 1 {
            window = x.query_pointer(server.root())?.reply()?.child;
        }
        for _ in 0..DEEPEST_WINDOW {
            let protocols = x.get_property(false, window, self.atoms.WM_PROTOCOLS, AtomEnum::ATOM, 0, 64)?.reply();
            let (Ok(protocols), Ok(tree)) = (protocols, x.query_tree(window)?.reply()) else { break };
            if protocols.value32().is_some_and(|mut atoms| atoms.any(|atom| atom == self.atoms._NET_WM_PING)) {
                return Ok(Some(window));
            }
            window = tree.parent;
        }
        Ok(None)
    }

    /// A program answers in turn, so by then it has handled the keys before.
    fn ping(&self, server: &Server, window: Window) -> Result<(), Error> {
        let (x, deadline) = (&server.x, Instant::now() + TIME_TO_ANSWER);
        let listen = |events: EventMask| {
            x.change_window_attributes(server.root(), &ChangeWindowAttributesAux::new().event_mask(events))
        };
        let words = [self.atoms._NET_WM_PING, CURRENT_TIME, window, 0, 0];
        listen(EventMask::SUBSTRUCTURE_NOTIFY)?;
        x.send_event(
            false,
            window,
            EventMask::NO_EVENT,
            ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, words),
        )?;
        x.flush()?;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match x.poll_for_event()? {
                Some(Event::ClientMessage(answer)) if answer.data.as_data32()[..3] == words[..3] => break,
                Some(_) => {}
                None => _ = server.sleep(Some(left))?,
            }
        }
        Ok(listen(EventMask::NO_EVENT).map(drop)?)
    }
}
