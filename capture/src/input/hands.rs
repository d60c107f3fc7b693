//! From what a viewer means to the keys and buttons that give it here, and what is down because of that.

use std::time::{Duration, Instant};

use super::{
    Button, Injector, Modifier, Motion, Named, Pasting, Stroke, Symbol,
    keys::{character, physical, usual_place},
    lease::Lease,
};
use crate::{Error, Monitor};

const DOUBLE_CLICK: Duration = Duration::from_millis(500);
/// In pixels.
const CLICK_SLACK: u32 = 4;
/// Beyond so many, a key is let go as soon as it is pressed.
const MOST_HELD: usize = 32;
/// How long after its chord a program may take to copy.
const COPY_TIMEOUT: Duration = Duration::from_millis(250);
const COPY_POLL_PERIOD: Duration = Duration::from_millis(5);

struct Held {
    /// The viewer's name for it: its place, or without one its meaning.
    id: String,
    key: u32,
    modifier: Option<Modifier>,
    /// It was pressed only to match the viewer's modifiers.
    is_implied: bool,
}

struct Click {
    button: Button,
    place: (i32, i32),
    at: Instant,
    count: u32,
}

/// The clipboard before a chord that may or may not have copied.
struct ClipboardMark {
    serial: u64,
    /// Of the latest such chord.
    at: Instant,
}

/// Dropping it ends the turn.
pub struct Hands {
    injector: Box<dyn Injector>,
    keys: Vec<Held>,
    buttons: Vec<Button>,
    place: (i32, i32),
    last_click: Option<Click>,
    /// The key that was pressed last, unless a button has been since.
    last_key: Option<u32>,
    lease: Option<Lease>,
    clipboard_mark: Option<ClipboardMark>,
}

fn no_key(what: impl std::fmt::Display) -> Error {
    Error::no_key(what, "Use another key, or switch the desktop to a Latin layout.")
}

fn named(name: &str) -> Option<Symbol> {
    Named::find(name, "").map(Symbol::Named)
}

impl Hands {
    pub fn new(injector: Box<dyn Injector>) -> Self {
        Self {
            injector,
            keys: Vec::new(),
            buttons: Vec::new(),
            place: (0, 0),
            last_click: None,
            last_key: None,
            lease: None,
            clipboard_mark: None,
        }
    }

    pub fn holds_anything(&self) -> bool {
        !self.keys.is_empty() || !self.buttons.is_empty()
    }

