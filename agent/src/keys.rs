//! Key names as people, xdotool, browsers and automation libraries spell them.

use framewire_engine::{Input, Modifiers, quoted};

use crate::error::{Error, Result};

const MAX_CHORD_KEYS: usize = 8;
const MAX_SEQUENCE_BYTES: usize = 1000;
/// In the order in which they are pressed.
const MODIFIER_KEYS: [(&str, Modifiers); 4] =
    [("Control", Modifiers::CONTROL), ("Alt", Modifiers::ALT), ("Meta", Modifiers::META), ("Shift", Modifiers::SHIFT)];
/// Each key as a browser names it, and its aliases in lower case without `_` and `-`.
const KEY_NAMES: &[(&str, &str)] = &[
    ("Control", "ctrl ctl strg ctrlleft ctrlright controlleft controlright controll controlr lctrl rctrl"),
    ("Alt", "option opt altleft altright altl altr lalt ralt"),
    ("Meta", "cmd command super win windows os metaleft metaright metal metar superl superr winleft winright"),
    ("Shift", "shiftleft shiftright shiftl shiftr lshift rshift"),
    ("AltGraph", "altgr isolevel3shift"),
    ("Enter", "return ret kpenter numpadenter"),
    ("Escape", "esc"),
    ("Tab", ""),
    ("Backspace", "bksp"),
    ("Delete", "del"),
    ("Insert", "ins"),
    ("Home", ""),
    ("End", ""),
    ("PageUp", "pgup prior"),
    ("PageDown", "pgdn pgdown next"),
    ("ArrowLeft", "left leftarrow"),
    ("ArrowRight", "right rightarrow"),
    ("ArrowUp", "up uparrow"),
    ("ArrowDown", "down downarrow"),
    ("CapsLock", "caps"),
    ("NumLock", ""),
    ("ScrollLock", ""),
    ("PrintScreen", "print prtsc prtscr"),
    ("Pause", "break"),
    ("ContextMenu", "menu apps"),
    ("BrowserBack", "xf86back"),
    ("BrowserForward", "xf86forward"),
    ("AudioVolumeMute", "volumemute mute"),
    ("AudioVolumeDown", "volumedown"),
    ("AudioVolumeUp", "volumeup"),
    ("MediaPlayPause", "playpause"),
    ("MediaTrackNext", "nexttrack"),
    ("MediaTrackPrevious", "prevtrack"),
    (" ", "space spacebar"),
    ("+", "plus add kpadd"),
    ("-", "minus hyphen subtract kpsubtract"),
    ("=", "equal equals"),
    ("*", "asterisk multiply kpmultiply"),
    ("/", "slash divide kpdivide"),
    ("\\", "backslash"),
    (",", "comma"),
    (".", "period dot"),
    (";", "semicolon"),
    (":", "colon"),
    ("'", "apostrophe quote"),
    ("`", "grave backquote backtick"),
    ("[", "bracketleft"),
    ("]", "bracketright"),
    ("_", "underscore"),
    ("?", "question"),
    ("<", "less"),
    (">", "greater"),
];

/// Keys that are held together, as `Input::Key` names them, with the modifiers first.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Chord(Vec<String>);

fn is_modifier(key: &str) -> bool {
    MODIFIER_KEYS.iter().any(|&(name, _)| name == key)
}

/// The browser's name for a key.
fn parse_key(word: &str) -> Option<String> {
    if let Ok(character) = word.parse::<char>() {
        return match character {
            '\n' | '\r' => Some("Enter".into()),
            '\t' => Some("Tab".into()),
            _ if character.is_control() => None,
            _ => Some(word.into()),
        };
    }
    let normalized = word.to_lowercase().replace(['_', '-', ' '], "");
    let named = KEY_NAMES.iter().find(|(name, aliases)| {
        name.eq_ignore_ascii_case(&normalized) || aliases.split_whitespace().any(|alias| alias == normalized)
    });
    if let Some(&(name, _)) = named {
        return Some(name.into());
    }
    if let Some(Ok(number @ 1..=24)) = normalized.strip_prefix('f').map(str::parse::<u8>) {
        return Some(format!("F{number}"));
    }
    // Physical names, such as `KeyA` or `Digit1`.
    ["key", "digit", "numpad", "kp"]
        .iter()
        .find_map(|prefix| normalized.strip_prefix(prefix).filter(|rest| rest.len() == 1))
        .map(Into::into)
}

/// Parses modifier names such as `ctrl`, `ctrl+shift` or `ctrl, alt`.
pub(crate) fn parse_modifiers(words: &[String]) -> Result<Modifiers> {
    let mut keys = Vec::new();
    for word in words.iter().filter(|word| !word.trim().is_empty()) {
        keys.extend(Chord::parse_sequence(&word.replace(',', " "))?.into_iter().flat_map(|chord| chord.0));
    }
    let mut modifiers = Modifiers::NONE;
    for key in keys {
        let Some(&(_, modifier)) = MODIFIER_KEYS.iter().find(|&&(name, _)| name == key) else {
            return Err(Error::invalid(
                format!("{} is not a modifier.", quoted(&key)),
                "Give ctrl, shift, alt or meta.",
            ));
        };
        modifiers = modifiers | modifier;
    }
    Ok(modifiers)
}

