//! Turns raw input into what a person would call one action. It runs on the node's input thread.

use framewire_engine::{
    Button as RawButton, Input, Modifiers,
    builtin::{BrowserAction, DesktopCall},
    teaching::Observed,
};

use crate::skills::Button;

const MODIFIERS: [(&str, Modifiers); 4] =
    [("Control", Modifiers::CONTROL), ("Alt", Modifiers::ALT), ("Meta", Modifiers::META), ("Shift", Modifiers::SHIFT)];
/// These only help to make a character.
const SILENT_KEYS: [&str; 8] =
    ["AltGraph", "CapsLock", "Compose", "Dead", "NumLock", "Process", "ScrollLock", "Unidentified"];
/// In pixels.
const MIN_DRAG: u32 = 10;

pub(super) type Point = (i32, i32);

pub(super) enum Gesture {
    /// `modifiers` is such as `Control+Shift`.
    Press {
        at: Point,
        button: Button,
        modifiers: String,
    },
    /// The end of a drag.
    Release {
        at: Point,
    },
    Scroll {
        at: Point,
        right: i32,
        down: i32,
    },
    Character(char),
    /// Such as `Enter` or `Control+s`.
    Chord(String),
    Paste(String),
    Secret {
        name: String,
        value: String,
    },
    Browse(BrowserAction, String),
    CloseWindow(u64),
}

#[derive(Default)]
pub(super) struct Translator {
    turn: u64,
    pointer: Point,
    pressed_at: Option<Point>,
    /// In the order of `MODIFIERS`.
    held: [bool; 4],
}

impl Translator {
    fn modifiers(&self) -> Vec<&'static str> {
        MODIFIERS.iter().zip(self.held).filter(|(_, is_held)| *is_held).map(|((name, _), _)| *name).collect()
    }

    pub(super) fn translate(&mut self, turn: u64, observed: Observed<'_>) -> Option<Gesture> {
        if turn != self.turn {
            *self = Self { turn, pointer: self.pointer, ..Self::default() };
        }
        match observed {
            Observed::Move(x, y) => {
                self.pointer = (x, y);
                None
            }
            Observed::Input(input) => self.on_input(input),
            Observed::Character('\n' | '\r') => Some(Gesture::Chord("Enter".into())),
            Observed::Character('\t') => Some(Gesture::Chord("Tab".into())),
            Observed::Character(character) => Some(Gesture::Character(character)),
            Observed::Paste(text) => Some(Gesture::Paste(text.into())),
            Observed::Secret(name, value) => Some(Gesture::Secret { name: name.into(), value: value.into() }),
            Observed::Call(DesktopCall::Browse { action, text, .. }) => Some(Gesture::Browse(*action, text.clone())),
            Observed::Call(DesktopCall::CloseWindow { window }) => Some(Gesture::CloseWindow(*window)),
            Observed::Call(_) => None,
        }
    }

    fn on_input(&mut self, input: &Input) -> Option<Gesture> {
        let at = self.pointer;
        match *input {
            Input::Button { button, is_down: true } => {
                let button = match button {
                    RawButton::Back => return Some(Gesture::Chord("BrowserBack".into())),
                    RawButton::Forward => return Some(Gesture::Chord("BrowserForward".into())),
                    RawButton::Middle => Button::Middle,
                    RawButton::Right => Button::Right,
                    _ => Button::Left,
                };
                self.pressed_at = Some(at);
                return Some(Gesture::Press { at, button, modifiers: self.modifiers().join("+") });
            }
            Input::Button { .. } => {
                let (x, y) = self.pressed_at.take()?;
                return (x.abs_diff(at.0).max(y.abs_diff(at.1)) >= MIN_DRAG).then_some(Gesture::Release { at });
            }
            Input::Scroll { right, down } => return Some(Gesture::Scroll { at, right, down }),
            Input::Key { ref key, is_down, .. } => match MODIFIERS.iter().position(|(name, _)| name == key) {
                Some(index) => self.held[index] = is_down,
                None if is_down && !SILENT_KEYS.contains(&key.as_str()) => return Some(self.on_key(key)),
                None => {}
            },
            Input::Modifiers { held } => self.held = MODIFIERS.map(|(_, modifier)| held.contains(modifier)),
            Input::ReleaseAll {} => self.held = [false; 4],
            _ => {}
        }
        None
    }

    fn on_key(&self, key: &str) -> Gesture {
        let [control, alt, meta, _] = self.held;
        // A key that is given only by its place makes some character.
        let character = if key.is_empty() { Some(char::REPLACEMENT_CHARACTER) } else { key.parse::<char>().ok() };
        match character {
            Some(character) if !control && !alt && !meta => Gesture::Character(character),
            // AltGr on Windows, and Option on a Mac.
            Some(character) if alt && !meta && !character.is_ascii_alphanumeric() => Gesture::Character(character),
            _ => {
                let name = match character {
                    Some(' ') => "Space".into(),
                    Some(character) => character.to_lowercase().to_string(),
                    None => key.into(),
                };
                Gesture::Chord([&self.modifiers()[..], &[&name]].concat().join("+"))
            }
        }
    }
}