    pub fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.place = (monitor.x.saturating_add_unsigned(x), monitor.y.saturating_add_unsigned(y));
        self.injector.move_pointer(monitor, x, y)
    }

    pub fn button(&mut self, button: Button, is_down: bool) -> Result<(), Error> {
        if self.buttons.contains(&button) == is_down {
            return Ok(());
        }
        self.buttons.retain(|&held| held != button);
        if is_down {
            let (place, is_near) = (self.place, |a: i32, b: i32| a.abs_diff(b) <= CLICK_SLACK);
            let before = self.last_click.take().filter(|last| {
                last.button == button
                    && last.at.elapsed() < DOUBLE_CLICK
                    && is_near(last.place.0, place.0)
                    && is_near(last.place.1, place.1)
            });
            let count = before.map_or(1, |last| last.count.saturating_add(1));
            self.last_click = Some(Click { button, place, at: Instant::now(), count });
            self.buttons.push(button);
            self.last_key = None;
        }
        self.injector.button(button, is_down, self.last_click.as_ref().map_or(1, |click| click.count))
    }

    pub fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.injector.scroll(right, down)
    }

    fn holds(&self, modifier: Modifier) -> bool {
        self.keys.iter().any(|held| held.modifier == Some(modifier))
    }

    fn set_modifier(&mut self, modifier: Modifier, is_down: bool) -> Result<(), Error> {
        if !is_down {
            self.release_quietly(|held| held.modifier == Some(modifier))
        } else if !self.holds(modifier) {
            self.key(modifier.key().name, modifier.key().code, true)?;
            self.keys.iter_mut().filter(|held| held.modifier == Some(modifier)).for_each(|held| held.is_implied = true);
            Ok(())
        } else {
            Ok(())
        }
    }

    pub fn set_modifiers(&mut self, is_down: impl Fn(Modifier) -> bool) -> Result<(), Error> {
        Modifier::ALL.into_iter().try_for_each(|modifier| self.set_modifier(modifier, is_down(modifier)))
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
            self.release_quietly(|held| held.id == id && held.is_implied)?;
            return self.release(|held| held.id == id);
        }
        if let Some(held) = self.keys.iter().find(|held| held.id == id) {
            return if held.modifier.is_some() { Ok(()) } else { self.repeat(held.key) };
        }
        // Shift swaps the keypad's meanings on some systems, so with it a key goes by its meaning alone.
        let keypad =
            Named::on_keypad(meaning, code).filter(|key| !key.depends_on_num_lock() || !self.holds(Modifier::Shift));
        let keypad = self.locate_any([keypad.map(Symbol::Keypad)])?;
        let is_chord = [Modifier::Control, Modifier::Alt, Modifier::Meta].into_iter().any(|each| self.holds(each));
        let stroke = match (keypad, name, character(meaning)) {
            (Some(stroke), ..) => Stroke { shift: self.holds(Modifier::Shift), ..stroke },
            (None, None, Some(character)) if is_chord => self.locate_shortcut(character, code)?,
            (None, None, Some(character)) => match self.injector.locate(Symbol::Character(character))? {
                Some(stroke) => stroke,
                None if self.injector.writes_under_shift() && self.injector.write(character)? => return Ok(()),
                None => return self.type_plainly(character),
            },
            _ => {
                let symbols = [
                    name.map(Symbol::Named),
                    name.map_or_else(|| physical(code), Named::physical).map(Symbol::Physical),
                ];
                let key = self.locate_any(symbols)?.ok_or_else(|| no_key(format_args!("{meaning:?}")))?.key;
                Stroke { shift: self.holds(Modifier::Shift), ..Stroke::plain(key) }
            }
        };
        // Held, it would repeat as another character once Shift is as the viewer has it again.
        if stroke.alt_graph || stroke.shift != self.holds(Modifier::Shift) || self.keys.len() >= MOST_HELD {
            return self.tap(stroke);
        }
        self.release(|held| held.key == stroke.key)?;
        self.keys.push(Held { id, key: stroke.key, modifier: name.and_then(Named::modifier), is_implied: false });
        self.press(stroke.key)
    }

    fn repeat(&mut self, key: u32) -> Result<(), Error> {
        match self.lease.as_mut().filter(|lease| lease.key == key && lease.is_lifted()) {
            Some(lease) => {
                lease.press(Instant::now());
                self.injector.key(key, Motion::Down)
            }
            None => self.injector.key(key, Motion::Repeat),
        }
    }

    /// For a viewer that is heard often while a key is down: the key that it has just pressed is lifted if that stops.
    pub fn lease_last_key(&mut self) -> Result<(), Error> {
        let pressed = self.keys.iter().find(|held| Some(held.key) == self.last_key && held.modifier.is_none());
        if let Some(&Held { key, .. }) = pressed
            && self.lease.as_ref().is_none_or(|lease| lease.key != key)
            && let Some(repeat_delay) = self.injector.repeat_delay()?
        {
            // A lifted key that no longer has the lease would be taken for one that is down.
            if let Some(earlier) = self.lease.as_ref().filter(|lease| lease.is_lifted()).map(|lease| lease.key) {
                self.release(|held| held.key == earlier)?;
            }
            self.lease = Some(Lease::new(key, repeat_delay, Instant::now()));
        }
        Ok(())
    }

    /// The viewer was heard.
    pub fn renew_lease(&mut self) -> Result<(), Error> {
        let Some(lease) = &mut self.lease else { return Ok(()) };
        let key = lease.key;
        if lease.renew(Instant::now()) { self.repeat(key) } else { Ok(()) }
    }

    /// When to call [`Hands::expire_lease`], unless the viewer is heard first.
    pub fn lease_expires_at(&self) -> Option<Instant> {
        self.lease.as_ref()?.expires_at()
    }

    pub fn expire_lease(&mut self) -> Result<(), Error> {
        let Some(lease) = self.lease.as_mut().filter(|lease| !lease.is_lifted()) else { return Ok(()) };
        lease.lift(Instant::now());
        self.injector.key(lease.key, Motion::Up)
    }

    fn locate_any<const N: usize>(&mut self, symbols: [Option<Symbol>; N]) -> Result<Option<Stroke>, Error> {
        symbols.into_iter().flatten().find_map(|symbol| self.injector.locate(symbol).transpose()).transpose()
    }

    /// A letter keeps the viewer's Shift, which is part of the chord. So does a sign that needs none here, and a key
    /// that is taken by its place, as where one of the two layouts is not Latin.
    fn locate_shortcut(&mut self, character: char, code: &str) -> Result<Stroke, Error> {
        let (lower, shift) = (character.to_lowercase().next().unwrap_or(character), self.holds(Modifier::Shift));
        match self.injector.locate(Symbol::Shortcut(lower))? {
            Some(stroke) if character.is_alphabetic() => Ok(Stroke { shift, ..stroke }),
            Some(stroke) => Ok(Stroke { shift: stroke.shift || shift && code.is_empty(), ..stroke }),
            None => {
                let place = usual_place(lower).or_else(|| physical(code)).map(Symbol::Physical);
                let stroke = self.locate_any([place, Some(Symbol::Character(lower))])?;
                stroke.map(|stroke| Stroke { shift, ..stroke }).ok_or_else(|| no_key("this shortcut"))
            }
        }
    }

    /// Presses and lets go, with just the Shift and AltGr that the stroke needs.
    fn tap(&mut self, stroke: Stroke) -> Result<(), Error> {
        self.release(|held| held.key == stroke.key)?;
        let had_shift = self.holds(Modifier::Shift);
        self.set_modifier(Modifier::Shift, stroke.shift)?;
        let alt_graph = self.locate_any([named("AltGraph").filter(|_| stroke.alt_graph)])?.map(|stroke| stroke.key);
        let keys = [alt_graph, Some(stroke.key)];
        let pressed = keys.into_iter().flatten().try_for_each(|key| self.press(key));
        // A press that seemed to fail may only be late.
        keys.into_iter().rev().flatten().map(|key| self.injector.key(key, Motion::Up)).fold(pressed, Result::and)?;
        self.set_modifier(Modifier::Shift, had_shift)
    }

    /// With just these modifiers, and none afterwards. The viewer's come back with its next event.
    fn chord(&mut self, modifiers: &[Modifier], symbol: Symbol) -> Result<(), Error> {
        self.set_modifiers(|modifier| modifiers.contains(&modifier))?;
        let stroke = match symbol {
            Symbol::Shortcut(character) => self.locate_shortcut(character, "")?,
            _ => self.injector.locate(symbol)?.ok_or_else(|| no_key("this shortcut"))?,
        };
        self.tap(Stroke { shift: self.holds(Modifier::Shift), ..stroke })?;
        self.set_modifiers(|_| false)
    }

    /// A line's end is Enter. Other control characters but Tab are left out.
    pub fn type_character(&mut self, character: char) -> Result<(), Error> {
        let name = match character {
            '\n' | '\r' => "Enter",
            '\t' => "Tab",
            _ if character.is_control() => return Ok(()),
            _ => return self.type_plainly(character),
        };
        named(name).map_or(Ok(()), |symbol| self.chord(&[], symbol))
    }

    fn type_plainly(&mut self, character: char) -> Result<(), Error> {
        self.set_modifiers(|_| false)?;
        if self.injector.write(character)? {
            return Ok(());
        }
        if let Some(stroke) = self.injector.locate(Symbol::Character(character))? {
            return self.tap(stroke);
        }
        // GTK, IBus and Fcitx take any character by its number, and its digits by their places under any layout.
        self.chord(&[Modifier::Control, Modifier::Shift], Symbol::Shortcut('u'))?;
        format!("{:x} ", u32::from(character)).chars().try_for_each(|digit| {
            let stroke = self.locate_shortcut(digit, "")?;
            self.tap(stroke)
        })
    }

    pub fn detects_copies(&self) -> bool {
        self.injector.detects_copies()
    }

    /// An earlier mark stands, since what was copied after it is still on the clipboard.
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

    /// Returns whether it could. If not, the text must be typed.
    pub fn paste(&mut self, text: &str) -> Result<bool, Error> {
        self.clipboard_mark = None;
        match self.injector.paste(text)? {
            Pasting::Done => Ok(true),
            Pasting::Press(modifier, symbol) => self.chord(&[modifier], symbol).map(|()| true),
            Pasting::Type => Ok(false),
        }
    }

    fn press(&mut self, key: u32) -> Result<(), Error> {
        self.last_key = Some(key);
        self.injector.key(key, Motion::Down)
    }

    /// For a release that the user did not make. Alt or Meta on its own would open a menu, so Control is tapped first.
    fn release_quietly(&mut self, select: impl Fn(&Held) -> bool) -> Result<(), Error> {
        let is_alone = |held: &Held| {
            select(held)
                && Some(held.key) == self.last_key
                && matches!(held.modifier, Some(Modifier::Alt | Modifier::Meta))
        };
        if self.keys.iter().any(is_alone)
            && !self.holds(Modifier::Control)
            && let Ok(Some(Stroke { key, .. })) = self.injector.locate(Symbol::Named(Modifier::Control.key()))
        {
            _ = self.press(key).and(self.injector.key(key, Motion::Up));
        }
        self.release(select)
    }

    /// The last pressed first. Each is tried even if another fails.
    fn release(&mut self, select: impl Fn(&Held) -> bool) -> Result<(), Error> {
        let mut released: Vec<_> = self.keys.extract_if(.., |held| select(held)).collect();
        let lease = self.lease.take_if(|lease| released.iter().any(|held| held.key == lease.key));
        if let Some(lease) = lease.filter(Lease::is_lifted) {
            released.retain(|held| held.key != lease.key);
        }
        released.iter().rev().map(|held| self.injector.key(held.key, Motion::Up)).reduce(Result::and).unwrap_or(Ok(()))
    }

    pub fn release_all(&mut self) -> Result<(), Error> {
        let buttons = self.buttons.clone().into_iter().map(|button| self.button(button, false)).reduce(Result::and);
        self.release_quietly(|_| true).and(buttons.unwrap_or(Ok(())))
    }

    /// Lets go of everything, and leaves nothing of the holder's on the desktop.
    pub fn end_turn(&mut self) -> Result<(), Error> {
        self.clipboard_mark = None;
        self.release_all().and(self.flush()).and(self.injector.end_turn())
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.injector.flush()
    }
}

