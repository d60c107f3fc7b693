//! Input to the active tab, through DevTools. Characters are sent as they are, so no keyboard layout is involved.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    client::{Client, TabState, no_tab},
    event::{Event, InputRequest, MOUSE_EVENT},
};
use crate::{
    Change, Error, Monitor,
    automation::Dialog,
    input::{
        Button, ClipboardEntry, Injector, KeyAction, KeyNames, KeyStroke, KeySymbol, Modifier, PasteAction, UsLayout,
    },
    support::session::SessionState,
};

/// A page that shows a dialog does not reply.
const REPLY_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_ANSWER_LENGTH: usize = 8192;
/// Each button's DevTools name and bit, in the order of `Button`.
const BUTTONS: [(&str, u32); 5] = [("left", 1), ("middle", 4), ("right", 2), ("back", 8), ("forward", 16)];
/// Each modifier's DevTools bit, in the order of `Modifier`.
const MODIFIERS: [u32; 4] = [8, 2, 1, 4];

/// On macOS the menus handle the Command chords, and DevTools bypasses the menus. Each chord's key, and its editing
/// command without and with Shift.
const COMMAND_CHORDS: [(&str, [&str; 2]); 10] = [
    ("KeyA", ["selectAll", ""]),
    ("KeyC", ["copy", ""]),
    ("KeyV", ["paste", ""]),
    ("KeyX", ["cut", ""]),
    ("KeyZ", ["undo", "redo"]),
    ("Backspace", ["deleteToBeginningOfLine", ""]),
    ("ArrowLeft", ["moveToLeftEndOfLine", "moveToLeftEndOfLineAndModifySelection"]),
    ("ArrowRight", ["moveToRightEndOfLine", "moveToRightEndOfLineAndModifySelection"]),
    ("ArrowUp", ["moveToBeginningOfDocument", "moveToBeginningOfDocumentAndModifySelection"]),
    ("ArrowDown", ["moveToEndOfDocument", "moveToEndOfDocumentAndModifySelection"]),
];

fn editing_command(code: &str, modifiers: u32) -> Option<&'static str> {
    let shift = MODIFIERS[Modifier::Shift as usize];
    let (_, commands) = COMMAND_CHORDS.iter().find(|(key, _)| *key == code)?;
    let command = commands[usize::from(modifiers & shift != 0)];
    (modifiers & !shift == MODIFIERS[Modifier::Meta as usize] && !command.is_empty()).then_some(command)
}

/// The dialog's text is whole and unescaped, so that the node can find the secrets in it.
pub(super) fn blocked_by(Dialog { kind, message, .. }: &Dialog) -> Error {
    let hint = "Enter accepts it, and Escape dismisses it. A prompt takes what is typed before that.";
    Error::refused(format!("The page waits for an answer to its {kind} dialog: \"{message}\"."), hint)
}

pub(super) struct TabInjector {
    client: Arc<Client>,
    /// What has been typed into the open prompt, which the picture does not show.
    answer: String,
    session_state: Arc<SessionState>,
    keyboard: UsLayout,
    held: Vec<u32>,
    buttons: u32,
    position: [f64; 2],
}

impl TabInjector {
    pub(super) fn new(client: Arc<Client>, session_state: Arc<SessionState>) -> Self {
        Self {
            client,
            answer: String::new(),
            session_state,
            keyboard: UsLayout::default(),
            held: Vec::new(),
            buttons: 0,
            position: [0.0; 2],
        }
    }

    fn modifiers(&self) -> u32 {
        let held = self.held.iter().filter_map(|&key| self.keyboard.named(key)?.modifier());
        held.fold(0, |bits, modifier| bits | MODIFIERS[modifier as usize])
    }

    /// The active tab, if it shows a dialog.
    fn blocked_tab(&mut self) -> Option<(TabState, Dialog)> {
        let blocked = self.client.tab(None).ok().and_then(|tab| Some((tab.clone(), tab.dialog?)));
        if blocked.is_none() {
            self.answer.clear();
        }
        blocked
    }

    fn check_unblocked(&mut self) -> Result<(), Error> {
        self.blocked_tab().map_or(Ok(()), |(_, dialog)| Err(blocked_by(&dialog)))
    }

