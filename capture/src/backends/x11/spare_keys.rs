//! Binds unused keycodes to the characters that the layout lacks.
//!
//! A program looks a keycode up only when it processes the event. So the least recently used keycode is rebound first,
//! and only once its last press has been handled.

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
    input::{KeySymbol, layout::keysym_of},
};

/// The time allowed for handling a key, in a program that does not answer pings.
const KEY_HANDLING_TIMEOUT: Duration = Duration::from_millis(300);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_WINDOW_DEPTH: usize = 32;

x11rb::atom_manager! {
    Atoms: AtomsCookie { WM_PROTOCOLS, _NET_WM_PING, _FRAMEWIRE_BORROWED_KEYS, }
}

#[derive(Clone, Copy)]
struct Binding {
    keysym: u32,
    /// `None` once the last press is known to have been handled.
    used_at: Option<Instant>,
    /// The value of `use_count` at the last use.
    last_use: u64,
}

pub(super) struct SpareKeys {
    atoms: Atoms,
    bindings: BTreeMap<u8, Binding>,
    use_count: u64,
}

/// The keysyms without and with Shift. A letter gets both cases, so that Caps Lock treats it like any other.
fn levels(symbol: KeySymbol) -> [u32; 2] {
    if let KeySymbol::Character(character) = symbol
        && let Some(lower) = single(character.to_lowercase())
        && let Some(upper) = single(character.to_uppercase())
        && [lower, upper].contains(&character)
    {
        return [lower, upper].map(|candidate| Keysym::from_char(candidate).raw());
    }
    [keysym_of(symbol).unwrap_or(0); 2]
}

fn single(mut characters: impl Iterator<Item = char>) -> Option<char> {
    match (characters.next(), characters.next()) {
        (Some(character), None) => Some(character),
        _ => None,
    }
}

impl SpareKeys {
    /// Adopts the bindings of a killed node, which are listed in a property of the root window.
    pub(super) fn new(server: &Server) -> Result<Self, Error> {
        let atoms = Atoms::new(&server.connection)?.reply()?;
        let listed = server.connection.get_property(
            false,
            server.root(),
            atoms._FRAMEWIRE_BORROWED_KEYS,
            AtomEnum::CARDINAL,
            0,
            512,
        )?;
        let listed: Vec<_> = listed.reply()?.value32().into_iter().flatten().collect();
        let bindings = listed
            .as_chunks()
            .0
            .iter()
            .map(|&[key, keysym]| (key as u8, Binding { keysym, used_at: None, last_use: 0 }));
        Ok(Self { atoms, bindings: bindings.collect(), use_count: 0 })
    }

    pub(super) fn is_bound(&self, key: u8) -> bool {
        self.bindings.contains_key(&key)
    }

    pub(super) fn record_use(&mut self, key: u8) {
        if let Some(binding) = self.bindings.get_mut(&key) {
            self.use_count += 1;
            binding.used_at = Some(Instant::now());
            binding.last_use = self.use_count;
        }
    }

    /// Returns the key that now produces `symbol`.
    pub(super) fn bind(&mut self, server: &Server, keyboard: &Keyboard, symbol: KeySymbol) -> Result<u8, Error> {
        // Forget the bindings that a change of layout has overwritten.
        self.bindings.retain(|&key, binding| {
            keyboard.keys().any(|(candidate, keysyms)| candidate == key && keysyms.first() == Some(&binding.keysym))
        });
        // Toolkits treat keycode 8 as no key.
        let empty = keyboard.keys().find(|(key, keysyms)| *key > 8 && keysyms.iter().all(|&keysym| keysym == 0));
        let oldest = self.bindings.iter().min_by_key(|(_, binding)| binding.last_use).map(|(&key, _)| key);
        let key = empty
            .map(|(key, _)| key)
            .or(oldest)
            .ok_or_else(|| Error::no_key("this character, and none to spare", "Paste the text."))?;
        self.await_handling(server, key)?;
        let keysyms = levels(symbol);
        self.bindings.insert(key, Binding { keysym: keysyms[0], used_at: None, last_use: self.use_count });
        let listed: Vec<_> = self.bindings.iter().flat_map(|(&key, binding)| [key.into(), binding.keysym]).collect();
        server.connection.change_property32(
            PropMode::REPLACE,
            server.root(),
            self.atoms._FRAMEWIRE_BORROWED_KEYS,
            AtomEnum::CARDINAL,
            &listed,
        )?;
        server.connection.change_keyboard_mapping(1, key, 2, &keysyms)?;
        Ok(key)
    }

