use std::{cell::RefCell, rc::Rc};

use super::*;

/// A German keyboard whose keys are numbered by their labels. Logs `+key`, `*key` and `-key` for down, repeat and up.
struct GermanKeyboard(Rc<RefCell<String>>);

impl Injector for GermanKeyboard {
    fn move_pointer(&mut self, _: &Monitor, _: u32, _: u32) -> Result<(), Error> {
        Ok(())
    }

    fn button(&mut self, _: Button, is_down: bool, clicks: u32) -> Result<(), Error> {
        self.key(u32::from('0') + clicks, if is_down { KeyAction::Down } else { KeyAction::Up })
    }

    fn scroll(&mut self, _: i32, _: i32) -> Result<(), Error> {
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        Ok(match symbol {
            KeySymbol::Named(named) if named.name == "AltGraph" => Some(KeyStroke::plain('G')),
            KeySymbol::Named(named) => named.name.chars().next().map(KeyStroke::plain),
            KeySymbol::Keypad(named) => (named.name == "+").then(|| KeyStroke::plain('P')),
            KeySymbol::Physical(position) => {
                position.code.and_then(|code| code.to_string().pop()).map(KeyStroke::plain)
            }
            KeySymbol::Character(wanted) | KeySymbol::Shortcut(wanted) => match wanted {
                '/' => Some(KeyStroke { shift: true, ..KeyStroke::plain('7') }),
                '@' => Some(KeyStroke { alt_graph: true, ..KeyStroke::plain('q') }),
                'A'..='Z' => Some(KeyStroke { shift: true, ..KeyStroke::plain(wanted.to_ascii_lowercase()) }),
                _ => wanted.is_ascii().then(|| KeyStroke::plain(wanted)),
            },
        })
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        self.0.borrow_mut().extend([['+', '*', '-'][motion as usize], char::from_u32(key).unwrap()]);
        Ok(())
    }
}

fn strokes(act: impl FnOnce(&mut InputState)) -> String {
    let log = Rc::<RefCell<String>>::default();
    act(&mut InputState::new(Box::new(GermanKeyboard(log.clone()))));
    log.take()
}

/// Presses each `meaning:code`, and holds them all.
fn pressing(keys: &str) -> String {
    strokes(|state| {
        for key in keys.split(' ') {
            let (meaning, code) = key.split_once(':').unwrap_or((key, ""));
            state.key(meaning, code, true).unwrap();
        }
    })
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
    assert_eq!(strokes(|state| state.type_character('é').unwrap()), "+S+C+u-u-S-C+e-e+9-9+ - ");
}

#[test]
fn meta_opens_a_menu_only_when_the_user_has_tapped_it() {
    let log = strokes(|state| {
        state.key("Meta", "", true).unwrap();
        state.key("Meta", "", false).unwrap();
    });
    assert_eq!(log, "+M-M");
    let log = strokes(|state| {
        state.key("Meta", "", true).unwrap();
        for character in "ab".chars() {
            state.type_character(character).unwrap();
        }
        state.set_modifiers(|modifier| modifier == Modifier::Meta).unwrap();
        state.key("Meta", "", false).unwrap();
    });
    assert_eq!(log, "+M+C-C-M+a-a+b-b+M+C-C-M");
}

#[test]
fn a_missed_key_up_is_corrected_and_clicks_are_counted() {
    let log = strokes(|state| {
        state.key("Meta", "MetaRight", true).unwrap();
        state.set_modifiers(|modifier| modifier == Modifier::Alt).unwrap();
        for is_down in [true, true, false, true] {
            state.button(Button::Left, is_down).unwrap();
        }
    });
    assert_eq!(log, "+M+A-M+1-1+2-2-A");
}
