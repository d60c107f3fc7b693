//! Translates a viewer's input into this desktop's keys and buttons, and tracks which of them are down.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Button, ClipboardEntry, Injector, KeyAction, KeyStroke, KeySymbol, Modifier, Named, PasteAction,
    keys::{character, physical, us_position},
    lease::Lease,
};
use crate::{Error, Monitor, automation::Browser};

const DOUBLE_CLICK_INTERVAL: Duration = Duration::from_millis(500);
/// How far apart the clicks of a double click may be, in pixels.
const DOUBLE_CLICK_DISTANCE: u32 = 4;
/// With this many keys down, a further key is released as soon as it is pressed.
const MAX_HELD_KEYS: usize = 32;
/// How long a program may take to copy after the shortcut.
const COPY_TIMEOUT: Duration = Duration::from_millis(250);
const COPY_POLL_PERIOD: Duration = Duration::from_millis(5);

struct HeldKey {
    /// How the viewer identifies the key: by `code`, or without a code, by meaning.
    id: String,
    key: u32,
    modifier: Option<Modifier>,
    /// The key was pressed only to match the viewer's modifiers.
    is_implied: bool,
}

struct Click {
    button: Button,
    position: (i32, i32),
    at: Instant,
    count: u32,
}

/// The clipboard's state before a shortcut that may have copied something.
struct ClipboardMark {
    serial: u64,
    /// The time of the latest such shortcut.
    at: Instant,
}

/// The keys and buttons that the controlling viewer holds down. Dropping this value ends the viewer's turn.
pub struct InputState {
    injector: Box<dyn Injector>,
    keys: Vec<HeldKey>,
    buttons: Vec<Button>,
    position: (i32, i32),
    last_click: Option<Click>,
    /// The key that was pressed last, unless a button has been pressed since.
    last_key: Option<u32>,
    lease: Option<Lease>,
    clipboard_mark: Option<ClipboardMark>,
    browser: Option<Arc<dyn Browser>>,
}

fn no_key(what: impl std::fmt::Display) -> Error {
    Error::no_key(what, "Use another key, or switch the desktop to a Latin layout.")
}

fn named(name: &str) -> Option<KeySymbol> {
    Named::find(name, "").map(KeySymbol::Named)
}

impl InputState {
    pub fn new(injector: Box<dyn Injector>) -> Self {
        Self {
            injector,
            keys: Vec::new(),
            buttons: Vec::new(),
            position: (0, 0),
            last_click: None,
            last_key: None,
            lease: None,
            clipboard_mark: None,
            browser: None,
        }
    }

    /// Offers each key to `browser` first.
    pub fn with_browser(mut self, browser: Option<Arc<dyn Browser>>) -> Self {
        self.browser = browser;
        self
    }

    /// For what involves no key or button.
    pub fn injector(&mut self) -> &mut dyn Injector {
        &mut *self.injector
    }

    pub fn holds_anything(&self) -> bool {
        !self.keys.is_empty() || !self.buttons.is_empty()
    }