impl Drop for Hands {
    fn drop(&mut self) {
        // It fails only where the desktop is gone.
        _ = self.end_turn();
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, rc::Rc};

    use super::*;

    /// A German keyboard whose keys are numbered by the character on them. It writes down each `+key` and `-key`.
    struct German(Rc<RefCell<String>>);

    impl Injector for German {
        fn move_pointer(&mut self, _: &Monitor, _: u32, _: u32) -> Result<(), Error> {
            Ok(())
        }

        fn button(&mut self, _: Button, is_down: bool, clicks: u32) -> Result<(), Error> {
            self.key(u32::from('0') + clicks, if is_down { Motion::Down } else { Motion::Up })
        }

        fn scroll(&mut self, _: i32, _: i32) -> Result<(), Error> {
            Ok(())
        }

        fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error> {
            Ok(match symbol {
                Symbol::Named(named) if named.name == "AltGraph" => Some(Stroke::plain('G')),
                Symbol::Named(named) => named.name.chars().next().map(Stroke::plain),
                Symbol::Keypad(named) => (named.name == "+").then(|| Stroke::plain('P')),
                Symbol::Physical(place) => place.code.and_then(|code| code.to_string().pop()).map(Stroke::plain),
                Symbol::Character(wanted) | Symbol::Shortcut(wanted) => match wanted {
                    '/' => Some(Stroke { shift: true, ..Stroke::plain('7') }),
                    '@' => Some(Stroke { alt_graph: true, ..Stroke::plain('q') }),
                    'A'..='Z' => Some(Stroke { shift: true, ..Stroke::plain(wanted.to_ascii_lowercase()) }),
                    _ => wanted.is_ascii().then(|| Stroke::plain(wanted)),
                },
            })
        }

        fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error> {
            self.0.borrow_mut().extend([['+', '*', '-'][motion as usize], char::from_u32(key).unwrap()]);
            Ok(())
        }
    }

    fn strokes(act: impl FnOnce(&mut Hands)) -> String {
        let log = Rc::<RefCell<String>>::default();
        act(&mut Hands::new(Box::new(German(log.clone()))));
        log.take()
    }

    /// Presses each `meaning:code`, and holds them all.
    fn pressing(keys: &str) -> String {
        let mut keys = keys.split(' ').map(|key| key.split_once(':').unwrap_or((key, "")));
        strokes(|hands| keys.try_for_each(|(meaning, code)| hands.key(meaning, code, true)).unwrap())
    }

    #[test]
    fn a_key_gives_the_viewers_character_whatever_shift_that_takes() {
        assert_eq!(pressing("z:KeyZ z:KeyZ"), "+z*z-z");
        assert_eq!(pressing("/:Slash"), "+S+7-7-S");
        assert_eq!(pressing("Shift @:Digit2"), "+S-S+G+q-q-G+S-S");
        assert_eq!(pressing("Shift H:KeyH"), "+S+h-h-S");
    }

    #[test]
    fn a_chord_keeps_its_shift_and_falls_back_on_the_keys_place() {
        assert_eq!(pressing("Control Shift T:KeyT"), "+C+S+t-t-S-C");
        assert_eq!(pressing("Control T:KeyT"), "+C+t-t-C");
        assert_eq!(pressing("Control Shift +:Equal"), "+C+S-S++-++S-S-C");
        assert_eq!(pressing("Control я:KeyZ"), "+C+Z-Z-C");
    }

