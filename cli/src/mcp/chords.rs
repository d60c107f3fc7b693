//! Keys as people, xdotool, browsers and automation libraries spell them.

use framewire_engine::Input;

use super::failure::{Outcome, invalid};

const MODIFIERS: [&str; 4] = ["Control", "Alt", "Meta", "Shift"];
/// Each key as a browser names it, and its other spellings without case, `_` and `-`.
const NAMES: &[(&str, &str)] = &[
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

/// The modifiers first, as `Input::Key` names them.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Chord(Vec<String>);

fn key(word: &str) -> Option<String> {
    if let Ok(character) = word.parse::<char>() {
        return match character {
            '\n' | '\r' => Some("Enter".into()),
            '\t' => Some("Tab".into()),
            _ => (!character.is_control()).then(|| word.into()),
        };
    }
    let plain = word.to_lowercase().replace(['_', '-', ' '], "");
    let named = NAMES.iter().find(|(name, others)| {
        name.eq_ignore_ascii_case(&plain) || others.split_whitespace().any(|other| other == plain)
    });
    let function =
        plain.strip_prefix('f').and_then(|number| number.parse::<u8>().ok()).filter(|number| (1..=24).contains(number));
    let placed = ["key", "digit", "numpad", "kp"]
        .iter()
        .find_map(|prefix| plain.strip_prefix(prefix).filter(|rest| rest.len() == 1));
    named.map(|(name, _)| (*name).into()).or(function.map(|number| format!("F{number}"))).or(placed.map(Into::into))
}

impl Chord {
    /// Such as `Enter`, `ctrl+shift+t`, `Ctrl-C` or `ctrl++`.
    fn parse(text: &str) -> Option<Self> {
        let (mut keys, mut rest) = (Vec::new(), text);
        while key(rest).is_none() {
            let joints = rest.match_indices(['+', '-']).map(|(at, _)| at).filter(|&at| at > 0);
            let (at, first) = joints.take(3).find_map(|at| Some((at, key(rest[..at].trim())?)))?;
            keys.push(first);
            rest = rest[at + 1..].trim();
        }
        keys.extend(key(rest));
        keys.sort_by_key(|key| !MODIFIERS.contains(&&**key));
        Some(Self(keys)).filter(|chord| chord.0.len() <= 8)
    }

    /// Several are told apart by spaces.
    pub(super) fn parse_all(text: &str) -> Outcome<Vec<Self>> {
        let text = if text.chars().count() == 1 { text } else { text.trim() };
        let each =
            || text.split_whitespace().map(Self::parse).collect::<Option<Vec<_>>>().filter(|chords| !chords.is_empty());
        let chords = (text.len() <= 1000).then(|| Self::parse(text).map(|chord| vec![chord]).or_else(each)).flatten();
        chords.ok_or_else(|| {
            let hint = "Give a key or a chord, such as Enter, Tab, ArrowDown, F5 or ctrl+shift+t. For text, use computer_type.";
            invalid(format!("{:?} is not a key.", text.chars().take(60).collect::<String>()), hint)
        })
    }

    pub(super) fn parse_modifiers(words: &[String]) -> Outcome<Self> {
        let mut keys = Vec::new();
        for word in words.iter().filter(|word| !word.trim().is_empty()) {
            keys.extend(Self::parse_all(&word.replace(',', " "))?.into_iter().flat_map(|chord| chord.0));
        }
        match keys.iter().find(|key| !MODIFIERS.contains(&&***key)) {
            Some(other) => Err(invalid(format!("{other:?} is not a modifier."), "Give ctrl, shift, alt or meta.")),
            None => Ok(Self(
                MODIFIERS.into_iter().filter(|name| keys.iter().any(|key| key == name)).map(Into::into).collect(),
            )),
        }
    }

    /// Down in order, or up in reverse.
    pub(super) fn inputs(&self, is_down: bool) -> Vec<Input> {
        let input = |key: &String| Input::Key { key: key.clone(), code: String::new(), is_down };
        if is_down { self.0.iter().map(input).collect() } else { self.0.iter().rev().map(input).collect() }
    }
}

/// Which of `MODIFIERS` the agent holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Modifiers([bool; 4]);

/// Where an American keyboard has a digit or a sign.
fn place(character: char) -> Option<String> {
    let names = "Backquote Minus Equal BracketLeft BracketRight Backslash Semicolon Quote Comma Period Slash";
    let sign = r"`-=[]\;',./".chars().zip(names.split(' ')).find(|&(sign, _)| sign == character);
    sign.map(|(_, name)| name.into()).or(character.is_ascii_digit().then(|| format!("Digit{character}")))
}

impl Modifiers {
    /// The node gives a character as it is, so Shift alone must be worked in here.
    pub(super) fn follow(&mut self, input: Input) -> Vec<Input> {
        let Input::Key { ref key, is_down, .. } = input else {
            if matches!(input, Input::Text { .. }) {
                *self = Self::default();
            }
            return vec![input];
        };
        MODIFIERS.iter().zip(&mut self.0).filter(|(name, _)| *name == key).for_each(|(_, held)| *held = is_down);
        let Ok(character) = key.parse::<char>() else { return vec![input] };
        let shifted = match place(character) {
            Some(code) => Input::Key { key: String::new(), code, is_down },
            None => Input::Key { key: character.to_uppercase().take(1).collect(), code: String::new(), is_down },
        };
        match is_down {
            true if self.0 == [false, false, false, true] => vec![shifted],
            true => vec![input],
            // Shift may have changed since the press.
            false => vec![shifted, input],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read() {
        let read = |text| {
            Chord::parse_all(text)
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
