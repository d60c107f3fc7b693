//! Whatever input passes the relay's check can be applied, and afterwards every key and button that was pressed is released.

#![no_main]

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use framewire_capture::{
    Error, Monitor,
    input::{Button, Injector, InputState, KeyAction, KeyStroke, KeySymbol, Modifier, PasteAction, Wheel},
};
use framewire_protocol::{Deframer, Input, Message, Modifiers};

const FIRST_BUTTON: u32 = 1000;

/// Many symbols share a key, some take Shift or AltGr, and some have none.
struct FakeInjector {
    pressed: Rc<RefCell<BTreeSet<u32>>>,
    wheel: Wheel,
}

impl Injector for FakeInjector {
    fn move_pointer(&mut self, _: &Monitor, _: u32, _: u32) -> Result<(), Error> {
        Ok(())
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        self.key(FIRST_BUTTON + button as u32, if is_down { KeyAction::Down } else { KeyAction::Up })
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        assert!(self.wheel.notches(right, down).iter().all(|notches| notches.abs() <= 100));
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        Ok(match symbol {
            KeySymbol::Character(character) | KeySymbol::Shortcut(character) => {
                let number = u32::from(character);
                (number < 0x400).then_some(KeyStroke {
                    key: number % 50,
                    shift: number & 64 != 0,
                    alt_graph: number > 0x7F,
                })
            }
            KeySymbol::Named(named) | KeySymbol::Keypad(named) => Some(KeyStroke::plain(100 + named.virtual_key)),
            KeySymbol::Physical(place) => Some(KeyStroke::plain(place.evdev)),
        })
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        let mut pressed = self.pressed.borrow_mut();
        if motion == KeyAction::Up {
            pressed.remove(&key);
        } else {
            pressed.insert(key);
        }
        Ok(())
    }

    fn paste(&mut self, _: &framewire_capture::input::ClipboardEntry) -> Result<PasteAction, Error> {
        Ok(PasteAction::Press(Modifier::Control, KeySymbol::Shortcut('v')))
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let down = Rc::<RefCell<BTreeSet<u32>>>::default();
    let mut deframer = Deframer::default();
    let mut state = InputState::new(Box::new(FakeInjector { pressed: down.clone(), wheel: Wheel::default() }));
    let allowed = "control,paste,terminal".parse().unwrap();
    deframer.push(data);
    while let Ok(Some(Message::Input { inputs, .. })) = deframer.pop() {
        for input in inputs.into_iter().filter(|input| input.check(allowed).is_ok()) {
            let all = [Modifiers::SHIFT, Modifiers::CONTROL, Modifiers::ALT, Modifiers::META];
            _ = match input {
                Input::Button { is_down, .. } => state.button(Button::Left, is_down),
                Input::Scroll { right, down } => state.scroll(right, down),
                Input::Key { key, code, is_down } => state.key(&key, &code, is_down),
                Input::Modifiers { held } => state.set_modifiers(|modifier| held.contains(all[modifier as usize])),
                Input::Text { text } => text.chars().try_for_each(|character| state.type_character(character)),
                Input::Paste { text } => state
                    .paste(&framewire_capture::input::ClipboardEntry::from_text(str::from_utf8(&text).unwrap()))
                    .map(drop),
                _ => Ok(()),
            };
        }
    }
    drop(state);
    assert!(down.borrow().is_empty());
});
