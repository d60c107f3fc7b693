//! Input through XTEST.

use std::time::{Duration, Instant};

use x11rb::{
    CURRENT_TIME,
    protocol::{
        xfixes,
        xproto::{
            BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, KEY_PRESS_EVENT, KEY_RELEASE_EVENT,
            MOTION_NOTIFY_EVENT,
        },
        xtest::{self, ConnectionExt as _},
    },
    wrapper::ConnectionExt as _,
};

use super::{X11, controls::Controls, keyboard::Keyboard, selection::Selection, server::Server, spare_keys::SpareKeys};
use crate::{
    Error, Monitor,
    input::{Button, Injector, Modifier, Motion, Named, Pasting, Stroke, Symbol, Wheel},
};

/// In the order of `Button`.
const BUTTONS: [u8; 5] = [1, 2, 3, 8, 9];
/// For each axis, the buttons that turn the wheel backwards and forwards.
const WHEELS: [[u8; 2]; 2] = [[6, 7], [4, 5]];
/// Openbox is busy for seconds after a long text on borrowed keys.
const TIME_TO_THAW: Duration = Duration::from_secs(10);
const THAW_POLL: Duration = Duration::from_micros(500);

pub(super) struct X11Injector {
    source: X11,
    server: Server,
    keyboard: Keyboard,
    controls: Controls,
    spare: SpareKeys,
    wheel: Wheel,
    selection: Option<Selection>,
}

impl X11Injector {
    pub(super) fn new(source: &X11) -> Result<Self, Error> {
        let server = Server::connect(source)?;
        if !server.has(xtest::X11_EXTENSION_NAME) {
            let hint = "Enable it in the server's settings, or share without `--allow control`.";
            return Err(Error::new("The X server lacks the XTEST extension, so it takes no input.", hint));
        }
        let (keyboard, spare) = (Keyboard::new(&server)?, SpareKeys::new(&server)?);
        let controls = Controls::new(keyboard.device);
        let injector = Self {
            source: source.clone(),
            server,
            keyboard,
            controls,
            spare,
            wheel: Wheel::default(),
            selection: None,
        };
        injector.release_leftovers()?;
        Ok(injector)
    }

    /// What a node that was killed had pressed stays down. What a person holds is on another device, and is not let go.
    fn release_leftovers(&self) -> Result<(), Error> {
        let down = self.server.x.query_keymap()?.reply()?.keys;
        let mut keys = (8..=u8::MAX).filter(|&key| down[usize::from(key / 8)] >> (key % 8) & 1 != 0);
        keys.try_for_each(|key| self.fake(KEY_RELEASE_EVENT, key))?;
        BUTTONS.into_iter().try_for_each(|button| self.fake(BUTTON_RELEASE_EVENT, button))?;
        Ok(self.server.x.sync()?)
    }

    fn fake(&self, event: u8, detail: u8) -> Result<(), Error> {
        Ok(self.server.x.xtest_fake_input(event, detail, CURRENT_TIME, x11rb::NONE, 0, 0, 0).map(drop)?)
    }

    /// The button that programs see as `logical`. A left-handed desktop, or one that scrolls the other way, swaps them.
    fn physical_button(&self, logical: u8) -> Result<u8, Error> {
        let map = self.server.x.get_pointer_mapping()?.reply()?.map;
        Ok(map.iter().position(|&each| each == logical).map_or(logical, |index| index as u8 + 1))
    }

    fn selection(&mut self) -> Result<&Selection, Error> {
        let selection = self.selection.take().map_or_else(|| Selection::start(&self.source), Ok)?;
        Ok(self.selection.insert(selection))
    }

    /// A window manager freezes the pointer at a press, until it has moved the focus. Keys would overtake the click
    /// meanwhile, and the server would replay the clicks behind it all at the last one's place.
    fn await_release(&self, button: u8) -> Result<(), Error> {
        let (x, began) = (&self.server.x, Instant::now());
        let bit = if button <= 5 { 0x80 << button } else { return Ok(()) };
        while u16::from(x.query_pointer(self.server.root())?.reply()?.mask) & bit != 0 && began.elapsed() < TIME_TO_THAW
        {
            std::thread::sleep(THAW_POLL);
        }
        Ok(())
    }
}

