//! Input to the active tab, through DevTools. It takes each character as it is, so there is no layout to mind.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::wire::Heard;
use crate::{
    Change, Error, Monitor,
    board::Board,
    input::{American, Button, Injector, KeyNames, Modifier, Motion, Pasting, Stroke, Symbol},
};

pub(super) const MOUSE_EVENT: &str = "Input.dispatchMouseEvent";
/// A page that shows a dialog does not answer.
const TIME_TO_ANSWER: Duration = Duration::from_millis(250);
/// Each one's name and bit, in the order of `Button`.
const BUTTONS: [(&str, u32); 5] = [("left", 1), ("middle", 4), ("right", 2), ("back", 8), ("forward", 16)];
/// In the order of `Modifier`.
const MODIFIERS: [u32; 4] = [8, 2, 1, 4];

/// A call for the active tab. `done` is answered with whether there is one, and dropped once that has taken the call.
pub(super) struct Errand {
    pub(super) method: &'static str,
    pub(super) params: Value,
    /// Of the pointer, as shares of the page's width and height. Only the tab knows those in CSS pixels.
    pub(super) place: [f64; 2],
    pub(super) done: mpsc::SyncSender<NoTab>,
}

pub(super) struct NoTab;

/// The way to the present session's thread.
pub(super) type Door = Arc<Mutex<Option<mpsc::SyncSender<Heard>>>>;

pub(super) struct TabInjector {
    door: Door,
    board: Arc<Board>,
    keyboard: American,
    held: Vec<u32>,
    buttons: u32,
    place: [f64; 2],
}

impl TabInjector {
    pub(super) fn new(door: Door, board: Arc<Board>) -> Self {
        Self { door, board, keyboard: American::default(), held: Vec::new(), buttons: 0, place: [0.0; 2] }
    }

    fn modifiers(&self) -> u32 {
        let held = self.held.iter().filter_map(|&key| self.keyboard.named(key)?.modifier());
        held.fold(0, |bits, modifier| bits | MODIFIERS[modifier as usize])
    }

    fn call(&self, method: &'static str, params: Value) -> Result<(), Error> {
        let ((done, answer), door) = (mpsc::sync_channel(1), self.door.lock().clone());
        let is_sent = door
            .is_some_and(|door| door.send(Heard::Errand(Errand { method, params, place: self.place, done })).is_ok());
        if !is_sent || answer.recv_timeout(TIME_TO_ANSWER).is_ok() {
            return Err(Error::new("The browser has no tab to take input.", "It works again once there is one."));
        }
        Ok(())
    }

    fn mouse(&self, kind: &str, mut params: Value) -> Result<(), Error> {
        (params["type"], params["buttons"], params["modifiers"]) =
            (kind.into(), self.buttons.into(), self.modifiers().into());
        self.call(MOUSE_EVENT, params)
    }
}

impl Injector for TabInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.place = [(x, monitor.size.width), (y, monitor.size.height)]
            .map(|(at, length)| (f64::from(at) + 0.25) / f64::from(length));
        self.board.post_pointer(Change::PointerMoved { x: x as i32, y: y as i32, visible: true });
        let button = BUTTONS.iter().find(|(_, bit)| self.buttons & bit != 0).map_or("none", |(name, _)| name);
        self.mouse("mouseMoved", json!({ "button": button }))
    }

    fn button(&mut self, button: Button, is_down: bool, clicks: u32) -> Result<(), Error> {
        let (name, bit) = BUTTONS[button as usize];
        self.buttons = if is_down { self.buttons | bit } else { self.buttons & !bit };
        self.mouse(
            if is_down { "mousePressed" } else { "mouseReleased" },
            json!({ "button": name, "clickCount": clicks }),
        )
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.mouse("mouseWheel", json!({ "deltaX": right, "deltaY": down }))
    }

    fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error> {
        Ok(self.keyboard.locate(symbol))
    }

    fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error> {
        self.held.retain(|&held| held != key);
        self.held.extend((motion != Motion::Up).then_some(key));
        let modifiers = self.modifiers();
        let KeyNames { key: name, code, virtual_key } = self.keyboard.names(key);
        let is_chord = modifiers & !MODIFIERS[Modifier::Shift as usize] != 0;
        let text = if name == "Enter" {
            "\r"
        } else {
            Some(&*name).filter(|name| name.chars().count() == 1).unwrap_or_default()
        };
        let text = if is_chord || motion == Motion::Up { "" } else { text };
        let kind = match motion {
            Motion::Up => "keyUp",
            _ if text.is_empty() => "rawKeyDown",
            _ => "keyDown",
        };
        let params = json!({
            "type": kind, "key": name, "code": code, "windowsVirtualKeyCode": virtual_key, "text": text,
            "modifiers": modifiers, "autoRepeat": motion == Motion::Repeat, "isKeypad": code.starts_with("Numpad"),
        });
        self.call("Input.dispatchKeyEvent", params)
    }

    fn paste(&mut self, text: &str) -> Result<Pasting, Error> {
        self.call("Input.insertText", json!({ "text": text })).map(|()| Pasting::Done)
    }
}
