//! Input through Core Graphics events, whose coordinates are in points.

use core_graphics::{
    event::{CGEvent, CGEventFlags, CGEventTapLocation, CGEventType, CGMouseButton, EventField, ScrollEventUnit},
    event_source::{CGEventSource, CGEventSourceStateID},
    geometry::CGPoint,
};
use framewire_sys::macos::{character_of, clipboard_serial, may_post_input};

use super::displays::{Display, displays};
use crate::{
    Error, Monitor,
    input::{
        Button, ClipboardEntry, Injector, KeyAction, KeyStroke, KeySymbol, Modifier, PasteAction, Wheel,
        clipboard::Clipboard,
    },
};

const NO_KEY: u16 = u16::MAX;
/// The keycodes of the main block are below this value.
const MAIN_BLOCK_END: u16 = 0x33;
const POINTS_PER_NOTCH: i32 = 40;
/// Each modifier's flag, and its keys on the left and on the right.
const MODIFIERS: [(CGEventFlags, [u16; 2]); 4] = [
    (CGEventFlags::CGEventFlagShift, [0x38, 0x3C]),
    (CGEventFlags::CGEventFlagControl, [0x3B, 0x3E]),
    (CGEventFlags::CGEventFlagAlternate, [0x3A, 0x3D]),
    (CGEventFlags::CGEventFlagCommand, [0x37, 0x36]),
];

pub(super) struct MacInjector {
    source: CGEventSource,
    keys: Vec<u16>,
    buttons: Vec<Button>,
    /// `None` until this injector has moved the pointer.
    position: Option<CGPoint>,
    wheel: Wheel,
    clipboard: Clipboard,
}

fn failed((): ()) -> Error {
    Error::new("macOS would not make an input event.", "Run framewire in the session of the user who is logged in.")
}

/// A button's number, and its events for down, dragged and up.
fn events_of(button: Button) -> (i64, [CGEventType; 3]) {
    use CGEventType::*;
    match button {
        Button::Left => (0, [LeftMouseDown, LeftMouseDragged, LeftMouseUp]),
        Button::Right => (1, [RightMouseDown, RightMouseDragged, RightMouseUp]),
        Button::Middle => (2, [OtherMouseDown, OtherMouseDragged, OtherMouseUp]),
        Button::Back | Button::Forward => (button as i64, [OtherMouseDown, OtherMouseDragged, OtherMouseUp]),
    }
}

impl MacInjector {
    pub(super) fn new() -> Result<Self, Error> {
        if !may_post_input() {
            let hint = "Open System Settings > Privacy & Security > Accessibility, switch on the program that starts \
                        framewire, such as Terminal, and start that again.";
            return Err(Error::new("macOS does not let framewire use the pointer and the keyboard.", hint));
        }
        let source = CGEventSource::new(CGEventSourceStateID::HIDSystemState).map_err(failed)?;
        Ok(Self {
            source,
            keys: Vec::new(),
            buttons: Vec::new(),
            position: None,
            wheel: Wheel::default(),
            clipboard: Clipboard::default(),
        })
    }

    /// Posts the event with the held modifiers, keeping flags of its own such as an arrow key has.
    fn post(&self, event: &CGEvent) {
        let mut flags = event.get_flags() - CGEventFlags::CGEventFlagAlphaShift;
        for (flag, keys) in MODIFIERS {
            flags.set(flag, keys.iter().any(|key| self.keys.contains(key)));
        }
        event.set_flags(flags);
        event.post(CGEventTapLocation::HID);
    }

    fn mouse(&self, kind: CGEventType, button: i64, clicks: u32) -> Result<(), Error> {
        let position = match self.position {
            Some(position) => position,
            None => CGEvent::new(self.source.clone()).map_err(failed)?.location(),
        };
        let event =
            CGEvent::new_mouse_event(self.source.clone(), kind, position, CGMouseButton::Center).map_err(failed)?;
        event.set_integer_value_field(EventField::MOUSE_EVENT_BUTTON_NUMBER, button);
        event.set_integer_value_field(EventField::MOUSE_EVENT_CLICK_STATE, clicks.into());
        self.post(&event);
        Ok(())
    }
}

impl Injector for MacInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        let Display { logical, .. } =
            displays()?.into_iter().find(|display| display.logical.name == monitor.name).ok_or_else(Error::resized)?;
        let [x, y] = logical.point_of([x, y]);
        self.position = Some(CGPoint::new(x, y));
        match self.buttons.first().copied().map(events_of) {
            Some((button, [_, dragged, _])) => self.mouse(dragged, button, 1),
            None => self.mouse(CGEventType::MouseMoved, 0, 0),
        }
    }

    fn button(&mut self, button: Button, is_down: bool, clicks: u32) -> Result<(), Error> {
        self.buttons.retain(|&held| held != button);
        if is_down {
            self.buttons.push(button);
        }
        let (number, [down, _, up]) = events_of(button);
        self.mouse(if is_down { down } else { up }, number, clicks)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        let [left, up] = self.wheel.notches(-right * POINTS_PER_NOTCH, -down * POINTS_PER_NOTCH);
        self.post(
            &CGEvent::new_scroll_event(self.source.clone(), ScrollEventUnit::PIXEL, 2, up, left, 0).map_err(failed)?,
        );
        Ok(())
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        let key = match symbol {
            // `post` clears the Caps Lock flag, so the Mac's Caps Lock has no effect.
            KeySymbol::Character(wanted) | KeySymbol::Shortcut(wanted) => {
                (0..MAIN_BLOCK_END).find(|&key| character_of(key) == Some(wanted))
            }
            // A Mac's keypad has no Num Lock, and its layout decides between a point and a comma.
            KeySymbol::Keypad(named) if named.depends_on_num_lock() && named.name.parse::<u8>().is_err() => None,
            KeySymbol::Named(named) | KeySymbol::Keypad(named) => named.physical().map(|position| position.mac),
            KeySymbol::Physical(position) => Some(position.mac),
        };
        Ok(key.filter(|&key| key != NO_KEY).map(KeyStroke::plain))
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        let key = key as u16;
        let is_down = motion != KeyAction::Up;
        self.keys.retain(|&held| held != key);
        if is_down {
            self.keys.push(key);
        }
        let event = CGEvent::new_keyboard_event(self.source.clone(), key, is_down).map_err(failed)?;
        event.set_integer_value_field(EventField::KEYBOARD_EVENT_AUTOREPEAT, (motion == KeyAction::Repeat).into());
        self.post(&event);
        Ok(())
    }

    fn write(&mut self, character: char) -> Result<bool, Error> {
        for is_down in [true, false] {
            let event = CGEvent::new_keyboard_event(self.source.clone(), 0, is_down).map_err(failed)?;
            event.set_string(character.encode_utf8(&mut [0; 4]));
            self.post(&event);
        }
        Ok(true)
    }

    fn writes_under_shift(&self) -> bool {
        true
    }

    fn paste(&mut self, ClipboardEntry { text, .. }: &ClipboardEntry) -> Result<PasteAction, Error> {
        self.clipboard.offer(text, Modifier::Meta)
    }

    fn detects_copies(&self) -> bool {
        true
    }

    fn clipboard_serial(&mut self) -> Result<u64, Error> {
        Ok(clipboard_serial())
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        self.clipboard.clear()
    }
}