impl Chord {
    pub(crate) fn of_modifiers(modifiers: Modifiers) -> Self {
        let held = MODIFIER_KEYS.iter().filter(|&&(_, modifier)| modifiers.contains(modifier));
        Self(held.map(|&(name, _)| name.into()).collect())
    }

    /// Parses one chord, or several that are separated by spaces.
    pub(crate) fn parse_sequence(text: &str) -> Result<Vec<Self>> {
        // A single space or newline is itself a key.
        let text = if text.chars().count() == 1 { text } else { text.trim() };
        if text.len() <= MAX_SEQUENCE_BYTES {
            if let Some(chord) = Self::parse(text) {
                return Ok(vec![chord]);
            }
            if let Some(chords) = text.split_whitespace().map(Self::parse).collect::<Option<Vec<_>>>()
                && !chords.is_empty()
            {
                return Ok(chords);
            }
        }
        let hint =
            "Give a key or a chord, such as Enter, Tab, ArrowDown, F5 or ctrl+shift+t. For text, use computer_type.";
        Err(Error::invalid(format!("{} is not a key.", quoted(text)), hint))
    }

    /// Parses a chord such as `Enter`, `ctrl+shift+t`, `Ctrl-C` or `ctrl++`.
    fn parse(text: &str) -> Option<Self> {
        let mut keys = Vec::new();
        let mut rest = text;
        while parse_key(rest).is_none() {
            let separators = rest.match_indices(['+', '-']).map(|(at, _)| at).filter(|&at| at > 0);
            let (at, first) = separators.take(3).find_map(|at| Some((at, parse_key(rest[..at].trim())?)))?;
            keys.push(first);
            rest = rest[at + 1..].trim();
        }
        keys.extend(parse_key(rest));
        keys.sort_by_key(|key| !is_modifier(key));
        (keys.len() <= MAX_CHORD_KEYS).then_some(Self(keys))
    }

    pub(crate) fn press(&self) -> Vec<Input> {
        self.0.iter().map(|key| Input::Key { key: key.clone(), code: String::new(), is_down: true }).collect()
    }

    /// In the reverse order of the press.
    pub(crate) fn release(&self) -> Vec<Input> {
        self.0.iter().rev().map(|key| Input::Key { key: key.clone(), code: String::new(), is_down: false }).collect()
    }
}

/// Which of `MODIFIER_KEYS` the agent holds down.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct HeldModifiers([bool; 4]);

impl HeldModifiers {
    const ONLY_SHIFT: Self = Self([false, false, false, true]);

    /// Tracks `input`, and returns the inputs to send in its place. The node types a character literally, so a lone Shift
    /// has to be applied here.
    pub(crate) fn translate(&mut self, input: Input) -> Vec<Input> {
        let Input::Key { ref key, is_down, .. } = input else {
            if matches!(input, Input::Text { .. }) {
                *self = Self::default();
            }
            return vec![input];
        };
        if let Some(index) = MODIFIER_KEYS.iter().position(|(name, _)| name == key) {
            self.0[index] = is_down;
        }
        let Ok(character) = key.parse::<char>() else { return vec![input] };
        let shifted = match us_key_code(character) {
            Some(code) => Input::Key { key: String::new(), code, is_down },
            None => Input::Key { key: character.to_uppercase().take(1).collect(), code: String::new(), is_down },
        };
        if !is_down {
            // Shift may have changed since the press, so both forms are released.
            vec![shifted, input]
        } else if *self == Self::ONLY_SHIFT {
            vec![shifted]
        } else {
            vec![input]
        }
    }
}

/// The physical key of a digit or a punctuation mark on a US keyboard.
fn us_key_code(character: char) -> Option<String> {
    if character.is_ascii_digit() {
        return Some(format!("Digit{character}"));
    }
    let codes = "Backquote Minus Equal BracketLeft BracketRight Backslash Semicolon Quote Comma Period Slash";
    let (_, code) = r"`-=[]\;',./".chars().zip(codes.split(' ')).find(|&(mark, _)| mark == character)?;
    Some(code.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read() {
        let read = |text| {
            Chord::parse_sequence(text)
                .ok()
                .map(|chords| chords.iter().map(|chord| chord.0.join("|")).collect::<Vec<_>>().join(" then "))
        };
        for (text, keys) in [
            ("ctrl+shift+t", "Control|Shift|t"),
            ("Ctrl-C", "Control|C"),
            (" Control_L + alt + Del\n", "Control|Alt|Delete"),
            ("cmd++", "Meta|+"),
            ("ctrl+-", "Control|-"),
            ("ctrl+page-down", "Control|PageDown"),
            ("Page Down", "PageDown"),
            ("KP_Enter", "Enter"),
            ("ctrl+a BackSpace Return", "Control|a then Backspace then Enter"),
            ("Down Down", "ArrowDown then ArrowDown"),
            ("KeyA", "a"),
            ("f12", "F12"),
            (" ", " "),
            ("+", "+"),
            ("é", "é"),
        ] {
            assert_eq!(read(text).as_deref(), Some(keys), "{text}");
        }
        assert!(["", "hello", "ctrl+", "F25", "ctrl+hello", "\0", "++"].into_iter().all(|text| read(text).is_none()));
    }
}
