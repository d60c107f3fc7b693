//! Whatever input passes the relay's check can be applied, and afterwards every key and button that was pressed is let go.

#![no_main]

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use framewire_capture::{
    Error, Monitor,
    input::{Button, Hands, Injector, Modifier, Motion, Pasting, Stroke, Symbol, Wheel},
};
use framewire_transport::{Deframer, Input, Message, Modifiers};

const FIRST_BUTTON: u32 = 1000;

/// Many symbols share a key, some take Shift or AltGr, and some have none.
struct Desk(Rc<RefCell<BTreeSet<u32>>>, Wheel);

impl Injector for Desk {
    fn move_pointer(&mut self, _: &Monitor, _: u32, _: u32) -> Result<(), Error> {
        Ok(())
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        self.key(FIRST_BUTTON + button as u32, if is_down { Motion::Down } else { Motion::Up })
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        assert!(self.1.notches(right, down).iter().all(|notches| notches.abs() <= 100));
        Ok(())
    }

    fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error> {
        Ok(match symbol {
            Symbol::Character(character) | Symbol::Shortcut(character) => {
                let number = u32::from(character);
                (number < 0x400).then_some(Stroke {
                    key: number % 50,
                    shift: number & 64 != 0,
                    alt_graph: number > 0x7F,
                })
            }
            Symbol::Named(named) | Symbol::Keypad(named) => Some(Stroke::plain(100 + named.virtual_key)),
            Symbol::Physical(place) => Some(Stroke::plain(place.evdev)),
        })
    }

    fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error> {
        let down = &mut *self.0.borrow_mut();
        _ = if motion == Motion::Up { down.remove(&key) } else { down.insert(key) };
        Ok(())
    }

    fn paste(&mut self, _: &str) -> Result<Pasting, Error> {
        Ok(Pasting::Press(Modifier::Control, Symbol::Shortcut('v')))
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (down, mut deframer) = (Rc::<RefCell<BTreeSet<u32>>>::default(), Deframer::default());
    let (mut hands, allowed) =
        (Hands::new(Box::new(Desk(down.clone(), Wheel::default()))), "control,paste,terminal".parse().unwrap());
    deframer.push(data);
    while let Ok(Some(Message::Input { inputs, .. })) = deframer.pop() {
        for input in inputs.into_iter().filter(|input| input.check(allowed).is_ok()) {
            let all = [Modifiers::SHIFT, Modifiers::CONTROL, Modifiers::ALT, Modifiers::META];
            _ = match input {
                Input::Button { is_down, .. } => hands.button(Button::Left, is_down),
                Input::Scroll { right, down } => hands.scroll(right, down),
                Input::Key { key, code, is_down } => hands.key(&key, &code, is_down),
                Input::Modifiers { held } => hands.set_modifiers(|modifier| held.contains(all[modifier as usize])),
                Input::Text { text } => text.chars().try_for_each(|character| hands.type_character(character)),
                Input::Paste { text } => hands.paste(str::from_utf8(&text).unwrap()).map(drop),
                _ => Ok(()),
            };
        }
    }
    drop(hands);
    assert!(down.borrow().is_empty());
});