    /// `text` is what the key would type.
    fn press_in_dialog(&mut self, (tab, dialog): (TabState, Dialog), key: &str, text: &str) -> Result<(), Error> {
        match key {
            "Enter" => self.client.answer(&tab, Some(&std::mem::take(&mut self.answer)))?,
            "Escape" => self.client.answer(&tab, None)?,
            "Shift" | "Control" | "Alt" | "Meta" => {}
            "Backspace" if dialog.kind == "prompt" => _ = self.answer.pop(),
            _ if dialog.kind == "prompt" && !text.is_empty() && self.answer.len() + text.len() <= MAX_ANSWER_LENGTH => {
                self.answer += text;
            }
            _ => return Err(blocked_by(&dialog)),
        }
        Ok(())
    }

    fn call(&self, method: &'static str, params: Value) -> Result<(), Error> {
        let (done, reply) = mpsc::sync_channel(1);
        self.client.post(Event::Input(InputRequest { method, params, position: self.position, done }))?;
        // The only reply is `NoTab`. Success shows as a closed channel or a timeout.
        if reply.recv_timeout(REPLY_TIMEOUT).is_ok() { Err(no_tab()) } else { Ok(()) }
    }

    fn mouse(&self, kind: &str, mut params: Value) -> Result<(), Error> {
        params["type"] = kind.into();
        params["buttons"] = self.buttons.into();
        params["modifiers"] = self.modifiers().into();
        self.call(MOUSE_EVENT, params)
    }
}

impl Injector for TabInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.position = [(x, monitor.size.width), (y, monitor.size.height)]
            .map(|(at, length)| (f64::from(at) + 0.25) / f64::from(length));
        self.session_state.publish_pointer(Change::PointerMoved { x: x as i32, y: y as i32, visible: true });
        let button = BUTTONS.iter().find(|(_, bit)| self.buttons & bit != 0).map_or("none", |(name, _)| name);
        self.mouse("mouseMoved", json!({ "button": button }))
    }

    fn button(&mut self, button: Button, is_down: bool, clicks: u32) -> Result<(), Error> {
        if is_down {
            self.check_unblocked()?;
        }
        let (name, bit) = BUTTONS[button as usize];
        self.buttons = if is_down { self.buttons | bit } else { self.buttons & !bit };
        self.mouse(
            if is_down { "mousePressed" } else { "mouseReleased" },
            json!({ "button": name, "clickCount": clicks }),
        )
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.check_unblocked()?;
        self.mouse("mouseWheel", json!({ "deltaX": right, "deltaY": down }))
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        Ok(self.keyboard.locate(symbol))
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        self.held.retain(|&held| held != key);
        if motion != KeyAction::Up {
            self.held.push(key);
        }
        let modifiers = self.modifiers();
        let KeyNames { key: name, code, virtual_key } = self.keyboard.names(key);
        let is_chord = modifiers & !MODIFIERS[Modifier::Shift as usize] != 0;
        let text = if is_chord || motion == KeyAction::Up {
            ""
        } else if name == "Enter" {
            "\r"
        } else if name.chars().count() == 1 {
            name.as_str()
        } else {
            ""
        };
        if let Some(blocked) = self.blocked_tab().filter(|_| motion != KeyAction::Up) {
            return self.press_in_dialog(blocked, &name, text);
        }
        let kind = match motion {
            KeyAction::Up => "keyUp",
            _ if text.is_empty() => "rawKeyDown",
            _ => "keyDown",
        };
        let command = editing_command(&code, modifiers).filter(|_| motion != KeyAction::Up);
        let params = json!({
            "commands": command.as_slice(),
            "type": kind, "key": name, "code": code, "windowsVirtualKeyCode": virtual_key, "text": text,
            "modifiers": modifiers, "autoRepeat": motion == KeyAction::Repeat, "isKeypad": code.starts_with("Numpad"),
        });
        self.call("Input.dispatchKeyEvent", params)
    }

    fn paste(&mut self, ClipboardEntry { text, .. }: &ClipboardEntry) -> Result<PasteAction, Error> {
        match self.blocked_tab() {
            Some(blocked) => self.press_in_dialog(blocked, "", text)?,
            None => self.call("Input.insertText", json!({ "text": text }))?,
        }
        Ok(PasteAction::Done)
    }
}
