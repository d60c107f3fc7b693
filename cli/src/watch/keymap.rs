//! Translates winit's keys, buttons and scrolling into a node's input.

use framewire_engine::{Button, Input, Modifiers};
use winit::{
    event::{KeyEvent, MouseButton, MouseScrollDelta},
    keyboard::{Key, ModifiersState, NamedKey, PhysicalKey},
};

/// Scroll units in one notch of the wheel.
const WHEEL_NOTCH: f64 = 120.0;

pub(super) fn modifiers(state: ModifiersState) -> Modifiers {
    let all = [
        (state.shift_key(), Modifiers::SHIFT),
        (state.control_key(), Modifiers::CONTROL),
        (state.alt_key(), Modifiers::ALT),
        (state.super_key(), Modifiers::META),
    ];
    all.into_iter().filter(|&(is_down, _)| is_down).fold(Modifiers::NONE, |held, (_, modifier)| held | modifier)
}

/// On a Mac, Option makes characters, and is then no part of a chord.
pub(super) fn chord_modifiers(event: &KeyEvent, held: Modifiers) -> Modifiers {
    let is_option = held == Modifiers::ALT || held == Modifiers::ALT | Modifiers::SHIFT;
    if cfg!(target_os = "macos") && is_option && matches!(event.logical_key, Key::Character(_)) {
        Modifiers::NONE
    } else {
        held
    }
}

/// What a key means as a shortcut. Under a non-Latin layout, the physical key decides.
pub(super) fn shortcut(event: &KeyEvent) -> Key {
    match (&event.logical_key, event.physical_key) {
        (Key::Character(text), _) if text.is_ascii() => Key::Character(text.to_lowercase().into()),
        (Key::Character(_), PhysicalKey::Code(code)) => {
            Key::Character(format!("{code:?}").replace("Key", "").to_lowercase().into())
        }
        (key, _) => key.clone(),
    }
}

/// `None` for a key that only helps to compose a character locally. winit names keys as browsers do, except Super.
pub(super) fn key(event: &KeyEvent) -> Option<Input> {
    let code = match event.physical_key {
        PhysicalKey::Code(code) => format!("{code:?}").replace("Super", "Meta"),
        PhysicalKey::Unidentified(_) => String::new(),
    };
    let is_down = event.state.is_pressed();
    // After a dead key, the text is what the two make together.
    let text = event.text.as_deref().filter(|text| is_down && !text.contains(char::is_control));
    let key = match (&event.logical_key, text) {
        (_, Some(text)) if text.chars().count() > 1 => return Some(Input::Text { text: text.into() }),
        (_, Some(text)) => text.into(),
        (Key::Character(text), _) => text.to_string(),
        (Key::Named(NamedKey::Space), _) => " ".into(),
        (Key::Named(NamedKey::Super), _) => "Meta".into(),
        (Key::Named(NamedKey::AltGraph | NamedKey::CapsLock | NamedKey::NumLock | NamedKey::Compose), _) => {
            return None;
        }
        (Key::Named(name), _) => format!("{name:?}"),
        _ if is_down => return None,
        _ => String::new(),
    };
    Some(Input::Key { key, code, is_down })
}

pub(super) fn button(button: MouseButton) -> Option<Button> {
    Some(match button {
        MouseButton::Left => Button::Left,
        MouseButton::Middle => Button::Middle,
        MouseButton::Right => Button::Right,
        MouseButton::Back => Button::Back,
        MouseButton::Forward => Button::Forward,
        MouseButton::Other(_) => return None,
    })
}

pub(super) fn scroll(delta: MouseScrollDelta) -> Input {
    let [right, down] = match delta {
        MouseScrollDelta::LineDelta(x, y) => [x, y].map(|lines| f64::from(lines) * WHEEL_NOTCH),
        MouseScrollDelta::PixelDelta(pixels) => [pixels.x, pixels.y],
    }
    .map(|distance| -distance.clamp(-100.0 * WHEEL_NOTCH, 100.0 * WHEEL_NOTCH).round() as i32);
    Input::Scroll { right, down }
}
