//! Input as RFB's key and pointer events. A key is a keysym, which the server looks up in its own layout.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{client::Client, wire::lost};
use crate::{
    Change, Error, Monitor,
    input::{
        Button, ClipboardEntry, FETCH_TIMEOUT, Injector, KeyAction, KeyStroke, KeySymbol, Modifier, Named, PasteAction,
        UsLayout, Wheel,
    },
    support::session::SessionState,
};

/// Each button's bit, in the order of `Button`. The protocol has none for Forward.
const BUTTONS: [u8; 5] = [1, 2, 4, 128, 0];
/// The bits of the buttons that scroll left and right, and up and down.
const WHEEL_BUTTONS: [[u8; 2]; 2] = [[32, 64], [8, 16]];
const MAX_NOTCHES: u32 = 1000;
const SHIFT_KEYSYMS: [u32; 2] = [0xFFE1, 0xFFE2];
/// The pause after each key. A virtual machine's keyboard holds only a few.
const KEY_PAUSE: Duration = Duration::from_millis(5);
/// Shorter than any desktop's default.
const ASSUMED_REPEAT_DELAY: Duration = Duration::from_millis(250);
const FETCH_POLL_PERIOD: Duration = Duration::from_millis(5);

pub(super) struct VncInjector {
    client: Arc<Client>,
    session_state: Arc<SessionState>,
    /// Says which characters take Shift. QEMU presses a keysym's key, and adds no modifier itself.
    us_layout: UsLayout,
    /// Each key that is down, with the keysym that it was pressed as.
    held: Vec<(u32, u32)>,
    buttons: u8,
    /// Each pointer event has a position, and the server need not say where the pointer is.
    position: Option<[u16; 2]>,
    wheel: Wheel,
    pasted_at: Option<Instant>,
}

impl VncInjector {
    pub(super) fn new(client: Arc<Client>, session_state: Arc<SessionState>) -> Self {
        Self {
            client,
            session_state,
            us_layout: UsLayout::default(),
            held: Vec::new(),
            buttons: 0,
            position: None,
            wheel: Wheel::default(),
            pasted_at: None,
        }
    }

    fn send_pointer(&self, buttons: u8) -> Result<(), Error> {
        let unknown = || Error::new("It is not known where the VNC server's pointer is.", "Move it first.");
        self.client.pointer(buttons, self.position.ok_or_else(unknown)?).map_err(lost)
    }

    /// A server would release Shift to produce a small letter, which would change a shortcut.
    fn keysym_to_press(&self, key: u32) -> u32 {
        let is_shifted = self.held.iter().any(|(held, _)| SHIFT_KEYSYMS.contains(held));
        u8::try_from(key).ok().filter(|_| is_shifted).map_or(key, |byte| byte.to_ascii_uppercase().into())
    }

    /// Replaces the pasted text, once a program has had time to fetch the last.
    fn offer(&mut self, text: Option<&str>) -> Result<(), Error> {
        self.await_paste()?;
        self.pasted_at = text.map(|_| Instant::now());
        self.client.offer(text).map_err(lost)
    }
}

impl Injector for VncInjector {
    fn move_pointer(&mut self, _: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.position = Some([x as u16, y as u16]);
        self.session_state.publish_pointer(Change::PointerMoved { x: x as i32, y: y as i32, visible: true });
        self.send_pointer(self.buttons)
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        let bit = BUTTONS[button as usize];
        self.buttons = if is_down { self.buttons | bit } else { self.buttons & !bit };
        self.send_pointer(self.buttons)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        for (bits, notches) in WHEEL_BUTTONS.into_iter().zip(self.wheel.notches(right, down)) {
            for _ in 0..notches.unsigned_abs().min(MAX_NOTCHES) {
                self.send_pointer(self.buttons | bits[usize::from(notches > 0)])?;
                self.send_pointer(self.buttons)?;
            }
        }
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        Ok(match symbol {
            KeySymbol::Character(character) | KeySymbol::Shortcut(character) => {
                let shift = character.is_ascii() && self.us_layout.locate(symbol).is_some_and(|stroke| stroke.shift);
                Some(KeyStroke { shift, ..KeyStroke::plain(xkeysym::Keysym::from_char(character).raw()) })
            }
            KeySymbol::Keypad(named) if named.depends_on_num_lock() => None,
            KeySymbol::Named(named) | KeySymbol::Keypad(named) => Some(KeyStroke::plain(named.keysym)),
            KeySymbol::Physical(_) => None,
        })
    }

    fn key(&mut self, key: u32, action: KeyAction) -> Result<(), Error> {
        let earlier = self.held.extract_if(.., |(held, _)| *held == key).next();
        let keysym = earlier.map_or_else(|| self.keysym_to_press(key), |(_, keysym)| keysym);
        if action != KeyAction::Up {
            self.held.push((key, keysym));
        }
        self.client.key(keysym, action != KeyAction::Up).map_err(lost)?;
        if action == KeyAction::Up {
            std::thread::sleep(KEY_PAUSE);
        }
        Ok(())
    }

    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        Ok(Some(ASSUMED_REPEAT_DELAY))
    }

    fn await_paste(&mut self) -> Result<(), Error> {
        while self.pasted_at.is_some_and(|at| at.elapsed() < FETCH_TIMEOUT) && !self.client.is_offer_fetched() {
            std::thread::sleep(FETCH_POLL_PERIOD);
        }
        Ok(())
    }

    fn paste(&mut self, ClipboardEntry { text, .. }: &ClipboardEntry) -> Result<PasteAction, Error> {
        let Some(insert) = Named::find("Insert", "").filter(|_| self.client.has_clipboard()) else {
            return Ok(PasteAction::Type);
        };
        self.offer(Some(text))?;
        Ok(PasteAction::Press(Modifier::Shift, KeySymbol::Named(insert)))
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        self.offer(None)
    }
}