    pub fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.position = (monitor.x.saturating_add_unsigned(x), monitor.y.saturating_add_unsigned(y));
        self.injector.move_pointer(monitor, x, y)
    }

    pub fn button(&mut self, button: Button, is_down: bool) -> Result<(), Error> {
        if self.buttons.contains(&button) == is_down {
            return Ok(());
        }
        self.buttons.retain(|&held| held != button);
        if is_down {
            let position = self.position;
            let is_near = |a: i32, b: i32| a.abs_diff(b) <= DOUBLE_CLICK_DISTANCE;
            let previous = self.last_click.take().filter(|last| {
                last.button == button
                    && last.at.elapsed() < DOUBLE_CLICK_INTERVAL
                    && is_near(last.position.0, position.0)
                    && is_near(last.position.1, position.1)
            });
            let count = previous.map_or(1, |last| last.count.saturating_add(1));
            self.last_click = Some(Click { button, position, at: Instant::now(), count });
            self.buttons.push(button);
            self.last_key = None;
        }
        self.injector.button(button, is_down, self.last_click.as_ref().map_or(1, |click| click.count))
    }

    pub fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.injector.scroll(right, down)
    }

    fn is_modifier_down(&self, modifier: Modifier) -> bool {
        self.keys.iter().any(|held| held.modifier == Some(modifier))
    }

    fn set_modifier(&mut self, modifier: Modifier, is_down: bool) -> Result<(), Error> {
        if !is_down {
            return self.release_without_menu(|held| held.modifier == Some(modifier));
        }
        if !self.is_modifier_down(modifier) {
            self.key(modifier.key().name, modifier.key().code, true)?;
            for held in self.keys.iter_mut().filter(|held| held.modifier == Some(modifier)) {
                held.is_implied = true;
            }
        }
        Ok(())
    }

    pub fn set_modifiers(&mut self, is_down: impl Fn(Modifier) -> bool) -> Result<(), Error> {
        for modifier in Modifier::ALL {
            self.set_modifier(modifier, is_down(modifier))?;
        }
        Ok(())
    }

    /// `meaning` and `code` are a browser's `key` and `code`.
    pub fn key(&mut self, meaning: &str, code: &str, is_down: bool) -> Result<(), Error> {
        let name = Named::find(meaning, code);
        let id = match name {
            Some(name) if code.is_empty() => name.code.into(),
            _ if code.is_empty() => meaning.to_lowercase(),
            _ => code.to_owned(),
        };
        if !is_down {
            self.release_without_menu(|held| held.id == id && held.is_implied)?;
            return self.release(|held| held.id == id);
        }
        if let Some(held) = self.keys.iter().find(|held| held.id == id) {
            return if held.modifier.is_some() { Ok(()) } else { self.repeat(held.key) };
        }
        if let Some(browser) = &self.browser
            && browser.press(&self.chord_name(meaning, code))?
        {
            return Ok(());
        }
        // Shift swaps the keypad's meanings on some systems, so with Shift down a key is located by meaning alone.
        let keypad = Named::on_keypad(meaning, code)
            .filter(|key| !key.depends_on_num_lock() || !self.is_modifier_down(Modifier::Shift));
        let keypad = self.locate_any([keypad.map(KeySymbol::Keypad)])?;
        let is_chord = [Modifier::Control, Modifier::Alt, Modifier::Meta]
            .into_iter()
            .any(|modifier| self.is_modifier_down(modifier));
        let stroke = match (keypad, name, character(meaning)) {
            (Some(stroke), ..) => KeyStroke { shift: self.is_modifier_down(Modifier::Shift), ..stroke },
            (None, None, Some(character)) if is_chord => self.locate_shortcut(character, code)?,
            (None, None, Some(character)) => match self.injector.locate(KeySymbol::Character(character))? {
                Some(stroke) => stroke,
                None => {
                    if self.injector.writes_under_shift() && self.injector.write(character)? {
                        return Ok(());
                    }
                    return self.type_unmodified(character);
                }
            },
            _ => {
                let symbols = [
                    name.map(KeySymbol::Named),
                    name.map_or_else(|| physical(code), Named::physical).map(KeySymbol::Physical),
                ];
                let key = self.locate_any(symbols)?.ok_or_else(|| no_key(format_args!("{meaning:?}")))?.key;
                KeyStroke { shift: self.is_modifier_down(Modifier::Shift), ..KeyStroke::plain(key) }
            }
        };
        // If held, this key would repeat as another character once the viewer's Shift state is restored.
        if stroke.alt_graph
            || stroke.shift != self.is_modifier_down(Modifier::Shift)
            || self.keys.len() >= MAX_HELD_KEYS
        {
            return self.tap(stroke);
        }
        self.release(|held| held.key == stroke.key)?;
        self.keys.push(HeldKey { id, key: stroke.key, modifier: name.and_then(Named::modifier), is_implied: false });
        self.press(stroke.key)
    }

    /// As [`Browser::press`] takes it. A letter of another script counts as the Latin one in its place.
    fn chord_name(&self, meaning: &str, code: &str) -> String {
        let modifiers = [Modifier::Control, Modifier::Alt, Modifier::Shift, Modifier::Meta];
        let held = modifiers.into_iter().filter(|&modifier| self.is_modifier_down(modifier));
        let key = code.strip_prefix("Key").filter(|_| !meaning.is_ascii()).unwrap_or(meaning);
        held.map(|modifier| modifier.key().name).chain([key]).collect::<Vec<_>>().join("+").to_lowercase()
    }

    fn repeat(&mut self, key: u32) -> Result<(), Error> {
        match self.lease.as_mut().filter(|lease| lease.key == key && lease.is_lifted()) {
            Some(lease) => {
                lease.press(Instant::now());
                self.injector.key(key, KeyAction::Down)
            }
            None => self.injector.key(key, KeyAction::Repeat),
        }
    }

    /// Leases the key just pressed, which is then lifted if the viewer falls silent. Only for viewers that send
    /// keep-alives while a key is down.
    pub fn lease_last_key(&mut self) -> Result<(), Error> {
        let pressed = self.keys.iter().find(|held| Some(held.key) == self.last_key && held.modifier.is_none());
        if let Some(&HeldKey { key, .. }) = pressed
            && self.lease.as_ref().is_none_or(|lease| lease.key != key)
            && let Some(repeat_delay) = self.injector.repeat_delay()?
        {
            // A lifted key that loses its lease would be mistaken for a key that is down.
            if let Some(earlier) = self.lease.as_ref().filter(|lease| lease.is_lifted()).map(|lease| lease.key) {
                self.release(|held| held.key == earlier)?;
            }
            self.lease = Some(Lease::new(key, repeat_delay, Instant::now()));
        }
        Ok(())
    }

    /// Records that a message from the viewer arrived.
    pub fn renew_lease(&mut self) -> Result<(), Error> {
        let Some(lease) = &mut self.lease else { return Ok(()) };
        let key = lease.key;
        if lease.renew(Instant::now()) { self.repeat(key) } else { Ok(()) }
    }

    /// When to call [`InputState::expire_lease`], unless the lease is renewed first.
    pub fn lease_expires_at(&self) -> Option<Instant> {
        self.lease.as_ref()?.expires_at()
    }

    pub fn expire_lease(&mut self) -> Result<(), Error> {
        let Some(lease) = self.lease.as_mut().filter(|lease| !lease.is_lifted()) else { return Ok(()) };
        lease.lift(Instant::now());
        self.injector.key(lease.key, KeyAction::Up)
    }

    fn locate_any<const N: usize>(&mut self, symbols: [Option<KeySymbol>; N]) -> Result<Option<KeyStroke>, Error> {
        for symbol in symbols.into_iter().flatten() {
            if let Some(stroke) = self.injector.locate(symbol)? {
                return Ok(Some(stroke));
            }
        }
        Ok(None)
    }

    /// A letter keeps the viewer's Shift, which is part of the shortcut. So does punctuation that needs no Shift here,
    /// and a key located by position, as happens when either layout is not Latin.
    fn locate_shortcut(&mut self, character: char, code: &str) -> Result<KeyStroke, Error> {
        let lower = character.to_lowercase().next().unwrap_or(character);
        let shift = self.is_modifier_down(Modifier::Shift);
        match self.injector.locate(KeySymbol::Shortcut(lower))? {
            Some(stroke) if character.is_alphabetic() => Ok(KeyStroke { shift, ..stroke }),
            Some(stroke) => Ok(KeyStroke { shift: stroke.shift || shift && code.is_empty(), ..stroke }),
            None => {
                let position = us_position(lower).or_else(|| physical(code)).map(KeySymbol::Physical);
                let stroke = self.locate_any([position, Some(KeySymbol::Character(lower))])?;
                stroke.map(|stroke| KeyStroke { shift, ..stroke }).ok_or_else(|| no_key("this shortcut"))
            }
        }
    }

    /// Presses and releases a key, with exactly the Shift and AltGr state that the stroke needs.
    fn tap(&mut self, stroke: KeyStroke) -> Result<(), Error> {
        self.release(|held| held.key == stroke.key)?;
        let had_shift = self.is_modifier_down(Modifier::Shift);
        self.set_modifier(Modifier::Shift, stroke.shift)?;
        let alt_graph = self.locate_any([named("AltGraph").filter(|_| stroke.alt_graph)])?.map(|stroke| stroke.key);
        let keys = [alt_graph, Some(stroke.key)];
        let mut result = Ok(());
        for key in keys.into_iter().flatten() {
            result = self.press(key);
            if result.is_err() {
                break;
            }
        }
        // Release even after a failure: a press that seemed to fail may only be late.
        for key in keys.into_iter().rev().flatten() {
            result = result.and(self.injector.key(key, KeyAction::Up));
        }
        result?;
        self.set_modifier(Modifier::Shift, had_shift)
    }

    /// Taps a key with exactly these modifiers, then releases them. The viewer's next event restores its modifiers.
    fn chord(&mut self, modifiers: &[Modifier], symbol: KeySymbol) -> Result<(), Error> {
        self.set_modifiers(|modifier| modifiers.contains(&modifier))?;
        let stroke = match symbol {
            KeySymbol::Shortcut(character) => self.locate_shortcut(character, "")?,
            _ => self.injector.locate(symbol)?.ok_or_else(|| no_key("this shortcut"))?,
        };
        self.tap(KeyStroke { shift: self.is_modifier_down(Modifier::Shift), ..stroke })?;
        self.set_modifiers(|_| false)
    }

    /// Deletes all that is in the field with the focus.
    pub fn clear_field(&mut self) -> Result<(), Error> {
        let modifier = if cfg!(target_os = "macos") { Modifier::Meta } else { Modifier::Control };
        self.chord(&[modifier], KeySymbol::Shortcut('a'))?;
        let Some(backspace) = named("Backspace") else { return Ok(()) };
        self.chord(&[], backspace)
    }

    /// Types a line break as Enter. Other control characters except Tab are skipped.
    pub fn type_character(&mut self, character: char) -> Result<(), Error> {
        let name = match character {
            '\n' | '\r' => "Enter",
            '\t' => "Tab",
            _ if character.is_control() => return Ok(()),
            _ => return self.type_unmodified(character),
        };
        let Some(symbol) = named(name) else { return Ok(()) };
        self.chord(&[], symbol)
    }

    fn type_unmodified(&mut self, character: char) -> Result<(), Error> {
        self.set_modifiers(|_| false)?;
        if self.injector.write(character)? {
            return Ok(());
        }
        if let Some(stroke) = self.injector.locate(KeySymbol::Character(character))? {
            return self.tap(stroke);
        }
        // GTK, IBus and Fcitx accept any character by code point, and read the digits by position under any layout.
        self.chord(&[Modifier::Control, Modifier::Shift], KeySymbol::Shortcut('u'))?;
        for digit in format!("{:x} ", u32::from(character)).chars() {
            let stroke = self.locate_shortcut(digit, "")?;
            self.tap(stroke)?;
        }
        Ok(())
    }

    /// Records the clipboard's state. An earlier mark is kept, since anything copied after it is still on the
    /// clipboard.
    pub fn mark_clipboard(&mut self) -> Result<(), Error> {
        let serial = match &self.clipboard_mark {
            Some(mark) => mark.serial,
            None => self.injector.clipboard_serial()?,
        };
        self.clipboard_mark = Some(ClipboardMark { serial, at: Instant::now() });
        Ok(())
    }

    /// Whether something was copied since the mark.
    pub fn has_copied(&mut self) -> Result<bool, Error> {
        let Some(mark) = &self.clipboard_mark else { return Ok(false) };
        while self.injector.clipboard_serial()? == mark.serial {
            if mark.at.elapsed() >= COPY_TIMEOUT {
                return Ok(false);
            }
            std::thread::sleep(COPY_POLL_PERIOD);
        }
        Ok(true)
    }

    /// Returns `false` if the system cannot paste, in which case the caller must type the text.
    pub fn paste(&mut self, entry: &ClipboardEntry) -> Result<bool, Error> {
        self.clipboard_mark = None;
        match self.injector.paste(entry)? {
            PasteAction::Done => Ok(true),
            PasteAction::Press(modifier, symbol) => {
                self.chord(&[modifier], symbol)?;
                self.injector.await_paste().map(|()| true)
            }
            PasteAction::Type => Ok(false),
        }
    }

    fn press(&mut self, key: u32) -> Result<(), Error> {
        self.last_key = Some(key);
        self.injector.key(key, KeyAction::Down)
    }

    /// Releases keys that the user did not release. Alt or Meta alone would open a menu, so Control is tapped first.
    fn release_without_menu(&mut self, select: impl Fn(&HeldKey) -> bool) -> Result<(), Error> {
        let is_alone = |held: &HeldKey| {
            select(held)
                && Some(held.key) == self.last_key
                && matches!(held.modifier, Some(Modifier::Alt | Modifier::Meta))
        };
        if self.keys.iter().any(is_alone)
            && !self.is_modifier_down(Modifier::Control)
            && let Ok(Some(KeyStroke { key, .. })) = self.injector.locate(KeySymbol::Named(Modifier::Control.key()))
        {
            _ = self.press(key);
            _ = self.injector.key(key, KeyAction::Up);
        }
        self.release(select)
    }

    /// Releases the selected keys, newest first. Tries every key, and returns the first error.
    fn release(&mut self, select: impl Fn(&HeldKey) -> bool) -> Result<(), Error> {
        let mut released: Vec<_> = self.keys.extract_if(.., |held| select(held)).collect();
        let lease = self.lease.take_if(|lease| released.iter().any(|held| held.key == lease.key));
        if let Some(lease) = lease.filter(Lease::is_lifted) {
            released.retain(|held| held.key != lease.key);
        }
        let mut result = Ok(());
        for held in released.iter().rev() {
            result = result.and(self.injector.key(held.key, KeyAction::Up));
        }
        result
    }

    pub fn release_all(&mut self) -> Result<(), Error> {
        let mut buttons_result = Ok(());
        for button in self.buttons.clone() {
            buttons_result = buttons_result.and(self.button(button, false));
        }
        self.release_without_menu(|_| true).and(buttons_result)
    }

    /// Releases everything, and removes what the viewer left on the desktop, such as pasted text.
    pub fn end_turn(&mut self) -> Result<(), Error> {
        self.clipboard_mark = None;
        self.release_all().and(self.flush()).and(self.injector.end_turn())
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.injector.flush()
    }
}

impl Drop for InputState {
    fn drop(&mut self) {
        // This fails only if the desktop is gone.
        _ = self.end_turn();
    }
}

#[cfg(test)]
mod tests;