    pub(super) fn unbind_all(&mut self, server: &Server) -> Result<(), Error> {
        for (key, binding) in self.bindings.clone() {
            self.await_handling(server, key)?;
            if server.connection.get_keyboard_mapping(key, 1)?.reply()?.keysyms.first() == Some(&binding.keysym) {
                server.connection.change_keyboard_mapping(1, key, 2, &[0; 2])?;
            }
        }
        server.connection.delete_property(server.root(), self.atoms._FRAMEWIRE_BORROWED_KEYS)?;
        Ok(server.connection.sync()?)
    }

    fn await_handling(&mut self, server: &Server, key: u8) -> Result<(), Error> {
        let Some(used_at) = self.bindings.get(&key).and_then(|binding| binding.used_at) else { return Ok(()) };
        match self.pingable_window(server)? {
            Some(window) => {
                self.ping(server, window)?;
                for binding in self.bindings.values_mut() {
                    binding.used_at = None;
                }
            }
            None => std::thread::sleep(KEY_HANDLING_TIMEOUT.saturating_sub(used_at.elapsed())),
        }
        Ok(())
    }

    /// The focused window or its nearest ancestor that answers `_NET_WM_PING`.
    fn pingable_window(&self, server: &Server) -> Result<Option<Window>, Error> {
        let connection = &server.connection;
        let mut window = server.connection.get_input_focus()?.reply()?.focus;
        // Without a window manager, the keyboard follows the pointer.
        if window <= 1 {
            window = connection.query_pointer(server.root())?.reply()?.child;
        }
        for _ in 0..MAX_WINDOW_DEPTH {
            let protocols =
                connection.get_property(false, window, self.atoms.WM_PROTOCOLS, AtomEnum::ATOM, 0, 64)?.reply();
            let (Ok(protocols), Ok(tree)) = (protocols, connection.query_tree(window)?.reply()) else { break };
            if protocols.value32().is_some_and(|mut atoms| atoms.any(|atom| atom == self.atoms._NET_WM_PING)) {
                return Ok(Some(window));
            }
            window = tree.parent;
        }
        Ok(None)
    }

    /// A program handles events in order, so its reply shows that it has handled the earlier keys.
    fn ping(&self, server: &Server, window: Window) -> Result<(), Error> {
        let connection = &server.connection;
        let deadline = Instant::now() + PING_TIMEOUT;
        let listen = |events: EventMask| {
            connection.change_window_attributes(server.root(), &ChangeWindowAttributesAux::new().event_mask(events))
        };
        let words = [self.atoms._NET_WM_PING, CURRENT_TIME, window, 0, 0];
        listen(EventMask::SUBSTRUCTURE_NOTIFY)?;
        connection.send_event(
            false,
            window,
            EventMask::NO_EVENT,
            ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, words),
        )?;
        connection.flush()?;
        while let Some(remaining) = deadline.checked_duration_since(Instant::now()) {
            match connection.poll_for_event()? {
                Some(Event::ClientMessage(reply)) if reply.data.as_data32()[..3] == words[..3] => break,
                Some(_) => {}
                None => _ = server.sleep(Some(remaining))?,
            }
        }
        listen(EventMask::NO_EVENT)?;
        Ok(())
    }
}