    #[test]
    fn a_keypad_key_is_itself_where_the_system_can_be_sure_of_its_meaning() {
        assert_eq!(pressing("+:NumpadAdd"), "+P-P");
        assert_eq!(pressing("1:Numpad1 End:Numpad2"), "+1+E-E-1");
    }

    #[test]
    fn a_character_that_no_key_gives_is_typed_by_its_number() {
        assert_eq!(strokes(|hands| hands.type_character('é').unwrap()), "+S+C+u-u-S-C+e-e+9-9+ - ");
    }

    #[test]
    fn meta_opens_a_menu_only_when_the_user_has_tapped_it() {
        assert_eq!(
            strokes(|hands| [true, false].into_iter().try_for_each(|is_down| hands.key("Meta", "", is_down)).unwrap()),
            "+M-M"
        );
        let log = strokes(|hands| {
            hands.key("Meta", "", true).unwrap();
            "ab".chars().try_for_each(|character| hands.type_character(character)).unwrap();
            hands.set_modifiers(|modifier| modifier == Modifier::Meta).unwrap();
            hands.key("Meta", "", false).unwrap();
        });
        assert_eq!(log, "+M+C-C-M+a-a+b-b+M+C-C-M");
    }

    #[test]
    fn a_missed_key_up_is_mended_and_clicks_are_counted() {
        let log = strokes(|hands| {
            hands.key("Meta", "MetaRight", true).unwrap();
            hands.set_modifiers(|modifier| modifier == Modifier::Alt).unwrap();
            [true, true, false, true].into_iter().for_each(|is_down| hands.button(Button::Left, is_down).unwrap());
        });
        assert_eq!(log, "+M+A-M+1-1+2-2-A");
    }
}