impl Injector for X11Injector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        let [x, y] = [(monitor.x, x), (monitor.y, y)].map(|(edge, at)| edge.saturating_add_unsigned(at) as i16);
        Ok(self
            .server
            .x
            .xtest_fake_input(MOTION_NOTIFY_EVENT, 0, CURRENT_TIME, self.server.root(), x, y, 0)
            .map(drop)?)
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        let button = BUTTONS[button as usize];
        let physical = self.physical_button(button)?;
        if is_down {
            return self.fake(BUTTON_PRESS_EVENT, physical);
        }
        self.fake(BUTTON_RELEASE_EVENT, physical)?;
        self.await_release(button)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        for (notches, buttons) in self.wheel.notches(right, down).into_iter().zip(WHEELS) {
            if notches == 0 {
                continue;
            }
            let button = buttons[usize::from(notches > 0)];
            let physical = self.physical_button(button)?;
            for _ in 0..notches.abs() {
                self.fake(BUTTON_PRESS_EVENT, physical)?;
                self.fake(BUTTON_RELEASE_EVENT, physical)?;
            }
            self.await_release(button)?;
        }
        Ok(())
    }

    fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error> {
        self.controls.suspend_filters(&self.server)?;
        let found = self.keyboard.layout(&self.server)?.locate(symbol);
        let may_borrow = match symbol {
            Symbol::Character(_) => true,
            // A borrowed key modifies nothing.
            Symbol::Named(named) => named.modifier().is_none(),
            // Programs know a chord of another alphabet by the Latin letter of its key, which a borrowed key lacks.
            Symbol::Shortcut(character) => {
                return Ok(found.filter(|stroke| character.is_ascii() || !self.spare.is_borrowed(stroke.key as u8)));
            }
            Symbol::Keypad(_) if found.is_none() => return self.keyboard.switch_num_lock_for(&self.server, symbol),
            Symbol::Keypad(_) | Symbol::Physical(_) => false,
        };
        if found.is_some() || !may_borrow {
            return Ok(found);
        }
        let key = self.spare.bind(&self.server, &self.keyboard, symbol)?;
        self.keyboard.forget();
        Ok(self.keyboard.layout(&self.server)?.locate(symbol).or(Some(Stroke::plain(key))))
    }

    fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error> {
        self.spare.note_use(key as u8);
        match motion {
            Motion::Down => self.fake(KEY_PRESS_EVENT, key as u8),
            Motion::Repeat if self.repeat_delay()?.is_some() => Ok(()),
            Motion::Repeat => self.fake(KEY_RELEASE_EVENT, key as u8).and(self.fake(KEY_PRESS_EVENT, key as u8)),
            Motion::Up => self.fake(KEY_RELEASE_EVENT, key as u8),
        }
    }

    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        self.controls.repeat_delay(&self.server)
    }

    /// Shift and Insert pastes in terminals too, where Control and V does not.
    fn paste(&mut self, text: &str) -> Result<Pasting, Error> {
        self.selection()?.offer(text)?;
        Ok(Named::find("Insert", "").map_or(Pasting::Type, |key| Pasting::Press(Modifier::Shift, Symbol::Named(key))))
    }

    fn detects_copies(&self) -> bool {
        self.server.has(xfixes::X11_EXTENSION_NAME)
    }

    fn clipboard_serial(&mut self) -> Result<u64, Error> {
        Ok(self.selection()?.copies())
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        if let Some(selection) = &self.selection {
            selection.clear()?;
        }
        self.keyboard.restore_num_lock(&self.server)?;
        self.controls.restore(&self.server)?;
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.server.x.sync()?;
        self.keyboard.take_events(&self.server)
    }
}

impl Drop for X11Injector {
    fn drop(&mut self) {
        _ = self.spare.give_back(&self.server);
    }
}
